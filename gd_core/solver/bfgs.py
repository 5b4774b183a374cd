"""BFGS with a weak Wolfe line search, for a costly function or a minimum at a non-differentiable point.

The Hessian estimate grows without bound across a discontinuity of the gradient, so the steps follow the
discontinuity to its minimum. Newton's method uses the curvature of one side only, and stalls on reaching it.
"""

from typing import Any, NamedTuple

import numpy as np

from gd_core.arrays import Array, apply_matrices
from gd_core.descent import Progress
from gd_core.objective import Objective

MIN_DECREASE_FRACTION = 1e-4  # of the predicted decrease, which a step must achieve
MAX_TRIALS = 40  # of one line search
MAX_EVALUATIONS = 1000
START_OFFSET = 1e-4  # at a non-differentiable point, a one-sided gradient may not give a descent direction
MAX_FIRST_STEP = 0.01


class BfgsSettings(NamedTuple):
    """How exact each line search is, and where a run ends."""

    wolfe_fraction: float  # of the initial directional derivative; a step that ends steeper is too short
    min_step: float  # a run ends at a shorter step
    scales_up: bool = False  # whether an inverse Hessian that is too small is scaled up


NONSMOOTH_SETTINGS = BfgsSettings(wolfe_fraction=0.5, min_step=1e-12)
# A forward difference resolves little more than `min_step`.
SMOOTH_SETTINGS = BfgsSettings(wolfe_fraction=0.9, min_step=1e-7, scales_up=True)


def run_bfgs(
    objective: Objective,
    starts: Array,
    unit_offsets: Array,
    loss_scale: float,
    progress: Progress | None,
    settings: BfgsSettings = NONSMOOTH_SETTINGS,
) -> list[Array]:
    """Return, for each column of `starts`, the iterates that lowered its loss: (parameters, steps + 1).

    `unit_offsets`, (runs, parameters, parameters), has the axes of well-scaled coordinates as its rows, and the
    curvature along them is about `loss_scale`. Each pass of the loop evaluates one trial step of every active run,
    so a long line search does not hold up the others.
    """
    size, run_count = starts.shape
    paths, lowest_loss = [[start] for start in starts.T], objective.value(starts)
    theta = starts + START_OFFSET * (np.random.default_rng(0).normal(size=(size,)) @ unit_offsets).T
    loss, gradient = (
        objective.value(objective.bounds.project(theta)),
        _compute_gradient(objective, theta, unit_offsets),
    )
    initial_scale = np.minimum(1 / loss_scale, MAX_FIRST_STEP / np.linalg.norm(gradient, axis=0))
    inverse_hessian = np.eye(size) * initial_scale[:, None, None]
    rate, low, high = np.ones(run_count), np.zeros(run_count), np.full(run_count, np.inf)
    trial_count, active = np.zeros(run_count, dtype=int), np.arange(run_count)
    is_running = np.isfinite(loss) & np.isfinite(initial_scale)

    for evaluation in range(MAX_EVALUATIONS):
        if not is_running.all():
            arrays: list[Any] = [theta, gradient, loss, rate, low, high, trial_count, active]
            theta, gradient, loss, rate, low, high, trial_count, active = (
                values[..., is_running] for values in arrays
            )
            inverse_hessian, unit_offsets = inverse_hessian[is_running], unit_offsets[is_running]
        if not active.size:
            break
        step = -rate * apply_matrices(inverse_hessian, gradient)
        trial = theta + apply_matrices(unit_offsets.mT, step)
        trial_loss, slope = (
            objective.value(objective.bounds.project(trial)),
            np.vecdot(step, gradient, axis=0),
        )
        is_lower, trial_gradient = trial_loss < loss + MIN_DECREASE_FRACTION * slope, gradient.copy()
        if is_lower.any():
            trial_gradient[:, is_lower] = _compute_gradient(
                objective, trial[:, is_lower], unit_offsets[is_lower]
            )
        is_too_short = is_lower & (np.vecdot(step, trial_gradient, axis=0) < settings.wolfe_fraction * slope)
        is_accepted = is_lower & ~is_too_short

        low = np.where(is_too_short, rate, low) * ~is_accepted
        high = np.where(is_accepted, np.inf, np.where(is_lower, high, rate))
        next_rate = np.where(high < np.inf, (low + high) / 2, 4 * rate)
        rate = np.where(is_accepted, 1, next_rate)
        trial_count = (trial_count + 1) * ~is_accepted
        if is_accepted.any():
            updated = _update_inverse(inverse_hessian, step, trial_gradient - gradient, settings.scales_up)
            np.copyto(inverse_hessian, updated, where=is_accepted[:, None, None])
            theta, gradient = (
                np.where(is_accepted, trial, theta),
                np.where(is_accepted, trial_gradient, gradient),
            )
            loss = np.where(is_accepted, trial_loss, loss)
            for column, run in enumerate(active):
                if is_accepted[column] and -np.inf < loss[column] < lowest_loss[run]:
                    paths[run].append(theta[:, column])
                    lowest_loss[run] = loss[column]

        is_moving = is_too_short | (np.vecdot(step, step, axis=0) > settings.min_step**2)
        is_running = is_moving & (trial_count < MAX_TRIALS)
        if progress:
            progress(evaluation / MAX_EVALUATIONS)
    return [objective.bounds.project(np.array(path).T) for path in paths]


def _compute_gradient(objective: Objective, theta: Array, unit_offsets: Array) -> Array:
    """Return the gradient of the loss at `theta` clipped to the bounds, in the scaled coordinates.

    The rows of each run's matrix in `unit_offsets` are the axes of those coordinates.
    """
    if not objective.bounds:
        return apply_matrices(unit_offsets, objective.gradient(theta))
    point = objective.bounds.project(theta)
    return apply_matrices(unit_offsets, np.where(point == theta, objective.gradient(point), 0))


def _update_inverse(inverse_hessian: Array, step: Array, gradient_change: Array, scales_up: bool) -> Array:
    """Return the BFGS update of each run's `inverse_hessian`, which maps `gradient_change` to `step`.

    The update is slow to correct an estimate that is too small, so with `scales_up` it is first scaled as a whole.
    """
    curvature = np.vecdot(step, gradient_change, axis=0)
    if scales_up:
        predicted = np.vecdot(gradient_change, apply_matrices(inverse_hessian, gradient_change), axis=0)
        inverse_hessian = inverse_hessian * np.maximum(curvature / predicted, 1)[:, None, None]
    scaled_step = (step / curvature).T[:, :, None]
    projection = np.eye(len(step)) - scaled_step * gradient_change.T[:, None, :]
    return projection @ inverse_hessian @ projection.mT + scaled_step * step.T[:, None, :]
