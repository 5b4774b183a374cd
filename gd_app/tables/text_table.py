"""Read a file into a table of text cells, without titles, comments and footers."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from gd_app.tables.delimited import read_text
from gd_app.tables.errors import (
    TableError,
    check_shape,
    check_size,
    format_line_numbers,
    format_list,
    quote_text,
)
from gd_app.tables.layout import HEAD_ROWS, normalize_name
from gd_app.tables.patterns import (
    MISSING,
    CellKind,
    classify_cell,
    classify_column,
    is_value,
    match_cells,
)
from gd_app.tables.schema import COLUMN_TYPES, ReadOptions, SourceFile
from gd_app.tables.trimming import ExcludedLines, trim_table
from gd_app.tables.type_inference import infer_kind
from gd_app.tables.uncertainties import PLUS_MINUS
from gd_app.tables.workbook import XLS_SIGNATURE, ZIP_SIGNATURE, read_workbook
from gd_core.formula import split_unit

DEFAULT_READ_OPTIONS = ReadOptions()


@dataclass(frozen=True, eq=False)
class TextTable:
    """The cells of a table as text. A column is parsed only when it is selected."""

    file: SourceFile = field(repr=False)
    body: pd.DataFrame = field(repr=False)  # indexed by line in the file
    positions: dict[str, int]  # 0-based index in the file, by column name
    excluded_lines: ExcludedLines
    warnings: tuple[str, ...]
    original: TextTable | None = None  # the unedited table, which determines the value formats
    # The keys of COLUMN_TYPES that the user set, by column name.
    types: dict[str, str] = field(default_factory=dict)
    later_headers: tuple[int, ...] = ()  # the header lines of later tables, unless the user chose the lines

    @property
    def name(self) -> str:
        """The file's name, as messages cite it."""
        return self.file.name

    @property
    def row_count(self) -> int:
        """The number of data rows, without the header and the lines that were excluded as not data."""
        return len(self.body)

    @cached_property
    def numeric_columns(self) -> tuple[str, ...]:
        """The names of the number and date columns, followed by those of the time columns."""
        names = [name for name, kind_name in self.kinds.items() if kind_name not in ("missing", "text")]
        return tuple(sorted(names, key=lambda name: self.kinds[name] == "time"))

    @cached_property
    def selectable_columns(self) -> tuple[str, ...]:
        """The non-empty columns, in the order that links index: numbers and dates, then times, then text.

        The order depends on `cell_kinds` alone, so setting a column's type does not change it.
        """
        ranks = {"number": 0, "date": 0, "time": 1, "text": 2}
        names = [name for name, kind_name in self.cell_kinds.items() if kind_name in ranks]
        return tuple(sorted(names, key=lambda name: ranks[self.cell_kinds[name]]))

    @property
    def usable_columns(self) -> tuple[str, ...]:
        """The names of the numeric columns and, if there are fewer than two, of the categorical ones."""
        if len(self.numeric_columns) > 1:
            return self.numeric_columns

        def is_categorical(name: str) -> bool:
            """Return whether the column `name` can be categories, unlike free text, whose labels rarely repeat."""
            cells = self.body[name][:1000]
            return (
                name in self.types
                or self.cell_kinds[name] != "text"
                or 1 < cells.nunique() <= len(cells) // 2
            )

        return (
            *self.numeric_columns,
            *(
                name
                for name in self.selectable_columns
                if name not in self.numeric_columns and is_categorical(name)
            ),
        )

    @cached_property
    def samples(self) -> dict[str, list[str]]:
        """Evenly spaced sample cells of each column of the unedited table, by column name."""
        return {name: _sample_cells((self.original or self).body[name]) for name in self.positions}

    @cached_property
    def cell_kinds(self) -> dict[str, CellKind]:
        """The kind that most cells of each column match."""
        return {name: classify_column(cells) for name, cells in self.samples.items()}

    @cached_property
    def kinds(self) -> dict[str, CellKind]:
        """The kind that each column is read as: the user's type, or else the inferred one."""
        body = (self.original or self).body
        return {
            name: COLUMN_TYPES[self.types[name]]
            if name in self.types
            else infer_kind(cell_kind, self.samples[name], body[name])
            for name, cell_kind in self.cell_kinds.items()
        }

    def with_types(self, entries: tuple[str, ...]) -> TextTable:
        """Return a copy with the column types in `entries`, which has the format of `ReadOptions.type`."""
        by_position = {str(index + 1): name for name, index in self.positions.items()}
        pairs = (entry.rsplit("=", 1) for entry in entries)
        types = {
            self.resolve_column(by_position.get(column, column)): column_type for column, column_type in pairs
        }
        return self if types == self.types else replace(self, types=types)

    def with_names(self, names: Mapping[int, str]) -> TextTable:
        """Return a copy with the non-empty `names`, by 0-based position in the file. Duplicates get a suffix."""
        requested = [names.get(position) or name for name, position in self.positions.items()]
        new_names = dict(zip(self.positions, _deduplicate_names(requested), strict=True))
        return replace(
            self,
            body=self.body.rename(columns=new_names),
            positions={new_names[name]: position for name, position in self.positions.items()},
            original=self.original and self.original.with_names(names),
            types={new_names[name]: column_type for name, column_type in self.types.items()},
        )

    def match_column_name(self, query: str) -> str | None:
        """Return the column name equal to `query`, or else equal ignoring case, spacing and Unicode form, or None."""
        if query in self.positions:
            return query
        return next((name for name in self.positions if normalize_name(name) == normalize_name(query)), None)

    def resolve_column(self, query: str) -> str:
        """Return the name of the column that `query` identifies by name or, failing that, by 1-based position.

        A name may omit its unit, as "Time" for "Time (s)", if no other column then has that name.
        Raises TableError if there is no such column or it is empty.
        """
        by_position = {str(index + 1): name for name, index in self.positions.items()}
        name = self.match_column_name(query) or by_position.get(query.strip())
        if name is None:
            matches = [
                key for key in self.positions if normalize_name(split_unit(key)[0]) == normalize_name(query)
            ]
            name = matches[0] if len(matches) == 1 else None
        if name is None:
            advice = "If the names are wrong, choose the header line (--header) or the encoding (--encoding)."
            raise TableError(
                f"{self.name} has no column {quote_text(query)} to use. {self.describe_columns()} {advice}"
            )
        if name not in self.selectable_columns:
            raise TableError(
                f"{self.name}: column {quote_text(name)} does not hold numbers. {self.describe_columns()}"
            )
        return name

    def describe_columns(self) -> str:
        """Return sentences for an error message that list the numeric and text columns, and any warnings."""
        message = f"Its numeric columns are: {format_list(list(map(quote_text, self.numeric_columns)), 20) or 'none'}."
        text_names = [name for name, kind_name in self.kinds.items() if kind_name == "text"]
        if text_names and len(self.numeric_columns) < 2:
            example = max(self.samples[text_names[-1]], key=lambda cell: classify_cell(cell) == "text")
            message += f" Column {quote_text(text_names[-1])} holds text, such as {quote_text(example)}."
            if re.search(rf"\d ?(?:{PLUS_MINUS})", example):
                message += " Write a value with its uncertainty as in 12.3 ± 0.4."
        elif text_names:
            message += f" Its columns of text are: {format_list(list(map(quote_text, text_names)), 20)}."
        return " ".join([message, *self.warnings])


