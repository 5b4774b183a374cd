"""Which settings apply. The sidebar shows a control for exactly these, and the others are reset."""

from dataclasses import replace
from typing import Any

from gd_app.datasets.sources import SURFACE
from gd_app.settings.schema import Settings
from gd_core import LOSSES, OPTIMIZERS
from gd_core.arrays import Array
from gd_core.formula import list_names, parse_formula

CONDITIONAL_SETTINGS = ("loss_scale", "beta", "beta2", "w_range", "b_range")


def is_applicable(name: str, settings: Settings) -> bool:
    """Return whether the loss, optimizer and model in `settings` use the setting `name`."""
    match name:
        case "loss_scale":
            return bool(settings.loss and LOSSES[settings.loss].default_scale)
        case "beta" | "beta2":
            return hasattr(OPTIMIZERS[settings.optimizer or "gd"], name)
        case "w_range" | "b_range" if settings.data != SURFACE:
            if settings.formula:
                return name.removesuffix("_range") in list_names(parse_formula(settings.formula).right)
            return settings.model != "network"
    return True


def has_two_values(y: Array) -> bool:
    """Return whether the log loss applies to `y`, however its two classes are coded."""
    low, high = y.min(), y.max()
    return bool(low < high and ((y == low) | (y == high)).all())


def reset_inapplicable(settings: Settings) -> Settings:
    """Return `settings` with the default for every setting that has no control."""
    changes: dict[str, Any] = {
        name: None for name in CONDITIONAL_SETTINGS if not is_applicable(name, settings)
    }
    if settings.optimizer == "rmsprop" and settings.beta is None:
        changes["beta"] = settings.beta2  # RMSProp accepts its one decay rate under either name
    return replace(settings, **changes)
