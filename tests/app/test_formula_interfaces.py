"""The functions and notations of formulas on the command line, in LaTeX and in exported scripts."""

import json
import runpy
from pathlib import Path
from urllib.parse import urlencode

import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.datasets import sources
from gd_app.exports import script
from gd_app.formatting import latex
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_core.formula import parse_formula

CASES = Path(__file__).parents[1] / "files" / "cases"


@pytest.mark.parametrize("columns", [["--x", "t", "--y", "x"], []])
def test_column_named_x_can_be_the_target(columns, capsys):
    main(["fit", str(CASES / "track.csv"), *columns, "--formula", "x = v*t + x0", "--json"])
    assert json.loads(capsys.readouterr().out)["parameters"] == approx({"v": 1.95, "x0": 0.1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max(x - 1, 0)", r"\max\!\left(x_{} - 1, 0\right)"),
        ("erf(2π)", r"\operatorname{erf}\!\left(2\,\pi\right)"),
        (
            "where(1 < x <= 2, 3, 4)",
            r"3 & \text{if } 1 < x_{} \text{ and } x_{} \le 2 \\ 4 & \text{otherwise}",
        ),
    ],
)
def test_function_is_typeset_with_all_its_arguments(text, expected):
    assert expected in latex.format_expression(parse_formula(text).right, {})


@pytest.mark.parametrize(
    "formula",
    [
        "a*erf((x-m)/s) + c",
        "where(1 < x <= k, a*max(x, 2), b*sinh(x/9)) + (x == 7)",
        "a*arcsin(x/(9 + b^2)) + min(x, k)*sign(x - 2.5) + cosh(c)",
    ],
)
def test_script_reproduces_the_descent(formula, tmp_path, capsys):
    settings = from_query(urlencode({"formula": formula, "rate": 0.001, "steps": 20}))
    results = SessionResults(
        settings, sources.read_uploaded_source((CASES / "step.csv").read_bytes(), "step.csv")
    )
    (path := tmp_path / "descent.py").write_text(
        script.generate_script(results.fit, results.data.x, results.data.y), "utf-8"
    )
    runpy.run_path(str(path))
    printed = dict(line.split(" = ") for line in capsys.readouterr().out.splitlines())
    assert {name: float(value) for name, value in printed.items()} == approx(results.fit.parameters)
