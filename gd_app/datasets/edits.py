"""A user's edits to a table's cells, stored apart from the file so that it can be parsed with other options."""

from dataclasses import replace

import pandas as pd

from gd_app.tables import ReadOptions, TableError, TextTable, read_column

type Edit = tuple[int, int, str]  # line number, column position in the file, new text
DELETE_ROW = -1  # the column position of an edit that deletes the row


def get_next_line_number(table: TextTable) -> int:
    """Return the line number for a new row, after the file's lines and any added rows."""
    return int(max([table.file.cells.index[-1], *table.body.index[-1:]])) + 1


def apply_cell_edits(table: TextTable, edits: tuple[Edit, ...], read_options: ReadOptions) -> TextTable:
    """Return a copy of `table` with `edits` applied in order. Edits of unknown cells are ignored."""
    if not edits:
        return table
    body, names = (
        table.body.copy(),
        {position_in_file: name for name, position_in_file in table.positions.items()},
    )
    for line, position, text in edits:
        if position == DELETE_ROW:
            body = body.drop(index=line, errors="ignore")
        elif position in names and (line in body.index or line >= get_next_line_number(table)):
            body.loc[line, names[position]] = text
    body = body.fillna("").astype("str").sort_index()
    return replace(table, body=body, original=_patch_unreadable_columns(table, body, read_options))


def _patch_unreadable_columns(table: TextTable, edited_body: pd.DataFrame, reading: ReadOptions) -> TextTable:
    """Return `table` with the user's edits applied only to the columns that cannot be parsed without them.

    `edited_body` holds the edited cells, and `reading` the parser's options.

    The original table determines a column's unit and format, so that an edit cannot change how other cells
    are read. A column that raises an error determines nothing, and the edits must be able to correct it.
    """
    body = table.body.copy()
    for name in table.numeric_columns:
        edited_cells = edited_body[name].reindex(body.index, fill_value="")
        if not edited_cells.equals(body[name]):
            try:
                read_column(table, name, reading)
            except TableError:
                body[name] = edited_cells
    return replace(table, body=body)
