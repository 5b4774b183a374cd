"""An instructor's lesson on a server that `descent-lab lesson serve` starts."""

import re
from contextlib import contextmanager

import numpy as np

from gd_app.ui.lesson import escape_label
from tests.support.browser import run_server
from tests.support.client_actions import PAGE_QUERIES
from tests.support.lessons import SERVE_COMMAND, write_edited_lesson
from tests.support.streamlit_client import StreamlitClient

HOMEWORK_QUERY = "data=lesson&x=1&y=2&decimal=comma&rate=0.01&steps=20&start=0,0&standardize=0"


@contextmanager
def connect_to_lesson(path):
    """Serve the lesson at `path`, and yield a client of it."""
    with run_server((*SERVE_COMMAND, str(path))) as (address, _), StreamlitClient(address) as client:
        yield client


def run_homework_loop(direction=-1):
    """Return w, b and the loss after the descent of `HOMEWORK_QUERY`. A `direction` of 1 ascends."""
    x, y, w, b = np.arange(1, 7), np.array([2.5, 4.5, 5.5, 8.5, 10, 12.5]), 0, 0
    for _ in range(20):
        errors = w * x + b - y
        w, b = w + 0.01 * direction * np.mean(errors * x), b + 0.01 * direction * errors.mean()
    return w, b, np.mean((w * x + b - y) ** 2) / 2


def test_lesson_that_hides_the_loop_shows_its_steps_and_no_code(tmp_path):
    with connect_to_lesson(
        write_edited_lesson(tmp_path, ("hide-loop = false", "hide-loop = true"))
    ) as client:
        client.open("loss_surface", "")
        assert "data=lesson" in client.query and "example=slope" in client.query
        assert "Is the slope &lt;b&gt;positive&lt;/b&gt;? {w}" in client.text
        client.press("Show me")
        assert "&lt;script&gt;" in client.text and "<script>" not in client.text

        client.open("prediction", "example=height")
        client.type("Your answer", "tall")
        assert "callout invalid" in client.text and "answer is" not in client.text
        client.type("Your answer", "140")
        assert "Correct: the answer is 142" in client.text

        for page, query in PAGE_QUERIES:
            client.open(page, f"{HOMEWORK_QUERY}&{query}")
        w, b, _ = run_homework_loop(direction=1)
        client.open("descent", f"{HOMEWORK_QUERY}&view=check&w={w}&b={b}")
        assert "sign" in client.text
        assert client.code == "" and not {"numpy script", "The code that runs"} & client.widgets.keys()
        assert "Run history (CSV)" in client.widgets


def test_lesson_that_hides_the_answer_sends_no_result_on_any_page(tmp_path):
    path = write_edited_lesson(tmp_path, ("hide-answer = false", "hide-answer = true"))
    w, b, loss = run_homework_loop()
    numbers = [w, b, loss, *np.polyfit(np.arange(1, 7), [2.5, 4.5, 5.5, 8.5, 10, 12.5], 1)[:1]]
    pattern = "|".join(re.escape(f"{number:.4g}"[:-1]) for number in numbers)
    with connect_to_lesson(path) as client:
        for page, query in [*PAGE_QUERIES, ("descent", "view=check&w=5&b=5"), ("model", "shapes=1")]:
            client.open(page, f"{HOMEWORK_QUERY}&{query}")
            assert not re.search(pattern, client.text) and not client.player_spec, (page, query)
            assert not page or not re.search("<table|<dl", client.text), (page, query)
        assert client.code == "" and not [
            label for label in client.widgets if "CSV" in label or "HTML" in label
        ]
        for page, step_id in (("loss_surface", "slope"), ("descent", "step-2")):
            client.open(page, f"example={step_id}")
            assert client.figures and not client.player_spec and "Valleys" not in client.widgets
            client.open(page, f"{client.query}&start=2,0")
            assert not client.figures
        client.open("descent", f"{HOMEWORK_QUERY}&view=check&w={w}&b={b}")
        assert "callout success" in client.text

        client.open("prediction", "example=height")
        assert "Show me" not in client.widgets
        client.type("Your answer", "100")
        assert "Not correct" in client.text and "142" not in client.text
        client.type("Your answer", "140")
        assert "Correct: the answer is 142" in client.text


def test_choice_labels_contain_no_active_markdown():
    assert escape_label("**Yes**, $1 to $2") == r"\*\*Yes\*\*, \$1 to \$2"
    assert escape_label("www.example.org") == "`www.example.org`"
    assert escape_label("Over 20% (about)") == "Over 20% (about)"
