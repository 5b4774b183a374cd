"""`check` on whole console outputs of real loops. Set DESCENT_LAB_PASTES for more of each style."""

import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest

from gd_app.cli import main
from gd_core import InputError, check
from tests.support.console_output import STYLES, UNNUMBERED_STYLES, Program
from tests.support.data import ROOT, load_bundled, make_regression_data

PASTE_COUNT = int(os.environ.get("DESCENT_LAB_PASTES", 1))
# With few pastes, each style gets other seeds, and so other faults and settings.
STYLE_SEEDS = [
    (style, (index + offset) % max(PASTE_COUNT, 12))
    for index, style in enumerate(STYLES)
    for offset in range(PASTE_COUNT)
]
CASES = ROOT / "tests" / "files" / "cases"
X, Y = load_bundled("food_trucks")
COURSE = {"rate": 0.01, "steps": 1500}
COURSE_PROGRAM = Program(X[:, None], Y, 0.01, 1500, (0.0, 0.0))


def generate_program(style, seed):
    """Return a correct program with a random table, settings and printing conventions."""
    random = np.random.default_rng([seed, *style.encode()])

    def choose(*values):
        return values[random.integers(len(values))]

    input_count, is_logistic = choose(1, 1, 2, 3), choose(False, False, False, True)
    x, y = make_regression_data(
        random.integers(10**6), row_count=choose(8, 30, 90), feature_count=input_count
    )
    interval = choose(1, 1, 1, 5, 10, 50)
    return Program(
        x,
        (y > np.median(y)) * 1.0 if is_logistic else y,
        rate=choose(0.002, 0.01, 0.03),
        step_count=interval * choose(6, 12, 40 if interval < 50 else 8),
        start=choose((0.0,) * (input_count + 1), tuple(random.normal(size=input_count + 1).tolist())),
        optimizer=choose("gd", "gd", "momentum", "adam"),
        is_logistic=is_logistic,
        interval=interval,
        first_number=choose(0, 1),
        prints_before_update=choose(False, False, True),
        prints_loss_before_update=choose(False, True),
        prints_last_step=choose(False, True),
        decimals=choose(3, 4, 6, 8),
    )


def check_output(program, style, **keywords):
    settings = {"rate": program.rate, "steps": program.step_count, "start": program.start}
    settings |= {"optimizer": program.optimizer, "model": "logistic" if program.is_logistic else None}
    return check(program.x, program.y, history=program.capture_output(style), **settings | keywords)


def get_labels(diagnosis):
    return [cause.label for cause in diagnosis.causes]


@pytest.fixture
def run_command(capsys):
    def run(table, arguments, *paths):
        assert main(["check", str(table), *arguments.split(), *map(str, paths), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("style", "seed"), STYLE_SEEDS)
def test_correct_loop_is_not_accused(style, seed):
    program = generate_program(style, seed)
    omitted = [{}, {"steps": None}, {"start": None} if program.optimizer == "gd" else {}][seed % 3]
    diagnosis = check_output(program, style, **omitted)
    assert diagnosis.first_wrong_step is None, diagnosis
    assert [cause.name for cause in diagnosis.causes] == ["correct"], diagnosis
    assert "not on the right path" not in repr(diagnosis)


@pytest.mark.slow
@pytest.mark.parametrize(("style", "seed"), STYLE_SEEDS)
def test_faulty_loop_is_diagnosed(style, seed):
    fault = ["cost-factor", "b-step-too-short", "missing-x", "b-not-updated"][seed % 4]
    program = replace(generate_program(style, seed), fault=fault, optimizer="gd", decimals=8)
    interval = 1 if style in UNNUMBERED_STYLES else min(program.interval, 10)
    diagnosis = check_output(replace(program, interval=interval, step_count=12 * interval), style)
    assert diagnosis.first_wrong_step and diagnosis.first_wrong_step <= 2 * interval, diagnosis
    if fault == "b-step-too-short":
        assert "b" in diagnosis.wrong_weights and not any(cause.certain for cause in diagnosis.causes)
        assert interval > 1 or diagnosis.wrong_weights == ["b"], diagnosis
    else:
        assert fault in [cause.name for cause in diagnosis.causes], diagnosis


ADAM_PROGRAM = replace(
    COURSE_PROGRAM, optimizer="adam", step_count=6, start=(0.5, -1.0), first_number=1, decimals=4
)


@pytest.mark.parametrize("style", STYLES)
def test_adam_steps_1_to_6_with_the_start_set(style):
    assert [cause.name for cause in check_output(ADAM_PROGRAM, style).causes] == ["correct"]


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES if PASTE_COUNT > 1 else list(STYLES)[::4])
def test_adam_without_bias_correction_is_wrong_at_step_1(style):
    assert check_output(replace(ADAM_PROGRAM, fault="no-bias-correction"), style).first_wrong_step == 1


