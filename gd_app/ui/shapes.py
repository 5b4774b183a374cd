"""Model selection controls for the Model and Prediction pages."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gd_app.datasets.preparation import to_core_dataset
from gd_app.formatting.units import format_number
from gd_app.session.applicability import has_two_values
from gd_app.session.results import SessionResults
from gd_app.settings.schema import MAX_HIDDEN_UNITS
from gd_app.ui import state, text, widgets
from gd_core import MODELS
from gd_core.analysis import MAX_ROW_COUNT, SHAPES
from gd_core.formula import convert_to_positional, list_placeholders, parse_formula, select_columns
from gd_core.lowlevel import MAX_DEGREE

FORMULA_HELP = (
    "Write x, or a column's name, for an input. Every other name is a parameter, and needs no starting value. "
    "There are + − * / ^, pi, exp, log, sqrt, sin, cos, tan, tanh, arctan, abs, sigmoid, erf, min, max and "
    "more. where(x < k, a, b) is a if the comparison holds, and otherwise b. "
    "To fit in logs, begin with log(y) =."
)


def get_model_choices(results: SessionResults) -> dict[str, tuple[str, dict[str, Any]]]:
    """Map the name of each model that applies to the dataset to its label and the settings that select it."""
    data = results.data.dataset
    models = {name: (model.label, {"model": name}) for name, model in MODELS.items()}
    if to_core_dataset(data).is_binary:
        return {name: models[name] for name in ("logistic", "network", "line")}
    logistic = models.pop("logistic")
    choices: dict[str, tuple[str, dict[str, Any]]] = {"line": (models.pop("line")[0], {})}
    if has_two_values(data.y):
        choices["logistic"] = logistic
    choices["polynomial"] = "Polynomial", {"degree": max(results.settings.degree, 3)}
    if len(results.data.x) == 1 and not to_core_dataset(data).categories:
        formulas = {name: shape for name, shape in SHAPES.items() if name not in MODELS}
        choices |= {
            name: (shape.label, {"formula": shape.build_formula(data.x[:, 0])})
            for name, shape in formulas.items()
        }
    numeric_positions = [i + 1 for i, quantity in enumerate(results.data.x) if not quantity.column.categories]
    linear_terms = (
        "a*x" if len(results.data.x) == 1 else " + ".join(f"a{i}*x{i}" for i in numeric_positions[:19])
    )
    return (
        choices
        | models
        | ({"own": ("Your own formula", {"formula": f"{linear_terms} + b"})} if numeric_positions else {})
    )


def select_model(results: SessionResults, name: str) -> None:
    """Switch to the model `name`. The penalty is reset, since it was chosen for the old model's parameters."""
    state.change_model(penalty=None, **get_model_choices(results)[name][1])


def render_model_controls(results: SessionResults, row: DeltaGenerator) -> None:
    """Render the model selector and size input in `row`, and the formula input and ranking below it."""
    options, choices = results.options, get_model_choices(results)
    by_formula = {changes.get("formula"): name for name, (_, changes) in choices.items()}
    selected = by_formula.get(options.formula, "own") if options.formula else options.model_name
    selected = (
        "polynomial" if selected == "line" and options.degree > 1 and "polynomial" in choices else selected
    )
    labels = {name: label for name, (label, _) in choices.items()}
    if selected not in labels:  # from a link
        labels[selected] = MODELS[selected].label if selected in MODELS else "Your own formula"
    has_numeric_input = not all(quantity.column.categories for quantity in results.data.x)
    with row:
        widget_kwargs = widgets.bind_widget(
            f"shape-{widgets.hash_labels(*labels)}", selected, lambda name: select_model(results, name)
        )
        st.selectbox(
            "Shape",
            labels,
            format_func=labels.__getitem__,
            label_visibility="collapsed",
            width=210,
            **widget_kwargs,
        )
        if selected == "network":
            _render_size_input("units", "Hidden units", options.units, MAX_HIDDEN_UNITS)
        elif (selected == "logistic" and has_numeric_input) or options.degree > 1:
            _render_size_input("degree", "Degree", options.degree, MAX_DEGREE)
        if "power" in choices:
            st.toggle("Which shape fits?", **widgets.bind_widget("shapes", results.settings.shapes))
    with st.container():
        if options.formula:
            _render_formula_input(results, options.formula)
    with st.container():
        if results.settings.shapes and "power" in choices:
            _render_model_ranking(results, selected)


