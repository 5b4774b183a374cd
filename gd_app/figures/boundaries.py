"""Binary outcomes over two inputs, and the decision boundary where the predicted probability is 0.5."""

from collections.abc import Sequence

import numpy as np

from gd_app.figures import style
from gd_app.figures.style import ACCENT, MUTED, Figure
from gd_app.formatting.units import Quantity
from gd_core.arrays import Array
from gd_core.lowlevel import Problem

GRID_SIZE = 44  # grid points along each input
BOUNDARY_POINT_COUNT = 200  # maximum points on a curved boundary


def build_outcome_traces(
    x: Array, y: Array, quantities: Sequence[Quantity], names: Sequence[str]
) -> list[Figure]:
    """Return a scatter trace for each of the two classes, which differ in marker shape and colour."""
    size = 9 if len(y) < 300 else 5
    markers: tuple[Figure, Figure] = (
        {"symbol": "x-thin", "line": {"color": MUTED, "width": 1.8}},
        {"color": ACCENT, "opacity": 0.75},
    )
    x_values, y_values = (
        quantity.to_plot_values(column) for quantity, column in zip(quantities, x.T, strict=True)
    )
    return [
        style.build_marker_trace(
            x_values[y == code], y_values[y == code], {"size": size} | marker, name=style.escape_label(name)
        )
        for code, (marker, name) in enumerate(zip(markers, names, strict=True))
    ]


def compute_logit_grid(problem: Problem, window: Array, theta: Array, grid_size: int = GRID_SIZE) -> Array:
    """Return the logits of each column of `theta` on a grid, with shape (runs, y, x).

    `window`, (2, 2), holds the low and high limit of each input.
    """
    grid = np.stack(
        np.meshgrid(*(np.linspace(low, high, grid_size) for low, high in window)), axis=-1
    ).reshape(-1, 2)
    with np.errstate(all="ignore"):
        return problem.objective.model.predict(problem.space.transform_inputs(grid), theta).T.reshape(
            -1, grid_size, grid_size
        )


def build_boundary_trace(
    problem: Problem, window: Array, theta: Array, quantities: Sequence[Quantity], line: Figure
) -> Figure:
    """Return a contour trace of the zero logit of `theta` over `window`, with the style `line`."""
    x, y = (
        q.to_plot_values(np.linspace(low, high, 2 * GRID_SIZE))
        for q, (low, high) in zip(quantities, window, strict=True)
    )
    return {
        "type": "contour", "x": x, "y": y,
        "z": np.clip(compute_logit_grid(problem, window, theta, 2 * GRID_SIZE)[0], -1e6, 1e6),
        "contours": {"coloring": "none", "start": 0, "end": 0, "size": 1}, "autocontour": False,
        "line": line, "showscale": False, "hoverinfo": "skip",
    }  # fmt: skip


def compute_linear_boundaries(problem: Problem, window: Array, theta: Array) -> Array:
    """Return two distant points on each linear boundary, as fractions of `window`: (2, runs, 2)."""
    corners = compute_logit_grid(problem, window, theta, grid_size=2)
    origin, right, top = corners[:, 0, 0], corners[:, 0, 1], corners[:, 1, 0]
    gradient = np.array([right - origin, top - origin])
    with np.errstate(all="ignore"):  # a constant logit has no boundary
        gradient_norm = np.hypot(*gradient)
        nearest = 0.5 - gradient * corners.mean(axis=(1, 2)) / gradient_norm**2
        return nearest[:, :, None] + np.multiply.outer(gradient[::-1] * [[1], [-1]] / gradient_norm, [-1, 1])


def compute_curved_boundaries(problem: Problem, window: Array, theta: Array) -> Array:
    """Return the points where each boundary crosses a grid line, as fractions of `window`.

    The shape is (2, runs, BOUNDARY_POINT_COUNT), padded with NaN.
    """
    boundary_points = np.full((2, theta.shape[1], BOUNDARY_POINT_COUNT), np.nan)
    for run, z in enumerate(compute_logit_grid(problem, window, theta)):
        crossings = []
        for grid, order in ((z, 1), (z.T, -1)):
            line, cell = np.nonzero(np.sign(grid[:, :-1]) * np.sign(grid[:, 1:]) < 0)
            fraction = grid[line, cell] / (grid[line, cell] - grid[line, cell + 1])
            crossings.append(np.array([cell + fraction, line])[::order] / (GRID_SIZE - 1))
        points = np.hstack(crossings)
        points = points[:, :: 1 + points.shape[1] // BOUNDARY_POINT_COUNT]
        boundary_points[:, run, : points.shape[1]] = points
    return boundary_points
