"""Special functions that numpy lacks."""

import math
from functools import cache
from typing import Any

import numpy as np

from gd_core.arrays import Array

ERF_SATURATION = 6.0  # erf of a larger argument rounds to 1 in float64
NODES_PER_UNIT = 256
TAYLOR_DEGREE = 5  # the truncation error within half a node spacing is below 1e-17


def erf(z: Any) -> Any:
    """Return the error function of each element of `z`, to double precision.

    Like a numpy ufunc, it defers to the `__array_ufunc__` method of a `Dual` or a `Tracer`.
    """
    if not isinstance(z, np.ndarray | np.generic | float | int):
        return z.__array_ufunc__(erf, "__call__", z)
    magnitude = np.abs(np.asarray(z))
    scaled = np.minimum(magnitude, ERF_SATURATION) * NODES_PER_UNIT
    node = np.rint(np.fmax(scaled, 0))  # fmax replaces NaN, which is not a valid index
    index, offset = node.astype(np.intp), scaled - node
    highest, *others = _compute_erf_coefficients()[::-1]
    result = highest.take(index)
    for coefficients in others:  # Horner's method
        result *= offset
        result += coefficients.take(index)
    return np.copysign(result, z)


def compute_erf_derivative(z: Any) -> Any:
    """Return the derivative of `erf` at `z`."""
    return 2 / math.sqrt(math.pi) * np.exp(-z * z)


@cache
def _compute_erf_coefficients() -> Array:
    """Return the Taylor coefficients of erf at each node, (degree + 1, nodes), for offsets in node spacings."""
    nodes = np.arange(ERF_SATURATION * NODES_PER_UNIT + 1) / NODES_PER_UNIT
    derivatives = [np.array([math.erf(node) for node in nodes]), compute_erf_derivative(nodes)]
    for order in range(1, TAYLOR_DEGREE):  # the recurrence of the Hermite polynomials
        derivatives.append(-2 * nodes * derivatives[order] - 2 * (order - 1) * derivatives[order - 1])
    return np.array(
        [values / (math.factorial(order) * NODES_PER_UNIT**order) for order, values in enumerate(derivatives)]
    )
