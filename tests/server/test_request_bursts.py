"""Requests that arrive while the previous request of their session is waiting or running."""

import time
from functools import partial
from urllib.parse import parse_qs

import pytest
from streamlit.proto.WidgetStates_pb2 import WidgetState

from gd_app.datasets.bundled import SOURCES

# The second request arrives before the first has started, during its callbacks, or during its script.
GAPS_SECONDS = (0, 0, 0.0005, 0.001, 0.002, 0.004, 0.008)


def send_before_page_change(client, widget_state, gap_seconds, is_resent):
    """Send `widget_state`, open the Prediction page `gap_seconds` later, and return the query parameters."""
    client.request(widget_state)
    time.sleep(gap_seconds)
    client.page, client.text = "prediction", ""
    client.request(*[widget_state] * is_resent)
    while "predicted" not in client.text:
        assert client.read_until(lambda message: message.HasField("script_finished"))
    client.open("prediction")
    return parse_qs(client.query)


@pytest.mark.parametrize(
    ("label", "name", "template", "is_in_sidebar"),
    [("Steps", "steps", "{}", True), ("Formula", "formula", "a*x-{}", False)],
)
def test_edit_survives_a_page_change(client, label, name, template, is_in_sidebar):
    for number, gap_seconds in enumerate(GAPS_SECONDS, 1):
        client.open("model", "formula=a*x&starts=1&steps=20", back=True)
        edit = WidgetState(id=client.widgets[label], string_value=template.format(number))
        # A page change includes the values of the sidebar's widgets only.
        query = send_before_page_change(client, edit, gap_seconds, is_resent=is_in_sidebar)
        assert query[name] == [edit.string_value]


def test_button_click_survives_a_page_change(client):
    for gap_seconds in GAPS_SECONDS:
        client.open("descent", "steps=20", back=True)
        click = WidgetState(id=client.widgets["Pin this run"], trigger_value=True)
        assert "pin" in send_before_page_change(client, click, gap_seconds, is_resent=False)


def receive_response(client, *widget_states, **request_fields):
    """Send a request with `widget_states` and `request_fields`, and return the messages of its response."""
    messages = []
    client.request(*widget_states, **request_fields)
    assert client.read_until(lambda message: messages.append(message) or message.HasField("script_finished"))
    return messages


def receive_text_input(client, label, *widget_states):
    """Send a request with `widget_states`, and return the text input with `label` from its response."""
    inputs = (message.delta.new_element.text_input for message in receive_response(client, *widget_states))
    return next(text_input for text_input in inputs if text_input.label == label)


def test_new_value_is_resent_until_the_browser_has_its_widget(client):
    receive_rate_input = partial(receive_text_input, client, "Learning rate")
    client.open("descent", "steps=20")
    release = client.build_slide_state(3)
    first = receive_rate_input(release)
    assert first.set_value and float(first.value) == client.player_spec["sliders"][0]["values"][3]
    second = receive_rate_input(release)  # from a browser that did not receive the first response
    assert second.set_value and (second.id, second.value) == (first.id, first.value)
    # A value that is sent now would overwrite what the user is typing.
    assert not receive_rate_input(release, WidgetState(id=first.id, string_value=first.value)).set_value


def test_slider_release_survives_a_page_change(client):
    for gap_seconds in GAPS_SECONDS:
        client.open("descent", "steps=20", back=True)
        expected_rate = client.player_spec["sliders"][0]["values"][3]
        query = send_before_page_change(client, client.build_slide_state(3), gap_seconds, is_resent=True)
        assert float(query["rate"][0]) == expected_rate


@pytest.mark.parametrize("is_history_navigation", [False, True])
def test_url_is_restored_by_a_request_sent_before_it_changed(client, is_history_navigation):
    client.open("prediction", "steps=20")
    original_query, widget_id = client.query, client.widgets["Steps"]
    client.type("Steps", "30")
    edit = WidgetState(id=widget_id, string_value="30" if is_history_navigation else "20")
    receive_response(client, edit, query_string=original_query, is_history_navigation=is_history_navigation)
    assert client.query == original_query


def test_reformatted_text_does_not_overwrite_the_next_edit(client):
    client.open("prediction", "steps=20")
    for text, expected in [("1e2", "100"), ("77", "77")]:
        edit = WidgetState(id=client.widgets["Steps"], string_value=text)
        text_input = receive_text_input(client, "Steps", edit)
        assert text_input.set_value and text_input.value == expected
    assert not receive_text_input(client, "Steps", edit).set_value


def test_resent_value_does_not_overwrite_the_next_edit(client):
    client.open("prediction", "steps=20")
    resent = receive_text_input(client, "Steps")
    assert resent.set_value and resent.value == "20"
    text_input = receive_text_input(client, "Steps", WidgetState(id=resent.id, string_value="77"))
    assert text_input.set_value and text_input.value == "77"


def test_text_entered_in_a_replaced_input_is_applied_once(client):
    client.open("prediction", "steps=20")
    late_edit = WidgetState(id=client.widgets["Steps"], string_value="77")
    client.type("Data", SOURCES["tips"].label)
    replacement = WidgetState(id=client.widgets["Steps"], string_value="")
    for widget_state in (late_edit, replacement):
        client.open("prediction", None, widget_state)
        assert "data=tips" in client.query and "steps=77" in client.query
    client.type("Steps", "88")
    client.open("prediction", None, late_edit)
    assert "steps=88" in client.query


def test_more_settings_can_be_toggled_before_the_response_arrives(client):
    client.open("prediction", "steps=20")
    widget_id = client.widgets["More settings"]
    for is_open in (True, False, True):
        client.widgets.clear()
        client.open("prediction", None, WidgetState(id=widget_id, bool_value=is_open))
        assert ("Seed" in client.widgets) == is_open


def test_removed_widget_returns_with_its_value(client):
    client.open("prediction", "steps=20&seed=5")
    opened, closed = (WidgetState(id=client.widgets["More settings"], bool_value=b) for b in (True, False))
    client.open("prediction", None, opened)
    seed = WidgetState(id=client.widgets["Seed"], string_value="5")
    client.open("prediction", None, closed, seed)
    # This request was sent before the browser received the response that removes the input.
    text_input = receive_text_input(client, "Seed", opened, seed)
    assert text_input.set_value and text_input.value == "5"


def test_response_never_refers_to_the_message_cache(client):
    """The browser may evict an entry while the request that lists it is in flight."""
    client.open("loss_surface", "steps=20")
    hashes = [message.hash for message in receive_response(client)]
    messages = receive_response(client, cached_message_hashes=hashes)
    assert not any(message.HasField("ref_hash") for message in messages)
