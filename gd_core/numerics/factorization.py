"""Fast substitutes for the SVD and the QR decomposition, for large matrices that are well conditioned."""

from contextlib import suppress

import numpy as np

from gd_core.arrays import Array

MAX_SMALL_SIZE = 64  # up to this many columns, an SVD takes about a millisecond
MAX_CHOLESKY_CONDITION = 1e4  # up to this condition number, a Gram matrix keeps 12 significant digits
MAX_INVERSE_NORM = 1e5  # of a Cholesky factor with unit columns; a solution then keeps about 4 digits
KRYLOV_SIZE = 24


def factor_gram_matrix(gram: Array) -> tuple[Array, Array] | None:
    """Return the upper Cholesky factor of `gram` and its inverse, or None if `gram` is ill-conditioned."""
    norms = np.sqrt(gram.diagonal())
    if not norms.min() > 1e-100:
        return None
    try:
        root = np.linalg.cholesky(gram / np.outer(norms, norms), upper=True)
    except np.linalg.LinAlgError:
        return None
    with np.errstate(all="ignore"):
        inverse = _invert_upper_triangular(root)
        if not (compute_spectral_norm(root) * compute_spectral_norm(inverse)) ** 2 <= MAX_CHOLESKY_CONDITION:
            return None
    return root * norms, inverse / norms[:, None]


def solve_damped_least_squares(matrix: Array, target: Array, damping: float) -> Array:
    """Return the shortest z that minimizes |`matrix` z − `target`|² + `damping` |z|², for columns of norm about 1."""
    if (size := matrix.shape[1]) > MAX_SMALL_SIZE:
        with suppress(np.linalg.LinAlgError):
            root = np.linalg.cholesky(matrix.T @ matrix + damping * np.eye(size), upper=True)
            if np.linalg.norm(inverse := _invert_upper_triangular(root)) < MAX_INVERSE_NORM:
                return inverse @ (target @ matrix @ inverse)
    left, singular_values, right = np.linalg.svd(matrix, full_matrices=False)
    gains = np.where(singular_values > 1e-13, singular_values / (singular_values**2 + damping), 0)
    return right.T @ (gains * (target @ left))


def compute_spectral_norm(matrix: Array) -> float:
    """Return the largest singular value of `matrix`. Above `MAX_SMALL_SIZE` columns it is a Lanczos estimate."""
    if matrix.shape[1] <= MAX_SMALL_SIZE:
        return float(np.linalg.norm(matrix, 2))
    basis, vector = (
        np.zeros((KRYLOV_SIZE, matrix.shape[1])),
        np.random.default_rng(0).normal(size=matrix.shape[1]),
    )
    for index in range(KRYLOV_SIZE):
        length = np.linalg.norm(vector)
        for _ in range(2):  # the second pass removes the first one's rounding
            vector = vector - np.dot(np.dot(basis, vector), basis)
        if not np.linalg.norm(vector) > 1e-10 * length:  # the subspace is invariant
            break
        basis[index] = vector / np.linalg.norm(vector)
        vector = matrix @ basis[index] @ matrix
    return float(np.linalg.norm(matrix @ basis.T, 2))


def _invert_upper_triangular(matrix: Array) -> Array:
    """Return the inverse of an upper triangular `matrix`, by blocks, in a sixth of the work of `inv`."""
    if len(matrix) <= MAX_SMALL_SIZE:
        return np.asarray(np.linalg.inv(matrix), dtype=float)
    half, inverse = len(matrix) // 2, np.zeros_like(matrix)
    inverse[:half, :half] = first = _invert_upper_triangular(matrix[:half, :half])
    inverse[half:, half:] = second = _invert_upper_triangular(matrix[half:, half:])
    inverse[:half, half:] = -first @ matrix[:half, half:] @ second
    return inverse
