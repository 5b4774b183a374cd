"""Array types, shape conventions and basic operations. Runs are vectorized, so most arrays have one column per run.

x           (rows, columns)            the inputs; for w·x + b, a last column of ones multiplies b
theta       (parameters, runs)         the current parameters of each run
prediction  (rows, runs)
jacobian    (runs, parameters, rows)   the derivative of each prediction with respect to each parameter
"""

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "Indices", "Mask", "Rows"]

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]
type Rows = Indices | slice

MIN_LARGE_SIZE = 2000  # elements; for fewer, numpy's overhead exceeds the time that a faster form saves
MAX_MATVEC_SIZE = 6  # up to this size of the result, matrix-vector products are faster than a matrix product
FACTOR_COUNT = 32  # in each product, which then overflows only if their geometric mean exceeds 4e9
MIN_MEAN_LOGARITHM = 0.01  # each factor is rounded by 1e-16, so a smaller mean would lose over two digits


def apply_matrices(matrices: Array, vectors: Array) -> Array:
    """Multiply each run's matrix by its vector: (runs, m, n) and (n, runs) give (m, runs).

    If `matrices` has shape (m, n), all runs share that matrix.
    """
    if matrices.ndim == 2:
        return matrices @ vectors
    return (matrices @ vectors.T[:, :, None])[:, :, 0].T


def multiply_by_transpose(left: Array, right: Array) -> Array:
    """Return `left @ right.mT`, for shapes (…, m, rows). For a small m and many rows, this is faster than `@`."""
    if right.shape[-2] > MAX_MATVEC_SIZE or right.shape[-1] < MIN_LARGE_SIZE:
        return left @ right.mT
    return np.asarray(np.matvec(right[..., None, :, :], left))


def sum_log1p(values: Array, factors: Array) -> Array:
    """Return the sum of log(1 + `values`) over the rows, given `factors`, which is 1 + `values`: (runs,).

    A sum of logarithms is the logarithm of a product, so one logarithm serves `FACTOR_COUNT` rows.
    """
    if values.size >= MIN_LARGE_SIZE:
        remainder = len(factors) % FACTOR_COUNT
        with np.errstate(over="ignore"):
            products = factors[remainder:].reshape(FACTOR_COUNT, -1, factors.shape[1]).prod(axis=0)
        total = np.log(np.concatenate([factors[:remainder], products])).sum(axis=0)
        if (np.isfinite(total) & (total >= MIN_MEAN_LOGARITHM * len(values))).all():
            return total
    return np.log1p(values).sum(axis=0)


def take_rows(matrix: Array, rows: Rows | Mask) -> Array:
    """Return `matrix[rows]`. A column-major matrix is read column by column, which is faster, and keeps its layout."""
    if isinstance(rows, np.ndarray) and rows.dtype != bool and matrix.flags.f_contiguous:
        return matrix.T.take(rows, axis=1).T
    return matrix[rows]
