"""Step 1: the Data page, which selects, plots and edits the dataset."""

import streamlit as st

from gd_app.datasets.preparation import to_core_dataset
from gd_app.datasets.sources import UPLOADED, USER_SOURCE_LABELS
from gd_app.figures import rows
from gd_app.figures.groups import GroupPlot
from gd_app.formatting import descriptions
from gd_app.formatting.units import format_count
from gd_app.tables import ParsedTable
from gd_app.ui import (
    charts,
    column_labels,
    dataset_store,
    editor,
    error_bars,
    frame,
    function_page,
    group_controls,
    lines,
    reading,
    state,
    text,
    uploads,
    widgets,
)
from gd_core.lowlevel import diagnose_encodings

results = state.get_results()
settings = results.settings
uploads.render_upload_controls(frame.render_heading("Descent Lab"))
# The story is about the default columns.
story = None if settings.x or settings.y else results.source.story


def render_column_menus() -> None:
    """Render the selectors for the sheet, the target column and the input columns."""
    (x, y), table, sheets = results.data.columns, results.data.table, results.data.table.file.sheets
    column_names, key = (
        {
            i: name
            for i, name in enumerate(table.selectable_columns, 1)
            if i not in settings.reserved_positions
        },
        widgets.hash_labels(*table.selectable_columns, *sheets, str(settings.reserved_positions)),
    )

    def set_target(new: int) -> None:  # selecting an input as y swaps the two
        state.update_settings(
            **state.INPUT_DEPENDENT_DEFAULTS,
            **state.TARGET_DEPENDENT_DEFAULTS,
            y=new,
            x=tuple(y if i == new else i for i in x),
        )

    # Clearing the multiselect keeps the current inputs until the next selection.
    def set_inputs(new: list[int]) -> None:
        st.session_state.is_input_selection_empty = not new
        state.update_settings(
            **state.INPUT_DEPENDENT_DEFAULTS,
            formula=None if len(new) != len(x) else settings.formula,
            y=y,
            x=tuple(new) or x,
        )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(sheets) > 1:
            sheet_names = dict(enumerate(sheets, 1))
            widget_kwargs = widgets.bind_widget(
                f"sheet-{key}", sheets.index(table.file.sheet) + 1, dataset_store.select_sheet
            )
            st.selectbox(
                "Sheet", sheet_names, format_func=sheet_names.__getitem__, width=180, **widget_kwargs
            )
        widget_kwargs = widgets.bind_widget(f"y-{key}", y, set_target)
        st.selectbox(
            "Predict (y)", column_names, format_func=column_names.__getitem__, width=240, **widget_kwargs
        )
        widget_kwargs = widgets.bind_widget(
            f"x-{key}", [] if st.session_state.pop("is_input_selection_empty", False) else list(x), set_inputs
        )
        st.multiselect(
            "From (x)",
            [i for i in column_names if i != y],
            format_func=column_names.__getitem__,
            **widget_kwargs,
        )
        error_bars.render_menus(results)
        group_controls.render_menus(results)
        if settings.data == UPLOADED:
            column_labels.render_label_form(results)


def describe_rows(data: ParsedTable) -> tuple[str, str]:
    """Return a sentence that gives the row count and the selected columns, and the input names as a phrase."""
    excluded_count = sum(map(len, data.excluded_lines.values()))
    rows_note = format_count(len(data.y), "row") + (
        f" ({excluded_count:,} left out)" if excluded_count else ""
    )
    input_names = ", ".join(quantity.name for quantity in results.data.x[:4])
    if len(results.data.x) > 4:
        input_names += f" and {len(results.data.x) - 4} more"
    return f"{rows_note}: {results.data.y.name} from {input_names}.", input_names


def render_introduction(rows_sentence: str) -> None:
    """Render a caption that defines the terms for a bundled table, and the outline of the five pages."""
    text.render_caption(
        rows_sentence if story else "",
        "A row is a training example, an input (x) is a feature, and the value to predict (y) is the target.",
        results.source.description if story else "",
    )
    text.render_caption(
        "The five pages: 1 data → 2 a first model → 3 a loss that scores it → 4 a descent that lowers the loss "
        "→ 5 the best model predicts."
    )


def render_scatter_plots(data: ParsedTable, input_names: str) -> None:
    """Render scatter plots of the target against the inputs. `input_names` goes in the alternative text."""
    y, is_binary = results.data.y, to_core_dataset(data).is_binary
    if data.group_column:
        plot = GroupPlot(data, results.data.x, y)
        charts.render_figures("data-1", f"{y.name} against {input_names}", {"scatter0": plot.build_figure()})
        text.render_caption(plot.describe_omissions())
        return
    figures = {
        f"scatter{i}": figure
        for i, figure in enumerate(
            rows.build_scatter_figures(data.x, data.y, results.data.x, y, is_binary, data.sigma)
        )
    }
    charts.render_figures(f"data-{len(figures)}", f"{y.name} against {input_names}", figures)
    if len(data.y) > rows.MAX_MARKERS:
        text.render_caption(
            f"This is a sample of about {rows.MAX_MARKERS:,} rows, with some where y is rare.",
            "The fit uses every row.",
        )


def render_dataset() -> None:
    """Render the column selectors, summary, plots, editor and file listing."""
    with st.container():
        if settings.data == UPLOADED or len(results.data.table.selectable_columns) > 2:
            render_column_menus()

    # The editor and the file listing are shown even for an unusable table, so that the user can repair it.
    summary_container = st.container()
    plot_column, editor_column = st.columns([5, 3 if len(results.data.table.selectable_columns) > 2 else 2])
    data = None
    with summary_container, uploads.render_input_errors():
        data = results.data.dataset
        rows_sentence, input_names = describe_rows(data)
        is_guess = results.data.is_ambiguous and settings.data in USER_SOURCE_LABELS
        details = "These columns are a guess: choose yours above." if is_guess else results.source.description
        headline, details = story or (rows_sentence, details)
        frame.render_summary("data", headline, details)
        error_bars.render_suggestion(results)
        with plot_column:
            render_scatter_plots(data, input_names)
            if settings.data != UPLOADED:
                render_introduction(rows_sentence)
        notes = [*data.warnings, *results.problem.notes] if settings.data in USER_SOURCE_LABELS else []
        if notes := [
            *notes,
            *(encoding.message for encoding in diagnose_encodings(results.problem)),
            *descriptions.describe_unused_columns(data, results.problem),
        ]:
            text.render_bullets(map(reading.strip_cli_flags, notes))
    with editor_column if data else plot_column:
        editor.render_editor(results, data)
    if settings.data in USER_SOURCE_LABELS:
        lines.render_panel(results, data)


if results.has_table:
    render_dataset()
else:
    function_page.render_page(results)
