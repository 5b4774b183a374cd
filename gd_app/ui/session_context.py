"""Creates the session's results object, whose slow computations show progress and yield to other sessions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gd_app.caching.cache import SessionCache, SharedCache
from gd_app.caching.scheduler import SCHEDULER
from gd_app.datasets.sources import SURFACE, USER_SOURCE_LABELS
from gd_app.session.results import SessionResults
from gd_app.tables import TableError
from gd_app.ui import address, state
from gd_core import InputError
from gd_core.lowlevel import Progress

LARGE_TABLE_ROW_COUNT = 100_000  # above this, the progress bar appears immediately
BUNDLED_DATA_CACHE = SharedCache()  # results for the bundled datasets, shared by all sessions


def create_results(progress_bar: DeltaGenerator) -> SessionResults | None:
    """Create the `SessionResults` for this script run, store it in the session state and return it.

    `progress_bar` is the placeholder in which progress is shown. Return None if the selected file has not
    been uploaded.
    """
    next_update_time = last_end_time = 0.0

    @contextmanager
    def track_progress(label: str) -> Iterator[Progress]:
        """Yield a progress callback that shows the bar once consecutive computations have taken 0.5 s."""
        nonlocal next_update_time, last_end_time
        is_visible = False
        if time.monotonic() > last_end_time + 0.1:
            next_update_time = time.monotonic() + 0.5

        def progress(fraction: float) -> None:
            """Let other sessions run, and show `fraction` on the progress bar if an update is due."""
            nonlocal next_update_time, is_visible
            SCHEDULER.yield_control()
            if label and time.monotonic() > next_update_time:
                progress_bar.progress(min(fraction, 1.0), f"{label}…")
                next_update_time, is_visible = time.monotonic() + 0.2, True

        if (
            source
            and state.get_settings().data != SURFACE
            and source.load_table().row_count > LARGE_TABLE_ROW_COUNT
        ):
            next_update_time = 0
        progress(0)
        try:
            yield progress
        finally:
            last_end_time = time.monotonic()
            if is_visible:
                progress_bar.empty()

    source = state.get_source()
    cache_entries = st.session_state.setdefault("cache_entries", {})
    is_private = state.get_settings().data in USER_SOURCE_LABELS
    shared_cache = (
        SharedCache({entry.key: entry for entry in cache_entries.values()})
        if is_private
        else BUNDLED_DATA_CACHE
    )
    st.session_state.results = source and SessionResults(
        state.get_settings(), source, SessionCache(cache_entries, track_progress, shared_cache)
    )
    results = st.session_state.results
    with suppress(InputError, TableError):  # the page reports an invalid table or model
        if results and results.settings.epochs is not None:
            _convert_epochs_to_steps(results)
            results = st.session_state.results = replace(results, settings=state.get_settings())
        if (
            results
            and (results.settings.fixed or results.settings.bounds)
            and address.reset_invalid_constraints(results)
        ):
            results = st.session_state.results = replace(results, settings=state.get_settings())
        if (
            results
            and (results.settings.start or results.settings.hand)
            and address.reset_invalid_parameters(results)
        ):
            st.session_state.results = replace(results, settings=state.get_settings())
    return st.session_state.results


def _convert_epochs_to_steps(results: SessionResults) -> None:
    """Replace the `epochs` setting with its number of steps, or queue a notice if that is too many."""
    row_count = len(results.data.dataset.y) if results.has_table else 1
    state.update_settings(epochs=None)
    with state.report_validation_errors():
        state.update_settings(steps=results.settings.resolve_epochs(row_count).steps)
