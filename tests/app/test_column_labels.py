"""Tests of the names and units that a user gives to an uploaded table's columns."""

import json
from dataclasses import replace

import pytest

from gd_app.datasets import serialization
from gd_app.datasets.column_labels import ColumnLabel, parse_unit
from gd_app.datasets.user_dataset import UserDataset
from gd_app.session.results import SessionResults
from gd_app.settings.schema import DEFAULTS
from gd_app.tables import Column, TableError

SETTINGS = replace(DEFAULTS, data="own")
LABELS = {0: ColumnLabel("Population", "10,000 people"), 1: ColumnLabel("Profit", "$10,000")}


def select_data(dataset):
    """Return the `DataSelection` of the default columns of `dataset`."""
    return SessionResults(SETTINGS, dataset.get_source(SETTINGS)).data


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("kg", "1.5 kg"),
        ("sq ft", "1.5 sq ft"),
        ("%", "1.5%"),
        ("€", "€1.50"),
        ("$10,000s", "$15,000"),
        ("USD 1000", "1,500 USD"),
        ("10s", "15 s"),
        ("10,000 people", "15,000 people"),
    ],
)
def test_value_in_unit_is_formatted_and_parsed_back(unit, expected):
    quantity = parse_unit(unit, Column("x"))
    assert quantity.format_rounded(1.5) == expected and quantity.parse_text(expected) == 1.5


@pytest.mark.parametrize("unit", ["0", "-5 m", "1.000", "1,5 m", "<b>"])
def test_malformed_or_ambiguous_unit_is_rejected(unit):
    with pytest.raises(TableError, match="is not a unit"):
        parse_unit(unit, Column("x"))


@pytest.mark.parametrize("raw", [b"6.5,17.5\n5.5,9.25\n8.5,13\n", b"6,5;17,5\n5,5;9,25\n8,5;13\n"])
def test_labels_change_display_but_not_values(raw):
    data = select_data(UserDataset("t.txt", raw, labels={0: LABELS}, edits={0: ((3, 1, "14"),)}))
    assert (data.x[0].name, data.y.name) == ("Population", "Profit")
    assert data.dataset.y.tolist() == [17.5, 9.25, 14]
    assert data.y.format_rounded(17.5) in ("$175,000", "$175.000")
    assert data.x[0].parse_text(data.x[0].format_rounded(6.5)) == 6.5


def test_unit_in_cells_takes_precedence_and_duplicate_names_stay_distinct():
    labels = {0: ColumnLabel("b", "10,000 people")}
    data = select_data(UserDataset("t.csv", b"a,b\n1 kg,2\n2 kg,5\n3 kg,6\n", labels={0: labels}))
    assert data.x[0].format_rounded(2) == "2 kg" and list(data.table.positions) == ["b", "b (2)"]


def test_labels_survive_tab_storage():
    dataset = UserDataset("t.txt", b"6.5,17.5\n5.5,9.25\n8.5,13\n", labels={0: LABELS})
    record = {
        "version": serialization.VERSION,
        "tables": {"own": serialization.serialize_metadata(dataset)},
        "files": {dataset.id: serialization.encode_file(dataset)},
    }
    assert serialization.restore_datasets(json.loads(json.dumps(record)))["own"].labels == {0: LABELS}
