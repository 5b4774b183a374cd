"""Contour maps of the loss, optionally coloured by basin of attraction."""

import numpy as np
from plotly.colors import hex_to_rgb
from plotly.utils import image_array_to_data_uri

from gd_app.figures import style
from gd_app.figures.loss_grid import CONTOUR_LEVELS, HEIGHT_RANGE, LossGrid
from gd_app.figures.style import Figure
from gd_core.analysis import Basins

BASIN_IMAGE_SIZE = 480  # pixels along each side
BASIN_OPACITY = 0.33  # low enough that a path of the same colour remains visible


def build_contour_figure(loss_grid: LossGrid, true_shape: bool = False) -> Figure:
    """Return a contour map of `loss_grid`, or a loss curve if there is one parameter.

    With `true_shape`, both axes have the same scale in solver coordinates, so that circular contours are
    drawn as circles.
    """
    if loss_grid.is_curve:
        return _build_loss_curve(loss_grid)
    trace = loss_grid.build_trace("contour") | {
        "zmin": 0,
        "zmax": 1,
        "hoverinfo": "skip",
        "contours": CONTOUR_LEVELS | {"coloring": "fill"},
        "line": {"color": style.MAP_CONTOUR_COLOUR, "width": 0.7},
    }
    x, y = (
        style.build_axis(
            loss_grid.get_axis_title(i), range=loss_grid.get_axis_range(i), showgrid=False, constrain="domain"
        )
        for i in (0, 1)
    )
    if true_shape:
        x_unit, y_unit = loss_grid.parameters.scale_factors[list(loss_grid.plane.axes)]
        x |= {"scaleanchor": "y", "scaleratio": float(y_unit / x_unit)}
    names = [{"text": loss_grid.get_axis_title(i)} for i in (0, 1)]  # for the player's tooltip
    return style.build_figure([trace], xaxis=x, yaxis=y, meta=names)


def _build_loss_curve(loss_grid: LossGrid) -> Figure:
    """Return a plot of the loss against the only parameter."""
    trace = style.build_line_trace(
        loss_grid.to_display_units(0, loss_grid.grid[0]),
        loss_grid.normalize_loss(loss_grid.losses),
        style.SURFACE_CONTOUR_COLOUR,
        3,
    )
    x = style.build_axis(loss_grid.get_axis_title(0), range=loss_grid.get_axis_range(0))
    y = style.build_axis(
        loss_grid.height_title.capitalize(), range=HEIGHT_RANGE, **loss_grid.compute_loss_ticks()
    )
    return style.build_figure([trace], xaxis=x, yaxis=y, meta=[{"text": loss_grid.get_axis_title(0)}])


def build_basin_figure(loss_grid: LossGrid, basins: Basins, named_count: int) -> Figure:
    """Return a contour map coloured by `basins`.

    The first `named_count` basins have run colours, and the rest are grey.
    """
    figure = build_contour_figure(loss_grid)
    figure["data"][0]["contours"]["coloring"] = "none"
    position = {"xref": "x domain", "yref": "y domain", "x": 0, "y": 1, "sizex": 1, "sizey": 1}
    image = {
        "source": _render_basin_image(basins, named_count),
        "sizing": "stretch",
        "layer": "below",
        "opacity": BASIN_OPACITY,
    }
    figure["layout"]["images"] = [image | position]
    return figure


def _render_basin_image(basins: Basins, named_count: int) -> str:
    """Return an image of `basins` as a data URI.

    Each pixel takes the basin with the largest Gaussian-weighted vote of nearby starts, which smooths the
    corners of the grid cells.
    """
    grid_size = len(basins.valley)
    kernel = np.exp(
        -(np.subtract.outer(np.linspace(0, grid_size - 1, BASIN_IMAGE_SIZE), np.arange(grid_size)) ** 2) / 1.5
    )
    pixels, max_votes = (
        np.zeros((BASIN_IMAGE_SIZE, BASIN_IMAGE_SIZE, 4), np.uint8),
        np.zeros((BASIN_IMAGE_SIZE, BASIN_IMAGE_SIZE)),
    )
    for valley in np.unique(basins.valley).tolist():
        votes = kernel @ (basins.valley == valley) @ kernel.T
        colour = (
            style.get_run_colour(valley) if valley < named_count else style.GREYS[valley % len(style.GREYS)]
        )
        pixels[votes > max_votes] = (*hex_to_rgb(colour), 0 if valley < 0 else 255)
        max_votes = np.maximum(max_votes, votes)
    return image_array_to_data_uri(pixels[::-1].copy())
