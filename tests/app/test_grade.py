"""Tests of `descent-lab grade` on made-up submissions, in the layouts of common exports."""

import csv
import io
import json

import numpy as np
import openpyxl
import pytest

import gd_core
from gd_app.cli import main
from tests.support.data import make_regression_data
from tests.support.learner_loops import LOOPS

X, Y = np.arange(1.0, 9), np.array([-2.1, -1.4, 0.3, 0.9, 2.4, 3.1, 4.9, 5.6])
OPTIONS = {"rate": 0.01, "steps": 300}


def run_loop(name, x=X, y=Y, rate=0.01, steps=300):
    """Return the final (w, b) of the learner's loop `name`."""
    with np.errstate(all="ignore"):
        return np.append(*list(LOOPS[name].run(x, y, rate, steps))[-1])


W, B = (f"{value:.6f}" for value in run_loop("plain_python"))
WRONG_W, WRONG_B = (f"{value:.6f}" for value in run_loop("bias_misspelt", X[:, None]))
COMMA_W, COMMA_B = W.replace(".", ","), B.replace(".", ",")


@pytest.fixture
def grade(tmp_path, capsys):
    """Return a function that grades a file's content, and returns the status, the output text and the graded rows."""
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True)))

    def run_grade(content, *arguments, name="class.csv", settings=("--rate", "0.01", "--steps", "300")):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(
            ["grade", str(tmp_path / "data.csv"), str(tmp_path / name), *settings, *map(str, arguments)]
        )
        output = capsys.readouterr()
        if status:
            return status, output.err, []
        text = (tmp_path / "class-graded.csv").read_text("utf-8-sig")
        return (
            status,
            output.out,
            list(csv.DictReader(io.StringIO(text), delimiter=";" if '";"' in text else ",")),
        )

    return run_grade


def get_causes(rows):
    return [row["cause"] for row in rows]


