"""Grouping of runs by the local minimum that they reached."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gd_core.arrays import Array
from gd_core.problem.data_problem import Problem
from gd_core.solver.initialization.aliasing import compute_insignificant_loss
from gd_core.solver.runs import Run, format_parameters
from gd_core.tolerances import POSITION_TOLERANCE, RELATIVE_LOSS_TOLERANCE, ZERO_LOSS_TOLERANCE

# A curve has a higher frequency than another if its mean absolute derivative is larger by this factor.
MIN_ALIAS_DERIVATIVE_RATIO = 1.02


@dataclass(frozen=True, eq=False, repr=False)
class Valley:
    """A local minimum, and the converged runs that reached it.

    Runs that give the same predictions belong to one minimum, whatever their parameters.

    Attributes
    ----------
    runs : tuple of Run
        The runs that reached it. The first supplies the parameters and the loss.
    """

    runs: tuple[Run, ...]

    def __repr__(self) -> str:
        return f"Valley(starts={self.starts}, loss={self.loss:.6g}, {format_parameters(self.parameters)})"

    @property
    def parameters(self) -> dict[str, float]:
        """The parameters by name, in the data's units."""
        return self.runs[0].parameters

    @property
    def weights(self) -> Array:
        """The coefficients w of w·x + b, or all the parameters of a formula or a network."""
        return self.runs[0].weights

    @property
    def intercept(self) -> float | None:
        """The b of w·x + b, or None for a formula or a network."""
        return self.runs[0].intercept

    @property
    def loss(self) -> float:
        """The loss at the minimum."""
        return self.runs[0].loss

    @property
    def starts(self) -> int:
        """The number of starts that reached this minimum."""
        return len(self.runs)


def is_as_low(problem: Problem, run: Run, other: Run) -> bool:
    """Return whether the loss of `run` is at most that of `other`, to within rounding."""
    rounding = problem.scales.relative_rounding * float(np.sqrt(abs(other.loss) * problem.scales.loss))
    return (
        run.loss
        <= other.loss
        + RELATIVE_LOSS_TOLERANCE * abs(other.loss)
        + rounding
        + ZERO_LOSS_TOLERANCE * problem.scales.loss
    )


def compute_scaled_distance(problem: Problem, run: Run, point: Array) -> float:
    """Return the largest coordinate distance from the end of `run` to `point`, relative to the start ranges."""
    return float(np.abs((run.theta - point) / np.diff(problem.start_box)).max())


def find_alias_runs(problem: Problem, runs: Sequence[Run]) -> list[Run]:
    """Return the runs of a periodic model that fit better only by chance, at a higher frequency (an alias).

    They are compared with `problem.search_minimum`, the result of the initial search.
    """
    if not problem.model.is_periodic or problem.search_minimum is None:
        return []
    with np.errstate(all="ignore"):
        searched_loss = float(problem.objective.value(problem.search_minimum)[0])
        candidates = [
            run
            for run in runs
            if run.loss
            < searched_loss
            <= compute_insignificant_loss(run.loss, len(problem.y), problem.parameter_count)
        ]
        sample, theta = (
            problem.sample_objective(200),
            np.hstack([problem.search_minimum, *(run.theta for run in candidates)]),
        )
        displaced = sample.model.predict(sample.x + 1e-6 * np.ptp(sample.x, axis=0), theta)
        derivatives = np.abs(displaced - sample.model.predict(sample.x, theta)).mean(axis=0)
    return [
        run
        for run, derivative in zip(candidates, derivatives[1:], strict=True)
        if derivative > MIN_ALIAS_DERIVATIVE_RATIO * derivatives[0]
    ]


def sort_by_loss(problem: Problem, runs: Sequence[Run]) -> list[Run]:
    """Return `runs` by ascending loss, except that high-frequency aliases follow the run that they imitate."""
    runs = sorted(runs, key=lambda run: run.loss)
    if aliases := find_alias_runs(problem, runs):
        assert problem.search_minimum is not None
        for run in runs:
            if (
                run.status == "converged"
                and compute_scaled_distance(problem, run, problem.search_minimum) <= POSITION_TOLERANCE
            ):
                return sorted(runs, key=lambda other: (run.loss, 1) if other in aliases else (other.loss, 0))
    return runs


def group_by_predictions(problem: Problem, runs: Sequence[Run]) -> list[list[Run]]:
    """Group the `runs` whose final predictions agree, whatever their parameters, by ascending loss."""
    runs = sort_by_loss(problem, runs)
    if len(runs) < 2:
        return [[run] for run in runs]
    predictions = problem.geometry.compute_signatures(np.hstack([run.theta for run in runs]))
    groups, remaining = [], np.arange(len(runs))
    while len(remaining):
        is_same = problem.geometry.match_signatures(predictions[:, remaining], predictions[:, remaining[:1]])
        is_same[0] = True
        groups.append(_move_canonical_first(problem, [runs[i] for i in remaining[is_same]]))
        remaining = remaining[~is_same]
    return groups


def _move_canonical_first(problem: Problem, runs: list[Run]) -> list[Run]:
    """Return `runs` with the one nearest the searched minimum first, among those with the lowest loss.

    Of equivalent parameters, such as phases a cycle apart, the searched minimum is the canonical form.
    """
    if (searched := problem.search_minimum) is None:
        return runs
    equivalents = [run for run in runs if is_as_low(problem, run, runs[0])]
    first = min(equivalents, key=lambda run: round(compute_scaled_distance(problem, run, searched), 6))
    return [first, *(run for run in runs if run is not first)]


def find_minima(problem: Problem, runs: Sequence[Run]) -> tuple[Valley, ...]:
    """Return the minima that the converged `runs` reached. A convex loss has one, even if it is not a single point."""
    converged = sorted((run for run in runs if run.status == "converged"), key=lambda run: run.loss)
    groups = [converged] if converged and problem.is_convex else group_by_predictions(problem, converged)
    return tuple(Valley(tuple(group)) for group in groups)
