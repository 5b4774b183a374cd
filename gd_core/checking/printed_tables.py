"""Enumerate the sets of records in a learner's output that may have been printed by the training loop."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gd_core.checking import column_layouts
from gd_core.checking.console_parser import INDEX_LABEL, STEP_LABEL, Record

MAX_TABLES = 4  # repeated print statements that are considered, such as the data, the loop and predictions
MAX_EXTRA_COLUMNS = 20  # such as the step, the loss and a timestamp
# a last row that moves more than this multiple of the other rows' range is from another print statement
OUTLIER_RATIO = 10


@dataclass(frozen=True)
class PrintedTable:
    """The records that one print statement repeated, and the records around them."""

    body: list[Record]  # all with the same labels
    leading: list[Record]  # the records before `body`
    trailing: list[Record]  # the records after `body`
    # A speculative table counts only if it is the correct descent from the configured start.
    is_speculative: bool = False
    has_row_counter: bool = False  # its integer column counts printed rows instead of steps


def enumerate_tables(records: list[Record], names: Sequence[str]) -> Iterator[PrintedTable]:
    """Group a learner's output lines into tables that the training loop may have printed, the most plausible first."""
    max_width = 4 * len(names) + MAX_EXTRA_COLUMNS  # gradients and optimizer state may be printed too
    wide_records = [record for record in records if len(names) <= len(record.numbers) <= max_width]
    groups = defaultdict(list)
    for index, record in enumerate(wide_records):
        groups[record.signature].append(index)
    tables = [
        PrintedTable(
            [wide_records[index] for index in indices],
            wide_records[: indices[0]],
            wide_records[indices[-1] + 1 :],
        )
        for indices in groups.values()
        if len(indices) > 1
    ]
    tables.sort(key=lambda table: _rank_table(table, names), reverse=True)
    yield from tables[:MAX_TABLES]
    labelled = list(_extract_labelled_parameters(wide_records, names))
    if len(labelled) > max(
        (len(table.body) for table in tables), default=1
    ):  # the wording varies between lines
        yield PrintedTable(labelled, [], [], is_speculative=bool(tables))
    yield from _transpose_records(records, len(names))
    for table in tables[:1]:
        yield from _enumerate_variants(table)


def reverse_table(table: PrintedTable) -> PrintedTable:
    """Return `table` with its last row first. An initial or a final line may be on either side of it."""
    rows, summaries = table.body[::-1], [*table.leading, *table.trailing]
    ellipsis_flags = [False, *(record.follows_ellipsis for record in rows[:-1])]
    return replace(
        table,
        body=[replace(row, follows_ellipsis=flag) for row, flag in zip(rows, ellipsis_flags, strict=True)],
        leading=[record for record in summaries if not record.is_final],
        trailing=[record for record in summaries if record.is_final],
    )


def _rank_table(table: PrintedTable, names: Sequence[str]) -> tuple[bool, bool, int]:
    """Return a sort key that is higher for the printed table that is likelier to be the training loop's.

    It prefers labelled parameters, then a step column, then more rows.
    """
    labels = table.body[0].labels
    values = np.array([record.numbers for record in table.body], dtype=float)
    step_column = column_layouts.find_step_column(labels, values, len(names))
    has_steps = step_column is not None and labels[step_column] != INDEX_LABEL
    return bool(column_layouts.find_labelled_columns(labels, names)), has_steps, len(table.body)


def _extract_labelled_parameters(records: list[Record], names: Sequence[str]) -> Iterator[Record]:
    """Yield the parameters alone of each record that labels them, except for a final line."""
    weight_count = names.index("b")
    labels = (*["w"] * weight_count, *names[weight_count:])
    for record in records:
        for indices in (
            [] if record.is_final else column_layouts.find_labelled_columns(record.labels, names)[:1]
        ):
            yield replace(record, numbers=tuple(record.numbers[index] for index in indices), labels=labels)


def _transpose_records(records: list[Record], parameter_count: int) -> Iterator[PrintedTable]:
    """Yield a table with one row per step from output that has one line per parameter, if `records` look like that.

    There may also be a line for the step and one for the loss.
    """
    width = max((len(record.numbers) for record in records), default=0)
    lines = [record for record in records if len(record.numbers) == width and len(set(record.labels)) == 1]
    if width > 2 and parameter_count <= len(lines) <= parameter_count + 2:
        labels = tuple(line.labels[0] for line in lines)
        body = [
            Record(numbers, labels, "") for numbers in zip(*(line.numbers for line in lines), strict=True)
        ]
        yield PrintedTable(body, [], [], is_speculative=not any(labels))


def _enumerate_variants(table: PrintedTable) -> Iterator[PrintedTable]:
    """Yield other interpretations of a printed `table`, in case it mixes lines from several print statements.

    They treat its step column as a row counter, drop its first or last row, or take every second row.
    """
    body, speculative = table.body, replace(table, is_speculative=True)
    if not any(map(STEP_LABEL.fullmatch, body[0].labels)):
        yield replace(speculative, has_row_counter=True)
    if any(body[0].labels) or len(body) < 4:
        return
    values = np.array([record.numbers for record in body], dtype=float)
    is_outlier = np.abs(values[-1] - values[-2]).max() > OUTLIER_RATIO * np.ptp(values[1:-1], axis=0).max()
    bodies = [body[1:], *([body[:-1], body[1:-1]] if is_outlier else [])]
    for rows in bodies:
        yield replace(speculative, body=rows)
    adjacent_distance, alternate_distance = (
        np.median(np.abs(values[lag:] - values[:-lag])) for lag in (1, 2)
    )
    if len(body) >= 6 and adjacent_distance > alternate_distance:  # two statements print in turn
        yield from (replace(speculative, body=body[first::2]) for first in (0, 1))
