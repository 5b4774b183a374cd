"""Two-dimensional slices of the loss, for plotting. A model with one parameter gives a curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gd_core.arrays import Array
from gd_core.objective import MeanLoss
from gd_core.problem.data_problem import Problem
from gd_core.results.fit_result import Fit
from gd_core.solver.runs import Run

SURFACE_ROW_COUNT = 600

# The margins are fractions of the distance between the outermost points in the window.
WINDOW_MARGIN = 0.18  # beyond those points: enough to contain another draw of eight random starts
BASIN_MARGIN = 0.3  # beyond a minimum, so that the other side of its basin is visible
MIN_WINDOW_FRACTION = 0.2  # of the range of the random starts
MAX_SADDLE_WIDENING = 8  # the factor by which an axis may grow, so that the starts remain distinct
MAX_MIRRORED_POINT_COUNT = 3  # more starts than this already lie on both sides of a minimum


@dataclass(frozen=True, eq=False)
class Plane:
    """An axis-aligned slice of the parameter space, in solver coordinates, and the window to plot."""

    objective: MeanLoss  # on a subsample, if the dataset is large and the loss is not quadratic
    anchor: Array  # (parameters, 1): a point on the plane, which fixes the other parameters
    axes: tuple[int, ...]  # the indices of two parameters, or of the only one
    window: Array  # (axes, 2): low and high of each axis

    def to_plane(self, theta: Array) -> Array:
        """Return the plane coordinates, (axes, ...), of `theta`, (parameters, ...)."""
        return theta[list(self.axes)]

    def to_parameters(self, points: Array) -> Array:
        """Return the parameter vectors, (parameters, points), at the plane coordinates `points`, (axes, ...)."""
        theta = np.repeat(self.anchor, points[0].size, axis=1)
        theta[list(self.axes)] = points.reshape(len(self.axes), -1)
        return theta

    def project_gradient(self, gradient: Array) -> Array:
        """Return the components of `gradient` along the plane's axes."""
        return gradient[list(self.axes)]

    def compute_loss(self, points: Array) -> Array:
        """Return the loss at the plane coordinates `points`, (axes, ...)."""
        objective, axis_count = self.objective, len(self.axes)
        with np.errstate(all="ignore"):
            if not objective.model.is_linear_predictor or len(self.anchor) <= axis_count + 1:
                return objective.value(self.to_parameters(points)).reshape(points.shape[1:])
            # On the plane, the predictions are linear in its coordinates, so the other columns merge into one.
            origin = self.to_parameters(np.zeros((axis_count, 1)))
            basis = np.hstack([self.to_parameters(np.eye(axis_count)) - origin, origin])
            penalty = None if objective.penalty is None else objective.penalty @ basis
            reduced = replace(objective, x=objective.x @ basis, penalty=penalty)
            coordinates = np.vstack([points.reshape(axis_count, -1), np.ones(points[0].size)])
            return reduced.value(coordinates).reshape(points.shape[1:])

    def compute_descent_angles(self, points: Array) -> Array:
        """Return the angle of the descent direction at each of `points`, in radians, in a window drawn square."""
        with np.errstate(all="ignore"):
            gradient = self.project_gradient(self.objective.gradient(self.to_parameters(points))) / np.diff(
                self.window
            )
        descent_x, descent_y = -gradient
        return np.arctan2(descent_y, descent_x).reshape(points.shape[1:])

    def build_grid(self, side: int) -> Array:
        """Return a grid over the window: (2, side, side). The first coordinate varies along each row."""
        return np.array(np.meshgrid(*(np.linspace(low, high, side) for low, high in self.window)))

    def to_window_fractions(self, points: Array) -> Array:
        """Return `points`, (2, ...), as fractions of the window: 0 at its low edge and 1 at its high edge."""
        return ((points.T - self.window[:, 0]) / np.ptp(self.window, axis=1)).T

    def widen_to_aspect_ratio(self, aspect_ratio: float) -> Plane:
        """Return this plane with one axis of its window widened, so that width / height is `aspect_ratio`."""
        proportions = np.array([aspect_ratio, 1])[: len(self.axes)]
        sizes = proportions * (np.ptp(self.window, axis=1) / proportions).max()
        return replace(self, window=self.window.mean(axis=1, keepdims=True) + np.outer(sizes, [-0.5, 0.5]))

    def find_excluded_regions(self) -> Array:
        """Return a row (c, a, b) for each bound that excludes part of the window.

        The excluded half-plane is c + a·x + b·y > 0, in fractions of the window. With one axis, b is 0.
        """
        fractions = np.eye(len(self.axes), 3, k=1)  # the window's origin, and the end of each axis
        theta = self.to_parameters(self.window[:, :1] + fractions * np.diff(self.window))
        bounds = self.objective.bounds
        violations = np.vstack([bounds.lower - theta, theta - bounds.upper])
        regions = violations[np.isfinite(violations).all(axis=1)]
        regions[:, 1:] -= regions[:, :1]
        return regions[regions[:, 0] + np.maximum(regions[:, 1:], 0).sum(axis=1) > 0]

    def can_replace(self, requested: Plane, points: Array) -> bool:
        """Return whether this plotted slice of the loss can stay on screen in place of the new slice `requested`.

        It must show the same surface, contain the parameter vectors `points`, and not be much wider.
        """
        inside = np.abs(self.to_window_fractions(points[list(self.axes)]) - 0.5) <= 0.5
        close_enough = np.ptp(requested.window, axis=1) > 0.4 * np.ptp(self.window, axis=1)
        fixed_values = [np.delete(plane.anchor, self.axes, axis=0) for plane in (self, requested)]
        same_slice = np.allclose(fixed_values[0], fixed_values[1], rtol=1e-4, atol=0)
        with np.errstate(all="ignore"):
            losses = [plane.objective.value(points) for plane in (self, requested)]
        same_surface = np.allclose(losses[0], losses[1], rtol=1e-6, atol=0, equal_nan=True)
        same_bounds = np.array_equal(
            self.find_excluded_regions(), replace(requested, window=self.window).find_excluded_regions()
        )
        return bool(inside.all() and close_enough.all() and same_slice and same_surface and same_bounds)


