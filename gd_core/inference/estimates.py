"""The result types of statistical inference, and their confidence level."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

from gd_core.numerics.distributions import compute_t_quantile

CONFIDENCE_LEVEL = 0.95


class Estimate(NamedTuple):
    """An estimated quantity, with its standard error and 95% confidence interval.

    Attributes
    ----------
    value : float
        The point estimate.
    standard_error : float or None
        The standard error from the linearized model, or None if it does not apply.
    low, high : float or None
        The confidence limits, or None if they do not apply. An infinite limit is an open end: the data do not
        bound the quantity on that side.
    """

    value: float
    standard_error: float | None = None
    low: float | None = None
    high: float | None = None


class ChiSquared(NamedTuple):
    """The χ² goodness-of-fit test of a fit with known standard deviations.

    Attributes
    ----------
    value : float
        The sum of the squares of residual / sigma.
    degrees_of_freedom : int
        The number of rows minus the number of estimated parameters.
    p_value : float
        The probability of a larger `value` if the model and sigma are correct.
    """

    value: float
    degrees_of_freedom: int
    p_value: float

    @property
    def reduced(self) -> float:
        """χ² per degree of freedom. It is about 1 if the model and sigma are correct."""
        return self.value / self.degrees_of_freedom


@dataclass(frozen=True)
class InversePrediction:
    """The inputs at which a model predicts `y`.

    `value`, `standard_error`, `low` and `high` are those of the solution if there is exactly one, and
    otherwise None.

    Attributes
    ----------
    y : float
        The given target.
    solutions : tuple of Estimate
        Every solution in the range of the fitted inputs, in ascending order. It is empty if there is none.
    undetermined_reason : {"not-converged", "flat-curve"} or None
        Why the fit does not determine x, if it does not. `solutions` is then empty.
    """

    y: float
    solutions: tuple[Estimate, ...]
    undetermined_reason: Literal["not-converged", "flat-curve"] | None = None

    @property
    def value(self) -> float | None:
        """The x of the unique solution."""
        return self.solutions[0].value if len(self.solutions) == 1 else None

    @property
    def standard_error(self) -> float | None:
        """The standard error of the unique solution."""
        return self.solutions[0].standard_error if len(self.solutions) == 1 else None

    @property
    def low(self) -> float | None:
        """The lower 95% limit of the unique solution."""
        return self.solutions[0].low if len(self.solutions) == 1 else None

    @property
    def high(self) -> float | None:
        """The upper 95% limit of the unique solution."""
        return self.solutions[0].high if len(self.solutions) == 1 else None


def compute_critical_value(dof: int | None) -> float:
    """Return the half-width of a 95% interval in standard errors.

    It is the t quantile for noise that was estimated with `dof` degrees of freedom, and the normal quantile if
    `dof` is None because the noise is known.
    """
    probability = (1 + CONFIDENCE_LEVEL) / 2
    return NormalDist().inv_cdf(probability) if dof is None else compute_t_quantile(probability, dof)
