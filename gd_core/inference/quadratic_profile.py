"""Exact profile-likelihood limits for a quadratic sum of squares within bounds.

The minimizer of the sum of squares minus a multiple of one parameter is piecewise linear in that multiplier. It has
a breakpoint wherever another parameter reaches or leaves a bound, so the profile is followed one segment at a time.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.inference.likelihood import LinearResiduals
from gd_core.numerics.whitening import compute_column_norms
from gd_core.tolerances import RANK_TOLERANCE

MAX_SEGMENTS_PER_PARAMETER = 5  # more indicate that rounding error makes the active set cycle
MAX_RELATIVE_ERROR = 1e-7  # of the increase in the sum of squares at a limit


@dataclass(frozen=True, eq=False)
class QuadraticProfile:
    """The profile likelihood of each parameter of a linear model with bounds.

    Every field but `estimates` is in the coordinates (parameter − estimate) / `scales`. The gradient and the Hessian
    are those of half the sum of squares.
    """

    estimates: Array
    scales: Array
    lower: Array
    upper: Array
    sides: (
        Indices  # at the minimum: -1 for a parameter at its lower bound, 1 at its upper bound, and 0 if free
    )
    gradient: Array  # at the minimum, where it is 0 for a free parameter
    jacobian: Array
    # The Hessian swept on the free parameters (Goodnight's sweep operator). It maps changes in the free gradients and
    # the active parameters to changes in the negated free parameters and the active gradients.
    tableau: Array

    @classmethod
    def from_residuals(
        cls, residuals: LinearResiduals, lower: Array, upper: Array, is_at_bound: Mask
    ) -> Self | None:
        """Return the profile of `residuals` within the bounds, or None if their Jacobian is rank deficient."""
        estimates, order = residuals.estimates, np.argsort(is_at_bound, stable=True)
        size, free_count = len(estimates), int((~is_at_bound).sum())
        root = np.linalg.qr(np.column_stack([residuals.jacobian[:, order], residuals.residuals]), mode="r")
        norms = compute_column_norms(root[:, :size])
        if len(root) < size or not (np.abs(root.diagonal()[:size]) > RANK_TOLERANCE * norms).all():
            return None
        inverse, active_root = np.linalg.inv(root[:free_count, :free_count]), root[free_count:, free_count:-1]
        # The scales give the tableau a diagonal of ±1, so that it neither overflows nor depends on the units.
        free_scales = compute_column_norms(inverse.T) if free_count else np.zeros(0)
        active_scales = 1 / compute_column_norms(active_root) if free_count < size else np.zeros(0)
        inverse, active_root = inverse / free_scales[:, None], active_root * active_scales
        coupling = inverse @ (root[:free_count, free_count:-1] * active_scales)
        tableau = np.block([[-inverse @ inverse.T, coupling], [coupling.T, active_root.T @ active_root]])
        gradient = np.append(np.zeros(free_count), root[free_count:, -1] @ active_root)

        positions = np.argsort(order)
        scales = np.append(free_scales, active_scales)[positions]
        is_nearer_lower = estimates - lower <= upper - estimates
        sides = is_at_bound * np.where(is_nearer_lower, -1, 1)
        return cls(
            estimates,
            scales,
            (lower - estimates) / scales,
            (upper - estimates) / scales,
            sides,
            np.where(sides * gradient[positions] < 0, gradient[positions], 0),
            residuals.jacobian * scales,
            tableau[np.ix_(positions, positions)],
        )

    def find_limit(self, index: int, sign: int, critical_value: float) -> float | None:
        """Return the lower (`sign` -1) or upper confidence limit of the parameter at `index`.

        It is infinite if the profile reaches the parameter's own bound, and None if rounding error invalidates it.
        """
        if self.sides[index] == sign:
            return sign * np.inf
        sides, gradient, point = self.sides.copy(), self.gradient.copy(), np.zeros(len(self.sides))
        sides[index], remaining_increase = 0, critical_value**2
        for segment_index in range(MAX_SEGMENTS_PER_PARAMETER * len(sides)):
            direction, gradient_change = self._compute_direction(index, sign, sides != 0)
            multiplier, slope = sign * gradient[index], sign * direction[index]
            # A step of s in the multiplier raises the sum of squares by slope × s × (2 × multiplier + s).
            ratio = remaining_increase / slope
            final_step = ratio / (multiplier + np.sqrt(multiplier**2 + ratio))
            # The step after which each free parameter reaches a bound, and each active one leaves its bound.
            steps = np.where(
                sides == 0,
                np.abs((np.where(direction > 0, self.upper, self.lower) - point) / direction),
                np.where(sides * gradient_change > 0, -gradient / gradient_change, np.inf),
            )
            blocking_index = int(np.fmin(steps, np.inf).argmin())
            step = min(final_step, max(steps[blocking_index], 0))
            point += step * direction
            gradient += step * gradient_change
            remaining_increase -= slope * step * (2 * multiplier + step)
            if step < final_step and blocking_index != index:
                sides[blocking_index] = 0 if sides[blocking_index] else np.sign(direction[blocking_index])
                continue
            # The first segment of a free parameter needs no elimination, and so has no cancellation.
            if (segment_index or self.sides[index]) and not (
                abs(self._compute_increase(point) + remaining_increase - critical_value**2)
                <= MAX_RELATIVE_ERROR * critical_value**2
            ):
                break
            limit = float(self.estimates[index] + self.scales[index] * point[index])
            return sign * np.inf if step < final_step else limit
        return None

    def _compute_direction(self, index: int, sign: int, is_active: Mask) -> tuple[Array, Array]:
        """Return the changes in the parameters and the gradient when the gradient at `index` changes by `sign`.

        The parameters at `is_active` are constant, as is the gradient of the others. The linear system has one
        unknown for each parameter whose state differs from that at the minimum.
        """
        was_active = self.sides != 0
        changed = np.flatnonzero(is_active != was_active)
        rows, inputs = self.tableau[changed], np.zeros(len(is_active))
        inputs[index] = 0 if was_active[index] else sign
        outputs = inputs[index] * self.tableau[index]
        try:
            inputs[changed] = np.linalg.solve(rows[:, changed], sign * (changed == index) - outputs[changed])
        except np.linalg.LinAlgError:
            inputs[changed] = np.nan
        outputs += inputs[changed] @ rows
        return np.where(was_active, inputs, -outputs) * ~is_active, np.where(was_active, outputs, inputs)

    def _compute_increase(self, point: Array) -> float:
        """Return the increase in the sum of squares from the minimum to `point`."""
        change = self.jacobian @ point
        return float(change @ change + 2 * self.gradient @ point)
