"""Numerical tests against independent references: finite differences, optax, statsmodels and scipy."""

from dataclasses import replace
from itertools import repeat

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gd_core import OPTIMIZERS, Options, fit
from gd_core.descent import DescentState, descend
from gd_core.numerics.distributions import compute_t_cdf, compute_t_quantile
from gd_core.numerics.linear_recurrence import advance_by_matrix_power
from gd_core.solver.preparation import prepare_problem
from tests.support.data import MODEL_LOSS_PAIRS, make_regression_data
from tests.support.diagnostics import list_codes

FIRST_ORDER_OPTIMIZERS = [name for name, optimizer in OPTIMIZERS.items() if not optimizer.is_second_order]
seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(("model", "loss"), MODEL_LOSS_PAIRS)
def test_derivatives_match_finite_differences(model, loss):
    x, y = make_regression_data(1, feature_count=2)
    objective = prepare_problem(
        x, y > y.mean() if loss == "log" else y, Options(model, loss, penalty=0.3, units=1)
    ).objective
    size = len(objective.basis)
    theta, offset = np.array([[0.4], [-0.7], [0.2], [0.3], [0.9]])[:size], 1e-6 * np.eye(size)
    expected_gradient = (objective.value(theta + offset) - objective.value(theta - offset)) / 2e-6
    assert objective.gradient(theta)[:, 0] == approx(expected_gradient, rel=1e-6, abs=1e-8)
    expected_hessian = (objective.gradient(theta + offset) - objective.gradient(theta - offset)) / 2e-6
    assert objective.hessian(theta)[0] == approx(
        objective.basis @ expected_hessian @ objective.basis.T, rel=1e-5, abs=1e-7
    )


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["half-mse", "huber"])
@pytest.mark.parametrize(
    ("optimizer", "schedule"),
    [(name, "constant") for name in FIRST_ORDER_OPTIMIZERS] + [("gd", "step"), ("adam", "cosine")],
)
def test_paths_match_optax(optimizer, schedule, loss):
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    x, y = make_regression_data(2)
    rate = {
        "constant": 0.02,
        "step": lambda t: 0.02 * 0.5 ** (t // 10).astype(float),
        "cosine": optax.cosine_decay_schedule(0.02, 100),
    }[schedule]
    peer = {
        "gd": optax.sgd(rate),
        "momentum": optax.sgd(rate, 0.9),
        "nesterov": optax.sgd(rate, 0.9, nesterov=True),
        "adagrad": optax.adagrad(rate, 0.0, 0.0),
        "rmsprop": optax.rmsprop(rate, 0.9, 1e-8, eps_in_sqrt=False),
        "adam": optax.adam(rate),
    }[optimizer]
    loss_function = optax.l2_loss if loss == "half-mse" else optax.huber_loss
    gradient = jax.grad(lambda theta: loss_function(theta[0] * x[:, 0] + theta[1], y).mean())

    def take_step(carry, _):
        update, state = peer.update(gradient(carry[0]), carry[1])
        return (carry[0] + update, state), carry[0] + update

    start = jax.numpy.array([8.0, -9.0])
    expected = jax.lax.scan(take_step, (start, peer.init(start)), length=100)[1]
    with pytest.MonkeyPatch.context() as patch:
        if optimizer == "adagrad":  # optax adds ε inside the square root, so compare with ε = 0
            patch.setattr("gd_core.optimizers.EPSILON", 0.0)
        result = fit(
            x,
            y,
            loss=loss,
            loss_scale=1,
            optimizer=optimizer,
            schedule=schedule,
            rate=0.02,
            steps=100,
            start=(8, -9),
        )
    assert result.runs[0].path[1:] == approx(np.array(expected), abs=1e-10, rel=0)


def test_adagrad_adds_epsilon_outside_square_root():
    result = fit([-1e-8, 1e-8], [-1, 1], optimizer="adagrad", rate=1, steps=1, start=(0, 0))
    assert result.weights == approx([0.5])  # g / (|g| + ε) with g = ε


def test_newton_at_half_rate_halves_error_each_step():
    x, y = make_regression_data(3, feature_count=3)
    exact = np.linalg.lstsq(np.c_[x, np.ones(len(y))], y)[0]
    path = fit(x, y, optimizer="newton", rate=0.5, steps=20, start=[0] * 4).runs[0].path
    assert path == approx(np.outer(1 - 0.5 ** np.arange(21), exact), abs=1e-10)


@given(seeds, st.sampled_from(["gd", "momentum", "nesterov"]), st.floats(0.05, 1.3), st.integers(1, 130))
def test_matrix_power_matches_step_loop_including_divergence(seed, optimizer, share, steps):
    result = fit(
        *make_regression_data(seed, feature_count=2),
        optimizer=optimizer,
        steps=0,
        standardize=False,
        penalty=seed % 2,
    )
    config = replace(result.config, rate=share * result.stable_rate)
    theta = np.hstack([run.theta for run in result.runs])
    state = DescentState(theta, config.optimizer.init(theta))
    loop_path, loop_state = descend(repeat(result.problem.full_objective), config, state, range(steps))
    power_path, power_state = advance_by_matrix_power(result.problem.objective, config, state, range(steps))
    assert (
        np.abs(power_path - loop_path).max(axis=(0, 2)) <= 1e-10 * np.abs(loop_path).max(axis=(0, 2))
    ).all()
    assert np.array([*power_state.optimizer_state.values()]) == approx(
        np.array([*loop_state.optimizer_state.values()]), abs=1e-9 * np.abs(loop_path).max()
    )


@given(seeds, st.integers(1, 4), st.integers(6, 60))
def test_intervals_and_errors_match_statsmodels(seed, columns, rows):
    x, y = make_regression_data(seed, rows, columns)
    result, peer = fit(x, y), sm.OLS(y, np.c_[x, np.ones(rows)]).fit()
    frame = peer.get_prediction(np.c_[3 * x[:3], np.ones(3)]).summary_frame()
    assert [*result.weights, result.intercept] == approx(peer.params, rel=1e-8)
    assert np.array(result.interval(3 * x[:3])) == approx(
        frame[["obs_ci_lower", "obs_ci_upper"]].to_numpy().T, rel=1e-7
    )
    assert result.least_squares.standard_errors == approx(peer.bse)
    assert result.errors.r_squared == approx(peer.rsquared)


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 40, 41, 95, 10**4, 2 * 10**6])
def test_t_distribution_matches_scipy(freedom):
    t = np.array([-50, -3, -0.1, 0, 1.7, 8])
    assert compute_t_cdf(t, freedom) == approx(scipy.stats.t.cdf(t, freedom), abs=1e-9)
    assert compute_t_quantile(0.975, freedom) == approx(scipy.stats.t.ppf(0.975, freedom), rel=1e-9)


