"""Mistakes in loading and scaling the data, and in the order and units of the reported parameters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gd_core.checking.mistakes.registry import register_mistake
from gd_core.checking.rescaling import (
    build_rescaled_variants,
    build_scaling_matrix,
    compute_unscaled_features,
    compute_user_penalty,
    iter_standardized_variants,
)
from gd_core.checking.simulation import CandidateImplementation
from gd_core.problem.data_problem import Problem


@register_mistake("columns-swapped", "y, x = data[:, 0], data[:, 1]", "x, y = data[:, 0], data[:, 1]")
def swap_columns(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield the variant that predicts x from y, for regression with one feature."""
    if problem.space.coefficient_count == 1 and not problem.is_binary:
        x, centre, scale = problem.y[:, None], np.zeros(1), np.ones(1)
        if problem.space.standardized:
            centre, scale = x.mean(axis=0), x.std(axis=0)
        _, swapped = build_rescaled_variants(correct, x, problem.x[:, 0], centre, scale)
        yield swapped.with_description("swapped the columns, so that your model predicts x from y")


@register_mistake("weights-swapped", "w, b = theta", "b, w = theta  # θ₀ is b, and θ₁ is w")
def swap_reported_parameters(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that report b before w, and that may also read the start in that order."""
    b_index = problem.space.coefficient_count
    order = [b_index, *range(b_index), *range(b_index + 1, problem.parameter_count)]
    swapped = replace(correct, report_matrix=correct.report_matrix[order])
    swapped = swapped.with_description(
        "reported w and b the other way round", "In θ notation the intercept comes first."
    )
    yield swapped
    if correct.loop.start[: b_index + 1].any():
        yield swapped.with_start(correct.start)


@register_mistake("left-standardized", "print(w, b)", "print(w / x.std(), b - w * x.mean() / x.std())")
def report_standardized_parameters(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that report their parameters in standardized units."""
    advice = "Convert them back to the data's units, or say that you standardize."
    correct = correct.with_description("reported weights in standardized units", advice)
    x = compute_unscaled_features(problem)
    for ddof in (0, 1):
        yield replace(
            correct,
            report_matrix=build_scaling_matrix(correct, x.mean(axis=0), x.std(axis=0, ddof=ddof))
            @ correct.report_matrix,
        )
    yield from (unconverted for unconverted, _ in iter_standardized_variants(correct, problem))
    if problem.has_squared_loss:
        correct = correct.with_description("standardized y as well as x, and reported weights in those units")
        yield from (
            unconverted for unconverted, _ in iter_standardized_variants(correct, problem, standardize_y=True)
        )


@register_mistake(
    "min-max", "x = (x - x.min()) / (x.max() - x.min())", "x = x  # or standardize it, and say so"
)
def apply_min_max_scaling(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that scale x, or both x and y, to the range [0, 1]."""
    return _iter_range_scaled_variants(correct, problem, np.min, "scaled {} to run from 0 to 1")


@register_mistake(
    "mean-normalization", "x = (x - x.mean()) / (x.max() - x.min())", "x = x  # or standardize it, and say so"
)
def apply_mean_normalization(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that subtract the mean from x, or from both x and y, and divide by the range."""
    description = "used mean normalization on {}, (value − mean) / (max − min)"
    return _iter_range_scaled_variants(correct, problem, np.mean, description)


def _iter_range_scaled_variants(
    correct: CandidateImplementation, problem: Problem, compute_centre: Callable[..., Any], description: str
) -> Iterator[CandidateImplementation]:
    """Yield variants that train on (column − centre) / range, for x or for both x and y.

    `compute_centre` is a numpy reduction, and `description` has a placeholder for the scaled columns.
    """
    x, y = compute_unscaled_features(problem), problem.y
    advice = "That is sound, but it gives other weights and another path."
    centre, span = compute_centre(x, axis=0), np.ptp(x, axis=0)
    if (penalty := compute_user_penalty(problem)) is not None:
        correct = correct.with_penalty(penalty)  # on the coefficients that the loop updates
    yield from build_rescaled_variants(
        correct.with_description(description.format("x"), advice), x, y, centre, span
    )
    if problem.has_squared_loss and np.ptp(y):
        both = correct.with_description(description.format("x and y"), advice)
        yield build_rescaled_variants(both, x, (y - compute_centre(y)) / np.ptp(y), centre, span)[0]
