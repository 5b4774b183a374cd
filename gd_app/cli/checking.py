"""The options and output of `descent-lab check`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from gd_app.formatting import descriptions
from gd_app.tables import ParsedTable, decode_text
from gd_core import InputError, Options
from gd_core.lowlevel import Problem
lazy from gd_core.checking import Answer, Diagnosis, diagnose

EXIT_NOT_CORRECT = 3
MAX_HISTORY_BYTES = 200_000_000  # a million steps of 200 bytes. A prefix could end inside a character


def add_arguments(check: argparse.ArgumentParser) -> None:
    """Add the options that hold a learner's answer, and `--exit-code`, to the `check` command."""
    check.add_argument("--w", help="your w; with several inputs, w1,w2,... or as numpy prints them")
    check.add_argument("--b", help="your b")
    check.add_argument("--first-loss", metavar="J", help="your loss at the start")
    check.add_argument(
        "--history", metavar="FILE", help="your w and b, a line for each step; - reads standard input"
    )
    check.add_argument(
        "--exit-code",
        action="store_true",
        help=f"exit with status {EXIT_NOT_CORRECT} unless certainly correct",
    )


def run_check(
    args: argparse.Namespace, problem: Problem, options: Options, data: ParsedTable
) -> tuple[dict[str, Any], str]:
    """Diagnose the answer in `args`, and return the JSON report and the text report."""
    answer = Answer.read(args.w, args.b, args.first_loss, optional=args.history is not None)
    history = None if args.history is None else _read_history(args.history, args.encoding)
    diagnosis = diagnose(problem, options, answer, history=history, missing=data.unparsed_lines_text)
    return _build_report(diagnosis, data), _format_report(diagnosis, data)


def _read_history(name: str, encoding: str | None) -> str:
    """Return the text of the file `name`, or of standard input if `name` is "-"."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            raw = file.read(MAX_HISTORY_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}.") from None
    if len(raw) > MAX_HISTORY_BYTES:
        raise InputError(f"{name} is larger than {MAX_HISTORY_BYTES // 10**6} MB. Give its first 200 steps.")
    return decode_text(raw, "Standard input" if name == "-" else name, encoding)


def _build_report(diagnosis: Diagnosis, data: ParsedTable) -> dict[str, Any]:
    """Return the `--json` report of `diagnosis`."""
    expected = diagnosis.right
    *weights, intercept = expected.path[-1].tolist()
    steps = {"first_wrong_step": diagnosis.first_wrong_step, "wrong_weights": diagnosis.wrong_weights}
    return {
        "correct": diagnosis.is_correct,
        "causes": [
            {"name": cause.name, "certain": cause.certain, "explanation": cause.explanation}
            for cause in diagnosis.causes
        ],
        "history": steps if diagnosis.comparison else None,
        "expected": {"first_loss": expected.first_loss}
        | ({} if expected.diverged else {"weights": weights, "intercept": intercept}),
        "stable_rate": diagnosis.fit.stable_rate,
        "notes": [*diagnosis.notes, *data.notes],
    }


def _format_report(diagnosis: Diagnosis, data: ParsedTable) -> str:
    """Return the plain-text report of `diagnosis`."""
    lines = [
        f"({' '.join(data.info_messages)})",
        f"Checked against: {descriptions.describe_method(diagnosis.fit)}.",
    ]
    lines += diagnosis.findings
    for cause in diagnosis.causes:
        lines.append(f"{cause.label}: {cause.explanation}")
        lines += [f"    {line}" for line in cause.code_diff.splitlines()]
    lines += [*diagnosis.remarks, *(f"Note: {note}" for note in data.warnings)]
    return "\n".join(lines).replace("−", "-")
