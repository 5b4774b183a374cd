"""Tests of standard errors, intervals and metrics with sigma, sample weights, fixed values and bounds."""

import lmfit
import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize, stats

from gd_core import fit, overfitting
from tests.support.data import load_treated_puromycin, make_regression_data
from tests.support.diagnostics import get_values, list_codes

DECAY = "a*exp(-k*x) + c"


def compute_decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def make_decay_table(seed):
    """Return x, y and sigma of a made-up decay whose rows have unequal noise."""
    rng = np.random.default_rng(seed)
    x, sigma = np.sort(rng.uniform(0, 10, 24)), rng.uniform(0.1, 0.4, 24)
    return x, compute_decay(x, 5, rng.uniform(0.3, 0.6), 0.1) + sigma * rng.normal(size=24), sigma


def get_limits(result):
    return np.array(list(result.confidence_intervals.values()))


@pytest.mark.parametrize("loss", ["half-mse", "mse"])
@pytest.mark.parametrize("feature_count", [1, 3])
def test_sample_weights_match_weighted_least_squares(loss, feature_count):
    x, y = make_regression_data(1, feature_count=feature_count)
    weights, design = np.random.default_rng(1).lognormal(3, 1, len(y)), sm.add_constant(x, prepend=False)
    result, expected = fit(x, y, sample_weight=weights, loss=loss), sm.WLS(y, design, weights).fit()
    predictions = expected.get_prediction(design, weights=weights)
    assert result.covariance == approx(expected.cov_params()) and result.chi_squared is None
    assert get_limits(result) == approx(expected.conf_int(), abs=1e-5)
    assert result.derive("b + 0")[2:] == approx(tuple(expected.conf_int()[-1]), abs=1e-5)
    assert np.transpose(result.confidence_band(x)) == approx(predictions.conf_int(), abs=1e-5)
    assert np.transpose(result.interval(x)) == approx(predictions.conf_int(obs=True), abs=1e-5)
    assert result.errors == approx((np.sqrt(expected.ssr / weights.sum()), expected.rsquared))
    assert result.least_squares.values == approx(expected.params)
    assert result.least_squares.standard_errors == approx(expected.bse)


def test_sigma_gives_absolute_errors_and_normal_quantiles():
    x, y = make_regression_data(2)
    sigma, design = np.random.default_rng(2).uniform(1, 3, len(y)), sm.add_constant(x, prepend=False)
    result, expected = fit(x, y, sigma=sigma), sm.WLS(y, design, sigma**-2).fit(cov_type="fixed scale")
    assert result.covariance == approx(expected.cov_params())
    assert result.least_squares.standard_errors == approx(expected.bse)
    assert get_limits(result) == approx(expected.conf_int(), abs=1e-5)
    assert result.chi_squared == approx((expected.ssr, 38, stats.chi2.sf(expected.ssr, 38)))
    deviation = np.sqrt(sigma**2 + np.diag(design @ expected.cov_params() @ design.T))
    assert result.interval(x)[1] - result.predict(x) == approx(stats.norm.ppf(0.975) * deviation)
    assert result.chance_below(x, 1) == approx(stats.norm.cdf(1, result.predict(x), deviation), abs=1e-7)


def test_two_rows_with_sigma_have_errors_but_no_chi_squared():
    result = fit([0, 2], [1, 5], sigma=[0.3, 0.4])
    assert result.standard_errors == approx({"w": 0.25, "b": 0.3}) and result.chi_squared is None


@pytest.mark.parametrize(("factor", "is_reported"), [(0.2, True), (1, False), (5, True)])
def test_sigma_that_contradicts_the_residuals_is_reported(factor, is_reported):
    x, noise = np.arange(30), np.random.default_rng(0).normal(size=30)
    assert ("chi-squared-mismatch" in list_codes(fit(x, x + noise, sigma=factor))) == is_reported


