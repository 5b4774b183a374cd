"""Input rows for batch prediction. Every row of the file is kept, so that predictions align with it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gd_app.datasets.selection import DataSelection
from gd_app.formatting.csv_output import convert_cells, get_csv_format
from gd_app.formatting.units import Quantity
from gd_app.tables import Column, ReadOptions, TableError, TextTable, read_table, select_inputs
from gd_app.tables.categories import describe_unseen_categories
from gd_app.tables.workbook import XLS_SIGNATURE, ZIP_SIGNATURE
from gd_core.arrays import Array

PREVIEW_ROW_COUNT, PREVIEW_COLUMN_COUNT = 8, 6


@dataclass(frozen=True, eq=False)
class PredictionInputs:
    """The rows to predict for, and the format in which to write them back."""

    table: TextTable
    read_options: ReadOptions
    cells: pd.DataFrame  # `table.body`, and any other lines that the download keeps
    x: Array  # a row for each of `cells`, in the fitted table's units; NaN where an input is unusable
    csv_style: tuple[str, str]  # the separator and decimal mark of the output
    quantities: Mapping[str, Quantity] = field(default_factory=dict)  # see `convert_cells`
    notes: tuple[str, ...] = ()

    def format_cells(self, column_count: int | None = None) -> pd.DataFrame:
        """Return the first `column_count` columns of `cells`, in the units and decimal mark of the pages."""
        body = convert_cells(self.table, self.read_options, self.csv_style[1], self.quantities, column_count)
        return body.reindex(self.cells.index).fillna(self.cells.iloc[:, :column_count])

    @cached_property
    def preview_cells(self) -> pd.DataFrame:
        """The first few rows and columns of the cells, formatted for display."""
        return self.format_cells(PREVIEW_COLUMN_COUNT).head(PREVIEW_ROW_COUNT).copy()


def build_inputs_from_table(data: DataSelection) -> PredictionInputs:
    """Return the rows of the fitted table itself."""
    table, reading = data.table, data.settings.read_options
    x = _select_x(table, data.dataset.x_columns, reading, data)
    return PredictionInputs(
        table, reading, table.body, x, get_csv_format(table, data.dataset), data.source.quantities
    )


def list_sheets(raw: bytes, name: str, data: DataSelection) -> tuple[tuple[str, ...], str | None]:
    """Return a workbook's sheet names and its default sheet. Text and unreadable files have neither."""
    if raw.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        with suppress(TableError):
            file = _read_table(raw, name, None, ReadOptions(), data).file
            return file.sheets, file.sheet
    return (), None


def read_inputs_from_file(
    raw: bytes, name: str, reading: ReadOptions, data: DataSelection, sheet: str | None = None
) -> PredictionInputs:
    """Return the rows of a second table, whose values are in the units that the pages show and accept."""
    table = _read_table(raw, name, sheet, reading, data)
    columns = tuple(quantity.column for quantity in data.x)
    x = _select_x(table, columns, reading, data) / [quantity.factor for quantity in data.x]
    x[(x < 0) & [quantity.is_nonnegative for quantity in data.x]] = np.nan
    cells = table.file.cells[list(table.positions.values())].set_axis(list(table.positions), axis=1)
    cells = cells.loc[: cells.index[(cells != "").any(axis=1)][-1]]
    x = pd.DataFrame(x, table.body.index).reindex(cells.index).to_numpy()
    unseen_category_notes = [
        describe_unseen_categories(table.body[header], column)
        for column in columns
        if column.categories and (header := table.match_column_name(column.name))
    ]
    notes = (*table.warnings, *filter(None, unseen_category_notes))
    return PredictionInputs(table, reading, cells, x, get_csv_format(data.table, data.dataset), notes=notes)


def _read_table(
    raw: bytes, name: str, sheet: str | None, reading: ReadOptions, data: DataSelection
) -> TextTable:
    """Read a file that should hold the input columns of `data`."""
    columns = data.dataset.x_columns
    reading = replace(reading, decimal=columns[0].decimal)
    column_names = [column.name for column in columns]
    return read_table(raw, name, sheet, reading, one_column=len(columns) == 1, column_names=column_names)


def _select_x(
    table: TextTable, columns: tuple[Column, ...], reading: ReadOptions, data: DataSelection
) -> Array:
    """Return `columns` of `table` as numbers, with NaN for the fitted table's missing-value codes."""
    missing = (*data.settings.missing, *data.dataset.missing_codes)
    return select_inputs(table, columns, replace(reading, missing=missing))
