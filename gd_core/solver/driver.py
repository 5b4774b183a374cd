"""The solver driver: call `descend` in chunks of steps, and remove terminated runs between chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, compress, count, dropwhile

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import DescentState, Progress, SolverConfig
from gd_core.numerics import linear_recurrence
from gd_core.problem.data_problem import Problem
from gd_core.solver import termination
from gd_core.solver.runs import Run, TerminationReason
from gd_core.solver.stepping import can_use_matrix_power, iter_step_objectives, take_steps
from gd_core.solver.termination_reasons import UNFINISHED

# A run has diverged once its loss is this many times its initial loss or `loss_scale`, whichever is larger.
DIVERGENCE_RATIO = 1e12
# Steps × runs × rows. A chunk takes hundredths of a second, so that progress can be reported.
MAX_WORK_PER_CHUNK = 2_000_000
STEP_OVERHEAD_WORK = 2000  # numpy's overhead per step, in the same unit
MATRIX_POWER_CHUNK_STEPS = 5000


def run_solver(
    problem: Problem,
    config: SolverConfig,
    starts: Array,
    progress: Progress | None = None,
    run_configs: Sequence[SolverConfig] = (),
) -> list[Run]:
    """Descend from each column of `starts`, (parameters, runs), and return the classified runs.

    `progress` receives the fraction of steps completed. A run diverges once its loss grows by the factor
    `DIVERGENCE_RATIO`. If `config` batches runs with different rates, `run_configs` gives each run's own.
    """
    run_configs = run_configs or [config] * starts.shape[1]
    runs, known_reasons = _descend_in_chunks(problem, config, starts, progress, run_configs)
    with np.errstate(all="ignore"):
        matrix = (
            linear_recurrence.compute_step_matrix(problem.objective, config)
            if can_use_matrix_power(problem, config)
            else None
        )
        return termination.classify_termination(problem, run_configs, runs, matrix, known_reasons)


def run_warm_up(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> list[Run]:
    """Return a run of `config.steps` steps from each column of `starts`, for a costly model that is then refined.

    The steps use the model's coarse derivatives, and only divergence is detected.
    """
    coarse = replace(problem, full_objective=problem.full_objective.with_coarse_gradient())
    config = replace(config, tolerance=None)
    return _descend_in_chunks(coarse, config, starts, progress, [config] * starts.shape[1])[0]


def _descend_in_chunks(
    problem: Problem,
    config: SolverConfig,
    starts: Array,
    progress: Progress | None,
    run_configs: Sequence[SolverConfig],
) -> tuple[list[Run], dict[int, TerminationReason]]:
    """Return the runs, unclassified unless they diverged, and by run index the final points that a check classified."""
    with np.errstate(all="ignore"):  # overflow is expected when a run diverges
        objective, objectives = problem.objective, iter_step_objectives(problem, config)
        starts = objective.bounds.project(starts)
        state = DescentState(starts, config.optimizer.init(starts))
        active = np.arange(starts.shape[1])
        initial_loss = objective.value(starts)
        paths = [[start[:, None]] for start in starts.T]
        losses = [[loss] for loss in initial_loss[:, None]]
        reasons = [UNFINISHED for _ in active]
        known_reasons: dict[int, TerminationReason] = {}
        gradient_norm = np.full(len(active), np.inf)
        rates = np.array([run_config.rate for run_config in run_configs])
        ceiling = np.minimum(
            DIVERGENCE_RATIO * np.maximum(np.abs(initial_loss), problem.scales.loss), np.finfo(float).max
        )
        # A narrow minimum may be far lower than any value around it.
        floor = -np.maximum(ceiling, DIVERGENCE_RATIO)

        for steps in iter_step_chunks(problem, config, len(active)):
            previous_theta = state.theta
            path, state = take_steps(problem, objectives, config, state, steps)
            loss = objective.value(path.reshape(len(path), -1)).reshape(len(steps), -1)

            is_in_range = (loss <= ceiling[active]) & (loss >= floor[active])
            continues = np.logical_and.reduce(is_in_range)
            kept_steps = np.where(continues, len(steps), is_in_range.argmin(axis=0))
            for column, run in enumerate(active):
                paths[run].append(path[:, : kept_steps[column], column])
                losses[run].append(loss[: kept_steps[column], column])
                if not continues[column]:
                    reasons[run] = termination.classify_divergence(problem, loss[kept_steps[column], column])

            if config.tolerance is not None and continues.any():
                remaining = active[continues]
                theta = state.theta[:, continues]
                penultimate = path[:, -2] if len(steps) > 1 else previous_theta
                is_done, gradient_norm[remaining], point_reasons = termination.check_runs(
                    problem,
                    config,
                    rates[remaining],
                    penultimate[:, continues],
                    theta,
                    gradient_norm[remaining],
                )
                is_final = is_done | (steps.stop == config.steps)
                known_reasons |= {
                    int(run): reason
                    for run, reason in compress(zip(remaining, point_reasons, strict=True), is_final)
                    if reason
                }
                continues[continues] = ~is_done & [
                    not termination.is_stagnating(run_configs[run], losses[run])
                    and not termination.is_blocked_by_domain(
                        problem, config, paths[run][-1][:, -1:], losses[run][-1]
                    )
                    for run in remaining
                ]
            if progress:
                progress(steps.stop / config.steps)
            if not continues.any():
                break
            active, state = active[continues], state.select_runs(continues)

        return [
            Run(np.concatenate(chunks, axis=1), np.concatenate(loss), reason, problem.space)
            for chunks, loss, reason in zip(paths, losses, reasons, strict=True)
        ], known_reasons


def iter_step_chunks(problem: Problem, config: SolverConfig, run_count: int) -> Iterator[range]:
    """Yield consecutive ranges of step indices, between which the runs are checked.

    Runs that may stop early are checked after 1, 2, 3, 5, 7, 10, 20… steps. Second-order steps cost as much
    as a check and gain far more than first-order ones, so they are checked more often: after every fourth
    step, or every twelfth of the steps so far if that is more.
    """
    work_per_step = (run_count * len(problem.objective.y) + STEP_OVERHEAD_WORK) * problem.relative_row_cost
    max_chunk = (
        MATRIX_POWER_CHUNK_STEPS
        if can_use_matrix_power(problem, config)
        else max(MAX_WORK_PER_CHUNK // work_per_step, 1)
    )
    checkpoints: Iterator[int] = (digit * 10**power for power in count() for digit in (1, 2, 3, 5, 7))
    if config.optimizer.is_second_order:
        checkpoints = chain(
            range(1, 6), accumulate(count(), lambda step, _: step + max(4, step // 12), initial=8)
        )
    elif problem.model.is_costly or problem.is_warm_start or problem.has_nonsmooth_loss:
        # A check costs several first-order steps, and so few rarely converge.
        checkpoints = dropwhile(lambda step: step < 10, checkpoints)
    completed = 0
    while completed < config.steps:
        checkpoint = config.steps if config.tolerance is None else min(next(checkpoints), config.steps)
        while completed < checkpoint:
            yield range(completed, min(completed + max_chunk, checkpoint))
            completed = min(completed + max_chunk, checkpoint)
