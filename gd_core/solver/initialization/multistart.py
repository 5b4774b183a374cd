"""Multistart least-squares search: rank random starts, descend briefly from the best, and refine the best of those.

Each later round also tries variations of a good fit, which find a second peak or sinusoid.
"""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.bounds import Bounds
from gd_core.descent import DescentState, Progress, SolverConfig, StepContext, descend
from gd_core.formula.model import FormulaModel
from gd_core.numerics.sampling import add_rows, sample_rows, select_weights
from gd_core.schedules import SCHEDULES
from gd_core.second_order import GaussNewton
from gd_core.solver.initialization.initial_values import sample_initial_values
from gd_core.solver.initialization.sinusoids import (
    Sinusoid,
    find_residual_peaks,
    find_sinusoids,
    initialize_from_peaks,
    swap_angles,
)
from gd_core.solver.initialization.variable_projection import ProjectedObjective
from gd_core.solver.initialization.variations import VariationSampler
from gd_core.tolerances import LOSS_ROUNDING_TOLERANCE, SEARCH_LOSS_TOLERANCE

CANDIDATE_COUNT = 512  # per round, of each kind: new samples, and partly resampled good fits
SHORT_DESCENT_COUNT = 24  # candidates of each kind that get a short descent
LONG_DESCENT_COUNT = 6  # of those, the number that descend to a minimum
SHORT_STEP_COUNT, LONG_STEP_COUNT = 8, 60
STAGE_ROW_COUNTS = (200, 400, 3000)  # for ranking, the short descent and the long descent
MAX_ROUND_COUNT = 8
MAX_PEAK_START_COUNT = 32  # starts at periodogram peaks that get a short descent, over all the sinusoids
MIN_LONG_SUM_TERM_COUNT = 3  # a formula with this many nonlinear terms is called a long sum
LONG_SUM_DIVISOR = 4  # of the number of independent samples in its later rounds
PERTURBATION_COUNT = 64  # candidates of those rounds that perturb the best fit
CHECK_STEP_COUNT = 4  # steps between the tests that drop runs from a descent
# A fit is confirmed if it leaves this little of the variance unexplained, and this many short descents from
# independent samples end within this fraction of its loss. For a long sum, residuals that look like noise suffice.
MAX_UNEXPLAINED_FRACTION, MIN_CONFIRMATION_COUNT, AGREEMENT_FRACTION = 0.05, 12, 1e-3
MIN_ROWS_PER_PARAMETER = 10  # to tell residuals from noise
MAX_SIMPLE_PARAMETER_COUNT = 2  # with more nonlinear parameters, a confirmed fit must also last a round


class GreedyLevenbergMarquardt(GaussNewton):
    """Levenberg–Marquardt that accepts any decrease in the loss, and retries a rejected step at most once.

    In a large batch some run always has a rejected step, and more retries would delay all the others.
    """

    max_attempts = 2

    def accept_step(self, context: StepContext, step: Array, loss: Array) -> Mask:
        """Return for which runs the step to `theta - step` raises the current `loss` by rounding at most."""
        return context.objective.value(context.theta - step) <= loss * (1 + LOSS_ROUNDING_TOLERANCE)


SEARCH_CONFIG = SolverConfig(GreedyLevenbergMarquardt(), SCHEDULES["constant"], rate=1.0, steps=0)


class WarmStart(NamedTuple):
    """The minima of an earlier search, and the rows that it fitted badly, which set the scale of new samples."""

    points: Array
    misfit_indices: Indices


