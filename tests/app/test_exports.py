"""Tests of the exported script, history and predictions."""

import ast
import csv
import io
from contextlib import chdir, redirect_stdout

import numpy as np
import pytest
from pytest import approx

from gd_app.datasets import sources
from gd_app.exports import history, script
from gd_app.formatting import csv_output
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_app.tables import read_table, select_inputs
from gd_core import fit
from tests.support.data import make_regression_data

INJECTION_COLUMN_NAMES = ['=1+1 """ <b>', "@x'); print(1) #"]


def make_session_results(query, row_count=40):
    """Return the results for `query` on an uploaded random dataset whose column names need escaping."""
    file = io.StringIO()
    csv.writer(file).writerows(
        [INJECTION_COLUMN_NAMES, *np.column_stack(make_regression_data(1, row_count)).tolist()]
    )
    return SessionResults(from_query(query), sources.read_uploaded_source(file.getvalue().encode(), "t.csv"))


def parse_csv_rows(csv_bytes):
    return list(csv.reader(io.StringIO(csv_bytes.decode("utf-8-sig"))))


def run_script(source, fit, directory):
    """Run the script `source` in `directory`, beside the data of `fit`, and return the values that it prints."""
    (directory / script.DATA_FILE).write_bytes(script.encode_script_data(fit))
    with chdir(directory), redirect_stdout(io.StringIO()) as stdout:
        exec(source, {})
    return np.hstack([ast.literal_eval(line.split(" = ")[1]) for line in stdout.getvalue().splitlines()])


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("", 40),
        ("rate=0.01&steps=30&standardize=0&loss=mse&penalty=2", 40),
        ("rate=0.05&steps=30&penalty=2", 900),
        *((f"rate=0.05&steps=30&loss={loss}", 40) for loss in ("absolute", "huber", "cauchy")),
        *((f"steps=30&optimizer={name}", 40) for name in ("momentum", "nesterov", "adagrad", "adam")),
        *(
            (f"rate=0.05&steps=30&schedule={name}&optimizer=rmsprop&beta=0.8", 40)
            for name in ("step", "cosine")
        ),
        ("batch=7&steps=30", 40),
        ("model=wave&rate=0.01&steps=30&penalty=0.1", 40),
        ("model=neuron&rate=0.01&steps=30&standardize=0", 40),
        ("formula=a*exp(-(x/c)^2/9)-k&rate=0.01&steps=30&standardize=0&loss=huber&penalty=1", 40),
        ("formula=rate*sigmoid(lambda*x)&rate=0.01&steps=30&optimizer=momentum", 40),
    ],
)
def test_script_reproduces_fit_parameters(tmp_path, query, rows):
    results = make_session_results(query, rows)
    assert script.has_script(results.fit)
    source = script.generate_script(results.fit, results.data.x, results.data.y)
    assert (script.DATA_FILE in source) == (rows > 500)
    actual = run_script(source, results.fit, tmp_path)
    assert actual == approx(list(results.fit.parameters.values()), rel=1e-10)


ROW_SCALES = np.random.default_rng(2).uniform(0.5, 3, 40)
GROWTH_FORMULA = "a*exp(k*x1/9) + c*x2"


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"sigma": ROW_SCALES, "loss": "huber", "batch": 7},
        {"sigma": ROW_SCALES, "formula": "log10(y) = offset*x1 + sigma*x2"},
        {"sample_weight": ROW_SCALES.round() - 1, "loss": "cauchy", "penalty": 0.5},
        {"sample_weight": ROW_SCALES, "model": "neuron", "optimizer": "adam"},
        {"fixed": {"b": 0}},
        {"fixed": {"w1": 1.5}, "penalty": 0.5, "optimizer": "momentum"},
        {"fixed": {"k": 0.5}, "formula": GROWTH_FORMULA},
        {"fixed": {"level": 30}, "model": "neuron"},
        {"bounds": {"b": (None, 1)}, "start": [(0, 0, 0.9)], "sigma": ROW_SCALES, "optimizer": "nesterov"},
        {"bounds": {"a": (0, 2)}, "start": [(1.999, 0, 1)], "fixed": {"c": 1}, "formula": GROWTH_FORMULA},
    ],
    ids=lambda options: "-".join(options),
)
def test_script_reproduces_weighted_and_constrained_fit(tmp_path, options, standardize):
    x, y = make_regression_data(3, feature_count=2)
    result = fit(x, y - y.min() + 20, rate=0.002, steps=30, standardize=standardize, **options)
    actual = run_script(script.generate_loop(result, result.best), result, tmp_path)
    assert actual == approx(result.best.values, rel=1e-10)
    assert result.best.values != approx(result.best.path[0], rel=1e-6)
    assert set(result.problem.space.find_active_bounds(result.best.theta)) == set(options.get("bounds", ()))


