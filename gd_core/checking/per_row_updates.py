"""Simulate a loop that updates the parameters after every row. One epoch counts as one step."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from gd_core.arrays import Array
from gd_core.checking.simulation import STEP_OVERHEAD, CandidateImplementation, GradientOverride
from gd_core.objective import MeanLoss

MAX_MATRIX_ELEMENTS = 8_000_000  # total elements in the per-row update matrices: 64 MB


def make_per_row_variant(correct: CandidateImplementation, fraction: float) -> CandidateImplementation:
    """Return a variant of `correct` that updates after each row, at `fraction` times the learning rate."""
    objective, config = correct.loop.data.full_objective, correct.loop.config
    row_count, size = objective.x.shape
    if (
        correct.loop.data.is_quadratic
        and objective.penalty is None
        and row_count * (size + 1) ** 2 <= MAX_MATRIX_ELEMENTS
    ):
        run_epoch, work = _make_matrix_epoch(objective, config.rate * fraction), 1
    else:
        run_epoch, work = _make_sequential_epoch(objective, config.rate * fraction), row_count * STEP_OVERHEAD
    optimizer = GradientOverride(
        config.optimizer,
        lambda context: (context.theta - run_epoch(context.theta)) / config.rate,
        linear=False,
    )
    return correct.with_config(replace(config, optimizer=optimizer), work)


def _make_sequential_epoch(objective: MeanLoss, rate: float) -> Callable[[Array], Array]:
    """Return a function that maps theta to its value after one update at `rate` for each row in order."""

    @cache
    def get_row_objectives() -> list[MeanLoss]:
        """Return a one-row objective for each row, in order."""
        return [objective.select_rows(slice(i, i + 1)) for i in range(len(objective.y))]

    def run_epoch(theta: Array) -> Array:
        """Return `theta` after one gradient step on each row in order."""
        for row in get_row_objectives():
            theta = theta - rate * row.gradient(theta)
        return theta

    return run_epoch


def _make_matrix_epoch(objective: MeanLoss, rate: float) -> Callable[[Array], Array]:
    """Return a function that applies one epoch of per-row updates at `rate` as a single affine map.

    Under squared error each row's update is a matrix times (theta, 1), and an epoch is their product.
    """

    @cache
    def compute_epoch_matrix() -> Array:
        """Return the matrix that maps (theta, 1) to its value after one update for each row in order."""
        curvature = objective.loss.curvature(objective.y, objective.y)
        moves = np.hstack([rate * curvature * objective.x, 0 * objective.y])
        errors = np.hstack([objective.x, -objective.y])
        matrices = np.eye(moves.shape[1]) - moves[:, :, None] * errors[:, None, :]
        while (count := len(matrices)) > 1:  # multiply neighbours, the later one on the left
            matrices = np.concatenate(
                [matrices[1::2] @ matrices[: count - 1 : 2], matrices[count - count % 2 :]]
            )
        return matrices[0]

    return lambda theta: compute_epoch_matrix()[:-1, :-1] @ theta + compute_epoch_matrix()[:-1, -1:]
