"""The Data page's controls for a column of standard deviations or weights."""

import streamlit as st

from gd_app.datasets.selection import list_weight_positions
from gd_app.datasets.sources import UPLOADED
from gd_app.session.results import SessionResults
from gd_app.tables.weights import list_sigma_candidates
from gd_app.ui import state, text, widgets

WEIGHT_KINDS = {"sigma": "Standard deviations", "sample_weight": "Relative weights"}


def render_menus(results: SessionResults) -> None:
    """Render the menus for the weight column and its kind, if a user's table or a column's name calls for them."""
    settings, table, (x, y) = results.settings, results.data.table, results.data.columns
    positions = [
        i
        for i in list_weight_positions(table, settings)
        if i not in (*x, y, settings.group, *settings.replicates)
    ]
    if not positions or not (
        settings.data == UPLOADED or settings.weight_position or list_sigma_candidates(table)
    ):
        return
    names = {position: table.selectable_columns[position - 1] for position in positions}
    kind = "sigma" if settings.sample_weight is None else "sample_weight"
    widget_kwargs = widgets.bind_widget(
        f"weights-{widgets.hash_labels(*names.values())}",
        settings.weight_position,
        lambda position: _set_weight_column(results, kind, position),
    )
    st.selectbox(
        "Error bars or weights",
        names,
        None,
        names.__getitem__,
        placeholder="none",
        width=170,
        **widget_kwargs,
    )
    if settings.weight_position:
        widget_kwargs = widgets.bind_widget(
            "weight-kind", kind, lambda kind: _set_weight_column(results, kind, settings.weight_position)
        )
        st.selectbox(
            "They are", WEIGHT_KINDS, format_func=WEIGHT_KINDS.__getitem__, width=190, **widget_kwargs,
            help="Standard deviations are in y's unit, and give χ² and absolute errors. Weights only compare rows.",
        )  # fmt: skip


def render_suggestion(results: SessionResults) -> None:
    """Offer an unused column as error bars if its name suggests that, and no column weights the rows."""
    table, (x, y) = results.data.table, results.data.columns
    positions = {table.selectable_columns.index(name) + 1: name for name in list_sigma_candidates(table)}
    unused = [position for position in positions if position not in (*x, y)]
    if len(unused) == 1 and not results.settings.weight_position:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.render_callout(
                f"The fit ignores the column {positions[unused[0]]}, which may hold error bars.", "note"
            )
            st.button(
                "Use as error bars",
                type="primary",
                on_click=_set_weight_column,
                args=(results, "sigma", unused[0]),
            )


def _set_weight_column(results: SessionResults, kind: str, position: int | None) -> None:
    """Set the setting `kind`, a key of WEIGHT_KINDS, to the column at `position`, and keep the current x and y."""
    x, y = results.data.columns
    state.update_settings(x=x, y=y, **dict.fromkeys(WEIGHT_KINDS) | {kind: position})
