"""The `--html` option, which saves the player as a self-contained page."""

import argparse
import sys
from pathlib import Path

from gd_app.cli.estimates import RequestedEstimates
from gd_app.formatting.groups import GroupReport
from gd_app.session.lab_report import is_reportable
from gd_app.tables import ParsedTable
from gd_core import Fit, InputError
lazy from gd_app.exports.html.group_report import build_group_page
lazy from gd_app.exports.html.page import Page, build_fit_page
lazy from gd_app.exports.html.report import ReportContent


def add_html_argument(command: argparse.ArgumentParser) -> None:
    """Add the `--html` option, which names the page to save, to `command`."""
    command.add_argument(
        "--html", metavar="OUT", type=Path, help="also save the result and the player, as one offline page"
    )


def save_html(
    args: argparse.Namespace,
    fit: Fit,
    data: ParsedTable | None = None,
    requested: RequestedEstimates | None = None,
) -> None:
    """Write the page of `fit` to `args.html`, if given. Raises InputError if that is the data file.

    It leads with a report if the fit is automatic, or if `requested` has any estimates.
    """
    if args.html is None:
        return
    report = None
    if requested and (is_reportable(fit) or any(requested)):
        report = ReportContent(*requested, sigma_name=data.weight_name if data else "")
    page = (
        build_fit_page(fit, None, (*data.x_columns, data.y_column), data.warnings, report)
        if data
        else build_fit_page(fit)
    )
    _write_page(args, page)


def save_group_html(args: argparse.Namespace, report: GroupReport) -> None:
    """Write the page of the fit by group `report` to `args.html`, if given."""
    if args.html is not None:
        _write_page(args, build_group_page(report))


def _write_page(args: argparse.Namespace, page: Page) -> None:
    """Write `page` to `args.html`. Raises InputError if that is the data file, or cannot be written."""
    if "file" in args and args.html.exists() and args.html.samefile(args.file):
        raise InputError(
            f"--html {args.html} would overwrite the table. Give another name, such as fit.html."
        )
    try:
        page.save(args.html)
    except OSError as error:
        raise InputError(f"cannot write {args.html}: {error.strerror}.") from None
    print(f"Saved {args.html}. {page.data_notice}".strip(), file=sys.stderr)
