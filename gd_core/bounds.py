"""Box constraints on the parameters, which a descent meets by projecting each step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Bounds:
    """The lower and upper bound of each parameter, as columns of shape (parameters, 1). An open side is ±inf.

    An instance is true if any bound is finite.
    """

    lower: Array
    upper: Array

    def __bool__(self) -> bool:
        """Return whether any bound is finite."""
        return self._has_finite_bound

    @cached_property
    def _has_finite_bound(self) -> bool:
        return bool(self.is_bounded.any())

    @property
    def is_bounded(self) -> Mask:
        """Which parameters have a finite bound, with shape (parameters,)."""
        return (np.isfinite(self.lower) | np.isfinite(self.upper))[:, 0]

    def select_parameters(self, indices: list[int] | Mask) -> Bounds:
        """Return the bounds of the parameters at `indices`."""
        return Bounds(self.lower[indices], self.upper[indices]) if self else self

    def project(self, theta: Array) -> Array:
        """Return the point within the bounds that is nearest to each column of `theta`."""
        return np.clip(theta, self.lower, self.upper) if self else theta

    def find_violations(self, theta: Array) -> Mask:
        """Return which entries of `theta` are outside their bounds."""
        return (theta < self.lower) | (theta > self.upper)

    def find_active(self, theta: Array, gradient: Array) -> Mask:
        """Return which entries of `theta` are at a bound that a step against `gradient` would cross."""
        return ((theta <= self.lower) & (gradient > 0)) | ((theta >= self.upper) & (gradient < 0))

    def project_gradient(self, theta: Array, gradient: Array) -> Array:
        """Return `gradient` with 0 for each active bound. The result is 0 at a constrained minimum."""
        return np.where(self.find_active(theta, gradient), 0, gradient) if self else gradient

    def fit_box(self, box: Array) -> Array:
        """Return `box`, (parameters, 2), moved into the bounds with its width kept as far as they allow."""
        if not self:
            return box
        lower_excess, upper_excess = self.lower - box[:, :1], box[:, 1:] - self.upper
        shift = np.maximum(lower_excess, 0) - np.maximum(upper_excess, 0)
        return self.project(box + shift)


UNBOUNDED = Bounds(np.full((1, 1), -np.inf), np.full((1, 1), np.inf))
