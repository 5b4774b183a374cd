"""The second-order methods that refine runs on one problem, and the choice among them."""

from dataclasses import replace
from typing import cast

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import Progress, SolverConfig
from gd_core.losses import HalfSquared
from gd_core.problem.data_problem import Problem
from gd_core.schedules import SCHEDULES
from gd_core.second_order import DampedNewton, GaussNewton, WhitenedNewton
from gd_core.solver import defaults, network_newton, nonsmooth_models, optimality, termination
from gd_core.solver.bfgs import SMOOTH_SETTINGS, run_bfgs
from gd_core.solver.continuations import append_continuations, prepend_iterate, stack_final_parameters
from gd_core.solver.driver import run_solver
from gd_core.solver.interior_point import solve_interior_point
from gd_core.solver.runs import Run
from gd_core.solver.termination_reasons import (
    NONSMOOTH_POINT,
    STAGNATED,
    UNFINISHED,
)

MAX_REFINEMENT_STEPS = 200
MAX_FINAL_STEPS = 600  # of the lowest run alone
MAX_NEWTON_STEPS = 12  # enough to converge from near a minimum
NEGLIGIBLE_DAMPING = 1e-8


def build_refinement_config(
    problem: Problem, is_near_minimum: bool = False, loss: float = np.inf
) -> SolverConfig:
    """Return the optimizer, step limit and stopping tolerance with which runs on `problem` are refined.

    Runs that begin near a minimum need no initial damping. Without exact derivatives, BFGS has brought them there.
    `loss` is an estimate of the loss at the minimum, if there is one.
    """
    optimizer = defaults.select_refinement_optimizer(problem)
    if is_near_minimum and problem.is_nonconvex_linear:
        # Gauss–Newton omits the negative curvature of the outliers, and so converges only linearly.
        optimizer = defaults.adapt_to_constraints(DampedNewton(), problem)
    if is_near_minimum or not problem.model.has_exact_derivatives:
        optimizer = replace(optimizer, initial_damping=NEGLIGIBLE_DAMPING)
    return SolverConfig(
        optimizer,
        SCHEDULES["constant"],
        1.0,
        MAX_REFINEMENT_STEPS,
        defaults.choose_stop_tolerance(problem, loss),
    )


