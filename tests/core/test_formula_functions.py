"""The functions, comparisons and notations of formulas, and the shapes that use them."""

import math
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gd_core import InputError, fit, shapes
from gd_core.formula import convert_to_positional, erf, parse_formula, select_columns
from gd_core.formula.model import bind_formula

CASES = Path(__file__).parents[1] / "files" / "cases"
X = np.linspace(0.11, 0.93, 7)
REFERENCES = {
    "erf(a*x - b)": lambda x, a, b: np.vectorize(math.erf)(a * x - b),
    "sinh(a*x)*cosh(b*x)": lambda x, a, b: np.sinh(a * x) * np.cosh(b * x),
    "arcsin(a*x)*arccos(b*x)": lambda x, a, b: np.arcsin(a * x) * np.arccos(b * x),
    "sign(x - a)*b^2": lambda x, a, b: np.sign(x - a) * b**2,
    "min(a*x, b^2, 0.5)": lambda x, a, b: np.minimum(a * x, min(b**2, 0.5)),
    "max(x - a, 0)^2*b": lambda x, a, b: np.maximum(x - a, 0) ** 2 * b,
    "power(a*x, b)": lambda x, a, b: (a * x) ** b,
    "where(x < a, a*b*x, exp(b*x))": lambda x, a, b: np.where(x < a, a * b * x, np.exp(b * x)),
    "where(x > 0.5, a*log(x - 0.5)*b, a*b^2)": lambda x, a, b: np.where(
        x > 0.5, a * np.log(abs(x - 0.5)) * b, a * b**2
    ),
    "(0.2 ≤ x < a)*b^2 - (x != 2)": lambda x, a, b: ((x >= 0.2) & (x < a)) * b**2 - 1,
    "sin(2πa*x) + 2π*b": lambda x, a, b: np.sin(2 * np.pi * a * x) + 2 * np.pi * b,
}


def read_case(name):
    """Return the columns of the CSV file `name`."""
    return np.loadtxt(CASES / name, delimiter=",", skiprows=1).T


@pytest.mark.parametrize("text", REFERENCES)
def test_values_and_two_derivatives_match_finite_differences(text):
    model, theta, step = bind_formula(parse_formula(text), 1, ()), np.array([0.7, 0.6]), 1e-4

    def evaluate(offset):
        return REFERENCES[text](X, *(theta + step * offset))

    axes = np.eye(2)
    prediction, jacobian = model.derivative(X[:, None], theta[:, None])
    assert prediction[:, 0] == approx(evaluate(0)) and model.predict(X[:, None], theta[:, None]) == approx(
        prediction
    )
    assert jacobian[0] == approx(np.array([evaluate(u) - evaluate(-u) for u in axes]) / (2 * step), abs=1e-5)
    expected = [
        [(evaluate(u + v) - evaluate(u - v) - evaluate(v - u) + evaluate(-u - v)).sum() for u in axes]
        for v in axes
    ]
    hessian = model.second_derivative(X[:, None], theta[:, None], np.ones((len(X), 1)))[0]
    assert hessian == approx(np.array(expected) / (4 * step**2), rel=1e-5, abs=1e-5)


def test_erf_has_double_precision():
    z = np.concatenate(
        [np.random.default_rng(0).uniform(-7, 7, 20_000), np.logspace(-300, 0, 200), [0, -np.inf]]
    )
    assert erf(z) == approx([math.erf(value) for value in z], rel=5e-16, abs=0)
    assert np.isnan(erf(np.nan))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*e^(bx)", r"did you mean b\*x\?"),
        ("ax^2+b*x+c", r"did you mean a\*x\?"),
        ("a*x^2+bx+c", r"did you mean b\*x\?"),
        ("a*exp(-kt)", r"did you mean k\*t\?"),
        ("a*min(x)", "min takes 2 or more arguments"),
        ("a*exp(0,5*x)", "decimals with a point"),
        ("where(x, a, b)", "must be a comparison"),
        ("a*sin(x/2π)", "ambiguous"),
        ("sinh(y) = a*x", "left of the = sign"),
    ],
)
def test_invalid_formula_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        fit(*read_case("decay.csv"), formula=text)


@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("min + (max - min)/(1 + (x/k)^power)", ("min", "max", "k", "power")),
        ("max*max(x, sign)", ("max", "sign")),
        ("a*exp(-(x - cx)^2) + c", ("a", "cx", "c")),
        ("a*x + bx", ("a", "bx")),
        ("`ax`^2 + b*x", ("ax", "b")),
        ("a*exp(-x/t)", ("a", "t")),
        ("a*exp(-k*t)", ("a", "k")),
        ("T(u) = a*exp(-u/t)", ("a", "t")),
        ("f(x, a, b) = a*x + b", ("a", "b")),
        ("x = v*t + x0", ("v", "x0")),
    ],
)
def test_unambiguous_names_are_parameters(text, parameters):
    assert bind_formula(parse_formula(text), 1, ()).names == parameters


