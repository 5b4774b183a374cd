"""The answer and explanation of a step, computed from a session's results."""

import math
from dataclasses import dataclass, replace

from gd_app.formatting.units import Quantity
from gd_app.lessons.expressions import Measurement, Scope, UndefinedValueError
from gd_app.lessons.schema import NumericAnswer, Step, locate_errors
from gd_app.lessons.values import build_scope
from gd_app.session.results import SessionResults
from gd_app.tables import Column, parse_value
from gd_core import InputError

ROUNDING_MARGIN = 1e-12  # relative; a guess at the exact limit of the tolerance passes despite float rounding


@dataclass(frozen=True)
class AcceptedRange:
    """The numbers that count as correct, in the display units of `column`."""

    low: float
    high: float
    column: Column

    def accept_text(self, text: str) -> bool:
        """Return whether the number in `text` is in the range. Raises TableError if `text` is not a number."""
        return self.low <= parse_value(text, self.column) <= self.high


@dataclass(frozen=True)
class Outcome:
    """The evaluated fields of a step. All text is plain text."""

    explanation: str
    answer_text: str = ""
    choice_index: int | None = None
    accepted_range: AcceptedRange | None = None
    is_goal_met: bool = False

    def accept_guess(self, guess: int | str | None) -> bool:
        """Return whether `guess`, a choice's index or the text of a number, is correct."""
        if isinstance(guess, str):
            return self.accepted_range is not None and self.accepted_range.accept_text(guess)
        return guess is not None and guess == self.choice_index

    def format_verdict(self, is_correct: bool) -> str:
        """Return the sentence that precedes the explanation, for a correct guess or for any other."""
        if self.accepted_range:
            return f"{'Correct: the' if is_correct else 'The'} answer is {self.answer_text}."
        return "Correct." if is_correct else f"The answer is “{self.answer_text}”."


def get_outcome(step: Step, results: SessionResults) -> Outcome:
    """Return the correct answer and the explanation of the lesson `step`, computed once for all sessions.

    They use the step's settings, with the values in `results` for those that the student may change. Raises LessonError
    if an expression of the step cannot be evaluated.
    """
    settings = step.merge_free_settings(results.settings)
    return results.cache.get_or_compute_shared(
        "outcome", "", (step, settings), lambda _: _compute_outcome(step, replace(results, settings=settings))
    )


def _compute_outcome(step: Step, results: SessionResults) -> Outcome:
    """Evaluate the expressions of `step` on `results`."""
    scope = build_scope(results, step.variants)
    quantities = {"x": results.data.x[0], "y": results.data.y} if results.has_table else {}
    with locate_errors(f"{step.location}, explanation"):
        try:
            outcome = Outcome(step.explanation.render_text(scope, quantities))
        except UndefinedValueError:
            if step.fallback is None:
                raise
            with locate_errors(f"{step.location}, fallback"):
                outcome = Outcome(step.fallback.render_text(scope, quantities))
    if step.choices:
        with locate_errors(f"{step.location}, choices"):
            indices = [i for i, choice in enumerate(step.choices) if choice.condition.is_true(scope)]
            if len(indices) != 1:
                texts = " and ".join(f"“{step.choices[i].text}”" for i in indices) or "no choice"
                raise InputError(f"Exactly one condition must be true, but it is true for {texts}.")
        return replace(outcome, choice_index=indices[0], answer_text=step.choices[indices[0]].text)
    if step.numeric_answer:
        with locate_errors(f"{step.location}, answer"):
            return _add_numeric_answer(outcome, step.numeric_answer, scope)
    with locate_errors(f"{step.location}, goal"):
        return replace(outcome, is_goal_met=bool(step.goal and step.goal.is_true(scope)))


def _add_numeric_answer(outcome: Outcome, answer: NumericAnswer, scope: Scope) -> Outcome:
    """Return `outcome` with the value of `answer` in `scope`, and the range that its tolerance accepts."""
    value = answer.value.compute_value(scope, (int, float), "a number")
    quantity = value.quantity if isinstance(value, Measurement) else Quantity(Column("The answer"))
    if quantity.column.kind != "number" or not math.isfinite(value):
        raise InputError(f"“{answer.value.text}” is not a finite number with these settings.")
    centre = value * quantity.factor
    margin = answer.tolerance * (abs(centre) if answer.is_relative else 1) + ROUNDING_MARGIN * abs(centre)
    accepted = AcceptedRange(centre - margin, centre + margin, quantity.column)
    text = quantity.format_rounded(value)
    if not accepted.accept_text(text):  # the displayed answer must itself be within the tolerance
        text = quantity.format_input(value)
    return replace(outcome, answer_text=text, accepted_range=accepted)
