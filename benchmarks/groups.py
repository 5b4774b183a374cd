"""Time `fit_groups` on 1,000 made-up S-curves of 12 rows, against a loop of `curve_fit` from the true values."""

import time
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.optimize import curve_fit

from benchmarks.timing import print_comparison, time_interleaved
from gd_core import GroupFit, fit_groups
from gd_core.arrays import Array

FORMULA = "a*sigmoid((x - m)/s) + c"
GROUP_COUNT, ROW_COUNT = 1000, 12
NOISE_STD = 0.1


def compute_s_curve(x: Array, a: Array, m: Array, s: Array, c: Array) -> Array:
    """Return the value of `FORMULA`."""
    return a / (1 + np.exp((m - x) / s)) + c


def make_curves(group_count: int, jitter: float, seed: int = 0) -> tuple[Array, Array, Array]:
    """Return x and y, (groups, rows), and the true parameters, (4, groups). Each x moves by up to `jitter`."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 10, ROW_COUNT) + rng.uniform(-jitter, jitter, (group_count, ROW_COUNT))
    truth = rng.uniform([1, 3, 0.5, -1], [5, 7, 1.5, 1], (group_count, 4)).T
    return x, compute_s_curve(x, *truth[:, :, None]) + rng.normal(0, NOISE_STD, x.shape), truth


def fit_together(x: Array, y: Array, shared: tuple[str, ...] = ()) -> GroupFit:
    """Fit every row of `x` and `y` as a group, and compute the parameters and the statuses."""
    result = fit_groups(
        x.ravel(), y.ravel(), np.repeat(range(len(x)), ROW_COUNT), formula=FORMULA, shared=shared
    )
    _ = result.parameters, result.status
    return result


def fit_in_loop(x: Array, y: Array, starts: Array) -> Array:
    """Return the parameters from `curve_fit` for each row of `x` and `y`, or its start if that fails."""
    parameters = starts.copy()
    with warnings.catch_warnings(action="ignore"):
        for group in range(len(x)):
            with suppress(RuntimeError):
                parameters[:, group] = curve_fit(compute_s_curve, x[group], y[group], starts[:, group])[0]
    return parameters


def main() -> None:
    for label, jitter in (("the same x", 0.0), ("different x", 0.4)):
        x, y, truth = make_curves(GROUP_COUNT, jitter)
        losses = np.array(list(fit_together(x, y).sums_of_squares.values()))
        peer_losses = ((compute_s_curve(x, *fit_in_loop(x, y, truth)[:, :, None]) - y) ** 2).sum(axis=1)
        seconds, peer_seconds = time_interleaved(
            partial(fit_together, x, y), partial(fit_in_loop, x, y, truth), repeat_count=21
        )
        print_comparison(
            f"{GROUP_COUNT:,} S-curves on {label}", seconds, "a loop of curve_fit", peer_seconds, 10
        )
        print(f"  as low a loss in {np.mean(losses <= peer_losses * (1 + 1e-6)):.1%} (target 99%)")
    for group_count in (GROUP_COUNT, 10 * GROUP_COUNT):
        x, y, _ = make_curves(group_count, 0.0)
        start = time.perf_counter()
        fit_together(x, y, shared=("s",))
        print(f"{group_count:,} S-curves with a shared width: {time.perf_counter() - start:.2f} s")
