"""Among parameter vectors that give the same curve, a fit reports the conventional one on every seed."""

import numpy as np
import pytest
from pytest import approx

from gd_core import fit
from tests.support.data import ROOT, load_xy
from tests.support.diagnostics import get_values

TIME = np.linspace(0.25, 24, 30)
ABSORPTION = 10 * (np.exp(-0.15 * TIME) - np.exp(-1.2 * TIME))
ANGLE = np.linspace(0, np.pi, 19)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "x", "y", "expected"),
    [
        ("A*(exp(-ke*x)-exp(-ka*x))", TIME, ABSORPTION, [10, 0.15, 1.2]),
        ("D*ka/(ka-ke)*(exp(-ke*x)-exp(-ka*x))", TIME, ABSORPTION, [8.75, 1.2, 0.15]),
        ("a*exp(-k*x)+b*exp(-m*x)", TIME, 3 * np.exp(-0.1 * TIME) + 8 * np.exp(-TIME), [3, 0.1, 8, 1]),
        ("I0*cos(x-t0)^2+c", ANGLE, 5 * np.cos(ANGLE - 1.2) ** 2 + 1, [5, 1.2, 1]),
        ("I0*cos(x-t0)^2+c", ANGLE, 5 * np.cos(ANGLE + 0.4) ** 2 - 3, [5, -0.4, -3]),
        ("sin(w*x+p)", TIME, np.sin(2 - 0.7 * TIME), [0.7, np.pi - 2]),
        (
            "a*exp(-((x-m)/s)^2)+b*exp(-((x-n)/t)^2)",
            TIME,
            2 * np.exp(-(((TIME - 6) / 3) ** 2)) + 5 * np.exp(-(((TIME - 16) / 2) ** 2)),
            [2, 6, 3, 5, 16, 2],
        ),
    ],
    ids=["absorption", "dose", "two decays", "polarizer", "negative offset", "no amplitude", "two peaks"],
)
def test_the_conventional_parameters_are_reported(formula, x, y, expected, seed):
    result = fit(x, y + np.random.default_rng(seed).normal(0, 0.002, len(x)), formula=formula, seed=seed)
    assert result.status == "converged" and result.weights == approx(expected, rel=0.01)


def test_a_squared_cosine_has_a_period_of_pi():
    assert fit(ANGLE, 5 * np.cos(ANGLE - 1.2) ** 2 + 1, formula="I0*cos(x-t0)^2+c").period == approx(np.pi)


@pytest.mark.parametrize("seed", range(3))
def test_redundant_parameters_have_an_ordinary_size(seed):
    x, y = load_xy(ROOT / "tests" / "files" / "cases" / "decay.csv", skiprows=1)
    result = fit(x, y, formula="a*exp(b-k*x)", seed=seed)
    assert 1 < result.parameters["a"] < 100 and abs(result.parameters["b"]) < 3
    assert result.predict(x) == approx(fit(x, y, formula="a*exp(-k*x)").predict(x))
    assert get_values(result, "unidentifiable-parameters")["names"] == ["a", "b"]
