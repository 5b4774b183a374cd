"""Search the readings of a learner's output for one under which every step is correct."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from gd_core.checking import alignment, path_estimates, step_comparison
from gd_core.checking.alignment import ReferencePath
from gd_core.checking.history import History, Reading, Row
from gd_core.checking.path_estimates import LINEAR_SEARCH_STEPS
from gd_core.checking.rounded_numbers import FLOAT32_STEP_TOLERANCE
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison

MAX_SEARCHED_LAYOUTS = 6  # layouts whose spacing is searched from a printed start, at one descent each
# some move must exceed this multiple of its tolerance to support an undocumented column order
MIN_LAYOUT_MOVE_RATIO = 2
# a first move that is off by more than this multiple of the rounding errors is rejected early
REJECTION_FACTOR = 100

type Aligner = Callable[[History, ReferencePath], Iterator[History]]


@dataclass(eq=False)
class ReadingSearch:
    """A search over readings, origins and step numberings, with cached reference paths and a work budget."""

    # The correct descent, in each of the units that it may be reported in.
    references: Sequence[CandidateImplementation]
    names: Sequence[str]
    step_count: int | None  # of the learner's loop, if given
    # For verifying spacings: rows with few digits suggest many.
    _search_budget: int = path_estimates.SIMULATION_WORK_BUDGET
    _paths: dict[tuple[CandidateImplementation, bytes], ReferencePath] = field(default_factory=dict)

    def find_correct_comparison(
        self, readings: Sequence[Reading], search_spacing: bool = True
    ) -> StepComparison | None:
        """Return a comparison of the learner's printed steps with the correct ones in which all match, or None.

        `readings` are the ways to assign the printed columns to parameters, and are tried from the most plausible.
        Without `search_spacing`, unnumbered rows are taken to be one step apart.
        """
        unnumbered = [reading for reading in readings if search_spacing and not reading.history.is_numbered]
        passes: list[tuple[Aligner, Sequence[Reading], bool]] = [
            (_align_as_printed, readings, False),
            (alignment.enumerate_regular_spacings, unnumbered, False),
            (_align_as_printed, readings, True),
            (alignment.enumerate_regular_spacings, unnumbered, True),
            (alignment.enumerate_irregular_spacings, unnumbered[:MAX_SEARCHED_LAYOUTS], False),
        ]
        for is_speculative, (align, candidates, has_final_row) in product((False, True), passes):
            if is_speculative and align is alignment.enumerate_irregular_spacings:
                continue
            for rank, reading in enumerate(
                item for item in candidates if item.is_speculative == is_speculative
            ):
                is_costly = align is not _align_as_printed and rank >= MAX_SEARCHED_LAYOUTS
                for reference in self.references:
                    if comparison := self._compare_reading(
                        reading, reference, align, has_final_row, is_speculative or is_costly
                    ):
                        return comparison
        return None

    def _compare_reading(
        self,
        reading: Reading,
        reference: CandidateImplementation,
        align: Aligner,
        has_final_row: bool,
        requires_configured_start: bool,
    ) -> StepComparison | None:
        """Return a comparison in which every printed row matches the correct descent `reference`, or None.

        `reading` is the learner's output under one assignment of its columns to parameters. `align` enumerates the step
        numberings. With `has_final_row`, the last row is from the loop's last step, and so may break the spacing. With
        `requires_configured_start`, the run must begin at the configured start.
        """
        printed = reading.history
        if has_final_row:
            if len(printed.points) < 3:
                return None
            printed = printed.select_rows(slice(-1))
        for origin, rows, origin_step in enumerate_origins(replace(reading, history=printed), reference):
            if requires_configured_start and origin.rounding_error.any():
                continue
            path = self._get_path(reference, origin)
            for history in align(rows, path):
                comparison = self._verify_history(
                    history, path, origin_step, is_searched=align is not _align_as_printed
                )
                if not comparison or not (reading.layout.is_documented or has_clear_move(comparison)):
                    continue
                if has_final_row and not _is_final_row(reading.history, history, path):
                    continue
                if align is alignment.enumerate_irregular_spacings:
                    comparison = replace(comparison, is_irregular=True)
                elif reading.is_speculative:
                    if not self._is_conclusive(comparison):
                        continue
                elif comparison.spacing:
                    comparison = replace(
                        comparison, is_spacing_ambiguous=self._can_be_longer_steps(printed, comparison)
                    )
                return self._with_trailing_rows(replace(comparison, reading=reading), reading, path)
        return None

    def _get_path(self, reference: CandidateImplementation, origin: Row) -> ReferencePath:
        """Return the lazily simulated descent of `reference` from the start point `origin`, cached for both."""
        key = reference, origin.point.tobytes() + origin.rounding_error.tobytes()
        return self._paths.setdefault(key, ReferencePath(reference, origin, self.step_count))

    def _verify_history(
        self, history: History, path: ReferencePath, origin_step: int, is_searched: bool
    ) -> StepComparison | None:
        """Return the comparison of a learner's `history` with the correct descent `path`, or None if a step is wrong.

        Both begin at one point, whose step number is `origin_step`. With `is_searched`, the work counts against the
        search budget.
        """
        reference, first_step = path.implementation, int(history.steps[1])
        if first_step * reference.loop.work_per_step > path_estimates.MAX_WORK:
            return None
        for expected in path.get_points(first_step)[first_step:]:
            margin = REJECTION_FACTOR * (
                history.rounding_errors[:2].sum() + FLOAT32_STEP_TOLERANCE * np.abs(history.points[:2]).max()
            )
            if (
                np.abs(history.points[1] - expected).max()
                > margin + 0.1 * np.abs(expected - path.origin.point).max()
            ):
                return None
        affordable = step_comparison.truncate_to_budget(reference, history)
        if (
            not path.origin.rounding_error.any()
        ):  # an exact path needs no estimate of how rounding errors propagate
            compared = history if reference.loop.is_linear_recurrence else affordable
            points, tolerance = (
                path.get_points(int(compared.steps[-1])),
                compared.rounding_errors + FLOAT32_STEP_TOLERANCE * np.abs(compared.points),
            )
            if (
                len(points) > compared.steps[-1]
                and (np.abs(points[compared.steps] - compared.points) <= tolerance).all()
            ):
                moves = np.diff(points[compared.steps], axis=0)
                return StepComparison(compared, reference, self.names, moves, tolerance[1:] + tolerance[:-1])
        if is_searched:
            if self._search_budget <= 0:
                return None
            self._search_budget -= int(affordable.steps[-1]) * reference.loop.work_per_step
        affordable = replace(affordable, steps=affordable.steps + origin_step)
        result = step_comparison.match_history(reference, affordable)
        return result and StepComparison(affordable, reference, self.names, *result)

    def _can_be_longer_steps(self, printed: History, spaced: StepComparison) -> bool:
        """Return whether the unnumbered rows `printed` could also be consecutive steps that are all too long.

        `spaced` is the comparison that reads them as correct steps, printed at an interval.
        """
        later = slice(int(np.argmax(np.diff(spaced.history.steps) > 1)) + 1, None)
        if not (np.abs(spaced.expected_moves[later]) > spaced.tolerance[later]).any():
            return True  # any method that jumps to the minimum prints these rows
        consecutive = step_comparison.truncate_to_budget(spaced.reference, printed)
        return (
            StepComparison.from_history(spaced.reference, consecutive, self.names).find_uniform_factor()
            is not None
        )

    def _is_conclusive(self, comparison: StepComparison) -> bool:
        """Return whether `comparison` is enough evidence to accept an unusual parse of the learner's output as correct.

        The rows must follow the start at one interval, and longer single steps must not print the same rows.
        """
        history, interval = comparison.history, comparison.spacing or 1
        if history.steps[1] > interval + 1 or len(history.points) < 3 or not has_clear_move(comparison):
            return False
        consecutive = replace(history, steps=np.arange(len(history.steps)))
        return interval == 1 or not self._can_be_longer_steps(consecutive, comparison)

    def _with_trailing_rows(
        self, comparison: StepComparison, reading: Reading, path: ReferencePath
    ) -> StepComparison:
        """Return `comparison` with `trailing_status`: whether the last printed rows lie on the correct descent `path`.

        Those rows follow an ellipsis or are labelled as final, and may be in other units than the loop's own output.
        """
        paths = [
            path,
            *(
                self._get_path(reference, get_start_row(reference))
                for reference in self.references
                if len(self.references) > 1
            ),
        ]
        for row in (row for row in reading.trailing_rows if row.is_declared):
            step = next((step for other in paths if (step := other.locate_row(row)) is not None), None)
            if step is None:
                is_searched = path.search_steps >= (self.step_count or LINEAR_SEARCH_STEPS)
                return replace(comparison, trailing_status="off-path" if is_searched else "not-compared")
            comparison = replace(comparison, trailing_status="on-path")
        return comparison


def get_start_row(reference: CandidateImplementation) -> Row:
    """Return the start that the settings give. It has no rounding error."""
    return Row(reference.start[:, 0], np.zeros(len(reference.start)))


def enumerate_origins(
    reading: Reading, reference: CandidateImplementation
) -> Iterator[tuple[Row, History, int]]:
    """Yield each point from which the correct descent could be simulated, to compare it with the printed rows.

    That is the configured start, a line printed before the loop, or the first row. Each comes with the rows after it
    and its own step number.
    """
    history, start = reading.history, get_start_row(reference)
    first_row = Row(history.points[0], history.rounding_errors[0])
    later_rows = replace(history, steps=history.steps - history.steps[0]).select_rows(slice(1, None))
    declared = [row for row in reading.leading_rows if row.is_declared]
    for origin in (start, *reading.leading_rows):
        if origin is start and declared and not any(row.is_close(start) for row in declared):
            continue
        if first_row.is_close(origin):
            yield (start if origin is start else first_row), later_rows, 0
        yield origin, history, 0
    if not declared:
        yield first_row, later_rows, 0 if reference.loop.is_stateful else int(history.steps[0])


def _align_as_printed(rows: History, path: ReferencePath) -> Iterator[History]:
    """Yield each numbering of `rows` that begins at the start of `path` and keeps their printed step intervals."""
    return alignment.enumerate_offsets(rows, path.origin)


def has_clear_move(comparison: StepComparison, moves: slice = slice(None)) -> bool:
    """Return whether any correct parameter change in `comparison` is clearly larger than the printed rounding.

    Only the steps in the slice `moves` count.
    """
    return bool(
        (np.abs(comparison.expected_moves) > MIN_LAYOUT_MOVE_RATIO * comparison.tolerance)[moves].any()
    )


def _is_final_row(printed: History, aligned: History, path: ReferencePath) -> bool:
    """Return whether the last row of `printed` matches the correct descent `path` at a plausible final step.

    `aligned` is the other rows with their step numbers. A print after the loop need not keep their interval.
    """
    previous_step, gap = int(aligned.steps[-1]), int(np.diff(aligned.steps)[-1])
    if printed.is_numbered:
        step = previous_step + int(np.diff(printed.steps)[-1])
        steps = [step + offset for offset in alignment.STEP_OFFSETS]
    else:
        steps = [*range(previous_step, previous_step + gap + 2), path.step_count or previous_step]
    points = path.get_points(max(steps))
    reachable = [step for step in steps if step < len(points)]
    return bool(
        (
            path.measure_distances(printed.points[-1], printed.rounding_errors[-1], points[reachable]) <= 1
        ).any()
    )
