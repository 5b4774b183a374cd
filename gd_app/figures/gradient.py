"""Plots of one step: the tangent of the loss along each parameter, and the gradient on a contour map."""

from collections.abc import Sequence

import numpy as np

from gd_app.figures import style
from gd_app.figures.style import ACCENT, FOREGROUND, MUTED, Figure
from gd_app.formatting.units import format_number
from gd_core.analysis import StepDerivation
from gd_core.arrays import Array

GRADIENT_ARROW_FRACTION = 0.75  # of the map's half height
POINT_MARKER = {"size": 11, "color": FOREGROUND}


def build_tangent_figure(derivation: StepDerivation, axis: int, name: str, loss_symbol: str) -> Figure:
    """Return the loss against the parameter `axis`, called `name`, with its tangent at the current value."""
    offsets, losses = derivation.compute_slice(axis)
    value, derivative = derivation.theta[axis], derivation.gradient[axis]
    ends = 0.3 * np.ptp(offsets) * np.array([-1, 1])
    finite_losses = np.append(losses[np.isfinite(losses)], derivation.loss)
    tangent_label = f"∂{loss_symbol}/∂{name} = {format_number(derivative)}"
    traces = [
        style.build_line_trace(value + offsets, losses, MUTED, showlegend=False),
        style.build_line_trace(
            value + ends,
            derivation.loss + derivative * ends,
            ACCENT,
            3,
            name=style.escape_label(tangent_label),
        ),
        style.build_marker_trace([float(value)], [derivation.loss], POINT_MARKER, showlegend=False),
    ]
    return style.build_figure(
        traces,
        xaxis=style.build_axis(name, range=(value + offsets[[0, -1]]).tolist(), nticks=4),
        yaxis=style.build_axis(loss_symbol, range=style.pad_range(finite_losses.min(), finite_losses.max())),
        showlegend=True,
    )


def build_gradient_figure(
    derivation: StepDerivation, axes: tuple[int, ...], names: Sequence[str], step_colour: str
) -> Figure:
    """Return a contour map of the two parameters `axes`, with the gradient, the contour's tangent and the step.

    Both axes have the same scale, which is what makes the gradient look perpendicular to the contour.
    """
    offsets, losses = derivation.compute_map(axes)
    point, next_point, gradient = (
        vector[list(axes)] for vector in (derivation.theta, derivation.next_theta, derivation.gradient)
    )
    x, y = point[0] + offsets[0, 0], point[1] + offsets[1, :, 0]
    traces = _build_contour_traces(x, y, losses - derivation.loss)
    if (norm := np.linalg.norm(gradient)) > 0:
        arrow = gradient / norm * GRADIENT_ARROW_FRACTION * offsets[1].max()
        tangent = np.array([-arrow[1], arrow[0]])
        tangent_ends = point + np.array([-tangent, tangent])
        right_angle = point + 0.14 * np.array([arrow, arrow + tangent, tangent])
        traces += [
            style.build_line_trace(tangent_ends[:, 0], tangent_ends[:, 1], ACCENT, 3, "dash", name="Tangent"),
            style.build_line_trace(right_angle[:, 0], right_angle[:, 1], FOREGROUND, 1.5, showlegend=False),
            _build_arrow_trace(point, point + arrow, FOREGROUND, "Gradient (uphill)"),
        ]
    if (next_point != point).any():
        traces.append(_build_arrow_trace(point, next_point, step_colour, "Step"))
    traces.append(style.build_marker_trace(point[:1], point[1:], POINT_MARKER, showlegend=False))
    x_axis, y_axis = (
        style.build_axis(name, range=ticks[[0, -1]].tolist(), showgrid=False, constrain="domain", nticks=5)
        for name, ticks in zip(names, (x, y), strict=True)
    )
    return style.build_figure(
        traces, xaxis=x_axis | {"scaleanchor": "y", "scaleratio": 1}, yaxis=y_axis, showlegend=True
    )


def _build_contour_traces(x: Array, y: Array, increase: Array) -> list[Figure]:
    """Return filled contours of `increase`, the loss minus its current value, and a dark contour at 0."""
    low = np.nanmin(increase, initial=0)
    # The square root spaces the contours of a quadratic evenly.
    height = np.sqrt(increase - low)
    scale = np.nanmax(height, initial=0) or 1.0
    level = float(np.sqrt(-low) / scale)
    shared = {"type": "contour", "x": x, "y": y, "showscale": False, "showlegend": False, "hoverinfo": "skip"}
    filled = {
        "z": (height / scale).astype(np.float32),
        "zmin": 0,
        "zmax": 1.3,
        "colorscale": style.SURFACE_COLOUR_SCALE,
        "contours": {"start": level % 0.1, "end": 1, "size": 0.1, "coloring": "fill"},
        "line": {"color": style.MAP_CONTOUR_COLOUR, "width": 0.7},
    }
    current = {
        "z": (increase / scale**2).astype(np.float32),
        "contours": {"start": 0, "end": 0, "size": 1, "coloring": "none"},
        "line": {"color": FOREGROUND, "width": 1},
    }
    return [shared | filled, shared | current]


def _build_arrow_trace(tail: Array, head: Array, colour: str, name: str) -> Figure:
    """Return a line from `tail` to `head` that ends in an arrowhead."""
    marker = {"symbol": "arrow", "angleref": "previous", "size": [0, 15], "color": colour, "opacity": 1}
    marker["line"] = {"width": 0}
    return style.build_line_trace(
        [tail[0], head[0]], [tail[1], head[1]], colour, 3, mode="lines+markers", marker=marker, name=name
    )
