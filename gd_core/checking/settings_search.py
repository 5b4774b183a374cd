"""Match an answer with correct code under other settings: another step count, learning rate or start.

These causes have a free parameter, so they can fit almost any answer near the descent path. They are
therefore tried last, and a match counts as weaker evidence.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from gd_core.arrays import Array
from gd_core.checking import path_estimates
from gd_core.checking.evidence import MIN_POSSIBLE_DIGITS, Match, compute_evidence_digits
from gd_core.checking.matching import Matcher
from gd_core.checking.mistakes import MISTAKES
from gd_core.checking.mistakes.factors import describe_averaged_momentum, get_averaged_momentum_factor
from gd_core.checking.mistakes.registry import format_diff
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import list_averaging_error_factors
from gd_core.numerics.linear_recurrence import compute_step_matrix

OFF_BY_ONE_DIGITS = (
    2  # digits of evidence for an off-by-one step count, which is as likely as a count that ends in 00
)
ROUND_VALUE_PENALTY = 0.5  # extra digits that a round rate or start must match, since several are tried
KNOWN_FACTOR_TOLERANCE = (
    0.05  # a factor within this relative distance of, say, the row count may be that number
)
ROUND_STARTS = ((1, 1), (0, 1), (1, 0), (0.5, 0.5), (0.1, 0.1), (-1, -1))  # w and b
MAX_RANDOM_START = 3  # bound on the magnitude of a start drawn by rand or randn
NEGLIGIBLE_START_SENSITIVITY = (
    0.01  # sensitivity of the final iterate to the start below which the start is negligible
)


def add_settings_matches(
    matcher: Matcher, mistake_matches: list[Match], match_fitted_rate: Callable[[], list[Match]]
) -> list[Match]:
    """Return `mistake_matches`, plus the step counts, rates and starts under which correct code gives the same answer.

    `match_fitted_rate` is called only in an exhaustive search, if nothing else matches.
    """
    if exact := match_exact_solution(matcher):
        return exact + mistake_matches
    path, error = extend_path(matcher, matcher.correct)
    round_count = match_step_count(matcher, path, error, only_round=True)
    if mistake_matches:
        return mistake_matches + round_count
    config = matcher.correct.loop.config
    factor = estimate_step_ratio(matcher, path) if matcher.is_exhaustive else 1.0
    variants = chain(iter_round_rates(matcher, factor), iter_averaging_error_rates(matcher))
    rates = matcher.find_first_match("other-rate", matcher.iter_cached(("round-rates", factor), variants))
    starts = matcher.find_first_match(
        "other-start", matcher.iter_cached("round-starts", iter_round_starts(matcher))
    )
    counts = round_count if rates or starts else match_step_count(matcher, path, error, only_round=False)
    if counts and not matcher.is_exhaustive:
        factor = (len(counts[0].path) - 1) / max(config.steps, 1)
    if counts and factor and not rates:  # fewer steps and shorter steps end at nearly the same point
        variant = matcher.get_or_compute(
            ("rate", factor), lambda: make_rate_variant(matcher, factor * config.rate, np.inf)
        )
        rates = matcher.find_first_match("other-rate", [variant])
    matches = counts + rates + starts
    return (
        matches if matches or not matcher.is_exhaustive else match_fitted_rate() + match_random_start(matcher)
    )


def match_exact_solution(matcher: Matcher) -> list[Match]:
    """Return the "exact-solution" match if the answer is the minimizer, or an empty list.

    It is never certain, since any method that converges ends there.
    """
    problem, correct = matcher.problem, matcher.correct
    if not problem.has_linear_predictor:
        return []
    if problem.is_binary:
        exact, description = matcher.minimum.values, "the best fit"
    else:
        exact = matcher.get_or_compute(
            "least-squares", lambda: replace(matcher.fit, problem=problem).least_squares.values
        )
        description = "the least-squares line"
    if not (matcher.answer.match_parameters(exact[None])[0] and matcher.match_first_loss(correct)):
        return []
    candidate = replace(
        correct.with_config(replace(correct.loop.config, steps=0)),
        description="solved for the weights, as scikit-learn does",
        advice=f"They are those of {description}, which descent reaches only once it has converged.",
        code_diff=format_diff(
            "model.fit(x, y)  # solves", "for step in range(steps): ...  # or compare after many more"
        ),
    )
    return [Match("exact-solution", candidate, exact[None], 0)]


def find_unstated_step_count(matcher: Matcher, references: Sequence[CandidateImplementation]) -> Match | None:
    """Return the correct descent, in the data's units, that stops at the answer after any step count.

    Return None if there is none, if a step count was given, or if the answer is the minimizer.
    """
    if matcher.options.steps is not None or match_exact_solution(matcher):
        return None
    for reference in references:
        for match in match_step_count(matcher, *extend_path(matcher, reference), only_round=False):
            step_total = len(match.path) - 1
            digits = compute_evidence_digits(matcher.answer.values, matcher.answer.tolerance)
            if step_total and digits >= MIN_POSSIBLE_DIGITS:
                path = extend_path(matcher, matcher.correct)[0][: step_total + 1]
                return replace(match, name="correct", path=path)
    return None


def extend_path(matcher: Matcher, correct: CandidateImplementation) -> tuple[Array, Array]:
    """Return the iterates of the implementation `correct` and their error bounds, continued past its last step.

    They are continued only as far as is cheap, so that an answer from a longer run can be located.
    """
    config = correct.loop.config
    if correct.loop.is_linear_recurrence:
        steps = min(
            max(10 * config.steps, path_estimates.LINEAR_SEARCH_STEPS),
            path_estimates.MAX_PATH_VALUES // matcher.parameter_count,
        )
    else:
        steps = min(
            max(10 * config.steps, 1000), 2 * path_estimates.QUICK_WORK_BUDGET // correct.loop.work_per_step
        )
    if config.schedule.is_decaying or steps <= config.steps:
        matcher.skipped_causes.append(f"step-count beyond {config.steps:,}")
        return list(matcher.iter_path_estimates(correct))[-1]

    def simulate_path() -> tuple[Array, Array]:
        """Return the exact iterates in reported units, as (steps + 1, parameters), and their error of zero."""
        path = (
            correct.report_matrix[: matcher.parameter_count] @ correct.loop.simulate_iterates(steps=steps)
        ).T
        return path, np.zeros_like(path)

    return matcher.get_or_compute(("extended-path", correct), simulate_path)


def match_step_count(matcher: Matcher, path: Array, error: Array, only_round: bool) -> list[Match]:
    """Return the match for the step at which the correct `path` equals the answer, or an empty list.

    `error` bounds the error of `path`. With `only_round`, the step count must be a multiple of 100, at most
    1, or one away from the configured count.
    """
    answer, expected = matcher.answer, matcher.correct.loop.config.steps
    matching_steps = answer.find_matching_steps(path, error)
    if not (matching_steps and matcher.match_first_loss(matcher.correct)):
        return []
    steps = max(matching_steps, key=lambda steps: _measure_roundness(steps, expected))
    if only_round and _measure_roundness(steps, expected) < OFF_BY_ONE_DIGITS:
        return []
    # A point on the path coincides with an iterate with probability 2 * tolerance / step_length.
    step_length = np.abs(path[max(steps, 1)] - path[max(steps, 1) - 1])
    digits = np.log10(np.max(step_length / (2 * (answer.tolerance + error[steps])))) + _measure_roundness(
        steps, expected
    )
    range_note = (
        f"Any count from {matching_steps[0]:,} to {matching_steps[-1]:,} gives those digits."
        if len(matching_steps) > 1
        else ""
    )
    is_stated = matcher.options.steps is not None
    candidate = replace(
        matcher.correct.with_config(replace(matcher.correct.loop.config, steps=steps)),
        description=f"stopped after {steps:,} steps" + (f", rather than {expected:,}" if is_stated else ""),
        advice=range_note,
        code_diff=format_diff(f"for step in range({steps}):", f"for step in range({expected}):")
        if is_stated
        else "",
    )
    name = "step-count"
    if steps == 1 and expected > 2:
        name, description = "early-return", "left the loop after its first step, as a return inside it does"
        candidate = replace(
            candidate,
            description=description,
            code_diff=format_diff("    return w, b", "return w, b  # after the loop"),
        )
    is_ambiguous = range_note or steps <= 1  # parameters that are reset inside the loop give the same result
    return [Match(name, candidate, path[: steps + 1], 0 if is_ambiguous else float(digits))]


def _measure_roundness(steps: int, expected: int) -> int:
    """Return log10 of how much likelier a loop is to run `steps` steps than a neighbouring count.

    Trailing zeros make a count likelier, as does being at most 1 or one away from `expected`.
    """
    if steps <= 1 or abs(steps - expected) == 1:
        return OFF_BY_ONE_DIGITS
    return len(str(steps)) - len(str(steps).rstrip("0"))


def estimate_step_ratio(matcher: Matcher, path: Array) -> float:
    """Return the index in `path` nearest to the learner's answer, divided by the configured step count.

    It estimates the factor by which the learner's steps are too long or too many.
    """
    distances = np.abs(path - matcher.answer.values) / (
        np.abs(matcher.answer.values) + matcher.answer.tolerance
    )
    return float(
        np.nan_to_num(distances.max(axis=1), nan=np.inf).argmin() / max(matcher.correct.loop.config.steps, 1)
    )


def make_rate_variant(
    matcher: Matcher, rate: float, search_penalty: float, digit_count: int = 4
) -> CandidateImplementation:
    """Return the correct implementation with learning rate `rate`, and messages that state the factor.

    `search_penalty` is subtracted from the digits of a match. The factor has `digit_count` significant
    digits.
    """
    correct, expected = matcher.correct, matcher.correct.loop.config.rate
    known_factors = list(list_averaging_error_factors(len(matcher.problem.y), matcher.parameter_count - 1))
    if matcher.problem.is_binary:
        known_factors.append(4)  # the sigmoid's derivative at a start of zero is 1/4
    if np.isclose(max(rate / expected, expected / rate), known_factors, rtol=KNOWN_FACTOR_TOLERANCE).any():
        search_penalty = np.inf  # a wrong factor in the gradient is as likely
    advice = f"A rate of {rate:.6g} does that."
    change = format_diff(f"rate = {rate:.6g}  # if it is the rate", f"rate = {expected:g}")
    if correct.loop.has_proportional_steps:
        advice += f" So does a gradient that is {rate / expected:.{digit_count}g} times the right one."
    if note := describe_averaged_momentum(correct, rate / expected):
        advice = f"{advice} {note}"
        change = format_diff("v = beta * v + (1 - beta) * g", "v = beta * v + g")
    return replace(
        correct.with_config(replace(correct.loop.config, rate=rate)),
        description=(
            f"made every step {rate / expected:.{digit_count}g} times as long as a rate of "
            f"{expected:g} makes it"
        ),
        advice=advice,
        code_diff=change,
        search_penalty=search_penalty,
    )


def iter_round_rates(matcher: Matcher, factor: float) -> Iterator[CandidateImplementation]:
    """Yield implementations with round rates near `factor` times the configured one, and more if cheap."""
    loop = matcher.correct.loop
    rates = [float(f"{loop.config.rate * factor:.{digits}g}") for digits in (1, 2)]
    if fraction := get_averaged_momentum_factor(matcher.correct):
        rates.insert(0, float(f"{loop.config.rate * fraction:.12g}"))
    if loop.total_work <= path_estimates.QUICK_WORK_BUDGET and not matcher.comparison:
        powers = int(np.log10(loop.config.rate)) + np.arange(-3, 4)
        rates += [
            float(f"{digit}e{power}")
            for power in powers
            for digit in ((1, 2, 3, 5) if loop.is_linear_recurrence else (1,))
        ]
    for rate in dict.fromkeys(rates):
        if 0 < rate != loop.config.rate:
            one_digit = rate == float(f"{rate:.1g}")
            yield make_rate_variant(
                matcher, rate, ROUND_VALUE_PENALTY if one_digit else ROUND_VALUE_PENALTY + 1
            )


def iter_averaging_error_rates(matcher: Matcher) -> Iterator[CandidateImplementation]:
    """Yield implementations whose rate is equivalent to an averaging error, such as dividing by n − 1.

    Nothing is yielded unless they are cheap to simulate.
    """
    loop = matcher.correct.loop
    if loop.total_work <= path_estimates.QUICK_WORK_BUDGET and loop.has_proportional_steps:
        for factor, meaning in list_averaging_error_factors(
            len(matcher.problem.y), matcher.parameter_count - 1
        ).items():
            candidate = make_rate_variant(matcher, factor * loop.config.rate, np.inf)
            yield replace(candidate, advice=f"{candidate.advice} That factor is {meaning}.")


def iter_round_starts(matcher: Matcher) -> Iterator[CandidateImplementation]:
    """Yield the correct implementation from zero and each of `ROUND_STARTS`, except the configured start."""
    correct = matcher.correct
    expected = correct.start
    for w, b in ((0, 0), *ROUND_STARTS):
        start = expected.copy()
        start[: matcher.parameter_count - 1], start[matcher.parameter_count - 1] = w, b
        if (start != expected).any():
            yield replace(
                correct.with_start(start),
                description=f"started from w = {w} and b = {b}",
                advice="That is no fault. Give your start, to have the rest checked.",
                search_penalty=ROUND_VALUE_PENALTY,
            )


def match_random_start(matcher: Matcher) -> list[Match]:
    """Return a match if correct code from a small random start gives the learner's answer, or an empty list.

    If there is none, try the mistakes whose result is nearly independent of such a start.
    """
    correct = matcher.correct
    if not correct.loop.is_linear_recurrence:
        return []
    other_start = correct.with_description(
        "started somewhere else, perhaps at random", "Give your start, to have it checked."
    )
    if _compute_start_sensitivity(correct).min() < NEGLIGIBLE_START_SENSITIVITY and (
        matches := matcher.find_first_match("other-start", _fit_start(matcher, other_start))
    ):
        return matches
    for mistake in MISTAKES:
        for candidate in mistake.generate_variants(correct, matcher.problem):
            if (
                candidate.loop.data is not correct.loop.data
                and _compute_start_sensitivity(candidate).max() < NEGLIGIBLE_START_SENSITIVITY
            ):
                candidate = replace(candidate, advice="That fits if you also started somewhere else.")
                if matches := matcher.find_first_match(mistake.name, _fit_start(matcher, candidate)):
                    return matches
    return []


def _compute_start_jacobian(candidate: CandidateImplementation) -> Array:
    """Return the matrix A such that the final iterate is A @ start plus a constant, under squared error."""
    loop, size = candidate.loop, len(candidate.report_matrix)
    return np.linalg.matrix_power(compute_step_matrix(loop.data.objective, loop.config), loop.config.steps)[
        :size, :size
    ]


def _compute_start_sensitivity(candidate: CandidateImplementation) -> Array:
    """Return how much the final iterate of `candidate` depends on its start: the singular values of that Jacobian.

    Return [1] if the Jacobian is unknown.
    """
    if (
        candidate.loop.is_linear_recurrence
        and np.isfinite(jacobian := _compute_start_jacobian(candidate)).all()
    ):
        return np.linalg.svdvals(jacobian)
    return np.ones(1)


def _fit_start(matcher: Matcher, candidate: CandidateImplementation) -> Iterator[CandidateImplementation]:
    """Yield `candidate` from the nearest start that reproduces the answer, if within `MAX_RANDOM_START`."""
    answer, end = matcher.answer, next(matcher.iter_path_estimates(candidate))[0][-1]
    matrix = np.vstack(
        [
            candidate.report_matrix @ _compute_start_jacobian(candidate) / answer.tolerance[:, None],
            np.eye(len(end)) / MAX_RANDOM_START,
        ]
    )
    target = np.append((answer.values - end) / answer.tolerance, np.zeros(len(end)))
    if np.isfinite(matrix).all() and np.isfinite(target).all():
        start = candidate.loop.start + np.linalg.lstsq(matrix, target)[0][:, None]
        if np.abs(start).max() <= MAX_RANDOM_START:
            yield replace(candidate.with_start(candidate.report_matrix @ start), search_penalty=np.inf)
