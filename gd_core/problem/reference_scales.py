"""Typical magnitudes of a problem, by which errors, losses and derivatives are divided before any comparison."""

from typing import NamedTuple

import numpy as np

from gd_core.losses import Loss
from gd_core.numerics.loss_traits import compute_curvature_scale, compute_derivative_scale
from gd_core.tolerances import MAX_RELATIVE_ROUNDING


class ReferenceScales(NamedTuple):
    """The reference magnitudes of one problem, in the units of its y and its loss."""

    error: float  # a typical residual
    loss: float  # the loss of a poor prediction
    derivative: float  # the loss's derivative at a typical residual
    curvature: float  # the loss's second derivative at a residual of 0
    relative_rounding: float  # the floating-point rounding error of y, as a fraction of `error`

    @classmethod
    def from_loss(cls, loss: Loss, target_scale: float, mean: float, deviation: float) -> ReferenceScales:
        """Return the typical residual, loss, derivative and curvature, by which the tolerances are scaled.

        They are for `loss` on a y with the robust scale `target_scale`, and this `mean` and standard `deviation`.
        """
        error, large_error = min(target_scale, loss.c), 3 * max(target_scale, deviation)
        return cls(
            error=error,
            loss=float(loss.value(np.array([-large_error, large_error]), np.zeros(2)).max()),
            derivative=compute_derivative_scale(loss, error),
            curvature=compute_curvature_scale(loss, target_scale),
            relative_rounding=min(
                float(8 * np.spacing(abs(mean) + deviation) / error), MAX_RELATIVE_ROUNDING
            ),
        )
