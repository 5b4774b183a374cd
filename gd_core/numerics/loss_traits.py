"""Infer the properties of a loss by evaluating it, so that a new loss needs to declare none."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gd_core.losses import Loss


class LossTraits(NamedTuple):
    """The properties of a loss that the solver depends on."""

    # A multiple of the squared error, so that a linear fit depends only on the data's moments.
    is_squared: bool
    # The derivative never decreases, so every local minimum of a linear fit is global.
    is_convex: bool
    left_derivative: float  # just below zero error
    right_derivative: float  # just above zero error

    @property
    def is_nonsmooth(self) -> bool:
        """Whether the derivative jumps at zero error."""
        # A continuous derivative is about as small as the error at which it was evaluated, 1e-100.
        return self.right_derivative - self.left_derivative > 1e-50


@lru_cache(maxsize=64)
def infer_loss_traits(loss: Loss) -> LossTraits:
    """Return the traits of `loss`, from its values at errors of ±1e-8 to ±1e8 with a scale `c` of 1."""
    loss, magnitudes = replace(loss, c=1.0), np.geomspace(1e-8, 1e8, 321)
    errors = np.concatenate([-magnitudes[::-1], magnitudes])
    with np.errstate(all="ignore"):
        value, derivative = loss.value(errors, 0 * errors), loss.slope(errors, 0 * errors)
        left, right = loss.slope(np.array([-1e-100, 1e-100]), np.zeros(2)).tolist()
        is_squared = np.allclose(value / errors**2, value[0] / errors[0] ** 2, rtol=1e-12, atol=0)
    return LossTraits(bool(is_squared), bool((derivative[1:] >= derivative[:-1]).all()), left, right)


def compute_derivative_scale(loss: Loss, error: float) -> float:
    """Return the mean absolute derivative of `loss` at ±`error`."""
    return float(np.abs(loss.slope(np.array([-error, error]), np.zeros(2))).mean())


def compute_curvature_scale(loss: Loss, target_scale: float) -> float:
    """Return the second derivative of `loss` at zero error, or a secant estimate if that is 0.

    A nonsmooth loss is treated as if smoothed over half of `target_scale`.
    """
    traits = infer_loss_traits(loss)
    if traits.is_nonsmooth:
        return 2 * (traits.right_derivative - traits.left_derivative) / target_scale
    return (
        float(loss.curvature(np.zeros(1), np.zeros(1))[0])
        or compute_derivative_scale(loss, target_scale) / target_scale
    )
