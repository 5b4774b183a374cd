"""A fit's log-likelihood as a sum of squares in the user's parameters, which is the form that `Profile` takes."""

from dataclasses import dataclass, replace

import numpy as np

from gd_core.arrays import Array
from gd_core.objective import MeanLoss
from gd_core.problem.data_problem import Problem


@dataclass(frozen=True, eq=False)
class LinearResiduals:
    """Standardized residuals with a constant `jacobian`, which equal `residuals` at the parameters `estimates`."""

    estimates: Array
    residuals: Array
    jacobian: Array

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """Return the linearized residuals at the parameters `values`, and their constant Jacobian."""
        return self.residuals + self.jacobian @ (values - self.estimates), self.jacobian


@dataclass(frozen=True, eq=False)
class ModelResiduals:
    """The residuals of `objective` times `row_scales`, as a function of the user's parameters."""

    from_user_matrix: Array
    objective: MeanLoss
    row_scales: Array  # (rows, 1)

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """Return the scaled residuals at the parameters `values`, and their Jacobian, (rows, parameters)."""
        theta = self.from_user_matrix @ values[:, None]
        prediction, jacobian = self.objective.model.derivative(self.objective.x, theta)
        return (
            (self.row_scales * (prediction - self.objective.y))[:, 0],
            self.row_scales * (jacobian.reshape(len(theta), -1).T @ self.from_user_matrix),
        )


def build_linear_residuals(problem: Problem, theta: Array, noise_std: float) -> LinearResiduals:
    """Return residuals whose sum of squares is the quadratic expansion of −2 × the log-likelihood at `theta`.

    It is exact for a linear model under squared error. `noise_std` is that of a row of average weight.
    """
    objective, space = problem.objective, problem.space
    prediction, jacobian = objective.model.derivative(objective.x, theta)
    row_scales = np.sqrt(objective.compute_row_curvatures(prediction))
    working_residuals = objective.compute_row_derivatives(prediction) / np.where(
        row_scales > 0, row_scales, np.inf
    )
    root = np.linalg.qr(
        np.hstack([row_scales * jacobian.reshape(len(theta), -1).T, working_residuals]), mode="r"
    )
    loss_curvature = 1.0 if problem.is_binary else problem.scales.curvature
    root = root[: len(theta)] * np.sqrt(len(problem.y) / len(objective.y) / loss_curvature) / noise_std
    return LinearResiduals(
        space.to_user(theta)[space.is_kept, 0],
        root[:, -1],
        root[:, :-1] @ space.from_user_matrix[:, space.is_kept],
    )


def build_model_residuals(problem: Problem, theta: Array, noise_std: float, row_count: int) -> ModelResiduals:
    """Return the standardized residuals of a least-squares fit at its minimum `theta`, on about `row_count` rows.

    A sample's targets are replaced by the fitted values, so that its minimum is at `theta` too.
    """
    objective, space = problem.sample_objective(row_count), problem.space
    if row_count < len(problem.y):
        objective = replace(objective, y=objective.model.predict(objective.x, theta))
    weights = np.ones((1, 1)) if objective.row_weights is None else objective.row_weights
    return ModelResiduals(
        space.from_user_matrix[:, space.is_kept],
        objective,
        np.sqrt(weights * len(problem.y) / len(objective.y)) / noise_std,
    )
