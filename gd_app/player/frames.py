"""Animation frames: the data that the JavaScript player draws over the static figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gd_app.figures import boundaries, style
from gd_app.figures.fits import FitPlot
from gd_app.figures.loss_grid import LossGrid
from gd_app.figures.timeline import Timeline
from gd_app.formatting import descriptions
from gd_app.player import encoding
from gd_app.session.view import MinimumMarker, RunSeries
from gd_core.analysis import TiltedPlane
from gd_core.arrays import Array
from gd_core.lowlevel import sample_rows

type AnimationFrames = dict[str, Any]

MAX_CURVE_POINTS = 120_000  # total over the models of one animation
RUN_OVERHEAD_POINTS = 50  # fixed cost of serializing one run's models, in points
CURVE_POINT_COUNT = 160  # points on a nonlinear model's curve
MAX_RESIDUAL_ROWS = 120  # rows whose residuals are drawn
THEME_COLOURS = {
    "foreground": style.FOREGROUND,
    "muted": style.MUTED,
    "background": style.BACKGROUND,
    "excludedColour": style.EXCLUDED,
}


@dataclass(frozen=True, eq=False)
class ModelRenderer:
    """Encodes model predictions in the axis coordinates of `figure`, a plot of the data."""

    plot: FitPlot
    figure: style.Figure

    @cached_property
    def inputs(self) -> Array:
        """The inputs at which each model is evaluated."""
        return self.plot.build_input_grid(CURVE_POINT_COUNT)

    @property
    def point_count(self) -> int:
        """The number of values that encode one model."""
        if self.plot.has_boundary:
            return 4 if self._has_linear_boundary else 2 * boundaries.BOUNDARY_POINT_COUNT
        return len(self.inputs)

    @property
    def _has_linear_boundary(self) -> bool:
        """Whether the decision boundary is a straight line, so that two points define it."""
        return self.plot.problem.has_linear_predictor and self.plot.problem.parameter_count <= 3

    @cached_property
    def _residual_rows(self) -> Any:
        """The sample of rows whose residuals are drawn."""
        return sample_rows(len(self.plot.y), MAX_RESIDUAL_ROWS)

    @property
    def row_coordinates(self) -> AnimationFrames:
        """The encoded x coordinates of a model's points, and the coordinates of the sampled rows."""
        plot, span = self.plot, self.figure["layout"]["xaxis"]["range"]
        return {
            "curveX": encoding.encode_on_axis(plot.to_x_coordinates(self.inputs, plot.y), span),
            "x": encoding.encode_on_axis(plot.to_x_coordinates(plot.x, plot.y)[self._residual_rows], span),
            "y": self._encode_y(plot.y[self._residual_rows]),
            "dotted": plot.is_parity_plot or (plot.has_boundary and not self._has_linear_boundary),
        }

    def encode_curves(self, theta: Array) -> AnimationFrames:
        """Return the encoded curve of each column of `theta`.

        A decision boundary also has its own x coordinates, under the key "boundaryX".
        """
        plot = self.plot
        if plot.has_boundary:
            compute_boundaries = (
                boundaries.compute_linear_boundaries
                if self._has_linear_boundary
                else boundaries.compute_curved_boundaries
            )
            x, y = compute_boundaries(plot.problem, plot.window, theta)
            return {"boundaryX": encoding.encode_fractions(x), "curves": encoding.encode_fractions(y)}
        predicted = plot.predict(self.inputs, theta).T
        if predicted.shape[1] > 2 or plot.is_parity_plot:
            return {"curves": self._encode_y(predicted)}
        # Clipping to the 16-bit range would change a steep line's slope, so lines are sent as float32.
        low, high = self.figure["layout"]["yaxis"]["range"]
        fractions = (plot.predicted_quantity.to_plot_values(predicted) - low) / (high - low)
        return {"curves": style.encode_array(np.clip(fractions, -1e6, 1e6).astype(np.float32))}

    def encode_with_residuals(self, theta: Array, colour: str) -> AnimationFrames:
        """Return a one-frame run of `theta`, with the predictions from which residuals are drawn."""
        run = {"frameCount": 1, "colour": colour} | self.encode_curves(theta)
        if self.plot.has_boundary:
            return run
        return run | {
            "predicted": self._encode_y(self.plot.predict(self.plot.x[self._residual_rows], theta)[:, 0])
        }

    def _encode_y(self, y: Array) -> AnimationFrames:
        """Encode `y` as fractions of the figure's y axis."""
        return encoding.encode_on_axis(
            self.plot.predicted_quantity.to_plot_values(y), self.figure["layout"]["yaxis"]["range"]
        )


