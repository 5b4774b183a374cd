"""The "Watch" tab, which animates the descent and compares pinned runs."""

import streamlit as st

from gd_app.figures import style
from gd_app.formatting import descriptions
from gd_app.player import builders, captions
from gd_app.session import comparison
from gd_app.session.comparison import ComparedRun
from gd_app.session.results import SessionResults
from gd_app.settings.schema import get_max_pins
from gd_app.ui import frame, lesson, state, surfaces, text
from gd_core import OPTIMIZERS, SCHEDULES
from gd_core.lowlevel import Optimizer, Schedule


def render_tab(results: SessionResults) -> None:
    """Render the animated descent and, unless a lesson hides them, the comparison buttons and the results."""
    compared_runs, is_hidden = comparison.list_compared_runs(results), lesson.should_hide_results("descent")
    entries = [compared.series for compared in compared_runs]
    fit = comparison.get_current_fit(results)
    frame.render_summary("descent", *captions.build_headline(results, compared_runs), fit)
    with st.container():
        if compared_runs:
            text.render_caption(
                *(
                    text.format_swatches([style.get_run_colour(entry.colour)], entry.label)
                    for entry in entries
                )
            )
    surfaces.render_surface_player(
        "player", builders.build_descent_spec(results, entries, losses=True, hidden=is_hidden)
    )
    if is_hidden:
        return

    render_pin_buttons(results)
    if compared_runs:
        text.render_table(captions.list_comparison_headings(results), map(format_result_row, compared_runs))
    notes = dict.fromkeys(
        note
        for shown_fit in [compared.fit for compared in compared_runs] or [fit]
        for note in descriptions.list_descent_notes(shown_fit)
    )
    text.render_caption(
        "" if compared_runs else f"{descriptions.describe_method(fit)}.",
        captions.describe_plot_key(results),
        "Arrows point downhill, against the gradient." if results.problem.parameter_count > 1 else "",
        surfaces.describe_centring(results),
        *notes,
    )
    surfaces.render_plane_menus(results)
    frame.render_theory_expander("The optimizers and schedules", render_theory)


def pin_current_run() -> None:
    """Save the current solver settings for comparison with later runs, unless they are already saved."""
    settings = state.get_settings()
    if settings.to_pin() not in settings.pin:
        state.update_settings(pin=(*settings.pin, settings.to_pin()))


def render_pin_buttons(results: SessionResults) -> None:
    """Render the buttons that save (pin) the current run for comparison, add every optimizer, and clear the list."""
    settings, optimizer_pins = results.settings, comparison.pin_all_optimizers(results.settings)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Pin this run",
            icon=":material/keep:",
            disabled=settings.to_pin() in settings.pin or len(settings.pin) >= get_max_pins(),
            help="Keep it, change any descent setting, and see both from the same start.",
            on_click=state.defer_action(pin_current_run),
        )
        st.button(
            "Race all optimizers instead"
            if settings.pin and settings.pin != optimizer_pins
            else "Race all optimizers",
            icon=":material/sports_score:",
            disabled=settings.pin == optimizer_pins,
            on_click=state.update_settings,
            kwargs={"pin": optimizer_pins},
        )
        if settings.pin:
            st.button("Clear pins", on_click=state.update_settings, kwargs={"pin": ()})


def format_result_row(compared: ComparedRun) -> list[str]:
    """Return the results-table cells of `compared`, with its colour swatch in the first."""
    method, *outcome = captions.format_comparison_row(compared)
    return [text.format_swatches([style.get_run_colour(compared.series.colour)], method), *outcome]


def render_theory() -> None:
    """Render the description and formula of every optimizer and schedule."""
    st.markdown(
        r"$\theta$ is all the parameters, $g$ the gradient, $\alpha$ the learning rate, and $t$ the step "
        "(iteration) out of $T$."
    )
    rules: list[Optimizer | Schedule] = [*OPTIMIZERS.values(), *SCHEDULES.values()]
    for rule in rules:
        text_column, formula_column = st.columns(2, vertical_alignment="center")
        text_column.markdown(f"**{rule.label}.** {rule.description}")
        formula_column.latex(rule.formula)
