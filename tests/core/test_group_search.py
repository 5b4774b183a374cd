"""`fit_groups` finds the lowest minimum in groups whose loss has several, compared with scipy from the true values."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from gd_core import fit, fit_groups

PEAK = "a*exp(-((x - m)/s)^2) + c"


def compute_peak(x, a, m, s, c):
    return a * np.exp(-(((x - m) / s) ** 2)) + c


def compute_peak_on_trend(x, a, m, s, b):
    return a / (1 + ((x - m) / s) ** 2) + b * x


def fit_rows_as_groups(x, y, **keywords):
    return fit_groups(x.ravel(), y.ravel(), np.repeat(range(len(x)), x.shape[1]), **keywords)


@pytest.mark.parametrize(
    ("formula", "compute_curve", "row_count", "noise_std", "loss"),
    [
        pytest.param(PEAK, compute_peak, 10, 0.1, None, id="few rows"),
        pytest.param(PEAK, compute_peak, 30, 0.6, None, id="noise"),
        pytest.param("a/(1 + ((x - m)/s)^2) + b*x", compute_peak_on_trend, 30, 0.4, None, id="trend"),
        pytest.param(PEAK, compute_peak, 20, 0.15, "cauchy", id="outliers"),
    ],
)
def test_no_group_ends_above_a_descent_from_its_true_peak(formula, compute_curve, row_count, noise_std, loss):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, row_count) + rng.uniform(-0.2, 0.2, (100, row_count))
    truth = rng.uniform([1, 1, 0.2, -1], [4, 9, 1, 1], (len(x), 4))
    y = compute_curve(x, *truth.T[:, :, None]) + rng.normal(0, noise_std, x.shape)
    if loss:
        y[range(len(y)), rng.integers(row_count, size=len(y))] += rng.normal(0, 4, len(y))
    result = fit_rows_as_groups(x, y, formula=formula, loss=loss, loss_scale=loss and 0.3)
    for group, start in enumerate(truth):
        residuals = result.predict(x[group], group) - y[group]
        cost = np.sum(0.3**2 * np.log1p((residuals / 0.3) ** 2) if loss else residuals**2) / 2
        expected = least_squares(
            lambda theta, group=group: compute_curve(x[group], *theta) - y[group],
            start, loss=loss or "linear", f_scale=0.3, max_nfev=10,
        )  # fmt: skip
        assert cost <= 1.01 * expected.cost, group


def test_weak_peak_in_a_large_group_is_that_of_fit():
    rng, x = np.random.default_rng(0), np.tile(np.linspace(0, 10, 1200), (9, 1))
    y = compute_peak(x, 5, np.linspace(2, 8, 9)[:, None], 1, 0)
    y[0] = compute_peak(x[0], 1, 6.1, 0.02, 0)
    y += rng.normal(0, 0.15, x.shape)
    expected = fit(x[0], y[0], formula=PEAK).parameters
    assert expected["m"] == pytest.approx(6.1, abs=0.01)
    assert fit_rows_as_groups(x, y, formula=PEAK).parameters[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", [1, 2])
def test_slow_approach_to_a_minimum_is_not_mistaken_for_drift(seed):
    """These decays are nearly straight, so their losses have long and almost flat valleys."""
    rng, x = np.random.default_rng(seed), np.tile(np.linspace(0, 8, 12), (100, 1))
    y = 3 * np.exp(-0.25 * np.sqrt(x)) + rng.normal(0, 0.01, x.shape)
    x[0] -= 1  # where the formula is undefined, which gives the other groups poor candidates
    result = fit_rows_as_groups(x, y, formula="a*exp(-k*sqrt(x)) + c", seed=seed)
    assert list(result.messages) == [0]


@pytest.mark.parametrize("shared", ["a", "b"])
def test_shared_amplitude_may_belong_to_either_of_two_equivalent_terms(shared):
    rng = np.random.default_rng(0)
    x = np.tile(np.linspace(0, 10, 40), (10, 1))
    slow_rates, fast_amplitudes, fast_rates = rng.uniform([0.1, 2, 1.5], [0.3, 9, 4], (len(x), 3)).T[
        :, :, None
    ]
    noise = rng.normal(0, 0.02, x.shape)
    y = 3 * np.exp(-slow_rates * x) + fast_amplitudes * np.exp(-fast_rates * x) + noise
    result = fit_rows_as_groups(x, y, formula="a*exp(-k*x) + b*exp(-q*x)", shared=shared)
    assert result.sum_of_squares < np.sum(noise**2)
    assert result.parameters[0][shared] == pytest.approx(3, abs=0.05)


def test_every_group_converges_with_a_shared_parameter_under_absolute_error():
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(0, 10, (20, 40)))
    centres, widths, offsets = rng.uniform([2, 0.7, -1], [8, 2, 3], (len(x), 3)).T[:, :, None]
    y = compute_peak(x, 4, centres, widths, offsets) + 0.3 * rng.standard_t(3, x.shape)
    result = fit_rows_as_groups(x, y, formula=PEAK, shared="a", loss="absolute")
    assert set(result.status.values()) == {"converged"}
    assert result.parameters[0]["a"] == pytest.approx(4, abs=0.15)
