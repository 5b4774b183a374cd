"""Conversion between `Settings` and URL query parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from gd_app.settings.registry import SETTINGS
from gd_app.settings.schema import DEFAULTS, Settings
from gd_core import InputError
from gd_core.lowlevel import list_option_aliases

MAX_VALUE_COUNT = 100  # values of one setting
MAX_VALUE_LENGTH = 20_000  # characters in one value
# The optimizer is last, because what "sgd" means depends on other settings.
PARSING_ORDER = sorted(SETTINGS, key=lambda name: name == "optimizer")


def to_option_name(name: str) -> str:
    """Return the spelling of the setting `name` in links and on the command line."""
    return "fix" if name == "fixed" else name.replace("_", "-")


def list_spellings(name: str) -> list[str]:
    """Return the spelling of the setting `name` in links and on the command line, and then its aliases."""
    return [to_option_name(spelling) for spelling in (name, *list_option_aliases(name))]


def to_link(settings: Settings) -> dict[str, list[str]]:
    """Return the query parameters for `settings`: the dataset, and every value that is not the default."""
    link = {}
    for name, setting in SETTINGS.items():
        if (value := getattr(settings, name)) != getattr(DEFAULTS, name) or name == "data":
            link[to_option_name(name)] = [
                setting.format(item) for item in (value if setting.is_repeatable else [value])
            ] or [""]
    return link


def from_link(link: Mapping[str, Sequence[str]]) -> tuple[Settings, list[str]]:
    """Return the settings in `link`, and a notice for each invalid value that was reset to its default."""
    settings, notices = DEFAULTS, []
    for name in PARSING_ORDER:
        texts = [text for spelling in reversed(list_spellings(name)) for text in link.get(spelling, ())]
        try:
            settings = apply_link_value(settings, name, texts)
        except InputError as error:
            notices.append(describe_reset(name, str(error)))
    return settings, notices


def apply_link_value(settings: Settings, name: str, texts: Sequence[str]) -> Settings:
    """Return `settings` with the field `name` parsed from `texts`, if any. Raises InputError if they are invalid."""
    if not texts:
        return settings
    if len(texts) > MAX_VALUE_COUNT or max(map(len, texts)) > MAX_VALUE_LENGTH:
        raise InputError(
            f"It exceeds the limit of {MAX_VALUE_COUNT} values or {MAX_VALUE_LENGTH:,} characters each."
        )
    setting = SETTINGS[name]
    values = tuple(setting.parse(text) for text in texts if text)
    if not (values or setting.is_repeatable):
        return settings
    change: dict[str, Any] = {name: values if setting.is_repeatable else values[-1]}
    return replace(settings, **change)


def from_query(query: str) -> Settings:
    """Return the settings in the query string `query`, ignoring invalid values."""
    return from_link(parse_qs(query, keep_blank_values=True))[0]


def describe_reset(name: str, reason: str) -> str:
    """Return the notice that the setting `name` was reset to its default for `reason`."""
    return f"The link's “{to_option_name(name)}” is back at its default. {reason}"