def run_multistart(
    formula: FormulaModel,
    x: Array,
    y: Array,
    seed: int,
    required_indices: Indices,
    sinusoids: list[Sinusoid],
    reduced_budget: bool = False,
    progress: Progress | None = None,
    warm_start: WarmStart | None = None,
    row_weights: Array | None = None,
) -> Array:
    """Return the best minima found, (parameters, points), by ascending loss; none if the formula is never finite.

    Every subsample includes the rows `required_indices`. `sinusoids` are those of `formula` on all of `x`, and keep
    their periodograms between calls. With `reduced_budget` there is one small round, which is enough for a formula
    with one or two nonlinear parameters.
    """
    rng = np.random.default_rng(seed)
    samples = [
        add_rows(sample_rows(len(y), max_rows, seed), required_indices) for max_rows in STAGE_ROW_COUNTS
    ]
    ranking, coarse, fine = (
        ProjectedObjective(formula, x[rows], y[rows, None], select_weights(row_weights, rows))
        for rows in samples
    )
    nonlinear, has_all_rows = fine.nonlinear_indices, len(coarse.y) == len(y)
    periodogram_rows = samples[-1] if reduced_budget else slice(None)
    if reduced_budget:
        sinusoids = find_sinusoids(formula, x[periodogram_rows])
    variations = VariationSampler(fine, rng)
    is_long_sum = len(variations.term_masks) >= MIN_LONG_SUM_TERM_COUNT
    best = warm_start.points[nonlinear] if warm_start else np.empty((len(nonlinear), 0 if nonlinear else 1))
    lowest_loss, stalled_rounds, independent_losses = np.inf, 0, np.empty(0)
    round_count, candidate_count, short_count, long_count = (
        (1, CANDIDATE_COUNT // 4, SHORT_DESCENT_COUNT // 4, 1)
        if reduced_budget
        else (MAX_ROUND_COUNT, CANDIDATE_COUNT, SHORT_DESCENT_COUNT, LONG_DESCENT_COUNT)
    )
    for round_index in range(round_count if nonlinear else 0):
        if progress:
            progress(round_index / round_count)
        rows_for_scale = warm_start.misfit_indices if warm_start else samples[-1]
        chosen = rng.permutation(len(y[rows_for_scale]))[:32]
        sampled = sample_initial_values(
            formula, x[rows_for_scale][chosen], y[rows_for_scale][chosen], candidate_count, rng
        )
        sampled = _move_into_bounds(sampled, formula.bounds, rng)
        # Independent samples rarely locate every term of a long sum, so perturbations of a fit replace most of them.
        divisor = LONG_SUM_DIVISOR if best.size and is_long_sum else 1
        starts = [
            _select_lowest(ranking, sampled[nonlinear, : candidate_count // divisor], short_count // divisor)
        ]
        if best.size:
            resampled, parts = variations.resample_parts(best, sampled[nonlinear])
            starts.append(resampled[:, _find_lowest_by_part(ranking.value(resampled), parts, short_count)])
        if best.size and is_long_sum:
            perturbed = variations.perturb_point(best[:, :1], PERTURBATION_COUNT)
            starts.append(_select_lowest(ranking, fine.bounds.project(perturbed), short_count // 3))
        if sinusoids and not stalled_rounds:  # the same fit would give the same starts again
            theta = fine.solve_linear(best[:, :1]).theta if best.size else sampled
            residuals = np.nan_to_num(y - formula.predict(x, theta)[:, 0]) if best.size else y
            peaks = find_residual_peaks(sinusoids, residuals[periodogram_rows])
            at_peaks = initialize_from_peaks(sinusoids, peaks, theta, rng)[nonlinear]
            starts.append(_select_lowest(ranking, at_peaks, MAX_PEAK_START_COUNT))
            starts += [swap_angles(sinusoids, theta, rng)[nonlinear]] if best.size else []

        descended = descend_projected(coarse, np.hstack(starts), SHORT_STEP_COUNT)
        losses = fine.value(descended)
        independent_losses = np.append(independent_losses, losses[: starts[0].shape[1]])
        indices = _find_lowest(losses, long_count)
        is_minimum = _find_repeated_losses(np.append(losses, lowest_loss), indices) & has_all_rows
        points, minima = descended[:, indices[~is_minimum]], descended[:, indices[is_minimum]]
        if points.size or warm_start:
            points, best = np.hstack([best[:, :1], points]), best[:, 1:]
        points = descend_projected(fine, points, LONG_STEP_COUNT // 5 if reduced_budget else LONG_STEP_COUNT)
        best = _select_lowest(fine, np.hstack([points, best, minima]), LONG_DESCENT_COUNT)
        loss = fine.value(best)[0] if best.size else np.inf
        stalled_rounds = 0 if loss < lowest_loss * (1 - SEARCH_LOSS_TOLERANCE) else stalled_rounds + 1
        lowest_loss = loss
        if stalled_rounds >= min(len(nonlinear), 3) or lowest_loss < 1e-24 * np.mean(fine.y**2):
            break
        may_stop = stalled_rounds or len(nonlinear) <= MAX_SIMPLE_PARAMETER_COUNT
        if may_stop and not sinusoids and _is_good_smooth_fit(fine, lowest_loss):
            agreement_count = (independent_losses <= lowest_loss * (1 + AGREEMENT_FRACTION)).sum()
            if agreement_count >= MIN_CONFIRMATION_COUNT or (
                is_long_sum and stalled_rounds and _has_only_noise_left(fine, best[:, :1])
            ):
                break
    best = best[:, np.isfinite(fine.value(best))] if best.shape[1] else best
    return fine.solve_linear(best).theta if best.shape[1] else np.empty((len(formula.names), 0))


def _is_good_smooth_fit(objective: ProjectedObjective, loss: float) -> bool:
    """Return whether the formula has no jump or kink, and `loss` leaves little of the variance unexplained."""
    y, weights = objective.y[:, 0], objective.row_weights
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return not objective.formula.has_corners and bool(2 * loss < MAX_UNEXPLAINED_FRACTION * variance)


def _has_only_noise_left(objective: ProjectedObjective, point: Array) -> bool:
    """Return whether no window of consecutive residuals at `point` has a larger sum than independent noise gives.

    The rows are ordered by each input in turn, and the window sizes are powers of 2. With few rows it is False.
    """
    residuals, formula = objective.solve_linear(point).residuals[:, 0], objective.formula
    row_count = len(residuals)
    if row_count < MIN_ROWS_PER_PARAMETER * len(formula.names):
        return False
    sums = residuals[np.argsort(objective.x[:, list(formula.inputs.values())], axis=0)].cumsum(axis=0)
    # The maximum of `row_count` squared standard normal variables rarely exceeds this factor.
    threshold = (2 * np.log(row_count) + 2) * np.mean(residuals**2)
    sizes = 2 ** np.arange(1, int(np.log2(row_count)))
    return all(((sums[size:] - sums[:-size]) ** 2 <= size * threshold).all() for size in sizes)


def _move_into_bounds(points: Array, bounds: Bounds, rng: np.random.Generator) -> Array:
    """Return `points` with each entry outside `bounds` reflected about the bound, or redrawn between two."""
    if not bounds:
        return points
    nearest = bounds.project(points)
    # Cubing puts more samples near the bound, which suits a range of several decades.
    redrawn = (
        nearest + np.sign(nearest - points) * (bounds.upper - bounds.lower) * rng.random(points.shape) ** 3
    )
    return np.where(np.isfinite(redrawn), redrawn, 2 * nearest - points)


def _select_lowest(objective: ProjectedObjective, points: Array, count: int) -> Array:
    """Return up to `count` columns of `points` with a finite loss, by ascending loss."""
    return points[:, _find_lowest(objective.value(points), count)] if points.size else points


def _find_lowest(losses: Array, count: int) -> Indices:
    """Return the indices of up to `count` finite `losses`, in ascending order of loss."""
    order = np.argsort(losses, kind="stable")[:count]
    return order[np.isfinite(losses[order])]


def _find_lowest_by_part(losses: Array, parts: Indices, count: int) -> Indices:
    """Return the indices of up to `count` finite `losses`: the lowest for each value in `parts`, then the next."""
    order = _find_lowest(losses, len(losses))
    is_in_part = parts[order, None] == np.unique(parts)
    ranks = is_in_part.cumsum(axis=0)[is_in_part]
    return order[np.argsort(ranks, kind="stable")[:count]]


def _find_repeated_losses(losses: Array, indices: Indices) -> Mask:
    """Return which of the `losses` at `indices` equal another one, as those of two descents at a minimum do."""
    selected = losses[indices, None]
    return (np.abs(losses - selected) <= LOSS_ROUNDING_TOLERANCE * selected).sum(axis=1) > 1


def descend_projected(
    objective: ProjectedObjective, points: Array, steps: int, goal: float | None = None
) -> Array:
    """Take up to `steps` steps from each column of `points`, and return the final iterates.

    A run stops when its loss stops falling. All stop once none makes progress toward the loss `goal`, which defaults
    to the lowest loss of any run.
    """
    if not points.size:
        return points
    points = objective.bounds.project(points)
    state, losses = DescentState(points, SEARCH_CONFIG.optimizer.init(points)), objective.value(points)
    active, points = np.arange(len(losses)), points.copy()
    for _ in range(steps // CHECK_STEP_COUNT):
        _, state = descend(repeat(objective), SEARCH_CONFIG, state, range(CHECK_STEP_COUNT))
        loss = objective.value(state.theta)
        gain, losses[active], points[:, active] = losses[active] - loss, loss, state.theta
        net_gain = gain - LOSS_ROUNDING_TOLERANCE * loss
        goal_loss = float(goal or losses.min())
        excess_loss = loss - goal_loss
        min_gain = 0.01 * excess_loss.clip(0)
        if not (net_gain > min_gain).any():
            break
        if not (continues := net_gain > 0).all():
            active, state = active[continues], state.select_runs(continues)
    return points
