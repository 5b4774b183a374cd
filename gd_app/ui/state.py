"""Access to the session state. The settings are one immutable value; widgets and the URL are views of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.sources import DataSource
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.tables import TableError
from gd_app.ui import server
from gd_core import InputError
from gd_core.lowlevel import resolve_start

# Defaults of the settings that become invalid when the input columns change.
INPUT_DEPENDENT_DEFAULTS = {
    name: getattr(DEFAULTS, name)
    for name in (
        "start",
        "hand",
        "axes",
        "predict",
        "compare",
        "fixed",
        "bounds",
        "derive",
        "log_x",
        "shared",
    )
}
# Defaults of the settings that may become invalid when the target column changes.
TARGET_DEPENDENT_DEFAULTS = {
    name: getattr(DEFAULTS, name)
    for name in ("model", "loss", "loss_scale", "replicates", "inverse", "log_y")
}


def get_settings() -> Settings:
    """Return the session's current settings, or the defaults in a new session."""
    return st.session_state.get("settings", DEFAULTS)


def set_settings(new_settings: Settings) -> None:
    """Replace the session's settings with `new_settings`."""
    st.session_state.settings = new_settings


def update_settings(**changes: Any) -> None:
    """Apply `changes` to the settings. If they are invalid, change nothing and queue an error notice."""
    with report_validation_errors():
        old = get_settings()
        new = replace(old, **_preserve_inferred_model(changes))
        if "start" in changes and "clicked" not in changes:
            new = replace(new, clicked=0)
        if "hand" not in changes and old.hand:
            new = replace(new, hand=_convert_manual_parameters(new))
        if "step" not in changes and new.view != "step" and (new.options, new.pin) != (old.options, old.pin):
            new = replace(new, step=0)  # a different descent is shown in full
        set_settings(new)


def _preserve_inferred_model(changes: dict[str, Any]) -> dict[str, Any]:
    """Return `changes`, with the inferred model made explicit if they set a learning rate.

    A binary target selects the logistic model only while no rate is set, so setting one would otherwise
    switch the model.
    """
    results = st.session_state.get("results")
    if changes.get("rate") and results and results.options.model and not get_settings().model:
        return {"model": results.options.model} | changes
    return changes


def change_model(**changes: Any) -> None:
    """Apply `changes` to the model, and reset the settings that depend on the old model's parameters.

    If the new model cannot be fitted, change nothing and queue an error notice.
    """
    old = get_settings()
    reset_names = (
        "model",
        "formula",
        "degree",
        "start",
        "clicked",
        "hand",
        "axes",
        "fixed",
        "bounds",
        "derive",
        "shared",
        "w_range",
        "b_range",
        "example",
        "rate",
        "step",
    )
    defaults: dict[str, Any] = {name: getattr(DEFAULTS, name) for name in reset_names} | {
        "starts": old.starts or None,
        "loss": None,
    }
    with report_validation_errors():
        new = replace(old, **defaults | changes)
        new = replace(new, loss=old.loss if old.loss in new.compatible_losses else None)
        _ = replace(get_results(), settings=new).problem
        set_settings(new)


def _convert_manual_parameters(new: Settings) -> tuple[float, ...]:
    """Return the Model page's manual parameters under the settings `new`.

    They are rescaled to give the same curve if standardization changes, and are empty if the model changes.
    """
    old, results = get_settings(), st.session_state.get("results")
    if (new.model_name, new.formula) != (old.model_name, old.formula):
        return ()
    if new.standardize == old.standardize or results is None:
        return old.hand
    user_theta = results.problem.space.to_user(results.view.manual_parameters.theta)
    theta = replace(results, settings=new).problem.space.from_user(user_theta)
    return tuple(theta[list(results.view.axes), 0].tolist())


def switch_dataset(name: str) -> None:
    """Switch to the dataset `name`: a bundled one with its suggested settings, a user's with its last ones."""
    suggested = replace(from_query(SOURCES[name].default_query if name in SOURCES else ""), data=name)
    set_settings(st.session_state.get(f"last-settings-{name}", suggested))


def add_start(start: tuple[float, ...]) -> None:
    """Add `start` to the explicit starts, unless it is a duplicate, as from the second click of a double-click."""
    with report_validation_errors():
        get_results().check_starts((start,))
        current, problem = get_settings(), get_results().problem
        if any(
            np.allclose(resolve_start(problem, other), start, rtol=1e-9, atol=0) for other in current.start
        ):
            return
        update_settings(
            start=(start, *current.start), starts=current.random_start_count, clicked=current.clicked + 1
        )


def defer_action(action: Callable[[], object]) -> Callable[[], None]:
    """Return a button callback that defers `action` until the widget edits of the same request are applied.

    Streamlit would otherwise call it first, with outdated settings.
    """
    return lambda: st.session_state.update(deferred_action=action)


def run_deferred_action() -> None:
    """Run the action that a `defer_action` callback stored, if any."""
    if action := st.session_state.pop("deferred_action", None):
        action()


def get_guesses() -> dict[str, int | str | None]:
    """Return the chosen index or entered number for each answered lesson step. None stands for "Show me"."""
    return st.session_state.setdefault("guesses", {})


def reset_guess_on_entry() -> None:
    """Discard the earlier guess of an experiment that has just been entered from another, except by Back."""
    example = get_settings().example
    if example and example != st.session_state.get("last_example"):
        if not server.is_history_navigation():
            get_guesses().pop(example, None)
        st.session_state.last_example = example


def queue_notice(message: str) -> None:
    """Queue `message` for display at the top of the page."""
    st.session_state.setdefault("notices", []).append(message)


@contextmanager
def report_validation_errors() -> Iterator[None]:
    """Catch an InputError or TableError in the block, and queue its message as a notice."""
    try:
        yield
    except (InputError, TableError) as error:
        queue_notice(str(error))


@contextmanager
def capture_notices() -> Iterator[list[str]]:
    """Yield a list that receives the notices queued in the block, instead of the top of the page."""
    outer_notices, collected = st.session_state.get("notices", []), list[str]()
    st.session_state.notices = collected
    try:
        yield collected
    finally:
        st.session_state.notices = outer_notices


def get_user_sources() -> dict[tuple[str, int | None], DataSource]:
    """Return the user's data sources, keyed by (dataset name, sheet). Sheet None is a workbook's default."""
    return st.session_state.setdefault("user_sources", {})


def get_source() -> DataSource | None:
    """Return the selected data source, or None if the settings refer to a file that has not been uploaded."""
    current = get_settings()
    return SOURCES.get(current.data) or get_user_sources().get((current.data, current.sheet))


def get_results() -> SessionResults:
    """Return the `SessionResults` of the latest script run."""
    return st.session_state.results


def get_updated_results() -> SessionResults:
    """Return the session's results under the current settings, including edits since the page was rendered."""
    return replace(get_results(), settings=get_settings())
