"""Session store of the user's datasets. A change that would make one unusable is rejected without data loss."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from typing import Any

import streamlit as st

from gd_app.datasets.column_labels import ColumnLabel
from gd_app.datasets.edits import Edit
from gd_app.datasets.selection import DataSelection
from gd_app.datasets.sources import EDITED, UPLOADED, USER_SOURCE_LABELS, DataSource
from gd_app.datasets.user_dataset import DEFAULT_SHEET, UserDataset
from gd_app.session.results import SessionResults
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.tables import AmbiguousInputError, CellError, TableError, TextTable
from gd_app.ui import state
from gd_core import InputError

REPLACED_SLOT = "replaced"  # holds the last edited dataset that another one replaced
# Session keys that distinguish stale browser values from edits. They contain no user data.
CONNECTION_KEYS = {"recent_queries", "widget_states", "upload_count"}


def get_datasets() -> dict[str, UserDataset]:
    """Return the user's datasets, keyed by slot: a value of the `data` setting, or `REPLACED_SLOT`."""
    return st.session_state.setdefault("user_datasets", {})


def get_current_dataset() -> UserDataset | None:
    """Return the selected user dataset, or None if the selection is bundled or not yet uploaded."""
    return (
        get_datasets().get(state.get_settings().data)
        if state.get_settings().data in USER_SOURCE_LABELS
        else None
    )


def store_dataset(slot: str, user_dataset: UserDataset) -> None:
    """Store `user_dataset` in `slot`. An edited dataset that it replaces moves to `REPLACED_SLOT`."""
    old, get_datasets()[slot] = get_datasets().get(slot), user_dataset
    if slot in USER_SOURCE_LABELS:
        if old and old is not user_dataset and old.is_modified:
            get_datasets()[REPLACED_SLOT] = old
        st.session_state[f"last-settings-{slot}"] = user_dataset.latest_settings
        for key in [key for key in state.get_user_sources() if key[0] == slot]:
            del state.get_user_sources()[key]
        if slot == EDITED:  # so that the sidebar lists it
            state.get_user_sources()[slot, None] = user_dataset.get_source(DEFAULTS)


def refresh_source() -> None:
    """Build and register the data source of the selected user dataset under the current settings."""
    if user_dataset := get_current_dataset():
        settings = state.get_settings()
        state.get_user_sources()[settings.data, settings.sheet] = user_dataset.get_source(settings)


def open_file(raw: bytes, name: str, read_options: dict[str, Any]) -> None:
    """Parse the file contents `raw` and select them as the user's dataset.

    The settings are reset, unless they came from a link that needs this file. Raise InputError or TableError if the
    file cannot be read or fitted.
    """
    settings = replace(
        DEFAULTS if state.get_source() else state.get_settings(), data=UPLOADED, **read_options
    )
    user_dataset = UserDataset(name, raw)
    trial_settings = replace(DEFAULTS, data=UPLOADED) if settings.sheet else settings
    _validate_any_columns(user_dataset.get_source(trial_settings), trial_settings)
    if (previous := get_current_dataset()) and previous.is_modified:
        get_datasets()[REPLACED_SLOT] = previous
    store_dataset(UPLOADED, user_dataset)
    state.set_settings(settings)


def restore_replaced_dataset() -> None:
    """Select the dataset in `REPLACED_SLOT` again, with its last settings."""
    if user_dataset := get_datasets().pop(REPLACED_SLOT, None):
        store_dataset(user_dataset.source_key, user_dataset)
        state.set_settings(user_dataset.latest_settings)


def select_sheet(position: int) -> None:
    """Switch to the sheet at the 1-based `position`. Each sheet keeps its own edits and settings."""
    user_dataset = get_datasets()[UPLOADED]
    default_file = (
        user_dataset.get_source(user_dataset.sheet_settings.get(DEFAULT_SHEET, DEFAULTS)).load_table().file
    )
    sheet = None if default_file.sheets[position - 1] == default_file.sheet else position
    settings = user_dataset.sheet_settings.get(
        sheet or DEFAULT_SHEET, replace(DEFAULTS, data=UPLOADED, sheet=sheet)
    )
    user_dataset.get_source(settings)
    state.set_settings(settings)


def update_read_options(**changes: Any) -> None:
    """Parse the file again with `changes` to the settings. Reset x and y if the available columns change."""
    settings = replace(state.get_settings(), **changes)
    if user_dataset := get_current_dataset():
        old_source, new_source = (
            user_dataset.get_source(state.get_settings()),
            user_dataset.get_source(settings),
        )
        old, new = (
            SessionResults(state.get_settings(), old_source).data,
            SessionResults(settings, new_source).data,
        )
        if _get_choice_positions(old.table) != _get_choice_positions(new.table):
            settings = replace(
                settings,
                x=(),
                y=None,
                sigma=None,
                sample_weight=None,
                group=None,
                replicates=(),
                **state.INPUT_DEPENDENT_DEFAULTS,
            )
        elif settings.type != old.settings.type:
            settings = _preserve_columns(old, new)
    state.set_settings(settings)


def _get_choice_positions(table: TextTable) -> list[int]:
    """Return the positions in the file of the columns that can be selected as x or y."""
    return [table.positions[name] for name in table.selectable_columns]


