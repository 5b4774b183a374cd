"""Mistakes in the sum over rows that gives the gradient and the loss."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, apply_matrices
from gd_core.checking.mistakes.factors import iter_scaled_variants
from gd_core.checking.mistakes.registry import format_diff, register_mistake
from gd_core.checking.simulation import CandidateImplementation, GradientOverride
from gd_core.descent import StepContext
from gd_core.optimizers import Momentum
from gd_core.problem.data_problem import Problem

MAX_DIVIDED_ROWS = 16  # with more rows than this, the weight of earlier ones is below 16 ** -16


@register_mistake("cost-factor")
def scale_cost(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants with an extra factor of 2 or 1/2, as from confusing MSE with half-MSE."""
    # 2 for the mean squared error, 1 for half of it.
    expected = problem.scales.curvature if problem.has_squared_loss else 1
    for factor, description in ((2, "included a stray factor of 2"), (0.5, "included a stray factor of ½")):
        if problem.has_squared_loss and expected * factor == 2:
            description = "used the mean squared error where half of it was meant"
        if problem.has_squared_loss and expected * factor == 1:
            description = "used half the mean squared error where all of it was meant"
        lines = (f"dw = {scale:g} * np.mean(error * x)" for scale in (expected * factor, expected))
        change = format_diff(*lines).replace("= 1 * ", "= ")
        yield from iter_scaled_variants(replace(correct, description=description, code_diff=change), factor)


@register_mistake("sum-not-mean", "dw = np.sum(error * x)", "dw = np.sum(error * x) / len(y)")
def sum_without_averaging(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that sum over the rows without dividing by the row count."""
    row_count = len(problem.y)
    yield from iter_scaled_variants(
        correct.with_description(f"summed over the rows without dividing by their number, {row_count:,}"),
        row_count,
    )


@register_mistake("missing-x", "dw = np.mean(error)", "dw = np.mean(error * x)")
def drop_x_from_gradient(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield the variant that omits x from the gradient of w, which then equals that of b."""
    b_index = problem.space.coefficient_count
    yield correct.reorder_gradient([b_index] * (b_index + 1)).with_description(
        "left x out of w's gradient, so that w moves exactly as b does"
    )


def iter_single_row_variants(
    correct: CandidateImplementation, problem: Problem, row_index: int
) -> Iterator[CandidateImplementation]:
    """Yield variants whose sum has only the row `row_index`, and is still divided by the row count.

    The fault is in the gradient, in both the gradient and the loss, or in the loss.
    """
    table, row_count = problem.full_objective, len(problem.y)
    single_row = correct.with_data(table.x[[row_index]], table.y[[row_index]])
    divided, loss = single_row.scale_gradient(1 / row_count), single_row.first_loss / row_count
    yield replace(divided, first_loss=correct.first_loss)
    yield replace(divided, first_loss=loss)
    yield replace(correct, first_loss=loss, advice="It is the loss that has the fault, and not the steps.")


@register_mistake("not-accumulated", "dw = error * x[i]", "dw += error * x[i]")
def skip_accumulation(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants whose sum keeps only the last row, as with `=` in place of `+=`."""
    advice = "Look for = in place of +=, or a sum that is not indented under the loop over the rows."
    yield from iter_single_row_variants(
        correct.with_description("counted only the last row in the sum", advice), problem, -1
    )


@register_mistake(
    "early-return",
    "for i in range(n):\n    ...\n    return dw / n, db / n",
    "for i in range(n):\n    ...\nreturn dw / n, db / n",
)
def stop_after_first_row(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that return from the loop over the rows after the first row."""
    advice = "Look for a return inside the loop over the rows, or an index that stays at 0."
    yield from iter_single_row_variants(
        correct.with_description("counted only the first row in the sum", advice), problem, 0
    )


@register_mistake(
    "divided-in-loop",
    "for i in range(n):\n    dw += error * x[i]\n    dw /= n",
    "for i in range(n):\n    dw += error * x[i]\ndw /= n",
)
def divide_in_loop(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that divide by the row count inside the loop over the rows.

    The k-th row from the end is divided k times, so only the last rows affect a float64 sum.
    """
    table, row_count = problem.full_objective, len(problem.y)
    row_weights = float(row_count) ** -np.arange(min(row_count, MAX_DIVIDED_ROWS), 0, -1)[:, None]
    last_rows = correct.with_data(table.x[-len(row_weights) :], table.y[-len(row_weights) :])
    objective = last_rows.loop.data.full_objective

    def compute_gradient(context: StepContext) -> Array:
        """Return the gradient in which each row is weighted by the repeated divisions, plus the penalty's."""
        prediction, jacobian = objective.model.derivative(objective.x, context.theta)
        gradient = apply_matrices(jacobian, row_weights * objective.loss.slope(prediction, objective.y))
        return (
            gradient
            if objective.penalty is None
            else gradient + objective.penalty.T @ (objective.penalty @ context.theta)
        )

    config = correct.loop.config
    divided = last_rows.with_config(
        replace(config, optimizer=GradientOverride(config.optimizer, compute_gradient, linear=False))
    )
    divided = divided.with_description(
        "divided the sum by the row count inside its loop over the rows",
        "That divides the earlier rows again and again. Divide once, after the loop.",
    )
    row_losses = objective.loss.value(objective.model.predict(objective.x, correct.loop.start), objective.y)
    yield replace(divided, first_loss=correct.first_loss)
    yield replace(divided, first_loss=float((row_weights * row_losses).sum()))


@register_mistake(
    "not-reset", "dw = db = 0\nfor step in range(steps):", "for step in range(steps):\n    dw = db = 0"
)
def skip_accumulator_reset(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants of plain descent that never reset the gradient's accumulator.

    That is momentum with beta = 1, or with beta = 1/n if the accumulator is divided by n in place.
    """
    if correct.loop.config.optimizer.momentum == 0:
        for beta in (1, 1 / len(problem.y)):
            yield correct.with_config(
                replace(correct.loop.config, optimizer=Momentum(beta))
            ).with_description(
                "carried the gradient's sums over from step to step, without setting them back to zero"
            )


@register_mistake(
    "broadcast", "error = prediction - y  # (n, 1) − (n,) is (n, n)", "error = prediction.ravel() - y.ravel()"
)
def broadcast_errors(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that broadcast (n, 1) - (n,), and so compare every prediction with every y.

    Under squared error and log loss, the gradient equals that of fitting the mean of y.
    """
    if problem.has_squared_loss or problem.is_binary:
        x, y, row_count = problem.full_objective.x, problem.full_objective.y, len(problem.y)
        pairwise = correct.with_data(x, np.full_like(y, y.mean())).with_description(
            "subtracted arrays of shapes (n, 1) and (n,), so that numpy compared every prediction with every y"
        )
        loss_offset = (
            0 if problem.is_binary else problem.full_objective.loss.value(y, np.mean(y, keepdims=True)).mean()
        )
        pairwise = replace(pairwise, first_loss=pairwise.first_loss + loss_offset)
        # summed, then divided by n.
        yield from (replace(variant, advice="") for variant in iter_scaled_variants(pairwise, row_count))
        yield pairwise  # averaged
