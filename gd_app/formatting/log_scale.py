"""A logarithmic axis scale that can include zero, as a dose-response plot needs for its control."""

from dataclasses import dataclass

import numpy as np

from gd_core.arrays import Array

MIN_RATIO = 3  # of the largest to the smallest positive value; below it, a log scale is nearly linear
CLIP_DECADES = 6  # without a zero, values this far below the smallest are clipped, as are non-positive ones
HALF_GAP_FRACTION = (
    0.075  # half the distance from zero to the smallest positive value, as a fraction of the span
)


@dataclass(frozen=True)
class LogScale:
    """A monotonic map from values to axis coordinates: log10 above `threshold`.

    Below `threshold` it is linear, with zero at `zero_coordinate`, or constant if that is None. Plots use a
    linear axis in these coordinates, so the player's overlays need no scale of their own.
    """

    threshold: float
    zero_coordinate: float | None = None

    @classmethod
    def from_values(cls, values: Array) -> LogScale | None:
        """Return the scale for `values`, or None if one is negative or their range is below MIN_RATIO."""
        minimum, high = values.min(), values.max()
        if minimum < 0 or high < MIN_RATIO * (low := minimum or values.min(where=values > 0, initial=np.inf)):
            return None
        if minimum > 0:
            return cls(float(low) / 10**CLIP_DECADES)
        half_gap = HALF_GAP_FRACTION * float(np.log10(high) - np.log10(low))
        return cls(float(low) / 10**half_gap, float(np.log10(low)) - 2 * half_gap)

    @property
    def threshold_coordinate(self) -> float:
        """The axis coordinate at which the scale changes from linear to logarithmic."""
        return float(np.log10(self.threshold))

    def to_coordinates(self, values: Array) -> Array:
        """Return the axis coordinates of `values`."""
        logarithms = np.log10(np.maximum(values, self.threshold))
        if self.zero_coordinate is None:
            return logarithms
        shortfall = 1 - np.clip(values, -1e6 * self.threshold, self.threshold) / self.threshold
        return logarithms - shortfall * (self.threshold_coordinate - self.zero_coordinate)

    def to_values(self, coordinates: Array) -> Array:
        """Return the values at the axis `coordinates`. Those before zero's coordinate give 0."""
        if self.zero_coordinate is None:
            return 10.0**coordinates
        linear = np.interp(
            coordinates, [self.zero_coordinate, self.threshold_coordinate], [0, self.threshold]
        )
        return np.where(coordinates < self.threshold_coordinate, linear, 10.0**coordinates)
