"""Split a file into records of text, for tables such as form responses in which every row must be kept.

Unlike `read_table`, this excludes no row and requires no numeric column. The caller identifies the header.
"""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from gd_app.tables.delimited import normalize_text
from gd_app.tables.errors import TableError, check_shape, check_size, quote_text
from gd_app.tables.patterns import AMBIGUOUS_DIGITS
from gd_app.tables.schema import ReadOptions, Rows
from gd_app.tables.workbook import XLS_SIGNATURE, ZIP_SIGNATURE, read_workbook

RECORD_SEPARATORS = ("\t", ";", ",", "|")


class Records(NamedTuple):
    """The non-empty rows of a file by line number, under one separator."""

    rows: Rows
    separator: str  # empty for a workbook
    invalid_lines: frozenset[int] = frozenset()  # the lines with an unclosed or misplaced quote


def iter_record_splits(raw: bytes, name: str, sheet: str | None, encoding: str | None) -> Iterator[Records]:
    """Yield the records of the file `raw`, called `name`: once for a workbook, or for each possible separator.

    Raises TableError if the file is empty, too large, or neither text nor a workbook.
    """
    check_size(len(raw), name)
    if not raw or raw.isspace():
        raise TableError(f"{name} is empty.")
    if raw.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        file = read_workbook(raw, name, sheet, ReadOptions(header="none"), ())
        rows = file.layout.leading_rows | dict(
            zip(file.cells.index, file.cells.to_numpy().tolist(), strict=True)
        )
        yield Records({line: list(map(_strip_padding, row)) for line, row in rows.items() if any(row)}, "")
        return
    if sheet is not None:
        raise TableError(f"{name} is a text file, so it has no sheet {quote_text(sheet)}. Omit --sheet.")
    data, declared_separator, _ = normalize_text(raw, name, encoding)
    lines = io.StringIO(data.decode()).readlines()
    check_shape(len(lines), 0, name)
    for separator in [declared_separator] if declared_separator else RECORD_SEPARATORS:
        yield _split_records(lines, separator)


def _strip_padding(cell: str) -> str:
    """Remove the zero that `workbook.format_cell` appends to a number such as 1.234, since it is no given digit."""
    return cell[:-1] if re.fullmatch(f"-?(?:{AMBIGUOUS_DIGITS})0", cell) and "." in cell else cell


def _split_records(lines: list[str], separator: str) -> Records:
    """Parse `lines` as CSV. A line with an invalid quote is split literally, so that it absorbs no later line."""
    rows, invalid_lines, index = {}, set(), 0
    while index < len(lines):
        remaining = map(lines.__getitem__, range(index, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            row, line_count = next(reader), reader.line_num
        except csv.Error:
            row, line_count = lines[index].split(separator), 1
            invalid_lines.add(index + 1)
        if any(cells := [cell.strip() for cell in row]):
            rows[index + 1] = cells
        index += line_count
    return Records(rows, separator, frozenset(invalid_lines))
