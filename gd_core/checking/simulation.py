"""Simulate a correct or faulty gradient descent implementation, and the values that it would report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Rows
from gd_core.curvature import SecondOrderObjective
from gd_core.descent import (
    DescentState,
    Optimizer,
    OptimizerState,
    SolverConfig,
    StepContext,
)
from gd_core.numerics.linear_recurrence import MIN_STEPS, compute_final_iterate
from gd_core.numerics.moments import Moments
from gd_core.objective import Objective
from gd_core.schedules import get_constant_rate
from gd_core.solver.stepping import (
    can_use_matrix_power,
    is_linear_iteration,
    iter_step_objectives,
    take_steps,
)

# The unit of work is one row × parameter. One core does about 250 million per second.
STEP_OVERHEAD = 3000  # Python's overhead for each step, independent of the row count
OVERFLOW_CHECK_INTERVAL = 100  # steps between checks for overflow


class GradientOverride(Optimizer):
    """An optimizer wrapper that replaces the gradient with the result of a function of the step context.

    `linear` declares that the replacement is a matrix times the true gradient.
    """

    def __init__(
        self, optimizer: Optimizer, compute_gradient: Callable[[StepContext], Array], linear: bool = True
    ) -> None:
        """Wrap `optimizer`, so that it receives `compute_gradient(context)` in place of the true gradient."""
        self.optimizer, self.compute_gradient, self.is_linear = optimizer, compute_gradient, linear
        vars(self).update(state_names=optimizer.state_names, rate_unit=optimizer.rate_unit)

    def init(self, theta: Array) -> OptimizerState:
        """Return the wrapped optimizer's initial state."""
        return self.optimizer.init(theta)

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return the wrapped optimizer's direction and next state for the replacement gradient."""
        altered = StepContext(context.objective, context.theta, self.compute_gradient(context), context.step)
        return self.optimizer.direction(altered, state)

    @property
    def stability_limit(self) -> float | None:
        """The wrapped optimizer's largest stable rate × curvature, or None unless the replacement is linear."""
        return self.optimizer.stability_limit if self.is_linear else None


def select_column_major_rows(objective: SecondOrderObjective, rows: Rows) -> SecondOrderObjective:
    """Return `objective` on `rows`, with x in column-major order: about 4 times as fast for one run."""
    x = np.asfortranarray(objective.x[rows])
    return SecondOrderObjective(
        objective.model, objective.loss, x, objective.y[rows], objective.penalty, basis=objective.basis
    )


@dataclass(frozen=True, eq=False)
class LoopData:
    """The objective that a simulated loop minimizes, on all rows and in reduced form."""

    full_objective: SecondOrderObjective
    is_quadratic: bool  # whether the model is linear and the loss is squared error

    @property
    def parameter_count(self) -> int:
        """The number of coefficients, including the intercept."""
        return self.full_objective.x.shape[1]

    @cached_property
    def objective(self) -> SecondOrderObjective:
        """The objective to descend on. A quadratic one is reduced to a few equivalent rows."""
        x, y = self.full_objective.x, self.full_objective.y
        if not self.is_quadratic or len(y) <= x.shape[1] + 1:
            return select_column_major_rows(self.full_objective, slice(None))
        x, y = Moments.from_arrays(x[:, :-1], y[:, 0]).build_equivalent_rows()
        return replace(self.full_objective, x=x, y=y)


@dataclass(frozen=True, eq=False)
class SimulatedLoop:
    """The data, solver configuration and start of one simulated descent."""

    data: LoopData
    config: SolverConfig
    start: Array  # (parameters, 1)
    extra_work: int = 0  # work in each step, in addition to the gradient

    @property
    def is_linear_recurrence(self) -> bool:
        """Whether the update is a linear recurrence that can be advanced by matrix powers."""
        return can_use_matrix_power(self.data, self.config)

    @property
    def has_proportional_steps(self) -> bool:
        """Whether multiplying the gradient by a factor is equivalent to multiplying the rate by it."""
        return self.config.optimizer.rate_unit == "1/curvature"

    @property
    def is_stateful(self) -> bool:
        """Whether a step depends on earlier steps, through the optimizer's state or the schedule."""
        return (
            bool(self.config.optimizer.init(self.start)) or self.config.schedule.rate is not get_constant_rate
        )

    @property
    def work_per_step(self) -> int:
        """The cost of one explicit step, in rows × parameters."""
        row_count = self.config.batch_size or len(self.data.objective.y)
        return STEP_OVERHEAD + row_count * len(self.start) + self.extra_work

    @property
    def total_work(self) -> int:
        """The cost of the whole run, in rows × parameters."""
        return self.config.steps * (len(self.start) ** 2 if self.is_linear_recurrence else self.work_per_step)

    @cached_property
    def first_loss(self) -> float:
        """The loss at the start, before any update."""
        return float(self.data.objective.value(self.start)[0])

    @cached_property
    def final_iterate(self) -> Array | None:
        """The last theta, (parameters,), if matrix powers give it faster than a simulation does, or else None."""
        if self.config.steps > max(MIN_STEPS, len(self.start)) and is_linear_iteration(
            self.data, self.config
        ):
            return compute_final_iterate(self.data.objective, self.config, self.start)[:, 0]
        return None

    def simulate_iterates(
        self, objectives: Iterator[Objective] | None = None, steps: int | None = None
    ) -> Array:
        """Return the iterates as (parameters, steps + 1), truncated before the first non-finite one.

        `objectives` and `steps` default to the loop's own.
        """
        steps = self.config.steps if steps is None else steps
        objectives = objectives or iter_step_objectives(self.data, self.config)
        iterates, state = [self.start], DescentState(self.start, self.config.optimizer.init(self.start))
        chunk_size = max(steps, 1) if self.is_linear_recurrence else OVERFLOW_CHECK_INTERVAL
        for first_step in range(0, steps, chunk_size):
            chunk = range(steps)[first_step : first_step + chunk_size]
            path, state = take_steps(self.data, objectives, self.config, state, chunk)
            iterates.append(path[:, :, 0])
            if not np.isfinite(state.theta).all():
                break
        all_iterates = np.hstack(iterates)
        return all_iterates[:, np.logical_and.accumulate(np.isfinite(all_iterates).all(axis=0))]


