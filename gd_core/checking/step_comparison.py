"""Compare each step of a learner's history with the correct step from the same point.

This detects any fault, whether or not it is a known mistake.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.checking import path_estimates
from gd_core.checking.history import History, Reading
from gd_core.checking.rounded_numbers import FLOAT32_STEP_TOLERANCE
from gd_core.checking.simulation import CandidateImplementation
from gd_core.descent import DescentState, descend
from gd_core.solver.stepping import iter_step_objectives

ROUNDING_SAFETY_FACTOR = (
    2  # safety factor on propagated rounding errors, which are estimated to first order only
)
FACTOR_IDENTIFICATION_TOLERANCE = (
    0.02  # to be identified, a factor's uncertainty must be below this fraction of its distance from 1
)
MAX_FACTOR_UNCERTAINTY = 0.1  # to be reported, a factor's relative uncertainty must be below this
MAX_FINDINGS = 4  # parameters that are described individually; more would obscure the first


def truncate_to_budget(candidate: CandidateImplementation, history: History) -> History:
    """Return as many first rows of `history` as `candidate` can be simulated for within the work budget, at least 2."""
    step_count = path_estimates.SIMULATION_WORK_BUDGET // (
        candidate.loop.work_per_step * history.points.shape[1]
    )
    return history.select_rows(slice(max(2, int(np.sum(history.steps - history.steps[0] <= step_count)))))


def iter_expected_moves(
    candidate: CandidateImplementation, history: History
) -> Iterator[tuple[Array, Array]]:
    """Yield the parameter change that `candidate` makes from each printed row to the next, and its tolerance.

    A row is known only to its printed digits. To propagate that error, the move is also computed from points
    that are perturbed by it, one parameter at a time.
    """
    loop, size = candidate.loop, history.points.shape[1]
    objectives, state, longest_move = iter_step_objectives(loop.data, loop.config), None, np.zeros(size)
    for row, (step, next_step) in enumerate(pairwise(history.steps.tolist())):
        points = history.points[row, :, None] + np.hstack(
            [np.zeros((size, 1)), np.diag(history.rounding_errors[row])]
        )
        theta = candidate.to_theta(points)
        state = (
            state._replace(theta=theta) if state else DescentState(theta, loop.config.optimizer.init(theta))
        )
        _, state = descend(objectives, loop.config, state, range(step, next_step))
        moves = candidate.report_matrix @ (state.theta - theta)
        longest_move = np.maximum(longest_move, np.abs(moves[:, 0]))
        rounding_error = history.rounding_errors[row : row + 2].sum(axis=0)
        rounding_error += ROUNDING_SAFETY_FACTOR * np.abs(moves[:, 1:] - moves[:, :1]).sum(axis=1)
        noise = (
            FLOAT32_STEP_TOLERANCE * np.sqrt(next_step - step) * (np.abs(history.points[row]) + longest_move)
        )
        yield moves[:, 0], rounding_error + noise


def match_history(candidate: CandidateImplementation, history: History) -> tuple[Array, Array] | None:
    """Return the parameter changes of `candidate` and their tolerances if it reproduces every step of `history`.

    Both have shape (rows - 1, parameters). Return None if any step differs.
    """
    results = []
    for observed, (move, tolerance) in zip(
        np.diff(history.points, axis=0), iter_expected_moves(candidate, history), strict=True
    ):
        if not ((np.abs(observed - move) <= tolerance).all() and np.isfinite(tolerance).all()):
            return None
        results.append((move, tolerance))
    moves, tolerances = np.array(results).swapaxes(0, 1)
    return moves, tolerances


def find_common_factor(observed: Array, expected: Array, tolerance: Array) -> float | None:
    """Return a factor that brings all of `expected` within `tolerance` of `observed`, or None."""
    is_nonzero = expected != 0
    if not is_nonzero.any() or (np.abs(observed) > tolerance)[~is_nonzero].any():
        return None
    middle, width = (
        observed[is_nonzero] / expected[is_nonzero],
        tolerance[is_nonzero] / np.abs(expected[is_nonzero]),
    )
    low, high = (middle - width).max(), (middle + width).min()
    return float(low + high) / 2 if low <= high else None


@dataclass(frozen=True, eq=False, repr=False)
class StepComparison:
    """The moves between the rows of a history, with the correct moves from the same points."""

    history: History
    reference: CandidateImplementation  # the correct implementation
    names: Sequence[str]
    expected_moves: Array  # the correct move from each row but the last: (moves, parameters)
    tolerance: Array
    is_spacing_ambiguous: bool = (
        False  # the rows were read as several steps apart, but single longer steps match too
    )
    is_irregular: bool = False  # the rows are unnumbered, and lie on the correct path at uneven intervals
    is_reversed: bool = False  # the rows were printed last step first
    reading: Reading | None = None  # the reading of the output that produced `history`
    # status of the rows after an ellipsis or in a "Final" line
    trailing_status: Literal["on-path", "off-path", "not-compared"] | None = None

    @classmethod
    def from_history(
        cls, reference: CandidateImplementation, history: History, names: Sequence[str]
    ) -> StepComparison:
        """Compare `history` with the moves of the correct implementation `reference`."""
        expected, tolerance = np.array(list(iter_expected_moves(reference, history))).swapaxes(0, 1)
        return cls(history, reference, names, expected, tolerance)

    def __repr__(self) -> str:
        return f"Comparison(first_wrong_step={self.first_wrong_step}, wrong_weights={self.wrong_weights})"

    @property
    def is_from_start(self) -> bool:
        """Whether the history's first row is the configured start."""
        distance = np.abs(self.history.points[0] - self.reference.start[:, 0])
        return bool(
            (
                distance
                <= self.history.rounding_errors[0] + FLOAT32_STEP_TOLERANCE * np.abs(self.history.points[0])
            ).all()
        )

    @property
    def is_order_ambiguous(self) -> bool:
        """Whether the rows were reversed with neither step numbers nor the start to confirm that order."""
        return self.is_reversed and not (self.history.is_numbered or self.is_from_start)

    @cached_property
    def observed_moves(self) -> Array:
        """The learner's moves between consecutive rows, as (moves, parameters)."""
        return np.diff(self.history.points, axis=0)

    @cached_property
    def is_wrong(self) -> Mask:
        """The mask, (moves, parameters), of the observed moves that differ from the expected ones."""
        # The correct step overflowed and the learner's did not.
        overflowed = ~np.isfinite(self.expected_moves)
        return (np.abs(self.observed_moves - self.expected_moves) > self.tolerance) | overflowed

    @property
    def first_wrong_row(self) -> int | None:
        """The index of the row that the first wrong move leads to, or None."""
        return int(self.is_wrong.any(axis=1).argmax()) + 1 if self.is_wrong.any() else None

    @property
    def first_wrong_step(self) -> int | None:
        """The step number of `first_wrong_row`, or None. Step 1 is the update from the start."""
        return None if self.first_wrong_row is None else int(self.history.steps[self.first_wrong_row])

    @property
    def wrong_weights(self) -> list[str]:
        """The names of the parameters with at least one wrong move."""
        return [name for name, wrong in zip(self.names, self.is_wrong.T, strict=True) if wrong.any()]

    def simulate_correct_iterates(self) -> Array:
        """Return the correct iterates from the history's first row, at its steps, as (parameters, rows)."""
        steps = self.history.steps - self.history.steps[0]
        with np.errstate(all="ignore"):
            iterates = self.reference.with_start(self.history.points[:1].T).loop.simulate_iterates(
                steps=int(steps[-1])
            )
        return iterates[:, steps[steps < iterates.shape[1]]]

    def describe_matching_steps(self) -> str:
        """Return a phrase that names the range of steps that match."""
        first, last = self.history.steps[[0, -1]]
        return f"step {last:,} matches" if last == first + 1 else f"steps {first + 1:,} to {last:,} all match"

    def find_uniform_factor(self) -> float | None:
        """Return the one factor by which all of the learner's steps differ from the correct ones, or None."""
        return find_common_factor(self.observed_moves, self.expected_moves, self.tolerance)

    @property
    def spacing(self) -> int | None:
        """The inferred constant number of steps between unnumbered rows if it exceeds 1, or None."""
        gap = int(np.diff(self.history.steps)[-1])
        return gap if gap > 1 and not (self.history.is_numbered or self.is_irregular) else None

    def estimate_factor(self, parameter_slice: slice = slice(None)) -> tuple[float, float] | None:
        """Return (factor, uncertainty) if the observed moves are a constant multiple of the expected ones.

        Only the parameters in `parameter_slice` count, from their first wrong move on. Return None if the
        ratio varies or is too uncertain.
        """
        wrong = self.is_wrong[:, parameter_slice].any(axis=1)
        observed, expected, tolerance = (
            part[wrong.argmax() :, parameter_slice]
            for part in (self.observed_moves, self.expected_moves, self.tolerance)
        )
        best_index = np.unravel_index(np.argmax(np.abs(expected) / tolerance), expected.shape)
        if len(expected) < 2 or not abs(expected[best_index]) > tolerance[best_index]:
            return None
        factor = observed[best_index] / expected[best_index]
        tolerance = tolerance * max(1, abs(factor))
        uncertainty = tolerance[best_index] / abs(expected[best_index])
        is_constant = (
            np.abs(observed - factor * expected) <= tolerance + uncertainty * np.abs(expected)
        ).all()
        is_precise = uncertainty < MAX_FACTOR_UNCERTAINTY * abs(factor) and uncertainty < abs(factor - 1)
        return (float(factor), float(uncertainty)) if is_constant and is_precise else None

    def describe_differences(self, row_count: int) -> list[str]:
        """Return sentences on the first wrong step and the faulty parameters. `row_count` is the dataset's."""
        if self.first_wrong_row is None:
            return []
        before, step = self.history.steps[self.first_wrong_row - 1 : self.first_wrong_row + 1]
        where = f"is step {step:,}" if step == before + 1 else f"is among steps {before + 1:,} to {step:,}"
        shown = " that your history shows" if self.history.steps[0] else ""
        sentences = [f"The first wrong step{shown} {where}."]
        if correct_names := [name for name in self.names if name not in self.wrong_weights]:
            listed = (
                ", ".join(correct_names)
                if len(correct_names) <= MAX_FINDINGS
                else f"other {len(correct_names)} weights"
            )
            sentences.append(f"Your {listed} {'moves' if len(correct_names) == 1 else 'move'} correctly.")
        elif factor := self.estimate_factor():
            return [*sentences, f"Every weight's step {self._describe_factor(*factor, row_count)}."]
        faulty = np.flatnonzero(self.is_wrong.any(axis=0))
        faulty = faulty[np.argsort(self.is_wrong.argmax(axis=0)[faulty], kind="stable")]
        sentences += [self._describe_parameter(index, row_count) for index in faulty[:MAX_FINDINGS]]
        if len(faulty) > MAX_FINDINGS:
            sentences.append(f"The steps of {len(faulty) - MAX_FINDINGS} more differ too.")
        return sentences

    def _describe_parameter(self, index: int, row_count: int) -> str:
        """Return a sentence on how the moves of parameter `index` differ from the expected ones."""
        name, move = self.names[index], self.is_wrong[:, index].argmax()
        if not self.observed_moves[:, index].any():
            overwritten = (
                " If you keep an array in a list, keep a copy of it." if self.history.points[0, index] else ""
            )
            return f"Your {name} never moves.{overwritten}"
        if factor := self.estimate_factor(slice(index, index + 1)):
            return f"The step of {name} {self._describe_factor(*factor, row_count)}."
        observed, expected = self.observed_moves[move, index], self.expected_moves[move, index]
        digits = next((n for n in range(4, 12) if f"{observed:.{n - 1}g}" != f"{expected:.{n - 1}g}"), 12)
        return (
            f"At step {self.history.steps[move + 1]:,}, {name} moves by {observed:.{digits}g}, "
            f"where it should move by {expected:.{digits}g}."
        )

    def _describe_factor(self, factor: float, uncertainty: float, row_count: int) -> str:
        """Return a phrase for steps that are `factor` times the correct ones, such as "is 2 times too long"."""
        magnitude = abs(factor)
        if abs(magnitude - 1) <= uncertainty and factor < 0:
            return "has the right length and the wrong sign"
        ratio, uncertainty = (
            (magnitude, uncertainty) if magnitude > 1 else (1 / magnitude, uncertainty / magnitude**2)
        )
        digits = next(n for n in range(1, 18) if abs(float(f"{ratio:.{n}g}") - ratio) <= uncertainty or n > 5)
        phrase = f"is {float(f'{ratio:.{digits}g}'):,g} times too {'long' if magnitude > 1 else 'short'}"
        for value, meaning in list_averaging_error_factors(row_count, len(self.names) - 1).items():
            if abs(ratio - value) <= uncertainty < FACTOR_IDENTIFICATION_TOLERANCE * abs(ratio - 1):
                phrase = (
                    f"is {value:,.6g} times too {'long' if magnitude > 1 else 'short'}, which is {meaning}"
                )
                break
        return phrase if factor > 0 else f"has the wrong sign, and {phrase}"


def list_averaging_error_factors(row_count: int, feature_count: int) -> dict[float, str]:
    """Return the step factors that common averaging errors produce, each with its description."""
    return {
        row_count / feature_count: "the number of rows over the number of inputs",
        row_count / (row_count - 1): "n / (n − 1), for n rows",
        2 * row_count: "twice the number of rows",
        row_count / 2: "half the number of rows",
        row_count: "the number of rows",
    }
