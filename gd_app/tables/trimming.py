"""Exclude the lines of a file that are not data rows of its table."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from gd_app.tables.errors import AmbiguousInputError, TableError, format_line_numbers
from gd_app.tables.layout import HEAD_ROWS, YEAR, normalize_name
from gd_app.tables.patterns import COMMENT, Mask, classify_cell, is_value, match_cells
from gd_app.tables.schema import ReadOptions, SourceFile

type ExcludedLines = dict[str, pd.Index]  # line numbers, by reason for exclusion
REPEATED_HEADER_REASON = "the header again"


def trim_table(file: SourceFile, options: ReadOptions) -> tuple[pd.DataFrame, ExcludedLines, list[int]]:
    """Return the table's cells, the excluded line numbers by reason, and the header lines of later tables.

    Raises TableError if too many rows have more fields than the header.
    """
    cells, header, lines = file.cells, file.layout.header, file.cells.index
    filled = np.array([(column != "").to_numpy() for _, column in cells.items()])
    keep, excluded = np.asarray(filled.any(axis=0)), {}

    def exclude_rows(rows: Mask, reason: str) -> None:
        """Drop the rows in the mask `rows`, unless the user keeps them, and record their lines under `reason`."""
        if rows.any() and (rows := rows & keep & ~lines.isin(options.keep_line)).any():
            excluded[reason] = lines[rows]
            keep[rows] = False

    repeats = np.full(len(cells), bool(header))
    for index, name in enumerate(header[: cells.shape[1]]):
        repeats = repeats & (cells[index] == name).to_numpy() if repeats.any() else repeats
    other_headers, (first, last) = _find_other_headers(cells, filled, repeats, header), options.line_range
    if options.rows:
        exclude_rows((lines < first) | (lines > (last or lines[-1])), "outside the chosen rows")
    if other_headers and not last:
        exclude_rows(lines >= other_headers[0], "part of another table")
    exclude_rows(repeats, REPEATED_HEADER_REASON)
    labels = cells[int(filled.any(axis=1).argmax())]
    if ((labels < "-") | (labels > ":") | labels.str.startswith("--")).any():  # skip the regex for numbers
        exclude_rows(match_cells(labels, COMMENT + "|---+"), "a comment")
    if file.short_lines:
        exclude_rows(lines.isin(file.short_lines), "too few fields")
    footer = np.zeros_like(keep)
    for row in np.flatnonzero(keep)[: -HEAD_ROWS - 1 : -1]:
        if any(map(is_value, cells.iloc[row])):
            break
        footer[row] = True
    exclude_rows(footer & file.layout.has_values, "text below the table")

    width = len(header) or file.layout.field_count
    # A remark after the last column is harmless, but a value there means that the fields are shifted.
    if filled[width:].any():
        allows_remarks = any(map(is_value, cells[width - 1][:20]))
        extra = range(width, len(filled))
        is_shifted = np.any(
            [
                filled[index] & ~(allows_remarks & match_cells(cells[index], r"[#\pL].{3,}"))
                for index in extra
            ],
            axis=0,
        )
        if (is_shifted & keep).sum() > np.maximum(2, keep.sum() // 20):
            raise TableError(
                f"{file.name} has more than {width} fields in {format_line_numbers(lines[is_shifted & keep])}. "
                'Put quotes around values that hold the separator, such as "1,234", '
                "or choose the rows (--rows)."
            )
        exclude_rows(is_shifted, "too many fields")
    used = [index for index in range(min(width, len(filled))) if (filled[index] & keep).any()]
    return cells[used] if keep.all() else cells.loc[keep, used], excluded, other_headers


def _find_other_headers(cells: pd.DataFrame, filled: Mask, repeats: Mask, header: list[str]) -> list[int]:
    """Return the lines that follow a blank row or a title, and repeat `header` or name the values below them.

    `filled` masks the non-empty cells, with shape (columns, rows). `repeats` masks the rows equal to `header`.
    """
    has_year_names = any(re.fullmatch(YEAR, name) for name in header)
    word_pattern = rf".*\pL.*|{YEAR}" if has_year_names else r".*\pL.*"
    counts, header_lines = filled.sum(axis=0, dtype=np.int16), []
    after_break = np.zeros(len(cells), dtype=bool)
    after_break[1:] = (counts[:-1] <= 1) & (counts[1:] > 1)
    word_counts = sum(
        match_cells(column[after_break], word_pattern).astype(int) for _, column in cells.items()
    )
    for index in np.flatnonzero(after_break)[repeats[after_break] | (word_counts > 1)][:HEAD_ROWS]:
        before, row, *below = cells.iloc[index - 1 : index + 3].to_numpy().tolist()
        names = {cell for values in below for cell, value in zip(row, values, strict=True) if is_value(value)}
        names.discard("")
        are_names = all(
            classify_cell(name) == "text" or (has_year_names and re.fullmatch(YEAR, name)) for name in names
        )
        is_header = repeats[index] or (len(names) > 1 and are_names)
        if is_header and not any(map(is_value, before)) and (counts[:index] > 1).any():
            header_lines.append(int(cells.index[index]))
    return header_lines


def check_later_tables(
    file: SourceFile, header_lines: Sequence[int], names: list[str], row_count: int
) -> None:
    """Raise AmbiguousInputError if a table at one of `header_lines` also has the columns `names`.

    The first table, of `row_count` rows, takes precedence only over tables that are under half its size and have
    their own title. A title with a digit may be a page number.
    """
    cells, last_lines, is_ambiguous = file.cells, dict[int, int](), False
    for line, next_line in pairwise([*header_lines, cells.index[-1] + 1]):
        title, header = (" ".join(row) for row in cells.loc[:line].tail(2).to_numpy())
        # The cells beyond the width of the first table are joined by spaces.
        if all(f" {normalize_name(name)} " in f" {normalize_name(header)} " for name in names):
            last_lines[line] = next_line - 1
            is_ambiguous |= 2 * (next_line - 1 - line) >= row_count or not re.fullmatch(r"\D+", title.strip())
    if not is_ambiguous:
        return
    choices = [("rows", f":{header_lines[0] - 1}", "Use the first table")]
    choices += [("header", str(line), f"Use the table at line {line}") for line in list(last_lines)[:3]]
    first_header = list(filter(None, file.layout.header))
    if repeats := list(
        takewhile(lambda line: list(filter(None, cells.loc[line])) == first_header, header_lines)
    ):
        choices.append(("rows", f":{last_lines.get(repeats[-1], '')}", "Join the tables"))
    raise AmbiguousInputError(
        f"{file.name} has several tables with these columns. After the first, of {row_count:,} rows, "
        f"the names appear again in {format_line_numbers(last_lines)}.",
        *choices,
    )


def check_embedded_headers(
    file: SourceFile, incomplete_rows: pd.DataFrame, excluded: ExcludedLines, options: ReadOptions
) -> None:
    """Raise AmbiguousInputError if a row may start another table without a preceding blank row or title.

    `incomplete_rows` holds the rows within the data that lack a value in a selected column.
    """
    repeats, first = set(excluded.get(REPEATED_HEADER_REASON, ())), (options.rows or "").partition(":")[0]
    for line, *row in incomplete_rows[:HEAD_ROWS].itertuples():
        words = {cell for cell in row if classify_cell(cell) == "text" and not cell[0].isdigit()}
        is_title = bool(words) and line + 1 in repeats  # such as "Run,2"
        if is_title or ((len(words) == len(row) or words & set(incomplete_rows)) and line - 1 not in repeats):
            raise AmbiguousInputError(
                f"{file.name}: another table may begin at line {line}.",
                ("rows", f"{first}:{line - 1}", "Use only the rows above it"),
                ("rows", f"{first}:{file.cells.index[-1]}", "It is all one table"),
            )