@dataclass(frozen=True, eq=False)
class TiltedPlane(Plane):
    """The plane through three points. Its first axis runs from the first point to the second."""

    directions: Array  # (parameters, 2): orthonormal columns

    @classmethod
    def from_points(cls, objective: MeanLoss, points: Array) -> TiltedPlane:
        """Return the plane through `points`, (parameters, 3), with a window that contains them."""
        directions, corners = np.linalg.qr(points[:, 1:] - points[:, :1])
        signs = np.where(np.diag(corners) < 0, -1, 1)
        corners = np.column_stack([np.zeros(2), signs[:, None] * corners])
        margin = BASIN_MARGIN * np.ptp(corners, axis=1).max()
        window = np.column_stack([corners.min(axis=1) - margin, corners.max(axis=1) + margin])
        return cls(objective, points[:, :1], (0, 1), window, directions * signs)

    def to_plane(self, theta: Array) -> Array:
        """Return the coordinates on this plane, (2, points), of the orthogonal projection of `theta`."""
        return self.directions.T @ (theta - self.anchor)

    def to_parameters(self, points: Array) -> Array:
        """Return the parameter vectors, (parameters, points), at the plane coordinates `points`, (2, ...)."""
        return self.anchor + self.directions @ points.reshape(2, -1)

    def project_gradient(self, gradient: Array) -> Array:
        """Return the components of `gradient` along the plane's two directions."""
        return self.directions.T @ gradient


