"""Read output that shows only the final parameters of a run, and perhaps its initial ones."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gd_core.checking import column_layouts
from gd_core.checking.history import Row, enumerate_record_readings, read_records
from gd_core.checking.rounded_numbers import RoundedNumber
from gd_core.validation import InputError

EXACT_START_TOLERANCE = 0.01  # a start whose digits are all coarser, such as (0.5, 1), was typed, not rounded


class Endpoints(NamedTuple):
    """Each w and then b, at the start of a run and at its end."""

    initial: Row | None
    final: tuple[RoundedNumber, ...]


def parse_endpoints(text: str, names: Sequence[str]) -> Endpoints | None:
    """Return the "Initial" and "Final" lines of `text`, or None if it has no "Final" line or has other steps."""
    names = names[: names.index("b") + 1]
    labelled, others = [], []
    for record in read_records(text, len(names)):
        if assignments := column_layouts.find_labelled_columns(record.labels, names):
            labelled.append((record, assignments[0]))
        else:
            others.append(record)
    if not (1 <= len(labelled) <= 2 and labelled[-1][0].is_final):
        return None
    if not all(record.is_initial for record, _ in labelled[:-1]):
        return None
    with suppress(InputError):
        enumerate_record_readings(others, names)
        return None  # the loop printed unlabelled rows
    *initial, final = (
        tuple(RoundedNumber.parse(record.numbers[column]) for column in columns)
        for record, columns in labelled
    )
    return Endpoints(_build_start_row(initial[0]) if initial else None, final)


def _build_start_row(numbers: tuple[RoundedNumber, ...]) -> Row:
    """Return `numbers` as a row. Each is as precise as the most precise one, as formats drop trailing zeros."""
    tolerance = min(number.tolerance for number in numbers)
    rounding_error = np.full(len(numbers), tolerance if tolerance < EXACT_START_TOLERANCE else 0.0)
    return Row(np.array([number.value for number in numbers]), rounding_error)
