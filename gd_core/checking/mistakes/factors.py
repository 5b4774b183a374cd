"""Variants that scale every step by a constant factor, and notes on other causes of the same factor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.checking.simulation import CandidateImplementation


def get_averaged_momentum_factor(correct: CandidateImplementation) -> float | None:
    """Return 1 - beta, by which v = β·v + (1 − β)·g scales momentum's steps, or None for another optimizer."""
    momentum = correct.loop.config.optimizer.momentum
    return 1 - momentum if momentum else None


def describe_averaged_momentum(correct: CandidateImplementation, factor: float) -> str:
    """Return a sentence on momentum's averaged form if it scales the steps by `factor`, or ""."""
    if not ((fraction := get_averaged_momentum_factor(correct)) and np.isclose(fraction, factor)):
        return ""
    return (
        "So does momentum in its averaged form, v = β·v + (1 − β)·g. That is a sound convention, "
        "but this check uses v = β·v + g."
    )


def describe_wrong_divisor(correct: CandidateImplementation, factor: float) -> str:
    """Return a sentence on another averaging error that gives `factor` on a table of this shape, or ""."""
    row_count, column_count = correct.loop.data.full_objective.x.shape
    feature_count, fraction = column_count - 1, get_averaged_momentum_factor(correct)
    errors = {row_count / 2: "a sum in place of the mean, if a 2 is missing too"}
    if fraction:
        errors[row_count * fraction] = "a sum in place of the mean, if momentum is averaged too"
    if feature_count > 1:
        errors[row_count / feature_count] = "dividing by the number of inputs, and not of rows"
        errors[1 / feature_count] = "dividing by x.size, which counts every cell"
    matching = [error for error_factor, error in errors.items() if np.isclose(error_factor, factor)]
    return f"On this table, the same factor comes of {matching[0]}." if matching else ""


def iter_scaled_variants(
    correct: CandidateImplementation, factor: float
) -> Iterator[CandidateImplementation]:
    """Yield variants with `factor` in both the gradient and the loss, the gradient only, and the loss only."""
    scaled_steps, loss = correct.scale_gradient(factor), correct.first_loss * factor
    if correct.loop.has_proportional_steps:
        rate = correct.loop.config.rate
        scaled_steps = replace(
            scaled_steps, advice=f"A rate of {rate * factor:g} in place of {rate:g} takes the same steps."
        )
    if note := describe_averaged_momentum(correct, factor) or describe_wrong_divisor(correct, factor):
        scaled_steps = replace(scaled_steps, advice=f"{scaled_steps.advice} {note}", search_penalty=np.inf)
    yield replace(scaled_steps, first_loss=loss)
    yield scaled_steps
    yield replace(correct, first_loss=loss, advice="The steps are not affected.")
