"""Find the header and the first row of data among a file's first rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, takewhile

from gd_app.tables.errors import TableError, check_shape, quote_text
from gd_app.tables.patterns import COMMENT, SYMBOL_UNIT, classify_cell, classify_column, is_value
from gd_app.tables.schema import Layout, ReadOptions, Row, Rows

type ColumnSamples = dict[int, Row]  # sample cells of each numeric column, by index

HEAD_ROWS = 300
MAX_HEADER_LINE = 10_000
YEAR = r"(1[89]|20)\d\d"
HORIZONTAL_RULE = r"[-=:+_|\s]*"  # an empty row, or a horizontal rule
MISTYPED_NUMBER = r"[-+]?\d[\d.,]*\S?[\d.,]+"
UNITS = (
    r"[(\[].*[)\]]|\S?[°%$€£]\S*|in(?: .*)?|\d+k|\w{1,3}/\w{1,3}|units?|people|dollars|euros|pounds|thousands"
    rf"|millions|count|-|{SYMBOL_UNIT}"
)


def normalize_name(name: str) -> str:
    """Return `name` without differences of case, spacing and Unicode normal form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_named_header(rows: Iterable[tuple[int, Row]], column_names: Sequence[str]) -> int | None:
    """Return the line that holds all of `column_names`, or None.

    A legend may hold the names too, so this is the last such line before a value in one of those columns.
    """
    expected, header_line, indices = set(map(normalize_name, column_names)), None, list[int]()
    for line, row in islice(rows, MAX_HEADER_LINE if expected else 0):
        if any(is_value(row[index]) for index in indices if index < len(row)):
            break
        names = list(map(normalize_name, _parse_header_row(row or [""], len(row), spaced=False)))
        if expected.issubset(names):
            header_line, indices = line, list(map(names.index, expected))
    return header_line


def select_typical_rows(rows: list[Row]) -> list[Row]:
    """Return the rows of data that have the most common number of fields.

    Rows with one value, such as settings and padding, decide that number only if no two rows have more.
    """
    rows = [row for row in rows if any(map(is_value, row)) and not re.fullmatch(COMMENT, row[0])]
    with_pairs = Counter(len(row) for row in rows if len(list(islice(filter(is_value, row), 2))) == 2)
    counts = with_pairs if max(with_pairs.values(), default=0) > 1 else Counter(map(len, rows))
    field_count = max(counts, key=lambda fields: (counts[fields], fields), default=0)
    return [row for row in rows if len(row) == field_count]


def find_layout(head: Rows, name: str, options: ReadOptions, spaced: bool = False) -> Layout:
    """Locate the header and the first data row in `head`, the leading rows of the file `name`.

    `spaced` means that spaces separate the cells, and therefore also split the words of a title.
    Raises TableError if there are no data rows, or the header does not match them.
    """
    header_lines = [options.search_start_line] if options.header not in (None, "none") else []
    if header_lines and not any(head.get(options.search_start_line, ())):
        raise TableError(
            f"{name} has no names in line {options.search_start_line}. Choose another header line (--header)."
        )
    nonempty_lines = [
        line
        for line in head
        if line >= options.search_start_line and not re.fullmatch(HORIZONTAL_RULE, "".join(head[line]))
    ]
    lines = [
        line
        for line in nonempty_lines
        if line not in header_lines and not re.fullmatch(COMMENT, head[line][0])
    ]
    rows = [head[line] for line in lines]
    if header_lines:
        typical_rows = select_typical_rows([row for row in rows if any(map(is_value, row))][:5])
    else:
        typical_rows = select_typical_rows(rows if spaced else _select_first_table(rows))
    field_count = (
        len(typical_rows[0]) if typical_rows else max((len(head[line]) for line in nonempty_lines), default=0)
    )
    check_shape(0, field_count, name)
    all_columns = [list(column) for column in zip(*(typical_rows[1:][-40:] or typical_rows), strict=True)]
    columns = {
        index: cells
        for index, cells in enumerate(all_columns)
        if classify_column(cells) not in ("missing", "text")
    }
    if not lines or (len(lines) == 1 and not (columns or options.header)):
        raise TableError(
            f"{name} has no rows of data, only a header or a title. Add a row for each observation."
        )
    if not (columns or options.header):
        raise TableError(
            f"{name} has no column of numbers, only text such as {quote_text(rows[-1][-1] or rows[-1][0])}. "
            "If the table is further down, or holds only categories, give its header line (--header)."
        )

    start, is_ambiguous = lines[0], False
    if header_lines:  # a legend or units may follow the header
        cell_counts = ((line, _count_values_and_words(head[line], columns)) for line in lines)
        start = next((line for line, (values, words) in cell_counts if values or not words), start)
    elif not options.header:
        full_rows = {line: head[line] for line in lines if not spaced or len(head[line]) == field_count}
        start = _find_first_data_line(full_rows, columns)
        above = {
            line: _parse_header_row(head[line], field_count, spaced)
            for line in nonempty_lines
            if line < start
        }
        header_lines = _find_header_lines(above, columns, field_count, lines)
        if start != lines[-1] and not (
            header_lines and _is_complete_header(above[header_lines[-1]], columns)
        ):
            is_header, is_ambiguous = _detect_numeric_header(head[start], columns)
            header_lines, start = (
                ([start], lines[lines.index(start) + 1]) if is_header else (header_lines, start)
            )
    if options.header != "none":
        start = min([start, *(line for line in options.keep_line if line > max(header_lines, default=0))])
    header = _merge_header_rows(
        [_parse_header_row(head[line], field_count, spaced) for line in header_lines], columns
    )
    if header and max(columns, default=0) >= len(header):  # R gives the column of row labels no name
        split_numbers = all(re.fullmatch(r"\d{3}" if spaced else r"\d+", cell) for cell in all_columns[-1])
        if len(header) + 1 != field_count or split_numbers or not _are_row_labels(all_columns[0]):
            raise TableError(
                f"{name}, line {header_lines[-1]} names {len(header)} columns, but the rows below have "
                f"{field_count} fields. "
                'Choose the header line (--header), or put quotes around values such as "1,234".'
            )
        header = ["", *header]
    above = {line: row for line, row in head.items() if line < start and any(row)}
    return Layout(start, field_count, header, header_lines, above, is_ambiguous, has_values=bool(columns))


