"""Refinement on a very large dataset, with the gradient of all the rows and the curvature of a subsample."""

from dataclasses import replace
from typing import cast

import numpy as np

from gd_core.descent import DescentState, Progress, SolverConfig, descend
from gd_core.numerics.sampling import SUBSAMPLE_DIVISOR
from gd_core.problem.data_problem import Problem
from gd_core.second_order import GaussNewton
from gd_core.solver import termination
from gd_core.solver.continuations import append_continuations, prepend_iterate, stack_final_parameters
from gd_core.solver.defaults import LARGE_ROW_COUNT
from gd_core.solver.driver import run_solver
from gd_core.solver.interior_point import UndampedGaussNewton
from gd_core.solver.network_newton import can_solve_output_layer
from gd_core.solver.refinement_methods import refine_nonsmooth_runs
from gd_core.solver.runs import Run
from gd_core.solver.stationarity import compute_scaled_gradient_norm
from gd_core.tolerances import CONVERGENCE_TOLERANCE

# Each such step gains nearly two digits, unless the subsample misses something, such as a rare category.
MAX_SAMPLED_CURVATURE_STEPS = 8
MIN_SAMPLED_CURVATURE_TOLERANCE = 1e-11  # the stop tolerance of a logistic fit with a loss of about 0.006
CONTRACTION_MARGIN = 2  # a step may shrink the gradient this many times less than the previous step did
STALLED_STEP_COUNT = 2  # enough to remove the error of binning


def can_sample_curvature(problem: Problem, config: SolverConfig) -> bool:
    """Return whether `problem` is very large, and the curvature of a subsample can reach `config.tolerance`.

    The tolerance is lowest where the curvature comes from a few rows, as with a rare class. A subsample may miss those.
    """
    return (
        len(problem.y) >= LARGE_ROW_COUNT
        and (config.tolerance or 0) > MIN_SAMPLED_CURVATURE_TOLERANCE
        and not can_solve_output_layer(problem)
    )


def refine_with_sampled_curvature(
    problem: Problem, config: SolverConfig, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Return a continuation of each of `runs` on all the rows of `problem`, under the Gauss–Newton `config`.

    It approaches the minimum on the subsample first, and uses the curvature of all the rows only if that fails.
    """
    subsample = problem.summarize_rows(len(problem.y) // SUBSAMPLE_DIVISOR)
    has_minimum = problem.is_convex or runs[0].status == "converged"
    subsample_runs = run_solver(
        subsample, replace(config, steps=2) if has_minimum else config, stack_final_parameters(runs), progress
    )
    has_minimum |= any(run.status == "converged" for run in subsample_runs)
    sampled_config = replace(
        config,
        optimizer=replace(cast(GaussNewton, config.optimizer), curvature_objective=subsample.objective),
        steps=MAX_SAMPLED_CURVATURE_STEPS if has_minimum else termination.STAGNATION_STEP_COUNT,
    )
    starts = stack_final_parameters(subsample_runs)
    if problem.is_convex and not problem.objective.bounds:
        continuations = [
            _continue_convex_run(problem, subsample, sampled_config, run, progress) for run in subsample_runs
        ]
    elif problem.bins and all(run.status == "stalled" for run in subsample_runs):
        # Bins include every row, so a run that has stalled on them would also stall on the rows.
        continuations = run_solver(
            problem, replace(sampled_config, steps=STALLED_STEP_COUNT), starts, progress
        )
        continuations = [
            replace(run, termination=binned_run.termination) if run.status == "unfinished" else run
            for binned_run, run in zip(subsample_runs, continuations, strict=True)
        ]
    else:
        continuations = run_solver(problem, sampled_config, starts, progress)

    if has_minimum and (slow_runs := [run for run in continuations if run.steps >= sampled_config.steps]):
        final_runs = run_solver(problem, config, stack_final_parameters(slow_runs), progress)
        continuations = append_continuations(continuations, [[run] for run in slow_runs], final_runs)
    continuations = [
        prepend_iterate(continuation, run.theta, run.loss)
        for run, continuation in zip(runs, continuations, strict=True)
    ]
    return refine_nonsmooth_runs(problem, config, continuations, progress)


def _continue_convex_run(
    problem: Problem, subsample: Problem, config: SolverConfig, start: Run, progress: Progress | None
) -> Run:
    """Return a run on the convex `problem` from the end of `start`, whose last step may need no pass over the rows.

    With the curvature of `subsample`, each step shrinks the gradient by about the same factor. Once a run has
    converged, and that factor shows that one more step meets the stop tolerance, the step is not evaluated.
    """
    (run,) = run_solver(problem, replace(config, tolerance=CONVERGENCE_TOLERANCE), start.theta, progress)
    if run.status != "converged":
        return run
    objective, tolerance = problem.objective, config.tolerance or 0
    previous_norm, norm = compute_scaled_gradient_norm(problem, run.scaled_iterates[:, -2:])
    if norm <= tolerance:
        return run
    if CONTRACTION_MARGIN * norm**2 > tolerance * previous_norm:
        return append_continuations([run], [[run]], run_solver(problem, config, run.theta, progress))[0]
    optimizer = UndampedGaussNewton(curvature_objective=subsample.objective)
    state = DescentState(run.theta, optimizer.init(run.theta))
    theta = descend([objective], replace(config, optimizer=optimizer), state, range(1))[1].theta
    decrease = np.vdot(objective.gradient(run.theta), run.theta - theta) / 2  # about 1e-13 of the loss
    return replace(
        run,
        scaled_iterates=np.hstack([run.scaled_iterates, theta]),
        losses=np.append(run.losses, run.loss - decrease),
    )
