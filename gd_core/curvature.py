"""Second derivatives of the objective, for second-order optimizers and for classifying stationary points."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from gd_core.arrays import Array, multiply_by_transpose
from gd_core.objective import MeanLoss, Objective

MAX_CANCELLATION_RATIO = 1e4  # a sum this many times smaller than its terms has lost four digits


class HasCurvature(Objective, Protocol):
    """An objective that also provides second derivatives."""

    @property
    def basis(self) -> Array:
        """The change of basis for `hessian` and `gauss_newton`, one basis vector per row.

        It is chosen to preserve precision.
        """

    def hessian(self, theta: Array) -> Array:
        """Return basis @ H @ basis.T for the Hessian H, with shape (runs, parameters, parameters)."""

    def gauss_newton(self, theta: Array) -> Array:
        """Return the positive semidefinite Gauss–Newton approximation of `hessian`, in the same basis."""

    def with_basis(self, basis: Array) -> Self:
        """Return the same objective with another `basis`, which may be one matrix for each run."""


@dataclass(frozen=True, eq=False)
class SecondOrderObjective(MeanLoss):
    """A `MeanLoss` that implements `HasCurvature`."""

    basis: Array = field(kw_only=True)  # (parameters, parameters), or one for each run

    def hessian(self, theta: Array) -> Array:
        """Return basis @ H @ basis.T for the Hessian H of the loss at `theta`: (runs, parameters, parameters)."""
        prediction, jacobian = self.model.derivative(self.x, theta)
        loss_term = self._propagate_curvature(jacobian, self.compute_row_curvatures(prediction))
        if self.model.is_linear_predictor:
            return loss_term
        model_term = self.model.second_derivative(self.x, theta, self.compute_row_derivatives(prediction))
        return loss_term + self.basis @ model_term @ self.basis.mT / len(self.y)

    def gauss_newton(self, theta: Array) -> Array:
        """Return the positive semidefinite approximation of `hessian` that omits the model's own curvature."""
        prediction, jacobian = self.model.derivative(self.x, theta)
        return self._propagate_curvature(jacobian, np.maximum(self.compute_row_curvatures(prediction), 0))

    def with_basis(self, basis: Array) -> Self:
        """Return a copy that expresses its second derivatives in `basis`, which has one basis vector per row."""
        return replace(self, basis=basis)

    def linearize(self) -> tuple[Array, Array]:
        """For a model linear in theta, return D and t such that the residuals are `D @ theta - t`."""
        parameter_count = self.basis.shape[-1]
        offset, jacobian = self.model.derivative(self.x, np.zeros((parameter_count, 1)))
        return jacobian.reshape(parameter_count, -1).T, self.y - offset

    def _propagate_curvature(self, jacobian: Array, curvature: Array) -> Array:
        """Return the mean of Jᵀ·diag(`curvature`)·J over rows, plus the penalty's Hessian, in `basis`."""
        basis, curvatures = self.basis, curvature.T[:, None, :]
        unprojected = multiply_by_transpose(jacobian * curvatures, jacobian) / len(self.y)
        mean = basis @ unprojected @ basis.mT
        magnitude = np.abs(basis) @ np.abs(unprojected) @ np.abs(basis).mT
        if (magnitude.diagonal(0, 1, 2) > MAX_CANCELLATION_RATIO * np.abs(mean.diagonal(0, 1, 2))).any():
            jacobian = basis @ jacobian  # changing basis first is slower, but avoids cancellation
            mean = multiply_by_transpose(jacobian * curvatures, jacobian) / len(self.y)
        if self.penalty is None:
            return mean
        penalty = self.basis @ self.penalty.T
        return mean + penalty @ penalty.mT
