"""Components shared by the pages that show the loss surface."""

import streamlit as st

from gd_app.formatting import descriptions
from gd_app.player.spec import PlayerSpec
from gd_app.session.results import SessionResults
from gd_app.ui import charts, state, widgets
from gd_core.analysis import TiltedPlane


def render_surface_player(key: str, spec: PlayerSpec) -> None:
    """Render the loss-surface plots in `spec`, where a click adds a start and the sliders set the step and rate.

    If `spec` has no sliders, no action changes the settings.
    """
    actions = {"start": "add_start", "step": "set_step", "slide": "set_rate"}
    charts.render_player(key, spec, **(actions if spec.sliders else {}))


def describe_units(results: SessionResults) -> str:
    """Return a sentence that gives the units of the parameters, or "" if there is no dataset."""
    return (
        descriptions.describe_parameter_units(results.data.x, results.data.y, results.problem)
        if results.has_table
        else ""
    )


def describe_centring(results: SessionResults) -> str:
    """Return the note that explains "centred" if a plotted parameter is centred, otherwise ""."""
    weights = results.view.parameter_display
    return weights.centring_note if any(weights.is_centred[axis] for axis in results.view.axes) else ""


def render_axis_menus(results: SessionResults, labels: tuple[str, str] = ("Across", "Up")) -> None:
    """Render two select boxes that choose the plotted parameters, if the model has more than two."""
    names = dict(enumerate(results.view.parameter_display.names, 1))
    if len(names) <= 2:
        return
    axes = [axis + 1 for axis in results.view.axes]
    with st.container(horizontal=True):
        for i, label in enumerate(labels):
            # Selecting the parameter of the other axis swaps the two.
            def set_axis(axis: int, i: int = i) -> None:
                """Plot the parameter `axis`, counted from 1, on axis `i`. If it is on the other axis, swap the two."""
                other = axes[i] if axis == axes[1 - i] else axes[1 - i]
                state.update_settings(axes=(other, axis) if i else (axis, other), hand=())

            st.selectbox(
                label,
                names,
                format_func=names.__getitem__,
                width=240,
                **widgets.bind_widget(f"axis-{i}-{widgets.hash_labels(*names.values())}", axes[i], set_axis),
            )


def render_plane_menus(results: SessionResults) -> None:
    """Render the axis select boxes, unless the plotted slice is not aligned with the parameter axes."""
    if not isinstance(results.view.plane, TiltedPlane):
        render_axis_menus(results)
