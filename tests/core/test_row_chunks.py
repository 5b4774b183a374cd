"""Predictions for many rows, which are computed in chunks."""

import tracemalloc

import numpy as np
import statsmodels.api as sm
from pytest import approx

from gd_core import fit, fit_groups


def test_intervals_of_many_rows_match_statsmodels_without_their_design_matrix():
    rng = np.random.default_rng(0)
    labels, codes = np.array([f"c{index:02}" for index in range(100)]), np.arange(400) % 100
    y = rng.normal(size=100)[codes] + rng.normal(size=400)
    result, new_codes = fit({"shop": labels[codes]}, y), rng.integers(100, size=50_000)
    new_rows = {"shop": labels[new_codes]}
    tracemalloc.start()
    try:
        limits = result.interval(new_rows)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    expected = sm.OLS(y, np.eye(100)[codes]).fit().get_prediction(np.eye(100)).conf_int(obs=True)
    assert np.abs(np.column_stack(limits) - expected[new_codes]).max() < 1e-6
    assert peak_bytes < 8 * len(new_codes) * len(labels)


def test_estimates_by_group_report_their_progress():
    x, fractions = np.tile(np.arange(5.0), 4), []
    result = fit_groups(x, 2 * x + np.cos(np.arange(20)), np.repeat(list("abcd"), 5))
    result.derive("2*w", fractions.append)
    result.predict_inverse(3, progress=fractions.append)
    assert fractions == approx([0, 0.25, 0.5, 0.75] * 2)
