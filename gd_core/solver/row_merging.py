"""Least-absolute-error regression on many rows, through a smaller problem with the same minimum.

A row that stays on one side of the fit contributes a linear term, so all such rows on a side can be replaced by their
mean (Portnoy and Koenker, 1997). By Jensen's inequality, that never raises a convex loss. So a minimum of the smaller
problem at which the loss is unchanged is a minimum of the full problem.
"""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.descent import Progress
from gd_core.numerics.sampling import SAMPLE_SIZE, SUBSAMPLE_DIVISOR
from gd_core.objective import MeanLoss
from gd_core.problem.data_problem import Problem
from gd_core.solver.interior_point import solve_interior_point

# Rows that are kept, as a multiple of the fraction that the error of a sample's fit typically moves across the fit.
KEPT_FRACTION_FACTOR = 3
MAX_KEPT_FRACTION = 0.5  # merging saves little above this
# A row with a higher leverage is always kept: a sample may miss its whole category, so its residual is no guide.
MAX_MERGED_LEVERAGE = 0.01
MAX_ATTEMPT_COUNT = 6
MIN_MERGED_ROW_COUNT = 10_000  # with fewer, the overhead of each step dominates


def can_merge_rows(problem: Problem) -> bool:
    """Return whether `problem` is large, convex and linear in its rows of x, which a formula need not be."""
    return problem.is_convex and problem.model.is_linear_predictor and len(problem.y) >= MIN_MERGED_ROW_COUNT


def find_minimum_by_merging(problem: Problem, start: Array, progress: Progress | None) -> Array | None:
    """Return the minimum of the convex, nonsmooth `problem`, (parameters, 1), or None if merging does not find it.

    `start` is the minimum on a sample of about `SAMPLE_SIZE` rows. A very large dataset is first solved on a larger
    sample, since a more accurate start lets more rows be merged.
    """
    objective, sample_size = problem.full_objective, SAMPLE_SIZE
    if (row_count := len(problem.y) // SUBSAMPLE_DIVISOR) >= MIN_MERGED_ROW_COUNT:
        minimum = find_minimum_by_merging(problem.sample_problem(row_count), start, progress)
        if minimum is not None:
            start, sample_size = minimum, row_count
    kept_fraction = KEPT_FRACTION_FACTOR * np.sqrt(problem.parameter_count / sample_size)
    design, target = objective.linearize()
    # A row's residual is uncertain in proportion to this, so the rows of a rare category are kept.
    leverage_roots = np.linalg.norm(objective.basis @ design.T, axis=0) + 1e-300
    residuals = (design @ start - target)[:, 0]
    distances, is_positive = np.abs(residuals) / leverage_roots, residuals > 0
    is_kept = leverage_roots**2 > MAX_MERGED_LEVERAGE * len(residuals)
    for _ in range(MAX_ATTEMPT_COUNT):
        is_kept |= distances <= np.quantile(
            distances[problem.sample_row_indices(SAMPLE_SIZE)], min(kept_fraction, 1)
        )
        if is_kept.mean() > MAX_KEPT_FRACTION:
            break
        merged = _merge_rows(objective, is_kept, is_positive)
        theta = solve_interior_point(replace(problem, full_objective=merged), start, progress)[:, -1]
        has_crossed = ~is_kept & ((design @ theta > target)[:, 0] != is_positive)
        if not has_crossed.any():
            return theta
        if has_crossed.sum() < is_kept.sum():
            is_kept |= has_crossed
        else:  # `theta` is far from the minimum, so its crossed rows are no guide
            kept_fraction *= 2
    return None


def _merge_rows[T: MeanLoss](objective: T, is_kept: Mask, is_positive: Mask) -> T:
    """Return `objective` on the rows in `is_kept`, and one weighted mean of the others for each residual sign."""
    weights = np.ones(len(is_kept)) if objective.row_weights is None else objective.row_weights[:, 0]
    if objective.weights_are_precisions:
        weights = np.sqrt(weights)
    side_weights = np.array([~is_kept & is_positive, ~is_kept & ~is_positive]) * weights
    totals, kept_indices = side_weights.sum(axis=1), np.flatnonzero(is_kept)
    x, y = (
        np.vstack([values[kept_indices], (side_weights @ values)[totals > 0] / totals[totals > 0, None]])
        for values in (objective.x, objective.y)
    )
    row_weights = np.append(weights[kept_indices], totals[totals > 0])[:, None] * len(y) / len(weights)
    return replace(
        objective, x=np.asfortranarray(x), y=y, row_weights=row_weights, weights_are_precisions=False
    )
