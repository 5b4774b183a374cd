"""The command line: `descent-lab`, and its commands `fit`, `check` and `minimize`."""

import argparse
import io
import json
import os
import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import fields
from typing import Any
lazy from importlib.metadata import version

lazy from streamlit.web.cli import main as streamlit

from gd_app import SITE_DIRECTORY
from gd_app.cli import checking, estimates, grading, groups, lessons, minimizing, reading, reports, saving
from gd_app.cli.arguments import build_parser, join_negative_values
from gd_app.cli.progress import show_elapsed_time
from gd_app.datasets.preparation import infer_model_from_target, prepare_table_problem
from gd_app.settings.links import to_option_name
from gd_app.tables import AmbiguousInputError, TableError
from gd_core import InputError, Options
from gd_core.lowlevel import solve_problem
lazy from gd_app.ui import server

EXIT_SUCCESS, EXIT_DIVERGED, EXIT_BAD_INPUT = 0, 1, 2


def main(arguments: list[str]) -> int:
    """Run the subcommand in `arguments`, or start the app if there is none. Return the exit status."""
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        return start_app(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows code page lacks some of the characters
    try:
        if arguments == ["--version"]:
            write_stdout(f"{version('descent-lab')}\n")
            return EXIT_SUCCESS
        return run_command(parse_arguments(arguments))
    except AmbiguousInputError as error:
        hint = " or ".join(f"--{to_option_name(option)} {value}" for option, value, _ in error.choices)
        print(f"descent-lab: {error} Use {hint}.", file=sys.stderr)
    except (TableError, InputError) as error:
        print(f"descent-lab: {error}", file=sys.stderr)
    return EXIT_BAD_INPUT


def start_app(options: list[str]) -> int:
    """Run the app with Streamlit's command-line `options` until the server stops. Return the exit status."""
    server.disable_external_ip_lookup()
    return streamlit(["run", str(SITE_DIRECTORY / "app.py"), *options], prog_name="streamlit")


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Parse `arguments`. Help goes through `write_stdout`, because argparse ignores write errors."""
    help_output = io.StringIO()
    try:
        with redirect_stdout(help_output):
            return build_parser().parse_args(join_negative_values(arguments))
    finally:
        if help_text := help_output.getvalue():
            write_stdout(help_text)


def run_command(args: argparse.Namespace) -> int:
    """Run the parsed subcommand, print its report and return the exit status."""
    if args.command == "lesson":
        lessons.run_lesson_command(args, print_report, start_app)
        return EXIT_SUCCESS
    if args.command == "minimize":
        with show_elapsed_time():
            fit = minimizing.run_minimize(args)
        print_report(minimizing.build_report(fit) if args.json else minimizing.format_report(fit))
        saving.save_html(args, fit)
        return EXIT_DIVERGED if fit.status == "diverged" else EXIT_SUCCESS
    given = {name: value for name, value in vars(args).items() if value is not None}
    options = Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})
    if args.group is not None:
        return run_group_command(args, options)
    if args.shared:
        raise InputError("--shared needs --group, the column that defines the groups.")
    with nullcontext() if given.get("history") == "-" else show_elapsed_time():  # the user may be typing
        data = reading.read_dataset(args)
        options = infer_model_from_target(options, data)
        problem = prepare_table_problem(data, options)
        if args.command == "check":
            report, text = checking.run_check(args, problem, options, data)
            status = checking.EXIT_NOT_CORRECT if args.exit_code and not report["correct"] else EXIT_SUCCESS
        elif args.command == "grade":
            report, text = grading.run_grade(args, problem, options, data)
            status = EXIT_SUCCESS
        else:
            prediction_inputs = reading.parse_prediction_inputs(args.predict, data)
            fit = solve_problem(problem, options)
            requested = estimates.compute_requested_estimates(args, fit, data)
            report = reports.build_fit_report(fit, data, prediction_inputs, include_held_out=args.json)
            report |= estimates.build_uncertainty_fields(fit, requested)
            text = reports.format_fit_report(fit, data, report, requested)
            status = EXIT_DIVERGED if fit.status == "diverged" else EXIT_SUCCESS
    print_report(report if args.json else text)
    if args.command == "fit":  # after printing, so that a write error does not lose the result
        saving.save_html(args, fit, data, requested)
    return status


def run_group_command(args: argparse.Namespace, options: Options) -> int:
    """Run `fit` with `--group`, print its report and return the exit status."""
    with show_elapsed_time():
        report = groups.run_group_fit(args, options, reading.read_dataset(args))
        output = groups.build_report(report) if args.json else groups.format_report(report)
    print_report(output)
    saving.save_group_html(args, report)
    return EXIT_SUCCESS


def print_report(report: str | dict[str, Any]) -> None:
    """Write `report` to standard output: a string as it is, and a dictionary as JSON."""
    write_stdout(f"{report if isinstance(report, str) else json.dumps(report, indent=2, allow_nan=False)}\n")


def write_stdout(text: str) -> None:
    """Write and flush `text`. Raises InputError on failure, unless the reader of a pipe has closed it."""
    if sys.stdout is None:
        raise InputError("cannot write standard output: it is closed.")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # The interpreter flushes the buffer again at exit, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write standard output: {error.strerror}.") from None
