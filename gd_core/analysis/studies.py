"""Studies that rerun a fit: optimizer comparisons, learning-rate sweeps and the details of one step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, islice
from typing import NamedTuple

import numpy as np

from gd_core.analysis.parameter_sweep import choose_rate_batch_size, run_at_rates
from gd_core.analysis.surface import SURFACE_ROW_COUNT
from gd_core.analysis.work import STUDY_WORK_BUDGET, estimate_step_work, scale_progress
from gd_core.arrays import Array, Rows
from gd_core.descent import (
    DescentState,
    Optimizer,
    Progress,
    SolverConfig,
    StepContext,
    descend,
    iter_mini_batches,
)
from gd_core.fitting import solve_problem
from gd_core.numerics.linear_recurrence import advance_by_matrix_power
from gd_core.optimizers import PlainDescent
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.second_order import LBFGS
from gd_core.solver import defaults
from gd_core.solver.preparation import build_problem
from gd_core.solver.runs import Run
from gd_core.solver.stepping import can_use_matrix_power, iter_step_objectives
from gd_core.solver.termination import find_convergence_step

SWEEP_RATE_COUNT = 16  # in the first grid
MIN_SWEEP_STEPS, MAX_SWEEP_STEPS = 50, 3000
MAX_NEWTON_SWEEP_STEPS, MAX_LBFGS_SWEEP_STEPS = 300, 1000  # such steps are costly, and few are needed
# Of the work budget, for the first grid of a nonlinear model, whose convergence tests and later grids cost the most.
NONLINEAR_SWEEP_FRACTION = 1 / 8
# Each later grid spans the neighbours of the fastest rate. Batched rates are cheap, so it takes fewer, finer grids.
BATCHED_GRID_SIZES, UNBATCHED_GRID_SIZES = (22, 22), (6, 6, 6, 6, 6)
SECOND_ORDER_GRID_SIZES = (10,)  # such a method takes so few steps that closer rates mostly tie


def get_reference_run(fit: Fit) -> Run:
    """Return the run whose start is used in comparisons: the user's first, or else that of highest initial loss."""
    return fit.runs[0] if fit.options.start else max(fit.runs, key=lambda run: run.losses[0])


def get_reference_start(fit: Fit) -> tuple[float, ...]:
    """Return the start, in the data's units, from which optimizers are compared on `fit`.

    It is the first start that the user gave, or else the one with the highest loss.
    """
    return tuple(fit.problem.space.to_user(get_reference_run(fit).scaled_iterates[:, :1])[:, 0].tolist())


def from_same_start(
    fit: Fit,
    options: Options,
    progress: Progress | None = None,
    sample: bool = False,
    max_steps: int | None = None,
) -> Fit:
    """Run one descent from the reference start of `fit`, on the same objective, with other descent settings.

    The reference start is the first one that the user gave, or else the one with the highest loss.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the start.
    options : Options
        The descent settings. Its `start` and `starts` are ignored.
    progress : callable, optional
        Called with the completed fraction.
    sample : bool, default False
        Whether a large dataset may be subsampled, as it is for surface plots.
    max_steps : int, optional
        An upper bound on the automatic step limit. It does not apply if `options` sets the steps.

    Returns
    -------
    Fit
        A result with one run.

    Raises
    ------
    InputError
        If `options` is not valid for the problem.
    """
    problem, reference = prepare_for_options(fit.problem, options), get_reference_run(fit)
    theta = reference.convert_iterates(problem.space)[:, :1]
    options = replace(options, start=(), starts=1)
    problem = problem.sample_problem(SURFACE_ROW_COUNT) if sample else problem
    return solve_problem(problem, options, theta, progress, max_steps=max_steps)


def fit_with_automatic_settings(problem: Problem, options: Options, progress: Progress | None = None) -> Fit:
    """Return the fit of the same model and loss with every descent setting chosen automatically."""
    options = options.reset_descent_options()
    return solve_problem(prepare_for_options(problem, options), options, None, progress)


def prepare_for_options(problem: Problem, options: Options) -> Problem:
    """Return `problem`, rebuilt from its dataset if `options` need other standardization or other feature columns."""
    if not problem.has_data:
        return problem
    redundant = (
        problem.rank < len(problem.space.names) and problem.space.coefficient_count and not options.penalty
    )
    is_compatible = options.is_standardized == problem.space.standardized
    is_compatible &= not redundant or options.keeps_redundant_columns == problem.space.is_kept.all()
    return problem if is_compatible else build_problem(problem.dataset, options)


