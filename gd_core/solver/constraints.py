"""Apply fixed values and bounds to a problem, by a change of solver coordinates that suits any model.

Each constrained parameter becomes a multiple of one coordinate. A bound is then a limit on that coordinate, and
fixing the parameter removes it.
"""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.problem.constraints import Constraints
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import ParameterSpace, ReparameterizedModel
from gd_core.solver.identifiability import with_rank


def constrain_problem(problem: Problem, constraints: Constraints) -> Problem:
    """Return `problem` in coordinates that apply `constraints`. It must be unconstrained, as a builder returns it."""
    old = problem.space
    space = replace(old, fixed=constraints.fixed, user_bounds=constraints.bounds)
    if not space.is_constrained:
        return problem
    is_free = space.is_kept[old.is_kept]
    is_constrained = ~is_free | space.user_bounds.select_parameters(old.is_kept).is_bounded
    alignment = _align_axes(old, is_constrained)
    # The old coordinates are expansion @ theta + origin.
    expansion, origin = np.linalg.inv(alignment)[:, is_free], old.from_user(space.offset)
    to_user_matrix = old.to_user_matrix @ expansion
    constrained_indices = np.flatnonzero(old.is_kept)[is_constrained]
    to_user_matrix[constrained_indices] *= np.eye(len(is_free))[is_constrained][
        :, is_free
    ]  # removes rounding
    reduction = alignment[is_free]
    space = replace(space, to_user_matrix=to_user_matrix, from_user_matrix=reduction @ old.from_user_matrix)

    objective = replace(problem.full_objective, bounds=space.solver_bounds, basis=np.eye(len(reduction)))
    if not np.array_equal(expansion, np.eye(len(is_free))):
        objective = replace(
            objective,
            model=ReparameterizedModel(objective.model, expansion, origin),
            penalty=None if objective.penalty is None else objective.penalty @ expansion,
        )
    center = objective.bounds.project(reduction @ (problem.start_box.mean(axis=1, keepdims=True) - origin))
    minimum = problem.search_minimum
    constrained = replace(
        problem,
        space=space,
        full_objective=objective,
        start_box=center + np.abs(reduction) @ np.diff(problem.start_box) * [-0.5, 0.5],
        search_minimum=None if minimum is None else objective.bounds.project(reduction @ (minimum - origin)),
        is_linear=problem.model.is_linear_in({name for name in space.names if name not in space.fixed}),
    )
    return with_rank(constrained) if problem.model.is_identifiable else constrained


def _align_axes(space: ParameterSpace, is_constrained: Mask) -> Array:
    """Return the matrix from theta to coordinates in which each parameter in `is_constrained` has its own axis."""
    to_user = space.to_user_matrix[space.is_kept]
    alignment = np.eye(len(to_user))
    alignment[is_constrained] = to_user[is_constrained] / to_user.diagonal()[is_constrained, None]
    return alignment