def plane_for(fit: Fit, minimum: Array, runs: Sequence[Run], axes: tuple[int, ...] | None = None) -> Plane:
    """Return a slice of the loss through `minimum`, with a window that contains it and the ends of `runs`.

    Parameters
    ----------
    fit : Fit
        Supplies the problem.
    minimum : ndarray of shape (parameters, 1)
        The point to slice through, in solver coordinates, such as `fit.best.theta`.
    runs : sequence of Run
        The window contains the start of each run and, unless it diverged, its end.
    axes : tuple of int, optional
        The indices of the parameters that vary. By default, the first and the last.

    Returns
    -------
    Plane
    """
    problem = fit.problem
    paths = [run.convert_iterates(problem.space) for run in runs]
    ends = [path[:, -1:] for path, run in zip(paths, runs, strict=True) if run.status != "diverged"]
    points = np.hstack([*(path[:, :1] for path in paths), *ends])
    return build_plane(problem, minimum, points, axes or tuple(sorted({0, problem.parameter_count - 1})))


def build_plane(problem: Problem, minima: Array, points: Array, axes: tuple[int, ...]) -> Plane:
    """Return a slice through the first of `minima`, with a window that contains `minima` and `points`.

    Both have shape (parameters, count). The window ignores the paths, so it does not change with the rate or
    the optimizer.
    """
    objective, projected_minima = problem.sample_problem(SURFACE_ROW_COUNT).objective, minima[list(axes)]
    if problem.is_convex and points.shape[1] <= MAX_MIRRORED_POINT_COUNT:
        points = np.hstack([points, *(_find_opposite_point(objective, point[:, None]) for point in points.T)])
    anchors = np.hstack([projected_minima, points[list(axes)]])
    size = np.maximum(
        np.ptp(anchors, axis=1), MIN_WINDOW_FRACTION * np.ptp(problem.start_box[list(axes)], axis=1)
    )
    middle = (anchors.min(axis=1) + anchors.max(axis=1)) / 2
    low = np.minimum(
        middle - (0.5 + WINDOW_MARGIN) * size, projected_minima.min(axis=1) - BASIN_MARGIN * size
    )
    high = np.maximum(
        middle + (0.5 + WINDOW_MARGIN) * size, projected_minima.max(axis=1) + BASIN_MARGIN * size
    )
    plane = Plane(objective, minima[:, :1], axes, np.column_stack([low, high]))
    return plane if problem.has_data or len(axes) == 1 else _balance_saddle_window(plane)


def _balance_saddle_window(plane: Plane) -> Plane:
    """Return `plane` with a wider plot window if its anchor point is a saddle of the objective along the two axes.

    The new window is centred there, and rises as far as it falls. Otherwise a saddle looks like a trough.
    """
    centre = plane.to_plane(plane.anchor)
    radii = np.abs(plane.window - centre).max(axis=1)
    offsets = 1e-2 * np.diag(radii)
    with np.errstate(all="ignore"):  # the objective may be infinite there
        rises = plane.compute_loss(centre + offsets) + plane.compute_loss(centre - offsets)
        rises -= 2 * plane.compute_loss(centre)
        is_saddle = -np.inf < rises.prod() < 0
    if not is_saddle:
        return plane
    radii *= np.minimum(np.sqrt(np.abs(rises).max() / np.abs(rises)), MAX_SADDLE_WIDENING)
    return replace(plane, window=centre + np.outer(radii, [-1, 1]))


def _find_opposite_point(objective: MeanLoss, start: Array) -> Array:
    """Return the point along the negative gradient where the loss regains its value at `start`.

    That is the farthest that a stable step can go.
    """
    loss, gradient = objective.value(start), objective.gradient(start)
    with np.errstate(all="ignore"):  # the gradient is 0 at the minimum
        candidates = start - gradient * loss / np.square(gradient).sum() * np.geomspace(1e-4, 4, 80)
        is_lower = objective.value(candidates) < loss
    return np.hstack([start, candidates[:, is_lower]])[:, -1:]
