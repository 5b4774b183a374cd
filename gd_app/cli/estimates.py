"""The options `--derive` and `--inverse` of `descent-lab fit`, and the uncertainty fields of its JSON report."""

import argparse
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from gd_app.formatting.estimates import (
    describe_inverse_basis,
    describe_missing_solution,
    format_column_estimate,
)
from gd_app.formatting.units import Quantity
from gd_app.session.lab_report import derive_quantities
from gd_app.settings.values import parse_float
from gd_app.tables import ParsedTable
from gd_core import Estimate, Fit, InversePrediction


class RequestedEstimates(NamedTuple):
    """The results of `--derive`, by name, and of `--inverse`."""

    derived: dict[str, Estimate]
    inverses: list[InversePrediction]


def add_arguments(command: argparse.ArgumentParser) -> None:
    """Add `--derive` and `--inverse` to `command`."""
    command.add_argument(
        "--derive", action="append", default=[], metavar="NAME=EXPRESSION",
        help='estimate a function of the parameters, such as "half_life=log(2)/k"',
    )  # fmt: skip
    command.add_argument(
        "--inverse",
        action="append",
        default=[],
        metavar="Y",
        help="find each x at which the model predicts Y",
    )


def compute_requested_estimates(args: argparse.Namespace, fit: Fit, data: ParsedTable) -> RequestedEstimates:
    """Return the estimates that `args` requests, or none if `fit` diverged. Raises InputError for an invalid one."""
    if fit.status == "diverged":
        return RequestedEstimates({}, [])
    parse_y = parse_float if fit.problem.is_binary else Quantity(data.y_column).parse_text
    inverses = [fit.predict_inverse(parse_y(text)) for text in args.inverse]
    return RequestedEstimates(derive_quantities(fit, args.derive), inverses)


def build_uncertainty_fields(fit: Fit, requested: RequestedEstimates) -> dict[str, Any]:
    """Return the JSON fields for the equation, constraints and intervals of `fit`. An open end is None."""
    intervals, test = fit.confidence_intervals, fit.chi_squared
    return {
        "equation": None if fit.status == "diverged" else fit.equation,
        "confidence_intervals": intervals
        and {name: limits and list(map(to_json_number, limits)) for name, limits in intervals.items()},
        "chi_squared": test and {name: to_json_number(value) for name, value in test._asdict().items()},
        "fixed": fit.fixed,
        "active_bounds": fit.active_bounds,
        "derived": {name: to_json_object(estimate) for name, estimate in requested.derived.items()},
        "inverse": list(map(to_json_inverse, requested.inverses)),
        "groups": None,
    }


def iter_inverse_lines(
    fit: Fit, inverses: list[InversePrediction], x: Quantity, y: Quantity
) -> Iterator[str]:
    """Yield a line for each solution of `inverses`, or for a value of `y` that has none."""
    for inverse in inverses:
        target = f"{inverse.y:g}" if fit.problem.is_binary else y.format_input(inverse.y)
        subject = f"{y.to_predicted_quantity(fit.problem).name} is {target}"
        if inverse.undetermined_reason:
            yield f"The {x.name} at which {subject} is {describe_missing_solution(inverse)}."
        elif not inverse.solutions:
            yield f"{subject} at no {x.name} in the data's range."
        for solution in inverse.solutions:
            value, interval = format_column_estimate(solution, x)
            yield f"{subject} at {x.name} {value}" + (f" (95% interval {interval})" if interval else "")
    if any(inverse.solutions for inverse in inverses) and (note := describe_inverse_basis(fit)):
        yield note


def to_json_inverse(inverse: InversePrediction) -> dict[str, Any]:
    """Return the fields of `inverse`: its y, those of its solution if that is unique, and all its solutions."""
    return {
        "y": inverse.y,
        **to_json_object(inverse),
        "solutions": list(map(to_json_object, inverse.solutions)),
        "undetermined_reason": inverse.undetermined_reason,
    }


def to_json_object(estimate: Estimate | InversePrediction) -> dict[str, float | None]:
    """Return the value, standard error and limits of `estimate` by field name."""
    return {name: to_json_number(getattr(estimate, name)) for name in Estimate._fields}


def to_json_number(value: float | None) -> float | None:
    """Return `value`, or None if it is not finite, since JSON has no such numbers."""
    return value if value is not None and math.isfinite(value) else None
