"""The notes that accompany the causes in a diagnosis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gd_core.analysis import studies
from gd_core.arrays import Array
from gd_core.checking.matching import Matcher
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison
from gd_core.problem.data_problem import Problem
from gd_core.results.fit_result import Fit
from gd_core.solver.termination_reasons import OSCILLATING

MAX_CONVERGED_DISTANCE = (
    0.01  # a parameter whose relative distance from the minimum exceeds this has not converged
)
HIGH_CONDITION_NUMBER = 100  # above this condition number, standardizing helps more than extra steps do
MAX_LISTED_ITEMS = 8  # columns or steps that a sentence names
TRUNCATION_TOLERANCE = 1e-4  # relative error of a number whose fifth digit is truncated rather than rounded
TRIAL_STEPS = 2000  # of a trial run at a smaller rate, if the learner gave no step count
RATE_DIVISORS = (1, 10, 100)  # of the recommended rate, in the order of their trials

TOO_FEW_DIGITS_MESSAGE = (
    "Those numbers have too few digits to check: the right answer rounds to them, and so do many wrong ones. "
    "Give w and b with at least four significant digits."
)


def describe_unstable_rate(fit: Fit) -> str:
    """Return a sentence that the rate of `fit` is too high, with the stability limit if it is exceeded."""
    rate, limit = fit.config.rate, fit.stable_rate
    if limit and rate > limit:
        return f"The rate {rate:g} is above the largest stable rate on this data, {limit:.6g}."
    return f"The rate {rate:g} is too high for this data."


def suggest_smaller_rate(fit: Fit) -> str:
    """Return a phrase that suggests a rate in place of that of `fit`. It names only one that passed a trial run."""
    for divisor in RATE_DIVISORS:
        rate = float(f"{fit.recommended_rate / divisor:g}")  # as it is printed
        if rate >= fit.config.rate:
            continue
        options = replace(fit.options, rate=rate, steps=fit.options.steps or TRIAL_STEPS)
        run = studies.from_same_start(fit, options, sample=True).best
        if run.status != "diverged" and run.termination != OSCILLATING and run.loss < run.losses[0]:
            return f"Try the rate {rate:g}, at which the loss falls"
    return "Try a smaller rate"


def describe_overflow(fit: Fit) -> Iterator[str]:
    """Yield notes for an answer of nan or inf when the correct descent `fit` stays finite."""
    limit = f" (the limit is {fit.stable_rate:.6g})" if fit.stable_rate else ""
    yield "nan or inf alone does not show what is wrong."
    yield f"The rate {fit.config.rate:g} is stable on this data{limit}, so look at the gradient and its sign."
    if fit.problem.is_binary:
        yield "A loss of nan or inf also comes from log(0), once a chance has rounded to 0 or 1."


def describe_missing_values(missing: str) -> str:
    """Return the explanation of an answer of nan, for a table with no number at the location `missing`."""
    return (
        f"The table has no usable number in {missing}. Your code may have kept that as nan, "
        "which turns every sum into nan. If so, your first loss is nan too. This check leaves such rows out."
    )


def suggest_logistic_model(problem: Problem) -> Iterator[str]:
    """Yield a suggestion to use the logistic model if a binary target is checked against a line."""
    if problem.dataset.is_binary and problem.is_linear and not problem.is_binary:
        yield (
            "y is all 0 and 1, but this check is against a straight line. "
            "If your code has a sigmoid, choose the logistic model."
        )


def describe_late_loss(first_loss: float) -> str:
    """Return the note for a loss printed after the first update. `first_loss` is the loss at the start."""
    return f"Your first loss is the one after the first update, which is fine. At the start it is {first_loss:.8g}."


def describe_reading(comparison: StepComparison) -> Iterator[str]:
    """Yield notes on what was inferred to parse a learner's correct output: its columns, row order and spacing."""
    yield from describe_columns(comparison)
    if comparison.is_reversed:
        yield "This reads your rows in reverse order, from the last to the first."
    if comparison.spacing:
        spacing = f"Your lines have no step numbers, and lie {comparison.spacing:,} right steps apart."
        if comparison.is_spacing_ambiguous:
            yield f"{spacing} Single steps that are too long give those digits too. To settle it, number the lines."
        else:
            yield f"{spacing} If you printed every step, each does the work of {comparison.spacing:,}."
    if comparison.trailing_status == "not-compared":
        yield "The last lines have no step numbers, and may lie beyond the steps that were searched for them."


