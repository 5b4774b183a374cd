"""Tests of the methods that reduce the number and the cost of passes over the rows of a large dataset."""

from dataclasses import fields

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from pytest import approx

from gd_core import fit
from gd_core.curvature import SecondOrderObjective
from gd_core.losses import Cauchy, Huber, LogLoss
from gd_core.numerics.sampling import sample_rows
from gd_core.solver.defaults import LARGE_ROW_COUNT
from gd_core.solver.row_merging import find_minimum_by_merging


class DoubledCauchy(Cauchy):
    def value(self, prediction, y):
        return 2 * super().value(prediction, y)


@pytest.mark.parametrize("loss", [Cauchy(0.7), LogLoss(), Huber(0.7), DoubledCauchy(0.7)], ids=repr)
@pytest.mark.parametrize("magnitude", [0, 1e-9, 1, 60, 1e12])
def test_loss_sum_matches_the_sum_of_row_losses(loss, magnitude):
    rng = np.random.default_rng(0)
    prediction = magnitude * rng.normal(size=(1013, 3))
    y = (prediction[:, :1] > 0) * 1.0 if loss.target_kind == "binary" else np.zeros((1013, 1))
    for columns in (prediction, np.tile(prediction[:, :1], 3)):  # the second classifies every row correctly
        total, compute_derivatives = loss.sum_rows(columns, y)
        assert total == approx(loss.value(columns, y).sum(axis=0), rel=1e-12, abs=0)
        assert compute_derivatives() == approx(loss.slope(columns, y), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("weight_option", [None, "sample_weight", "sigma"])
def test_fused_objective_matches_the_plain_one(weight_option):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(9001, 2)), rng.normal(size=9001), rng.uniform(0.5, 2, 9001)
    options = {weight_option: weights} if weight_option else {}
    problem = fit(x, y, loss="cauchy", loss_scale=1, penalty=0.2, steps=0, **options).problem
    fused, theta = problem.with_fused_objective().objective, rng.normal(size=(3, 6))
    plain = SecondOrderObjective(**{field.name: getattr(fused, field.name) for field in fields(fused)})
    for points in (
        theta[:, :2],
        theta[:, [5, 1, 1, 0, 2, 3, 4]],
    ):  # the second has cached and repeated points
        assert fused.value(points) == approx(plain.value(points), rel=1e-12)
        assert fused.gradient(points) == approx(plain.gradient(points), rel=1e-10)


def test_both_minima_of_a_large_cauchy_fit_match_scipy():
    rng = np.random.default_rng(1)
    years = rng.uniform(2000, 2020, 20_000)
    y = np.where(rng.random(len(years)) < 0.51, 2, -1.5) * (years - 2010) + rng.normal(0, 0.5, len(years))
    result = fit(years, y, loss="cauchy", loss_scale=1)
    assert len(result.valleys) == 2
    for valley, initial_slope in zip(result.valleys, (2, -1.5), strict=True):
        reference = scipy.optimize.least_squares(
            lambda p: p[0] * (years - 2010) + p[1] - y, [initial_slope, 0], loss="cauchy", ftol=1e-14
        )
        assert valley.weights[0] == approx(reference.x[0], rel=1e-7)
        assert valley.loss == approx(reference.cost / len(y), rel=1e-10)


@pytest.mark.parametrize("weight_option", ["sample_weight", "sigma"])
def test_merged_rows_give_the_least_absolute_error(weight_option):
    rng = np.random.default_rng(2)
    x = np.c_[np.sort(rng.lognormal(3, 0.5, 10_000)), np.arange(10_000) % 2000 == 7]
    y, weights = x @ [0.3, 25] + rng.standard_t(2, len(x)), rng.uniform(0.2, 3, len(x))
    options = {weight_option: weights if weight_option == "sample_weight" else 1 / weights}
    result, design = fit(x, y, loss="absolute", **options), np.c_[x, np.ones(len(x))]
    dual = scipy.optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=np.c_[-weights, weights])
    assert result.status == "converged"
    assert weights @ np.abs(result.predict(x) - y) == approx(-dual.fun, rel=1e-10)

    # From this start, some merged rows are on the wrong side of the fit.
    minimum = find_minimum_by_merging(result.problem, result.best.theta + 0.12, None)
    assert result.problem.objective.value(minimum) == approx([result.loss], rel=1e-10)


