"""The Prediction page's tab on goodness of fit."""

from collections.abc import Iterable, Iterator

import streamlit as st

from gd_app.figures import curves
from gd_app.figures.fits import FitPlot
from gd_app.formatting import descriptions, estimates
from gd_app.formatting.units import format_number
from gd_app.session.model_selection import VALIDATION_CURVES
from gd_app.session.results import SessionResults
from gd_app.ui import charts, state, text, widgets
from gd_core import InputError, overfitting


def render_tab(results: SessionResults) -> None:
    """Render the metrics, confusion matrix and parameter table beside a diagnostic plot."""
    fit = results.fit
    plot_column, metrics_column = st.columns(2, gap="medium")
    with metrics_column:
        text.render_metrics(*iter_metrics(results))
        if fit.confusion is not None:
            counts = [[f"{count:,}" for count in row] for row in fit.confusion.tolist()]
            rows = [[f"Really {outcome}", *row] for outcome, row in zip(fit.outcomes, counts, strict=True)]
            text.render_table(["", *(f"Predicted {outcome}" for outcome in fit.outcomes)], rows)
        render_parameter_table(results)
    with plot_column:
        render_diagnostic_plot(results)


def iter_metrics(results: SessionResults) -> Iterator[tuple[str, str, str]]:
    """Yield (label, value, caption) for each training and held-out metric."""
    fit, y, held_out = results.fit, results.data.y, results.model_selection.held_out_score
    fold_count = held_out.fold_count if held_out else 1
    held_out_label = "Held-out"
    held_out_caption = (
        f"on a random {fold_count / overfitting.HOLDOUT_DIVISOR:.0%} of the rows, each left out of a refit"
    )
    if fold_count == overfitting.HOLDOUT_DIVISOR:
        held_out_label, held_out_caption = "Cross-validated", f"each row left out of one of {fold_count} fits"
    if fit.accuracy is not None:
        yield "Accuracy", f"{fit.accuracy:.1%}", "on the rows that were fitted"
        if held_out and held_out.accuracy is not None:
            yield f"{held_out_label} accuracy", f"{held_out.accuracy:.1%}", held_out_caption
        return
    format_error = (lambda days: f"{format_number(days)} days") if y.column.is_date else y.format_rounded
    r_squared = fit.errors.r_squared
    yield "R²", "none" if r_squared is None else f"{r_squared:.4f}", "share of the variance explained"
    yield "RMSE", format_error(fit.errors.rmse), "root mean squared error, on the rows that were fitted"
    if held_out:
        yield f"{held_out_label} RMSE", format_error(held_out.rmse), held_out_caption


def render_parameter_table(results: SessionResults) -> None:
    """Render the fitted parameters, with standard errors and the least-squares solution where they apply."""
    fit = results.fit
    values_by_heading: dict[str, Iterable[float | None]] = {"Descent": fit.parameters.values()}
    if fit.standard_errors:
        values_by_heading["Standard error"] = fit.standard_errors.values()
    if results.problem.has_linear_predictor and not (
        results.problem.is_binary or fit.problem.space.is_constrained
    ):
        values_by_heading["Least squares"] = fit.least_squares.values
    columns = {"": list(fit.parameters)}
    for name, values in values_by_heading.items():
        columns[name] = ["none" if value is None else format_number(value, 7) for value in values]
    text.render_table(list(columns), zip(*columns.values(), strict=True))
    x, y = results.data.x, results.data.y
    equation = f"The fitted model is {estimates.format_equation(fit)}.".replace("….", "…")
    text.render_caption(
        descriptions.describe_parameter_units(x, y, results.problem),
        f"{equation} {estimates.describe_equation_symbols(fit, x, y)}"
        if fit.problem.model.is_identifiable
        else "",
        f"{descriptions.describe_method(fit)}: {descriptions.describe_termination(fit)[0]}",
        "" if fit.has_intervals else descriptions.NO_INTERVALS_MESSAGE,
        *results.problem.notes,
        *fit.choices,
    )


def render_diagnostic_plot(results: SessionResults) -> None:
    """Render the plot selector, and either the residual plot or the selected validation curve."""
    labels = {"residuals": "Residuals"} | {name: f"By {name}" for name in VALIDATION_CURVES}
    if not results.problem.has_linear_predictor:
        del labels["degree"]
    selected = results.settings.curve if results.settings.curve in labels else "residuals"
    widget_kwargs = widgets.bind_widget(
        f"curve-{len(labels)}", selected, lambda name: state.update_settings(curve=name or selected)
    )
    st.segmented_control(
        "Plot", labels, format_func=labels.__getitem__, label_visibility="collapsed", **widget_kwargs
    )
    if selected == "residuals":
        figure = FitPlot(results.problem, results.data.x, results.data.y).build_residual_figure(results.fit)
        charts.render_figures("residuals", "The residual of each row", {"fit": figure}, "short")
        return
    title, compute_curve, axis_scale = VALIDATION_CURVES[selected]
    try:
        curve = results.model_selection.compute_validation_curve(compute_curve)
    except InputError as error:
        text.render_callout(str(error), "note")
        return
    alt = f"The loss on fitted and on held-out rows, by {selected}"
    charts.render_figures(
        "held-out", alt, {"curve": curves.build_validation_figure(curve, title, axis_scale)}, "short"
    )
    rows_phrase = (
        f"{overfitting.MAX_ROW_COUNT:,} sampled rows"
        if len(results.problem.y) > overfitting.MAX_ROW_COUNT
        else "the rows"
    )
    text.render_caption(
        f"A random fifth of {rows_phrase} is held out of these fits. The prediction itself uses every row."
    )
