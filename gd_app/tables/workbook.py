"""Split a sheet of an XLSX, XLS or ODS workbook into cells."""

import io
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice, product
from operator import itemgetter
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
lazy from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gd_app.tables.errors import MAX_SHEET_CELLS, TableError, check_shape, format_list, quote_text
from gd_app.tables.layout import HEAD_ROWS, find_layout, find_named_header, select_typical_rows
from gd_app.tables.patterns import AMBIGUOUS_DIGITS, is_value
from gd_app.tables.schema import ReadOptions, Rows, SourceFile
from gd_app.tables.sheet_markup import (
    Markup,
    open_archive,
    read_ods_markup,
    read_xls_markup,
    read_xlsx_markup,
)

ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MIN_TABLE_NUMBERS = 4  # a sheet with fewer numbers cannot hold two rows of x and y


def read_workbook(
    raw: bytes, name: str, sheet: str | None, options: ReadOptions, column_names: Sequence[str]
) -> SourceFile:
    """Read `sheet`, or by default the first visible sheet with `column_names`, or else with a table."""
    try:
        sheets, sheet, rows, markup = _load_best_sheet(raw, name, sheet, column_names)
    except CalamineError, BadZipFile, ParseError, zlib.error, EOFError, KeyError, RuntimeError, OSError:
        raise TableError(
            f"{name} is corrupt, password-protected or not a workbook. Save it as XLSX or CSV, with no password."
        ) from None

    warning = f"{name} has formulas that were never calculated. Open it in a spreadsheet and save it again."
    warnings, source = [warning] if markup.uncalculated_cells else [], f"sheet {quote_text(sheet)} of {name}"
    if not options.header and (header_line := find_named_header(rows.items(), column_names)):
        options = replace(options, header=str(header_line))
    filled = (
        (line, row)
        for line, row in rows.items()
        if any(row) and line > options.search_start_line - HEAD_ROWS // 3
    )
    try:
        layout = find_layout(dict(islice(filled, HEAD_ROWS)), f"The {source}", options)
    except TableError as error:
        raise TableError(" ".join([*warnings, str(error)])) from None
    cells = pd.DataFrame(list(rows.values()), list(rows), dtype="str").loc[layout.first_data_line :]
    percent = {column for row, column in markup.percent_cells if row + 1 in cells.index[:HEAD_ROWS]}
    description = f"{source}, one of its {len(sheets)} sheets" if len(sheets) > 1 else source
    return SourceFile(
        name, cells, layout, description, warnings,
        sheet=sheet, sheets=sheets, percent_columns=percent, hidden_lines=markup.hidden_lines,
    )  # fmt: skip


def _load_best_sheet(
    raw: bytes, name: str, sheet: str | None, column_names: Sequence[str]
) -> tuple[tuple[str, ...], str, Rows, Markup]:
    """Return the titles of all worksheets, and the title, rows and markup of the selected one."""
    archive = open_archive(raw, name) if raw.startswith(ZIP_SIGNATURE) else None
    ods_markups = read_ods_markup(archive, name) if archive and "content.xml" in archive.namelist() else {}
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    worksheets = [metadata for metadata in book.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet]
    titles = tuple(metadata.name for metadata in worksheets)
    if sheet is not None and sheet not in titles:
        raise TableError(
            f"{name} has no sheet {quote_text(sheet)}. Choose from {format_list(list(map(quote_text, titles)), 30)}."
        )

    visible = [metadata.name for metadata in worksheets if metadata.visible == SheetVisibleEnum.Visible]
    candidates, size_error = [], None
    for title in visible if sheet is None else [sheet]:
        markup = ods_markups.get(title) or (
            read_xlsx_markup(archive, title) if archive else read_xls_markup(raw, titles.index(title))
        )
        try:
            rows = _load_rows(book, title, markup, f"Sheet {quote_text(title)} of {name}")
        except TableError as error:
            if markup.number_count >= MIN_TABLE_NUMBERS and not column_names:
                raise
            size_error = error
            continue
        table = select_typical_rows(list(islice(rows.values(), HEAD_ROWS)))
        pair_count = sum(sum(map(is_value, row)) > 1 for row in table)  # a cover sheet has few such rows
        has_names = find_named_header(rows.items(), column_names) is not None
        score = (min(pair_count, 2), len(table) if pair_count < 2 else 0)
        if any(map(any, rows.values())) or markup.uncalculated_cells:
            candidates.append((score, (titles, title, rows, markup)))
        if has_names or (pair_count > 1 and not column_names):
            return titles, title, rows, markup
    if size_error or not candidates:
        source = name if sheet is None else f"Sheet {quote_text(sheet)} of {name}"
        raise size_error or TableError(f"{source} is blank. Give a table with a row for each observation.")
    return max(candidates, key=itemgetter(0))[1]


def _load_rows(book: CalamineWorkbook, title: str, markup: Markup, source: str) -> Rows:
    """Return the cells of sheet `title` as text. Raises TableError if its extent is past the limit."""
    check_shape(*markup.shape, source, MAX_SHEET_CELLS)
    cells = book.get_sheet_by_name(title, load_merged_cells=markup.merged_ranges is None)
    last_row, last_column = cells.end or (-1, -1)
    check_shape(last_row + 1, last_column + 1, source, MAX_SHEET_CELLS)
    rows: list[list[Any]] = cells.to_python(skip_empty_area=False, preserve_errors=True)
    for text, positions in (("", markup.uncalculated_cells), ("#N/A", markup.error_cells)):
        for row, column in positions:
            if row <= last_row and column <= last_column:
                rows[row][column] = text
    # A merged cell holds its value in every row. Across columns it is a title, or a group of names.
    for (top, left), (bottom, right) in (
        cells.merged_cell_ranges if markup.merged_ranges is None else markup.merged_ranges
    ):
        for merged_row, column in product(rows[top : bottom + 1], range(left, min(right, last_column) + 1)):
            if column == left or not isinstance(rows[top][left], str):
                merged_row[column] = rows[top][left]
    return {line: list(map(format_cell, row)) for line, row in enumerate(rows, 1)}


def format_cell(cell: object) -> str:
    """Format a workbook `cell` as text that parses back to the same value."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        # 1.2340 cannot be 1234.
        return text + "0" if re.fullmatch(AMBIGUOUS_DIGITS, text.lstrip("-")) else text
    if isinstance(cell, timedelta):  # the hours may exceed 24
        return f"{cell // timedelta(hours=1)}:{str(cell).partition(':')[2]}"
    text = str(getattr(cell, "value", cell)).strip()  # an error such as #DIV/0! has a value
    is_duration = text.startswith("PT")  # as ODS writes one of a day or more
    return re.sub(r"^PT(\d+)H(\d+)M([\d.]+)S$", r"\1:\2:\3", text) if is_duration else text
