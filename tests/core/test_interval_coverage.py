"""Intervals cover the truth in simulation, and new observations when the noise grows with the prediction."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from pytest import approx

from gd_core import fit
from tests.support.coverage import simulate_coverage
from tests.support.data import load_bundled
from tests.support.diagnostics import list_codes


def compute_coverage(x, mean, deviation, table_count, **options):
    """Return the mean probability that the interval at the first and at the last row holds a new observation."""
    coverages, ends = [], [0, -1]
    for seed in range(table_count):
        result = fit(x, np.random.default_rng(seed).normal(mean, deviation), starts=2, **options)
        low, high = scipy.stats.norm.cdf(result.interval(x[ends]), mean[ends], deviation[ends])
        coverages.append(high - low)
    return np.mean(coverages, axis=0)


@pytest.mark.slow
def test_an_exponential_with_proportional_noise_is_covered_at_both_ends():
    x = np.arange(20.0)
    mean = np.exp(0.15 * x)
    assert compute_coverage(x, mean, 0.05 * mean, 60, formula="a*exp(k*x)").min() >= 0.88


def test_a_line_with_proportional_noise_is_covered_at_both_ends():
    x = np.arange(1.0, 31)
    assert compute_coverage(x, 2 * x, 0.1 * x, 100).min() >= 0.88


def test_a_line_with_constant_noise_keeps_its_coverage():
    x = np.arange(1.0, 21)
    assert compute_coverage(x, 2 * x, np.ones(20), 200) == approx([0.95, 0.95], abs=0.012)


def test_one_outlier_is_not_taken_for_growing_noise():
    assert "growing-noise" not in list_codes(fit(*load_bundled("one_outlier")))


@pytest.mark.parametrize("row_count", [400, 5000])
def test_estimates_stay_those_of_least_squares_while_intervals_follow_the_noise(row_count):
    x = np.linspace(1, 30, row_count)
    y = np.random.default_rng(1).normal(3 * x, 0.15 * x)
    result, reference = fit(x, y), sm.OLS(y, np.column_stack([x, np.ones(row_count)])).fit()
    assert list(result.parameters.values()) == approx(reference.params)
    assert list(result.standard_errors.values()) == approx(reference.bse)
    low, high = result.interval([5, 30])
    assert (high - low) / 2 == approx(1.96 * 0.15 * np.array([5, 30]), rel=0.15)
    assert result.chance_below(30, level=high[1]) == approx(0.975)
    assert "growing-noise" in list_codes(result)


def test_parameters_band_derived_quantity_and_inverse_are_covered():
    coverage = simulate_coverage(
        "w*x + b", {"w": 2.0, "b": 1.0}, "-b/w", np.linspace(1, 10, 6), lambda x: 0.1 + 0.05 * x,
        table_count=256, weighting="sample_weight", is_line=True,
    )  # fmt: skip
    assert coverage == approx(dict.fromkeys(["w", "b", "band", "derived", "inverse"], 0.95), abs=0.02)


@pytest.mark.parametrize(("relative_noise", "constant_noise"), [(0.1, 0), (0, 3)])
def test_intervals_follow_the_noise_in_a_model_of_many_categories(relative_noise, constant_noise):
    rng = np.random.default_rng(0)
    codes = (80 * rng.random((3, 2000)) ** 2).astype(int)
    mean = sum(rng.lognormal(2.5, 0.9, 80)[column] for column in codes)
    deviation = relative_noise * mean + constant_noise
    x = {name: name + column.astype(str) for name, column in zip("abc", codes, strict=True)}
    result = fit(x, rng.normal(mean, deviation))
    assert len(result.parameters) > 200
    assert ("growing-noise" in list_codes(result)) == bool(relative_noise)
    low, high = scipy.stats.norm.cdf(result.interval(x), mean, deviation)
    by_mean = (high - low)[mean.argsort()]
    assert [by_mean[:200].mean(), by_mean[-200:].mean()] == approx([0.95, 0.95], abs=0.03)
