"""The Model page's player: a model that the user sets with sliders, and its point on the loss surface.

Each slider has a slice: the loss against its parameter, with the other parameters at their current values.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gd_app.figures import style
from gd_app.figures.contour import build_contour_figure
from gd_app.figures.fits import FitPlot
from gd_app.figures.loss_grid import LossGrid
from gd_app.formatting.units import format_number
from gd_app.player import encoding, frames
from gd_app.player.builders import get_cached_preview
from gd_app.player.frames import AnimationFrames, ModelRenderer
from gd_app.player.spec import PlayerSpec, PreviewSweep, Slider
from gd_app.session.manual_parameters import ManualParameters
from gd_app.session.results import SessionResults
from gd_app.session.view import MinimumMarker
from gd_core.analysis import SURFACE_ROW_COUNT, Plane
from gd_core.arrays import Array
from gd_core.lowlevel import Problem, Progress

SLICE_POINT_COUNT = 80
SLICE_LOSS_QUANTILE = 0.8  # the corners of the map are so high that they would flatten the curves
PREVIEW_ROW_COUNT = 12_000  # during a drag, the loss and its derivatives are estimated from this many rows
SLICE_MARGIN = {"l": 52, "r": 64, "t": 24, "b": 26}  # aligns the axis with the slider's track in player.css


@dataclass(frozen=True, eq=False)
class ManualRenderer:
    """Encodes a parameter vector for each of the Model page's plots."""

    model_renderer: ModelRenderer
    loss_grid: LossGrid  # over the ranges of the sliders
    loss_range: tuple[float, float]  # of each slice's vertical axis

    def encode_frame(self, theta: Array, problem: Problem) -> AnimationFrames:
        """Return the drawing data for the slider values `theta`, (parameters, 1), as one animation frame.

        It has the model, its residuals, its position on the contour map, and the loss along each parameter.

        The loss and derivatives in its text are those of `problem`, and are marked as estimates if that is
        a sample of the rows.
        """
        plane, is_exact = self.loss_grid.plane, problem is self.loss_grid.parameters.problem
        with np.errstate(all="ignore"):  # a formula may be undefined at theta
            loss, gradient = problem.objective.value(theta)[0], problem.objective.gradient(theta)[:, 0]
        position = encoding.clamp_points(self.loss_grid.to_axis_coordinates(theta))
        run = self.model_renderer.encode_with_residuals(theta, style.RUN_COLOURS[0]) | {
            "x": encoding.encode_fractions(position[0]),
            "y": encoding.encode_fractions(position[1]),
            "slices": [self._encode_slice(theta, axis, gradient[axis], is_exact) for axis in plane.axes],
        }
        text = f"Loss {format_number(loss)}" if is_exact else f"Loss about {format_number(loss)}"
        return {"steps": [0], "runs": [run], "text": text if np.isfinite(loss) else "No finite loss"}

    def get_slice_plane(self, theta: Array, axis: int) -> Plane:
        """Return the line through `theta` along the parameter `axis`, over the range of its slider."""
        plane = self.loss_grid.plane
        return replace(plane, anchor=theta, axes=(axis,), window=plane.window[[plane.axes.index(axis)]])

    def _encode_slice(self, theta: Array, axis: int, derivative: float, is_exact: bool) -> AnimationFrames:
        """Return the loss along the parameter `axis` through `theta`, and its tangent, in fractions of the axes.

        `derivative` is that of the loss with respect to the parameter, in solver coordinates.
        """
        line, display = self.get_slice_plane(theta, axis), self.loss_grid.parameters
        points = np.hstack([line.build_grid(SLICE_POINT_COUNT), line.to_plane(theta)])
        low, high = self.loss_range
        heights = (line.compute_loss(points) - low) / (high - low)
        name = display.names[axis]
        label = f"∂J/∂{name}" if name.isidentifier() else "Derivative"
        has_tangent = np.isfinite(derivative) and np.isfinite(heights[-1])
        value = format_number(derivative / display.scale_factors[axis])
        return {
            "heights": encoding.encode_fractions(heights[:-1]),
            "x": float(line.to_window_fractions(points)[0, -1]),
            "y": float(heights[-1]) if np.isfinite(heights[-1]) else None,
            "tangentSlope": float(derivative * np.ptp(line.window) / (high - low)) if has_tangent else None,
            "text": f"{label} {'=' if is_exact else '≈'} {value}" if has_tangent else "No derivative here",
        }


def _choose_loss_range(loss_grid: LossGrid, current_loss: float) -> tuple[float, float]:
    """Return the limits of the slices' vertical axes, which cover most of `loss_grid` and `current_loss`."""
    low, high = loss_grid.loss_range
    high = min(high, np.nanquantile(np.append(loss_grid.losses, low), SLICE_LOSS_QUANTILE))
    if high < current_loss < np.inf:
        high = low + 1.3 * (current_loss - low)
    low, high = style.pad_range(low, high)
    return low, high


