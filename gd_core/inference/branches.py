"""Profile-likelihood intervals that cover every branch of the confidence region that a parameter's profile reaches.

In a*exp(k*x) + c, a and c pass through infinity and change sign as k crosses 0. The profile of k continues on the
other branch, which the profiles of a and c cannot reach from the estimate.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

import numpy as np

from gd_core.arrays import Array
from gd_core.inference.profile import Profile, Quantity, find_parameter_index, select_parameter
from gd_core.inference.profile_ends import ProfileInterval
from gd_core.inference.progress import report_progress

# A value is outside an interval if it exceeds a limit by this fraction of the limit's magnitude, or of its distance
# from the estimate if that is smaller.
LIMIT_TOLERANCE = 0.01
# A parameter whose interval contains 0 is held at these fractions of its estimate, on each side of 0. A quantity
# that grows by more than `POLE_GROWTH` from the first to the second has a pole there.
FAR_RATIO, NEAR_RATIO, POLE_GROWTH = 1e-3, 1e-5, 20.0
# Distances from a parameter's estimate, as multiples of its magnitude, at which a quantity is tested for monotonicity.
ASYMPTOTE_OFFSETS = np.array([0, *np.geomspace(0.1, 1e12, 53), np.inf])


@dataclass(frozen=True, eq=False)
class ProfileIntervals:
    """The confidence intervals of `profile`, consistent with those of its leading parameters.

    Parameters
    ----------
    profile : Profile
        The profile likelihood.
    parameter_scales : tuple of (float or None)
        An entry for each leading parameter whose profile may reach another branch: None, or the first step of a
        parameter that has no standard error. It is empty for a linear model, which has one branch.
    """

    profile: Profile
    parameter_scales: tuple[float | None, ...]

    def find_interval(self, quantity: Quantity) -> tuple[float, float]:
        """Return the confidence limits of `quantity`. A limit is infinite if the data give none."""
        index = find_parameter_index(quantity, self.profile.values)
        if index is not None and index < len(self.parameter_scales):
            interval = self._parameter_intervals[index]
        else:
            interval = self.profile.find_interval(quantity)
        with np.errstate(all="ignore"):
            # A function of k alone keeps the transformed limits of k, even if it has a pole between them.
            is_affected = quantity(self.profile.values)[1][self._branching_indices].any()
            low, high = (
                self._extend_limit(quantity, sign, limit)
                if is_affected
                else self._close_limit(quantity, sign, limit)
                for sign, limit in ((-1, interval.low), (1, interval.high))
            )
        return low, high

    @cached_property
    def _parameter_intervals(self) -> list[ProfileInterval]:
        """The interval of each leading parameter on the branch of the estimate."""
        intervals = []
        for index, scale in enumerate(self.parameter_scales):
            report_progress(index / len(self.parameter_scales))
            intervals.append(self.profile.find_interval(select_parameter(index), scale))
        return intervals

    @cached_property
    def _has_open_end(self) -> bool:
        """Whether some parameter can run to infinity, which is where branches meet."""
        return any(np.isinf([interval.low, interval.high]).any() for interval in self._parameter_intervals)

    @cached_property
    def _pairs_near_zero(self) -> list[tuple[Array, Array]]:
        """Pairs of parameter vectors in the confidence region, with one parameter at `FAR_RATIO` and `NEAR_RATIO`."""
        pairs = []
        for (index, interval), side in product(enumerate(self._parameter_intervals), (-1, 1)):
            if interval.low < 0 < interval.high:
                level = side * self.profile.values[index]
                start = interval.points[np.abs(interval.points)[:, index].argmin()]
                far = self.profile.find_point(index, FAR_RATIO * level, start)
                near = None if far is None else self.profile.find_point(index, NEAR_RATIO * level, far)
                if far is not None and near is not None:
                    pairs.append((far, near))
        return pairs

    @cached_property
    def _branching_indices(self) -> list[int]:
        """The indices of the parameters whose interval on the estimate's branch omits part of the region."""
        return [
            index
            for index, interval in enumerate(self._parameter_intervals if self._has_open_end else ())
            if any(
                self._has_pole(select_parameter(index), sign)
                or self._find_point_beyond(select_parameter(index), sign, limit) is not None
                for sign, limit in ((-1, interval.low), (1, interval.high))
            )
        ]

    def _has_pole(self, quantity: Quantity, sign: int) -> bool:
        """Return whether `quantity` tends to `sign` × infinity as some parameter tends to 0."""
        return any(
            sign * quantity(near)[0] > sign * POLE_GROWTH * quantity(far)[0] > 0
            for far, near in self._pairs_near_zero
        )

    def _find_point_beyond(self, quantity: Quantity, sign: int, limit: float) -> Array | None:
        """Return the known point of the region farthest below (`sign` -1) or above `limit` in `quantity`, or None."""
        tolerance = LIMIT_TOLERANCE * min(abs(limit - quantity(self.profile.values)[0]), abs(limit))
        points = [point for interval in self._parameter_intervals for point in interval.points]
        points += chain.from_iterable(self._pairs_near_zero)
        points = [point for point in points if sign * (quantity(point)[0] - limit) > tolerance]
        return max(points, key=lambda point: sign * quantity(point)[0], default=None)

    def _close_limit(self, quantity: Quantity, sign: int, limit: float) -> float:
        """Return the lower (`sign` -1) or upper `limit` of `quantity`, or its asymptote in place of an open end.

        That applies to a monotonic function of one parameter whose interval is open: log(2)/k tends to 0 with large k.
        """
        values = self.profile.values
        gradient = quantity(values)[1]
        index = int(np.abs(gradient).argmax())
        if np.isfinite(limit) or np.count_nonzero(gradient) != 1 or index >= len(self.parameter_scales):
            return limit
        interval = self._parameter_intervals[index]
        if np.isfinite(end := interval.high if sign * gradient[index] > 0 else interval.low):
            return limit
        points = np.tile(values, (len(ASYMPTOTE_OFFSETS), 1))
        points[:, index] += np.sign(end) * abs(values[index]) * ASYMPTOTE_OFFSETS
        levels = np.array([quantity(point)[0] for point in points])
        return float(levels[-1]) if (sign * np.diff(levels) >= 0).all() else limit

    def _extend_limit(self, quantity: Quantity, sign: int, limit: float) -> float:
        """Return the lower (`sign` -1) or upper `limit` of `quantity`, or that of a branch which lies beyond it."""
        if self._has_pole(quantity, sign):
            return self.profile.get_extreme(quantity, sign)
        point = self._find_point_beyond(quantity, sign, limit)
        return limit if point is None else self.profile.find_limit_from(point, quantity, sign, limit)
