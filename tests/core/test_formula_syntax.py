"""Long sums and products, and the meaning of e."""

import math
import pickle
import re
import runpy
from urllib.parse import urlencode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gd_app.datasets import sources
from gd_app.exports import script
from gd_app.formatting import latex
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_core import InputError, fit, minimize
from gd_core.formula.parsing import parse_formula
from gd_core.formula.tree import evaluate_tree

X = np.linspace(0.5, 6, 30)
LONG_SUM = "a*x+b" + "".join(f"{'+-'[i % 2]}{i}*x" for i in range(1, 59))  # equals (a + 29)*x + b
ACKLEY = "-20*{exp}(-0.2*sqrt(0.5*(x^2+y^2)))-{exp}(0.5*(cos(2*pi*x)+cos(2*pi*y)))+{e}+20"


@given(st.sampled_from(["+-", "*/", "+-*/"]), st.integers(1, 199), st.integers(0, 2**32))
def test_chain_of_any_length_evaluates_as_in_python(operators, length, seed):
    random = np.random.default_rng(seed)
    text = "a" + "".join(random.choice(list(operators)) + random.choice(list("abc")) for _ in range(length))
    values = {"a": 0.9, "b": 1.3, "c": -1.1}
    assert evaluate_tree(parse_formula(text).right, values) == approx(eval(text, dict(values)), abs=1e-9)


def test_long_sum_is_fitted():
    result = pickle.loads(pickle.dumps(fit(X, 31 * X + 5, formula=LONG_SUM)))
    assert result.parameters == approx({"a": 2, "b": 5})


@pytest.mark.parametrize(
    ("formula", "expected"), [("x^2" + "-x" * 59, 29.5), ("(x-3)^2" + "*x/x" * 98, 3)], ids=["sum", "product"]
)
def test_long_chain_is_minimized(formula, expected):
    assert minimize(formula, start=[1]).parameters == approx({"x": expected})


def test_long_sum_is_typeset_as_typed():
    typeset = re.sub(r"\\,|_\{\}|\s", "", latex.format_expression(parse_formula(LONG_SUM).right, {}))
    assert typeset == LONG_SUM.replace("*", "")


def test_script_of_long_sum_reproduces_the_descent(tmp_path, capsys):
    settings = from_query(urlencode({"formula": LONG_SUM, "rate": 0.01, "steps": 20}))
    results = SessionResults(
        settings, sources.read_uploaded_source(b"x,y\n1,36\n2,68\n3,97\n4,130\n", "made_up.csv")
    )
    (path := tmp_path / "descent.py").write_text(
        script.generate_script(results.fit, results.data.x, results.data.y), "utf-8"
    )
    runpy.run_path(str(path))
    printed = dict(line.split(" = ") for line in capsys.readouterr().out.splitlines())
    assert {name: float(value) for name, value in printed.items()} == approx(results.fit.parameters)


@pytest.mark.parametrize("formula", ["a*e^(-k*x)+e", "e + a*e**(-k*x)", "e*e^(-k*x)", "a*e^x/e"])
def test_e_with_two_meanings_is_rejected(formula):
    with pytest.raises(InputError, match=r"▸e.*e is ambiguous.*exp\(1\).*another name"):
        fit(X, X, formula=formula)


@pytest.mark.parametrize(
    ("formula", "y", "expected"),
    [
        ("a*e^(-k*x)", 3 * np.exp(-0.4 * X), {"a": 3, "k": 0.4}),
        ("a*exp(-k*x)+e", 3 * np.exp(-0.4 * X) + 1, {"a": 3, "k": 0.4, "e": 1}),
        ("a*e^(-k*x)+`e`", 3 * np.exp(-0.4 * X) + 1, {"a": 3, "k": 0.4, "e": 1}),
        ("a*e^(-k*x)+exp(1)", 3 * np.exp(-0.4 * X) + math.e, {"a": 3, "k": 0.4}),
        ("a*np.e**(-k*x)+math.e", 3 * np.exp(-0.4 * X) + math.e, {"a": 3, "k": 0.4}),
        ("a*x^4+b*x^3+c*x^2+d*x+e", np.polyval([1, 2, 3, 4, 5], X), {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}),
        ("a*(1-e^2)/(1+e*cos(x))", 2 * 0.91 / (1 + 0.3 * np.cos(X)), {"a": 2, "e": 0.3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_e_with_one_meaning_is_fitted(formula, y, expected):
    assert fit(X, y, formula=formula).parameters == approx(expected)


@pytest.mark.parametrize("exp", ["exp", "e^"])
def test_ackley_with_bare_e_is_rejected(exp):
    with pytest.raises(InputError, match=r"\be is .*exp\(1\)"):
        minimize(ACKLEY.format(exp=exp, e="e"))


@pytest.mark.slow
@pytest.mark.parametrize(("exp", "e"), [("exp", "exp(1)"), ("e^", "exp(1)"), ("np.exp", "np.e")])
def test_ackley_is_zero_at_the_origin(exp, e):
    result = minimize(ACKLEY.format(exp=exp, e=e), start=[0.2, -0.1])
    assert result.parameters == approx({"x": 0, "y": 0}, abs=1e-6) and result.loss == approx(0, abs=1e-5)


def test_e_can_be_a_variable_to_minimize():
    assert minimize("(d-1)^2 + (e-2)^2").parameters == approx({"d": 1, "e": 2})
