"""Tests against the published values of the two lessons and of the reference datasets."""

import runpy

import numpy as np
import pytest
from pytest import approx

from gd_core import fit
from tests.support.data import ROOT, load_bundled, load_xy
from tests.support.diagnostics import list_codes

COURSE_OPTIONS = {"rate": 0.01, "steps": 1500, "start": (0, 0)}
CITY_POPULATIONS = [3.5, 7, 10.73, 12.85]


@pytest.fixture(params=["bundled", "course"])
def trucks(request):
    return (
        load_bundled("food_trucks")
        if request.param == "bundled"
        else load_xy(request.getfixturevalue("course_file"))
    )


def to_dollars(values):
    """Convert `values` from units of $10,000 to dollars, rounded to cents."""
    return np.round(10_000 * values, 2).tolist()


def test_unfinished_co2_runs_are_not_reported_as_minima():
    result = fit(
        *load_bundled("co2_tax"), loss="mse", rate=1e-4, steps=500, start=[(-10, 5), (-5, 5), (0, 5)]
    )
    assert [run.losses[0] for run in result.runs] == approx([23981.6475, 5897.8975, 1.6475], rel=1e-12)
    expected_final = [
        (-0.112324775675, 5.554703595151),
        (-0.096787027072, 5.279514413996),
        (-0.081249278469, 5.004325232842),
    ]
    assert np.array([run.path[-1] for run in result.runs]) == approx(np.array(expected_final), abs=1e-11)
    assert {run.status for run in result.runs} == {"unfinished"} and not result.valleys
    assert result.stable_rate == approx(0.00408954, abs=5e-9)
    assert round(result.problem.condition) == 1093


@pytest.mark.parametrize("standardize", [True, False])
def test_co2_converges_to_least_squares(standardize):
    result = fit(*load_bundled("co2_tax"), loss="mse", standardize=standardize, starts=64)
    assert [valley.starts for valley in result.valleys] == [64] and not result.notes
    for line in (result, result.least_squares):
        assert (*line.weights, line.intercept) == approx((-0.103428571429, 5.397142857143), abs=1e-9)


def test_course_settings_match_published_values(trucks):
    result = fit(*trucks, **COURSE_OPTIONS)
    assert (result.status, result.steps, result.interval(7)) == ("unfinished", 1500, None)
    assert to_dollars(result.predict(CITY_POPULATIONS)) == [4519.77, 45342.45, 88847.77, 113574.65]
    assert round(10_000 * result.break_even) == 31125
    assert result.stable_rate == approx(0.02432389, abs=5e-9)
    assert round(result.problem.condition, 2) == 456.14


@pytest.mark.parametrize("standardize", [True, False])
def test_converged_food_truck_fit_matches_reference_values(trucks, standardize):
    result = fit(*trucks, standardize=standardize)
    assert result.status == "converged" and len(result.valleys) == 1
    assert to_dollars(result.predict(CITY_POPULATIONS)) == [2798.37, 44554.55, 89054.70, 114347.01]
    low, high = result.interval(CITY_POPULATIONS)
    assert to_dollars(low) == [-57986.56, -15809.01, 28582.03, 53556.22]
    assert to_dollars(high) == [63583.30, 104918.10, 149527.37, 175137.81]
    assert round(10_000 * result.break_even) == 32654
    assert result.chance_below(7) == approx([0.07307], abs=5e-6)
    assert result.errors.r_squared == approx(0.70203155, abs=1e-8)
    assert result.extrapolated(CITY_POPULATIONS).tolist() == [True, False, False, False]


def test_course_file_matches_to_twelve_digits(course_file):
    x, y = load_xy(course_file)
    unfinished, converged = fit(x, y, **COURSE_OPTIONS), fit(x, y)
    assert (*unfinished.weights, unfinished.intercept, unfinished.loss) == approx(
        (1.166362350336, -3.630291439404, 4.483388256588), abs=1e-11
    )
    assert (*converged.weights, converged.intercept, converged.loss) == approx(
        (1.193033644190, -3.895780878312, 4.476971375975), abs=1e-11
    )
    assert [run.loss for run in fit(x, y, steps=0, start=[(0, 0), (2, -1)]).runs] == approx(
        [32.072733877, 54.242455082], abs=1e-9
    )


def test_house_price_fit_matches_reference_values(reference):
    result = fit(*load_xy(reference / "course" / "ex1data2.txt"))
    assert (*result.weights, result.intercept) == approx((139.210674, -8738.019112, 89597.909543), abs=1e-6)
    assert result.predict([1650, 3]) == approx([293081.46], abs=0.005)


@pytest.mark.parametrize("settings", [{}, {"rate": 1, "standardize": True, "steps": 900}])
def test_stars_dataset_has_two_cauchy_minima(reference, settings):
    x, y = load_xy(reference / "starsCYG.csv", skiprows=1, usecols=(1, 2))
    valleys = fit(x, y, loss="cauchy", loss_scale=0.3, starts=64, **settings).valleys
    actual = np.array([(*valley.weights, valley.intercept) for valley in valleys])
    assert actual == approx(np.array([(2.33096, -5.30027), (-0.65538, 8.03158)]), abs=6e-6)
    assert [valley.loss for valley in valleys] == approx([0.050074, 0.051543], abs=5e-7)
    assert sum(valley.starts for valley in valleys) == 64 and min(valley.starts for valley in valleys) > 16


@pytest.mark.parametrize("seed", range(5))
def test_best_sunspot_minimum_has_eleven_year_period(seed):
    result = fit(*load_bundled("sunspots"), model="wave", starts=16, seed=seed)
    assert round(result.period, 1) == 11.0 and len(result.valleys) >= 4


@pytest.mark.parametrize(("name", "digits"), [("Norris", 11), ("Longley", 9)])
@pytest.mark.parametrize("seed", range(4))
def test_linear_fits_match_nist_certified_values(reference, name, digits, seed):
    path = reference / "nist" / f"{name}.dat"
    rows = [line.split() for line in path.read_text().splitlines()]
    certified = np.array([row[1:] for row in rows if len(row) == 3 and row[0][0] == "B"], dtype=float)
    table = np.loadtxt(path, skiprows=60)
    result = fit(table[:, 1:], table[:, 0], seed=seed)
    assert [result.intercept, *result.weights] == approx(certified[:, 0], rel=10.0**-digits, abs=0)
    assert np.roll(result.least_squares.standard_errors, 1) == approx(certified[:, 1], rel=1e-9)
    assert ("refinement" in list_codes(result)) == (name == "Longley")


def test_generator_reproduces_bundled_datasets(tmp_path):
    runpy.run_path(str(ROOT / "data" / "make_tables.py"))["main"](tmp_path)
    written = list(tmp_path.iterdir())
    assert len(written) == 7
    for path in written:
        assert path.read_text() == (ROOT / "data" / path.name).read_text()
