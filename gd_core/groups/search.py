"""The search for each group's lowest minimum, independently or with shared parameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.descent import Progress
from gd_core.groups.acceptance import find_doubtful_groups
from gd_core.groups.initialization import select_starts
from gd_core.groups.objective import GroupObjective
from gd_core.groups.restarts import select_new_starts
from gd_core.groups.solver import (
    LONG_STEP_COUNT,
    GroupDescent,
    descend_from_starts,
    descend_groups,
    solve_linear_parameters,
)
from gd_core.groups.symmetry import iter_exchanged_forms
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.robust_statistics import estimate_error_scale
from gd_core.solver.initialization.multistart import MAX_SIMPLE_PARAMETER_COUNT
from gd_core.solver.nonsmooth_losses import SmoothedLoss
from gd_core.tolerances import SEARCH_LOSS_TOLERANCE

CANDIDATE_COUNT = 64  # from which one start is chosen
FIRST_STEP_COUNT, SHORT_STEP_COUNT = 11, 14
RESTART_COUNT = 6  # new starts of a group
MAX_RESTART_ROWS = 400_000  # limits those starts times the rows of all groups
MAX_ROUND_COUNT = 4  # of the thorough search
MIN_ROUND_GAIN = 1e-3  # the fraction by which a round must lower a group's loss, to count as progress
BATCH_ROW_COUNT = 4000  # rows of the groups that are searched thoroughly at once, which limits memory
SHARED_START_QUANTILES = (0.5, 0.25, 0.75, 0, 1)  # of the independent estimates of the shared parameters
MAX_ALTERNATION_COUNT, JOINT_STEP_COUNT = 3, 40
SMOOTHING_WIDTHS = 10.0 ** -np.arange(1, 7)  # of a nonsmooth loss, as fractions of the residual scale


class GroupMinima(NamedTuple):
    """The result of a search in each group."""

    theta: Array  # (parameters, groups)
    losses: Array  # (groups,); infinite if no parameters gave a finite loss
    magnitudes: Array  # like `theta`: typical sizes of the nonlinear parameters
    is_doubtful: Mask  # (groups,): whether a thorough search may find a lower minimum


def search_least_squares(objective: GroupObjective, rng: np.random.Generator) -> GroupMinima:
    """Descend from each group's best candidate, and from a few more starts if that minimum is doubtful."""
    starts = select_starts(objective, 1, CANDIDATE_COUNT, rng)
    end = descend_groups(objective, starts.theta[:, :, 0], FIRST_STEP_COUNT, uses_projection=False)
    minima = GroupMinima(
        end.theta, end.losses, starts.magnitudes, find_doubtful_groups(objective, end, is_multistart=False)
    )
    if (groups := np.flatnonzero(minima.is_doubtful)).size:
        doubtful = objective.select_groups(groups)
        end = restart_groups(doubtful, minima.theta[:, groups], rng)
        minima.theta[:, groups], minima.losses[groups] = end.theta, end.losses
        minima.is_doubtful[groups] = find_doubtful_groups(doubtful, end, is_multistart=True)
    return minima


def search_thoroughly(
    objective: GroupObjective,
    minima: GroupMinima,
    groups: Indices,
    rng: np.random.Generator,
    progress: Progress | None,
) -> None:
    """Replace the points and the losses of `groups` in `minima` by the lowest that rounds of new starts reach.

    A group's search ends at a trusted minimum, or after a round without progress: two, unless the formula is simple.
    """
    max_stalled_count = 1 if objective.nonlinear_count <= MAX_SIMPLE_PARAMETER_COUNT else 2
    batch_indices = np.cumsum(objective.sizes[groups]) // BATCH_ROW_COUNT
    stalled_counts = np.zeros(len(objective.sizes))
    for batch_index in np.unique(batch_indices):
        active = groups[batch_indices == batch_index]
        for _ in range(MAX_ROUND_COUNT):
            if progress:
                progress(batch_index / (batch_indices[-1] + 1))
            batch, theta = objective.select_groups(active), minima.theta[:, active]
            end = descend_from_starts(batch, np.dstack([theta, select_new_starts(batch, theta, rng)]))
            has_improved = end.losses < (1 - MIN_ROUND_GAIN) * minima.losses[active]
            stalled_counts[active] = np.where(has_improved, 0, stalled_counts[active] + 1)
            minima.theta[:, active], minima.losses[active] = end.theta, end.losses
            is_doubtful = find_doubtful_groups(batch, end, is_multistart=True)
            if not (active := active[is_doubtful & (stalled_counts[active] < max_stalled_count)]).size:
                break


