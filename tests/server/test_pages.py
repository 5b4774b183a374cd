"""Every page and tab on a real server, without a browser, with edge-case settings and tables."""

import io
import json
import re

import numpy as np
import openpyxl
import plotly.graph_objects as go
import pytest
from streamlit.proto.WidgetStates_pb2 import WidgetState

from gd_app.datasets.bundled import SOURCES
from gd_app.formatting.markup import to_html
from gd_app.lessons import EXPERIMENTS
from tests.support.client_actions import PAGE_QUERIES, visit_all_pages
from tests.support.streamlit_client import StreamlitClient

# Each table, with its least-squares slope.
EDGE_CASE_TABLES = {
    "two rows": ("x,y\n1,2\n2,5\n", 3),
    "constant y": ("x,y\n1,0\n2,0\n3,0\n", 0),
    "a perfect line": ("x,y\n1,2\n2,4\n3,6\n4,8\n", 2),
    "huge": ("x,y\n1e40,1e45\n2e40,3e45\n4e40,4e45\n", 13e5 / 14),
    "tiny": ("x,y\n1e-40,1e-45\n2e-40,3e-45\n4e-40,4e-45\n", 13e-5 / 14),
    "offset": ("x,y\n1000000001,1000000000002\n1000000002,1000000000005\n1000000004,1000000000007\n", 11 / 7),
    "dates": (
        "day,sold\n2020-01-01,$1\n2020-02-02,$3\n2020-03-04,$4\n",
        np.polyfit([0, 32, 63], [1, 3, 4], 1)[0],
    ),
    "two dates": (
        "from,to\n2020-01-01,2020-01-09\n2020-02-02,2020-02-20\n2020-03-04,2020-03-19\n",
        np.polyfit([0, 32, 63], [8, 50, 78], 1)[0],
    ),
}


@pytest.mark.parametrize(
    ("query", "outcome"),
    [
        ("", "All 8 runs converged"),
        ("rate=10", "Diverged"),
        ("rate=1e40", "Diverged"),
        ("rate=1e-30", "Unfinished after 100,000 steps"),
        ("steps=0", "Unfinished after 0 steps"),
        ("steps=1&starts=1", "Unfinished after 1 step."),
        ("starts=64&height=linear", "All 64 runs converged"),
        ("loss=absolute", "All 8 runs converged"),
        ("loss=huber&rate=10&steps=50", "Unfinished after 50 steps"),
        ("model=neuron", "Stalled"),
        ("batch=1&steps=200", "Stalled after 200 steps"),
        ("penalty=1e9", "All 8 runs converged"),
        ("start=1e30,-1e30", "Converged in"),
        ("w-range=1,1&b-range=2,2", "All 8 runs converged"),
        ("optimizer=newton&loss=absolute&rate=1&steps=9", "Diverged"),
        ("data=co2-tax", "All 8 runs converged"),
        ("data=sunspots&model=wave", "All 8 runs converged"),
        ("data=tips&x=1,2&y=3&axes=3,1", "All 8 runs converged"),
        ("run=99&step=99999", "All 8 runs converged"),
        ("formula=a*x", "All 8 runs converged"),
        ("formula=a*sqrt(x-b)&basins=1&hand=1,1e9", "Stalled"),
        ("hand=1e40,-1e40&predict=1e40&compare=bad&compare=<i>:5", "All 8 runs converged"),
    ],
)
def test_all_pages_accept_edge_case_settings_and_report_the_outcome(client, query, outcome):
    headlines = visit_all_pages(client, f"data=food-trucks&{query}")
    assert headlines["descent"].startswith(outcome)
    assert headlines["prediction"].startswith("No prediction") == (outcome == "Diverged")


