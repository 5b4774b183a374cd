"""Sample weights and known standard deviations, against repeated rows, statsmodels and scipy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import curve_fit, least_squares

from gd_core import InputError, fit, fit_groups
from tests.support.data import MODEL_LOSS_PAIRS, make_regression_data

DECAY = "a*exp(-k*x) + c"
MODELS_AND_LOSSES = [
    *(({"model": model, "units": 2}, loss) for model, loss in MODEL_LOSS_PAIRS),
    *(({"formula": DECAY}, loss) for loss in ("half-mse", "absolute", "huber", "cauchy")),
]


def make_curve_data(seed, row_count=21):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 6, row_count))
    return x, 1 + 4 / (1 + np.exp(2 * (x - 2))) + rng.normal(0, 0.3, row_count), rng


@pytest.mark.parametrize(("model", "loss"), MODELS_AND_LOSSES, ids=str)
def test_integer_weights_equal_repeated_rows(model, loss):
    x, y, rng = make_curve_data(1)
    y = (y + rng.normal(0, 2, len(y)) > 2.5) * 1.0 if loss == "log" else y
    counts = rng.integers(0, 4, len(y))
    weighted = fit(x, y, sample_weight=counts, loss=loss, starts=2, **model)
    repeated = fit(np.repeat(x, counts), np.repeat(y, counts), loss=loss, starts=2, **model)
    assert weighted.status == repeated.status == "converged"
    assert weighted.loss == approx(repeated.loss, rel=1e-7)
    assert weighted.predict(x) == approx(repeated.predict(x), abs=1e-5)


@pytest.mark.parametrize("optimizer", ["gd", "adam", "newton"])
def test_integer_weights_give_the_path_of_repeated_rows(optimizer):
    x, y = make_regression_data(2)
    counts, settings = np.arange(len(y)) % 3 + 1, {"rate": 0.02, "steps": 150, "start": (0, 0)}
    weighted = fit(x, y, sample_weight=counts, optimizer=optimizer, **settings)
    repeated = fit(np.repeat(x, counts, axis=0), np.repeat(y, counts), optimizer=optimizer, **settings)
    assert weighted.best.path == approx(repeated.best.path)


@pytest.mark.parametrize("row_count", [30, 20_000])
def test_weighted_line_and_logistic_match_statsmodels(row_count):
    x, y = make_regression_data(3, row_count, 3)
    rng, design = np.random.default_rng(3), np.c_[x, np.ones(row_count)]
    weights, labels = (
        rng.lognormal(0, 2, row_count),
        (rng.random(row_count) < 0.3 + 0.4 * (x[:, 0] > 0)) * 1.0,
    )
    assert fit(x, y, sample_weight=weights).best.values == approx(sm.WLS(y, design, weights).fit().params)
    expected = sm.GLM(labels, design, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12).params
    assert fit(x, labels, model="logistic", sample_weight=weights).best.values == approx(expected)


@pytest.mark.parametrize("loss", ["half-mse", "huber", "absolute"])
def test_scale_of_weights_does_not_matter(loss):
    x, y = make_regression_data(4)
    weights = np.random.default_rng(4).uniform(0.1, 3, len(y))
    small, large = (fit(x, y, sample_weight=weights * factor, loss=loss) for factor in (1e-9, 1e9))
    assert small.best.values == approx(large.best.values)


def test_nearly_equal_weights_keep_the_robust_scale_when_rows_alternate_between_two_noise_levels():
    rng = np.random.default_rng(1)
    x = rng.normal(size=8000)
    y = x + rng.normal(size=len(x)) * np.tile([1, 0.3], len(x) // 2)
    unweighted, weighted = (
        fit(x, y, loss="huber", sample_weight=weights) for weights in (None, rng.uniform(1, 1.001, len(x)))
    )
    assert weighted.problem.objective.loss.c == approx(unweighted.problem.objective.loss.c, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_sigma_over_five_decades_matches_curve_fit(seed):
    x = np.linspace(0, 12, 25)
    truth = 1e4 * np.exp(-x) + 0.1
    sigma = 0.05 * truth
    y = truth + np.random.default_rng(seed).normal(0, sigma)
    expected, _ = curve_fit(lambda x, a, k, c: a * np.exp(-k * x) + c, x, y, (1e4, 1, 0.1), sigma, xtol=1e-14)
    result = fit(x, y, formula=DECAY, sigma=sigma, seed=seed)
    assert result.status == "converged" and result.best.values == approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_robust_loss_receives_residuals_divided_by_sigma(loss):
    x, y = make_regression_data(5)
    sigma = np.random.default_rng(5).uniform(0.3, 3, len(y))
    result = fit(x, y, sigma=sigma, loss=loss, loss_scale=1.2)
    threshold = 1.2 * np.mean(sigma**-2) ** 0.5
    expected = least_squares(
        lambda p: (p[0] * x[:, 0] + p[1] - y) / sigma, [0, 0], loss=loss, f_scale=threshold, ftol=1e-15
    )
    assert result.best.values == approx(expected.x, rel=1e-5)


def test_sigma_is_propagated_to_a_fitted_logarithm():
    x, y, rng = make_curve_data(6)
    sigma = rng.uniform(0.1, 0.5, len(y))
    result = fit(x, y, formula="log(y) = a*x + b", sigma=sigma)
    assert result.best.values == approx(np.polyfit(x, np.log(y), 1, w=y / sigma))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sigma": [1, 0, 1]}, "sigma is 0 at index 1"),
        ({"sigma": [1, 1, np.nan]}, "sigma is nan at index 2"),
        ({"sample_weight": [-1, 1, 1]}, "sample_weight is -1 at index 0"),
        ({"sigma": [1, 1e-200, 1]}, "must be from 1e-50 to"),
        ({"sample_weight": [0, 0, 1]}, "at least 2 rows"),
        ({"sigma": [1, 1]}, "each of the 3 rows"),
        ({"sigma": 1, "sample_weight": 1}, "not both"),
        ({"sigma": 1, "model": "logistic"}, "sigma does not apply"),
    ],
)
def test_invalid_weights_are_rejected_with_their_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        fit([1, 2, 3], [0, 1, 0], **keywords)


@pytest.mark.parametrize("keyword", ["sigma", "sample_weight"])
def test_weights_with_another_row_order_are_rejected(keyword):
    table = pd.DataFrame({"x": [1, 2, 4, 3], "y": [0, 1, 5, 2], "weight": [1, 2, 3, 4], "group": "a"})
    assert fit(table.x, table.y, **{keyword: table.weight}).status == "converged"
    reordered = {keyword: table.weight[::-1]}
    with pytest.raises(InputError, match=f"x and {keyword} have different row labels"):
        fit(table.x, table.y, **reordered)
    with pytest.raises(InputError, match=f"x and {keyword} have different row labels"):
        fit_groups(table.x, table.y, table.group, **reordered)
