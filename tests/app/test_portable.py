"""The content of the standalone HTML page that `show` returns."""

import base64
import gzip
import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gd_app import show
from gd_app.cli import main
from gd_app.datasets.bundled import SOURCES
from gd_app.exports.html.history_run import convert_history_to_run
from gd_app.exports.html.page import build_session_page
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_core import InputError, fit, minimize
from tests.support.data import ROOT, load_bundled, make_regression_data

X, Y = load_bundled("food_trucks")
COURSE_FIT = fit(X, Y, rate=0.01, steps=20, start=(0, 0))
COURSE_ITERATES = COURSE_FIT.best.path


def extract_player_spec(page):
    """Return the player specification embedded in `page`."""
    encoded = re.search(r'id="payload">(.*?)<', page.html)[1]
    return json.loads(gzip.decompress(base64.b64decode(encoded)))["spec"]


def extract_body_text(page):
    body = page.html[page.html.index("<body>") : page.html.index("<script")]
    return " ".join(html.unescape(re.sub("<.*?>", " ", body)).split())


def test_page_shows_summary_parameters_and_standard_errors():
    result = fit(X, Y)
    text = extract_body_text(show(result))
    assert "All 8 runs converged" in text and "holds all 97 rows" in text
    for name, value in result.parameters.items():
        shown = re.search(rf" {name} ([−\d.]+) ([\d.]+) ", text).groups()
        numbers = [float(number.replace("−", "-")) for number in shown]
        assert numbers == approx([value, result.standard_errors[name]], rel=1e-3)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {"formula": "a*x**p"}),
        (Y, {"model": "network", "units": 2, "steps": 5}),
        (np.where(Y > 5, "yes", "no"), {"model": "logistic"}),
    ],
    ids=["formula", "network", "logistic"],
)
def test_each_model_kind_is_shown_with_user_path(y, options):
    result = fit(X, y, starts=1, **options)
    page = show(result, path=result.best.path)
    fit_run, user_run = json.loads(extract_player_spec(page)["animation"])["runs"]
    assert fit_run["text"].split(": ")[1] == user_run["text"].split(": ")[1]  # the same start and loss
    assert all(f" {name} " in extract_body_text(page) for name in result.parameters)


def test_category_names_are_preserved_and_escaped():
    page = show(fit(pd.DataFrame({"size": X, "town": np.where(Y > 5, "<North>", "South")}), Y))
    assert "South" in extract_player_spec(page)["figures"]["fit"] and "<North>" not in page.html


def test_function_minimization_page_embeds_no_rows():
    page = show(minimize("(x**2 - 1)**2 + y**2", start=[(2, 1), (-2, 1)]))
    assert page.data_notice == "" and "fit" not in extract_player_spec(page)["figures"]
    assert [text for _, text in extract_player_spec(page)["legend"]] == ["Valley A: 1 run", "Valley B: 1 run"]


def test_html_option_saves_page_and_never_overwrites_input(tmp_path, capsys):
    table, rows = tmp_path / "trucks.csv", (ROOT / "data" / "food_trucks.csv").read_bytes()
    table.write_bytes(rows)
    for output_path, status, message in [
        (tmp_path / "page.html", 0, "holds all 97 rows"),
        (tmp_path / "nowhere" / "page.html", 2, "cannot write"),
        (table, 2, "would overwrite the table"),
    ]:
        assert main(["fit", str(table), "--html", str(output_path), "--json"]) == status
        captured = capsys.readouterr()
        assert json.loads(captured.out)["status"] == "converged" and message in captured.err
    assert table.read_bytes() == rows
    assert "<h1>Profit from Population</h1>" in (tmp_path / "page.html").read_text("utf-8")


def test_diverged_fit_shows_no_parameters():
    text = extract_body_text(show(fit(X, Y, rate=1, steps=50, start=(0, 0))))
    assert "Diverged." in text and "Parameter" not in text


def test_pinned_runs_are_saved():
    page = build_session_page(
        SessionResults(from_query("optimizer=adam&pin=optimizer:momentum"), SOURCES["food-trucks"])
    )
    spec = extract_player_spec(page)
    assert [text for _, text in spec["legend"]] == ["Momentum", "Adam"]
    assert len(json.loads(spec["animation"])["runs"]) == 2 and "First to the bottom" in extract_body_text(
        page
    )


def test_page_with_many_rows_and_runs_is_under_three_megabytes():
    page = show(fit(*make_regression_data(0, 5000, feature_count=3), starts=100, optimizer="momentum"))
    assert len(page.html.encode()) < 3_000_000
    assert "64 of the 100 runs" in extract_body_text(page) and "250 of the 5,000 rows" in page.data_notice


def test_rate_slider_is_omitted_when_it_has_no_effect():
    page = show(fit(X, Y, rate=0.01, steps=5000, schedule="cosine", start=(0, 0)))
    assert not extract_player_spec(page)["sliders"] and "There is no rate slider" in extract_body_text(page)


@pytest.mark.parametrize(
    "path",
    [
        COURSE_ITERATES,
        [(np.array([w]), b) for w, b in COURSE_ITERATES],
        [{"b": b, "w": w, "loss": 0} for w, b in COURSE_ITERATES],
        pd.DataFrame({"b": COURSE_ITERATES[:, 1], "w": COURSE_ITERATES[:, 0]}),
        np.column_stack([COURSE_ITERATES, COURSE_FIT.best.losses]),
        "\n".join(f"step {i}: w={w}, b={b}" for i, (w, b) in enumerate(COURSE_ITERATES)),
    ],
    ids=["array", "pairs", "dictionaries", "frame", "with losses", "printed"],
)
def test_user_path_is_in_data_units_when_fit_standardizes(path):
    run, notes = convert_history_to_run(path, fit(X, Y).problem)
    assert run.path == approx(COURSE_ITERATES) and run.losses == approx(COURSE_FIT.best.losses) and not notes


def test_long_user_path_does_not_change_fit_summary():
    result = fit(X, Y, rate=0.01, steps=5, starts=2)
    assert "Unfinished after 5 steps." in extract_body_text(show(result, COURSE_ITERATES))


def test_user_path_with_skipped_steps_keeps_step_indices():
    run, notes = convert_history_to_run(
        [(step, *COURSE_ITERATES[step]) for step in (0, 10, 20)], COURSE_FIT.problem
    )
    assert run.path[::10] == approx(COURSE_ITERATES[::10]) and "skips steps" in notes[0]


def test_user_path_is_truncated_at_overflow():
    page = show(COURSE_FIT, path=[(0, 0), (5, 1), (-40, -8), (np.inf, np.nan)])
    assert json.loads(extract_player_spec(page)["animation"])["runs"][-1]["frameCount"] == 3
    assert "Your path is drawn up to step 2." in extract_body_text(page)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ([32.1, 6.7, 5.9], "w, b in that order"),
        ([(0, 0), (1,)], "w, b in that order"),
        ([], "at least two"),
        (7, "must be text, or a list"),
        ([(np.nan, 0), (1, 1)], "no finite value at the start"),
    ],
)
def test_invalid_user_path_raises_error_with_cause(path, cause):
    with pytest.raises(InputError, match=cause):
        show(COURSE_FIT, path)


def test_show_rejects_non_result_argument():
    with pytest.raises(InputError, match="not a list"):
        show([1, 2])
