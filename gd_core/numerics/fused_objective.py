"""An objective for descents on many rows, which reads them once for each point that is visited."""

from functools import cached_property

import numpy as np

from gd_core.arrays import Array
from gd_core.numerics.chunked_objective import ChunkedObjective

MAX_CACHED_POINTS = 4096  # enough for the steps between two convergence checks


class FusedObjective(ChunkedObjective):
    """A `ChunkedObjective` that computes its value and gradient in one pass, and caches both for recent points.

    It suits a descent that needs both at nearly every point, and not a grid of values or a long line search.
    """

    chunk_size = 32_000  # a pass has more operations, and so more overhead for each chunk

    def value(self, theta: Array) -> Array:
        """Return the loss of each run at `theta`: (runs,)."""
        return self._evaluate_points(theta)[0]

    def gradient(self, theta: Array) -> Array:
        """Return the gradient of each run at `theta`: (parameters, runs)."""
        return self._evaluate_points(theta)[1:]

    @cached_property
    def _results_by_point(self) -> dict[bytes, Array]:
        """The value followed by the gradient, keyed by the bytes of a column of theta."""
        return {}

    def _evaluate_points(self, theta: Array) -> Array:
        """Return the value above the gradient for each column of `theta`, evaluating only the new columns."""
        cache, keys = self._results_by_point, [point.tobytes() for point in theta.T]
        if len(cache) > MAX_CACHED_POINTS:
            cache.clear()
        if new_indices := {key: index for index, key in enumerate(keys) if key not in cache}:
            points = theta[:, list(new_indices.values())]
            results = self._evaluate_in_chunks(
                FusedObjective._compute_value_and_gradient, points, runs_axis=-1
            )
            cache.update(zip(new_indices, results.T, strict=True))
        return np.array([cache[key] for key in keys]).reshape(-1, len(theta) + 1).T

    def _compute_value_and_gradient(self, theta: Array) -> Array:
        """Return the value above the gradient at `theta`, without chunks or caching: (1 + parameters, runs)."""
        prediction, jacobian = self.model.derivative(self.x, theta)
        total, compute_row_derivatives = self._sum_row_losses(prediction)
        value = self.compute_value_from_sum(total, theta)
        return np.concatenate([[value], self.apply_chain_rule(jacobian, compute_row_derivatives(), theta)])
