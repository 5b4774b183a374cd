"""Finite-difference derivatives of a Python function, with a step size that adapts to each variable."""

from collections.abc import Callable

import numpy as np

from gd_core.arrays import Array

type BatchFunction = Callable[[Array], Array]  # from (variables, points) to (points,)

# Fraction of a variable's magnitude. It balances rounding error against fourth-order truncation error.
RELATIVE_STEP = 1e-3
FORWARD_RELATIVE_STEP = 1e-8  # the same balance for a first-order difference
MIN_MAGNITUDE = 0.01
MIN_RELATIVE_STEP = 1e-11
STEP_DIVISOR = 100
MAX_REDUCTIONS = 8
# A step resolves the function if its third and fourth differences are below this fraction of its first and second.
MAX_TRUNCATION = 1e-3
ROUNDING_ULPS = 1000
# A step grows while it changes the function by fewer units in the last place, as when a large constant is added.
MIN_SIGNAL_ULPS = 1e6
STEP_MULTIPLIER, MAX_INCREASES = 10, 5
ROUNDING_FRACTION = 2.0**-16  # of a step; a smaller displacement has no effect on a Hessian

STENCIL_MULTIPLES = np.array([-2.0, -1, 1, 2])
# Weights of the values at −2, −1, 0, 1 and 2 steps. The first two are derivatives of fourth-order accuracy.
FIRST_DERIVATIVE = np.array([1, -8, 0, 8, -1]) / 12
SECOND_DERIVATIVE = np.array([-1, 16, -30, 16, -1]) / 12
HIGHER_DIFFERENCES = np.array([[-0.5, 1, 0, -1, 0.5], [1, -4, 6, -4, 1]])


def estimate_gradient(function: BatchFunction, theta: Array, center: Array) -> Array:
    """Return the gradient at each column of `theta`, where `function` has the values `center`."""
    steps, changes = _choose_step_sizes(function, theta, center)
    return np.tensordot(FIRST_DERIVATIVE, changes, 1) / steps


def estimate_gradient_rounding(theta: Array, center: Array) -> Array:
    """Return the rounding error of `estimate_gradient` at its initial steps, given the function's values `center`."""
    return np.abs(FIRST_DERIVATIVE).sum() * np.spacing(np.abs(center)) / _compute_initial_steps(theta)


def estimate_forward_gradient(function: BatchFunction, theta: Array, center: Array) -> Array:
    """Return the gradient at each column of `theta` by forward differences from the values `center`.

    It has about half the digits of `estimate_gradient`, from a quarter as many function values. That function is used
    where a step leaves the domain, since it shrinks its steps.
    """
    steps = FORWARD_RELATIVE_STEP * np.maximum(np.abs(theta), MIN_MAGNITUDE)
    points = theta[:, None] + np.eye(len(theta))[:, :, None] * steps
    gradient = (function(points.reshape(len(theta), -1)).reshape(theta.shape) - center) / steps
    if (is_at_boundary := np.isnan(gradient).any(axis=0) & np.isfinite(center)).any():
        gradient[:, is_at_boundary] = estimate_gradient(
            function, theta[:, is_at_boundary], center[is_at_boundary]
        )
    return gradient


def estimate_hessian(function: BatchFunction, theta: Array) -> Array:
    """Return the second derivatives at each column of `theta`: (points, variables, variables).

    Each step is rounded down to a power of 2, and `theta` to a tiny fraction of it. Points that differ only in their
    last digits, as the final iterates of a run do, then need the same values, which `function` can cache.
    """
    steps = np.exp2(np.floor(np.log2(_choose_step_sizes(function, theta, function(theta))[0])))
    resolution = ROUNDING_FRACTION * steps
    theta = np.rint(theta / resolution) * resolution + 0.0  # adding 0.0 converts −0.0 to 0.0
    axes, (i, j) = np.eye(len(theta))[:, :, None], np.triu_indices(len(theta), 1)
    # Along each variable, and then along each pair of variables.
    offsets = (np.concatenate([axes, axes[i] + axes[j]]) * steps).swapaxes(0, 1)
    count = offsets.shape[1]
    changes = _evaluate_stencil(
        function, np.tile(theta, count), np.tile(function(theta), count), offsets.reshape(len(theta), -1)
    )
    diagonal, along_both = np.split((SECOND_DERIVATIVE @ changes).reshape(count, -1), [len(theta)])
    hessian = diagonal * axes
    hessian[i, j] = hessian[j, i] = (along_both - diagonal[i] - diagonal[j]) / 2
    return (hessian / steps / steps[:, None]).transpose(2, 0, 1)