def _preserve_columns(old: DataSelection, new: DataSelection) -> Settings:
    """Return `new.settings` with the x and y of `old`, and without the settings that a new type invalidates."""
    (x, y), settings = old.columns, new.settings
    if new.columns != (x, y):  # the default columns depend on the types and names
        settings = replace(settings, x=x, y=y)
    retyped = {
        position
        for position, (old_name, new_name) in enumerate(
            zip(old.table.selectable_columns, new.table.selectable_columns, strict=True), 1
        )
        if old.table.types.get(old_name) != new.table.types.get(new_name)
    }
    if retyped & {*x, y}:
        settings = replace(settings, **state.INPUT_DEPENDENT_DEFAULTS)
    return replace(settings, **state.TARGET_DEPENDENT_DEFAULTS) if y in retyped else settings


def discard_stale_link() -> None:
    """After Back or Forward to a link of a table that has been replaced, keep the current table's settings."""
    link_settings = state.get_settings()
    if (user_dataset := get_current_dataset()) and not user_dataset.has_used(link_settings):
        state.set_settings(
            replace(user_dataset.latest_settings, view=link_settings.view, detail=link_settings.detail)
        )


def delete_user_data() -> None:
    """Delete the user's datasets and everything derived from them. `browser_storage` then clears its copy."""
    session = st.session_state
    settings = DEFAULTS if state.get_settings().data in USER_SOURCE_LABELS else state.get_settings()
    for key in set(session) - CONNECTION_KEYS:
        del session[key]
    # A control's callback can refer to a table.
    session.widget_states = {
        name: replace(control, on_change=None, is_text_input=False, replaced_widgets={})
        for name, control in session.widget_states.items()
    }
    session.upload_count = session.get("upload_count", 0) + 1
    session.is_user_data_deleted = session.should_show_deletion_notice = True
    state.set_settings(settings)


def get_edits() -> tuple[Edit, ...]:
    """Return the cell edits of the selected dataset and sheet."""
    user_dataset = get_current_dataset()
    return user_dataset.edits.get(state.get_settings().sheet or DEFAULT_SHEET, ()) if user_dataset else ()


def set_edits(new_edits: tuple[Edit, ...]) -> None:
    """Replace the dataset's edits with `new_edits`. A bundled dataset is first copied to the session.

    Raise InputError or TableError if the edits make a usable dataset unusable.
    """
    settings, results = state.get_settings(), state.get_results()
    user_dataset = get_current_dataset() or UserDataset(settings.data, source_key=EDITED)
    try:
        _validate_source(user_dataset.apply_edits(new_edits, settings), settings)
    except InputError, TableError:
        # An unusable dataset accepts any edit, because its repair may take several.
        if _is_usable(results.source, settings):
            raise
    if user_dataset.source_key != settings.data:
        state.update_settings(data=user_dataset.source_key, sheet=None)
        store_dataset(user_dataset.source_key, user_dataset)
    user_dataset.edits[state.get_settings().sheet or DEFAULT_SHEET] = new_edits
    refresh_source()


def update_labels(changes: dict[int, ColumnLabel]) -> None:
    """Store the column labels in `changes`, by 0-based position in the file, and keep the same x and y.

    Raise InputError or TableError if a label is invalid or makes a usable dataset unusable.
    """
    settings, old, user_dataset = state.get_settings(), state.get_results().data, get_current_dataset()
    if not user_dataset:
        return
    merged = user_dataset.get_labels(settings) | changes
    labels = user_dataset.labels | {
        settings.sheet or DEFAULT_SHEET: {position: label for position, label in merged.items() if any(label)}
    }
    source = replace(user_dataset, labels=labels).get_source(settings)
    settings = _preserve_columns(old, SessionResults(settings, source).data)
    if _is_usable(old.source, settings):
        _validate_source(source, settings)
    user_dataset.labels = labels
    state.set_settings(settings)
    refresh_source()


def _validate_source(source: DataSource, settings: Settings) -> SessionResults:
    """Return results for `source`, or raise InputError or TableError if it cannot be fitted.

    An ambiguous file is accepted, because the page asks the user to resolve it.
    """
    trial = SessionResults(settings, source)
    with suppress(AmbiguousInputError):
        _ = trial.problem
    return trial


def _is_usable(source: DataSource, settings: Settings) -> bool:
    """Return whether `source` passes `_validate_source` under `settings`."""
    with suppress(InputError, TableError):
        return bool(_validate_source(source, settings))
    return False


def _validate_any_columns(source: DataSource, settings: Settings) -> None:
    """Raise unless `source` can be fitted with its default columns or one of up to 20 numeric column pairs.

    A CellError is not raised, because the Data page offers the cell edits and column types that repair it.
    """
    try:
        st.session_state.cache_entries = _validate_source(
            source, replace(settings, x=(), y=None)
        ).cache.entries
    except CellError:
        return
    except InputError, TableError:
        table = source.load_table()
        positions = [table.selectable_columns.index(name) + 1 for name in table.numeric_columns]
        pairs = islice(permutations(positions, 2), 0, None, len(positions)) if len(positions) > 2 else ()
        if not any(_is_usable(source, replace(settings, x=(x,), y=y)) for x, y in islice(pairs, 20)):
            raise
