"""Tests of formula parsing, automatic differentiation and the diagnostics of formula fits."""

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gd_core import InputError, fit, shapes
from gd_core.formula.model import FormulaModel, bind_formula
from gd_core.formula.parsing import RESERVED_FUNCTIONS, parse_formula
from gd_core.formula.tape import Tape, Tracer
from gd_core.formula.tree import Call, Name, Number, evaluate_tree, list_names
from tests.support.diagnostics import get_values, list_codes

X = np.linspace(1, 9, 30)
NOISE = np.random.default_rng(0).normal(size=30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y = a*x^2 + 1", 19),
        ("a*x**2**0.5", 2 * 3 ** (2**0.5)),
        ("-x^a", -9),
        ("a^-x", 1 / 8),
        ("f(x) = a×x² − 1.5e1", 3),
        ("y ~ np.exp[-a/x] + ln(x)", np.exp(-2 / 3) + np.log(3)),
        ("a*e^(x/3)", 2 * np.e),
        ("sin(pi/a) + cos(π) + tan(x) + tanh(x) + arctan(x)", np.tan(3) + np.tanh(3) + np.arctan(3)),
        ("sqrt(abs(a - x^3)) * sigmoid(x - 3)", 2.5),
        ("lambda*`sale price`/x", 10),
    ],
)
def test_common_notations_evaluate_correctly(text, expected):
    assert evaluate_tree(
        parse_formula(text).right, {"a": 2.0, "x": 3.0, "lambda": 5.0, "sale price": 6.0}
    ) == approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2x + b", "character 2, “2▸x"),
        ("a*(x + b", "character 3.*never closed"),
        ("a*x + b)", "character 8.*never opened"),
        ("a*x +", "character 6.*missing"),
        ("a**/x", "character 4"),
        ("a(x + 1)", "Unknown function a"),
        ("a*exp x", "character 7"),
        ("a*exp()", "missing"),
        ("0,5*a*x", "decimals with a point"),
        ("__import__('os').system('true')", "Unexpected character"),
        ("x.real*a", "Unexpected character"),
        ("a if x else b", "operator"),
        ("y = a = x", "Unexpected character"),
        ("1e999*a*x", "too large"),
        ("a*x" + " + x" * 200, "limit is 400"),
        ("(" * 60 + "a*x" + ")" * 60, "nested"),
        ("-" * 300 + "a*x", "nested"),
        ("+".join(f"p{i}*x" for i in range(21)), "21 parameters"),
        ("a + b", "uses no input"),
        ("2*x", "no parameter"),
        ("a*x + y", "column to predict"),
        ("y^2 = a*x", "left of the = sign"),
        ("x = a*x", "not the column to predict"),
        ("a*log(x - 5)", "no finite value at x = 1, because of log"),
        ("log(y) = a*x", "no logarithm"),
    ],
)
def test_invalid_formula_raises_with_reason(text, message):
    with pytest.raises(InputError, match=message):
        fit(X, X - 3, formula=text)


FORMULA_TOKENS = [
    *"abxye12.0+-*/^()[] =,`'_²π",
    "**",
    "exp",
    "log(",
    "pi",
    "1e",
    "lambda",
    "\n",
    "\0",
    "é",
    "٣",
]


@settings(max_examples=1500)
@given(st.text(max_size=12) | st.lists(st.sampled_from(FORMULA_TOKENS), max_size=14).map("".join))
def test_arbitrary_text_raises_input_error_or_evaluates(text):
    try:
        model = bind_formula(parse_formula(text), 1, ())
    except InputError:
        return
    assert model.derivative(X[:, None], np.ones((len(model.names), 2)))[0].shape == (30, 2)


def extend_text_strategy(children):
    """Return a Hypothesis strategy for formula text that applies one operation to `children`."""
    joined = st.tuples(children, st.sampled_from(["+", "-", "*", "/"]), children).map(" ".join)
    return (
        joined | children.map("({})".format) | children.map("-{}".format) | children.map("tanh({})**2".format)
    )


@settings(max_examples=150)
@given(st.recursive(st.sampled_from(["a", "x", "2.5"]), extend_text_strategy))
def test_operator_precedence_matches_pandas(text):
    values = {"a": np.float64(0.7), "x": np.float64(-1.9)}
    with np.errstate(all="ignore"):
        actual = evaluate_tree(parse_formula(text).right, values)
        if np.isfinite(actual) and len(text) < 200:
            assert actual == approx(pd.eval(text, local_dict=values, engine="python"))


def extend_tree_strategy(children):
    """Return a Hypothesis strategy for `Call` nodes whose arguments are drawn from `children`."""
    binary = st.sampled_from([np.add, np.subtract, np.multiply, np.divide, np.power])
    unary = st.sampled_from([np.negative, *RESERVED_FUNCTIONS.values()])
    return st.builds(Call, binary, st.tuples(children, children)) | st.builds(
        Call, unary, st.tuples(children)
    )


