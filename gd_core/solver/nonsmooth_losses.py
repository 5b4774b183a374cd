"""Smoothing and subgradients for losses that are not differentiable at zero error, such as absolute error.

Their gradient does not shrink near the minimum, so fixed-rate steps oscillate around it. The interior-point
solver minimizes a smoothed loss instead, and the minimum-norm subgradient tests for optimality.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.losses import Absolute, Loss
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.robust_statistics import estimate_target_scale
from gd_core.problem.data_problem import Problem
from gd_core.tolerances import ZERO_ERROR_TOLERANCE


@dataclass(frozen=True)
class SmoothedLoss(Loss):
    """`base_loss` smoothed at zero error over a width `c`, by an interior-point barrier function."""

    base_loss: Loss = field(default_factory=Absolute)

    def value(self, prediction: Array, y: Array) -> Array:
        """Return the base loss, with its non-differentiable point at zero error smoothed over the width `c`."""
        error = prediction - y
        length = np.sqrt(error**2 + self.c**2)
        smooth_abs = length - self.c - self.c * np.log((length + self.c) / (2 * self.c))
        return self.base_loss.value(prediction, y) + self._half_jump * (smooth_abs - np.abs(error))

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the smoothed loss with respect to `prediction`."""
        return _compute_continuous_derivative(
            self.base_loss, prediction, y
        ) + self._half_jump * self.compute_abs_derivative(prediction - y)

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of the smoothed loss with respect to `prediction`."""
        return self.base_loss.curvature(prediction, y) + self._half_jump * self.compute_abs_curvature(
            prediction - y
        )

    def compute_abs_derivative(self, error: Array) -> Array:
        """Return the derivative of the smoothed absolute value at `error`."""
        return error / (np.sqrt(error**2 + self.c**2) + self.c)

    def compute_abs_curvature(self, error: Array) -> Array:
        """Return the second derivative of the smoothed absolute value at `error`."""
        length = np.sqrt(error**2 + self.c**2)
        return self.c / (length * (length + self.c))

    @property
    def _half_jump(self) -> float:
        """Half the jump in the derivative of `base_loss` at zero error."""
        traits = infer_loss_traits(self.base_loss)
        return (traits.right_derivative - traits.left_derivative) / 2


@dataclass(frozen=True)
class MidpointSubgradientLoss(Loss):
    """`base_loss`, with the mean of its two one-sided derivatives for errors within `c` of zero."""

    base_loss: Loss = field(default_factory=Absolute)

    def value(self, prediction: Array, y: Array) -> Array:
        """Return the base loss unchanged."""
        return self.base_loss.value(prediction, y)

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the base loss's derivative, or the mean of its one-sided ones for an error within `c` of 0."""
        traits = infer_loss_traits(self.base_loss)
        is_zero_error = np.abs(prediction - y) <= self.c
        return np.where(
            is_zero_error,
            (traits.left_derivative + traits.right_derivative) / 2,
            self.base_loss.slope(prediction, y),
        )


def smooth_for_search(loss: Loss, sample: Dataset) -> Loss:
    """Return `loss`, smoothed over a hundredth of the scale of `sample.y` if it is not differentiable."""
    return (
        SmoothedLoss(estimate_target_scale(sample) / 100, loss)
        if infer_loss_traits(loss).is_nonsmooth
        else loss
    )


def _compute_continuous_derivative(loss: Loss, prediction: Array, y: Array) -> Array:
    """Return the derivative of `loss` minus the step function that makes it jump at zero error."""
    traits = infer_loss_traits(loss)
    error = prediction - y
    derivative = loss.slope(prediction, y) - (traits.right_derivative - traits.left_derivative) / 2 * np.sign(
        error
    )
    return np.where(error == 0, (traits.left_derivative + traits.right_derivative) / 2, derivative)


def compute_min_norm_subgradient(problem: Problem, theta: Array, axes: Array) -> Array:
    """Return the smallest subgradient of a nonsmooth loss at each column of `theta`: (parameters, runs).

    It is zero only at a stationary point. Its norm is measured in `axes`, a basis that removes the parameters' units
    and correlations. A row with zero error may contribute any value between the loss's two one-sided derivatives, and a
    bound may contribute any multiple of its outward normal.
    """
    objective, traits = problem.objective, infer_loss_traits(problem.objective.loss)
    tolerances = (
        ZERO_ERROR_TOLERANCE * problem.target_scale
        + 1e-14 * np.abs(objective.y).max()
        + problem.rounding.compute_tolerance(theta) * problem.scales.error
    )
    gradient = np.empty_like(theta)
    half_jump = (traits.right_derivative - traits.left_derivative) / 2
    for run, basis in enumerate(np.broadcast_to(axes, (theta.shape[1], *axes.shape[-2:]))):
        point, tolerance = theta[:, [run]], tolerances[run]
        midpoint_loss = MidpointSubgradientLoss(tolerance, objective.loss)
        gradient[:, [run]] = replace(objective, loss=midpoint_loss).gradient(point)
        if not np.isfinite(gradient[:, run]).all():
            continue
        residuals = objective.compute_residuals(objective.model.predict(objective.x, point))
        # The subgradients are gradient + generators @ u, for each u with entries from −1 to 1.
        generators = np.empty((len(theta), 0))
        if (zero_error_indices := np.flatnonzero(np.abs(residuals) <= tolerance)).size:
            exact = replace(objective.select_rows(zero_error_indices), loss=Absolute())
            row_factors = exact.compute_row_derivatives(exact.y + 1 + np.abs(exact.y))[:, 0]
            jacobian = exact.model.derivative(exact.x, point)[1].reshape(len(theta), -1)
            generators = jacobian * row_factors * half_jump / len(objective.y)
        if objective.bounds:
            outward = ((point >= objective.bounds.upper) * 1.0 - (point <= objective.bounds.lower))[:, 0]
            normals = np.diag(outward * (np.abs(gradient[:, run]) + np.abs(generators).sum(axis=1)))[
                :, outward != 0
            ]
            gradient[:, run] += normals.sum(axis=1)
            generators = np.hstack([generators, normals])
        if generators.size:
            gradient[:, run] += generators @ solve_bounded_least_squares(
                basis @ gradient[:, run], basis @ generators
            )
    return gradient


def solve_bounded_least_squares(offset: Array, matrix: Array) -> Array:
    """Return the u, with each element from −1 to 1, that minimizes |offset + matrix @ u|."""
    u, free = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1], dtype=bool)
    for _ in range(50 + 4 * len(offset)):
        u[free] = np.linalg.lstsq(matrix[:, free], -(offset + matrix[:, ~free] @ u[~free]))[0]
        excess = np.abs(u) - 1
        u = np.clip(u, -1, 1)
        if excess.max() > 1e-12:  # fix the largest excesses at their bound, and solve for the rest
            free &= excess < (0.5 * excess.max() if free.sum() < 4 * len(offset) else 1e-12)
            continue
        violation = ~free * u * ((offset + matrix @ u) @ matrix)
        if violation.max() <= 1e-14 * np.abs(matrix).max():
            break
        free[violation.argmax()] = True
    return u
