"""Other conventions for the L2 penalty. They apply only if a penalty is set."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.checking.mistakes.registry import register_mistake
from gd_core.checking.rescaling import compute_user_penalty, iter_standardized_variants
from gd_core.checking.simulation import CandidateImplementation
from gd_core.problem.data_problem import Problem

# Multiples of λ/m in the gradient, by the term of the loss that gives each.
DIVIDED_PENALTY_FACTORS = {"λ/(2m) × Σw²": 1.0, "λ/m × Σw²": 2.0, "λ/(4m) × Σw²": 0.5}


@register_mistake("penalty-divided", "dw += penalty / len(y) * w", "dw += penalty * w")
def divide_penalty(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants that divide the penalty by the row count m."""
    penalty, row_count = correct.loop.data.full_objective.penalty, len(problem.y)
    if penalty is None:
        return
    for term, factor in DIVIDED_PENALTY_FACTORS.items():
        yield correct.with_penalty(np.sqrt(factor / row_count) * penalty).with_description(
            f"divided the penalty λ by the number of rows, m = {row_count:,}, as in {term}",
            "Some courses define it that way, but this check adds λ/2 × Σw². "
            f"For your convention, divide the penalty that you give by {row_count / factor:,g}.",
        )


@register_mistake("penalty-omitted", "dw = np.mean(error * x)", "dw = np.mean(error * x) + penalty * w")
def omit_penalty(correct: CandidateImplementation, problem: Problem) -> Iterator[CandidateImplementation]:
    """Yield variants without the penalty in the gradient, and with or without it in the loss."""
    if correct.loop.data.full_objective.penalty is not None:
        unpenalized = correct.with_penalty(None).with_description("left the penalty out of the gradient")
        yield replace(unpenalized, first_loss=correct.first_loss)
        yield unpenalized


@register_mistake(
    "penalty-standardized", "dw += penalty * w", "dw += penalty * w / x.var()  # x before scaling"
)
def penalize_standardized_coefficients(
    correct: CandidateImplementation, problem: Problem
) -> Iterator[CandidateImplementation]:
    """Yield variants that penalize the coefficients of standardized x, by λ or by λ/m."""
    if (penalty := compute_user_penalty(problem)) is None:
        return
    advice = "That is a common convention, but this check penalizes w in the data's units."
    for divisor, suffix in ((1, ""), (len(problem.y), ", and divided the penalty by the number of rows")):
        for unconverted, converted in iter_standardized_variants(correct, problem):
            # Without standardization in the settings, this unconverted variant is "left-standardized".
            is_other_cause = divisor == 1 and not problem.space.standardized
            for variant in (converted,) if is_other_cause else (unconverted, converted):
                yield variant.with_penalty(penalty / np.sqrt(divisor)).with_description(
                    f"penalized the weights of standardized x{suffix}", advice
                )
