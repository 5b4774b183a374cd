"""Whether a point is stationary, and whether it is then a minimum, a saddle or on a plateau."""

from functools import singledispatch

import numpy as np

from gd_core.arrays import Array, Mask, apply_matrices
from gd_core.bounded_step import solve_bounded_step
from gd_core.numerics import whitening
from gd_core.numerics.sampling import SAMPLE_SIZE
from gd_core.problem.data_problem import Problem
from gd_core.problem.function_problem import FunctionProblem
from gd_core.second_order import decompose_symmetric
from gd_core.solver import nonsmooth_models, optimality
from gd_core.solver.nonsmooth_losses import compute_min_norm_subgradient
from gd_core.solver.runs import TerminationReason
from gd_core.solver.termination_reasons import (
    CONVERGED,
    NONSMOOTH_POINT,
    PLATEAU,
    RANK_LOSS,
    SADDLE,
    SEPARATED,
    UNFINISHED,
)
from gd_core.tolerances import (
    CONVERGENCE_TOLERANCE,
    NEGATIVE_CURVATURE_TOLERANCE,
    PLATEAU_GRADIENT_TOLERANCE,
    SENSITIVITY_TOLERANCE,
)

# Of the reference curvature. It is many times the error of a small sample, so a higher eigenvalue there is positive.
MIN_SAMPLED_CURVATURE = 0.2


def get_convergence_tolerance(problem: Problem) -> float:
    """Return the scaled gradient norm at or below which a point of `problem` is stationary."""
    return max(CONVERGENCE_TOLERANCE, problem.scales.relative_rounding, problem.coarse_tolerance)


def compute_scaled_gradient_norm(problem: Problem, theta: Array, axes: Array | None = None) -> Array:
    """Return the norm of each run's gradient at `theta`, independent of units, for the convergence test: (runs,).

    The gradient is multiplied by `axes`, whose rows are parameter steps that each change the predictions by an RMS of
    1. For a linear model under squared error, the norm is the RMS difference between the run's predictions and the
    optimal ones, as a fraction of the target scale.
    """
    objective, axes = (
        problem.objective,
        problem.geometry.compute_whitened_axes(theta) if axes is None else axes,
    )
    gradient = (
        compute_min_norm_subgradient(problem, theta, axes)
        if problem.has_nonsmooth_loss
        else objective.bounds.project_gradient(theta, objective.gradient(theta))
    )
    norms = np.linalg.norm(apply_matrices(axes, gradient), axis=0) / problem.scales.derivative
    if objective.bounds and problem.is_linear and not problem.has_nonsmooth_loss:
        return _correct_for_active_bounds(problem, theta, axes, norms)
    return norms


def _correct_for_active_bounds(problem: Problem, theta: Array, axes: Array, norms: Array) -> Array:
    """Return `norms`, measured only along directions that the bounds allow wherever that could change a status.

    `axes` also moves parameters that are at a bound, which overstates a norm, and its rounding error, by up to the
    square root of the condition number.
    """
    bounds, tolerance = problem.objective.bounds, get_convergence_tolerance(problem)
    is_at_lower, is_at_upper = theta <= bounds.lower, theta >= bounds.upper
    is_undecided = (
        (is_at_lower | is_at_upper).any(axis=0)
        & (whitening.compute_rank(axes) == len(theta))
        & (norms > tolerance)
        & (norms < tolerance * np.sqrt(problem.condition))
    )
    # The bounds of a step to subtract.
    lower, upper = np.where(is_at_upper, 0, -np.inf), np.where(is_at_lower, 0, np.inf)
    gradient, corrected = problem.objective.gradient(theta) / problem.scales.derivative, norms.copy()
    for run in np.flatnonzero(is_undecided):
        basis = axes if axes.ndim == 2 else axes[run]
        corrected[run] = solve_bounded_step(basis.T, gradient[:, run], lower[:, run], upper[:, run])[1]
    return corrected


@singledispatch
def classify_stationary_points(problem: Problem, theta: Array) -> tuple[list[TerminationReason], Array]:
    """Return a termination reason and the scaled gradient norm for each column of `theta`.

    A point that is not stationary is `UNFINISHED`. A stationary point is `CONVERGED` only if it is not on a
    plateau and the Hessian has no negative eigenvalue.
    """
    if problem.is_linear:
        return _classify_linear_points(problem, theta)

    root = problem.geometry.compute_root(theta)
    axes = whitening.compute_whitening_matrix(root)
    gradient_norm = compute_scaled_gradient_norm(problem, theta, axes)
    is_stationary, width = (
        gradient_norm <= get_convergence_tolerance(problem),
        np.ptp(problem.start_box, axis=1),
    )
    # On a plateau, the predictions are insensitive to one parameter, and the others cannot lower the loss.
    is_insensitive = problem.geometry.find_insensitive_runs(root, axes)
    if is_insensitive.any():
        gradient = problem.objective.bounds.project_gradient(theta, problem.objective.gradient(theta))
        changes = gradient * width[:, None]
        max_change = np.abs(changes).max(axis=0)
        is_stationary = np.where(
            is_insensitive,
            max_change < 10 * SENSITIVITY_TOLERANCE * problem.scales.derivative * problem.target_scale,
            is_stationary,
        )
        is_exact_fit = (
            problem.objective.value(theta)
            <= get_convergence_tolerance(problem) ** 2 * problem.scales.derivative * problem.target_scale
        )
        is_insensitive &= ~is_exact_fit

    is_saddle = np.zeros_like(is_stationary)
    # A non-differentiable point of the loss has infinite positive curvature.
    if (is_candidate := is_stationary & ~is_insensitive).any() and not problem.has_nonsmooth_loss:
        is_saddle[is_candidate] = has_negative_curvature(problem, theta[:, is_candidate], axes[is_candidate])
    reasons = (UNFINISHED, PLATEAU, SADDLE, CONVERGED)
    return [
        reasons[i] for i in np.select([~is_stationary, is_insensitive, is_saddle], [0, 1, 2], 3)
    ], gradient_norm


