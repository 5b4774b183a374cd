"""The 3D loss surface. Plotly shades it, and the player draws its floor, axes, contours and paths."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gd_app.figures import style
from gd_app.figures.loss_grid import LossGrid
from gd_app.figures.style import Figure
from gd_app.formatting.units import format_number
from gd_app.session.manual_parameters import compute_round_ticks
from gd_core.analysis import find_closed_contour
from gd_core.arrays import Array

FLOOR_HEIGHT = -0.1  # in normalized height, where the lowest loss is 0 and the highest is 1
CONTOUR_HEIGHTS = [0.02, *(i / 10 for i in range(1, 10)), 0.999]
# A bowl is cut off at this quantile of the loss over the map, which few random starts exceed.
RIM_QUANTILE = 0.93
RIM_MARGIN = 0.05  # between the highest start and the rim, and between the rim and the floor's edge
BOWL_GRID_SIZE = 120  # finer than the map's, since an elongated bowl covers little of its grid
DEEP_MINIMUM_HEIGHT = 0.3
# Mostly ambient light: diffuse shading turns the pale colours grey.
LIGHTING = {
    "lighting": {"ambient": 0.93, "diffuse": 0.16, "specular": 0.05, "roughness": 0.8, "fresnel": 0},
    "lightposition": {"x": -10_000, "y": 10_000, "z": 0},
}


@dataclass(frozen=True, eq=False)
class Surface:
    """The loss as the 3D plot shows it, and the initial camera.

    The angles are in degrees. At azimuth 0 the camera faces the first axis, as on the map, and a positive
    azimuth moves it to the right.
    """

    loss_grid: LossGrid
    azimuth: float
    elevation: float

    @property
    def is_bowl(self) -> bool:
        """Whether the surface ends at a closed contour, rather than at the edges of the window."""
        return self.loss_grid.max_loss is not None


def find_rim_loss(map_grid: LossGrid, starts: Array) -> float:
    """Return the loss at which to cut off a bowl, so that it contains `starts`, (parameters, runs).

    It depends on `starts` only if one is unusually high, so most new starts do not redraw the surface.
    """
    plane, low = map_grid.plane, map_grid.loss_range[0]
    highest_start = low + (1 + RIM_MARGIN) * (plane.compute_loss(plane.to_plane(starts)).max() - low)
    return float(np.fmax(np.nanquantile(map_grid.losses, RIM_QUANTILE), highest_start))


def build_bowl(map_grid: LossGrid, rim_loss: float, is_log_scale: bool) -> Surface | None:
    """Return the convex loss of `map_grid` up to the contour at `rim_loss`, in a window that contains it.

    Return None if that contour is open, or too thin to draw.
    """
    rim = find_closed_contour(map_grid.plane, rim_loss)
    if rim is None:
        return None
    window = np.array([style.pad_range(values.min(), values.max(), RIM_MARGIN) for values in rim])
    plane = replace(map_grid.plane, window=window)
    # An elongated bowl lies along a diagonal of its window. The camera faces its long side.
    x, y = plane.to_window_fractions(rim)
    rising, falling = float(np.ptp(x + y)), float(np.ptp(x - y))
    azimuth = 39 if rising > 1.3 * falling else -39
    elevation = 42 - 18 * min(rising / falling, falling / rising)  # a narrow opening needs a higher camera
    loss_grid = LossGrid(plane, map_grid.parameters, is_log_scale, rim_loss, BOWL_GRID_SIZE)
    return Surface(loss_grid, azimuth, elevation)


def build_open_surface(map_grid: LossGrid) -> Surface:
    """Return the loss over the window of the map.

    With two to four deep minima the camera is low, so that each has its own outline above the floor.
    """
    heights = map_grid.normalize_loss(map_grid.losses)
    is_minimum = heights[1:-1, 1:-1] == sliding_window_view(heights, (3, 3)).min(axis=(2, 3))
    deep_count = np.count_nonzero(is_minimum & (heights[1:-1, 1:-1] < DEEP_MINIMUM_HEIGHT))
    if deep_count > 4:  # such as the grid points along a narrow ravine, which a low camera cannot see into
        return Surface(map_grid, -20, 48)
    return Surface(map_grid, -15, 19) if deep_count >= 2 else Surface(map_grid, -27, 30)


def build_surface_figure(surface: Surface, map_grid: LossGrid) -> Figure:
    """Return the 3D plot of `surface`. The player's paths are in fractions of the axes of `map_grid`.

    Plotly would draw tick labels under the surface, so the axes are hidden and described in `meta`. The key
    "overlay" describes the rest of what scene.js draws.
    """
    loss_grid = surface.loss_grid
    # Plotly clips a surface at the limits of its axes, which gives a bowl its smooth rim.
    height_range = [FLOOR_HEIGHT, 1 if surface.is_bowl else 1.01]
    scene = {
        "xaxis": {"range": loss_grid.get_axis_range(0), "visible": False},
        "yaxis": {"range": loss_grid.get_axis_range(1), "visible": False},
        "zaxis": {"range": height_range, "visible": False},
        "aspectmode": "manual",
        "hovermode": False,
        "dragmode": False,  # pane.js rotates the camera
    }
    trace = loss_grid.build_trace("surface") | LIGHTING
    trace |= {
        "cmin": 0,
        "cmax": 1,
        "colorscale": style.SCENE_COLOUR_SCALE,
        "hoverinfo": "skip",
        "contours": {axis: {"highlight": False} for axis in "xyz"},
    }
    axes = [
        *(_describe_parameter_axis(loss_grid.get_axis_title(i), loss_grid.get_axis_range(i)) for i in (0, 1)),
        _describe_loss_axis(loss_grid, height_range),
    ]
    plane = loss_grid.plane
    overlay = {
        "azimuth": surface.azimuth,
        "elevation": surface.elevation,
        "isBowl": surface.is_bowl,
        "mapWindow": plane.to_window_fractions(map_grid.plane.window).tolist(),
        "minimum": plane.to_window_fractions(plane.to_plane(plane.anchor))[:, 0].tolist(),
        "contourHeights": CONTOUR_HEIGHTS if surface.is_bowl else CONTOUR_HEIGHTS[1:-1],
        "excluded": plane.find_excluded_regions().tolist(),
        "colours": {
            "foreground": style.FOREGROUND,
            "muted": style.MUTED,
            "background": style.BACKGROUND,
            "excluded": style.EXCLUDED,
            "floor": style.FLOOR,
            "grid": style.FLOOR_GRID,
            "contour": style.SCENE_CONTOUR_COLOUR,
        },
    }
    figure = style.build_figure([trace], scene=scene, margin=dict.fromkeys("lrtb", 0), meta=axes)
    return figure | {"overlay": overlay}


def _describe_parameter_axis(title: str, span: list[float]) -> Figure:
    """Return the title and the ticks of a parameter axis, positioned as fractions of `span`."""
    low, high = span
    positions = {value: (value - low) / (high - low) for value in compute_round_ticks(low, high, 7).tolist()}
    ticks = [
        {"position": fraction, "text": format_number(value, 10)}
        for value, fraction in positions.items()
        if 0.04 < fraction < 0.96
    ]
    return {"text": title[:30], "ticks": ticks}


def _describe_loss_axis(loss_grid: LossGrid, height_range: list[float]) -> Figure:
    """Return the title and the ticks of the loss axis, positioned as fractions of `height_range`."""
    (low, high), ticks = height_range, loss_grid.compute_loss_ticks()
    pairs = zip(ticks["tickvals"], ticks["ticktext"], strict=True)
    marks = [{"position": (height - low) / (high - low), "text": text} for height, text in pairs]
    return {"text": loss_grid.height_title, "ticks": marks}
