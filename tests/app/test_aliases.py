"""Tests of the courses' names for options and their values, in Python, links and the command line."""

import json
import re

import numpy as np
import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.settings.links import from_link, from_query
from gd_core import InputError, fit, minimize
from gd_core.problem.aliases import OPTION_ALIASES, VALUE_ALIASES
from tests.support.data import ROOT, load_bundled

X, Y = load_bundled("co2_tax")


def test_sgd_updates_on_one_row_at_a_time_on_every_interface(capsys):
    expected, rng = np.zeros(2), np.random.default_rng(0)
    for row in np.concatenate([rng.permutation(len(Y)) for _ in range(3)]):
        features = np.append(X[row], 1)
        expected -= 0.01 * np.sign(features @ expected - Y[row]) * features
    result = fit(X, Y, optimizer="sgd", loss="mae", learning_rate=0.01, epochs=3, start=(0, 0))
    assert result.best.values == approx(expected)

    options = "--optimizer sgd --loss mae --learning-rate 0.01 --epochs 3 --start 0,0 --json"
    assert main(["fit", str(ROOT / "data" / "co2_tax.csv"), *options.split()]) == 0
    assert list(json.loads(capsys.readouterr().out)["parameters"].values()) == approx(expected)


@pytest.mark.parametrize(
    ("query", "canonical"),
    [
        ("optimizer=sgd&loss=mae&learning-rate=0.1", "optimizer=gd&batch=1&loss=absolute&rate=0.1"),
        ("optimizer=sgd&batch-size=8&iterations=5", "optimizer=gd&batch=8&steps=5"),
        ("optimizer=sgd&beta=0.5", "optimizer=momentum&batch=1&beta=0.5"),
    ],
)
def test_link_with_aliases_has_canonical_settings(query, canonical):
    link = {name: [value] for name, value in (pair.split("=") for pair in query.split("&"))}
    assert from_link(link) == (from_query(canonical), [])


def test_option_given_under_two_names_is_rejected():
    with pytest.raises(InputError, match="lr is another name for rate"):
        fit(X, Y, rate=0.1, lr=0.2)


def test_sgd_on_function_is_rejected():
    with pytest.raises(InputError, match=r"Stochastic .* needs a table"):
        minimize("x**2", optimizer="sgd")


def test_glossary_lists_every_alias():
    listed = set(re.findall(r"`([^`]+)`", (ROOT / "docs" / "glossary.md").read_text("utf-8")))
    assert {alias.replace("_", "-") for alias in OPTION_ALIASES} <= listed
    assert {f"{name}={alias}" for name, aliases in VALUE_ALIASES.items() for alias in aliases} <= listed
