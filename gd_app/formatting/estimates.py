"""Text for a fit's equation and estimates, rounded to the digits that their errors support."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gd_app.formatting.units import Quantity, count_constant_digits, format_count, format_number
from gd_core import Estimate, Fit, InversePrediction
from gd_core.formula import FormulaModel
from gd_core.lowlevel import get_parameter_remarks

ERROR_DIGITS = 2  # significant digits of a standard error
DEFAULT_DIGITS, MAX_DIGITS = 6, 12  # of a value with no error, and of one with a tiny error
MAX_EQUATION_LENGTH = 200  # characters
MAX_TABLE_ROWS = 100
UNDETERMINED_REASON_TEXTS = {"not-converged": "the fit has not converged", "flat-curve": "the curve is flat"}


class TextGrid(NamedTuple):
    """The header and the rows of a small table, as plain text."""

    header: list[str]
    rows: list[list[str]]


def format_to_error(value: float, error: float | None) -> str:
    """Format `value` to the decimal position of the second significant digit of `error`.

    Examples
    --------
    >>> format_to_error(1.950861, 0.0354), format_to_error(212684.2, 6947.2), format_to_error(2 / 3, None)
    ('1.951', '212,700', '0.666667')
    """
    if not error:
        return format_number(value, DEFAULT_DIGITS)
    decimals = ERROR_DIGITS - 1 - _get_exponent(float(f"{error:.{ERROR_DIGITS}g}"))
    rounded = round(value, decimals) + 0.0  # the sum turns −0.0 into 0.0
    digits = _get_exponent(rounded) + 1 + decimals if rounded else 1
    if digits > MAX_DIGITS:
        return format_number(value, MAX_DIGITS)
    if 1e-5 <= max(abs(rounded), error) < 1e9:
        return f"{rounded:,.{max(decimals, 0)}f}".replace("-", "−")
    return f"{rounded:.{digits - 1}e}".replace("-", "−") if rounded else "0"


def format_estimate(
    estimate: Estimate, remark: str = "", format_value: Callable[[float, float | None], str] = format_to_error
) -> tuple[str, str]:
    """Return the texts "value ± standard error" and "low to high" of `estimate`.

    `remark` says why there is no standard error, and replaces it. An open end of the interval is written as ∞.
    The second text is empty if there is no interval. `format_value` takes a number and its error.
    """
    value, error, low, high = estimate
    limits = [] if low is None or high is None else [low, high]
    # An asymmetric or one-sided interval can be much narrower on one side than the standard error suggests.
    distances = [abs(limit - value) for limit in limits if math.isfinite(limit) and limit != value]
    resolution = min([*distances, error] if error else distances, default=None)

    def format_limit(limit: float) -> str:
        """Format one end of the interval: as ∞ if it is open, and never rounded to 0 unless it is 0."""
        if math.isinf(limit):
            return "−∞" if limit < 0 else "∞"
        would_round_to_zero = resolution and 0 < abs(limit) < resolution / 10
        return format_value(limit, abs(limit) if would_round_to_zero else resolution)

    interval = " to ".join(map(format_limit, limits))
    if error is None or remark:
        return format_value(value, None) + (f" ({remark})" if remark else ""), interval
    return f"{format_value(value, error)} ± {format_value(error, error)}", interval


def format_parameter_estimate(estimate: Estimate, y: Quantity, remark: str = "") -> tuple[str, str]:
    """Return `format_estimate` of `estimate` and `remark`, with a decimal comma if the column `y` has one."""
    return format_estimate(
        estimate, remark, lambda value, error: _apply_decimal_comma(format_to_error(value, error), y)
    )


def _apply_decimal_comma(text: str, y: Quantity) -> str:
    """Return the number `text` with a decimal comma if the column `y` has one, and otherwise unchanged."""
    return y.localize_digits(text) if y.column.decimal == "comma" else text


def build_parameter_grid(fit: Fit, derived: Mapping[str, Estimate], y: Quantity) -> TextGrid:
    """Return the table of the parameters of `fit` and then the `derived` quantities, with the decimal mark of `y`."""
    remarks, estimates = get_parameter_remarks(fit), list(fit.estimates.items())
    rows = [
        [name, *format_parameter_estimate(estimate, y, remarks.get(name, ""))]
        for name, estimate in estimates[:MAX_TABLE_ROWS]
    ]
    if len(estimates) > MAX_TABLE_ROWS:
        rows.append([f"and {len(estimates) - MAX_TABLE_ROWS:,} more", "", ""])
    rows += [[name, *format_parameter_estimate(estimate, y)] for name, estimate in derived.items()]
    return _drop_empty_intervals(fit, ["Parameter", "Value", "95% confidence"], rows)


def build_inverse_grid(fit: Fit, inverses: Sequence[InversePrediction], x: Quantity, y: Quantity) -> TextGrid:
    """Return a table with a row for each solution of `inverses`, or for a value of y that has none."""
    rows = []
    for inverse in inverses:
        cells = [format_column_estimate(solution, x) for solution in inverse.solutions[:MAX_TABLE_ROWS]]
        if len(inverse.solutions) > MAX_TABLE_ROWS:
            cells.append((f"and {len(inverse.solutions) - MAX_TABLE_ROWS:,} more", ""))
        rows += [
            [y.format_rounded(inverse.y, MAX_DIGITS), *pair]
            for pair in cells or [(describe_missing_solution(inverse), "")]
        ]
    return _drop_empty_intervals(fit, [y.name, x.name, "95% interval"], rows)


def describe_missing_solution(inverse: InversePrediction) -> str:
    """Return the text that replaces x for an `inverse` that has no solutions."""
    reason = inverse.undetermined_reason
    return f"not determined: {UNDETERMINED_REASON_TEXTS[reason]}" if reason else "none in the data's range"


def format_column_estimate(estimate: Estimate, x: Quantity) -> tuple[str, str]:
    """Return `format_estimate` of an `estimate` of the column `x`, in its display unit and decimal mark."""

    def format_value(value: float, error: float | None) -> str:
        """Format `value` in the column's unit, to the digits that `error` supports."""
        if x.column.is_date:  # to the day or the minute
            return x.format_input(round(value) if error and error > 0.5 else round(value * 1440) / 1440)
        text = format_to_error(value * x.factor, error and error * x.factor)
        sign, digits = "−" if text.startswith("−") else "", x.localize_digits(text.removeprefix("−"))
        return f"{sign}{x.column.prefix}{digits}{x.column.suffix}"

    value_text, interval = format_estimate(estimate, "", format_value)
    if x.column.is_date and (error := estimate.standard_error) is not None:
        value_text = f"{format_value(estimate.value, error)} ± {format_to_error(error, error)} days"
    return value_text, interval


