"""The data and the stylesheet of `figure_editor.js`, which exports a print figure as SVG."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from gd_app.figures import lab_report, style
from gd_app.figures.fits import FitPlot
from gd_app.session.results import SessionResults
from gd_core import InversePrediction

HTML = '<div class="figure-editor">\n</div>'
CSS = Path(__file__).with_name("figure_editor.css").read_text("utf-8")


def build_editor_data(
    results: SessionResults, inverses: Sequence[InversePrediction], parts: Collection[str], sigma_name: str
) -> dict[str, Any]:
    """Return the argument of `FigureEditor.render`, without plotly's URL, for the fit of `results`.

    `parts` holds keys of `lab_report.FIGURE_PARTS`. `sigma_name` names the column of error bars, or is "".
    """
    plot = FitPlot(results.problem, results.data.x, results.data.y)
    figure = lab_report.build_print_figure(plot, results.fit, inverses, parts, sigma_name)
    return wrap_figure(figure, results.data.y.name)


def wrap_figure(figure: style.Figure, y_name: str) -> dict[str, Any]:
    """Return the argument of `FigureEditor.render`, without plotly's URL, for `figure`, a fit of `y_name`."""
    return {
        "json": style.to_json(figure),
        "config": style.PLOTLY_CONFIG,
        "alt": f"{y_name}: the data and the fitted model",
    }
