"""Split a text file into cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from gd_app.tables.decoding import decode_text
from gd_app.tables.errors import MEGABYTE, TableError, check_shape, quote_text
from gd_app.tables.layout import (
    HEAD_ROWS,
    MAX_HEADER_LINE,
    find_layout,
    find_named_header,
    select_typical_rows,
)
from gd_app.tables.patterns import classify_cell, is_value
from gd_app.tables.schema import Layout, ReadOptions, Row, Rows, SourceFile
from gd_app.tables.uncertainties import join_spaced_uncertainties

ALIGNED_SEPARATOR, NO_SEPARATOR = "  ", "\x1f"
SEPARATORS = {
    "\t": "tab-separated text",
    ";": "semicolon-separated text",
    "|": "text separated by bars",
    ",": "comma-separated text",
    " ": "text separated by spaces",
    ALIGNED_SEPARATOR: "text aligned in columns",
    NO_SEPARATOR: "a single column",
}
UNSUPPORTED_FORMAT_SIGNATURES = {
    "a PDF document, not a table": rb"%PDF-",
    "not text in this encoding (--encoding), nor a workbook": rb"(?:[^\0]{0,250}+\0){4}",
    "JSON, not a table": rb'\s*(?:\{\s*["}]|\[\s*[\[{"]|\[[-\d\s.,]*\]\s*$)',
    "a web page (HTML), not a workbook or CSV": rb"\s*(?:MIME-Version:|(?=<).*?<(?:html|td)\b)",
    "XML, not a table": rb"\s*<(?:\?xml|.*</\w)",
}


def read_text(
    raw: bytes, name: str, options: ReadOptions, one_column: bool, column_names: Sequence[str]
) -> SourceFile:
    """Read delimited text. A line that holds all of `column_names` is the header."""
    data, declared_separator, is_utf8 = normalize_text(raw, name, options.encoding)
    separators = [declared_separator] if declared_separator else list(SEPARATORS)
    if column_names and not options.header:
        lines_by_separator = {
            separator: _find_header(data, separator, column_names) for separator in separators
        }
        if header_line := next(filter(None, lines_by_separator.values()), None):
            separators = [separator for separator, line in lines_by_separator.items() if line == header_line]
            options = replace(options, header=str(header_line))
    line_ends = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))  # nine times as fast as .count
    line_count = int(line_ends) + (data[-1:] != b"\n")
    check_shape(line_count - HEAD_ROWS, 0, name)

    # Comments can run long, so they do not count towards the head. A quote in one must not open a cell.
    first_line = max(options.search_start_line - HEAD_ROWS // 3, 1)
    sample = _slice_from_line(data, first_line)[: MEGABYTE // 4].tobytes()
    if len(sample) == MEGABYTE // 4 and b"\n" in sample:
        sample = sample[: sample.rindex(b"\n")]
    sample_lines = HEAD_ROWS + sample.startswith(b"#") + sample.count(b"\n#")
    sample = b"\n".join(sample.split(b"\n", sample_lines)[:sample_lines])
    sample = re.sub(rb"(?m)^# .*", lambda comment: comment[0].replace(b'"', b"'"), sample)
    if sample.count(b'"') % 2:  # an open quote would absorb the rows that identify the separator
        sample = re.sub(rb'(?<![^\n,;|\t])"(?=[^"]*\Z)', b"", sample)
    heads = {separator: _parse_head(sample, separator, first_line) for separator in separators}
    separator = _choose_separator(heads, options, one_column)
    layout = find_layout(heads[separator], name, options, spaced=separator == " ")
    width = max(layout.field_count, len(layout.header))
    check_shape(line_count - HEAD_ROWS, width, name)

    data, delimiter = _normalize_delimiter(data, separator)
    cells, ragged = _split_cells(
        _slice_from_line(data, layout.first_data_line), delimiter, layout, line_count, name
    )
    if not data.isascii() or any(mark.encode() in data for mark in ' \t"' if mark != delimiter):
        cells = cells.apply(lambda column: column.str.strip())
    if ragged:
        padded = [[*(row + [""] * width)[:width], " ".join(row[width:])] for row in ragged.values()]
        cells = pd.concat([cells, pd.DataFrame(padded, list(ragged), dtype="str")]).fillna("").sort_index()
    spaced = separator in (" ", ALIGNED_SEPARATOR)  # spaces do not show which cell is absent
    short_lines = [
        line for line, row in ragged.items() if spaced and len(row) < width and any(map(is_value, row))
    ]
    encoding = options.encoding or "Windows-1252 or UTF-16"
    warning = f"The text was read as {encoding}. If letters look wrong, name its encoding (--encoding)."
    warnings = [] if is_utf8 else [warning]
    description = SEPARATORS.get(separator, f"text separated by {quote_text(separator)}")
    return SourceFile(name, cells, layout, f"{name} as {description}", warnings, separator, short_lines)


def normalize_text(raw: bytes, name: str, encoding: str | None) -> tuple[bytes, str, bool]:
    """Return `raw` as UTF-8 with LF line ends, the separator that a "sep=" line declares, and whether it was UTF-8.

    The declaration becomes an empty line. Raises TableError if the file `name` is in a format that is not a table.
    """
    data = decode_text(raw, name, encoding).encode()
    is_utf8 = raw.endswith(data)
    for description, signature in UNSUPPORTED_FORMAT_SIGNATURES.items():
        if re.match(signature, data[: MEGABYTE // 16], re.DOTALL | re.IGNORECASE):
            raise TableError(f"{name} is {description}. Save the table as CSV (UTF-8) or XLSX.")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*(?=\n)', data, re.IGNORECASE):
        return data[declared.end() :], declared[1].decode(), is_utf8
    return data, "", is_utf8


def _find_header(data: bytes, separator: str, column_names: Sequence[str]) -> int | None:
    """Return the line that holds `column_names` when split by `separator`, or None.

    Lines are parsed individually, since a title may hold an unbalanced quote.
    """
    lines = enumerate(islice(io.BytesIO(data), MAX_HEADER_LINE), 1)
    rows = (
        row for line, text in lines for row in _parse_head(text[: MEGABYTE // 4], separator, line).items()
    )
    return find_named_header(rows, column_names)


def _slice_from_line(data: bytes, line: int) -> memoryview:
    """Return a view of `data` from the start of the 1-based `line`."""
    return memoryview(data)[sum(map(len, islice(io.BytesIO(data), line - 1))) :]


def _normalize_delimiter(data: bytes, separator: str) -> tuple[bytes, str]:
    """Return `data` normalized to a single-character delimiter between cells, and that delimiter."""
    if (
        separator in (" ", ALIGNED_SEPARATOR) and b"****" in data
    ):  # an overflowed field is all asterisks, with no gap
        data = re.sub(rb"\*{4,}", b"  ****  ", data)
    if separator == ALIGNED_SEPARATOR:
        return re.sub(rb"[ \t]{2,}|\t", b"\t", re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", data)), "\t"
    if separator == " ":
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
        return join_spaced_uncertainties(data), " "
    delimiter = re.escape(separator.encode())
    if b' "' in data and re.search(delimiter + b' +"', data):
        # A quote opens a cell only at its very start. Each match spans a whole cell, whose content is unchanged.
        data = re.sub(rb'(?<![^\n%s]) *("[^"]*(?:""[^"]*)*")' % delimiter, rb"\1", data)
    return data, separator


def _iter_rows(lines: Iterable[str], delimiter: str, start: int) -> Iterator[tuple[int, Row]]:
    """Yield (line number, stripped cells) for each CSV record in `lines`, numbering from `start`."""
    reader, line = csv.reader(lines, delimiter=delimiter), start
    for row in reader:
        yield line, [cell.strip() for cell in row]
        line = start + reader.line_num


def _parse_head(sample: bytes, separator: str, first_line: int) -> Rows:
    """Parse `sample` into rows by line number, from `first_line`, stopping at the first CSV error."""
    data, delimiter = _normalize_delimiter(sample, separator)
    head: Rows = {}
    with suppress(csv.Error):  # with the wrong separator, a cell can exceed the field size limit
        head.update(_iter_rows(io.StringIO(data.decode(errors="replace")), delimiter, first_line))
    return head


def _choose_separator(heads: dict[str, Rows], options: ReadOptions, one_column: bool) -> str:
    """Return the separator under which the most rows of `heads` parse.

    Spaces split any text, so they have the lowest priority.
    """

    def is_unsplit(cell: str) -> bool:
        """Return whether `cell` is several values joined by spaces, which suggests that the separator is wrong."""
        return len(words := cell.split()) > 1 and all(map(is_value, words)) and not is_value(cell)

    scores = dict.fromkeys([*heads, *SEPARATORS], -1)
    for separator, head in heads.items():  # NO_SEPARATOR is last
        if (
            separator == NO_SEPARATOR
            and max(scores[key] for key in ("\t;|" if one_column else SEPARATORS)) > 2
        ):
            break  # lines with a single value must not outscore a table
        rows = [row for line, row in head.items() if line >= options.search_start_line and any(row)]
        rows = [row for row in rows if len(row) > 1 or separator == NO_SEPARATOR]
        typical_rows = [row for row in select_typical_rows(rows) if not any(map(is_unsplit, row[:10]))]
        before = rows[: rows.index(typical_rows[0])] if typical_rows else []
        scores[separator] = len(typical_rows) + (bool(before) and len(before[-1]) == len(typical_rows[0]))
    if not one_column:
        scores[NO_SEPARATOR] = min(scores[NO_SEPARATOR], 2)
    elif NO_SEPARATOR in heads:
        is_headerless = all(
            classify_cell(row[0]) == "number" for row in heads[NO_SEPARATOR].values() if any(row)
        )
        if scores[NO_SEPARATOR] > scores[","] or (is_headerless and options.decimal == "comma"):
            scores[","] = -1  # 2500,50 is one number
    best = max(scores, key=scores.__getitem__)
    if scores[best] <= 0:  # every cell is text, so the first line decides
        splits = (
            key for key in "\t;|," if key in heads and len(heads[key].get(options.search_start_line, ())) > 1
        )
        return next(splits, next(iter(heads)))
    return next((separator for separator in "\t;|," if scores[separator] * 2 > scores[best]), best)


def _split_cells(
    body: memoryview, delimiter: str, layout: Layout, last_line: int, name: str
) -> tuple[pd.DataFrame, Rows]:
    """Parse `body` into a frame of the rows with `layout.field_count` fields, and a dict of the other rows.

    Both are indexed by line number. Raises TableError for an unclosed quote or an overlong line.
    """
    ragged: dict[int, str] = {}

    def record_ragged_row(row: arrow_csv.InvalidRow) -> str:
        """Store the text of a row with the wrong number of fields in `ragged`, and tell Arrow to skip it."""
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(layout.field_count)]
    read_options = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * MEGABYTE)
    parse_options = arrow_csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
    )
    parse_options.invalid_row_handler = record_ragged_row
    convert_options = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(body), read_options, parse_options, convert_options
        ).to_pandas()
        ragged_rows = [row for _, row in _iter_rows(ragged.values(), delimiter, 0)]
    except pa.ArrowInvalid, csv.Error:
        raise TableError(
            f"{name} has a quote that is never closed, or a line that exceeds the parser's buffer. "
            "Correct it, or save the file again as CSV."
        ) from None

    lines = np.arange(len(cells) + len(ragged)) + layout.first_data_line
    regular = np.ones(len(lines), bool)
    regular[list(ragged)] = False
    if lines[-1] < last_line:  # some cells run over several lines
        texts = pd.Series("", range(len(lines)), dtype="str")
        texts[regular] = cells[names[0]].str.cat(cells[names[1:]], sep=delimiter).to_numpy()
        texts[~regular] = np.array(list(ragged.values()), object)
        breaks = texts.str.count("\n").to_numpy()
        lines += np.cumsum(breaks) - breaks
        for line, text in zip(lines[breaks > 0], texts[breaks > 0], strict=True):
            pieces = [piece.split(delimiter) for piece in text.split("\n")]
            if sum(len(row) == layout.field_count and any(map(is_value, row)) for row in pieces) > 1:
                raise TableError(f"{name}, line {line}: a quote is not closed. Close it or remove it.")
    cells.index, cells.columns = lines[regular], range(layout.field_count)
    return cells, dict(zip(lines[~regular].tolist(), ragged_rows, strict=True))
