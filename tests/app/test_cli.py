"""The `fit`, `minimize` and `check` commands: options, output and exit statuses."""

import io
import json
import re
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest
from pytest import approx

from gd_app.cli import main
from gd_core import OPTIMIZERS
from gd_core.fitting import solve_problem
from tests.support.data import ROOT

FOOD_TRUCKS_PATH = str(ROOT / "data" / "food_trucks.csv")
COURSE_OPTIONS = "--rate 0.01 --steps 1500"


@pytest.fixture
def run(capsys):
    def run(command, file, options=""):
        try:
            status = main([command, str(file), *options.split()])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return status, json.loads(
            out, parse_constant=pytest.fail
        ) if "--json" in options and out else out + err

    return run


def test_fit_json_contains_documented_fields(run):
    status, report = run("fit", FOOD_TRUCKS_PATH, "--json --predict 12.85 --predict 3.5")
    assert (status, report["status"], report["rows_used"]) == (0, "converged", 97)
    assert report["valleys"] == [
        {key: report[key] for key in ("weights", "intercept", "loss")} | {"starts": 8}
    ]
    city, town = report["predictions"]
    assert (city["y"], city["low"], city["high"]) == approx((11.434701, 5.355622, 17.513781), abs=1e-6)
    assert (city["x"], city["extrapolated"], town["extrapolated"]) == ([12.85], False, True)


def test_course_settings_reproduce_course_prediction(run):
    _, report = run("fit", FOOD_TRUCKS_PATH, f"{COURSE_OPTIONS} --start=0,0 --predict 12.85 --json")
    assert (report["status"], report["steps"], report["valleys"]) == ("unfinished", 1500, [])
    assert (
        report["predictions"][0]["y"] == approx(11.357465, abs=1e-6)
        and report["predictions"][0]["low"] is None
    )
    assert "Unfinished" in report["notes"][-1]


def test_fit_accepts_all_solver_options(run):
    options = "--model neuron --loss huber --loss-scale 2 --penalty 0.1 --optimizer adam --schedule cosine"
    status, text = run(
        "fit",
        FOOD_TRUCKS_PATH,
        f"{options} --batch 8 --rate 0.05 --steps 50 --starts 2 --seed 3 --standardize",
    )
    assert (
        status == 0
        and "Adam, rate 0.05, cosine, mini-batches of 8, seed 3, 50 steps (4.17 epochs), standardized" in text
    )


def test_divergence_exits_1_without_predictions(run):
    status, report = run("fit", FOOD_TRUCKS_PATH, "--rate 10 --predict 7 --json")
    assert (status, report["status"], report["predictions"]) == (1, "diverged", [])
    assert "0.02432" in report["notes"][-1]


def test_multiple_inputs_can_be_selected_by_position(run, reference):
    _, report = run("fit", reference / "course" / "ex1data2.txt", "--x 1 --x 2 --y 3 --predict 1650,3 --json")
    assert report["predictions"][0]["y"] == approx(293081.46, abs=0.005)


def test_suspected_missing_value_code_requires_missing_or_keep_option(run, reference):
    file, columns = reference / "tables" / "AirQualityUCI.csv", "--x CO(GT) --y C6H6(GT) --json"
    status, text = run("fit", file, columns)
    assert status == 2 and "--missing -200 or --keep -200" in text
    report = run("fit", file, f"{columns} --missing -200")[1]
    assert report["rows_used"] == 7344 and report["weights"] == approx([4.823079786974576], rel=1e-11)


def test_predict_accepts_date_input(run, tmp_path):
    (tmp_path / "t.csv").write_text("day,sold\n2020-01-01,1\n2020-01-02,3\n2020-01-04,7\n")
    assert "At 2020-01-10: 19" in run("fit", tmp_path / "t.csv", "--predict 2020-01-10")[1]


