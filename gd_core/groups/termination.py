"""The status of each group at the end of a descent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Mask, apply_matrices
from gd_core.damping import MIN_DAMPING, QuadraticModel
from gd_core.groups.information import compute_information
from gd_core.groups.objective import GroupObjective
from gd_core.groups.solver import compute_step, find_active_bounds
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.sampling import sample_rows
from gd_core.solver.initialization.initial_values import sample_initial_values
from gd_core.tolerances import CONVERGENCE_TOLERANCE

# A Hessian with a unit diagonal and a smaller determinant may be singular, which only its root can decide.
MIN_DETERMINANT = 1e-9
GENERIC_POINT_COUNT, GENERIC_ROW_COUNT = 16, 100  # for the rank that a model has at almost every point


def find_stationary_groups(
    objective: GroupObjective, theta: Array, quadratic: QuadraticModel, shared: Sequence[int] = ()
) -> Mask:
    """Return in which groups a Newton step would change the predictions by less than the convergence tolerance.

    `quadratic` approximates `objective` at `theta`. The step leaves the parameters at `shared` unchanged.
    """
    is_own = ~find_active_bounds(objective, theta, quadratic.gradient, shared) & ~np.isin(
        np.arange(len(theta)), shared
    )
    decreases = _predict_decreases(quadratic, is_own)
    max_decreases = 2 * CONVERGENCE_TOLERANCE**2 * objective.reference_losses
    groups = np.flatnonzero(find_ill_conditioned_groups(quadratic, is_own))
    if groups.size and infer_loss_traits(objective.loss).is_squared:
        axes = compute_information(objective.select_groups(groups), theta[:, groups], is_own[groups]).axes
        decreases[groups] = (apply_matrices(axes, quadratic.gradient[groups].T) ** 2).sum(axis=0)
    return np.isfinite(quadratic.loss) & (decreases <= max_decreases)


def are_shared_stationary(
    objective: GroupObjective, theta: Array, quadratic: QuadraticModel, shared: Sequence[int]
) -> bool:
    """Return whether a Newton step gains less than the convergence tolerance by also moving the `shared` parameters."""
    is_free = ~find_active_bounds(objective, theta, quadratic.gradient, shared)
    is_own = is_free & ~np.isin(np.arange(len(theta)), shared)
    gain = _predict_decreases(quadratic, is_free, shared).sum() - _predict_decreases(quadratic, is_own).sum()
    return bool(gain <= 2 * CONVERGENCE_TOLERANCE**2 * objective.reference_losses.sum())


def find_undetermined_groups(
    objective: GroupObjective,
    theta: Array,
    quadratic: QuadraticModel,
    magnitudes: Array,
    shared: Sequence[int] = (),
) -> Mask:
    """Return which groups leave one of their own parameters undetermined, as a flat curve does its midpoint.

    `quadratic` approximates `objective` at `theta`. `magnitudes`, like `theta`,
    holds typical sizes of the parameters. A redundancy of the formula itself, as in
    a*b*x, does not count.
    """
    if not infer_loss_traits(objective.loss).is_squared:
        objective = objective.to_least_squares()
        quadratic = objective.approximate_losses(theta)
    is_own = np.broadcast_to(~np.isin(np.arange(len(theta)), shared), quadratic.gradient.shape)
    # The loss that doubling a parameter would add. A linear parameter has no typical size, and may be 0.
    effects = quadratic.curvatures * np.maximum(np.abs(theta), magnitudes).T ** 2
    # A constant y has no variance, against which rounding error would count as an effect.
    is_constant = np.maximum.reduceat(objective.y, objective.offsets) == np.minimum.reduceat(
        objective.y, objective.offsets
    )
    references = objective.reference_losses + is_constant * objective.sum_by_group(
        objective.weights * objective.y**2
    )
    is_sensitive = (effects > CONVERGENCE_TOLERANCE**2 * references[:, None]) | (magnitudes.T == 0)
    is_undetermined = find_ill_conditioned_groups(quadratic, is_own) | (is_own & ~is_sensitive).any(axis=1)
    if (groups := np.flatnonzero(is_undetermined)).size:
        information = compute_information(
            objective.select_groups(groups), theta[:, groups], (is_own & is_sensitive)[groups]
        )
        full_rank = is_own[0].sum()
        has_full_rank = not is_undetermined.all() or information.own_ranks.max() == full_rank  # in some group
        min_rank = full_rank if has_full_rank else _compute_generic_rank(objective, is_own[0])
        is_undetermined[groups] = information.own_ranks < min_rank
    return is_undetermined


def _predict_decreases(quadratic: QuadraticModel, is_free: Mask, shared: Sequence[int] = ()) -> Array:
    """Return twice the decrease in each group's loss that an undamped step in the free parameters predicts."""
    curvatures = quadratic.curvatures * is_free
    step = compute_step(quadratic, curvatures, MIN_DAMPING, shared)
    return np.einsum("gi,gi->g", quadratic.gradient, step)


def find_ill_conditioned_groups(quadratic: QuadraticModel, is_free: Mask) -> Mask:
    """Return which groups have a nearly singular Hessian in the parameters that `is_free` selects."""
    curvatures = quadratic.curvatures
    units = is_free / np.sqrt(np.where(curvatures > 0, curvatures, np.inf))
    scaled = quadratic.hessian * units[:, :, None] * units[:, None, :]
    np.einsum("gii->gi", scaled)[~is_free] = 1
    # Gaussian elimination on all groups at once is several times faster than `np.linalg.det`.
    remainder, determinants = scaled.T, np.ones(len(scaled))
    while len(remainder):
        determinants *= np.maximum(remainder[0, 0], 0)
        remainder = remainder[1:, 1:] - remainder[1:, :1] * (remainder[0, 1:] / remainder[0, 0])
    return ~(determinants > MIN_DETERMINANT)


def _compute_generic_rank(objective: GroupObjective, is_free: Mask) -> int:
    """Return the highest rank of the Jacobian in the free parameters, at random points and on pooled rows."""
    rng, rows = np.random.default_rng(0), sample_rows(len(objective.y), GENERIC_ROW_COUNT)
    x, y = objective.x[rows], objective.y[rows]
    points = sample_initial_values(objective.model, x, y, GENERIC_POINT_COUNT, rng)
    points[objective.model.linear_indices] *= rng.uniform(1, 2, points.shape)[objective.model.linear_indices]
    pooled = replace(objective, x=x, y=y, sizes=np.array([len(y)]), row_weights=None)
    copies = pooled.select_groups(np.zeros(GENERIC_POINT_COUNT, dtype=np.intp))
    return int(compute_information(copies, points, is_free[None]).own_ranks.max())
