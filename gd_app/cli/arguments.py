"""The command line's argument parser."""

import argparse
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from gd_app.cli import checking, estimates, grading, groups, lessons, minimizing, saving
from gd_app.settings.links import list_spellings, to_option_name
from gd_app.settings.registry import SETTINGS
from gd_app.tables import ReadOptions
from gd_core import InputError, Options
from gd_core.lowlevel import VALUE_ALIASES


class StoreOnce(argparse.Action):
    """Store a value, but reject a second, different one, where argparse would keep only the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        """Store `values` in `namespace`. Raise `ArgumentError` if the option already has a different value."""
        previous = getattr(namespace, self.dest)
        if previous is not self.default and previous != values:
            raise argparse.ArgumentError(self, f"takes one value, but was given {previous} and {values}")
        setattr(namespace, self.dest, values)


class StrictParser(argparse.ArgumentParser):
    """A parser whose default action is `StoreOnce`. Its subparsers have the same class."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.register("action", None, StoreOnce)


def join_negative_values(arguments: list[str]) -> list[str]:
    """Rewrite `arguments` so that argparse does not mistake negative values for options.

    `--b -3e-2` becomes `--b=-3e-2`, and a formula such as `-x^2` gets a leading space.
    """
    joined: list[str] = []
    for argument in arguments:
        if joined[-1:] in (["--formula"], ["minimize"]) and re.match(r"-(?!-|h$)", argument):
            joined.append(f" {argument}")
        elif (
            joined
            and re.fullmatch(r"--[\w-]+", joined[-1])
            and re.match(r"-([\d.]|inf|nan)", argument, re.IGNORECASE)
        ):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def build_parser() -> argparse.ArgumentParser:
    """Return the parser for `descent-lab` and its subcommands."""
    root = StrictParser(
        prog="descent-lab",
        description="See, understand and use gradient descent. With no command, or with Streamlit's options "
        "such as --server.port 8600, it starts the app. --version prints the version.",
        epilog="Exit status: 0 for an answer, 1 for divergence, 2 for bad input, 3 from check --exit-code.",
    )
    shared = StrictParser(add_help=False)
    shared.add_argument("file", metavar="FILE", help="CSV, TSV, TXT, XLSX, XLS or ODS")
    shared.add_argument(
        "--x", action="append", default=[], metavar="COL", help="an input, by name or position from 1"
    )
    shared.add_argument(
        "--y",
        action="append",
        default=[],
        metavar="COL",
        help="the column to predict; several are replicates",
    )
    shared.set_defaults(group=None, shared=[])
    weighting = shared.add_mutually_exclusive_group()
    weighting.add_argument("--sigma", metavar="COL", help="the column of y's known standard deviations")
    weighting.add_argument("--sample-weight", metavar="COL", help="the column of relative row weights")
    shared.add_argument("--sheet", help="the workbook's sheet")
    add_settings(shared, [field.name for field in (*fields(ReadOptions), *fields(Options))])
    shared.add_argument("--json", action="store_true", help="print JSON")

    commands = root.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", parents=[shared], help="fit a table by gradient descent")
    fit.add_argument(
        "--predict", action="append", default=[], metavar="X[,X2...]", help="predict for these inputs"
    )
    estimates.add_arguments(fit)
    groups.add_arguments(fit)
    saving.add_html_argument(fit)
    check = commands.add_parser("check", parents=[shared], help="find out why your own code's answer differs")
    checking.add_arguments(check)
    grading.add_arguments(commands.add_parser("grade", parents=[shared], help="mark a class's submissions"))
    surface = commands.add_parser("minimize", help="find the valleys of a formula, with no table")
    surface.add_argument("surface", metavar="FORMULA", help='such as "x**2 + 10*y**2"')
    add_settings(surface, minimizing.OPTION_NAMES)
    surface.add_argument("--json", action="store_true", help="print JSON")
    saving.add_html_argument(surface)
    lessons.add_arguments(commands.add_parser("lesson", help="write, check, serve or export a lesson file"))
    return root


def add_settings(command: argparse.ArgumentParser, names: list[str]) -> None:
    """Add an option to `command` for each setting in `names`."""
    for name in names:
        setting, flag = SETTINGS[name], f"--{to_option_name(name)}"
        if name == "standardize":
            help_text = f"{setting.help} On unless a rate is given."
            switches = command.add_mutually_exclusive_group()
            switches.add_argument(flag, action="store_true", default=None, help=help_text)
            switches.add_argument(
                f"--no-{to_option_name(name)}",
                action="store_false",
                default=None,
                dest=name,
                help=f"turn {flag} off",
            )
        else:
            action = "append" if setting.is_repeatable else StoreOnce
            command.add_argument(
                *(f"--{spelling}" for spelling in list_spellings(name)),
                dest=name,
                type=make_argument_type(setting.parse),
                choices=setting.choices and [*setting.choices, *VALUE_ALIASES.get(name, ())],
                action=action,
                help=setting.help,
            )


def make_argument_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap `parse` as an argparse type, so that argparse prints the message of its InputError."""

    def convert(text: str) -> Any:
        """Return `parse(text)`, and convert its InputError to an `ArgumentTypeError`."""
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