def restart_groups(objective: GroupObjective, theta: Array, rng: np.random.Generator) -> GroupDescent:
    """Return each group's lowest minimum among the descents from `theta` and from several new starts."""
    start_count = int(np.clip(MAX_RESTART_ROWS // len(objective.y), 1, RESTART_COUNT))
    new_starts = select_starts(objective, start_count, CANDIDATE_COUNT, rng).theta
    improved = [_improve_linear_parameters(objective, start) for start in np.unstack(new_starts, axis=2)]
    return descend_from_starts(objective, np.dstack([theta, *improved]))


def search_shared(
    objective: GroupObjective,
    theta: Array,
    shared: Sequence[int],
    rng: np.random.Generator,
    progress: Progress | None,
) -> Array:
    """Return the lowest minimum found with equal parameters at `shared`, given the independent minima `theta`."""
    indices = list(shared)
    results = []
    for form in (theta, *iter_exchanged_forms(objective, theta, indices)):
        quantiles = np.quantile(form[indices], SHARED_START_QUANTILES, axis=1, method="nearest")
        for values in np.unique(quantiles, axis=0):
            start = _fit_own_parameters(objective, form, indices, values, None)
            results.append(descend_groups(objective, start, SHORT_STEP_COUNT, shared))
    best = min(results, key=lambda result: result.losses.sum())
    for count in range(MAX_ALTERNATION_COUNT):
        if progress:
            progress(count / MAX_ALTERNATION_COUNT)
        previous_loss = best.losses.sum()
        start = _fit_own_parameters(objective, best.theta, indices, best.theta[indices, 0], rng)
        best = descend_groups(objective, start, JOINT_STEP_COUNT, shared)
        if not best.losses.sum() < previous_loss * (1 - SEARCH_LOSS_TOLERANCE):
            break
    return descend_jointly(objective, best.theta, shared)


def descend_jointly(objective: GroupObjective, theta: Array, shared: Sequence[int]) -> Array:
    """Return the end of a joint descent from `theta`, with each group's own parameters then refitted by themselves."""
    theta, indices = descend_groups(objective, theta, JOINT_STEP_COUNT, shared).theta, list(shared)
    return _fit_own_parameters(objective, theta, indices, theta[indices, 0], None)


def _fit_own_parameters(
    objective: GroupObjective, theta: Array, shared: list[int], values: Array, rng: np.random.Generator | None
) -> Array:
    """Return `theta` with `values` at the indices `shared`, and each group's other parameters refitted.

    The descent starts from `theta`, and also from new starts if there is an `rng`.
    """
    theta, is_own = theta.copy(), ~np.isin(np.arange(len(theta)), shared)
    theta[shared] = values[:, None]
    if is_own.any():
        constants = {
            objective.model.names[index]: float(value) for index, value in zip(shared, values, strict=True)
        }
        reduced = replace(objective, model=objective.model.with_fixed_values(constants))
        start = _improve_linear_parameters(reduced, theta[is_own])
        theta[is_own] = (
            restart_groups(reduced, start, rng) if rng else descend_groups(reduced, start, SHORT_STEP_COUNT)
        ).theta
    return theta


def _improve_linear_parameters(objective: GroupObjective, theta: Array) -> Array:
    """Return `theta` with least-squares linear parameters in the groups whose robust loss they lower.

    A descent solves for them only under squared error. Otherwise it is too slow to correct a wrong order of magnitude.
    """
    if infer_loss_traits(objective.loss).is_squared:
        return theta
    linear, start = objective.model.linear_indices, theta.copy()
    start[linear] = 0  # a huge value would cancel in the solution
    solved = solve_linear_parameters(objective.to_least_squares(), start, linear)
    return np.where(objective.compute_losses(solved) < objective.compute_losses(theta), solved, theta)


def estimate_residual_scales(objective: GroupObjective, theta: Array, is_pooled: bool) -> Array:
    """Return a robust standard deviation of the residuals at `theta` for each group, or one for all of them."""
    residuals = objective.row_objective.compute_residuals(objective.predict_rows(theta))
    if is_pooled:
        return np.full(len(objective.sizes), estimate_error_scale(residuals, objective.y))
    parts = (np.split(values, objective.offsets[1:]) for values in (residuals, objective.y))
    return np.array(list(map(estimate_error_scale, *parts, strict=True)))


def descend_smoothed(
    objective: GroupObjective, theta: Array, shared: Sequence[int]
) -> tuple[GroupObjective, Array]:
    """Minimize a smoothed loss of shrinking width from `theta`. Return its last objective, and the minimum.

    `objective` has a `SmoothedLoss`, whose `loss_scales` are the initial widths.
    """
    assert isinstance(objective.loss, SmoothedLoss)
    assert objective.loss_scales is not None
    for scales in SMOOTHING_WIDTHS[:, None] * objective.loss_scales:
        objective = replace(objective, loss_scales=scales)
        theta = _alternate_descents(objective, theta, list(shared))
    return objective, theta


def _alternate_descents(objective: GroupObjective, theta: Array, shared: list[int]) -> Array:
    """Return the end of joint descents from `theta`, each followed by a descent in every group's own parameters.

    Joint steps have one damping, so a single group near a kink of the loss shortens the steps of all.
    """
    if not shared:
        return descend_groups(objective, theta, LONG_STEP_COUNT).theta
    for _ in range(MAX_ALTERNATION_COUNT):
        end = descend_groups(objective, theta, LONG_STEP_COUNT, shared)
        theta = _fit_own_parameters(objective, end.theta, shared, end.theta[shared, 0], None)
        if end.is_settled.all():
            break
    return theta