@pytest.mark.parametrize("name", EDGE_CASE_TABLES)
def test_all_pages_accept_edge_case_table_and_report_its_slope(client, name):
    content, slope = EDGE_CASE_TABLES[name]
    client.open("")
    client.upload_file("odd.csv", content.encode())
    assert "data=own" in client.query
    headlines = visit_all_pages(client, "data=own")
    assert headlines["descent"].startswith("All 8 runs converged")
    displayed_slope = re.search(r"= (\S+?)(\*|$|\s)", headlines["prediction"])[1]
    assert float(displayed_slope.replace("−", "-")) == pytest.approx(slope, rel=1e-5)


def test_constant_and_duplicate_columns_are_reported(client):
    client.open("")
    client.upload_file("t.csv", b"a,same,twice,b,y\n1,7,2,5,1\n2,7,4,3,4\n3,7,6,8,4\n4,7,8,1,9\n5,7,10,2,9\n")
    visit_all_pages(client, "data=own&x=1,2,3,4&y=5")
    client.open("", "data=own&x=1,2,3,4&y=5")
    assert "same is constant" in client.text and "twice duplicates" in client.text


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiment_link_shows_its_question(client, name):
    page, query = EXPERIMENTS[name].link[1:].split("?")
    client.open(page, query)
    assert to_html(EXPERIMENTS[name].question) in client.text


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if EXPERIMENTS[name].hides_results])
def test_experiment_sends_no_results_before_answer(client, name):
    client.open(*EXPERIMENTS[name].link[1:].split("?"))
    assert not re.search(r"<table|<dl|<p class=.callout|condition number|converged|valley\.", client.text)
    client.press("Show me")
    assert "The answer is" in client.text


def test_experiment_question_appears_only_on_its_tab(client):
    page, query = EXPERIMENTS["three-rates"].link[1:].split("?")
    client.open(page, f"{query}&view=download")
    assert "Predict:" not in client.text and "example=three-rates" in client.query


@pytest.mark.parametrize(
    ("query", "says", "never"),
    [
        ("rate=10&pin=rate:0.01", "above the largest stable rate", "lowest loss"),
        ("rate=10&pin=rate:20", "All 2 diverged", "lowest loss"),
        ("example=challenge&rate=10&start=0,0", "above the largest stable rate", "lowest loss"),
        ("optimizer=rmsprop&rate=10", "The rate 10 is too large", "needs more steps"),
        ("view=step&start=0,0&schedule=cosine&rate=0.01&steps=10&step=7", "α is 0.00206", "α is 0.01"),
        ("view=rate&optimizer=newton", "The fastest rate is 1,", "0.98"),
    ],
)
def test_summary_text_matches_run_outcome(client, query, says, never):
    client.open("descent", query)
    assert says in client.text and never not in client.text


def test_headline_describes_displayed_run_with_one_pin(client):
    client.open("descent", "rate=0.01&steps=100")
    client.press("Pin this run")
    headline, table = re.search(r"The loss is ([\d.]+),.*<td>([\d.]+)</td>", client.text).groups()
    assert headline == f"{float(table):.4g}"


def test_fastest_rate_converges_in_reported_step_count(client):
    client.open("descent", "view=rate&steps=1500")
    reported_steps = re.search(r"at ([\d,]+ steps)", client.text)[1]
    client.press("Use the fastest rate")
    client.open("descent", client.query.replace("view=rate", ""))
    assert f"Converged in {reported_steps}." in client.text


def test_deselecting_active_valley_button_preserves_settings(client):
    client.open("loss_surface", "data=food-trucks&rate=0.001&seed=3")
    client.open(
        "loss_surface", None, WidgetState(id=client.widgets["Valleys"], string_array_value={"data": []})
    )
    assert client.query == "data=food-trucks&rate=0.001&seed=3"


def test_code_on_one_step_tab_reproduces_parameters(client, capsys):
    client.open("descent", "view=step&rate=0.01&steps=1500&start=0,0")
    exec(client.code, {})
    assert re.search(r"w = \[1\.166362.*b = -3\.630291", capsys.readouterr().out, re.DOTALL)


