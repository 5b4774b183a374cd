"""Logarithmic coordinates for parameters that are uncertain by orders of magnitude.

In a*exp(r*year), a small change of r multiplies a by millions. The valley of the sum of squares is straight in
log(a), and too curved to follow in a itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.numerics.whitening import compute_column_norms

# The changes in a parameter's logarithm at which the two coordinates are compared. Noisy data need the larger.
TRIAL_LOG_STEPS = (1.0, 4.0)
MIN_INCREASE_RATIO = 10.0  # of the increase in the original coordinates to that in logarithmic ones


class LogCoordinates(NamedTuple):
    """Coordinates that are log(parameter / estimate) where `is_log`, and the parameters themselves elsewhere."""

    estimates: Array
    is_log: Mask

    def from_parameters(self, values: Array) -> Array:
        """Return the coordinates of the parameters `values`. A value at or across 0 has the coordinate -inf."""
        return np.where(self.is_log, np.log(np.maximum(values / self.estimates, 0)), values)

    def to_parameters(self, coordinates: Array) -> Array:
        """Return the parameters at `coordinates`."""
        return np.where(self.is_log, self.estimates * np.exp(coordinates), coordinates)

    def compute_derivatives(self, values: Array) -> Array:
        """Return the derivative of each parameter with respect to its coordinate, at the parameters `values`."""
        return np.where(self.is_log, values, 1)

    def convert_bounds(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Return the bounds on the coordinates that correspond to `lower` and `upper` on the parameters."""
        first, second = self.from_parameters(lower), self.from_parameters(upper)
        return np.minimum(first, second), np.maximum(first, second)

    def convert_function[T](
        self, function: Callable[[Array], tuple[T, Array]]
    ) -> Callable[[Array], tuple[T, Array]]:
        """Return `function`, which maps parameters to a result and its derivatives, as one of the coordinates."""

        def evaluate_converted(coordinates: Array) -> tuple[T, Array]:
            """Return the result at `coordinates`, and its derivatives by the chain rule."""
            values = self.to_parameters(coordinates)
            result, derivatives = function(values)
            return result, derivatives * self.compute_derivatives(values)

        return evaluate_converted


def select_log_coordinates(
    estimates: Array, covariance_root: Array, compute_increase: Callable[[Array], float]
) -> LogCoordinates:
    """Return coordinates that are logarithmic in each parameter for which that straightens the valley.

    A parameter qualifies if its standard error exceeds its estimate, and a step along the valley in either direction
    fits far better when it scales the parameter. `compute_increase` maps parameters to the rise in the sum of squares.
    """
    errors = compute_column_norms(covariance_root)

    def is_straighter_in_logs(index: int, log_step: float) -> bool:
        """Return whether a step of `log_step` along the valley fits far better if it scales the parameter `index`."""
        direction = covariance_root[:, index] / errors[index] @ covariance_root
        step = log_step * estimates[index] / errors[index] * direction
        scaled = estimates + step
        scaled[index] = estimates[index] * np.exp(step[index] / estimates[index])
        return MIN_INCREASE_RATIO * max(compute_increase(scaled), 1) < compute_increase(estimates + step)

    is_log = (errors > np.abs(estimates)) & (estimates != 0)
    for index in np.flatnonzero(is_log).tolist():
        is_log[index] = any(
            is_straighter_in_logs(index, -log_step) and is_straighter_in_logs(index, log_step)
            for log_step in TRIAL_LOG_STEPS
        )
    return LogCoordinates(estimates, is_log)
