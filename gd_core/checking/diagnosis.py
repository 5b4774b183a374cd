"""The `diagnose` entry point, which runs the stages of a check, and its result."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gd_core.checking import notes
from gd_core.checking.answers import Answer
from gd_core.checking.endpoints import Endpoints, parse_endpoints
from gd_core.checking.evidence import (
    Cause,
)
from gd_core.checking.explanation import explain_answer
from gd_core.checking.history import Row
from gd_core.checking.history_comparison import compare_history
from gd_core.checking.matching import Matcher, build_matcher
from gd_core.checking.reference import configure_single_start, get_unsupported_reason
from gd_core.checking.step_comparison import StepComparison
from gd_core.descent import Progress
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.solver.runs import Run
from gd_core.solver.termination_reasons import DIVERGED, UNFINISHED
from gd_core.validation import MAX_MAGNITUDE, InputError


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The result of `check` or `diagnose`. Printing it gives the full report.

    Attributes
    ----------
    fit : Fit
        The correct descent; on a large table, that of a sample.
    right : Cause
        The `path` and `first_loss` that correct code reports.
    causes : list of Cause
        The explanations that reproduce the learner's numbers. Empty if none does.
    findings, remarks : list of str
        The notes that precede and follow the causes in the report.
    comparison : StepComparison or None
        The step-by-step comparison of the history, if one was given.
    """

    fit: Fit
    right: Cause
    causes: list[Cause]
    findings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    comparison: StepComparison | None = None

    def __repr__(self) -> str:
        """Return the full report: the findings, the causes and the remarks, one on each line."""
        causes = [f"{cause.label}: {cause.explanation}" for cause in self.causes]
        return "\n".join([*self.findings, *causes, *self.remarks])

    @property
    def notes(self) -> list[str]:
        """All messages other than the causes."""
        return [*self.findings, *self.remarks]

    @property
    def first_wrong_step(self) -> int | None:
        """The number of the history's first wrong step, from 1, or None if there is none or no history."""
        return self.comparison.first_wrong_step if self.comparison else None

    @property
    def wrong_weights(self) -> list[str]:
        """The names of the parameters that move incorrectly in the history."""
        return self.comparison.wrong_weights if self.comparison else []

    @property
    def is_correct(self) -> bool:
        """Whether the learner's numbers are certainly correct. A possible `correct` does not count."""
        return any(cause.name == "correct" and cause.certain for cause in self.causes)

    def build_run(self, cause: Cause) -> Run:
        """Return the iterates that code with the mistake `cause` produces, as a `Run` that can be plotted.

        They end before the first value whose magnitude exceeds `MAX_MAGNITUDE`.
        """
        space, path = self.fit.problem.space, cause.path
        is_in_range = np.logical_and.accumulate(np.abs(path).max(axis=1) <= MAX_MAGNITUDE)
        point_count = max(int(is_in_range.sum()), 1)
        # Parameters that the path omits (level and height) keep their fitted values.
        parameters = np.repeat(self.fit.best.values[:, None], point_count, axis=1)
        parameters[: path.shape[1]] = path[: parameters.shape[1]].T
        termination = DIVERGED if cause.diverged else UNFINISHED
        return Run(space.from_user(parameters), np.zeros(parameters.shape[1]), termination, space)


