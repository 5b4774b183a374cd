"""Advance a descent by a range of steps: with the explicit loop, or by matrix powers if the update is linear."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Protocol

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import DescentState, SolverConfig, descend, iter_mini_batches
from gd_core.numerics import linear_recurrence
from gd_core.objective import MeanLoss, Objective
from gd_core.schedules import search_armijo_rate

FIXED_POINT_CHECK_STEPS = 10


class DescentProblem(Protocol):
    """The members of `Problem` that are required to take steps."""

    @property
    def full_objective(self) -> MeanLoss:
        """The objective on the rows of the dataset."""

    @property
    def objective(self) -> MeanLoss:
        """An equivalent objective, which may have fewer rows."""

    @property
    def is_quadratic(self) -> bool:
        """Whether the model is w·x + b under squared error."""

    @property
    def parameter_count(self) -> int:
        """The number of parameters that the solver updates."""


def take_steps(
    problem: DescentProblem,
    objectives: Iterable[Objective],
    config: SolverConfig,
    state: DescentState,
    steps: range,
) -> tuple[Array, DescentState]:
    """Return the result of `descend` on `objectives`, computed by matrix powers of `problem` where that is faster."""
    if len(steps) > linear_recurrence.MIN_STEPS and can_use_matrix_power(problem, config):
        return linear_recurrence.advance_by_matrix_power(problem.objective, config, state, steps)
    if config.schedule.rate is search_armijo_rate and not (config.batch_size or state.optimizer_state):
        return _descend_until_fixed_point(objectives, config, state, steps)
    return descend(objectives, config, state, steps)


def _descend_until_fixed_point(
    objectives: Iterable[Objective], config: SolverConfig, state: DescentState, steps: range
) -> tuple[Array, DescentState]:
    """Return the result of `descend` for a full-batch line search with no optimizer state.

    A failed search costs dozens of evaluations and gives a rate of 0. Once a block of steps begins and ends at that
    rate and moves no run, each later block would repeat it, so the last iterate is copied.
    """
    paths, is_fixed = [], False
    for first in range(0, len(steps), FIXED_POINT_CHECK_STEPS):
        block, previous = steps[first : first + FIXED_POINT_CHECK_STEPS], state
        if is_fixed:
            paths.append(np.repeat(state.theta[:, None], len(block), axis=1))
            continue
        path, state = descend(objectives, config, state, block)
        paths.append(path)
        has_zero_rates = not (np.any(previous.rate) or np.any(state.rate))
        is_fixed = has_zero_rates and bool((path == previous.theta[:, None]).all())
    return np.concatenate(paths, axis=1), state


def iter_step_objectives(problem: DescentProblem, config: SolverConfig) -> Iterator[MeanLoss]:
    """Return an iterator over each step's objective: the full one, or one for each mini-batch."""
    if not config.batch_size:
        return repeat(problem.objective)
    return map(
        problem.full_objective.select_rows,
        iter_mini_batches(len(problem.full_objective.y), config.batch_size, config.seed),
    )


def is_linear_iteration(problem: DescentProblem, config: SolverConfig) -> bool:
    """Return whether every step applies the same affine map to theta and the optimizer's state."""
    return (
        problem.is_quadratic
        and problem.objective.model.is_linear_predictor
        and not problem.objective.bounds
        and linear_recurrence.is_linear(config)
    )


def can_use_matrix_power(problem: DescentProblem, config: SolverConfig) -> bool:
    """Return whether the iteration is linear, and small enough to advance by matrix powers."""
    return (
        is_linear_iteration(problem, config) and problem.parameter_count <= linear_recurrence.MAX_PARAMETERS
    )
