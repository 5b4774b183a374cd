"""Intervals of many parameters, and checks of many steps."""

import tracemalloc

import numpy as np
from pytest import approx

from gd_core import check, fit


def test_limit_of_a_bounded_weight_among_many_matches_a_refit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 70)) + rng.normal(5, 1, (300, 1))
    y = x @ np.where(np.arange(70) == 0, -0.3, 1) + rng.normal(size=300)
    result = fit(x, y, names=[f"c{index}" for index in range(70)], sigma=1.0, bounds={"w for c0": (0, None)})
    low, high = result.confidence_intervals["w for c0"]
    others = np.column_stack([x[:, 1:], np.ones(300)])
    sums = [np.linalg.lstsq(others, y - level * x[:, 0])[1][0] for level in (0, high)]
    assert result.active_bounds == {"w for c0": "lower"} and low == 0
    assert sums[1] - sums[0] == approx(1.959964**2, rel=1e-4)


def test_check_of_many_steps_keeps_no_path_of_a_rejected_mistake():
    x, step_count = np.arange(10.0), 100_000
    tracemalloc.start()
    try:
        diagnosis = check(x, 2 * x + np.cos(x), rate=1e-6, steps=step_count, w="0.543210", b="7.654321")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not any(cause.certain for cause in diagnosis.causes)
    assert peak_bytes < 100 * 8 * 2 * step_count
