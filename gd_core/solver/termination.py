"""Stopping tests and the classification of why a run terminated, independent of the data's units."""

from collections.abc import Mapping, Sequence
from itertools import compress
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.descent import SolverConfig
from gd_core.problem.data_problem import Problem
from gd_core.second_order import Newton
from gd_core.solver import nonsmooth_models, optimality, oscillation
from gd_core.solver.runs import Run, TerminationReason
from gd_core.solver.stationarity import (
    classify_stationary_points,
    compute_scaled_gradient_norm,
    get_convergence_tolerance,
    has_negative_curvature,
)
from gd_core.solver.termination_reasons import (
    BATCH_NOISE,
    CONVERGED,
    DIVERGED,
    DOMAIN_BOUNDARY,
    NEGATIVE_CURVATURE,
    OSCILLATING,
    OUTSIDE_DOMAIN,
    RATE_DECAYED,
    STAGNATED,
    UNBOUNDED,
    UNFINISHED,
)
from gd_core.tolerances import (
    DECREASE_TOLERANCE,
    STAGNATION_TOLERANCE,
    STEP_TOLERANCE,
)

STAGNATION_STEP_COUNT = 20  # over which a second-order method must lower the loss
# Between these rates a Newton step overshoots, and the error shrinks as slowly as at 2 − rate.
SLOW_OVERSHOOT_RATES = (1.5, 2.0)
# Fraction of the start box's width. A run with a longer last step is not tested for a nonsmooth minimum.
MAX_STOPPED_STEP = 1e-5


def classify_divergence(problem: Problem, loss: float) -> TerminationReason:
    """Return the termination reason for a run whose `loss` is NaN or outside the allowed range."""
    return UNBOUNDED if loss < 0 else OUTSIDE_DOMAIN if np.isnan(loss) and not problem.is_linear else DIVERGED


def find_nonsmooth_runs(problem: Problem, runs: list[Run]) -> list[Run]:
    """Return the runs that ended where the model is not differentiable in a parameter."""
    if problem.is_linear or not runs:
        return []
    with np.errstate(all="ignore"):
        theta = np.hstack([run.theta for run in runs])
        return list(
            compress(
                runs,
                nonsmooth_models.find_nonsmooth_points(problem, theta, get_convergence_tolerance(problem)),
            )
        )


def _find_runs_at_nonsmooth_minima(problem: Problem, runs: list[Run]) -> set[Run]:
    """Return the `runs` that ended at a non-differentiable local minimum.

    The test is costly, so it is applied only to runs that have stopped at a non-differentiable point.
    """
    width = np.diff(problem.start_box)
    stopped = [
        run
        for run in runs
        if (np.abs(np.diff(run.scaled_iterates[:, -2:])) <= MAX_STOPPED_STEP * width).all()
    ]
    if not (candidates := find_nonsmooth_runs(problem, stopped)):
        return set()
    theta = np.hstack([run.theta for run in candidates])
    return set(
        compress(
            candidates,
            nonsmooth_models.find_nonsmooth_minima(problem, theta, get_convergence_tolerance(problem)),
        )
    )


class StopTest(NamedTuple):
    """The result of `check_runs`, with an entry for each run."""

    should_stop: Mask
    gradient_norm: Array
    point_reasons: list[TerminationReason | None]  # None where the point was not classified


