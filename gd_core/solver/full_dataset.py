"""Continuation on the full dataset of the runs that ended on a sample."""

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import Progress, SolverConfig
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver import defaults
from gd_core.solver.continuations import append_continuations, stack_final_parameters
from gd_core.solver.driver import run_solver
from gd_core.solver.minima import group_by_predictions
from gd_core.solver.refinement_methods import build_refinement_config, classify_paths, run_refinement
from gd_core.solver.row_merging import can_merge_rows, find_minimum_by_merging
from gd_core.solver.runs import Run
from gd_core.solver.sampled_curvature import can_sample_curvature, refine_with_sampled_curvature
from gd_core.solver.termination_reasons import PRUNED

# Local minima × rows up to which every minimum is refined.
MAX_REFINEMENT_WORK = 200_000
# A sample's loss is accurate to a few percent, so a minimum this many times higher is not the best one.
MAX_CANDIDATE_LOSS_RATIO = 1.2


def continue_runs_on_all_rows(
    problem: Problem,
    options: Options,
    runs: list[Run],
    progress: Progress | None,
    solution: Run | None = None,
) -> list[Run]:
    """Return `runs`, which ended on a sample, continued or evaluated on all the rows of `problem`.

    `solution` is a run that has been continued already. Its steps on all the rows are reused where they apply.
    """
    # Runs with the same predictions on the sample continue as one. Groups that are not selected only get
    # their loss on all the rows.
    active = [run for run in runs if run.status != "diverged"]
    has_single_minimum = problem.is_convex and all(run.status == "converged" for run in active)
    groups = (
        [sorted(active, key=lambda run: run.loss)]
        if has_single_minimum
        else group_by_predictions(problem, active)
    )
    candidates = [group for group in groups[1:] if group[0].status == "converged"]
    if len(candidates) * len(problem.y) > MAX_REFINEMENT_WORK:
        candidates = [
            group for group in candidates if group[0].loss < MAX_CANDIDATE_LOSS_RATIO * groups[0][0].loss
        ]
    selected = [groups[0], *candidates]
    representatives = [group[0] for group in selected]
    if solution and len(selected) == 1 and (segment := _find_shared_segment(problem, solution, groups[0][0])):
        continuations = [segment]
    elif defaults.should_refine(problem, options):
        continuations = _refine_on_all_rows(problem, representatives, progress)
    else:
        continuations = run_solver(
            problem.with_fused_objective() if problem.is_linear else problem,  # others need a line search
            defaults.build_solver_config(problem, options, len(representatives)),
            stack_final_parameters(representatives),
            progress,
        )
    for group in groups:
        if group not in selected:
            loss = problem.objective.value(group[0].theta)
            reason = PRUNED if group[0].status == "converged" else group[0].termination
            selected = [*selected, group]
            continuations = [*continuations, Run(group[0].theta, loss, reason, problem.space)]
    return append_continuations(runs, selected, continuations)


def _find_shared_segment(problem: Problem, solution: Run, run: Run) -> Run | None:
    """Return the steps of `solution` on all the rows, if they begin at the sample's minimum that `run` reached."""
    first = solution.refinement_start_step or 0
    segment = Run(
        solution.scaled_iterates[:, first:], solution.losses[first:], solution.termination, problem.space
    )
    signatures = problem.geometry.compute_signatures(np.hstack([run.theta, segment.scaled_iterates[:, :1]]))
    is_same_minimum = (
        problem.is_convex or problem.geometry.match_signatures(signatures, signatures[:, :1]).all()
    )
    return segment if is_same_minimum else None


def _refine_on_all_rows(problem: Problem, runs: list[Run], progress: Progress | None) -> list[Run]:
    """Return a continuation on all the rows for each of `runs`, by the method that suits the loss and the size."""
    config = build_refinement_config(problem, is_near_minimum=True, loss=runs[0].loss)
    if problem.has_nonsmooth_loss:
        return _refine_nonsmooth_loss(problem, config, stack_final_parameters(runs), progress)
    problem = problem.with_fused_objective()
    if can_sample_curvature(problem, config):
        return refine_with_sampled_curvature(problem, config, runs, progress)
    return run_refinement(problem, config, stack_final_parameters(runs), progress)


def _refine_nonsmooth_loss(
    problem: Problem, config: SolverConfig, starts: Array, progress: Progress | None
) -> list[Run]:
    """Return a refined run from each of `starts`, found with merged rows where that is possible."""
    if can_merge_rows(problem) and starts.shape[1] == 1:
        with np.errstate(all="ignore"):
            minimum = find_minimum_by_merging(problem, starts, progress)
        if minimum is not None:
            runs = classify_paths(problem, config, [np.hstack([starts, minimum])])
            if runs[0].status == "converged":
                return runs
    return run_refinement(problem, config, starts, progress)
