"""Local-optimality tests for a function with no data, where a zero gradient does not prove a minimum.

They compare the function's values around a point. Offsets are in widths of the start box, with the shape
(parameters, offsets, runs).
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from gd_core.arrays import Array, Mask, apply_matrices
from gd_core.problem.data_problem import Problem
from gd_core.second_order import decompose_symmetric

PROBE_RADIUS = 0.003  # how far around a stationary point to look for a lower value
INNER_FRACTION = 0.01  # of that radius: a minimum this close counts as reached
BOUNDARY_RADIUS = 1e-6
PROFILE_RADIUS = 1e-3
# A smallest Hessian eigenvalue above this fraction of `target_scale` proves a minimum.
MIN_CONCLUSIVE_CURVATURE = 0.1
# Fractions of `target_scale`.
MIN_SIGNIFICANT_INCREASE, MAX_NEGLIGIBLE_INCREASE = 1e-12, 1e-24
NOISE_SAMPLE_COUNT, NOISE_FACTOR = 16, 4
GOLDEN_SECTION_STEPS = 80  # they shrink a bracket by 2e-17
MAX_PATTERN_STEPS = 100
MIN_PATTERN_RADIUS, MAX_PATTERN_RADIUS = 1e-10, 0.1


def find_smooth_minima(problem: Problem, theta: Array) -> Mask:
    """Return which of the stationary points `theta` are minima, unlike x³ at 0.

    Each principal axis is compared with its own increase, so a steep variable cannot hide a descent direction
    in another.
    """
    curvatures, axes = _decompose_hessian(problem, theta)
    step, _ = _compute_short_newton_step(problem, theta, curvatures, axes)
    corrected = theta - np.diff(problem.start_box) * step
    theta = np.where(problem.objective.value(corrected) < problem.objective.value(theta), corrected, theta)

    straight = PROBE_RADIUS * np.hstack([axes, -axes])
    curved = [
        _compute_curved_offset(problem, theta, sign * PROBE_RADIUS, curvatures, axes) for sign in (1, -1)
    ]
    offsets = np.hstack([straight, *curved])
    changes = _compute_loss_changes(problem, theta, offsets)
    inner_decreases = -_compute_loss_changes(problem, theta, INNER_FRACTION * straight)
    allowed_decrease = np.zeros(theta.shape[1])
    if (changes < 0).any() or (inner_decreases > 0).any():
        lowest_indices = np.nan_to_num(changes, nan=np.inf).argmin(axis=0)
        lowest_offset = offsets[:, lowest_indices, np.arange(theta.shape[1])]
        noise = np.fmax(
            measure_noise(problem, theta),
            measure_noise(problem, theta + np.diff(problem.start_box) * lowest_offset),
        )
        allowed_decrease = noise + 2 * _compute_short_newton_step(problem, theta, curvatures, axes)[1]
    max_increase = np.fmax.reduce(changes)
    never_decreases = np.fmin.reduce(changes) >= -np.fmin(allowed_decrease, 1e-9 * max_increase)
    is_off_center = (
        inner_decreases > INNER_FRACTION**2 * np.abs(changes[: straight.shape[1]]) + allowed_decrease
    )
    # Rounding may hide the increase around a minimum whose value is large.
    is_curved = (curvatures[0] > MIN_CONCLUSIVE_CURVATURE * problem.target_scale) | _is_above_rounding(
        problem, theta, max_increase
    )
    return is_curved & never_decreases & ~is_off_center.any(axis=0) & ~_has_flat_side(problem, theta, axes)


def find_plateaus(problem: Problem, theta: Array) -> Mask:
    """Return at which points the function is constant nearby, or levels off along some axis as exp(x) does."""
    _, axes = _decompose_hessian(problem, theta)
    changes = np.abs(_compute_loss_changes(problem, theta, PROBE_RADIUS * np.hstack([axes, -axes])))
    return ~_is_above_rounding(problem, theta, np.fmax.reduce(changes)) | _has_flat_side(problem, theta, axes)


def find_profile_minima(problem: Problem, theta: Array) -> Mask:
    """Return which non-differentiable points `theta` of a function are local minima, judged from nearby values.

    No lower value may lie along the non-differentiable set, however narrow or curved it is.
    """
    axes = np.eye(problem.parameter_count)[:, :, None]
    changes = _compute_loss_changes(problem, theta, BOUNDARY_RADIUS * np.hstack([axes, -axes]))
    # At a singularity, such as that of log(abs(x)), the minimum is only an artifact of rounding.
    is_singular = np.fmin.reduce(changes) > problem.target_scale
    is_minimum = ~is_singular & _is_above_rounding(problem, theta, np.fmax.reduce(changes))
    if problem.parameter_count > 1:
        displacements = np.array([[0], [PROFILE_RADIUS], [-PROFILE_RADIUS]])
        (baseline, *displaced), _ = compute_profiles(problem, theta, displacements)
        floor = np.fmin(baseline, 0) - measure_noise(problem, theta)
        is_minimum &= ~(np.fmin(*displaced) < floor).any(axis=0)
    return is_minimum & ~_has_flat_side(problem, theta, axes)


def compute_profiles(problem: Problem, theta: Array, displacements: Array) -> tuple[Array, Array]:
    """For each pair of variables, displace the first and minimize over the second.

    The minimization returns to the non-differentiable set. `displacements` is (count, runs or 1). Returns the
    changes of the loss, (count, pairs, runs), and their offsets.
    """
    pairs = np.array(list(permutations(range(problem.parameter_count), 2)))
    first, second = np.eye(problem.parameter_count)[:, np.tile(pairs.T, len(displacements)), None].swapaxes(
        0, 1
    )
    displacements = np.repeat(displacements, len(pairs), axis=0)
    # In one order of each pair, the second variable moves no farther than the first.
    distances, changes = _minimize_in_brackets(
        lambda distances: _compute_loss_changes(problem, theta, displacements * first + distances * second),
        2 * np.abs(displacements) + BOUNDARY_RADIUS,
    )
    return changes.reshape(-1, len(pairs), theta.shape[1]), displacements * first + distances * second


def run_pattern_search(problem: Problem, start: Array) -> Array:
    """Return the iterates of a derivative-free search for a lower value from `start`: (parameters, steps + 1).

    Each step displaces one variable and minimizes over another. So the search follows a non-differentiable set whose
    sides are too steep for BFGS, as those of sqrt(abs(x)) are.
    """
    path, radius = [start], PROFILE_RADIUS
    for _ in range(MAX_PATTERN_STEPS):
        changes, offsets = compute_profiles(problem, path[-1], np.array([[radius], [-radius]]))
        best = np.nan_to_num(changes, nan=np.inf).argmin()
        if changes.flat[best] < 0:
            path.append(path[-1] + np.diff(problem.start_box) * offsets[:, best])
            radius = min(2 * radius, MAX_PATTERN_RADIUS)
        elif (radius := radius / 4) < MIN_PATTERN_RADIUS:
            break
    return np.hstack(path)


def is_at_domain_boundary(problem: Problem, point: Array) -> bool:
    """Return whether the function is undefined right beside `point`, as sqrt(x) is to the left of 0."""
    if problem.has_data:
        return False
    axes = np.eye(problem.parameter_count)[:, :, None]
    return bool(
        np.isnan(_compute_loss_changes(problem, point, BOUNDARY_RADIUS * np.hstack([axes, -axes]))).any()
    )


def measure_noise(problem: Problem, theta: Array) -> Array:
    """Return a bound on the loss's rounding error at each column of `theta`, from changes to its last digits."""
    ulps = np.random.default_rng(0).integers(-8, 9, (len(theta), NOISE_SAMPLE_COUNT, 1))
    offsets = ulps * (np.spacing(theta) / np.diff(problem.start_box))[:, None]
    changes = np.fmax.reduce(np.abs(_compute_loss_changes(problem, theta, offsets)))
    return NOISE_FACTOR * np.fmax(changes, np.spacing(np.abs(problem.objective.value(theta))))


