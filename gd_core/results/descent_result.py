"""The runs of a descent, and the choice of the best one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import SolverConfig
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver import defaults, termination
from gd_core.solver.deferred_runs import DeferredRuns
from gd_core.solver.minima import Valley, find_minima, is_as_low, sort_by_loss
from gd_core.solver.runs import Run, Status
from gd_core.solver.termination_reasons import UNBOUNDED
from gd_core.tolerances import UNCONVERGED_LOSS_TOLERANCE


@dataclass(frozen=True, eq=False, repr=False)
class DescentResult:
    """The part of `Fit` that describes the descent: its runs, local minima and learning rates."""

    problem: Problem
    options: Options
    config: SolverConfig
    runs: Sequence[Run]
    sample_size: int

    @property
    def solution(self) -> Run:
        """A run that ends at the fitted parameters. Unlike `best`, it never computes deferred runs."""
        return self.runs.solution if isinstance(self.runs, DeferredRuns) else self.best

    @property
    def has_moved_start(self) -> bool:
        """Whether a start was moved toward the best known minimum, because no random start reached it."""
        return any(run.is_fallback for run in self.runs)

    @cached_property
    def valleys(self) -> tuple[Valley, ...]:
        """The distinct local minima that converged runs reached, by ascending loss."""
        return find_minima(self.problem, self.runs)

    @cached_property
    def best(self) -> Run:
        """The run that represents the best minimum, unless an unconverged run has a clearly lower loss."""
        runs = sort_by_loss(self.problem, self.runs)
        lowest = next((run for run in runs if run.status != "diverged"), runs[0])
        if not self.valleys:  # prefer a run that shows the loss to be unbounded below
            return next((run for run in self.runs if run.termination == UNBOUNDED), lowest)
        at_minimum = self.valleys[0].runs[0]
        is_close = at_minimum.loss - lowest.loss <= UNCONVERGED_LOSS_TOLERANCE * abs(
            lowest.loss
        ) or is_as_low(self.problem, at_minimum, lowest)
        return at_minimum if is_close or self.problem.is_convex else lowest

    @property
    def parameters(self) -> dict[str, float]:
        """The fitted parameters by name, in the data's units."""
        return self.solution.parameters

    @property
    def weights(self) -> Array:
        """The coefficients w of w·x + b, or all the parameters of a formula or a network."""
        return self.solution.weights

    @property
    def intercept(self) -> float | None:
        """The b of w·x + b, or None for a formula or a network."""
        return self.solution.intercept

    @property
    def loss(self) -> float:
        """The final loss of the best run, including any penalty."""
        return self.solution.loss

    @property
    def status(self) -> Status:
        """How the best run ended: "converged", "unfinished", "stalled" or "diverged"."""
        return self.solution.status

    @property
    def steps(self) -> int:
        """The number of steps that the best run took."""
        return self.best.steps

    @cached_property
    def steps_needed(self) -> int | None:
        """The step at which the best run converged, or None if it did not."""
        return termination.find_convergence_step(self.problem, self.best)

    @cached_property
    def stable_rate(self) -> float | None:
        """The largest constant rate at which the optimizer is stable at the minimum, or None if theory gives none."""
        problem, limit = self.problem, self.config.optimizer.stability_limit
        if limit is None or problem.has_nonsmooth_loss or not (problem.is_quadratic or self.valleys):
            return None
        if problem.is_quadratic:
            return limit / problem.curvature_range[1]
        with np.errstate(all="ignore"):
            hessian = replace(problem.objective, basis=np.eye(problem.parameter_count)).hessian(
                self.valleys[0].runs[0].theta
            )
        max_curvature = float(np.linalg.eigvalsh(hessian[0])[-1]) if np.isfinite(hessian).all() else 0
        return limit / max_curvature if max_curvature > 0 else None

    @property
    def recommended_rate(self) -> float:
        """A learning rate that is expected to work for this problem, optimizer and batch size."""
        return defaults.choose_learning_rate(self.problem, self.config.optimizer, self.config.batch_size)