EXPORTS = {
    "plain": f"student,w,b\nana,{W},{B}\nben,{WRONG_W},{WRONG_B}\ncy,,\n",
    "labelled": f"student,W,B\nana,w = {W},b = {B}\nben,w: {WRONG_W},tensor([{WRONG_B}])\ncy\n",
    "google-forms": (
        '"Timestamp","Email Address","Final w (for y = w*x + b)?","Final w (for y = w*x + b)? [Score]",'
        '"What is your final b?","Any comments?"\n'
        f'"2027/01/08 9:14:02 AM GMT+1","ana@example.edu","{W}","-- / 1","{COMMA_B}","Hard,\nbut 2, 3 were fun"\n'
        f'"2027/01/08 9:15:40 AM GMT+1","ben@example.edu","{WRONG_W}","-- / 1","{WRONG_B}",""\n'
        '"2027/01/08 9:20:11 AM GMT+1","cy@example.edu","","-- / 1","","I ran out of time"\n'
    ),
    "canvas": (
        "name,id,sis_id,section,submitted,attempt,4411: In y = wx + b what is w?,1.0,4412: Enter b,1.0,score\n"
        f'"Ruiz, Ana",71,S71,A,2027-01-08 09:14:02 UTC,1,{W},0.0,{B},0.0,0.0\n'
        f'"Li, Ben",72,S72,A,2027-01-08 09:15:40 UTC,1,{WRONG_W},0.0,{WRONG_B},0.0,0.0\n'
        '"Oz, Cy",73,S73,A,2027-01-08 09:20:11 UTC,1,,0.0,,0.0,0.0\n'
    ),
    "german-excel": (
        f"Übung 1;;\r\nName;w;b\r\nJörg;{COMMA_W};{COMMA_B}\r\nBen;{WRONG_W};{WRONG_B}\r\nCy;;\r\n"
    ).encode("cp1252"),
    "utf-16": f"id\tw\tb\n1\t{W}\t{B}\n2\t{WRONG_W}\t{WRONG_B}\n3\t\t\n".encode("utf-16"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_the_same_grades(grade, name):
    _, text, rows = grade(EXPORTS[name])
    assert get_causes(rows) == ["correct", "b-not-updated", "blank"]
    assert [row["passed"] for row in rows] == ["true", "false", "false"]
    assert "1 of 3 submissions passed" in text and "1  b-not-updated" in text and "Duplicate" not in text


def test_moodle_responses_are_chosen_by_option(grade):
    export = (
        '\ufeff"Last name","First name","Email address",State,"Started on",Grade/10.00,"Response 1","Response 2"\n'
        f'Ruiz,Ana,ana@example.edu,Finished,"8 January 2027 9:14 AM",-,{W},{B}\n'
        'Li,Ben,ben@example.edu,Finished,"8 January 2027 9:15 AM",-,w is large,b is small\n'
        'Ruiz,Cy,cy@example.edu,"In progress","8 January 2027 9:20 AM",-,-,-\n'
    )
    status, message, _ = grade(export)
    assert status == 2 and '--answer "w=COL"' in message and '"Response 2"' in message
    _, _, rows = grade(export, "--answer", "w=response 1", "--answer", "b=8")
    assert get_causes(rows) == ["correct", "malformed", "blank"] and rows[0]["Response 1"] == W


def test_workbook_numbers_keep_their_digits(grade):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("Email", "w", "b"), ("a", float(W), float(B)), ("b", 1.234, f"b = {B}"), ("c", None, None)]:
        book.active.append(row)
    book.save(file)
    _, _, rows = grade(file.getvalue(), name="class.xlsx")
    assert get_causes(rows) == ["correct", "unknown", "blank"] and rows[1]["w"] == "1.234"


def test_non_finite_answer_lists_only_the_mistakes_that_overflow(grade, tmp_path):
    _, _, (row,) = grade("id,w,b\na,nan,nan", settings=("--rate", "0.01", "--steps", "3000"))
    assert row["cause"] == "not-finite" and "You may have stepped uphill" in row["feedback"]
    assert "first row" not in row["feedback"] and "no usable number" not in row["feedback"]
    _, _, (row,) = grade(
        "id,w,b\na,nan,nan",
        "--output",
        tmp_path / "class-graded.csv",
        settings=("--rate", "0.01", "--steps", "2"),
    )
    assert "may have" not in row["feedback"]


def test_nan_answer_names_a_missing_value_in_the_data(grade, tmp_path):
    with (tmp_path / "data.csv").open("a") as file:
        file.write("3,\n")
    _, _, rows = grade("id,w,b\na,nan,nan\nb,inf,inf")
    assert [f"no usable number in line {len(X) + 2}" in row["feedback"] for row in rows] == [True, False]


def test_malformed_and_duplicate_rows_are_reported_and_stop_no_other(grade):
    lines = [
        "id,w,b",
        f"a,{COMMA_W},{COMMA_B}",
        f'b,"{W},{B}',
        "c,no idea,3",
        f"d,{W},",
        'e,"1,166","-3,630"',
        "f,nan,inf",
        f"g,{WRONG_W},{WRONG_B}",
        f"#h,{W},{B}",
        f'G,"{W}",{B}',
    ]
    _, text, rows = grade("\n".join(lines), "--json")
    report = json.loads(text)
    assert get_causes(rows) == [*["malformed"] * 5, "not-finite", "b-not-updated", "correct", "correct"]
    assert (report["malformed"], report["duplicates"], report["passed"]) == ([2, 3, 4, 5, 6], [[8, 10]], 2)
    assert "1.166 or 1166" in rows[4]["feedback"] and "submission 2 of 2" in rows[-1]["feedback"]
    assert ",".join(rows[0][name] for name in ("id", "w", "b")) == lines[1]


def test_student_text_is_not_written_as_a_formula(grade):
    _, _, rows = grade(f"id,w,b,=note\n=1+1,@SUM(A1),+A1,-2+3\n007,{W},{B},fine\n")
    assert list(rows[0].items())[:4] == [
        ("id", "'=1+1"),
        ("w", "'@SUM(A1)"),
        ("b", "'+A1"),
        ("'=note", "'-2+3"),
    ]
    assert (rows[1]["id"], rows[1]["b"]) == ("007", B)


@pytest.mark.parametrize("output_name", ["class.csv", "data.csv", "link.csv"])
def test_inputs_are_never_overwritten(grade, tmp_path, output_name):
    (tmp_path / "link.csv").symlink_to(tmp_path / "class.csv")
    data = (tmp_path / "data.csv").read_text()
    status, message, _ = grade(EXPORTS["plain"], "--output", tmp_path / output_name)
    assert status == 2 and "is an input file" in message
    assert ((tmp_path / "class.csv").read_text(), (tmp_path / "data.csv").read_text()) == (
        EXPORTS["plain"],
        data,
    )


def test_earlier_output_is_replaced_only_if_named(grade, tmp_path):
    _, _, rows = grade(EXPORTS["plain"])
    assert grade(EXPORTS["plain"])[0] == 2
    output_path = tmp_path / "class-graded.csv"
    assert grade(output_path.read_bytes(), "--output", output_path)[2] == rows


def test_formula_is_graded_by_parameter_name(grade):
    slope, intercept = np.polyfit(X, Y, 1)
    content = f"id,c,k\n1,{intercept:.5f},{slope:.5f}\n2,{slope:.5f},{intercept:.5f}\n"
    assert get_causes(grade(content, settings=("--formula", "k*x + c"))[2]) == ["correct", "unknown"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (("--rate", "1", "--steps", "300"), "diverges"),
        (("--rate", "0.01", "--steps", "9", "--batch", "2"), "Mini-batch"),
        (("--tolerance", "0"), "between 0 and 1"),
        (("--formula", "w*x + b", "--rate", "0.01", "--steps", "9"), "depends on its start"),
    ],
)
def test_settings_without_one_answer_are_refused(grade, settings, reason):
    status, message, _ = grade(EXPORTS["plain"], settings=settings)
    assert status == 2 and reason in message


