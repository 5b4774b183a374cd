"""Components of the Prediction page."""

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from gd_app.datasets.sources import UPLOADED
from gd_app.formatting import descriptions
from gd_app.formatting.units import Quantity, format_percent
from gd_app.session.ranking import rank_inputs
from gd_app.session.results import SessionResults
from gd_app.ui import state, text, widgets
from gd_core import Fit, Run

FORMAT_HINTS = {"date": "YYYY-MM-DD", "day": "day and month", "time": "h:mm:ss"}


def render_inputs(results: SessionResults) -> None:
    """Render one widget per input column, for the values to predict at."""
    for i, (quantity, value) in enumerate(
        zip(results.data.x, results.prediction_request.input_values, strict=True)
    ):

        def set_input(new_value: float, i: int = i) -> None:
            """Set the value of input `i` at which to predict, and keep the others."""
            state.update_settings(
                predict=(
                    *results.prediction_request.input_values[:i],
                    float(new_value),
                    *results.prediction_request.input_values[i + 1 :],
                )
            )

        def parse_input(entry: str, i: int = i) -> None:
            """Parse `entry`, unless it is blank, in the units of input `i`, and predict at that value."""
            if entry.strip():
                set_input(results.data.x[i].parse_text(entry), i)

        is_bundled, categories = results.settings.data != UPLOADED, quantity.column.categories
        label = quantity.name if is_bundled else text.format_code_span(quantity.name)
        if categories:
            widget_kwargs = widgets.bind_widget(
                f"predict-{i}-{widgets.hash_labels(*categories)}", int(value), set_input
            )
            st.selectbox(label, range(len(categories)), format_func=categories.__getitem__, **widget_kwargs)
            continue
        hint = FORMAT_HINTS.get(
            quantity.column.kind, quantity.column.unit if is_bundled and quantity.column.suffix else ""
        )
        st.text_input(
            f"{label} ({hint})" if hint else label,
            autocomplete="off",
            **widgets.bind_text_input(f"predict-{i}", quantity.format_input(value), parse_input),
        )


def format_predictions(results: SessionResults, fit: Fit, x: ArrayLike, run: Run | None = None) -> list[str]:
    """Return the formatted prediction for each row of `x`, or "no value" outside the formula's domain.

    `run` selects the parameters; the default is the best run of `fit`.
    """
    y, rows = results.data.y.to_predicted_quantity(fit.problem), np.reshape(x, (-1, len(results.data.x)))
    return [
        y.format_rounded(fit.predict([row], run)[0]) if fit.defined([row], run)[0] else "no value"
        for row in rows
    ]


def format_prediction_label(y: Quantity) -> str:
    """Return the label for predicted values of `y`."""
    return y.name if y.is_probability else f"Predicted {y.name}"


def get_below_zero_label(y: Quantity) -> str:
    """Return the label for the probability that `y` is negative. It avoids "loss", which names the objective."""
    return "Probability of losing money" if y.is_profit else "Probability below zero"


def render_comparison_tab(results: SessionResults) -> None:
    """Render a table that ranks several values of the single input by their predictions."""
    fit, (x,), y = results.fit, results.data.x, results.data.y.to_predicted_quantity(results.problem)

    def set_entries(entries: list[str]) -> None:
        """Store `entries` as the values to compare. Raise TableError if one cannot be parsed."""
        for entry in entries:
            x.parse_named_value(entry)
        state.update_settings(compare=tuple(entries))

    entries = list(results.prediction_request.comparison_values)
    st.multiselect(
        "Compare with (type a value, or name: value)",
        list(dict.fromkeys([*results.source.default_comparisons, *entries])),
        accept_new_options=True, placeholder="Add one", **widgets.bind_widget("compare", entries, set_entries),
    )  # fmt: skip
    ranked = rank_inputs(fit, results.prediction_request)
    values = [entry.value for entry in ranked]
    predictions = format_predictions(results, fit, values)
    columns = {
        "Rank": [
            f"{entry.rank or '–'}. {entry.name}{', outside the data' * entry.is_extrapolated}"
            for entry in ranked
        ],
        x.name + " ": [x.format_rounded(value) for value in values],
        format_prediction_label(y): predictions,
    }
    probabilities = [entry.probability_below_zero for entry in ranked]
    if any(probability is not None for probability in probabilities):
        columns[get_below_zero_label(y)] = [
            "" if probability is None else format_percent(probability) for probability in probabilities
        ]
    if len(ranked) > 1 and ranked[0].rank and ranked[1].rank != 1:
        risk = (
            f", and its probability of losing money is {format_percent(probabilities[0])}"
            if y.is_profit and probabilities[0] is not None
            else ""
        )
        text.render_paragraph(
            f"{ranked[0].name or x.format_rounded(values[0])} ranks first.",
            f"It has the highest prediction, {predictions[0]}{risk}.",
        )
    if fit.has_intervals:
        intervals = [fit.interval(value) if fit.defined(value)[0] else None for value in values]
        interval_cells = [
            " to ".join(y.format_rounded(limit[0]) for limit in interval or ()) for interval in intervals
        ]
        columns[descriptions.get_interval_label(fit.problem).capitalize()] = interval_cells
    if results.converged_alternative:
        columns["Converged"] = format_predictions(results, results.converged_alternative, values)
    for i, valley in list(enumerate(fit.valleys))[1:]:
        columns[f"Valley {descriptions.get_valley_name(i)}"] = format_predictions(
            results, fit, values, valley.runs[0]
        )
    text.render_table(list(columns), zip(*columns.values(), strict=True), is_stackable=True)
