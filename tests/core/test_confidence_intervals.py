"""Tests of the covariance, confidence intervals, confidence band and derived quantities of unweighted fits."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize, stats

from gd_core import Estimate, InputError, fit
from gd_core.inference import intervals
from gd_core.numerics.distributions import compute_chi_squared_p_value, compute_f_p_value
from tests.support.data import load_treated_puromycin, make_regression_data

X = np.linspace(0, 10, 24)
NOISE = np.random.default_rng(0).normal(size=len(X))
DECAY = "a*exp(-k*x) + c"


@pytest.fixture(scope="module")
def decay_fit():
    return fit(X, 5 * np.exp(-0.4 * X) + 1 + 0.3 * NOISE, formula=DECAY)


def test_puromycin_intervals_match_reference_values(reference):
    result = fit(*load_treated_puromycin(reference), formula="V*x/(K + x)")
    assert result.confidence_intervals["V"] == approx((197.302, 229.289), rel=1e-5)
    assert result.confidence_intervals["K"] == approx((0.0469203, 0.0861569), rel=1e-5)
    assert result.covariance[0, 1] / np.sqrt(np.diag(result.covariance).prod()) == approx(0.76508, abs=1e-5)
    assert np.ravel(result.confidence_band([0.3])) == approx([175.230 - 8.259, 175.230 + 8.259], abs=2e-3)
    assert result.predict_inverse(150).value == approx(0.153440, rel=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
def test_linear_model_matches_statsmodels(standardize):
    x, y = make_regression_data(4, feature_count=3)
    design, result = sm.add_constant(x, prepend=False), fit(x, y, standardize=standardize)
    expected = sm.OLS(y, design).fit()
    assert result.covariance == approx(expected.cov_params())
    assert np.array(list(result.confidence_intervals.values())) == approx(expected.conf_int(), abs=1e-5)
    assert np.transpose(result.confidence_band(x)) == approx(
        expected.get_prediction(design).conf_int(), abs=1e-5
    )
    first, second, *_ = result.parameters
    contrast, derived = expected.t_test([1, -2, 0, 0]), result.derive(f"`{first}` - 2*`{second}`")
    assert derived == approx((contrast.effect[0], contrast.sd[0, 0], *contrast.conf_int()[0]), abs=1e-5)


def test_covariance_matches_curve_fit(decay_fit):
    _, expected = optimize.curve_fit(
        lambda x, a, k, c: a * np.exp(-k * x) + c, X, decay_fit.problem.y, decay_fit.weights
    )
    assert decay_fit.covariance == approx(expected, rel=1e-4)


@pytest.mark.parametrize("rate", [0.4, 0.1, 0.02])
def test_profile_limits_are_where_the_f_test_becomes_significant(rate):
    """At the smallest rate, the interval of k contains 0, where a and c are infinite."""
    y = 5 * np.exp(-rate * X) + 0.1 * NOISE
    result = fit(X, y, formula=DECAY)

    def compute_sum_of_squares(k):
        return np.linalg.lstsq(np.column_stack([np.exp(-k * X), np.ones(len(X))]), y)[1][0]

    threshold = compute_sum_of_squares(result.parameters["k"]) * (1 + stats.f.ppf(0.95, 1, 21) / 21)
    low, high = result.confidence_intervals["k"]
    assert low < result.parameters["k"] < high
    assert [compute_sum_of_squares(low), compute_sum_of_squares(high)] == approx([threshold] * 2, rel=1e-5)
    assert np.isfinite(result.confidence_intervals["a"]).all() == (low * high > 0)


def test_interval_is_open_where_the_data_give_no_limit():
    result = fit(X, 30 * X / (40 + X) + 0.3 * NOISE, formula="V*x/(K + x)")
    for name in "VK":
        low, high = result.confidence_intervals[name]
        assert 0 < low < result.parameters[name] and high == np.inf
    assert np.isfinite(result.derive("V/K")).all()  # the initial slope is well determined
    assert "to inf" in result.summary()


def test_derived_limits_are_the_transformed_limits_of_the_parameter(decay_fit):
    k, error, low, high = decay_fit.estimates["k"]
    expected = np.log(2) * np.array([1 / k, error / k**2, 1 / high, 1 / low])
    assert decay_fit.derive("half_life = log(2)/k") == approx(tuple(expected), rel=1e-5)


def test_derived_limits_match_a_reparameterized_fit(decay_fit):
    reparameterized = fit(X, decay_fit.problem.y, formula="area*k*exp(-k*x) + c")
    assert decay_fit.derive("a/k") == approx(reparameterized.estimates["area"], rel=1e-4)


def test_product_of_unidentifiable_parameters_has_an_interval():
    result, slope = (fit(X, 2 * X + NOISE, formula=formula) for formula in ("a*b*x", "a*x"))
    assert result.confidence_intervals["a"] == (-np.inf, np.inf) and np.isnan(result.covariance).all()
    assert result.derive("a*b") == approx(slope.estimates["a"], rel=1e-5)
    assert result.derive("a + 2*b")[1:] == (None, -np.inf, np.inf)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-9, 1e12), (1e7, 1e-10)])
def test_intervals_do_not_depend_on_units(decay_fit, x_scale, y_scale):
    result = fit(X * x_scale, decay_fit.problem.y * y_scale, formula=DECAY)
    limits = np.array(list(result.confidence_intervals.values())) / [[y_scale], [1 / x_scale], [y_scale]]
    assert limits == approx(np.array(list(decay_fit.confidence_intervals.values())), rel=1e-4)


def test_exact_fit_has_intervals_of_negligible_width():
    result = fit(X, 5 * np.exp(-0.4 * X) + 1, formula=DECAY)
    assert result.confidence_intervals["k"] == approx((0.4, 0.4))
    assert result.derive("1/k")[2:] == approx((2.5, 2.5))


def test_profile_on_a_sample_matches_the_profile_on_all_rows(monkeypatch):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 8000)
    result = fit(x, 5 * np.exp(-0.15 * x) + 2 * rng.normal(size=len(x)), formula=DECAY)
    copy, sampled = pickle.loads(pickle.dumps(result)), result.estimates["a"]
    monkeypatch.setattr(intervals, "MAX_PROFILE_ROWS", len(x))
    exact = copy.estimates["a"]
    assert exact.high - exact.value > 1.2 * (exact.value - exact.low)  # the linearization does not suffice
    assert sampled != exact and sampled == approx(exact, abs=0.05 * exact.standard_error)


def test_result_can_be_pickled_after_profiling(decay_fit):
    estimates = decay_fit.estimates
    assert pickle.loads(pickle.dumps(decay_fit)).estimates == estimates


def test_robust_fit_has_estimates_without_intervals():
    result = fit(X, 2 * X + NOISE, loss="huber")
    assert result.covariance is result.confidence_intervals is result.confidence_band(X) is None
    assert result.derive("2*w") == Estimate(2 * result.parameters["w"])
    assert result.predict_inverse(10).solutions == (
        Estimate(approx((10 - result.intercept) / result.weights[0])),
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("log(2)/q", "q in .* is not a parameter"),
        ("2*3", "constant"),
        ("log(-k)", "no finite"),
        ("k +", "Syntax error"),
    ],
)
def test_invalid_derived_quantity_raises_input_error(decay_fit, expression, message):
    with pytest.raises(InputError, match=message):
        decay_fit.derive(expression)


@pytest.mark.parametrize("dof", [1, 2, 3, 10, 1001, 100_000])
def test_p_values_match_scipy(dof):
    for ratio in (0, 0.01, 0.5, 1, 1.01, 1.7, 5):
        assert compute_chi_squared_p_value(ratio * dof, dof) == approx(
            stats.chi2.sf(ratio * dof, dof), rel=1e-6, abs=1e-300
        )
        for numerator_dof in (1, 2, 380):
            assert compute_f_p_value(ratio, numerator_dof, dof) == approx(
                stats.f.sf(ratio, numerator_dof, dof), rel=1e-6, abs=1e-300
            )


def test_intercept_beside_duplicate_columns_has_its_interval():
    result = fit(np.column_stack([X, 2 * X]), X + NOISE, start=[0, 0, 0])
    assert result.confidence_intervals["w1"] == (-np.inf, np.inf)
    assert result.estimates["b"] == approx(fit(X, X + NOISE).estimates["b"], abs=1e-5)


def test_bounds_limit_an_unidentifiable_parameter():
    low, high = fit(X, 2 * X + NOISE, formula="a*x").confidence_intervals["a"]
    result = fit(X, 2 * X + NOISE, formula="a*b*x", bounds={"b": (0.1, 10)})
    assert result.estimates["a"][1:] == (None, approx(low / 10, rel=1e-3), approx(high * 10, rel=1e-3))
    assert result.confidence_intervals["b"] == (0.1, 10)


def test_narrow_peak_in_a_large_table_has_the_linearized_interval():
    x = np.linspace(0, 100, 40_000)
    y = 3 * np.exp(-(((x - 40) / 0.02) ** 2)) + 0.02 * np.random.default_rng(0).normal(size=len(x))
    value, error, low, high = fit(x, y, formula="a*exp(-((x - 40)/s)^2)").estimates["s"]
    assert (value - low, high - value) == approx((1.96 * error,) * 2, rel=0.05)


def test_redundant_parameters_have_open_intervals():
    x, y = np.arange(6), [9.1, 5.8, 3.5, 2.3, 1.4, 0.9]
    result = fit(x, y, formula="a*exp(b - k*x)")
    intervals = result.confidence_intervals
    assert (intervals["a"], intervals["b"]) == ((0, np.inf), (-np.inf, np.inf))
    assert intervals["k"] == approx(fit(x, y, formula="a*exp(-k*x)").confidence_intervals["k"], rel=1e-4)


def test_overflow_within_the_formula_is_not_a_limit():
    x = np.linspace(0, 10, 16)
    y = 4 / (1 + np.exp(-3 * (x - 5))) + 0.5 * np.random.default_rng(2).normal(size=len(x))
    assert fit(x, y, formula="a*exp(k*(x - m))/(1 + exp(k*(x - m)))").derive("k").high == np.inf


def test_edge_of_the_domain_is_a_limit():
    x = np.linspace(1, 11, 16)
    y = np.sqrt(x - 0.9) + 0.3 * np.random.default_rng(0).normal(size=len(x))
    assert fit(x, y, formula="a*sqrt(x - m)").confidence_intervals["m"][1] == approx(1)


def test_runaway_rate_is_stalled_and_reports_the_active_bound():
    x = np.linspace(0, 10, 20)
    y = 5 * np.exp(-0.5 * x) + (x == 0) + np.random.default_rng(0).normal(0, 0.1, len(x))
    result = fit(x, y, formula="a*exp(-k*x) + b*exp(-m*x)", bounds={"b": (0, 0.5)})
    assert (result.status, result.active_bounds, result.has_intervals) == ("stalled", {"b": "upper"}, False)
    assert {"active-bound", "diverging-parameters"} <= {item.code for item in result.diagnostics}
