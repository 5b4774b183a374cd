"""Colours, axes, traces and serialization that all figures share."""

import base64
import html
import json
from typing import Any

import numpy as np

type Figure = dict[str, Any]

# Okabe and Ito's colour-blind-safe palette, with its yellow darkened and its black made violet for dark pages.
# Four of Paul Tol's colours follow, for comparisons of many optimizers.
RUN_COLOURS: tuple[str, ...] = (
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#0072B2",
    "#CC79A7",
    "#56B4E9",
    "#B8AC00",
    "#8C6BD8",
)
RUN_COLOURS += ("#EE3377", "#44AA99", "#AA4499", "#997700")
NO_BASIN_COLOUR = "#5C6273"
GREYS = ("#9A9A9A", "#606060", "#C4C4C4")

# Figures use the light theme's colours. On a dark page the browser maps them by DARK_THEME_COLOURS.
FOREGROUND, MUTED, GRID, BACKGROUND, ACCENT, BAND = (
    "#1C2433",
    "#66708A",
    "#E3E7EF",
    "#FFFFFF",
    "#3556D8",
    "rgba(53,86,216,0.13)",
)
INNER_BAND = "rgba(53,86,216,0.26)"
SURFACE_LOW, SURFACE_LOWER_MIDDLE, SURFACE_MIDDLE, SURFACE_HIGH = "#FFF3B8", "#F2FAF0", "#A3CBEE", "#4560B4"
MAP_CONTOUR_COLOUR, SURFACE_CONTOUR_COLOUR = "rgba(40,55,110,0.25)", "#6479B4"
SCENE_LOW, SCENE_MIDDLE, SCENE_HIGH, SCENE_CONTOUR_COLOUR = "#C9ECFF", "#8CC4FA", "#4F74E3", "#2B4196"
EXCLUDED = "rgba(105,108,118,0.55)"  # covers parameters that violate a bound
FLOOR, FLOOR_GRID = "#F1F3F8", "#D5DAE6"
DARK_THEME_COLOURS = {
    SCENE_LOW: "#1B2C6B",
    SCENE_MIDDLE: "#2F4CA8",
    SCENE_HIGH: "#6486E6",
    SCENE_CONTOUR_COLOUR: "#B9C9FF",
    EXCLUDED: "rgba(112,112,118,0.6)",
    FLOOR: "#1A2030",
    FLOOR_GRID: "#303950",
    RUN_COLOURS[3]: "#22E0E8",  # dark blue has too little contrast with the surface
    NO_BASIN_COLOUR: "#C3C8D4",
    SURFACE_CONTOUR_COLOUR: "#6F80BC",
    FOREGROUND: "#E9EDF5",
    MUTED: "#9AA5BD",
    GRID: "#2A3245",
    BACKGROUND: "#10141E",
    ACCENT: "#8FA8FF",
    INNER_BAND: "rgba(143,168,255,0.3)",
    BAND: "rgba(143,168,255,0.17)",
    SURFACE_LOW: "#0B1026",
    SURFACE_LOWER_MIDDLE: "#182349",
    SURFACE_MIDDLE: "#384C8C",
    SURFACE_HIGH: "#7F93D4",
    MAP_CONTOUR_COLOUR: "rgba(200,215,255,0.22)",
}
SURFACE_COLOUR_SCALE = [
    [0, SURFACE_LOW],
    [0.25, SURFACE_LOWER_MIDDLE],
    [0.58, SURFACE_MIDDLE],
    [1, SURFACE_HIGH],
]
SCENE_COLOUR_SCALE = [[0, SCENE_LOW], [0.45, SCENE_MIDDLE], [1, SCENE_HIGH]]
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
SMALL_LEGEND = LEGEND | {"x": 1, "xanchor": "right", "font": {"size": 11}, "maxheight": 0.25}
PLOTLY_CONFIG = {"displaylogo": False, "showSendToCloud": False, "typesetMath": False}


def get_run_colour(index: int | None) -> str:
    """Return the palette colour at `index`, cyclically, or grey for None."""
    return NO_BASIN_COLOUR if index is None else RUN_COLOURS[index % len(RUN_COLOURS)]


def escape_label(text: str) -> str:
    """Return `text` truncated to 48 characters, with plotly's markup escaped."""
    return html.escape(text if len(text) <= 48 else text[:47] + "…", quote=False)


def build_axis(title: str, **overrides: Any) -> Figure:
    """Return a plotly axis with the default style, updated with `overrides`."""
    defaults = {
        "gridcolor": GRID,
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
        "separatethousands": True,
    }
    return (
        {"title": {"text": escape_label(title), "standoff": 6, "font": {"color": MUTED}}}
        | defaults
        | overrides
    )


def build_figure(traces: list[Figure], **layout: Any) -> Figure:
    """Return a figure of `traces` with the default layout, updated with `layout`."""
    defaults = {
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": FOREGROUND, "size": 13, "family": '"Source Sans", sans-serif'},
        "margin": {"l": 52, "r": 12, "t": 12, "b": 42},
        "showlegend": False,
        "legend": LEGEND,
        "hovermode": "closest",
    }
    return {"data": traces, "layout": defaults | layout}


def build_line_trace(
    x: Any, y: Any, colour: str, width: float = 2.5, dash: str = "solid", **overrides: Any
) -> Figure:
    """Return a plotly line trace through `x` and `y` with no tooltip, updated with `overrides`."""
    style = {"color": colour, "width": width, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": style,
        "hoverinfo": "skip",
    } | overrides


def build_marker_trace(x: Any, y: Any, marker: Figure, **overrides: Any) -> Figure:
    """Return a plotly scatter trace at `x` and `y` in the style `marker`, updated with `overrides`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "marker": marker,
        "hoverinfo": "x+y",
    } | overrides


def pad_range(low: float, high: float, fraction: float = 0.06) -> list[float]:
    """Return [`low`, `high`], extended at each end by `fraction` of its width.

    If the width is 0, abs(`high`) or 1 is used instead.
    """
    margin = fraction * ((high - low) or abs(high) or 1)
    return [float(low - margin), float(high + margin)]


def encode_array(array: Any) -> Any:
    """Return `array` as a base64 typed array for plotly.js, or as a Python scalar if it is 0-d."""
    if not np.ndim(array):
        return array.item()
    dtype = "f4" if array.dtype == np.float32 else "f8"
    encoded = {"dtype": dtype, "bdata": base64.b64encode(array.astype(f"<{dtype}").tobytes()).decode()}
    return encoded | ({"shape": ",".join(map(str, array.shape))} if array.ndim > 1 else {})


def to_json(value: Any) -> str:
    """Serialize `value` as compact JSON, with numpy arrays encoded by `encode_array`."""
    return json.dumps(value, default=encode_array, separators=(",", ":"))