def _select_first_table(rows: list[Row]) -> list[Row]:
    """Return the rows before a second header, so that a longer table below does not determine the layout."""
    value_counts = [sum(map(is_value, row[:50])) for row in rows]
    headers = [
        index
        for index in range(len(rows) - 2)
        if not value_counts[index] and min(value_counts[index + 1 : index + 3]) > 1
    ]
    headers = [
        index
        for index in headers
        if sum(map(bool, rows[index])) > 1 and len(rows[index]) == len(rows[index + 1])
    ]
    return rows[: headers[1]] if len(headers) > 1 else rows


def _count_values_and_words(row: Row, columns: ColumnSamples) -> tuple[int, int]:
    """Return how many cells of `row`, in the numeric `columns`, are values (numbers or dates), and how many are text.

    `columns` maps the index of each numeric column to a sample of its cells.
    """
    cells = {
        index: row[index] for index in columns if index < len(row) and classify_cell(row[index]) != "missing"
    }
    values = {index: cell for index, cell in cells.items() if is_value(cell)}
    for index in [index for index, cell in values.items() if cell[-1].isalpha()]:
        if not any(is_value(cell) and cell[-1].isalpha() for cell in columns[index]):
            del values[index]  # above bare numbers, "100m" is a name
    typos = [cell for cell in cells.values() if not is_value(cell) and re.fullmatch(MISTYPED_NUMBER, cell)]
    return len(values), len(cells) - len(values) - len(typos)


def _is_metadata(row: Row, columns: ColumnSamples) -> bool:
    """Return whether `row` is a key and a date above columns of numbers, as in "Issued,2020-01-01"."""
    if (
        0 not in columns
        or len(row) < 2
        or any(row[2:])
        or classify_cell(row[0]) != "text"
        or classify_cell(row[1]) != "date"
    ):
        return False
    return all(classify_column(cells) != "date" for cells in columns.values())


def _is_complete_header(row: Row, columns: ColumnSamples) -> bool:
    """Return whether `row` has a distinct, non-empty name for each of the numeric `columns`."""
    return len({row[index] for index in columns if index < len(row)} - {""}) == len(columns)


def _are_row_labels(cells: Row) -> bool:
    """Return whether `cells` could be row labels: text or consecutive integers."""
    is_consecutive = all(map(str.isdecimal, cells)) and all(int(b) - int(a) == 1 for a, b in pairwise(cells))
    return is_consecutive or classify_column(cells) == "text"


def _find_first_data_line(rows: Rows, columns: ColumnSamples) -> int:
    """Return the line where the values begin, below any title such as "450" or setting such as "Samples,120"."""
    cell_counts = {
        line: _count_values_and_words(row, columns)
        for line, row in rows.items()
        if not _is_metadata(row, columns)
    }
    data_lines = [line for line, (values, words) in cell_counts.items() if values >= max(words, 1)] or list(
        rows
    )
    header = next((line for line, counts in cell_counts.items() if counts == (0, len(columns))), 0)
    above = [list(filter(None, rows[line])) for line in data_lines if line < header]
    if len(above) < 10 and all(
        len(row) == 1 or (len(row) == 2 and classify_cell(row[0]) == "text") for row in above
    ):
        data_lines = [line for line in data_lines if line > header] or data_lines
    first = next(
        (line for line in data_lines if not _count_values_and_words(rows[line], columns)[1]), data_lines[0]
    )
    while first - 1 in data_lines:  # the very first rows may have a bad cell
        first -= 1
    return first


