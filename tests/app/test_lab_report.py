"""Error bars, constraints, derived quantities and inverse prediction: in files, links and the command line."""

import json
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq, curve_fit

from gd_app.caching.cache import SessionCache
from gd_app.cli import main
from gd_app.datasets.selection import DataSelection, list_weight_positions
from gd_app.datasets.sources import read_uploaded_source
from gd_app.formatting.estimates import build_parameter_grid, format_estimate, format_to_error
from gd_app.formatting.units import Quantity
from gd_app.lessons import EXPERIMENTS
from gd_app.settings.links import from_query, to_link
from gd_app.tables import Column
from gd_app.tables.weights import list_sigma_candidates
from gd_core import Estimate, fit
from tests.support.data import ROOT
from tests.support.sessions import make_session_results

ERRORS_PATH = ROOT / "tests" / "files" / "cases" / "errors.csv"
DOSE_PATH = ROOT / "data" / "dose_response.csv"


@pytest.fixture
def run_fit(capsys, tmp_path):
    """Return a function that fits a path or CSV text, and returns the JSON report, the text or the error."""

    def run(table, options, expected_status=0):
        if isinstance(table, str):
            (tmp_path / "table.csv").write_text(table, "utf-8")
            table = tmp_path / "table.csv"
        assert main(["fit", str(table), *options.split()]) == expected_status
        out, err = capsys.readouterr()
        return json.loads(out, parse_constant=pytest.fail) if "--json" in options and out else out + err

    return run


def test_sigma_gives_weighted_line_with_absolute_errors(run_fit):
    report = run_fit(ERRORS_PATH, "--x x --y y --sigma sigma --json")
    x, y, sigma = np.loadtxt(ERRORS_PATH, delimiter=",", skiprows=1).T
    values, covariance = np.polyfit(x, y, 1, w=1 / sigma, cov="unscaled")
    assert report["parameters"] == approx({"w": 1.950861, "b": 0.098566}, abs=1e-6)
    assert list(report["standard_errors"].values()) == approx(np.sqrt(np.diag(covariance)))
    assert report["confidence_intervals"]["w"] == approx(
        values[0] + np.array([-1.959964, 1.959964]) * covariance[0, 0] ** 0.5
    )
    assert report["chi_squared"]["value"] == approx((((y - np.polyval(values, x)) / sigma) ** 2).sum())
    assert run_fit(ERRORS_PATH, "--sigma 3 --json")["parameters"] == report["parameters"]


def test_integer_weights_equal_repeated_rows(run_fit):
    weighted = run_fit("x,n,y\n1,2,1\n2,1,3\n3,0,90\n4,3,4\n", "--sample-weight n --json")
    assert weighted["weights"] + [weighted["intercept"]] == approx(
        np.polyfit([1, 1, 2, 4, 4, 4], [1, 1, 3, 4, 4, 4], 1)
    )
    assert weighted["chi_squared"] is None


@pytest.mark.parametrize(
    ("option", "cell"),
    [("sigma", "0"), ("sigma", "-1"), ("sigma", ""), ("sigma", "n/a"), ("sample-weight", "-1")],
)
def test_invalid_weight_error_names_the_line(run_fit, option, cell):
    table = (
        f"Assay 3\n\nx,y,s\n1,2,1\n2,,\n3,5,{cell}\n4,9,2\n5,9,2\n"  # line 5 has no y, so it needs no weight
    )
    assert 'column "s", line 6 ' in run_fit(table, f"--{option} s", expected_status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sigma s", '"s" is in %, and "y" is not'),
        ("--x x --y y --sigma y", "cannot also be x or y"),
        ("--x x --y y --fix c=1", "no parameter c"),
        ("--x x --y y --derive w=2*w", "needs a name of its own"),
        ("--x x --x s --y y --inverse 3", "one numeric input"),
    ],
)
def test_invalid_request_exits_2_with_its_cause(run_fit, options, message):
    assert message in run_fit("x,y,s\n1,2,5%\n2,4,5%\n3,5,2%\n4,9,4%\n", options, expected_status=2)