def read_table(
    raw: bytes,
    name: str,
    sheet: str | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    one_column: bool = False,
    column_names: Sequence[str] = (),
) -> TextTable:
    """Read the file or pasted cells `raw`, called `name` in messages, into a table of text cells.

    The default `sheet` of a workbook is the first that holds a table. `one_column` allows a single column, as in
    a file of inputs. If the inferred header lacks one of `column_names`, the header is the line that holds them
    all, in any sheet. Positions in `column_names` are ignored. Raises TableError if no table can be read.
    """
    check_size(len(raw), name)
    if not raw or raw.isspace():
        raise TableError(f"{name} is empty. Give a table with a row for each observation.")
    read = partial(_read_table, raw, name, sheet, one_column)
    names = [column for column in column_names if not column.strip().isdecimal()]
    if names:
        with suppress(TableError):
            if all(map((table := read(options, ())).match_column_name, names)):
                return table.with_types(options.type)
    return read(options, names).with_types(options.type)


def _read_table(
    raw: bytes,
    name: str,
    sheet: str | None,
    one_column: bool,
    options: ReadOptions,
    column_names: Sequence[str],
) -> TextTable:
    """Split `raw` into cells, trim the non-data rows and name the columns. See `read_table` for the parameters."""
    if raw.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        file = read_workbook(raw, name, sheet, options, column_names)
    elif sheet is None:
        file = read_text(raw, name, options, one_column, column_names)
    else:
        raise TableError(f"{name} is a text file, so it has no sheet {quote_text(sheet)}. Omit --sheet.")

    body, excluded, other_headers = trim_table(file, options)
    if (
        options.rows
        and not options.header
        and (preceding := _find_preceding_headers(file, other_headers, options.line_range[0]))
    ):
        return _read_table(raw, name, file.sheet, one_column, replace(options, header=str(preceding[-1])), ())
    if body.empty:
        raise TableError(f"{name} has no rows left ({format_list(excluded)}). Choose them by line (--rows).")
    check_shape(len(body), 0, name)
    header, warnings = file.layout.header, list(file.warnings)
    names = _deduplicate_names(
        [(header[index] if header else "") or f"Column {index + 1}" for index in map(int, body.columns)]
    )
    if other_headers and not options.line_range[1]:
        warnings.append(
            f"A second table begins at line {other_headers[0]}, so only the first is used. To use another, choose its "
            f"header (--header): {format_line_numbers(other_headers)}. To join them, choose the first "
            f"and last rows (--rows)."
        )
    positions = dict(zip(names, map(int, body.columns), strict=True))
    later_headers = () if options.header or options.rows else tuple(other_headers)
    return TextTable(
        file, body.set_axis(names, axis=1), positions, excluded, tuple(warnings), later_headers=later_headers
    )


