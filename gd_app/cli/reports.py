"""The JSON and text reports of `descent-lab fit`, in the file's units."""

from collections.abc import Iterator
from typing import Any

from gd_app.cli.estimates import RequestedEstimates, iter_inverse_lines
from gd_app.formatting import descriptions
from gd_app.formatting.units import Quantity, format_count, format_number
from gd_app.session.lab_report import is_reportable
from gd_app.tables import ParsedTable
from gd_core import Estimate, Fit, Run, Valley, overfitting
from gd_core.lowlevel import format_parameter_table, get_parameter_remarks, get_scores

type Report = dict[str, Any]


def build_fit_report(
    fit: Fit, data: ParsedTable, prediction_inputs: list[list[float]], include_held_out: bool
) -> Report:
    """Return the JSON report of `fit`, with a prediction for each row of `prediction_inputs`.

    The held-out score needs a second fit, so it is computed only if `include_held_out` is true.
    """

    def summarize(solution: Run | Valley) -> Report:
        """Return the JSON fields of a run or a local minimum: its weights, intercept and loss."""
        return {"weights": solution.weights.tolist(), "intercept": solution.intercept, "loss": solution.loss}

    def predict_row(x: list[float]) -> Report:
        """Return the JSON fields of the prediction at `x`: its value, 95% interval and extrapolation flag."""
        y = low = high = None
        if fit.defined([x])[0]:
            y, interval = float(fit.predict([x])[0]), fit.interval([x])
            low, high = (float(end[0]) for end in interval) if interval else (None, None)
        return {"x": x, "y": y, "low": low, "high": high, "extrapolated": bool(fit.extrapolated([x])[0])}

    has_result = fit.status != "diverged"
    held_out = overfitting.compute_holdout_score(fit) if has_result and include_held_out else None
    return summarize(fit.best) | {
        "parameters": fit.parameters,
        "origins": fit.origins,
        "standard_errors": fit.standard_errors,
        "status": fit.status,
        "steps": fit.steps,
        "rows_used": len(data.y),
        "r_squared": fit.errors.r_squared if has_result else None,
        "rmse": fit.errors.rmse if has_result else None,
        "accuracy": fit.accuracy if has_result else None,
        "held_out": held_out and held_out._asdict(),
        "valleys": [summarize(valley) | {"starts": valley.starts} for valley in fit.valleys],
        "predictions": [predict_row(x) for x in prediction_inputs] if has_result else [],
        "notes": [*list_info_messages(fit, data), *list_warnings(fit, data)],
        "diagnostics": [diagnostic.to_dict() for diagnostic in fit.diagnostics],
    }


def list_info_messages(fit: Fit, data: ParsedTable) -> list[str]:
    """Return the informational messages about how `data` was read and which defaults `fit` chose."""
    return [*data.info_messages, *fit.choices]


def list_warnings(fit: Fit, data: ParsedTable) -> list[str]:
    """Return the warnings about `data`, its unused columns and `fit`."""
    fit_warnings = [note for note in descriptions.list_fit_warnings(fit) if note not in fit.choices]
    return [*data.warnings, *descriptions.describe_unused_columns(data, fit.problem), *fit_warnings]


