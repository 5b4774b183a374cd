"""The fast paths for large tables, many parameters and Python functions give the reference answers."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import curve_fit, rosen

from gd_core import fit, minimize
from gd_core.dataset import Dataset
from gd_core.numerics.binning import bin_rows
from gd_core.numerics.factorization import compute_spectral_norm
from gd_core.solver.nonsmooth_models import find_nonsmooth_points

PEAK = "a*exp(-((x - m)/s)^2) + c"


@pytest.mark.parametrize("is_weighted", [False, True])
def test_bins_give_any_line_the_squared_error_of_all_rows(is_weighted):
    rng = np.random.default_rng(0)
    x, weights = 1e6 + rng.uniform(0, 50, 5000), rng.uniform(0, 3, 5000) if is_weighted else None
    y = np.sqrt(x - 1e6) + rng.normal(0, 1, 5000)
    bins = bin_rows(Dataset.from_arrays(x, y).with_weights(weights))
    rows = bins.dataset
    binned = np.average((0.3 * (rows.x[:, 0] - 1e6) - rows.y) ** 2, weights=rows.row_weights)
    assert binned + bins.residual_variance == approx(np.average((0.3 * (x - 1e6) - y) ** 2, weights=weights))


def test_weighted_curve_on_skewed_inputs_matches_curve_fit():
    rng = np.random.default_rng(1)
    x, sigma = rng.lognormal(0, 1.5, 30_000), rng.uniform(0.5, 3, 30_000)
    y = 80 * x / (2 + x) + rng.normal(0, sigma)
    result = fit(x, y, formula="V*x/(K + x)", sigma=sigma)
    expected, _ = curve_fit(lambda x, top, half: top * x / (half + x), x, y, (80, 2), sigma, xtol=1e-14)
    assert result.problem.bins and result.status == "converged" and result.best.values == approx(expected)


def test_peak_narrower_than_a_bin_beats_a_broad_bump():
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(0, 100, 40_000))
    y = (
        0.6 * np.exp(-(((x - 30) / 10) ** 2))
        + 25 * np.exp(-(((x - 71) / 0.02) ** 2))
        + rng.normal(0, 1, len(x))
    )
    assert fit(x, y, formula=PEAK).parameters["m"] == approx(71, abs=0.005)


def test_many_categories_match_statsmodels():
    rng = np.random.default_rng(3)
    codes = rng.integers(40, size=(900, 3))
    y = rng.normal(size=(40, 3))[codes, range(3)].sum(axis=1) + rng.normal(500, 1, 900)
    result = fit(np.char.mod("c%02d", codes).astype(object), y)
    design = np.c_[*(codes[:, [column]] == np.arange(1, 40) for column in range(3)), np.ones(900)]
    expected = sm.OLS(y, design).fit()
    assert result.status == "converged" and result.best.values == approx(expected.params, rel=1e-9)
    assert list(result.standard_errors.values()) == approx(expected.bse, rel=1e-9)


@pytest.mark.parametrize("matrix", [np.eye(100), np.random.default_rng(4).normal(size=(150, 100))])
def test_spectral_norm_of_a_large_matrix_is_close_to_the_exact_one(matrix):
    assert compute_spectral_norm(matrix) == approx(np.linalg.norm(matrix, 2), rel=1e-3)


def test_network_converges_on_a_noisy_exponential():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 300)
    assert fit(x, np.exp(x) / 20 + rng.normal(0, 0.2, 300), model="network", starts=2).status == "converged"


def test_python_function_with_a_start_takes_few_evaluations():
    points = []
    result = minimize(lambda point: points.append(point) or rosen(point), start=[-1.2, 1] * 4)
    assert result.status == "converged" and result.weights == approx(np.ones(8), abs=1e-8)
    assert len(points) < 2500 and len({point.tobytes() for point in points}) == len(points)


def test_python_function_may_modify_its_argument():
    def compute_value(point):
        point -= [1, 2]
        return point @ point

    result = minimize(compute_value, start=[4, 4])
    assert result.status == "converged" and result.weights == approx([1, 2])


@pytest.mark.parametrize("offset", [0, 1e-7, 4e-6])
@pytest.mark.parametrize("slope", [0, 1e-3, 1])
def test_kink_of_a_python_function_is_detected_from_nearby(slope, offset):
    problem = minimize(
        lambda x, y: (x - 1) ** 2 + y**2 + slope * abs(x + y - 1), start=[1, 0], steps=1
    ).problem
    point = np.array([[1 + offset], [0]])
    assert find_nonsmooth_points(problem, point, 1e-6)[0] == (slope > 0)


def test_step_function_converges():
    x = np.arange(30.0)
    y = 5 * (x > 11) + np.random.default_rng(0).normal(0, 0.2, 30)
    result = fit(x, y, formula="where(x < k, a, b)")
    assert result.status == "converged" and 11 < result.parameters["k"] <= 12
    assert [result.parameters[name] for name in "ab"] == approx([y[:12].mean(), y[12:].mean()])
