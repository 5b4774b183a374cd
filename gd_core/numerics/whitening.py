"""Whitened axes, along which a unit step changes the predictions by an RMS of 1, whatever the units."""

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.numerics.factorization import MAX_SMALL_SIZE, factor_gram_matrix
from gd_core.objective import MeanLoss
from gd_core.tolerances import RANK_TOLERANCE

MAX_JACOBIAN_ELEMENTS = 200_000  # per chunk of rows


def compute_column_norms(columns: Array) -> Array:
    """Return the norm of each column of `columns`, (…, m, n), even where its squares would overflow."""
    largest = np.abs(columns).max(axis=-2, keepdims=True)
    scaled = columns / np.where(largest > 0, largest, 1)
    return largest[..., 0, :] * np.linalg.norm(scaled, axis=-2)


def compute_jacobian_root(objective: MeanLoss, theta: Array, downweight_outliers: bool = False) -> Array:
    """Return R, (runs, ≤ parameters, parameters), such that RᵀR is the weighted mean of JᵀJ over the rows.

    J is the model's Jacobian at `theta`. Working with R loses half as many digits as working with JᵀJ.
    """
    chunk_size, roots = max(MAX_JACOBIAN_ELEMENTS // theta.size, 2 * len(theta)), []
    for start in range(0, len(objective.y), chunk_size):
        chunk = objective.select_rows(slice(start, start + chunk_size))
        prediction, jacobian = chunk.model.derivative(chunk.x, theta)
        row_scales = np.ones_like(prediction)
        if downweight_outliers:  # as a robust loss does
            row_scales = np.nan_to_num(1 / np.hypot(1, chunk.compute_residuals(prediction) / chunk.loss.c))
        if chunk.row_weights is not None:
            row_scales *= np.sqrt(chunk.row_weights)
        roots.append(np.linalg.qr((jacobian * row_scales.T[:, None, :]).mT, mode="r"))
    root = roots[0] if len(roots) == 1 else np.linalg.qr(np.concatenate(roots, axis=1), mode="r")
    return np.where(np.isfinite(root), root, 0) / np.sqrt(len(objective.y))


def append_penalty_rows(root: Array, penalty: Array | None, curvature: float) -> Array:
    """Return `root` with the rows of the L2 `penalty` matrix appended, divided by the root of `curvature`.

    If rootᵀ·root is the mean of JᵀJ, that of the result also includes the penalty's Hessian.
    """
    if penalty is None:
        return root
    rows = np.broadcast_to(penalty / np.sqrt(curvature), (*root.shape[:-2], *penalty.shape))
    return np.concatenate([root, rows], axis=-2)


def compute_whitening_matrix(root: Array) -> Array:
    """Return a basis F in which the parameters are decorrelated: F RᵀR Fᵀ is the identity for R = `root`.

    RᵀR is the mean of JᵀJ for the model's Jacobian J, so a step along a row of F changes the predictions by an RMS of
    1. Directions that do not affect the predictions get rows of zeros.
    """
    size, norms = root.shape[-1], compute_column_norms(root)[..., None, :]
    norms = np.where(norms > 1e-300, norms, np.inf)
    if root.ndim == 2 and size > MAX_SMALL_SIZE:
        normalized = root / norms
        if factors := factor_gram_matrix(normalized.T @ normalized):
            return factors[1].T / norms
    padding = np.zeros((*root.shape[:-2], max(size - root.shape[-2], 0), size))
    _, singular_values, axes = np.linalg.svd(
        np.concatenate([root / norms, padding], axis=-2), full_matrices=False
    )
    return axes / np.where(singular_values > RANK_TOLERANCE, singular_values, np.inf)[..., None] / norms


def compute_rank(axes: Array) -> Indices:
    """Return how many independent combinations of the parameters affect the predictions.

    That is the number of nonzero rows of `axes`, a result of `compute_whitening_matrix`.
    """
    return axes.any(axis=-1).sum(axis=-1)
