"""Data types for the reader: user options, file layout, raw cells and column formats."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from gd_app.tables.patterns import CellKind

type Row = list[str]
type Rows = dict[int, Row]  # by line number
type CellDescriber = Callable[[int], str]  # describes the cell at a row index, for an error message

# The types that a user can give a column, and the kind of value that each holds.
COLUMN_TYPES: dict[str, CellKind] = {
    "number": "number",
    "category": "text",
    "date": "date",
    "h:mm": "time",
    "m:ss": "time",
}


@dataclass(frozen=True)
class ReadOptions:
    """User options that override inference and resolve ambiguities. Line numbers are the file's, from 1."""

    decimal: str | None = None  # "point" or "comma"
    dates: str | None = None  # "day-first" or "month-first"
    missing: tuple[float, ...] = ()  # values to treat as missing
    keep: tuple[float, ...] = ()  # values that look like missing-value codes, but are real here
    totals: str | None = None  # "keep" or "drop" the rows that may be totals
    encoding: str | None = None
    header: str | None = None  # a line number, or "none"
    rows: str | None = None  # "FIRST:LAST", where either line may be omitted
    keep_line: tuple[int, ...] = ()
    # "COLUMN=TYPE", where COLUMN is a name or a 1-based position. The last entry for a column applies.
    type: tuple[str, ...] = ()
    hidden_rows: str | None = None  # "keep" or "drop" a sheet's hidden and filtered rows

    @property
    def table_options(self) -> ReadOptions:
        """The options that `read_table` depends on, for use as a cache key. The others apply in `select_data`."""
        return ReadOptions(
            encoding=self.encoding,
            header=self.header,
            rows=self.rows,
            keep_line=self.keep_line,
            type=self.type,
        )

    @property
    def line_range(self) -> tuple[int, int | None]:
        """The first and last line numbers in `rows`. They default to 1 and None."""
        first, _, last = (self.rows or "").partition(":")
        return int(first or 1), int(last) if last else None

    @property
    def search_start_line(self) -> int:
        """The line number at which the search for the table starts."""
        return self.line_range[0] if self.header == "none" else int(self.header or 1)


@dataclass(frozen=True)
class Layout:
    """The position and shape of a table within a file."""

    first_data_line: int  # the line of the first row of data
    field_count: int  # the most common number of fields in a row
    header: Row  # empty if there is none
    header_lines: list[int]
    leading_rows: Rows  # non-empty rows before the data, including the header
    is_header_ambiguous: bool  # the first row of data could also be a header
    has_values: bool  # False if every column holds text


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A text file, or one sheet of a workbook, split into cells."""

    name: str
    cells: pd.DataFrame  # from the first row of data on, indexed by line
    layout: Layout
    description: str
    warnings: list[str]  # warnings that may explain why a column is not found
    separator: str = ""
    short_lines: list[int] = field(default_factory=list)  # space-separated lines with too few fields
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    # The columns, from 0, that show fractions as percentages.
    percent_columns: set[int] = field(default_factory=set)
    hidden_lines: list[int] = field(default_factory=list)  # a sheet's hidden and filtered rows


@dataclass(frozen=True)
class Column:
    """A column's name and value format, which also apply to typed values, edits and other files."""

    name: str
    kind: str = "number"  # or "date", in days since 1970; "day", a date with no year; "time"; or "category"
    prefix: str = ""
    suffix: str = ""
    decimal: str | None = "point"
    date_order: str | None = None
    is_percent: bool = False  # a workbook holds 0.05 and shows 5%
    has_uncertainties: bool = False  # some cells are written as "12.3 ± 0.4"
    categories: tuple[str, ...] = ()  # a value is an index into this tuple
    time_format: str | None = None  # whether 1:30 is "h:mm" or "m:ss", if known
    # If the times pass midnight, a time of day before this one is on the second day.
    day_start_seconds: float | None = None

    @property
    def is_date(self) -> bool:
        """Whether the values are dates, with or without a year."""
        return self.kind in ("date", "day")

    @property
    def unit(self) -> str:
        """The unit that the cells show, such as "$" or "day", in the singular. It is empty if there is none."""
        unit = (self.prefix + self.suffix).strip()
        return unit.removesuffix("s") if len(unit) > 3 else unit  # 1 day, 2 days
