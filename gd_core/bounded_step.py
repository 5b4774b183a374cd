"""Newton's step within box constraints, by block principal pivoting (Júdice and Pires, 1994).

Clipping the unconstrained step is not enough: if parameters are strongly correlated, as w and b are for x far
from 0, clipping one of them without correcting the others increases the loss.
"""

import numpy as np

from gd_core.arrays import Array, Indices, apply_matrices
from gd_core.bounds import Bounds

MAX_PIVOT_COUNT = 12  # about 3 are typical, but block pivoting may cycle
MAX_EXCHANGES_PER_PARAMETER = 5
# A step to a bound is lengthened by this factor, so that rounding cannot leave it just inside the bound.
OVERSHOOT_FACTOR = 1 + 4 * np.finfo(float).eps


def compute_bounded_steps(bounds: Bounds, theta: Array, gradient: Array, axes: Array) -> Array:
    """Return each run's Newton step s, (parameters, runs), such that `theta` − s is within `bounds`.

    `axes`, (runs, parameters, parameters), holds for each run the matrix that `solve_bounded_step` takes.
    """
    steps = apply_matrices(axes, apply_matrices(axes.mT, gradient))
    lower, upper = (OVERSHOOT_FACTOR * (theta - limit) for limit in (bounds.upper, bounds.lower))
    for run in np.flatnonzero(bounds.find_violations(theta - steps).any(axis=0)):
        steps[:, run] = solve_bounded_step(axes[run], gradient[:, run], lower[:, run], upper[:, run])[0]
    return steps


def solve_bounded_step(axes: Array, gradient: Array, lower: Array, upper: Array) -> tuple[Array, float]:
    """Return the step s in [`lower`, `upper`] that minimizes ½ sᵀHs − `gradient`·s, and its norm √(sᵀHs).

    `axes` is a nonsingular matrix A such that A Aᵀ is the inverse of H. The other arguments have shape
    (parameters,). A limit that the step reaches is returned exactly.
    """
    # For each parameter: -1 if it is held at `lower`, 1 at `upper`, and 0 if it is free.
    initial_sides = ((upper == 0) & (gradient > 0)).astype(np.intp) - ((lower == 0) & (gradient < 0))
    sides = initial_sides
    for _ in range(MAX_PIVOT_COUNT):
        step, norm, multipliers = _solve_on_face(axes, gradient, sides, np.where(sides > 0, upper, lower))
        next_sides = np.where(multipliers * sides < 0, 0, sides) + (step > upper) - (step < lower)
        if np.array_equal(next_sides, sides):
            return step, norm
        sides = next_sides
    return _solve_by_active_set(axes, gradient, lower, upper, initial_sides)


def _solve_by_active_set(
    axes: Array, gradient: Array, lower: Array, upper: Array, sides: Indices
) -> tuple[Array, float]:
    """Return the result of `solve_bounded_step`, by holding or releasing one parameter at a time from `sides`.

    That is slower than block pivoting, but each iterate is feasible and no worse than the last, however singular H is.
    """
    step, released_index = np.zeros(len(sides)), None
    for _ in range(MAX_EXCHANGES_PER_PARAMETER * len(sides)):
        target, norm, multipliers = _solve_on_face(axes, gradient, sides, np.where(sides > 0, upper, lower))
        clipped = np.clip(target, lower, upper)
        if (blocked_indices := np.flatnonzero((target < lower) | (target > upper))).size:
            fractions = (clipped - step)[blocked_indices] / (target - step)[blocked_indices]
            index = blocked_indices[fractions.argmin()]
            if index == released_index and fractions.min() == 0:  # its multiplier was rounding error
                break
            step = np.clip(step + fractions.min() * (target - step), lower, upper)
            step[index], sides[index] = clipped[index], np.sign(target[index] - clipped[index])
            continue
        step, released_index = target, (multipliers * sides).argmin()
        if not multipliers[released_index] * sides[released_index] < 0:
            break
        sides[released_index] = 0
    return step, norm


def _solve_on_face(axes: Array, gradient: Array, sides: Indices, limits: Array) -> tuple[Array, float, Array]:
    """Return the best step that equals `limits` where `sides` is not 0, its norm and its Lagrange multipliers.

    A multiplier is the gradient that remains after the step, and is 0 for a free parameter.
    """
    is_held, multipliers = sides != 0, np.zeros(len(sides))
    whitened_step = np.where(is_held, 0, gradient) @ axes
    if is_held.any():
        normals, triangle = np.linalg.qr(axes[is_held].T)
        required = np.linalg.solve(triangle.T, limits[is_held])
        correction = required - whitened_step @ normals
        whitened_step += normals @ correction
        # A second pass removes the cancellation error of the first.
        whitened_step += normals @ (required - whitened_step @ normals)
        multipliers[is_held] = gradient[is_held] - np.linalg.solve(triangle, correction)
    return np.where(is_held, limits, axes @ whitened_step), float(np.linalg.norm(whitened_step)), multipliers
