"""Refinement: which runs continue with second-order steps."""

from gd_core.descent import Progress
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver import defaults
from gd_core.solver.continuations import append_continuations, stack_final_parameters
from gd_core.solver.full_dataset import continue_runs_on_all_rows
from gd_core.solver.minima import compute_scaled_distance
from gd_core.solver.refinement_methods import (
    build_refinement_config,
    run_coarse_bfgs,
    run_refinement,
)
from gd_core.solver.runs import Run
from gd_core.solver.termination_reasons import (
    PLATEAU,
    SADDLE,
    SEPARATED,
)
from gd_core.tolerances import NEGLIGIBLE_STEP_TOLERANCE


def refine_runs(
    problem: Problem,
    sample: Problem,
    options: Options,
    runs: list[Run],
    progress: Progress | None,
    solution: Run | None = None,
) -> list[Run]:
    """Return `runs`, extended by second-order steps where allowed, and evaluated on all the rows.

    `runs` descended on `sample`, which for a small dataset is `problem` itself. `solution` is a finished run, if
    one is known, whose steps on all the rows need not be repeated.
    """
    if defaults.should_refine(problem, options):
        runs = _refine_on_sample(problem, sample, runs, progress)
    if sample is problem or all(run.status == "diverged" for run in runs):
        return runs
    return continue_runs_on_all_rows(problem, options, runs, progress, solution)


def _refine_on_sample(
    problem: Problem, sample: Problem, runs: list[Run], progress: Progress | None
) -> list[Run]:
    """Return `runs`, with those that may still improve continued by second-order steps on `sample`."""
    active = [run for run in runs if run.status != "diverged"]
    lowest = min(active, key=lambda run: run.loss, default=None)
    stalled_reasons = (PLATEAU, SADDLE, SEPARATED)
    pending = [
        run
        for run in active
        if run.status != "converged" and (run is lowest or run.termination not in stalled_reasons)
    ]
    # A function's minimum may be flat, and far from a point with a small gradient. A constrained or a costly
    # descent may end before it has full precision.
    if (
        not problem.has_data
        or problem.space.is_constrained
        or (sample is problem and defaults.is_step_costly(problem))
    ):
        pending += [run for run in active if run.status == "converged"]
    if pending and not problem.model.has_exact_derivatives:
        approaches = run_coarse_bfgs(sample, pending, progress)
        runs = append_continuations(runs, [[run] for run in pending], approaches)
        pending = [run for run in runs if run.refinement_start_step is not None]
    if pending:
        continuations = run_refinement(
            sample, build_refinement_config(sample), stack_final_parameters(pending), progress
        )
        accepted = {
            run: continuation
            for run, continuation in zip(pending, continuations, strict=True)
            if run.status != "converged"
            or compute_scaled_distance(sample, continuation, run.theta) > NEGLIGIBLE_STEP_TOLERANCE
        }
        runs = append_continuations(runs, [[run] for run in accepted], list(accepted.values()))
    return runs
