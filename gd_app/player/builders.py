"""Construction of player specifications from a session's results."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gd_app.figures import curves
from gd_app.figures.contour import build_contour_figure
from gd_app.figures.fits import FitPlot
from gd_app.figures.loss_grid import LossGrid
from gd_app.figures.surface import (
    Surface,
    build_bowl,
    build_open_surface,
    build_surface_figure,
    find_rim_loss,
)
from gd_app.figures.timeline import Timeline
from gd_app.formatting.parameters import ParameterDisplay
from gd_app.formatting.units import format_number
from gd_app.player import captions, previews
from gd_app.player.frames import ModelRenderer, build_frames
from gd_app.player.spec import PlayerSpec, PreviewSweep, Slider
from gd_app.session.results import SessionResults
from gd_app.session.view import MinimumMarker, RunSeries
from gd_core import SCHEDULES, Fit
from gd_core.analysis import get_reference_start, plane_for

TRUE_SHAPE_ASPECT_RATIO = 1.8  # width / height of a map whose axes have the same scale


def get_loss_grid(results: SessionResults) -> LossGrid:
    """Return the cached loss grid of the contour map, or of the loss curve if there is one parameter.

    By default a map's contours are spaced logarithmically, but the scale is linear for a convex curve, and for a
    function with no minimum.
    """
    plane, height = results.view.plane, results.settings.height
    is_convex_curve = len(plane.axes) == 1 and results.problem.is_convex
    has_minimum = results.has_table or bool(results.automatic_fit.valleys)
    log = height == "log" or (height == "auto" and has_minimum and not is_convex_curve)
    return results.cache.get_or_compute_shared(
        "landscape",
        "",
        (LossGrid, plane, log),
        lambda _: LossGrid(plane, results.view.parameter_display, log),
    )


def get_surface(results: SessionResults) -> Surface:
    """Return the 3D surface: a bowl if the loss has one, by default with linear height, and else the map's grid."""
    map_grid, is_log_scale = get_loss_grid(results), results.settings.height == "log"
    if not results.problem.is_convex:
        return build_open_surface(map_grid)
    rim_loss = find_rim_loss(map_grid, np.hstack([run.scaled_iterates[:, :1] for run in results.fit.runs]))
    return results.cache.get_or_compute_shared(
        "surface",
        "",
        (Surface, map_grid, rim_loss, is_log_scale),
        lambda _: build_bowl(map_grid, rim_loss, is_log_scale) or build_open_surface(map_grid),
    )


def has_log_height(results: SessionResults) -> bool:
    """Return whether the 3D surface, or the loss curve of one parameter, has a logarithmic height."""
    map_grid = get_loss_grid(results)
    return (map_grid if map_grid.is_curve else get_surface(results).loss_grid).is_log_scale


def build_descent_spec(
    results: SessionResults,
    compared_series: Sequence[RunSeries] = (),
    losses: bool = False,
    hidden: bool = False,
) -> PlayerSpec:
    """Return the figures, animation frames and controls that show a descent in the browser.

    The figures are the loss surface, its contour map and the fitted models.

    `losses` adds a plot of loss against step. `compared_series`, if given, replaces the session's runs. With
    `hidden`, each run stays at its start, and the result contains nothing about later steps.
    """
    view, loss_grid, settings = results.view, get_loss_grid(results), results.settings
    run_series = compared_series or view.series
    if hidden:
        run_series = [series._replace(last_step=0) for series in compared_series] or view.initial_series
    quantities = (*results.data.x, results.data.y) if results.has_table else ()
    display_options = losses, hidden, settings.step, settings.height
    player_spec, renderer = results.cache.get_or_compute_shared(
        "descent_plots",
        "",
        (_build_descent_plots, results.fit, loss_grid, tuple(run_series), quantities, display_options),
        lambda _: _build_descent_plots(results, loss_grid, run_series, losses, hidden),
    )
    if hidden:
        return player_spec
    return replace(
        player_spec,
        sliders=[_build_rate_slider(results)],
        previews=_get_descent_previews(results, compared_series, loss_grid, renderer),
        legend=captions.build_legend(results, compared_series),
    )