def test_sigma_is_propagated_to_a_logarithm():
    x, y, _ = make_decay_table(0)
    result = fit(x, y + 2, formula="log10(y) = a*x + b", sigma=0.3)
    expected = fit(x, np.log10(y + 2), sigma=0.3 / (y + 2) / np.log(10))
    assert result.covariance == approx(expected.covariance) and result.chi_squared == approx(
        expected.chi_squared
    )


def test_weighted_logistic_model_matches_glm():
    x, y = make_regression_data(3, row_count=60)
    y, weights = y > np.median(y), np.random.default_rng(3).integers(1, 5, 60)
    result = fit(x, y, model="logistic", sample_weight=weights)
    expected = sm.GLM(y, sm.add_constant(x, prepend=False), sm.families.Binomial(), var_weights=weights).fit()
    assert result.covariance == approx(expected.cov_params(), rel=1e-4)
    assert get_limits(result) == approx(expected.conf_int(), abs=1e-4)
    assert result.derive("w + 0")[2:] == approx(tuple(expected.conf_int()[0]), abs=1e-4)
    repeated = fit(np.repeat(x, weights, axis=0), np.repeat(y, weights), model="logistic")
    assert result.accuracy == approx(repeated.accuracy) and (result.confusion == repeated.confusion).all()


@pytest.mark.parametrize("seed", range(2))
def test_nonlinear_fit_with_sigma_matches_curve_fit(seed):
    x, y, sigma = make_decay_table(seed)
    result = fit(x, y, formula=DECAY, sigma=sigma)
    _, covariance = optimize.curve_fit(compute_decay, x, y, result.weights, sigma, absolute_sigma=True)
    assert result.covariance == approx(covariance, rel=1e-3)
    for limit in result.confidence_intervals["k"]:
        constrained = fit(np.exp(-limit * x), y, sigma=sigma)
        assert constrained.chi_squared.value - result.chi_squared.value == approx(
            stats.chi2.ppf(0.95, 1), rel=1e-4
        )


@pytest.mark.parametrize(("seed", "fixed"), [(0, {}), (1, {}), (2, {"c": 0.1})])
def test_profile_intervals_match_lmfit(seed, fixed):
    x, y, sigma = make_decay_table(seed)
    result, model = fit(x, y, formula=DECAY, sample_weight=sigma**-2, fixed=fixed), lmfit.Model(compute_decay)
    parameters = model.make_params(
        **{name: {"value": value, "vary": name not in fixed} for name, value in result.parameters.items()}
    )
    expected = model.fit(y, parameters, x=x, weights=1 / sigma)
    for name, ((_, low), _, (_, high)) in expected.conf_interval(sigmas=[0.95]).items():
        error = expected.params[name].stderr
        assert result.standard_errors[name] == approx(error, rel=1e-3)
        assert result.confidence_intervals[name] == approx((low, high), abs=5e-3 * error)


def test_puromycin_with_v_fixed_or_bounded_matches_reference_values(reference):
    x, y = load_treated_puromycin(reference)
    fixed, bounded = (
        fit(x, y, formula="V*x/(K + x)", **options)
        for options in ({"fixed": {"V": 200}}, {"bounds": {"V": (None, 200)}})
    )
    for result in (fixed, bounded):
        assert result.estimates["K"][:2] == approx((0.0527999, 0.0052645), rel=2e-5)
        assert result.estimates["V"][:2] == (200, None)
    assert fixed.fixed == {"V": 200} and fixed.confidence_intervals["V"] is None
    assert fixed.covariance == approx(np.diag([0, 0.0052645**2]), rel=1e-4) and "fixed" in fixed.summary()
    assert get_values(bounded, "active-bound") == {"name": "V", "side": "upper", "bound": 200}
    assert np.isnan(bounded.covariance[0]).all() and bounded.derive("V/K").standard_error is None
    assert bounded.confidence_intervals["V"][0] < 200 == bounded.confidence_intervals["V"][1]


