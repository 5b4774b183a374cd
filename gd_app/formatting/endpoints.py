"""Comparisons between the endpoints of runs, so that the text agrees with the displayed digits."""

from collections.abc import Callable, Sequence

import numpy as np

from gd_core import Run
from gd_core.lowlevel import Problem

DEFAULT_DIGITS = 4
MAX_DIGITS = 12
POSITION_TOLERANCE = 0.01  # as a fraction of the width of the start box


def have_distinct_endpoints(problem: Problem, runs: Sequence[Run]) -> bool:
    """Return whether any of `runs` ends at visibly different parameters from the first."""
    tolerance = POSITION_TOLERANCE * np.diff(problem.start_box)
    return any((np.abs(run.theta - runs[0].theta) > tolerance).any() for run in runs[1:])


def find_distinguishing_digits[T](
    format_value: Callable[[T, int], str], values: Sequence[T], references: Sequence[T]
) -> int:
    """Return the fewest significant digits at which no item of `values` prints like one of `references`."""
    for digits in range(DEFAULT_DIGITS, MAX_DIGITS + 1):
        formatted = {format_value(reference, digits) for reference in references}
        if not any(format_value(value, digits) in formatted for value in values):
            return digits
    return DEFAULT_DIGITS
