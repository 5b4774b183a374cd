"""Runs are computed on first use, and agree with the answer that was given without them."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import curve_fit

import gd_core
from gd_core import fitting

FORMULA = "a*exp(-k*x) + c"


def make_decay(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 30)
    return x, 5 * np.exp(-0.4 * x) + 2 + rng.normal(0, 0.2, 30)


@pytest.fixture
def solver_calls(monkeypatch):
    """The start arrays of each first-order descent."""
    calls, run_solver = [], fitting.run_solver

    def record_call(problem, config, starts, progress):
        calls.append(starts)
        return run_solver(problem, config, starts, progress)

    monkeypatch.setattr(fitting, "run_solver", record_call)
    return calls


def test_answer_and_statistics_need_no_runs(solver_calls):
    x, y = make_decay(0)
    result = gd_core.fit(x, y, formula=FORMULA)
    expected, covariance = curve_fit(lambda x, a, k, c: a * np.exp(-k * x) + c, x, y, [5, 0.4, 2])
    assert result.status == "converged"
    np.testing.assert_allclose(result.weights, expected, rtol=1e-5)
    np.testing.assert_allclose(list(result.standard_errors.values()), np.diag(covariance) ** 0.5, rtol=1e-4)
    assert np.isfinite(result.predict([1.0])).all()
    assert not solver_calls
    assert len(result.runs) == len(list(result.runs)) == 8
    assert len(solver_calls) == 1


@pytest.mark.parametrize(("model", "reference"), [("line", sm.OLS), ("logistic", sm.Logit)])
def test_convex_answer_needs_no_runs_and_every_run_ends_at_it(model, reference, solver_calls):
    rng = np.random.default_rng(0)
    x = 50 + rng.normal(size=(300, 1)) + rng.normal(0, 0.2, (300, 3))
    y = (x[:, 0] - 50 > rng.logistic(size=300)).astype(float)
    result = gd_core.fit(x, y, model=model)
    expected = reference(y, np.c_[x, np.ones(300)]).fit().params
    np.testing.assert_allclose(list(result.parameters.values()), expected, rtol=1e-7)
    assert not solver_calls
    assert all(run.parameters == result.parameters for run in result.runs)


@pytest.mark.parametrize("seed", range(3))
def test_best_run_ends_at_the_answer_and_follows_the_same_path_as_an_immediate_run(seed):
    x, y = make_decay(seed)
    result = pickle.loads(pickle.dumps(gd_core.fit(x, y, formula=FORMULA, seed=seed)))
    assert result.best.parameters == result.valleys[0].parameters == result.parameters
    assert result.best.loss == result.loss
    immediate = gd_core.fit(x, y, formula=FORMULA, seed=seed, starts=8)
    for run, expected in zip(result.runs, immediate.runs, strict=True):
        np.testing.assert_allclose(run.path, expected.path, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"starts": 8}, {"loss": "cauchy"}, {"penalty": 0.1}, {"optimizer": "adam"}, {"steps": 5}]
)
def test_runs_that_can_change_the_answer_are_not_deferred(options, solver_calls):
    gd_core.fit(*make_decay(0), formula=FORMULA, **options)
    assert solver_calls


@pytest.mark.parametrize("outlier_fraction", [0.05, 0.3, 0.5])
def test_large_cauchy_line_matches_the_fit_from_all_starts(outlier_fraction):
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=6000)
    y = np.where(rng.random(6000) < outlier_fraction, 9 - 3 * x, 2 * x) + rng.normal(0, 0.3, 6000)
    result = gd_core.fit(x, y, loss="cauchy", loss_scale=1)
    expected = gd_core.fit(x, y, loss="cauchy", loss_scale=1, starts=8)
    assert result.parameters == pytest.approx(expected.parameters, rel=1e-6)
    assert result.best.parameters == result.parameters
    assert len(result.valleys) == len(expected.valleys)