@dataclass(frozen=True)
class RateSweep:
    """The number of steps to convergence at each of several learning rates."""

    steps: dict[float, int | None]  # steps needed at each rate; None if it did not converge
    max_steps: int  # the steps that each rate was allowed
    optimizer: Optimizer
    stable_rate: float | None  # the largest stable rate
    diverged_rates: set[float] = field(default_factory=set)

    @property
    def fastest(self) -> float | None:
        """The rate that converged in the fewest steps, or None. A tie goes to 1, and then to the smallest rate."""
        converged = {rate: steps for rate, steps in self.steps.items() if steps is not None}
        return min(converged, key=lambda rate: (converged[rate], rate != 1, rate), default=None)


def sweep_rates(fit: Fit, progress: Progress | None = None) -> RateSweep:
    """Count the steps to convergence at many constant learning rates, refining the grid around the fastest.

    Every run is full-batch, and begins at the first start that the user gave, or else at the start with the
    highest loss. A large dataset is subsampled.

    Parameters
    ----------
    fit : Fit
        Supplies the problem, the optimizer and the start.
    progress : callable, optional
        Called with the approximate completed fraction.

    Returns
    -------
    RateSweep
        `steps` maps each rate to its step count, or to None if it did not converge. `fastest` is the best
        rate, and `diverged_rates` holds those whose run diverged.
    """
    problem, start = (
        fit.problem.sample_problem(SURFACE_ROW_COUNT),
        get_reference_run(fit).scaled_iterates[:, :1],
    )
    config = defaults.build_solver_config(
        problem, replace(fit.options, rate=1.0, schedule=None, steps=None, batch=None), 1
    )
    solver_step_limit = config.steps
    if not can_use_matrix_power(problem, config):
        config = replace(config, steps=_choose_sweep_steps(problem, config))
    stable = replace(fit, config=config).stable_rate
    max_rate = 1.5 * stable if stable else 30 * defaults.choose_learning_rate(problem, config.optimizer)
    sweep = RateSweep({}, config.steps, config.optimizer, stable)
    rates = np.geomspace(max_rate / 100, max_rate, SWEEP_RATE_COUNT)
    batch_size = choose_rate_batch_size(problem, config, start)
    grid_sizes: tuple[int, ...] = UNBATCHED_GRID_SIZES if batch_size == 1 else BATCHED_GRID_SIZES
    first_grid = [rates]
    if config.optimizer.is_second_order:
        # It is designed for a rate of 1, so the rates up to 1 run first, and set the step limit of the others.
        first_grid, grid_sizes = [np.append(rates[rates < 1], 1.0), rates[rates > 1]], SECOND_ORDER_GRID_SIZES
    tried_rates: set[float] = set()

    def is_at_stable_minimum(run: Run, rate: float) -> bool:
        """Return whether `run` has converged to a minimum at which `rate` is not known to be unstable."""
        if run.status != "converged":
            return False
        return rate < (Fit(problem, fit.options, config, [run], len(problem.y)).stable_rate or np.inf)

    def count_steps(new_rates: Sequence[float], grid_index: int, get_limit: Callable[[], int]) -> None:
        """Run `new_rates` for up to `get_limit()` steps each, and store each one's steps to convergence in `sweep`.

        A rate is not stored if a limit below `sweep.max_steps` interrupts its run before it is at a stable minimum.
        """
        grid_progress = scale_progress(progress, grid_index, len(grid_sizes) + 1)
        batches = list(batched(new_rates, batch_size, strict=False))
        for completed, batch_rates in enumerate(batches):
            batch_progress, limit = scale_progress(grid_progress, completed, len(batches)), get_limit()
            runs = run_at_rates(problem, replace(config, steps=limit), batch_rates, start, batch_progress)
            for rate, (run,) in zip(batch_rates, runs, strict=True):
                sweep.steps[rate] = find_convergence_step(problem, run)
                if run.status == "diverged":
                    sweep.diverged_rates.add(rate)
                elif run.steps == limit < config.steps and not is_at_stable_minimum(run, rate):
                    del sweep.steps[rate]
        tried_rates.update(new_rates)

    def choose_limit(select: Callable[[list[int]], int]) -> int:
        """Return twice the step count that `select` picks from the converged rates, or the full limit if none has."""
        counts = [count for count in sweep.steps.values() if count is not None]
        return min(max(2 * select(counts), MIN_SWEEP_STEPS), config.steps) if counts else config.steps

    # The rates ascend, so one that takes far longer than all the lower ones is too large.
    for rates in first_grid:
        count_steps(_round_rates(rates), 0, partial(choose_limit, max))
    for grid_index, grid_size in enumerate(grid_sizes, 1):
        if sweep.fastest is None:
            break
        tried = sorted(tried_rates)
        best_index = tried.index(sweep.fastest)
        rates = np.geomspace(
            tried[max(best_index - 1, 0)], tried[min(best_index + 1, len(tried) - 1)], grid_size
        )
        # Only a rate that is about as fast as the fastest matters now.
        new_rates = [rate for rate in _round_rates(rates) if rate not in tried_rates]
        count_steps(new_rates, grid_index, partial(choose_limit, min))
    # The fastest rate's step count must hold in a fit, which rounds differently from a batch, and may continue
    # until an unstable run has left the minimum again.
    verified_rates = set()
    while (fastest := sweep.fastest) and fastest not in verified_rates:
        verified_rates.add(fastest)
        count_steps([fastest], len(grid_sizes) + 1, lambda: solver_step_limit)
    return replace(sweep, steps=dict(sorted(sweep.steps.items())))


