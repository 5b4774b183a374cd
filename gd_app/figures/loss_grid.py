"""The loss on a parameter grid, evaluated once for both the 3D surface and the contour map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_app.figures import style
from gd_app.figures.style import Figure
from gd_app.formatting import descriptions
from gd_app.formatting.parameters import ParameterDisplay
from gd_app.formatting.units import format_number
from gd_app.session.manual_parameters import compute_round_ticks
from gd_core.analysis import Plane, TiltedPlane
from gd_core.arrays import Array

GRID_SIZE = 80  # grid points along each axis
CONTOUR_LEVELS = {"start": 0.04, "end": 1, "size": 0.08}  # in normalized height
HEIGHT_RANGE = [-0.04, 1.04]  # limits of the loss axis, in normalized height


@dataclass(frozen=True, eq=False)
class LossGrid:
    """The loss over the window of `plane`, with conversions to plot coordinates."""

    plane: Plane
    parameters: ParameterDisplay
    is_log_scale: bool = True
    max_loss: float | None = None  # if set, the top of the loss axis, above which a surface is cut off
    grid_size: int = GRID_SIZE

    @cached_property
    def grid(self) -> Array:
        """The points at which the loss is evaluated, in plane coordinates: (axes, grid_size, …)."""
        return self.plane.build_grid(self.grid_size)

    @cached_property
    def losses(self) -> Array:
        """The loss at each grid point. A non-finite loss is NaN, which plotly leaves blank."""
        losses = self.plane.compute_loss(self.grid)
        return np.where(np.isfinite(losses), losses, np.nan)

    @cached_property
    def loss_range(self) -> tuple[float, float]:
        """The lowest and the highest loss displayed."""
        losses = np.append(self.losses, self.plane.compute_loss(self.plane.to_plane(self.plane.anchor)))
        finite = losses[np.isfinite(losses)]
        if not self.parameters.problem.is_linear:  # cap the range, which a pole of the formula would dominate
            finite = np.minimum(finite, finite.min() + 100 * (np.quantile(finite, 0.9) - finite.min()))
        return float(finite.min()), float(finite.max()) if self.max_loss is None else self.max_loss

    @cached_property
    def log_origin(self) -> float:
        """The value subtracted from the loss before its logarithm is taken.

        It is 0, unless the minimum is so high that the surface would look flat, or its basin is so narrow
        that it would look jagged on the grid.
        """
        low, high = self.loss_range
        minimum = self.plane.to_plane(self.plane.anchor)
        neighbour_losses = self.plane.compute_loss(
            minimum + 1.6 * np.diag(np.ptp(self.plane.window, axis=1) / self.grid_size)
        )
        increase = np.nan_to_num(neighbour_losses, nan=low, posinf=low).max() - low
        return low - max(min(low, (high - low) / 3), increase, 1e-6 * abs(high), 1e-300)

    def transform_loss(self, loss: Array) -> Array:
        """Return log(`loss` - `log_origin`) on a logarithmic scale, and otherwise `loss`."""
        return np.log(np.maximum(loss - self.log_origin, 1e-300)) if self.is_log_scale else loss

    def normalize_loss(self, loss: Array) -> Array:
        """Return `loss` as a height: 0 at the lowest loss displayed and 1 at the highest."""
        low, high = self.transform_loss(np.array(self.loss_range))
        return np.clip((self.transform_loss(loss) - low) / (high - low or 1), -1, 9).astype(np.float32)

    def to_axis_coordinates(self, theta: Array) -> Array:
        """Return the position of `theta` as fractions of the map's axes: (2, …).

        With one parameter, the second coordinate is the loss.
        """
        points = self.plane.to_plane(theta)
        fractions = self.plane.to_window_fractions(points)
        if self.is_curve:
            low, high = HEIGHT_RANGE
            return np.vstack(
                [fractions, (self.normalize_loss(self.plane.compute_loss(points)) - low) / (high - low)]
            )
        return fractions

    def compute_tangent_slopes(self, theta: Array) -> Array:
        """Return the slope of the plotted one-parameter loss curve at `theta`, in axis fractions."""
        delta = 2e-3 * np.diff(self.plane.window)
        (left, below), (right, above) = (
            self.to_axis_coordinates(theta - delta),
            self.to_axis_coordinates(theta + delta),
        )
        with np.errstate(all="ignore"):
            return np.nan_to_num((above - below) / (right - left), posinf=0, neginf=0)

    @property
    def is_curve(self) -> bool:
        """Whether there is one parameter, so that the loss is a curve and not a surface."""
        return len(self.plane.axes) == 1

    @property
    def height_title(self) -> str:
        """The name of the plotted quantity: "loss", or "height" for a function with no data."""
        return descriptions.get_objective_name(self.parameters.problem)

    def get_axis_title(self, axis: int) -> str:
        """Return the title of the plot's `axis`, 0 or 1: a parameter's name, or a direction between minima."""
        if isinstance(self.plane, TiltedPlane):
            return ("from A toward B", "toward C")[axis]
        return self.parameters.names[self.plane.axes[axis]]

    def to_display_units(self, axis: int, values: Array) -> Array:
        """Convert `values` along `axis` from solver coordinates to the units of its tick labels."""
        return (
            values
            if isinstance(self.plane, TiltedPlane)
            else self.parameters.to_display_units(self.plane.axes[axis], values)
        )

    def get_axis_range(self, axis: int) -> list[float]:
        """Return the limits of `axis` in display units."""
        return self.to_display_units(axis, self.plane.window[axis]).tolist()

    def build_trace(self, trace_type: str) -> Figure:
        """Return the normalized losses as a plotly trace of `trace_type`, "contour" or "surface"."""
        x, y, z = (
            self.to_display_units(0, self.grid[0, 0]),
            self.to_display_units(1, self.grid[1, :, 0]),
            self.normalize_loss(self.losses),
        )
        return {
            "type": trace_type,
            "x": x,
            "y": y,
            "z": np.minimum(z, 1) if self.max_loss is None else z,
            "colorscale": style.SURFACE_COLOUR_SCALE,
            "showscale": False,
        }

    def compute_loss_ticks(self) -> Figure:
        """Return plotly ticks at rounded losses, about evenly spaced along the loss axis."""
        ticks = self._compute_log_ticks() if self.is_log_scale else compute_round_ticks(*self.loss_range, 5)
        heights = self.normalize_loss(ticks)
        is_visible = (HEIGHT_RANGE[0] <= heights) & (heights <= 1)
        return {
            "tickvals": heights[is_visible].tolist(),
            "ticktext": [format_number(tick, 10) for tick in ticks[is_visible]],
        }

    def _compute_log_ticks(self) -> Array:
        """Return up to three rounded losses that are about evenly spaced on the logarithmic scale."""
        low, high = self.transform_loss(np.array(self.loss_range))
        losses = np.exp(low + (high - low) * np.array([0.15, 0.5, 0.85])) + self.log_origin
        digits = 1 if losses[-1] > 5 * losses[0] else 2 if losses[-1] > 1.5 * losses[0] else 4
        return np.unique(
            [float(f"{loss:.{digits}g}") for loss in np.maximum(losses, min(self.loss_range[0], 0))]
        )