@dataclass(frozen=True, eq=False)
class CandidateImplementation:
    """A hypothesis about a learner's code: its loop, how it reports results, and the feedback to give."""

    loop: SimulatedLoop
    report_matrix: Array  # the reported parameters are this matrix times theta
    first_loss: float  # as the implementation reports it
    description: str = ""  # the mistake, as a phrase that can follow "You" or "You may have"
    advice: str = ""
    code_diff: str = ""  # the suggested fix, as a diff
    # digits subtracted from a match's evidence because many similar candidates were tried
    search_penalty: float = 0.0

    @property
    def start(self) -> Array:
        """The start in reported units, as (parameters, 1)."""
        return self.report_matrix @ self.loop.start

    @cached_property
    def loss_after_first_step(self) -> float:
        """The first loss that the implementation reports if it prints after the update."""
        loop = self.loop
        factor = self.first_loss / loop.first_loss if loop.first_loss else 1.0
        return factor * float(loop.data.objective.value(loop.simulate_iterates(steps=1)[:, -1:])[0])

    def to_theta(self, reported: Array) -> Array:
        """Convert `reported` parameters to solver coordinates."""
        return np.linalg.solve(self.report_matrix, reported).astype(float)

    def with_description(self, description: str, advice: str = "") -> CandidateImplementation:
        """Return a copy with `description` of the mistake and `advice` for the learner."""
        return replace(self, description=description, advice=advice)

    def with_config(self, config: SolverConfig, extra_work: int = 0) -> CandidateImplementation:
        """Return a copy whose loop uses `config`, and costs `extra_work` more in each step."""
        return replace(self, loop=replace(self.loop, config=config, extra_work=extra_work))

    def with_gradient(self, compute_gradient: Callable[[StepContext], Array]) -> CandidateImplementation:
        """Return a copy whose optimizer receives the result of `compute_gradient` as the gradient."""
        config = self.loop.config
        return self.with_config(
            replace(config, optimizer=GradientOverride(config.optimizer, compute_gradient))
        )

    def scale_gradient(self, factor: float) -> CandidateImplementation:
        """Return a copy whose gradient is multiplied by `factor`."""
        return self.with_gradient(lambda context: factor * context.gradient)

    def reorder_gradient(self, source_indices: list[int]) -> CandidateImplementation:
        """Return a copy in which parameter i (each w, then b) uses the gradient of `source_indices[i]`."""
        order = np.array([*source_indices, *range(len(source_indices), len(self.loop.start))])
        return self.with_gradient(lambda context: context.gradient[order])

    def with_data(self, x: Array, y: Array) -> CandidateImplementation:
        """Return a copy that trains on `x`, which includes the column of ones, and the column vector `y`."""
        return self._with_objective(replace(self.loop.data.full_objective, x=x, y=y))

    def with_penalty(self, penalty: Array | None) -> CandidateImplementation:
        """Return a copy whose objective has the penalty ½ |`penalty` @ theta|²."""
        return self._with_objective(replace(self.loop.data.full_objective, penalty=penalty))

    def _with_objective(self, objective: SecondOrderObjective) -> CandidateImplementation:
        """Return a copy that minimizes `objective`, and reports its value as the first loss."""
        loop = replace(self.loop, data=replace(self.loop.data, full_objective=objective))
        return replace(self, loop=loop, first_loss=loop.first_loss)

    def with_start(self, start: Array) -> CandidateImplementation:
        """Return a copy that begins at `start`, given in reported units."""
        loop = replace(self.loop, start=self.to_theta(start))
        return replace(self, loop=loop, first_loss=loop.first_loss)
