"""Means and covariances of a dataset: the sufficient statistics of a linear model under squared error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask, multiply_by_transpose
from gd_core.numerics.factorization import MAX_SMALL_SIZE, factor_gram_matrix
from gd_core.tolerances import COLLINEARITY_TOLERANCE

MAX_ROUNDING_FRACTION = 0.1  # of a column's deviation; a larger residual is never attributed to rounding
CHUNK_ROWS = 8192  # sized to fit in the CPU cache


@dataclass(frozen=True, eq=False)
class Moments:
    """The means and covariances of the input columns, followed by y.

    The columns are centred first, so that a large offset, as in x = 1e9 + small, costs no precision.
    """

    row_count: int
    mean: Array
    # R such that R.T @ R is the covariance matrix. This factor loses half as many digits to rounding.
    covariance_root: Array

    @classmethod
    def from_arrays(cls, x: Array, y: Array, row_weights: Array | None = None) -> Moments:
        """Compute the moments of `x`, (rows, columns), and `y`, (rows,), in chunks of rows.

        `row_weights`, (rows,), must have a mean of 1.
        """
        stride = 1 if row_weights is not None else len(y) // CHUNK_ROWS + 1  # approximate means suffice
        x_mean = x[::stride].mean(axis=0) if row_weights is None else row_weights @ x / len(y)
        mean = np.append(x_mean, np.average(y[::stride], weights=row_weights))
        chunk_rows = max(CHUNK_ROWS, 8 * len(mean))

        def iter_chunks() -> Iterator[Array]:
            """Yield chunks of rows, transposed: ones, then the centred x and y, times the root of each weight."""
            for start in range(0, len(y), chunk_rows):
                rows = slice(start, start + chunk_rows)
                chunk = np.empty((len(mean) + 1, len(y[rows])))
                chunk[0] = 1
                x_rows, y_rows, x_chunk, y_chunk = x[rows].T, y[rows], chunk[1:-1], chunk[-1]
                np.subtract(x_rows, x_mean[:, None], out=x_chunk)
                np.subtract(y_rows, mean[-1], out=y_chunk)
                yield chunk if row_weights is None else chunk * np.sqrt(row_weights[rows])

        # The Cholesky factor of the Gram matrix takes a quarter of the time of a QR decomposition.
        is_large = len(y) > chunk_rows or len(mean) > MAX_SMALL_SIZE
        gram_matrices = (multiply_by_transpose(chunk, chunk) for chunk in iter_chunks())
        if is_large and (factors := factor_gram_matrix(sum(gram_matrices, np.zeros(1)))):
            root = factors[0]
        else:
            root = np.vstack([np.linalg.qr(chunk.T, mode="r") for chunk in iter_chunks()])
            root = np.asarray(np.linalg.qr(root, mode="r")) if len(y) > chunk_rows else root
        # The column of ones absorbs the error of the means.
        return cls(len(y), mean + root[0, 1:] / root[0, 0], root[1:, 1:] / np.sqrt(len(y)))

    @cached_property
    def deviation(self) -> Array:
        """The population standard deviation of each column."""
        return np.linalg.norm(self.covariance_root, axis=0)

    @property
    def is_constant(self) -> Mask:
        """A mask of the columns whose standard deviation is within rounding error of 0."""
        return self.deviation <= 4 * np.spacing(np.abs(self.mean))

    def find_informative_columns(self) -> Mask:
        """Return a mask of the inputs that are neither constant nor a linear combination of preceding inputs."""
        root, input_count = self.covariance_root[:, :-1], len(self.mean) - 1
        # The diagonal of a triangular root holds each column's residual on the preceding ones.
        is_triangular = len(root) >= input_count and not np.tril(root, -1).any()
        if is_triangular and (np.abs(root.diagonal()) > self._collinearity_tolerances[:-1]).all():
            return np.ones(input_count, dtype=bool)
        return self._find_independent_columns(np.empty((0, input_count)))[0]

    @property
    def _collinearity_tolerances(self) -> Array:
        """For each column, the residual on the other columns at or below which it is their combination."""
        return COLLINEARITY_TOLERANCE * self.deviation + 4 * np.spacing(np.abs(self.mean))

    def remove_rounding(self, rounding: Array) -> Moments:
        """Return a copy in which inputs that are constant or collinear to within `rounding` are exactly so.

        `rounding` has a column per input, such that `norm(rounding @ w)` bounds the RMS rounding error of `x @ w`.
        """
        root = self.covariance_root.copy()
        root[:, :-1] *= self.deviation[:-1] > np.linalg.norm(rounding, axis=0)
        independent, basis = replace(self, covariance_root=root)._find_independent_columns(rounding)
        for column in np.flatnonzero(~independent):
            preceding = basis[:, : independent[:column].sum()]
            root[:, column] = preceding @ (preceding.T @ root[:, column])
        return replace(self, covariance_root=root)

    def _find_independent_columns(self, rounding: Array) -> tuple[Mask, Array]:
        """Run Gram–Schmidt on the inputs in order. Return the independent ones and their orthonormal basis."""
        independent, deviation = ~self.is_constant[:-1], self.deviation
        tolerances = self._collinearity_tolerances
        # `rounding` is stacked below the root, so that it undergoes the same column operations.
        stacked, root_rows = np.vstack([self.covariance_root[:, :-1], rounding]), len(self.covariance_root)
        basis, rank = np.empty_like(stacked, order="F"), 0
        for column in np.flatnonzero(independent):
            residual = stacked[:, column]
            for _ in range(2):  # the second pass removes the first one's rounding
                residual = residual - basis[:, :rank] @ (residual[:root_rows] @ basis[:root_rows, :rank])
            norm, rounding_norm = np.linalg.norm(residual[:root_rows]), np.linalg.norm(residual[root_rows:])
            rounding_tolerance = np.minimum(rounding_norm, MAX_ROUNDING_FRACTION * deviation[column])
            independent[column] = norm > tolerances[column] + rounding_tolerance
            if independent[column]:
                basis[:, rank] = residual / norm
                rank += 1
        return independent, basis[:root_rows, :rank]

    def rescale_columns(self, kept: Mask, centre: Array, unit: Array) -> Moments:
        """Return the moments of (x[:, kept] − centre) / unit, and of y."""
        columns, unit = np.append(kept, True), np.append(unit, 1)
        return Moments(
            self.row_count,
            (self.mean[columns] - np.append(centre, 0)) / unit,
            self.covariance_root[:, columns] / unit,
        )

    def build_equivalent_rows(self) -> tuple[Array, Array]:
        """Return a small design matrix and y on which any linear model has the full data's mean squared error."""
        matrix = np.vstack([self.covariance_root, self.mean])
        ones = np.eye(len(matrix))[:, -1:]  # the intercept affects the mean but not the covariances
        scale = np.sqrt(len(matrix))
        return scale * np.hstack([matrix[:, :-1], ones]), scale * matrix[:, -1:]