@pytest.mark.parametrize("style", ["truncated_array", "frame_with_default_names", "labelled_with_final_line"])
@pytest.mark.parametrize("interval", [1, 100])
def test_whole_output_and_final_weights_from_an_unknown_start(style, interval):
    program = replace(COURSE_PROGRAM, start=(0.37, -1.2), interval=interval, first_number=1)
    w, b = program.run()[1]
    assert get_labels(check_output(program, style, start=None, w=w, b=b)) == ["correct"]


@pytest.mark.parametrize("name", ["final_line", "initial_line", "truncated", "loss_first"])
def test_history_files_on_the_command_line(run_command, name):
    table, history = ROOT / "data" / "food_trucks.csv", CASES / f"history_{name}.txt"
    report = run_command(table, "--rate 0.01 --steps 1500 --history", history)
    assert [(cause["name"], cause["certain"]) for cause in report["causes"]] == [("correct", True)]
    assert report["history"] == {"first_wrong_step": None, "wrong_weights": []}


@pytest.mark.parametrize(
    ("encoding", "option"), [("utf-16", ""), ("utf-8-sig", ""), ("sjis", "--encoding sjis")]
)
def test_history_file_encodings(run_command, tmp_path, encoding, option):
    path = tmp_path / "history.txt"
    path.write_text("学習開始、\n" + (CASES / "history_final_line.txt").read_text(), encoding)
    report = run_command(ROOT / "data" / "food_trucks.csv", f"--rate 0.01 {option} --history", path)
    assert [cause["name"] for cause in report["causes"]] == ["correct"]


def test_rate_factor_is_fitted(run_command):
    report = run_command(CASES / "line.csv", "--rate 0.00003 --steps 2000 --w=0.94327525 --b=0.74689694")
    assert report["causes"][0]["name"] == "other-rate"
    assert "28.80767 times" in report["causes"][0]["explanation"]


def test_unstated_step_count_is_found(run_command):
    report = run_command(CASES / "line.csv", "--rate 0.00001 --w=0.928106 --b=0.026774")
    (cause,) = report["causes"]
    assert cause["name"] == "correct" and cause["certain"] and "after 300 steps" in cause["explanation"]
    assert "Standardize" in report["notes"][0] and "100,000" not in json.dumps(report)


def test_division_inside_the_row_loop_is_named(run_command):
    report = run_command(CASES / "line.csv", "--rate 0.001 --history", CASES / "inside_loop.txt")
    assert [(cause["name"], cause["certain"]) for cause in report["causes"]] == [("divided-in-loop", True)]


def test_standardized_answer_is_compared_on_its_own_scale(run_command):
    settings = "--x size --x rooms --y price --rate 0.3 --steps 100 --standardize"
    notes = run_command(CASES / "two.csv", f"{settings} --w=47.623099,43.495419 --b=270")["notes"]
    assert "should be 65.99505402 on the standardized scale" in notes[1]
    assert notes[3] == "Your b is right on the standardized scale."


def test_first_loss_may_follow_the_first_update():
    late_loss = f"{COURSE_PROGRAM.run()[0][0].loss:.6f}"
    for weights in ({"w": 1.166362, "b": -3.630291}, {}):
        diagnosis = check(X, Y, first_loss=late_loss, **COURSE, **weights)
        assert get_labels(diagnosis) == ["correct"] and "after the first update" in diagnosis.notes[0]
    iterations, (w, b) = replace(COURSE_PROGRAM, fault="missing-x").run()
    assert get_labels(check(X, Y, w=w, b=b, first_loss=iterations[0].loss, **COURSE)) == ["missing-x"]
    assert "w and b are right" in repr(check(X, Y, w=1.166362, b=-3.630291, first_loss=12.345, **COURSE))


