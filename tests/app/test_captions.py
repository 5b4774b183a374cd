"""Sentences that put a session's settings and predictions into words."""

import re

import numpy as np
import pytest
from pytest import approx

from gd_app.datasets.bundled import SOURCES
from gd_app.formatting.estimates import describe_line_prediction
from gd_app.player.captions import describe_advanced_settings
from gd_app.settings.links import from_query
from tests.support.sessions import make_session_results


def describe_default_prediction(results):
    return describe_line_prediction(
        results.fit, results.data.x, results.data.y, results.prediction_request.input_values
    )


@pytest.mark.parametrize("query", ["data=food-trucks", "data=food-trucks&standardize=1", "data=co2-tax"])
def test_printed_arithmetic_of_line_gives_least_squares_prediction(query):
    results = make_session_results(query)
    text = describe_default_prediction(results).replace("−", "-").replace(",", "")
    w, x, sign, b, result = re.search(r"= (\S+) × (\S+) ([+-]) (\S+) = (\S+)\.(?: |$)", text).groups()
    expected = np.polyval(np.polyfit(results.data.dataset.x[:, 0], results.data.dataset.y, 1), float(x))
    assert [float(w) * float(x) + float(sign + b), float(result)] == approx([expected] * 2, rel=1e-5)


@pytest.mark.parametrize("query", ["degree=2", "formula=w*log(x)%2Bb"])
def test_other_models_have_no_line_arithmetic(query):
    assert describe_default_prediction(make_session_results(f"{query}&starts=1")) == ""


def test_range_of_starts_is_listed_only_if_user_changed_it():
    suggested = from_query(f"data=two-towns&{SOURCES['two-towns'].default_query}")
    assert describe_advanced_settings(suggested) == "Loss: Cauchy. Loss scale c: 1.2."
    assert describe_advanced_settings(from_query("w-range=-9,11")) == "Range of w: −9 to 11."
