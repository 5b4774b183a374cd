"""Parse console output into records of labelled numbers. No column is assigned to a parameter here."""

import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise, takewhile

import numpy as np

from gd_core.checking.rounded_numbers import strip_repr_wrappers

MAX_LINES = 2000  # lines with numbers that are parsed: 200 records of up to 10 lines each

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf\b)")
WORD = re.compile(r"[^\W\d]\w*(?:\[\d+\])?")
TOKEN = re.compile(rf"(?P<number>{NUMBER.pattern})|{WORD.pattern}")
ELLIPSIS = re.compile(r"[\s,|\[(]*(?:\.{2,}|[…⋮])")
GROUPED_INTEGER = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
POINT_DECIMAL = re.compile(r"\d\.\d")
COMMA_DECIMAL = re.compile(r"(?<![\d.])(?<!\d,)(\d+),(\d+)(?![.,]?\d)")
SUBSTITUTIONS = (
    (re.compile(r"\x1b\[[\d;]*[a-z]"), ""),  # ANSI escape sequences
    (re.compile(r"\b(epoch|step|iter(?:ation)?)[-_]?(?=\[?\d)"), r"\1 "),  # "epoch[3]", "step-3"
    (re.compile(r"(?<=x) ?- (?=\d)"), " -"),  # "y = 1.2x - 3.6"
    (re.compile(r"(?<=[\d.]e)([-+]?)[1-9]\d{4,}"), r"\g<1>9999"),  # an exponent that Decimal may reject
)

STEP_LABEL = re.compile(r"steps?|it|iter\w*|epochs?|[ikt]")
LOSS_LABEL = re.compile(r"loss|cost|j|mse|error")
WEIGHT_LABEL = re.compile(
    r"(w|weights?|m|slope|coefs?)_?(\d*|\[\d+\]|final|init\w*|new|curr\w*)|w for .*|(theta|θ)_?[1-9]\d*"
)
INTERCEPT_LABEL = re.compile(r"(b|bias|c|intercept)_?(final|init\w*|new|curr\w*)?|(theta|θ)_?0")
INITIAL_MARKER = re.compile(r"(?<![a-z])(?:init|start|before)")
FINAL_MARKER = re.compile(r"(?<![a-z])(?:final|result|trained|learn(?:ed|t)|found)")

SENTENCE = re.compile(r"\b(?:and|are|for|is|of|the|to|with)\b|[.!…]\s*$")  # a title, and so not a header

INDEX_LABEL = "<index>"  # of a DataFrame's index column, which may count rows instead of steps


@dataclass(frozen=True)
class Record:
    """The numbers of one line, or of the consecutive lines that one iteration printed."""

    numbers: tuple[str, ...]  # as printed
    labels: tuple[str, ...]  # for each number: the word before it, or its name in the header
    prefix: str  # the words before the first number
    has_brackets: bool = False
    title: str = ""  # the line before it, if that has no numbers
    follows_ellipsis: bool = False

    @property
    def signature(self) -> tuple[str, bool, tuple[str, ...]]:
        """A key that is equal for all output lines from one print statement: their prefix, brackets and labels."""
        return self.prefix, self.has_brackets, self.labels

    @property
    def is_initial(self) -> bool:
        """Whether this output line, or the title above it, has a word such as "initial" or "start"."""
        return bool(INITIAL_MARKER.search(self.prefix) or INITIAL_MARKER.search(self.title))

    @property
    def is_final(self) -> bool:
        """Whether this output line, or the title above it, has a word such as "final" or "result"."""
        return bool(FINAL_MARKER.search(self.prefix) or FINAL_MARKER.search(self.title))


def parse_records(text: str, parameter_count: int, from_end: bool = False) -> list[Record]:
    """Parse the console output `text` into records, each the labelled numbers that one iteration printed.

    Only the first `MAX_LINES` lines with numbers are parsed, or with `from_end` the last. Lines without numbers only
    contribute labels.
    """
    text = _convert_decimal_commas(strip_repr_wrappers(text).lower())
    for pattern, replacement in SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    lines = _normalize_line_breaks(text, parameter_count).splitlines()
    records = _parse_lines(lines)
    return _merge_multiline_records(
        list(deque(records, MAX_LINES) if from_end else islice(records, MAX_LINES))
    )


def _convert_decimal_commas(text: str) -> str:
    """Return `text` with decimal points, if most of its fractional numbers have decimal commas."""
    # One digit after a comma, as in "(0,1)", is no evidence, and neither is a CSV line of two integers.
    comma_count = sum(
        len(match[2]) > 1 and match[0] != line
        for line in map(str.strip, text.splitlines())
        for match in COMMA_DECIMAL.finditer(line)
    )
    return COMMA_DECIMAL.sub(r"\1.\2", text) if comma_count > len(POINT_DECIMAL.findall(text)) else text


def _parse_lines(lines: list[str]) -> Iterator[Record]:
    """Yield a record for each of `lines` that has numbers, applying the preceding header and title."""
    header: list[str] = []
    title, follows_ellipsis = "", False
    for line in filter(str.strip, lines):
        follows_ellipsis |= bool(ELLIPSIS.match(line))
        record = _parse_line(line)
        if column_names := _parse_header(line, record):
            header = column_names
        elif record.numbers:
            record = replace(record, title=title, follows_ellipsis=follows_ellipsis)
            yield _apply_header(record, header)
            title, follows_ellipsis = "", False
        elif record.prefix:
            title = record.prefix


