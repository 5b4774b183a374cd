"""Adaptive sampling: find rows that the search's subsample missed, such as a narrow peak, and search again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.descent import Progress
from gd_core.formula.model import FormulaModel
from gd_core.numerics.robust_statistics import NORMAL_MAD, estimate_error_scale
from gd_core.numerics.sampling import SAMPLE_SIZE, find_extreme_rows, sample_rows
from gd_core.solver.initialization.multistart import STAGE_ROW_COUNTS, WarmStart, run_multistart
from gd_core.solver.initialization.sinusoids import find_sinusoids
from gd_core.solver.initialization.thresholds import refine_thresholds
from gd_core.solver.initialization.variable_projection import ProjectedObjective
from gd_core.tolerances import SEARCH_LOSS_TOLERANCE

MIN_CELL_ROW_COUNT, MAX_CELL_ROW_COUNT = 2, 300
MIN_CELL_COUNT = 16  # needed to estimate the typical misfit
MAX_SCALED_RESIDUAL = 10  # in robust standard deviations; larger residuals are clipped
NEIGHBORHOOD_FACTOR = 5  # rows added per row of a window, so that a peak's flanks are included
MIN_ADDED_ROW_COUNT, MAX_ADDED_ROW_COUNT = 40, 300  # rows that a repeated search adds to its subsamples
MAX_SEARCH_COUNT = 5


class MisfitWindow(NamedTuple):
    """A region of the inputs in which the residuals tend to have one sign."""

    misfit: float  # as a multiple of the typical misfit of windows of this size
    centre: Array  # (inputs,), as quantile levels from 0 to 1
    row_count: int


def search_all_rows(
    formula: FormulaModel,
    x: Array,
    y: Array,
    seed: int,
    progress: Progress | None = None,
    reduced_budget: bool = False,
    row_weights: Array | None = None,
) -> tuple[Array, Indices]:
    """Run the multistart search, and repeat it with the worst-fitted rows added to its subsamples.

    Return the minima, (parameters, points), with the best fit to all rows first, and the indices of the rows
    that a subsample must include to reproduce that minimum.
    """

    sinusoids = find_sinusoids(formula, x)

    def search_minima(required_indices: Indices, warm_start: WarmStart | None = None) -> Array:
        """Run one multistart search whose samples include the rows `required_indices`, and return its minima."""
        points = run_multistart(
            formula,
            x,
            y,
            seed,
            required_indices,
            sinusoids,
            reduced_budget,
            progress,
            warm_start,
            row_weights,
        )
        return refine_thresholds(ProjectedObjective(formula, x, y[:, None], row_weights), points)

    required_indices = find_extreme_rows(x)
    points = search_minima(required_indices)
    if len(y) <= STAGE_ROW_COUNTS[0] or len(formula.linear_indices) == len(formula.names):
        return points, required_indices
    searches, sample_indices = [(points, required_indices)], sample_rows(len(y), SAMPLE_SIZE)
    while points.size and len(searches) < MAX_SEARCH_COUNT:
        residuals = formula.predict(x, points[:, :1])[:, 0] - y
        residuals *= 1 if row_weights is None else np.sqrt(row_weights)
        residuals /= estimate_error_scale(residuals[sample_indices], y[sample_indices])
        misfit_indices = find_misfit_rows(x[:, list(formula.inputs.values())], residuals)
        if misfit_indices is None or np.isin(misfit_indices, required_indices).all():
            break
        required_indices = np.union1d(required_indices, misfit_indices)
        points = search_minima(required_indices, WarmStart(points, misfit_indices))
        searches.append((points, required_indices))
    if len(searches) == 1:
        return searches[0]

    candidates = [
        (np.roll(points, -i, axis=1), required_indices)
        for points, required_indices in searches
        for i in range(points.shape[1])
    ]
    losses = np.array(
        [
            np.average((formula.predict(x, points[:, :1])[:, 0] - y) ** 2, weights=row_weights)
            for points, _ in candidates
        ]
    )
    # The first, in a tie.
    return candidates[np.argmax(losses <= np.fmin.reduce(losses) * (1 + SEARCH_LOSS_TOLERANCE))]


def find_misfit_rows(x: Array, residuals: Array) -> Indices | None:
    """Return the indices of the rows around the region whose residuals are most biased, or None if it is by chance.

    `x` has shape (rows, inputs). `residuals` is in units of its robust standard deviation.
    """
    levels = np.column_stack([_estimate_cdf(column) for column in x.T])
    # The maximum of len(x) squared standard normal variables rarely exceeds this.
    threshold = 2 * np.log(len(x)) + 2
    windows = _iter_worst_windows(levels, residuals.clip(-MAX_SCALED_RESIDUAL, MAX_SCALED_RESIDUAL))
    worst = max(windows, key=lambda window: window.misfit, default=None)
    if worst is None or not worst.misfit > threshold:
        return None
    distance = np.abs(levels - worst.centre).max(axis=1)
    nearest = np.argsort(distance)[: max(NEIGHBORHOOD_FACTOR * worst.row_count, MIN_ADDED_ROW_COUNT)]
    return nearest[sample_rows(len(nearest), MAX_ADDED_ROW_COUNT)]


def _estimate_cdf(values: Array) -> Array:
    """Return the approximate empirical CDF at each of `values`. It is uniform however skewed they are."""
    levels = np.linspace(0, 1, 33)
    quantiles = np.quantile(values[sample_rows(len(values), SAMPLE_SIZE)], levels)
    quantiles[0], quantiles[-1] = values.min(), values.max()
    return np.interp(values, quantiles, levels)


def _iter_worst_windows(levels: Array, residuals: Array) -> Iterator[MisfitWindow]:
    """Yield the window with the largest misfit at each size: small for a sharp peak, large for a faint one.

    `levels`, (rows, inputs), holds quantile levels, which are binned on a grid. A window is two cells wide,
    so that a peak on a cell boundary is not split.
    """
    row_count, input_count = levels.shape
    side = max(int((row_count / MIN_CELL_ROW_COUNT) ** (1 / input_count)), 1)
    cell_indices = np.zeros(row_count, dtype=np.intp)
    for column in levels.T:
        cell_indices = cell_indices * side + (column * (side - 1e-6)).astype(np.intp)
    sums = np.array(
        [
            np.bincount(cell_indices, weights, side**input_count)
            for weights in (None, residuals, residuals**2)
        ],
        float,
    )
    sums, width = sums.reshape(3, *[side] * input_count), 1 / side

    while sums[0].size >= max(row_count / MAX_CELL_ROW_COUNT, MIN_CELL_COUNT):
        for axis in range(1, input_count + 1):  # add the next cell to each cell
            cells = sums.swapaxes(0, axis)
            cells[:-1] += cells[1:]
        count, total, squares = sums.reshape(3, -1)
        # Fitting a constant to the window would reduce the squared error by total² / count. Subtracting each
        # row's own square keeps a single outlier from counting as a peak.
        misfits = (total**2 - squares) / np.maximum(count, 1)
        sampled = np.flatnonzero(count)[:: len(count) // SAMPLE_SIZE + 1]
        typical_misfit = max(float(np.median(total[sampled] ** 2 / count[sampled])) / NORMAL_MAD**2, 1)
        worst = misfits.argmax()
        corner = np.array(np.unravel_index(worst, sums.shape[1:]))
        yield MisfitWindow(misfits[worst] / typical_misfit, (corner + 1) * width, int(count[worst]))
        every_other = [slice(None, None, 2)] * input_count
        sums, width = sums[:, *every_other].copy(), 2 * width
