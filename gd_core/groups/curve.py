"""Inference for one group of a grouped fit: intervals of its parameters, of functions of them and of its curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.groups.solution import GroupSolution
from gd_core.inference.branches import ProfileIntervals
from gd_core.inference.estimates import Estimate, compute_critical_value
from gd_core.inference.intervals import MAX_PROFILE_ROWS
from gd_core.inference.profile import Profile, Quantity
from gd_core.numerics import whitening

# Profiles take time in proportion to the parameters, and to their cube if some are shared.
MAX_PROFILED_PARAMETERS, MAX_PROFILED_JOINT_PARAMETERS = 100, 30


def uses_profiles(solution: GroupSolution) -> bool:
    """Return whether the grouped fit `solution` gets profile-likelihood intervals instead of linearized ones.

    It does for a nonlinear model with few enough parameters and rows.
    """
    objective, shared_count = solution.objective, len(solution.shared)
    model = objective.model
    parameter_count = (len(model.names) - shared_count) * len(objective.sizes) + shared_count
    if len(model.linear_indices) == len(model.names):
        return False
    if shared_count:
        return parameter_count <= MAX_PROFILED_JOINT_PARAMETERS and len(objective.y) <= MAX_PROFILE_ROWS
    return parameter_count <= MAX_PROFILED_PARAMETERS and int(objective.sizes.max()) <= MAX_PROFILE_ROWS


@dataclass(frozen=True, eq=False)
class GroupCurve:
    """The group at position `index` in `solution`. Parameters are those that are not fixed."""

    solution: GroupSolution
    index: int

    @property
    def values(self) -> Array:
        """The parameters, with shape (parameters,)."""
        return self.solution.theta[:, self.index]

    @property
    def has_errors(self) -> bool:
        """Whether the group has a least-squares minimum and an estimate of its noise."""
        return bool(np.isfinite(self.solution.noise_stds[self.index]))

    @cached_property
    def critical_value(self) -> float:
        """The half-width of a 95% interval, in standard errors."""
        is_noise_known = self.solution.objective.weights_are_precisions
        return compute_critical_value(
            None if is_noise_known else int(self.solution.degrees_of_freedom[self.index])
        )

    @cached_property
    def inputs(self) -> Array:
        """The group's rows of x."""
        return self.solution.objective.x[self._rows]

    @property
    def targets(self) -> Array:
        """The group's rows of y, in y's units."""
        objective = self.solution.objective
        return objective.model.invert_target_transform(objective.y[self._rows])

    def predict(self, x: Array) -> Array:
        """Return the prediction at each row of `x`, in y's units."""
        model = self.solution.objective.model
        return model.invert_target_transform(model.predict(x, self.values[:, None])[:, 0])

    def predict_with_errors(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the mean at each row of `x`, its standard error, and the noise of a new y, on the fitted scale.

        The variance of a new y is interpolated from the group's weights along the first input.
        """
        mean, jacobian = self.solution.objective.model.derivative(x, self.values[:, None])
        noise = self.solution.noise_stds[self.index] * np.sqrt(np.interp(x[:, 0], *self._variance_curve))
        return mean[:, 0], whitening.compute_column_norms(self._covariance_root @ jacobian[0]), noise

    def estimate_quantity(self, quantity: Quantity) -> Estimate:
        """Return the value of `quantity`, a function of the parameters, with its standard error and limits."""
        value, gradient = quantity(self.values)
        if not (self.has_errors and np.isfinite(gradient).all()):
            return Estimate(value)
        is_at_bound = self.solution.is_at_bound[self.index]
        if gradient[~self.solution.information.is_identifiable[self.index] & ~is_at_bound].any():
            return Estimate(value, None, -np.inf, np.inf)
        error = float(whitening.compute_column_norms(self._covariance_root @ gradient[:, None])[0])
        has_error = not gradient[is_at_bound].any()
        if self._profile is not None:
            return Estimate(
                value,
                error if has_error else None,
                *self._profile.find_interval(self._extend_quantity(quantity)),
            )
        half_width = self.critical_value * error
        return (
            Estimate(value, error, value - half_width, value + half_width) if has_error else Estimate(value)
        )

    @cached_property
    def _rows(self) -> Indices:
        """The indices of this group's rows in the objective."""
        return self.solution.objective.find_rows(np.array([self.index]))

    @cached_property
    def _variance_curve(self) -> tuple[Array, Array]:
        """The distinct values of the first input, sorted, and the mean of 1 / weight at each."""
        positions, indices, counts = np.unique(self.inputs[:, 0], return_inverse=True, return_counts=True)
        return positions, np.bincount(indices, 1 / self.solution.objective.weights[self._rows]) / counts

    @cached_property
    def _covariance_root(self) -> Array:
        """R, such that RᵀR is the covariance of this group's parameters."""
        return self.solution.noise_stds[self.index] * self.solution.information.axes[self.index]

    @cached_property
    def _layout(self) -> tuple[Indices, Indices]:
        """The groups that the profile likelihood varies, this one first, and where their parameters are stored.

        The positions, (parameters, groups), index the profile's vector. A shared parameter has one for all groups.
        """
        shared, (parameter_count, group_count) = list(self.solution.shared), self.solution.theta.shape
        groups = np.roll(np.arange(group_count), -self.index)[: None if shared else 1]
        positions = np.arange(parameter_count * len(groups)).reshape(len(groups), -1).T
        positions[shared] = positions[shared, :1]
        return groups, np.searchsorted(np.unique(positions), positions)

    def _extend_quantity(self, quantity: Quantity) -> Quantity:
        """Return `quantity`, a function of this group's parameters, as a function of all profiled parameters.

        Those begin with this group's, and include the other groups' if some are shared.
        """

        def evaluate_quantity(values: Array) -> tuple[float, Array]:
            """Return the quantity's value, and its gradient with zeros for the other groups' parameters."""
            level, gradient = quantity(values[: len(self.values)])
            return level, np.append(gradient, np.zeros(len(values) - len(gradient)))

        return evaluate_quantity

    @cached_property
    def _profile(self) -> ProfileIntervals | None:
        """The profile likelihood, or None if the linearized intervals are used."""
        if not uses_profiles(self.solution) or self.solution.is_exact_fit[self.index]:
            return None
        (groups, positions), bounds = self._layout, self.solution.objective.model.bounds
        objective = self.solution.objective.select_groups(groups)
        scales = np.sqrt(objective.weights) / self.solution.noise_stds[self.index]
        row_positions = objective.expand_to_rows(positions)

        def linearize(values: Array) -> tuple[Array, Array]:
            """Return the standardized residuals at the profiled parameters `values`, and their Jacobian."""
            prediction, partials = objective.model.linearize_rows(objective.x, values[row_positions])
            jacobian = np.zeros((len(prediction), len(values)))
            jacobian[np.arange(len(prediction)), row_positions] = partials * scales
            return (prediction - objective.y) * scales, jacobian

        values, lower, upper = np.empty((3, positions.max() + 1))
        values[positions] = self.solution.theta[:, groups]
        lower[positions], upper[positions] = bounds.lower, bounds.upper
        with np.errstate(all="ignore"):
            root = whitening.compute_whitening_matrix(linearize(values)[1])
        profile = Profile(linearize, values, root, lower, upper, self.critical_value)
        return ProfileIntervals(profile, (None,) * len(self.values))
