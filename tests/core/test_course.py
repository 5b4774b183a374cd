"""Tests of logistic regression, categorical and polynomial features, networks and `minimize`."""

import math
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gd_core import InputError, fit, minimize, overfitting
from gd_core.lowlevel import descend, solve_problem
from gd_core.models import Network
from tests.support.data import load_bundled, load_xy, make_regression_data
from tests.support.diagnostics import get_values, list_codes

seeds = st.integers(0, 10**6)


def test_admissions_fit_matches_reference_values(reference):
    result = fit(*load_xy(reference / "course" / "ex2data1.txt"), model="logistic")
    assert result.best.values == approx([0.20623171, 0.2014716, -25.16133357], abs=1e-7)
    assert list(result.standard_errors.values())[:2] == approx([0.04800065, 0.04862504], abs=1e-8)
    assert (result.loss, result.accuracy, result.predict([45, 85])[0]) == approx(
        (0.20349770, 0.89, 0.776291), abs=5e-7
    )


def test_regularized_microchip_fit_matches_reference_values(reference):
    result = fit(*load_xy(reference / "course" / "ex2data2.txt"), model="logistic", degree=6, penalty=1 / 118)
    assert (len(result.weights), result.confusion.trace()) == (27, 98)
    assert (result.loss, result.intercept) == approx((0.52900273, 1.272740), abs=5e-7)


@settings(max_examples=15)
@given(seeds, st.integers(1, 4))
def test_logistic_regression_matches_statsmodels(seed, columns):
    x, score = make_regression_data(seed, 200, columns)
    y = (score - score.mean()) / score.std() > np.random.default_rng(seed + 1).logistic(size=200)
    result, expected = fit(x, y, loss="log"), sm.Logit(y, np.c_[x, np.ones(200)]).fit(disp=0, tol=1e-12)
    frame = expected.get_prediction(np.c_[x[:3], np.ones(3)]).summary_frame()
    assert (
        result.best.values == approx(expected.params, abs=1e-6)
        and result.confusion.tolist() == expected.pred_table().tolist()
    )
    assert list(result.standard_errors.values()) == approx(expected.bse, rel=1e-5)
    assert np.array(result.interval(x[:3])) == approx(frame[["ci_lower", "ci_upper"]].to_numpy().T, rel=1e-5)


@pytest.mark.parametrize(
    ("no", "yes"), [("no", "yes"), ("rejected", "admitted"), ("cat", "dog"), (False, True), (-1, 1)]
)
def test_positive_class_is_inferred_from_labels(no, yes):
    result = fit([1, 2, 3, 4, 5, 6], [no, no, yes, no, yes, yes], model="logistic")
    assert result.weights[0] > 0 and result.outcomes[1] == str(yes).replace("True", "1")


def test_huge_logits_stay_finite():
    result = fit([1, 2, 3, 4], [0, 1, 0, 1], model="logistic", start=(1e6, 0), steps=0)
    assert result.loss == approx(1e6) and result.predict([-1, 1]) == approx([0, 1])


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1]),
        ([1, 2, 2, 3], [0, 0, 1, 1]),
        (list("aaabbbccc"), [0, 1, 0, 1, 0, 1, 1, 1, 1]),
    ],
)
def test_separable_data_stalls_without_penalty(x, y):
    result = fit(x, y, model="logistic")
    assert (
        result.status == "stalled"
        and "separable-classes" in list_codes(result)
        and result.standard_errors is None
    )
    assert fit(x, y, model="logistic", penalty=0.01).status == "converged"


@pytest.mark.slow
def test_one_mislabelled_row_makes_large_dataset_nonseparable():
    x = np.linspace(-1, 1, 20_001)
    y = x > 0
    y[10_050] = False
    assert fit(x, y, model="logistic").status == "converged"


