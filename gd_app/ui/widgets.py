"""Two-way binding between Streamlit widgets and the settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from gd_app.ui import reruns, state, text

MAX_REPLACED_KEYS = 8  # per widget; a browser that is further behind has its edits ignored


@dataclass
class ReplacedWidget:
    """The two values that a browser may send, without an edit, under a key that the server has replaced."""

    displayed_value: Any  # the last value that the server knew the widget to show
    request_text: str | None  # the last string that a request included for the key


@dataclass
class WidgetState:
    """The state of one bound widget, kept between script runs."""

    displayed_value: Any
    on_change: Callable[[Any], object] | None = None
    limits: tuple[float, ...] = ()
    key_version: int = 0
    is_edited: bool = False
    error_messages: Sequence[str] = ()  # why the last entry was rejected
    # The setting's value, which differs from `displayed_value` while a text input holds rejected text.
    accepted_value: Any = None
    is_text_input: bool = False
    is_removed: bool = False  # whether a completed run omitted the widget after it was last rendered
    rendered_key: str | None = None
    is_overwritten: bool = False  # whether the last run assigned a value to a key that was already rendered
    replaced_widgets: dict[str, ReplacedWidget] = field(default_factory=dict)  # by key, oldest first


def bind_widget(
    name: str, value: Any, on_change: Callable[[Any], object] | None = None, limits: tuple[float, ...] = ()
) -> dict[str, Any]:
    """Return the keyword arguments that make a widget display `value` and report edits.

    An edit is passed to `on_change` or, if that is None, stored in the setting `name`. `limits` is the
    widget's minimum and maximum. Call this where the widget is rendered: it renders the last entry's
    validation error just above.

    A browser sends every widget's value with each request, even one that it has yet to replace. So a widget
    whose value the app changes gets a new key, and an unchanged value under the old key is not an edit. A
    change of `limits` also gives a new key, because Streamlit would reset the widget to its minimum.
    """
    previous = _get_widget_states().get(name, WidgetState(value, limits=limits))
    if (value != previous.displayed_value and not previous.is_edited) or limits != previous.limits:
        _replace_key(name, previous)
    key_version = previous.key_version
    key = _format_key(name, key_version)
    is_current = reruns.is_widget_mounted(key) and key in st.session_state and st.session_state[key] == value
    # Streamlit sends an assigned value in one run only, and discards that run's output if it is interrupted.
    # The last run's value may also reach the browser after this edit was made, and overwrite it.
    needs_value = not is_current or (previous.is_overwritten and previous.is_edited)
    if needs_value:
        st.session_state[key] = value
    _get_widget_states()[name] = WidgetState(
        value, on_change, limits, key_version, accepted_value=value, rendered_key=key,
        is_overwritten=needs_value and key == previous.rendered_key, replaced_widgets=previous.replaced_widgets,
    )  # fmt: skip
    if previous.error_messages:
        text.render_callout(" ".join(previous.error_messages), "invalid")
    widget_kwargs = {"key": key, "on_change": partial(_handle_edit, name, key_version, key)}
    return widget_kwargs | dict(zip(("min_value", "max_value"), limits, strict=False))


def bind_text_input(
    name: str, value: str, on_change: Callable[[str], object] | None = None
) -> dict[str, Any]:
    """Bind a text input as `bind_widget` does. Rejected text and its error stay until the text or `value` changes."""
    previous = _get_widget_states().get(name, WidgetState(value))
    if previous.accepted_value != value and not previous.is_edited:
        previous.error_messages = ()
    is_rejected = bool(previous.error_messages) and previous.accepted_value == value
    widget_kwargs = bind_widget(name, previous.displayed_value if is_rejected else value, on_change)
    control = _get_widget_states()[name]
    control.is_text_input = True
    if is_rejected:
        control.accepted_value, control.error_messages = value, previous.error_messages
    return widget_kwargs


@contextmanager
def track_removed_widgets() -> Iterator[None]:
    """Give a new key to each widget that the block does not render, unless the block is interrupted.

    The browser discards the value of such a widget, but its earlier requests still include one. Under the same
    key, the widget would return with its default value, and the browser would send that as an edit.
    """
    controls_before = _get_widget_states().copy()
    yield
    for name, control in _get_widget_states().items():
        if control is controls_before.get(name) and not control.is_removed:  # rendering replaces `control`
            control.is_removed = True
            _replace_key(name, control)


def apply_late_edits() -> None:
    """Apply text that was entered in an input before the browser received its replacement.

    Streamlit calls no callback for a widget that the last script run did not render.
    """
    for name, control in _get_widget_states().items():
        if not control.is_text_input or control.is_edited:
            continue
        for key, replaced in reversed(control.replaced_widgets.items()):
            entered_text = reruns.get_request_text(key)
            if entered_text not in (None, replaced.displayed_value, replaced.request_text):
                replaced.request_text = entered_text
                _replace_key(name, control)  # the browser may yet send the value under the current key
                _apply_edit(name, control, entered_text)
                break


def _get_widget_states() -> dict[str, WidgetState]:
    """Return the state of each bound widget of this session, by name."""
    return st.session_state.setdefault("widget_states", {})


def _format_key(name: str, key_version: int) -> str:
    """Return the Streamlit key of version `key_version` of the widget `name`."""
    return f"widget-{name}-{key_version}"


def _replace_key(name: str, control: WidgetState) -> None:
    """Give the widget `name` a new key, and record in `control` the values of its old key."""
    key = _format_key(name, control.key_version)
    control.replaced_widgets[key] = ReplacedWidget(control.displayed_value, reruns.get_request_text(key))
    control.replaced_widgets.pop(_format_key(name, control.key_version - MAX_REPLACED_KEYS), None)
    control.key_version += 1


def _handle_edit(name: str, key_version: int, key: str) -> None:
    """Apply the value of the widget `key` unless it is stale."""
    control = _get_widget_states()[name]
    value = st.session_state.get(key, control.displayed_value)
    # Ignore a widget that was replaced, or that is on the previous page.
    if key_version == control.key_version and value != control.displayed_value:
        _apply_edit(name, control, value)


def _apply_edit(name: str, control: WidgetState, value: Any) -> None:
    """Apply `value`, entered in the widget `name`, and record any validation errors in `control`."""
    control.displayed_value, control.is_edited = value, True
    if control.error_messages and value == control.accepted_value:  # rejected text was reverted
        control.error_messages = ()
        return
    with state.capture_notices() as control.error_messages, state.report_validation_errors():
        if control.on_change:
            control.on_change(value)
        else:
            state.update_settings(**{name: value})


def hash_labels(*labels: str) -> str:
    """Return a widget-key suffix that changes with `labels`, because Streamlit keeps stale option labels."""
    return str(hash(labels))
