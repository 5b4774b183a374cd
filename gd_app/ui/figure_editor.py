"""The Prediction page's panel that exports the fit as SVG, and the switches of the log axes."""

from collections.abc import Callable, Collection
from typing import Any

import streamlit as st

from gd_app.datasets.axis_scales import build_log_scale, find_axis_column
from gd_app.exports import print_figure
from gd_app.figures import lab_report
from gd_app.figures.rows import MAX_MARKERS
from gd_app.session.results import SessionResults
from gd_app.ui import assets, text, widgets


def render_figure_panel(results: SessionResults) -> None:
    """Render the panel of the print figure for the fit of `results`."""
    fit = results.fit
    available = [*reversed(lab_report.get_bands(fit))] if fit.has_inverse else []
    available += [] if fit.problem.is_binary else ["residuals"]
    render_panel(
        results,
        available,
        lambda parts: print_figure.build_editor_data(
            results, results.lab_report.inverses, parts, results.data.dataset.weight_name
        ),
    )


def render_panel(
    results: SessionResults, available: list[str], build_data: Callable[[Collection[str]], dict[str, Any]]
) -> None:
    """Render a popover with the options and the preview of a print figure, which is built only while open.

    `available` lists its optional parts, and `build_data` returns the editor's data for the selected ones.
    """
    popover = st.popover("Figure", icon=":material/download:", key="figure-panel", on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(key="figure-options", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            selected = st.session_state.setdefault("figure_parts", ["confidence"])
            widget_kwargs = widgets.bind_widget(
                f"figure-parts-{widgets.hash_labels(*available)}",
                [part for part in selected if part in available],
                lambda parts: st.session_state.update(figure_parts=parts),
            )
            if available:
                st.pills(
                    "Show", available, selection_mode="multi", format_func=lab_report.FIGURE_PARTS.__getitem__,
                    label_visibility="collapsed", wrap=True, **widget_kwargs,
                )  # fmt: skip
            render_log_switches(results)
        component = assets.register_component(
            "figure_editor", "ui/figure_editor.js", print_figure.HTML, print_figure.CSS
        )
        data = build_data(selected)
        component(key="figure-editor", data=data | {"plotly": assets.get_script_url(assets.PLOTLY_NAME)})
        if len(results.data.dataset.y) > MAX_MARKERS:
            text.render_caption(
                "The figure shows a sample of the rows, as its legend says. The fit uses every row."
            )


def render_log_switches(results: SessionResults) -> None:
    """Render a switch for each axis whose values allow a log scale."""
    data, column = results.data, find_axis_column(results.data.x)
    axes = {} if column is None else {"x": (data.x[column], data.dataset.x[:, column])}
    for axis, (quantity, values) in (axes | {"y": (data.y, data.dataset.y)}).items():
        if build_log_scale(quantity, values):
            st.toggle(f"Log {axis}", **widgets.bind_widget(f"log_{axis}", bool(quantity.log_scale)))
