"""The figure of a lab report: the data, the fit, its bands and the unknowns, on screen and styled for print."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from gd_app.figures import predictions, style
from gd_app.figures.fits import FitPlot
from gd_app.figures.predictions import Band
from gd_app.figures.style import Figure
from gd_app.formatting.units import Quantity
from gd_app.session.results import SessionResults
from gd_core import Fit, InversePrediction
from gd_core.formula import split_unit

FIGURE_PARTS = {
    "confidence": "Confidence band",
    "prediction": "Prediction interval",
    "residuals": "Residuals",
}
WIDTH, HEIGHT, RESIDUALS_HEIGHT = 680, 440, 140  # pixels
INK = "#000000"
MAX_INVERSE_MARKERS = 40


def get_bands(fit: Fit) -> dict[str, Band]:
    """Return the bands of `fit` by their key in FIGURE_PARTS, the widest first. A classifier has only one."""
    if not fit.has_intervals:
        return {}
    confidence = Band("95% confidence band", style.INNER_BAND, fit.confidence_band)
    if fit.problem.is_binary:
        return {"confidence": confidence}
    return {"prediction": Band("95% prediction interval", style.BAND, fit.interval), "confidence": confidence}


def build_inverse_traces(plot: FitPlot, inverses: Sequence[InversePrediction]) -> list[Figure]:
    """Return a trace with a marker at each solution of `inverses`, and its 95% interval as a horizontal bar."""
    return build_solution_traces(
        inverses, plot.inputs[0], plot.predicted_quantity, plot.window[0], style.RUN_COLOURS[1]
    )


def build_solution_traces(
    inverses: Sequence[InversePrediction],
    x_quantity: Quantity,
    y_quantity: Quantity,
    window: Iterable[float],
    colour: str,
) -> list[Figure]:
    """Return a list with a trace that marks each x of the inverse predictions `inverses`, or [] if there is none.

    Each marker has `colour`, and its 95% interval as a horizontal bar that is clipped to `window`, (low, high).
    """
    points = [(solution, inverse.y) for inverse in inverses for solution in inverse.solutions][
        :MAX_INVERSE_MARKERS
    ]
    if not points:
        return []
    limits = np.array(
        [
            (s.value if s.low is None else s.low, s.value, s.value if s.high is None else s.high)
            for s, _ in points
        ]
    )
    x_min, x_max = window  # an open end runs to the edge of the plot
    low, x, high = x_quantity.to_plot_values(np.clip(limits.T, x_min, x_max))
    y = y_quantity.to_plot_values(np.array([y for _, y in points]))
    marker = {
        "symbol": "diamond",
        "size": 11,
        "color": colour,
        "line": {"color": style.BACKGROUND, "width": 1},
    }
    bars = {
        "type": "data",
        "symmetric": False,
        "array": high - x,
        "arrayminus": x - low,
        "color": colour,
        "width": 0,
    }
    return [style.build_marker_trace(x, y, marker, name="Unknown", error_x=bars)]


def build_session_figure(results: SessionResults) -> Figure:
    """Return the Prediction page's figure: the data and the model, with the predictions that are defined."""
    fit, request = results.fit, results.prediction_request
    input_rows = [request.input_values, *((value,) for _, value in request.comparison_values.values())]
    defined_rows = [row for row in input_rows if fit.defined([row])[0] and fit.defined(input_rows[:1])[0]]
    plot = FitPlot(results.problem, results.data.x, results.data.y, defined_rows)
    return predictions.build_prediction_figure(
        plot,
        fit,
        results.converged_alternative,
        list(get_bands(fit).values()) if results.lab_report.is_enabled else None,
        build_inverse_traces(plot, results.lab_report.inverses),
    )


