"""A record that the released app saved in Chromium's sessionStorage still opens, with all its contents.

files/tab_record_v1.json was saved by commit b1f4d1a, from made-up tables. Do not regenerate it. The expected
values are those that that commit read from it.
"""

import json

import pytest

from gd_app.datasets import serialization
from gd_app.session.results import SessionResults
from tests.support.data import TAB_RECORD_V1_PATH


@pytest.fixture(scope="module")
def works():
    return serialization.restore_datasets(json.loads(TAB_RECORD_V1_PATH.read_text("utf-8")))


@pytest.mark.parametrize(
    ("slot", "sheet", "names", "row_count", "first_rows"),
    [
        ("own", 0, ["Dose", "Site", "Yield"], 5, [[1.5, 0, 3.5], [2, 1, 5.25]]),
        ("own", 2, ["Rain", "Crop"], 5, [[10, 21], [22, 39]]),
        ("edited", 0, ["Population", "Profit"], 97, [[15, 14.00538599], [5.45046144, 1.82384005]]),
        ("replaced", 0, ["Werbung", "Umsatz"], 12, [[950.5, 9553.24], [2742, 13173.16]]),
    ],
)
def test_each_sheet_keeps_its_columns_rows_and_edits(works, slot, sheet, names, row_count, first_rows):
    settings = works[slot].sheet_settings[sheet]
    dataset = SessionResults(settings, works[slot].get_source(settings)).data.dataset
    assert [column.name for column in (*dataset.x_columns, dataset.y_column)] == names
    assert len(dataset.y) == row_count
    assert [[*dataset.x[index], dataset.y[index]] for index in range(2)] == first_rows


def test_saving_the_restored_tables_loses_no_field(works):
    for slot, expected in json.loads(TAB_RECORD_V1_PATH.read_text("utf-8"))["tables"].items():
        saved = json.loads(json.dumps(serialization.serialize_metadata(works[slot])))
        assert {field: saved[field] for field in expected} == expected
