"""The "How the file was read" panel: parser options, and the file's lines with excluded rows marked."""

from dataclasses import asdict
from html import escape

import streamlit as st

from gd_app.datasets.sources import UPLOADED
from gd_app.session.results import SessionResults
from gd_app.tables import ParsedTable, ReadOptions, TextTable
from gd_app.ui import dataset_store, reading, state, text, widgets

LEADING_LINE_COUNT, MAX_MARKED_LINES, MAX_COLUMNS = 30, 100, 20
DECIMAL_MARK_LABELS = {"point": "point: 1,234.5", "comma": "comma: 1.234,5"}
HIDDEN_ROW_LABELS = {"keep": "keep", "drop": "leave out"}


def render_panel(results: SessionResults, data: ParsedTable | None) -> None:
    """Render the parser options and the file listing. `data` is None if the table is ambiguous or unusable."""
    table, settings = results.data.table, results.settings
    reasons = _get_exclusion_reasons(table, data)
    is_expanded = data is None or bool(data.warnings) or settings.read_options != ReadOptions()
    with st.expander("How the file was read", is_expanded, icon=":material/rule:"):
        if settings.data == UPLOADED:
            with st.container(horizontal=True, vertical_alignment="bottom"):
                reading.render_read_options(
                    "file",
                    settings.read_options,
                    dataset_store.update_read_options,
                    is_text=not table.file.sheets,
                )
                reading.render_option_menu(
                    "decimal",
                    "Decimal mark",
                    DECIMAL_MARK_LABELS,
                    settings.read_options,
                    dataset_store.update_read_options,
                )
                if table.file.hidden_lines:
                    reading.render_option_menu(
                        "hidden_rows",
                        "Hidden rows",
                        HIDDEN_ROW_LABELS,
                        settings.read_options,
                        dataset_store.update_read_options,
                    )
                _render_keep_line_menu(results, data, reasons)
            x, y = results.data.columns
            reading.render_type_menus(
                table,
                [table.selectable_columns[position - 1] for position in (*x, y)],
                dataset_store.update_read_options,
            )
        with st.container(horizontal=True):
            for code in data.missing_codes if data else ():
                st.button(
                    f"Keep {code:.15g} as data",
                    on_click=state.update_settings,
                    kwargs={"keep": (*settings.keep, code)},
                )
            if settings.read_options != ReadOptions():
                st.button("Undo my reading choices", on_click=_reset_read_options)
        st.html(_format_listing(table.original or table, reasons))
        text.render_caption(
            *(data.info_messages if data else ()), "Edits are not shown here." if table.original else ""
        )


def _reset_read_options() -> None:
    """Parse the file again with the default options."""
    with state.report_validation_errors():
        dataset_store.update_read_options(**asdict(ReadOptions()))


def _get_exclusion_reasons(table: TextTable, data: ParsedTable | None) -> dict[int, str]:
    """Map line numbers to the reason they are excluded from the fit, for a limited number per reason.

    Header lines map to an empty string.
    """
    layout = table.file.layout
    reasons = dict.fromkeys(list(layout.leading_rows)[-LEADING_LINE_COUNT:], "text above the table")
    for reason, lines in (data or table).excluded_lines.items():
        reasons |= dict.fromkeys(lines[:MAX_MARKED_LINES].tolist(), reason)
    return reasons | dict.fromkeys(layout.header_lines, "")


def _render_keep_line_menu(
    results: SessionResults, data: ParsedTable | None, reasons: dict[int, str]
) -> None:
    """Render a multiselect that restores excluded lines below the header, except unreadable ones."""
    kept_lines, layout = results.settings.keep_line, results.data.table.file.layout
    lines = [line for line in reasons if line > max(layout.header_lines, default=0)]
    lines = [line for line in lines if not (data and line in data.unparsed_lines)]
    if lines or kept_lines:
        widget_kwargs = widgets.bind_widget(
            "keep_line",
            list(kept_lines),
            lambda chosen: dataset_store.update_read_options(keep_line=tuple(chosen)),
        )
        st.multiselect(
            "Put a row back", sorted({*lines, *kept_lines}), format_func="Line {}".format,
            placeholder="Choose its line", width=260, select_all=False, **widget_kwargs,
        )  # fmt: skip


def _format_listing(table: TextTable, reasons: dict[int, str]) -> str:
    """Return an HTML table of the first lines, the last line, and each line in `reasons` with its neighbours."""
    cells, layout = table.file.cells, table.file.layout
    context_lines = [line + offset for line in reasons for offset in (-1, 0, 1)]
    shown = cells.loc[
        cells.index.intersection([*cells.index[:LEADING_LINE_COUNT], *context_lines, cells.index[-1]])
    ]
    rows = {line: row for line, row in layout.leading_rows.items() if line in reasons}
    rows |= dict(zip(shown.index, shown.iloc[:, :MAX_COLUMNS].to_numpy().tolist(), strict=True))
    html, width = list[str](), min(max(map(len, rows.values())), MAX_COLUMNS)
    for line, row in sorted(rows.items()):
        if html and line - 1 not in rows and line - 1 in cells.index:
            html.append(f'<tr><th>⋮</th><td colspan="{width + 1}"></td></tr>')
        css_class, mark = "", ""
        if line in layout.header_lines:
            css_class, mark = "header", "Header"
        elif line in reasons:
            css_class, mark = "left-out", f"Left out: {reasons[line]}"
        values = "".join(f"<td>{escape(cell[:60])}</td>" for cell in [*row, *[""] * width][:width])
        html.append(
            f'<tr class="{css_class}"><th>{line}</th><td class="mark">{escape(mark)}</td>{values}</tr>'
        )
    return (
        f'<div class="lines" tabindex="0" aria-label="The file\'s lines"><table>{"".join(html)}</table></div>'
    )