def format_equation(fit: Fit) -> str:
    """Return the equation of `fit` for display: without the quotes around names, and truncated if it is long."""
    equation = re.sub(r"(?<=[ (^])-", "−", fit.equation.replace("`", ""))
    return (
        equation
        if len(equation) <= MAX_EQUATION_LENGTH
        else f"{equation[:MAX_EQUATION_LENGTH].rpartition(' ')[0]} …"
    )


def describe_equation_symbols(fit: Fit, x: Sequence[Quantity], y: Quantity) -> str:
    """Return sentences that name the column behind each placeholder in the equation, and any scaled unit."""
    return describe_model_symbols(fit.problem.model, x, y)


def describe_model_symbols(model: object, x: Sequence[Quantity], y: Quantity) -> str:
    """Return sentences that name the column behind each input of the formula `model`, and any scaled unit."""
    inputs = model.inputs.items() if isinstance(model, FormulaModel) else ()
    sentences = [f"{name} is {x[column].name}." for name, column in inputs if name != x[column].name]
    sentences += [f"{q.name} is in days since 1970-01-01." for q in (*x, y) if q.column.is_date]
    return " ".join(filter(None, [*sentences, *(quantity.scale_note for quantity in (*x, y))]))


def describe_line_prediction(
    fit: Fit, x: Sequence[Quantity], y: Quantity, input_values: Sequence[float]
) -> str:
    """Return the arithmetic of the prediction at `input_values`, or "" unless `fit` is wx + b of one number."""
    is_line = (
        fit.problem.has_linear_predictor and not fit.problem.is_binary and list(fit.parameters) == ["w", "b"]
    )
    if not is_line or len(x) > 1 or any(quantity.column.kind != "number" for quantity in (*x, y)):
        return ""
    (w, b), (value,) = fit.parameters.values(), input_values
    digits = DEFAULT_DIGITS + 1 + count_constant_digits(fit.problem.dataset.x)  # wx and b may almost cancel
    factors = f"{format_number(w, digits)} × {format_number(value, 12)}"
    terms = f"{factors} {'−' if b < 0 else '+'} {format_number(abs(b), digits)}"
    result = format_number(float(fit.predict([[value]])[0]), DEFAULT_DIGITS)
    return f"The line gives wx + b = {terms} = {result}. {describe_equation_symbols(fit, x, y)}".strip()


def describe_goodness_of_fit(fit: Fit) -> str:
    """Return the predicate that follows the equation: the row count and the χ² test, or else accuracy or R²."""
    rows = f"is fitted to {format_count(len(fit.problem.y), 'row')}"
    if test := fit.chi_squared:
        p_text = "p < 0.0001" if test.p_value < 1e-4 else f"p = {test.p_value:.2g}"
        degrees = format_count(test.degrees_of_freedom, "degree")
        return f"{rows}: χ² = {format_number(test.value, 3)} with {degrees} of freedom, {p_text}."
    if fit.accuracy is not None:
        return f"{rows}: {fit.accuracy:.1%} classified correctly."
    r_squared = fit.errors.r_squared
    return f"{rows}." if r_squared is None else f"{rows}: R² = {r_squared:.4f}.".replace("-", "−")


def describe_error_basis(fit: Fit) -> str:
    """Return sentences that say what the ± and the intervals of `fit` are, or "" if it has none."""
    if not fit.has_intervals:
        return ""
    source = "" if fit.problem.is_binary else ", from the scatter of the rows"
    sentences = [f"± is one standard error{', from the error bars' if fit.chi_squared else source}."]
    limits = [limit for pair in (fit.confidence_intervals or {}).values() for limit in pair or ()]
    if any(map(math.isinf, limits)):
        sentences.append("∞ marks an open end: the data give no limit there.")
    return " ".join(sentences)


def describe_inverse_basis(fit: Fit) -> str:
    """Return a sentence that says what the interval of an inverse prediction covers, or "" if that needs none."""
    if not fit.has_intervals or fit.problem.is_binary:
        return ""
    return "The interval is for an unknown that was measured once, as precisely as the nearby rows."


def _drop_empty_intervals(fit: Fit, header: list[str], rows: list[list[str]]) -> TextGrid:
    """Return the table of `header` and `rows`, without its last column if `fit` has no intervals."""
    width = len(header) - (not fit.has_intervals)
    return TextGrid(header[:width], [row[:width] for row in rows])


def _get_exponent(value: float) -> int:
    """Return the power of ten of the leading digit of `value`, which must not be 0."""
    return int(f"{value:.15e}".partition("e")[2])
