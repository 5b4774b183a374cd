"""User datasets and edits on a real server: persistence during a session and cleanup after it."""

import io
import json

import openpyxl
import pytest
from streamlit.proto.WidgetStates_pb2 import WidgetState

from gd_app.datasets import serialization
from gd_app.datasets.user_dataset import UserDataset
from tests.support.client_actions import edit_cells, get_prediction
from tests.support.data import ROOT

CASES_DIRECTORY = ROOT / "tests" / "files" / "cases"
LINEAR_CSV = b"a,b,y\n1,5,2\n2,3,4\n3,9,6\n4,1,8\n"


@pytest.fixture
def client(client):
    """Return a session with the Data page open."""
    client.open("")
    return client


def test_edit_changes_one_cell_in_decimal_comma_table(client):
    raw = (CASES_DIRECTORY / "german.csv").read_bytes()
    client.upload_file("german.csv", raw.replace(b"1.502", b"950,5"))
    expected = get_prediction(client, 5000)
    client.upload_file("german.csv", raw)
    assert get_prediction(client, 5000) == "20.879"
    edit_cells(client, {0: {"Werbung": "950.5"}})
    assert get_prediction(client, 5000) == expected != "20.879"


def test_edit_does_not_change_parsing_of_other_cells(client):
    client.upload_file("t.tsv", b"x\ty\n2,5\t5\n1.000\t2000\n2.000\t4000\n")
    edit_cells(client, deleted=[0])
    assert get_prediction(client, 3) == "6"


def test_rejected_edit_does_not_block_next_edit(client):
    client.upload_file("t.csv", LINEAR_CSV)
    edit_cells(client, {0: {"y": "1k"}})
    assert "That edit was not made" in client.text and "4 rows" in client.text
    edit_cells(client, {3: {"y": "18"}})
    client.type("Learning rate", "0.2")
    assert "not made" not in client.text and get_prediction(client, 4) == "15"


def test_invalid_upload_preserves_edits_and_replacement_can_be_undone(client):
    client.upload_file("t.csv", LINEAR_CSV)
    edit_cells(client, added=[{"a": "5", "y": "10"}])
    client.upload_file("bad.csv", b"a,b,c\n1,2,3\n")
    assert "only one usable row" in client.text and "5 rows" in client.text
    client.upload_file("good.csv", b"p,q\n1,2\n2,5\n")
    client.press("Undo the replacement")
    assert "5 rows: y from a" in client.text


def test_bundled_dataset_is_edited_in_display_units(client):
    grid = client.widgets["cells"]
    edit_cells(client, added=[{"Population": "128,500", "Profit": "$114,347"}])  # a point on the line
    assert client.widgets["cells"] == grid  # an unchanged widget ID preserves the scroll position
    assert "98 rows" in client.text and get_prediction(client, 12.85) == "$114,347"


def test_total_rows_stay_excluded_after_edit_until_user_restores_them(client):
    client.upload_file("t.csv", (CASES_DIRECTORY / "subtotals.csv").read_bytes())
    edit_cells(client, {0: {"Ads": "150", "Sales": "500"}})
    assert "6 rows (3 left out)" in client.text and client.text.count("Left out: a total") == 3
    chosen = WidgetState(id=client.widgets["Put a row back"], string_array_value={"data": ["Line 10"]})
    client.open("", None, chosen)
    assert "7 rows (2 left out)" in client.text and "keep-line=10" in client.query


def test_rejected_file_can_be_reread_with_other_options(client):
    client.upload_file("sjis.csv", (CASES_DIRECTORY / "sjis.csv").read_bytes())
    client.type("Encoding", "shift_jis")
    assert "from 時間" in client.text
    client.type("Rows, by line", "3:5")
    client.type("Header line", "77")
    assert "3 rows (1 left out)" in client.text and "no names in line 77" in client.text
    assert "--header" not in client.text


def test_column_selection_is_stored_per_sheet(client):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("South")):
        for line in LINEAR_CSV.decode().split():
            sheet.append(line.split(","))
    book.save(file)
    client.upload_file("book.xlsx", file.getvalue())
    client.open("", "data=own&x=2&y=3")
    client.type("Sheet", "South")
    assert "y from a" in client.text
    client.type("Sheet", "Sheet")
    assert "y from b" in client.text


def test_prediction_input_file_is_reset_when_dataset_is_replaced(client):
    client.upload_file("t.csv", LINEAR_CSV)
    client.open("prediction", "data=own&detail=file")
    client.upload_file("words.csv", b"only\nwords\n", "A table of inputs")
    assert "no column of numbers" in client.text and "Predicted y</th>" not in client.text
    client.upload_file("new.csv", b"a\n7\n", "A table of inputs")
    assert "Now predicting for new.csv" in client.text
    client.open("")
    client.upload_file("t.csv", LINEAR_CSV)
    client.open("prediction", "data=own&detail=file", back=True)
    assert "Now predicting for t.csv" in client.text


def test_out_of_range_prediction_input_is_rejected(client):
    client.open("prediction")
    client.type("Population (people)", "1e60")
    assert "cannot be that large" in client.text and "$114,347" in client.text


def test_only_valid_record_of_current_version_is_restored():
    dataset = UserDataset("t.csv", LINEAR_CSV, edits={0: ((2, 0, "7"),)})
    stored = {
        "version": 1,
        "tables": {"own": serialization.serialize_metadata(dataset)},
        "files": {dataset.id: serialization.encode_file(dataset)},
    }
    (restored,) = serialization.restore_datasets(json.loads(json.dumps(stored))).values()
    assert (restored.raw, restored.edits) == (LINEAR_CSV, dataset.edits)
    for change in ({"version": 2}, {"files": {}}, {"files": {dataset.id: "AAAA"}}, {"tables": 5}):
        assert serialization.restore_datasets(stored | change) == {}