def check_runs(
    problem: Problem,
    config: SolverConfig,
    rates: Array,
    previous_theta: Array,
    theta: Array,
    previous_norm: Array,
) -> StopTest:
    """Return which runs may stop after the step from `previous_theta` to `theta`, with their scaled gradient norms.

    A run may stop if it has stalled, or if it has converged and settled: its norm is at most `config.tolerance`, or
    no lower than `previous_norm`. A second-order run on a function with no data has also settled if the step was
    negligible and its entry in `rates` is at least 1, and has not while it lowers the function.
    """
    is_improving = is_stopped = np.zeros(theta.shape[1], dtype=bool)
    # A variable's scale may be far below the start box's width, and then a small gradient does not imply that
    # the variable is accurate.
    if not problem.has_data and config.optimizer.is_second_order:
        has_moved = (np.abs(theta - previous_theta) > STEP_TOLERANCE * np.abs(theta)).any(axis=0)
        decrease = problem.objective.value(previous_theta) - problem.objective.value(theta)
        is_improving = has_moved & (decrease > DECREASE_TOLERANCE * min(problem.target_scale, 1))
        is_stopped = ~has_moved & (rates >= 1)

    def find_settled(gradient_norm: Array) -> Mask:
        """Return which runs gain no more precision, given their `gradient_norm`."""
        is_tiny = gradient_norm <= (config.tolerance or 0)
        return (is_tiny | (gradient_norm >= previous_norm) | is_stopped) & ~is_improving

    # Confirming a minimum takes hundreds of values by finite differences, and more than a Newton step of a line
    # under a non-convex loss, so wait until some run has settled.
    has_cheap_steps = problem.is_nonconvex_linear and config.optimizer.is_second_order
    if has_cheap_steps or not problem.model.has_exact_derivatives:
        axes = problem.objective.basis if has_cheap_steps else None
        gradient_norm = compute_scaled_gradient_norm(problem, theta, axes)
        if not find_settled(gradient_norm).any():
            return StopTest(
                np.zeros(len(gradient_norm), dtype=bool), gradient_norm, [None] * len(gradient_norm)
            )
    reasons, gradient_norm = classify_stationary_points(problem, theta)
    status = np.array([reason.status for reason in reasons])
    should_stop = (status == "stalled") | (status == "converged") & find_settled(gradient_norm)
    return StopTest(should_stop, gradient_norm, [*reasons])


def is_stagnating(config: SolverConfig, loss_chunks: list[Array]) -> bool:
    """Return whether a second-order run barely lowered its loss in the last `STAGNATION_STEP_COUNT` steps.

    `loss_chunks` holds the run's loss history in consecutive arrays. A run with less than the optimizer's
    default rate, or within `SLOW_OVERSHOOT_RATES`, converges slowly and never counts as stagnating.
    """
    optimizer = config.optimizer
    if not (config.stops_on_stagnation and optimizer.is_second_order):
        return False
    if (
        config.rate < optimizer.default_rate
        or SLOW_OVERSHOOT_RATES[0] < config.rate < SLOW_OVERSHOOT_RATES[1]
    ):
        return False
    losses = np.concatenate(loss_chunks[-STAGNATION_STEP_COUNT:])
    return len(losses) >= STAGNATION_STEP_COUNT and bool(
        abs(losses[-STAGNATION_STEP_COUNT] - losses[-1]) <= STAGNATION_TOLERANCE * abs(losses[-1])
    )


def is_blocked_by_domain(problem: Problem, config: SolverConfig, theta: Array, losses: Array) -> bool:
    """Return whether a full-batch run is at `theta` on its domain's boundary, and its recent `losses` are constant.

    A line search there rejects all but vanishing steps, at the cost of dozens of evaluations each.
    """
    if problem.is_linear or config.batch_size or len(losses) < STAGNATION_STEP_COUNT:
        return False
    return bool((losses == losses[-1]).all()) and optimality.is_at_domain_boundary(problem, theta)


