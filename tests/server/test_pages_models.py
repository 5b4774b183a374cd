"""Formulas, binary targets, categories, networks and functions without data on all five pages."""

import html
import math
import re
from urllib.parse import parse_qs, quote

import numpy as np
import pytest
from scipy.optimize import curve_fit
from streamlit.proto.WidgetStates_pb2 import WidgetState

from tests.support.client_actions import visit_all_pages

DOSES_CSV = b"conc,rate\n0.02,60\n0.06,100\n0.11,135\n0.22,160\n0.56,195\n1.1,204\n"


def select_option(client, label, option):
    client.open(client.page, None, WidgetState(id=client.widgets[label], string_value=option))


@pytest.mark.parametrize(
    ("query", "prediction_text"),
    [
        ("data=will-it-pay&x=1&y=3", "probability of “Makes money”"),
        ("data=will-it-pay&x=1,2&y=3&degree=2", "probability of “Makes money”"),
        ("data=will-it-pay&x=1,2&y=3&model=line", "predicted Makes money"),
        ("data=pitches&x=1,3&y=2", "Pitch station, the predicted Meals sold"),
        ("data=pitches&x=3&y=2", "Pitch stadium, the predicted Meals sold"),
        ("data=lunch-rush&degree=15&curve=penalty", "predicted Queue"),
        ("data=lunch-rush&model=network&units=2&starts=3&curve=step", "predicted Queue"),
        ("data=surface", "nothing to predict"),
        ("data=surface&formula=x^2-y^2", "nothing to predict"),
        ("data=surface&formula=x*log(x)", "nothing to predict"),
        (f"data=two-towns&formula={quote('a + b*log(x)')}&predict=-1", "*log(x)"),
        (f"data=lunch-rush&formula={quote('log(y) = a*x^b')}", "log(Queue) = "),
    ],
)
def test_all_pages_accept_each_model_kind_and_report_its_result(client, query, prediction_text):
    headlines = visit_all_pages(client, query)
    assert prediction_text in headlines["prediction"]
    assert ("runs converged" in headlines["descent"]) == ("x^2-y^2" not in query)  # a saddle has no minimum


def test_custom_formula_is_fitted_and_link_omits_column_names(client):
    client.open("")
    client.upload_file("doses.csv", DOSES_CSV)
    client.open("model")
    select_option(client, "Shape", "Your own formula")
    client.type("Formula", "rate = V*conc/(K + conc)")
    assert parse_qs(client.query)["formula"] == ["y = V*x/(K + x)"]
    client.type("Formula", "V*conc/(K + conc")
    assert "never closed" in client.text and parse_qs(client.query)["formula"] == ["y = V*x/(K + x)"]
    client.open("prediction", client.query + "&detail=quality&predict=0.5")
    x, y = np.loadtxt(DOSES_CSV.decode().splitlines()[1:], delimiter=",").T
    (v_max, k_half), _ = curve_fit(lambda x, v_max, k_half: v_max * x / (k_half + x), x, y, [200, 0.1])
    assert (
        f"is {v_max * 0.5 / (k_half + 0.5):.5g}." in client.text and "Approximate 95% interval" in client.text
    )


def test_heteroscedastic_residuals_offer_log_model(client):
    rng = np.random.default_rng(1)
    carats = rng.lognormal(-0.4, 0.55, 600)
    price = np.exp(8.45 + 1.68 * np.log(carats) + rng.normal(0, 0.26, 600))
    client.open("")
    client.upload_file(
        "stones.csv", "\n".join(f"{c:.2f},{p:.0f}" for c, p in zip(carats, price, strict=True)).encode()
    )
    client.open("prediction")
    assert "do not suit the data" in client.text
    client.press("Use a shape that does: Power, in logs")
    assert "do not suit" not in client.text and parse_qs(client.query)["formula"] == ["log(y) = a + b*log(x)"]


def test_model_ranking_puts_wave_first_for_sunspots_and_click_selects_it(client):
    client.open("model", "data=sunspots&shapes=1")
    first = next(label for label in client.widgets if label.endswith("`"))
    client.press(first)
    assert first.startswith("Wave") and "model=wave" in client.query


def test_binary_target_keeps_logistic_model_after_rate_change(client):
    client.open("")
    client.upload_file("t.csv", b"hours,passed\n1,0\n2,0\n3,1\n4,0\n5,1\n6,1\n")
    client.open("prediction", "data=own&predict=3.5")
    assert "probability of “passed” is 50.0%" in client.text
    client.type("Learning rate", "1")
    assert "probability of “passed” is 50.0%" in client.text


def test_separable_data_is_offered_penalty(client):
    client.open("")
    client.upload_file("t.csv", b"hours,passed\n1,no\n2,no\n3,yes\n4,yes\n")
    client.open("loss_surface")
    assert "no minimum" in client.text
    client.press("Add a penalty of 0.2")
    assert "One valley" in client.text


def test_categorical_input_has_selector_and_unused_columns_are_listed(client):
    client.open("")
    client.upload_file("t.csv", b"id,kind,size,y\nA,oak,1,3\nB,Oak,2,5\nC,ash,1,13\nD,ash,3,17\nE,oak,4,9\n")
    assert "Columns not used: id, kind." in client.text
    client.open("prediction", "data=own&x=1,4&y=2&predict=10,0")
    assert "is 31." in client.text
    select_option(client, "`kind`", "oak")
    assert "kind oak, the predicted y is 21." in client.text


@pytest.mark.parametrize("page", ["model", "descent"])
def test_centred_intercept_is_explained_only_when_displayed(client, page):
    client.open(page, "data=tips&x=1,2&y=3")
    assert "centred" not in client.text
    client.open(page, "data=tips&x=1,2&y=3&axes=1,3")
    assert "“centred b” is b measured at the mean x" in client.text


def test_degree_control_is_hidden_for_only_categorical_input(client):
    client.open("")
    client.upload_file("t.csv", b"kind,won\na,1\na,0\na,1\nb,0\nb,1\nb,0\n")
    client.open("model")
    assert "Shape" in client.widgets and "Degree" not in client.widgets


def test_one_step_tab_reports_penalty_term(client):
    client.open("descent", "data=food-trucks&view=step&penalty=4&standardize=0&start=3,0&rate=0.001&steps=5")
    assert re.search(r"\+ penalty.*?>18<.*?>12<", client.text)  # 4/2 × 3², and its derivative


def test_unseen_category_skips_only_its_rows(client):
    client.open("prediction", "data=pitches&x=1,3&y=2&detail=file")
    client.upload_file("new.csv", b"Price,Pitch\n8,park\n9,Airport\n7,park\n6,NA\n", "A table of inputs")
    assert 'no "Airport", "NA" in "Pitch" (lines 3, 5)' in html.unescape(client.text)
    assert "Download predictions for 2 rows" in client.widgets


def test_short_period_keeps_significant_digits(client):
    client.open("")
    client.upload_file(
        "t.csv", ("t,y\n" + "".join(f"{i / 100},{math.sin(i / 3):.4f}\n" for i in range(200))).encode()
    )
    client.open("prediction", "data=own&model=wave")
    assert "0.1885" in client.text
