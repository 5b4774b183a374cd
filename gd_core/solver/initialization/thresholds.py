"""Coordinate search for parameters in a comparison, such as k in where(x < k, a, b).

The loss is discontinuous in such a parameter, and jumps each time it crosses a row. Its gradient cannot locate
the best threshold, so the gaps between rows are compared directly.
"""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.formula.structure import find_thresholds
from gd_core.formula.tree import compute_degree
from gd_core.solver.initialization.multistart import LONG_STEP_COUNT, descend_projected
from gd_core.solver.initialization.variable_projection import ProjectedObjective

MAX_GAP_COUNT = 256  # gaps compared at one resolution
MIN_GAP_COUNT = 8
MAX_PREDICTION_COUNT = 4_000_000  # at one resolution; a larger table compares fewer gaps


def refine_thresholds(objective: ProjectedObjective, points: Array) -> Array:
    """Return `points`, (parameters, points), with each threshold of the first moved to its best gap between rows.

    A threshold is placed at the midpoint of its gap, unless its current value gives a lower loss.
    """
    formula, x = objective.formula, objective.x
    if not points.size or not (thresholds := find_thresholds(formula.tree, formula.names)):
        return points
    point = points[objective.nonlinear_indices, :1]
    for threshold in thresholds * min(len(thresholds), 2):  # a second pass lets several thresholds interact
        for position, index in enumerate(objective.nonlinear_indices):
            if compute_degree(threshold, {formula.names[index]}) == 1:
                theta = objective.solve_linear(point).theta
                margin, jacobian = replace(formula, tree=threshold).derivative(x, theta, [index])
                crossings = theta[index] - margin[:, 0] / jacobian[0, 0]
                point = _search_gaps(objective, point, position, np.unique(crossings[np.isfinite(crossings)]))
        point = descend_projected(objective, point, LONG_STEP_COUNT)
    return np.hstack([objective.solve_linear(point).theta, points[:, 1:]])


def _search_gaps(objective: ProjectedObjective, point: Array, position: int, crossings: Array) -> Array:
    """Return `point` with the threshold parameter at index `position` moved to its lowest loss.

    `crossings` are the sorted values at which it passes a row. Their midpoints are searched from coarse to fine.
    """
    midpoints = (crossings[1:] + crossings[:-1]) / 2
    gap_count = int(np.clip(MAX_PREDICTION_COUNT // len(objective.y), MIN_GAP_COUNT, MAX_GAP_COUNT))
    while midpoints.size:
        stride = -(-len(midpoints) // gap_count)
        candidates = np.repeat(point, len(midpoints[::stride]) + 1, axis=1)
        candidates[position, :-1] = midpoints[::stride]
        losses = objective.value(candidates)
        point = candidates[:, [np.argmax(losses <= losses.min() * (1 + 1e-12))]]  # the first, in a tie
        if stride == 1:
            break
        center = int(np.searchsorted(midpoints, point[position, 0]))
        midpoints = midpoints[max(center - stride, 0) : center + stride + 1]
    return point