def test_prediction_matches_reference_for_default_and_course_settings(client):
    client.open("prediction")
    assert "$114,347" in client.text and "32,654 people" in client.text
    client.open("prediction", "rate=0.01&steps=1500&start=0,0")
    assert "is $113,575" in client.text and "$114,347" in client.text


@pytest.mark.parametrize(
    ("label", "typed", "message"),
    [
        ("Population (people)", "-5", "cannot be negative"),
        ("Population (people)", "many", "many"),
        ("Learning rate", "fast", "is not a number"),
        ("Steps", "1e9", "from 0 to"),
    ],
)
def test_invalid_entry_shows_error_and_preserves_result(client, label, typed, message):
    client.open("prediction")
    client.type(label, typed)
    assert message in client.text and "$114,347" in client.text


def test_suggested_rate_button_fixes_diverged_run(client):
    client.open("prediction", "rate=10")
    assert "No prediction" in client.text and "$" not in client.text
    client.press("Use the rate 0.01")
    assert "$114,347" in client.text


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "is empty"),
        (b"x,y\n1,2\n", "one usable row"),
        (b"x,y\n1,2\n1,3\n", "constant"),
        (b"\0" * 99, "not text"),
    ],
)
def test_invalid_upload_preserves_data_and_settings(client, raw, cause):
    client.open("", "data=co2-tax&rate=0.001")
    client.upload_file("bad.csv", raw)
    assert cause in client.text and "4 rows" in client.text and client.query == "data=co2-tax&rate=0.001"


@pytest.mark.parametrize(
    "query",
    [
        "data=nope",
        "x=9",
        "x=1,2",
        "data=pitches&x=1,2",
        "y=0",
        "y=1&x=1",
        "start=1,2,3&starts=0",
        "predict=1,2",
    ],
)
def test_link_incompatible_with_dataset_falls_back_to_defaults(client, query):
    client.open("prediction", query)
    assert "back at its default" in client.text and "the predicted" in client.text


COURSE_QUERY = "rate=0.01&steps=1500&start=0,0"


def test_back_navigation_ignores_stale_widget_values(client):
    client.open("prediction", COURSE_QUERY)
    stale_states = [
        WidgetState(id=client.widgets[label], string_value=value)
        for label, value in {"Data": SOURCES["food-trucks"].label, "Steps": "1500"}.items()
    ]
    client.open("loss_surface", "data=co2-tax&steps=5")
    client.open("prediction", COURSE_QUERY, *stale_states, back=True)
    assert "$113,575" in client.text


def test_superseded_widget_value_is_not_treated_as_edit(client):
    client.open("prediction", COURSE_QUERY)
    before = client.widgets.copy()
    client.type("Data", SOURCES["two-towns"].label)
    client.widgets = before
    client.type("Steps", "1500")
    assert "two-towns" in client.query and "steps" not in client.query


def test_widget_state_from_previous_page_is_ignored(client):
    client.open("loss_surface", "steps=77")
    stale_states = WidgetState(id=client.widgets["Valleys"], string_array_value={"data": ["One valley"]})
    client.open("descent")
    client.open("descent", None, stale_states)
    assert "steps=77" in client.query


def test_resent_upload_or_cell_edit_is_not_reapplied(client):
    client.open("")
    client.type("cells", json.dumps({"edited_rows": {}, "added_rows": [], "deleted_rows": [0]}))
    assert "96 rows" in client.text
    stale_states = client.sent_widget_states
    client.upload_file("mine.csv", b"x,y\n1,2\n2,5\n3,7\n")
    stale_states += client.sent_widget_states
    client.type("Steps", "77")
    for value in stale_states:
        client.open("", None, value)
        assert "3 rows" in client.text and "steps=77" in client.query