def build_print_figure(
    plot: FitPlot,
    fit: Fit,
    inverses: Sequence[InversePrediction] = (),
    parts: Collection[str] = FIGURE_PARTS,
    sigma_name: str = "",
) -> Figure:
    """Return a figure of fixed size for a paper, with black axes on white and the optional `parts`.

    The legend names the error bars after their column, `sigma_name`, since they may be standard deviations or
    standard errors. If `plot` holds a sample of the rows, it says so.
    """
    bands = [band for key, band in get_bands(fit).items() if key in parts]
    curve = plot.build_model_trace(
        fit.best.theta, style.ACCENT, "Fit" if fit.status == "converged" else f"Fit ({fit.status})"
    )
    curve.get("line", {})["width"] = 2
    figure = predictions.build_prediction_figure(
        plot, fit, bands=bands, extra_traces=build_inverse_traces(plot, inverses), models=[curve]
    )
    bar_name = style.escape_label(split_unit(sigma_name)[0].strip("± ") or "σ")
    layout, name = figure["layout"], "Data" if plot.sigma is None else f"Data ± {bar_name}"
    if len(plot.y) < len(fit.problem.y):
        name += f" ({len(plot.y):,} of {len(fit.problem.y):,} rows)"
        if len(plot.inputs) > 1:  # no trace is named "Data"
            layout["legend"] = layout["legend"] | {"title": {"text": name}}
    for trace in figure["data"]:
        if trace.get("name") == "Data":
            trace |= {"name": name, "showlegend": True, "legendrank": 1}
            _apply_ink(trace)
    curve["legendrank"] = 2
    figure["data"].sort(key=lambda trace: trace.get("mode") == "markers")  # the curve must not hide a point
    apply_print_layout(figure)
    if "residuals" in parts and not fit.problem.is_binary:
        add_residual_panel(figure, plot.build_residual_figure(fit), shares_x_axis=fit.has_inverse)
    apply_print_axes(figure)
    return figure


def apply_print_layout(figure: Figure) -> None:
    """Give `figure` a fixed size, a white background and black text, in place."""
    layout = figure["layout"]
    layout |= {
        "width": WIDTH,
        "height": HEIGHT,
        "paper_bgcolor": style.BACKGROUND,
        "font": {"color": INK, "size": 14, "family": "Arial, Helvetica, sans-serif"},
        "margin": {"l": 70, "r": 20, "t": 44, "b": 56},
        "legend": layout["legend"] | {"y": 1.02, "font": {"size": 12}},
    }


def apply_print_axes(figure: Figure) -> None:
    """Give every axis of `figure` a black line and ticks, and no grid, in place."""
    layout = figure["layout"]
    frame = {"showgrid": False, "showline": True, "linecolor": INK, "ticks": "outside", "tickcolor": INK}
    for key in [key for key in layout if key.startswith(("xaxis", "yaxis"))]:
        layout[key] = (
            layout[key] | frame | {"title": layout[key]["title"] | {"font": {"size": 15}, "standoff": 10}}
        )


def _apply_ink(trace: Figure) -> None:
    """Make the markers and error bars of `trace` black and small enough for print, in place."""
    trace["marker"] |= {
        "color": INK,
        "size": min(trace["marker"]["size"], 6),
        "opacity": 1 if len(trace["x"]) < 300 else 0.5,
    }
    if "error_y" in trace:
        trace["error_y"] |= {"color": INK, "thickness": min(trace["error_y"]["thickness"], 1)}


def add_residual_panel(figure: Figure, residuals: Figure, shares_x_axis: bool) -> None:
    """Add the plot `residuals` below `figure`, in place. With `shares_x_axis`, only the lower plot labels x."""
    layout, (points, zero_line) = figure["layout"], residuals["data"]
    gap = 24 if shares_x_axis else 70  # pixels
    layout["height"] += RESIDUALS_HEIGHT
    plot_height = layout["height"] - layout["margin"]["t"] - layout["margin"]["b"]
    top = (RESIDUALS_HEIGHT - 20) / plot_height
    layout["xaxis2"] = (layout if shares_x_axis else residuals["layout"])["xaxis"] | {"anchor": "y2"}
    layout["yaxis2"] = style.build_axis("Residual", anchor="x2", domain=[0, top], nticks=5)
    layout["yaxis"] = layout["yaxis"] | {"domain": [top + gap / plot_height, 1]}
    axis_breaks = layout.get("annotations", [])
    if shares_x_axis:
        layout["xaxis"] = layout["xaxis"] | {"title": {"text": ""}, "showticklabels": False}
        axis_breaks += [
            mark | {"xref": "x2", "yref": "y2 domain"} for mark in residuals["layout"].get("annotations", [])
        ]
    _apply_ink(points)
    zero_line |= {"x": layout["xaxis2"]["range"], "line": {"color": style.MUTED, "width": 1, "dash": "dot"}}
    figure["data"] += [
        trace | {"xaxis": "x2", "yaxis": "y2", "showlegend": False} for trace in (zero_line, points)
    ]
