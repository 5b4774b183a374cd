"""Preview sweeps over the learning rate and the start under the pointer."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gd_app.figures import style
from gd_app.figures.loss_grid import LossGrid
from gd_app.figures.timeline import Timeline
from gd_app.formatting import descriptions
from gd_app.formatting.units import format_count
from gd_app.player import encoding, frames
from gd_app.player.frames import AnimationFrames, ModelRenderer
from gd_app.session.view import RunSeries
from gd_core import Fit
from gd_core.analysis import RateGrid, compute_grid_paths, find_minimum_indices, iter_fits_by_rate
from gd_core.arrays import Array
from gd_core.lowlevel import Progress

# These limits keep each sweep under a megabyte.
PREVIEW_PATH_POINTS = 1000  # total over the paths of one sweep point
PREVIEW_CURVE_POINTS = 1100  # total over the model curves of one sweep point


def compute_rate_previews(
    fit: Fit,
    rate_grid: RateGrid,
    run_series: Sequence[RunSeries],
    minima: Array,
    loss_grid: LossGrid,
    renderer: ModelRenderer | None,
    progress: Progress | None = None,
) -> list[AnimationFrames]:
    """Return the animation frames of the runs of `fit` at each rate in `rate_grid`.

    With several `minima`, (parameters, minima), each run takes the colour of the one that it reaches.
    """
    sweep_points, loss_offset = [], 0.0 if renderer else loss_grid.loss_range[0]
    for trial in iter_fits_by_rate(fit, rate_grid, progress):
        trial_series = [
            series._replace(run=run, last_step=run.steps)
            for series, run in zip(run_series, trial.runs, strict=True)
        ]
        if minima.shape[1] > 1:
            reached = find_minimum_indices(fit.problem, np.hstack([run.theta for run in trial.runs]), minima)
            trial_series = [
                e._replace(colour=None if i < 0 else i)
                for e, i in zip(trial_series, reached.tolist(), strict=True)
            ]
        timeline = Timeline(
            trial_series,
            fit.problem.space,
            min(PREVIEW_PATH_POINTS // len(trial_series), 200),
            current_step=1,
            loss_offset=loss_offset,
        )
        sweep_point = frames.encode_paths(loss_grid, timeline, losses=True)
        if renderer:
            # Only a single line is animated, for exported pages. More would be too large to send.
            is_animated = renderer.plot.is_line and len(trial_series) == 1
            frames.add_model_curves(
                sweep_point, renderer, timeline, PREVIEW_CURVE_POINTS, ends_only=not is_animated
            )
        sweep_points.append(sweep_point | {"text": _describe_outcome(trial, timeline.last_step)})
    return sweep_points


def _describe_outcome(trial: Fit, step_count: int) -> str:
    """Return a summary of the statuses and the loss of `trial`.

    `step_count` is the player's count, which is less than requested if every run ended early.
    """
    status_counts = Counter(run.status for run in trial.runs)
    parts = [status if len(trial.runs) == 1 else f"{n} {status}" for status, n in status_counts.most_common()]
    if trial.status != "diverged":
        lowest = (
            f"{descriptions.get_objective_name(trial.problem)} "
            f"{descriptions.format_loss(trial.problem, trial.loss)}"
        )
        parts.append(lowest if len(trial.runs) == 1 else f"lowest {lowest}")
    return f"After {format_count(step_count, 'step')} at {trial.config.rate:g}: {', '.join(parts)}"


def compute_start_previews(
    fit: Fit, minima: Array, loss_grid: LossGrid, progress: Progress | None = None
) -> AnimationFrames | None:
    """Return a descent path from each point of a grid over the map, in row-major order.

    Return None for one parameter, or if the preview budget is too small for a grid.
    """
    paths = None if loss_grid.is_curve else compute_grid_paths(fit, loss_grid.plane, minima, progress)
    if paths is None:
        return None
    named_count = minima.shape[1] if minima.shape[1] > 1 else 0
    x, y = encoding.clamp_points(loss_grid.plane.to_window_fractions(paths.points))
    return {
        "gridSize": paths.grid_size,
        "x": encoding.encode_fractions(x),
        "y": encoding.encode_fractions(y),
        "colourIndices": [i if 0 <= i < named_count else named_count for i in paths.minimum_indices],
        "colours": [*map(style.get_run_colour, range(named_count)), style.FOREGROUND],
    }