def describe_columns(comparison: StepComparison) -> Iterator[str]:
    """Yield notes on which rows and columns of a learner's output were used, if they are not the obvious ones."""
    if not (reading := comparison.reading):
        return
    if reading.table_index:
        first_row = ", ".join(f"{value:.6g}" for value in reading.history.points[0, :MAX_LISTED_ITEMS])
        yield f"This reads your history as the rows from ({first_row}) on, and ignores other output."
    if not reading.layout.is_documented:
        pairs = sorted(zip(reading.layout.columns, comparison.names, strict=True))
        listed = ", ".join(f"number {column + 1} as {name}" for column, name in pairs[:MAX_LISTED_ITEMS])
        yield f"In each line, this reads {listed}{', …' if len(pairs) > MAX_LISTED_ITEMS else '.'}"


def describe_assumed_columns(comparison: StepComparison) -> Iterator[str]:
    """Yield the column order that a wrong step depends on, if no label or correct parameter confirms it."""
    layout = comparison.reading and comparison.reading.layout
    if layout and not layout.is_labelled and comparison.is_wrong.any(axis=0).all():
        order = "the documented order, w before b" if layout.is_documented else "that order"
        yield f"No other order of the columns is right either. If yours are not in {order}, label them."


def describe_correct_history(comparison: StepComparison) -> tuple[str, str]:
    """Return what is correct in a history without a wrong step, and the reason for doubt, if there is one."""
    if comparison.is_spacing_ambiguous:
        return "", f"If your lines are {comparison.spacing:,} steps apart, they are right."
    if comparison.is_irregular:
        steps = comparison.history.steps[1:]
        listed = ", ".join(map(str, steps[:MAX_LISTED_ITEMS])) + (
            ", …" if len(steps) > MAX_LISTED_ITEMS else ""
        )
        return (
            "",
            f"Your lines are right if they show steps {listed} after the start. To settle it, number them.",
        )
    matching = f"Your steps are right: {comparison.describe_matching_steps()}."
    if comparison.is_order_ambiguous:
        return (
            "",
            "Your steps are right if the last row is the earliest. If not, they go in the wrong direction. "
            "To settle it, give your start, or begin each line with its step.",
        )
    if comparison.trailing_status == "off-path":
        return (
            matching,
            "But the last lines are not on the right path. Give your final w and b to find out why.",
        )
    if comparison.trailing_status == "on-path":
        return f"{matching} What you printed after them is on the right path too.", ""
    return matching, ""


def suggest_step_numbers(comparison: StepComparison) -> Iterator[str]:
    """Yield a suggestion to number the lines if every parameter is wrong within the first two moves.

    Unnumbered output that skips steps has that symptom.
    """
    if not comparison.history.is_numbered and comparison.is_wrong[:2].any(axis=0).all():
        yield "This takes your lines to be one step apart. If they are not, begin each with its step."


def _describe_units(matcher: Matcher) -> str:
    """Return a suffix that names the units if x is standardized, since the learner may report others."""
    return " in the data's units" if matcher.problem.space.standardized else ""


def describe_non_convergence(matcher: Matcher, path: Array) -> Iterator[str]:
    """Yield a note if the correct `path` ends far from the minimum."""
    problem, is_whole_run = matcher.problem, len(path) > matcher.fit.steps
    if (is_whole_run and matcher.fit.status == "converged") or matcher.minimum.status != "converged":
        return
    end, minimum = path[-1], matcher.minimum.values[: matcher.parameter_count]
    remaining = np.abs(minimum - end) / (np.maximum(np.abs(minimum), np.ptp(path, axis=0)) + 1e-300)
    if remaining[worst := np.argmax(remaining)] > MAX_CONVERGED_DISTANCE:
        name = problem.space.names[worst]
        remedy = "Take more steps."
        if problem.condition > HIGH_CONDITION_NUMBER and not problem.space.standardized:
            remedy = "Standardize x, which allows a higher rate, or take many more steps."
        yield (
            f"These settings stop short of converging: {name} is {end[worst]:.4g}{_describe_units(matcher)}, "
            f"and would settle at {minimum[worst]:.4g}. {remedy}"
        )


