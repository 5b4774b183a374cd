"""The names that courses and other libraries use for the options of a fit, and for their values."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from gd_core.validation import InputError

OPTION_ALIASES = {"learning_rate": "rate", "lr": "rate", "iterations": "steps", "batch_size": "batch"}
VALUE_ALIASES = {
    "loss": {"mae": "absolute", "cross-entropy": "log", "log-loss": "log"},
    "optimizer": {"sgd": "gd"},
}


def list_option_aliases(name: str) -> list[str]:
    """Return the other names of the option `name`."""
    return [alias for alias, target in OPTION_ALIASES.items() if target == name]


def resolve_value_aliases(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the changes to `values`, the fields of an `Options`, that replace each alias with what it means.

    As in textbooks, "sgd" takes one random row per step, unless `batch` is set. As in PyTorch and Keras, it
    becomes momentum if `beta` is set.
    """
    changes: dict[str, Any] = {
        name: aliases[value]
        for name, aliases in VALUE_ALIASES.items()
        if isinstance(value := values[name], str) and value in aliases
    }
    if "optimizer" in changes and values["optimizer"] == "sgd":
        changes["batch"] = 1 if values["batch"] is None else values["batch"]
        if values["beta"] is not None:
            changes["optimizer"] = "momentum"
    return changes


def accept_option_aliases[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to accept the keywords in `OPTION_ALIASES`. Both names at once raise InputError."""

    @wraps(function)
    def call_with_option_names(*args: P.args, **keywords: P.kwargs) -> R:
        """Call `function` with each alias keyword, such as `lr`, renamed to its option."""
        for alias, name in OPTION_ALIASES.items():
            if alias in keywords:
                if keywords.get(name) is not None:
                    raise InputError(f"{alias} is another name for {name}. Give only one of them.")
                keywords[name] = keywords.pop(alias)
        return function(*args, **keywords)

    return call_with_option_names
