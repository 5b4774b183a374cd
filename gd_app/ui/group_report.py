"""The Prediction page of a fit by group: one curve for each group, the table of parameters and the F test."""

from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gd_app.exports import print_figure
from gd_app.exports.groups import build_group_table
from gd_app.figures.groups import MAX_BANDS, GroupPlot, get_group_colour
from gd_app.formatting import csv_output, estimates, groups
from gd_app.formatting.groups import GroupReport
from gd_app.session.results import SessionResults
from gd_app.ui import charts, constraints, figure_editor, frame, lab_report, prediction, state, text, widgets
from gd_core import InputError
from gd_core.lowlevel import iter_group_test_lines

MAX_TABLE_ROWS = 400
MAX_UNSCROLLED_ROWS = 8


def try_render_page(results: SessionResults, heading: DeltaGenerator) -> bool:
    """Render the fit by group, with its panels in `heading`, and return True, or say why there is none."""
    try:
        fit = results.groups.fit
        if set(fit.status.values()) == {"failed"}:
            raise InputError(f"No group can be fitted. {' '.join(fit.notes[:3])}")
    except InputError as error:
        text.render_callout(f"The groups are not used, so this is one fit to all rows. {error}")
        return False
    try:
        report = results.groups.build_report(results.settings.derive)
    except InputError as error:  # the entry came from a link, or the fit has changed since it was typed
        report = results.groups.build_report(())
        text.render_callout(f"No quantity was derived. {error}")
    plot = GroupPlot(report.data, report.x, report.y, fit)
    with heading, st.container(horizontal=True, width="content"):
        constraints.render_parameter_panel(results)
        figure_editor.render_panel(
            results,
            ["confidence", "residuals"][len(fit.labels) > MAX_BANDS or plot.is_parity_plot :],
            lambda parts: print_figure.wrap_figure(plot.build_print_figure(report, parts), report.y.name),
        )
    _render_report(results, report, plot)
    return True


def _render_report(results: SessionResults, report: GroupReport, plot: GroupPlot) -> None:
    """Render the summary, the notes, the plot, the controls and the table."""
    fit, (equation, predicate) = report.fit, groups.describe_groups(report)
    sharing, *others = iter_group_test_lines(fit) if fit.shared else ("", *iter_group_test_lines(fit))
    frame.render_summary("prediction", equation, f"{predicate} {sharing}")
    with st.container():
        for note in fit.notes[:MAX_UNSCROLLED_ROWS]:
            text.render_callout(note)
    plot_column, side_column = st.columns([5, 2], gap="medium")
    with plot_column:
        figure = plot.build_figure(extra_traces=plot.build_inverse_traces(report))
        charts.render_figures(
            "groups", f"{report.y.name}, with a curve for each {report.group_name}", {"fit": figure}
        )
    with st.container(gap="xsmall"):
        _render_table(report)
        text.render_caption(
            groups.describe_table(report),
            *others,
            "The bands are the curves' 95% confidence bands."
            * any("fill" in trace for trace in figure["data"]),
            "Diamonds mark the inverse predictions." * bool(report.inverses),
            plot.describe_omissions(),
            estimates.describe_model_symbols(fit.problem.full_model, report.x, report.y),
            "" if results.options.is_automatic else "The sidebar's descent settings do not apply to groups.",
        )
    with side_column, st.container(key="report", gap="xsmall"):
        _render_shared_input(results)
        prediction.render_inputs(results)
        if len(report.x) == 1:
            lab_report.render_inverse_input(results, report.y)
        separator, decimal_mark = csv_output.get_csv_format(results.data.table, report.data)
        st.download_button(
            "Download the table", lambda: csv_output.to_csv(build_group_table(report), separator, decimal_mark),
            "groups.csv", "text/csv", icon=":material/download:", on_click="ignore", type="tertiary",
        )  # fmt: skip


def _render_shared_input(results: SessionResults) -> None:
    """Render a switch for each parameter that is fitted, and that a link may name."""
    fit, analysis = results.groups.fit, results.groups
    is_named_after_column = not results.options.formula and len(results.data.x) > 1
    names = [
        name
        for name in fit.names
        if name in analysis.shared
        or not (name in fit.fixed or (is_named_after_column and name.startswith("w for ")))
    ]
    widget_kwargs = widgets.bind_widget(
        f"shared-{widgets.hash_labels(*names)}",
        list(analysis.shared),
        lambda selected: state.update_settings(shared=tuple(selected)),
    )
    st.pills(
        "Share between groups", names, selection_mode="multi", format_func=text.format_code_span, **widget_kwargs,
        help="A shared parameter has one value for all groups. An F test compares that with separate values.",
    )  # fmt: skip


def _render_table(report: GroupReport) -> None:
    """Render a row for each group, with each interval below its value."""
    fit, rows = report.fit, []
    for index, label in enumerate(fit.labels[:MAX_TABLE_ROWS]):
        cells = [
            text.Html(f"{escape(value)}<br><small>{escape(interval)}</small>" if interval else escape(value))
            for value, interval in groups.list_group_cells(report, label)
        ]
        rows.append(
            [
                text.format_swatches(
                    [get_group_colour(index)], f"{label}{groups.format_status(report, label)}"
                ),
                *cells,
            ]
        )
    with st.container(
        key="group-table", height=480 if len(rows) > MAX_UNSCROLLED_ROWS else "content", border=False
    ):
        text.render_table(groups.list_group_headings(report), rows)
    if len(fit.labels) > len(rows):
        text.render_caption(
            f"These are the first {len(rows)} groups. The download has all {len(fit.labels):,}."
        )
