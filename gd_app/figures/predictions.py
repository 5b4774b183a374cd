"""The plot of a fitted model with its uncertainty bands, predictions and inverse predictions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gd_app.figures import detail, style
from gd_app.figures.fits import CURVE_POINT_COUNT, FitPlot
from gd_app.figures.rows import JITTER_HALF_WIDTH
from gd_app.figures.style import BACKGROUND, FOREGROUND, MUTED, Figure
from gd_app.formatting import descriptions
from gd_core import Fit
from gd_core.arrays import Array

MAX_BAND_MARGIN = 2  # how far a band may extend the y axis on each side, in multiples of y's range


class Band(NamedTuple):
    """A shaded interval around a fitted curve. `compute_limits` maps rows of inputs to its two ends."""

    name: str
    colour: str
    compute_limits: Callable[[Array], tuple[Array, Array] | None]


def get_prediction_band(fit: Fit) -> Band:
    """Return the band of the 95% interval for a new observation, or for the probability of a classifier."""
    return Band(descriptions.get_interval_label(fit.problem).capitalize(), style.BAND, fit.interval)


def build_prediction_figure(
    plot: FitPlot,
    fit: Fit,
    converged: Fit | None = None,
    bands: Sequence[Band] | None = None,
    extra_traces: Sequence[Figure] = (),
    models: Sequence[Figure] = (),
) -> Figure:
    """Return a figure of `fit` with its predictions at `plot.query_inputs`, and `extra_traces` on top.

    The first query is the user's, and the rest are for comparison. `converged`, if given, is drawn as a dashed
    reference. `bands` defaults to the prediction interval, and `models` to a trace for each of the lowest local
    minima. The y axis covers the bands and the predictions.
    """
    traces, covered_y = list(models) or plot.build_minima_traces(fit), [np.empty(0)]
    if converged:
        theta = converged.best.convert_iterates(plot.problem.space)[:, -1:]
        traces.append(plot.build_model_trace(theta, FOREGROUND, "Converged", "dash"))
    elif plot.is_line and not (
        models or plot.is_parity_plot or fit.has_intervals or fit.problem.space.is_constrained
    ):
        least_squares = plot.problem.space.from_user(fit.least_squares.values[:, None])
        traces.append(plot.build_model_trace(least_squares, MUTED, "Least squares", "dot"))
    if len(plot.query_inputs):
        predicted = fit.predict(plot.query_inputs)
        traces += _build_query_traces(plot, predicted)
        covered_y += [predicted, *(fit.interval(plot.query_inputs) or ())]
    band_traces = []
    if fit.has_intervals and (x := _build_band_inputs(plot, fit)) is not None:
        y_min, y_max = np.percentile(np.concatenate([plot.y, *covered_y]), [0, 100])
        mean, (low, high) = fit.predict(plot.remove_jitter(x)), style.pad_range(y_min, y_max, 0.15)
        for band in [get_prediction_band(fit)] if bands is None else bands:
            if limits := band.compute_limits(plot.remove_jitter(x)):
                band_traces.append(_build_band_trace(plot, band, x, np.clip(limits, -1e100, 1e100)))
                # Where the curve itself leaves the plot, as near a pole, so may its band.
                visible_limits = np.array(limits)[:, (low <= mean) & (mean <= high)]
                bottom, top = style.pad_range(y_min, y_max, MAX_BAND_MARGIN)
                covered_y.append(np.clip(visible_limits.ravel(), bottom, top))
    return plot.build_figure([*traces, *extra_traces], np.concatenate(covered_y), background=band_traces)


def _build_query_traces(plot: FitPlot, predicted: Array) -> list[Figure]:
    """Return the markers of the values `predicted` for `plot.query_inputs`."""
    x, y = (
        plot.to_x_coordinates(plot.query_inputs, predicted),
        plot.predicted_quantity.to_plot_values(predicted),
    )
    if plot.has_boundary:
        y = plot.inputs[1].to_plot_values(plot.query_inputs[:, 1])
    compared_marker = {"size": 11, "color": BACKGROUND, "line": {"color": FOREGROUND, "width": 2}}
    query_marker = {"size": 17, "color": style.RUN_COLOURS[0], "line": {"color": BACKGROUND, "width": 2}}
    traces = [style.build_marker_trace(x[1:], y[1:], compared_marker, name="Compared")] if len(x) > 1 else []
    return [*traces, style.build_marker_trace(x[:1], y[:1], query_marker, name="Your prediction")]


def _build_band_inputs(plot: FitPlot, fit: Fit) -> Array | None:
    """Return the rows of inputs along which to draw a band, or None if `plot` has no curve to draw it around.

    They cover the x axis where the model is defined. With a categorical input, they have the queried category.
    """
    is_categorical = plot.has_levels or plot.group_column is not None
    if plot.is_parity_plot or plot.has_boundary or (is_categorical and not len(plot.query_inputs)):
        return None
    row, (first, last) = (plot.query_inputs if is_categorical else plot.x)[:1], plot.window[plot.x_column]
    if plot.has_levels:
        first, last = row[0, 0] - JITTER_HALF_WIDTH, row[0, 0] + JITTER_HALF_WIDTH
    grid = plot.build_x_grid(first, last, CURVE_POINT_COUNT if plot.plot_range else detail.COARSE_POINT_COUNT)
    x = np.repeat(row, len(grid), axis=0)
    x[:, plot.x_column] = grid
    return x[fit.defined(plot.remove_jitter(x))]


def _build_band_trace(plot: FitPlot, band: Band, x: Array, limits: Array) -> Figure:
    """Return the filled region between the two rows of `limits`, along the inputs `x`."""
    low, high = limits
    x_values = plot.to_x_coordinates(x, low)
    y_values = plot.predicted_quantity.to_plot_values(np.append(low, high[::-1]))
    outline = style.build_line_trace(np.append(x_values, x_values[::-1]), y_values, band.colour, 0)
    return outline | {"fill": "toself", "fillcolor": band.colour, "name": band.name}
