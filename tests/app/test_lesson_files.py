"""Reading, checking and scaffolding of lesson files."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from gd_app.caching.cache import SharedCache
from gd_app.cli import main
from gd_app.lessons.expressions import Expression, Template
from gd_app.lessons.outcome import get_outcome
from gd_app.lessons.reader import LESSON_FIELDS, STEP_FIELDS, read_lesson
from gd_app.lessons.schema import LessonError
from gd_app.lessons.values import build_scope
from gd_app.lessons.verification import verify_lesson
from gd_app.settings.links import from_query
from gd_core import InputError
from tests.support.data import ROOT
from tests.support.lessons import VERSION_1_PATH, write_edited_lesson
from tests.support.sessions import make_session_results

DAYS, HEIGHTS, POTS = np.arange(1, 7), np.array([2.5, 4.5, 5.5, 8.5, 10, 12.5]), [7, 3, 5, 1, 4, 2]


@pytest.fixture(scope="module")
def verified_steps():
    return verify_lesson(read_lesson(VERSION_1_PATH))


def test_version_1_lesson_gives_the_closed_form_answers(verified_steps):
    slope, iteration, height, _ = (verified.outcome for verified in verified_steps)
    w, b = np.polyfit(DAYS, HEIGHTS, 1)
    assert slope.answer_text == "**Yes**, $1 to $2"
    assert slope.explanation.endswith(
        f"{{w}} is {w:.6g} from 6 rows, and −{-np.polyfit(POTS, HEIGHTS, 1)[0]:.3g} by pot."
    )
    assert f"from {np.mean(HEIGHTS**2) / 2:.4g} to" in iteration.explanation
    assert f"w = {0.01 * np.mean(DAYS * HEIGHTS):.4g}." in iteration.explanation
    expected_mm = 10 * (7 * w + b)
    accepted = height.accepted_range
    assert (accepted.low, accepted.high) == pytest.approx((expected_mm - 5, expected_mm + 5))
    assert height.explanation.startswith(f"At 7 days it is {expected_mm:.4g} mm".replace(".", ","))
    assert [height.accept_guess(text) for text in ("140", "145,5 mm", "14", "150")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("rate", "is_goal_met", "expected_text"),
    [(1, True, "You need"), (0.5, False, "You need"), (5, False, "diverged")],
)
def test_goal_and_fallback_follow_the_free_settings(verified_steps, rate, is_goal_met, expected_text):
    step, results, _ = verified_steps[3]
    outcome = get_outcome(step, replace(results, settings=replace(step.settings, rate=rate)))
    assert outcome.is_goal_met == is_goal_met and expected_text in outcome.explanation


def test_sessions_share_the_results_of_a_lesson_table():
    lesson, shared_cache = read_lesson(VERSION_1_PATH), SharedCache()
    first, second = (verify_lesson(lesson, shared_cache)[0] for _ in range(2))
    assert first.results.fit is second.results.fit and first.outcome is second.outcome


def test_displayed_number_is_within_a_tight_tolerance(tmp_path):
    path = write_edited_lesson(tmp_path, ("tolerance = 5", "tolerance = 1e-6"))
    outcome = verify_lesson(read_lesson(path))[2].outcome
    assert outcome.accept_guess(outcome.answer_text)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("version = 1", "version = 2\nnew = 1", "version: This release reads version 1, not 2"),
        ("version = 1\n", "", "version: Start the file with"),
        ("hide-loop = false", "hide-loop = no", "not valid TOML.*line 4"),
        ("minutes = 3", "hide-answer = true", "step 1: “hide-answer” applies to the whole lesson"),
        ("starts = 2", "rate = 1, lr = 2", "step 1, settings: “rate” and “lr” are the same setting"),
        ('x = "day"', 'x = "day", header = 90', r"table, file: .*\(header in \[table.settings\]\)"),
        ("hide-loop", "hide_loop", "no field “hide_loop”. Did you mean “hide-loop”"),
        ('x = "day"', 'x = "days"', "table, settings: There is no column “days”. Did you mean “day”"),
        ('x = "day", ', "", "step 1, settings: Choose x and y"),
        ('x = "day"', 'x = "height"', "step 1, settings: .*chosen twice"),
        ("columns.day", "columns.month", "table, columns: There is no column “month”"),
        ('"loss_surface"', '"surface"', "step 1, page: .*Did you mean “loss_surface”"),
        ("starts = 2", "starts = 200", "step 1, settings: “starts” is invalid"),
        ("starts = 2", "rat = 2", "step 1, settings: There is no setting “rat”"),
        ("starts = 2", "beta = 0.5", "step 1, settings: .*beta"),
        ("starts = 2", "start = [1, 2, 3]", "step 1, settings: "),
        ("starts = 2", 'rows = "2:4"', "step 1, settings: “rows” applies to the whole file"),
        ("minutes = 3", "minutes = true", "step 1, minutes: Expected a whole number"),
        ('"w <= 0"', '"w > 1"', "step 1, choices: Exactly one condition must be true"),
        ('"w <= 0"', '"w"', "step 1, choices: “w” is not a condition"),
        ("{row_count}", "{rowcount}", "step 1, explanation: .*Did you mean “row_count”"),
        ("{row_count}", "{period}", "step 1, explanation: “period” has no value"),
        ("{row_count}", "{w:999}", "step 1, explanation: The format of"),
        ("{row_count}", "{w", "step 1, explanation: "),
        ('answer = "Yes"', 'answer = "yes"', "step 2, answer: There is no choice “yes”"),
        ("rate=0.01", "rate=fast", "step 2, link: “rate” is invalid"),
        ("tolerance = 5", "", "step 3, tolerance: This field is required"),
        ("predict = 7", "predict = [7, 8]", "step 3, settings: “predict” needs one number"),
        ("predict = 7", "rate = 9", "step 3, page: The descent diverges"),
        ('id = "race"', 'id = "slope"', "step 4, id: An earlier step has this id"),
    ],
)
def test_error_names_its_step_and_field(tmp_path, old, new, expected_message):
    with pytest.raises(LessonError, match=f"^lesson.toml.*{expected_message}"):
        verify_lesson(read_lesson(write_edited_lesson(tmp_path, (old, new))))


@pytest.mark.parametrize(
    ("line", "expected_rule"),
    [
        ("title = “Slope”", "straight quotes"),
        ('title = "Slope”', "straight quotes"),
        (r'file = "C:\Users\a.csv"', "Write / in a path"),
        ("tolerance = 0,5", "decimal point"),
        ("settings = { rate = 2,1, steps = 3 }", "decimal point"),
        ("hide-loop = True", "lowercase"),
        ("[steps]", "double brackets"),
        ("title = Slope", "in quotes"),
        ('title = "The "best" line"', "triple quotes"),
    ],
)
def test_syntax_error_quotes_its_line_and_gives_the_rule(tmp_path, line, expected_rule):
    (tmp_path / "lesson.toml").write_text(f"[[steps]]\n{line}\n", "utf-8", newline="\r\n")
    with pytest.raises(LessonError, match=f"line 2.*\n +{re.escape(line)}\n.*{expected_rule}"):
        read_lesson(tmp_path / "lesson.toml")


@pytest.mark.parametrize(
    ("fields", "query"),
    [
        ("settings = { learning-rate = 0.1, iterations = 7 }", "rate=0.1&steps=7"),
        ('link = "/descent?lr=0.1&batch-size=4"', "rate=0.1&batch=4"),
        ('settings = { optimizer = "sgd", beta = 0.8 }', "optimizer=momentum&beta=0.8&batch=1"),
    ],
)
def test_step_accepts_the_aliases_of_a_link(tmp_path, fields, query):
    path = tmp_path / "lesson.toml"
    path.write_text(
        f'version = 1\ntitle = "A"\n[[steps]]\ntitle = "B"\nquestion = "C"\npage = "descent"\n{fields}'
    )
    assert read_lesson(path).steps["step-1"].settings.options == from_query(query).options


def test_check_reports_every_failing_step_and_exits_with_status_2(tmp_path, capsys):
    path = write_edited_lesson(tmp_path, ("{row_count}", "{a}"), ("{input}", "{c}"))
    assert main(["lesson", "check", str(path)]) == 2
    assert re.findall(r"step \d, \w+", capsys.readouterr().err) == [
        "step 1, explanation",
        "step 3, explanation",
    ]


def test_hidden_answer_rejects_a_step_on_a_closed_page(tmp_path):
    path = write_edited_lesson(
        tmp_path, ("hide-answer = false", "hide-answer = true"), ("loss_surface", "model")
    )
    with pytest.raises(LessonError, match="step 1, page: “model” shows the fit's results"):
        verify_lesson(read_lesson(path))


@pytest.mark.parametrize(
    "name", ["../outside.csv", "ABSOLUTE", "link.csv", "parent/outside.csv", "../class2/a.csv"]
)
def test_table_outside_the_lesson_directory_is_rejected(tmp_path, name):
    directory, outside = tmp_path / "class", tmp_path / "outside.csv"
    path = write_edited_lesson(directory, ("seedlings.csv", name.replace("ABSOLUTE", outside.as_posix())))
    (tmp_path / "class2").mkdir()
    for copy in (outside, tmp_path / "class2" / "a.csv"):
        shutil.copy(directory / "seedlings.csv", copy)
    (directory / "link.csv").symlink_to(outside)
    (directory / "parent").symlink_to(tmp_path)
    with pytest.raises(LessonError, match=r"table, file: .* stays inside the lesson's directory"):
        read_lesson(path)


def test_symbolic_link_inside_the_lesson_directory_is_read(tmp_path):
    path = write_edited_lesson(tmp_path, ("seedlings.csv", "tables/link.csv"))
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "link.csv").symlink_to("../seedlings.csv")
    assert read_lesson(path).table.load_table().row_count == 6


@pytest.mark.parametrize(
    "text",
    [
        *[
            "loss.real",
            "run(1).values",
            "abs.__name__",
            "status.upper()",
            "[1][0]",
            "(lambda: 1)()",
            "len(status)",
        ],
        *["status * 9", "9^9^9", "1/0", "run(0).w", "run(1)", "w > 0", "abs(w, b)", "pin", "-" * 400 + "1"],
    ],
    ids=lambda text: text[:20],
)
def test_placeholder_outside_the_grammar_or_the_named_values_is_rejected(text):
    scope = build_scope(make_session_results("data=co2-tax"), {})
    with pytest.raises(InputError):
        Template(f"{{{text}}}").render_text(scope, {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2 + 3 * 4 / 8", -2.5),
        ("predict(3.5)", 0.451977),
        ("parameter(2)", -3.630291),
        ("converged.w", 1.193034),
        ("converged.r_squared", 0.702032),
        ("converged.break_even", 3.26544),
        ("first_loss", 32.072734),
        ("stable_rate", 0.02432389),
        ("condition_number", 456.14),
        ("iterations + row_count", 1597),
    ],
)
def test_named_values_match_the_course(text, expected):
    scope = build_scope(make_session_results("rate=0.01&steps=1500&start=0,0"), {})
    assert Expression(text).compute_value(scope, (int, float), "a number") == pytest.approx(
        expected, rel=2e-5
    )


def test_every_field_and_named_value_is_documented():
    scope = build_scope(make_session_results("data=co2-tax"), {})
    manual = (ROOT / "docs" / "lessons.md").read_text("utf-8")
    names = [*LESSON_FIELDS, *STEP_FIELDS, *scope.values, *scope.functions]
    assert [name for name in names if not re.search(rf"`\[*{name}[\]`(]", manual)] == []


@pytest.mark.parametrize(
    "contents",
    [
        None,
        "1,2\n2,4.5\n3,5\n4,9\n",
        '"Cost $ ""net""",Size {m},Note,Sold\n1,2,3,no\n2,1,3,yes\n3,5,1,no\n4,2,2,yes\n5,3,1,yes\n',
        "Day;Level\n2024-01-01;9,5\n2024-02-01;7,25\n2024-03-01;6,5\n",
    ],
    ids=["bundled", "no header", "binary target", "dates"],
)
def test_new_lesson_passes_the_check_and_is_never_overwritten(tmp_path, capsys, contents):
    path, options = tmp_path / "lesson.toml", []
    if contents:
        (tmp_path / "my table.csv").write_text(contents)
        options = ["--table", str(tmp_path / "my table.csv")]
    assert main(["lesson", "new", str(path), *options]) == 0
    assert main(["lesson", "check", str(path)]) == 0
    assert capsys.readouterr().out.count("Answer:") == 3
    path.write_text("edited")
    assert main(["lesson", "new", str(path)]) == 2 and path.read_text() == "edited"


def test_new_lesson_uses_the_chosen_columns(tmp_path, capsys):
    (tmp_path / "rents.csv").write_text("No,Area,Rent,Age\n1,30,400,9\n2,50,600,4\n3,70,800,7\n")
    path, table_path = str(tmp_path / "lesson.toml"), str(tmp_path / "rents.csv")
    assert main(["lesson", "new", table_path]) == 2 and "--table" in capsys.readouterr().err
    assert main(["lesson", "new", path, "--table", table_path, "--x", "Area", "--y", "Rent"]) == 0
    assert main(["lesson", "check", path]) == 0
    output = capsys.readouterr().out
    assert "predicts “Rent” from “Area”" in output
    assert re.search(r"estimate Rent when Area is 50\.\n +Answer: +600", output)
