"""Preview sweeps: a descent precomputed for many rates or starts, so that a plot can follow a drag."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gd_core.analysis.per_run_rates import PerRunRateOptimizer
from gd_core.analysis.surface import SURFACE_ROW_COUNT
from gd_core.analysis.work import STUDY_WORK_BUDGET, estimate_step_work, scale_progress
from gd_core.arrays import Array
from gd_core.descent import Progress, SolverConfig
from gd_core.fitting import solve_problem
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.solver.defaults import build_solver_config
from gd_core.solver.driver import run_solver
from gd_core.solver.runs import Run
from gd_core.solver.starts import choose_starts
from gd_core.solver.stepping import can_use_matrix_power
from gd_core.tolerances import CONVERGENCE_TOLERANCE

ROUND_MANTISSAS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)  # about evenly spaced on a log scale
# Multiples of the largest stable rate, around the change from slow convergence to oscillation to divergence.
NEAR_LIMIT_FACTORS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1.02, 1.05, 1.1)
# Multiples of the largest stable rate that make a run leave its basin under a loss that saturates.
UNSTABLE_FACTORS = (4, 7, 12, 25, 60)
PREVIEW_STEP_COUNT = 200  # every small rate converges eventually, so only a step limit shows it is slow
MIN_PREVIEW_STEP_COUNT, MAX_PREVIEW_STEP_COUNT = 20, 3000
RUN_OVERHEAD_WORK = 50_000  # to classify and store one run
REFINEMENT_STEP_FACTOR = 4  # the work of a refinement step, relative to a first-order one
# The work of a second-order step of many runs, relative to its estimate: each run has a matrix to decompose.
SECOND_ORDER_BATCH_FACTOR = 4
MAX_SECOND_ORDER_PREVIEW_STEPS = 50  # enough for most such runs to converge
MAX_BATCH_RUN_COUNT = 250
MAX_STORED_VALUE_COUNT = 3_000_000  # parameters × steps × starts held in memory at a time


@dataclass(frozen=True)
class RateGrid:
    """Round learning rates, from much too small to much too large."""

    values: tuple[float, ...]
    stable_rate: float | None  # the largest stable rate, where theory gives one


def build_rate_grid(problem: Problem, options: Options, minimum: Array) -> RateGrid:
    """Return the rates to preview for the optimizer in `options`. They do not depend on `options.rate`."""
    at_minimum = solve_problem(problem, replace(options, rate=1.0, steps=0), minimum)
    stable, working = at_minimum.stable_rate, at_minimum.recommended_rate
    low, high = (stable / 150, stable * 2.5) if stable else (working / 50, working * 100)
    powers = range(int(np.log10(low)) - 1, int(np.log10(high)) + 1)
    rates = [mantissa * 10.0**power for power in powers for mantissa in ROUND_MANTISSAS]
    rates = [rate for rate in rates if low <= rate <= high]
    if stable:
        rates += [factor * stable for factor in (*NEAR_LIMIT_FACTORS, *UNSTABLE_FACTORS)]
    return RateGrid(tuple(sorted({float(f"{rate:.2g}") for rate in rates})), stable)


def iter_fits_by_rate(fit: Fit, rates: RateGrid, progress: Progress | None = None) -> Iterator[Fit]:
    """Yield a fit of the first steps from the same starts, for each of `rates`.

    Yield nothing if the schedule decays and the preview budget cannot cover all of its steps.
    """
    problem = fit.problem.sample_problem(SURFACE_ROW_COUNT)
    config = build_solver_config(problem, replace(fit.options, rate=1.0, steps=0), len(fit.runs))
    affordable_steps = STUDY_WORK_BUDGET / estimate_step_work(
        problem, config, len(rates.values) * len(fit.runs)
    )
    if config.optimizer.is_second_order:
        affordable_steps = min(affordable_steps / SECOND_ORDER_BATCH_FACTOR, MAX_SECOND_ORDER_PREVIEW_STEPS)
    max_steps = int(np.clip(affordable_steps, MIN_PREVIEW_STEP_COUNT, MAX_PREVIEW_STEP_COUNT))
    steps = PREVIEW_STEP_COUNT if fit.options.steps is None else fit.options.steps
    if fit.options.schedule and fit.config.schedule.is_decaying:  # a shorter run would decay sooner
        steps = fit.config.steps
        if steps > max_steps:
            return
    options = replace(fit.options, rate=1.0, steps=min(steps, max_steps))
    # With a rate set, no start is moved toward the best minimum, so the starts are drawn again. A single
    # start is never moved, and may come from another fit, so it is reused.
    starts = choose_starts(problem, options) if len(fit.runs) > 1 else fit.best.scaled_iterates[:, :1]
    config = build_solver_config(problem, options, starts.shape[1])
    batch_size = choose_rate_batch_size(problem, config, starts)
    for first in range(0, len(rates.values), batch_size):
        batch_rates = rates.values[first : first + batch_size]
        batch_progress = scale_progress(
            progress, first / len(batch_rates), len(rates.values) / len(batch_rates)
        )
        for rate, runs in zip(
            batch_rates, run_at_rates(problem, config, batch_rates, starts, batch_progress), strict=True
        ):
            yield Fit(problem, replace(options, rate=rate), replace(config, rate=rate), runs, len(problem.y))
            if batch_progress:  # the caller's work on each fit takes time too
                batch_progress(1)


def choose_rate_batch_size(problem: Problem, config: SolverConfig, starts: Array) -> int:
    """Return how many rates to pass to one call of `run_at_rates`."""
    if can_use_matrix_power(problem, config):
        return 1  # each rate has its own matrix
    return max(MAX_STORED_VALUE_COUNT // (starts.size * (config.steps + 1)), 1)


def run_at_rates(
    problem: Problem, config: SolverConfig, rates: tuple[float, ...], starts: Array, progress: Progress | None
) -> list[list[Run]]:
    """Return, for each of `rates`, a run from each column of `starts`."""
    start_count = starts.shape[1]
    run_plans = [replace(config, rate=rate) for rate in rates for _ in range(start_count)]
    if len(rates) == 1:
        config = replace(config, rate=rates[0])
    else:
        config = replace(
            config, optimizer=PerRunRateOptimizer(config.optimizer, np.repeat(rates, start_count))
        )
    runs = run_solver(problem, config, np.tile(starts, len(rates)), progress, run_configs=run_plans)
    return [runs[first : first + start_count] for first in range(0, len(runs), start_count)]


def count_affordable_starts(fit: Fit) -> int:
    """Return how many runs of the same cost as those of `fit` the preview budget allows."""
    problem = fit.problem.sample_problem(SURFACE_ROW_COUNT)
    refinement_steps = np.mean([run.steps - (run.refinement_start_step or run.steps) for run in fit.runs])
    steps = np.mean([run.steps for run in fit.runs]) + (REFINEMENT_STEP_FACTOR - 1) * refinement_steps
    # The runs advance in batches, so the overhead of a step is shared.
    step_work = estimate_step_work(problem, fit.config, MAX_BATCH_RUN_COUNT) / MAX_BATCH_RUN_COUNT
    return int(STUDY_WORK_BUDGET / (max(steps, MIN_PREVIEW_STEP_COUNT) * step_work + RUN_OVERHEAD_WORK))


def iter_runs_from_starts(
    fit: Fit, starts: Array, minima: Array, progress: Progress | None = None
) -> Iterator[tuple[Array, int]]:
    """Yield the iterates from each column of `starts` under the settings of `fit`, and the index of their minimum.

    The known `minima`, (parameters, minima), are numbered first, and others in order of discovery. The index is -1 if
    the run reaches no minimum. A start whose loss is not finite is its own only iterate. Each index identifies the
    local minimum at which that run ends.
    """
    problem = fit.problem.sample_problem(SURFACE_ROW_COUNT)
    # Subsampling shifts each minimum slightly, so locate it again.
    if problem is not fit.problem and not problem.is_convex and minima.size:
        automatic = replace(fit.options, optimizer=None, schedule=None, rate=None, steps=None, batch=None)
        minima = np.hstack([run.theta for run in solve_problem(problem, automatic, minima).runs])
    if problem.has_data:
        problem = replace(problem, coarse_tolerance=CONVERGENCE_TOLERANCE)
    batch_size = int(
        np.clip(
            MAX_STORED_VALUE_COUNT // (problem.parameter_count * fit.config.steps + 1), 1, MAX_BATCH_RUN_COUNT
        )
    )
    for first in range(0, starts.shape[1], batch_size):
        batch_starts = starts[:, first : first + batch_size]
        with np.errstate(all="ignore"):
            defined = np.isfinite(problem.objective.value(batch_starts))
        batch_fit = solve_problem(
            problem,
            fit.options,
            np.where(defined, batch_starts, fit.runs[0].scaled_iterates[:, :1]),
            scale_progress(progress, first / batch_size, starts.shape[1] / batch_size),
        )
        labels: dict[Run, int] = {}
        for valley in batch_fit.valleys:
            end = valley.runs[0].theta
            label = 0 if problem.is_convex else int(find_minimum_indices(problem, end, minima)[0])
            if label < 0:
                label, minima = minima.shape[1], np.hstack([minima, end])
            labels |= dict.fromkeys(valley.runs, label)
        for run, start, is_defined in zip(batch_fit.runs, batch_starts.T, defined, strict=True):
            yield (run.scaled_iterates, labels.get(run, -1)) if is_defined else (start[:, None], -1)


def find_minimum_indices(problem: Problem, theta: Array, minima: Array) -> NDArray[np.intp]:
    """Return, for each column of `theta`, the first column of `minima` with nearly equal predictions, or -1."""
    indices = np.full(theta.shape[1], -1)
    with np.errstate(all="ignore"):  # a diverged run may overflow
        predictions = problem.geometry.compute_signatures(theta)
        for index in reversed(range(minima.shape[1])):
            indices[
                problem.geometry.match_signatures(
                    predictions, problem.geometry.compute_signatures(minima[:, [index]])
                )
            ] = index
    return indices