def test_formula_binds_column_names_and_prints_standard_errors(run, reference, tmp_path):
    lines = (reference / "analysis" / "Puromycin.csv").read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join(line for line in lines if "untreated" not in line))
    _, text = run("fit", tmp_path / "t.csv", "--x conc --y rate --formula V*conc/(K+conc)")
    assert re.search(
        r"V +212.684 +6.94716 +197.302 to 229.289\nK +0.0641213 +0.00828095 +0.0469203 to 0.0861569", text
    )
    _, report = run(
        "fit", tmp_path / "t.csv", "--formula rate=a+b*log(conc) --start a=1,b=2 --predict -1 --json"
    )
    assert list(report["standard_errors"]) == ["a", "b"] and report["predictions"][0]["y"] is None


def test_binary_target_selects_logistic_model_unless_rate_is_set(run, reference):
    file, columns = reference / "course" / "ex2data1.txt", "--x 1 --x 2 --y 3 --predict 45,85 --json"
    report = run("fit", file, columns)[1]
    assert (report["accuracy"], report["predictions"][0]["y"]) == approx((0.89, 0.776291), abs=1e-6)
    assert run("fit", file, f"{columns} --rate 1e-4")[1]["accuracy"] is None


def test_text_column_is_categorical_input(run, reference):
    file, columns = reference / "analysis" / "penguins.csv", "--x bill_length_mm --y bill_depth_mm"
    assert "not used: species, island" in run("fit", file, columns)[1]
    report = run("fit", file, f"{columns} --x species --json")[1]
    assert report["parameters"]["w for bill_length_mm"] == approx(0.1998943, abs=5e-8)
    status, text = run("fit", file, f"{columns} --x species --predict 40,Emperor")
    assert status == 2 and 'no "Emperor" in "species"' in text


def test_none_and_na_are_categories(run, tmp_path):
    (tmp_path / "t.csv").write_text("discount,sales\n" + "None,1\nLow,3\nNA,7\nNone,2\nLow,4\nNA,8\n" * 2)
    report = run("fit", tmp_path / "t.csv", "--json")[1]
    expected = {"w for discount = NA": 4, "w for discount = None": -2, "b": 3.5}
    assert report["rows_used"] == 12 and report["parameters"] == approx(expected)


@pytest.mark.parametrize(("first", "second"), [("Paris, TX", "Rome, NY"), ("March 5, 2021", "March 6, 2021")])
def test_single_prediction_input_may_contain_comma(tmp_path, capsys, first, second):
    (tmp_path / "t.csv").write_text(f'x,y\n"{first}",1\n"{second}",7\n"{first}",3\n"{second}",5\n')
    assert main(["fit", str(tmp_path / "t.csv"), "--predict", first, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["predictions"][0]["y"] == approx(2)


def test_reported_automatic_loss_scale_reproduces_fit(run):
    _, automatic = run("fit", FOOD_TRUCKS_PATH, "--loss huber --json")
    (c,) = re.findall(r"c is ([\d.]+),", " ".join(automatic["notes"]))
    _, repeated = run("fit", FOOD_TRUCKS_PATH, f"--loss huber --loss-scale {c} --json")
    assert repeated["parameters"] == approx(automatic["parameters"], rel=1e-5)
    assert "c is" not in " ".join(repeated["notes"])


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ("momentum --beta 0.5 --beta2 0.5", ["beta2"]),
        ("rmsprop --beta2 0.5", []),
        ("gd --beta 0.5", ["beta"]),
    ],
)
def test_unused_beta_option_is_reported(run, options, unused):
    assert (
        re.findall(r"(\w+) is not used", run("fit", FOOD_TRUCKS_PATH, f"--optimizer {options}")[1]) == unused
    )


def test_minimize_reports_parameters_and_exits_1_when_unbounded(run):
    options = "--start=-5,-2 --optimizer momentum --beta 0.5 --rate 0.6 --steps 20 --json"
    assert run("minimize", "0.1*x**2 + 2*y**2", options)[1]["parameters"] == approx(
        {"x": 0.00718787, "y": 0.00255327}, abs=5e-9
    )
    status, report = run("minimize", "-x^2", "--json")
    assert status == 1 and report["diagnostics"][0]["code"] == "unbounded"


def test_json_has_the_code_and_values_of_each_note(run):
    report = run("fit", FOOD_TRUCKS_PATH, "--loss huber --loss-scale 2 --beta 0.5 --json")[1]
    assert report["diagnostics"][0] == {
        "code": "unused-option",
        "severity": "warning",
        "values": {"option": "beta", "owner": OPTIMIZERS["gd"].label},
        "message": report["notes"][-1],
    }


