"""Tests of coded diagnostics and their messages."""

import json
import re

import numpy as np
import pytest

from gd_core import Diagnostic, fit
from gd_core.diagnostics import INFO_TEMPLATES, WARNING_TEMPLATES
from tests.support.data import ROOT
from tests.support.diagnostics import list_codes

CODES = {*WARNING_TEMPLATES, *INFO_TEMPLATES}


def test_notes_are_the_messages_of_the_diagnostics():
    inputs = {"dose": np.arange(8.0), "constant": np.ones(8), "site": list("abababab")}
    result = fit(inputs, [1, 3, 2, 5, 4, 8, 6, 9], loss="huber", beta=0.5)
    assert list_codes(result)[:4] == [
        "redundant-feature",
        "unused-option",
        "reference-category",
        "loss-scale",
    ]
    assert result.notes == tuple(item.message for item in result.diagnostics)
    assert result.cautions == tuple(item.message for item in result.diagnostics if item.severity == "warning")
    values = [item.values for item in result.diagnostics]
    assert json.loads(json.dumps(values)) == values


def test_source_and_manual_use_exactly_the_defined_codes():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "gd_core").rglob("*.py"))
    assert set(re.findall(r'Diagnostic\(\s*"([a-z-]+)"', source)) == CODES
    assert (
        set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs" / "diagnostics.md").read_text("utf-8"), re.M))
        == CODES
    )


@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("unused-input", {"column": "{x}"}, "use {x}."),
        ("unidentifiable-parameters", {"names": ["a", "b", "c"]}, "a, b and c separately"),
        (
            "chi-squared-mismatch",
            {"chi_squared": 90, "degrees_of_freedom": 9, "p_value": 0},
            "larger than sigma",
        ),
        (
            "chi-squared-mismatch",
            {"chi_squared": 0.1, "degrees_of_freedom": 9, "p_value": 1},
            "smaller than sigma",
        ),
    ],
)
def test_message_cites_the_values(code, values, expected):
    assert expected in Diagnostic(code, values).message