def test_categorical_fits_match_insurance_and_penguin_references(reference):
    table = pd.read_csv(reference / "analysis" / "insurance.csv")
    result, smoker = fit(table.iloc[:, :-1], table.charges), "w for smoker = yes"
    assert (result.parameters[smoker], result.standard_errors[smoker]) == approx(
        (23848.535, 413.153), abs=5e-4
    )
    assert (result.errors.r_squared, result.parameters["w for age"]) == approx(
        (0.750913, 256.85635), rel=1e-6
    )
    penguins = pd.read_csv(reference / "analysis" / "penguins.csv").dropna(subset="bill_depth_mm")
    slopes = [
        fit(penguins[["bill_length_mm", *extra_columns]], penguins.bill_depth_mm).weights[0]
        for extra_columns in ([], ["species"])
    ]
    assert slopes == approx([-0.0850213, 0.1998943], abs=5e-8)


@settings(max_examples=10)
@given(seeds)
def test_categories_match_statsmodels(seed):
    (x, y), rng = make_regression_data(seed, 60), np.random.default_rng(seed)
    table = pd.DataFrame({"kind": rng.permutation(["oak", "ash", "elm"] * 20), "size": x[:, 0]})
    result, expected = fit(table, y), smf.ols("y ~ kind + size", table.assign(y=y)).fit()
    assert list(result.parameters) == ["w for kind = elm", "w for kind = oak", "w for size", "b"]
    assert np.roll(result.best.values, 1) == approx(expected.params.to_numpy())
    assert np.roll(list(result.standard_errors.values()), 1) == approx(expected.bse.to_numpy())
    assert result.predict(["oak", 2]) == approx(
        expected.predict(pd.DataFrame({"kind": ["oak"], "size": [2]})).to_numpy()
    )


def test_unseen_category_id_column_and_mixed_column_raise():
    with pytest.raises(InputError, match=r"no category 'fir'.*ash, oak"):
        fit(["oak", "ash"] * 3, range(6)).predict("fir")
    with pytest.raises(InputError, match="is an ID"):
        fit([f"A{i}" for i in range(9)], range(9))
    with pytest.raises(InputError, match="numbers only, or text only"):
        fit(["1", "2", "n/a", "1", "2", "3"], range(6))


@pytest.mark.parametrize("degree", [2, 15, 22])
@pytest.mark.parametrize(
    "x", [load_bundled("food_trucks")[0], np.linspace(1990, 2020, 97)], ids=["skewed", "years"]
)
def test_high_degrees_match_a_chebyshev_fit(x, degree):
    y = np.sin(x / 2) + np.random.default_rng(0).normal(0, 0.2, 97)
    result = fit(x, y, degree=degree)
    assert result.status == "converged" and result.predict(x) == approx(
        np.polynomial.Chebyshev.fit(x, y, degree)(x), abs=1e-7
    )


def test_polynomial_coefficients_are_in_monomial_basis():
    a, b = (x := make_regression_data(3, 50, 2)[0]).T
    result = fit(x, 1 + 2 * a - 3 * a * b + 0.5 * b**3, degree=3, names=["a", "b"])
    expected = {"w for a": 2, "w for a*b": -3, "w for b^3": 0.5, "b": 1}
    assert result.parameters == approx(dict.fromkeys(result.parameters, 0) | expected, abs=1e-9)


def test_validation_curves_exclude_held_out_rows_from_training():
    x = np.linspace(-1, 1, 30)
    y = x**3 - x + np.random.default_rng(4).normal(0, 0.05, 30)
    is_held_out, result = overfitting.draw_holdout_mask(30, 0), fit(x, y, degree=12)
    curve = overfitting.by_degree(result)
    errors = [
        np.polyval(np.polyfit(x[~is_held_out], y[~is_held_out], int(degree)), x) - y for degree in curve.at
    ]
    assert curve.held_out == approx([np.mean(error[is_held_out] ** 2) / 2 for error in errors])
    assert curve.fitted == approx([np.mean(error[~is_held_out] ** 2) / 2 for error in errors])
    assert 3 <= curve.at[curve.best] <= 6
    assert overfitting.by_step(result).held_out[-1] == approx(curve.held_out[-1], rel=1e-3)
    assert overfitting.by_penalty(result).fitted[-1] == approx(y[~is_held_out].var() / 2, rel=0.02)


