"""The "Names and units" form, which labels the selected columns of an uploaded table."""

import streamlit as st

from gd_app.datasets.column_labels import MAX_LABEL_LENGTH, ColumnLabel, read_unitless_column
from gd_app.session.results import SessionResults
from gd_app.ui import dataset_store, state, text

MAX_LISTED_COLUMNS = 20
ERRORS_KEY = "column_label_errors"


def render_label_form(results: SessionResults) -> None:
    """Render a popover with a name and a unit input for the target and each input column."""
    user_dataset, table, (x, y) = (
        dataset_store.get_current_dataset(),
        results.data.table,
        results.data.columns,
    )
    assert user_dataset
    labels, keys = user_dataset.get_labels(results.settings), {}
    names = [table.selectable_columns[index - 1] for index in (*x[: MAX_LISTED_COLUMNS - 1], y)]
    read_options = results.settings.read_options
    unitless_names = results.cache.get_or_compute(
        "unitless_columns",
        "",
        (table, tuple(names), read_options),
        lambda _: [name for name in names if read_unitless_column(table, name, read_options)],
    )
    with st.popover("Names and units", icon=":material/label:"), st.form("column-labels", border=False):
        if messages := st.session_state.pop(ERRORS_KEY, None):
            text.render_callout(" ".join(messages), "invalid")
        for name in names:
            position = table.positions[name]
            label = labels.get(position, ColumnLabel())
            keys[position] = key = f"label-{user_dataset.id}-{results.settings.sheet}-{position}"
            is_unitless = name in unitless_names
            with st.container(horizontal=True):
                for field, title, placeholder, is_enabled in (
                    ("name", "Name", name, True),
                    ("unit", "Unit", "none" if is_unitless else "as in the file", is_unitless),
                ):
                    st.text_input(
                        f"{title} of column {position + 1}", getattr(label, field), MAX_LABEL_LENGTH,
                        f"{key}-{field}", placeholder=placeholder, disabled=not is_enabled, autocomplete="off",
                    )  # fmt: skip
        text.render_caption(
            "A unit says what a cell of 1 stands for: kg, $10,000 or 10,000 people. The fit does not change."
        )
        st.form_submit_button("Apply", type="primary", on_click=_apply_labels, args=(keys,))


def _apply_labels(keys: dict[int, str]) -> None:
    """Store the form's entries, or record why they are invalid. `keys` has each column's widget key prefix."""
    labels = {
        position: ColumnLabel(
            *(" ".join(st.session_state.get(f"{key}-{field}", "").split()) for field in ColumnLabel._fields)
        )
        for position, key in keys.items()
    }
    with state.capture_notices() as st.session_state[ERRORS_KEY], state.report_validation_errors():
        dataset_store.update_labels(labels)
