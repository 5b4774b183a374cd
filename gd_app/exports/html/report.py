"""The lab report in an exported page: the equation, the parameter table and a figure with residuals."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from gd_app.exports import print_figure
from gd_app.exports.html.sections import render_table
from gd_app.formatting import estimates
from gd_app.session.results import SessionResults
from gd_core import Estimate, InversePrediction


class ReportContent(NamedTuple):
    """What a report holds beside the fit: derived quantities by name, and inverse predictions."""

    derived: Mapping[str, Estimate]
    inverses: Sequence[InversePrediction]
    sigma_name: str = ""  # the column of error bars, for the legend


def render_report(results: SessionResults, content: ReportContent) -> str:
    """Return the report as an HTML section. The page's script draws its figure from `build_figure_data`."""
    fit, x, y = results.fit, results.data.x, results.data.y
    parts = [
        render_table(*estimates.build_parameter_grid(fit, content.derived, y)),
        _render_caption(estimates.describe_error_basis(fit), estimates.describe_equation_symbols(fit, x, y)),
    ]
    if content.inverses:
        grid = estimates.build_inverse_grid(fit, content.inverses, x[0], y.to_predicted_quantity(fit.problem))
        parts += [render_table(*grid), _render_caption(estimates.describe_inverse_basis(fit))]
    equation, goodness = estimates.format_equation(fit), estimates.describe_goodness_of_fit(fit)
    lead = f"<strong>{escape(equation)}</strong> {escape(goodness)}"
    return (
        f'<section class="report"><p class="result">{lead}</p>'
        f'<div class="estimates">{"".join(parts)}</div>{print_figure.HTML}</section><h2>The descent</h2>'
    )


def build_figure_data(results: SessionResults, content: ReportContent) -> dict[str, Any]:
    """Return the data of the report's figure, which has the confidence band and the residuals."""
    return print_figure.build_editor_data(
        results, content.inverses, ("confidence", "residuals"), content.sigma_name
    )


def _render_caption(*sentences: str) -> str:
    """Return `sentences` as one HTML paragraph of small, escaped text."""
    return f'<p class="small">{escape(" ".join(sentences))}</p>'
