"""Simulate candidate implementations, and keep those that reproduce a learner's answer or history."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import tee
from typing import cast

import numpy as np

from gd_core.arrays import Array
from gd_core.checking import path_estimates, step_comparison
from gd_core.checking.answers import Answer
from gd_core.checking.evidence import Cause, Match, compute_evidence_digits
from gd_core.checking.reference import (
    build_correct_implementation,
    list_correct_variants,
)
from gd_core.checking.simulation import CandidateImplementation
from gd_core.checking.step_comparison import StepComparison
from gd_core.fitting import solve_problem
from gd_core.numerics.sampling import SAMPLE_SIZE
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.solver.runs import Run

FLOAT32_MAX = float(np.finfo(np.float32).max)  # torch's default float32 overflows here
# An estimate whose final error exceeds this fraction of each parameter's range is too erratic to match.
MAX_RELATIVE_ERROR = 0.5
ENDPOINT_TOLERANCE = 1e-6  # of the largest parameter; far above the rounding of a matrix power
PREVIEW_STEP_COUNT = 20  # steps simulated for a path that is only displayed
HISTORY_BONUS_DIGITS = 1  # extra digits of evidence for a match that holds over consecutive steps
MIN_MOVE_COUNT = 2  # many faults have the same first step from zero, so one step identifies none of them


@dataclass(eq=False)
class Matcher:
    """Tests candidate implementations against one learner's answer or history, caching the simulations."""

    problem: Problem
    options: Options
    fit: Fit  # the correct descent
    correct: CandidateImplementation
    answer: Answer
    # set only for a history with a wrong step, which is then matched in place of the final parameters
    comparison: StepComparison | None = None
    # Whether to fit a rate or a start to the answer, which takes new simulations for each answer.
    is_exhaustive: bool = True
    skipped_causes: list[str] = field(default_factory=list)
    cache: dict[Hashable, object] = field(default_factory=dict)  # results that do not depend on the answer
    # The last (final parameters, error) that was estimated for each candidate, to reject further answers quickly.
    endpoints: dict[CandidateImplementation, tuple[list[float], list[float]]] = field(default_factory=dict)
    # Answers that no uniform scaling of the steps reproduces.
    unscalable_answers: list[Answer] = field(default_factory=list)

    @property
    def parameter_count(self) -> int:
        """The number of parameters in an answer: each w, and b."""
        return self.problem.space.coefficient_count + 1

    def with_answer(self, answer: Answer) -> Matcher:
        """Return a matcher for another `answer` to the same problem, which shares the cached simulations."""
        return replace(self, answer=answer, skipped_causes=[])

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, or cache the result of `compute`, which must not use the answer."""
        if key not in self.cache:
            self.cache[key] = compute()
        return cast(T, self.cache[key])

    def iter_cached[T](self, key: Hashable, items: Iterable[T]) -> Iterator[T]:
        """Return an iterator over the lazy `items` that were first given for `key`, computing each only once."""
        return copy(self.get_or_compute(key, lambda: tee(items, 1)[0]))

    def iter_path_estimates(self, candidate: CandidateImplementation) -> Iterator[tuple[Array, Array]]:
        """Return an iterator of increasingly accurate (path, error) estimates for `candidate`.

        Both are (steps + 1, parameters), in reported units.
        """
        report = candidate.report_matrix[: self.parameter_count]
        estimates = self.iter_cached(candidate.loop, path_estimates.iter_estimates(candidate.loop))
        return self.iter_cached(
            candidate, (((report @ iterates).T, (np.abs(report) @ error).T) for iterates, error in estimates)
        )

    @property
    def references(self) -> list[CandidateImplementation]:
        """The implementations that count as correct, beginning with `correct`."""
        return self.get_or_compute(
            "references", lambda: list_correct_variants(self.correct, self.problem, self.options)
        )

    @property
    def correct_path(self) -> tuple[Array, Array]:
        """The most accurate (path, error) estimate of the correct descent."""
        return list(self.iter_path_estimates(self.correct))[-1]

    @cached_property
    def correct_cause(self) -> Cause:
        """The path and the first loss of the correct descent, as a cause without an explanation."""
        return Cause(
            "correct", "", self.correct_path[0], self.correct.first_loss, self.fit.status == "diverged"
        )

    @property
    def minimum(self) -> Run:
        """The run that continues the correct descent to its minimum."""

        def solve() -> Run:
            """Return the best run of an automatic fit from the correct descent's end, or its start if it diverged."""
            start = self.correct.loop.start if self.fit.status == "diverged" else self.fit.best.theta
            return solve_problem(self.problem, self.options.reset_descent_options(), start).best

        return self.get_or_compute("minimum", solve)

    def match_first_loss(self, candidate: CandidateImplementation) -> bool:
        """Return whether `candidate` reports the answer's first loss.

        If there are parameters or a history to match too, the loss after the first update is also accepted.
        """
        if self.answer.match_loss(candidate.first_loss):
            return True
        has_evidence = bool(self.answer.theta or self.comparison) and path_estimates.is_affordable(
            candidate.loop
        )
        return has_evidence and self.answer.match_loss(candidate.loss_after_first_step)

    def find_first_match(self, name: str, variants: Iterable[CandidateImplementation]) -> list[Match]:
        """Return a list with the first of `variants` that matches, under the cause code `name`, or [].

        A variant that exceeds the work budget is skipped, and `name` is recorded in `skipped_causes`.
        """
        compares_endpoints = self.answer.theta and not (self.comparison or self.answer.has_non_finite)
        for candidate in variants:
            if compares_endpoints and self._has_other_endpoint(candidate):
                continue
            if self.match_first_loss(candidate):
                if not self._is_affordable(candidate):
                    self.skipped_causes.append(name)
                elif match := self._match_candidate(name, candidate):
                    return [match]
        return []

    def _has_other_endpoint(self, candidate: CandidateImplementation) -> bool:
        """Return whether `candidate` is known to end away from the answer, without simulating its path.

        The end is known from an earlier answer, or for a linear iteration from matrix powers.
        """
        loop = candidate.loop
        if (
            candidate not in self.endpoints
            and (loop.is_linear_recurrence or path_estimates.is_affordable(loop))
            and (theta := loop.final_iterate) is not None
        ):
            report = candidate.report_matrix[: self.parameter_count]
            end = report @ theta
            error = (
                ENDPOINT_TOLERANCE * np.abs(report).sum(axis=1) * np.abs(np.append(theta, loop.start)).max()
            )
            if not np.isfinite(end + error).all():  # it overflows, so it matches no finite answer
                end, error = np.full_like(end, np.inf), np.zeros_like(end)
            self.endpoints[candidate] = end.tolist(), error.tolist()
        return candidate in self.endpoints and self.answer.excludes_point(*self.endpoints[candidate])

    def _is_affordable(self, candidate: CandidateImplementation) -> bool:
        """Return whether the simulation that `candidate` needs fits in the work budget."""
        if self.comparison:
            first_gap = np.diff(self.comparison.history.steps)[0]
            return bool(
                first_gap * candidate.loop.work_per_step * self.parameter_count
                <= path_estimates.SIMULATION_WORK_BUDGET
            )
        needs_simulation = (
            self.answer.theta or self.answer.has_non_finite
        ) and candidate.loop is not self.correct.loop
        return not needs_simulation or path_estimates.is_affordable(candidate.loop)

    def _match_candidate(self, name: str, candidate: CandidateImplementation) -> Match | None:
        """Return a match named `name` if the simulated code `candidate` reproduces the learner's numbers, or None.

        It is compared with the printed steps if one of them is wrong, and otherwise with the final answer.
        """
        if self.comparison:
            return self._match_history(name, candidate, self.comparison)
        if self.answer.has_non_finite:
            return self._match_overflow(name, candidate)
        if not self.answer.theta:  # the first loss already matches, and the path is only displayed
            return Match(
                name, candidate, self._simulate_preview(candidate), self.count_evidence_digits(candidate)
            )
        estimate = self.find_path_to_answer(candidate)
        return estimate and Match(
            name,
            candidate,
            estimate[0],
            self.count_evidence_digits(candidate, estimate[0][-1], estimate[1][-1]),
        )

    def find_path_to_answer(self, candidate: CandidateImplementation) -> tuple[Array, Array] | None:
        """Return the iterates of the simulated code `candidate` and their error bounds, if they end at the answer.

        Return None as soon as an estimate shows that they miss the learner's final parameters.
        """
        estimate = None
        for level, estimate in enumerate(self.iter_path_estimates(candidate)):
            path, error = estimate
            self.endpoints[candidate] = path[-1].tolist(), error[-1].tolist()
            if level and (error[-1] > MAX_RELATIVE_ERROR * np.ptp(path, axis=0)).all():
                return None
            if (
                has_overflowed(candidate, path, np.inf)
                or not self.answer.match_parameters(path[-1:], error[-1])[0]
            ):
                return None
        return estimate

    def count_evidence_digits(
        self, candidate: CandidateImplementation, end: Array | None = None, error: Array | float = 0.0
    ) -> float:
        """Return how unlikely it is that `candidate` matches the learner's answer by chance, as about -log10 p.

        `end` is its final parameters, within `error`. Many faults end near the correct answer, the minimum or zero, so
        only digits beyond those count.
        """
        distances, tolerance = [], []
        if end is not None:
            common_endpoints = [
                self.correct_path[0][-1],
                self.minimum.values[: self.parameter_count],
                0 * end,
            ]
            distances += np.abs(end - common_endpoints).min(axis=0).tolist()
            tolerance += (self.answer.tolerance + error).tolist()
        if (
            self.answer.first_loss
            and not self.answer.has_non_finite
            and self.answer.match_loss(candidate.first_loss)
        ):
            distances.append(min(abs(candidate.first_loss - self.correct.first_loss), candidate.first_loss))
            tolerance.append(self.answer.loss_tolerance)
        return compute_evidence_digits(np.array(distances), np.array(tolerance))

    def _match_overflow(self, name: str, candidate: CandidateImplementation) -> Match | None:
        """Return a match with no digits of evidence if `candidate` overflows, or None."""
        path = next(self.iter_path_estimates(candidate))[0]
        if not has_overflowed(candidate, path):
            return None
        return Match(name, candidate, self._simulate_preview(candidate), 0, diverged=True)

    def _simulate_preview(self, candidate: CandidateImplementation) -> Array:
        """Return the exact first iterates of `candidate` in reported units, as (steps + 1, parameters)."""
        loop = candidate.loop
        steps = min(
            loop.config.steps,
            PREVIEW_STEP_COUNT,
            max(2, path_estimates.QUICK_WORK_BUDGET // loop.work_per_step),
        )
        return (candidate.report_matrix[: self.parameter_count] @ loop.simulate_iterates(steps=steps)).T

    def _match_history(
        self, name: str, candidate: CandidateImplementation, comparison: StepComparison
    ) -> Match | None:
        """Return a match if `candidate` reproduces every move of the history in `comparison`, or None."""
        if not (result := step_comparison.match_history(candidate, comparison.history)):
            return None
        moves, tolerance = result
        distances = np.abs(moves - comparison.expected_moves)
        # a tiny move has few significant digits
        distances = np.where(moves == 0, distances, np.minimum(distances, np.abs(moves)))
        # one for each parameter, since its moves are strongly correlated
        max_ratios = (distances / tolerance).max(axis=0)
        digits = (
            compute_evidence_digits(max_ratios, np.ones(1)) + HISTORY_BONUS_DIGITS
            if len(moves) >= MIN_MOVE_COUNT
            else 0
        )
        path = np.cumsum([comparison.history.points[0], *moves], axis=0)
        return Match(name, candidate, path[:, : self.parameter_count], digits)


def has_overflowed(candidate: CandidateImplementation, path: Array, threshold: float = FLOAT32_MAX) -> bool:
    """Return whether `path` ends before the last step of `candidate`, or at a magnitude of at least `threshold`."""
    ended_early = len(path) <= candidate.loop.config.steps
    return ended_early or not np.abs(path[-1]).max() < threshold


def build_matcher(
    problem: Problem, options: Options, answer: Answer, comparison: StepComparison | None
) -> Matcher:
    """Run the correct descent, and return a matcher for `answer` or for a `comparison` with a wrong step."""
    correct = build_correct_implementation(problem, options)
    fit = solve_problem(problem if options.is_automatic else problem.sample_problem(SAMPLE_SIZE), options)
    steps = fit.steps if options.steps is None and fit.status != "diverged" else correct.loop.config.steps
    faulty = comparison if comparison and comparison.wrong_weights else None
    correct = correct.with_config(replace(correct.loop.config, steps=steps))
    if comparison and not comparison.is_from_start:  # the start is known only to its printed digits
        answer = answer.with_extra_tolerance(comparison.history.rounding_errors[0].sum())
    matcher = Matcher(problem, options, fit, correct, answer, faulty)
    if options.is_automatic:  # automatic fits may end with a refinement optimizer
        matcher.iter_cached(correct.loop, [path_estimates.make_exact_estimate(fit.best.scaled_iterates)])
    return matcher