def _build_descent_plots(
    results: SessionResults, loss_grid: LossGrid, run_series: Sequence[RunSeries], losses: bool, hidden: bool
) -> tuple[PlayerSpec, ModelRenderer | None]:
    """Return the player of `build_descent_spec` without its controls, and the renderer of its fitted models.

    Sessions share the result, so every setting that this reads must be in its cache key.
    """
    loss_offset = 0.0 if results.has_table else loss_grid.loss_range[0]
    timeline = Timeline(
        run_series, results.problem.space, current_step=results.settings.step, loss_offset=loss_offset
    )
    figures, arrangement, renderer = {"map": build_contour_figure(loss_grid)}, "row", None
    if results.has_table:
        plot = FitPlot(results.problem, results.data.x, results.data.y)
        renderer = ModelRenderer(plot, plot.build_figure([], small=True))
        figures["fit"] = renderer.figure
    if not loss_grid.is_curve:
        figures, arrangement = (
            {"scene": build_surface_figure(get_surface(results), loss_grid)} | figures,
            "player" if losses else "surface",
        )
    views = (
        "The loss surface, its map and the fitted models" if results.has_table else "The surface and its map"
    )
    alt = f"{views}, with every run. Space plays; the arrow keys step."
    if losses:
        title = "Loss" if results.has_table else "Height above the lowest in view"
        figures["loss"] = curves.build_loss_axes(
            timeline, None if hidden else loss_grid.loss_range[0] - loss_offset, title
        )
    animation = build_frames(loss_grid, timeline, () if hidden else results.view.valleys, renderer, losses)
    return PlayerSpec(alt, figures, arrangement, animation, timeline, autoplay=losses), renderer


def _build_rate_slider(results: SessionResults) -> Slider:
    """Return the learning-rate slider, with the stability limit marked if it is known."""
    rates, rate = results.view.rates, results.fit.config.rate
    texts = [f"{value:g}" for value in rates.values]
    text = f"{rate:g}" if results.options.rate else f"{rate:g} (auto)"
    if results.fit.config.schedule is SCHEDULES["line-search"]:  # the line search may choose a smaller rate
        text = f"≤ {text}"
    limit = (rates.stable_rate, f"stable limit {rates.stable_rate:.3g}") if rates.stable_rate else None
    return Slider("Learning rate", rates.values, texts, rate, text, "rates", limit)


def _get_descent_previews(
    results: SessionResults,
    compared_series: Sequence[RunSeries],
    loss_grid: LossGrid,
    renderer: ModelRenderer | None,
) -> dict[str, PreviewSweep]:
    """Return the lazily computed paths that follow the rate slider ("rates") and the pointer ("starts").

    Each is cached by the inputs that affect it.
    """
    view, fit, run_series, minima = (
        results.view,
        results.fit,
        results.view.initial_series,
        results.view.minima,
    )
    minimum_losses = tuple(format_number(valley.loss) for valley in view.valleys)
    start_options = replace(
        fit.options, start=(), starts=None, seed=fit.options.seed if fit.config.batch_size else 0
    )
    starts = PreviewSweep(partial(previews.compute_start_previews, fit, minima, loss_grid))
    starts = get_cached_preview(results, "starts", (start_options, loss_grid.plane, minimum_losses), starts)
    if compared_series:  # the current settings run from one start, in the colour after the pinned runs'
        fit, minima = results.studies.fit_from_lead_start("current"), minima[:, :0]
        run_series = [
            compared_series[-1]._replace(
                colour=sum(series.is_pinned for series in compared_series), is_pinned=False
            )
        ]
    compared_key = (run_series[0].colour, get_reference_start(fit)) if compared_series else None
    rate_key = replace(fit.options, rate=None), loss_grid.plane, minimum_losses, compared_key
    rates = PreviewSweep(
        partial(previews.compute_rate_previews, fit, view.rates, run_series, minima, loss_grid, renderer)
    )
    return {"rates": get_cached_preview(results, "rates", rate_key, rates), "starts": starts}


def get_cached_preview(
    results: SessionResults, name: str, inputs: Hashable, preview: PreviewSweep
) -> PreviewSweep:
    """Return the cached `PreviewSweep`, the frames that follow a drag, for `name` and `inputs`.

    If there is none, cache and return `preview`.

    Reusing a sweep keeps the browser's copy valid.
    """
    # Model curves are encoded in axis coordinates.
    scales = tuple(q.log_scale for q in (*results.data.x, results.data.y)) if results.has_table else ()
    return results.cache.get_or_compute_shared(
        ("preview", name), "", (PreviewSweep, name, inputs, scales), lambda _: preview
    )


def build_close_up_spec(
    results: SessionResults, alt: str, fit: Fit, run_series: Sequence[RunSeries], true_shape: bool = False
) -> PlayerSpec:
    """Return a contour map around `run_series`, in the solver coordinates of `fit`.

    With `true_shape`, both axes have the same scale.
    """
    space = fit.problem.space
    minimum = space.convert_from(results.problem.space, results.best_minimum)
    plane = plane_for(fit, minimum, [series.run for series in run_series], results.view.axes)
    if true_shape:
        plane = plane.widen_to_aspect_ratio(TRUE_SHAPE_ASPECT_RATIO)
    loss_grid, timeline = LossGrid(plane, ParameterDisplay(fit.problem)), Timeline(run_series, space)
    marker = MinimumMarker("", minimum, float(fit.problem.objective.value(minimum)[0]), ())
    return PlayerSpec(
        alt,
        {"map": build_contour_figure(loss_grid, true_shape)},
        frames=build_frames(loss_grid, timeline, [marker]),
    )
