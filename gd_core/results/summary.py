"""The text report of `Fit.summary`."""

from collections.abc import Iterator, Mapping

from gd_core.inference.estimates import Estimate
lazy from gd_core.results.fit_result import Fit


def format_summary(fit: Fit) -> str:
    """Return the equation, the parameter table, the metrics, the descent and the notes of `fit`, as paragraphs."""
    paragraphs = [[_describe_descent(fit)], [f"Note: {note}" for note in fit.notes]]
    if fit.status != "diverged":
        table = format_parameter_table(fit.estimates, get_parameter_remarks(fit))
        paragraphs[:0] = [[fit.equation], table, list(_iter_metric_lines(fit))]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def get_parameter_remarks(fit: Fit) -> dict[str, str]:
    """Return, by name, why a parameter of `fit` has no standard error."""
    missing = [name for name, error in (fit.standard_errors or {}).items() if error is None]
    return (
        dict.fromkeys(missing, "not identifiable")
        | dict.fromkeys(fit.problem.model.threshold_names, "threshold")
        | dict.fromkeys(fit.fixed, "fixed")
        | {name: f"at {side} bound" for name, side in fit.active_bounds.items()}
    )


def format_parameter_table(
    estimates: Mapping[str, Estimate], remarks: Mapping[str, str] | None = None
) -> list[str]:
    """Return a header and an aligned line for each of `estimates`, without the columns that are empty.

    A parameter's entry in `remarks` takes the place of its standard error.
    """
    columns = {
        "Parameter": list(estimates),
        "Value": [f"{value:.{_count_digits(value, error)}g}" for value, error, _, _ in estimates.values()],
        "Standard error": [
            (remarks or {}).get(
                name, "" if estimate.standard_error is None else f"{estimate.standard_error:.6g}"
            )
            for name, estimate in estimates.items()
        ],
        "95% confidence interval": [format_interval(low, high) for _, _, low, high in estimates.values()],
    }
    cells = [[header, *texts] for header, texts in columns.items() if any(texts)]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in cells]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def format_interval(low: float | None, high: float | None) -> str:
    """Return "low to high" with enough digits to distinguish them, or an empty string if there is no interval."""
    if low is None or high is None:
        return ""
    digits = _count_digits(max(abs(low), abs(high)), high - low)
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _count_digits(value: float, error: float | None) -> int:
    """Return how many significant digits of `value`, from 6 to 12, resolve a tenth of `error`."""
    return next(
        (digits for digits in range(6, 12) if not error or abs(value) <= error * 10 ** (digits - 2)), 12
    )


def get_scores(fit: Fit) -> dict[str, float]:
    """Return the training scores that are defined for `fit`, by label: a classifier's accuracy, or RMSE and R²."""
    scores = (
        {"accuracy": fit.accuracy}
        if fit.problem.is_binary
        else {"RMSE": fit.errors.rmse, "R²": fit.errors.r_squared}
    )
    return {label: score for label, score in scores.items() if score is not None}


def _iter_metric_lines(fit: Fit) -> Iterator[str]:
    """Yield the row count and the goodness of fit, and the method of any intervals."""
    if not fit.problem.has_data:
        return
    yield ", ".join(
        [
            f"{len(fit.problem.y):,} rows",
            *(f"{name} {score:.6g}" for name, score in get_scores(fit).items()),
        ]
    )
    if test := fit.chi_squared:
        yield f"χ² {test.value:.6g}, degrees of freedom {test.degrees_of_freedom:,}, p = {test.p_value:.3g}"
    if fit.has_intervals and not (fit.problem.is_linear or fit.problem.is_binary):
        yield "The intervals are profile-likelihood intervals."


def _describe_descent(fit: Fit) -> str:
    """Return a sentence with the optimizer, the status, the step count and the loss of the best run."""
    return (
        f"{fit.config.optimizer.label}: {fit.status} after {fit.steps:,} step{'s' * (fit.steps != 1)}, "
        f"with loss {fit.loss:.6g}. Starts: {len(fit.runs):,}. Local minima found: {len(fit.valleys):,}."
    )
