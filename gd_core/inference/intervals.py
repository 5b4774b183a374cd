"""Confidence intervals of a fit's parameters, and of functions of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.inference.branches import ProfileIntervals
from gd_core.inference.estimates import Estimate
from gd_core.inference.identifiability import find_estimable_functions
from gd_core.inference.likelihood import build_linear_residuals, build_model_residuals
from gd_core.inference.profile import (
    Profile,
    Quantity,
    ResidualFunction,
    compute_standard_error,
    select_parameter,
)
from gd_core.inference.progress import report_progress
from gd_core.inference.quadratic_profile import QuadraticProfile
from gd_core.inference.uncertainty import Uncertainty
from gd_core.numerics import whitening
from gd_core.problem.data_problem import Problem

MAX_PROFILE_ROWS = 4000  # a larger table is profiled on a sample
MIN_SAMPLE_SENSITIVITY = 0.5  # relative to all the rows, of the predictions to any combination of parameters
# If collinearity rules out `QuadraticProfile`, a larger linear model has symmetric limits for its free parameters.
MAX_PROFILE_PARAMETERS = 50


@dataclass(frozen=True, eq=False)
class ParameterIntervals:
    """The standard errors and 95% confidence limits of the user's parameters, at the minimum `theta`."""

    problem: Problem
    theta: Array
    uncertainty: Uncertainty

    @cached_property
    def has_error(self) -> Mask:
        """Which parameters have a standard error."""
        return (
            self.problem.space.is_kept
            & ~self.uncertainty.is_at_bound
            & ~self._is_unidentifiable
            & np.isfinite(self.uncertainty.standard_errors)
        )

    def compute_covariance(self) -> Array:
        """Return the covariance matrix: 0 for a fixed parameter, and NaN for any other with no standard error."""
        space = self.problem.space
        root = np.where(self.has_error, self.uncertainty.covariance_root, np.nan)
        is_fixed = np.isin(space.names, list(space.fixed))
        with np.errstate(over="ignore"):
            return np.where(is_fixed | is_fixed[:, None], 0, root.T @ root)

    @cached_property
    def limits(self) -> list[tuple[float, float] | None]:
        """The (low, high) limits of each parameter, or None for one that the solver does not estimate."""
        return [
            self._find_parameter_limits(index) if is_kept else None
            for index, is_kept in enumerate(self.problem.space.is_kept)
        ]

    def estimate_quantity(self, quantity: Quantity) -> Estimate:
        """Return the value of `quantity`, a function of the user's parameters, with its error and limits."""
        value, gradient = quantity(self._values)
        gradient = np.where(self.problem.space.is_kept, gradient, 0)
        if not np.isfinite(gradient).all():
            return Estimate(value)
        if not find_estimable_functions(self.problem, self.theta, gradient[None])[0]:
            return Estimate(value, None, -np.inf, np.inf)
        error = compute_standard_error(self.uncertainty.covariance_root, gradient)
        has_error = not gradient[self.uncertainty.is_at_bound].any()
        return Estimate(value, error if has_error else None, *self._find_limits(quantity))

    @cached_property
    def _values(self) -> Array:
        """The fitted parameters in the data's units, as (parameters,)."""
        return self.problem.space.to_user(self.theta)[:, 0]

    @cached_property
    def _is_unidentifiable(self) -> Mask:
        """A mask of the parameters that the data do not determine individually."""
        return ~find_estimable_functions(self.problem, self.theta, np.eye(len(self._values)))

    @cached_property
    def _is_undetermined(self) -> Mask:
        """A mask of the parameters that are not identifiable, or whose standard error is not finite."""
        return self._is_unidentifiable | ~np.isfinite(self.uncertainty.standard_errors)

    def _find_parameter_limits(self, index: int) -> tuple[float, float]:
        """Return the limits of the parameter at `index`."""
        problem, space, uncertainty = self.problem, self.problem.space, self.uncertainty
        report_progress(index / len(self._values))
        if self._is_undetermined[index]:
            if problem.is_linear or uncertainty.is_exact_fit:
                return float(space.lower[index]), float(space.upper[index])
            return self._find_limits(select_parameter(index))
        limits = (
            self._find_linear_limits(index)
            if problem.is_linear
            else self._find_limits(select_parameter(index))
        )
        low, high = np.clip(limits, space.lower[index], space.upper[index]).tolist()
        return low, high

    def _find_linear_limits(self, index: int) -> tuple[float, float]:
        """Return the limits of the parameter at `index` of a linear model, before they are clipped to its bounds."""
        uncertainty = self.uncertainty
        if self._reaches_bounds and not uncertainty.is_exact_fit:
            if profile := self._quadratic_profile:
                kept_index = int(self.problem.space.is_kept[:index].sum())
                with np.errstate(all="ignore"):
                    low, high = (
                        profile.find_limit(kept_index, sign, uncertainty.critical_value) for sign in (-1, 1)
                    )
                if low is not None and high is not None:
                    return low, high
            if self.problem.parameter_count <= MAX_PROFILE_PARAMETERS or uncertainty.is_at_bound[index]:
                return self._find_limits(select_parameter(index))
        return self._compute_wald_limits(self._values[index], uncertainty.standard_errors[index])

    @cached_property
    def _reaches_bounds(self) -> bool:
        """Whether a linear model's confidence region reaches a bound. If not, the bounds change no interval."""
        space, uncertainty = self.problem.space, self.uncertainty
        lower_distances, upper_distances = self._values - space.lower, space.upper - self._values
        distances = np.minimum(lower_distances, upper_distances)
        half_widths = uncertainty.critical_value * uncertainty.standard_errors
        is_reached = uncertainty.is_at_bound | self._is_undetermined | (distances <= half_widths)
        return bool((is_reached & np.isfinite(distances) & space.is_kept).any())

    @cached_property
    def _quadratic_profile(self) -> QuadraticProfile | None:
        """The exact profile of a linear model's estimated parameters, or None if they are collinear."""
        space, uncertainty = self.problem.space, self.uncertainty
        with np.errstate(all="ignore"):
            return QuadraticProfile.from_residuals(
                build_linear_residuals(self.problem, self.theta, uncertainty.noise_std),
                space.lower[space.is_kept],
                space.upper[space.is_kept],
                uncertainty.is_at_bound[space.is_kept],
            )

    def _compute_wald_limits(self, value: float, error: float) -> tuple[float, float]:
        """Return the symmetric limits around `value` for the standard error `error`."""
        half_width = self.uncertainty.critical_value * error
        return float(value - half_width), float(value + half_width)

    def _find_limits(self, quantity: Quantity) -> tuple[float, float]:
        """Return the profile-likelihood limits of `quantity`."""
        is_kept = self.problem.space.is_kept

        def evaluate_kept(kept_values: Array) -> tuple[float, Array]:
            """Return the quantity and its gradient as a function of the estimated parameters alone."""
            values = self._values.copy()
            values[is_kept] = kept_values
            level, full_gradient = quantity(values)
            return level, full_gradient[is_kept]

        if self.uncertainty.is_exact_fit:  # the profile would be rounding error
            value, gradient = evaluate_kept(self._values[is_kept])
            error = compute_standard_error(self.uncertainty.covariance_root[:, is_kept], gradient)
            return self._compute_wald_limits(value, error)
        return self._profile.find_interval(evaluate_kept)

    @property
    def _is_quadratic(self) -> bool:
        """Whether the log-likelihood is quadratic in the parameters, or is taken to be, as for a classifier."""
        return self.problem.is_linear or self.problem.is_binary

    @cached_property
    def _is_sampled(self) -> bool:
        """Whether profile-likelihood intervals are computed on a sample of a large table's rows.

        They are not if the sample says too little about some parameter, or if a parameter is at a bound.
        """
        problem = self.problem
        if self._is_quadratic or len(problem.y) <= MAX_PROFILE_ROWS or self.uncertainty.is_at_bound.any():
            return False
        with np.errstate(all="ignore"):
            root = whitening.compute_jacobian_root(problem.sample_objective(MAX_PROFILE_ROWS), self.theta)[0]
        # On the whitened axes of all the rows, a representative sample has singular values of about 1.
        axes = self.uncertainty.whitened_axes
        return bool((np.linalg.svdvals(root @ axes[axes.any(axis=1)].T) > MIN_SAMPLE_SENSITIVITY).all())

    @cached_property
    def _profile(self) -> ProfileIntervals:
        """The profile likelihood of the estimated parameters."""
        problem, space, noise_std = self.problem, self.problem.space, self.uncertainty.noise_std
        row_count = MAX_PROFILE_ROWS if self._is_sampled else len(problem.y)
        with np.errstate(all="ignore"):
            linearize: ResidualFunction
            if self._is_quadratic:
                linearize = build_linear_residuals(problem, self.theta, noise_std)
            else:
                linearize = build_model_residuals(problem, self.theta, noise_std, row_count)
            values, lower, upper = (
                array[space.is_kept] for array in (self._values, space.lower, space.upper)
            )
            root = whitening.compute_whitening_matrix(linearize(values)[1])
        full_root = self.uncertainty.covariance_root[:, space.is_kept] if self._is_sampled else None
        profile = Profile(
            linearize,
            values,
            root,
            lower,
            upper,
            self.uncertainty.critical_value,
            full_covariance_root=full_root,
        )
        if problem.is_linear:
            return ProfileIntervals(profile, ())
        first_steps = np.abs(space.to_user_matrix) @ np.ptp(problem.start_box, axis=1) / 100
        scales = np.where(self._is_undetermined, first_steps, np.nan)[space.is_kept].tolist()
        return ProfileIntervals(profile, tuple(None if np.isnan(scale) else scale for scale in scales))
