"""Benchmark `gd_core.fit` against a plain numpy loop, compiled JAX, scipy, statsmodels and scikit-learn."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import statsmodels.api as sm
from scipy.optimize import least_squares
from sklearn.linear_model import HuberRegressor

import gd_core
from benchmarks.timing import make_city_data, print_comparison, time_interleaved
from gd_core.arrays import Array

jax.config.update("jax_enable_x64", True)
STARTS, STEP_COUNT, RATE, CAUCHY_SCALE = np.random.default_rng(1).uniform(-3, 3, (32, 2)), 1500, 0.01, 2.0
Trajectories = tuple[Any, Any]  # iterates (starts, steps + 1, 2) and losses (starts, steps + 1)


def run_gd_core(x: Array, y: Array, loss: str) -> Trajectories:
    """Return the iterates and losses of `gd_core.fit` from each of `STARTS`."""
    runs = gd_core.fit(
        x, y, loss=loss, loss_scale=CAUCHY_SCALE, rate=RATE, steps=STEP_COUNT, start=STARTS
    ).runs
    return [run.path for run in runs], [run.losses for run in runs]


def run_numpy_loop(x: Array, y: Array, loss: str) -> Trajectories:
    """Return the iterates and losses of a textbook gradient descent loop from each of `STARTS`."""
    paths, losses = np.empty((len(STARTS), STEP_COUNT + 1, 2)), np.empty((len(STARTS), STEP_COUNT + 1))
    for run, (w, b) in enumerate(STARTS):
        for step in range(STEP_COUNT + 1):
            r = w * x + b - y
            cost, derivative = (
                (r * r / 2, r)
                if loss == "half-mse"
                else (
                    CAUCHY_SCALE**2 / 2 * np.log1p((r / CAUCHY_SCALE) ** 2),
                    r / (1 + (r / CAUCHY_SCALE) ** 2),
                )
            )
            paths[run, step], losses[run, step] = (w, b), cost.mean()
            w, b = w - RATE * (derivative * x).mean(), b - RATE * derivative.mean()
    return paths, losses


def compile_jax_descent(x: Array, y: Array, loss: str) -> Callable[[], Trajectories]:
    """Compile gradient descent from all `STARTS` with JAX, and return a function that runs it."""
    optimizer = optax.sgd(RATE)

    def compute_loss(theta: Any, x: Any, y: Any) -> Any:
        r = theta[0] * x + theta[1] - y
        return jnp.mean(
            r * r / 2 if loss == "half-mse" else CAUCHY_SCALE**2 / 2 * jnp.log1p((r / CAUCHY_SCALE) ** 2)
        )

    def run_descent(start: Any, x: Any, y: Any) -> Any:
        def take_step(carry: Any, _: None) -> Any:
            value, gradient = jax.value_and_grad(compute_loss)(carry[0], x, y)
            update, state = optimizer.update(gradient, carry[1])
            return (optax.apply_updates(carry[0], update), state), (carry[0], value)

        return jax.lax.scan(take_step, (start, optimizer.init(start)), length=STEP_COUNT + 1)[1]

    arguments = jnp.array(STARTS), jnp.array(x), jnp.array(y)
    program = jax.jit(jax.vmap(run_descent, (0, None, None))).lower(*arguments).compile()
    return lambda: jax.block_until_ready(program(*arguments))


def benchmark_descent(row_count: int, loss: str, targets: dict[str, float]) -> None:
    """Time fixed-step descent against each peer in `targets`, which maps its name to the target speedup."""
    x, y = make_city_data(row_count)
    results: dict[str, Trajectories] = {}
    peers = {
        "plain loop": lambda: run_numpy_loop(x, y, loss),
        "compiled JAX": compile_jax_descent(x, y, loss),
    }
    for name, target in targets.items():
        our_seconds, peer_seconds = time_interleaved(
            lambda: results.update(ours=run_gd_core(x, y, loss)),
            lambda name=name: results.update(peer=peers[name]()),  # type: ignore[misc]
            repeat_count=15 if row_count < 1000 else 5 if row_count < 100_000 else 1,
        )
        for actual, expected in zip(results["ours"], results["peer"], strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-9)
        print_comparison(f"{loss}, {row_count:,} rows", our_seconds, name, peer_seconds, target)


def benchmark_huber(row_count: int) -> None:
    """Time a converged Huber fit against the fastest of three peers.

    The peers' tolerances give six digits; Descent Lab's default gives more.
    """
    x, y = make_city_data(row_count)
    X = np.column_stack([x, np.ones(row_count)])
    # scikit-learn estimates the scale, so its result sets the Huber threshold `c` for the others.
    reference = HuberRegressor(alpha=0, tol=1e-6).fit(x[:, None], y)
    c = float(reference.epsilon * reference.scale_)

    def fit_gd_core() -> Any:
        result = gd_core.fit(x, y, loss="huber", loss_scale=c)
        assert result.status == "converged"
        return [*result.weights, result.intercept]

    def fit_sklearn() -> Any:
        model = HuberRegressor(alpha=0, tol=1e-6).fit(x[:, None], y)
        return [*model.coef_, model.intercept_]

    def fit_scipy() -> Any:
        start = np.linalg.lstsq(X, y)[0]
        return least_squares(lambda t: X @ t - y, start, lambda t: X.copy(), loss="huber", f_scale=c).x

    def fit_statsmodels() -> Any:
        model = sm.RLM(y, X, sm.robust.norms.HuberT(1.0))
        return model.fit(update_scale=False, start_scale=c, conv="coefs", tol=1e-6).params

    peers = {"scipy": fit_scipy, "statsmodels": fit_statsmodels, "scikit-learn": fit_sklearn}
    for peer in peers.values():
        np.testing.assert_allclose(peer(), fit_gd_core(), rtol=1e-5)
    our_seconds, *peer_seconds = time_interleaved(fit_gd_core, *peers.values(), repeat_count=3)
    fastest, name = min(zip(peer_seconds, peers, strict=True))
    print_comparison(
        f"converged Huber, {row_count:,} rows", our_seconds, f"{name} (the fastest of three)", fastest, 2
    )


def main() -> None:
    benchmark_descent(97, "half-mse", {"plain loop": 100, "compiled JAX": 2})
    benchmark_descent(97, "cauchy", {"plain loop": 10, "compiled JAX": 1})
    benchmark_huber(1_000_000)
    benchmark_descent(10_000, "half-mse", {"compiled JAX": 25})
    benchmark_descent(1_000_000, "half-mse", {"compiled JAX": 25})
