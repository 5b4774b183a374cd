"""Convert matching implementations to causes, each certain or possible according to its matching digits."""

from dataclasses import dataclass, field

import numpy as np

from gd_core.arrays import Array
from gd_core.checking.answers import Answer
from gd_core.checking.history import History
from gd_core.checking.simulation import CandidateImplementation

MIN_CERTAIN_DIGITS = 4  # an unknown fault would match this many digits about once in 10,000 times
MIN_POSSIBLE_DIGITS = (
    1.5  # digits of evidence below which matching parameters do not support even "possibly correct"
)
SUFFICIENT_PRECISION = 1e-8  # relative rounding error of a history below which more digits would not help
MAX_EVIDENCE_VALUES = 6  # matching numbers that count as evidence


@dataclass(frozen=True, eq=False)
class Cause:
    """One explanation of a learner's result.

    Attributes
    ----------
    name : str
        The cause code, such as "correct" or "wrong-sign".
    explanation : str
        The message for the learner.
    path : ndarray of shape (steps + 1, features + 1)
        Each w and then b at every step, as code with this cause reports them.
    first_loss : float
        The first loss that such code reports.
    diverged : bool
        Whether such code diverges.
    change : str
        The suggested fix, as a diff.
    certain : bool
        Whether the matching digits rule out both chance and the other causes.
    """

    name: str
    explanation: str
    path: Array = field(repr=False)
    first_loss: float = field(repr=False)
    diverged: bool = field(default=False, repr=False)
    code_diff: str = field(default="", repr=False)
    certain: bool = False

    @property
    def label(self) -> str:
        """The cause code, prefixed with "possibly" unless it is certain."""
        return self.name if self.certain else f"possibly {self.name}"


@dataclass(frozen=True, eq=False)
class Match:
    """A candidate implementation that reproduces the learner's numbers."""

    name: str
    implementation: CandidateImplementation
    path: Array  # (steps + 1, parameters), in the units that it reports
    evidence_digits: float  # strength of the evidence: about -log10 of the probability of a chance match
    diverged: bool = False


def compute_evidence_digits(distances: Array, tolerance: Array) -> float:
    """Return the evidence of a match in decimal digits: about -log10 of its probability by chance.

    `distances` separate the matched numbers from values that any code might produce, and `tolerance` is their
    precision. Numbers from one descent are correlated, so the k-th strongest has weight 1/k.
    """
    digits = np.log10(np.fmax(np.abs(distances) / (2 * tolerance), 1)).ravel()
    strongest = np.sort(digits)[::-1][:MAX_EVIDENCE_VALUES]
    return float((strongest / np.arange(1, len(strongest) + 1)).sum())


def is_conclusive(matches: list[Match]) -> bool:
    """Return whether there is exactly one match, with enough digits to rule out chance."""
    return (
        len(matches) == 1
        and matches[0].evidence_digits - matches[0].implementation.search_penalty >= MIN_CERTAIN_DIGITS
    )


def build_causes(
    matches: list[Match], correct: Match, alternative: Match | None, answer: Answer, history: History | None
) -> tuple[list[Cause], list[str]]:
    """Return a cause, with its explanation, for each simulated mistake in `matches`, and notes on how to confirm one.

    `alternative` is a uniform scaling of the correct steps that matches too, which prevents certainty.
    `answer` and `history` are what the learner has already printed, which the notes do not ask for again.
    """
    if not matches:
        return [], []
    certain = is_conclusive(matches) and not alternative
    quantity, values, request = _find_distinguishing_quantity(
        [*matches, alternative] if alternative else matches, correct, answer, history
    )
    causes = []
    for match, value in zip(matches, values[: len(matches)], strict=True):
        candidate = match.implementation
        claim = (
            f"You {candidate.description}."
            if certain
            else f"You may have {candidate.description}. If so, {quantity} is {value}."
        )
        explanation = f"{claim} {candidate.advice}".strip()
        causes.append(
            Cause(
                match.name,
                explanation,
                match.path,
                candidate.first_loss,
                match.diverged,
                candidate.code_diff,
                certain,
            )
        )
    if certain:
        return causes, []
    if alternative:
        return causes, [
            f"But {alternative.implementation.description} as the right ones may give those digits too, and many slips "
            f"do that, such as dividing by the wrong count. Then {quantity} is {values[-1]}. "
            f"To settle it, print {request}."
        ]
    if len(causes) > 1:
        return causes, [f"Several causes fit. To tell them apart, print {request}."]
    return causes, [f"That is a possibility, and no more. To settle it, print {request}."]


def _find_distinguishing_quantity(
    matches: list[Match], correct: Match, answer: Answer, history: History | None
) -> tuple[str, list[str], str]:
    """Choose what the learner should print to tell the possible causes `matches` from each other and from `correct`.

    Return the quantity's name, its formatted value under each match, and a phrase that asks for it.
    """
    all_matches = [*matches, correct]
    w = "w" if correct.path.shape[1] == 2 else "the first w"
    numbers, requests = {}, {}
    for name, row, column in ((w, 1, 0), ("b", 1, -1), (w, 2, 0)):
        # The path of a match with a history has the rows of that history, which may skip steps.
        step = int(history.steps[min(row, len(history.steps) - 1)] - history.steps[0]) if history else row
        if step >= len(correct.path) or any(row >= len(match.path) for match in matches):
            continue
        step_number = step + int(history.steps[0]) if history else step
        quantity = f"{name} after " + {1: "one step", 2: "two steps"}.get(
            step_number, f"{step_number:,} steps"
        )
        values = [*(match.path[row, column] for match in matches), correct.path[step, column]]
        numbers[quantity] = [f"{value:.8g}" for value in values]
        if answer.theta and step == len(correct.path) - 1:
            requests[quantity] = f"{quantity} with more digits"
    numbers["the first loss"] = [f"{item.implementation.first_loss:.8g}" for item in all_matches]
    if answer.first_loss:
        requests["the first loss"] = "the first loss with more digits"
    numbers["the number of steps that your code takes"] = [
        f"{item.implementation.loop.config.steps:,}" for item in all_matches
    ]
    quantity = max(numbers, key=lambda quantity: len(set(numbers[quantity])))
    request = _describe_better_history(history) if history else requests.get(quantity, quantity)
    return quantity, numbers[quantity][:-1], request


def _describe_better_history(history: History) -> str:
    """Return a phrase for output that would hold more evidence than `history`."""
    if len(history.steps) < 3 or history.steps[0] or np.diff(history.steps).max() > 1:
        return "w and b with all their digits, at the start and after each of the first few steps"
    if history.rounding_errors.max() > SUFFICIENT_PRECISION * np.abs(history.points).max():
        return "w and b with more digits"
    return "the same steps from another start"