def classify_termination(
    problem: Problem,
    configs: Sequence[SolverConfig],
    runs: list[Run],
    step_matrix: Array | None = None,
    known_reasons: Mapping[int, TerminationReason] = MappingProxyType({}),
) -> list[Run]:
    """Return copies of `runs` with their termination reasons, given each run's entry in `configs`.

    `step_matrix` is the matrix of a linear iteration. Its spectral radius shows divergence after any number
    of steps. `known_reasons` holds, by run index, the final points that are already classified.
    """
    reason_by_index = dict(known_reasons)
    if indices := [index for index in range(len(runs)) if index not in known_reasons]:
        theta = np.hstack([runs[index].theta for index in indices])
        reason_by_index |= zip(indices, classify_stationary_points(problem, theta)[0], strict=True)
    point_reasons = [reason_by_index[index] for index in range(len(runs))]
    undecided = [
        run
        for run, reason in zip(runs, point_reasons, strict=True)
        if reason == UNFINISHED and run.status != "diverged"
    ]
    at_nonsmooth_minima = set() if problem.is_linear else _find_runs_at_nonsmooth_minima(problem, undecided)
    is_unstable = None
    if step_matrix is not None:
        is_unstable = np.abs(np.linalg.eigvals(np.nan_to_num(step_matrix))).max() > 1 + 1e-9

    def classify_run(
        run: Run, config: SolverConfig, point_reason: TerminationReason, oscillates: bool
    ) -> TerminationReason:
        """Return why `run` ended, given `point_reason`, the classification of its final point alone."""
        if run.status == "diverged":
            return run.termination
        if point_reason != UNFINISHED:
            return point_reason
        if optimality.is_at_domain_boundary(problem, run.theta):
            return DOMAIN_BOUNDARY
        if run in at_nonsmooth_minima:
            return CONVERGED
        if is_unstable and run.steps:
            return DIVERGED
        is_pure_newton = type(config.optimizer) is Newton and not problem.is_convex
        if (
            is_pure_newton
            and has_negative_curvature(problem, run.theta, problem.geometry.compute_whitened_axes(run.theta))[
                0
            ]
        ):
            return NEGATIVE_CURVATURE
        # With mini-batches the loss rises on some steps at any rate, so a rise does not show overshooting.
        fluctuation_reason = BATCH_NOISE if config.batch_size else OSCILLATING
        initial_loss = run.losses[0]
        has_grown = run.loss > initial_loss + max(abs(initial_loss), 2 * problem.scales.loss - initial_loss)
        if has_grown and is_unstable is None and not oscillation.is_transient_growth(problem, config, run):
            # Steps of bounded length cannot diverge, however long they are.
            return fluctuation_reason if config.optimizer.has_normalized_steps else DIVERGED
        if config.schedule.is_decaying and run.steps > 1:
            return RATE_DECAYED
        if not problem.is_convex and is_stagnating(config, [run.losses]):
            return STAGNATED
        is_persistent = oscillates and not oscillation.is_decaying(problem, config, run)
        return fluctuation_reason if is_persistent else UNFINISHED

    reasons = map(
        classify_run,
        runs,
        configs,
        point_reasons,
        oscillation.find_oscillating_runs(runs).tolist(),
        strict=True,
    )
    return [
        Run(run.scaled_iterates, run.losses, reason, run.space)
        for run, reason in zip(runs, reasons, strict=True)
    ]


def find_convergence_step(problem: Problem, run: Run) -> int | None:
    """Return the step from which `run` stays within the convergence tolerance, or None if it did not converge.

    The run may continue past that step to gain precision.
    """
    if run.status != "converged":
        return None
    last_outside, first_inside = -1, run.steps
    # Steps probed per iteration. Probes of a smooth convex problem are cheap.
    max_probes = 200 if problem.is_convex and not problem.has_nonsmooth_loss else 10
    probe_count = int(np.clip(200_000 // len(problem.objective.y), 1, max_probes))
    while first_inside - last_outside > 1:
        steps = np.unique(np.linspace(last_outside, first_inside, probe_count + 2).astype(int))
        steps = steps[(steps > last_outside) & (steps < first_inside)]
        with np.errstate(all="ignore"):
            unconverged_steps = steps[
                ~(
                    compute_scaled_gradient_norm(problem, run.scaled_iterates[:, steps])
                    <= get_convergence_tolerance(problem)
                )
            ]
        last_outside = unconverged_steps.max(initial=last_outside)
        first_inside = steps[steps > last_outside].min(initial=first_inside)
    return int(first_inside)
