"""Groups and replicates on the command line and in links."""

import json

import numpy as np
import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.datasets import sources
from gd_app.exports.groups import build_group_table
from gd_app.figures.groups import GroupPlot
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query, to_link

# Made-up lines: A is 2x + 1 and B is 2x + 4, each with residuals of ±0.1. C has one row, and a row has no label.
TABLE = """x,Rep 1,Rep 2,Sample
1,3.1,2.9,A
2,4.9,5.1,A
3,7.1,6.9,A
1,6.1,5.9,<b>B
2,7.9,8.1,<b>B
3,10.1,9.9,<b>B
1,5,,C
2,5,5,
"""
REPLICATES = ["--y", "Rep 1", "--y", "Rep 2"]


@pytest.fixture
def table_path(tmp_path):
    (path := tmp_path / "made_up.csv").write_text(TABLE, "utf-8")
    return str(path)


def reject_constant(name):
    raise AssertionError(f"{name} is not valid JSON")


def run_json(capsys, *arguments):
    assert main(["fit", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=reject_constant)


def test_puromycin_report_has_reference_values(reference, capsys):
    arguments = [str(reference / "analysis" / "Puromycin.csv"), "--formula", "rate = V*conc/(K + conc)"]
    report = run_json(capsys, *arguments, "--group", "state", "--shared", "K")
    assert report["groups"]["untreated"]["parameters"] == approx({"V": 166.604, "K": 0.0579718}, rel=5e-6)
    assert (report["f_test"]["value"], report["f_test"]["p_value"]) == approx((1.71817, 0.20555), rel=2e-5)


def test_each_group_has_estimates_and_a_bad_group_fails_alone(table_path, capsys):
    requests = ["--derive", "root=-b/w", "--inverse", "7", "--predict", "4"]
    report = run_json(capsys, table_path, *REPLICATES, "--group", "Sample", *requests)
    first, second, third = report["groups"].values()
    assert list(report["groups"]) == ["A", "<b>B", "C"] and first["parameters"] == approx({"w": 2, "b": 1})
    assert first["standard_errors"]["w"] == approx(np.sqrt(0.06 / 4 / 4))
    assert (second["derived"]["root"]["value"], second["inverse"][0]["value"]) == approx((-2, 1.5))
    assert second["predictions"][0]["y"] == approx(12) and second["predictions"][0]["extrapolated"]
    assert (third["status"], third["parameters"], report["rows_used"]) == (
        "failed",
        {"w": None, "b": None},
        12,
    )
    assert any("line 9: no value for" in note for note in report["notes"])


def test_replicates_without_groups_are_one_fit(table_path, capsys):
    report = run_json(capsys, table_path, *REPLICATES, "--rows", ":4")
    assert report["parameters"] == approx({"w": 2, "b": 1}) and report["rows_used"] == 6
    assert report["groups"] is None


def test_text_and_page_report_every_group(table_path, tmp_path, capsys):
    page = tmp_path / "report.html"
    options = ["--group", "Sample", "--shared", "w", "--inverse", "7", "--html", str(page)]
    assert main(["fit", table_path, *REPLICATES, *options]) == 0
    output = capsys.readouterr().out
    assert output.startswith("Rep = w*x + b") and "F(1, 8) = " in output and "x at 7: 1.5" in output
    assert "&lt;b&gt;B" in page.read_text("utf-8") and "<b>B" not in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shared", "w"], "--shared needs --group"),
        (["--group", "Sample", "--shared", "k"], "no parameter k to share"),
        (["--group", "Sample", "--rate", "0.1"], "--rate does not apply with --group"),
        (["--group", "Sample", "--degree", "2"], "no degree"),
        (["--group", "x", "--x", "x"], "defines the groups"),
        (["--y", "Sample"], "Sample"),
    ],
)
def test_invalid_option_names_the_cause(table_path, capsys, options, message):
    assert main(["fit", table_path, *REPLICATES, *options]) == 2
    assert message in capsys.readouterr().err


def test_link_selects_groups_by_position_and_plots_each_curve():
    settings = from_query("data=own&x=1&y=2&replicates=3&group=4&shared=w&inverse=7")
    assert (to_link(settings)["group"], to_link(settings)["shared"]) == (["4"], ["w"])
    results = SessionResults(settings, sources.read_uploaded_source(TABLE.encode(), "made_up.csv"))
    report = results.groups.build_report(())
    assert build_group_table(report)["b"].tolist() == approx([1, 4, 3])
    traces = GroupPlot(report.data, report.x, report.y, report.fit).build_figure(has_bands=False)["data"]
    curves = [trace for trace in traces if trace["mode"] == "lines"]
    assert np.array([curve["y"] - 2 * curve["x"] for curve in curves]) == approx(
        np.outer([1, 4, 3], np.ones(200))
    )
    assert [trace["name"] for trace in traces if trace["mode"] == "markers"] == ["A", "&lt;b&gt;B", "C"]


def test_constant_group_has_no_inverse_prediction(tmp_path, capsys):
    path = tmp_path / "plate.csv"
    path.write_text("well,x,y\n" + "".join(f"A,{x},{x + x % 2 / 10}\nB,{x},2\n" for x in range(6)))
    report = run_json(capsys, str(path), "--x", "x", "--y", "y", "--group", "well", "--inverse", "2")
    (sloped,), (constant,) = (group["inverse"] for group in report["groups"].values())
    assert sloped["value"] == approx(2, abs=0.1) and sloped["undetermined_reason"] is None
    assert (constant["solutions"], constant["undetermined_reason"]) == ([], "flat-curve")
