"""Step 5: the Prediction page, which predicts with the model that has the lowest loss."""

from collections.abc import Iterator

import streamlit as st

from gd_app.figures.fits import FitPlot
from gd_app.figures.lab_report import build_session_figure
from gd_app.formatting import descriptions, estimates
from gd_app.formatting.units import format_number, format_percent
from gd_app.player import captions
from gd_app.session.lab_report import is_reportable
from gd_app.ui import (
    batch_prediction,
    charts,
    constraints,
    figure_editor,
    frame,
    group_report,
    lab_report,
    lesson,
    prediction,
    quality,
    shapes,
    state,
    text,
)
from gd_core import Estimate
from gd_core.lowlevel import SEPARATED

MAX_VISIBLE_INPUTS = 6  # more inputs scroll
TABS = {
    "compare": ("Compare", prediction.render_comparison_tab),
    "quality": ("How good is the fit?", quality.render_tab),
    "file": ("Predict a whole file", batch_prediction.render_tab),
}

results = state.get_results()
heading = frame.render_heading("Prediction")


def iter_prediction_metrics() -> Iterator[tuple[str, str, str]]:
    """Yield (label, value, caption) for each metric shown beside the prediction plot."""
    row = [results.prediction_request.input_values]
    if interval := fit.interval(row):
        low, high = (float(limit[0]) for limit in interval)
        yield (
            descriptions.get_interval_label(results.problem).capitalize(),
            estimates.format_column_estimate(Estimate(fit.predict(row)[0], None, low, high), y)[1]
            if has_report and not (y.is_probability or y.column.prefix)
            else f"{y.format_rounded(low)} to {y.format_rounded(high)}",
            "",
        )
    if (probability := fit.chance_below(row)) is not None and results.prediction_request.can_cross_zero:
        yield prediction.get_below_zero_label(y), format_percent(probability[0]), ""
    if results.converged_alternative:
        converged = prediction.format_predictions(results, results.converged_alternative, row)
        agreement = (
            ", but agrees to the digits shown"
            if converged == prediction.format_predictions(results, fit, row)
            else ""
        )
        yield "The converged answer", converged[0], f"This run is {fit.status}{agreement}."
    for i, valley in enumerate(fit.valleys[1:4], 1):
        yield (
            f"Valley {descriptions.get_valley_name(i)} predicts",
            prediction.format_predictions(results, fit, row, valley.runs[0])[0],
            "",
        )
    if fit.break_even is not None and not (x[0].is_nonnegative and fit.break_even < 0):
        if y.is_probability:
            yield "A probability of 50% at", x[0].format_rounded(fit.break_even), ""
        elif results.prediction_request.can_cross_zero:
            yield "Break-even" if y.is_profit else "Crosses zero at", x[0].format_rounded(fit.break_even), ""
    if fit.period:
        yield (
            "One cycle",
            format_number(fit.period),
            "days" if x[0].column.is_date else f"in units of {x[0].name}",
        )


def describe_prediction(value: str, is_defined: bool) -> str:
    """Return a sentence with the inputs and their formatted prediction `value`, unless it is undefined."""
    target_label = y.name[0].lower() + y.name[1:] if y.is_probability else f"predicted {y.name}"
    outcome = (
        f"the {target_label} is {value}"
        if is_defined
        else "there is no prediction: it is outside the formula's domain"
    )
    input_description = ", ".join(
        quantity.format_rounded(input_value)
        if quantity.column.suffix
        else f"{quantity.name} {quantity.format_rounded(input_value)}"
        for quantity, input_value in zip(
            x[:MAX_VISIBLE_INPUTS], results.prediction_request.input_values, strict=False
        )
    )
    return f"For {input_description}{', …' if len(x) > MAX_VISIBLE_INPUTS else ''}, {outcome}."


