"""The text report and the notes of a grouped fit."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

import numpy as np

from gd_core.diagnostics import Diagnostic
from gd_core.inference.derived import quote_name
from gd_core.inference.estimates import Estimate
from gd_core.results.data_diagnostics import diagnose_formula_origins
from gd_core.results.equation import format_expression, format_left_side
from gd_core.results.fit_diagnostics import diagnose_chi_squared
from gd_core.results.summary import format_parameter_table
lazy from gd_core.groups.result import FTest, GroupFit

SIGNIFICANCE_LEVEL = 0.05
MAX_LABELS_SHOWN = 8


def format_group_summary(
    fit: GroupFit,
    derived: Mapping[str, Mapping[Hashable, Estimate]] | None = None,
    list_extra_lines: Callable[[Hashable], Iterable[str]] = lambda label: (),
) -> str:
    """Return the model, the parameter table of each group, the tests and the notes of `fit`, as paragraphs.

    `derived` adds quantities to the tables, by name and label. `list_extra_lines` adds lines below each.
    """
    paragraphs = [[format_group_equation(fit)]]
    for label, status in fit.status.items():
        count = fit.row_counts[label]
        paragraphs.append([f"{label}: {count:,} row{'s' * (count != 1)}, {status}"])
        if status != "failed":
            estimates = fit.estimates[label] | {
                name: values[label] for name, values in (derived or {}).items()
            }
            paragraphs[-1] += [
                *format_parameter_table(estimates, get_group_remarks(fit, label)),
                *list_extra_lines(label),
            ]
    paragraphs += [list(iter_group_test_lines(fit)), [f"Note: {note}" for note in fit.notes]]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def format_group_equation(fit: GroupFit) -> str:
    """Return the model that every group of `fit` follows, with its parameters by name."""
    model, target = fit.problem.full_model, quote_name(fit.problem.data.dataset.y_name or "y")
    return f"{format_left_side(model, target)} = {format_expression(model.tree, {})}"


def get_group_remarks(fit: GroupFit, label: Hashable) -> dict[str, str]:
    """Return, by name, why a parameter of the group `label` has no standard error."""
    errors = fit.standard_errors[label]
    return (
        {
            name: "not identifiable"
            for name, (_, _, low, high) in fit.estimates[label].items()
            if errors[name] is None and (low, high) == (-np.inf, np.inf)
        }
        | dict.fromkeys(fit.problem.full_model.threshold_names, "threshold")
        | dict.fromkeys(fit.fixed, "fixed")
        | {name: f"at {side} bound" for name, side in fit.active_bounds.get(label, {}).items()}
    )


def iter_group_test_lines(fit: GroupFit) -> Iterator[str]:
    """Yield sentences on the sharing, the goodness of fit and the method of the intervals."""
    if fit.shared:
        yield f"All groups share {', '.join(fit.shared)}." + (
            f" {describe_f_test(fit.f_test)}" if fit.f_test else ""
        )
    if test := fit.chi_squared:
        yield f"χ² {test.value:.6g}, degrees of freedom {test.degrees_of_freedom:,}, p = {test.p_value:.3g}."
    elif fit.solution:
        yield f"Residual sum of squares: {fit.sum_of_squares:.7g}."
    model = fit.problem.full_model
    if fit.solution and np.isfinite(fit.solution.noise_stds).any() and not model.is_linear_in(model.names):
        yield (
            "The intervals are profile-likelihood intervals."
            if fit.interval_method == "profile"
            else "The intervals are symmetric, from the linearized model."
        )


def describe_f_test(test: FTest) -> str:
    """Return the F statistic, its p-value and what they say about the sharing."""
    conclusion = (
        "separate values fit significantly better"
        if test.p_value < SIGNIFICANCE_LEVEL
        else "separate values do not fit significantly better"
    )
    return (
        f"F({test.numerator_degrees_of_freedom}, {test.denominator_degrees_of_freedom}) = {test.value:.5g}, "
        f"p = {test.p_value:.3g}: at the {SIGNIFICANCE_LEVEL:.0%} level, {conclusion}."
    )


def iter_group_notes(fit: GroupFit) -> Iterator[str]:
    """Yield notes on each shifted input, each cause of not converging, each active bound, and an improbable χ²."""
    if fit.problem.options.formula:
        origins = diagnose_formula_origins(fit.problem.full_model, fit.problem.data.dataset)
        yield from (diagnostic.message for diagnostic in origins)
    labels_by_suffix: dict[str, list[str]] = {}
    for label, message in fit.messages.items():
        labels_by_suffix.setdefault(f" ({fit.status[label]}): {message}.", []).append(str(label))
    for label, sides in fit.active_bounds.items():
        for name, side in sides.items():
            values = {"name": name, "side": side, "bound": fit.parameters[label][name]}
            labels_by_suffix.setdefault(f": {Diagnostic('active-bound', values).message}", []).append(
                str(label)
            )
    for suffix, labels in labels_by_suffix.items():
        hidden_count = len(labels) - MAX_LABELS_SHOWN
        hidden_text = f" and {hidden_count:,} more" if hidden_count > 0 else ""
        yield ", ".join(labels[:MAX_LABELS_SHOWN]) + hidden_text + suffix
    yield from (diagnostic.message for diagnostic in diagnose_chi_squared(fit.chi_squared))