def _render_size_input(name: str, label: str, value: int, maximum: int) -> None:
    """Render an integer input, from 1 to `maximum`, for the model setting `name`."""

    def set_size(size: int) -> None:
        """Set the hidden units or the degree to `size`, and keep the kind of model."""
        options = state.get_results().options
        state.change_model(**{"model": options.model, "degree": options.degree, name: size})

    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.markdown(label, width="content")
        widget_kwargs = widgets.bind_widget(name, value, set_size, limits=(1, maximum))
        st.number_input(label, label_visibility="collapsed", width=130, **widget_kwargs)


def _render_formula_input(results: SessionResults, formula: str) -> None:
    """Render the formula input.

    A URL must not contain a file's column names, so the setting stores x, x1, x2… and y instead.
    """
    columns = [quantity.name for quantity in results.data.x]
    st.text_input(
        "Formula",
        help=FORMULA_HELP,
        autocomplete="off",
        **widgets.bind_text_input("formula", formula, lambda entry: set_formula(results, entry.strip())),
    )
    if len(columns) > 1:
        pairs = zip(list_placeholders(len(columns)), columns[:12], strict=False)
        text.render_caption(", ".join(f"{placeholder} is {name}" for placeholder, name in pairs) + ".")


def set_formula(results: SessionResults, entry: str) -> None:
    """Switch to the formula `entry`, or to the line if it is empty. Each column that it names becomes an input."""
    if not entry:
        state.change_model(formula=None)
        return
    formula, data = parse_formula(entry), results.data
    available, selected = data.table.selectable_columns, [quantity.name for quantity in data.x]
    unreserved = [name for i, name in enumerate(available, 1) if i not in results.settings.reserved_positions]
    x_names, _ = select_columns(formula, unreserved, selected, data.y.name)
    changes: dict[str, Any] = {}
    if added := x_names[len(selected) :]:
        x_positions, y_position = data.columns
        x_positions += tuple(available.index(name) + 1 for name in added)
        changes = state.INPUT_DEPENDENT_DEFAULTS | {"x": x_positions, "y": y_position}
    state.change_model(formula=convert_to_positional(formula, x_names, data.y.name), **changes)


def _render_model_ranking(results: SessionResults, selected: str) -> None:
    """Render one button per candidate model, ordered by validation RMSE, with `selected` highlighted."""
    y = results.data.y
    text.render_caption(
        "Each shape's typical error (RMSE) on rows that it was not fitted to, the best first. Click one to take it.",
        "" if results.problem.dataset.row_weights is None else "The rows are weighted as in the fit.",
        f"It uses a sample of {MAX_ROW_COUNT:,} rows." if len(results.data.dataset.y) > MAX_ROW_COUNT else "",
        "Shapes that do not apply, or add nothing to a simpler one, are left out."
        if len(results.model_selection.ranked_shapes) < len(SHAPES)
        else "",
    )
    with st.container(horizontal=True, gap="xsmall"):
        for shape in results.model_selection.ranked_shapes:
            rmse = float(f"{shape.rmse:.4g}")  # the ranking treats a difference in later digits as a tie
            error = f"{format_number(rmse)} days" if y.column.is_date else y.format_rounded(rmse, 4)
            st.button(
                f"{SHAPES[shape.name].label} {text.format_code_span(error)}", key=f"take-{shape.name}",
                type="primary" if shape.name == selected else "secondary", on_click=select_model,
                args=(results, shape.name),
            )  # fmt: skip


def render_model_suggestion(results: SessionResults) -> None:
    """Warn if the residuals show a pattern, and suggest the model with the best held-out likelihood."""
    if not results.fit.residual_diagnostics.warning:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.render_callout(results.fit.residual_diagnostics.warning)
        if "power" in get_model_choices(results) and (better_name := results.model_selection.better_shape):
            label = SHAPES[better_name].label
            st.button(
                f"Use a shape that does: {label}",
                type="primary",
                on_click=select_model,
                args=(results, better_name),
            )
