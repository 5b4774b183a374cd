"""Runs that are computed on first use, where the answer does not depend on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import Progress
from gd_core.numerics.sampling import SAMPLE_SIZE, compute_equivalent_sample_size
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver.defaults import has_default_descent
from gd_core.solver.full_dataset import MAX_CANDIDATE_LOSS_RATIO, continue_runs_on_all_rows
from gd_core.solver.minima import compute_scaled_distance, is_as_low
from gd_core.solver.refinement_methods import build_refinement_config, run_refinement
from gd_core.solver.runs import Run
from gd_core.solver.starts import fit_row_subsets
from gd_core.tolerances import POSITION_TOLERANCE, SAMPLE_STOP_TOLERANCE

# With more parameters, too few fits to minimal subsets are close to a minimum.
MAX_SUBSET_PARAMETER_COUNT = 3
SCREENING_ROW_COUNT = 250
MAX_SCREENING_LOSS_RATIO = 3  # equal losses typically differ by 10 to 20% on the screening rows
NEARBY_FIT_COUNT = 10  # of the fits that predict within c of the best screened one, the others are dropped


@dataclass(frozen=True, eq=False, repr=False)
class DeferredRuns(Sequence[Run]):
    """The result of `compute_runs`, which is called on first use. Runs that reach `solution` end exactly on it."""

    problem: Problem
    solution: Run
    compute_runs: Callable[[], list[Run]]

    def __getitem__(self, index: Any) -> Any:
        return self._runs[index]

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return repr(self._runs)

    @cached_property
    def _runs(self) -> list[Run]:
        """The runs, from all the starts."""
        return [self._align_with_solution(run) for run in self.compute_runs()]

    def _align_with_solution(self, run: Run) -> Run:
        """Return `run` with `solution` as its last iterate, if it converged to the same minimum."""
        problem, solution = self.problem, self.solution
        is_at_solution = problem.is_convex or (
            is_as_low(problem, solution, run)
            and compute_scaled_distance(problem, run, solution.theta) <= POSITION_TOLERANCE
        )
        if run.status != "converged" or not is_at_solution:
            return run
        return replace(
            run,
            scaled_iterates=np.hstack([run.scaled_iterates[:, :-1], solution.theta]),
            losses=np.append(run.losses[:-1], solution.loss),
        )


def solve_from_single_start(
    problem: Problem, sample: Problem, options: Options, progress: Progress | None
) -> Run | None:
    """Return one converged second-order run that gives the answer, or None if the answer needs all the starts.

    The run begins on `sample`. All the starts are also needed if `options` sets them, or any part of the descent.
    """
    has_default_starts = not (options.start or options.starts)
    if not (has_default_starts and has_default_descent(options)):
        return None
    if (start := _find_sufficient_start(problem, options)) is None:
        return None
    if sample.is_warm_start:  # a single run need not be precise enough to be compared with others
        sample = replace(sample, coarse_tolerance=SAMPLE_STOP_TOLERANCE)
    config = build_refinement_config(sample, is_near_minimum=problem.is_quadratic or not problem.is_convex)
    (run,) = run_refinement(sample, config, start, progress)
    if sample is not problem and run.status == "converged":
        (run,) = continue_runs_on_all_rows(problem, options, [run], progress)
    return run if run.status == "converged" else None


def _find_sufficient_start(problem: Problem, options: Options) -> Array | None:
    """Return a start, (parameters, 1), whose minimum no random start is expected to undercut, or None.

    A smooth convex loss has only one minimum, and a formula's search has tried hundreds of starts under squared error.
    """
    if problem.rank < problem.parameter_count or problem.space.is_constrained:
        return None
    if problem.is_convex:
        is_smooth_with_minimum = not (problem.has_nonsmooth_loss or problem.is_separable)
        return problem.start_box.mean(axis=1, keepdims=True) if is_smooth_with_minimum else None
    if problem.is_linear:
        return _find_dominant_subset_fit(problem)
    is_searched = options.formula and problem.has_squared_loss and not options.penalty
    return problem.search_minimum if is_searched else None


def _find_dominant_subset_fit(problem: Problem) -> Array | None:
    """Return the best fit to a minimal subset of the rows, if all that are nearly as good predict within c of it.

    A robust loss on a small table has narrow minima that the subsets may miss, so the result is then None.
    """
    if len(problem.y) <= SAMPLE_SIZE or problem.parameter_count > MAX_SUBSET_PARAMETER_COUNT:
        return None
    sample = problem.sample_objective(compute_equivalent_sample_size(problem.dataset))
    points = _screen_points(problem, fit_row_subsets(sample))
    predictions = problem.geometry.compute_signatures(points)
    is_distant = np.square(predictions - predictions[:, :1]).mean(axis=0) > sample.loss.c**2
    is_compared = is_distant | (np.arange(len(is_distant)) < NEARBY_FIT_COUNT)
    points, is_distant = points[:, is_compared], is_distant[is_compared]
    losses = sample.value(points)
    is_dominant = (losses[is_distant] > MAX_CANDIDATE_LOSS_RATIO * losses.min()).all()
    return points[:, [losses.argmin()]] if is_dominant else None


def _screen_points(problem: Problem, points: Array) -> Array:
    """Return the columns of `points` by ascending loss on a few rows, without those that are far from the lowest."""
    row_count = compute_equivalent_sample_size(problem.dataset, SCREENING_ROW_COUNT)
    losses = problem.sample_objective(row_count).value(points)
    order = np.argsort(losses)
    sorted_losses = losses[order]
    is_near_lowest = sorted_losses <= MAX_SCREENING_LOSS_RATIO * sorted_losses[0]
    kept_indices = order[is_near_lowest]
    return points[:, kept_indices]
