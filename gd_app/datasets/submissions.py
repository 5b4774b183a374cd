"""Read a class's submissions, as a form or a course platform exports them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from gd_app.tables.errors import TableError, format_list, quote_text
from gd_app.tables.layout import HEAD_ROWS, normalize_name
from gd_app.tables.patterns import (
    AMBIGUOUS_DIGITS,
    DECIMAL_COMMA_DIGITS,
    DECIMAL_POINT_DIGITS,
    classify_cell,
    is_value,
)
from gd_app.tables.records import Records
from gd_app.tables.schema import Row, Rows

# Headers of a student's identifier, most specific first. All columns that match one pattern form the identifier.
IDENTIFIER_HEADERS = (
    r"e-?mail(?: address|-adresse)?|username",
    r"(?:student[ _]?|sis[ _]|user[ _]?)?(?:id|identifier)(?: number)?|student number",
    r"(?:first|last|full|student|your)?[ _]?name|surname|student",
)
NO_ANSWER = r"[-–—]?"  # Moodle exports an unanswered question as a dash
DIGITS = re.compile(r"\d[\d.,]*\d")
# East Asian input methods type these forms of the ASCII characters. NFKC would also turn 10² into 102.
FULLWIDTH_TO_ASCII = dict(zip(range(0xFF01, 0xFF5F), range(0x21, 0x7F), strict=True))


@dataclass(frozen=True, eq=False)
class Submissions:
    """The rows of a submissions file, with the columns that hold the answers and the identifier."""

    header: Row
    rows: Rows  # by line number, each at least as long as the header
    answer_columns: dict[str, int]  # column index, by parameter name
    identifier_columns: list[int]
    records: Records
    decimal: str | None  # the user's choice for a number such as 1,166: "point", "comma" or None

    def get_answer(self, line: int) -> dict[str, str]:
        """Return the text of each parameter in the row at `line`, with a point as the decimal mark.

        Raises TableError if the row is malformed, or a comma could be a decimal mark or a thousands separator.
        """
        row = self.rows[line]
        if line in self.records.invalid_lines:
            raise TableError("The row has an unclosed or misplaced quote.")
        if any(row[len(self.header) :]):
            raise TableError(
                f"The row has {len(row)} fields, but the header has {len(self.header)}. "
                "A value that holds the separator, such as a decimal comma, must be quoted."
            )
        cells = {
            name: row[index].translate(FULLWIDTH_TO_ASCII) for name, index in self.answer_columns.items()
        }
        mark = self.decimal or _infer_decimal_mark(cells.values()) or self._class_decimal_mark
        return {
            name: "" if re.fullmatch(NO_ANSWER, cell) else _convert_decimal_mark(cell, name, mark)
            for name, cell in cells.items()
        }

    @cached_property
    def _class_decimal_mark(self) -> str | None:
        """The decimal mark of a row that does not show its own: "comma" if the file implies it, or else None."""
        cells = [row[index] for row in self.rows.values() for index in self.answer_columns.values()]
        return "comma" if self.records.separator == ";" or _infer_decimal_mark(cells) == "comma" else None

    def find_duplicates(self) -> list[list[int]]:
        """Return the line numbers of each group of rows with the same non-empty identifier, ignoring case."""
        lines_by_identifier = defaultdict(list)
        for line, row in self.rows.items():
            if any(identifier := tuple(normalize_name(row[index]) for index in self.identifier_columns)):
                lines_by_identifier[identifier].append(line)
        return [lines for lines in lines_by_identifier.values() if len(lines) > 1]


def select_submissions(
    splits: Iterable[Records],
    name: str,
    parameter_name_sets: Sequence[Sequence[str]],
    chosen_columns: Mapping[str, str],
    identifier: str | None = None,
    decimal: str | None = None,
) -> Submissions:
    """Return the submissions below the first row that has a column for each parameter.

    Parameters
    ----------
    splits : iterable of Records
        The alternative splits of the file, from `iter_record_splits`.
    name : str
        The file's name, for messages.
    parameter_name_sets : sequence of sequence of str
        The alternative sets of parameters that the file may give.
    chosen_columns : mapping
        The header or the 1-based position of a parameter's column. Other columns are found by parameter name.
    identifier : str, optional
        The header or the position of the identifier's column. By default it is found by `IDENTIFIER_HEADERS`.
    decimal : {"point", "comma"}, optional
        The decimal mark of a number such as 1,166.

    Raises
    ------
    TableError
        If no row identifies one column for each parameter, or no row follows it.
    """
    widest: Row = []
    for records in splits:
        for line, header in _iter_header_candidates(records):
            for names in parameter_name_sets:
                if columns := _find_answer_columns(header, names, chosen_columns):
                    rows = {
                        number: row + [""] * (len(header) - len(row))
                        for number, row in records.rows.items()
                        if number > line
                    }
                    if not rows:
                        raise TableError(f"{name} has no submissions below its header in line {line}.")
                    identifiers = _find_identifier_columns(header, rows, set(columns.values()), identifier)
                    return Submissions(header, rows, columns, identifiers, records, decimal)
            widest = max(widest, header, key=len)
    names = parameter_name_sets[0]
    raise TableError(
        f"{name} does not have exactly one column for each of {format_list(names)}. "
        f"Its columns are: {format_list(list(map(quote_text, widest)), 20) or 'none'}. "
        f'Choose each by header or position, as in --answer "{names[0]}=COL".'
    )


def _iter_header_candidates(records: Records) -> Iterator[tuple[int, Row]]:
    """Yield each leading (line, row) with more filled cells than any before it, as a header below a title has.

    A submission has no more than its header, so a student's text is not taken for the header.
    """
    max_count = 1
    for line, row in islice(records.rows.items(), HEAD_ROWS):
        if line not in records.invalid_lines and (count := sum(map(bool, row))) > max_count:
            max_count = count
            yield line, row


def _resolve_column(header: Row, query: str) -> int | None:
    """Return the index of the only column whose name is `query`, or else of the 1-based position `query`."""
    indices = [index for index, cell in enumerate(header) if normalize_name(cell) == normalize_name(query)]
    if not indices and query.isdecimal() and 1 <= int(query) <= len(header):
        return int(query) - 1
    return indices[0] if len(indices) == 1 else None


def _find_answer_columns(
    header: Row, names: Sequence[str], chosen_columns: Mapping[str, str]
) -> dict[str, int] | None:
    """Return a distinct column index for each parameter in `names`, or None if `header` does not identify them."""
    # Courses number the coefficients of several inputs: "w for Size" is w1 if Size is the first input.
    numbered_names = [
        f"w{number}" if name.startswith("w for ") else name for number, name in enumerate(names, 1)
    ]
    columns = {}
    for name, numbered_name in zip(names, numbered_names, strict=True):
        if name in chosen_columns:
            index = _resolve_column(header, chosen_columns[name])
        elif (index := _find_question_column(header, name, names)) is None:
            index = _find_question_column(header, numbered_name, numbered_names)
        if index is None or not header[index] or is_value(header[index]):
            return None
        columns[name] = index
    is_complete = len(set(columns.values())) == len(names) and chosen_columns.keys() <= columns.keys()
    return columns if is_complete else None


def _find_question_column(header: Row, name: str, names: Sequence[str]) -> int | None:
    """Return the index of the column called `name`, or else of the only question that mentions it, or None.

    A question must mention no other of `names`, except in parentheses or in an equation.
    """
    if header.count(name) == 1:
        return header.index(name)
    if (index := _resolve_column(header, name)) is not None:
        return index

    def list_mentioned_names(question: str) -> list[str]:
        """Return the parameter names that the column header `question` mentions.

        If there are several, those in parentheses or in an equation do not count.
        """
        text = normalize_name(question)
        variants = (text, re.sub(r"\([^()]*\)|\w+ ?= ?\w[\w*·×]*(?: ?[-+*·×/] ?\w+)+", " ", text))
        mentions = [
            [
                other
                for other in names
                if re.search(rf"(?<![\w'’]){re.escape(normalize_name(other))}(?!\w)", variant)
            ]
            for variant in variants
        ]
        return mentions[0] if len(mentions[0]) < 2 else mentions[1]

    indices = [
        index
        for index, cell in enumerate(header)
        if list_mentioned_names(cell) == [name]
        and not re.search(r"[=:]\s*[-−]?[\d.,]+$", cell)  # as in "w = 1.17"
    ]
    # A quiz adds columns such as "QUESTION [Score]" after each question.
    return (
        indices[0]
        if indices and all(header[i].startswith(f"{header[indices[0]]} [") for i in indices[1:])
        else None
    )


def _find_identifier_columns(
    header: Row, rows: Rows, answer_indices: set[int], query: str | None
) -> list[int]:
    """Return the indices of the columns that identify a student. `query` is the user's choice, if any."""
    if query is not None:
        if (index := _resolve_column(header, query)) is None:
            columns = format_list(list(map(quote_text, header)), 20)
            raise TableError(f"--id {query} is not exactly one column of the submissions: {columns}.")
        return [index]
    first_cells = {
        index: cell
        for index in range(len(header))
        if index not in answer_indices
        and (cell := next(filter(None, (row[index] for row in rows.values())), ""))
    }
    for pattern in IDENTIFIER_HEADERS:
        if indices := [
            index for index in first_cells if re.fullmatch(pattern, normalize_name(header[index]))
        ]:
            return indices
    return [index for index, cell in first_cells.items() if classify_cell(cell) not in ("date", "time")][:1]


