"""The options `--group` and `--shared` of `descent-lab fit`, and the text and JSON reports of a fit by group."""

import argparse
from collections.abc import Hashable, Iterator
from dataclasses import fields, replace
from typing import Any

from gd_app.cli.estimates import to_json_inverse, to_json_number, to_json_object
from gd_app.cli.reading import parse_prediction_inputs
from gd_app.datasets.axis_scales import apply_axis_scales
from gd_app.formatting import descriptions, groups
from gd_app.formatting.groups import GroupReport
from gd_app.formatting.units import Quantity
from gd_app.session.groups import derive_by_group, fit_table_groups, predict_by_group
from gd_app.settings.links import to_option_name
from gd_app.tables import ParsedTable
from gd_core import InputError, Options
from gd_core.lowlevel import format_group_equation, format_group_summary

STATUS_ORDER = ("converged", "unfinished", "stalled", "failed")


def add_arguments(command: argparse.ArgumentParser) -> None:
    """Add `--group` and `--shared` to `command`."""
    command.add_argument("--group", metavar="COL", help="fit one curve for each label in this column")
    command.add_argument(
        "--shared",
        action="append",
        default=[],
        metavar="NAME",
        help="a parameter with one value for all groups",
    )


def run_group_fit(args: argparse.Namespace, options: Options, data: ParsedTable) -> GroupReport:
    """Fit the groups of `data`, and return the estimates that `args` requests.

    Raises InputError if an option of the descent is set, since groups are solved automatically, or if all fail.
    """
    supported = replace(options.reset_descent_options(), seed=options.seed)
    for field in fields(Options):
        if getattr(options, field.name) != getattr(supported, field.name):
            raise InputError(
                f"--{to_option_name(field.name)} does not apply with --group, which is automatic."
            )
    rows = parse_prediction_inputs(args.predict, data)
    fit = fit_table_groups(data, options, args.shared)
    if set(fit.status.values()) == {"failed"}:
        raise InputError(f"No group can be fitted. {' '.join(fit.notes[:3])}")
    x, y = apply_axis_scales(
        list(map(Quantity, data.x_columns)), Quantity(data.y_column), data.x, data.y, None, None
    )
    inverses = [fit.predict_inverse(y.parse_text(text)) for text in args.inverse]
    predictions = {tuple(row): predict_by_group(fit, row) for row in rows}
    return GroupReport(fit, data, x, y, derive_by_group(fit, args.derive), inverses, predictions)


def build_report(report: GroupReport) -> dict[str, Any]:
    """Return the JSON report. Its `status` is the least successful of the groups'."""
    fit = report.fit
    tests = {"f_test": fit.f_test, "chi_squared": fit.chi_squared}
    return {
        "equation": format_group_equation(fit),
        "status": max(fit.status.values(), key=STATUS_ORDER.index),
        "rows_used": sum(count for label, count in fit.row_counts.items() if fit.status[label] != "failed"),
        "shared": list(fit.shared),
        "fixed": fit.fixed,
        "origins": fit.origins,
        "sum_of_squares": to_json_number(fit.sum_of_squares),
        **{
            name: test and {field: to_json_number(value) for field, value in test._asdict().items()}
            for name, test in tests.items()
        },
        "interval_method": fit.interval_method,
        "groups": {label: _build_group_fields(report, label) for label in fit.labels},
        "notes": [*report.data.info_messages, *_list_warnings(report.data), *fit.notes],
    }


def format_report(report: GroupReport) -> str:
    """Return the text report: the equation, each group's estimates, the tests, and lastly the notes."""
    summary = format_group_summary(
        report.fit, report.derived, lambda label: _iter_prediction_lines(report, label)
    )
    notes = [
        f"({' '.join(report.data.info_messages)})",
        *(f"Note: {note}" for note in _list_warnings(report.data)),
    ]
    return "\n".join([summary, "", *notes]).replace("−", "-")


def _list_warnings(data: ParsedTable) -> list[str]:
    """Return the warnings about `data` and its unused columns."""
    return [*data.warnings, *descriptions.list_unused_columns(data)]


def _build_group_fields(report: GroupReport, label: Hashable) -> dict[str, Any]:
    """Return the JSON fields of the group `label`, which have the meanings that they have without groups."""
    fit, estimates = report.fit, report.fit.estimates[label]
    predictions = [(row, to_json_object(by_label[label])) for row, by_label in report.predictions.items()]
    return {
        "status": fit.status[label],
        "message": fit.messages.get(label),
        "rows_used": 0 if fit.status[label] == "failed" else fit.row_counts[label],
        "parameters": {name: to_json_number(estimate.value) for name, estimate in estimates.items()},
        "standard_errors": fit.standard_errors[label],
        "confidence_intervals": {
            name: None if low is None else [to_json_number(low), to_json_number(high)]
            for name, (_, _, low, high) in estimates.items()
        },
        "active_bounds": fit.active_bounds.get(label, {}),
        "sum_of_squares": to_json_number(fit.sums_of_squares[label]),
        "derived": {name: to_json_object(by_label[label]) for name, by_label in report.derived.items()},
        "inverse": [to_json_inverse(results[label]) for results in report.inverses],
        "predictions": [
            {"x": list(row), "y": values["value"], "low": values["low"], "high": values["high"]}
            | {"extrapolated": bool(fit.extrapolated([row], label)[0])}
            for row, values in predictions
        ],
    }


def _iter_prediction_lines(report: GroupReport, label: Hashable) -> Iterator[str]:
    """Yield a line for each prediction and inverse prediction of the group `label`."""
    if count := len(report.predictions) + len(report.inverses):
        headings, cells = groups.list_group_headings(report), groups.list_group_cells(report, label)
        for heading, (value, interval) in zip(headings[-count:], cells[-count:], strict=True):
            yield f"{heading}: {value}" + (f" (95% interval {interval})" if interval else "")
