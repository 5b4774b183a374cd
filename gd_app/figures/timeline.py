"""Selection of the descent steps to animate. The frame count is bounded for any number of steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gd_app.session.view import RunSeries
from gd_core.arrays import Array
from gd_core.lowlevel import ParameterSpace

NEIGHBOUR_STEP_COUNT = 12  # steps kept on each side of the current step, so that the step buttons skip none


@dataclass(frozen=True, eq=False)
class Timeline:
    """The steps at which a set of runs is sampled for animation."""

    run_series: Sequence[RunSeries]
    space: ParameterSpace
    frame_count: int = 200  # half are consecutive initial steps; the rest are spaced geometrically
    current_step: int = 0  # the step that the player shows
    loss_offset: float = 0.0  # subtracted from losses, since a function with no data can be negative

    @cached_property
    def last_step(self) -> int:
        """The last step that any of the runs displays."""
        return max(series.last_step for series in self.run_series)

    @cached_property
    def steps(self) -> NDArray[np.intp]:
        """The step index of each frame, in increasing order."""
        half = self.frame_count // 2
        later = np.geomspace(half, max(self.last_step, half), half).round()
        near = np.arange(-NEIGHBOUR_STEP_COUNT, NEIGHBOUR_STEP_COUNT + 1) + (
            self.current_step or self.last_step
        )
        return np.unique(np.concatenate([np.arange(half), later, near]).clip(0, self.last_step)).astype(
            np.intp
        )

    def get_steps(self, series: RunSeries) -> NDArray[np.intp]:
        """Return the step index of each animation frame of the run `series`, up to its last step."""
        return np.minimum(self.steps[: np.searchsorted(self.steps, series.last_step) + 1], series.last_step)

    def get_iterates(self, series: RunSeries) -> Array:
        """Return the iterates of `series` in the coordinates of `space`: (parameters, frames)."""
        return series.run.convert_iterates(self.space)[:, self.get_steps(series)]

    def get_losses(self, series: RunSeries) -> Array:
        """Return the loss of `series` at each frame, minus `loss_offset`."""
        return series.run.losses[self.get_steps(series)] - self.loss_offset
