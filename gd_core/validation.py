"""Argument validation. Each error message names the argument, what is wrong and how to correct it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array

MAX_MAGNITUDE = 1e50  # above this, or below its reciprocal, fourth powers risk overflow or underflow
COPY_CHUNK_ROWS = 4096


class InputError(ValueError):
    """The data or the settings cannot be used. The message is written for the user."""


def to_float_array(name: str, values: object) -> Array:
    """Return a validated float64 copy, so that later changes to the caller's array change no result."""
    real = to_real_array(name, to_array(name, values))
    array = stack_columns(list(real.T)) if real.ndim == 2 and real.size else real.astype(float)
    check_magnitude(name, array)
    return array


def to_array(name: str, values: object) -> NDArray[Any]:
    """Convert like `np.asarray`, but reject masked and null values, and give text the object dtype."""
    if _has_masked_values(values):
        raise InputError(f"{name} has masked values. Leave those rows out first.")
    # np.asarray fills the nulls of a chunked Arrow dictionary array with one of its categories.
    if isinstance(null_count := getattr(values, "null_count", 0), int) and null_count:
        raise InputError(f"{name} has null values. Leave those rows out first.")
    try:
        array = np.asarray(values)
    except TypeError, ValueError:
        raise InputError(f"{name} must hold real numbers only, in rows of equal length.") from None
    # A string dtype would also turn the numbers and NaNs beside the text into strings.
    return np.asarray(values, dtype=object) if array.dtype.kind in "SUT" else array


def _has_masked_values(values: object) -> bool:
    """Return whether `values` is, or contains, a masked array with any masked element."""
    if isinstance(values, np.ma.MaskedArray):
        return bool(values.mask.any())
    return (
        isinstance(values, Sequence)
        and any(issubclass(item_type, np.ma.MaskedArray) for item_type in set(map(type, values)))
        and any(map(_has_masked_values, values))
    )


def to_real_array(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` with a boolean, integer or floating dtype. Dates and complex numbers are rejected."""
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == object:
        with suppress(TypeError, ValueError, OverflowError):
            return array.astype(float)
    raise InputError(f"{name} must hold real numbers only, in rows of equal length.")


def stack_columns(columns: Sequence[NDArray[Any]]) -> Array:
    """Copy columns into a column-major float64 matrix. Chunking keeps a row-major source in the CPU cache."""
    matrix = np.empty((len(columns), len(columns[0])))
    for start in range(0, matrix.shape[1], COPY_CHUNK_ROWS):
        rows = slice(start, start + COPY_CHUNK_ROWS)
        for column_index, column in enumerate(columns):
            matrix[column_index, rows] = column[rows]
    return matrix.T


def check_magnitude(name: str, array: Array) -> None:
    """Reject NaN, infinity and any magnitude above `MAX_MAGNITUDE`."""
    with np.errstate(all="ignore"):
        if np.linalg.norm(array) <= MAX_MAGNITUDE:  # one pass, with no temporary array
            return
    if (invalid := array[~(np.abs(array) <= MAX_MAGNITUDE)]).size:
        remedy = (
            f"Use a unit that keeps it below {MAX_MAGNITUDE:g}"
            if np.isfinite(invalid[0])
            else "Use finite numbers"
        )
        raise InputError(f"{name} holds {invalid[0]:g}. {remedy}.")


def _format_value(value: object) -> str:
    """Format `value` for an error message, distinguishing a string from a number."""
    return f"the text {value!r}" if isinstance(value, str) else str(value)


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")


def check_number(name: str, value: float | None, minimum: float) -> None:
    """Raise `InputError` unless `value` is None or a real number in [`minimum`, `MAX_MAGNITUDE`]."""
    if value is not None and not (isinstance(value, Real) and minimum <= value <= MAX_MAGNITUDE):
        lower_bound_text = "above 0" if minimum else "from 0"
        raise InputError(
            f"The {name} must be a number {lower_bound_text} and up to {MAX_MAGNITUDE:g}, not {_format_value(value)}."
        )


def check_fraction(name: str, value: float | None) -> None:
    """Raise `InputError` unless `value` is None or a real number in [0, 1)."""
    if value is not None and not (isinstance(value, Real) and 0 <= value < 1):
        raise InputError(f"{name} must be a number from 0 and below 1, not {_format_value(value)}.")


def check_integer(name: str, value: int | None, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless `value` is None or an integer in [`minimum`, `maximum`]."""
    if value is not None and not (isinstance(value, Integral) and minimum <= value <= maximum):
        raise InputError(
            f"{name.capitalize()} must be a whole number from {minimum} to {maximum:,}, not {_format_value(value)}."
        )
