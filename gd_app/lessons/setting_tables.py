"""Conversion of a lesson's TOML tables of settings to `Settings`, through their spelling in links."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from gd_app.lessons.expressions import describe_unknown_name
from gd_app.session.applicability import CONDITIONAL_SETTINGS, is_applicable, reset_inapplicable
from gd_app.settings.links import PARSING_ORDER, apply_link_value, list_spellings, to_option_name
from gd_app.settings.registry import SETTINGS
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.settings.values import format_value
from gd_app.tables import TextTable
from gd_core import InputError

type Link = dict[str, list[str]]

COLUMN_SETTINGS = (
    "x",
    "y",
    "sigma",
    "sample-weight",
    "group",
    "replicates",
)  # a lesson may give these by column name


def find_setting_name(option_name: object) -> str:
    """Return the field of `Settings` that a lesson calls `option_name`. Raises InputError if there is none."""
    names = {spelling: name for name in SETTINGS for spelling in list_spellings(name)}
    if str(option_name) not in names:
        raise InputError(describe_unknown_name(str(option_name), "setting", names))
    return names[str(option_name)]


def resolve_aliases[T](values: Mapping[str, T]) -> dict[str, T]:
    """Return `values` with each key that is an alias, such as "learning-rate", in its standard spelling.

    Raises InputError if a key is not a setting, or two keys name the same setting.
    """
    spellings: dict[str, str] = {}
    for spelling in values:
        first = spellings.setdefault(to_option_name(find_setting_name(spelling)), spelling)
        if first != spelling:
            raise InputError(f"“{first}” and “{spelling}” are the same setting. Remove one.")
    return {option_name: values[spelling] for option_name, spelling in spellings.items()}


def convert_to_link(values: Mapping[str, Any]) -> Link:
    """Return the TOML table `values` as query parameters. Each entry of `COLUMN_SETTINGS` is one column."""
    link = {}
    for option_name, value in resolve_aliases(values).items():
        name = find_setting_name(option_name)
        is_list = isinstance(value, list) and (SETTINGS[name].is_repeatable or option_name in COLUMN_SETTINGS)
        if is_list and name == "start":  # [0, 0] is one start, and [[0, 0], [1, 1]] is two
            is_list = not any(isinstance(item, int | float) for item in value)
        link[option_name] = [format_value(_to_tuples(item)) for item in (value if is_list else [value])]
    return link


def _to_tuples(value: Any) -> Any:
    """Return `value` with each list as a tuple and each table as a tuple of pairs, as `format_value` expects."""
    if isinstance(value, dict):
        return tuple((name, _to_tuples(item)) for name, item in value.items())
    return tuple(map(_to_tuples, value)) if isinstance(value, list) else value


def get_column_positions(table: TextTable) -> dict[str, int]:
    """Return the 1-based position that a link gives each column of `table`, by name."""
    return {name: position for position, name in enumerate(table.selectable_columns, 1)}


def resolve_columns(link: Link, positions: Mapping[str, int]) -> Link:
    """Return `link` with each column name in its `COLUMN_SETTINGS` replaced by its entry of `positions`."""

    def find_position(text: str) -> str:
        """Return the position of the column named `text` as a string, or `text` if it already lists positions."""
        if text in positions:
            return str(positions[text])
        if set(text.split(",")) <= set(map(str, positions.values())):
            return text
        raise InputError(describe_unknown_name(text, "column", positions))

    return link | {
        name: [",".join(map(find_position, link[name]))] for name in COLUMN_SETTINGS if name in link
    }


def parse_settings(link: Link) -> Settings:
    """Return the settings in `link`. Raises InputError for a value that the app would reset to its default."""
    settings = DEFAULTS
    for name in PARSING_ORDER:
        try:
            settings = apply_link_value(settings, name, link.get(to_option_name(name), ()))
        except InputError as error:
            raise InputError(f"“{to_option_name(name)}” is invalid. {error}") from None
    for name in CONDITIONAL_SETTINGS:
        if getattr(settings, name) is not None and not is_applicable(name, settings):
            raise InputError(f"This model, loss and optimizer do not use “{to_option_name(name)}”.")
    return reset_inapplicable(settings)


def list_parsing_differences(first: Settings, second: Settings) -> list[str]:
    """Return the names of the settings that affect how a file is split into cells and differ between the two."""
    options = first.read_options.table_options, second.read_options.table_options
    names = [
        item.name for item in fields(options[0]) if len({getattr(each, item.name) for each in options}) > 1
    ]
    return [*map(to_option_name, names), *["sheet"] * (first.sheet != second.sheet)]
