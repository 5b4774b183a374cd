"""Applies the user's actions in the player: a click on the map, a pause at a step, or a slider release.

Streamlit sends a trigger once, and drops it if a page change interrupts that run. It sends a component's
state with every request. So the browser keeps a numbered queue of recent actions in the state of one
component that is on every page, and the server applies those that it has not applied yet.
"""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import streamlit as st

from gd_app.ui import assets, state

COMPONENT_KEY = "actions"


def _add_start(point: list[float]) -> None:
    """Add a start at `point`, a position on the contour map."""
    state.add_start(state.get_results().view.convert_point_to_start(tuple(point)))


def _set_step(step: float) -> None:
    """Store `step`, at which the user paused the player, in the settings."""
    state.update_settings(step=int(step))


def _set_rate(slider_release: tuple[int, float]) -> None:
    """Set the learning rate from `slider_release`, a pair of slider index and value."""
    state.update_settings(rate=float(slider_release[1]))


def _set_weight(slider_release: tuple[int, float]) -> None:
    """Set one manual parameter from `slider_release`, a pair of slider index and value."""
    state.update_settings(
        hand=state.get_updated_results().view.manual_parameters.move_slider(*slider_release)
    )


def _set_weights(point: list[float]) -> None:
    """Set both manual parameters from `point`, a position on the Model page's contour map."""
    state.update_settings(hand=state.get_updated_results().view.manual_parameters.snap_to_sliders(point))


# Each is idempotent, because an interrupted run may leave its last action to be applied again.
HANDLERS: dict[str, Callable[[Any], None]] = {
    "add_start": _add_start,
    "set_step": _set_step,
    "set_rate": _set_rate,
    "set_weight": _set_weight,
    "set_weights": _set_weights,
}


def apply_pending_actions() -> None:
    """Mount the queue's component, and apply its new actions in order."""
    # A tab that reconnects to a new session still holds the actions of the old one.
    session_id = st.session_state.setdefault("action_session", uuid4().hex)
    component = assets.register_component(COMPONENT_KEY, "ui/actions.js")
    result = component(key=COMPONENT_KEY, data={"session": session_id}, on_queue_change=lambda: None)
    for entry in result.get("queue") or ():
        if entry["session"] == session_id and entry["id"] > st.session_state.get("last_action_id", 0):
            try:
                with state.report_validation_errors():
                    if state.get_results():
                        HANDLERS[entry["action"]](entry["value"])
            except Exception:  # not Streamlit's interruptions, which derive from BaseException
                # Mark the action as applied, or it would fail again on every run.
                st.session_state.last_action_id = entry["id"]
                raise
            st.session_state.last_action_id = entry["id"]
