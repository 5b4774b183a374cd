"""Parse columns and single values. Edits, typed values and other files use the fitted table's formats."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from gd_app.tables.categories import describe_unseen_categories, read_categories
from gd_app.tables.dates import (
    check_serial_dates,
    infer_time_format,
    read_dates,
    read_serial_dates,
    read_times,
)
from gd_app.tables.decimal_marks import infer_table_mark
from gd_app.tables.errors import CellError, TableError, quote_text
from gd_app.tables.numbers import read_numbers
from gd_app.tables.patterns import CURRENCY, MISSING, MULTIPLIER, Floats, classify_cell, match_cells
from gd_app.tables.schema import Column, ReadOptions
from gd_app.tables.text_table import DEFAULT_READ_OPTIONS, TextTable

EXAMPLE_VALUES = {"number": "1250", "date": "2024-03-31", "day": "31 Mar", "time": "2:30:00"}


def read_column(
    table: TextTable, name: str, options: ReadOptions, reference: Column | None = None
) -> tuple[Floats, Column]:
    """Return the values of column `name` (NaN where a cell has none) and a description of its format.

    `reference` is the matching column of the fitted table. It supplies the categories, and any format that
    `table` leaves ambiguous. Raises CellError if too many cells cannot be parsed.
    """
    cells, value_kind, separator = table.body[name], table.kinds[name], table.file.separator

    def describe_cell(index: int) -> str:
        """Return the location and text of the cell at `index`, for an error message."""
        return f"{table.name}, column {quote_text(name)}, line {cells.index[index]}: {quote_text(cells.iloc[index])}"

    if reference.categories if reference else value_kind == "text":
        return read_categories(cells, name, reference)
    if reference and reference.kind == table.cell_kinds[name] == "number":
        value_kind = "number"
    if reference and reference.kind == "date" and value_kind == "number":
        value_kind = "date"
    elif value_kind == "number" and not reference and name not in table.types:
        check_serial_dates(table.samples[name], name, table.positions[name] + 1, table.name)
    if value_kind == "text":
        raise TableError(
            f"{table.name}: column {quote_text(name)} does not hold numbers. {table.describe_columns()}"
        )
    if table.original:
        reference = read_column(table.original, name, options)[1]
        options = replace(options, decimal=reference.decimal, dates=reference.date_order)

    def list_other_samples(kind: str) -> list[list[str]]:
        """Return sample cells of up to 50 other columns of this `kind`, as evidence of the file's formats."""
        return [
            table.samples[other] for other in table.kinds if table.kinds[other] == kind and other != name
        ][:50]

    if value_kind == "time":
        time_format = table.types.get(name) or (reference.time_format if reference else None)
        if (
            time_format == "m:ss"
            and table.file.sheets
            and not re.search(r":\d\d:(?!00 )", " ".join([*table.samples[name], ""]))
        ):
            # A spreadsheet stores 1:30 as 1:30:00.
            cells = cells.str.replace(r"^(\d+:\d\d):00$", r"\1", regex=True)
        has_dates = "date" in table.kinds.values()
        time_format = time_format or infer_time_format(
            cells, table.positions[name] + 1, has_dates, describe_cell
        )
        values, column = read_times(
            cells, reference if reference and reference.kind == "time" else None, time_format
        )
    elif value_kind == "date":
        order = reference.date_order if reference else None
        if other_cells := [cell for sample in list_other_samples("date") for cell in sample]:
            with suppress(TableError):
                order = read_dates(pd.Series(other_cells, dtype="str"), None, order, str)[1].date_order
        values, column = read_dates(cells, options.dates, order, describe_cell)
        if name in table.types or table.kinds[name] == "number":
            values = np.where(np.isnan(values), read_serial_dates(cells), values)
    else:
        mark, is_in_doubt = infer_table_mark(
            cells, list_other_samples("number"), list_other_samples("date"), separator
        )
        # A decimal point in `reference` does not carry over to a semicolon-separated file or a workbook.
        if reference and (reference.decimal == "comma" or separator not in (";", "")):
            mark = mark or reference.decimal
        if is_in_doubt:
            separator = ";"  # which has no default mark
        values, column = read_numbers(cells, options.decimal, mark, separator, describe_cell)
        column = replace(column, is_percent=table.positions[name] in table.file.percent_columns)

    no_value = np.isnan(values)
    unparsed = np.flatnonzero(no_value)[
        match_cells(cells[no_value], r".*\d.*") & ~match_cells(cells[no_value], MISSING)
    ]
    # A cell such as 2011-12 may be a range of years rather than a month.
    has_year_ranges = value_kind == "date" and match_cells(cells.iloc[unparsed], r"\d{4}[-/]\d\d").any()
    is_misleading = has_year_ranges or len(unparsed) > max(3, table.row_count // 5)
    if is_misleading and (name not in table.types or no_value.all()):
        raise CellError(
            f"{describe_cell(int(unparsed[0]))} is not a {value_kind} (such cells: {len(unparsed):,}). "
            "Write the whole column in one form, or set its type (--type)."
        )
    return values, column


def select_inputs(
    table: TextTable, columns: tuple[Column, ...], options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Floats:
    """Return the values of the fitted input `columns` from another `table`, converted to the fitted units.

    The shape is (table.row_count, len(columns)), with NaN for unusable cells. Columns are matched by name, or by
    order if there is no header. Raises TableError if a column is absent or has an incompatible unit.
    """
    by_order = not table.file.layout.header and len(table.numeric_columns) == len(columns)
    names = (
        table.numeric_columns if by_order else [table.match_column_name(column.name) for column in columns]
    )
    inputs = []
    for name, expected in zip(names, columns, strict=True):
        if name is None:
            raise TableError(
                f"{table.name} needs a column named {quote_text(expected.name)}. {table.describe_columns()}"
            )
        values, actual = read_column(table, table.resolve_column(name), options, expected)
        # If the fitted column holds 5%, a bare 0.05 could mean 5% or 0.05%.
        unscaled = not (actual.unit or actual.is_percent) and re.fullmatch(
            MULTIPLIER, expected.suffix.strip()
        )
        if unscaled or (factor := _get_conversion_factor(actual, expected)) is None:
            raise TableError(
                f"{table.name}: column {quote_text(name)} is not in the units of {quote_text(expected.name)}"
                f"{f' ({expected.unit})' if expected.unit else ''}. Write it as in the table that was fitted."
            )
        inputs.append(np.where(np.isin(values, options.missing), np.nan, values * factor))
    return np.column_stack(inputs)


def parse_value(text: str, column: Column) -> float:
    """Parse `text`, such as "128,500", "1e3", "$5", "2:30" or "2024-03-31", in the format of `column`.

    Raises TableError if it is invalid or has an incompatible unit.
    """
    cell = pd.Series([text.strip()], dtype="str")
    if column.categories:
        if unseen := describe_unseen_categories(cell, column):
            raise TableError(unseen)
        (value,), actual = read_categories(cell, column.name, column)
    elif column.is_date:
        (value,), actual = read_dates(cell, column.date_order, None, lambda _: quote_text(text))
    elif column.kind == classify_cell(text) == "time":
        (value,), actual = read_times(cell, column, column.time_format)
    else:
        (value,), actual = read_numbers(cell, column.decimal, None, ";", lambda _: quote_text(text))
    factor = _get_conversion_factor(actual, column)
    if not np.isfinite(value) or factor is None or actual.has_uncertainties:
        example_value = EXAMPLE_VALUES.get(column.kind) or column.categories[0]
        example = f"{column.prefix}{example_value}{column.suffix if column.kind == 'number' else ''}"
        raise TableError(
            f"{quote_text(text)} is not a value for {quote_text(column.name)}. Type one like {example}."
        )
    return float(value * factor)


def _get_conversion_factor(source: Column, target: Column) -> float | None:
    """Return the factor that converts `source` values to `target` units, or None if they are incompatible."""
    if source.kind != target.kind and (source.kind, target.kind) != ("number", "time"):
        return None
    if source.is_percent and target.unit == "%":
        return 100
    if source.unit == "%" and target.is_percent:
        return 0.01
    is_same = source.unit in ("", target.unit) or (not target.unit and re.fullmatch(CURRENCY, source.unit))
    return 1 if is_same else None