def render_prediction() -> None:
    """Render the result, its warnings, inputs and plot, and the detail tabs."""
    (value,) = prediction.format_predictions(results, fit, results.prediction_request.input_values)
    is_defined = fit.defined([results.prediction_request.input_values])[0]
    headline = sentence = describe_prediction(value, is_defined)
    details = [] if fit.status == "converged" else list(descriptions.describe_termination(fit))
    if leads_with_equation:
        headline, details = (
            estimates.format_equation(fit),
            [estimates.describe_goodness_of_fit(fit), *details],
        )
    frame.render_summary("prediction", headline, " ".join(details), fit)
    with st.container():
        shapes.render_model_suggestion(results)
        for caution in fit.cautions:
            if (
                caution not in (*results.problem.notes, fit.residual_diagnostics.warning)
                and fit.best.termination != SEPARATED
            ):
                text.render_callout(caution)
    # An experiment on goodness of fit shows that tab first.
    first, second = st.container(), st.container()
    prediction_container, tabs_container = (
        (second, first)
        if results.settings.example and results.settings.detail == "quality"
        else (first, second)
    )
    input_column, plot_column = prediction_container.columns([5, 6] if has_report else [2, 5], gap="medium")
    with (
        input_column,
        st.container(key="report" if has_report else None, gap="xsmall" if has_report else "small"),
    ):
        if has_report:
            lab_report.render_parameter_table(results)
            if fit.has_inverse:
                lab_report.render_inverse_prediction(results)
        with st.container(
            height=MAX_VISIBLE_INPUTS * 70 if len(x) > MAX_VISIBLE_INPUTS else "content",
            border=False,
            gap="xsmall",
        ):
            prediction.render_inputs(results)
        if len(x) > MAX_VISIBLE_INPUTS:
            text.render_caption(f"There are {len(x)} inputs: scroll for the rest.")
        if fit.extrapolated([results.prediction_request.input_values])[0]:
            text.render_callout("This is outside the range of the data, where the model is a guess.")
        if results.data.is_ambiguous:
            text.render_callout("The columns are a guess. Choose yours on the Data page.", "note")
        if leads_with_equation:
            text.render_lead(sentence)
        if is_defined:
            value_metrics = (
                [] if leads_with_equation else [(prediction.format_prediction_label(y), value, "")]
            )
            text.render_metrics(*value_metrics, *iter_prediction_metrics())
        text.render_caption(
            ""
            if has_report
            else estimates.describe_line_prediction(fit, x, y, results.prediction_request.input_values),
            captions.describe_advanced_settings(results.settings),
            *descriptions.describe_unused_columns(results.data.dataset, results.problem),
        )
    with plot_column:
        figure = build_session_figure(results)
        charts.render_figures("prediction", "The prediction on the fitted model", {"fit": figure})

    with tabs_container:
        frame.render_tabs(
            "detail",
            {
                name: tab
                for name, tab in TABS.items()
                if name != "compare" or (len(x) == 1 and not x[0].column.categories)
            },
        )


is_hidden = lesson.should_hide_results("prediction")
if is_hidden or not (results.settings.group and group_report.try_render_page(results, heading)):
    fit, x, y = results.fit, results.data.x, results.data.y.to_predicted_quantity(results.problem)
    has_report = results.lab_report.is_enabled
    leads_with_equation = has_report and is_reportable(fit)
    if is_hidden:
        frame.render_summary("prediction", "", "")
        charts.render_figures(
            "rows",
            "The data, without the model",
            {"fit": FitPlot(results.problem, x, results.data.y).build_figure([])},
        )
    elif fit.status == "diverged":
        if has_report:
            with heading:
                constraints.render_parameter_panel(results)
        frame.render_summary(
            "", "No prediction: the descent diverged.", descriptions.describe_termination(fit)[1], fit
        )
    else:
        if has_report:
            with heading, st.container(horizontal=True, width="content"):
                constraints.render_parameter_panel(results)
                figure_editor.render_figure_panel(results)
        render_prediction()
