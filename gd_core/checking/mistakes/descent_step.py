"""Mistakes in the parameter update."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.checking.mistakes.registry import format_diff, register_mistake
from gd_core.checking.per_row_updates import make_per_row_variant
from gd_core.checking.simulation import CandidateImplementation
from gd_core.descent import StepContext
from gd_core.problem.data_problem import Problem


@register_mistake("sequential-update")
def update_sequentially(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that update b or w first, and use its new value in the other's gradient."""
    b_index = problem.space.coefficient_count
    for first, second, updated in (("b", "w", slice(b_index, b_index + 1)), ("w", "b", slice(b_index))):

        def compute_gradient(context: StepContext, updated: slice = updated) -> Array:
            """Return the gradient that the other parameters see after those in the slice `updated` have moved."""
            partial_theta = context.theta.copy()
            partial_theta[updated] -= correct.loop.config.rate * context.gradient[updated]
            gradient = context.objective.gradient(partial_theta)
            gradient[updated] = context.gradient[updated]
            return gradient

        change = format_diff(
            f"{first} -= rate * d{first}(w, b)\n{second} -= rate * d{second}(w, b)",
            "w, b = w - rate * dw(w, b), b - rate * db(w, b)",
        )
        yield replace(correct.with_gradient(compute_gradient), code_diff=change).with_description(
            f"updated {first} first, and used the new {first} in {second}'s gradient",
            "Compute both gradients before you change either weight.",
        )


@register_mistake(
    "wrong-sign",
    "error = y - prediction  # or: w += rate * dw",
    "error = prediction - y  # and: w -= rate * dw",
)
def invert_gradient_sign(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield the variant that negates the gradient."""
    yield correct.scale_gradient(-1).with_description(
        "stepped uphill, as the gradient's sign is flipped",
        "Look for y − prediction, a + in the update, or abs() around errors that are negative.",
    )


@register_mistake("b-not-updated", "w -= rate * dw", "w -= rate * dw\nb -= rate * db")
def skip_intercept_update(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield the variant that never updates b."""
    update_mask = np.ones_like(correct.loop.start)
    update_mask[problem.space.coefficient_count] = 0
    yield correct.with_gradient(lambda context: update_mask * context.gradient).with_description(
        "left b where it started"
    )


@register_mistake("gradients-swapped", "db, dw = gradient(w, b)", "dw, db = gradient(w, b)")
def swap_gradients(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that exchange the gradients of w and b."""
    b_index = problem.space.coefficient_count
    swapped = correct.with_description("swapped the gradients, so that w moves by b's and b by w's")
    yield swapped.reorder_gradient([b_index, *range(b_index)])
    if b_index > 1:
        yield swapped.reorder_gradient([*range(1, b_index + 1), 0])
        yield swapped.reorder_gradient([*[b_index] * b_index, 0])


@register_mistake("same-gradient", "b -= rate * dw", "b -= rate * db")
def copy_gradient_to_intercept(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that update b with the gradient of the first or the last w."""
    b_index = problem.space.coefficient_count
    for w_index in sorted({0, b_index - 1}):
        yield correct.reorder_gradient([*range(b_index), w_index]).with_description(
            "updated b with w's gradient"
        )


@register_mistake(
    "per-row",
    "for i in range(n):\n    w -= rate * error[i] * x[i]",
    "w -= rate * np.mean(error * x)  # once, after all the rows",
)
def update_per_row(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants of plain descent that update after each row, at the full rate or at 1/n of it."""
    if correct.loop.config.optimizer.momentum == 0 and not correct.loop.config.batch_size:
        for fraction in (1, 1 / len(problem.y)):
            yield make_per_row_variant(correct, fraction).with_description(
                "updated the weights after each row, and not once after all of them",
                "That is stochastic descent, a sound method that takes another path.",
            )
