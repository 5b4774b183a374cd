"""Size limits, exceptions and message formatting for the table reader."""

from collections.abc import Collection
from itertools import islice

MAX_MEGABYTES = 100
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000
MAX_UNPACKED_MEGABYTES = 250
MAX_SHEET_CELLS = 10_000_000
MEGABYTE = 2**20


class TableError(ValueError):
    """An unusable table. The message is plain text that names the input, the problem and the remedy."""


class CellError(TableError):
    """An unusable column, which the user can repair by editing cells or by setting its type."""


class AmbiguousInputError(TableError):
    """Input with several plausible interpretations, among which the user must choose.

    Each of `choices` is a tuple of a `ReadOptions` field name, a value for that field, and a label to display.
    """

    def __init__(self, message: str, *choices: tuple[str, str, str]) -> None:
        super().__init__(message)
        self.choices = choices


def check_size(size: int, name: str) -> None:
    """Raise TableError if `size`, the byte count of the file `name`, exceeds `MAX_MEGABYTES`."""
    if size > MAX_MEGABYTES * MEGABYTE:
        raise TableError(
            f"{name} has {size:,} bytes, which exceeds the limit of {MAX_MEGABYTES} MB. Remove unused rows or columns."
        )


def check_shape(row_count: int, column_count: int, name: str, max_cells: int = MAX_CELLS) -> None:
    """Raise TableError if the table `name` exceeds `MAX_ROWS`, `MAX_COLUMNS` or `max_cells`."""
    for count, limit, unit in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, max_cells, "cells"),
    ):
        if count > limit:
            raise TableError(
                f"{name} exceeds the limit of {limit:,} {unit}. "
                "Remove unused rows and columns, and clear any stray cells outside the table."
            )


def quote_text(text: str) -> str:
    """Return `text` in double quotes, truncated to 60 characters."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def format_list(items: Collection[object], limit: int = 8) -> str:
    """Join the first `limit` of `items` with commas, and append the count of those omitted."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, islice(items, limit))) + more


def format_line_numbers(lines: Collection[object]) -> str:
    """Format line numbers for a message, as in "line 3" or "lines 3, 7"."""
    return f"{'line' if len(lines) == 1 else 'lines'} {format_list(lines)}"