def compute_slider_previews(
    manual: ManualParameters, index: int, renderer: ManualRenderer, progress: Progress | None = None
) -> list[AnimationFrames]:
    """Return the frame at each value of the slider at `index`."""
    theta, sample = manual.sweep_slider(index), manual.display.problem.sample_problem(PREVIEW_ROW_COUNT)
    sweep_points = []
    for i in range(theta.shape[1]):
        sweep_points.append(renderer.encode_frame(theta[:, [i]], sample))
        if progress:
            progress(i / theta.shape[1])
    return sweep_points


def build_manual_spec(results: SessionResults, alt: str, reference_name: str) -> PlayerSpec:
    """Return the Model page's figures and controls: the user's model, and a slider for up to two parameters.

    Each slider has a plot of the loss along its parameter, and two sliders also get a contour map.

    `reference_name` labels the best model, which is drawn for comparison.
    """
    manual, plot = results.view.manual_parameters, FitPlot(results.problem, results.data.x, results.data.y)
    loss_grid = _get_slider_grid(results)
    model_renderer = ModelRenderer(plot, plot.build_reference_figure(manual.minimum, reference_name))
    renderer = ManualRenderer(model_renderer, loss_grid, _choose_loss_range(loss_grid, manual.loss))
    figures, sliders, sweeps = {"fit": model_renderer.figure}, [], {}
    for i in range(len(manual.axes)):
        figures[f"slice-{i}"] = _build_slice_axes(renderer, i)
        sliders.append(slider := _build_slider(manual, i))
        sweep = PreviewSweep(partial(compute_slider_previews, manual, i, renderer))
        sweeps[slider.sweep] = get_cached_preview(
            results, slider.sweep, (loss_grid, renderer.loss_range, manual.move_slider(i, 0)), sweep
        )
    if not loss_grid.is_curve:
        figures["map"] = build_contour_figure(loss_grid)
        figures["map"]["layout"]["margin"] |= {"t": 28}
    animation = renderer.encode_frame(manual.theta, results.problem)
    minima = [MinimumMarker("", manual.minimum, manual.best_loss, ())]
    animation |= frames.describe_map(loss_grid, minima)
    animation |= {
        "rows": model_renderer.row_coordinates,
        "showsSquares": results.settings.squares and can_show_squares(results),
        "sliceColour": style.ACCENT,
        "excludedBySlice": [
            renderer.get_slice_plane(manual.minimum, axis).find_excluded_regions().tolist()
            for axis in manual.axes
        ],
    }
    return PlayerSpec(alt, figures, "model", animation, sliders=sliders, previews=sweeps)


def can_show_squares(results: SessionResults) -> bool:
    """Return whether the loss squares the vertical distances that the plot shows."""
    problem = results.problem
    return problem.has_squared_loss and not (
        problem.is_binary or problem.model.logarithm or results.data.y.log_scale
    )


def _get_slider_grid(results: SessionResults) -> LossGrid:
    """Return the cached loss grid over the ranges of the sliders."""
    manual, problem = results.view.manual_parameters, results.problem
    window = np.array(
        [
            [manual.display.to_solver_units(axis, value) for value in values[[0, -1]]]
            for axis, values in zip(manual.axes, manual.slider_values, strict=True)
        ]
    )
    objective = problem.sample_problem(SURFACE_ROW_COUNT).objective
    return results.cache.get_or_compute_shared(
        "slider grid",
        "",
        (ManualRenderer, problem, manual.axes, manual.minimum.tobytes(), window.tobytes()),
        lambda _: LossGrid(Plane(objective, manual.minimum, manual.axes, window), manual.display),
    )


def _build_slice_axes(renderer: ManualRenderer, index: int) -> style.Figure:
    """Return the empty axes on which the browser draws the loss against the parameter of slider `index`."""
    x = style.build_axis("", range=renderer.loss_grid.get_axis_range(index), automargin=False, nticks=6)
    y = style.build_axis(
        "Loss J", range=renderer.loss_range, nticks=4, exponentformat="SI", separatethousands=False
    )
    return style.build_figure([], xaxis=x, yaxis=y, margin=SLICE_MARGIN)


def _build_slider(manual: ManualParameters, index: int) -> Slider:
    """Return the slider at `index`, at its current value."""
    values, value = manual.slider_values[index].tolist(), manual.display_values[index]
    label, texts = manual.display.names[manual.axes[index]], list(map(_format_slider_value, values))
    return Slider(label, values, texts, value, _format_slider_value(value), f"weight-{index}")


def _format_slider_value(value: float) -> str:
    """Format a round `value` with all its digits, and any other with six significant digits."""
    text = format_number(value, 12)
    return text if len(text.strip("−0.")) < 11 else format_number(value, 6)