def warn_adaptive_optimizer(matcher: Matcher) -> Iterator[str]:
    """Yield a warning if the optimizer normalizes the gradient, as Adam does, which can mask a fault."""
    optimizer = matcher.correct.loop.config.optimizer
    if optimizer.has_normalized_steps:
        yield (
            f"{optimizer.label}'s steps hardly depend on the size of the gradient, so a fault there may not "
            "show. Check it with plain descent too."
        )


def describe_unexplained_answer(
    matcher: Matcher, references: Sequence[CandidateImplementation]
) -> Iterator[str]:
    """Yield notes that compare each number of an unexplained answer with the correct value.

    They use the units of whichever of the first two `references` is closer to the answer.
    """
    answer, end, units = matcher.answer, matcher.correct_path[0][-1], _describe_units(matcher)
    if answer.theta and len(references) > 1:
        standardized_end = list(matcher.iter_path_estimates(references[1]))[-1][0][-1]
        if _measure_relative_distance(standardized_end, answer.values) < _measure_relative_distance(
            end, answer.values
        ):
            end, units = standardized_end, " on the standardized scale"
    if answer.theta and answer.match_parameters(end[None])[0]:
        yield "Your w and b are right, but no known mistake gives that first loss. Check which loss your code prints."
    else:
        if answer.theta and np.allclose(answer.values, end, rtol=TRUNCATION_TOLERANCE, atol=0):
            hint = "It is so close that cut-off digits may be all there is to it."
        else:
            hint = "Check that the rate, steps, start, loss and standardizing are the ones you used."
        yield f"No known mistake gives that answer. {hint} A history of your first few steps would show what differs."
        for name, value, rounding_error, expected in zip(
            matcher.problem.space.names, answer.values, answer.tolerance, end, strict=False
        ):
            if np.isfinite(value) and matcher.fit.status != "diverged":
                is_right = abs(value - expected) <= rounding_error
                yield (
                    f"Your {name} is right{units}."
                    if is_right
                    else _describe_error(name, value, expected, units)
                )
    if answer.first_loss and not matcher.match_first_loss(matcher.correct):
        yield _describe_error("first loss", answer.first_loss.value, matcher.correct.first_loss, "")


def _measure_relative_distance(first: Array, second: Array) -> float:
    """Return the sum of the symmetric relative differences of `first` and `second`, ignoring nan."""
    return float(np.nansum(np.abs(first - second) / (np.abs(first) + np.abs(second))))


def _describe_error(name: str, value: float, expected: float, units: str) -> str:
    """Return a sentence that compares the learner's `value` of `name` with `expected`. `units` is a suffix."""
    return (
        f"Your {name} is {value:.10g} and should be {expected:.10g}{units}: off by {value - expected:+.3g}."
    )


def describe_limitations(matcher: Matcher) -> Iterator[str]:
    """Yield the limitations of the check: an assumed rate, sampling, skipped causes and mini-batches."""
    rate_matters = matcher.answer.theta or not matcher.answer.match_loss(matcher.correct.first_loss)
    if matcher.options.rate is None and rate_matters:
        scaled = ", with x standardized" if matcher.problem.space.standardized else ""
        yield f"You gave no rate, so this assumes {matcher.correct.loop.config.rate:g}{scaled}."
    error = matcher.correct_path[1][-1].max()
    if error and matcher.answer.theta and not matcher.comparison:
        yield (
            f"With {len(matcher.problem.y):,} rows, mistakes were sifted on a sample, and the right weights "
            f"are known to within about {error:.0e}."
        )
    if matcher.skipped_causes:
        yield f"Not tried, as it would take too long: {', '.join(dict.fromkeys(matcher.skipped_causes))}."
    if matcher.correct.loop.config.batch_size:
        yield "Your mini-batches hold other rows than these unless they are drawn alike, so right code may differ."
