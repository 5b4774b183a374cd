"""The text of an exported page. Functions that return HTML escape all user-supplied text."""

from collections.abc import Iterable, Sequence
from html import escape

from gd_app.figures.fits import FitPlot
from gd_app.formatting import descriptions
from gd_app.formatting.markup import to_html
from gd_app.formatting.units import format_count, format_number
from gd_app.player import captions
from gd_app.session.comparison import ComparedRun
from gd_app.session.results import SessionResults
from gd_core import Fit


def format_title(results: SessionResults) -> str:
    """Return the page's title as plain text."""
    formula = results.options.formula
    if not results.problem.has_data:
        return f"Descent on {formula or 'a function of ' + ', '.join(results.problem.parameter_names)}"
    inputs = (
        ", ".join(q.name for q in results.data.x)
        if len(results.data.x) <= 4
        else f"{len(results.data.x)} inputs"
    )
    subject = f"{results.data.y.name} from {inputs}"
    return f"{subject}: {formula}" if formula else subject


def describe_embedded_rows(results: SessionResults) -> str:
    """Return a plain-text notice of the data rows that the page discloses, or "" if there is no data."""
    if not results.problem.has_data:
        return ""
    plot, row_count = FitPlot(results.problem, results.data.x, results.data.y), len(results.problem.y)
    rows = (
        f"all {row_count:,} rows"
        if len(plot.y) == row_count
        else f"{len(plot.y):,} of the {row_count:,} rows"
    )
    if plot.is_parity_plot:
        rows = f"{results.data.y.name}, and its predictions, for {rows}"
    return f"The page holds {rows} of the table. Anyone who has the page can read them."


def render_headline(results: SessionResults, compared_runs: Sequence[ComparedRun]) -> str:
    """Return the headline and its explanation as HTML."""
    headline, reason = map(to_html, captions.build_headline(results, compared_runs))
    return f"<strong>{headline}</strong> {reason}"


def render_plot_key(results: SessionResults) -> str:
    """Return the explanation of the player's markers and of any centred parameter, as HTML."""
    key = captions.describe_plot_key(results, clickable=False)
    return escape(f"{key} {results.view.parameter_display.centring_note}")


def render_tables(results: SessionResults, compared_runs: Sequence[ComparedRun]) -> str:
    """Return the parameter table as HTML.

    For `compared_runs`, a table of their outcomes comes first, and the parameters are those of the run with
    the lowest loss, preferring converged runs.
    """
    if not compared_runs:
        return _render_parameter_table(results.fit, "Parameter")
    best = min(compared_runs, key=lambda compared: (compared.fit.status != "converged", compared.fit.loss))
    outcome_table = render_table(
        captions.list_comparison_headings(results), map(captions.format_comparison_row, compared_runs)
    )
    return outcome_table + _render_parameter_table(best.fit, f"Parameter ({best.series.label})")


def _render_parameter_table(fit: Fit, heading: str) -> str:
    """Return an HTML table of the parameters and any standard errors, or "" if `fit` diverged."""
    if fit.status == "diverged":
        return ""
    header = [heading, "Value" if fit.status == "converged" else f"Value ({fit.status})"]
    rows = [[name, format_number(value, 7)] for name, value in fit.parameters.items()]
    if fit.standard_errors:
        header.append("Standard error" if fit.problem.is_linear else "Approximate standard error")
        for row, error in zip(rows, fit.standard_errors.values(), strict=True):
            row.append("not settled by the data" if error is None else format_number(error))
    return render_table(header, rows)


def render_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return an HTML table of `header` and `rows`, with every cell escaped."""

    def render_row(tag: str, cells: Sequence[str]) -> str:
        """Return an HTML table row with each of `cells` escaped in a `tag` element."""
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(render_row("td", row) for row in rows)
    return f'<div class="table"><table>{render_row("th", header)}{body}</table></div>'


def render_notes(
    results: SessionResults, compared_runs: Sequence[ComparedRun], extra_notes: Sequence[str]
) -> str:
    """Return HTML list items: `extra_notes`, the warnings about the fit, and then the method."""
    fits = [compared.fit for compared in compared_runs] or [results.fit]
    sentences = [*extra_notes, *dict.fromkeys(note for fit in fits for note in fit.notes)]
    if results.problem.has_data:
        sentences += [q.scale_note for q in (*results.data.x, results.data.y)]
        if not fits[0].standard_errors and not compared_runs:
            sentences.append(descriptions.NO_INTERVALS_MESSAGE)
    if not compared_runs and len(results.view.valleys) > 1:  # otherwise the legend states the method
        sentences.append(
            f"{descriptions.describe_method(results.fit)}, from {format_count(len(results.fit.runs), 'start')}."
        )
    return "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences if sentence)