@pytest.mark.parametrize(
    ("text", "x_names", "y_name", "expected", "positional"),
    [
        ("x = v*t + x0", ["t"], "x", ["t"], "y = v*x + x0"),
        ("x = v*t + x0", [], None, ["t"], "y = v*x + x0"),
        ("x = v*y + x0", [], None, ["y"], "y = v*x + x0"),
        ("x(t) = v*t + c*power", ["t"], None, ["t", "power"], "y = v*x1 + c*x2"),
        ("x = power(power, b)", [], None, ["power"], "y = power(x, b)"),
    ],
)
def test_named_columns_are_selected_and_rewritten_by_position(text, x_names, y_name, expected, positional):
    formula = parse_formula(text)
    assert select_columns(formula, ["t", "x", "y", "power"], x_names, y_name) == (expected, "x")
    assert convert_to_positional(formula, expected, "x") == positional
    original, rewritten = (
        bind_formula(parse_formula(source), len(expected), expected, "x") for source in (text, positional)
    )
    assert (original.names, *original.inputs.values()) == (rewritten.names, *rewritten.inputs.values())


def test_positional_formula_keeps_one_letter_parameters_and_adds_named_columns():
    columns = ["Tax", "a", "Area", "Cost"]
    assert select_columns(parse_formula("a*x + b"), columns, ["Tax"], "Cost")[0] == ["Tax"]
    assert convert_to_positional(parse_formula("a*x + b*Area"), ["Tax", "Area"], "Cost") == "a*x1 + b*x2"
    with pytest.raises(InputError, match="names the column Area, so x is ambiguous"):
        select_columns(parse_formula("a*x + b*Area"), columns, [], None)


@pytest.mark.parametrize(
    ("name", "text", "parameter", "expected"),
    [
        ("decay.csv", "a*exp(-k*t)", "k", approx(0.4692454)),
        ("step.csv", "a*erf((x-m)/s)+c", "m", approx(4.034469)),
        ("knee.csv", "a*min(x-k,0) + b*x + c", "k", approx(4, abs=0.05)),
        ("knee.csv", "where(x<k,a,b)*(x-k) + c", "k", approx(4, abs=0.05)),
    ],
)
def test_case_converges(name, text, parameter, expected):
    result = fit(*read_case(name), formula=text)
    assert result.status == "converged" and result.parameters[parameter] == expected


@pytest.mark.parametrize("text", ["where(x < k, a, b)", "a + b*(x > k)", "a*sign(x - k) + b"])
def test_threshold_matches_exhaustive_search(text):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 10, 600))
    y = 2 + 3 * (x > 6.1) + rng.normal(size=len(x))
    split = min(range(1, len(x)), key=lambda i: y[:i].var() * i + y[i:].var() * (len(x) - i))
    result = fit(x, y, formula=text)
    assert result.status == "converged" and x[split - 1] < result.parameters["k"] < x[split]
    assert [item.code for item in result.diagnostics if item.severity == "warning"] == [
        "threshold-parameters"
    ]
    assert result.standard_errors["k"] is None and result.standard_errors["a"] > 0


@pytest.mark.parametrize(("x_unit", "y_unit", "sign"), [(1e-12, 1e5, 1), (1, 1, -1), (1e8, 1e-9, 1)])
def test_dose_response_fits_a_zero_dose_and_seven_decades(x_unit, y_unit, sign):
    dose = np.append(0, np.logspace(-4, 3, 11))
    response = 50 + sign * 45 / (1 + (dose / 0.03) ** 1.3)
    result = fit(dose * x_unit, response * y_unit, formula=shapes.SHAPES["dose-response"].template)
    expected = {"yinf": 50 * y_unit, "y0": (50 + sign * 45) * y_unit, "EC50": 0.03 * x_unit, "h": 1.3}
    assert result.status == "converged" and result.parameters == approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("name", "compute_curve"),
    [
        ("double-exponential", lambda x: 9 * np.exp(-3 * x) + 4 * np.exp(-0.3 * x)),
        ("damped-wave", lambda x: 5 * np.exp(-0.3 * x) * np.sin(2.5 * x)),
        ("lorentzian", lambda x: 5 / (1 + (x - 4) ** 2)),
        ("broken-stick", lambda x: np.maximum(x, 4 * x - 12)),
    ],
)
def test_true_shape_ranks_first_and_waves_need_oscillation(name, compute_curve):
    x = np.linspace(0, 9, 40)
    ranked = shapes.rank_shapes(x, compute_curve(x) + np.random.default_rng(0).normal(0, 0.02, len(x)))
    assert ranked[0].name == name
    assert any("wave" in shape.name for shape in ranked) == (name == "damped-wave")


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("a*exp(-k*Time)", ["Time (s)"], {"Time": 0}),
        ("V*[S]/(K + [S])", ["[S] (mM)"], {"S": 0}),
        ("a*exp(-t/T)", ["T (K)"], {"t": 0}),
        ("a*exp(-x/Time)", ["Time (s)"], {"x": 0}),
        ("a*Time + b*Mass", ["Time (s)", "Mass [kg]"], {"Time": 0, "Mass": 1}),
    ],
)
def test_name_without_unit_denotes_an_input_that_has_no_other_name(text, names, expected):
    assert bind_formula(parse_formula(text), len(names), names).inputs == expected


@pytest.mark.parametrize("text", ["=a*exp(-k*x)", "a⋅e^{-k∗x}"])
def test_spreadsheet_and_latex_notations_give_the_same_tree(text):
    assert parse_formula(text).right == parse_formula("a*exp(-k*x)").right


def test_shape_ranking_uses_sigma():
    x = np.linspace(1, 10, 30)
    sigma = np.where(np.arange(30) % 3, 0.01, 30)
    y = 2 + 3 * np.log(x) + np.random.default_rng(0).normal(0, sigma)
    best = shapes.rank_shapes(x, y, sigma=sigma)[0]
    assert best.name == "logarithmic" and best.rmse < 0.02
