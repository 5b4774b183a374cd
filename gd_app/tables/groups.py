"""Read a column of group labels, and stack replicate columns of y."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gd_app.tables.errors import TableError, quote_text
from gd_app.tables.patterns import Floats
from gd_app.tables.schema import Column
from gd_app.tables.text_table import TextTable
lazy from gd_app.tables.selection import ParsedTable

SAMPLE_ROW_COUNT = 10_000  # rows that decide whether a column can define groups
# Matches what tells replicates apart: the end of "Rep 2", "y_3", "OD (2)" or "Trial B".
REPLICATE_SUFFIX = re.compile(r"(?:[\W_]*\d+|[\W_]+[A-Za-z])\W*$")


def order_by_first_row(codes: Floats, column: Column) -> tuple[Floats, Column]:
    """Return the category indices `codes` and their `column`, with the used categories in order of appearance."""
    new_codes, used = pd.factorize(codes)
    return new_codes.astype(float), replace(column, categories=tuple(column.categories[int(i)] for i in used))


def list_group_candidates(table: TextTable) -> list[str]:
    """Return the text columns with several labels, which have at least two rows each on average."""
    samples = {name: table.body[name][:SAMPLE_ROW_COUNT] for name in table.selectable_columns}
    return [
        name
        for name, cells in samples.items()
        if table.kinds[name] == "text" and 1 < cells.nunique() <= len(cells) // 2
    ]


def list_replicate_candidates(table: TextTable, y_name: str) -> list[str]:
    """Return the other numeric columns whose names differ from `y_name` only in a final number or letter."""
    stem = REPLICATE_SUFFIX.sub("", y_name)
    return [
        name
        for name in table.selectable_columns
        if name != y_name and table.kinds[name] == "number" and REPLICATE_SUFFIX.sub("", name) == stem
    ]


def stack_replicates(parts: Sequence[ParsedTable]) -> ParsedTable:
    """Return the rows of all `parts`, which differ in their y column only, as one table.

    Raises TableError unless those columns hold numbers in one unit, and the inputs have the same categories.
    """
    first, names = parts[0], [part.y_column.name for part in parts]
    for part in parts:
        column = part.y_column
        if column.categories or (column.kind, column.unit) != (first.y_column.kind, first.y_column.unit):
            raise TableError(
                f"Replicates must hold numbers in one unit, and column {quote_text(column.name)} does not."
            )
        if (part.sigma is None) != (first.sigma is None):
            raise TableError(
                f"Only one of the replicates {quote_text(names[0])} and {quote_text(column.name)} has uncertainties "
                "after ±. To fit without them, set its type to number (--type)."
            )
        if part.x_columns != first.x_columns:
            raise TableError(
                f"Column {quote_text(column.name)} has no values for some category of the inputs."
            )
    stems = {REPLICATE_SUFFIX.sub("", name) for name in names}
    taken_names = {"", *(column.name for column in first.x_columns)}
    y_name = stem if len(stems) == 1 and (stem := stems.pop()) not in taken_names else ", ".join(names)

    def concatenate_field(name: str) -> Floats:
        """Return the array attribute `name` of all `parts`, concatenated."""
        return np.concatenate([getattr(part, name) for part in parts])

    warnings = (
        warning
        if all(warning in other.warnings for other in parts)
        else f"For the replicate {quote_text(part.y_column.name)} only: {warning}"
        for part in parts
        for warning in part.warnings
    )
    groups, group_column = None, first.group_column
    if group_column:
        labels = np.concatenate([np.array(part.list_group_labels(), dtype=object) for part in parts])
        codes, categories = pd.factorize(labels)
        groups, group_column = codes.astype(float), replace(group_column, categories=tuple(categories))
    return replace(
        first,
        x=concatenate_field("x"),
        y=concatenate_field("y"),
        y_column=replace(first.y_column, name=y_name),
        sigma=None if first.sigma is None else concatenate_field("sigma"),
        sample_weight=None if first.sample_weight is None else concatenate_field("sample_weight"),
        groups=groups,
        group_column=group_column,
        info_messages=(
            *dict.fromkeys(message for part in parts for message in part.info_messages),
            f"{', '.join(map(quote_text, names))} are replicates: each value is a row of its own.",
        ),
        warnings=tuple(dict.fromkeys(warnings)),
        excluded_lines={reason: lines for part in parts for reason, lines in part.excluded_lines.items()},
        unparsed_lines=first.unparsed_lines.append([part.unparsed_lines for part in parts[1:]])
        .unique()
        .sort_values(),
        missing_codes=tuple(sorted({code for part in parts for code in part.missing_codes})),
        unused_columns=tuple(name for name in first.unused_columns if name not in names),
    )
