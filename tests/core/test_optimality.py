"""`converged` means a local minimum: at a kink, with badly scaled variables, and on classic test functions."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import optimize

from gd_app.cli import main
from gd_core import fit, minimize
from tests.support.diagnostics import list_codes

KNEE = "a+b*x+c*abs(x-k)"
BUKIN = "100*sqrt(abs(y-0.01*x^2))+0.01*abs(x+10)"
RASTRIGIN = "50+" + "+".join(f"x{i}^2-10*cos(2*pi*x{i})" for i in range(1, 6))


def generate_knee(seed):
    """Made-up rows. The one at the knee is low, which puts the best k on it."""
    random, x = np.random.default_rng(seed), np.linspace(0, 10, 21)
    y = 1 + 0.5 * x + 1.5 * np.abs(x - 5) + random.normal(0, 0.2, 21)
    y[10] -= 1.5
    return x, y


def compute_knee_profile(x, y):
    """Return the least sum of squares and its k, by linear least squares at every row and on a fine grid."""
    candidates = np.union1d(x[1:-1], np.linspace(x[1], x[-2], 1000))
    designs = (np.c_[np.ones_like(x), x, np.abs(x - k)] for k in candidates)
    return min((np.linalg.lstsq(design, y)[1][0], k) for design, k in zip(designs, candidates, strict=True))


@pytest.mark.parametrize(("seed", "x_unit", "y_unit"), [(0, 1, 1), (1, 1, 1), (2, 1e4, 1e-5), (3, 1e-3, 1e6)])
def test_fit_converges_with_the_knee_on_a_row(seed, x_unit, y_unit):
    x, y = generate_knee(seed)
    x, y = x * x_unit, y * y_unit
    squares, k = compute_knee_profile(x, y)
    assert k in x
    result = fit(x, y, formula=KNEE)
    assert result.status == "converged" and result.parameters["k"] == approx(k, rel=1e-7)
    assert np.sum((result.predict(x) - y) ** 2) == approx(squares, rel=1e-8, abs=0)


def test_command_line_reports_a_knee_on_a_row_as_converged(tmp_path, capsys):
    path = tmp_path / "knee.csv"
    np.savetxt(path, np.column_stack(generate_knee(0)), delimiter=",", header="x,y", comments="")
    main(["fit", str(path), "--formula", KNEE, "--json"])
    assert json.loads(capsys.readouterr().out)["status"] == "converged"


def test_nonsmooth_point_that_is_not_the_minimum_is_not_converged():
    x, y = generate_knee(0)
    a, b, c = np.linalg.lstsq(np.c_[np.ones_like(x), x, np.abs(x - 3)], y)[0]
    assert fit(x, y, formula=KNEE, start={"a": a, "b": b, "c": c, "k": 3}, steps=0).status == "unfinished"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("(x-3e-9)^2*1e18+(y-2)^2", [3e-9, 2]),
        ("(1e9*x-3)^4+(y-2)^2", [3e-9, 2]),
        ("(x-3e-9)^2*1e18+(y^2-1)^2+(y+1)^2/10", [3e-9, -1]),
        ("(1e6*x-1)^2+100*(y-(1e6*x)^2)^2", [1e-6, 1]),
        (lambda x, y: (x - 3e-9) ** 2 * 1e18 + (y - 2) ** 2, [3e-9, 2]),
        (lambda x, y: np.hypot(1, 1e9 * x - 3) + (y - 2) ** 2, [3e-9, 2]),
    ],
)
def test_badly_scaled_variables_reach_the_minimum(function, expected):
    result = minimize(function, starts=8)
    assert result.status == "converged" and result.weights == approx(expected, rel=1e-5, abs=0)


def test_steep_variable_does_not_hide_an_unconverged_one():
    result = minimize("(x-3e-9)^2*1e18+(y-2)^2", start=(1, 2.01), rate=2.5e-19, steps=40)
    assert result.parameters["y"] == approx(2.01) and result.status == "unfinished"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (BUKIN, [-10, 1]),
        ("abs(1-x)+10*abs(y-x^2)", [1, 1]),
        ("abs(x-y)+abs(y-z)+0.01*abs(x-3)", [3, 3, 3]),
    ],
)
def test_nonsmooth_function_converges_only_at_its_minimum(formula, expected):
    (valley,) = minimize(formula, starts=4).valleys
    assert valley.weights == approx(expected, abs=1e-5)


@pytest.mark.parametrize(("formula", "start"), [(BUKIN, (5, 0.25)), ("abs(y)-x^2", (0, 0)), ("-abs(x)", 0)])
def test_zero_gradient_at_a_nonsmooth_point_is_not_converged(formula, start):
    assert minimize(formula, start=start, steps=0).status != "converged"


@pytest.mark.parametrize(
    "formula",
    [
        "(1e4*x*y-1)**2+(exp(-x)+exp(-y)-1.0001)**2",  # Powell's badly scaled function
        "(x-1e6)**2+(y-2e-6)**2+(x*y-2)**2",  # Brown's
        "abs(x*sin(x)+0.1*x)+abs(y*sin(y)+0.1*y)",  # Alpine
    ],
)
def test_nelder_mead_cannot_improve_a_converged_run(formula):
    valleys = minimize(formula, starts=4).valleys
    assert valleys
    for valley in valleys:
        simplex = valley.weights * (1 + np.vstack([np.zeros(2), 1e-4 * np.eye(2)]))
        reference = optimize.minimize(
            lambda point: eval(formula, vars(np).copy(), dict(zip("xy", point, strict=True))),
            valley.weights,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-14, "fatol": 1e-14},
        )
        assert valley.loss == approx(reference.fun, abs=1e-9)


def test_rastrigin_reports_a_local_minimum(capsys):
    main(["minimize", RASTRIGIN])
    output = capsys.readouterr().out
    assert (
        "Converged to a local minimum" in output and "Every start found a different local minimum" in output
    )
    assert "local-minimum" in list_codes(minimize(RASTRIGIN))


def test_missed_lower_minimum_is_reported():
    result = minimize("(x^2-1)^2+0.3*x", start=1)
    assert result.parameters["x"] > 0 and "missed-minimum" in list_codes(result)
    assert not minimize("(x-1)^2").cautions


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("minimum", [(1, -2), (0, 0)])
def test_large_constant_does_not_hide_the_minimum_of_a_python_function(offset, minimum):
    result = minimize(lambda x, y: (x - minimum[0]) ** 2 + 3 * (y - minimum[1]) ** 2 + offset, start=[3, 1])
    assert result.status == "converged"
    assert result.best.values == approx(minimum, abs=1e-5)


def test_large_constant_does_not_make_an_inflection_point_a_minimum():
    assert minimize(lambda x, y: x**3 + y**2 + 1e9, start=[3, 1]).status != "converged"