def _parse_line(line: str) -> Record:
    """Return the numbers in `line`, labelled by the words that precede them."""
    if " " in line.strip():  # in a CSV line, every comma is a separator
        line = GROUPED_INTEGER.sub(lambda match: match[0].replace(",", ""), line)
    numbers: list[str] = []
    labels: list[str] = []
    prefix, words = "", [""]
    for is_number, tokens in groupby(TOKEN.finditer(line), lambda token: bool(token["number"])):
        run = [token[0] for token in tokens]
        if is_number:
            numbers += run
            labels += _assign_labels(words, len(run))
        else:
            prefix, words = prefix if numbers else " ".join(run), run
    return Record(tuple(numbers), tuple(labels), prefix, any(bracket in line for bracket in "[({"))


def _assign_labels(words: list[str], number_count: int) -> list[str]:
    """Return the labels of `number_count` consecutive numbers that follow `words`, as in "w, b = 0.6, 0.1"."""
    names = list(takewhile(_is_known_name, reversed(words)))[::-1]
    if len(names) >= number_count:
        return names[-number_count:]
    return [words[-1] if len(names) < 2 else ""] * number_count


def _is_known_name(word: str) -> bool:
    """Return whether `word` is a conventional label for the step, the loss, a coefficient or the intercept."""
    return any(pattern.fullmatch(word) for pattern in (STEP_LABEL, LOSS_LABEL, WEIGHT_LABEL, INTERCEPT_LABEL))


def _parse_header(line: str, record: Record) -> list[str]:
    """Return the column names if `line` is a header, and otherwise an empty list."""
    if "w for " in line and not re.search("[=:]", line):  # the app's history download
        return [name.strip(' "') for name in re.split(r"[,;\t]", line)]
    if record.numbers:  # pandas names columns 0, 1, ... by default, and indents the header past the index
        is_range = line.split() == [str(index) for index in range(len(record.numbers))]
        return [""] * len(record.numbers) if is_range and line[0].isspace() else []
    names = record.prefix.split()
    is_header = len(names) > 1 and any(map(_is_known_name, names)) and not SENTENCE.search(line)
    return names if is_header else []


def _apply_header(record: Record, header: list[str]) -> Record:
    """Label the numbers of an unlabelled record. One extra leading column is a DataFrame's index."""
    index_count = len(record.numbers) - len(header)
    if not header or any(record.labels) or index_count not in (0, 1):
        return record
    labels = (*[INDEX_LABEL] * index_count, *header)
    for label, number in zip(labels, record.numbers, strict=True):
        if (label == INDEX_LABEL or STEP_LABEL.fullmatch(label)) and not float(number).is_integer():
            return record
    return replace(record, labels=labels)


def _merge_multiline_records(lines: list[Record]) -> list[Record]:
    """Merge each line into the one before it if their two print statements always run in sequence."""
    line_counts = Counter(line.signature for line in lines)
    pair_counts = Counter(pairwise(line.signature for line in lines))
    records, merged_signatures = lines[:1], [line.signature for line in lines[:1]]
    for previous, line in pairwise(lines):
        pair = previous.signature, line.signature
        # An initial and a final printout may each use one of the two statements alone.
        is_sequence = pair_counts[pair] >= max(2, *(line_counts[signature] - 2 for signature in pair))
        starts_record = line.signature in merged_signatures or line.is_initial or line.is_final
        if is_sequence and not (starts_record or STEP_LABEL.fullmatch(line.labels[0])):
            last = records[-1]
            records[-1] = replace(last, numbers=last.numbers + line.numbers, labels=last.labels + line.labels)
            merged_signatures.append(line.signature)
        else:
            records.append(line)
            merged_signatures = [line.signature]
    return records


def _normalize_line_breaks(text: str, parameter_count: int) -> str:
    """Join the lines of a wrapped array, and put each row of a printed list or matrix on its own line."""
    number_offsets = [match.start() for match in NUMBER.finditer(text)]
    depth_changes = np.zeros(len(text) + 1, dtype=int)
    stack: list[list[int]] = []  # for each open bracket: its offset, then the end offset of each row in it
    sequences = []
    for bracket in re.finditer(r"[\[({]|(?P<closing>[\])}])", text):
        if not bracket["closing"]:
            stack.append([bracket.start()])
        elif stack:
            sequences.append(stack.pop())
            start, end = sequences[-1][0], bracket.start()
            depth_changes[start] += 1
            depth_changes[end] -= 1
            if (
                stack
                and bisect_left(number_offsets, end) - bisect_left(number_offsets, start) >= parameter_count
            ):
                stack[-1].append(end)
    characters = np.array(list(text), dtype=str)
    characters[np.isin(characters, ["\r", "\n"]) & (np.cumsum(depth_changes)[:-1] > 0)] = " "
    sequences += stack  # a paste may end before its closing bracket
    # A short sequence that recurs, such as (weights, gradient), is one record and not a list of rows.
    length_counts = Counter(map(len, sequences))
    for offsets in sequences:
        if len(offsets) - 1 > length_counts[len(offsets)]:
            characters[offsets] = "\n"
    return "".join(characters)
