"""The report of a fit by group as one self-contained HTML page."""

import json
from html import escape
from string import Template

from gd_app.exports import print_figure
from gd_app.exports.html.page import Page, assemble_page, compress_to_base64, read_asset
from gd_app.exports.html.sections import render_table
from gd_app.figures.groups import GroupPlot
from gd_app.formatting import estimates, groups
from gd_app.formatting.groups import GroupReport
from gd_core.lowlevel import iter_group_test_lines

# A cell holds a value and, on a second line, its interval.
CSS = ".report td { white-space: pre; } .report .estimates { flex: 0 1 auto; max-width: 100%; }"


def build_group_page(report: GroupReport) -> Page:
    """Return a page with the equation, the table of groups, the tests, the notes and a figure with residuals."""
    fit, plot = report.fit, GroupPlot(report.data, report.x, report.y, report.fit)
    equation, predicate = groups.describe_groups(report)
    rows = [
        [
            f"{label}{groups.format_status(report, label)}",
            *("\n".join(filter(None, cell)) for cell in groups.list_group_cells(report, label)),
        ]
        for label in fit.labels
    ]
    figure = print_figure.wrap_figure(
        plot.build_print_figure(report, ("confidence", "residuals")), report.y.name
    )
    symbols = estimates.describe_model_symbols(fit.problem.full_model, report.x, report.y)
    body = Template(read_asset("group_report.html")).substitute(
        equation=escape(equation),
        details=escape(" ".join([predicate, *iter_group_test_lines(fit)])),
        table=render_table(groups.list_group_headings(report), rows),
        caption=escape(f"{groups.describe_table(report)} {symbols}".strip()),
        notes="".join(f"<li>{escape(note)}</li>" for note in (*report.data.warnings, *fit.notes)),
        figure=print_figure.HTML,
    )
    return assemble_page(
        title=f"{report.y.name} by {report.group_name}",
        body=body,
        data_notice=f"The page holds {len(plot.rows):,} of the {len(report.data.y):,} rows of the data.",
        css=print_figure.CSS + read_asset("page.css") + CSS,
        entry_module="exports/html/group_report.js",
        payload=compress_to_base64(json.dumps(figure).encode()),
    )