def _decompose_hessian(problem: Problem, theta: Array) -> tuple[Array, Array]:
    """Return the Hessian's eigenvalues at `theta`, ascending, (axes, runs), and its eigenvectors.

    Each variable is measured in widths of its start range. The eigenvectors have shape (parameters, axes, runs).
    """
    width = np.diff(problem.start_box)
    curvatures, axes = decompose_symmetric(width * problem.objective.hessian(theta) * width.T)
    return curvatures, axes.transpose(1, 2, 0)


def _compute_directional_derivatives(problem: Problem, theta: Array, axes: Array) -> Array:
    """Return the derivative of the loss along each of `axes`: (axes, runs)."""
    return apply_matrices(axes.T, np.diff(problem.start_box) * problem.objective.gradient(theta))


def _compute_short_newton_step(
    problem: Problem, theta: Array, curvatures: Array, axes: Array
) -> tuple[Array, Array]:
    """Return Newton's step along those eigenvectors `axes` on which it is tiny, and the predicted decrease.

    `curvatures` are the Hessian's eigenvalues. The step removes what remains of the distance to a minimum.
    """
    derivatives = _compute_directional_derivatives(problem, theta, axes)
    distances = np.where(
        np.abs(derivatives) < INNER_FRACTION * PROBE_RADIUS * curvatures, derivatives / curvatures, 0
    )
    return (axes * distances).sum(axis=1), (derivatives * distances).sum(axis=0) / 2


