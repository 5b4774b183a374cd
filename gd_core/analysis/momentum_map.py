"""The steps that momentum needs over a grid of learning rates and decay rates, computed as one batch of runs."""

from dataclasses import dataclass, replace
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from gd_core.analysis.per_run_rates import PerRunRateOptimizer
from gd_core.analysis.studies import get_reference_run
from gd_core.analysis.surface import SURFACE_ROW_COUNT
from gd_core.analysis.work import STUDY_WORK_BUDGET, estimate_step_work, scale_progress
from gd_core.arrays import Array, Mask
from gd_core.descent import DescentState, OptimizerState, Progress, SolverConfig, StepContext, descend
from gd_core.optimizers import OPTIMIZERS, Momentum
from gd_core.problem.data_problem import Problem
from gd_core.results.fit_result import Fit
from gd_core.schedules import SCHEDULES
from gd_core.solver import defaults, termination
from gd_core.solver.driver import DIVERGENCE_RATIO, run_solver
from gd_core.solver.stationarity import classify_stationary_points, get_convergence_tolerance

RATE_COUNT = 24
RATE_RATIO = 100  # of the largest rate to the smallest
BETAS = np.arange(20) / 20
MIN_STEPS, MAX_STEPS = 100, 5000
CHECKPOINT_RATIO = 1.1  # of the steps at which consecutive convergence tests take place
WORK_BUDGET = STUDY_WORK_BUDGET / 2  # the rate sweep beside the map takes the rest
MAX_WORK = 2 * STUDY_WORK_BUDGET  # a problem for which `MIN_STEPS` cost more gets no map
VERIFIED_CELL_COUNT = 3


class MomentumSetting(NamedTuple):
    """A learning rate and a decay rate, with the exact number of steps in which they converge."""

    steps: int
    rate: float
    beta: float


@dataclass(frozen=True, eq=False)
class MomentumMap:
    """The outcome of one descent for each pair of a decay rate in `betas` and a learning rate in `rates`."""

    optimizer_name: str  # a key of `OPTIMIZERS`
    rates: Array
    betas: Array
    steps: Array  # (betas, rates): the checkpoint from which the run had converged, or NaN
    is_diverged: Mask  # (betas, rates)
    max_steps: int
    best: MomentumSetting | None  # the fastest of the cells with the fewest `steps`, rerun by the solver


def map_momentum(fit: Fit, progress: Progress | None = None) -> MomentumMap | None:
    """Count the steps that momentum needs for many pairs of a constant learning rate and a decay rate.

    The runs are full-batch, and begin where those of `sweep_rates` do. A large dataset is subsampled.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the start. Nesterov's method is mapped if `fit` uses it.
    progress : callable, optional
        Called with the approximate completed fraction.

    Returns
    -------
    MomentumMap or None
        None if the loss is not smooth, so that no constant rate converges, or if the map would be too slow.
    """
    problem = fit.problem.sample_problem(SURFACE_ROW_COUNT)
    name = "nesterov" if fit.options.optimizer == "nesterov" else "momentum"
    optimizer = OPTIMIZERS[name]
    assert isinstance(optimizer, Momentum)
    if problem.has_nonsmooth_loss:
        return None
    # On a quadratic, momentum diverges above 2 (1 + beta) / curvature.
    max_rate = (
        5 / problem.curvature_range[1]
        if problem.is_quadratic
        else 30 * defaults.choose_learning_rate(problem, OPTIMIZERS["gd"])
    )
    rates = np.array(
        [float(f"{rate:.3g}") for rate in np.geomspace(max_rate / RATE_RATIO, max_rate, RATE_COUNT)]
    )
    run_rates, run_betas = (grid.ravel() for grid in np.meshgrid(rates, BETAS))
    config = SolverConfig(
        _PerRunMomentum(optimizer, run_rates, run_betas), SCHEDULES["constant"], 1.0, MAX_STEPS
    )
    if MIN_STEPS * estimate_step_work(problem, config, len(run_rates)) > MAX_WORK:
        return None
    start = get_reference_run(fit).scaled_iterates[:, :1]
    with np.errstate(all="ignore"):  # overflow is expected when a run diverges
        steps, is_diverged, max_steps = _count_steps(
            problem, config, np.repeat(start, len(run_rates), axis=1), progress
        )

    settings: list[MomentumSetting] = []
    for index in np.argsort(steps, kind="stable")[: min(VERIFIED_CELL_COUNT, np.isfinite(steps).sum())]:
        if settings and steps[index] > np.nanmin(steps):  # it converged at a later checkpoint
            break
        rate, beta = float(run_rates[index]), float(run_betas[index])
        options = replace(fit.options.reset_descent_options(), optimizer=name, rate=rate, beta=beta)
        rerun_config = defaults.build_solver_config(problem, options, 1)
        (run,) = run_solver(problem, rerun_config, start, scale_progress(progress, 1, 1))
        if (step_count := termination.find_convergence_step(problem, run)) is not None:
            settings.append(MomentumSetting(step_count, rate, beta))
    shape = len(BETAS), len(rates)
    return MomentumMap(
        name,
        rates,
        BETAS,
        steps.reshape(shape),
        is_diverged.reshape(shape),
        max_steps,
        min(settings, default=None),
    )