def encode_paths(loss_grid: LossGrid, timeline: Timeline, losses: bool = False) -> AnimationFrames:
    """Return the frames of each run's path on the surface and the map.

    With `losses`, each run also has its log10 loss, for the plot of loss against step.
    """
    runs = []
    for series in timeline.run_series:
        x, y = encoding.clamp_points(loss_grid.to_axis_coordinates(timeline.get_iterates(series)))
        run = {
            "frameCount": len(x),
            "colour": style.get_run_colour(series.colour),
            "x": encoding.encode_fractions(x),
            "y": encoding.encode_fractions(y),
        }
        if losses:
            run["loss"] = np.log10(np.maximum(timeline.get_losses(series), 1e-300)).astype(np.float32)
        flags = {"hasUserStart": series.has_user_start, "pinned": series.is_pinned}
        runs.append(run | {name: True for name, is_set in flags.items() if is_set})
    return {"steps": timeline.steps.astype(np.float32), "runs": runs}


def add_model_curves(
    animation: AnimationFrames,
    renderer: ModelRenderer,
    timeline: Timeline,
    point_budget: int,
    ends_only: bool = False,
) -> None:
    """Add model curves to the runs in `animation` until `point_budget` is exhausted.

    The best run of each colour has priority. With `ends_only`, only a run's final model is added.
    """
    run_series = timeline.run_series
    by_loss = sorted(range(len(run_series)), key=lambda i: run_series[i].run.loss)
    best_per_colour = {run_series[i].colour: i for i in reversed(by_loss)}.values()
    for i in sorted(by_loss, key=lambda i: i not in best_per_colour):
        theta = (
            timeline.get_iterates(run_series[i])[:, -1:]
            if ends_only
            else timeline.get_iterates(run_series[i])
        )
        animation["runs"][i] |= renderer.encode_curves(theta)
        point_budget -= theta.shape[1] * renderer.point_count + RUN_OVERHEAD_POINTS
        if point_budget <= 0:
            return


def build_frames(
    loss_grid: LossGrid,
    timeline: Timeline,
    valleys: Sequence[MinimumMarker] = (),
    models: ModelRenderer | None = None,
    losses: bool = False,
) -> AnimationFrames:
    """Return the full animation: paths, descent directions, tooltips, minima and any model curves."""
    animation = encode_paths(loss_grid, timeline, losses)
    for series, run in zip(timeline.run_series, animation["runs"], strict=True):
        theta = timeline.get_iterates(series)
        if loss_grid.is_curve:
            run["tangentSlopes"] = loss_grid.compute_tangent_slopes(theta).astype(np.float32)
        else:
            angles = loss_grid.plane.compute_descent_angles(loss_grid.plane.to_plane(theta))
            run["descentAngles"] = angles.astype(np.float32)
        run["text"] = (
            f"{_format_run_prefix(series)}: {_describe_point(loss_grid, theta[:, :1], series.run.losses[0])}"
        )
    if models:
        add_model_curves(animation, models, timeline, MAX_CURVE_POINTS)
        animation["rows"] = models.row_coordinates
    line_width = 2.5 if len(timeline.run_series) <= 16 else 1  # 1-pixel lines are much faster to draw
    return animation | describe_map(loss_grid, valleys) | {"lineWidth": line_width}


def describe_map(loss_grid: LossGrid, valleys: Sequence[MinimumMarker]) -> AnimationFrames:
    """Return what every frame draws on the map: the minima and the regions that bounds exclude, with the colours."""
    return THEME_COLOURS | {
        "minima": _build_minimum_markers(loss_grid, valleys),
        "excluded": loss_grid.plane.find_excluded_regions().tolist(),
    }


def _describe_point(loss_grid: LossGrid, theta: Array, loss: float) -> str:
    """Return the parameter values `theta` and their `loss` as tooltip text."""
    problem = loss_grid.parameters.problem
    return (
        f"{loss_grid.parameters.format_parameters(theta)}, "
        f"{descriptions.get_objective_name(problem)} {descriptions.format_loss(problem, loss)}"
    )


def _format_run_prefix(series: RunSeries) -> str:
    """Return the beginning of the tooltip for the start of `series`."""
    return f"{series.label}, from your start" if series.has_user_start else f"{series.label}, from"


def _build_minimum_markers(loss_grid: LossGrid, valleys: Sequence[MinimumMarker]) -> list[AnimationFrames]:
    """Return a marker for each local minimum, at the parameters that the table of valleys lists."""
    markers = []
    visible = valleys[:3] if isinstance(loss_grid.plane, TiltedPlane) else valleys
    for valley in visible:
        name = valley.name if len(valleys) > 1 else ""
        text = f"Valley {name}".strip() + f": {_describe_point(loss_grid, valley.theta, valley.loss)}"
        position = loss_grid.to_axis_coordinates(valley.theta)[:, 0].tolist()
        markers.append({"position": position, "name": name, "text": text})
    return markers
