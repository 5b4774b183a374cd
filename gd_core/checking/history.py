"""A learner's history: the parameters that their loop printed or stored, one row for each step."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array
from gd_core.checking import column_layouts
from gd_core.checking.column_layouts import ColumnLayout
from gd_core.checking.console_parser import INDEX_LABEL, Record, parse_records
from gd_core.checking.printed_tables import PrintedTable, enumerate_tables, reverse_table
from gd_core.checking.rounded_numbers import FLOAT32_STEP_TOLERANCE, estimate_rounding_errors, to_text
from gd_core.problem.options import MAX_STEPS
from gd_core.validation import MAX_MAGNITUDE, InputError

MAX_HISTORY_ROWS = (
    201  # rows that are parsed: a fault appears early, and each row costs a pass over the table
)
MAX_TEXT_LENGTH = 500_000  # characters that are parsed: enough for that many rows of 100 parameters
MAX_SPECULATIVE_LAYOUTS = 6  # every order of 2 parameters in 3 columns
MAX_SUMMARY_RECORDS = 8  # read on each side of the loop's own output

type Steps = NDArray[np.intp]


class Row(NamedTuple):
    """One printed parameter vector with its rounding error."""

    point: Array
    rounding_error: Array  # the rounding error of each parameter
    is_declared: bool = False  # whether the text says that it is the start, or a later point of the same run

    def is_close(self, other: Row) -> bool:
        """Return whether the two rows are equal within their rounding errors."""
        tolerance = self.rounding_error + other.rounding_error + FLOAT32_STEP_TOLERANCE * np.abs(self.point)
        return bool((np.abs(self.point - other.point) <= tolerance).all())


@dataclass(frozen=True, eq=False)
class History:
    """A sequence of printed parameter vectors with their rounding errors and step numbers."""

    points: Array  # (rows, parameters)
    rounding_errors: Array  # the maximum rounding error of each element of `points`
    steps: Steps  # the step of each row
    is_numbered: bool = True  # whether the output included the step numbers

    @classmethod
    def parse(cls, source: Any, names: Sequence[str]) -> History:
        """Parse `source`, text or rows of numbers, by its labels or else in the documented column order."""
        reading = enumerate_readings(source, names)[0]
        if not reading.layout.is_documented:
            raise make_format_error(names)
        history = reading.history
        for row in [row for row in reading.leading_rows if row.is_declared][:1]:
            history = history.prepend_row(row, max(int(history.steps[0]), 1))
        for row in (row for row in reading.trailing_rows if row.is_declared):  # their steps are unknown
            points, rounding_error = (
                np.vstack([history.points, row.point]),
                np.vstack([history.rounding_errors, row.rounding_error]),
            )
            history = History(
                points, rounding_error, np.append(history.steps, history.steps[-1] + 1), history.is_numbered
            )
        return history.select_rows(slice(MAX_HISTORY_ROWS))

    def select_rows(self, rows: slice) -> History:
        """Return the history of the printed rows in the slice `rows`."""
        return replace(
            self, points=self.points[rows], rounding_errors=self.rounding_errors[rows], steps=self.steps[rows]
        )

    def prepend_row(self, row: Row, gap: int = 1) -> History:
        """Return a copy with `row` as step 0, `gap` steps before the first row."""
        steps = np.append(0, self.steps - self.steps[0] + gap)
        points, rounding_error = (
            np.vstack([row.point, self.points]),
            np.vstack([row.rounding_error, self.rounding_errors]),
        )
        return History(points, rounding_error, steps, self.is_numbered)


@dataclass(frozen=True, eq=False)
class Reading:
    """One assignment of the columns of a learner's output to the parameters."""

    history: History  # the loop's own rows. Without step numbers it ends at the first ellipsis
    layout: ColumnLayout
    other_columns: Array  # (rows, columns): the numbers that are neither parameters nor the step
    leading_rows: list[Row]  # candidates for the start, such as an "Initial" line
    trailing_rows: list[Row]  # rows at unknown later steps: those after an ellipsis, and a "Final" line
    table_index: int  # among the output's tables; 0 is the most plausible
    is_speculative: bool  # it counts only if it is the correct descent from the configured start