@dataclass(frozen=True, eq=False)
class _PerRunMomentum(PerRunRateOptimizer):
    """A wrapper of a momentum optimizer that gives each run its own decay rate as well."""

    base_optimizer: Momentum
    betas: Array  # (runs,)

    def init(self, theta: Array) -> OptimizerState:
        """Return the wrapped optimizer's initial state, with each run's learning rate and decay rate added."""
        return super().init(theta) | {"beta": self.betas}

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return the momentum direction under each run's own decay rate, times its own rate, and the next state."""
        optimizer = type(self.base_optimizer)(state["beta"])  # type: ignore[arg-type]  # it broadcasts
        direction, next_state = optimizer.direction(context, state)
        return state["rate"] * direction, state | next_state


def _count_steps(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> tuple[Array, Mask, int]:
    """Descend from each column of `starts` under `config`, until the runs end or `WORK_BUDGET` is exhausted.

    Return each run's steps to convergence (NaN if it did not converge), whether it diverged, and the number of
    steps that the last runs were allowed. A run converges at the first of two consecutive checkpoints at which it
    is stationary, because momentum can carry it through the minimum.
    """
    objective, run_count = problem.objective, starts.shape[1]
    state, active = DescentState(starts, config.optimizer.init(starts)), np.arange(run_count)
    steps, is_diverged = np.full(run_count, np.nan), np.zeros(run_count, bool)
    loss, completed_work = objective.value(starts), 0.0
    ceiling = DIVERGENCE_RATIO * max(abs(loss[0]), problem.scales.loss)
    checkpoint_count = int(np.log(MAX_STEPS) / np.log(CHECKPOINT_RATIO))
    checkpoints = sorted(
        {round(float(f"{step:.2g}")) for step in np.geomspace(1, MAX_STEPS, checkpoint_count)}
    )
    for previous, checkpoint in pairwise([0, *checkpoints]):
        previous_theta, previous_loss = state.theta, loss
        _, state = descend(repeat(objective), config, state, range(previous, checkpoint))
        loss = objective.value(state.theta)
        is_bounded = np.abs(loss) <= ceiling
        # The test of stationarity is costly, so it is applied only where the loss has stopped changing.
        max_change = get_convergence_tolerance(problem) * np.maximum(np.abs(loss), problem.scales.loss)
        is_converged = is_bounded & (np.abs(loss - previous_loss) <= max_change)
        for theta in (previous_theta, state.theta):
            if is_converged.any():
                reasons, _ = classify_stationary_points(problem, theta[:, is_converged])
                is_converged[is_converged] = [reason.status == "converged" for reason in reasons]
        steps[active[is_converged]], is_diverged[active[~is_bounded]] = previous, True
        completed_work += (checkpoint - previous) * estimate_step_work(problem, config, len(active))
        continues = is_bounded & ~is_converged
        if not continues.any() or (completed_work > WORK_BUDGET and checkpoint >= MIN_STEPS):
            break
        active, state, loss = active[continues], state.select_runs(continues), loss[continues]
        if progress:
            progress(min(max(completed_work / WORK_BUDGET, checkpoint / MAX_STEPS), 1))
    return steps, is_diverged, previous