def diagnose(
    problem: Problem,
    options: Options,
    answer: Answer,
    progress: Progress | None = None,
    *,
    history: Any = None,
    missing: str = "",
) -> Diagnosis:
    """Compare a learner's result with the correct descent, and simulate each known mistake.

    Parameters
    ----------
    problem : Problem
        The data, model and loss, such as `Fit.problem`.
    options : Options
        The learner's settings. The descent begins at the first of `options.start`, or at zero.
    answer : Answer
        The learner's final parameters and first loss. It may be empty if `history` is given.
    progress : callable, optional
        Called with the fraction of the known mistakes that have been simulated.
    history : str or iterable of rows, optional
        The learner's iterates, in any form that `enumerate_readings` accepts.
    missing : str, optional
        The location of missing values in the original table, such as "line 3".

    Returns
    -------
    Diagnosis
        The causes that reproduce the learner's numbers, with notes.

    Raises
    ------
    InputError
        If the model is a formula or a network, `answer` has the wrong number of coefficients, or `history`
        cannot be parsed or compared.
    """
    if reason := get_unsupported_reason(problem, options):
        raise InputError(reason)
    if answer.theta and len(answer.theta) != problem.space.coefficient_count + 1:
        raise InputError(
            f"w needs one value for each input: expected {problem.space.coefficient_count}, "
            f"got {len(answer.theta) - 1}."
        )
    with np.errstate(all="ignore"):  # overflow is an expected result of some mistakes
        has_start = bool(options.start)
        problem, options = configure_single_start(problem, options)
        findings = []
        if isinstance(history, str) and (endpoints := parse_endpoints(history, problem.space.names)):
            checked = (
                "the w and b that you gave" if answer.theta else "its last w and b as your final weights"
            )
            findings.append(f"Your output shows no single steps, so this checks {checked}.")
            options, answer = _apply_endpoints(problem, options, answer, endpoints)
            history = None
        comparison = None if history is None else compare_history(problem, options, history, has_start)
        if comparison and not comparison.is_from_start:
            options = _start_at_first_row(problem, options, comparison)
        matcher = build_matcher(problem, options, answer, comparison)
        findings += _collect_findings(matcher, comparison, missing)
        explanation = explain_answer(matcher, comparison, missing, progress)
        return Diagnosis(
            matcher.fit,
            matcher.correct_cause,
            explanation.causes,
            [*explanation.findings, *findings],
            explanation.remarks,
            comparison,
        )


def _apply_endpoints(
    problem: Problem, options: Options, answer: Answer, endpoints: Endpoints
) -> tuple[Options, Answer]:
    """Return `options` with the printed start, and `answer` with the printed final parameters if it has none."""
    answer, initial = replace(answer, theta=answer.theta or endpoints.final), endpoints.initial
    size = len(endpoints.final)
    if initial is None or initial.is_close(Row(np.array(options.start[0][:size]), np.zeros(size))):
        return options, answer
    # A loop that trains on standardized x prints its start in those units.
    start = (
        problem.space.to_user_matrix[:size, :size] @ initial.point if options.standardize else initial.point
    )
    return replace(options, start=(tuple(start),)), answer.with_extra_tolerance(initial.rounding_error.sum())


def _start_at_first_row(problem: Problem, options: Options, comparison: StepComparison) -> Options:
    """Return `options` with the history's first row as the start, and the step count reduced to match."""
    history = comparison.history
    start = problem.space.to_user(comparison.reference.to_theta(history.points[0]))
    steps = options.steps and max(options.steps - int(history.steps[0]), 0)
    return replace(options, start=(tuple(start),), steps=steps)


def _collect_findings(matcher: Matcher, comparison: StepComparison | None, missing: str) -> list[str]:
    """Return the notes that open a diagnosis: how the learner's output was parsed, what differs, and any overflow."""
    if matcher.comparison:
        return [
            *notes.describe_columns(matcher.comparison),
            *matcher.comparison.describe_differences(len(matcher.problem.y)),
        ]
    answer, findings = matcher.answer, list[str]()
    if comparison:
        findings += notes.describe_reading(comparison)
    if (
        comparison
        and answer
        and not (comparison.is_spacing_ambiguous or comparison.is_irregular or comparison.is_order_ambiguous)
    ):
        findings.append(f"Your history is right: {comparison.describe_matching_steps()}.")
    if answer.has_non_finite and matcher.fit.status != "diverged" and not (missing and answer.has_nan):
        findings += notes.describe_overflow(matcher.fit)
    return findings
