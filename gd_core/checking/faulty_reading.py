"""Select the best-supported reading of a learner's output when none is correct, or raise `InputError`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from gd_core.checking import alignment, path_estimates, step_comparison
from gd_core.checking.correct_reading import enumerate_origins
from gd_core.checking.history import History, Reading, make_format_error
from gd_core.checking.mistakes import MISTAKES
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison
from gd_core.problem.data_problem import Problem
from gd_core.validation import InputError

SCREENED_ROWS = 5  # of each candidate, on which the candidates are ranked
# a correct first move must exceed this multiple of its tolerance to confirm the configured start
MIN_START_MOVE_RATIO = 10
LOSS_FACTORS = (1, 2, 0.5)  # between a printed loss and the configured one
LOSS_TOLERANCE = 0.01  # relative


def select_faulty_comparison(
    readings: Sequence[Reading],
    references: Sequence[CandidateImplementation],
    problem: Problem,
    has_start: bool,
) -> StepComparison:
    """Choose how to parse a learner's output that has a wrong step however it is parsed, and return its comparison.

    `readings` are the ways to assign its columns to parameters, and `has_start` is whether the user configured the
    start. Raise `InputError` if the evidence supports none.
    """
    names, loop = problem.space.names, references[0].loop
    readings = [reading for reading in readings if not reading.is_speculative]
    readings = [reading for reading in readings if reading.layout.is_labelled] or readings
    with_loss = [
        reading
        for reading in readings
        if len(readings) > 1 and any(_has_loss_column(reading, reference) for reference in references)
    ]
    candidates = [
        candidate
        for reading in with_loss or readings
        for reference in references
        for candidate in _enumerate_candidates(reading, reference, names, has_start)
    ]
    explained = _find_explained_candidate(
        [candidate[:2] for candidate in candidates], references[:2], problem
    )
    # Without a known mistake to confirm it, a reading needs a loss column or a table in the documented format.
    confirmed = with_loss or [reading for reading in readings if reading.layout.is_documented]
    if not (explained or confirmed):
        raise make_format_error(names)
    supported = [
        (screened, history)
        for screened, history, is_supported in candidates
        if is_supported
        and confirmed
        and screened.reading
        and screened.reading.table_index == confirmed[0].table_index
    ]
    if not (explained or supported):
        raise InputError(
            "With a stateful optimizer or a schedule, each step depends on all earlier steps. Give your start as "
            "a setting, and a history whose first row is that start."
        )
    screened, history = explained or min(supported, key=lambda candidate: _rank_comparison(candidate[0]))
    history = step_comparison.truncate_to_budget(screened.reference, history)
    comparison = _drop_uneven_rows(
        replace(StepComparison.from_history(screened.reference, history, names), reading=screened.reading)
    )
    is_search_incomplete = (
        not loop.is_linear_recurrence
        and alignment.SEARCH_STEPS * loop.work_per_step > path_estimates.QUICK_WORK_BUDGET
    )
    if (
        is_search_incomplete
        and not (explained or history.is_numbered)
        and _is_possibly_sparse_output(comparison)
    ):
        raise InputError(
            "The history has no step numbers, and the dataset is too large to search for the interval between "
            "its rows. Begin each line with its step number."
        )
    return comparison


def _enumerate_candidates(
    reading: Reading, reference: CandidateImplementation, names: Sequence[str], has_start: bool
) -> Iterator[tuple[StepComparison, History, bool]]:
    """Yield (comparison of the first rows, full history, is_supported) for each way to number the rows of `reading`.

    `reading` is the learner's parsed output, and `reference` the correct implementation. `is_supported` is true if the
    alignment needs no further evidence.
    """
    for origin, rows, origin_step in enumerate_origins(reading, reference):
        is_printed = len(rows.points) < len(reading.history.points)  # the origin is the first row
        is_configured = not origin.rounding_error.any()
        is_declared = any(row.is_declared and row.is_close(origin) for row in reading.leading_rows)
        for rank, history in enumerate(alignment.enumerate_offsets(rows, origin)):
            if history.steps[1] * reference.loop.work_per_step > path_estimates.MAX_WORK:
                continue
            history = replace(history, steps=history.steps + origin_step)
            first_rows = step_comparison.truncate_to_budget(
                reference, history.select_rows(slice(SCREENED_ROWS))
            )
            screened = replace(StepComparison.from_history(reference, first_rows, names), reading=reading)
            if is_printed:
                is_assumed = is_configured or is_declared or not reference.loop.is_stateful
            else:
                is_assumed = is_declared or (is_configured and has_start and reference.loop.is_stateful)
            is_supported = (is_assumed and rank == 0) or (
                not is_printed and _has_correct_first_move(screened)
            )
            # Rows that begin late in the run are compared with each other, if their steps allow that.
            if is_supported or is_declared or is_printed or reference.loop.is_stateful or rows.steps[0] <= 1:
                yield screened, history, is_supported
        if is_printed and is_configured:
            return


def _drop_uneven_rows(comparison: StepComparison) -> StepComparison:
    """Drop the rows after a wrong step whose step numbers are less reliable, or whose gap would blur the fault.

    Those are the rows from a change of interval on, as at an ellipsis, and a last row of sparse output, which a
    print after the loop may have numbered by another convention.
    """
    gaps = np.diff(comparison.history.steps)
    move_count = next(
        (index for index in range(2, len(gaps)) if gaps[index] > gaps[index - 1] + 1), len(gaps)
    )
    if move_count == len(gaps) > SCREENED_ROWS - 1 and gaps[-2] > 1:
        move_count -= 1
    if not comparison.is_wrong[:move_count].any():
        return comparison
    history = comparison.history.select_rows(slice(move_count + 1))
    moves = slice(move_count)
    return replace(
        comparison,
        history=history,
        expected_moves=comparison.expected_moves[moves],
        tolerance=comparison.tolerance[moves],
    )


def _has_correct_first_move(comparison: StepComparison) -> bool:
    """Return whether, in the learner's first step, some parameter changes correctly and by far more than rounding."""
    is_clear = np.abs(comparison.expected_moves[0]) > MIN_START_MOVE_RATIO * comparison.tolerance[0]
    return bool((is_clear & ~comparison.is_wrong[0]).any())


