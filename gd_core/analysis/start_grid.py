"""Descent paths from a grid of starts over a plane, so that a plot can follow the pointer."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.analysis.parameter_sweep import count_affordable_starts, iter_runs_from_starts
from gd_core.analysis.surface import Plane
from gd_core.arrays import Array
from gd_core.descent import Progress
from gd_core.fitting import solve_problem
from gd_core.results.fit_result import Fit
from gd_core.solver.stepping import can_use_matrix_power

MIN_GRID_SIZE, MAX_GRID_SIZE = 8, 41  # starts along each axis
FRAME_COUNT = 64  # iterates kept of each path


class GridPaths(NamedTuple):
    """A descent path from each point of a square grid, in row-major order."""

    grid_size: int
    points: Array  # plane coordinates, (2, starts, FRAME_COUNT)
    minimum_indices: list[int]  # of the minimum that each path reaches, or -1


def compute_grid_paths(
    fit: Fit, plane: Plane, minima: Array, progress: Progress | None = None
) -> GridPaths | None:
    """Return the paths from a grid over the window of `plane`, under the settings of `fit`.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the solver settings.
    plane : Plane
        A slice with two axes, onto which the paths are projected.
    minima : ndarray of shape (parameters, minima)
        The known minima, which are numbered first.
    progress : callable, optional
        Receives the fraction of the work completed.

    Returns
    -------
    GridPaths or None
        None if the preview budget allows fewer than `MIN_GRID_SIZE` starts along each axis.
    """
    if can_use_matrix_power(fit.problem, fit.config):
        return _interpolate_corner_paths(fit, plane, progress)
    grid_size = min(int(np.sqrt(count_affordable_starts(fit))), MAX_GRID_SIZE)
    if grid_size < MIN_GRID_SIZE:
        return None
    starts, paths, indices = plane.to_parameters(plane.build_grid(grid_size)), [], []
    for iterates, index in iter_runs_from_starts(fit, starts, minima, progress):
        paths.append(plane.to_plane(iterates[:, _select_frame_steps(iterates.shape[1] - 1)]))
        indices.append(index)
    return GridPaths(grid_size, np.stack(paths, axis=1), indices)


def _interpolate_corner_paths(fit: Fit, plane: Plane, progress: Progress | None) -> GridPaths:
    """Return the grid's paths for a linear iteration, from one run at each corner of the window.

    Each iterate is then an affine function of the start, so bilinear interpolation is exact.
    """
    runs = solve_problem(fit.problem, fit.options, plane.to_parameters(plane.build_grid(2)), progress).runs
    # A converged run stays at its last iterate, but a diverged one is undefined after it.
    diverged_steps = [run.steps for run in runs if run.status == "diverged"]
    steps = _select_frame_steps(min(diverged_steps, default=max(run.steps for run in runs)))
    corner_paths = np.stack(
        [plane.to_plane(run.scaled_iterates[:, steps.clip(max=run.steps)]) for run in runs], axis=1
    )
    axis_weights = np.linspace([1, 0], [0, 1], MAX_GRID_SIZE)
    index = 0 if all(run.status == "converged" for run in runs) else -1
    points = np.kron(axis_weights, axis_weights) @ corner_paths
    return GridPaths(MAX_GRID_SIZE, points, [index] * MAX_GRID_SIZE**2)


@lru_cache(maxsize=256)
def _select_frame_steps(last_step: int) -> NDArray[np.intp]:
    """Return `FRAME_COUNT` step indices up to `last_step`: consecutive, then spaced geometrically."""
    indices = np.arange(FRAME_COUNT)
    geometric_steps = max(last_step, 1) ** (indices / indices[-1]) * (indices > 0)
    return np.maximum(indices, geometric_steps).round().clip(max=last_step).astype(int)
