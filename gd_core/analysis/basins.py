"""Basins of attraction: the local minimum that is reached from each point of a grid of starts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gd_core.analysis.parameter_sweep import count_affordable_starts, iter_runs_from_starts
from gd_core.analysis.surface import Plane
from gd_core.arrays import Array
from gd_core.descent import Progress
from gd_core.results.fit_result import Fit
from gd_core.validation import InputError

MIN_GRID_SIZE, MAX_GRID_SIZE = 4, 120  # points along each axis; a plot could not show a finer grid
MIN_START_COUNT = 5  # that must fit in the work budget


@dataclass(frozen=True, eq=False)
class Basins:
    """A map of the basins of attraction.

    Attributes
    ----------
    grid : ndarray of shape (2, side, side)
        The starts, in the plane's coordinates.
    valley : ndarray of int, of shape (side, side)
        The index of the minimum reached from each start, or -1 for none. Known minima are numbered first.
    """

    grid: Array
    valley: NDArray[np.intp]


def map_basins(
    fit: Fit, plane: Plane, progress: Progress | None = None, minima: Array | None = None
) -> Basins:
    """Descend from every point of a grid, and refine the grid along the boundaries between basins.

    Parameters
    ----------
    fit : Fit
        Supplies the problem and the descent settings.
    plane : Plane
        The slice and window that the grid covers, as from `surface.plane_for`.
    progress : callable, optional
        Called with the completed fraction of each refinement pass.
    minima : ndarray of shape (parameters, minima), optional
        The known minima, in solver coordinates. By default, those of `fit.valleys`.

    Returns
    -------
    Basins
        The grid, and the minimum that each of its points leads to.

    Raises
    ------
    InputError
        If the model has one parameter, or the runs would take too long.
    """
    if minima is None:
        minima = np.hstack([plane.anchor[:, :0], *(labels.runs[0].theta for labels in fit.valleys)])
    if len(plane.axes) < 2:
        raise InputError("A basin map needs a model with two parameters or more.")
    budget = count_affordable_starts(fit)
    if budget < MIN_START_COUNT:
        raise InputError("A basin map would take too long with these settings. Use fewer steps.")
    max_side = 16 if fit.problem.is_convex else 32  # a convex loss has no small basins to resolve
    side = int(np.clip(np.sqrt(budget / 2), MIN_GRID_SIZE, max_side))

    labels, is_pending = np.zeros((side, side), np.intp), np.ones((side, side), bool)
    while True:
        grid = plane.build_grid(len(labels))
        outcomes = iter_runs_from_starts(fit, plane.to_parameters(grid[:, is_pending]), minima, progress)
        for index, (iterates, label) in zip(np.argwhere(is_pending), outcomes, strict=True):
            labels[tuple(index)] = label
            if label == minima.shape[1]:  # a new minimum keeps its label in the next pass
                minima = np.hstack([minima, iterates[:, -1:]])
        budget -= int(is_pending.sum())
        finer_labels, is_pending = _refine_grid(labels)
        if len(labels) >= MAX_GRID_SIZE or not 0 < is_pending.sum() <= budget:
            return Basins(grid, labels)
        labels = finer_labels


def _refine_grid(labels: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return `labels` with a point inserted between neighbours, and a mask of new points on a basin boundary."""
    indices = np.arange(2 * len(labels) - 1)
    before, after = indices // 2, (indices + 1) // 2
    corners = np.array(
        [labels[np.ix_(rows, columns)] for rows in (before, after) for columns in (before, after)]
    )
    return corners[0], (corners != corners[0]).any(axis=0)
