"""The loss of each group, evaluated for all groups at once.

The rows of all groups form one array, ordered by group, so groups of any sizes need no padding. `theta` has shape
(parameters, groups).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array, Indices
from gd_core.bounds import UNBOUNDED
from gd_core.damping import QuadraticModel
from gd_core.formula.model import FormulaModel
from gd_core.losses import HalfSquared, Loss
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.objective import MeanLoss

# A robust loss has no positive curvature at an outlier. It gets this fraction of its secant curvature.
MIN_CURVATURE_RATIO = 0.02
# The reference loss is at least this fraction of the loss of predicting 0, which keeps it above rounding error.
MIN_REFERENCE_RATIO = 1e-14
MAX_PRODUCT_SIZE = 16_000  # elements


@dataclass(frozen=True, eq=False)
class GroupObjective:
    """The summed loss of `model` over the rows of each group."""

    model: FormulaModel
    loss: Loss
    x: Array  # (rows, columns)
    y: Array  # (rows,), on the scale of the model's predictions
    sizes: Indices  # (groups,): the row counts, each at least 1
    row_weights: Array | None = None  # (rows,)
    weights_are_precisions: bool = False  # as in `MeanLoss`
    loss_scales: Array | None = None  # (groups,): the scale c of the loss, if it has one

    @cached_property
    def offsets(self) -> Indices:
        """The index of each group's first row."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def weights(self) -> Array:
        """The weight of each row, which is 1 if there are no `row_weights`."""
        return np.ones(len(self.y)) if self.row_weights is None else self.row_weights

    @property
    def nonlinear_count(self) -> int:
        """How many parameters cannot be solved for by linear least squares, even without bounds."""
        return len(self.model.names) - len(self.unbounded_model.linear_indices)

    @cached_property
    def unbounded_model(self) -> FormulaModel:
        """`model` without its bounds. If it has none, it is `model` itself, whose derivatives are already traced."""
        return replace(self.model, bounds=UNBOUNDED) if self.model.bounds else self.model

    @cached_property
    def row_objective(self) -> MeanLoss:
        """The objective over all rows, whose elementwise methods apply the loss and the weights."""
        loss = self.loss
        if self.loss_scales is not None:
            loss = replace(loss, c=self.expand_to_rows(self.loss_scales))  # type: ignore[arg-type]
        return MeanLoss(
            self.model,
            loss,
            self.x,
            self.y,
            row_weights=self.row_weights,
            weights_are_precisions=self.weights_are_precisions,
        )

    @cached_property
    def reference_losses(self) -> Array:
        """The loss of predicting each group's mean. It makes the tolerances independent of units."""
        means = self.sum_by_group(self.weights * self.y) / self.sum_by_group(self.weights)
        at_mean, at_zero = (self._sum_losses(self.expand_to_rows(level)) for level in (means, 0 * means))
        references = at_mean + MIN_REFERENCE_RATIO * at_zero
        return np.where(references > 0, references, references.max() or 1.0)

    def sum_by_group(self, values: Array) -> Array:
        """Sum `values`, (…, rows), over the rows of each group."""
        if (ones := self._common_ones) is not None:  # several times faster than `reduceat`
            return (values.reshape(-1, len(ones)) @ ones).reshape(*values.shape[:-1], len(self.sizes))
        return np.add.reduceat(values, self.offsets, axis=-1)

    def expand_to_rows[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Repeat `values`, (…, groups), for each row of each group."""
        return np.repeat(values, self.sizes, axis=-1)

    def find_rows(self, groups: Indices) -> Indices:
        """Return the indices of the rows of `groups`, in that order."""
        sizes = self.sizes[groups]
        return np.repeat(self.offsets[groups] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

    def select_groups(self, groups: Indices) -> GroupObjective:
        """Return the objective of `groups`. A repeated index lets one group descend from several starts."""
        rows = self.find_rows(groups)
        return replace(
            self,
            x=self.x.take(rows, axis=0),
            y=self.y[rows],
            sizes=self.sizes[groups],
            row_weights=None if self.row_weights is None else self.row_weights[rows],
            loss_scales=None if self.loss_scales is None else self.loss_scales[groups],
        )

    def to_least_squares(self) -> GroupObjective:
        """Return the objective with half the squared error as its loss."""
        return self if self.loss == HalfSquared() else replace(self, loss=HalfSquared(), loss_scales=None)

    def predict_rows(self, theta: Array) -> Array:
        """Return the prediction for each row, from the parameters of its group."""
        return self.model.linearize_rows(self.x, self.expand_to_rows(theta), ())[0]

    def compute_losses(self, theta: Array) -> Array:
        """Return the loss of each group, which is infinite outside the model's domain."""
        return self._sum_losses(self.predict_rows(theta))

    def approximate_losses(self, theta: Array, indices: list[int] | None = None) -> QuadraticModel:
        """Return each group's loss, gradient and Gauss–Newton Hessian at `theta`.

        The derivatives are for the parameters at `indices`, by default all of them.
        """
        prediction, jacobian = self.model.linearize_rows(self.x, self.expand_to_rows(theta), indices)
        derivatives, weighted = self.row_objective.compute_row_derivatives(prediction), jacobian
        if not self._has_unit_curvature:
            curvatures = self.row_objective.compute_row_curvatures(prediction)
            if not infer_loss_traits(self.loss).is_squared:
                curvatures = np.fmax(curvatures, MIN_CURVATURE_RATIO * derivatives / (prediction - self.y))
            weighted = jacobian * curvatures
        sums = self._sum_products(np.concatenate([weighted, derivatives[None]]), jacobian)
        losses, gradient, hessian = self._sum_losses(prediction), sums[-1], sums[:-1]
        if not (is_finite := np.isfinite(losses + sums.sum(axis=(0, 1)))).all():
            losses[~is_finite], gradient[:, ~is_finite], hessian[:, :, ~is_finite] = np.inf, 0, 0
        return QuadraticModel(theta.T, losses, gradient.T, hessian.T)

    def _sum_products(self, left: Array, right: Array) -> Array:
        """Return each group's sum of the products of `left`, (m, rows), and `right`, (n, rows), as (m, n, groups)."""
        if (ones := self._common_ones) is not None:
            shape = -1, len(self.sizes), len(ones)
            products = left.reshape(shape).transpose(1, 0, 2) @ right.reshape(shape).transpose(1, 2, 0)
            return products.transpose(1, 2, 0).copy()
        # A few rows of `left` are multiplied at a time, since a large temporary array is slow to allocate.
        count = max(MAX_PRODUCT_SIZE // max(right.size, 1), 1)
        return np.concatenate(
            [self.sum_by_group(left[i : i + count, None] * right) for i in range(0, len(left), count)]
        )

    @property
    def _has_unit_curvature(self) -> bool:
        """Whether every row's loss has a second derivative of 1."""
        return self.row_weights is None and type(self.loss) is HalfSquared

    @cached_property
    def _common_ones(self) -> Array | None:
        """A vector of ones with the length of a group, or None if the groups differ in size."""
        return np.ones(self.sizes[0]) if self.sizes.max() * len(self.sizes) == len(self.y) else None

    def _sum_losses(self, prediction: Array) -> Array:
        """Return each group's loss at `prediction`, (rows,), with inf in place of NaN."""
        return np.fmin(self.sum_by_group(self.row_objective.compute_row_losses(prediction)), np.inf)
