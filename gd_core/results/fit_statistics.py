"""Standard errors, intervals and tests of a fit."""

from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from gd_core.arrays import Array
from gd_core.inference import residuals
from gd_core.inference.derived import parse_quantity
from gd_core.inference.estimates import ChiSquared, Estimate, InversePrediction
from gd_core.inference.intervals import ParameterIntervals
from gd_core.inference.inverse import invert_fit
from gd_core.inference.least_squares import LeastSquares
from gd_core.inference.uncertainty import Uncertainty, select_covariate
from gd_core.numerics.sampling import SAMPLE_SIZE
from gd_core.results.fitted_model import FittedModel
from gd_core.solver.stationarity import get_convergence_tolerance
from gd_core.validation import InputError


class FitStatistics(FittedModel):
    """The part of `Fit` that quantifies uncertainty."""

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """The asymptotic uncertainty of the fit, or None if its formulas do not apply.

        They need convergence, squared error or log loss, no penalty, a model other than a network, and either
        `sigma` or a residual degree of freedom.
        """
        problem = self.problem
        if self.status != "converged" or self.options.penalty or not problem.model.is_identifiable:
            return None
        if not (problem.has_data and (problem.has_squared_loss or problem.is_binary)):
            return None
        uncertainty = Uncertainty(self.problem, self.solution.theta)
        return (
            uncertainty if uncertainty.degrees_of_freedom > 0 or problem.dataset.sigma is not None else None
        )

    @property
    def has_intervals(self) -> bool:
        """Whether the fit has standard errors and intervals."""
        return self.uncertainty is not None

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The closed-form linear least-squares solution: a check on the descent, never a substitute for it.

        It has `weights`, `intercept` and `standard_errors`. It uses the row weights, but no fixed value or bound.
        """
        return LeastSquares(self.problem.dataset, self.options.degree)

    @cached_property
    def residual_diagnostics(self) -> residuals.ResidualDiagnostics:
        """Patterns in the weighted residuals, along the only input or else along the predictions.

        Only a converged, unpenalized least-squares fit is tested.
        """
        problem, sample = self.problem, self.problem.sample_objective(SAMPLE_SIZE)
        if not (problem.has_squared_loss and self.status == "converged") or self.options.penalty:
            return residuals.ResidualDiagnostics()
        fitted = sample.model.predict(sample.x, self.solution.theta)[:, 0]
        row_scales = 1.0 if sample.row_weights is None else np.sqrt(sample.row_weights[:, 0])
        diagnostics = residuals.diagnose_residuals(
            select_covariate(problem, problem.x[problem.sample_row_indices(SAMPLE_SIZE)], fitted),
            row_scales * (sample.y[:, 0] - fitted),
            get_convergence_tolerance(problem) * problem.target_scale,
        )
        return diagnostics._replace(has_noise_model=bool(self.uncertainty and self.uncertainty.noise_model))

    @property
    def chi_squared(self) -> ChiSquared | None:
        """The χ² test of the residuals against `sigma`, or None without `sigma` or `uncertainty`."""
        return self.uncertainty.compute_chi_squared() if self.uncertainty else None

    # Parameters

    @property
    def fixed(self) -> dict[str, float]:
        """The values of the fixed parameters, by name."""
        return dict(self.problem.space.fixed)

    @property
    def active_bounds(self) -> dict[str, str]:
        """For each parameter that ended at a bound, by name: "lower" or "upper"."""
        space = self.problem.space
        return {
            name: "lower" if value <= space.lower[space.names.index(name)] else "upper"
            for name, value in space.find_active_bounds(self.solution.theta).items()
        }

    @property
    def standard_errors(self) -> dict[str, float | None] | None:
        """The standard errors by parameter name, or None if `uncertainty` is None.

        The value is None for a parameter that is fixed, at a bound or not identifiable.
        """
        if not self._intervals:
            return None
        errors = self._intervals.uncertainty.standard_errors.tolist()
        return {
            name: error if has_error else None
            for name, error, has_error in zip(self.parameters, errors, self._intervals.has_error, strict=True)
        }

    @property
    def covariance(self) -> Array | None:
        """The covariance matrix of the parameters, in the order of `parameters`, or None if `uncertainty` is None.

        Its rows and columns are 0 for a fixed parameter, and NaN for any other that has no standard error.
        """
        return self._intervals.compute_covariance() if self._intervals else None

    @property
    def confidence_intervals(self) -> dict[str, tuple[float, float] | None] | None:
        """The 95% (low, high) limits by parameter name, or None if `uncertainty` is None.

        They are profile-likelihood limits for a nonlinear model. An infinite limit is an open end, and a fixed
        parameter has None.
        """
        return dict(zip(self.parameters, self._intervals.limits, strict=True)) if self._intervals else None

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The parameter table: the value, standard error and 95% limits of each parameter, by name."""
        errors, intervals = self.standard_errors or {}, self.confidence_intervals or {}
        return {
            name: Estimate(value, errors.get(name), *intervals.get(name) or ())
            for name, value in self.parameters.items()
        }

    def derive(self, expression: str) -> Estimate:
        """Estimate a function of the parameters, such as a half-life.

        Parameters
        ----------
        expression : str
            A formula of the parameters, such as "log(2)/k". A name and an = sign may precede it.

        Returns
        -------
        Estimate
            The value, its delta-method standard error and its 95% profile-likelihood limits. All but the value
            are None if `uncertainty` is None.

        Raises
        ------
        InputError
            If the descent diverged, or `expression` is malformed, has a name that is not a parameter, or is
            not finite at the fitted values.
        """
        self._check_not_diverged(self.solution)
        quantity = parse_quantity(expression, self.parameters)
        return (
            self._intervals.estimate_quantity(quantity)
            if self._intervals
            else Estimate(quantity(self.solution.values)[0])
        )

    @cached_property
    def _intervals(self) -> ParameterIntervals | None:
        """The calculator of the parameters' confidence intervals, or None if `uncertainty` is None."""
        return (
            ParameterIntervals(self.problem, self.solution.theta, self.uncertainty)
            if self.uncertainty
            else None
        )

    # Predictions

    def interval(self, x: ArrayLike) -> tuple[Array, Array] | None:
        """Return the 95% prediction interval for each row of `x`.

        The interval is approximate for a nonlinear model. For a classifier it is a confidence interval for
        the probability. With `sigma` or `sample_weight`, the noise is interpolated between the fitted rows.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, as for `predict`.

        Returns
        -------
        tuple of two ndarrays of shape (rows,), or None
            The lower and upper limits, or None if `uncertainty` is None.

        Raises
        ------
        InputError
            If `predict` rejects `x`.
        """
        return self._compute_limits(x, include_noise=True)

    def confidence_band(self, x: ArrayLike) -> tuple[Array, Array] | None:
        """Return the pointwise 95% confidence interval of the mean of y at each row of `x`.

        Unlike `interval`, it excludes the noise of a new observation. It is approximate for a nonlinear model.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, as for `predict`.

        Returns
        -------
        tuple of two ndarrays of shape (rows,), or None
            The lower and upper limits, or None if `uncertainty` is None.

        Raises
        ------
        InputError
            If `predict` rejects `x`.
        """
        return self._compute_limits(x, include_noise=False)

    def chance_below(self, x: ArrayLike, level: float = 0.0) -> Array | None:
        """Return the probability that a new observation at each row of `x` is below `level`.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, as for `predict`.
        level : float, default 0
            The threshold, in y's units.

        Returns
        -------
        ndarray of shape (rows,), or None
            None for a classifier, or if `uncertainty` is None.

        Raises
        ------
        InputError
            If `predict` rejects `x`.
        """
        if not self.uncertainty or self.problem.is_binary:
            return None
        model, predicted = self.problem.model, self.predict(x)
        if model.logarithm:
            if level <= 0:
                return np.zeros_like(predicted)
            level = float(model.logarithm(np.array(level)))
        return self.uncertainty.compute_probability_below(self._validate_inputs(x), level)

    @property
    def has_inverse(self) -> bool:
        """Whether `predict_inverse` applies: the model has one numeric input, and the descent did not diverge."""
        problem = self.problem
        has_one_input = problem.has_data and problem.x.shape[1] == 1 and not problem.dataset.categories
        return has_one_input and self.status != "diverged"

    def predict_inverse(self, y: float, sigma: float | None = None) -> InversePrediction:
        """Find every x in the range of the fitted data at which the model predicts `y`.

        Each interval is for an unknown that was measured once: it holds the x whose 95% prediction interval
        contains `y`.

        Parameters
        ----------
        y : float
            The measured target, or a probability for a classifier.
        sigma : float, optional
            The standard deviation of `y`; 0 treats it as exact. The default is the noise of the fitted rows,
            which is interpolated between them if they have `sigma` or `sample_weight`. A probability is exact.

        Returns
        -------
        InversePrediction
            The solutions, of which there may be none or several. Their limits may lie outside the data's range.
            If the fit has not converged or its curve is flat, there are none, and `undetermined_reason` is set.

        Raises
        ------
        InputError
            If `has_inverse` is False, `y` is not a finite number, or `sigma` is negative.
        """
        self._check_not_diverged(self.solution)
        if not self.has_inverse:
            raise InputError("Inverse prediction requires a model of exactly one numeric input.")
        y, sigma = _to_finite_number("y", y), None if sigma is None else _to_finite_number("sigma", sigma)
        if sigma is not None and sigma < 0:
            raise InputError(f"sigma must be at least 0, not {sigma:g}.")
        if self.status != "converged":
            return InversePrediction(y, (), "not-converged")
        return invert_fit(self.problem, self.solution.theta, self.uncertainty, y, sigma)

    def _compute_limits(self, x: ArrayLike, include_noise: bool) -> tuple[Array, Array] | None:
        """Return the finite 95% limits at the rows `x`, of a new y if `include_noise` and otherwise of the mean."""
        if not self.uncertainty:
            return None
        self.predict(x)  # raises InputError for rows outside the domain
        limits = self.uncertainty.compute_interval(self._validate_inputs(x), include_noise)
        low, high = np.clip(limits, -np.finfo(float).max, np.finfo(float).max)
        return low, high


def _to_finite_number(name: str, value: object) -> float:
    """Return the argument `value` as a float. Raise `InputError`, citing `name`, unless it is one finite number."""
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"{name} must be one finite number, not {value!r}.")
    return float(value)
