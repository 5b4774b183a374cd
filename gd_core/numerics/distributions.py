"""The t, χ² and F distributions, implemented with numpy and the standard library."""

import math
from functools import cache

import numpy as np

from gd_core.arrays import Array

QUADRATURE_NODE_COUNT = 48


def compute_t_cdf(t: Array, dof: int) -> Array:
    """Return the CDF at `t` of Student's t distribution with `dof` degrees of freedom.

    With t = √ν tan(a), the density of a is proportional to cos(a)^(ν − 1), which is integrated by quadrature.
    """
    nodes, weights = _get_quadrature_rule()
    max_angle = min(np.pi / 2, 10 / np.sqrt(dof))  # the density is negligible beyond this angle

    def integrate_density(angle: Array) -> Array:
        """Return twice the integral of cos(a)^(dof − 1) from 0 to `angle`, by Gauss–Legendre quadrature."""
        return angle * (np.cos(np.multiply.outer(angle, (nodes + 1) / 2)) ** (dof - 1) @ weights)

    return 0.5 + 0.5 * integrate_density(
        np.clip(np.arctan(t / np.sqrt(dof)), -max_angle, max_angle)
    ) / integrate_density(np.array(max_angle))


@cache
def compute_t_quantile(probability: float, dof: int) -> float:
    """Return the quantile at `probability`, which must be at least 0.5, by bisection between 0 and 1,000."""
    low, high = 0.0, 1000.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if compute_t_cdf(np.array(middle), dof) < probability else (low, middle)
    return low


@cache
def _get_quadrature_rule() -> tuple[Array, Array]:
    """Return the nodes and weights of Gauss–Legendre quadrature on [-1, 1]."""
    return np.polynomial.legendre.leggauss(QUADRATURE_NODE_COUNT)


def compute_chi_squared_p_value(value: float, dof: int) -> float:
    """Return the probability that a χ² variable with `dof` degrees of freedom exceeds `value`.

    It sums the closed form for integer `dof`, whose terms are all positive, so a tiny result keeps its precision.
    """
    if not 0 < value < math.inf:
        return float(value <= 0)
    half, first_power = value / 2, dof % 2 / 2
    powers = first_power + np.arange(dof // 2)
    log_factorials = math.lgamma(first_power + 1) + np.cumsum(np.log(np.where(powers >= 1, powers, 1)))
    series = float(np.exp(powers * math.log(half) - half - log_factorials).sum())
    return min(series + (math.erfc(math.sqrt(half)) if dof % 2 else 0), 1.0)


def compute_f_p_value(f: float, numerator_dof: int, denominator_dof: int) -> float:
    """Return the probability that an F variable with these degrees of freedom exceeds `f`."""
    if not 0 < f < math.inf:
        return float(f <= 0)
    odds = numerator_dof * f / denominator_dof
    a, b = denominator_dof / 2, numerator_dof / 2
    if odds > (b + 1) / (a + 1):
        return _compute_beta_lower_tail(1 / odds, a, b)
    return 1 - _compute_beta_lower_tail(odds, b, a)


def _compute_beta_lower_tail(odds: float, a: float, b: float) -> float:
    """Return the CDF of Beta(`a`, `b`) at x = odds / (1 + odds), which must not exceed (a + 1) / (a + b + 2).

    It evaluates the continued fraction of the incomplete beta function, from its innermost term.
    """
    x, fraction = odds / (1 + odds), 1.0
    for m in range(30 + int(2 * math.sqrt(max(a, b))), -1, -1):
        fraction = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(odds) - (a + b) * math.log1p(odds) - log_beta) / (a * fraction)
