"""Tell an oscillation that decays, and only needs more steps, from one that needs a smaller rate."""

import numpy as np

from gd_core.arrays import Mask
from gd_core.descent import SolverConfig
from gd_core.problem.data_problem import Problem
from gd_core.schedules import get_constant_rate
from gd_core.solver.runs import Run

WINDOW_SIZE = 20  # the last iterates, in which an oscillation is looked for
SECANT_COUNT = 8  # the last steps, along which the curvature is measured
# An amplitude decays if it shrinks by this factor in each of the last two quarters of a run.
DECAY_RATIO = 0.85
STABILITY_MARGIN = 1e-6  # relative; a cycle of constant amplitude is exactly at the stability limit


def find_oscillating_runs(runs: list[Run]) -> Mask:
    """Return which runs' loss rose within `WINDOW_SIZE` iterates, or whose last step reversed the previous one."""
    losses = np.full((len(runs), WINDOW_SIZE), np.nan)
    iterates = np.full((len(runs), len(runs[0].scaled_iterates), 3), np.nan)
    for i, run in enumerate(runs):
        losses[i, -len(run.losses) :] = run.losses[-WINDOW_SIZE:]
        iterates[i, :, -len(run.losses) :] = run.scaled_iterates[:, -3:]
    has_risen = (np.diff(losses) > 1e-12 * np.abs(losses[:, :-1])).any(axis=1)
    two_steps, one_step = (np.linalg.norm(iterates[:, :, -1] - iterates[:, :, i], axis=1) for i in (0, 1))
    return has_risen | (two_steps < 0.01 * one_step)


def is_decaying(problem: Problem, config: SolverConfig, run: Run) -> bool:
    """Return whether the run's oscillation decays, by its amplitude or by the optimizer's stability limit."""
    step_lengths = np.linalg.norm(np.diff(run.scaled_iterates), axis=0)
    if (quarter := run.steps // 4) >= 2:
        amplitudes = step_lengths[-3 * quarter :].reshape(3, quarter).max(axis=1)
        if (amplitudes[1:] < DECAY_RATIO * amplitudes[:-1]).all():
            return True
    return _is_rate_stable(problem, config, run)


def is_transient_growth(problem: Problem, config: SolverConfig, run: Run) -> bool:
    """Return whether momentum at a stable rate explains a loss that has grown, so that it will fall again."""
    return bool(config.optimizer.state_names) and _is_rate_stable(problem, config, run)


def _is_rate_stable(problem: Problem, config: SolverConfig, run: Run) -> bool:
    """Return whether rate × curvature is below the optimizer's limit on each of the last steps.

    The curvature is the secant |Δgradient| / |Δtheta|, which also covers what lies between two iterates.
    """
    limit = config.optimizer.stability_limit
    if (
        limit is None
        or config.schedule.rate is not get_constant_rate
        or config.batch_size
        or problem.has_nonsmooth_loss
    ):
        return False
    iterates = run.scaled_iterates[:, -SECANT_COUNT - 1 :]
    gradient_changes = np.linalg.norm(np.diff(problem.objective.gradient(iterates)), axis=0)
    step_lengths = np.linalg.norm(np.diff(iterates), axis=0)
    return bool((config.rate * gradient_changes <= (1 - STABILITY_MARGIN) * limit * step_lengths).all())
