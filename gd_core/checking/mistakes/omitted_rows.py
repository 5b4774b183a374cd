"""Mistakes that omit one row of the data, when it is read or in the loop over the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.checking.mistakes.registry import format_diff, register_mistake
from gd_core.checking.simulation import CandidateImplementation
from gd_core.problem.data_problem import Problem

CORRECT_LOOP = "for i in range(n):"


@register_mistake("first-row-lost", "data = pd.read_csv(path)", "data = pd.read_csv(path, header=None)")
def drop_first_row(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that omit the first row, from the data or from the sums over its rows."""
    table = problem.full_objective
    correct = correct.with_description(
        "left out the first row of data", "That happens when it is read as a header, or a loop starts at 1."
    )
    yield correct.with_data(table.x[1:], table.y[1:])
    correct = replace(correct, code_diff=format_diff("for i in range(1, n):", CORRECT_LOOP))
    yield from _iter_partial_sum_variants(correct, problem, slice(1, None))


@register_mistake("last-row-lost", "for i in range(n - 1):", CORRECT_LOOP)
def drop_last_row(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that omit the last row, from the data or from the sums over its rows."""
    table = problem.full_objective
    correct = correct.with_description(
        "left out the last row of data",
        "Look for a slice [:-1], or range(n - 1). range(n) already ends at index n - 1.",
    )
    yield correct.with_data(table.x[:-1], table.y[:-1])
    yield from _iter_partial_sum_variants(correct, problem, slice(-1))


def _iter_partial_sum_variants(
    correct: CandidateImplementation, problem: Problem, rows: slice
) -> Iterator[CandidateImplementation]:
    """Yield variants whose sum has only `rows`, and is still divided by the full row count.

    The fault is in both the gradient and the loss, in the gradient, or in the loss. The penalty is unaffected.
    """
    table, penalty = problem.full_objective, correct.loop.data.full_objective.penalty
    partial = correct.with_data(table.x[rows], table.y[rows])
    fraction = len(table.y[rows]) / len(table.y)
    if penalty is not None:  # cancels the factor `fraction`, which multiplies the whole objective
        partial = partial.with_penalty(penalty / np.sqrt(fraction))
    scaled, loss = partial.scale_gradient(fraction), partial.first_loss * fraction
    yield replace(scaled, first_loss=loss)
    yield replace(scaled, first_loss=correct.first_loss)
    yield replace(correct, first_loss=loss, advice=f"{correct.advice} The steps are not affected.")