def test_fixed_parameter_and_active_bound_have_no_standard_error(run_fit):
    table = "x,y\n1,2.2\n2,3.9\n3,6.3\n4,7.8\n"
    fixed = run_fit(table, "--fix b=0 --json")
    assert fixed["parameters"] == approx({"w": 60.1 / 30, "b": 0}) and fixed["fixed"] == {"b": 0}
    assert fixed["standard_errors"]["b"] is fixed["confidence_intervals"]["b"] is None
    bounded = run_fit(table, "--bounds w=:1.5 --json")
    assert bounded["parameters"] == approx({"w": 1.5, "b": 5.05 - 1.5 * 2.5})
    assert (bounded["active_bounds"], bounded["standard_errors"]["w"]) == ({"w": "upper"}, None)
    assert re.search(r"\nw +1.5 +at upper bound", run_fit(table, "--bounds w=:1.5"))


def test_inverse_lists_every_solution_or_none(run_fit):
    table = "x,y\n" + "".join(f"{x},{x * x + 0.01 * (-1) ** x}\n" for x in range(-4, 5))
    two, none = run_fit(table, "--degree 2 --inverse 4 --inverse -3 --json")["inverse"]
    assert [solution["value"] for solution in two["solutions"]] == approx([-2, 2], abs=0.01)
    assert all(s["low"] < s["value"] < s["high"] for s in two["solutions"])
    assert (two["value"], none["value"], none["y"], none["solutions"]) == (None, None, -3, [])


def test_open_interval_end_is_null_in_json(run_fit):
    table = "x,y\n1,1.1\n2,1.8\n3,3.2\n4,3.7\n5,4.8\n"  # nearly linear, so it cannot bound the plateau V
    report = run_fit(table, "--formula V*x/(K+x) --bounds K=0: --derive double=2*V --json")
    low, high = report["confidence_intervals"]["V"]
    assert high is report["derived"]["double"]["high"] is None
    assert report["derived"]["double"]["low"] == approx(2 * low, rel=1e-3)


def test_command_leads_with_equation_only_for_automatic_fit(run_fit):
    assert run_fit(ERRORS_PATH, "--sigma sigma").startswith("y = 1.95086*x + 0.0985657")
    assert run_fit(ERRORS_PATH, "--sigma sigma --rate 0.01").startswith("(Read errors.csv")


def test_equation_of_exact_line_has_no_rounding_noise(run_fit):
    assert run_fit("x,y\n1,2\n2,4\n3,6\n4,8\n", "").startswith("y = 2*x + 0\n")
    assert run_fit("x,y\n1e20,2\n2e20,4\n4e20,8\n", "").startswith("y = 2e-20*x + 0\n")


def test_dose_response_experiment_matches_scipy():
    def compute_viability(dose, plateau, control, midpoint, slope):
        return plateau + (control - plateau) / (1 + (dose / midpoint) ** slope)

    dose, viability, sigma = np.loadtxt(DOSE_PATH, delimiter=",", skiprows=1, encoding="utf-8").T
    expected, covariance = curve_fit(
        compute_viability, dose, viability, [25, 100, 1, 1], sigma, absolute_sigma=True
    )
    results = make_session_results(EXPERIMENTS["dose-response"].query)
    assert list(results.fit.parameters.values()) == approx(expected, rel=1e-4)
    assert list(results.fit.standard_errors.values()) == approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    half_dose = brentq(lambda dose: compute_viability(dose, *expected) - 50, 0.1, 10)
    assert (
        results.lab_report.inverses[0].value == approx(half_dose, rel=1e-4) and half_dose > 1.5 * expected[2]
    )


def test_report_settings_round_trip_through_link():
    query = (
        "data=own&sigma=3&fix=a%3D-1.5&bounds=k%3D0%3A&bounds=c%3D%3A2&derive=t%3D1%2Fk&inverse=0.4&log-x=0"
    )
    settings = from_query(query)
    assert (settings.fixed, settings.bounds) == ((("a", -1.5),), (("k", (0, None)), ("c", (None, 2))))
    assert sorted(urlencode(to_link(settings), doseq=True).split("&")) == sorted(query.split("&"))


