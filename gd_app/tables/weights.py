"""Parse a column of standard deviations (`sigma`) or of relative row weights (`sample_weight`)."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gd_app.tables.columns import read_column
from gd_app.tables.errors import CellError, TableError, format_line_numbers, quote_text
from gd_app.tables.patterns import MISSING, Floats, Mask, classify_cell
from gd_app.tables.schema import Column, ReadOptions
from gd_app.tables.text_table import TextTable
from gd_app.tables.uncertainties import PLUS_MINUS, split_cells
from gd_core.formula import split_unit

# Matches a column name such as "SD", "y_err", "Std. dev. (mV)" or "± Absorbance".
SIGMA_NAME_PATTERN = re.compile(
    r"±|\+/-|(?<![^\W_])(sigma|σ|sd|sem|std|stdev|stddev|stderr|y?err|errors?|uncertainty|standard deviation)"
    r"(?![^\W_])",
    re.IGNORECASE,
)
RELATIVE_NAME_PATTERN = re.compile(r"%|(?<![^\W_])(rsd|cv|rel|relative|percent)(?![^\W_])", re.IGNORECASE)
PLUS_MINUS_PREFIX = rf"^(?:{PLUS_MINUS}) *"
# Matches an SI prefix before a unit symbol, such as each m of "mg/mL".
SI_PREFIX_PATTERN = re.compile(
    r"(?<![^\W\d])[GMkdcmμnp](?=(?:[mgsLMVAWJNFTΩ]|Hz|Pa|mol|eV|Bq|AU|bar)(?![^\W\d]))"
)


class WeightColumn(NamedTuple):
    """The name of a column that weights the rows, and whether it holds `sigma` or else `sample_weight`."""

    name: str
    is_sigma: bool
    is_inline: bool = False  # the column is y, whose cells are written as "12.3 ± 0.4"


def resolve_weight_column(
    table: TextTable, sigma: str | None, sample_weight: str | None
) -> WeightColumn | None:
    """Return the column that `sigma` or `sample_weight` gives by name or 1-based position, or None.

    Raises TableError if both are given, or if the column does not exist or is not numeric.
    """
    if sigma is not None and sample_weight is not None:
        raise TableError(
            "Choose either standard deviations (--sigma) or weights (--sample-weight), not both."
        )
    if (query := sample_weight if sigma is None else sigma) is None:
        return None
    name = table.resolve_column(query)
    if not can_weight_rows(table, name):
        raise TableError(
            f"{table.name}: column {quote_text(name)} does not hold numbers, so it cannot weight the rows."
        )
    return WeightColumn(name, sigma is not None)


def find_inline_sigma(table: TextTable, y_column: Column) -> WeightColumn | None:
    """Return `y_column` as the source of sigma if most of its cells have an uncertainty, and it has no set type."""
    if not y_column.has_uncertainties or y_column.name in table.types:
        return None
    cells = [cell for cell in table.samples[y_column.name] if classify_cell(cell) == "number"]
    is_majority = 2 * sum(bool(re.search(PLUS_MINUS, cell)) for cell in cells) >= len(cells)
    return WeightColumn(y_column.name, is_sigma=True, is_inline=True) if is_majority else None


def list_uncertainty_warnings(
    table: TextTable, columns: Sequence[Column], weight_column: WeightColumn | None
) -> list[str]:
    """Return a warning for each of `columns` whose cells have uncertainties that the fit does not use."""
    used_name = weight_column.name if weight_column else None
    return [
        f"The uncertainties after ± in {quote_text(column.name)} are not used."
        for column in columns
        if column.has_uncertainties and column.name != used_name and column.name not in table.types
    ]


def can_weight_rows(table: TextTable, name: str) -> bool:
    """Return whether the column `name` holds numbers, or uncertainties such as "±0.1"."""
    return table.kinds[name] == "number" or _has_plus_minus_cells(table, name)


def read_weight_column(
    table: TextTable, column: WeightColumn, y_column: Column, is_used: Mask, options: ReadOptions
) -> Floats:
    """Return the values of `column`, and validate those in the rows of the mask `is_used`.

    Raises CellError, which names the lines, if one is missing or negative, or is a standard deviation of 0.
    Raises TableError if standard deviations have a unit other than that of `y_column`.
    """
    title, numeric_table = quote_text(column.name), table
    alternative = (
        " To fit without the uncertainties, set the column's type to number (--type)." * column.is_inline
    )
    if column.is_inline:
        numeric_table, options = (
            _select_uncertainties(table, column.name),
            replace(options, decimal=y_column.decimal),
        )
    elif table.kinds[column.name] != "number":
        numeric_table = _strip_plus_minus(table, column.name)
    values, cell_format = read_column(numeric_table, column.name, options)
    if column.is_sigma and (unit := _find_conflicting_unit(cell_format, y_column)):
        conflict = (
            f"has uncertainties in {unit}, and values that are not"
            if column.is_inline
            else f"is in {unit}, and {quote_text(y_column.name)} is not"
        )
        raise (CellError if column.is_inline else TableError)(
            f"{table.name}: column {title} {conflict}. Give the standard deviations in the unit of y.{alternative}"
        )
    is_in_range = values > 0 if column.is_sigma else values >= 0
    is_invalid = is_used & (~(np.isfinite(values) & is_in_range) | np.isin(values, options.missing))
    if is_invalid.any():
        cells = table.body[column.name][is_invalid]
        content = f"holds {quote_text(cells.iloc[0])}" if cells.iloc[0].strip() else "is empty"
        others = f" See also {format_line_numbers(cells.index[1:])}." if len(cells) > 1 else ""
        rule = "a standard deviation must be above 0" if column.is_sigma else "a weight must be 0 or more"
        rule = "it needs ± and an uncertainty above 0" if column.is_inline else rule
        raise CellError(
            f"{table.name}, column {title}, line {cells.index[0]} {content}, but {rule}. "
            f"Correct the cell, or delete the row.{others}{alternative}"
        )
    return values


def list_weight_warnings(column: WeightColumn, y_column: Column) -> list[str]:
    """Return a warning if the name of `column` suggests that it holds another quantity than it is used as."""
    title = quote_text(column.name)
    if (
        not column.is_sigma
        and SIGMA_NAME_PATTERN.search(column.name)
        and "/" not in split_unit(column.name)[0]
    ):
        return [
            f"{title} is used as weights, so a row with a larger value counts more. "
            "If it holds error bars, use it as standard deviations (--sigma)."
        ]
    is_y_relative = RELATIVE_NAME_PATTERN.search(f"{y_column.name} {_get_unit(y_column)}")
    if column.is_sigma and RELATIVE_NAME_PATTERN.search(column.name) and not is_y_relative:
        return [
            f"{title} is used as standard deviations in the unit of {quote_text(y_column.name)}. "
            "If it holds relative errors, convert them to that unit first."
        ]
    return []


def list_sigma_candidates(table: TextTable) -> list[str]:
    """Return the columns whose names or ± signs suggest standard deviations, if two other numeric columns remain."""
    names = [
        name
        for name in table.selectable_columns
        if (table.kinds[name] == "number" and SIGMA_NAME_PATTERN.search(name))
        or _has_plus_minus_cells(table, name)
    ]
    return names if len(set(table.numeric_columns) - set(names)) >= 2 else []


def _has_plus_minus_cells(table: TextTable, name: str) -> bool:
    """Return whether the column `name` is text only because its numbers start with ±."""
    if table.kinds[name] != "text" or name in table.types:
        return False
    cells = [cell for cell in table.samples[name] if not re.fullmatch(MISSING, cell)]
    return any(re.match(PLUS_MINUS_PREFIX, cell) for cell in cells) and all(
        classify_cell(re.sub(PLUS_MINUS_PREFIX, "", cell)) == "number" for cell in cells
    )


def _strip_plus_minus(table: TextTable, name: str) -> TextTable:
    """Return a copy of `table` without the ± at the start of each cell of the column `name`."""
    body = table.body.copy()
    body[name] = body[name].str.replace(PLUS_MINUS_PREFIX, "", regex=True)
    return replace(table, body=body, original=table.original and _strip_plus_minus(table.original, name))


def _select_uncertainties(table: TextTable, name: str) -> TextTable:
    """Return a table whose only column, `name`, holds the uncertainty in each cell of that column of `table`."""
    uncertainties = split_cells(table.body[name])[1]
    assert uncertainties is not None
    return TextTable(
        table.file, uncertainties.to_frame(), {name: table.positions[name]}, {}, (), types={name: "number"}
    )


def _find_conflicting_unit(sigma_column: Column, y_column: Column) -> str:
    """Return the unit of `sigma_column` if it is certainly not that of `y_column`, and otherwise "".

    Brackets in a name may hold a remark, as in "SD (n=3)", so there only another SI prefix is a conflict.
    """
    units = [_get_unit(column) or split_unit(column.name)[1] for column in (sigma_column, y_column)]
    sigma_unit, y_unit = (
        re.sub(r"l\b(?<!mol)", "L", re.sub(r"\bu", "μ", unicodedata.normalize("NFKC", unit)))
        for unit in units
    )
    is_rescaled = SI_PREFIX_PATTERN.sub("", sigma_unit) == SI_PREFIX_PATTERN.sub("", y_unit)
    return units[0] if sigma_unit != y_unit and (is_rescaled or _get_unit(sigma_column)) else ""


def _get_unit(column: Column) -> str:
    """Return the unit that the cells of `column` show."""
    return "%" if column.is_percent else column.unit