def _infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return "point" or "comma" if some of the numbers in `cells` show that mark and none the other, or None."""
    numbers = [number for cell in cells for number in DIGITS.findall(cell)]
    has_point = any("." in number for number in numbers)
    has_comma = any(
        re.fullmatch(r"\d+,\d+", number) and not re.fullmatch(AMBIGUOUS_DIGITS, number) for number in numbers
    )
    return None if has_point == has_comma else "point" if has_point else "comma"


def _convert_decimal_mark(cell: str, name: str, mark: str | None) -> str:
    """Return `cell`, the answer for `name`, with a decimal point and without thousands separators.

    A lone point is always a decimal mark, as programs print it. `mark` applies to a number such as 1,166.
    """

    def convert_number(match: re.Match[str]) -> str:
        """Return the matched number with a decimal point and no thousands separator, or raise TableError."""
        digits = match[0]
        if "," not in digits:
            return digits
        if re.fullmatch(AMBIGUOUS_DIGITS, digits) and not mark:
            raise TableError(
                f"{name} could be {digits.replace(',', '.')} or {digits.replace(',', '')}. "
                "To settle it, grade with --answer-decimal comma or point."
            )
        is_grouped = re.fullmatch(DECIMAL_POINT_DIGITS, digits)
        if is_grouped and (mark == "point" or not re.fullmatch(AMBIGUOUS_DIGITS, digits)):
            return digits.replace(",", "")
        return (
            digits.replace(".", "").replace(",", ".")
            if re.fullmatch(DECIMAL_COMMA_DIGITS, digits)
            else digits
        )

    return DIGITS.sub(convert_number, cell)
