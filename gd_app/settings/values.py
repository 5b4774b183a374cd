"""Parsing and formatting of setting values. Parsers raise InputError for invalid text."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

from gd_app.tables import COLUMN_TYPES
from gd_core import InputError
from gd_core.lowlevel import MAX_MAGNITUDE, Start

type Bounds = tuple[float | None, float | None]  # None is an open end


def parse_float(text: str) -> float:
    """Parse a finite number with a decimal point."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        advice = "Write decimals with a point, as in 0.01." if "," in text else "Write one such as 0.01."
        raise InputError(f"{text[:30]!r} is not a number. {advice}") from None
    if math.isnan(value) or abs(value) > MAX_MAGNITUDE:
        raise InputError(f"{text[:30]!r} is not a number between -{MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}.")
    return value


def parse_whole_number(text: str) -> int:
    """Parse a non-negative integer. Commas may only separate thousands: "1,500" is valid and "1,5" is not."""
    digits = text.strip()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", digits):
        digits = digits.replace(",", "")
    if digits.isdecimal() and len(digits) < 20:
        return int(digits)
    if "," in digits or (value := parse_float(digits)) < 0 or value % 1:
        raise InputError(f"{text[:30]!r} is not a whole number, 0 or more.")
    return int(value)


def make_list_parser(parse_item: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    """Return a parser of comma-separated values that applies `parse_item` to each."""
    return lambda text: tuple(parse_item(part) for part in text.split(","))


def parse_start(text: str) -> Start:
    """Parse starting values, given by position as in 1,2 or by name as in a=1,b=2."""
    pairs = [part.replace(":", "=").rpartition("=") for part in text.split(",")]
    if not any(separator for _, separator, _ in pairs):
        return make_list_parser(parse_float)(text)
    if not all(name.strip() for name, _, _ in pairs):
        raise InputError(f"{text[:30]!r} mixes named and unnamed values. Name all, as in a=1,b=2, or none.")
    return tuple((name.strip(), parse_float(value)) for name, _, value in pairs)


def parse_fixed_value(text: str) -> tuple[str, float]:
    """Parse NAME=VALUE as the name of a parameter and its fixed value."""
    name, _, value = text.rpartition("=")
    if not name.strip() or re.search(r"=.*[,;]", name):
        raise InputError(f"{text[:30]!r} is not one NAME=VALUE, as in a=1.")
    return name.strip(), parse_float(value)


def format_fixed_value(entry: tuple[str, float]) -> str:
    """Format a result of `parse_fixed_value` as the text that it parses."""
    return f"{entry[0]}={format_value(entry[1])}"


def parse_bounds(text: str) -> tuple[str, Bounds]:
    """Parse NAME=LOW:HIGH as the name of a parameter and its bounds. An empty or infinite end is None."""
    name, _, span = text.rpartition("=")
    ends = [end.strip() for end in span.split(":")]
    if not name.strip() or len(ends) != 2 or re.search(r"=.*[,;]", name):
        raise InputError(f"{text[:30]!r} is not one NAME=LOW:HIGH, as in a=0:10, or a=0: for no upper bound.")
    low, high = (
        None if end in ("", infinity) else parse_float(end)
        for end, infinity in zip(ends, ("-inf", "inf"), strict=True)
    )
    return name.strip(), (low, high)


def format_bounds(entry: tuple[str, Bounds]) -> str:
    """Format a result of `parse_bounds` as the text that it parses."""
    return f"{entry[0]}={':'.join('' if end is None else format_value(end) for end in entry[1])}"


def make_choice_parser(choices: Collection[str]) -> Callable[[str], str]:
    """Return a parser that accepts only the strings in `choices`."""

    def parse_choice(text: str) -> str:
        """Return `text`. Raise InputError unless it is one of `choices`."""
        if text not in choices:
            raise InputError(f"{text[:30]!r} is not one of {', '.join(choices)}.")
        return text

    return parse_choice


def parse_bool(text: str) -> bool:
    """Parse 0, 1, false or true, in any case."""
    return make_choice_parser(("0", "1", "false", "true"))(text.lower()) in ("1", "true")


def format_value(value: Any) -> str:
    """Format a setting's `value` as text that its parser accepts."""
    if isinstance(value, tuple):
        parts = (
            f"{part[0]}:{format_value(part[1])}" if isinstance(part, tuple) else format_value(part)
            for part in value
        )
        return ",".join(parts) or "automatic"
    if isinstance(value, bool):
        return str(int(value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def parse_encoding(text: str) -> str:
    """Return `text` if it names a text encoding, and raise InputError otherwise."""
    try:
        "".encode(text)
    except LookupError, ValueError:
        raise InputError(
            f"{text[:30]!r} is not an encoding. Name one such as utf-8, cp1251 or gbk."
        ) from None
    return text


def parse_header_line(text: str) -> str:
    """Validate and normalize a 1-based header line number, or "none"."""
    if not re.fullmatch(r"none|[1-9]\d{0,8}", text.lower()):
        raise InputError(f"{text[:30]!r} is not a header line. Give a line number, from 1, or 'none'.")
    return text.lower()


def parse_row_range(text: str) -> str:
    """Validate and normalize a line range FIRST:LAST, in which either end is optional."""
    span = re.fullmatch(r"([1-9]\d{0,8})? ?: ?([1-9]\d{0,8})?", text)
    if not span or (span[1] and span[2] and int(span[1]) > int(span[2])):
        raise InputError(f"{text[:30]!r} is not a range of lines. Give the first and the last, as in 2:50.")
    return text.replace(" ", "")


def parse_column_type(text: str) -> str:
    """Validate and normalize COLUMN=TYPE."""
    column, _, column_type = (part.strip() for part in text.rpartition("="))
    if not column or column_type.lower() not in COLUMN_TYPES:
        raise InputError(f"{text[:30]!r} is not COLUMN=TYPE, with a type from {', '.join(COLUMN_TYPES)}.")
    return f"{column}={column_type.lower()}"
