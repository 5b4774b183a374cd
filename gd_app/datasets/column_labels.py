"""Names and units that a user gives to a table's columns. They change what is displayed, and not the fit."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gd_app.datasets.sources import DataSource
from gd_app.formatting.units import Quantity
from gd_app.tables import Column, ReadOptions, TableError, TextTable, read_column
from gd_app.tables.errors import quote_text
from gd_app.tables.patterns import CURRENCY

MAX_LABEL_LENGTH = 60  # characters in a name or a unit
UNIT_PATTERN = re.compile(
    rf"(?:(?P<prefix>{CURRENCY})(?![^\W\d]) ?)?"
    r"(?P<factor>[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{0,14}|0\.\d{0,14}[1-9])?(?:(?<=,000)s)? ?"
    r"(?P<suffix>(?:[^\W\d]|[%‰°$€£¥/]).*)?"
)


class ColumnLabel(NamedTuple):
    """The name and unit of one column. An empty string keeps what the file says."""

    name: str = ""
    unit: str = ""  # what a cell of 1 stands for, such as "kg", "$10,000" or "10,000 people"


def apply_column_labels(
    source: DataSource, labels: Mapping[int, ColumnLabel], read_options: ReadOptions
) -> DataSource:
    """Return `source` with its columns renamed and given units.

    Parameters
    ----------
    source : DataSource
        The source whose table is labelled.
    labels : mapping of int to ColumnLabel
        The labels, by 0-based column position in the file. A position that the table lacks is ignored, and so
        is the unit of a column for which `read_unitless_column` returns None.
    read_options : ReadOptions
        The options with which the columns are parsed, which determine their decimal mark.

    Returns
    -------
    DataSource

    Raises
    ------
    TableError
        If a name or a unit is too long, or a unit is malformed.
    """
    if not labels:
        return source
    if any(len(text) > MAX_LABEL_LENGTH for label in labels.values() for text in label):
        raise TableError(f"A column's name or unit can have at most {MAX_LABEL_LENGTH} characters.")
    table = source.load_table().with_names({position: label.name for position, label in labels.items()})
    quantities = dict(source.quantities)
    for name, position in table.positions.items():
        unit = labels.get(position, ColumnLabel()).unit
        if unit and (column := read_unitless_column(table, name, read_options)):
            quantities[name] = parse_unit(unit, column)
    return replace(source, load_table=lambda: table, quantities=quantities)


def read_unitless_column(table: TextTable, name: str, read_options: ReadOptions) -> Column | None:
    """Return the format of the column `name` if its cells are bare, readable numbers, or else None."""
    if table.kinds[name] != "number":
        return None
    try:
        column = read_column(table, name, read_options)[1]
    except TableError:
        return None
    return None if column.unit or column.is_percent or column.has_uncertainties else column


def parse_unit(unit: str, column: Column) -> Quantity:
    """Return `column` as a quantity in `unit`: an optional currency, factor and word, in that order.

    Raises TableError if `unit` does not have that form.
    """
    match = UNIT_PATTERN.fullmatch(" ".join(unit.split()))
    if not match:
        raise TableError(f"{quote_text(unit)} is not a unit. Write one such as kg, $10,000 or 10,000 people.")
    prefix, factor, suffix = (match[part] or "" for part in ("prefix", "factor", "suffix"))
    if prefix.isalpha() and not suffix:  # a currency code follows the number
        prefix, suffix = "", prefix
    return Quantity(
        replace(column, prefix=prefix, suffix=suffix if suffix in ("", "%") else f" {suffix}"),
        float(factor.replace(",", "") or 1),
    )