def run_refinement(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> list[Run]:
    """Return a refined run from each column of `starts`, by the method that suits the loss."""
    if problem.is_convex and defaults.is_step_costly(problem) and starts.shape[1] > 1:
        # There is one minimum, so every run continues along the path of the lowest.
        losses = problem.objective.value(starts)
        (shared,) = run_refinement(problem, config, starts[:, [losses.argmin()]], progress)
        return [
            prepend_iterate(shared, start[:, None], loss)
            for start, loss in zip(starts.T, losses, strict=True)
        ]
    if problem.is_quadratic and defaults.is_step_costly(problem) and not problem.objective.bounds:
        return run_solver(
            problem, replace(config, optimizer=WhitenedNewton(problem.scales.curvature)), starts, progress
        )
    if network_newton.can_solve_output_layer(problem):
        return _refine_network(problem, config, starts, progress)
    if not problem.has_nonsmooth_loss:
        return _refine_smooth(problem, config, starts, progress)
    with np.errstate(all="ignore"):
        paths = solve_interior_point(problem, starts, progress).transpose(2, 0, 1)
    distinct_iterates = [path[:, np.append(True, np.diff(path).any(axis=0))] for path in paths]
    return refine_nonsmooth_runs(
        problem, config, classify_paths(problem, config, distinct_iterates), progress
    )


def _refine_smooth(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> list[Run]:
    """Return a run from each column of `starts` by the optimizer of `config`, and by others where it fails."""
    runs = refine_nonsmooth_runs(problem, config, run_solver(problem, config, starts, progress), progress)
    for refine in (_restart_from_least_squares, _refine_with_full_hessian, _refine_lowest_run):
        runs = refine(problem, config, runs, progress)
    return runs


def _refine_network(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> list[Run]:
    """Return a run from each column of `starts`, by Newton steps that solve for the network's output layer.

    A run that does not converge, as when that solution is lost to rounding, continues in all the parameters.
    """
    with np.errstate(all="ignore"):
        runs = network_newton.run_projected_newton(
            problem, starts, cast(GaussNewton, config.optimizer).initial_damping, progress
        )
        runs = termination.classify_termination(problem, [config] * len(runs), runs)
    if not (unconverged := [run for run in runs if run.status != "converged"]):
        return runs
    continuations = _refine_smooth(problem, config, stack_final_parameters(unconverged), progress)
    return append_continuations(runs, [[run] for run in unconverged], continuations)


def run_coarse_bfgs(problem: Problem, runs: list[Run], progress: Progress | None) -> list[Run]:
    """Continue each of `runs` by BFGS with cheap forward-difference gradients, and return the new segments.

    They end near the minimum, which leaves few of the costly Newton steps to take.
    """
    objective = problem.objective.with_coarse_gradient()
    starts = stack_final_parameters(runs)
    with np.errstate(all="ignore"):
        unit_offsets = nonsmooth_models.compute_unit_offsets(problem, starts)
        loss_scale = nonsmooth_models.get_loss_scale(problem)
        paths = run_bfgs(objective, starts, unit_offsets, loss_scale, progress, SMOOTH_SETTINGS)
        return [Run(path, objective.value(path), UNFINISHED, problem.space) for path in paths]


def classify_paths(problem: Problem, config: SolverConfig, paths: list[Array]) -> list[Run]:
    """Return a run with its termination reason for each of `paths`, (parameters, steps + 1)."""
    with np.errstate(all="ignore"):
        runs = [Run(path, problem.objective.value(path), UNFINISHED, problem.space) for path in paths]
        return termination.classify_termination(problem, [config] * len(runs), runs)


def refine_nonsmooth_runs(
    problem: Problem, config: SolverConfig, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Continue with BFGS the `runs` that stopped, unconverged, at a non-differentiable point of the model.

    For a function with no data, a pattern search then continues the best run if it is still stalled.
    """
    unconverged = [run for run in runs if run.termination in (NONSMOOTH_POINT, STAGNATED, UNFINISHED)]
    if not (nonsmooth_runs := termination.find_nonsmooth_runs(problem, unconverged)):
        return runs
    starts = stack_final_parameters(nonsmooth_runs)
    with np.errstate(all="ignore"):
        unit_offsets = nonsmooth_models.compute_unit_offsets(problem, starts)
        paths = run_bfgs(
            problem.objective, starts, unit_offsets, nonsmooth_models.get_loss_scale(problem), progress
        )
    runs = _append_paths(problem, config, runs, dict(zip(nonsmooth_runs, paths, strict=True)))

    lowest = min(runs, key=lambda run: run.loss)
    if problem.has_data or problem.parameter_count == 1 or lowest.termination != NONSMOOTH_POINT:
        return runs
    with np.errstate(all="ignore"):
        path = optimality.run_pattern_search(problem, lowest.theta)
    return _append_paths(problem, config, runs, {lowest: path})


def _append_paths(
    problem: Problem, config: SolverConfig, runs: list[Run], paths: dict[Run, Array]
) -> list[Run]:
    """Extend the runs that stopped at a non-differentiable point by their `paths`.

    Those that remain unconverged are marked `NONSMOOTH_POINT`, since more steps would not help.
    """
    continuations = [
        replace(continuation, termination=NONSMOOTH_POINT)
        if continuation.status == "unfinished" or continuation.termination == STAGNATED
        else continuation
        for continuation in classify_paths(problem, config, list(paths.values()))
    ]
    return append_continuations(runs, [[run] for run in paths], continuations)


def _restart_from_least_squares(
    problem: Problem, config: SolverConfig, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Continue the unconverged `runs` of a convex, robust loss from the least-squares fit, if that converges.

    Without the centring of x, a random start may be so far off that such a loss has no curvature on any row.
    """
    unconverged = [run for run in runs if run.status == "unfinished"]
    if not (unconverged and problem.is_convex) or problem.has_squared_loss or problem.is_binary:
        return runs
    squared = replace(problem, full_objective=replace(problem.full_objective, loss=HalfSquared()))
    (least_squares,) = run_solver(squared, build_refinement_config(squared), unconverged[0].theta, progress)
    (shared,) = run_solver(problem, config, least_squares.theta, progress)
    if shared.status != "converged":
        return runs
    continuations = [prepend_iterate(shared, run.theta, run.loss) for run in unconverged]
    return append_continuations(runs, [[run] for run in unconverged], continuations)


def _refine_with_full_hessian(
    problem: Problem, config: SolverConfig, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Continue the unconverged `runs` with damped Newton steps, and keep the continuations that converge.

    Gauss–Newton converges slowly where the residuals are large, or where the loss has negative curvature.
    """
    unconverged = [run for run in runs if run.termination in (STAGNATED, UNFINISHED)]
    if not unconverged or problem.is_convex or isinstance(config.optimizer, DampedNewton):
        return runs
    optimizer = defaults.adapt_to_constraints(DampedNewton(), problem)
    newton_config = replace(config, optimizer=optimizer, steps=MAX_NEWTON_STEPS)
    continuations = run_solver(problem, newton_config, stack_final_parameters(unconverged), progress)
    converged = {
        run: continuation
        for run, continuation in zip(unconverged, continuations, strict=True)
        if continuation.status == "converged"
    }
    return append_continuations(runs, [[run] for run in converged], list(converged.values()))


def _refine_lowest_run(
    problem: Problem, config: SolverConfig, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Continue the lowest of `runs` until it converges, if a penalty guarantees that there is a minimum.

    The loss of a network may decrease very slowly for hundreds of steps, while similar units separate. Corrected
    steps follow such a curved valley faster. Earlier in a run, they would often leave a better valley. They
    change only the last digits of the loss, so a problem with a `coarse_tolerance` takes none.
    """
    lowest = min(runs, key=lambda run: run.loss)
    needs_precision = problem.objective.penalty is not None and not problem.coarse_tolerance
    if not needs_precision or lowest.termination not in (STAGNATED, UNFINISHED):
        return runs
    optimizer = replace(defaults.select_refinement_optimizer(problem), correction_count=1)
    config = replace(config, optimizer=optimizer, steps=MAX_FINAL_STEPS, stops_on_stagnation=False)
    return append_continuations(runs, [[lowest]], run_solver(problem, config, lowest.theta, progress))
