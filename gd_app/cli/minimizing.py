"""`descent-lab minimize`: minimization of a function with no dataset."""

import argparse
import inspect
from typing import Any

from gd_app.formatting import descriptions
from gd_app.formatting.units import format_count
from gd_core import Fit, minimize
from gd_core.lowlevel import has_flat_minimum

OPTION_NAMES = [
    name for name in inspect.signature(minimize).parameters if name not in ("surface", "progress")
]


def run_minimize(args: argparse.Namespace) -> Fit:
    """Minimize the formula in `args` with the options in `args`."""
    return minimize(args.surface, **{name: getattr(args, name) for name in OPTION_NAMES})


def build_report(fit: Fit) -> dict[str, Any]:
    """Return the `--json` report of `fit`."""
    valleys = [{"parameters": v.parameters, "loss": v.loss, "starts": v.starts} for v in fit.valleys]
    summary = {"parameters": fit.parameters, "loss": fit.loss, "status": fit.status, "steps": fit.steps}
    return summary | {
        "valleys": valleys,
        "notes": descriptions.list_fit_warnings(fit),
        "diagnostics": [diagnostic.to_dict() for diagnostic in fit.diagnostics],
    }


def format_report(fit: Fit) -> str:
    """Return the plain-text report of `fit`."""
    lines = [f"({' '.join(fit.choices)})"] if fit.choices else []
    outcome = "Converged to a local minimum" if fit.status == "converged" else fit.status.capitalize()
    lines.append(f"{outcome}. {descriptions.describe_method(fit)}.")
    if fit.status != "diverged":
        rows = [
            *fit.parameters.items(),
            ("height", descriptions.round_negligible_loss(fit.problem, fit.loss)),
        ]
        width = max(len(name) for name, _ in rows)
        lines += [f"  {name:<{width}}  {value:.10g}" for name, value in rows]
    for i, valley in enumerate(fit.valleys if len(fit.valleys) > 1 and not has_flat_minimum(fit) else ()):
        location = (
            f"{descriptions.format_parameters(valley.runs[0], 7)}, height "
            f"{descriptions.format_loss(fit.problem, valley.loss, 7)}"
        )
        lines.append(
            f"Valley {descriptions.get_valley_name(i)}: {location}, {format_count(valley.starts, 'start')}"
        )
    lines += [f"Note: {note}" for note in descriptions.list_fit_warnings(fit) if note not in fit.choices]
    return "\n".join(lines).replace("−", "-")
