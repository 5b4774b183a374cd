"""A comparison of many solver settings from one start, whose automatic step limits share one work budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gd_core.analysis.studies import from_same_start, get_reference_run, prepare_for_options
from gd_core.analysis.work import STUDY_WORK_BUDGET, estimate_step_work, scale_progress
from gd_core.arrays import Array
from gd_core.descent import Optimizer, OptimizerState, Progress, SolverConfig, StepContext
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.schedules import search_armijo_rate
from gd_core.solver import defaults
from gd_core.solver.driver import run_solver

MIN_STEP_LIMIT = 200  # enough to show the character of a path


def run_race(fit: Fit, entries: Sequence[Options], progress: Progress | None = None) -> list[Fit]:
    """Return a one-run fit for each of `entries`, from the reference start of `fit`.

    The cheapest entries run first. Each may use an equal share of the budget that the earlier
    ones left. That lowers only an automatic step limit, so a run's iterates are those that it has alone, to
    within rounding. First-order line searches run last, as one batch.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the start.
    entries : sequence of Options
        The descent settings to compare.
    progress : callable, optional
        Called with the approximate completed fraction.

    Returns
    -------
    list of Fit
        In the order of `entries`. A run that its share did not suffice for is unfinished.
    """
    problems = [defaults.select_initial_problem(fit.problem, options) for options in entries]
    configs = [
        defaults.build_solver_config(problem, options, 1)
        for problem, options in zip(problems, entries, strict=True)
    ]
    step_work = list(map(estimate_step_work, problems, configs, strict=True))

    def estimate_run_work(index: int) -> float:
        """Return the most work that entry `index` is likely to take. A second-order run soon converges, so it is 0."""
        return 0 if configs[index].optimizer.is_second_order else step_work[index] * configs[index].steps

    def choose_step_limit(index: int, share: float) -> int:
        """Return the step limit at which entry `index` takes about the work `share`."""
        return max(int(float(f"{share / step_work[index]:.2g}")), MIN_STEP_LIMIT)

    batched = [index for index, entry in enumerate(entries) if _can_batch(fit, entry, configs[index])]
    batched = batched if len(batched) > 1 else []
    separate = sorted((index for index in range(len(entries)) if index not in batched), key=estimate_run_work)
    fits, remaining_work = {}, float(STUDY_WORK_BUDGET)
    for completed, index in enumerate(separate):
        max_steps = choose_step_limit(index, remaining_work / (len(entries) - completed))
        fits[index] = from_same_start(
            fit,
            entries[index],
            scale_progress(progress, completed, len(entries)),
            max_steps=max_steps if _can_stop_early(fit, entries[index], configs[index]) else None,
        )
        remaining_work -= step_work[index] * fits[index].steps
    if batched:
        max_steps = choose_step_limit(batched[0], remaining_work / len(batched))
        batch_progress = scale_progress(progress, len(separate) / len(batched), len(entries) / len(batched))
        batch_fits = _run_batch(fit, [entries[index] for index in batched], max_steps, batch_progress)
        fits |= zip(batched, batch_fits, strict=True)
    return [fits[index] for index in range(len(entries))]


def _can_batch(fit: Fit, options: Options, config: SolverConfig) -> bool:
    """Return whether `options` select a full-batch first-order line search on the problem of `fit`, and no more."""
    problem, optimizer = fit.problem, config.optimizer
    return (
        config.schedule.rate is search_armijo_rate
        and not (
            optimizer.is_second_order or config.batch_size or options.epochs or options.steps is not None
        )
        and tuple(optimizer.init(problem.start_box)) == optimizer.state_names
        and _can_stop_early(fit, options, config)
        and defaults.select_initial_problem(prepare_for_options(problem, options), options) is problem
    )


def _run_batch(fit: Fit, entries: Sequence[Options], max_steps: int, progress: Progress | None) -> list[Fit]:
    """Return the fits of `entries`, which `_can_batch`, from one descent in which they share each evaluation."""
    problem, entries = fit.problem, [replace(options, start=(), starts=1) for options in entries]
    configs = [defaults.build_solver_config(problem, options, 1, max_steps) for options in entries]
    steps = min(config.steps for config in configs)
    configs = [replace(config, steps=steps) for config in configs]
    starts = np.repeat(get_reference_run(fit).convert_iterates(problem.space)[:, :1], len(entries), axis=1)
    batch_config = replace(configs[0], optimizer=_PerRunOptimizer(configs), rate=1.0)
    runs = run_solver(problem, batch_config, starts, progress, run_configs=configs)
    return [
        Fit(problem, options, config, [run], len(problem.y))
        for options, config, run in zip(entries, configs, runs, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _PerRunOptimizer(Optimizer):
    """Gives each run the optimizer and the learning rate of its entry in `configs`. Use it with a config rate of 1."""

    configs: Sequence[SolverConfig]

    def init(self, theta: Array) -> OptimizerState:
        """Return every optimizer's initial state, keyed by its index and name, and each run's index under "index"."""
        return {"index": np.arange(len(self.configs), dtype=float)} | {
            f"{index} {name}": values
            for index, config in enumerate(self.configs)
            for name, values in config.optimizer.init(theta).items()
        }

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return each run's direction under its own optimizer, times its own rate, and the next state."""
        direction, next_state = np.empty_like(context.gradient), dict(state)
        for column, index in enumerate(state["index"].astype(int).tolist()):
            config = self.configs[index]
            own_state = {name: state[f"{index} {name}"] for name in config.optimizer.state_names}
            own_direction, own_state = config.optimizer.direction(context, own_state)
            direction[:, column] = config.rate * own_direction[:, column]
            next_state |= {f"{index} {name}": values for name, values in own_state.items()}
        return direction, next_state


def _can_stop_early(fit: Fit, options: Options, config: SolverConfig) -> bool:
    """Return whether a lower step limit only shortens the path: no rate or refinement depends on the limit."""
    return not (config.schedule.is_decaying or defaults.should_refine(fit.problem, options))
