"""Tests of whether the data determine a parameter, or a function of the parameters."""

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.numerics import whitening
from gd_core.problem.data_problem import Problem
from gd_core.tolerances import RANK_TOLERANCE, SENSITIVITY_TOLERANCE

# A combination of parameters is nearly unidentifiable if it changes the predictions by less than this
# fraction of what each parameter does alone.
NEAR_SINGULAR_TOLERANCE = 1e-3
SINGULAR_TOLERANCE = 100 * RANK_TOLERANCE  # the same fraction, at the level of rounding error


def find_unidentifiable_parameters(problem: Problem, theta: Array, exact: bool = False) -> Mask:
    """Return a mask of the user's parameters that, alone or in combination, barely affect the predictions.

    The test is local to `theta`. With `exact`, the effect must be 0 to within rounding.
    """
    if problem.model.is_linear_predictor and problem.rank == problem.parameter_count:
        return np.zeros(len(problem.space.names), dtype=bool)
    with np.errstate(all="ignore"):
        root = problem.geometry.compute_root(theta)[0]
    norms = whitening.compute_column_norms(root)
    _, singular_values, directions = np.linalg.svd(root / np.where(norms > 0, norms, 1))
    rank = (singular_values > (SINGULAR_TOLERANCE if exact else NEAR_SINGULAR_TOLERANCE)).sum()
    involved = np.linalg.norm(directions[rank:], axis=0) > 0.01
    involved |= _find_insensitive_coordinates(problem, norms)
    return np.abs(problem.space.to_user_matrix) @ involved > 0


def find_estimable_functions(problem: Problem, theta: Array, gradients: Array) -> Mask:
    """Return which functions of the user's parameters are identifiable, given their `gradients` as rows.

    For example, the model a*b*x determines the product a*b, but neither factor.
    """
    is_affected = gradients[:, find_unidentifiable_parameters(problem, theta, exact=True)].any(axis=1)
    if not is_affected.any():
        return ~is_affected
    with np.errstate(all="ignore"):
        root = problem.geometry.compute_root(theta)[0]
    norms = whitening.compute_column_norms(root)
    solver_gradients = gradients @ problem.space.to_user_matrix
    is_sensitive = ~solver_gradients[:, _find_insensitive_coordinates(problem, norms)].any(axis=1)
    norms = np.where(norms > 0, norms, 1)
    _, singular_values, directions = np.linalg.svd(root / norms)
    null_space, scaled = directions[(singular_values > SINGULAR_TOLERANCE).sum() :], solver_gradients / norms
    is_orthogonal = np.linalg.norm(scaled @ null_space.T, axis=1) <= 1e-6 * np.linalg.norm(scaled, axis=1)
    return ~is_affected | (is_sensitive & is_orthogonal)


def _find_insensitive_coordinates(problem: Problem, norms: Array) -> Mask:
    """Return which coordinates of theta barely affect the predictions, given their Jacobian column `norms`.

    An example is the width of a step so sharp that no row lies on it.
    """
    if problem.is_linear:
        return norms == 0
    return norms * np.ptp(problem.start_box, axis=1) < SENSITIVITY_TOLERANCE * problem.target_scale
