"""Evaluation of an objective in chunks that fit in the CPU cache."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Self

import numpy as np

from gd_core.arrays import Array
from gd_core.bounds import UNBOUNDED, Bounds
from gd_core.curvature import SecondOrderObjective
from gd_core.dataset import Dataset
from gd_core.losses import Loss, LossSum
from gd_core.models import Model

MIN_CHUNK_RUNS, MAX_CHUNK_RUNS = 160, 4000
MAX_CACHED_RUNS = 256  # a larger theta is a path or a grid, which is evaluated only once

type ObjectiveMethod[T] = Callable[[T, Array], Array]


class ChunkedObjective(SecondOrderObjective):
    """A `SecondOrderObjective` that evaluates in chunks, and caches its last value and gradient."""

    chunk_size = 16_000  # predictions (rows × runs) per chunk

    @classmethod
    def from_dataset(
        cls,
        model: Model,
        loss: Loss,
        dataset: Dataset,
        penalty: Array | None,
        basis: Array,
        bounds: Bounds = UNBOUNDED,
    ) -> Self:
        """Return the objective on the rows and weights of `dataset`, whose x is as `model` takes it."""
        return cls(
            model,
            loss,
            dataset.x,
            dataset.y[:, None],
            penalty,
            row_weights=None if dataset.row_weights is None else dataset.row_weights[:, None],
            weights_are_precisions=dataset.sigma is not None,
            bounds=bounds,
            basis=basis,
        )

    @classmethod
    def from_objective(cls, objective: SecondOrderObjective) -> Self:
        """Return an instance of this class with the fields of `objective`, whose arrays it shares."""
        return cls(**{field.name: getattr(objective, field.name) for field in fields(objective)})

    def value(self, theta: Array) -> Array:
        """Return the loss of each run at `theta`, computed in chunks and cached for the last `theta`."""
        return self._evaluate_cached(ChunkedObjective._compute_value, theta)

    def gradient(self, theta: Array) -> Array:
        """Return the gradient at `theta`, (parameters, runs), computed in chunks and cached for the last `theta`."""
        return self._evaluate_cached(SecondOrderObjective.gradient, theta)

    def hessian(self, theta: Array) -> Array:
        """Return each run's Hessian at `theta` in `basis`, computed in chunks that fit in the CPU cache."""
        return self._evaluate_in_chunks(SecondOrderObjective.hessian, theta, runs_axis=0)

    def gauss_newton(self, theta: Array) -> Array:
        """Return each run's Gauss–Newton matrix at `theta` in `basis`, computed in chunks."""
        return self._evaluate_in_chunks(SecondOrderObjective.gauss_newton, theta, runs_axis=0)

    def _compute_value(self, theta: Array) -> Array:
        """Return the loss of each run at `theta`, without chunks or caching."""
        total, _ = self._sum_row_losses(self.model.predict(self.x, theta))
        return self.compute_value_from_sum(total, theta)

    def _sum_row_losses(self, prediction: Array) -> LossSum:
        """Return the sum of the weighted row losses at `prediction`, and a function that returns their derivatives."""
        if self.row_weights is None:
            return self.loss.sum_rows(prediction, self.y)
        total = self.compute_row_losses(prediction).sum(axis=0)
        return total, lambda: self.compute_row_derivatives(prediction)

    @cached_property
    def _cache(self) -> dict[ObjectiveMethod[Self], tuple[bytes, Array]]:
        """For each method, the bytes of the last theta and its result."""
        return {}

    def __getstate__(self) -> dict[str, object]:
        """Return the fields without the caches, whose slices would be pickled as a second copy of the data."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _split_rows(self, chunk_rows: int) -> list[Self]:
        """Return this objective on consecutive slices of `chunk_rows` rows. The last split is cached."""
        if (chunks := self._chunk_cache.get(chunk_rows)) is None:
            chunks = [self.select_rows(slice(i, i + chunk_rows)) for i in range(0, len(self.y), chunk_rows)]
            self._chunk_cache.clear()
            self._chunk_cache[chunk_rows] = chunks
        return chunks

    @cached_property
    def _chunk_cache(self) -> dict[int, list[Self]]:
        """The last result of `_split_rows`, keyed by the number of rows in a chunk."""
        return {}

    def _evaluate_cached(self, method: ObjectiveMethod[Self], theta: Array) -> Array:
        """Return `method` at `theta`, reusing the last result if `theta` is unchanged.

        A step, its line search and the convergence test all evaluate the same point.
        """
        if theta.shape[1] > MAX_CACHED_RUNS:
            return self._evaluate_in_chunks(method, theta, runs_axis=-1)
        key, entry = theta.tobytes(), self._cache.get(method)
        if entry is None or entry[0] != key:
            entry = self._cache[method] = key, self._evaluate_in_chunks(method, theta, runs_axis=-1)
        return entry[1].copy()

    def _evaluate_in_chunks(self, method: ObjectiveMethod[Self], theta: Array, runs_axis: int) -> Array:
        """Return `method` at `theta`. Chunks of runs are joined on `runs_axis`, and chunks of rows averaged."""
        row_count, run_count = len(self.y), theta.shape[1]
        if row_count * run_count <= self.chunk_size:
            return method(self, theta)
        chunk_runs = min(max(self.chunk_size // row_count, MIN_CHUNK_RUNS), MAX_CHUNK_RUNS)
        if run_count > chunk_runs and self.basis.ndim == 2:  # a per-run basis cannot be split here
            parts = [
                self._evaluate_in_chunks(method, theta[:, i : i + chunk_runs], runs_axis)
                for i in range(0, run_count, chunk_runs)
            ]
            return np.concatenate(parts, axis=runs_axis)
        chunks = self._split_rows(max(self.chunk_size // run_count, 1))
        return sum((len(chunk.y) * method(chunk, theta) for chunk in chunks), np.zeros(1)) / row_count
