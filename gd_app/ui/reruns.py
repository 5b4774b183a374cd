"""Applies the input of every request, however soon the next request follows. It uses Streamlit's private interfaces.

A new request interrupts the script at its next access to the session state, even inside a widget callback. The edit
or click is then lost, because Streamlit calls a callback only once. So interruptions are disabled from the start of
the callbacks until app.py has applied all input. With `runner.fastReruns` off, the new request waits meanwhile.
"""

from typing import Any

import streamlit as st
from streamlit.proto.WidgetStates_pb2 import WidgetStates
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.scriptrunner_utils import script_requests
from streamlit.runtime.state import SafeSessionState
from streamlit.runtime.state.common import user_key_from_element_id

# The method of Streamlit's request queue that returns a newer request, or None.
POLL_METHOD_NAME = "on_scriptrunner_yield"

_run_callbacks = SafeSessionState.on_script_will_rerun
_merge_triggers = script_requests._coalesce_widget_states


def install_hooks() -> None:
    """Replace the two Streamlit functions that lose the input of a superseded request."""
    SafeSessionState.on_script_will_rerun = _run_callbacks_uninterrupted  # type: ignore[method-assign]
    script_requests._coalesce_widget_states = _merge_widget_states


def enable_interruptions() -> None:
    """Let a newer request interrupt this script run from now on."""
    _get_request_queue_attributes().pop(POLL_METHOD_NAME, None)


def raise_if_superseded() -> None:
    """Abort this script run if a newer request is waiting. Streamlit checks on each session-state access."""
    st.session_state.get("settings")


def is_widget_mounted(key: str) -> bool:
    """Return whether the latest request included a value for the widget `key`, which shows that the browser has it."""
    return key in st.session_state.get("request_texts", ())


def get_request_text(key: str) -> str | None:
    """Return the string that the latest request included for the widget `key`, or None if it included none."""
    return st.session_state.get("request_texts", {}).get(key)


def _get_request_queue_attributes() -> dict[str, Any]:
    """Return the instance attributes of this session's request queue, which override its methods."""
    context: Any = get_script_run_ctx()
    return vars(context.script_requests)


def _run_callbacks_uninterrupted(
    self: SafeSessionState, fresh_widget_states: WidgetStates | None, **kwargs: Any
) -> None:
    """Disable interruptions until `enable_interruptions` is called, and run the callbacks of the request's widgets."""
    _get_request_queue_attributes()[POLL_METHOD_NAME] = lambda: None
    widgets = fresh_widget_states.widgets if fresh_widget_states else ()
    st.session_state.request_texts = {
        user_key_from_element_id(widget.id): widget.string_value if widget.HasField("string_value") else None
        for widget in widgets
    }
    _run_callbacks(self, fresh_widget_states, **kwargs)


def _merge_widget_states(
    old_states: WidgetStates | None, new_states: WidgetStates | None
) -> WidgetStates | None:
    """Return the widget values of two waiting requests as one request, in which `new_states` take precedence.

    Streamlit keeps only the button clicks of `old_states`. A page change omits the widgets of the previous page, so
    an edit of one would be lost.
    """
    merged_states = _merge_triggers(old_states, new_states)
    if old_states is None or merged_states is None:
        return merged_states
    states_by_id = {state.id: state for state in (*old_states.widgets, *merged_states.widgets)}
    return WidgetStates(widgets=states_by_id.values())
