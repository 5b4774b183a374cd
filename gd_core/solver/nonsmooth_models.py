"""Optimality tests where the model is not differentiable in a parameter, as abs(x - k) at k = x.

The gradient does not vanish at such a minimum, but zero lies in the convex hull of the gradients around it
(Goldstein stationarity). The tests only evaluate the objective, so they hold for any source of nonsmoothness.

Offsets are in normalized coordinates: a unit changes the predictions by the target scale or, for a function
with no data, is the width of the start box.
"""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.numerics.finite_differences import HIGHER_DIFFERENCES, estimate_gradient_rounding
from gd_core.problem.data_problem import Problem
from gd_core.solver import nonsmooth_losses, optimality

DETECTION_RADIUS = 1e-6  # a non-differentiable point this close is detected
SAMPLING_RADIUS = 1e-7  # of the gradients whose convex hull is taken
PROBE_RADIUS = 1e-5  # of the loss values that tell a minimum from another stationary point
MAX_SMOOTH_FRACTION = 0.01  # of the effect of the smallest jump; a direction may cross it at a shallow angle
JUMP_ROUNDING_FACTOR = 6  # the sum of the absolute coefficients of the four gradients in a jump
DIRECTION_COUNT = 2  # almost every direction crosses a non-differentiable set


def compute_unit_offsets(problem: Problem, theta: Array) -> Array:
    """Return parameter steps that each change the predictions by the typical scale of y, independently.

    They are the rows of (runs, parameters, parameters), and serve as the axes of normalized coordinates at `theta`.
    """
    return np.broadcast_to(
        problem.geometry.compute_whitened_axes(theta) * problem.target_scale,
        (theta.shape[1], len(theta), len(theta)),
    )


def find_nonsmooth_points(problem: Problem, theta: Array, tolerance: float) -> Mask:
    """Return at which columns of `theta` the model makes the normalized gradient jump by over `tolerance`.

    Across a smooth point, the change of the gradient doubles with the distance. Across a non-differentiable
    point it stays the same. Distances are in widths of the start box, since whitening would amplify rounding
    error into a jump.
    """
    if problem.model.is_smooth:
        return np.zeros(theta.shape[1], dtype=bool)
    objective, width = problem.objective, np.diff(problem.start_box)
    # Smooth the loss, whose nonsmoothness is tested separately.
    if problem.has_nonsmooth_loss:
        objective = replace(
            objective, loss=nonsmooth_losses.SmoothedLoss(problem.target_scale, objective.loss)
        )
    min_jump = np.full(theta.shape, tolerance / 2)
    if not problem.model.has_exact_derivatives:
        rounding = estimate_gradient_rounding(theta, objective.value(theta))
        min_jump += JUMP_ROUNDING_FACTOR * width * rounding / get_loss_scale(problem)
    is_nonsmooth = np.zeros(theta.shape[1], dtype=bool)
    for direction in _draw_directions(np.random.default_rng(0), len(theta), DIRECTION_COUNT).T:
        offset = DETECTION_RADIUS * width * direction[:, None]
        if not problem.model.has_exact_derivatives and _has_smooth_values(problem, theta, offset, tolerance):
            continue
        gradients = objective.gradient(np.hstack([theta + factor * offset for factor in (1, -1, 2, -2)]))
        forward, backward, far_forward, far_backward = (
            width * gradient / get_loss_scale(problem) for gradient in np.hsplit(gradients, 4)
        )
        change = forward - backward
        jump = np.abs(2 * change - (far_forward - far_backward))
        is_nonsmooth |= (jump > min_jump + 0.01 * np.abs(change)).any(axis=0)
    return is_nonsmooth


def _has_smooth_values(problem: Problem, theta: Array, offset: Array, tolerance: float) -> bool:
    """Return whether five loss values along `offset` rule out a gradient jump of `tolerance` at every run.

    A jump between them adds about its size times their spacing to their third or fourth difference. The test costs
    far less than gradients by finite differences, but it fails if the loss has a large rounding error.
    """
    points = np.hstack([theta + factor * offset for factor in range(-2, 3)])
    values = problem.objective.value(points).reshape(5, -1)
    rounding = np.spacing(np.abs(values[2]))
    differences = np.abs(HIGHER_DIFFERENCES @ (values - values[2])).sum(axis=0) + rounding
    max_difference = MAX_SMOOTH_FRACTION * tolerance * DETECTION_RADIUS * get_loss_scale(problem)
    return bool((differences < max_difference).all())


