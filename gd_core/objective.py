"""The objective function that descent minimizes, and its gradient."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Protocol, Self

from gd_core.arrays import Array, Rows, apply_matrices, take_rows
from gd_core.bounds import UNBOUNDED, Bounds
from gd_core.losses import Loss
from gd_core.models import Model


class Objective(Protocol):
    """The interface that the descent loop requires. Second-order optimizers require `HasCurvature`."""

    @property
    def bounds(self) -> Bounds:
        """The region to which each step is projected."""

    def value(self, theta: Array) -> Array:
        """Return the objective's value for each run, with shape (runs,)."""

    def gradient(self, theta: Array) -> Array:
        """Return the gradient for each run, with shape (parameters, runs)."""


@dataclass(frozen=True, eq=False)
class MeanLoss:
    """The weighted mean loss of `model` over the rows of `x` and `y`, plus ½ |penalty @ theta|²."""

    model: Model
    loss: Loss
    x: Array
    y: Array  # (rows, 1)
    penalty: Array | None = None
    _: KW_ONLY
    row_weights: Array | None = None  # (rows, 1), with a mean of 1 over the whole dataset
    # If true, each weight is proportional to 1/sigma², and its square root multiplies the residual, not the loss.
    weights_are_precisions: bool = False
    bounds: Bounds = UNBOUNDED
    constant: float = 0.0  # added to the value, for rows that summarize a larger dataset

    def value(self, theta: Array) -> Array:
        """Return the weighted mean loss plus the L2 penalty for each column of `theta`: (runs,)."""
        row_losses = self.compute_row_losses(self.model.predict(self.x, theta))
        return self.compute_value_from_sum(row_losses.sum(axis=0), theta)

    def gradient(self, theta: Array) -> Array:
        """Return the gradient of the weighted mean loss plus the L2 penalty: (parameters, runs)."""
        prediction, jacobian = self.model.derivative(self.x, theta)
        return self.apply_chain_rule(jacobian, self.compute_row_derivatives(prediction), theta)

    def compute_value_from_sum(self, total: Array, theta: Array) -> Array:
        """Return the value at `theta`, given `total`, the sum of the weighted row losses there: (runs,)."""
        mean = total / len(self.y)
        if self.constant:
            mean += self.constant
        return mean if self.penalty is None else mean + ((self.penalty @ theta) ** 2).sum(axis=0) / 2

    def apply_chain_rule(self, jacobian: Array, row_derivatives: Array, theta: Array) -> Array:
        """Return the gradient at `theta`, given the model's `jacobian` and the loss's `row_derivatives` there."""
        mean = apply_matrices(jacobian, row_derivatives) / len(self.y)
        return mean if self.penalty is None else mean + self.penalty.T @ (self.penalty @ theta)

    def compute_row_losses(self, prediction: Array) -> Array:
        """Return each row's weighted loss at `prediction`, (rows, runs)."""
        return self._apply_weights(self.loss.value, prediction, order=0)

    def compute_row_derivatives(self, prediction: Array) -> Array:
        """Return the derivative of each row's weighted loss with respect to its `prediction`."""
        return self._apply_weights(self.loss.slope, prediction, order=1)

    def compute_row_curvatures(self, prediction: Array) -> Array:
        """Return the second derivative of each row's weighted loss with respect to its `prediction`."""
        return self._apply_weights(self.loss.curvature, prediction, order=2)

    def compute_residuals(self, prediction: Array) -> Array:
        """Return `prediction` minus y as the loss receives it, that is, divided by any relative sigma."""
        if self.row_weights is None or not self.weights_are_precisions:
            return prediction - self.y
        return self.row_weights**0.5 * (prediction - self.y)

    def select_rows(self, rows: Rows) -> Self:
        """Return the same objective on the subset `rows` of the data."""
        row_weights = None if self.row_weights is None else self.row_weights[rows]
        return replace(self, x=take_rows(self.x, rows), y=self.y[rows], row_weights=row_weights)

    def with_coarse_gradient(self) -> Self:
        """Return the same objective with a cheaper, less accurate gradient, if its model has such a choice."""
        return replace(self, model=self.model.with_coarse_derivatives())

    def _apply_weights(
        self, function: Callable[[Array, Array], Array], prediction: Array, order: int
    ) -> Array:
        """Evaluate `function`, the loss's derivative of the given `order`, with each row's weight."""
        if self.row_weights is None:
            return function(prediction, self.y)
        if not self.weights_are_precisions:
            return self.row_weights * function(prediction, self.y)
        scale = self.row_weights**0.5
        return scale**order * function(scale * prediction, scale * self.y)
