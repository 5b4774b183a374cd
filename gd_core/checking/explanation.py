"""Explain a learner's numbers: as correct, by known mistakes, or by other settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product, repeat
from typing import NamedTuple

import numpy as np

from gd_core.checking import notes, settings_search, step_scaling
from gd_core.checking.evidence import (
    MIN_CERTAIN_DIGITS,
    MIN_POSSIBLE_DIGITS,
    Cause,
    Match,
    build_causes,
    compute_evidence_digits,
    is_conclusive,
)
from gd_core.checking.matching import Matcher
from gd_core.checking.mistakes import MISTAKES
from gd_core.checking.mistakes.registry import format_diff
from gd_core.checking.rounded_numbers import FLOAT32_RUN_TOLERANCE
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison
from gd_core.descent import Progress

EXACT_FRACTION = 0.01  # of the rounding error: parameters that match this closely are exact, not rounded


class Explanation(NamedTuple):
    """The causes that reproduce a learner's numbers, with the notes that follow and precede them."""

    causes: list[Cause]
    remarks: list[str]
    findings: Sequence[str] = ()


def explain_answer(
    matcher: Matcher, comparison: StepComparison | None, missing: str, progress: Progress | None
) -> Explanation:
    """Return the causes and notes that explain a learner's answer: correct code, known mistakes or other settings.

    `matcher` holds the answer and `comparison` the printed steps, if any. `missing` names the table's rows with nan.
    """
    answer, correct = matcher.answer, matcher.correct_cause
    if missing and answer.has_nan and not matcher.comparison:
        remarks = [notes.describe_unstable_rate(matcher.fit)] if correct.diverged else []
        return Explanation([_make_missing_values_cause(correct, missing)], remarks)
    if not matcher.comparison and (explained := _explain_correct(matcher, comparison)):
        return explained

    findings = list(notes.suggest_logistic_model(matcher.problem))
    matches = find_matches(matcher, progress)
    are_all_speculative = all(match.implementation.search_penalty == np.inf for match in matches)
    if are_all_speculative and (float32_cause := _explain_float32_error(matcher, correct)):
        return Explanation([float32_cause], list(notes.describe_limitations(matcher)), findings)
    causes, suggestions = convert_matches_to_causes(matcher, matches)
    remarks = [notes.describe_unstable_rate(matcher.fit)] if correct.diverged else []
    if answer.theta and matcher.options.steps is None and not (causes or matcher.comparison):
        remarks.append("You gave no count of steps, so this takes your loop to run until it converges.")
    remarks += notes.describe_limitations(matcher)
    if not (causes or matcher.comparison):
        remarks += notes.describe_unexplained_answer(matcher, matcher.references)
    if matcher.comparison and not causes:
        remarks += notes.suggest_step_numbers(matcher.comparison)
        remarks += notes.describe_assumed_columns(matcher.comparison)
    return Explanation(causes, [*suggestions, *remarks], findings)


def _make_missing_values_cause(correct: Cause, missing: str) -> Cause:
    """Return the "missing-values" cause for a table with no number at the location `missing`."""
    return replace(
        correct,
        name="missing-values",
        explanation=notes.describe_missing_values(missing),
        code_diff=format_diff("data = pd.read_csv(path)", "data = pd.read_csv(path).dropna()"),
    )


