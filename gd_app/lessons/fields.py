"""Typed access to the fields of a TOML table, with errors that name the field."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any

from gd_app.lessons.expressions import describe_unknown_name
from gd_app.lessons.schema import locate_errors
from gd_core import InputError

# Top-level fields that tend to be appended to a file, where TOML assigns them to the last section.
HIDING_FIELDS = ("hide-loop", "hide-answer")
TYPE_DESCRIPTIONS: dict[type, str] = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    float: "a decimal number",
    list: "a list",
    dict: "a table",
}


class Fields:
    """The TOML table `values` at `location`. Raises LessonError unless its keys are among `known_names`."""

    def __init__(self, values: object, location: str, known_names: Collection[str]) -> None:
        """Check that `values` is a TOML table whose keys are all in `known_names`, and store it."""
        with locate_errors(location):
            self.values: Mapping[str, Any] = check_type(values, dict)
            for name in self.values:
                if name in HIDING_FIELDS and name not in known_names:
                    raise InputError(
                        f"“{name}” applies to the whole lesson. Move it below the line “version”."
                    )
                if name not in known_names:
                    raise InputError(describe_unknown_name(name, "field", known_names))
        self.location = location

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def locate_errors(self, name: str) -> AbstractContextManager[None]:
        """Return a context manager that attributes input errors to the field `name`."""
        return locate_errors(f"{self.location}, {name}")

    def get_optional(self, name: str, *types: type, default: Any = None) -> Any:
        """Return the field `name`, which must have one of `types`, or `default` if it is absent."""
        with self.locate_errors(name):
            return check_type(self.values[name], *types) if name in self else default

    def get_required(self, name: str, *types: type) -> Any:
        """Return the field `name`, which must have one of `types`, and must not be absent or empty."""
        value = self.get_optional(name, *types)
        with self.locate_errors(name):
            if value is None or value == [] or (isinstance(value, str) and not value.strip()):
                raise InputError("This field is required, and cannot be empty.")
        return value

    def parse_optional[T](self, name: str, parse: Callable[[str], T]) -> T | None:
        """Return the text field `name` as converted by `parse`, or None if it is absent."""
        with self.locate_errors(name):
            return parse(self.get_required(name, str).strip()) if name in self else None


def check_type(value: object, *types: type) -> Any:
    """Return `value`. Raises InputError unless its exact type is one of `types`, so that true is not a number."""
    if type(value) not in types:
        raise InputError(f"Expected {' or '.join(TYPE_DESCRIPTIONS[expected] for expected in types)}.")
    return value
