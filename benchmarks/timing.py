"""Timing, reporting and synthetic data shared by the benchmarks."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd

from gd_core.arrays import Array


def read_peak_megabytes(process_id: int) -> float:
    """Return the peak resident memory of a process in MB. Linux only."""
    with open(f"/proc/{process_id}/status") as status:
        return next(int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith("VmHWM"))


def time_interleaved(*functions: Callable[[], object], repeat_count: int = 7) -> list[float]:
    """Return the median wall time in seconds of each of `functions`.

    The calls are interleaved, so that background load affects all of them equally.
    """

    def time_call(function: Callable[[], object]) -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return [
        median(times)
        for times in zip(
            *([time_call(function) for function in functions] for _ in range(repeat_count)), strict=True
        )
    ]


def print_comparison(
    label: str, our_seconds: float, peer_name: str, peer_seconds: float, target: float
) -> None:
    """Print both timings, and the speedup over the peer against the `target` speedup."""
    ratio = peer_seconds / our_seconds
    print(
        f"{label}: {our_seconds * 1e3:,.1f} ms; {peer_name}: {peer_seconds * 1e3:,.1f} ms; "
        f"{format_speedup(ratio, target)}",
        flush=True,
    )


def format_speedup(ratio: float, target: float) -> str:
    return f"{ratio:,.2f}x (target {target:g}x{'' if ratio >= target else ', MISSED'})"


def make_city_data(row_count: int, seed: int = 0) -> tuple[Array, Array]:
    """Return synthetic x and y that resemble the food-truck dataset, with heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    x = 5 + rng.exponential(3.2, row_count)
    return x, 1.2 * x - 4 + 2 * rng.standard_t(3, row_count)


def make_correlated_inputs(rng: np.random.Generator, row_count: int, column_count: int) -> Array:
    """Return synthetic inputs as real tables have them: correlated, skewed, in different units and far from 0."""
    factors = rng.normal(size=(row_count, 2)) @ rng.uniform(0.3, 1, (2, column_count))
    skewed = np.exp(0.4 * (factors + 0.25 * rng.normal(size=(row_count, column_count))))
    return (skewed + rng.uniform(0, 5, column_count)) * 10 ** rng.uniform(-1, 2, column_count)


def make_city_csv(row_count: int, seed: int = 0, target_name: str = "y") -> bytes:
    x, y = make_city_data(row_count, seed)
    return pd.DataFrame({"x": x, target_name: y}).round(6).to_csv(index=False).encode()
