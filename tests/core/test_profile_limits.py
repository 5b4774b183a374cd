"""Profile-likelihood limits against brute-force profiles, and the progress that their computation reports."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

from gd_core import fit, fit_groups
from gd_core.lowlevel import forward_progress

S_CURVE = "a*sigmoid((x - m)/s) + c"


def make_truncated_s_curve():
    """Return x and y of an S-curve whose upper plateau lies beyond the data."""
    rng = np.random.default_rng(1)
    x = np.linspace(0, 10, 16)
    return x, 3 * special.expit((x - 9.5) / 1.5) + 1 + rng.normal(0, 0.1, len(x))


def compute_statistic(result, x, y, sum_of_squares):
    """Return the profile statistic for `sum_of_squares`, as a fraction of the critical value of `result`."""
    increase = max(sum_of_squares - ((result.predict(x) - y) ** 2).sum(), 0)
    return np.sqrt(increase) / result.uncertainty.noise_std / result.uncertainty.critical_value


@pytest.mark.parametrize(("input_count", "seed"), [(2, 0), (6, 1), (12, 2), (60, 3)])
def test_limits_of_bounded_weights_match_bounded_least_squares(input_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, input_count)) + 2 * rng.normal(size=(100, 1)) + 1000
    y = x @ rng.normal(0.1, 0.3, input_count) + rng.normal(size=100)
    result = fit(x, y, bounds=dict.fromkeys(list(fit(x, y).parameters)[:-1], (0, 0.4)))
    assert result.active_bounds
    centred_x, centred_y = x - x.mean(axis=0), y - y.mean()
    for index, limits in enumerate(list(result.confidence_intervals.values())[: min(input_count, 8)]):
        for limit in limits:
            others, target = np.delete(centred_x, index, axis=1), centred_y - limit * centred_x[:, index]
            cost = optimize.lsq_linear(others, target, (0, 0.4), method="bvls", tol=1e-14).cost
            statistic = compute_statistic(result, x, y, 2 * cost)
            assert statistic <= 1 if limit in (0, 0.4) else statistic == approx(1, abs=1e-6)


def test_distant_bounds_do_not_change_the_intervals():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    expected = fit(x, y).confidence_intervals
    result = fit(x, y, bounds=dict.fromkeys(expected, (-10, 10)))
    assert result.confidence_intervals == {name: approx(pair, abs=1e-5) for name, pair in expected.items()}


def test_curved_valley_is_profiled_in_few_minimizations():
    x, y = make_truncated_s_curve()
    result, fractions = fit(x, y, formula=S_CURVE), []
    with forward_progress(fractions.append):
        intervals = result.confidence_intervals
    assert intervals["a"][1] == intervals["m"][1] == np.inf
    assert 20 < len(fractions) < 100  # one for each minimization
    assert fractions == sorted(fractions)
    assert 0.5 < fractions[-1] <= 1

    def compute_sum_of_squares(midpoint, width):
        """Return the lowest sum of squares over a and c."""
        curve = special.expit((x - midpoint) / width)
        return np.linalg.lstsq(np.column_stack([curve / curve.max(), np.ones(len(x))]), y)[1][0]

    for width in intervals["s"]:
        lowest = min(compute_sum_of_squares(midpoint, width) for midpoint in np.geomspace(5, 100, 400))
        assert compute_statistic(result, x, y, lowest) == approx(1, abs=3e-3)


def test_intervals_by_group_report_progress_across_the_groups():
    x = np.tile(np.arange(1.0, 9), 10)
    y = 3 * np.exp(-0.3 * x) + np.random.default_rng(0).normal(0, 0.05, len(x))
    result, fractions = fit_groups(x, y, np.repeat(range(10), 8), formula="a*exp(-k*x)"), []
    with forward_progress(fractions.append):
        assert len(result.estimates) == 10
    assert fractions == sorted(fractions)
    assert {int(10 * fraction) for fraction in fractions} == set(range(10))


def test_half_life_tends_to_zero_where_the_rate_has_no_upper_limit():
    x, y = [0.5, 2, 3, 4, 5, 6, 7, 8], [6.0, 1.8, 0.7, 1.6, 0.4, 1.3, 1.2, 0.6]
    result = fit(x, y, formula="a*exp(-k*x) + c")
    low, high = result.confidence_intervals["k"]
    half_life = result.derive("log(2)/k")
    assert high == np.inf
    assert (half_life.low, half_life.high) == (0, approx(np.log(2) / low, rel=1e-3))
