"""Closed contours of a convex loss, on a plane of its parameters."""

import numpy as np

from gd_core.analysis.surface import Plane
from gd_core.arrays import Array

RAY_COUNT = 120
BISECTION_COUNT = 14
RADIUS_RANGE = (1e-3, 1e2)  # in window lengths from the minimum
MAX_MAGNIFICATION = 6.0  # the contour may span at most this many window lengths, along its shorter axis
MIN_AREA_FRACTION = 0.15  # of the contour's bounding box; a thinner contour spans too few grid cells to plot


def find_closed_contour(plane: Plane, loss: float) -> Array | None:
    """Return a closed contour of a convex objective at the level `loss`, around the minimum at `plane.anchor`.

    The result is in plane coordinates, (2, RAY_COUNT), anticlockwise. It is None if the contour is not within
    `RADIUS_RANGE` in every direction, exceeds `MAX_MAGNIFICATION`, or covers less than `MIN_AREA_FRACTION` of its
    bounding box.
    """
    window_lengths = np.diff(plane.window)
    offsets = _find_ray_crossings(plane, loss, window_lengths)
    if offsets is None:
        return None
    # Rays that are evenly spaced for the contour's own proportions come closer to its tips.
    offsets = _find_ray_crossings(plane, loss, np.ptp(offsets, axis=1, keepdims=True))
    if offsets is None:
        return None
    x, y = offsets / window_lengths
    area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2  # the shoelace formula
    if min(np.ptp(x), np.ptp(y)) > MAX_MAGNIFICATION or area < MIN_AREA_FRACTION * np.ptp(x) * np.ptp(y):
        return None
    return plane.to_plane(plane.anchor) + offsets


def _find_ray_crossings(plane: Plane, loss: float, axis_lengths: Array) -> Array | None:
    """Find by bisection where the objective reaches `loss` along rays from `plane.anchor`, the minimum.

    Return those points as offsets from it, (2, RAY_COUNT), or None if a ray finds none. The rays are evenly spaced, and
    `RADIUS_RANGE` is measured, in units of `axis_lengths`, (2, 1).
    """
    centre, angles = plane.to_plane(plane.anchor), np.linspace(0, 2 * np.pi, RAY_COUNT, endpoint=False)
    directions = np.array([np.cos(angles), np.sin(angles)]) * axis_lengths
    inner, outer = (np.full(RAY_COUNT, radius) for radius in RADIUS_RANGE)
    for _ in range(BISECTION_COUNT):
        middle = np.sqrt(inner * outer)
        is_inside = plane.compute_loss(centre + middle * directions) < loss
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
    return None if inner.min() == RADIUS_RANGE[0] or outer.max() == RADIUS_RANGE[1] else outer * directions
