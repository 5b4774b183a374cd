"""The ends of a profile, and the tests that distinguish a confidence limit from a numerical failure."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.numerics.whitening import compute_column_norms

MAX_ROUNDING_ERROR = 1e-3  # of the residuals, in standard deviations of the noise
MAX_SCALE_GROWTH = 1e100  # of a parameter or a Jacobian column; much more, and its square overflows
MIN_ROUNDING_GROWTH = 1e3  # a rounding error that is already present at the minimum does not end a profile


class ProfileEnd(NamedTuple):
    """The value of the profiled quantity at which the search for one confidence limit stopped."""

    level: float
    values: Array  # the parameters at the last value that was found to be inside the interval
    is_limit: bool = True  # if False, `level` is only the last value that was found to be inside the interval
    is_open: bool = False  # whether the search stopped because `level` is far enough to count as no limit


class ProfileInterval(NamedTuple):
    """The confidence limits on one branch, and the parameter vectors `points` at which their searches stopped."""

    low: float
    high: float
    points: list[Array]


def select_limit(ends: Iterable[ProfileEnd], sign: int, extreme: float) -> float:
    """Return the lower (`sign` -1) or upper (`sign` 1) confidence limit, given the `ends` of its searches.

    It is the outermost of `ends`. If that search found no limit, the result is `extreme`.
    """
    end = max(ends, key=lambda candidate: (sign * candidate.level, candidate.is_limit))
    return end.level if end.is_limit else extreme


def has_lost_precision(
    values: Array, jacobian: Array, initial_values: Array, initial_jacobian: Array
) -> bool:
    """Return whether cancellation or an extreme scale makes the residuals at the parameters `values` unreliable.

    `jacobian` is that of the standardized residuals. The other two arguments are those of the minimum.
    """
    rounding_error, initial_error = (
        np.finfo(float).eps * np.linalg.norm(np.abs(matrix) @ np.abs(point))
        for matrix, point in ((jacobian, values), (initial_jacobian, initial_values))
    )
    if not rounding_error <= max(MAX_ROUNDING_ERROR, MIN_ROUNDING_GROWTH * initial_error):
        return True
    norms, initial_norms = compute_column_norms(jacobian), compute_column_norms(initial_jacobian)
    is_extreme = (norms > MAX_SCALE_GROWTH * initial_norms) & (initial_norms > 0)
    # A huge parameter that no longer affects the residuals, such as the slope of a sharp step, is harmless.
    is_extreme |= (np.abs(values) > MAX_SCALE_GROWTH * np.maximum(np.abs(initial_values), 1)) & (
        np.abs(values) * norms > 1
    )
    return bool(is_extreme.any())


def has_overflow(linearize: Callable[[Array], tuple[Array, Array]], values: Array) -> bool:
    """Return whether an overflow makes the residuals or the Jacobian of `linearize` non-finite at `values`."""
    errors: list[str] = []
    with np.errstate(over="call", call=lambda error, _: errors.append(error)):
        arrays = linearize(values)
    return bool(errors) and not all(np.isfinite(array).all() for array in arrays)
