"""Estimate a loop's iterates on a large table, lazily and with increasing accuracy, by defect correction.

The first estimate descends on a sample. Each later one measures, at points of the previous path, the
difference between the full gradient and the sample's, and descends again with that correction added at each
step. The change between consecutive paths estimates the error.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.bounds import Bounds
from gd_core.checking.simulation import STEP_OVERHEAD, SimulatedLoop, select_column_major_rows
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_rows
from gd_core.objective import MeanLoss
from gd_core.problem.options import MAX_STORED_VALUES
from gd_core.schedules import search_armijo_rate

# Work budgets, in rows × parameters.
QUICK_WORK_BUDGET = 12_000_000  # about 0.05 s of work, below which estimation saves little
SIMULATION_WORK_BUDGET = 120_000_000  # about 0.5 s of work, the budget for simulating one mistake
MAX_WORK = 10 * SIMULATION_WORK_BUDGET  # the budget for a computation that cannot be skipped
LINEAR_SEARCH_STEPS = 100_000  # length of a searched path that is computed by matrix powers
MAX_PATH_VALUES = MAX_STORED_VALUES // 10  # steps × parameters of such a path: 16 MB

INITIAL_SAMPLE_SIZE = 200  # rows in the first sample; fewer would be no faster
INITIAL_RELATIVE_ERROR = (
    0.25  # relative to the predictions: about three standard errors of a mean of that many rows
)
# (sample size, number of correction points on the path) for each refinement
REFINEMENT_LEVELS = ((400, 10), (1000, 24), (2000, 56), (2000, 112))
ERROR_SAFETY_FACTOR = (
    3  # a path's error is estimated as this multiple of its last change, which was ample in trials
)
# relative to each parameter's range on the path: more accurate than a certain cause requires
REFINEMENT_TOLERANCE = 2e-5
ERROR_WINDOW_STEPS = (
    10  # steps over which the change is measured, since two oscillating paths may cross by chance
)


class PathEstimate(NamedTuple):
    """Approximate iterates with their estimated error."""

    iterates: Array  # (parameters, steps + 1), shorter if it overflowed
    error: Array  # estimated bound on the absolute error, with the same shape


class CorrectedObjective(NamedTuple):
    """A sample's objective whose gradient is offset to approximate that of the full table."""

    sample: MeanLoss
    correction: Array

    @property
    def bounds(self) -> Bounds:
        """The parameter bounds of the sample's objective."""
        return self.sample.bounds

    def value(self, theta: Array) -> Array:
        """Return the sample's loss at `theta`, plus the linear term whose gradient is the correction."""
        return self.sample.value(theta) + (self.correction * theta).sum(axis=0)

    def gradient(self, theta: Array) -> Array:
        """Return the sample's gradient at `theta` plus the correction, which approximates the gradient on all rows."""
        return self.sample.gradient(theta) + self.correction


def make_exact_estimate(iterates: Array) -> PathEstimate:
    """Return `iterates` as an estimate with zero error."""
    return PathEstimate(iterates, np.zeros_like(iterates))


def should_estimate(loop: SimulatedLoop) -> bool:
    """Return whether to approximate the iterates of `loop` from samples of the rows instead of simulating it exactly.

    That needs a costly loop that uses only the full-batch gradient.
    """
    config, is_large = (
        loop.config,
        len(loop.data.objective.y) > SAMPLE_SIZE and loop.total_work > QUICK_WORK_BUDGET,
    )
    is_first_order = not config.optimizer.is_second_order and config.schedule.rate is not search_armijo_rate
    return is_large and is_first_order and not (config.batch_size or loop.extra_work)


def is_affordable(loop: SimulatedLoop) -> bool:
    """Return whether simulating or estimating `loop` fits in `SIMULATION_WORK_BUDGET`."""
    return (
        2 * STEP_OVERHEAD * loop.config.steps if should_estimate(loop) else loop.total_work
    ) <= SIMULATION_WORK_BUDGET


def iter_estimates(loop: SimulatedLoop) -> Iterator[PathEstimate]:
    """Yield increasingly accurate estimates of the iterates of `loop`. The last is exact if affordable."""
    if not should_estimate(loop):
        yield make_exact_estimate(loop.simulate_iterates())
        return
    full_objective = loop.data.objective
    sample = select_column_major_rows(full_objective, sample_rows(len(full_objective.y), INITIAL_SAMPLE_SIZE))
    iterates = loop.simulate_iterates(repeat(sample))
    yield PathEstimate(iterates, _estimate_initial_error(sample, iterates))

    ends_exact = loop.total_work <= SIMULATION_WORK_BUDGET
    for row_count, point_count in REFINEMENT_LEVELS[:1] if ends_exact else REFINEMENT_LEVELS:
        previous, sample = (
            iterates,
            select_column_major_rows(full_objective, sample_rows(len(full_objective.y), row_count)),
        )
        corrections = _compute_gradient_corrections(
            full_objective, sample, previous, point_count, loop.config.steps
        )
        iterates = loop.simulate_iterates(
            CorrectedObjective(sample, correction[:, None]) for correction in corrections
        )
        error = ERROR_SAFETY_FACTOR * _measure_path_change(previous, iterates)
        yield PathEstimate(iterates, error)
        if (error[:, -1] <= REFINEMENT_TOLERANCE * np.ptp(iterates, axis=1)).all():
            break
    if ends_exact:
        yield make_exact_estimate(loop.simulate_iterates())


def _estimate_initial_error(sample: MeanLoss, iterates: Array) -> Array:
    """Return the error bound of `iterates`, computed on `sample`, with the same shape.

    It is the change in each parameter that shifts the predictions by `INITIAL_RELATIVE_ERROR` times the sum
    of their range along the path and the standard deviation of y.
    """
    feature_scales = np.ones(len(iterates))
    feature_scales[: sample.x.shape[1]] = np.sqrt((sample.x**2).mean(axis=0))
    prediction_range = (np.ptp(iterates, axis=1) * feature_scales).max()
    return np.broadcast_to(
        (INITIAL_RELATIVE_ERROR * (prediction_range + sample.y.std()) / feature_scales)[:, None],
        iterates.shape,
    )


def _compute_gradient_corrections(
    full_objective: MeanLoss, sample: MeanLoss, iterates: Array, point_count: int, step_count: int
) -> Array:
    """Return the full gradient minus the sample's at each step, as (step_count, parameters).

    It is evaluated at up to `point_count` of `iterates`, more densely where they move fast, and interpolated.
    """
    moves = (np.abs(np.diff(iterates)) / (np.ptp(iterates, axis=1, keepdims=True) + 1e-300)).max(axis=0)
    arc_length = np.append(0, np.cumsum(np.sqrt(moves)))
    indices = np.unique(np.searchsorted(arc_length, np.linspace(0, arc_length[-1], point_count)))
    corrections = np.hstack([full_objective.gradient(iterates[:, [i]]) for i in indices]) - sample.gradient(
        iterates[:, indices]
    )
    return np.column_stack(
        [np.interp(np.arange(step_count), indices, correction) for correction in corrections]
    )


def _measure_path_change(previous: Array, iterates: Array) -> Array:
    """Return the maximum absolute difference of two paths over the last `ERROR_WINDOW_STEPS` at each step."""
    if previous.shape != iterates.shape:  # one of them overflowed sooner
        return np.abs(iterates)
    change = np.pad(np.abs(iterates - previous), ((0, 0), (ERROR_WINDOW_STEPS - 1, 0)))
    return np.lib.stride_tricks.sliding_window_view(change, ERROR_WINDOW_STEPS, axis=1).max(axis=2)
