"""The loss surface with descent paths as native plotly traces, as an app without the player draws it."""

import numpy as np

from gd_app.figures import style
from gd_app.figures.loss_grid import HEIGHT_RANGE
from gd_app.figures.style import Figure
from gd_app.figures.surface import Surface, build_surface_figure
from gd_app.figures.timeline import Timeline

PATH_Z_OFFSET = 0.018  # keeps paths above the mesh, which overestimates a convex surface


def build_surface_with_paths(surface: Surface, timeline: Timeline) -> Figure:
    """Return the 3D surface with one trace per run. Each step is subdivided so that it lies on the surface."""
    loss_grid = surface.loss_grid
    figure = build_surface_figure(surface, loss_grid)
    del figure["layout"]["meta"], figure["overlay"]
    figure["layout"]["scene"] |= {
        "xaxis": _build_axis(loss_grid.get_axis_title(0), loss_grid.get_axis_range(0)),
        "yaxis": _build_axis(loss_grid.get_axis_title(1), loss_grid.get_axis_range(1)),
        "zaxis": _build_axis("loss", HEIGHT_RANGE) | loss_grid.compute_loss_ticks(),
        "aspectratio": {"x": 1.1, "y": 1.1, "z": 0.6},
        "camera": {"eye": {"x": 0.7, "y": -1.5, "z": 1.2}},  # side view, to show the minimum
    }
    for series in timeline.run_series:
        iterates = timeline.get_iterates(series)[list(loss_grid.plane.axes)]
        frames = np.arange(iterates.shape[1])
        points = np.array(
            [
                np.interp(np.arange(0, frames[-1] + 0.01, 1 / 16), frames, coordinate)
                for coordinate in iterates
            ]
        )
        inside = (np.abs(loss_grid.plane.to_window_fractions(points) - 0.5) <= 0.5).all(axis=0)
        z = np.full(points.shape[1], np.nan, np.float32)
        z[inside] = loss_grid.normalize_loss(loss_grid.plane.compute_loss(points[:, inside])) + PATH_Z_OFFSET
        path = style.build_line_trace(
            loss_grid.to_display_units(0, points[0]),
            loss_grid.to_display_units(1, points[1]),
            style.get_run_colour(series.colour),
            6,
        )
        figure["data"].append(path | {"type": "scatter3d", "z": z, "name": series.label})
    return figure


def _build_axis(title: str, span: list[float]) -> Figure:
    return {
        "title": {"text": title},
        "range": span,
        "nticks": 6,
        "tickangle": 0,
        "tickfont": {"size": 12, "color": style.MUTED},
        "gridcolor": style.GRID,
        "zeroline": False,
        "showspikes": False,
    }
