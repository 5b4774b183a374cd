"""Tests of `Fit.equation` and `Fit.summary`."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from gd_core import fit, minimize
from gd_core.formula.parsing import parse_formula
from gd_core.formula.tree import evaluate_tree
from gd_core.results.equation import format_expression

X = np.linspace(1, 10, 24)
Y = np.sin(X) - 0.2 * X + 0.1 * np.random.default_rng(0).normal(size=len(X))


@pytest.mark.parametrize(
    ("offset", "options"),
    [
        (0, {}),
        (2000, {"degree": 3}),
        (0, {"model": "wave"}),
        (0, {"model": "network", "units": 2, "starts": 1}),
    ],
)
def test_equation_reproduces_the_predictions(offset, options):
    result = fit(X + offset, Y, **options)
    predicted = evaluate_tree(parse_formula(result.equation).right, {"x": X + offset})
    assert predicted == approx(result.predict(X + offset), abs=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        "a - b*x", "a - (b - x)", "-a*x + b", "-(a + x)*b", "a/(b*x)", "a/-b", "a^2 - b^2", "x^a^2", "(x^a)^b",
        "-a^2", "x^-a", "a*-b", "1 - -a", "x - (a*x + b)", "x - a/b*x", "exp(-(a*x))", "a + (b + x)", "-(-a)",
        "where(a < x <= 4, a, b)", "(x > a)*b + max(a, -b)", "(x != a) - (x == b)",
    ],
)  # fmt: skip
@pytest.mark.parametrize("sign", [1, -1])
def test_substituted_expression_has_the_same_value(formula, sign):
    tree, values = parse_formula(formula).right, {"a": sign * 1.5, "b": sign * 0.25}
    text = format_expression(tree, {name: str(value) for name, value in values.items()})
    assert evaluate_tree(parse_formula(text).right, {"x": 3.0}) == approx(
        evaluate_tree(tree, values | {"x": 3.0})
    )


def test_equation_names_the_columns_and_categories():
    inputs = {"dose (mg)": [0, 1, 0, 1, 2], "site": ["a", "a", "b", "b", "b"]}
    assert fit(inputs, {"rate": [1, 3, -2, 0, 2]}).equation == "rate = 2*`dose (mg)` - 3*[site = b] + 1"
    classifier = fit([1, 2, 3, 4], ["no", "yes", "no", "yes"], model="logistic")
    assert classifier.equation.startswith("P(y = yes) = sigmoid(0.908184*x - 2.27046")


def test_summary_leads_with_the_equation_and_the_parameter_table():
    x, y = [5, 10, 15, 25], [5, 4.3, 3.7, 2.9]
    equation, table, metrics, descent = fit(x, y).summary().split("\n\n")
    assert equation == "y = -0.103429*x + 5.39714"
    assert table.splitlines()[1].split()[:3] == ["w", "-0.103429", f"{stats.linregress(x, y).stderr:.6g}"]
    assert metrics.startswith("4 rows, RMSE") and "converged" in descent


def test_summary_of_a_diverged_fit_has_no_parameters():
    summary = fit(X, Y, rate=10).summary()
    assert "diverged" in summary and "Parameter" not in summary


def test_summary_of_a_minimization_shows_the_function():
    assert minimize("(x - 1)^2").summary().startswith("f(x) = (x - 1)^2\n\nParameter  Value\nx          1\n")


@pytest.mark.parametrize("formula", ["a*exp(-k*x)", "a*exp(-(k*x))", "a*exp(k*x)"])
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_equation_has_no_negative_zero(formula, zero):
    assert fit(X, Y, formula=formula, fixed={"k": zero}).equation.endswith("*exp(0*x)")
