"""Parse numbers as Python, numpy and torch print them, and infer their rounding errors from their digits."""

import re
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array
from gd_core.validation import InputError

# relative error of float32 over a long run, in which small steps are lost to rounding
FLOAT32_RUN_TOLERANCE = 5e-5
FLOAT32_STEP_TOLERANCE = (
    1e-6  # float32 error of one step, relative to the parameter and to its longest move so far
)
MAX_FLOAT32_DIGITS = 9  # the most that a float32 prints; one with more digits was converted to a Python float
NUMPY_DECIMALS = 8  # numpy rounds to this many decimals and drops trailing zeros, so "2." is 2.00000000

# The text around the numbers in np.float64(1.2) or tensor([1.2], grad_fn=<AddBackward0>).
REPR_WRAPPER = re.compile(
    r"\b(?:dtype|device|grad_fn|requires_grad|shape)=(?:\([^()]*\)|<[^<>]*>|'[^']*'|[\w.]+)"
    r"|\b(?:(?:np|numpy|torch|tf)\.\w+|array|matrix|tensor)(?=\()|Parameter containing:"
    r"|<tf\.\w+:?(?: '[^']*')?|\bnumpy=",
    re.IGNORECASE,
)
LABEL = re.compile(r"\b([^\W\d]\w*)\s*[=:≈]|≈")  # as in "w = 1.17"; group 1 is the name, if there is one
MANTISSA_PADDING = re.compile(r"(\.\d*?)0+(?=e)")
SHORT_INTEGER = re.compile(r"[-+]?\d+(?:\.0?)?")


class RoundedNumber(NamedTuple):
    """A parsed number with the absolute tolerance that its printed digits imply."""

    value: float
    tolerance: float
    digit_count: int  # the number of significant digits

    @classmethod
    def parse(cls, token: str) -> RoundedNumber:
        """Parse the numeric literal `token`. The tolerance is half a unit in its last digit.

        A float32 value that is printed as a float64 gets the relative tolerance `FLOAT32_RUN_TOLERANCE`
        instead.
        """
        number = Decimal(token)
        value, (_, digits, exponent) = float(number), number.as_tuple()
        if not (isinstance(exponent, int) and np.isfinite(value)):
            return cls(value, 0.0, 0)
        implied_digits = NUMPY_DECIMALS if token.endswith(".") else 0
        rounding_error = 0.5 * 10.0 ** min(exponent - implied_digits, 300)
        with np.errstate(over="ignore"):
            if len(digits) > MAX_FLOAT32_DIGITS and float(np.float32(value)) == value:
                rounding_error = FLOAT32_RUN_TOLERANCE * abs(value)
        return cls(value, rounding_error, len(digits) + implied_digits)


def strip_repr_wrappers(text: str) -> str:
    """Return `text` without numpy, torch and TensorFlow repr wrappers, and with ASCII minus signs."""
    return REPR_WRAPPER.sub(" ", text.replace("−", "-"))


def to_text(value: object) -> str:
    """Return a number, list, array or tensor as space-separated text with all its digits.

    A string is returned unchanged, and None becomes "".
    """
    value = getattr(value, "tolist", lambda: value)()
    if isinstance(value, list | tuple):
        return " ".join(map(to_text, value))
    return "" if value is None else str(value)


def parse_numbers(value: object, name: str) -> tuple[RoundedNumber, ...]:
    """Parse the numbers in `value`, which may also contain brackets and labels such as "w =".

    Any other text raises an `InputError` that refers to `name`.
    """
    text = to_text(value)
    unlabelled = LABEL.sub(" ", strip_repr_wrappers(text))
    try:
        numbers = tuple(RoundedNumber.parse(token) for token in re.findall(r"[^\s,;()\[\]]+", unlabelled))
    except InvalidOperation, ValueError:
        numbers = ()
    if text.strip() and not numbers:
        raise InputError(f"{name} must be a number, nan or inf, not {text[:40]!r}.")
    return numbers


def parse_number(value: object, name: str) -> RoundedNumber | None:
    """Parse the single number in `value`, or return None if it is empty. Errors refer to `name`."""
    numbers = parse_numbers(value, name)
    if len(numbers) > 1:
        raise InputError(f"{name} must be one number, not {len(numbers)}. Write decimals with a point.")
    return numbers[0] if numbers else None


def estimate_rounding_errors(numbers: NDArray[np.object_], step_column: int | None = None) -> Array:
    """Return the maximum rounding error of each string in `numbers`, the (rows, columns) of one print statement.

    Many formats drop trailing zeros, so a number is as precise as the others of its column and notation.
    """
    # numpy pads the mantissas of a rounded array with zeros. In a constant column, they are the only evidence.
    is_constant = (numbers == numbers[0]).all(axis=0)
    unpadded = np.where(
        is_constant, numbers, np.vectorize(lambda number: MANTISSA_PADDING.sub(r"\1", number))(numbers)
    )
    parsed = np.array([[RoundedNumber.parse(number.removesuffix(".")) for number in row] for row in unpadded])
    values, errors, digits = parsed.transpose(2, 0, 1)
    is_scientific = np.char.find(numbers.astype(str), "e") >= 0
    is_value = np.isfinite(values) & (np.arange(numbers.shape[1]) != step_column)
    # A lone "0", "0." or "0.0" shows nothing of its format. It is as precise as the other numbers, or exact.
    is_short_integer = np.vectorize(lambda number: bool(SHORT_INTEGER.fullmatch(number)))(numbers)
    is_unformatted = ~is_scientific & ((is_short_integer & (values == values[0])) | is_scientific).all(axis=0)
    smallest_error = errors[is_value & ~is_unformatted].min(initial=np.inf)
    with np.errstate(all="ignore"):
        for group in (is_value & is_scientific, is_value & ~is_scientific):
            by_decimals = errors.min(axis=0, where=group, initial=np.inf)
            by_digits = 5 * 10 ** (
                np.floor(np.log10(np.abs(values))) - digits.max(axis=0, where=group, initial=0)
            )
            format_errors = np.maximum(by_decimals, by_digits)
            group_errors = np.minimum(errors, format_errors)
            errors = np.where(group, group_errors, errors)
    if np.isinf(smallest_error) and not values[is_value].any():
        smallest_error = 0.0
    return np.where(is_unformatted, np.minimum(errors, smallest_error), errors)
