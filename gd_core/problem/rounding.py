"""The rounding error of a linear model whose terms cancel, as the powers of a calendar year do if x is not centred."""

from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.curvature import SecondOrderObjective
from gd_core.tolerances import MAX_RELATIVE_ROUNDING

MAGNITUDE_ROW_COUNT = 200  # enough for the order of magnitude of each feature
EPSILON = float(np.finfo(float).eps)
ROUNDING_FACTOR = 8  # for the several operations in each term


class RoundingModel(NamedTuple):
    """Estimates of the rounding error in the predictions and in the scaled gradient norm, both dimensionless."""

    unit_errors: Array  # of a prediction, for each parameter at a value of 1: (parameters,)
    gradient_error: float

    @classmethod
    def from_objective(cls, objective: SecondOrderObjective, error_scale: float) -> RoundingModel:
        """Return the estimates for the linear `objective`, whose typical residual is `error_scale`."""
        errors = EPSILON * np.abs(objective.linearize()[0]).mean(axis=0)
        gradient_error = float(np.linalg.norm(np.abs(objective.basis) @ errors))
        return cls(ROUNDING_FACTOR * errors / error_scale, gradient_error)

    def estimate_prediction_error(self, theta: Array) -> Array:
        """Return the error of the predictions at each column of `theta`, as a fraction of a typical residual."""
        return self.unit_errors @ np.abs(theta)

    def compute_tolerance(self, theta: Array) -> Array:
        """Return the scaled residual or gradient norm that may be rounding error, at each column of `theta`.

        It is 0 where the error is too large for a minimum to be confirmed.
        """
        error = np.maximum(self.estimate_prediction_error(theta), self.gradient_error)
        return np.where(error <= MAX_RELATIVE_ROUNDING, error, 0)