@pytest.mark.parametrize("constraint", [{"fixed": {"b": 20}}, {"bounds": {"b": (20, None)}}])
def test_constrained_intercept_costs_no_degree_of_freedom(constraint):
    x, y = make_regression_data(5)
    result, expected = fit(x, y, **constraint), sm.OLS(y - 20, x).fit()
    assert result.standard_errors == {"w": approx(expected.bse[0]), "b": None}
    assert np.transpose(result.interval(x)) - 20 == approx(
        expected.get_prediction(x).conf_int(obs=True), abs=1e-4
    )
    assert result.equation.endswith("+ 20")


@pytest.mark.parametrize("formula", [DECAY, "a*exp(-0.4*x) + k*x + c"])
@pytest.mark.parametrize("offset", [-0.5, 1])
def test_profile_keeps_within_the_bounds(formula, offset):
    """The bound on c is `offset` standard errors above its free estimate."""
    x, y, sigma = make_decay_table(3)
    free = fit(x, y, formula=formula, sigma=sigma).estimates["c"]
    bound = free.value + offset * free.standard_error
    options = {"formula": formula, "sigma": sigma, "bounds": {"c": (bound, None)}}
    result = fit(x, y, **options)
    assert result.active_bounds == ({"c": "lower"} if offset > 0 else {})
    assert result.confidence_intervals["c"][0] == bound
    limits = [
        ("c", result.confidence_intervals["c"][1]),
        *(("k", k) for k in result.confidence_intervals["k"]),
    ]
    for name, limit in limits:
        increase = fit(x, y, fixed={name: limit}, **options).chi_squared.value - result.chi_squared.value
        assert increase == approx(stats.chi2.ppf(0.95, 1), rel=1e-3)


def test_fit_with_every_parameter_at_a_bound_has_intervals():
    x, y = make_regression_data(5)
    result = fit(x, y, bounds={"w": (50, None), "b": (200, None)})
    assert result.active_bounds == {"w": "lower", "b": "lower"}
    assert (
        np.ravel(result.confidence_band([1])) == approx([250, 250]) and "at lower bound" in result.summary()
    )


def test_weights_that_explain_the_noise_leave_no_residual_pattern():
    x = np.linspace(1, 30, 200)
    y = 3 * x + 0.3 * x * np.random.default_rng(0).normal(size=len(x))
    assert "growing-noise" in list_codes(fit(x, y)) and not fit(x, y, sample_weight=x**-2).cautions
    assert np.array(fit(x, y, sample_weight=2).interval(x)) == approx(
        np.array(fit(x, y).interval(x)), abs=1e-4
    )


def test_inverse_prediction_interpolates_sigma():
    x = np.linspace(1, 10, 10)
    result = fit(x, 2 * x + 0.01 * x * np.random.default_rng(0).normal(size=10), sigma=0.01 * x)
    inverse = result.predict_inverse(9)
    assert inverse.standard_error == approx(
        result.predict_inverse(9, sigma=0.01 * inverse.value).standard_error
    )


def test_held_out_scores_use_the_weights():
    x, y = make_regression_data(6, row_count=30)
    weights, folds = np.random.default_rng(6).lognormal(0, 1, 30), overfitting.assign_folds(30, 0)
    errors = np.empty(30)
    for is_held_out in (folds == fold for fold in range(5)):
        line = np.polyfit(x[~is_held_out, 0], y[~is_held_out], 1, w=np.sqrt(weights[~is_held_out]))
        errors[is_held_out] = np.polyval(line, x[is_held_out, 0]) - y[is_held_out]
    result = fit(x, y, sample_weight=weights)
    assert overfitting.compute_holdout_score(result).rmse == approx(
        np.average(errors**2, weights=weights) ** 0.5
    )
    expected = np.average(errors[folds == 0] ** 2, weights=weights[folds == 0]) / 2
    assert overfitting.by_step(result).held_out[-1] == approx(expected, rel=1e-4)
