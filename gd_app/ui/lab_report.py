"""The Prediction page's parameter table and inverse prediction."""

import streamlit as st

from gd_app.formatting import descriptions, estimates
from gd_app.formatting.units import Quantity
from gd_app.session.results import SessionResults
from gd_app.ui import state, text, widgets
from gd_core import InputError


def render_parameter_table(results: SessionResults) -> None:
    """Render the parameters and derived quantities, with their standard errors and confidence intervals."""
    fit = results.fit
    results.lab_report.prepare_intervals()
    try:
        derived = results.lab_report.derived
    except InputError as error:  # the entry came from a link, or the fit has changed since it was typed
        derived = {}
        text.render_callout(f"No quantity was derived. {error}")
    text.render_table(*estimates.build_parameter_grid(fit, derived, results.data.y))
    text.render_caption(
        estimates.describe_error_basis(fit) or descriptions.NO_INTERVALS_MESSAGE,
        estimates.describe_equation_symbols(fit, results.data.x, results.data.y),
    )


def render_inverse_prediction(results: SessionResults) -> None:
    """Render an input for measured values of y, and the x that gives each. The fit must have an inverse."""
    fit, (x,), y = results.fit, results.data.x, results.data.y.to_predicted_quantity(results.problem)
    render_inverse_input(results, y)
    if inverses := results.lab_report.inverses:
        text.render_table(*estimates.build_inverse_grid(fit, inverses, x, y))
        if note := estimates.describe_inverse_basis(fit):
            text.render_caption(note)


def render_inverse_input(results: SessionResults, y: Quantity) -> None:
    """Render an input for measured values of `y`, at which to find the only input."""
    (x,) = results.data.x

    def set_values(entry: str) -> None:
        """Parse the semicolon-separated values of y in `entry`, and store them as the `inverse` setting."""
        state.update_settings(inverse=tuple(y.parse_text(part) for part in entry.split(";") if part.strip()))

    st.text_input(
        f"Find {text.format_code_span(x.name)} where {text.format_code_span(y.name)} is",
        placeholder="a measured value, or several with ; between", autocomplete="off",
        **widgets.bind_text_input("inverse", "; ".join(map(y.format_input, results.settings.inverse)), set_values),
    )  # fmt: skip
