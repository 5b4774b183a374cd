"""What each group's rows determine: the rank and the covariance of its parameters, from the Jacobian."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.groups.objective import GroupObjective
from gd_core.numerics import whitening


class Information(NamedTuple):
    """The linearized least-squares problem of each group, with the other groups' own parameters eliminated."""

    axes: Array  # (groups, parameters, parameters): F, such that FᵀF is the covariance for a noise variance of 1
    is_identifiable: Mask  # (groups, parameters)
    own_ranks: Indices  # (groups,): how many of its own parameters each group determines
    shared_rank: int


def compute_information(
    objective: GroupObjective, theta: Array, is_free: Mask, shared: Sequence[int] = ()
) -> Information:
    """Return each group's unscaled covariance factor, rank and identifiable parameters, linearized at `theta`.

    Only the parameters in the mask `is_free`, (groups, parameters), vary. Those at `shared` are common to all groups.
    """
    roots = compute_jacobian_roots(objective, theta) * is_free[:, None, :]
    shared_rank = 0
    if shared:
        # Only the part of a shared column that the group's own columns cannot imitate informs the other groups.
        is_shared = np.isin(np.arange(len(theta)), shared)
        own = roots * ~is_shared
        basis = own @ whitening.compute_whitening_matrix(own).mT
        imitated = basis @ (basis.mT @ (roots * is_shared))
        remainders = roots * is_shared - imitated
        is_rounding = whitening.compute_column_norms(remainders) < 1e-10 * whitening.compute_column_norms(
            roots
        )
        shared_root = np.linalg.qr(np.vstack([*remainders * ~is_rounding[:, None, :]]), mode="r")
        shared_rank = int(whitening.compute_rank(whitening.compute_whitening_matrix(shared_root)))
        roots = np.concatenate([own + imitated, np.broadcast_to(shared_root, roots.shape)], axis=1)
    axes = whitening.compute_whitening_matrix(roots)
    # A parameter is identifiable if its unit vector lies in the row space, whose projector is axesᵀ·axes·RᵀR.
    norms = whitening.compute_column_norms(roots)
    directions = axes * norms[:, None, :]
    lengths = np.linalg.norm(directions, axis=2, keepdims=True)
    projections = ((directions / np.where(lengths > 0, lengths, 1)) ** 2).sum(axis=1)
    return Information(axes, projections > 1 - 1e-4, whitening.compute_rank(axes) - shared_rank, shared_rank)


def compute_jacobian_roots(objective: GroupObjective, theta: Array) -> Array:
    """Return R, (groups, parameters, parameters), such that RᵀR is each group's weighted sum of JᵀJ."""
    jacobian = objective.model.linearize_rows(objective.x, objective.expand_to_rows(theta))[1]
    jacobian = (jacobian * np.sqrt(objective.weights)).T
    roots = np.zeros((len(objective.sizes), len(theta), len(theta)))
    for size in np.unique(objective.sizes):
        groups = np.flatnonzero(objective.sizes == size)
        stacked = jacobian[objective.find_rows(groups)].reshape(len(groups), size, -1)
        roots[groups, :size] = np.linalg.qr(stacked, mode="r")
    return np.where(np.isfinite(roots), roots, 0)