def _rank_comparison(comparison: StepComparison) -> tuple[int, bool, int]:
    """Return a sort key that is lower for a more plausible parse of a learner's faulty output.

    It prefers fewer wrong parameters, then steps that are off by a constant factor, then a correct first step.
    """
    has_factor = comparison.estimate_factor() is not None
    return len(comparison.wrong_weights), not has_factor, not _has_correct_first_move(comparison)


def _has_loss_column(reading: Reading, reference: CandidateImplementation) -> bool:
    """Return whether a spare column of the learner's output is the loss at the parameters that `reading` parsed.

    That confirms which columns are the parameters. The loss may be from before or after each row's update.
    """
    points = reading.history.points[:SCREENED_ROWS]
    printed = reading.other_columns[:SCREENED_ROWS]
    losses = reference.loop.data.objective.value(reference.to_theta(points.T))[:, None]
    return any(
        (np.abs(column - factor * expected) <= LOSS_TOLERANCE * np.abs(column)).all(axis=0).any()
        for column, expected in ((printed, losses), (printed[1:], losses[:-1]))
        for factor in LOSS_FACTORS
    )


def _find_explained_candidate(
    candidates: Sequence[tuple[StepComparison, History]],
    references: Sequence[CandidateImplementation],
    problem: Problem,
) -> tuple[StepComparison, History] | None:
    """Return the first of `candidates` whose first rows a known mistake reproduces, within a work budget."""
    variants = list(
        chain(
            *(
                mistake.generate_variants(reference, problem)
                for mistake in MISTAKES
                for reference in references
            )
        )
    )
    budget = 2 * path_estimates.SIMULATION_WORK_BUDGET
    for screened, history in candidates:
        if len(screened.expected_moves) < 2 or not screened.wrong_weights:
            continue
        for variant in variants:
            work = int(np.diff(history.steps)[0]) * variant.loop.work_per_step
            if work <= min(budget, path_estimates.SIMULATION_WORK_BUDGET // len(screened.names)):
                budget -= work
                if step_comparison.match_history(variant, screened.history):
                    return screened, history
    return None


def _is_possibly_sparse_output(comparison: StepComparison) -> bool:
    """Return whether the learner's rows look like every k-th step instead of consecutive ones.

    That is so if every parameter is wrong, by changes that are too long but not by a constant factor.
    """
    projections = (comparison.observed_moves * comparison.expected_moves).sum(axis=1)
    is_longer = projections > (comparison.expected_moves**2).sum(axis=1)
    return bool(
        comparison.is_wrong.any(axis=0).all() and is_longer.any() and not comparison.estimate_factor()
    )
