"""Find step numbers under which the rows of a history are those of a correct descent.

A loop may count from 0 or 1, print before or after its update, omit the start, and print every k-th step.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.checking import path_estimates
from gd_core.checking.history import History, Row, Steps
from gd_core.checking.rounded_numbers import FLOAT32_RUN_TOLERANCE
from gd_core.checking.simulation import CandidateImplementation

SEARCH_STEPS = 3000  # default search length: enough for three rows that are 1,000 steps apart
ROUND_INTERVAL = 100  # divides the searched intervals above `SEARCH_STEPS`, unless the rows suggest another
ORIGIN_ERROR_FACTOR = 10  # bounds the growth of the origin's rounding error along the path
STEP_OFFSETS = (0, 1, -1)  # the number of updates before a row, minus its printed step number


@dataclass(eq=False)
class ReferencePath:
    """The correct descent from `origin`, computed only as far as it is needed."""

    implementation: CandidateImplementation
    origin: Row
    step_count: int | None  # of the learner's loop, if given
    _points: Array = field(default_factory=lambda: np.empty((0, 0)))
    _computed_steps: int = -1

    @cached_property
    def max_steps(self) -> int:
        """The maximum path length within the memory or work budget."""
        loop = self.implementation.loop
        limit = (
            path_estimates.MAX_PATH_VALUES // len(loop.start)
            if loop.is_linear_recurrence
            else path_estimates.SIMULATION_WORK_BUDGET // loop.work_per_step
        )
        return min(limit, loop.config.steps) if loop.config.schedule.is_decaying else limit

    @cached_property
    def search_steps(self) -> int:
        """The number of steps of the correct descent to search for a printed row that has no step number."""
        loop = self.implementation.loop
        default = (
            path_estimates.LINEAR_SEARCH_STEPS
            if loop.is_linear_recurrence
            else min(SEARCH_STEPS, path_estimates.QUICK_WORK_BUDGET // loop.work_per_step)
        )
        return min(max(default, (self.step_count or 0) + 1), self.max_steps)

    def get_points(self, last_step: int) -> Array:
        """Return the correct descent's parameters at steps 0 to `last_step`, as (steps, parameters).

        They are simulated on demand and cached. The result ends earlier at `max_steps` or an overflow.
        """
        last_step = min(last_step, self.max_steps)
        if last_step > self._computed_steps:
            loop = replace(
                self.implementation.loop, start=self.implementation.to_theta(self.origin.point[:, None])
            )
            self._points, self._computed_steps = (
                (self.implementation.report_matrix @ loop.simulate_iterates(steps=last_step)).T,
                last_step,
            )
        return self._points[: last_step + 1]

    def measure_distances(self, point: Array, rounding_error: Array, path_points: Array) -> Array:
        """Return the distance of a learner's printed `point` from each of `path_points`, in units of its tolerance.

        A distance of at most 1 is a match. The tolerance covers printed rounding and float32 error.
        """
        tolerance = self._compute_tolerance(point, rounding_error)
        return np.maximum.reduce(np.abs(path_points - point).T / tolerance[:, None])

    def _compute_tolerance(self, point: Array, rounding_error: Array) -> Array:
        """Return the largest difference in each parameter at which the printed `point` matches a path point."""
        tolerance = (
            rounding_error + ORIGIN_ERROR_FACTOR * self.origin.rounding_error.max() + np.finfo(float).tiny
        )
        return tolerance + FLOAT32_RUN_TOLERANCE * np.abs(point).max()

    def locate_row(self, row: Row, first_step: int = 0) -> int | None:
        """Return the step of the correct descent, from `first_step` on, that matches the printed `row`, or None.

        `step_count` is preferred if it matches about as closely as the nearest point.
        """
        path_points = self.get_points(self.search_steps)[first_step:]
        # Most rows match no point, which the first parameter alone shows at a fraction of the cost.
        first_values, tolerance = path_points[:, 0], self._compute_tolerance(row.point, row.rounding_error)
        low, high = row.point[0] - 2 * tolerance[0], row.point[0] + 2 * tolerance[0]
        if not ((first_values >= low) & (first_values <= high)).any():
            return None
        distances = self.measure_distances(row.point, row.rounding_error, path_points)
        if not (distances <= 1).any():
            return None
        final_index = (self.step_count or -1) - first_step
        if 0 <= final_index < len(distances) and distances[final_index] <= distances.min() + 0.5:
            return self.step_count
        return first_step + int(distances.argmin())


def enumerate_offsets(rows: History, origin: Row) -> Iterator[History]:
    """Yield the printed `rows` with `origin`, the point that the run began at, inserted as step 0.

    There is one history for each way that a loop may number its steps: from 0 or 1, before or after the update.
    """
    first_step = int(rows.steps[0])
    offsets = STEP_OFFSETS if len(rows.points) > 1 else (0,)  # one row could match another step by chance
    gaps = [first_step + offset for offset in offsets]
    if not rows.is_numbered:  # a DataFrame's index may begin later than 0
        gaps = [1, *gaps] if first_step > 1 else [1]
    yield from (rows.prepend_row(origin, gap) for gap in dict.fromkeys(gaps) if gap > 0)


def enumerate_regular_spacings(rows: History, path: ReferencePath) -> Iterator[History]:
    """Yield step numberings for printed `rows` that have none, assuming that every k-th step was printed.

    Each history begins with the start of `path`, the correct descent, and has a k that puts the rows on it.
    """
    first_step = path.locate_row(Row(rows.points[0], rows.rounding_errors[0]), 1)
    if first_step is None:
        return
    positions = rows.steps - rows.steps[0]
    if len(positions) == 1:
        yield rows.prepend_row(path.origin, first_step)
        return
    second_step = path.locate_row(Row(rows.points[1], rows.rounding_errors[1]), 2)
    if second_step is None:
        return
    # Each pattern is (multiples, offsets), and puts the rows at steps `multiples * interval + offsets`.
    is_later = np.minimum(positions, 1)
    patterns = [
        (positions, 1 + 0 * positions),  # 1, k + 1, 2k + 1
        *((positions + 1, offset + 0 * positions) for offset in STEP_OFFSETS),  # k, 2k, 3k
        (positions, 1 - is_later),  # 1, k, 2k
        (positions, first_step + 0 * positions),
        (positions - is_later, np.where(is_later, second_step, first_step)),
    ]
    suggested = np.add.outer([first_step, second_step, second_step - first_step], STEP_OFFSETS)
    intervals = np.union1d(
        np.r_[1:SEARCH_STEPS, SEARCH_STEPS : path.search_steps + 1 : ROUND_INTERVAL], suggested[suggested > 0]
    )
    candidates = (
        tuple(multiples * interval + offsets)
        for multiples, offsets in patterns
        for interval in _find_intervals(rows, path, intervals, multiples, offsets)
    )
    for steps in map(np.array, dict.fromkeys(candidates)):
        if (np.diff(steps, prepend=0) > 0).all():
            yield replace(rows, steps=steps).prepend_row(path.origin, int(steps[0]))


def _find_intervals(
    rows: History, path: ReferencePath, intervals: Steps, multiples: Steps, offsets: Steps
) -> list[int]:
    """Return the roundest and the best-fitting print intervals under which `rows` match the correct descent `path`.

    The candidates are `intervals`, in steps. Row i is placed at step `multiples[i] * interval + offsets[i]`. Rows
    beyond the end of `path` are ignored.
    """
    path_points = path.get_points(path.search_steps)
    last_step = len(path_points) - 1
    if not multiples.any():
        return []
    first = int(np.flatnonzero(multiples)[0])
    intervals = intervals[intervals <= (last_step - offsets[first]) // multiples[first]]
    worst_distances = np.zeros(len(intervals))
    for point, rounding_error, multiple, offset in zip(
        rows.points, rows.rounding_errors, multiples, offsets, strict=True
    ):
        steps = multiple * intervals + offset
        distances = path.measure_distances(point, rounding_error, path_points[np.minimum(steps, last_step)])
        worst_distances = np.maximum(worst_distances, np.where(steps <= last_step, distances, 0))
        is_match: Mask = worst_distances <= 1
        intervals, worst_distances = intervals[is_match], worst_distances[is_match]
        if not len(intervals):
            return []
    roundest = np.argmax(np.gcd(intervals, 1000) / np.sqrt(intervals))
    return list(dict.fromkeys(intervals[[roundest, worst_distances.argmin()]].tolist()))


def enumerate_irregular_spacings(rows: History, path: ReferencePath) -> Iterator[History]:
    """Yield a step numbering for printed `rows` that have none, if they lie in order on the correct descent `path`.

    The steps may be unevenly spaced. The history begins with the start of `path`.
    """
    steps = [0]
    for point, rounding_error in zip(rows.points, rows.rounding_errors, strict=True):
        if (step := path.locate_row(Row(point, rounding_error), steps[-1] + 1)) is None:
            return
        steps.append(step)
    yield replace(rows, steps=np.array(steps[1:])).prepend_row(path.origin, steps[1])
