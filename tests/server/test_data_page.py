"""The Data page's controls, and files of rows to predict, on a real server."""

import io
from urllib.parse import parse_qs

import openpyxl
import pytest
from streamlit.proto.WidgetStates_pb2 import WidgetState

from tests.support.client_actions import edit_cells, get_prediction, open_file_tab, upload_inputs
from tests.support.data import ROOT

CASES = ROOT / "tests" / "files" / "cases"


@pytest.fixture
def client(client):
    """Return a session with the Data page open."""
    client.open("")
    return client


def build_workbook(sheets, hidden_line=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if hidden_line:
            sheet.row_dimensions[hidden_line].hidden = True
    book.save(file)
    return file.getvalue()


def clear_menu(client, label):
    client.open(client.page, None, WidgetState(id=client.widgets[label]))


def test_bundled_table_has_no_import_controls(client):
    assert not {"Decimal mark", "Type of `Population`", "Forget my data"} & client.widgets.keys()


def test_cities_preview_matches_typed_predictions(client):
    open_file_tab(client)
    upload_inputs(client, "cities.csv", (CASES / "cities.csv").read_bytes())
    assert "<td>128500</td><td>$114,347</td>" in client.text
    assert (
        '<td>20000</td><td><span class="unbroken">−$15,097</span></td>' in client.text
        and "Population (people)" in client.text
    )


@pytest.mark.parametrize(
    ("change", "row_count"),
    [({"rows": {1: {"Mass": "0.3 kg"}}}, 4), ({"rows": {1: {"Mass": "0.3"}}}, 4), ({"deleted": [1]}, 3)],
)
def test_edit_corrects_a_cell_with_another_unit(client, change, row_count):
    client.upload_file("t.csv", b"Day,Mass,Cost\n1,1 kg,10\n2,300 g,3\n3,2 kg,20\n4,5 kg,50\n")
    with pytest.raises(AssertionError, match="a different unit"):  # the client raises on an error message
        client.open("", "data=own&x=2&y=3")
    assert client.read_until(lambda message: message.HasField("script_finished"))
    edit_cells(client, **change)
    assert f"{row_count} rows: Cost from Mass" in client.text and get_prediction(client, 4) == "40"


def test_two_column_upload_with_another_unit_can_be_corrected(client):
    with pytest.raises(AssertionError, match="a different unit"):  # the client raises on an error message
        client.upload_file("t.csv", b"Mass,Cost\n1 kg,10\n300 g,3\n2 kg,20\n5 kg,50\n")
    assert client.read_until(lambda message: message.HasField("script_finished"))
    edit_cells(client, rows={1: {"Mass": "0.3 kg"}})
    assert "4 rows: Cost from Mass" in client.text and get_prediction(client, 4) == "40"


def test_german_value_reads_back_as_shown(client):
    client.upload_file(
        "t.csv", "Werbung;Umsatz\n850,5 €;1.701 €\n1.250 €;2.500 €\n4.100 €;8.200 €\n".encode()
    )
    client.open("prediction")
    for entry in ("3000", "3.000 €"):
        client.type("`Werbung`", entry)
        assert "For 3.000 €, the predicted Umsatz is 6.000 €." in client.text


def test_input_workbook_has_a_sheet_menu(client):
    client.upload_file("t.csv", b"a,y\n1,2\n2,4\n3,6\n")
    open_file_tab(client)
    sheets = {"Costs": [["p", "q"], [1, 2], [3, 4]], "May": [["a"], [7], [8]], "June": [["a"], [50], [60]]}
    upload_inputs(client, "new.xlsx", build_workbook(sheets))
    assert "<td>7</td><td>14</td>" in client.text
    client.type("Sheet", "Costs")
    assert "Predicted y</th>" not in client.text
    client.type("Sheet", "June")
    assert "<td>50</td><td>100</td>" in client.text


def test_input_file_may_hold_only_text(client):
    client.upload_file("t.csv", b"Pitch,Meals\npark,10\nstation,30\npark,12\nstation,34\n")
    open_file_tab(client)
    upload_inputs(client, "new.csv", b"Pitch\nstation\npark\n")
    assert "<td>station</td><td>32</td>" in client.text and "<td>park</td><td>11</td>" in client.text


def test_changing_a_type_keeps_x_and_y(client):
    client.upload_file("t.csv", b"Batch,Dose,Yield\n1,5,10\n2,3,40\n3,9,20\n1,1,12\n2,4,44\n3,7,22\n")
    assert "Yield from Batch" in client.text and get_prediction(client, 2) == "24.667"
    client.type("Type of `Batch`", "category")
    assert "Yield from Batch" in client.text and get_prediction(client, 1) == "42"  # the category at index 1
    assert parse_qs(client.query) == {"data": ["own"], "x": ["1"], "y": ["3"], "type": ["1=category"]}
    clear_menu(client, "Type of `Batch`")
    assert "type" not in parse_qs(client.query) and get_prediction(client, 2) == "24.667"


def test_one_of_two_columns_can_be_a_category(client):
    client.upload_file("t.csv", b"Batch,Yield\n1,10\n2,40\n3,20\n1,12\n2,44\n")
    client.type("Type of `Batch`", "category")
    assert get_prediction(client, 1) == "42"


def test_time_format_is_asked_and_can_be_changed(client):
    client.upload_file("t.csv", b"Time,OD\n0:00,0\n0:20,20\n0:40,40\n1:00,60\n")
    assert "OD from Time" not in client.text
    for column_type, expected in (("m:ss", "30"), ("h:mm", "0.5")):
        client.open("")
        client.type("Type of `Time`", column_type)
        client.open("prediction")
        client.type("`Time` (h:mm:ss)", "0:00:30")
        assert f"the predicted OD is {expected}." in client.text


def test_decimal_mark_can_be_set(client):
    client.upload_file("t.csv", b"x,y\n1,1.125\n2,2.250\n3,3.375\n")
    client.type("Decimal mark", "comma: 1.234,5")
    assert get_prediction(client, 2) == "2250"
    client.type("Decimal mark", "point: 1,234.5")
    assert get_prediction(client, 2) == "2.25"


def test_hidden_rows_are_asked_about_and_can_be_changed(client):
    rows = [["x", "y"], [1, 2], [2, 4], [3, 90], [4, 8], [5, 10]]
    client.upload_file("t.xlsx", build_workbook({"Sheet": rows}, hidden_line=4))
    assert "hidden" in client.text and "y from x" not in client.text
    client.type("Hidden rows", "leave out")
    assert "4 rows (1 left out)" in client.text and "hidden-rows=drop" in client.query
    client.type("Hidden rows", "keep")
    assert "5 rows: y from x" in client.text


def test_type_of_a_missing_column_falls_back_without_losing_the_table(client):
    client.upload_file("t.csv", b"a,y\n1,2\n2,4\n3,6\n")
    client.open("", "data=own&type=9=date")
    assert "3 rows: y from a" in client.text and client.query == "data=own"


def test_back_restores_only_settings_of_the_current_table(client):
    client.upload_file("old.csv", b"a,y\n1,2\n2,4\n3,6\n4,9\n")
    client.type("Rows, by line", "2:3")
    old_query = client.query
    client.upload_file("new.csv", b"p,q\n1,3\n2,5\n3,8\n4,9\n5,12\n")
    client.type("Rows, by line", "2:5")
    new_query = client.query
    client.type("Rows, by line", "")
    client.open("", old_query, back=True)
    assert "5 rows: q from p" in client.text and client.query == "data=own"
    client.open("", new_query, back=True)
    assert "4 rows (1 left out): q from p" in client.text


def test_one_step_distinguishes_timestamps_and_states_their_origin(client):
    client.upload_file("cooling.csv", (CASES / "cooling.csv").read_bytes())
    client.open("descent", f"{client.query}&view=step&formula=a*exp(-k*x)%2Bc")
    assert "22,035.416667" in client.text and "22,035.41684" in client.text
    assert "days since 2030-05-01 10:00:00" in client.text


def test_uploaded_wave_predicts_between_its_rows(client):
    client.upload_file("wave.csv", (CASES / "wave.csv").read_bytes())
    client.open("prediction", f"{client.query}&formula=a*sin(w*x%2Bp)%2Bc&predict=2.5")
    assert "2.7847" in client.text