def test_merging_needs_one_attempt_from_a_start_that_ignores_a_rare_category(monkeypatch):
    rng = np.random.default_rng(2)
    x = np.c_[rng.normal(size=40_000), np.arange(40_000) % 8000 == 7]
    result = fit(x, x @ [1, 1e6] + rng.normal(size=len(x)), loss="absolute")
    start = result.problem.space.from_user(np.array([[1.0], [0.0], [0.0]]))
    monkeypatch.setattr("gd_core.solver.row_merging.MAX_ATTEMPT_COUNT", 1)
    minimum = find_minimum_by_merging(result.problem, start, None)
    assert minimum is not None
    assert result.problem.objective.value(minimum) == approx([result.loss], rel=1e-8)


def test_unevaluated_last_step_has_the_reported_loss_and_full_precision():
    rng = np.random.default_rng(3)
    x = rng.lognormal(0, 0.4, (LARGE_ROW_COUNT, 3)).cumsum(axis=1)
    y = x @ [1, -0.8, 0.3] > rng.logistic(size=len(x))
    result = fit(x, y, model="logistic")
    reference = sm.Logit(y, np.c_[x, np.ones(len(x))]).fit(result.best.values, disp=0)
    assert result.best.values == approx(reference.params, abs=1e-7)
    assert result.loss == approx(-reference.llf / len(x), rel=1e-13)


def test_neuron_searched_through_bins_matches_scipy():
    def evaluate_curve(x, w, center, level, height):
        return level + height * np.tanh(w * (x - center))

    rng = np.random.default_rng(4)
    years = rng.uniform(1990, 2020, 5000)
    y = evaluate_curve(years, 0.3, 2004, 50, 20) + rng.normal(0, 2, len(years))
    result = fit(years, y, model="neuron")
    expected = scipy.optimize.curve_fit(evaluate_curve, years, y, [0.3, 2004, 50, 20])[0]
    assert result.status == "converged" and result.sample_size < 200
    assert result.predict(years) == approx(evaluate_curve(years, *expected), rel=1e-6)


def test_large_logistic_fit_with_a_rare_class_matches_statsmodels():
    rng = np.random.default_rng(5)
    x, y = rng.normal(size=LARGE_ROW_COUNT), np.zeros(LARGE_ROW_COUNT)
    y[[5, 900, 1700]] = 1
    expected = sm.Logit(y, np.column_stack([x, np.ones(len(x))])).fit(disp=0).params
    assert list(fit(x, y, model="logistic").parameters.values()) == approx(expected, rel=1e-8)


@pytest.mark.parametrize("frequency, uses_bins", [(0.2, True), (40, False)])
def test_only_a_slow_wave_is_refined_on_bins(frequency, uses_bins):
    def evaluate_wave(x, w, b, level, height):
        return level + height * np.sin(w * x + b)

    rng = np.random.default_rng(6)
    x = np.round(rng.uniform(0, 30, 6000), 2)
    y = evaluate_wave(x, frequency, 1, 5, 2) + rng.normal(0, 1, len(x))
    result = fit(x, y, model="wave", starts=2)
    expected = scipy.optimize.curve_fit(evaluate_wave, x, y, [frequency, 1, 5, 2])[0]
    assert result.status == "converged" and (result.sample_size < 200) == uses_bins
    assert result.predict(x) == approx(evaluate_wave(x, *expected), abs=1e-4)


def test_cauchy_line_with_one_dominant_weight_reaches_the_lower_minimum():
    rng = np.random.default_rng(7)
    x, weights = rng.uniform(-1, 1, 6000), np.ones(6000)
    y = 2 * x + rng.normal(0, 0.1, len(x))
    # These rows outweigh all the others, and a uniform sample of 2,000 rows has none of them.
    heavy_indices = np.setdiff1d(np.arange(60), np.union1d(sample_rows(6000, 2000), sample_rows(6000, 2040)))
    y[heavy_indices], weights[heavy_indices] = 3 - 4 * x[heavy_indices], 400
    result = fit(x, y, loss="cauchy", loss_scale=0.2, sample_weight=weights)
    expected = scipy.optimize.minimize(
        lambda p: np.average(0.02 * np.log1p(((p[0] * x + p[1] - y) / 0.2) ** 2), weights=weights), [-4, 3]
    )
    assert result.loss == approx(expected.fun, rel=1e-6)
