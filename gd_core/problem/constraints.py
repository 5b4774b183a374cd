"""Validation of the `fixed` and `bounds` options, and their resolution against a model's parameter names."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gd_core.bounds import UNBOUNDED, Bounds
from gd_core.validation import MAX_MAGNITUDE, InputError

type FixedValues = tuple[tuple[str, float], ...]
type ParameterBounds = tuple[tuple[str, tuple[float | None, float | None]], ...]  # None is an open side

MAX_NAMES_SHOWN = 12
RANGE_TEXT = f"a finite number of magnitude up to {MAX_MAGNITUDE:g}"


class Constraints(NamedTuple):
    """The fixed values by name, and the bounds in the order of a model's parameters, all in data units."""

    fixed: dict[str, float]
    bounds: Bounds = UNBOUNDED

    def to_bounds(self, names: Sequence[str]) -> Bounds:
        """Return the bounds of the parameters `names`, with equal limits for each fixed one."""
        values = np.array([[self.fixed.get(name, np.nan)] for name in names])
        return Bounds(np.fmax(self.bounds.lower, values), np.fmin(self.bounds.upper, values))


def normalize_fixed_values(value: Any) -> FixedValues:
    """Validate the `fixed` option, a mapping or (name, value) pairs, and return it as pairs."""
    pairs = _to_pairs("fixed", value, "{'a': 1}")
    for name, number in pairs:
        if not _is_in_range(number):
            raise InputError(f"The fixed value of {name} must be {RANGE_TEXT}, not {number!r}.")
    return tuple((name, float(number)) for name, number in pairs)


def normalize_bounds(value: Any) -> ParameterBounds:
    """Validate the `bounds` option, a mapping or (name, (low, high)) pairs, and return it as pairs."""
    normalized = []
    for name, limits in _to_pairs("bounds", value, "{'a': (0, None)}"):
        if not (isinstance(limits, tuple | list | np.ndarray) and np.ndim(limits) == 1 and len(limits) == 2):
            raise InputError(f"The bounds of {name} must be a pair (low, high), not {limits!r}.")
        low, high = (
            _normalize_limit(name, limit, infinity)
            for limit, infinity in zip(limits, (-np.inf, np.inf), strict=True)
        )
        if low is not None and high is not None and low > high:
            raise InputError(f"The lower bound of {name}, {low:g}, is above its upper bound, {high:g}.")
        normalized.append((name, (low, high)))
    return tuple(normalized)


def resolve_constraints(names: Sequence[str], fixed: FixedValues, bounds: ParameterBounds) -> Constraints:
    """Return the constraints on the parameters `names`. Equal lower and upper bounds fix a parameter.

    Raises `InputError` for an unknown name, a fixed value outside its bounds, or if no parameter is left free.
    """
    for name, _ in (*fixed, *bounds):
        if name not in names:
            listed = ", ".join(names[:MAX_NAMES_SHOWN]) + (", …" if len(names) > MAX_NAMES_SHOWN else "")
            raise InputError(f"There is no parameter {name} to fix or bound. The parameters are {listed}.")
    values, limits = dict(fixed), np.tile([-np.inf, np.inf], (len(names), 1))
    for name, (lower, upper) in bounds:
        low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
        if name in values and not low <= values[name] <= high:
            raise InputError(f"{name} is fixed at {values[name]:g}, outside its bounds, {low:g} to {high:g}.")
        if low == high:
            values[name] = low
        if name not in values:
            limits[names.index(name)] = low, high
    if len(values) == len(names):
        raise InputError("Every parameter is fixed, so there is nothing to fit. Leave at least one free.")
    return Constraints(values, Bounds(limits[:, :1], limits[:, 1:]) or UNBOUNDED)


def _to_pairs(option: str, value: Any, example: str) -> list[tuple[str, Any]]:
    """Return the mapping or pairs `value` as pairs. `option` and `example` are for the error message."""
    if value is None:
        return []
    pairs: list[tuple[Any, Any]] | None
    try:
        pairs = [(name, item) for name, item in (value.items() if hasattr(value, "items") else value)]
    except TypeError, ValueError:
        pairs = None
    if pairs is None or not all(isinstance(name, str) for name, _ in pairs):
        raise InputError(f"{option} must map parameter names to values, as in {example}.")
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{option} names the parameter {repeated[0]} more than once.")
    return [(str(name), item) for name, item in pairs]


def _normalize_limit(name: str, limit: Any, infinity: float) -> float | None:
    """Return one bound of the parameter `name` as a float, or None if it is None or equals `infinity`."""
    if limit is None or limit == infinity:
        return None
    if not _is_in_range(limit):
        raise InputError(f"A bound of {name} must be None or {RANGE_TEXT}, not {limit!r}.")
    return float(limit)


def _is_in_range(value: Any) -> bool:
    """Return whether `value` is a real number whose magnitude is at most `MAX_MAGNITUDE`."""
    return isinstance(value, Real) and abs(float(value)) <= MAX_MAGNITUDE
