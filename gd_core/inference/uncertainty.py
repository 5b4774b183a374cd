"""The covariance of the parameters and the errors of predictions, from the model linearized at its minimum."""

from functools import cached_property, partial

import numpy as np

from gd_core.arrays import Array
from gd_core.formula.special import erf
from gd_core.inference.estimates import ChiSquared, compute_critical_value
from gd_core.inference.noise import NoiseModel, select_noise_model
from gd_core.numerics import whitening
from gd_core.numerics.distributions import QUADRATURE_NODE_COUNT, compute_chi_squared_p_value, compute_t_cdf
from gd_core.numerics.row_chunks import map_row_chunks
from gd_core.numerics.sampling import SAMPLE_SIZE
from gd_core.problem.data_problem import Problem
from gd_core.solver.stationarity import get_convergence_tolerance


class Uncertainty:
    """Standard errors and intervals for least squares or logistic regression, at the minimum `theta`.

    A nonlinear model is linearized at `theta`, and a parameter at a bound is treated as fixed.

    Attributes
    ----------
    is_at_bound : ndarray of bool
        Which of the user's parameters are at a bound.
    whitened_axes : ndarray of shape (parameters, parameters)
        F, such that the covariance of theta is FᵀF × `noise_std`² / rows. A direction that is not estimated is 0.
    degrees_of_freedom : int
        The number of rows minus the number of estimated combinations of parameters.
    noise_std : float
        The standard deviation of a row of average weight, on the fitted scale.
    """

    def __init__(self, problem: Problem, theta: Array) -> None:
        """Estimate the noise level and the parameters' covariance for `problem` at its minimum `theta`."""
        self._problem, self._theta, objective, space = problem, theta, problem.objective, problem.space
        self.is_at_bound = np.isin(space.names, list(space.find_active_bounds(theta)))
        if problem.is_linear and not self.is_at_bound.any():
            self.whitened_axes = objective.basis
        else:  # a bounded parameter has its own coordinate of theta
            root = whitening.compute_jacobian_root(objective, theta)[0]
            self.whitened_axes = whitening.compute_whitening_matrix(root * ~self.is_at_bound[space.is_kept])
        self.degrees_of_freedom = len(problem.y) - int(whitening.compute_rank(self.whitened_axes))

        dataset = problem.dataset
        if problem.is_binary:  # the covariance is the inverse of the Fisher information
            information = objective.with_basis(self.whitened_axes).gauss_newton(theta)[0]
            curvatures, eigenvectors = np.linalg.eigh(information)
            curvatures[curvatures <= 1e-14 * curvatures[-1]] = np.inf
            self.whitened_axes = (eigenvectors / np.sqrt(curvatures)).T @ self.whitened_axes
            self.noise_std = (
                1.0 if dataset.sample_weight is None else float(dataset.sample_weight.mean() ** -0.5)
            )
        elif dataset.sigma is not None:
            self.noise_std = float(
                np.mean(problem.model.transform_sigma(dataset.sigma, dataset.y) ** -2) ** -0.5
            )
        else:
            self.noise_std = float(np.sqrt(self._sum_of_squares / max(self.degrees_of_freedom, 1)))

    @cached_property
    def _sum_of_squares(self) -> float:
        """The sum of the squared residuals, with weights whose mean is 1."""
        objective = self._problem.objective  # it may be compressed to fewer, equivalent rows
        residuals = objective.model.predict(objective.x, self._theta) - objective.y
        return float(np.average(residuals**2, weights=objective.row_weights)) * len(self._problem.y)

    @property
    def is_noise_known(self) -> bool:
        """Whether sigma or the Bernoulli distribution gives the noise, so that it is not estimated."""
        return self._problem.is_binary or self._problem.dataset.sigma is not None

    @property
    def critical_value(self) -> float:
        """The half-width of a 95% interval, in standard errors."""
        return compute_critical_value(None if self.is_noise_known else self.degrees_of_freedom)

    def compute_chi_squared(self) -> ChiSquared | None:
        """Return the test of the residuals against sigma, or None without sigma or a degree of freedom."""
        if self._problem.dataset.sigma is None or not (dof := self.degrees_of_freedom):
            return None
        value = self._sum_of_squares / self.noise_std**2
        return ChiSquared(value, dof, compute_chi_squared_p_value(value, dof))

    @property
    def is_exact_fit(self) -> bool:
        """Whether the noise is below the convergence tolerance, so that the residuals are rounding error."""
        problem = self._problem
        return self.noise_std <= get_convergence_tolerance(problem) * problem.target_scale

    @cached_property
    def covariance_root(self) -> Array:
        """R, such that RᵀR is the covariance of the user's parameters."""
        axes = self.whitened_axes @ self._problem.space.to_user_matrix.T
        return self.noise_std / np.sqrt(len(self._problem.y)) * axes

    @cached_property
    def standard_errors(self) -> Array:
        """The standard error of each parameter, in the data's units."""
        return whitening.compute_column_norms(self.covariance_root)

    def compute_interval(self, x: Array, include_noise: bool) -> tuple[Array, Array]:
        """Return the 95% limits at each row of `x`: of a new y if `include_noise`, and otherwise of the mean."""
        prediction, mean_error, noise = self.predict_with_errors(x)
        half_width = self.critical_value * np.hypot(mean_error, noise if include_noise else 0)
        apply_inverse_link = self._problem.apply_inverse_link
        return apply_inverse_link(prediction - half_width), apply_inverse_link(prediction + half_width)

    def compute_probability_below(self, x: Array, level: float) -> Array:
        """Return the probability that a new y at each row of `x` is below `level`, on the fitted scale."""
        prediction, mean_error, noise = self.predict_with_errors(x)
        scores = (level - prediction) / np.maximum(np.hypot(mean_error, noise), 1e-200)
        if self.is_noise_known:
            return (1 + erf(scores / np.sqrt(2))) / 2
        return map_row_chunks(
            partial(compute_t_cdf, dof=self.degrees_of_freedom), scores, QUADRATURE_NODE_COUNT
        )

    def predict_with_errors(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the mean at each row of `x`, its standard error, and the standard deviation of a new y.

        All are on the fitted scale, before the inverse link. The last is 0 for a classifier.
        """
        prediction, mean_error, noise = map_row_chunks(
            lambda rows: np.column_stack(self._predict_chunk(rows)), x, self._problem.parameter_count
        ).T
        return prediction, mean_error, noise

    def _predict_chunk(self, x: Array) -> tuple[Array, Array, Array]:
        """Return `predict_with_errors(x)`, which takes memory for the Jacobian of all rows of `x`."""
        problem = self._problem
        prediction, jacobian = self._linearize_model(problem.space.transform_inputs(x))
        if self.noise_model is not None:
            mean_error = whitening.compute_column_norms(self._sandwich_root @ jacobian)
            return prediction, mean_error, self.noise_model.compute_deviation(prediction, jacobian)
        mean_error = self.noise_std * whitening.compute_column_norms(jacobian) / np.sqrt(len(problem.y))
        if problem.is_binary or problem.full_objective.row_weights is None:
            return prediction, mean_error, np.full(len(x), 0.0 if problem.is_binary else self.noise_std)
        return prediction, mean_error, np.interp(select_covariate(problem, x, prediction), *self._noise_curve)

    @cached_property
    def _noise_curve(self) -> tuple[Array, Array]:
        """The noise of a weighted fit as a curve to interpolate: sorted positions, and the deviation at each.

        A position is a row's only input, or else its prediction. The standard deviation is what the weights imply, and
        rows at one position have their mean variance.
        """
        problem, rows = self._problem, self._problem.sample_row_indices(SAMPLE_SIZE)
        sample = problem.full_objective.select_rows(rows)
        assert sample.row_weights is not None
        covariate = select_covariate(
            problem, problem.x[rows], sample.model.predict(sample.x, self._theta)[:, 0]
        )
        positions, indices, counts = np.unique(covariate, return_inverse=True, return_counts=True)
        return positions, self.noise_std * np.sqrt(
            np.bincount(indices, 1 / sample.row_weights[:, 0]) / counts
        )

    @cached_property
    def noise_model(self) -> NoiseModel | None:
        """How the noise grows with the prediction, or None if it is taken as constant or as the weights give it."""
        problem, weights = self._problem, self._problem.full_objective.row_weights
        has_unequal_weights = weights is not None and np.ptp(weights) > 0
        if self.is_noise_known or has_unequal_weights or problem.model.logarithm or self.is_exact_fit:
            return None
        sample = problem.sample_objective(SAMPLE_SIZE + 2 * problem.parameter_count)
        prediction, jacobian = self._linearize_model(sample.x)
        with np.errstate(all="ignore"):
            return select_noise_model(
                prediction, sample.y[:, 0] - prediction, jacobian, len(problem.y), problem.is_linear
            )

    @cached_property
    def _sandwich_root(self) -> Array:
        """R, such that RᵀR is the covariance of the estimate under non-constant noise (the sandwich estimator).

        It is in the coordinates of `whitened_axes`, in which constant noise gives uncorrelated parameters.
        """
        assert self.noise_model is not None
        design, covariance = self._problem.full_objective.x, np.zeros(1)
        for start in range(0, len(design), SAMPLE_SIZE):
            prediction, jacobian = self._linearize_model(design[start : start + SAMPLE_SIZE])
            scores = jacobian * self.noise_model.compute_deviation(prediction, jacobian) / len(design)
            covariance = covariance + scores @ scores.T
        variances, directions = np.linalg.eigh(covariance)
        return (directions * np.sqrt(np.maximum(variances, 0))).T

    def _linearize_model(self, design: Array) -> tuple[Array, Array]:
        """Return the predictions for the rows of `design`, (rows,), and their Jacobian, (rank, rows).

        The Jacobian is in the coordinates of `whitened_axes`, in which the estimates are uncorrelated with equal
        variance.
        """
        prediction, jacobian = self._problem.objective.model.derivative(design, self._theta)
        is_estimated = self.whitened_axes.any(axis=1)
        axes = self.whitened_axes[is_estimated] if is_estimated.any() else self.whitened_axes
        return prediction[:, 0], axes @ jacobian.reshape(self._problem.parameter_count, -1)


def select_covariate(problem: Problem, x: Array, prediction: Array) -> Array:
    """Return the variable along which the noise of the rows `x` may vary: the only input, or else `prediction`."""
    return x[:, 0] if x.shape[1] == 1 and not problem.dataset.categories else prediction
