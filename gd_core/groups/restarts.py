"""Initial values for a thorough search of a few groups, ranked by the loss itself on each group's own rows.

Some candidates are common to the groups, and scaled to the whole range of x. Others are local to the rows that a
group's current fit misses, which finds a narrow peak or a sharp step.
"""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.formula.model import FormulaModel
from gd_core.formula.tree import Node, evaluate_tree, list_names, split_terms
from gd_core.groups.initialization import select_starts
from gd_core.groups.objective import GroupObjective
from gd_core.groups.solver import solve_linear_parameters
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.solver.initialization.initial_values import InitialValueSampler

COMMON_START_COUNT, LOCAL_START_COUNT = 16, 8
COMMON_CANDIDATE_COUNT, LOCAL_CANDIDATE_COUNT = 32, 64
SUBSET_SIZE = 32  # each common candidate is the best of this many, by its score at the nodes
CLIPPED_FRACTION = 0.1  # of a group's y at each end, under a robust loss
MAX_EXPONENT = 30  # the typical one; a far larger power would overflow
WINDOW_SIZE = 3  # points of x that set the scale of one candidate
MIN_WINDOW_WIDTH = 1 / 3  # of the mean distance between rows


def select_new_starts(objective: GroupObjective, theta: Array, rng: np.random.Generator) -> Array:
    """Return starts, (parameters, groups, starts), that may lead to a lower minimum than each group's `theta`."""
    least_squares = _approximate_by_least_squares(objective)
    common = select_starts(least_squares, COMMON_CANDIDATE_COUNT, SUBSET_SIZE, rng).theta
    local = _sample_local_candidates(objective, theta, rng)
    return np.dstack(
        [
            _select_lowest(objective, least_squares, candidates, count)
            for candidates, count in ((common, COMMON_START_COUNT), (local, LOCAL_START_COUNT))
        ]
    )


def _approximate_by_least_squares(objective: GroupObjective) -> GroupObjective:
    """Return `objective` with squared error. If its loss is robust, y is winsorized, so that no outlier dominates."""
    if infer_loss_traits(objective.loss).is_squared:
        return objective
    ordered = objective.y[np.lexsort([objective.y, objective.expand_to_rows(objective.offsets)])]
    counts = (CLIPPED_FRACTION * objective.sizes).astype(np.intp)
    limits = ordered[np.array([counts, objective.sizes - 1 - counts]) + objective.offsets]
    return replace(objective.to_least_squares(), y=np.clip(objective.y, *objective.expand_to_rows(limits)))


def _select_lowest(
    objective: GroupObjective, least_squares: GroupObjective, candidates: Array, count: int
) -> Array:
    """Return the `count` of each group's `candidates`, (parameters, groups, candidates), with the lowest loss.

    Their linear parameters are solved for in `least_squares`, and moved into the bounds.
    """
    groups = np.repeat(np.arange(candidates.shape[1]), candidates.shape[2])
    theta, linear = candidates.reshape(len(candidates), -1), objective.unbounded_model.linear_indices
    theta = solve_linear_parameters(least_squares.select_groups(groups), theta, linear)
    theta = objective.model.bounds.project(theta)
    losses = objective.select_groups(groups).compute_losses(theta)
    order = losses.reshape(candidates.shape[1:]).argsort(axis=1)
    return np.take_along_axis(theta.reshape(candidates.shape), order[None, :, :count], axis=2)


def _sample_local_candidates(objective: GroupObjective, theta: Array, rng: np.random.Generator) -> Array:
    """Return copies of `theta`, (parameters, groups, candidates), each with one term resampled around a misfit row."""
    model, count = objective.unbounded_model, LOCAL_CANDIDATE_COUNT
    groups = np.repeat(np.arange(len(objective.sizes)), count)
    sampled = _sample_in_windows(objective, groups, _sample_misfit_rows(objective, theta, count), rng)
    terms = _list_nonlinear_terms(model)
    is_resampled = terms[rng.integers(len(terms), size=len(groups))].T
    candidates = objective.model.bounds.project(np.where(is_resampled, sampled, theta[:, groups]))
    candidates[model.linear_indices] = 0  # a huge value would cancel in their solution
    return candidates.reshape(*theta.shape, -1)


def _sample_misfit_rows(objective: GroupObjective, theta: Array, count: int) -> Indices:
    """Return `count` row indices for each group in turn, in proportion to their losses at `theta`."""
    losses = objective.row_objective.compute_row_losses(objective.predict_rows(theta))
    fractions = losses / objective.expand_to_rows(objective.sum_by_group(losses))
    # A group whose loss is 0 or infinite has NaN fractions, and is sampled uniformly.
    is_valid = objective.expand_to_rows(objective.sum_by_group(fractions) > 0.5)
    fractions = np.where(is_valid, fractions, objective.expand_to_rows(1 / objective.sizes))
    return np.searchsorted(np.cumsum(fractions), (np.arange(len(objective.sizes) * count) + 0.5) / count)


def _sample_in_windows(
    objective: GroupObjective, groups: Indices, centers: Indices, rng: np.random.Generator
) -> Array:
    """Return a candidate for each entry of `groups`, scaled to a window of x around its row in `centers`.

    A window is a few random rows of the group, contracted toward the center. For n rows, its width is from about
    1/√n of their range down to `MIN_WINDOW_WIDTH`.
    """
    model, sizes = objective.unbounded_model, objective.sizes[groups, None]
    rows = objective.offsets[groups, None] + rng.integers(sizes, size=(len(groups), WINDOW_SIZE))
    rows[:, 0] = centers
    widths = (MIN_WINDOW_WIDTH / sizes) ** rng.uniform(0.5, 1, sizes.shape)
    sampler = _WindowSampler(model, objective.x[rows[0]], len(groups), rng)
    for name, column in model.inputs.items():  # each candidate has its own rows
        x = objective.x[rows, column]
        sampler.values[name] = x[:, :1] + widths * (x - x[:, :1])
    sampler.sample_at_scale(model.tree, np.abs(objective.y[rows]).mean(axis=1, keepdims=True))
    return sampler.theta


class _WindowSampler(InitialValueSampler):
    """A sampler whose powers also vary within a narrow window of x, as in a steep Hill curve."""

    def sample_power(self, base: Node, exponent: Node, scale: Array | float) -> None:
        """Sample as the parent does, but with an exponent that changes the power of `base` within the window."""
        if self.has_input(base) and not self.has_input(exponent) and self.has_unassigned_parameter(exponent):
            self.sample_at_scale(base, 1.0)
            values = np.log(np.abs(evaluate_tree(base, self.values)))
            self.sample_at_scale(exponent, np.fmin(2 / np.ptp(values, axis=-1, keepdims=True), MAX_EXPONENT))
        super().sample_power(base, exponent, scale)


def _list_nonlinear_terms(model: FormulaModel) -> Mask:
    """Return which nonlinear parameters occur in each term of `model` that has any: (terms, parameters)."""
    nonlinear = {name for index, name in enumerate(model.names) if index not in model.linear_indices}
    term_names = [nonlinear.intersection(list_names(term)) for _, term in split_terms(model.tree)]
    return np.array([[name in names for name in model.names] for names in term_names if names])
