"""The panel that fixes and bounds parameters, and derives quantities from them."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from gd_app.session.results import SessionResults
from gd_app.settings.values import format_value, parse_float
from gd_app.ui import state, text, widgets

MAX_LISTED_PARAMETERS = 12
FIELD_LABELS = ("Fix {} at", "Lowest {}", "Highest {}")


def render_parameter_panel(results: SessionResults) -> None:
    """Render a popover with a fixed value and two bounds for each parameter, and the derived quantities."""
    popover = st.popover("Parameters", icon=":material/tune:", key="parameter-panel", on_change="rerun")
    if not popover.open:
        return
    names, settings = _list_constrainable_names(results), results.settings
    with popover, st.container(key="constraints", gap="xsmall"):
        for name in names:
            values = dict(settings.fixed).get(name), *dict(settings.bounds).get(name, (None, None))
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                for index, (label, value) in enumerate(zip(FIELD_LABELS, values, strict=True)):
                    with st.container(gap="xsmall"):
                        widget_kwargs = widgets.bind_text_input(
                            f"constraint-{index}-{widgets.hash_labels(name)}",
                            "" if value is None else format_value(value),
                            partial(_set_constraint, name, index),
                        )
                        st.text_input(
                            label.format(text.format_code_span(name)), placeholder="none" if index else "fitted",
                            autocomplete="off", **widget_kwargs,
                        )  # fmt: skip
        if len(names) < len(results.problem.space.names):
            text.render_caption(
                "To constrain the other parameters, type the model as a formula on the Model page."
            )
        st.text_input(
            "Derived quantities", placeholder=f"inverse = 1/{names[0]}" if names else None, autocomplete="off",
            help="Formulas of the parameters, such as half_life = log(2)/k. Put a semicolon between two.",
            **widgets.bind_text_input("derive", "; ".join(settings.derive), _set_derived_quantities),
        )  # fmt: skip


def _list_constrainable_names(results: SessionResults) -> list[str]:
    """Return the parameters that have inputs: those already constrained, and those that a link may name.

    A link must not hold column names, after which the coefficients of several features are named.
    """
    space, settings = results.problem.space, results.settings
    constrained = {name for name, _ in (*settings.fixed, *settings.bounds)}
    coefficient_names = set(space.names[: space.coefficient_count]) - {"w"}
    names = [name for name in space.names if name not in coefficient_names][:MAX_LISTED_PARAMETERS]
    return [name for name in space.names if name in names or name in constrained]


def _set_constraint(name: str, index: int, entry: str) -> None:
    """Set the field `FIELD_LABELS[index]` of the parameter `name` to the number in `entry`, or clear it if blank.

    Raises InputError, and changes nothing, if the model cannot be fitted under the new constraints.
    """
    settings = state.get_settings()
    fixed, bounds = dict(settings.fixed), dict(settings.bounds)
    values = [fixed.pop(name, None), *bounds.pop(name, (None, None))]
    values[index] = parse_float(entry.strip()) if entry.strip() else None
    value, low, high = values
    # Starts and slider values refer to the free parameters, and may violate the new bounds.
    changes: dict[str, Any] = {
        "fixed": tuple((fixed if value is None else fixed | {name: value}).items()),
        "bounds": tuple((bounds if low is high is None else bounds | {name: (low, high)}).items()),
        "hand": (),
        "axes": (),
    }
    _ = replace(state.get_results(), settings=replace(settings, **changes)).problem
    state.update_settings(**changes)


def _set_derived_quantities(entry: str) -> None:
    """Set the semicolon-separated derived quantities in `entry`. Raises InputError if one is invalid."""
    entries = tuple(part.strip() for part in entry.split(";") if part.strip())
    _ = replace(
        state.get_results(), settings=replace(state.get_settings(), derive=entries)
    ).lab_report.derived
    state.update_settings(derive=entries)
