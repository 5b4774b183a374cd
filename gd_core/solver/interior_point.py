"""Primal-dual interior-point refinement for a loss that is not differentiable at zero error.

It minimizes a smoothed loss, and follows the minimum as the smoothing width shrinks. The dual variables
estimate each row's loss derivative at the minimum. A Newton step whose curvature uses them anticipates which
rows will reach zero error, and so needs a quarter as many steps.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gd_core.arrays import Array, Mask, Rows
from gd_core.bounds import Bounds
from gd_core.curvature import SecondOrderObjective
from gd_core.descent import DescentState, Progress, SolverConfig, StepContext, descend
from gd_core.models import Line
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.data_problem import Problem
from gd_core.schedules import SCHEDULES
from gd_core.second_order import GaussNewton
from gd_core.solver import defaults, nonsmooth_losses

# Successive smoothing widths, as fractions of the target scale.
SMOOTHING_WIDTHS = 10.0 ** -np.arange(1, 12)
MAX_STEPS_PER_WIDTH = 40  # about 3 are typical
# A run has converged once a step lowers the loss by less than this fraction of one row's smoothing error.
MIN_STEP_GAIN = 1e-4
MIN_WIDTH_TO_ROUNDING_RATIO = 1000  # at a smaller width, rounding error misleads the line search


@dataclass(frozen=True, eq=False)
class PrimalDualLoss(nonsmooth_losses.SmoothedLoss):
    """A smoothed loss whose curvature is the primal-dual one, computed from `dual_variables`."""

    # Estimated derivatives of the smoothed absolute value, in [−1, 1]: (rows, runs).
    dual_variables: Array = field(kw_only=True)

    def compute_abs_curvature(self, error: Array) -> Array:
        """Return the second derivative of the smoothed absolute value at `error`, in its primal-dual form."""
        length = np.sqrt(error**2 + self.c**2)
        return (1 - self.dual_variables * error / length) / (length + self.c)

    def update_dual_variables(self, error: Array, new_error: Array) -> Self:
        """Return a copy with the dual variables updated for a Newton step from `error` to `new_error`."""
        predicted = self.compute_abs_derivative(error) + self.compute_abs_curvature(error) * (
            new_error - error
        )
        return replace(self, dual_variables=np.clip(predicted, -1, 1))


class UndampedGaussNewton(GaussNewton):
    """Gauss–Newton with negligible damping, which accepts every step.

    It is meant for a point next to the minimum, or for a line search, which shortens a step without changing its
    direction. On a convex problem that converges sooner than damping.
    """

    damping_bounds = (1e-14, 1e-14)

    def accept_step(self, context: StepContext, step: Array, loss: Array) -> Mask:
        """Accept every run's step without evaluating it."""
        return np.ones(len(loss), dtype=bool)


class PrimalDualObjective(ChunkedObjective):
    """An objective that subsets the dual variables of its loss along with the rows."""

    loss: PrimalDualLoss

    def select_rows(self, rows: Rows) -> Self:
        """Return the same objective on the subset `rows` of the data and of the dual variables."""
        return replace(
            super().select_rows(rows), loss=replace(self.loss, dual_variables=self.loss.dual_variables[rows])
        )


def solve_interior_point(problem: Problem, starts: Array, progress: Progress | None) -> Array:
    """Minimize a nonsmooth loss, such as absolute error, by Newton steps on ever less smoothed versions of it.

    Return the iterates from each column of `starts`: (parameters, steps + 1, runs).
    """
    objective, theta, path = problem.objective, starts, [starts]
    optimizer, schedule = defaults.select_refinement_optimizer(problem), SCHEDULES["constant"]
    widths = np.maximum(SMOOTHING_WIDTHS, problem.scales.relative_rounding / 100) * problem.target_scale
    # The minimum is global, so continue only the best run. Skipping every other width cannot lose it.
    if problem.is_convex:
        widths = widths[::2]
        theta = starts[:, [objective.value(starts).argmin()]]
        optimizer = defaults.adapt_to_constraints(UndampedGaussNewton(), problem)
        schedule = SCHEDULES["line-search"]
    optimizer_state = optimizer.init(theta)

    error = objective.compute_residuals(objective.model.predict(objective.x, theta))
    duals = np.zeros_like(error)
    origin: Array | None = None  # if set, theta is the offset from it
    for width_index, width in enumerate(widths):
        if width_index and origin is None and _is_near_rounding_error(problem, theta, width):
            origin, theta = theta, np.zeros_like(theta)
            objective = _shift_origin(objective, origin)
        loss = PrimalDualLoss(width, objective.loss, dual_variables=duals.copy())
        # The dual variables affect only the curvature, so one objective caches the values for all the steps.
        smoothed = PrimalDualObjective.from_objective(replace(objective, loss=loss))
        value = smoothed.value(theta)
        row_smoothing_error = width * problem.scales.derivative / len(error)
        is_intermediate = problem.is_convex and width > widths[-1]
        is_active = np.ones(theta.shape[1], dtype=bool)  # the runs that have not converged at this width
        for _ in range(MAX_STEPS_PER_WIDTH):
            loss = replace(loss, dual_variables=duals[:, is_active])
            step_optimizer = replace(optimizer, curvature_objective=replace(smoothed, loss=loss))
            config = SolverConfig(step_optimizer, schedule, rate=1.0, steps=1)
            state = DescentState(theta, optimizer_state).select_runs(is_active)
            _, (new_theta, new_state, rate) = descend([smoothed], config, state, range(1))
            new_value = smoothed.value(new_theta)
            new_error = objective.compute_residuals(objective.model.predict(objective.x, new_theta))
            decrease = (value[is_active] - new_value - 4 * np.spacing(new_value)) / row_smoothing_error

            duals[:, is_active] = loss.update_dual_variables(error[:, is_active], new_error).dual_variables
            theta = theta.copy()
            theta[:, is_active], value[is_active], error[:, is_active] = new_theta, new_value, new_error
            for name, values in new_state.items():
                optimizer_state[name][..., is_active] = values
            path.append(theta if origin is None else problem.objective.bounds.project(origin + theta))
            if progress:
                progress(width_index / len(widths))

            # Intermediate widths need only a loose tolerance, unless the line search shortened the step: a
            # short step gives a small decrease even far from the minimum.
            threshold = np.where(is_intermediate & (rate >= 0.5), problem.parameter_count, MIN_STEP_GAIN)
            is_rejected = (new_theta == state.theta).all(axis=0) & (
                new_state["damping"] < optimizer.damping_bounds[1]
            )
            is_active[is_active] = (decrease > threshold) | is_rejected
            if not is_active.any():
                break
    return np.stack(np.broadcast_arrays(*path), axis=1)


def _is_near_rounding_error(problem: Problem, theta: Array, width: float) -> bool:
    """Return whether rounding in the predictions at `theta` disturbs steps at `width`, and a new origin can help."""
    if not problem.is_convex or problem.objective.penalty is not None:
        return False
    rounding = problem.rounding.estimate_prediction_error(theta)[0] * problem.scales.error
    return bool(width < MIN_WIDTH_TO_ROUNDING_RATIO * rounding)


def _shift_origin(objective: SecondOrderObjective, origin: Array) -> SecondOrderObjective:
    """Return the linear, unpenalized `objective` as a function of the offset from `origin`, (parameters, 1).

    Large terms then cancel once, in the new y, and not with a different rounding error at each step.
    """
    design, target = objective.linearize()
    bounds = Bounds(objective.bounds.lower - origin, objective.bounds.upper - origin)
    return replace(objective, model=Line(), x=design, y=target - design @ origin, bounds=bounds)
