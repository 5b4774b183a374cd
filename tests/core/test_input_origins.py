"""An input that is far from 0 gives the same curve as one that is counted from its start."""

import json

import numpy as np
import pytest
import scipy
from pytest import approx

from gd_app.cli import main
from gd_core import InputError, fit, shapes
from gd_core.solver.termination_reasons import NONSMOOTH_POINT
from tests.support.data import ROOT, load_bundled
from tests.support.diagnostics import list_codes

FRACTION = np.linspace(0, 1, 25)
NOISE = np.random.default_rng(0).normal(0, 0.02, 25)
AXES = {"years": 2000 + 24 * FRACTION, "days": 22_000 + 100 * FRACTION, "unix": 1.7e9 + 3600 * FRACTION}
# For each formula: the same function in numpy, and true parameters for x = FRACTION.
FORMULAS = {
    "a*exp(-k*x)+c": (lambda x, a, k, c: a * np.exp(-k * x) + c, [5, 6, 1]),
    "a*exp(-x/t)*sin(w*x+p)": (lambda x, a, t, w, p: a * np.exp(-x / t) * np.sin(w * x + p), [2, 1, 17, 1]),
    "a*sin(w*x+p)+c": (lambda x, a, w, p, c: a * np.sin(w * x + p) + c, [2, 17, 1, 3]),
    "L/(1+A*exp(-k*x))": (lambda x, top, a, k: top / (1 + a * np.exp(-k * x)), [9, 30, 7]),
    "a*x^2+b*x+c": (lambda x, a, b, c: a * x**2 + b * x + c, [3, -1, 2]),
}


def run_fit_command(capsys, path, *arguments):
    assert main(["fit", str(path), "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("axis", AXES)
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_curve_matches_scipy_on_x_from_its_start(formula, axis):
    (function, true), x = FORMULAS[formula], AXES[axis]
    y = function(FRACTION, *true) + NOISE
    expected = function(FRACTION, *scipy.optimize.curve_fit(function, FRACTION, y, true)[0])

    result = fit(x, y, formula=formula)

    assert result.status == "converged" and result.predict(x) == approx(expected, abs=1e-5)
    # The reported parameters and origin give that curve, and a moved origin is stated.
    assert function(x - result.origins.get("x", 0), *result.weights) == approx(expected, abs=1e-5)
    assert bool(result.origins) == ("input-origin" in list_codes(result))


@pytest.mark.parametrize("axis", AXES)
def test_a_fit_in_logs_matches_polyfit(axis):
    x, log_y = AXES[axis], 1.6 + 2.5 * FRACTION + NOISE
    result = fit(x, np.exp(log_y), formula="log(y)=log(a)+k*x")
    assert result.status == "converged"
    assert np.log(result.predict(x)) == approx(np.polyval(np.polyfit(FRACTION, log_y, 1), FRACTION), abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "axis"),
    [("a*exp(k*x)", "years"), ("a*x+b", "unix"), ("a*sigmoid((x-m)/s)", "unix"), ("a*x^b", "years")],
)
def test_the_origin_stays_at_zero_where_float64_allows(formula, axis):
    result = fit(AXES[axis], 5 / (1 + np.exp(-3 * FRACTION)) + NOISE, formula=formula)
    assert result.status == "converged" and result.origins == {}


def test_a_formula_that_depends_on_the_origin_is_refused_beyond_float64():
    with pytest.raises(InputError, match=r"Parameter a underflows float64 because x starts at 2000\."):
        fit(AXES["years"], np.exp(2.5 * FRACTION) + 10 * NOISE, formula="a*x^b")


def test_a_minimum_at_infinity_gives_finite_parameters():
    result = fit(*load_bundled("food_trucks"), formula="a*exp(-((x - m)/s)^2/2) + c")
    assert result.status == "stalled" and np.isfinite(result.weights).all()
    assert result.best.termination != NONSMOOTH_POINT


def test_timestamps_are_counted_in_days_from_the_first(capsys):
    path = ROOT / "tests" / "files" / "cases" / "cooling.csv"
    report = run_fit_command(capsys, path, "--formula", "a*exp(-k*x)+c")
    assert report["status"] == "converged"
    assert (report["parameters"]["c"], 86_400 / report["parameters"]["k"]) == approx(
        (20.0425, 150.25), rel=5e-5
    )
    assert "In the formula, Time is in days since 2030-05-01 10:00:00." in " ".join(report["notes"])


def test_an_origin_that_the_formula_subtracts_from_a_date_is_stated_as_a_date(capsys):
    path = ROOT / "tests" / "files" / "cases" / "cooling.csv"
    report = run_fit_command(capsys, path, "--formula", "a*exp(-k*(x - 22035.417))+c")
    assert "x - 22035.417 is the days since 2030-05-01 10:00:28.800." in " ".join(report["notes"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "y"),
    [(22_035.4 + FRACTION / 144, 20 + 60 * np.exp(-4 * FRACTION)), (AXES["years"], np.exp(4 * FRACTION))],
    ids=["cooling", "growth"],
)
def test_every_ranked_shape_can_be_fitted_far_from_zero(x, y):
    y = y * (1 + NOISE / 4)
    ranked = shapes.rank_shapes(x, y)
    assert len(ranked) >= 6
    assert all(np.isfinite(fit(x, y, formula=shape.formula, starts=2).predict(x)).all() for shape in ranked)


@pytest.mark.parametrize(
    ("formula", "first_day", "expected"),
    [("a*(1-exp(-k*x))", "2031-03-01", [5, 0.2]), ("a*x+b", "1970-01-01", None)],
)
def test_the_origin_of_a_date_is_stated(tmp_path, capsys, formula, first_day, expected):
    days = np.arange("2031-03-01", "2031-03-21", dtype="datetime64[D]")
    y = 5 * (1 - np.exp(-0.2 * np.arange(20)))
    path = tmp_path / "charge.csv"
    path.write_text("Day,Charge\n" + "".join(f"{day},{value}\n" for day, value in zip(days, y, strict=True)))
    report = run_fit_command(capsys, path, "--formula", formula)
    assert report["weights"] == approx(expected or np.polyfit(days.astype(float), y, 1), rel=1e-6)
    assert f"In the formula, Day is in days since {first_day}." in " ".join(report["notes"])


def test_a_linear_formula_on_dates_is_counted_from_the_first_date(tmp_path, capsys):
    path = tmp_path / "diffusion.csv"
    rows = (f"2031-03-{day + 1:02},{2 * day**0.5 + 1}\n" for day in range(20))
    path.write_text("Day,Depth\n" + "".join(rows))
    assert run_fit_command(capsys, path, "--formula", "a*sqrt(x)+b")["weights"] == approx([2, 1])


def test_a_curve_through_its_first_row_is_counted_from_it_on_unix_time():
    result = fit(AXES["unix"], 5 * (1 - np.exp(-3.6 * FRACTION)), formula="a*(1-exp(-k*x))")
    assert result.origins == {"x": 1.7e9} and result.weights == approx([5, 1e-3])
