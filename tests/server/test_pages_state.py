"""The pages show the settings that are in effect, and their text agrees with their numbers and plots."""

import html
import json
import re
from urllib.parse import parse_qs

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.api import Logit, add_constant
from streamlit.proto.WidgetStates_pb2 import WidgetState

from gd_app.datasets.bundled import SOURCES
from gd_app.lessons import EXPERIMENTS
from tests.support.client_actions import visit_all_pages
from tests.support.data import load_bundled

PINNED = "pin=rate:0.01,steps:50&rate=0.002&steps=50"


def get_text(client):
    return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", "", client.text))


def get_query(client):
    return {name: values[-1] for name, values in parse_qs(client.query).items()}


def get_table_rows(client):
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in re.findall(r"<tr>(.*?)</tr>", client.text)]
    return [[re.sub(r"<[^>]+>", "", cell).strip() for cell in row] for row in rows if row]


def open_advanced_settings(client):
    client.open(client.page, None, WidgetState(id=client.widgets["More settings"], bool_value=True))


def upload_columns(client, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    client.open("")
    client.upload_file("table.csv", "\n".join(",".join(map(str, row)) for row in rows).encode())


def test_another_shape_resets_the_penalty(client):
    client.open("model", "data=lunch-rush&degree=4&penalty=0.1")
    client.type("Shape", "Saturating")
    assert "formula" in get_query(client) and "penalty" not in get_query(client)


@pytest.mark.parametrize("page", ["model", "loss_surface", "descent", "prediction"])
def test_penalty_is_stated_beside_the_result(client, page):
    client.open(page, "penalty=0.1")
    assert "The loss includes a penalty, λ = 0.1." in get_text(client)


def test_collapsed_settings_are_listed(client):
    client.open("loss_surface", "loss=huber&optimizer=adam&standardize=1")
    assert "Loss: Huber. Optimizer: Adam. Standardize x: on." in get_text(client)


@pytest.mark.parametrize(
    ("query", "label", "choice", "reset"),
    [
        ("optimizer=adam&beta=0.5&beta2=0.9", "Optimizer", "Automatic", {"beta", "beta2"}),
        ("optimizer=adam&beta=0.5&beta2=0.9", "Optimizer", "Momentum", {"optimizer", "beta2"}),
        ("loss=huber&loss-scale=2", "Loss", "Absolute error", {"loss", "loss-scale"}),
    ],
)
def test_setting_is_reset_when_its_control_disappears(client, query, label, choice, reset):
    client.open("descent", f"{query}&steps=20")
    open_advanced_settings(client)
    before = get_query(client)
    client.type(label, choice)
    after = get_query(client)
    assert {name for name in before if before[name] != after.get(name)} == reset | {label.lower()}
    assert not (reset - {label.lower()}) & set(after) and "not used" not in get_text(client)


def test_race_gives_beta_only_to_optimizers_that_have_one(client):
    client.open("descent", "optimizer=adam&beta=0.5&standardize=1")
    client.press("Race all optimizers")
    assert "beta 0.5" in get_text(client) and "not used" not in get_text(client)


def test_rmsprop_link_with_beta2_keeps_its_value(client):
    client.open("descent", "optimizer=rmsprop&beta2=0.5&steps=20")
    assert get_query(client)["beta"] == "0.5" and "beta2" not in get_query(client)


def test_equivalent_weights_are_not_reported_as_one_point(client):
    client.open("loss_surface", "data=will-it-pay&model=network&x=1,2&y=3")
    assert "the same curve from different weights" in get_text(client) and "rolled to" not in get_text(client)
    client.open("loss_surface", "data=food-trucks")
    assert "All 8 starts rolled to w = 1.193" in get_text(client) and "such as" not in get_text(client)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "query", [f"data=sunspots&{SOURCES['sunspots'].default_query}", "data=surface&starts=4"]
)
def test_marks_match_the_valley_count(client, query, seed):
    client.open("loss_surface", f"{query}&seed={seed}")
    marks = json.loads(client.player_spec["animation"])["minima"]
    count = re.search(r"(\d+|Two)( known)? valleys", get_text(client))[1]
    assert len(marks) == (2 if count == "Two" else int(count))
    assert [mark["name"] for mark in marks] == [row[0] for row in get_table_rows(client) if len(row[0]) == 1]


def test_unconverged_run_does_not_print_the_same_numbers_as_the_minimum(client):
    client.open("loss_surface", "data=food-trucks&rate=0.01&steps=10000&schedule=cosine")
    minimum, stalled = get_table_rows(client)
    assert stalled[0] == "None: stalled" and stalled[1] != minimum[1] and stalled[2] != minimum[2]
    assert "above the minimum" in get_text(client)