def test_stale_query_string_reverts_edit_only_on_back_navigation(client):
    client.open("model", "rate=0.01&start=0,0")
    before, widget_key = client.query, client.widgets["Steps"]
    client.type("Steps", "1.5e3")
    assert client.widgets["Steps"] == widget_key  # an unchanged widget ID preserves focus
    # A click on the next-page link that also commits the text input sends the previous query string.
    client.open("prediction", before)
    assert "$113,575" in client.text
    client.open("prediction", before, back=True)
    assert "$114,347" in client.text


def test_upload_is_private_to_session_and_absent_from_link(client, address):
    raw = b"secret_x,other,secret_y\n1,5,2\n2,3,5\n3,9,7\n"
    client.open("")
    client.upload_file("secret.csv", raw)
    client.open("prediction")
    client.type("Steps", "77")
    assert "secret_y" in client.text and "secret" not in client.query
    with StreamlitClient(address) as other:
        other.open("prediction", client.query)
        assert "The file is needed" in other.text and "secret" not in other.text
        other.upload_file("copy.csv", raw)
        assert other.text == client.text


def test_check_accepts_course_answer_for_uploaded_file(client, course_file):
    client.open("")
    client.upload_file("ex1data1.txt", course_file.read_bytes())
    client.open("descent", "data=own&view=check&rate=0.01&steps=1500&w=1.166362&b=-3.630291")
    assert "Correct. " in client.text
    client.open("descent", "data=own&view=check&rate=0.01&steps=1500&w=1.166989&first-loss=32.07")
    assert "enter your b" in client.text and "Correct. " not in client.text


def test_pasted_history_is_plotted_with_first_wrong_step(client):
    widget_key = "Or your first few steps, which tell far more"
    client.open("descent", "view=check&rate=0.01")
    client.type(widget_key, "0.000000 0.000000\n0.653288 5.663961\n0.312607 0.663097")
    assert "97 times too long" in client.text and "step 1: the first wrong one" in client.figures[0]
    client.type(widget_key, "<b>what</b>")
    assert "at least two lines" in client.text


def test_query_string_selects_sheet(client):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for sheet, slope in ((workbook.active, 2), (workbook.create_sheet("South"), 30)):
        for row in [("x", "y"), *((x, slope * x) for x in range(1, 6))]:
            sheet.append(row)
    workbook.save(file)
    client.open("")
    client.upload_file("book.xlsx", file.getvalue())
    for query, expected in (("sheet=2", "is 90."), ("", "is 6."), ("sheet=7", "has no sheet 7")):
        client.open("prediction", f"data=own&{query}")
        assert expected in client.text


def test_suspected_missing_value_code_can_be_resolved_on_prediction_page(client):
    client.open("")
    client.upload_file("t.csv", b"x,y\n1,2\n2,4\n3,-200\n4,8\n5,10\n6,-200\n7,14\n")
    client.open("prediction")
    client.press("Treat -200 as missing")
    assert "For x 4, the predicted y is 8." in client.text


def test_payload_size_is_independent_of_row_and_step_count(client):
    def measure_payload(rows, steps):
        client.open("")
        client.upload_file("t.csv", "\n".join(f"{i},{i % 7 + i}" for i in range(rows)).encode())
        client.open("descent", f"data=own&steps={steps}")
        return client.received_byte_count

    assert measure_payload(200_000, 100_000) < 1.05 * measure_payload(2000, 1000)


@pytest.mark.parametrize(
    "stop", [*PAGE_QUERIES[:4], PAGE_QUERIES[6], *PAGE_QUERIES[-3:-1], ("loss_surface", "basins=1")], ids=str
)
def test_figures_are_valid_plotly(client, stop):
    client.open(*stop)
    figures = [go.Figure(json.loads(figure)) for figure in client.figures]
    assert any(figure.data for figure in figures)
    # A loss curve of the Model page has only axes, on which the player paints each frame.
    assert all(figure.data or figure.layout.yaxis.title.text == "Loss J" for figure in figures)