@given(seeds, st.integers(1, 4), st.booleans(), st.booleans())
def test_absolute_error_matches_linear_program_optimum(seed, columns, ties, standardize):
    x, y = make_regression_data(seed, 10 + seed % 90, columns)
    if ties:
        x, y = (2 * x).round(), y.round()
    X, identity = np.c_[x, np.ones(len(y))], np.eye(len(y))
    costs = np.r_[np.zeros(columns + 1), np.ones(2 * len(y))] / len(y)
    bounds = [(None, None)] * (columns + 1) + [(0, None)] * 2 * len(y)
    best = scipy.optimize.linprog(costs, A_eq=np.c_[X, identity, -identity], b_eq=y, bounds=bounds)
    result = fit(x, y, loss="absolute", standardize=standardize, starts=2)
    assert result.status == "converged" and len(result.valleys) == 1
    assert result.loss == approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_absolute_error_converges_with_skewed_inputs_and_many_ties(seed):
    rng = np.random.default_rng(seed)
    x, w = rng.lognormal(0, 2.5, (5000, 5)), rng.normal(size=5)
    result = fit(x, x @ w + rng.normal(size=5000) * (rng.random(5000) < seed / 10), loss="absolute")
    assert result.status == "converged" and result.weights == approx(w, abs=1e-7)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
@pytest.mark.parametrize(("rows", "scale"), [(50, 1.0), (50, 0.01), (30_000, 1.0)])
def test_robust_fits_match_scipy_minima(loss, rows, scale):
    x, y = make_regression_data(4, rows, 2)
    result = fit(x, y, loss=loss, loss_scale=scale)
    actual = [*result.weights, result.intercept]
    peer = scipy.optimize.least_squares(
        lambda t: x @ t[:2] + t[2] - y, actual, loss=loss, f_scale=scale, gtol=1e-14
    )
    assert result.status == "converged"
    assert actual == approx(peer.x, rel=1e-6) and result.loss == approx(peer.cost / rows)
    assert ("row-sample" in list_codes(result)) == (rows > 10_000)


@pytest.mark.parametrize("standardize", [True, False])
def test_penalty_matches_ridge_in_original_units(standardize):
    x, y = make_regression_data(5, feature_count=3)
    centred = x - x.mean(axis=0)
    ridge = np.linalg.solve(centred.T @ centred / len(y) + 0.7 * np.eye(3), centred.T @ y / len(y))
    result = fit(x, y, penalty=0.7, standardize=standardize)
    assert result.weights == approx(ridge) and result.interval(x) is None
    assert result.loss == approx(np.mean((result.predict(x) - y) ** 2) / 2 + 0.35 * ridge @ ridge)


def test_mini_batches_follow_a_plain_loop_and_report_the_full_loss():
    x, y = make_regression_data(6, row_count=12)
    X, theta, rng = np.c_[x, np.ones(12)], np.zeros(2), np.random.default_rng(7)
    for _ in range(5):
        for rows in rng.permutation(12).reshape(4, 3):
            theta = theta - 0.05 * X[rows].T @ (X[rows] @ theta - y[rows]) / 3
    result = fit(x, y, batch=3, rate=0.05, steps=20, start=(0, 0), seed=7)
    assert result.runs[0].path[-1] == approx(theta) and result.loss == approx(
        np.mean((X @ theta - y) ** 2) / 2
    )
