"""Baseline Streamlit app: the same figures through `st.plotly_chart` or plotly frames, or an empty page."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from benchmarks.peer_figure import build_surface_with_paths
from gd_app.caching.cache import SessionCache
from gd_app.datasets.bundled import SOURCES
from gd_app.figures.contour import build_contour_figure
from gd_app.figures.timeline import Timeline
from gd_app.player.builders import get_loss_grid, get_surface
from gd_app.session.results import SessionResults
from gd_app.settings.schema import Settings

mode = st.query_params.get("mode")
st.set_page_config(layout="wide")
if st.sidebar.button("New random starts"):
    st.session_state.seed = st.session_state.get("seed", 0) + 1
seed = st.session_state.get("seed", 0)
st.title(f"Seed {seed}")

if mode != "empty":
    settings = Settings(seed=seed, starts=32 if mode == "frames" else 8)
    results = SessionResults(
        settings, SOURCES["food-trucks"], st.session_state.setdefault("cache_entries", SessionCache())
    )
    surface = get_surface(results)
    surface_trace, *paths = (
        surface_figure := build_surface_with_paths(
            surface, Timeline(results.view.series, results.problem.space)
        )
    )["data"]
    # plotly draws many paths fastest as one NaN-separated trace with a point every few pixels.
    x, y, z = (np.concatenate([np.append(path[axis][::8], np.nan) for path in paths]) for axis in "xyz")
    figure = go.Figure([surface_trace, go.Scatter3d(x=x, y=y, z=z, mode="lines")], surface_figure["layout"])
    if mode == "frames":
        point_indices = np.concatenate([np.arange(len(path["z"][::8]) + 1) for path in paths])
        frame_heights = (
            np.where(point_indices <= frame, z, np.nan) for frame in range(0, point_indices.max(), 4)
        )
        figure.frames = [go.Frame(data=[go.Scatter3d(z=cut)], traces=[1]) for cut in frame_heights]
        animation_options = {"frame": {"duration": 0, "redraw": True}, "transition": {"duration": 0}}
        figure.update_layout(
            updatemenus=[
                {
                    "type": "buttons",
                    "buttons": [{"label": "Play", "method": "animate", "args": [None, animation_options]}],
                }
            ]
        )
    left, right = st.columns([1.75, 1])
    left.plotly_chart(figure, height=458, key="surface", theme=None)
    if mode != "frames":
        contour_figure = go.Figure(build_contour_figure(get_loss_grid(results))).add_scatter(
            x=x, y=y, mode="lines"
        )
        right.plotly_chart(contour_figure, height=458, key="map", theme=None)
