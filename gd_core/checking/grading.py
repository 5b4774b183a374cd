"""Grade the final parameters of a whole class against one reference run, with an explicit tolerance."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.checking import notes
from gd_core.checking.answers import Answer
from gd_core.checking.evidence import Cause
from gd_core.checking.explanation import convert_matches_to_causes, find_matches
from gd_core.checking.matching import Matcher, build_matcher
from gd_core.checking.reference import configure_single_start, get_unsupported_reason
from gd_core.checking.rounded_numbers import (
    FLOAT32_STEP_TOLERANCE,
    LABEL,
    parse_number,
    parse_numbers,
    to_text,
)
from gd_core.fitting import solve_problem
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.validation import InputError

DEFAULT_TOLERANCE = 1e-3  # relative: a correct value that is rounded to four significant digits always passes
MAX_LISTED_CAUSES = 3  # more possible causes than this do not identify a mistake

type Submission = Mapping[str, object]  # a number or its text, by parameter name


class Grade(NamedTuple):
    """The result for one submission.

    Attributes
    ----------
    passed : bool
        Whether every parameter is within the tolerance of its expected value.
    cause : str
        "correct"; a cause code of `check`, such as "wrong-sign" or "possibly other-rate or step-count"; or
        "too-few-digits", "not-finite", "unknown", "blank" or "malformed".
    feedback : str
        The message for the student.
    """

    passed: bool
    cause: str
    feedback: str


@dataclass(frozen=True, eq=False)
class Grader:
    """Grades submissions for one problem. Each mistake is simulated once. Create one with `from_problem`."""

    fit: Fit  # the reference run
    tolerance: float
    # None if known mistakes cannot be simulated for the problem, which leaves only the comparison.
    matcher: Matcher | None
    missing: str = ""  # the location of missing values in the original table

    @classmethod
    def from_problem(
        cls, problem: Problem, options: Options, tolerance: float = DEFAULT_TOLERANCE, missing: str = ""
    ) -> Grader:
        """Run the reference descent for the assignment's `options`, and return its grader.

        Parameters
        ----------
        problem : Problem
            The data, model and loss.
        options : Options
            The settings that the assignment prescribes. The default start of w·x + b is zero.
        tolerance : float, default 0.001
            The largest relative error of a parameter that passes.
        missing : str, optional
            The location of missing values in the original table, such as "line 3".

        Returns
        -------
        Grader

        Raises
        ------
        InputError
            If `tolerance` is not between 0 and 1, or the settings do not determine one finite answer.
        """
        if not (isinstance(tolerance, Real) and 0 < tolerance < 1):
            raise InputError(
                f"tolerance is a relative error, and must be between 0 and 1, not {tolerance!r}."
            )
        if options.model_name == "network":
            raise InputError("A network cannot be graded, because its parameters are not unique.")
        options = options.resolve_epochs(len(problem.y))
        with np.errstate(all="ignore"):
            if get_unsupported_reason(problem, options):
                grader = cls(_solve_reference(problem, options), tolerance, None, missing)
            else:
                matcher = build_matcher(*configure_single_start(problem, options), Answer(), None)
                grader = cls(matcher.fit, tolerance, replace(matcher, is_exhaustive=False), missing)
        if grader.fit.status == "diverged":
            reason = notes.describe_unstable_rate(grader.fit)
            raise InputError(f"The reference run diverges, so there is no expected answer. {reason}")
        if options.steps is None and grader.fit.status != "converged":
            raise InputError(
                f"The reference run ends {grader.fit.status}, so there is no expected answer. "
                "Give the assignment's step count."
            )
        if grader.fit.config.batch_size:
            raise InputError(
                "Mini-batch results cannot be graded, because they depend on each student's random row order."
            )
        return grader

    @cached_property
    def parameter_names(self) -> list[str]:
        """The parameters that a submission must give. Fixed parameters are not among them."""
        if self.matcher:
            return list(self.fit.problem.space.names[: self.matcher.parameter_count])
        return self.fit.problem.parameter_names

    @property
    def accepts_coefficient_list(self) -> bool:
        """Whether a submission may give all of several coefficients as a list under the name "w"."""
        return self.matcher is not None and len(self.parameter_names) > 2

    @property
    def expected(self) -> dict[str, float]:
        """The expected value of each parameter, in the data's units."""
        return dict(zip(self.parameter_names, self._reference_ends[0][0].tolist(), strict=True))

    @property
    def notes(self) -> list[str]:
        """Messages for the instructor on the limits of the grading."""
        if not self.matcher:
            return [f"{get_unsupported_reason(self.fit.problem, self.fit.options)} So no mistake is named."]
        messages = list(notes.suggest_logistic_model(self.matcher.problem))
        if self.matcher.options.rate is None and self.matcher.options.steps is not None:
            messages.append(f"No rate was given, so the reference run uses {self.fit.config.rate:g}.")
        return messages

    def grade_submissions(self, submissions: Iterable[Submission]) -> list[Grade]:
        """Return a grade for each of `submissions`, in order. An invalid submission raises no exception."""
        parsed = [self._parse_submission(submission) for submission in submissions]
        answers = dict.fromkeys(item for item in parsed if isinstance(item, Answer))
        with np.errstate(all="ignore"):  # overflow is an expected result of some mistakes
            # Answers with fewer digits go first: a cause that is ruled out for one is not tried on its refinements.
            ordered = sorted(answers, key=lambda answer: sum(number.digit_count for number in answer.theta))
            grades = {answer: self._grade_answer(answer) for answer in ordered}
        return [grades[item] if isinstance(item, Answer) else item for item in parsed]

    def _parse_submission(self, submission: Submission) -> Answer | Grade:
        """Return the parameters in `submission`, or the failing grade of a blank or malformed one."""
        has_list = self.accepts_coefficient_list and "w" in submission
        names = ["w", "b"] if has_list else self.parameter_names
        texts = {name: to_text(submission.get(name)).strip() for name in names}
        if not any(texts.values()):
            return Grade(False, "blank", "No answer was submitted.")
        if missing := [name for name, text in texts.items() if not text]:
            return Grade(False, "malformed", f"No value was submitted for {', '.join(missing)}.")
        try:
            _check_labels(texts)
            numbers = list(parse_numbers(texts.pop("w"), "w")) if has_list else []
            numbers += filter(None, (parse_number(text, name) for name, text in texts.items()))
        except InputError as error:
            return Grade(False, "malformed", str(error))
        if len(numbers) != (count := len(self.parameter_names)):
            return Grade(False, "malformed", f"w must have {count - 1} values, not {len(numbers) - 1}.")
        return Answer(tuple(numbers))

    def _grade_answer(self, answer: Answer) -> Grade:
        """Compare `answer` with the expected parameters, and name the cause of any difference."""
        if answer.has_non_finite:
            sentences = ["Your result is nan or inf, but the correct descent stays finite."]
            if self.missing and answer.has_nan:
                sentences.append(notes.describe_missing_values(self.missing))
            return Grade(False, "not-finite", " ".join([*sentences, *self._overflow_explanations]))
        ends, errors = self._reference_ends
        limits = self.tolerance * np.abs(ends) + self._absolute_tolerances
        if errors.any() and (np.abs(np.abs(answer.values - ends) - limits) <= errors).any():
            ends, errors = self._exact_reference_ends, 0 * errors
        excess = np.abs(answer.values - ends) - limits
        passed = bool((excess <= 0).all(axis=1).any())
        if answer.match_parameters(ends, errors).any():  # the expected values round to these digits
            digit_count = int(np.ceil(np.log10(5 / self.tolerance)))
            feedback = (
                f"Your values have too few digits for the relative tolerance of {self.tolerance:g}. "
                f"Give at least {digit_count} significant digits."
            )
            return Grade(True, "correct", "Correct.") if passed else Grade(False, "too-few-digits", feedback)

        causes = self._find_causes(answer)
        if passed:
            if causes and causes[0].certain:
                return Grade(
                    True, causes[0].name, f"Within the tolerance, but not exact. {causes[0].explanation}"
                )
            return Grade(True, "correct", "Correct, within the tolerance.")
        nearest = int((np.abs(answer.values - ends) / limits).sum(axis=1).argmin())
        sentences = [
            f"Your {name} is {value:.10g}, and should be {expected:.10g}."
            for name, value, expected, is_wrong in zip(
                self.parameter_names, answer.values, ends[nearest], excess[nearest] > 0, strict=True
            )
            if is_wrong
        ][: notes.MAX_LISTED_ITEMS]
        if not 0 < len(causes) <= MAX_LISTED_CAUSES:
            return Grade(False, "unknown", " ".join(sentences))
        label = " or ".join([causes[0].label, *sorted(cause.name for cause in causes[1:])])
        return Grade(False, label, " ".join([*sentences, *(cause.explanation for cause in causes)]))

    def _find_causes(self, answer: Answer) -> list[Cause]:
        """Return the known mistakes and other settings that reproduce `answer`."""
        if not self.matcher:
            return []
        matcher = self.matcher.with_answer(answer)
        return convert_matches_to_causes(matcher, find_matches(matcher, None))[0]

    @cached_property
    def _overflow_explanations(self) -> list[str]:
        """The explanation of each known mistake whose simulation overflows. All non-finite answers share them."""
        answer = Answer(parse_numbers([np.inf] * len(self.parameter_names), "w"))
        return [cause.explanation for cause in self._find_causes(answer)]

    @cached_property
    def _reference_ends(self) -> tuple[Array, Array]:
        """The expected final parameters under each correct implementation, and their error bounds.

        Both have shape (variants, parameters).
        """
        if not self.matcher:
            ends = np.array([[self.fit.parameters[name] for name in self.parameter_names]])
            return ends, np.zeros_like(ends)
        estimates = [
            list(self.matcher.iter_path_estimates(variant))[-1] for variant in self.matcher.references
        ]
        return np.array([path[-1] for path, _ in estimates]), np.array([error[-1] for _, error in estimates])

    @cached_property
    def _exact_reference_ends(self) -> Array:
        """The expected final parameters from all rows, for an answer that a sample's estimate cannot decide."""
        assert self.matcher
        ends = [
            variant.report_matrix @ variant.loop.simulate_iterates()[:, -1]
            for variant in self.matcher.references
        ]
        return np.array(ends)[:, : self.matcher.parameter_count]

    @cached_property
    def _absolute_tolerances(self) -> Array:
        """The tolerance that is added for each parameter, so that an expected value of 0 can be matched.

        It changes the predictions by at most float32 rounding, relative to the most influential parameter.
        """
        problem = self.fit.problem
        objective = problem.sample_objective()
        jacobian = objective.model.derivative(objective.x, self.fit.best.theta)[1]
        user_jacobian = problem.space.from_user_matrix.T @ jacobian.reshape(problem.parameter_count, -1)
        indices = [problem.space.names.index(name) for name in self.parameter_names]
        sensitivity = np.linalg.norm(user_jacobian[indices], axis=1)
        largest_effect = (sensitivity * np.abs(self._reference_ends[0][0])).max()
        change = np.divide(largest_effect, sensitivity, out=np.zeros_like(sensitivity), where=sensitivity > 0)
        return min(self.tolerance, FLOAT32_STEP_TOLERANCE) * change


def _check_labels(texts: Mapping[str, str]) -> None:
    """Raise InputError if one of `texts`, by parameter name, is labelled as another parameter, as "b = 2" for w."""
    symbols = {name: name.split()[0].casefold() for name in texts}  # "w for Size" is labelled "w"
    for name, text in texts.items():
        for label in LABEL.findall(text):
            if label.casefold() in set(symbols.values()) - {symbols[name]}:
                raise InputError(f"The answer for {name} is labelled {label}: {text[:40]!r}.")


def _solve_reference(problem: Problem, options: Options) -> Fit:
    """Return the reference run of a problem whose mistakes cannot be simulated.

    Raises InputError if its result would depend on a random start.
    """
    if not (options.formula or options.is_automatic):
        return solve_problem(*configure_single_start(problem, options))
    if options.start:
        return solve_problem(problem, replace(options, start=options.start[:1], starts=0))
    if not options.is_automatic:
        raise InputError(
            "With a rate or a step count, the result of a formula depends on its start. Give start."
        )
    return solve_problem(problem, options)