@settings(max_examples=300)
@given(
    st.recursive(
        st.sampled_from([Name("a"), Name("b"), Name("x"), Number(1.7)]), extend_tree_strategy, max_leaves=8
    )
)
def test_random_tree_derivatives_match_finite_differences(tree):
    tree = Call(np.add, (tree, Call(np.multiply, (Name("a"), Name("x")))))
    model, x = FormulaModel(tree, {"x": 0}, ("a", "b")), np.array([[0.37], [0.83]])
    theta, offset = np.array([[0.61], [1.23]]), 1e-6 * np.eye(2)
    value, jacobian = model.derivative(x, theta)
    (above, jacobian_above), (below, jacobian_below) = (
        model.derivative(x, theta + sign * offset) for sign in (1, -1)
    )
    if np.isfinite([above, below]).all() and max(np.abs(value).max(), np.abs(jacobian).max()) < 1e3:
        assert jacobian[0] == approx((above - below).T / 2e-6, rel=1e-5, abs=1e-6), list_names(tree)
        hessian = model.second_derivative(x, theta, np.ones((2, 1)))[0]
        assert hessian == approx((jacobian_above - jacobian_below).sum(axis=2) / 2e-6, rel=1e-4, abs=1e-5)


def test_puromycin_fit_matches_reference_values(reference):
    rows = pd.read_csv(reference / "analysis" / "Puromycin.csv").query("state == 'treated'")
    result = fit(rows.conc, rows.rate, formula="V*conc/(K + conc)")
    assert result.parameters == approx({"V": 212.68374, "K": 0.06412128}, rel=1e-7)
    assert result.standard_errors == approx({"V": 6.94716, "K": 0.00828095}, rel=1e-6)


def test_errors_and_intervals_match_scipy():
    y = 5 * np.exp(-0.4 * X) + 1 + 0.05 * NOISE
    expected, covariance = scipy.optimize.curve_fit(
        lambda x, a, b, c: a * np.exp(b * x) + c, X, y, [5, -0.4, 1]
    )
    result = fit(X, y, formula="a*exp(b*x) + c")
    assert list(result.parameters.values()) == approx(expected, rel=1e-6) and result.intercept is None
    assert list(result.standard_errors.values()) == approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    gradient = np.array([np.exp(12 * expected[1]), 12 * expected[0] * np.exp(12 * expected[1]), 1])
    half_width = scipy.stats.t.ppf(0.975, 27) * np.sqrt(
        result.errors.rmse**2 * 30 / 27 + gradient @ covariance @ gradient
    )
    assert np.ravel(result.interval(12)) == approx(
        result.predict(12) + half_width * np.array([-1, 1]), rel=1e-6
    )


def test_log_target_fits_in_log_space_and_predicts_in_original_units():
    y = 3 * X**1.7 * np.exp(0.1 * NOISE)
    result, expected = (
        fit(X, y, formula="log(y) = a + b*log(x)"),
        sm.OLS(np.log(y), sm.add_constant(np.log(X))).fit(),
    )
    frame = expected.get_prediction([1, np.log(4)]).summary_frame()
    assert list(result.standard_errors.values()) == approx(expected.bse)
    assert result.predict(4) == approx(np.exp(frame["mean"]))
    assert np.ravel(result.interval(4)) == approx(
        np.exp(frame[["obs_ci_lower", "obs_ci_upper"]].to_numpy()[0])
    )
    assert result.chance_below(4, result.interval(4)[0][0]) == approx([0.025])
    assert result.errors.rmse == approx(np.sqrt(np.mean((np.exp(expected.fittedvalues) - y) ** 2)))


def test_explicit_start_and_rate_match_textbook_loop():
    y, a, b = 2 * np.sqrt(X) + 0.1 * NOISE, 1.0, 1.0
    for _ in range(50):
        error = a * X**b - y
        a, b = a - 0.002 * np.mean(error * X**b), b - 0.002 * np.mean(error * a * X**b * np.log(X))
    for start in ((1, 1), {"b": 1, "a": 1}):
        assert fit(X, y, formula="a*x^b", start=start, rate=0.002, steps=50).parameters == approx(
            {"a": a, "b": b}
        )


def test_start_in_local_minimum_is_kept_and_better_minimum_is_reported():
    result = fit(X, np.sin(2 * X), formula="a*sin(w*x)", start={"w": 4.7})
    assert result.best.path[0, 1] == approx(4.7) and result.parameters["w"] > 3
    assert "missed-minimum" in list_codes(result)


