"""Fixed values and bounds that undo the centring of x, and so make the parameters strongly correlated."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import lsq_linear, minimize_scalar

from gd_core import bounded_step, fit
from gd_core.bounded_step import solve_bounded_step


def make_yearly_data(seed, row_count):
    rng = np.random.default_rng(seed)
    age = rng.gamma(3, 3, row_count)
    return 2000 + age, np.sin(age / 5) + rng.normal(0, 0.1, row_count)


@pytest.mark.parametrize("max_pivot_count", [0, bounded_step.MAX_PIVOT_COUNT])
def test_bounded_step_matches_scipy(monkeypatch, max_pivot_count):
    monkeypatch.setattr(bounded_step, "MAX_PIVOT_COUNT", max_pivot_count)
    rng = np.random.default_rng(0)
    for _ in range(50):
        root, target = rng.normal(size=(6, 6)) + 3 * rng.normal(size=(6, 1)), rng.normal(size=6)
        lower, upper = -rng.choice([0, 0.1, np.inf], 6), rng.choice([0.05, 1, np.inf], 6)
        expected = lsq_linear(root, target, (lower, upper), "bvls", tol=1e-14).x
        step, norm = solve_bounded_step(np.linalg.inv(root), target @ root, lower, upper)
        assert step == approx(expected, abs=1e-9)
        assert norm == approx(np.linalg.norm(root @ expected), abs=1e-9)


@pytest.mark.parametrize("loss", ["half-mse", "absolute", "huber", "cauchy"])
def test_bounded_cubic_in_years_converges_to_the_fit_with_the_active_bound_fixed(loss):
    x, y = make_yearly_data(1, 30)
    options = {"degree": 3, "loss": loss, "loss_scale": 0.2}
    free = fit(x, y, **options).parameters
    limit = free["b"] + 0.1 * abs(free["b"])
    result = fit(x, y, bounds={"b": (limit, None), "w for x": (0, None)}, **options)
    assert (result.status, result.active_bounds) == ("converged", {"b": "lower"})
    assert result.loss == approx(fit(x, y, fixed={"b": limit}, **options).loss, rel=1e-7)


def test_logistic_model_in_years_with_a_fixed_intercept_matches_scipy():
    x, score = make_yearly_data(2, 80)
    y = (score > np.random.default_rng(2).logistic(0.5, 0.3, 80)).astype(float)
    expected = minimize_scalar(
        lambda w: np.mean(np.logaddexp(0, (1 - 2 * y) * (w * x + 300))), (-0.16, -0.14), tol=1e-12
    )
    result = fit(x, y, model="logistic", fixed={"b": 300})
    assert result.status == "converged"
    assert result.weights[0] == approx(expected.x, rel=1e-7)