def _parse_header_row(row: Row, field_count: int, spaced: bool) -> Row:
    """Return `row` as column names, without a leading comment marker such as the # that numpy writes.

    If `spaced`, also drop a label such as "Data:" and join a parenthesized unit to its name. The result is then
    empty unless it has `field_count` names, or one fewer.
    """
    row = [re.sub(r"^(#+|//)(?! of |$)\s*", "", row[0]), *row[1:]]
    if spaced and len(row) > field_count:
        row = re.findall(r"[^\t]+(?:\t\(.*?\))?", re.sub(r"^(#+|\S+:)\t", "", "\t".join(row)))
    return row if not spaced or field_count - 1 <= len(row) <= field_count else []


def _find_header_lines(
    above: Rows, columns: ColumnSamples, field_count: int, uncommented: list[int]
) -> list[int]:
    """Return the line numbers of up to two header rows among the last rows of `above`, which precede the data.

    A row with a single filled cell is treated as a title.
    """
    last_lines = list(takewhile(lambda line: not _is_metadata(above[line], columns), list(above)[:-4:-1]))[
        ::-1
    ]
    lines = [
        line
        for line in last_lines
        if line in uncommented and _count_values_and_words(above[line], columns)[1]
    ]
    lines = [line for line in lines if sum(map(bool, above[line])) >= min(len(columns), 2)]
    if not lines:  # a comment counts only if it names every column
        return [
            line
            for line in last_lines[-1:]
            if len(above[line]) == field_count and _is_complete_header(above[line], columns)
        ]
    rows = [above[line] for line in lines]
    if len(rows) == 3 and all(
        len(row) == field_count and not _count_values_and_words(row, columns)[0] for row in rows
    ):
        # A data logger writes three header rows: names, units and methods.
        return [next((line for line in lines if all(above[line])), lines[-1])]
    upper, lower = rows[-2:][0], rows[-1]
    has_units = sum(bool(re.fullmatch(UNITS, cell)) for cell in lower) * 2 > sum(map(bool, lower))
    # A merged cell may repeat a name in both rows.
    distinct_names = [name if name not in upper else "" for name in lower]
    is_pair = (
        has_units if _is_complete_header(upper, columns) else not _is_complete_header(distinct_names, columns)
    )
    return lines[-2:] if is_pair and len(upper) == len(lower) else lines[-1:]


def _merge_header_rows(rows: list[Row], columns: ColumnSamples) -> Row:
    """Combine up to two header `rows` into column names.

    A complete first row is used alone, since the second holds units. Otherwise it holds group names, often in
    merged cells, which are prefixed to the names in the second.
    """
    if len(rows) < 2 or _is_complete_header(rows[0], columns):
        return rows[0] if rows else []
    groups = [next(filter(None, rows[0][index::-1]), "") for index in range(len(rows[0]))]
    return [" ".join(dict.fromkeys(words)) for words in zip(groups, rows[1], strict=True)]


def _detect_numeric_header(row: Row, columns: ColumnSamples) -> tuple[bool, bool]:
    """Return (is_header, is_ambiguous) for a first `row` of integers, such as years or 1, 2, 3."""
    cells = {index: row[index] for index in columns if index < len(row) and is_value(row[index])}
    if not all(map(str.isdecimal, cells.values())):
        return False, False
    steps = {int(b) - int(a) for a, b in pairwise(cells.values())}
    are_years = all(
        re.fullmatch(YEAR, cell) and not re.fullmatch(YEAR, columns[index][0])
        for index, cell in cells.items()
    )
    if _count_values_and_words(row, columns)[1]:  # "dose,1,2,3" or "id,2020", but not a row with one bad cell
        return are_years or (0 not in cells and len(steps) == 1 and min(steps) > 0), False
    below = [cell for index in cells for cell in columns[index]]
    if cells.get(min(columns)) == "0" and steps == {1}:  # pandas numbers its columns from 0
        return len(cells) > 2 and not any(map(str.isdecimal, below)), False
    differs_from_data = len(cells) < len(row) or not any(
        re.fullmatch(r"\d,?\d{3}([.,]\d+)?", cell) for cell in below
    )
    is_evenly_spaced = (
        len(steps) == 1 and 0 not in steps and (len(cells) > 2 or (differs_from_data and steps <= {1, -1}))
    )
    return are_years and is_evenly_spaced, are_years and differs_from_data and not is_evenly_spaced and len(
        cells
    ) > 1