def find_nonsmooth_minima(problem: Problem, theta: Array, tolerance: float) -> Mask:
    """Return which columns of `theta` are local minima, with a subgradient below `tolerance`."""
    cells = np.rint(theta / np.diff(problem.start_box) / (SAMPLING_RADIUS / 100))
    _, first_indices, cell_indices = np.unique(cells, axis=1, return_index=True, return_inverse=True)
    points = theta[:, first_indices]
    is_minimum = np.ones(points.shape[1], dtype=bool)
    if not problem.has_data:
        is_minimum = optimality.find_profile_minima(problem, points)
    for index in np.flatnonzero(is_minimum):
        # At the domain boundary, the gradients are all on one side.
        point = points[:, [index]]
        is_minimum[index] = optimality.is_at_domain_boundary(problem, point) or _is_local_minimum(
            problem, point, tolerance
        )
    return is_minimum[cell_indices.ravel()]


def _is_local_minimum(problem: Problem, point: Array, tolerance: float) -> bool:
    """Return whether `point`, (parameters, 1), is Goldstein stationary and no nearby probe has a lower loss."""
    unit_offsets = compute_unit_offsets(problem, point)[0]
    if (
        problem.has_data
        and problem.geometry.find_insensitive_runs(problem.geometry.compute_root(point), unit_offsets[None])[
            0
        ]
    ):
        return False
    gradients = _sample_until_stationary(problem, point, unit_offsets, tolerance)
    if gradients is None:
        return False
    # The singular vectors of the gradients point across and along the non-differentiable set.
    directions = np.linalg.svd(gradients)[0]
    probes = point + PROBE_RADIUS * unit_offsets.T @ np.hstack([directions, -directions])
    loss_changes = problem.objective.value(
        problem.objective.bounds.project(probes)
    ) - problem.objective.value(point)
    allowed_decrease = tolerance * PROBE_RADIUS * get_loss_scale(problem) + optimality.measure_noise(
        problem, point
    )
    return not (loss_changes < -allowed_decrease).any()


def _sample_until_stationary(
    problem: Problem, point: Array, unit_offsets: Array, tolerance: float
) -> Array | None:
    """Test a non-differentiable `point` for stationarity by sampling gradients around it.

    Return them, in the coordinates `unit_offsets`, if their convex hull is within `tolerance` of zero, or else None.
    Each round samples along the direction that is downhill for all gradients so far.
    """
    size, rng = len(point), np.random.default_rng(0)
    directions = _draw_directions(rng, size, size + 1)
    directions = np.hstack([directions, -directions])
    gradients, previous_norm = np.empty((size, 0)), np.inf
    for _ in range(10 + 3 * size):
        samples = point + max(SAMPLING_RADIUS, problem.scales.relative_rounding) * unit_offsets.T @ directions
        sampled = problem.objective.bounds.project_gradient(point, problem.objective.gradient(samples))
        sampled = unit_offsets @ sampled / get_loss_scale(problem)
        is_defined = np.isfinite(problem.objective.value(samples)) & np.isfinite(sampled).all(axis=0)
        gradients = np.hstack([gradients, sampled[:, is_defined]])
        if not gradients.size:
            break
        subgradient = _find_shortest_in_hull(gradients)
        norm = float(np.linalg.norm(subgradient))
        if norm <= tolerance:
            return gradients
        if not norm < 0.99 * previous_norm:
            break
        previous_norm = norm
        directions = 0.3 * _draw_directions(rng, size, size + 1) - subgradient[:, None] / norm
    return None


def _find_shortest_in_hull(vectors: Array) -> Array:
    """Return the convex combination of the columns of `vectors` with the least norm.

    Least squares with one more row, that asks the weights to sum to 1, gives them up to a common factor.
    """
    system = np.vstack([vectors / (np.abs(vectors).max() or 1.0), np.ones(vectors.shape[1])]) / 2
    target = np.eye(len(system))[-1]
    weights = 1 + nonsmooth_losses.solve_bounded_least_squares(system.sum(axis=1) - target, system)
    return vectors @ weights / weights.sum()


def _draw_directions(rng: np.random.Generator, size: int, count: int) -> Array:
    """Return `count` random unit vectors: (size, count)."""
    directions = rng.normal(size=(size, count))
    return directions / np.linalg.norm(directions, axis=0)


def get_loss_scale(problem: Problem) -> float:
    """Return the typical change of the loss when the predictions change by the typical scale of y."""
    return problem.scales.derivative * problem.target_scale