def test_script_states_the_origin_of_a_date(tmp_path):
    rows = "".join(f"2021-03-{day:02},{50 * np.exp(-day / 6):.3f}\n" for day in range(4, 24))
    source = sources.read_uploaded_source(f"day,mass\n{rows}".encode(), "t.csv")
    results = SessionResults(from_query("formula=a*exp(-k*x)&rate=0.001&steps=5"), source)
    text = script.generate_script(results.fit, results.data.x, results.data.y)
    assert "in days since 1970-01-01" in text and "from 18690.0, which is 2021-03-04." in text
    assert run_script(text, results.fit, tmp_path) == approx(results.fit.best.values, rel=1e-10)


@pytest.mark.parametrize(
    "query",
    [
        "optimizer=newton",
        "optimizer=lbfgs",
        "model=wave",
        "schedule=line-search",
        "loss=absolute",
        "model=network&units=2&rate=0.01&steps=3",
    ],
)
def test_script_is_unavailable_for_unsupported_settings(query):
    assert not script.has_script(make_session_results(query).fit)


def test_history_contains_every_step_of_every_run():
    results = make_session_results("steps=5&starts=2")
    header, *rows = parse_csv_rows(csv_output.to_csv(history.build_history_table(results)))
    assert header == ["run", "step", f"w for {INJECTION_COLUMN_NAMES[0]}", "b", "loss"] and len(rows) == 12
    assert [float(cell) for cell in rows[-1]] == [
        2,
        5,
        *results.fit.runs[1].path[-1],
        results.fit.runs[1].loss,
    ]


def test_history_contains_pinned_runs():
    results = make_session_results("rate=0.1&steps=2&pin=rate:0.01,steps:3")
    header, *rows = parse_csv_rows(csv_output.to_csv(history.build_history_table(results)))
    assert header[-1] == "settings" and [row[0] for row in rows] == ["1"] * 4 + ["2"] * 3
    assert "rate 0.01," in rows[0][-1] and "rate 0.1," in rows[-1][-1]
    assert [float(cell) for cell in rows[3][2:4]] == [*results.studies.pinned_fits[0].best.values]


def test_predictions_keep_every_row_and_escape_spreadsheet_formulas():
    results, file = make_session_results(""), io.StringIO()
    csv.writer(file).writerows(
        [[INJECTION_COLUMN_NAMES[0], "note"], [-1.5, "=cmd()"], ["n/a", "-a+b"], [99, "é"], [2, "@x"]]
    )
    table = read_table(file.getvalue().encode(), "new.csv")
    x = select_inputs(table, results.data.dataset.x_columns)
    header, *rows = parse_csv_rows(
        csv_output.to_csv(csv_output.build_prediction_table(results.fit, table.body, x, results.data.y))
    )
    assert header[0] == "'" + INJECTION_COLUMN_NAMES[0]
    assert [row[:2] for row in rows] == [["-1.5", "'=cmd()"], ["n/a", "'-a+b"], ["99", "é"], ["2", "'@x"]]
    assert float(rows[0][2]) == approx(results.fit.predict(-1.5)[0])
    assert rows[1][2:] == [""] * 4 and rows[2][-1] == "yes"
