"""A Python function as a model, differentiated by finite differences."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gd_core.arrays import Array
from gd_core.models import Model
from gd_core.numerics.finite_differences import (
    BatchFunction,
    estimate_forward_gradient,
    estimate_gradient,
    estimate_hessian,
)
from gd_core.validation import InputError

MAX_CACHE_BYTES = 8_000_000
CACHE_ENTRY_BYTES = 100  # in addition to the point


@dataclass(frozen=True, eq=False)
class FunctionModel(Model):
    """A Python function as a model, called on one point at a time and differentiated by finite differences."""

    function: Callable[..., Any]
    takes_array: bool
    estimate_gradient: Callable[[BatchFunction, Array, Array], Array] = estimate_gradient
    # Recent values, by the bytes of their point. Steps, derivatives and optimality tests share many points.
    cache: dict[bytes, float] = field(default_factory=dict, repr=False)

    label = "Function"
    has_exact_derivatives, is_costly = False, True

    def __getstate__(self) -> dict[str, object]:
        """Return the fields for pickling, with an empty `cache`."""
        return vars(self) | {"cache": {}}

    def with_coarse_derivatives(self) -> Model:
        """Return a copy that estimates gradients by forward differences, which is cheaper and less accurate."""
        return replace(self, estimate_gradient=estimate_forward_gradient)

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the function's value at each column of `theta`, as (1, runs). `x` is unused."""
        with np.errstate(all="ignore"):
            return self._evaluate_points(theta)[None]

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the function's values, (1, runs), and finite-difference gradients, (runs, variables, 1)."""
        return self.predict(x, theta), self.compute_gradient(theta).T[:, :, None]

    def compute_gradient(self, theta: Array) -> Array:
        """Return the function's finite-difference gradient at each column of `theta`: (variables, runs)."""
        with np.errstate(all="ignore"):
            return self.estimate_gradient(self._evaluate_points, theta, self._evaluate_points(theta))

    def second_derivative(self, x: Array, theta: Array, slope: Array) -> Array:
        """Return the function's finite-difference Hessian at each column of `theta`."""
        with np.errstate(all="ignore"):
            return estimate_hessian(self._evaluate_points, theta)

    def _evaluate_points(self, theta: Array) -> Array:
        """Return the function's value at each column of `theta`, or NaN outside its domain."""
        cache, values = self.cache, []
        for point in theta.T.astype(float, order="C"):  # a copy, since the function may modify its argument
            if (value := cache.get(key := point.tobytes())) is None:
                value = cache[key] = self._evaluate_point(point)
            values.append(value)
        if len(cache) * (8 * len(theta) + CACHE_ENTRY_BYTES) > MAX_CACHE_BYTES:
            cache.clear()
        return np.array(values)

    def _evaluate_point(self, point: Array) -> float:
        """Return the function's value at `point`, or NaN outside its domain."""
        try:
            value = self.function(point) if self.takes_array else self.function(*point)
            if isinstance(value, float):
                return value
            value = np.asarray(value, float)
        except ArithmeticError, ValueError:  # as math.log raises where numpy gives NaN
            return np.nan
        if value.size != 1:
            raise InputError(f"The function must return one number, and it returned {value.size}.")
        return float(value.item())
