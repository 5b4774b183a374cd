"""Choose the reading of a learner's history, and compare its steps with the correct ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from gd_core.checking import path_estimates
from gd_core.checking.correct_reading import ReadingSearch, has_clear_move
from gd_core.checking.faulty_reading import select_faulty_comparison
from gd_core.checking.history import Reading, enumerate_readings, enumerate_reversed_readings
from gd_core.checking.reference import (
    build_correct_implementation,
    list_correct_variants,
)
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.validation import InputError

MAX_ITERATOR_ROWS = 20_000  # stored from a history that can be iterated only once, and may be infinite
MIN_LAYOUTS = 4  # tried regardless of cost: b last or first, with the loss last or first
MAX_LAYOUT_WORK = path_estimates.MAX_WORK // 20  # for the first move under every column layout of a table


def compare_history(problem: Problem, options: Options, history: Any, has_start: bool) -> StepComparison:
    """Compare each step of a learner's printed `history` with the correct step.

    The result has a wrong step only if no plausible parse of the output is correct. `has_start` is whether the user
    configured the start.
    """
    if options.rate is None:
        raise InputError("A history requires the learning rate. Give the rate that your code used.")
    reference, names = build_correct_implementation(problem, options), problem.space.names
    if reference.loop.config.batch_size:
        raise InputError(
            "A history cannot be compared on mini-batches, because their rows are random. Leave batch unset."
        )
    if isinstance(history, Iterator):
        history = list(islice(history, MAX_ITERATOR_ROWS))
    search = ReadingSearch(list_correct_variants(reference, problem, options), names, options.steps)
    try:
        readings = _limit_readings(enumerate_readings(history, names), search.references)
        if correct := search.find_correct_comparison(readings):
            return correct
        faulty = select_faulty_comparison(readings, search.references, problem, has_start)
    except InputError:
        if backward := _compare_reversed_history(history, search, search_spacing=True):
            return backward
        raise
    backward = _compare_reversed_history(history, search, search_spacing=not faulty.history.is_numbered)
    # Small steps of the wrong sign are correct steps in reverse order. The start tells which they are.
    return backward if backward and (backward.is_from_start or not faulty.is_from_start) else faulty


def _compare_reversed_history(
    history: Any, search: ReadingSearch, search_spacing: bool
) -> StepComparison | None:
    """Return the comparison of `history` from its last row to its first, if every step is then correct."""
    readings = enumerate_reversed_readings(history, search.names)
    if not readings or _estimate_first_move_work(readings, search.references) > path_estimates.MAX_WORK:
        return None
    comparison = search.find_correct_comparison(_limit_readings(readings, search.references), search_spacing)
    if not comparison:
        return None
    is_single_move = len(comparison.expected_moves) == 1
    if is_single_move and (comparison.spacing or comparison.is_irregular):
        return None  # with both the order and the interval free, two rows may match by chance
    # The first move may be from a start that was not printed, which says nothing about the order of the rows.
    is_supported = has_clear_move(comparison, slice(0 if is_single_move else 1, None))
    return replace(comparison, is_reversed=True) if is_supported else None


def _estimate_first_move_work(readings: list[Reading], references: Sequence[CandidateImplementation]) -> int:
    """Return the cost, in rows × parameters, of simulating the steps between the first two printed rows."""
    return int(np.diff(readings[0].history.steps)[0]) * references[0].loop.work_per_step


def _limit_readings(readings: list[Reading], references: Sequence[CandidateImplementation]) -> list[Reading]:
    """Return as many of `readings`, the alternative parses of each printed table, as the work budget can simulate.

    Raise `InputError` if the first two rows are too many steps apart for even one.
    """
    first_move_work = _estimate_first_move_work(readings, references)
    if first_move_work > path_estimates.MAX_WORK:
        raise InputError(
            f"The history's first rows are {np.diff(readings[0].history.steps)[0]:,} steps apart, too many to "
            "simulate on a dataset of this size. Print every step."
        )
    layout_count = max(MIN_LAYOUTS, MAX_LAYOUT_WORK // (first_move_work * len(references)))
    tables = groupby(readings, lambda reading: reading.table_index)
    return [reading for _, layouts in tables for reading in islice(layouts, layout_count)]