def _choose_sweep_steps(problem: Problem, config: SolverConfig) -> int:
    """Return the step limit at which the first grid of a rate sweep fits in its share of the work budget."""
    max_steps = MAX_SWEEP_STEPS
    if config.optimizer.is_second_order:  # most of its runs converge or diverge long before the limit
        max_steps = MAX_LBFGS_SWEEP_STEPS if isinstance(config.optimizer, LBFGS) else MAX_NEWTON_SWEEP_STEPS
        config = replace(config, optimizer=PlainDescent())
    budget = STUDY_WORK_BUDGET * (1 if problem.has_linear_predictor else NONLINEAR_SWEEP_FRACTION)
    steps = budget / estimate_step_work(problem, config, SWEEP_RATE_COUNT)
    return int(np.clip(float(f"{steps:.2g}"), MIN_SWEEP_STEPS, max_steps))


def _round_rates(rates: Array) -> list[float]:
    """Return the distinct values of `rates` to 4 significant digits, in increasing order."""
    return sorted({float(f"{rate:.4g}") for rate in rates})


class StepDetails(NamedTuple):
    """The quantities of one step, which sets theta to theta - rate × direction."""

    rate: float
    gradient: Array  # (parameters,), on the batch if there is one
    direction: Array
    previous_state: dict[str, Array]  # the optimizer's state before the step
    optimizer_state: dict[str, Array]  # after the step
    batch_indices: Rows | None  # None for a full-batch step


def compute_step_details(fit: Fit, run: Run, step: int) -> StepDetails:
    """Return the details of the update from iterate `step` of `run`, by replaying it. Refinement is not covered."""
    problem = defaults.select_initial_problem(fit.problem, fit.options)
    config = fit.config
    start = run.scaled_iterates[:, :1]
    objectives = iter_step_objectives(problem, config)
    state = DescentState(start, config.optimizer.init(start))
    with np.errstate(all="ignore"):
        if step and can_use_matrix_power(problem, config):
            _, state = advance_by_matrix_power(problem.objective, config, state, range(step))
        elif step:
            _, state = descend(objectives, config, state, range(step))
        objective, theta = next(objectives), run.scaled_iterates[:, [step]]
        context = StepContext(objective, theta, objective.gradient(theta), step)
        direction, optimizer_state = config.optimizer.direction(context, state.optimizer_state)
        rate = config.schedule.rate(config, context, direction, state.rate)
    rows = (
        next(islice(iter_mini_batches(len(problem.y), config.batch_size, config.seed), step, None))
        if config.batch_size
        else None
    )
    before, after = (
        {name: arrays[name][:, 0] for name in config.optimizer.state_names}
        for arrays in (state.optimizer_state, optimizer_state)
    )
    return StepDetails(float(np.ravel(rate)[0]), context.gradient[:, 0], direction[:, 0], before, after, rows)
