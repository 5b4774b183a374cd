"""The arithmetic of one descent step, from each row's error to the gradient, and the loss around the step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gd_core.analysis.studies import StepDetails, compute_step_details
from gd_core.analysis.surface import SURFACE_ROW_COUNT
from gd_core.arrays import Array, Indices
from gd_core.numerics.sampling import sample_rows
from gd_core.objective import MeanLoss
from gd_core.problem.data_problem import Problem
from gd_core.results.fit_result import Fit
from gd_core.solver.defaults import select_initial_problem
from gd_core.solver.runs import Run

SLICE_POINT_COUNT = 81
MAP_GRID_SIZE = 51  # odd, so that the current point is on the grid
MAP_HALF_EXTENTS = (2.1, 1.5)  # in step lengths
# As a fraction of the start box. In a smaller window, differences of the loss are rounding error.
MIN_WINDOW_FRACTION = 1e-5


class RowTerms(NamedTuple):
    """The terms that some rows add to the loss and its gradient. The last axis of each array indexes the rows."""

    x: Array  # (inputs, rows), as the model takes them
    y: Array
    prediction: Array  # a probability, if y is binary
    error: Array  # prediction − y, divided by the row's relative sigma if it has one
    loss: Array  # including the row's weight
    loss_derivative: Array  # with respect to the model's output, which is the logit if y is binary
    jacobian: Array  # (parameters, rows): the derivative of the model's output
    gradient: Array  # (parameters, rows): loss_derivative × jacobian
    weight: Array | None  # with a mean of 1 over the dataset


@dataclass(frozen=True, eq=False)
class StepDerivation:
    """The loss that one step descends, and the parameters before and after it, in solver coordinates."""

    problem: Problem  # on a sample, if the descent of a large dataset begins on one
    objective: MeanLoss  # on the rows of the step
    batch_indices: Indices | None  # None if the step uses every row of `problem`
    theta: Array  # (parameters,)
    next_theta: Array
    details: StepDetails | None  # None for a refinement step, or if the run has no steps

    @property
    def row_count(self) -> int:
        """The number of rows that the step uses."""
        return len(self.objective.y)

    @cached_property
    def _fast_objective(self) -> MeanLoss:
        """`objective`, evaluated from the data's moments where they determine it."""
        return self.problem.objective if self.batch_indices is None else self.objective

    @cached_property
    def _unpenalized_objective(self) -> MeanLoss:
        """The objective on the rows of the step, without the L2 penalty."""
        return replace(self._fast_objective, penalty=None)

    @cached_property
    def mean_loss(self) -> float:
        """The mean of the rows' losses, without the penalty."""
        return float(self._unpenalized_objective.value(self.theta[:, None])[0])

    @cached_property
    def mean_gradient(self) -> Array:
        """The mean of the rows' gradients, without the penalty: (parameters,)."""
        return self._unpenalized_objective.gradient(self.theta[:, None])[:, 0]

    @cached_property
    def loss(self) -> float:
        """The loss on the rows of the step, with the penalty."""
        return float(self._fast_objective.value(self.theta[:, None])[0])

    @cached_property
    def gradient(self) -> Array:
        """The gradient of `loss`: (parameters,)."""
        return self._fast_objective.gradient(self.theta[:, None])[:, 0]

    @property
    def penalty(self) -> float:
        """The penalty's term in `loss`."""
        return self.loss - self.mean_loss

    @property
    def penalty_gradient(self) -> Array:
        """The penalty's term in `gradient`."""
        return self.gradient - self.mean_gradient

    @property
    def step_length(self) -> float:
        """The Euclidean distance from `theta` to `next_theta`."""
        return float(np.linalg.norm(self.next_theta - self.theta))

    @property
    def is_plain_update(self) -> bool:
        """Whether `next_theta` is `theta` − rate × direction. It is not if the step ends at a bound."""
        if self.details is None:
            return False
        update = self.details.rate * self.details.direction
        tolerance = 1e-6 * np.abs(update).max() + 1e-9 * np.abs(self.theta).max()
        return bool(np.abs(self.theta - update - self.next_theta).max() <= tolerance)

    @property
    def is_loss_sampled(self) -> bool:
        """Whether `compute_loss` approximates the loss from a sample of the rows."""
        return len(self._fast_objective.y) > SURFACE_ROW_COUNT

    def compute_row_terms(self, row_count: int) -> RowTerms:
        """Return the terms of the first `row_count` rows of the step."""
        objective = self.objective.select_rows(slice(row_count))
        x, y = objective.x, objective.y
        with np.errstate(all="ignore"):
            output, jacobian = objective.model.derivative(x, self.theta[:, None])
            prediction = objective.loss.apply_inverse_link(output)
            loss, loss_derivative = (
                objective.compute_row_losses(output),
                objective.compute_row_derivatives(output),
            )
        jacobian = jacobian.reshape(len(self.theta), len(x))
        return RowTerms(
            (x[:, :-1] if self.problem.space.feature_scaler else x).T,
            y[:, 0],
            prediction[:, 0],
            objective.compute_residuals(prediction)[:, 0],
            loss[:, 0],
            loss_derivative[:, 0],
            jacobian,
            loss_derivative[:, 0] * jacobian,
            None if objective.row_weights is None else objective.row_weights[:, 0],
        )

    def compute_loss(self, axes: tuple[int, ...], offsets: Array) -> Array:
        """Return the loss where the parameters `axes` differ from `theta` by `offsets`, (axes, ...).

        With many rows it is a sample's loss, plus the affine term that makes its value and gradient exact at
        `theta`. A loss that is not finite is NaN.
        """
        objective, origin = self._fast_objective, self.theta[:, None]
        displacement = np.zeros((len(origin), offsets[0].size))
        displacement[list(axes)] = offsets.reshape(len(axes), -1)
        correction: Array | float = 0.0
        with np.errstate(all="ignore"):
            if self.is_loss_sampled:
                objective = objective.select_rows(sample_rows(len(objective.y), SURFACE_ROW_COUNT))
                gradient_error = self.gradient - objective.gradient(origin)[:, 0]
                correction = self.loss - objective.value(origin) + gradient_error @ displacement
            loss = objective.value(origin + displacement) + correction
        return np.where(np.isfinite(loss), loss, np.nan).reshape(offsets.shape[1:])

    def compute_slice(self, axis: int) -> tuple[Array, Array]:
        """Return offsets from `theta` along the parameter `axis`, and the loss at each.

        They cover the step, and extend downhill to where the loss regains its current value.
        """
        width = float(np.ptp(self.problem.start_box[axis]))
        change = self.next_theta[axis] - self.theta[axis]
        distances = np.geomspace(MIN_WINDOW_FRACTION * width, 2 * max(width, abs(change)), 120)
        trials = distances * (1 if self.gradient[axis] < 0 else -1)
        is_lower = self.compute_loss((axis,), trials[None]) < self.loss
        far_offset = trials[-1 if is_lower.all() else is_lower.argmin()]
        low, high = min(0, change, far_offset), max(0, change, far_offset)
        margin = 0.2 * (high - low)
        offsets = np.linspace(low - margin, high + margin, SLICE_POINT_COUNT)
        return offsets, self.compute_loss((axis,), offsets[None])

    def compute_map(self, axes: tuple[int, ...]) -> tuple[Array, Array]:
        """Return a grid of offsets from `theta` along the two parameters `axes`, and the loss at each.

        The offsets have shape (2, size, size), and the first varies along each row. They cover the step.
        """
        step_length = np.linalg.norm((self.next_theta - self.theta)[list(axes)])
        min_length = MIN_WINDOW_FRACTION * np.ptp(self.problem.start_box[list(axes)], axis=1).min()
        ticks = np.linspace(-1, 1, MAP_GRID_SIZE) * max(step_length, min_length)
        offsets = np.array(np.meshgrid(*(ticks * extent for extent in MAP_HALF_EXTENTS)))
        return offsets, self.compute_loss(axes, offsets)


def derive_step(fit: Fit, run: Run, step: int) -> StepDerivation:
    """Return the derivation of the update from iterate `step` of `run`.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the solver's settings.
    run : Run
        One of `fit.runs`.
    step : int
        The number of steps already taken, from 0 to `run.steps`.

    Returns
    -------
    StepDerivation
    """
    problem, details, batch_indices = fit.problem, None, None
    if step < (run.steps if run.refinement_start_step is None else run.refinement_start_step):
        problem, details = select_initial_problem(problem, fit.options), compute_step_details(fit, run, step)
        if details.batch_indices is not None:
            batch_indices = np.arange(len(problem.y))[details.batch_indices]
    objective = problem.full_objective
    return StepDerivation(
        problem,
        objective if batch_indices is None else objective.select_rows(batch_indices),
        batch_indices,
        run.scaled_iterates[:, step],
        run.scaled_iterates[:, min(step + 1, run.steps)],
        details,
    )
