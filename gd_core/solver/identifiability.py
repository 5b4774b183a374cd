"""The rank of a problem: how many independent combinations of its parameters change the predictions."""

from dataclasses import replace

import numpy as np

from gd_core.numerics import whitening
from gd_core.problem.data_problem import Problem
from gd_core.solver.initialization.multistart import STAGE_ROW_COUNTS

TRIAL_COUNT = 8


def with_rank(problem: Problem) -> Problem:
    """Return `problem` with `rank` set to the number of parameter combinations that affect the predictions.

    A linear problem's objective also gets a `basis` in which those combinations are decorrelated. A nonlinear model is
    measured at several points near `search_minimum`, where the rank may be lower by chance.
    """
    if problem.is_linear or problem.search_minimum is None:
        objective, points = problem.compress_objective(), problem.start_box.mean(axis=1, keepdims=True)
    else:
        factors = np.random.default_rng(0).lognormal(0, 0.3, (problem.parameter_count, TRIAL_COUNT))
        nearby = problem.search_minimum * factors + np.diff(problem.start_box) / 100
        objective, points = (
            problem.sample_objective(STAGE_ROW_COUNTS[-1]),
            np.hstack([nearby, problem.search_minimum]),
        )
    with np.errstate(all="ignore"):
        root = whitening.compute_jacobian_root(objective, points)
    axes = whitening.compute_whitening_matrix(
        whitening.append_penalty_rows(root, objective.penalty, problem.scales.curvature)
    )
    problem = replace(problem, rank=int(whitening.compute_rank(axes).max()))
    if not problem.is_linear:
        return problem
    return replace(
        problem, full_objective=problem.full_objective.with_basis(axes[0]), required_row_indices=None
    )