def _classify_linear_points(problem: Problem, theta: Array) -> tuple[list[TerminationReason], Array]:
    """Return `classify_stationary_points` for a model that is linear in its parameters, and so has no plateau."""
    tolerance = np.maximum(get_convergence_tolerance(problem), problem.rounding.compute_tolerance(theta))
    gradient_norm = compute_scaled_gradient_norm(problem, theta, problem.objective.basis)
    is_saddle = np.zeros(len(gradient_norm), dtype=bool)
    # A non-convex loss needs per-run axes. They are costly, and give no smaller norm except by sampling error.
    if not problem.is_convex and (is_near := gradient_norm <= 2 * tolerance).any():
        points = theta[:, is_near]
        axes = problem.geometry.compute_whitened_axes(points)
        gradient_norm[is_near] = compute_scaled_gradient_norm(problem, points, axes)
        if (is_candidate := gradient_norm <= tolerance).any() and not problem.has_nonsmooth_loss:
            axes = axes[is_candidate[is_near]]
            is_saddle[is_candidate] = has_negative_curvature(problem, theta[:, is_candidate], axes)
    is_stationary = gradient_norm <= tolerance
    is_separated = (
        is_stationary.any() and problem.is_convex and not problem.is_warm_start and problem.is_separable
    )
    minimum_reason = RANK_LOSS if problem.has_rank_loss else SEPARATED if is_separated else CONVERGED
    return [
        SADDLE if is_saddle[run] else minimum_reason if is_stationary[run] else UNFINISHED
        for run in range(len(gradient_norm))
    ], gradient_norm


def has_negative_curvature(problem: Problem, theta: Array, axes: Array) -> Mask:
    """Return at which columns of `theta` the Hessian has a clearly negative eigenvalue, as at a saddle.

    The Hessian is expressed in the basis `axes`, which removes the parameters' units. A sample of the rows suffices to
    rule out such an eigenvalue, and all the rows are used to confirm one.
    """
    if bounds := problem.objective.bounds:  # a parameter at an active bound cannot move
        axes = axes * ~bounds.find_active(theta, problem.objective.gradient(theta)).T[:, None, :]
    thresholds = {SAMPLE_SIZE: MIN_SAMPLED_CURVATURE} if len(problem.y) > 10 * SAMPLE_SIZE else {}
    for row_count in (min(10 * SAMPLE_SIZE, len(problem.y)), len(problem.y)):
        thresholds[row_count] = -NEGATIVE_CURVATURE_TOLERANCE
    for row_count, threshold in thresholds.items():
        hessian = problem.sample_objective(row_count).with_basis(axes).hessian(theta)
        is_negative = decompose_symmetric(hessian)[0][0] < threshold * problem.scales.curvature
        if not is_negative.any():
            break
    return is_negative


@classify_stationary_points.register
def _classify_function_points(
    problem: FunctionProblem, theta: Array
) -> tuple[list[TerminationReason], Array]:
    """Classify the points of a function with no data, where a minimum is confirmed from nearby values."""
    axes = problem.geometry.compute_whitened_axes(theta)
    gradient_norm = compute_scaled_gradient_norm(problem, theta, axes)
    is_stationary = gradient_norm <= CONVERGENCE_TOLERANCE
    is_minimum, is_saddle = np.zeros_like(is_stationary), np.zeros_like(is_stationary)
    if is_stationary.any():
        is_minimum[is_stationary] = optimality.find_smooth_minima(problem, theta[:, is_stationary])
    is_nonsmooth = is_minimum.copy()
    if is_minimum.any():
        is_nonsmooth[is_minimum] = nonsmooth_models.find_nonsmooth_points(
            problem, theta[:, is_minimum], CONVERGENCE_TOLERANCE
        )
    # Exactly at a non-differentiable point, the computed gradient may be zero although a descent direction
    # exists.
    if is_nonsmooth.any():
        is_minimum[is_nonsmooth] = nonsmooth_models.find_nonsmooth_minima(
            problem, theta[:, is_nonsmooth], CONVERGENCE_TOLERANCE
        )
    if (is_candidate := is_stationary & ~is_minimum & ~is_nonsmooth).any():
        is_saddle[is_candidate] = has_negative_curvature(problem, theta[:, is_candidate], axes[is_candidate])
    is_plateau = (gradient_norm < PLATEAU_GRADIENT_TOLERANCE) & ~is_minimum & ~is_saddle
    if is_plateau.any():
        is_plateau[is_plateau] = optimality.find_plateaus(problem, theta[:, is_plateau])
    reasons = (CONVERGED, SADDLE, PLATEAU, NONSMOOTH_POINT, UNFINISHED)
    indices = np.select([is_minimum, is_saddle, is_plateau, is_nonsmooth], [0, 1, 2, 3], 4)
    return [reasons[i] for i in indices], gradient_norm