def test_network_has_multiple_minima_of_similar_loss():
    rng = np.random.default_rng(0)
    x = rng.uniform(1990, 2020, 80)
    result = fit(x, 100 * np.sin(x / 2) + rng.normal(0, 30, 80), model="network", units=7, starts=12)
    assert len(result.valleys) > 1 and result.errors.rmse < 30 and result.interval(2000) is None
    assert sum(run.loss < 1.5 * result.loss for run in result.runs) >= 10
    parameters, x_new = result.parameters, 2001.5
    expected = parameters["c"] + sum(
        parameters[f"v{i}"] * np.tanh(parameters[f"w{i}"] * x_new + parameters[f"b{i}"]) for i in range(1, 8)
    )
    assert result.predict(x_new) == approx([expected])


def test_network_learns_xor():
    x = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    y = np.where(x.prod(axis=1) > 0, "yes", "no")
    assert fit(x, y, model="network", units=4).accuracy > 0.95 > 0.75 > fit(x, y, model="logistic").accuracy


@pytest.mark.parametrize(
    "options",
    [
        {"model": "logistic", "loss": "huber"},
        {"model": "line", "loss": "log"},
        {"formula": "a*x", "loss": "log"},
        {"model": "wave", "degree": 2},
        {"model": "logistic"},
    ],
    ids=str,
)
def test_incompatible_options_raise(options):
    with pytest.raises(InputError, match=r"cannot use the loss|A degree of 2 needs|two values"):
        fit([1, 2, 3], [1, 2, 4], **options)


def test_minimize_matches_textbook_examples():
    result = minimize("2*y**2 + 0.1*x**2", start=(-5, -2), optimizer="momentum", beta=0.5, rate=0.6, steps=20)
    assert result.parameters == approx({"x": 0.00718787, "y": 0.00255327}, abs=5e-9)
    for function in ("x**2", lambda x: x**2):
        assert minimize(function, start=10, rate=0.2, steps=10).parameters == approx({"x": 0.060466176})
    assert minimize("(1 - x)^2 + 100*(y - x^2)^2").weights == approx([1, 1])


@pytest.mark.parametrize("seed", range(3))
def test_himmelblau_has_four_minima(seed):
    valleys = minimize("(x**2 + y - 11)**2 + (x + y**2 - 7)**2", seed=seed).valleys
    expected = [(-3.779310, -3.283186), (-2.805118, 3.131313), (3, 2), (3.584428, -1.848127)]
    assert np.array(sorted(valley.weights.tolist() for valley in valleys)) == approx(
        np.array(expected), abs=1e-6
    )


