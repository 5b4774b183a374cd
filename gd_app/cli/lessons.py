"""The `lesson` command, which writes, checks, serves and exports a lesson file."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import fill

from gd_app.formatting.units import format_count
from gd_core import InputError
lazy from gd_app.lessons import set_served_lesson
lazy from gd_app.lessons.export.directory import write_site
lazy from gd_app.lessons.export.pages import INDEX_NAME, describe_disclosure, render_pages
lazy from gd_app.lessons.reader import read_lesson
lazy from gd_app.lessons.scaffold import ExampleLesson, generate_example
lazy from gd_app.lessons.schema import replace_cli_flags
lazy from gd_app.lessons.verification import VerifiedStep, verify_lesson
lazy from gd_app.ui import session_context

REPORT_WIDTH = 100  # characters


def add_arguments(command: argparse.ArgumentParser) -> None:
    """Add the subcommands of `lesson` to `command`."""
    actions = command.add_subparsers(dest="action", required=True)
    parsers = {
        name: actions.add_parser(name, help=description, description=description)
        for name, description in {
            "new": "write a commented example with three steps",
            "check": "run every step, and print its answer or its error",
            "serve": "start the app with the lesson; Streamlit's options may follow FILE",
            "export": "write a static site that needs no Python and no network",
        }.items()
    }
    for parser in parsers.values():
        parser.add_argument("file", metavar="FILE", type=Path, help="the lesson, a TOML file")
    parsers["new"].add_argument("--table", metavar="DATA", type=Path, help="a table in the directory of FILE")
    parsers["new"].add_argument("--x", metavar="COL", help="the input column of DATA")
    parsers["new"].add_argument("--y", metavar="COL", help="the target column of DATA")
    parsers["export"].add_argument(
        "--output", metavar="DIRECTORY", type=Path, help="by default NAME_site, beside the lesson NAME.toml"
    )
    parsers["serve"].add_argument(
        "server_options", metavar="OPTION", nargs=argparse.REMAINDER, help="such as --server.address 0.0.0.0"
    )


def run_lesson_command(
    args: argparse.Namespace, print_text: Callable[[str], None], start_app: Callable[[list[str]], int]
) -> None:
    """Run the subcommand `args.action`. `start_app` takes Streamlit's options, and returns when the server stops."""
    if args.action == "new":
        example = _write_example(args.file, args.table, args.x, args.y)
        print_text(f"Wrote {args.file}, which predicts “{example.y_name}” from “{example.x_name}”.")
        if args.table and not (args.x and args.y):
            print_text("For other columns, delete it and repeat the command with --x COL --y COL.")
        print_text(f"Edit it, and run: descent-lab lesson check {args.file}")
        return
    lesson = read_lesson(args.file)
    # While the server runs, `verified_steps` keeps each step's results in the shared cache.
    shared_cache = session_context.BUNDLED_DATA_CACHE if args.action == "serve" else None
    verified_steps = verify_lesson(lesson, shared_cache)
    for warning in _list_table_warnings(verified_steps):
        print_text(warning)
    if args.action == "serve":
        print_text(f"Serving “{lesson.title}”: {format_count(len(verified_steps), 'step')}.")
        set_served_lesson(lesson)
        start_app(args.server_options)
    elif args.action == "export":
        output_directory = args.output or args.file.with_name(f"{args.file.stem}_site")
        write_site(render_pages(lesson, verified_steps), output_directory)
        print_text(
            f"Open {output_directory / INDEX_NAME}, or copy its directory to a web host.\n"
            f"{describe_disclosure(lesson)}\nAnyone who has the site can read the rows that it plots."
        )
    else:
        print_text(f"{lesson.title}\n\n{_format_steps(verified_steps)}\n\n{args.file} has no errors.")


def _write_example(
    path: Path, table_path: Path | None, x_column: str | None, y_column: str | None
) -> ExampleLesson:
    """Write an example lesson on the given columns of `table_path` to `path`, and return it.

    Raises InputError if `path` exists or is not a TOML file.
    """
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"FILE is the lesson to write, and must end in .toml, not {path}. Give a table as --table."
        )
    if (x_column or y_column) and not table_path:
        raise InputError("--x and --y need --table.")
    table_name = Path(os.path.relpath(table_path, path.parent)).as_posix() if table_path else None
    example = generate_example(path.parent, table_name, x_column, y_column)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(example.text)
    except FileExistsError:
        raise InputError(f"{path} already exists. Give another name.") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    return example


def _list_table_warnings(verified_steps: Sequence[VerifiedStep]) -> list[str]:
    """Return a line for each distinct warning about the tables of `verified_steps`, such as skipped rows."""
    warnings = dict.fromkeys(
        warning
        for _, results, _ in verified_steps
        if results.has_table
        for warning in results.data.dataset.warnings
    )
    return [f"Warning: {replace_cli_flags(warning)}" for warning in warnings]


def _format_steps(verified_steps: Sequence[VerifiedStep]) -> str:
    """Return each step's question, answer, explanation and link."""
    paragraphs = []
    for number, (step, _, outcome) in enumerate(verified_steps, 1):
        answer = outcome.answer_text
        if accepted := outcome.accepted_range:
            answer += f" (from {accepted.low:.8g} to {accepted.high:.8g} is accepted)"
        entries = [("Question", step.question), ("Answer", answer), ("Explanation", outcome.explanation)]
        lines = [
            fill(text, REPORT_WIDTH, initial_indent=f"   {label}:".ljust(16), subsequent_indent=" " * 16)
            for label, text in entries
            if text
        ]
        paragraphs.append("\n".join([f"{number}. {step.title}", *lines, f"{'   Link:':16}{step.link}"]))
    return "\n\n".join(paragraphs)