@pytest.mark.parametrize(
    ("header", "query"), [("t,v,SD", ""), ("t,v,v_err (mV)", ""), ("t,v,n", "sample-weight=3")]
)
def test_weight_column_is_not_a_default_column(header, query):
    source = read_uploaded_source(f"{header}\n1,2,1\n2,5,2\n3,6,1\n".encode(), "table.csv")
    assert DataSelection(from_query(query), source, SessionCache()).columns == ((1,), 2)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (1.950861, 0.0354, "1.951"),
        (212684.2, 6947.2, "212,700"),
        (5.0, 0.0996, "5.00"),  # the error rounds to 0.10
        (-0.0004, 0.25, "0.00"),
        (-6.62607e-34, 2.1e-37, "−6.6261e−34"),
        (2.0, 1e-16, "2"),
    ],
)
def test_value_is_rounded_to_second_digit_of_error(value, error, expected):
    assert format_to_error(value, error) == expected


def test_estimate_text_shows_open_end_and_active_bound():
    assert format_estimate(Estimate(31.4, 24.0, 12.34, np.inf)) == ("31 ± 24", "12 to ∞")
    assert format_estimate(Estimate(200, None, 191.26, 200), "at upper bound") == (
        "200 (at upper bound)",
        "191.3 to 200.0",
    )


def build_calibration_table(header, prefix=""):
    rows = [(1, 2.1, 0.1), (2, 3.9, 0.1), (4, 8.3, 0.2), (7, 13.8, 0.4)]
    return header + "".join(f"\n{x},{y},{prefix}{sigma}" for x, y, sigma in rows)


@pytest.mark.parametrize(
    ("header", "prefix", "options"),
    [
        ("c,A,SD", "±", ""),
        ("c,A,SD", "+/- ", ""),
        ("c (mM),A (mV),SD (mV)", "", "--x c --y a"),
        ("A (µg/ml),c (mM),SD (n=3)", "", "--formula c=w*A+b"),
        ("c (mM),A (µg/ml),SD [ug/mL]", "", ""),
    ],
)
def test_sigma_column_with_signs_or_units_equals_plain_column(run_fit, header, prefix, options):
    expected = run_fit(build_calibration_table("c,A,SD"), "--sigma SD --json")
    actual = run_fit(build_calibration_table(header, prefix), f"--sigma SD --json {options}")
    assert actual["standard_errors"] == approx(expected["standard_errors"])
    assert actual["parameters"] == approx(expected["parameters"])


@pytest.mark.parametrize(
    ("header", "options", "status", "message"),
    [
        ("c,A (mV),SD (V)", "--sigma 3", 2, 'is in V, and "A (mV)" is not'),
        ("c,A (mg/L),SD (µg/L)", "--sigma 3", 2, "is in µg/L"),
        ("c,A (mV),A (V)", "--y A", 2, 'has no column "A"'),
        ("c,A,SD", "--sample-weight SD", 0, "a row with a larger value counts more"),
        ("c,A,RSD", "--sigma RSD", 0, "If it holds relative errors"),
    ],
)
def test_column_name_that_contradicts_its_use_is_reported(run_fit, header, options, status, message):
    assert message in run_fit(build_calibration_table(header), options, status)


def test_plus_minus_column_is_offered_as_error_bars():
    table = read_uploaded_source(build_calibration_table("c,A,u", "±").encode(), "t.csv").load_table()
    assert list_sigma_candidates(table) == ["u"] and list_weight_positions(table, from_query("")) == [1, 2, 3]


@pytest.mark.parametrize(("mark", "expected"), [("comma", "2,00 ± 0,71"), ("point", "2.00 ± 0.71")])
def test_parameter_table_follows_decimal_mark_of_y(mark, expected):
    result = fit([1, 2, 3], [2, 4, 6], sigma=1)
    assert build_parameter_grid(result, {}, Quantity(Column("y", decimal=mark))).rows[0][1] == expected
