"""The table and the sentences that report a fit by group."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from gd_app.formatting.estimates import (
    describe_missing_solution,
    format_column_estimate,
    format_parameter_estimate,
)
from gd_app.formatting.units import Quantity, format_count
from gd_app.tables import ParsedTable
from gd_core import Estimate, GroupFit, InversePrediction
from gd_core.lowlevel import format_group_equation, get_group_remarks

MAX_SOLUTIONS_SHOWN = 3  # of one inverse prediction

type Cell = tuple[str, str]  # a value with its standard error, and its 95% interval


class GroupReport(NamedTuple):
    """A fit by group, its data and display formats, and the estimates that the user requested, by label."""

    fit: GroupFit
    data: ParsedTable
    x: Sequence[Quantity]
    y: Quantity
    derived: Mapping[str, Mapping[Hashable, Estimate]]
    inverses: Sequence[Mapping[Hashable, InversePrediction]]
    predictions: Mapping[tuple[float, ...], Mapping[Hashable, Estimate]]  # by row of inputs

    @property
    def group_name(self) -> str:
        """The name of the column that defines the groups."""
        assert self.data.group_column
        return self.data.group_column.name


def describe_groups(report: GroupReport) -> tuple[str, str]:
    """Return the model's equation, and the predicate that follows it, with the counts of groups and rows."""
    fit = report.fit
    failed = [label for label, status in fit.status.items() if status == "failed"]
    row_count = len(report.data.y) - sum(fit.row_counts[label] for label in failed)
    count = format_count(len(fit.labels) - len(failed), "group")
    predicate = f"is fitted to each {report.group_name}: {count}, {format_count(row_count, 'row')}."
    return format_group_equation(fit).replace("`", "").replace("-", "−"), predicate


def describe_table(report: GroupReport) -> str:
    """Return sentences that explain the cells of `list_group_cells`."""
    if all(error is None for errors in report.fit.standard_errors.values() for error in errors.values()):
        return "Standard errors need a converged fit under squared error, with more rows than parameters."
    sentences = ["± is one standard error, and below it is the 95% confidence interval."]
    if report.predictions or report.inverses:
        sentences.append("The interval of a prediction is for one new measurement.")
    return " ".join(sentences)


def list_group_headings(report: GroupReport) -> list[str]:
    """Return the heading of the labels' column, and of each cell of `list_group_cells`."""
    fit, y = report.fit, report.y
    return [
        report.group_name,
        *(f"{name} (shared)" if name in fit.shared else name for name in fit.names),
        *report.derived,
        *(f"{y.name} at {format_inputs(report, row)}" for row in report.predictions),
        *(f"{report.x[0].name} at {y.format_input(results[fit.labels[0]].y)}" for results in report.inverses),
    ]


def format_status(report: GroupReport, label: Hashable) -> str:
    """Return the text that follows `label` in a table: its status in brackets, unless it has converged."""
    return "" if (status := report.fit.status[label]) == "converged" else f" ({status})"


def format_inputs(report: GroupReport, row: Sequence[float]) -> str:
    """Return the input values `row` in their display units."""
    return ", ".join(quantity.format_input(value) for quantity, value in zip(report.x, row, strict=True))


def list_group_cells(report: GroupReport, label: Hashable) -> list[Cell]:
    """Return the cells of the group `label`: its parameters, derived quantities, predictions and inverses."""
    fit, remarks = report.fit, get_group_remarks(report.fit, label)
    if fit.status[label] == "failed":
        return [("", "")] * (len(list_group_headings(report)) - 1)
    cells = [
        format_parameter_estimate(estimate, report.y, remarks.get(name, ""))
        for name, estimate in fit.estimates[label].items()
    ]
    for estimates in report.derived.values():
        cells.append(
            format_parameter_estimate(estimates[label], report.y)
            if math.isfinite(estimates[label].value)
            else ("undefined", "")
        )
    for row, estimates in report.predictions.items():
        cells.append(_format_prediction(report, estimates[label], bool(fit.extrapolated([row], label)[0])))
    for results in report.inverses:
        cells.append(_format_solutions(report, results[label]))
    return cells


def _format_prediction(report: GroupReport, estimate: Estimate, is_extrapolated: bool) -> Cell:
    """Return the cell of a predicted y, rounded to the digits that its interval supports."""
    if not math.isfinite(estimate.value):
        return "undefined", ""
    value, interval = format_column_estimate(estimate, report.y)
    if estimate.low is not None and estimate.high is not None and not report.y.column.is_date:
        half_width = (estimate.high - estimate.low) / 2
        value = format_column_estimate(Estimate(estimate.value, half_width), report.y)[0].partition(" ±")[0]
    return value + " (outside the data)" * is_extrapolated, interval


def _format_solutions(report: GroupReport, inverse: InversePrediction) -> Cell:
    """Return the cell of the solutions of `inverse`."""
    if not (solutions := inverse.solutions):
        return describe_missing_solution(inverse), ""
    cells = [format_column_estimate(solution, report.x[0]) for solution in solutions[:MAX_SOLUTIONS_SHOWN]]
    values, intervals = ("; ".join(filter(None, texts)) for texts in zip(*cells, strict=True))
    hidden_count = len(solutions) - len(cells)
    return values + (f" and {hidden_count:,} more" if hidden_count else ""), intervals
