"""Tests of large datasets, which are fitted on a subsample first, against references that use every row."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from pytest import approx

from gd_app.figures.fits import FitPlot
from gd_app.formatting.units import Quantity
from gd_app.tables import Column
from gd_core import fit, shapes
from gd_core.numerics.moments import CHUNK_ROWS, Moments
from gd_core.solver.defaults import LARGE_ROW_COUNT
from gd_core.solver.initialization.adaptive_sampling import find_misfit_rows

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("rows", [10_000, LARGE_ROW_COUNT])
def test_logistic_with_rare_indicator_matches_statsmodels(rows):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(3, 2, (rows, 2)), np.arange(rows) % (rows // 40) == 0]
    y = x @ [0.5, -0.8, 1] > rng.logistic(size=rows)
    result, reference = fit(x, y, model="logistic"), sm.Logit(y, np.c_[x, np.ones(rows)]).fit(disp=0)
    assert result.status == "converged" and result.valleys[0].starts == 8
    assert result.best.values == approx(reference.params, rel=1e-5)
    assert list(result.standard_errors.values()) == approx(reference.bse, rel=1e-5)
    assert result.loss == approx(-reference.llf / rows, rel=1e-12)


def test_s_curve_matches_scipy():
    def evaluate_curve(x, a, m, s, c):
        return a / (1 + np.exp(-(x - m) / s)) + c

    rng = np.random.default_rng(1)
    x = rng.uniform(0, 100, LARGE_ROW_COUNT)
    y = evaluate_curve(x, 40, 55, 8, 3) + rng.normal(0, 4, len(x))
    result = fit(x, y, formula="a/(1 + exp(-(x - m)/s)) + c")
    assert result.status == "converged" and len(result.best.losses) == result.best.path.shape[0]
    assert result.weights == approx(
        scipy.optimize.curve_fit(evaluate_curve, x, y, [35, 50, 10, 0])[0], rel=1e-5
    )


def test_fit_without_minimum_reports_full_data_loss():
    x = np.linspace(0, 10, LARGE_ROW_COUNT)
    result = fit(x, np.exp(x / 5), model="neuron", starts=2)  # tanh is exponential only asymptotically
    assert result.status != "diverged" and result.errors.r_squared > 0.9999
    assert result.loss == approx(np.mean((result.predict(x) - np.exp(x / 5)) ** 2) / 2, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_formula_domain_accounts_for_unsampled_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 20_000)
    y = 2 * np.log(x + 1e-4) + 1 + rng.normal(0, 0.3, len(x))
    result = fit(x, y, formula="a*log(x + c) + b")

    def evaluate_curve(x, a, log_gap, b):  # reparameterized to keep scipy in the domain
        return a * np.log(x - x.min() + np.exp(log_gap)) + b

    a, log_gap, b = scipy.optimize.curve_fit(evaluate_curve, x, y, [2, -7, 1])[0]
    assert result.status == "converged"
    assert result.weights == approx([a, np.exp(log_gap) - x.min(), b], rel=1e-3)


@pytest.mark.parametrize("alike", [1, 1e-2, 1e-7])
def test_moments_keep_precision_for_nearly_collinear_columns(alike):
    rng = np.random.default_rng(2)
    first, other, y = rng.normal(size=(3, 3 * CHUNK_ROWS))
    moments = Moments.from_arrays(np.c_[first, first + alike * other], y)
    assert np.linalg.norm(moments.covariance_root @ [-1, 1, 0]) == approx(
        alike * other.std(), rel=1e-7, abs=0
    )


@pytest.mark.parametrize(
    ("rows", "width", "seed"), [(3000, 0.02, 0), (50_000, 0.005, 2), (300_000, 0.002, 1)]
)
def test_narrow_peak_matches_scipy(rows, width, seed):
    def evaluate_curve(x, a, m, s, b):
        return a * np.exp(-((x - m) ** 2) / s**2) + b

    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    y = evaluate_curve(x, 5, 7, width, 1) + rng.normal(0, 0.3, rows)
    result = fit(x, y, formula="a*exp(-(x - m)^2/s^2) + b")
    assert result.status == "converged" and not result.cautions
    assert np.abs(result.weights) == approx(
        scipy.optimize.curve_fit(evaluate_curve, x, y, [5, 7, width, 1])[0], rel=1e-4
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
def test_narrow_peak_is_found_with_linear_and_geometric_spacing(spacing, seed):
    def evaluate_curve(x, a, m, s, c):
        return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c

    rng, x = np.random.default_rng(seed), spacing(1, 1000, 20_000)
    row = rng.integers(1000, 10_000)
    true_values = [2, x[row], 2 * (x[row + 1] - x[row]), 2]
    y = evaluate_curve(x, *true_values) + rng.normal(0, 0.3, len(x))
    result = fit(x, y, formula="a*exp(-(x - m)^2/(2*s^2)) + c")
    assert result.weights == approx(scipy.optimize.curve_fit(evaluate_curve, x, y, true_values)[0], rel=1e-3)


def test_two_peaks_missed_by_subsample_are_found():
    def evaluate_curve(x, c, a, m, s, b, n, t):
        return c + a * np.exp(-(((x - m) / s) ** 2)) + b * np.exp(-(((x - n) / t) ** 2))

    rng = np.random.default_rng(5)
    x, true_values = rng.uniform(0, 100, 60_000), [2, 10, 31, 0.01, -6, 77, 0.015]
    y = evaluate_curve(x, *true_values) + rng.normal(0, 0.5, len(x))
    result = fit(x, y, formula="c + a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)")
    assert result.predict(x) == approx(
        evaluate_curve(x, *scipy.optimize.curve_fit(evaluate_curve, x, y, true_values)[0]), abs=1e-4
    )


def test_2d_peak_missed_by_subsample_is_found():
    def evaluate_curve(x, c, a, m, k, s):
        return c + a * np.exp(-((x[:, 0] - m) ** 2 + (x[:, 1] - k) ** 2) / s**2)

    rng = np.random.default_rng(6)
    x, true_values = rng.uniform(0, 10, (100_000, 2)), [1, 8, 3, 7, 0.06]
    y = evaluate_curve(x, *true_values) + rng.normal(0, 1, len(x))
    result = fit(x, y, formula="c + a*exp(-((x1 - m)^2 + (x2 - k)^2)/s^2)")
    expected = scipy.optimize.curve_fit(evaluate_curve, x, y, true_values, ftol=1e-15, xtol=1e-15)[0]
    assert np.abs(result.weights) == approx(expected, rel=1e-5)


def test_peak_with_only_its_tail_sampled_is_found():
    rng = np.random.default_rng(1_000_006)
    x, center = rng.uniform(0, 100, 1_000_000), rng.uniform(10, 50)
    y = 2 + 50 * np.exp(-(((x - center) / 0.005) ** 2)) + rng.normal(0, 0.5, len(x))
    result = fit(x, y, formula="c + a*exp(-((x - m)/s)^2)")
    assert result.weights == approx([2, 50, center, 0.005], rel=0.01)


def test_residual_scan_ignores_noise_and_single_outlier():
    rng = np.random.default_rng(7)
    x, errors = rng.uniform(0, 10, (100_000, 1)), rng.normal(size=100_000)
    errors[0] = 40
    assert find_misfit_rows(x, errors) is None
    errors[np.abs(x[:, 0] - 4) < 0.001] += 5
    assert x[find_misfit_rows(x, errors), 0] == approx(4, abs=0.01)


def make_narrow_peak_data(row_count=200_000):
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 50, row_count)
    return x, 5 + 9 * np.exp(-(((x - 31) / 0.02) ** 2)) + rng.normal(0, 0.3, row_count)


def test_a_narrow_peak_ranks_first():
    best = shapes.rank_shapes(*make_narrow_peak_data())[0]
    assert (best.name, best.rmse) == ("peak", approx(0.3, rel=0.02))


def test_narrow_peak_is_plotted_at_full_height():
    result = fit(*make_narrow_peak_data(), formula="a*exp(-(x - m)^2/s^2) + b")
    plot = FitPlot(result.problem, [Quantity(Column("x"))], Quantity(Column("y")))
    assert result.predict(plot.build_input_grid(400)).max() == approx(14, abs=0.2) and plot.y.max() > 13.5