def _explain_correct(matcher: Matcher, comparison: StepComparison | None) -> Explanation | None:
    """Return the explanation if a correct descent gives the answer. `comparison`, if any, has no wrong step."""
    answer, correct = matcher.answer, matcher.correct_cause
    references = matcher.references
    is_late_loss = not answer.match_loss(correct.first_loss)
    if is_late_loss and not any(
        answer.match_loss(reference.loss_after_first_step) for reference in references
    ):
        return None
    divergence_note = (
        f"{notes.describe_unstable_rate(matcher.fit)} Right code diverges too." if correct.diverged else ""
    )
    remarks = [notes.describe_late_loss(correct.first_loss)] if is_late_loss else []
    if answer.has_non_finite:
        if not correct.diverged:
            return None
        caveat = f"{notes.suggest_smaller_rate(matcher.fit)}: nan or inf says nothing about your code."
        remarks += [*notes.warn_adaptive_optimizer(matcher), *notes.describe_limitations(matcher)]
        return Explanation([replace(correct, explanation=f"{divergence_note} {caveat}")], remarks)

    caveat = ""
    if answer.theta:
        units = ", with x standardized" if matcher.options.standardize else ""
        if reached := next(
            filter(None, map(matcher.find_path_to_answer, _with_step_offsets(references, comparison))), None
        ):
            digits, path = (
                compute_evidence_digits(answer.values, answer.tolerance + reached[1][-1]),
                matcher.correct_path[0],
            )
            is_exact = (np.abs(answer.values - reached[0][-1]) <= EXACT_FRACTION * answer.tolerance).all()
            if digits < MIN_POSSIBLE_DIGITS and not is_exact:
                return Explanation([], [notes.TOO_FEW_DIGITS_MESSAGE, *notes.describe_limitations(matcher)])
            confirmation = f"That is what these settings give{units}."
        elif stopped := settings_search.find_unstated_step_count(matcher, references):
            path, digits = stopped.path, stopped.evidence_digits
            confirmation = (
                f"That is what these settings give{units} if the loop stopped after {len(path) - 1:,} steps."
            )
        else:
            return None
        remarks += () if correct.diverged else notes.describe_non_convergence(matcher, path)
    elif comparison:
        digits = compute_evidence_digits(
            np.abs(comparison.expected_moves).max(axis=0), comparison.tolerance[0]
        )
        confirmation, caveat = notes.describe_correct_history(comparison)
    else:
        digits = compute_evidence_digits(np.array(correct.first_loss), np.array(answer.loss_tolerance))
        confirmation = "That is the right first loss. Give w and b too, to check the steps."
    if digits < MIN_CERTAIN_DIGITS and not caveat:
        caveat = "With so few digits, a small mistake could hide in it."
    cause = replace(
        correct,
        explanation=" ".join(filter(None, [confirmation, caveat, divergence_note])),
        certain=not caveat,
    )
    remarks += notes.warn_adaptive_optimizer(matcher) if answer.theta or comparison else ()
    return Explanation([cause], [*remarks, *notes.describe_limitations(matcher)])


def _with_step_offsets(
    references: list[CandidateImplementation], comparison: StepComparison | None
) -> Iterator[CandidateImplementation]:
    """Yield the correct implementations `references`, then copies with other step counts if the start was not printed.

    Each variant corresponds to a step that the history's first row may be at.
    """
    yield from references
    if comparison and not comparison.is_from_start:
        interval = comparison.spacing or 1
        for reference, offset in product(references, dict.fromkeys([-1, 1, -interval, -interval - 1])):
            yield reference.with_config(
                replace(reference.loop.config, steps=max(reference.loop.config.steps + offset, 0))
            )


def _explain_float32_error(matcher: Matcher, correct: Cause) -> Cause | None:
    """Return an uncertain "correct" cause if float32 rounding can explain the difference, or None."""
    answer = matcher.answer
    if (
        matcher.comparison
        or answer.has_non_finite
        or not (answer.theta and matcher.match_first_loss(matcher.correct))
    ):
        return None
    if not answer.match_parameters(
        correct.path[-1:], FLOAT32_RUN_TOLERANCE * np.abs(correct.path).max(axis=0)
    )[0]:
        return None
    explanation = (
        "That may well be right: it differs by no more than single precision (float32) can. "
        f"If so, in float64 your b is {correct.path[-1, -1]:.10g}."
    )
    return replace(correct, explanation=explanation)


def _list_unit_variants(matcher: Matcher) -> list[CandidateImplementation]:
    """Return the correct implementation in the data's units, and in standardized units if configured."""
    return matcher.references[:2]


def find_matches(matcher: Matcher, progress: Progress | None) -> list[Match]:
    """Return the simulated variants of the code that reproduce the learner's numbers in `matcher`.

    Known mistakes are tried first, and then other rates, starts and step counts.
    """
    answer, problem = matcher.answer, matcher.problem
    references = _list_unit_variants(matcher)
    matches = []
    for index, mistake in enumerate(MISTAKES):
        variants = chain.from_iterable(map(mistake.generate_variants, references, repeat(problem)))
        matches += matcher.find_first_match(mistake.name, matcher.iter_cached(mistake, variants))
        if progress:
            progress(index / len(MISTAKES))
    if matcher.comparison:
        factor = matcher.comparison.estimate_factor()
        return matches or matcher.find_first_match(
            "other-rate", settings_search.iter_round_rates(matcher, factor[0]) if factor else ()
        )
    if answer.has_non_finite or not answer.theta:
        return matches
    return settings_search.add_settings_matches(matcher, matches, lambda: step_scaling.fit_rate(matcher))


def convert_matches_to_causes(matcher: Matcher, matches: list[Match]) -> tuple[list[Cause], list[str]]:
    """Return a certain or possible cause for each of `matches`, and notes on how to confirm a possible one."""
    alternative = (
        step_scaling.find_scaling_alternative(matcher, matches[0], _list_unit_variants(matcher))
        if is_conclusive(matches)
        else None
    )
    return build_causes(
        matches,
        Match("correct", matcher.correct, matcher.correct_path[0], 0),
        alternative,
        matcher.answer,
        matcher.comparison.history if matcher.comparison else None,
    )
