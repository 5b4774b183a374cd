"""The Data page's controls for groups and replicates, and the reminder on the pages that pool the groups."""

from typing import Any

import streamlit as st

from gd_app.session.results import SessionResults
from gd_app.tables.groups import list_group_candidates, list_replicate_candidates
from gd_app.ui import state, text, widgets

POOLED_PAGES = ("model", "loss_surface", "descent")


def render_menus(results: SessionResults) -> None:
    """Render the menus for the replicates of y and the group column, each if the table has a candidate."""
    settings, table, (x, y) = results.settings, results.data.table, results.data.columns
    columns = dict(enumerate(table.selectable_columns, 1))

    def list_options(candidates: list[str], selected: tuple[int | None, ...]) -> dict[int, str]:
        """Return a menu's columns by position: those `selected`, and the `candidates` that have no other use."""
        taken = {*x, y, *settings.reserved_positions}
        return {
            i: name for i, name in columns.items() if i in selected or (name in candidates and i not in taken)
        }

    def update_columns(**changes: Any) -> None:
        """Apply `changes` to the settings, and fix the current x and y so that their defaults cannot shift."""
        state.update_settings(x=x, y=y, **changes)

    if names := list_options(list_replicate_candidates(table, columns[y]), settings.replicates):
        widget_kwargs = widgets.bind_widget(
            f"replicates-{widgets.hash_labels(*names.values())}",
            list(settings.replicates),
            lambda positions: update_columns(replicates=tuple(positions)),
        )
        st.multiselect(
            "Replicates of y", names, format_func=names.__getitem__, placeholder="none", width=260, **widget_kwargs,
            help="Further measurements of y at the same x. Each value is fitted as a row of its own.",
        )  # fmt: skip
    candidates = [] if table.kinds[columns[y]] == "text" else list_group_candidates(table)
    if names := list_options(candidates, (settings.group,)):
        widget_kwargs = widgets.bind_widget(
            f"group-{widgets.hash_labels(*names.values())}",
            settings.group,
            lambda position: update_columns(group=position, shared=()),
        )
        st.selectbox(
            "One curve for each", names, None, names.__getitem__, placeholder="no groups", width=170,
            **widget_kwargs,
        )  # fmt: skip


def render_pooling_note(results: SessionResults, page: str) -> None:
    """Say that `page` shows one curve through all groups, if it does and a group column is set."""
    if results.has_table and results.settings.group and page in POOLED_PAGES:
        name = results.data.table.selectable_columns[results.settings.group - 1]
        text.render_callout(
            f"This page fits one curve to all rows. The Prediction page fits the same model to each {name}.",
            "note",
        )
