"""Profile intervals where x is far from 0, as years are."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from gd_core import fit

YEARS = np.arange(1990.0, 2020)


def make_growth(rate, noise):
    return np.exp(rate * (YEARS - 1990)) + 3 + np.random.default_rng(0).normal(0, noise, len(YEARS))


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_in_years_match_those_of_the_centred_formula(sign):
    y = sign * make_growth(0.08, 0.8)
    result = fit(YEARS, y, formula="a*exp(r*x) + c")
    centred = fit(YEARS - 2005, y, formula="a*exp(r*x) + c")
    intervals = result.confidence_intervals
    for name in "rc":
        assert intervals[name] == approx(centred.confidence_intervals[name], rel=1e-4)
    expected = centred.derive("log(abs(a)) - 2005*r")
    assert sorted(np.log(np.abs(intervals["a"]))) == approx([expected.low, expected.high], rel=1e-4)
    assert pickle.loads(pickle.dumps(result)).confidence_intervals == intervals


def test_logarithm_of_amplitude_is_open_if_the_rate_may_be_zero():
    x = np.arange(20.0)
    y = 3 + 0.5 * x + 0.004 * x**2 + np.random.default_rng(1).normal(size=len(x))
    centred = fit(x, y, formula="a*exp(r*x) + c")
    assert centred.derive("r").low < 0
    estimate = fit(x + 2000, y, formula="a*exp(r*x) + c").derive("log(a)")
    assert estimate.high == np.inf
    assert estimate.low == approx(centred.derive("log(a) - 2000*r").low, rel=1e-4)


def test_overflow_is_not_a_limit_of_the_rate():
    x = np.arange(20.0)
    y = 4 * np.exp(0.25 * (x - 19)) + np.random.default_rng(4).normal(size=40)[20:]
    low, high = fit(x, y, formula="a*exp(r*x) + c").confidence_intervals["r"]
    assert 2019 * high > np.log(np.finfo(float).max)
    result = fit(x + 2000, y, formula="a*exp(r*x) + c")
    assert result.derive("r")[2:] == (approx(low, rel=1e-3), np.inf)


def test_amplitude_limits_match_a_grid_profile_when_it_is_uncertain_by_a_small_factor():
    for seed in range(3):
        y = 40 * np.exp(-0.01 * (YEARS - 1990)) + np.random.default_rng(seed).normal(0, 1.5, len(YEARS))
        result = fit(YEARS, y, formula="a*exp(r*x)")
        # For each rate the model is linear in a, so the confidence region has a closed form.
        basis = np.exp(result.parameters["r"] * np.linspace(0.5, 1.5, 20_001)[:, None] * YEARS)
        norms = (basis**2).sum(axis=1)
        amplitudes, dof = basis @ y / norms, len(y) - 2
        sums = y @ y - amplitudes**2 * norms
        margins = sums.min() * (1 + stats.t.ppf(0.975, dof) ** 2 / dof) - sums
        inside = amplitudes[margins > 0]
        assert result.confidence_intervals["a"] == approx((inside.min(), inside.max()), rel=0.01)


def test_amplitude_whose_variance_underflows_has_its_interval():
    y = make_growth(0.22, 5)
    result = fit(YEARS, y, formula="a*exp(r*x) + c")
    assert result.standard_errors["a"] ** 2 == 0
    expected = fit(YEARS - 2005, y, formula="a*exp(r*x) + c").derive("log(a) - 2005*r")
    assert np.log(result.confidence_intervals["a"]) == approx([expected.low, expected.high], rel=1e-4)


@pytest.mark.parametrize("origin", [0, 2000])
def test_intervals_include_the_branch_on_which_the_rate_has_the_other_sign(origin):
    x = np.arange(20.0)
    y = 3 + 0.5 * x + 0.004 * x**2 + np.random.default_rng(1).normal(size=len(x))
    result = fit(x + origin, y, formula="a*exp(r*x) + c")
    threshold = ((result.predict(x + origin) - y) ** 2).sum() * (1 + stats.t.ppf(0.975, 17) ** 2 / 17)
    # Just below r = 0, a hugely negative a and a hugely positive c fit within the threshold.
    (a, c), (sum_of_squares,), *_ = np.polyfit(np.exp(-1e-6 * (x + origin)), y, 1, full=True)
    assert a < -1e5 and c > 1e5 and sum_of_squares < threshold and result.parameters["r"] > 0
    intervals = result.confidence_intervals
    assert intervals["a"] == intervals["c"] == (-np.inf, np.inf)
    assert result.derive("2*c")[2:] == (-np.inf, np.inf)
    assert 0 <= result.derive("log(2)/r").low < result.derive("log(2)/r").value