def test_unidentifiable_parameters_are_reported():
    result = fit(X, 2 * X + 1 + NOISE, formula="a*b*x + c")
    assert result.status == "converged" and get_values(result, "unidentifiable-parameters")["names"] == [
        "a",
        "b",
    ]
    line = fit(X, 2 * X + 1 + NOISE)
    assert result.standard_errors == {"a": None, "b": None, "c": approx(line.standard_errors["b"])}


def test_step_between_rows_has_unidentifiable_location_and_steepness():
    result = fit(X, 5.0 * (X > 4), formula="a*sigmoid(k*(x - m))")
    assert get_values(result, "unidentifiable-parameters")["names"] == ["k", "m"]
    assert result.standard_errors["k"] is None


def test_out_of_domain_input_raises_and_losses_stay_finite():
    result = fit(X, np.log(X) + 0.01 * NOISE, formula="a + b*log(x)")
    assert result.defined([-1, 2]).tolist() == [False, True]
    with pytest.raises(InputError, match="at -1, which is outside its domain"):
        result.predict([2, -1])
    diverged = fit(X, np.log(X), formula="a*log(x - c)", start=(3, 0.9), rate=5, steps=9)
    assert diverged.status == "diverged" and np.isfinite(diverged.best.losses).all()


def test_fit_no_better_than_mean_warns():
    assert "no-better-than-mean" in list_codes(fit(X, 50 + NOISE, formula="a/x"))
    assert not fit(X, 50 / X + NOISE, formula="a/x").cautions


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("line", 2 * X + 1),
        ("exponential", 9 * np.exp(-0.5 * X) - 2 + 0.02 * NOISE),
        ("s-curve", 4 * np.tanh(X - 5) + 0.1 * NOISE),
        ("peak", 5 * np.exp(-((X - 6) ** 2)) + 0.1 * NOISE),
        ("wave", np.sin(3 * X) + 0.1 * NOISE),
    ],
)
def test_true_shape_ranks_first_or_second_to_peak(name, y):
    ranked = [shape.name for shape in shapes.rank_shapes(X, y)]
    assert ranked[0] == name or ranked[:2] == ["peak", name]


def test_wave_fitted_to_noise_is_not_ranked():
    ranked = {shape.name: shape.rmse for shape in shapes.rank_shapes(list(X), list(NOISE))}
    assert "wave" not in ranked and ranked["line"] > fit(X, NOISE, model="wave").errors.rmse


def test_nonlinear_heteroscedastic_residuals_warn_and_log_model_ranks_first():
    """Price is a power of carat weight, with multiplicative noise."""
    rng = np.random.default_rng(1)
    carats = rng.lognormal(-0.4, 0.55, 3000)
    price = np.exp(8.45 + 1.68 * np.log(carats) + rng.normal(0, 0.26, 3000))
    assert get_values(fit(carats, price), "residual-pattern") == {
        "is_nonlinear": True,
        "is_heteroscedastic": True,
    }
    best = min(shapes.rank_shapes(carats, price), key=lambda shape: shape.validation_nll)
    log_fit, large = fit(carats, price, formula=best.formula), carats > 1
    low, high = log_fit.interval(carats[large])
    assert best.name == "log-power" and not log_fit.cautions
    assert np.mean((low < price[large]) & (price[large] < high)) == approx(0.95, abs=0.03)


def test_tape_deduplicates_operations_and_returns_requested_outputs():
    a, b = Tracer("a"), Tracer("b")
    tape = Tape(["a", "b"], {"sum": np.exp(a * b) + np.exp(a * b), "product": a * b, "a": a, "two": 2})
    assert len(tape.operations) == 3
    for values in ([2.0, 3.0], [0.0, -1.0]):
        product = values[0] * values[1]
        assert tape.evaluate_tape(values) == {
            "sum": 2 * np.exp(product),
            "product": product,
            "a": values[0],
            "two": 2,
        }


def test_exponential_in_years_shifts_origin_to_avoid_underflow():
    years = np.linspace(2015, 2025, 41)
    y = 3 * np.exp(0.6 * (years - 2015))
    result = fit(years, y, formula="a*exp(k*x)")
    assert result.origins == {"x": 2015} and result.weights == approx([3, 0.6])
    assert fit(years, y, formula="a*exp(k*(x - 2015))").weights == approx([3, 0.6])


@pytest.mark.parametrize("seed", range(4))
def test_exponential_in_years_ranks_above_power_law(seed):
    years = np.arange(1995.0, 2025)
    y = 100 * np.exp(0.18 * (years - 1995) + np.random.default_rng(seed).normal(0, 0.08, len(years)))
    assert shapes.sort_by_validation_nll(shapes.rank_shapes(years, y))[0].name == "log-exponential"