def make_format_error(names: Sequence[str]) -> InputError:
    """Return the error that describes the expected history format for the parameters `names`."""
    return InputError(
        f"A history needs at least two lines, each with {', '.join(names)} in that order. "
        "The step may come before them and the loss after. Label any other numbers, as in "
        "“step 3: loss=5.9, w=0.8, b=0.06”."
    )


def enumerate_readings(source: Any, names: Sequence[str]) -> list[Reading]:
    """Parse a learner's output under each plausible assignment of columns to parameters, the likeliest first.

    `source` is console output or an iterable of rows, and `names` are the model's parameter names.
    """
    return enumerate_record_readings(read_records(source, len(names)), names)


def read_records(source: Any, parameter_count: int, from_end: bool = False) -> list[Record]:
    """Parse the start of a learner's output `source`, or with `from_end` its end, into lines of labelled numbers."""
    text = source if isinstance(source, str) else _format_rows(source, from_end)
    if len(text) > MAX_TEXT_LENGTH:
        text = text[-MAX_TEXT_LENGTH:] if from_end else text[:MAX_TEXT_LENGTH]
        separator = "\n" if "\n" in text.strip() else ","
        text = text.partition(separator)[2] if from_end else text.rpartition(separator)[0]
    return parse_records(text, parameter_count, from_end)


def enumerate_reversed_readings(source: Any, names: Sequence[str]) -> list[Reading]:
    """Parse the main table in a learner's output `source` with its last row first, for output in reverse order.

    Return one result for each plausible assignment of its columns to the parameters `names`, or [].
    """
    with np.errstate(invalid="ignore"), suppress(InputError):
        for table in enumerate_tables(read_records(source, len(names), from_end=True), names):
            return _read_table(reverse_table(table), 0, names)
    return []


def enumerate_record_readings(records: list[Record], names: Sequence[str]) -> list[Reading]:
    """Return each plausible assignment of the numbers in the output lines `records` to the parameters `names`.

    The most plausible is first. Raise `InputError` if there is none.
    """
    readings: list[Reading] = []
    with np.errstate(invalid="ignore"):  # a diverged loop prints inf
        for index, table in enumerate(enumerate_tables(records, names)):
            with suppress(InputError) if index else nullcontext():  # the other tables may be anything
                readings += _read_table(table, index, names)
    if not readings or readings[0].is_speculative:
        raise make_format_error(names)
    return readings


def _read_table(table: PrintedTable, table_index: int, names: Sequence[str]) -> list[Reading]:
    """Return the parameter history in a printed `table`, once for each plausible assignment of its columns to `names`.

    `table_index` is its rank among the tables in the learner's output.
    """
    body, leading = table.body[:MAX_HISTORY_ROWS], table.leading[-MAX_SUMMARY_RECORDS:]
    trailing = table.trailing[:MAX_SUMMARY_RECORDS]
    labels = body[0].labels
    numbers = np.array([record.numbers for record in body], dtype=object)
    values = numbers.astype(float)
    step_column = column_layouts.find_step_column(labels, values, len(names))
    layouts = column_layouts.enumerate_layouts(labels, values, step_column, names)
    if step_column is None:
        steps, is_numbered = np.arange(len(body)), False
        end = next((index for index in range(2, len(body)) if body[index].follows_ellipsis), len(body))
        body_end = _find_restart(body)
        end, values = min(end, body_end), values[:body_end]
    else:
        steps = _validate_steps(values[:, step_column])
        end, interval = len(steps), np.diff(steps).min()
        is_numbered = not table.has_row_counter and (labels[step_column] != INDEX_LABEL or bool(interval > 1))
        steps = steps if is_numbered else steps // interval
    if table.has_row_counter and step_column is None:
        return []
    rounding_error = estimate_rounding_errors(numbers, step_column)

    readings = []
    for layout in layouts[: MAX_SPECULATIVE_LAYOUTS if table.is_speculative else None]:
        selected = list(layout.columns)
        points = values[:, selected]
        finite_count = int(np.logical_and.accumulate((np.abs(points) <= MAX_MAGNITUDE).all(axis=1)).sum())
        if finite_count == 1 and np.isfinite(points[1]).all():
            finite_count = 2  # sparse output of a diverging loop exceeds `MAX_MAGNITUDE` in one move
        if finite_count < 2:
            if layout.is_documented:
                raise InputError(
                    f"Row {finite_count + 1} of the history has nan, inf or an out-of-range value, and a step "
                    "requires two finite rows, so there is no step to compare. "
                    "Print the start and each of the first steps, "
                    "or give nan as your w and b instead."
                )
            continue
        rows = _find_distinct_rows(points[: min(end, finite_count)], rounding_error[:, selected])
        history = History(points[rows], rounding_error[rows, selected], steps[rows], is_numbered)
        others = [index for index in range(len(labels)) if index not in (*selected, step_column)]
        leading_rows = [_read_summary(record, layout, names, record.is_initial) for record in leading[::-1]]
        trailing_rows = [
            *(
                Row(points[index], rounding_error[index, selected], True)
                for index in range(end, finite_count)
            ),
            *(_read_summary(record, layout, names, record.is_final) for record in trailing),
        ]
        summaries = list(filter(None, leading_rows)), list(filter(None, trailing_rows))
        readings.append(
            Reading(history, layout, values[rows, others], *summaries, table_index, table.is_speculative)
        )
    if not readings:
        raise make_format_error(names)
    return readings


