"""Benchmark networks against scikit-learn to a similar error, and against scipy to the same minimum."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import least_squares
from sklearn.neural_network import MLPRegressor

import gd_core
from benchmarks.timing import print_comparison, time_interleaved
from gd_core.arrays import Array

UNIT_COUNT = 6
SAME_LOSS_TOLERANCE = 1e-4
EVALUATION_LIMITS = (25, 50, 75, 100, 150, 200, 300, 500, 1000)


def make_curve(shape: str, row_count: int) -> tuple[Array, Array]:
    """Return standardized x, (rows, 1), and y of a made-up noisy "wave" or "exponential"."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 1)) if shape == "wave" else rng.uniform(0, 5, (row_count, 1))
    y = np.sin(2.5 * x[:, 0]) if shape == "wave" else np.exp(x[:, 0]) / 20
    y += rng.normal(0, 0.2, row_count)
    return (x - x.mean()) / x.std(), (y - y.mean()) / y.std()


def benchmark_network(shape: str, row_count: int, start_count: int) -> None:
    """Time a network's fit of a noisy "wave" or "exponential" against scikit-learn's `MLPRegressor`.

    The peer gets as many starts, standardized data, and the fewest L-BFGS iterations that reach within 1% of our
    median error.
    """
    x, y = make_curve(shape, row_count)

    def fit_gd_core() -> float:
        result = gd_core.fit(x, y, model="network", starts=start_count)
        assert result.status == "converged"
        return float(np.median([np.mean((result.predict(x, run) - y) ** 2) for run in result.runs]))

    def fit_sklearn(steps: int) -> float:
        options = {"activation": "tanh", "solver": "lbfgs", "alpha": 0.001, "max_iter": steps, "tol": 0}
        models = (
            MLPRegressor(hidden_layer_sizes=(UNIT_COUNT,), random_state=seed, **options)
            for seed in range(start_count)
        )
        return float(np.median([np.mean((model.fit(x, y).predict(x) - y) ** 2) for model in models]))

    target_loss = 1.01 * fit_gd_core()
    steps = next(
        steps for steps in (50, 100, 150, 200, 300, 500, 1000, 3000) if fit_sklearn(steps) <= target_loss
    )
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, lambda: fit_sklearn(steps), repeat_count=3)
    print_comparison(
        f"network, {shape}, {start_count} starts, {row_count:,} rows",
        our_seconds,
        f"scikit-learn, {steps} iterations a start",
        peer_seconds,
        2,
    )


@dataclass(frozen=True)
class PeerObjective:
    """The penalized loss that `gd_core` minimizes for a network with one input, with exact derivatives for scipy."""

    x: Array  # (rows,)
    y: Array
    penalties: Array  # of each parameter, in the order of `Network`

    def compute_residuals(self, theta: Array) -> Array:
        """Return the scaled errors and penalty terms, whose squares sum to twice the loss."""
        errors = theta[-UNIT_COUNT - 1 : -1] @ self._compute_activations(theta) + theta[-1] - self.y
        return np.append(errors / np.sqrt(len(errors)), np.sqrt(self.penalties) * theta)

    def compute_jacobian(self, theta: Array) -> Array:
        """Return the derivatives of `compute_residuals`, with a column for each parameter."""
        hidden = self._compute_activations(theta)
        for_b = theta[-UNIT_COUNT - 1 : -1, None] * (1 - hidden**2)
        for_hidden_layer = np.stack([for_b * self.x, for_b], axis=1).reshape(-1, len(self.x))
        jacobian = np.vstack([for_hidden_layer, hidden, np.ones(len(self.x))]).T / np.sqrt(len(self.x))
        return np.vstack([jacobian, np.diag(np.sqrt(self.penalties))])

    def _compute_activations(self, theta: Array) -> Array:
        """Return the hidden layer's output, (units, rows)."""
        w, b = theta[: 2 * UNIT_COUNT].reshape(-1, 2).T
        return np.tanh(w[:, None] * self.x + b[:, None])


def benchmark_same_minimum(shape: str, row_count: int, start_count: int) -> None:
    """Time a network's fit against scipy's Levenberg–Marquardt on the same penalized loss, from the same starts.

    The peer gets the fewest evaluations with which its best start is within `SAME_LOSS_TOLERANCE` of our loss.
    """
    x, y = make_curve(shape, row_count)

    def fit_gd_core() -> gd_core.Fit:
        result = gd_core.fit(x, y, model="network", units=UNIT_COUNT, starts=start_count)
        assert result.status == "converged"
        return result

    result = fit_gd_core()
    penalty = next(item.values["penalty"] for item in result.diagnostics if item.code == "default-penalty")
    factors = np.repeat([1, result.problem.target_scale**-2, 0], [2 * UNIT_COUNT, UNIT_COUNT, 1])
    objective = PeerObjective(x[:, 0], y, penalty * factors)
    np.testing.assert_allclose(
        np.sum(objective.compute_residuals(result.weights) ** 2) / 2, result.loss, rtol=1e-9
    )

    def fit_scipy(limit: int) -> float:
        solve = partial(
            least_squares, objective.compute_residuals, jac=objective.compute_jacobian, method="lm"
        )
        return float(min(solve(run.path[0], x_scale=1.0, max_nfev=limit).cost for run in result.runs))

    label = f"network, {shape}, {start_count} starts, {row_count:,} rows, to within {SAME_LOSS_TOLERANCE:.2%}"
    target_loss = (1 + SAME_LOSS_TOLERANCE) * result.loss
    if not (limit := next((limit for limit in EVALUATION_LIMITS if fit_scipy(limit) <= target_loss), None)):
        print(
            f"{label}: least_squares did not reach the loss in {EVALUATION_LIMITS[-1]:,} evaluations a start"
        )
        return
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, partial(fit_scipy, limit), repeat_count=3)
    print_comparison(label, our_seconds, f"least_squares, {limit} evaluations a start", peer_seconds, 2)


def main() -> None:
    warnings.simplefilter("ignore")  # scikit-learn warns whenever it reaches its iteration limit
    for benchmark in (benchmark_network, benchmark_same_minimum):
        benchmark("wave", 200, 16)
        for row_count in (300, 3000):
            benchmark("exponential", row_count, 8)