def _sample_cells(cells: pd.Series, size: int = 60) -> list[str]:
    """Return up to `size` evenly spaced `cells`. Missing cells are skipped if under half the sample are values."""

    def sample_evenly(candidates: pd.Series) -> list[str]:
        """Return up to `size` evenly spaced items of `candidates`."""
        chosen = np.zeros(len(candidates), dtype=bool)  # a slice would copy the whole column first
        chosen[:: len(candidates) // size + 1] = True
        return candidates[chosen].tolist()

    sample = sample_evenly(cells)
    if sum(map(is_value, sample)) * 2 < len(sample):
        sample = sample_evenly(cells[~match_cells(cells, MISSING)])
    return sample


def _find_preceding_headers(file: SourceFile, headers: list[int], first_line: int) -> list[int]:
    """Return the lines in `headers` at or before the first row from `first_line` on with several filled cells."""
    head = file.cells.loc[first_line:].head(HEAD_ROWS)
    rows = head.index[(head != "").sum(axis=1) > 1]
    return [line for line in headers if line <= min(rows, default=first_line)]


def _deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with whitespace collapsed, and a suffix such as " (2)" on each duplicate."""
    taken: dict[str, None] = {}
    for name in (" ".join(name.split()) for name in names):
        candidates = (f"{name} ({n})" if n > 1 else name for n in range(1, len(names) + 2))
        taken[next(candidate for candidate in candidates if candidate not in taken)] = None
    return list(taken)
