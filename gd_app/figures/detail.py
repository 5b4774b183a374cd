"""Adaptive plotting of curves that a uniform grid misrepresents: narrow peaks and many cycles."""

from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.lowlevel import Problem, sample_rows

COARSE_POINT_COUNT = 100  # size of the coarsest uniform grid that a plot uses
MAX_EXTRA_POINTS = 80  # added where the uniform grid misses a sharp feature
MAX_CYCLES, CLOSE_UP_CYCLES = 100, 15


class PlotRange(NamedTuple):
    """A range of the only input, and the number of cycles of the best curve in it."""

    low: float
    high: float
    cycle_count: float
    is_close_up: bool = False


def select_plot_range(problem: Problem, low: float, high: float, centre: float) -> PlotRange:
    """Return the x range to plot: `low` to `high`, or a close-up around `centre` if the curve has too many cycles."""
    plot_range = PlotRange(low, high, _count_cycles(problem, low, high))
    while plot_range.cycle_count > MAX_CYCLES:
        half_width = (plot_range.high - plot_range.low) / 2 * CLOSE_UP_CYCLES / plot_range.cycle_count
        low, high = centre - half_width, centre + half_width
        plot_range = PlotRange(low, high, _count_cycles(problem, low, high), is_close_up=True)
    return plot_range


def find_sharp_rows(problem: Problem) -> Indices:
    """Return the indices of rows where interpolation on a coarse grid misses the best curve.

    The threshold is 0.5% of the curve's range. At most MAX_EXTRA_POINTS rows are returned.
    """
    rows = np.arange(len(problem.y))[problem.sample_row_indices(20_000)]
    x = problem.x[rows, 0]
    grid = np.linspace(x.min(), x.max(), COARSE_POINT_COUNT)
    with np.errstate(all="ignore"):
        curve, interpolated = _predict_best(problem, x), np.interp(x, grid, _predict_best(problem, grid))
        sharp = rows[np.abs(curve - interpolated) > 0.005 * np.ptp(curve)]
    return sharp[sample_rows(len(sharp), MAX_EXTRA_POINTS)]


def _count_cycles(problem: Problem, low: float, high: float) -> float:
    """Return half the number of turning points of the best curve between `low` and `high`.

    The sample points are random, since a uniform grid can alias a periodic curve.
    """
    x = np.sort(np.random.default_rng(0).uniform(low, high, 4000))
    with np.errstate(all="ignore"):
        curve = _predict_best(problem, x)
        differences = np.diff(curve)
        # Smaller changes may be rounding error.
        is_rising = differences[np.abs(differences) > 1e-9 * np.abs(curve[1:])] > 0
    return int(np.count_nonzero(np.diff(is_rising))) / 2


def _predict_best(problem: Problem, x: Array) -> Array:
    """Return the predictions at `x`, (points,), of the best parameters that the initial search found."""
    assert problem.search_minimum is not None
    return problem.predict(x[:, None], problem.search_minimum)[:, 0]
