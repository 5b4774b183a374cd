"""Synchronizes the settings with the URL's query parameters."""

from dataclasses import replace
from typing import Any

import streamlit as st

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.selection import list_default_columns, list_weight_positions
from gd_app.datasets.sources import SURFACE, USER_SOURCE_LABELS
from gd_app.session.results import SessionResults
from gd_app.settings.links import describe_reset, from_link, to_link
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.tables import TableError, TextTable
from gd_app.ui import dataset_store, reading, server, state
from gd_core import InputError


def _get_query_params() -> dict[str, list[str]]:
    """Return the URL's query parameters, each with the list of its values."""
    return {name: st.query_params.get_all(name) for name in st.query_params}


def load_settings_from_url() -> None:
    """Load the settings from the URL, and reset those that are invalid for the dataset.

    A stale URL, which this session has replaced but the browser still sends, is ignored.
    """
    query = _get_query_params()
    # The last query that the browser sent, followed by those written since.
    recent_queries = st.session_state.setdefault("recent_queries", [])
    if query in recent_queries and not server.is_history_navigation():
        del recent_queries[: recent_queries.index(query)]
    elif query:
        recent_queries[:] = [query]
        st.session_state.settings, notices = from_link(query)
        if server.is_history_navigation():
            dataset_store.discard_stale_link()
        for notice in notices:
            state.queue_notice(notice)
    if state.get_settings().data not in (*SOURCES, *USER_SOURCE_LABELS):
        _reset_setting("data", "There is no such table.")
    for name in (
        "sheet",
        "type",
        "keep_line",
        "rows",
        "header",
        "encoding",
        "data",
    ):  # reset one setting at a time until the file can be read
        try:
            dataset_store.refresh_source()
            break
        except TableError as error:
            if getattr(state.get_settings(), name):
                _reset_setting(name, reading.strip_cli_flags(str(error)))
    if state.get_settings().data != SURFACE and (source := state.get_source()):
        _reset_invalid_columns(source.load_table())


def _reset_invalid_columns(table: TextTable) -> None:
    """Reset the column and predict settings if they do not match the columns of `table`."""
    settings, column_count = state.get_settings(), len(table.selectable_columns)
    if not 1 <= (settings.y or 1) <= column_count or settings.y == 0:
        _reset_setting("y", "The table has no such column.")
    if (
        not set(settings.x) <= set(range(1, column_count + 1)) - {state.get_settings().y}
        or not len(set(settings.x)) == len(settings.x) < column_count
    ):
        _reset_setting("x", "Those are not input columns of this table.")
    if settings.weight_position not in (None, *list_weight_positions(table, state.get_settings())):
        _reset_setting(
            "sigma" if settings.sample_weight is None else "sample_weight",
            "It must be a column of numbers, other than x and y.",
        )
    for name in ("replicates", "group"):
        if getattr(settings, name) not in (None, ()) and not _has_valid_roles(
            table, state.get_settings(), name
        ):
            _reset_setting(name, "It must be a column that has no other use, and leave columns for x and y.")
    candidates = list_default_columns(table, state.get_settings())
    if not state.get_settings().y and set(candidates) <= set(state.get_settings().x):
        _reset_setting("x", "They leave no column to predict.")
    input_count = len(state.get_settings().x) or 1
    if settings.predict and len(settings.predict) != input_count:
        _reset_setting("predict", f"It needs {input_count} numbers.")


def _has_valid_roles(table: TextTable, settings: Settings, name: str) -> bool:
    """Return whether the setting `name`, "group" or "replicates", gives columns of `table` with no other use."""
    positions = settings.replicates if name == "replicates" else (settings.group or 0,)
    used = [*settings.x, settings.y, *settings.reserved_positions]
    unused_count = len(set(list_default_columns(table, settings)) - set(used))
    return unused_count >= (not settings.x) + (not settings.y) and all(
        1 <= position <= len(table.selectable_columns) and used.count(position) == 1 for position in positions
    )


def reset_invalid_constraints(results: SessionResults) -> bool:
    """Reset the fixed values and bounds if the model can be prepared only without them, and return whether so.

    Raises InputError or TableError if it cannot be prepared without them either.
    """
    try:
        _ = results.problem
    except InputError as error:
        _ = replace(results, settings=replace(results.settings, fixed=(), bounds=())).problem
        for name in ("fixed", "bounds"):
            if getattr(results.settings, name):
                _reset_setting(name, str(error))
        return True
    return False


def reset_invalid_parameters(results: SessionResults) -> bool:
    """Reset the starts and manual parameters if they do not match the model, and return whether any changed.

    This is a separate step because the model is known only after the table is parsed.
    """
    settings, parameter_count = results.settings, results.problem.parameter_count
    if settings.hand and len(settings.hand) < min(parameter_count, 2):
        _reset_setting("hand", "It needs 2 numbers.")
    try:
        results.check_starts(settings.start)
    except InputError as error:
        _reset_setting("start", str(error))
    return state.get_settings() != settings


def _reset_setting(name: str, reason: str) -> None:
    """Reset the setting `name` to its default, and queue a notice that gives `reason`."""
    related_changes: dict[str, Any] = (
        {"starts": state.get_settings().starts or None, "clicked": 0} if name == "start" else {}
    )
    st.session_state.settings = replace(
        state.get_settings(), **{name: getattr(DEFAULTS, name)} | related_changes
    )
    state.queue_notice(describe_reset(name, reason))


def save_settings_to_url() -> None:
    """Write the settings to the URL, and record them as the last settings of the user's dataset."""
    query, recent_queries = to_link(state.get_settings()), st.session_state.recent_queries
    # Write even an unchanged query: an earlier response may have changed the URL since this request was sent.
    st.query_params.from_dict(query)
    if recent_queries[-1:] != [query]:
        recent_queries.append(query)
    if user_dataset := dataset_store.get_current_dataset():
        user_dataset.record_settings(state.get_settings())
    if state.get_settings().data in USER_SOURCE_LABELS:
        st.session_state[f"last-settings-{state.get_settings().data}"] = state.get_settings()