def _compute_curved_offset(
    problem: Problem, theta: Array, distance: float, curvatures: Array, axes: Array
) -> Array:
    """Return an offset of `distance` along the flattest axis, corrected by a Newton step on the others.

    A descent path may be curved: from 0, (y − x²)(y − 2x²) increases along every straight line, yet decreases
    along y = 1.5x².
    """
    offset, steep_axes = distance * axes[:, 0], axes[:, 1:]
    derivatives = _compute_directional_derivatives(
        problem, theta + np.diff(problem.start_box) * offset, steep_axes
    )
    corrections = np.nan_to_num(derivatives / curvatures[1:]).clip(-PROBE_RADIUS, PROBE_RADIUS)
    return (offset - (steep_axes * corrections).sum(axis=1))[:, None]


def _minimize_in_brackets(function: Callable[[Array], Array], half_widths: Array) -> tuple[Array, Array]:
    """Return where each element of `function` is least within ±`half_widths`, and its value (golden section)."""
    ratio = (3 - np.sqrt(5)) / 2
    near_end, far_end = -half_widths, half_widths
    best = near_end + ratio * (far_end - near_end)
    best_value = function(best)
    for _ in range(GOLDEN_SECTION_STEPS):
        trial = best + ratio * (far_end - best)
        value = function(trial)
        is_lower = value < best_value
        near_end, far_end = np.where(is_lower, best, trial), np.where(is_lower, far_end, near_end)
        best, best_value = np.where(is_lower, trial, best), np.where(is_lower, value, best_value)
    return best, best_value


def _is_above_rounding(problem: Problem, theta: Array, change: Array) -> Mask:
    """Return where `change` exceeds 100 units in the last place of the loss at `theta`."""
    return change > 100 * np.spacing(np.abs(problem.objective.value(theta)))


def _has_flat_side(problem: Problem, theta: Array, axes: Array) -> Mask:
    """Return whether, along some axis, the function increases one way and never the other, as exp(x) + y² does.

    The probes include the distance back to the start box's center, since the increase may be far behind a
    run.
    """
    directions, width = np.hstack([axes, -axes]), np.diff(problem.start_box)
    from_center = (theta - problem.start_box.mean(axis=1, keepdims=True)) / width
    return_distance = np.abs((directions * from_center[:, None]).sum(axis=0))
    largest = np.full(return_distance.shape, -np.inf)
    for distance in (*np.geomspace(PROBE_RADIUS, 100, 10), return_distance):
        changes = _compute_loss_changes(problem, theta, distance * directions)
        largest = np.maximum(largest, np.where(np.isnan(changes), np.inf, changes))
        if (largest > MIN_SIGNIFICANT_INCREASE * problem.target_scale).all():
            break
    largest = largest.reshape(2, axes.shape[1], -1)
    is_bounded = largest.max(axis=0) > MIN_SIGNIFICANT_INCREASE * problem.target_scale
    negligible_increase = MAX_NEGLIGIBLE_INCREASE * problem.target_scale + 100 * np.spacing(
        np.abs(problem.objective.value(theta))
    )
    return (
        is_bounded
        & (
            largest.min(axis=0)
            <= np.minimum(negligible_increase, MIN_SIGNIFICANT_INCREASE * problem.target_scale)
        )
    ).any(axis=0)


def _compute_loss_changes(problem: Problem, theta: Array, offsets: Array) -> Array:
    """Return the change of the loss from `theta` at each of `offsets`: (offsets, runs).

    `offsets` has shape (parameters, offsets, runs), in widths of each variable's start range.
    """
    points = theta[:, None] + np.diff(problem.start_box)[:, None] * offsets
    values = problem.objective.value(points.reshape(len(theta), -1)).reshape(points.shape[1:])
    return values - problem.objective.value(theta)
