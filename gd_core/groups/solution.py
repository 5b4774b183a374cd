"""The minimum of a grouped fit as arrays, with each group's status, noise and covariance."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.damping import QuadraticModel
from gd_core.groups.information import Information, compute_information
from gd_core.groups.objective import GroupObjective
from gd_core.groups.solver import find_active_bounds
from gd_core.groups.termination import are_shared_stationary, find_stationary_groups, find_undetermined_groups
from gd_core.numerics import whitening
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.tolerances import CONVERGENCE_TOLERANCE, LOSS_ROUNDING_TOLERANCE

type GroupStatus = Literal["converged", "unfinished", "stalled", "failed"]


class GroupTermination(NamedTuple):
    """The status of a group, and its cause unless it has converged."""

    status: GroupStatus
    message: str = ""


CONVERGED = GroupTermination("converged")
UNDETERMINED = GroupTermination("stalled", "its rows do not determine every parameter")
UNFINISHED = GroupTermination(
    "unfinished", "no minimum was confirmed; the loss may keep falling as a parameter grows without bound"
)


@dataclass(frozen=True, eq=False)
class GroupSolution:
    """The parameters `theta`, (parameters, groups), at which the descent on `objective` ended."""

    objective: GroupObjective
    theta: Array
    magnitudes: Array  # like `theta`: typical sizes of the nonlinear parameters
    shared: tuple[int, ...] = ()
    confirmed: dict[int, Array] = field(default_factory=dict)  # by group: a point at which `fit` converged

    def select_groups(self, groups: Indices) -> GroupSolution:
        """Return the solution of `groups` alone, with no `confirmed` points."""
        objective = self.objective.select_groups(groups)
        return GroupSolution(objective, self.theta[:, groups], self.magnitudes[:, groups], self.shared)

    @cached_property
    def quadratic(self) -> QuadraticModel:
        """Each group's loss, gradient and Gauss–Newton Hessian at `theta`."""
        with np.errstate(all="ignore"):
            return self.objective.approximate_losses(self.theta)

    @cached_property
    def has_shared_minimum(self) -> bool:
        """Whether the shared parameters, if any, are at a minimum."""
        with np.errstate(all="ignore"):
            return not self.shared or are_shared_stationary(
                self.objective, self.theta, self.quadratic, self.shared
            )

    @cached_property
    def terminations(self) -> list[GroupTermination]:
        """The status of each group."""
        if self.has_shared_minimum:
            return self.own_terminations
        return [UNFINISHED if reason == CONVERGED else reason for reason in self.own_terminations]

    @cached_property
    def own_terminations(self) -> list[GroupTermination]:
        """The status of each group's own parameters, given the shared ones."""
        with np.errstate(all="ignore"):
            is_stationary = find_stationary_groups(self.objective, self.theta, self.quadratic, self.shared)
            if self.confirmed:  # `fit` can also confirm a minimum at which the model is not differentiable
                groups, points = (
                    np.array(list(self.confirmed)),
                    np.column_stack(list(self.confirmed.values())),
                )
                subset = self.objective.select_groups(groups)
                gains = subset.compute_losses(points) - subset.compute_losses(self.theta[:, groups])
                is_stationary[groups] |= gains <= LOSS_ROUNDING_TOLERANCE * subset.reference_losses
            is_undetermined = find_undetermined_groups(
                self.objective, self.theta, self.quadratic, self.magnitudes, self.shared
            )
        reasons = (CONVERGED, UNDETERMINED, UNFINISHED)
        return [reasons[index] for index in np.select([is_undetermined, is_stationary], [1, 0], 2).tolist()]

    @cached_property
    def is_at_bound(self) -> Mask:
        """Which parameters are held by a bound: (groups, parameters)."""
        return find_active_bounds(self.objective, self.theta, self.quadratic.gradient, self.shared)

    @cached_property
    def information(self) -> Information:
        """The ranks and the unscaled covariances of the parameters that no bound holds."""
        with np.errstate(all="ignore"):
            return compute_information(self.objective, self.theta, ~self.is_at_bound, self.shared)

    @cached_property
    def sums_of_squares(self) -> Array:
        """The weighted sum of squared residuals of each group."""
        residuals = self.objective.predict_rows(self.theta) - self.objective.y
        return self.objective.sum_by_group(self.objective.weights * residuals**2)

    @cached_property
    def total_degrees_of_freedom(self) -> int:
        """The number of rows minus the number of parameters that they determine."""
        return len(self.objective.y) - int(self.information.own_ranks.sum()) - self.information.shared_rank

    @cached_property
    def degrees_of_freedom(self) -> Indices:
        """The degrees of freedom of each group's noise estimate, which is pooled if parameters are shared."""
        own = self.objective.sizes - self.information.own_ranks
        return np.full_like(own, self.total_degrees_of_freedom) if self.shared else own

    @cached_property
    def noise_stds(self) -> Array:
        """Each group's noise at a row weight of 1. It is NaN for a group that has no standard errors."""
        stds = np.ones(len(self.objective.sizes))
        if not self.objective.weights_are_precisions:
            sums = self.sums_of_squares.sum() if self.shared else self.sums_of_squares
            divisors = np.where(self.degrees_of_freedom > 0, self.degrees_of_freedom, np.nan)
            variances = sums / divisors
            stds = np.sqrt(variances)
        is_converged = np.array([termination == CONVERGED for termination in self.terminations])
        return np.where(is_converged & infer_loss_traits(self.objective.loss).is_squared, stds, np.nan)

    @cached_property
    def standard_errors(self) -> Array:
        """The standard errors, (groups, parameters), with NaN where there is none."""
        errors = self.noise_stds[:, None] * whitening.compute_column_norms(self.information.axes)
        return np.where(self.information.is_identifiable, errors, np.nan)

    @cached_property
    def is_exact_fit(self) -> Mask:
        """Which groups have residuals below the convergence tolerance, so that their noise is rounding error."""
        max_sums = 2 * CONVERGENCE_TOLERANCE**2 * self.objective.to_least_squares().reference_losses
        is_exact = (self.sums_of_squares <= max_sums) & (not self.objective.weights_are_precisions)
        return np.full_like(is_exact, is_exact.all()) if self.shared else is_exact
