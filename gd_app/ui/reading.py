"""Widgets that override how a file is parsed."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import streamlit as st

from gd_app.settings.registry import SETTINGS
from gd_app.tables import COLUMN_TYPES, AmbiguousInputError, ReadOptions, TableError, TextTable
from gd_app.ui import state, text, widgets

# Error messages cite the command-line option, as in "(--header)".
CLI_FLAG_PATTERN = re.compile(r" \(--[a-z, -]+\)")
MAX_TYPE_MENUS = 12
ENCODINGS = (
    "utf-8",
    "utf-16",
    "cp1252",
    "cp1250",
    "cp1251",
    "gbk",
    "big5",
    "shift_jis",
    "euc-kr",
    "mac-roman",
)


def strip_cli_flags(message: str) -> str:
    """Return `message` without its parenthesized command-line options."""
    return CLI_FLAG_PATTERN.sub("", message)


def has_cli_flag(message: str) -> bool:
    """Return whether `message` cites a command-line option."""
    return bool(CLI_FLAG_PATTERN.search(message))


def render_read_options(
    key_prefix: str, read_options: ReadOptions, on_change: Callable[..., object], is_text: bool = True
) -> None:
    """Render inputs for the header line, the row range and, if `is_text`, the encoding.

    `on_change` receives the edited option as a keyword argument.
    """

    def set_option(option: str, entry: str | None) -> None:
        """Parse `entry` as the parser option `option`, with blank as None, and pass it to `on_change`."""
        try:
            on_change(**{option: SETTINGS[option].parse(entry.strip()) if entry and entry.strip() else None})
        except TableError as error:
            raise TableError(strip_cli_flags(str(error))) from None

    for option, example in (("header", "a number, or none"), ("rows", "such as 2:50")):
        setting = SETTINGS[option]
        widget_kwargs = widgets.bind_text_input(
            f"{key_prefix}-{option}", getattr(read_options, option) or "", partial(set_option, option)
        )
        st.text_input(setting.label, placeholder=example, autocomplete="off", width=160, **widget_kwargs)
    if is_text:
        names = list(dict.fromkeys([*ENCODINGS, read_options.encoding or ENCODINGS[0]]))
        widget_kwargs = widgets.bind_widget(
            f"{key_prefix}-encoding", read_options.encoding, partial(set_option, "encoding")
        )
        st.selectbox(
            "Encoding",
            names,
            None,
            placeholder="automatic",
            accept_new_options=True,
            width=160,
            **widget_kwargs,
        )


def render_option_menu(
    option: str,
    label: str,
    labels: Mapping[str, str],
    read_options: ReadOptions,
    on_change: Callable[..., object],
) -> None:
    """Render a menu for the field `option` of `read_options`. `labels` is keyed by value; clearing sets None."""
    widget_kwargs = widgets.bind_widget(
        f"file-{option}", getattr(read_options, option), lambda value: on_change(**{option: value})
    )
    st.selectbox(label, labels, None, labels.__getitem__, placeholder="automatic", width=190, **widget_kwargs)


def render_type_menus(table: TextTable, used_names: Sequence[str], on_change: Callable[..., object]) -> None:
    """Render a type menu per column. In a wide table, `used_names` and columns with a set type have priority."""

    def set_type(name: str, column_type: str | None) -> None:
        """Pass `on_change` the column types with that of `name` set to `column_type`, or cleared if it is None."""
        prefix = f"{table.positions[name] + 1}="
        others = [entry for entry in state.get_settings().type if not entry.startswith(prefix)]
        on_change(type=(*others, prefix + column_type) if column_type else tuple(others))

    required = {*used_names, *table.types}
    shown = sorted(table.selectable_columns, key=lambda name: name not in required)[
        : max(MAX_TYPE_MENUS, len(required))
    ]
    with st.container(horizontal=True, vertical_alignment="bottom", key="column-types"):
        for name in sorted(shown, key=table.positions.__getitem__):
            key = f"type-{table.positions[name]}-{widgets.hash_labels(name)}"
            widget_kwargs = widgets.bind_widget(key, table.types.get(name), partial(set_type, name))
            placeholder = f"automatic: {'category' if table.kinds[name] == 'text' else table.kinds[name]}"
            label = f"Type of {text.format_code_span(name)}"
            st.selectbox(label, COLUMN_TYPES, None, placeholder=placeholder, width=190, **widget_kwargs)
    if len(shown) < len(table.selectable_columns):
        text.render_caption("To set the type of another column, first choose it as x or y.")


def render_ambiguity_prompt(
    ambiguity: AmbiguousInputError, read_options: ReadOptions, on_change: Callable[..., object]
) -> None:
    """Render the message of `ambiguity`, and a button per interpretation that passes it to `on_change`."""

    def apply_choice(option: str, entry: str) -> None:
        """Parse `entry` for the parser option `option`, and pass it to `on_change`, appended if it is a list."""
        value = SETTINGS[option].parse(entry)
        with state.report_validation_errors():
            on_change(
                **{
                    option: (*getattr(read_options, option), value)
                    if SETTINGS[option].is_repeatable
                    else value
                }
            )

    text.render_callout(strip_cli_flags(str(ambiguity)))
    with st.container(horizontal=True):
        # Labels are Markdown, which is safe because they quote only digits and dates from the file.
        for option, entry, label in ambiguity.choices:
            st.button(label, on_click=apply_choice, args=(option, entry))
