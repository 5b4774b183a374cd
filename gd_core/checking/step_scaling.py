"""Test whether the correct steps, all scaled by one factor, also reproduce the learner's numbers.

Many errors have that effect, such as dividing by n − 1. A cause that is indistinguishable from it is not
certain.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.checking import path_estimates, settings_search
from gd_core.checking.evidence import Match
from gd_core.checking.matching import Matcher
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import find_common_factor

# cause codes that assert only a factor
SCALING_CAUSES = ("cost-factor", "sum-not-mean", "wrong-sign", "other-rate")
MAX_NEWTON_ITERATIONS = (
    6  # Newton iterations on the factor; each doubles its correct digits near the solution
)
FINITE_DIFFERENCE_STEP = (
    1e-6  # finite-difference step in the factor: far above rounding error, with negligible curvature
)
FACTOR_DIGITS = 7  # maximum significant digits reported for a fitted factor
MAX_EXTRAPOLATION_FRACTION = 0.05  # fraction of the step count over which a path is extrapolated linearly


def find_scaling_alternative(
    matcher: Matcher, match: Match, references: Sequence[CandidateImplementation]
) -> Match | None:
    """Return an "other-rate" match if correct code at a scaled learning rate gives the same numbers as `match`.

    If so, the mistake in `match` is not certain. Otherwise return None.
    """
    if match.name in SCALING_CAUSES or any(map(matcher.answer.is_refinement_of, matcher.unscalable_answers)):
        return None
    for reference in [matcher.comparison.reference] if matcher.comparison else references:
        factor = (
            matcher.comparison.find_uniform_factor()
            if matcher.comparison
            else _find_rate_factor(matcher, reference, match)
        )
        if factor and any(
            matcher.match_first_loss(
                replace(_scale_rate(reference, factor), first_loss=reference.first_loss * loss_factor)
            )
            for loss_factor in (1, factor)
        ):
            candidate = replace(
                _scale_rate(reference, factor), description=f"steps that are all {factor:.4g} times as long"
            )
            if matcher.comparison:  # like every match with a history, its path has the rows of that history
                moves = factor * matcher.comparison.expected_moves
                path = np.cumsum([matcher.comparison.history.points[0], *moves], axis=0)
                return Match("other-rate", candidate, path[:, : matcher.parameter_count], 0)
            first_steps = (
                candidate.report_matrix[: matcher.parameter_count] @ candidate.loop.simulate_iterates(steps=2)
            ).T
            return Match("other-rate", candidate, first_steps, 0)
    matcher.unscalable_answers.append(matcher.answer)
    return None


def fit_rate(matcher: Matcher) -> list[Match]:
    """Return the match for any multiple of the rate that gives the answer. A fitted factor is never certain."""
    correct = matcher.correct
    is_affordable = (
        2 * MAX_NEWTON_ITERATIONS * correct.loop.total_work <= path_estimates.SIMULATION_WORK_BUDGET
    )
    if matcher.options.steps is None or not is_affordable:
        return []
    guesses = dict.fromkeys(
        [settings_search.estimate_step_ratio(matcher, settings_search.extend_path(matcher, correct)[0]), 1.0]
    )
    factor = next(filter(None, (_solve_rate_factor(matcher, correct, guess) for guess in guesses)), None)
    if not factor:
        return []
    rounded = (float(f"{factor:.{digit_count}g}") for digit_count in range(2, 18))
    candidates = (
        settings_search.make_rate_variant(matcher, value * correct.loop.config.rate, np.inf, FACTOR_DIGITS)
        for value in rounded
    )
    return matcher.find_first_match("other-rate", candidates)


def _scale_rate(reference: CandidateImplementation, factor: float) -> CandidateImplementation:
    """Return `reference` with its learning rate multiplied by `factor`."""
    return reference.with_config(replace(reference.loop.config, rate=factor * reference.loop.config.rate))


def _find_rate_factor(matcher: Matcher, reference: CandidateImplementation, match: Match) -> float | None:
    """Return a rate factor with which `reference` reproduces the answer, or None. `match` seeds the search."""
    if not (matcher.answer.theta and reference.loop.config.steps):
        return None
    work = 2 * MAX_NEWTON_ITERATIONS * reference.loop.total_work  # each iteration simulates the loop twice
    if work > path_estimates.QUICK_WORK_BUDGET:
        factor = _estimate_factor_from_path(matcher, reference)
        return (
            _solve_rate_factor(matcher, reference, factor)
            if factor and work <= path_estimates.SIMULATION_WORK_BUDGET
            else factor
        )
    step_ratio = match.implementation.loop.config.steps / reference.loop.config.steps
    guesses = dict.fromkeys(
        [
            1.0,
            step_ratio,
            settings_search.estimate_step_ratio(matcher, next(matcher.iter_path_estimates(reference))[0]),
        ]
    )
    return next(filter(None, (_solve_rate_factor(matcher, reference, guess) for guess in guesses)), None)


def _solve_rate_factor(matcher: Matcher, reference: CandidateImplementation, factor: float) -> float | None:
    """Refine `factor` by Newton's method until `reference` at the scaled rate ends at the answer.

    Return None if the iteration does not converge.
    """
    answer = matcher.answer

    def simulate_endpoint(factor: float) -> Array:
        """Return the final reported parameters of the reference at `factor` times its learning rate."""
        return (
            reference.report_matrix[: matcher.parameter_count]
            @ _scale_rate(reference, factor).loop.simulate_iterates()[:, -1]
        )

    for _ in range(MAX_NEWTON_ITERATIONS):
        if not 0 < factor < np.inf:
            return None
        residual = answer.values - (endpoint := simulate_endpoint(factor))
        if (np.abs(residual) <= answer.tolerance).all():
            return factor
        derivative = (simulate_endpoint(factor + FINITE_DIFFERENCE_STEP) - endpoint) / FINITE_DIFFERENCE_STEP
        change = find_common_factor(residual, derivative, answer.tolerance) or _project_residual(
            residual / answer.tolerance, derivative / answer.tolerance
        )
        if abs(change) < FINITE_DIFFERENCE_STEP**2:
            return None
        factor += change
    return None


def _project_residual(residual: Array, direction: Array) -> float:
    """Return the scalar t that minimizes the norm of `residual - t * direction`."""
    return float(residual @ direction / (direction @ direction))


def _estimate_factor_from_path(matcher: Matcher, reference: CandidateImplementation) -> float | None:
    """Estimate the multiple of the learning rate that gives the learner's answer, or return None.

    It uses the answer's position on the path of `reference`. This needs no new simulation: f times the rate ends near f
    times the steps, up to the path's curvature.
    """
    answer, steps = matcher.answer, reference.loop.config.steps
    path, error = (
        matcher.correct_path if reference is matcher.correct else next(matcher.iter_path_estimates(reference))
    )
    if len(path) < 3:
        return None
    index = max(int((np.abs(path - answer.values) / answer.tolerance).max(axis=1).argmin()), 2)
    residual, last_move = answer.values - path[index], path[index] - path[index - 1]
    extra_steps = _project_residual(residual / answer.tolerance, last_move / answer.tolerance)
    factor, curvature = (index + extra_steps) / steps, np.abs(last_move - (path[index - 1] - path[index - 2]))
    tolerance = (
        answer.tolerance
        + error[index]
        + curvature * (index * abs(factor - 1) + extra_steps**2 + abs(extra_steps))
    )
    is_match = (
        abs(extra_steps) <= max(MAX_EXTRAPOLATION_FRACTION * steps, 1)
        and find_common_factor(residual, last_move, tolerance) is not None
    )
    return factor if is_match else None