def test_keyboard_interrupt_exits_130_without_traceback(run, monkeypatch):
    monkeypatch.setattr("gd_app.cli.command.solve_problem", Mock(side_effect=KeyboardInterrupt))
    assert run("fit", FOOD_TRUCKS_PATH) == (130, "")


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_indicator_appears_only_on_tty(monkeypatch, capsys, terminal):
    was_terminal_checked = threading.Event()

    def check_terminal():
        was_terminal_checked.set()
        return terminal

    def solve_after_first_update(*arguments):
        assert was_terminal_checked.wait(timeout=30)
        return solve_problem(*arguments)

    monkeypatch.setattr("gd_app.cli.progress.UPDATE_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr("gd_app.cli.command.solve_problem", solve_after_first_update)
    monkeypatch.setattr(sys.stderr, "isatty", check_terminal)
    assert main(["fit", FOOD_TRUCKS_PATH, "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["status"] == "converged"
    assert ("Working" in err and err.endswith("  \r")) if terminal else err == ""


def test_check_identifies_cause_of_wrong_result(run):
    status, report = run("check", FOOD_TRUCKS_PATH, f"{COURSE_OPTIONS} --w 1.166989 --b -3.636063e0 --json")
    assert status == 0 and [cause["name"] for cause in report["causes"]] == ["sequential-update"]
    assert run("check", FOOD_TRUCKS_PATH, f"{COURSE_OPTIONS} --w 9 --b 9 --json")[1]["causes"] == []
    report = run("check", FOOD_TRUCKS_PATH, "--rate 0.03 --steps 5000 --w nan --b -inf --json")[1]
    assert report["stable_rate"] == approx(0.02432389) and report["causes"][0]["name"] == "correct"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "is empty"),
        ("x,y\n1,2\n", "", "one usable row"),
        ("x,y\n1,2\n1,3\n1,4\n", "", "x is constant"),
        ("a,b,c\n1,2,3\n2,3,5\n", "", "Choose x and y"),
        ("x\ty\n1,234\t5\n2,345\t6\n3,456\t8\n", "", "--decimal point or --decimal comma"),
        ("a,b,c,kind\n1,2,3,u\n2,3,5,v\n", "", 'columns of text are: "kind"'),
        ('x,y\n1,"2\n2,3\n3,5\n4,4\n', "", "line 2: a quote is not closed"),
        ('name,x,y\n"Ann,1,2\nBo,2,3\nCy,3,5\n', "", "line 2: a quote is not closed"),
        ("x,y\n1,2\n2,3\n", "--x nope", "no column"),
        ("x,y\n1,2\n2,3\n", "--predict 3,7", "needs 1 number"),
        ("x,y\n1,2\n2,3\n", "--rate 0", "rate must be"),
        ("x,y\n1,2\n2,3\n", "--steps -1", "whole number"),
        ("x,y\n1,2\n2,3\n", "--start 1", "needs 2 numbers"),
        (None, "", "No such file"),
    ],
)
def test_invalid_input_exits_2_and_reports_cause(run, tmp_path, content, options, cause):
    if content is not None:
        (tmp_path / "t.csv").write_text(content)
    status, text = run("fit", tmp_path / "t.csv", options)
    assert status == 2 and cause in text


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_broken_pipe_exits_0_without_error_output(monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    command = [sys.executable, "-c", "from gd_app.cli import main; exit(main())", "fit", FOOD_TRUCKS_PATH]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("command", ["fit", "check", "minimize"])
def test_help_is_encodable_in_cp1252(command, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    console.seek(0)
    help_text = console.read()
    assert "--rate" in help_text and "?" not in help_text


@pytest.mark.parametrize("start", [[], ["--start", "0,0"]])
def test_unfinished_fit_says_if_its_start_was_random(capsys, start):
    main(["fit", FOOD_TRUCKS_PATH, "--learning-rate", "0.01", "--epochs", "20", *start])
    assert ("best of 8 random starts" in capsys.readouterr().out) == (not start)
