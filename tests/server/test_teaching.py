"""Tests of the exercise, the momentum map, epochs, the ranking and column labels, on a real server."""

import html
import re

from streamlit.proto.WidgetStates_pb2 import WidgetState

from tests.support.client_actions import edit_cells, get_prediction


def apply_labels(client, entries):
    """Submit the Names and units form with `entries`, by input label."""
    states = [WidgetState(id=client.widgets[label], string_value=value) for label, value in entries.items()]
    client.open("", None, *states, WidgetState(id=client.widgets["Apply"], trigger_value=True))


def test_next_w_is_hidden_until_predicted(client):
    client.open("descent", "view=step&rate=0.01&steps=10&start=0,0")
    assert "∂J/∂w = −65.3288" in client.text and "0.77001" not in client.text
    for entry, is_wrong in (("0.7685", True), ("abc", False)):
        client.type("Your answer", entry)
        assert ("Not quite" in client.text) == is_wrong and "Correct" not in client.text
    client.type("Your answer", "0.77")
    assert "Correct" in client.text and "0.77001" in client.text
    client.press("Show that step")
    assert "Step 2 takes" in client.text and "Correct" not in client.text


def test_starred_pair_converges_in_reported_step_count(client):
    client.open("descent", "view=rate")
    reported_steps = re.search(r"Rate [^\"]*: ([\d,]+ steps)", client.figures[1])[1]
    client.press("Use the starred pair")
    client.open("descent", client.query.replace("view=rate", ""))
    assert "optimizer=momentum" in client.query and f"Converged in {reported_steps}." in client.text


def test_epochs_in_link_become_steps_within_limit(client):
    client.open("descent", "batch=8&epochs=3&rate=0.001")
    assert (
        "steps=36" in client.query and "epochs" not in client.query and "36 steps (3 epochs)" in client.text
    )
    client.open("descent", "optimizer=sgd&epochs=5000&starts=1")
    assert "at most 100,000 steps" in client.text and "epochs" not in client.query


def test_compare_ranks_cities_with_probability_of_loss(client):
    client.open("prediction")
    rows = [
        re.findall(r"<td[^>]*>(.*?)</td>", row)
        for row in re.findall(r"<tr><td[^>]*>\d\. .*?</tr>", client.text)
    ]
    assert [row[0].split(" (")[0] for row in rows] == [
        "1. Cambridge, UK",
        "2. Cambridge, MA",
        "3. A large town",
        "4. A small town, outside the data",
    ]
    assert rows[2][2:4] == ["$44,555", "7.3%"] and "Cambridge, UK (yours) ranks first" in client.text


def test_labels_reach_prediction_and_edits_but_not_link(client):
    client.open("")
    client.upload_file("ex1.txt", b"5,9\n6,11\n8,15\n9,17\n")
    apply_labels(client, {"Name of column 1": "Residents", "Unit of column 1": "-3"})
    assert '"-3" is not a unit' in html.unescape(client.text) and "from Column 1" in client.text
    entries = {"Name of column 1": "Residents", "Unit of column 1": "10,000 people"}
    apply_labels(client, entries | {"Name of column 2": "Waste", "Unit of column 2": "tonnes"})
    assert "4 rows: Waste from Residents" in client.text and client.query == "data=own"
    edit_cells(client, added=[{"Residents": "100,000", "Waste": "19 tonnes"}])
    assert "5 rows: Waste from Residents" in client.text and get_prediction(client, 7) == "13 tonnes"


def test_course_settings_on_uploaded_table_lead_to_the_raw_loop(client):
    client.open("")
    client.upload_file("ex1.txt", b"5,9\n6,11\n8,15\n9,17\n")
    client.open("descent", "data=own&rate=0.01&steps=1")
    client.press("Use raw x")
    client.press("Start at 0,0")
    assert "w = 0.96" in client.text and "b = 0.13" in client.text  # 0.01 × mean(xy), 0.01 × mean(y)
