"""The data grid, which is editable for tables of up to `MAX_EDITABLE_CELLS` cells."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from uuid import uuid4

import numpy as np
import pandas as pd
import streamlit as st

from gd_app.datasets.edits import DELETE_ROW, Edit, get_next_line_number
from gd_app.formatting import csv_output
from gd_app.formatting.units import Quantity, format_count
from gd_app.session.results import SessionResults
from gd_app.tables import Column, ParsedTable, ReadOptions, TableError, TextTable, read_column
from gd_app.tables.patterns import classify_cell
from gd_app.ui import dataset_store, reading, state, text
from gd_core import InputError

MAX_EDITABLE_CELLS = 5000


@dataclass
class EditorState:
    """The state of one data editor widget.

    The widget is always given `initial_table`, which preserves its scroll position, and reports cumulative
    changes.
    """

    initial_table: TextTable
    initial_edits: tuple[Edit, ...]  # the edits already applied to `initial_table`
    edited_table: TextTable
    key: str = field(default_factory=lambda: uuid4().hex)
    error_message: str = ""


def render_editor(results: SessionResults, data: ParsedTable | None) -> None:
    """Render the table's cells and a CSV download button. `data` is None if the table cannot be parsed."""
    table, grid = results.data.table, st.session_state.get("editor_state")
    if grid and grid.error_message:
        text.render_callout(
            f"That edit was not made. {reading.strip_cli_flags(grid.error_message)}", "invalid"
        )
    if not (grid and grid.edited_table is table and grid.key in st.session_state) or grid.error_message:
        grid = st.session_state.editor_state = EditorState(table, dataset_store.get_edits(), table)
    is_editable = (table.original or table).body.size <= MAX_EDITABLE_CELLS
    shown_table = grid.initial_table if is_editable else replace(table, body=table.body.iloc[:200])
    cells = _to_display_units(shown_table, results).iloc[:, : None if is_editable else 100]
    cells = cells.reset_index(drop=True).rename(columns={"_index": "_index "})  # Streamlit reserves that name
    column_config = {name: st.column_config.Column(alignment="right") for name in table.numeric_columns}
    with st.container(key="cells"):
        if is_editable:
            st.data_editor(
                cells, height=330, hide_index=True, column_config=column_config, num_rows="dynamic",
                key=grid.key, on_change=_apply_edits, args=(grid, list(cells)),
            )  # fmt: skip
        else:
            st.dataframe(cells, height=330, hide_index=True, column_config=column_config)
    with st.container(horizontal=True, vertical_alignment="center", key="below-cells"):
        text.render_caption(
            "Edit, add or delete rows." if is_editable else f"The first {format_count(len(cells), 'row')}."
        )
        st.download_button(
            "Download", partial(_export_csv, table, data, results.settings.read_options, results.source.quantities),
            f"{PurePath(table.name).stem}.csv", icon=":material/download:", type="tertiary", on_click="ignore",
            help=_describe_download(results.source.quantities),
        )  # fmt: skip


def _export_csv(
    table: TextTable, data: ParsedTable | None, read_options: ReadOptions, quantities: dict[str, Quantity]
) -> bytes:
    """Return `table` as CSV.

    If `data` is None the decimal mark may be unknown, so the cells are converted only if there are `quantities`.
    """
    separator, decimal_mark = csv_output.get_csv_format(table, data)
    cells = (
        csv_output.convert_cells(table, read_options, decimal_mark, quantities)
        if data or quantities
        else table.body
    )
    return csv_output.to_csv(cells, separator, decimal_mark)


def _describe_download(quantities: dict[str, Quantity]) -> str:
    """Return the download button's tooltip."""
    if all(quantity.factor == 1 for quantity in quantities.values()):
        return "The table as CSV."
    return "The table as CSV, in the units shown. For the model's units, use the Descent page's Download tab."


def _to_display_units(table: TextTable, results: SessionResults) -> pd.DataFrame:
    """Return the cells of `table` in display units, such as dollars for a column stored in units of $10,000."""
    scaled = {name: quantity for name, quantity in results.source.quantities.items() if quantity.factor != 1}
    converted = table.body.copy()
    for name, quantity in scaled.items():
        with suppress(TableError):  # an unreadable column is shown as it is stored
            reference = Column(name, decimal=quantity.column.decimal)
            values = read_column(table, name, results.settings.read_options, reference)[0]
            is_number = np.isfinite(values)
            converted.loc[is_number, name] = [quantity.format_rounded(value) for value in values[is_number]]
    return converted


def _apply_edits(grid: EditorState, titles: list[str]) -> None:
    """Convert the widget's cumulative changes to edits and store them, or record the error in `grid`.

    `titles` are the displayed column names, in table order.
    """
    if grid is not st.session_state.editor_state:  # a late event from a replaced widget
        return
    changes, table = st.session_state[grid.key], grid.initial_table
    names, lines = dict(zip(titles, table.positions, strict=True)), table.body.index.tolist()
    rows = {lines[int(row)]: cells for row, cells in changes["edited_rows"].items()}
    for line, cells in enumerate(changes["added_rows"], get_next_line_number(table)):
        rows[line] = dict.fromkeys(titles) | cells
    edits = list(grid.initial_edits)
    for line, cells in rows.items():
        for title in cells.keys() & names.keys():
            try:
                edits.append(
                    (line, table.positions[names[title]], _parse_cell(cells[title], names[title], table))
                )
            except TableError as error:  # the other pasted cells are still applied
                grid.error_message = str(error)
    edits += [(lines[row], DELETE_ROW, "") for row in changes["deleted_rows"]]
    try:
        if sorted(edits) != sorted(dataset_store.get_edits()):
            dataset_store.set_edits(tuple(edits))
    except (InputError, TableError) as error:
        grid.error_message = str(error)
    if source := state.get_source():
        grid.edited_table = source.load_table()


def _parse_cell(entered_text: str | None, name: str, table: TextTable) -> str:
    """Return `entered_text` in the stored format of the column `name`. Raise TableError if it is invalid there."""
    entry, results = (entered_text or "").strip(), state.get_results()
    if name not in table.numeric_columns or classify_cell(entry) == "missing":
        return entry
    if quantity := results.source.quantities.get(name):  # the cells omit this unit
        return Quantity(Column(name, decimal=quantity.column.decimal)).format_cell(quantity.parse_text(entry))
    with suppress(TableError):  # a column that cannot be parsed yet accepts any text
        quantity = Quantity(read_column(table, name, results.settings.read_options)[1])
    return quantity.convert_input_to_cell(entry) if quantity else entry
