"""Variable projection (Golub and Pereyra, 1973), which eliminates the linear parameters from the search.

In a*exp(b*x) + c, the best a and c for a given b solve a small linear least-squares problem. The search
therefore descends on b alone, where the basins of attraction are much wider.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gd_core.arrays import Array, apply_matrices
from gd_core.bounds import Bounds
from gd_core.formula.model import FormulaModel

RIDGE = 1e-13  # keeps the equations solvable when two terms coincide
MAX_CHUNK_SIZE = 30_000  # predictions evaluated at once; more would not fit in the CPU cache
MAX_DECADES = 290  # powers of 10 from 1; beyond them a parameter is about to overflow or underflow float64


def count_decades(values: Array) -> Array:
    """Return how many powers of 10 separate each magnitude from 1, or 0 for a value of 0."""
    return np.abs(np.log10(np.abs(values + (values == 0))))


@dataclass(frozen=True, eq=False)
class LinearSolution:
    """The least-squares values of the linear parameters, for each of several values of the nonlinear ones."""

    theta: Array  # (parameters, runs): linear and nonlinear
    residuals: Array  # (rows, runs): prediction minus y, times the square root of the weight
    terms: Array  # (runs, linear parameters, rows): what each multiplies, scaled to a largest magnitude of 1
    gram: Array  # (runs, linear parameters, linear parameters): the Gram matrix of `terms`

    @cached_property
    def loss(self) -> Array:
        """Half the mean squared residual of each run, or inf if that or a parameter is out of float64's range."""
        loss = np.vecdot(self.residuals.T, self.residuals.T) / (2 * len(self.residuals))
        is_in_range = np.isfinite(loss) & (count_decades(self.theta).max(axis=0, initial=0) < MAX_DECADES)
        return np.where(is_in_range, loss, np.inf)


@dataclass(eq=False)
class ProjectedObjective:
    """Half the weighted mean squared error as a function of the nonlinear parameters alone."""

    formula: FormulaModel
    x: Array
    y: Array  # (rows, 1)
    row_weights: Array | None = None  # (rows,)
    custom_basis: Array | None = None  # of `gauss_newton`, if it is not the identity
    _cached_solution: tuple[object, LinearSolution] | None = field(default=None, repr=False)
    _cached_jacobian: tuple[LinearSolution, Array] | None = field(default=None, repr=False)

    @cached_property
    def nonlinear_indices(self) -> list[int]:
        """The indices of the parameters that are searched, as opposed to solved for by linear least squares."""
        return [i for i in range(len(self.formula.names)) if i not in self.formula.linear_indices]

    @cached_property
    def basis(self) -> Array:
        """The basis in which `gauss_newton` is expressed, one vector per row. By default it is the identity."""
        return np.eye(len(self.nonlinear_indices)) if self.custom_basis is None else self.custom_basis

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds of the nonlinear parameters."""
        return self.formula.bounds.select_parameters(self.nonlinear_indices)

    @cached_property
    def _ridge(self) -> Array:
        """The matrix that is added to each Gram matrix."""
        return RIDGE * len(self.y) * np.eye(len(self.formula.linear_indices))

    def with_basis(self, basis: Array) -> Self:
        """Return a copy that expresses its Gauss–Newton matrix in `basis`."""
        return replace(self, custom_basis=basis)

    def _scale_rows(self, values: Array) -> Array:
        """Return `values`, (…, rows), times the square root of each row's weight."""
        return values if self.row_weights is None else values * np.sqrt(self.row_weights)

    def solve_linear(self, point: Array) -> LinearSolution:
        """Return the least-squares values of the linear parameters, given the nonlinear ones in `point`.

        `point` has shape (nonlinear parameters, runs). The last result is cached, as a step reuses it.
        """
        key = point.shape, point.tobytes()
        if self._cached_solution is None or self._cached_solution[0] != key:
            self._cached_solution = key, self._compute_solution(point)
        return self._cached_solution[1]

    def _compute_solution(self, point: Array) -> LinearSolution:
        """Solve the normal equations for the linear parameters, given the nonlinear ones in `point`."""
        linear = self.formula.linear_indices
        theta = np.zeros((len(self.formula.names), point.shape[1]))
        theta[self.nonlinear_indices] = point
        if not linear:
            residuals = self._scale_rows((self.formula.predict(self.x, theta) - self.y).T).T
            return LinearSolution(theta, residuals, np.empty(0), np.empty(0))
        offset, terms = self.formula.derivative(self.x, theta, linear)
        target, terms = self._scale_rows((self.y - offset).T), self._scale_rows(terms)
        scale = np.abs(terms).max(axis=2, keepdims=True) + 1e-300
        terms /= scale
        gram = terms @ terms.mT + self._ridge
        coefficients = np.linalg.solve(gram, terms @ target[:, :, None])
        theta[linear] = (coefficients / scale)[:, :, 0].T
        return LinearSolution(theta, ((coefficients.mT @ terms)[:, 0] - target).T, terms, gram)

    def value(self, theta: Array) -> Array:
        """Return the loss at each column of `theta`, or inf outside the bounds or the range of float64."""
        chunk_size = max(MAX_CHUNK_SIZE // len(self.y), 64)
        if theta.shape[1] > chunk_size:
            return np.concatenate(
                [self.value(theta[:, i : i + chunk_size]) for i in range(0, theta.shape[1], chunk_size)]
            )
        loss = self.solve_linear(theta).loss.copy()
        if self.bounds:
            loss[self.bounds.find_violations(theta).any(axis=0)] = np.inf
        return loss

    def gradient(self, theta: Array) -> Array:
        """Return the gradient in the nonlinear parameters `theta`, with the linear ones at their optimum."""
        return apply_matrices(self.jacobian(theta), self.solve_linear(theta).residuals) / len(self.y)

    def gauss_newton(self, theta: Array) -> Array:
        """Return the mean of JᵀJ over the rows for the nonlinear parameters `theta`, for each run, in `basis`."""
        jacobian = self.jacobian(theta) if self.custom_basis is None else self.basis @ self.jacobian(theta)
        return jacobian @ jacobian.mT / len(self.y)

    hessian = gauss_newton

    def jacobian(self, point: Array) -> Array:
        """Return the Jacobian with the span of the linear terms projected out (Kaufman, 1975)."""
        solution = self.solve_linear(point)
        if self._cached_jacobian is None or self._cached_jacobian[0] is not solution:
            jacobian = self._scale_rows(
                self.formula.derivative(self.x, solution.theta, self.nonlinear_indices)[1]
            )
            if self.formula.linear_indices:
                jacobian -= np.linalg.solve(solution.gram, solution.terms @ jacobian.mT).mT @ solution.terms
            self._cached_jacobian = solution, jacobian
        return self._cached_jacobian[1]
