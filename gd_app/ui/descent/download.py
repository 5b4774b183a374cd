"""The "Download" tab. Each file is generated only when its button is clicked."""

import re
from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from gd_app.caching.cache import SessionCache
from gd_app.exports import history, script
from gd_app.exports.html import page, sections
from gd_app.formatting import csv_output, descriptions
from gd_app.lessons import get_served_lesson
from gd_app.session import comparison
from gd_app.session.results import SessionResults
from gd_app.ui import frame, text


def render_tab(results: SessionResults) -> None:
    """Render the download buttons for the current fit, and a preview of its numpy script."""
    fit = comparison.get_current_fit(results)
    frame.render_summary("descent", "Take this descent with you.", "")
    csv_style, warnings, script_source = (",", "."), [], ""
    if results.problem.has_data:
        csv_style = csv_output.get_csv_format(results.data.table, results.data.dataset)
        warnings = list(results.data.dataset.warnings)
    offers_script = results.problem.has_data and not get_served_lesson().hides_loop
    if offers_script:
        script_source = (
            script.generate_script(fit, results.data.x, results.data.y) if script.has_script(fit) else ""
        )
    # Streamlit generates files in another thread, which must not use this session's cache or progress bar.
    snapshot = replace(
        results, settings=replace(results.settings, step=0), cache=SessionCache(dict(results.cache.entries))
    )
    files: list[tuple[str, str, Callable[[], str | bytes]]] = [
        ("Player (offline HTML)", "descent.html", lambda: page.build_session_page(snapshot, warnings).html),
        (
            "Run history (CSV)",
            "descent_history.csv",
            lambda: csv_output.to_csv(history.build_history_table(snapshot), *csv_style),
        ),
    ]
    if script_source:
        files.append(("numpy script", "descent.py", lambda: script_source))
    if any(quantity.factor != 1 for quantity in results.source.quantities.values()):
        files.append(
            (
                "Table in the model's units (CSV)",
                "table.csv",
                lambda: csv_output.to_csv(snapshot.data.table.body),
            )
        )
    if script.DATA_FILE in script_source:
        files.append(("The script's data (CSV)", script.DATA_FILE, lambda: script.encode_script_data(fit)))
    with st.container(horizontal=True):
        for label, name, generate in files:
            st.download_button(label, generate, name, icon=":material/download:", on_click="ignore")
    text.render_caption(
        "The player is one page that needs no Python and no network.",
        sections.describe_embedded_rows(results),
        "For a slide, press the camera on any plot.",
    )
    if script_source:
        convergence_note = (
            f"Its steps after {fit.steps_needed:,} only settle the last digits."
            if fit.steps_needed and fit.steps_needed < fit.steps
            else ""
        )
        run_description = (
            f"the run of the current settings ({descriptions.describe_method(fit)})"
            if results.settings.pin
            else "the best run"
        )
        text.render_caption(f"The script repeats {run_description}, step for step.", convergence_note)
        st.code(re.sub(r"(?m)(^    \[.*\n)+", "    ...  # the table's rows\n", script_source))
    elif offers_script:
        text.render_caption(
            "For a numpy script, set a rate. Newton steps, line searches, powers, categories and networks have none."
        )
