"""The "Why standardize" tab, which compares descent on raw and on standardized inputs."""

import streamlit as st

from gd_app.formatting.descriptions import name_standardized_quantity
from gd_app.formatting.units import format_count, format_number
from gd_app.player import builders, captions
from gd_app.session.results import SessionResults
from gd_app.session.view import RunSeries
from gd_app.ui import charts, frame, lesson, text
from gd_core import Fit


def render_tab(results: SessionResults) -> None:
    """Render the contour maps and paths of the raw and the standardized fit side by side."""
    (raw_fit, standardized_fit), is_hidden = (
        results.studies.standardization_fits,
        lesson.should_hide_results("descent"),
    )
    subject = name_standardized_quantity(standardized_fit.problem)
    frame.render_summary(
        "descent",
        f"On raw {subject}, descent {describe_convergence(raw_fit)}; on standardized {subject}, it "
        f"{describe_convergence(standardized_fit)}.",
        "The start and the answer are the same."
        if raw_fit.valleys and standardized_fit.valleys and results.problem.is_convex
        else "The start is the same.",
    )
    for column, name, fit in zip(
        st.columns(2, gap="medium"),
        (f"Raw {subject}", f"Standardized {subject}"),
        (raw_fit, standardized_fit),
        strict=True,
    ):
        with column:
            details = f"condition number {format_number(fit.problem.condition, 3)}, rate {fit.config.rate:g}"
            text.render_caption(name if is_hidden else f"{name}: {details}.")
            entry = RunSeries.from_fit(name, 0, fit)._replace(has_user_start=bool(results.options.start))
            alt = f"{name}: the contour map and the path"
            entries = [entry._replace(last_step=0) if is_hidden else entry]
            charts.render_player(
                f"standardize-{fit is standardized_fit}",
                builders.build_close_up_spec(results, alt, fit, entries, true_shape=fit is standardized_fit),
            )
    if not is_hidden:
        definition = (
            "Standardizing (feature scaling) subtracts the mean of x and divides by its standard deviation."
            if subject == "x"
            else "For this model, standardizing leaves x as it is, and divides each parameter by a unit of its own."
        )
        st.markdown(
            f"{definition} The condition number "
            "says how many times more the valley curves across than along. The steep direction limits the "
            "learning rate, and the shallow one sets the progress, so plain descent needs steps in proportion to it. "
            + captions.describe_sampling(results, "This comparison")
        )


def describe_convergence(fit: Fit) -> str:
    """Return a predicate that gives the steps `fit` needed to converge, or else its final status."""
    if fit.steps_needed is None:
        return f"is {fit.status} after {format_count(fit.steps, 'step')}"
    return f"needs {format_count(fit.steps_needed, 'step')}"