def _compute_initial_steps(theta: Array) -> Array:
    """Return the first central-difference step to try for each element of `theta`."""
    return RELATIVE_STEP * np.maximum(np.abs(theta), MIN_MAGNITUDE)


def _choose_step_sizes(function: BatchFunction, theta: Array, center: Array) -> tuple[Array, Array]:
    """Choose a finite-difference step for each element of `theta`, where `function` has the values `center`.

    Return the steps, and the function's changes at −2 to 2 steps: (5, variables, points). A step that spans a
    non-differentiable point, the domain boundary or the variable's whole scale is reduced. If no smaller step resolves
    `function` either, as when its values are noisy, the first is kept. A step whose effect is mostly rounding error
    is increased.
    """
    steps, changes = _compute_initial_steps(theta), np.empty((5, *theta.shape))
    variables, points = np.indices(theta.shape).reshape(2, -1)
    trial_steps = steps.flatten()
    for reduction in range(MAX_REDUCTIONS + 1):
        offsets = np.eye(len(theta))[:, variables] * trial_steps
        trial = _evaluate_stencil(function, theta[:, points], center[points], offsets)
        signal, truncation = _measure_differences(trial)
        rounding = 0 if reduction else ROUNDING_ULPS * np.spacing(np.abs(center[points]))
        is_resolved = truncation < MAX_TRUNCATION * signal + rounding
        is_kept = is_resolved | (reduction == 0)
        steps[variables[is_kept], points[is_kept]] = trial_steps[is_kept]
        changes[:, variables[is_kept], points[is_kept]] = trial[:, is_kept]
        if is_resolved.all():
            break

        trial_steps = trial_steps / STEP_DIVISOR
        can_shrink = trial_steps >= MIN_RELATIVE_STEP * np.abs(theta[variables, points])
        is_pending = ~is_resolved & can_shrink & np.isfinite(center[points])
        if not is_pending.any():
            break
        variables, points, trial_steps = variables[is_pending], points[is_pending], trial_steps[is_pending]
    _increase_step_sizes(function, theta, center, steps, changes)
    return steps, changes


def _increase_step_sizes(
    function: BatchFunction, theta: Array, center: Array, steps: Array, changes: Array
) -> None:
    """Increase, in place, the `steps` whose `changes` have few digits above the rounding error of `center`.

    A longer step is kept only if its truncation error is still hidden by rounding error.
    """
    ulps = np.spacing(np.abs(center))
    signal = _measure_differences(changes.reshape(5, -1))[0].reshape(theta.shape)
    variables, points = np.nonzero(signal < MIN_SIGNAL_ULPS * ulps)
    for _ in range(MAX_INCREASES):
        if not variables.size:
            break
        trial_steps = STEP_MULTIPLIER * steps[variables, points]
        offsets = np.eye(len(theta))[:, variables] * trial_steps
        trial = _evaluate_stencil(function, theta[:, points], center[points], offsets)
        signal, truncation = _measure_differences(trial)
        is_kept = truncation < ROUNDING_ULPS * ulps[points]
        steps[variables[is_kept], points[is_kept]] = trial_steps[is_kept]
        changes[:, variables[is_kept], points[is_kept]] = trial[:, is_kept]
        is_pending = is_kept & (signal < MIN_SIGNAL_ULPS * ulps[points])
        variables, points = variables[is_pending], points[is_pending]


def _measure_differences(changes: Array) -> tuple[Array, Array]:
    """Return the size of the first and second differences of `changes`, (5, points), and of the third and fourth."""
    signal = np.abs(FIRST_DERIVATIVE @ changes) + np.abs(SECOND_DERIVATIVE @ changes)
    return signal, np.abs(HIGHER_DIFFERENCES @ changes).sum(axis=0)


def _evaluate_stencil(function: BatchFunction, theta: Array, center: Array, offsets: Array) -> Array:
    """Return the function's change from `center` at −2, −1, 0, 1 and 2 times `offsets`: (5, points)."""
    points = theta[:, None] + STENCIL_MULTIPLES[:, None] * offsets[:, None]
    changes = function(points.reshape(len(theta), -1)).reshape(4, -1) - center
    return np.concatenate([changes[:2], 0 * center[None], changes[2:]])
