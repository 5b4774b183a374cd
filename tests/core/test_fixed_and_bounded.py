"""Fixed and bounded parameters, against scipy and hand-written projected descent."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares, linprog, lsq_linear, minimize
from scipy.special import expit

from gd_core import OPTIMIZERS, InputError, fit
from tests.support.data import MODEL_LOSS_PAIRS, make_regression_data

PRECISE = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def draw_bounds(rng, optimum):
    """Return lower and upper bounds, of which about half exclude `optimum`."""
    lower = optimum + rng.normal(-0.1, 0.3, len(optimum)) * np.abs(optimum)
    upper = lower + rng.uniform(0.1, 0.6, len(optimum)) * np.abs(optimum)
    lower[rng.random(len(optimum)) < 0.3], upper[rng.random(len(optimum)) < 0.3] = -np.inf, np.inf
    return lower, upper


def to_bounds(names, lower, upper):
    return dict(zip(names, zip(lower, upper, strict=True), strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_bounded_line_matches_scipy(seed):
    x, y = make_regression_data(seed, 30, 3)
    x[:, 1] += x[:, 0] + 50 * (seed % 2)
    design = np.c_[x, np.ones(len(y))]
    lower, upper = draw_bounds(np.random.default_rng(seed), np.linalg.lstsq(design, y)[0])
    result = fit(x, y, bounds=to_bounds(["w1", "w2", "w3", "b"], lower, upper), seed=seed)
    assert result.status == "converged"
    assert result.best.values == approx(lsq_linear(design, y, (lower, upper), "bvls").x, rel=1e-6)
    assert all(((lower <= run.path) & (run.path <= upper)).all() for run in result.runs)


@pytest.mark.parametrize("seed", range(4))
def test_bounded_absolute_error_matches_linear_programming(seed):
    x, y = make_regression_data(seed, 25, 2)
    design, identity = np.c_[x, np.ones(25)], np.eye(25)
    lower, upper = draw_bounds(np.random.default_rng(seed), np.linalg.lstsq(design, y)[0])
    weights = np.random.default_rng(seed).uniform(0.5, 2, 25)
    expected = linprog(
        np.r_[0, 0, 0, weights, weights] / weights.sum(),
        A_eq=np.c_[design, identity, -identity],
        b_eq=y,
        bounds=[*zip(lower, upper, strict=True), *[(0, None)] * 50],
    )
    result = fit(
        x, y, loss="absolute", sample_weight=weights, bounds=to_bounds(["w1", "w2", "b"], lower, upper)
    )
    assert result.status == "converged" and result.loss == approx(expected.fun, rel=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_bounded_curve_is_as_low_as_scipy_from_the_true_values(seed):
    rng, truth = np.random.default_rng(seed), np.array([5, 2.0, 0.7, 1])
    x = np.linspace(0, 5, 30)

    def predict(a, m, s, c):
        return a * np.exp(-(((x - m) / s) ** 2)) + c

    y = predict(*truth) + rng.normal(0, 0.2, 30)
    lower, upper = draw_bounds(rng, truth)
    expected = least_squares(
        lambda p: predict(*p) - y, truth.clip(lower, upper), bounds=(lower, upper), **PRECISE
    )
    result = fit(x, y, formula="a*exp(-((x-m)/s)^2) + c", bounds=to_bounds("amsc", lower, upper), seed=seed)
    assert result.status == "converged" and result.loss <= expected.cost / 30 * (1 + 1e-8)
    assert ((lower <= result.best.values) & (result.best.values <= upper)).all()


def test_bounds_select_a_weaker_wave_and_the_range_of_its_phase():
    x = np.linspace(0, 20, 150)
    y = 3 * np.sin(x) + np.sin(4 * x - 1)
    result = fit(x, y, formula="a*sin(w*x + p)", bounds={"w": (3, 6), "p": (0, 2 * np.pi), "a": (0, None)})
    expected = least_squares(lambda p: p[0] * np.sin(p[1] * x + p[2]) - y, [1, 4, 2 * np.pi - 1], **PRECISE)
    assert result.best.values == approx(expected.x)
    assert fit(x, y, model="wave", bounds={"w": (3, 6)}).parameters["w"] == approx(4, rel=0.01)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_converges_to_an_active_bound(optimizer):
    x, y = make_regression_data(1)
    limit = fit(x, y).parameters["w"] - 0.5
    result = fit(x, y, bounds={"w": (None, limit)}, optimizer=optimizer, starts=2)
    assert result.status == "converged"
    assert result.parameters == {"w": limit, "b": approx(np.mean(y - limit * x[:, 0]), rel=1e-4)}
    assert result.problem.space.find_active_bounds(result.best.theta) == {"w": limit}


def test_path_is_that_of_projected_momentum():
    x, y = make_regression_data(2)
    design, theta, velocity = np.c_[x, np.ones(len(y))], np.zeros(2), np.zeros(2)
    expected = [theta]
    for _ in range(150):
        velocity = 0.9 * velocity + design.T @ (design @ theta - y) / len(y)
        expected.append(theta := np.clip(theta - 0.02 * velocity, [-0.5, -np.inf], [0.5, np.inf]))
    result = fit(x, y, bounds={"w": (-0.5, 0.5)}, optimizer="momentum", rate=0.02, steps=150, start=(0, 0))
    assert np.abs(result.best.path[:, 0]).max() == 0.5 and result.best.path == approx(np.array(expected))


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("index", [0, -1])
def test_fixed_coefficient_matches_least_squares_on_the_others(degree, index):
    x, y = make_regression_data(3)
    design = np.c_[(x + 4) ** np.arange(1, degree + 1), np.ones(len(y))]
    name = list(fit(x + 4, y, degree=degree).parameters)[index]
    expected = np.linalg.lstsq(np.delete(design, index, axis=1), y - 1.5 * design[:, index])[0]
    result = fit(x + 4, y, degree=degree, fixed={name: 1.5})
    assert result.status == "converged" and result.parameters[name] == 1.5
    assert np.delete(result.best.values, index) == approx(expected)


@pytest.mark.parametrize(("model", "loss"), [pair for pair in MODEL_LOSS_PAIRS if pair[1] != "mse"])
def test_fixing_a_parameter_at_its_optimum_keeps_the_loss(model, loss):
    rng, x = np.random.default_rng(0), np.linspace(2.5, 6.5, 25)
    y = np.tanh(2 * (x - 4.5)) + rng.normal(0, 0.15, 25)
    y = (y + rng.normal(0, 1, 25) > 0) * 1.0 if loss == "log" else y
    settings = {"model": model, "loss": loss, "units": 1, "loss_scale": 0.3, "starts": 3}
    free = fit(x, y, **settings)
    name = list(free.parameters)[-1]
    result = fit(x, y, fixed={name: free.parameters[name]}, **settings)
    assert result.status == "converged" and result.parameters[name] == free.parameters[name]
    assert result.loss == approx(free.loss, rel=1e-6)


def test_fixed_value_serves_as_a_named_constant():
    x, y = make_regression_data(4)
    named = fit(x, y, formula="g*a*exp(x/T) + c", fixed={"g": 9.81, "T": 3})
    literal = fit(x, y, formula="9.81*a*exp(x/3) + c")
    assert named.problem.is_convex
    assert named.parameters == approx({"g": 9.81, "T": 3} | literal.parameters)


def test_separable_classes_have_a_minimum_only_if_a_bound_stops_the_slope():
    x, y = np.arange(6.0), np.array([0, 0, 0, 1, 1, 1])
    assert fit(x, y, model="logistic", bounds={"w": (0, None)}).status == "stalled"
    expected = minimize(lambda b: -np.log(expit((2 * y - 1) * (2 * x + b))).mean(), 0, tol=1e-12).x[0]
    for constraint in ({"bounds": {"w": (None, 2)}}, {"fixed": {"w": 2}}):
        result = fit(x, y, model="logistic", **constraint)
        assert result.status == "converged" and result.parameters == approx({"w": 2, "b": expected}, rel=1e-5)


def test_epochs_count_passes_over_the_rows():
    x, y = make_regression_data(5)
    assert fit(x, y, epochs=7).steps == 7
    assert fit(x, y, epochs=7, batch=12).steps == 7 * (len(y) // 12)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"fixed": {"a": 1}}, "no parameter a.*are w, b"),
        ({"fixed": {"w": 1, "b": 0}}, "nothing to fit"),
        ({"fixed": {"w": np.nan}}, "finite number"),
        ({"fixed": 3}, "must map parameter names"),
        ({"bounds": [(0, 1), (0, 1)]}, "must map parameter names"),
        ({"bounds": {"w": (2, 1)}}, "above its upper bound"),
        ({"bounds": {"w": 2}}, "must be a pair"),
        ({"bounds": {"w": (0, 1)}, "fixed": {"w": 2}}, "fixed at 2, outside its bounds"),
        ({"bounds": {"w": (1, 2)}, "start": (0, 0)}, "w = 0, outside its bounds"),
        ({"epochs": 1, "steps": 1}, "not both"),
    ],
)
def test_invalid_constraints_are_rejected_with_their_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        fit([1, 2, 3], [0, 1, 0], **keywords)