def test_one_step_and_script_use_the_runs_in_the_player(client):
    client.open("descent", PINNED)
    (start,) = {run["text"].partition(": ")[2] for run in json.loads(client.player_spec["animation"])["runs"]}
    initial_loss = float(start.rpartition(" ")[2].replace(",", ""))
    final_losses = {row[0]: float(row[3]) for row in get_table_rows(client)}
    for run, rate in ((1, 0.002), (2, 0.01)):
        client.open("descent", f"{PINNED}&view=step&run={run}")
        before = re.search(r"takes the loss from ([\d.,]+) to", get_text(client))[1]
        assert float(before.replace(",", "")) == pytest.approx(initial_loss, rel=1e-3)
        assert f"The learning rate α is {rate}." in get_text(client)

    client.open("descent", f"{PINNED}&view=download")
    x, y = load_bundled("food_trucks")
    namespace = {"rows": np.column_stack([x, y])}
    exec(re.sub(r"(?s)np\.array\(\[\n.*?\n\]\)", "rows", client.code, count=1), namespace)
    loss = np.mean((np.ravel(namespace["w"]) * x + namespace["b"] - y) ** 2) / 2
    assert loss == pytest.approx(final_losses["Plain descent, rate 0.002, 50 steps"], rel=1e-6)


def test_two_numeric_classes_offer_the_logistic_model(client):
    random = np.random.default_rng(3)
    dose = random.uniform(0, 10, 60).round(2)
    is_second_class = random.random(60) < expit(dose - 5)
    upload_columns(client, dose=dose, outcome=1 + is_second_class)
    client.open("model")
    client.type("Shape", "Logistic")
    assert get_query(client)["model"] == "logistic"
    client.open("prediction", f"{client.query}&predict=6")
    (expected,) = Logit(is_second_class, add_constant(dose)).fit(disp=False).predict([[1, 6]])
    assert f"probability of “outcome = 2” is {expected:.1%}" in get_text(client)
    visit_all_pages(client, "data=own&model=logistic")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("k = A*exp(-E/T)", "y = A*exp(-E/x)"),
        ("k = A*exp(-E/x)", "y = A*exp(-E/x)"),
        ("log(k) = a - E/T", "log(y) = a - E/x"),
        ("kmax*exp(-E/`T`)", "kmax*exp(-E/x)"),
    ],
)
def test_one_letter_column_names_stay_out_of_the_link(client, typed, expected):
    temperature = np.arange(300, 400, 10)
    upload_columns(client, T=temperature, k=(50 * np.exp(-900 / temperature)).round(4))
    client.open("model")
    client.type("Shape", "Your own formula")
    client.type("Formula", typed)
    assert get_query(client)["formula"] == expected


def test_entering_an_answered_experiment_shows_only_its_question(client):
    first, second = [EXPERIMENTS[name].link[1:].split("?") for name in list(EXPERIMENTS)[:2]]
    client.open(*second)
    client.press("Show me")
    assert "The answer is" in get_text(client)
    client.open(*first)
    client.open(*second, back=True)
    assert "The answer is" in get_text(client)
    client.open(*first)
    client.open(*second)
    assert "Predict:" in get_text(client) and "The answer is" not in get_text(client)


def test_repeated_use_as_a_start_adds_one_start(client):
    for _ in range(2):
        client.open("model", client.query or "data=tips&x=1,2&y=3")
        client.request(WidgetState(id=client.widgets["Use as a start"], trigger_value=True))
        assert client.read_until(lambda message: "Loss surface" in message.delta.new_element.heading.body)
        assert client.read_until(lambda message: message.HasField("script_finished"))
    assert len(parse_qs(client.query)["start"]) == 1


@pytest.mark.parametrize("page", ["loss_surface", "descent", "prediction"])
def test_course_settings_offer_the_course_start(client, page):
    client.open(page, "data=food-trucks&rate=0.01&steps=1500")
    assert "the best of 8 random starts" in get_text(client)
    client.press("Start at 0,0")
    client.open("prediction")
    assert "is $113,575" in get_text(client) and "random start" not in get_text(client)


def test_every_ranked_shape_can_be_selected(client):
    client.open("model", "data=food-trucks&shapes=1")
    labels = [label for label in client.widgets if label.endswith("`")]
    assert any(label.startswith("Peak") for label in labels)
    queries = set()
    for label in labels:
        client.press(label)
        assert 'class="callout warning"' not in client.text, label
        queries.add(client.query)
    assert len(queries) == len(labels)
