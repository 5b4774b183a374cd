"""Two model parameters that the user sets manually with sliders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_app.formatting.parameters import ParameterDisplay
from gd_core.arrays import Array

MAX_SLIDER_STEPS = 300  # about one per pixel


def compute_round_ticks(low: float, high: float, max_intervals: int) -> Array:
    """Return values that cover `low` to `high` in about `max_intervals` intervals or fewer.

    The spacing is 1, 2 or 5 times a power of ten.
    """
    min_spacing = (high - low) / max_intervals or 1.0
    power = math.floor(math.log10(min_spacing))
    spacing = next(digit * 10.0**power for digit in (1, 2, 5, 10) if digit * 10.0**power >= min_spacing)
    multiples = range(math.floor(low / spacing), math.ceil(high / spacing) + 1)
    return np.array([round(multiple * spacing, -power) for multiple in multiples])


def compute_slider_values(values: Array) -> Array:
    """Return round slider values that cover the range of `values` with a 10% margin on each side."""
    margin = (float(np.ptp(values)) or 1.0) / 10
    return compute_round_ticks(values.min() - margin, values.max() + margin, MAX_SLIDER_STEPS)


@dataclass(frozen=True, eq=False)
class ManualParameters:
    """The slider-controlled parameters `axes`. All other parameters keep their values at `minimum`."""

    display: ParameterDisplay
    minimum: Array  # shape (parameters, 1)
    axes: tuple[int, ...]
    user_point: tuple[float, ...]  # in solver coordinates; empty until the user moves a slider
    seed: int

    @cached_property
    def _ranges(self) -> list[Array]:
        """For each slider, the bounds of the random starts and then the minimum, in display units."""
        problem = self.display.problem
        values = np.hstack([problem.objective.bounds.fit_box(problem.start_box), self.minimum])
        return [self.display.to_display_units(axis, values[axis]) for axis in self.axes]

    @cached_property
    def slider_values(self) -> list[Array]:
        """The values of each slider. Its range is extended only to include a current value outside it."""
        slider_values = []
        for span, value in zip(self._ranges, self.display_values, strict=True):
            default_values = compute_slider_values(span)
            tolerance = (default_values[1] - default_values[0]) / 2
            is_in_range = default_values[0] - tolerance <= value <= default_values[-1] + tolerance
            slider_values.append(
                default_values if is_in_range else compute_slider_values(np.append(span, value))
            )
        return slider_values

    @cached_property
    def point(self) -> tuple[float, ...]:
        """The one or two entries of theta that the Model page's sliders set: the user's, or else seeded random ones."""
        return self.user_point[: len(self.axes)] or self._sample_point(self.seed)

    @cached_property
    def theta(self) -> Array:
        """The full parameter vector in solver coordinates, shape (parameters, 1)."""
        theta = self.minimum.copy()
        theta[list(self.axes), 0] = self.point
        return theta

    @property
    def display_values(self) -> tuple[float, ...]:
        """The slider position in display units."""
        return tuple(float(self.display.to_display_units(axis, self.theta[axis])[0]) for axis in self.axes)

    @property
    def loss(self) -> float:
        """The loss at the parameters that the sliders set."""
        with np.errstate(all="ignore"):  # a formula may be undefined at theta
            return float(self.display.problem.objective.value(self.theta)[0])

    @property
    def best_loss(self) -> float:
        """The loss at the best known minimum."""
        return float(self.display.problem.objective.value(self.minimum)[0])

    def move_slider(self, index: int, value: float) -> tuple[float, ...]:
        """Return `point` with slider `index` set to `value`, which is in display units."""
        new_value = self.display.to_solver_units(self.axes[index], value)
        return tuple(new_value if i == index else old_value for i, old_value in enumerate(self.point))

    def snap_to_sliders(self, values: Sequence[float]) -> tuple[float, ...]:
        """Return the point, in solver coordinates, whose slider values are nearest to `values` in display units."""
        return tuple(
            self.display.to_solver_units(axis, choices[np.abs(choices - value).argmin()])
            for axis, choices, value in zip(self.axes, self.slider_values, values, strict=True)
        )

    def sweep_slider(self, index: int) -> Array:
        """Return the parameter vector at each value of slider `index`, shape (parameters, values)."""
        theta = np.repeat(self.theta, len(self.slider_values[index]), axis=1)
        theta[list(self.axes)] = np.transpose(
            [self.move_slider(index, value) for value in self.slider_values[index]]
        )
        return theta

    def sample_next_point(self) -> tuple[float, ...]:
        """Return a new random point, seeded by the current one so that draws differ and links reproduce them."""
        return self._sample_point(self.seed + abs(hash(self.point)))

    def _sample_point(self, seed: int) -> tuple[float, ...]:
        """Return a random point of the start box, rounded to slider values, in solver coordinates."""
        rng, point = np.random.default_rng(seed), []
        for axis, span in zip(self.axes, self._ranges, strict=True):
            values = compute_slider_values(span)
            nearest = values[np.abs(values - rng.uniform(*span[:2])).argmin()]
            point.append(self.display.to_solver_units(axis, nearest))
        return tuple(point)