def test_too_few_digits_give_no_verdict():
    diagnosis = check(X, Y, w="1", b="-4", **COURSE)
    assert not diagnosis.causes and "too few digits" in diagnosis.notes[0]
    assert get_labels(check([0, 1, 2], [1, 3, 5], rate=0.3, steps=500, w="2", b="1")) == ["possibly correct"]


def format_lines(template, iterations):
    return "\n".join(template.format(**row._asdict()) for row in iterations)


FIRST_STEPS = replace(COURSE_PROGRAM, step_count=6, first_number=1).run()[0]
SPARSE_STEPS = replace(COURSE_PROGRAM, interval=100).run()[0]
BARE_ROWS = format_lines("{w} {b}", FIRST_STEPS)
MIXED_OUTPUTS = {
    "data before": f"{np.column_stack([X, Y])[:10]}\n{BARE_ROWS}",
    "predictions after": BARE_ROWS + "".join(f"\nx={x} predicted {1.1 * x - 3}" for x in X[:9]),
    "bare banner and prediction": f"(97, 2)\n{BARE_ROWS}\n3.5 4519.7",
    "first line cut": BARE_ROWS[5:],
    "run twice": f"{BARE_ROWS}\n{BARE_ROWS}",
    "bare gradients": format_lines("{dw} {db}\n{w} {b}", FIRST_STEPS),
    "labelled gradients": format_lines("grad: w={dw} b={db}\nparams: w={w} b={b}", FIRST_STEPS),
    "labels in a list": format_lines("step {number} b, w, loss: {b} {w} {loss}", FIRST_STEPS),
    "equation": format_lines("Step {number}: y = {w:.5f}x + {b:.5f}", SPARSE_STEPS).replace("+ -", "- "),
    "list for each parameter": str({name: [getattr(row, name) for row in FIRST_STEPS] for name in "wb"}),
    "row counter": "\n".join(f"{index} {row.w} {row.b}" for index, row in enumerate(SPARSE_STEPS)),
    "json": json.dumps([row._asdict() for row in FIRST_STEPS], indent=2),
    "one step": "Initial: w=0, b=0\nStep 1: w=0.653288, b=0.058391",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MIXED_OUTPUTS)
def test_history_is_found_among_other_output(name):
    assert get_labels(check(X, Y, history=MIXED_OUTPUTS[name], **COURSE)) == ["correct"]
    assert check(X, Y, history=MIXED_OUTPUTS[name], rate=0.007).first_wrong_step


def test_labelled_columns_are_not_reordered():
    lines = [f"w={row.b} b={row.w}" for row in COURSE_PROGRAM.run()[0][:6]]
    assert get_labels(check(X, Y, rate=0.01, history="\n".join(lines))) == ["weights-swapped"]


@pytest.mark.parametrize("name", ["final_line", "truncated"])
def test_wrong_last_line_prevents_a_certain_verdict(name):
    history = re.sub(r"-3\.630(3|29144)", "-2.6303", (CASES / f"history_{name}.txt").read_text())
    diagnosis = check(X, Y, history=history, **COURSE)
    assert get_labels(diagnosis) == ["possibly correct"] and "not on the right path" in repr(diagnosis)


def test_unnumbered_rows_at_uneven_steps_are_possibly_correct():
    iterations = COURSE_PROGRAM.run()[0]
    diagnosis = check(X, Y, history=[iterations[step - 1][1:3] for step in (1, 2, 10, 100, 1000)], **COURSE)
    assert get_labels(diagnosis) == ["possibly correct"] and "1, 2, 10, 100, 1000" in repr(diagnosis)


@pytest.mark.slow
def test_table_too_large_to_search_asks_for_step_numbers():
    x, y = make_regression_data(3, row_count=20_000)
    program = Program(x, (y > np.median(y)) * 1.0, 0.1, 1200, (0.0, 0.0), is_logistic=True, interval=400)
    with pytest.raises(InputError, match="Begin each line with its step"):
        check_output(program, "list_of_tuples", steps=None)