def test_minimize_accepts_array_and_scalar_callables():
    assert minimize(lambda v: np.sum((v - [1, 2, 3]) ** 2), start=[0, 0, 0]).weights == approx([1, 2, 3])
    assert minimize(lambda t: t - math.log(t), starts=4).parameters == approx({"t": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    "surface",
    [
        "x^2 - y^2",
        "x",
        "x^3",
        "exp(x)",
        "-log(x)",
        "exp(x) + y^2",
        "log(1 + exp(x)) + y^2",
        "log(abs(x))",
        "x^2 + 1/(y^2 + 1)",
        "x^2 + 1/y^2",
        "log(x^2 + y^2)",
    ],
)
def test_function_without_minimum_is_reported(surface):
    result = minimize(surface)
    assert (
        result.status != "converged"
        and not result.valleys
        and list_codes(result)[0] in ("unbounded", "no-minimum")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("surface", "level"),
    [
        ("(x - y)^2", True),
        ("x^2*y^2", True),
        ("sqrt(1 - x^2 - y^2)", True),
        ("(x^2 + y^2 - 1)^2", True),
        ("x^4 + y^2", False),
        ("sin(x) + sin(y)", False),
    ],
)
def test_non_isolated_minima_are_reported(surface, level):
    result = minimize(surface)
    assert result.status == "converged" and ("flat-minimum" in list_codes(result)) == level


@pytest.mark.slow
@pytest.mark.parametrize("start", [None, (0, 1), (0, 0), (0.001, 0)])
@pytest.mark.parametrize("surface", ["(y - x^2)*(y - 2*x^2)", "(y + x^2)*(y + 3*x^2) + 5"])
def test_degenerate_saddle_is_not_a_minimum(surface, start):
    result = minimize(surface, start=start)
    assert result.status != "converged" and not result.valleys


@pytest.mark.slow
@pytest.mark.parametrize("surface", ["sqrt(x)", "sqrt(x) + y^2", "log(x)"])
def test_run_stalls_at_domain_boundary(surface):
    result = minimize(surface)
    assert result.status == "stalled" and "edge" in result.best.termination.message and not result.valleys


def test_failed_line_search_is_not_repeated_at_every_step(monkeypatch):
    options = {"start": (1e-60, 1), "rate": 1, "schedule": "line-search", "steps": 45}
    result = minimize("sqrt(x) + y^2", starts=0, **options)
    monkeypatch.setattr("gd_core.solver.stepping.descend", counted := Mock(wraps=descend))
    repeated = solve_problem(result.problem, result.options)
    assert counted.call_count == 1 and repeated.best.steps == 45
    assert (repeated.best.path == repeated.best.path[0]).all()


@pytest.mark.slow
def test_line_search_stops_once_it_cannot_leave_the_domain_boundary():
    result = minimize("sqrt(x) + y^2", start=(0.01, 1), optimizer="gd")
    assert result.status == "stalled" and result.best.steps < result.config.steps


@pytest.mark.slow
def test_narrow_minimum_on_plateau_is_not_reported_unbounded():
    assert "unbounded" not in list_codes(minimize("-exp(-1000*abs(x))"))


def test_quadratic_with_large_offset_converges():
    result = minimize("x^2 + y^2 + 1e12", start=(3, 3))
    assert result.status == "converged" and result.weights == approx([0, 0])


def test_degenerate_minimum_along_curve_is_found():
    (valley,) = minimize("(y - x^2)^2 + x^4/100").valleys
    assert valley.weights == approx([0, 0], abs=0.01)


def test_flat_minimum_counts_once_and_local_minimum_is_flagged():
    assert [len(minimize(surface).valleys) for surface in ("(x - y)^2", "x^4", "(x - 300)^2")] == [1, 1, 1]
    result = minimize("x^3 - 3*x")
    assert result.weights == approx([1]) and get_values(result, "unbounded")["has_local_minima"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("surface", "bottom"),
    [("(x - 100)^4", [100]), ("x^6", [0]), ("x^2 + y^4", [0, 0]), ("abs(x) + abs(y - 2)", [0, 2])],
)
def test_flat_or_nonsmooth_minimum_counts_once(surface, bottom):
    (valley,) = minimize(surface).valleys
    assert valley.weights == approx(bottom, abs=2e-3)


def test_single_outcome_category_warns_and_numeric_categories_raise():
    separated = fit(list("aabbcc"), [0, 1, 0, 1, 1, 1], model="logistic")
    assert get_values(separated, "separable-classes") == {"column": "x", "category": "c", "outcome": "1"}
    with pytest.raises(InputError, match="categories that are numbers"):
        fit(pd.DataFrame({"group": pd.Categorical([10, 20, 40] * 3)}), range(9))


@pytest.mark.parametrize(("inputs", "units", "runs"), [(1, 1, 1), (1, 4, 3), (3, 2, 5)])
def test_network_derivatives_match_finite_differences(inputs, units, runs):
    rng, model = np.random.default_rng(units), Network()
    x = np.c_[rng.normal(size=(9, inputs)), np.ones(9)]
    theta, loss_derivative = rng.normal(size=(units * (inputs + 2) + 1, runs)), rng.normal(size=(9, runs))
    prediction, jacobian = model.derivative(x, theta)
    assert prediction == approx(model.predict(x, theta))
    hessian = model.second_derivative(x, theta, loss_derivative)
    for i, offset in enumerate(1e-6 * np.eye(len(theta))[:, :, None]):
        (up, jacobian_up), (down, jacobian_down) = (model.derivative(x, theta + s * offset) for s in (1, -1))
        assert jacobian[:, i] == approx((up - down).T / 2e-6, abs=1e-7)
        assert hessian[:, i] == approx(
            np.einsum("rpn,nr->rp", jacobian_up - jacobian_down, loss_derivative) / 2e-6, abs=1e-7
        )


def test_unbounded_python_function_reports_its_last_finite_point():
    result = minimize(lambda a, b: a * a - b, start=[1, 1])
    assert result.status == "diverged"
    assert np.isfinite([result.loss, *result.parameters.values()]).all()
