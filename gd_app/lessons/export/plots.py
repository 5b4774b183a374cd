"""The plots that an exported step shows above its player, for the pages and tabs that are not the player itself."""

from gd_app.figures import curves
from gd_app.figures.fits import FitPlot
from gd_app.figures.lab_report import build_session_figure
from gd_app.formatting.descriptions import name_standardized_quantity
from gd_app.lessons.schema import Step
from gd_app.player import builders
from gd_app.player.spec import PlayerSpec
from gd_app.session.model_selection import VALIDATION_CURVES
from gd_app.session.results import SessionResults
from gd_app.session.view import RunSeries


def build_lead_specs(step: Step, results: SessionResults, is_hidden: bool) -> dict[str, PlayerSpec]:
    """Return the plots, by caption, that an exported lesson `step` shows above its animation.

    They stand in for the app's page and tab of that step. With `is_hidden`, they contain no results.
    """
    match step.page, step.settings.view:
        case "data" | "model" | "prediction", _ if results.has_table:
            return {"": _build_data_spec(results, has_model=step.page == "prediction" and not is_hidden)}
        case "descent", "rate":
            figure = curves.build_rate_sweep_figure(results.studies.rate_sweep, results.fit.config.rate)
            return {"": PlayerSpec("Iterations needed against the learning rate", {"rates": figure})}
        case "descent", "standardize":
            specs, subject = {}, name_standardized_quantity(results.studies.standardization_fits[1].problem)
            for caption, fit in zip(
                (f"Raw {subject}", f"Standardized {subject}"),
                results.studies.standardization_fits,
                strict=True,
            ):
                series = RunSeries.from_fit(caption, 0, fit)
                specs[caption] = builders.build_close_up_spec(
                    results,
                    f"{caption}: the contour map and the path",
                    fit,
                    [series._replace(last_step=0) if is_hidden else series],
                    true_shape=fit.problem.space.standardized,
                )
            return specs
    return {}


def _build_data_spec(results: SessionResults, has_model: bool) -> PlayerSpec:
    """Return the plot of the rows. `has_model` adds the prediction, and any validation curve that is selected."""
    settings, data = results.settings, results.data
    if not has_model:
        figure = FitPlot(results.problem, data.x, data.y).build_figure([])
        return PlayerSpec("The data, without the model", {"fit": figure})
    figures = {"fit": build_session_figure(results)}
    if settings.detail == "quality" and settings.curve in VALIDATION_CURVES:
        title, compute_curve, axis_scale = VALIDATION_CURVES[settings.curve]
        curve = results.model_selection.compute_validation_curve(compute_curve)
        figures["curve"] = curves.build_validation_figure(curve, title, axis_scale)
    return PlayerSpec("The prediction on the fitted model", figures)
