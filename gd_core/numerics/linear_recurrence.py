"""Descent as a linear recurrence: a linear optimizer on a quadratic loss applies one matrix at every step."""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import DescentState, SolverConfig, descend
from gd_core.objective import MeanLoss
from gd_core.schedules import get_constant_rate

MAX_PARAMETERS = 64  # beyond this, squaring the matrix costs more than the steps that it saves
MIN_STEPS = 100  # fewer steps than this take about a millisecond in the plain loop


def is_linear(config: SolverConfig) -> bool:
    """Return whether every step under `config` is the same linear function of the gradients."""
    return (
        config.optimizer.stability_limit is not None
        and config.schedule.rate is get_constant_rate
        and not config.batch_size
    )


def advance_by_matrix_power(
    objective: MeanLoss, config: SolverConfig, state: DescentState, steps: range
) -> tuple[Array, DescentState]:
    """Return the iterates and final state of `steps` descent steps on a quadratic loss, by repeated squaring.

    The result is that of `descend`, in log₂(steps) array operations. A step is a matrix M. Given the first m iterates,
    Mᵐ gives the next m, and squaring it gives M²ᵐ. Iterates are computed relative to one of the runs, so that small
    updates do not lose precision.
    """
    stacked = np.vstack([state.theta, *state.optimizer_state.values()])
    size, run_count = stacked.shape
    origin = stacked[:, [np.abs(stacked).sum(axis=0).argmin()]]
    matrix = _build_affine_matrix(objective, config, origin)

    path = np.empty((size + 1, len(steps) * run_count))
    path[:, :run_count] = matrix @ np.vstack([stacked - origin, np.ones(run_count)])
    filled = run_count
    while (count := min(filled, path.shape[1] - filled)) > 0:
        source, target = path[:, :count], path[:, filled : filled + count]
        np.matmul(matrix, source, out=target)
        matrix, filled = matrix @ matrix, filled + count
    path[:size] += origin
    blocks = path[:size].reshape(-1, len(state.theta), len(steps), run_count)
    theta, *state_arrays = blocks[:, :, -1].copy()
    return blocks[0], DescentState(
        theta, dict(zip(state.optimizer_state, state_arrays, strict=True)), config.rate
    )


def compute_final_iterate(objective: MeanLoss, config: SolverConfig, start: Array) -> Array:
    """Return theta after all steps of `config` from `start`, (parameters, 1), without the iterates in between."""
    origin = np.vstack([start, *config.optimizer.init(start).values()])
    matrix, step_count = _build_affine_matrix(objective, config, origin), config.steps
    vector = np.append(np.zeros(len(origin)), 1)
    while step_count > len(matrix):  # squaring then costs less than the matrix-vector products that it saves
        step_count, remainder = divmod(step_count, 2)
        matrix, vector = matrix @ matrix, matrix @ vector if remainder else vector
    for _ in range(step_count):
        vector = matrix @ vector
    return start + vector[: len(start), None]


def _build_affine_matrix(objective: MeanLoss, config: SolverConfig, origin: Array) -> Array:
    """Return the matrix of one step on (theta, optimizer state, 1), with the first two relative to `origin`."""
    matrix = np.eye(len(origin) + 1)
    matrix[:-1, :-1] = compute_step_matrix(objective, config)
    matrix[:-1, -1:] = _take_step(objective, config, origin) - origin
    return matrix


def compute_step_matrix(objective: MeanLoss, config: SolverConfig) -> Array:
    """Return the matrix by which one descent step on a quadratic loss multiplies theta and the optimizer's state.

    It is found by taking one step from each unit vector with y = 0.
    """
    size = objective.x.shape[1] * (1 + len(config.optimizer.state_names))
    return _take_step(replace(objective, y=0 * objective.y), config, np.eye(size))


def _take_step(objective: MeanLoss, config: SolverConfig, stacked: Array) -> Array:
    """Return `stacked` after one step. Its rows are theta followed by the optimizer's state arrays."""
    theta, *state_arrays = stacked.reshape(-1, objective.x.shape[1], stacked.shape[1])
    state = DescentState(theta, dict(zip(config.optimizer.state_names, state_arrays, strict=True)))
    _, next_state = descend([objective], config, state, range(1))
    return np.vstack([next_state.theta, *next_state.optimizer_state.values()])