def format_fit_report(fit: Fit, data: ParsedTable, report: Report, requested: RequestedEstimates) -> str:
    """Return the text report, with warnings last, where they are noticed.

    An automatic fit leads with its equation, parameter table and predictions. Any other leads with the descent.
    """
    x, y = [Quantity(column) for column in data.x_columns], Quantity(data.y_column)
    messages = [f"({' '.join(list_info_messages(fit, data))})"] if list_info_messages(fit, data) else []
    descent = f"{y.name} from {format_count(len(data.y), 'row')}: {fit.status}. {descriptions.describe_method(fit)}."
    predictions = [
        *(_format_prediction_line(fit, x, y, prediction) for prediction in report["predictions"]),
        *iter_inverse_lines(fit, requested.inverses, x[0], y),
    ]
    notes = [*list_warnings(fit, data), descriptions.describe_random_start(fit)]
    warnings = [f"Note: {note}" for note in notes if note]
    if is_reportable(fit):
        paragraphs = [
            [fit.equation],
            format_parameter_table(fit.estimates | requested.derived, get_parameter_remarks(fit)),
            predictions,
            [descent, *_iter_result_lines(fit, {}), *_iter_valley_lines(fit), *messages, *warnings],
        ]
    else:
        estimates = dict(fit.estimates)
        if fit.problem.space.coefficient_count and next(iter(estimates)) == "w":
            estimates = {f"w for {x[0].name}": estimates.pop("w")} | estimates
        results = _iter_result_lines(fit, estimates | requested.derived) if fit.status != "diverged" else ()
        paragraphs = [[*messages, descent, *results, *_iter_valley_lines(fit), *predictions, *warnings]]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines).replace("−", "-")


def _iter_result_lines(fit: Fit, estimates: dict[str, Estimate]) -> Iterator[str]:
    """Yield a line for each of `estimates`, by name, and then the scores and any confusion matrix of `fit`."""
    remarks = get_parameter_remarks(fit)
    rows = [
        (name, value, remarks.get(name, "") if error is None else f"standard error {error:.6g}")
        for name, (value, error, _, _) in estimates.items()
    ]
    rows += [(name, value, "") for name, value in ({"loss": fit.loss} | get_scores(fit)).items()]
    if test := fit.chi_squared:
        degrees = format_count(test.degrees_of_freedom, "degree")
        rows.append(("χ²", test.value, f"{degrees} of freedom, p = {test.p_value:.3g}"))
    width = max(len(name) for name, _, _ in rows)
    for name, value, comment in rows:
        yield f"  {name:<{width}}  {value:<17.10g} {comment}".rstrip()
    if fit.confusion is not None:
        no, yes = fit.outcomes
        for outcome, (no_count, yes_count) in zip(fit.outcomes, fit.confusion.tolist(), strict=True):
            yield f"  Of the rows with {outcome}, it predicts {no} for {no_count:,} and {yes} for {yes_count:,}."


def _iter_valley_lines(fit: Fit) -> Iterator[str]:
    """Yield a line for each local minimum of `fit`, if it has several."""
    for i, valley in enumerate(fit.valleys if len(fit.valleys) > 1 else ()):
        location = (
            f"{descriptions.format_parameters(valley.runs[0], 6)}, loss {format_number(valley.loss, 6)}"
        )
        yield f"Valley {descriptions.get_valley_name(i)}: {location}, {format_count(valley.starts, 'start')}"


def _format_prediction_line(fit: Fit, x: list[Quantity], y: Quantity, prediction: Report) -> str:
    """Return the line for one `prediction` of the JSON report: its inputs, and then its value."""
    inputs_text = ", ".join(q.format_input(value) for q, value in zip(x, prediction["x"], strict=True))
    return f"At {inputs_text}: {_format_prediction(fit, y.to_predicted_quantity(fit.problem), prediction)}"


def _format_prediction(fit: Fit, y: Quantity, prediction: Report) -> str:
    """Format one `prediction` of the JSON report, with its interval, in the units of `y`."""
    if prediction["y"] is None:
        return "no prediction, as this is outside the formula's domain"

    def format_y(value: float) -> str:
        """Format `value` as a plain probability, or else in the target's unit."""
        return f"{value:.6g}" if y.is_probability else y.format_rounded(value, 7)

    text = f"{y.name} {format_y(prediction['y'])}" if y.is_probability else format_y(prediction["y"])
    if prediction["low"] is not None:
        text += (
            f" ({descriptions.get_interval_label(fit.problem)} {format_y(prediction['low'])} to "
            f"{format_y(prediction['high'])})"
        )
    return f"{text}, outside the data" if prediction["extrapolated"] else text