def _format_rows(rows: Any, from_end: bool) -> str:
    """Return the first `rows`, or with `from_end` the last, as text.

    They may be (w, b) pairs, arrays, dictionaries, or a DataFrame.
    """
    if hasattr(rows, "columns"):
        has_names = all(isinstance(name, str) for name in rows.columns)
        return (rows.tail if from_end else rows.head)(MAX_HISTORY_ROWS).to_csv(index=False, header=has_names)
    if not isinstance(rows, Iterable):
        raise InputError("history must be text, or a list with w and b for each step.")
    selected = deque(rows, MAX_HISTORY_ROWS) if from_end else islice(rows, MAX_HISTORY_ROWS)
    return "\n".join(to_text(list(row.items()) if isinstance(row, dict) else row) for row in selected)


def _find_restart(body: list[Record]) -> int:
    """Return the index at which the first two printed lines recur, as when a cell is run twice, or else `len(body)`."""
    pairs = list(pairwise(record.numbers for record in body))
    is_moving = pairs[0][0] != pairs[0][1]
    return pairs.index(pairs[0], 3) if is_moving and pairs[0] in pairs[3:] else len(body)


def _find_distinct_rows(points: Array, rounding_error: Array) -> slice:
    """Return the rows of `points` without a first or last one that a print outside the loop duplicated."""
    rows = [Row(point, error) for point, error in zip(points, rounding_error, strict=False)]
    first, last = (
        len(rows) > 3 and rows[outer].is_close(rows[middle]) and not rows[middle].is_close(rows[inner])
        for outer, middle, inner in ((0, 1, 2), (-1, -2, -3))
    )
    return slice(int(first), len(rows) - last)


def _read_summary(record: Record, layout: ColumnLayout, names: Sequence[str], has_marker: bool) -> Row | None:
    """Return the parameters in an output line from before or after the learner's loop, or None if it has none.

    Unlabelled numbers are in the column order `layout`. `has_marker` is whether the line says "initial" or "final".
    """
    labelled = column_layouts.find_labelled_columns(record.labels, names)
    available = column_layouts.find_unlabelled_columns(record.labels)
    if labelled:
        selected = list(labelled[0])
    elif len(available) == len(names):
        selected = [available[rank] for rank in np.argsort(np.argsort(layout.columns))]
    else:
        return None
    numbers = np.array(record.numbers, dtype=object)[None, selected]
    point = numbers[0].astype(float)
    if not (np.abs(point) <= MAX_MAGNITUDE).all():
        return None
    return Row(point, estimate_rounding_errors(numbers)[0], has_marker and bool(labelled))


def _validate_steps(steps: Array) -> Steps:
    """Return increasing step numbers. A print before or after the loop may repeat the adjacent number."""
    steps = steps.copy()
    if len(steps) > 2 and steps[-1] == steps[-2]:
        steps = steps[:-1]
    if steps[0] == steps[1]:
        steps[0] -= 1
    if not ((np.diff(steps) > 0).all() and (np.abs(steps) <= MAX_STEPS).all()):
        raise InputError(
            f"The history's step numbers must be increasing integers up to {MAX_STEPS:,}. "
            "Give one run, first step first."
        )
    return (steps - min(float(steps[0]), 0)).astype(np.intp)