def test_digits_never_widen_the_tolerance():
    submissions = [{"w": f"{float(W):.{digits}g}", "b": f"{float(B):.{digits}g}"} for digits in (1, 2, 4)]
    grades = gd_core.grade(X, Y, submissions, **OPTIONS)
    assert [result.cause for result in grades] == ["too-few-digits", "too-few-digits", "correct"]
    assert [result.passed for result in gd_core.grade(X, Y, submissions, tolerance=1e-7, **OPTIONS)] == [
        False
    ] * 3
    near = [{"w": float(W) * factor, "b": B} for factor in (1.0009, 1.0011)]
    assert [result.passed for result in gd_core.grade(X, Y, near, **OPTIONS)] == [True, False]


def test_value_labelled_as_another_parameter_does_not_pass(grade):
    _, _, rows = grade(f"id,w,b\n1,b = {W},w = {B}\n2,W = {W},bias: {B}\n")
    assert [(row["passed"], row["cause"]) for row in rows] == [("false", "malformed"), ("true", "correct")]
    assert "w is labelled b" in rows[0]["feedback"]


def test_approximation_sign_and_fullwidth_characters_are_read(grade):
    fullwidth_w, fullwidth_b = ("".join(chr(ord(char) + 0xFEE0) for char in text) for text in (W, B))
    _, _, rows = grade(f"id,w,b\n1,≈ {W},b ≈ {B}\n2,{fullwidth_w},{fullwidth_b}\n")
    assert get_causes(rows) == ["correct", "correct"]


def test_numbered_coefficient_columns_follow_the_order_of_the_inputs(grade, tmp_path):
    rows = "".join(f"{size},{size**2 % 5},{2 * size - 3 * (size**2 % 5) + 1}\n" for size in range(8))
    (tmp_path / "data.csv").write_text(f"size,age,y\n{rows}")
    settings = ("--x", "size", "--x", "age", "--y", "y")
    _, output, rows = grade("id,Your w2?,Your w1?,b\n1,-3,2,1\n2,2,-3,1\n", settings=settings)
    assert [row["passed"] for row in rows] == ["true", "false"] and 'w for size from "Your w1?"' in output


def test_expected_zero_and_coefficient_lists_can_pass():
    x, y = make_regression_data(1, feature_count=2)
    x, y = x - x.mean(axis=0), y - y.mean()
    w = np.linalg.lstsq(x, y)[0]
    grades = gd_core.grade(
        x, y, [{"w": str(w), "b": "0"}, {"w": w, "b": 1e-9}, {"w": w, "b": 0.01}, {"w": 1, "b": 0}]
    )
    assert [result.passed for result in grades] == [True, True, False, False] and grades[
        -1
    ].cause == "malformed"


def test_class_gets_the_certain_mistakes_of_single_checks():
    x, y = make_regression_data(7, row_count=15)
    names = [name for name, loop in LOOPS.items() if loop.dataset_kind == "one"]
    ends = [run_loop(name, x[:, 0], y, 0.003, 40) for name in names]
    submissions = [{"w": f"{w:.{digits}f}", "b": f"{b:.{digits}f}"} for w, b in ends for digits in (9, 5)]
    grades = gd_core.grade(x, y, submissions, rate=0.003, steps=40, tolerance=1e-4)
    named_causes = set()
    for index, (submission, result) in enumerate(zip(submissions, grades, strict=True)):
        names_mistake = not result.cause.startswith(("correct", "possibly", "unknown", "not-finite"))
        if names_mistake or index % 7 == 0:  # a single check of an unexplained answer is slow
            causes = gd_core.check(x, y, rate=0.003, steps=40, **submission).causes
            certain = [cause.name for cause in causes if cause.certain and cause.name != "correct"]
            assert certain == ([result.cause] if names_mistake else []), submission
            named_causes.update(certain)
    assert len(named_causes) >= 6


@pytest.mark.parametrize(("w", "b", "expected_status"), [(W, B, 0), (WRONG_W, WRONG_B, 3), ("99", "7", 3)])
def test_check_reports_a_wrong_answer_by_exit_status_on_request(
    grade, tmp_path, capsys, w, b, expected_status
):
    arguments = ["check", str(tmp_path / "data.csv"), "--rate", "0.01", "--steps", "300", "--w", w, "--b", b]
    assert main([*arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["correct"] == (expected_status == 0)
    assert main([*arguments, "--exit-code"]) == expected_status


def test_weighted_and_constrained_fits_are_graded_against_their_closed_forms():
    sigma, unweighted = np.linspace(0.2, 2, len(X)), dict(zip("wb", np.polyfit(X, Y, 1), strict=True))
    weighted = dict(zip("wb", np.polyfit(X, Y, 1, w=1 / sigma), strict=True))
    assert [result.passed for result in gd_core.grade(X, Y, [weighted, unweighted], sigma=sigma)] == [
        True,
        False,
    ]
    through_origin = [{"w": X @ Y / (X @ X)}, unweighted]
    for settings in ({}, {"rate": 0.02, "steps": 50}):
        grades = gd_core.grade(X, Y, through_origin, fixed={"b": 0}, **settings)
        assert [result.passed for result in grades] == [True, False]
