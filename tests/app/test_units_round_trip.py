"""Values that a page shows can be typed or uploaded, and downloads use the same units and one format."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from gd_app.datasets import prediction_inputs, sources
from gd_app.datasets.bundled import SOURCES
from gd_app.formatting import csv_output
from gd_app.formatting.units import Quantity
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_app.settings.schema import DEFAULTS
from gd_app.tables import Column, ReadOptions
from tests.support.data import ROOT

CASES = ROOT / "tests" / "files" / "cases"
BUNDLED_NAMES = [name for name in SOURCES if name != sources.SURFACE]
# In each table, y = 2 x + 0.5.
GERMAN = "x;y\n1.000;2.000,5\n2,5;5,5\n3.000;6.000,5\n"
ENGLISH = "x,y\n1000,2000.5\n2.5,5.5\n3000,6000.5\n"


def open_bundled(name):
    return SessionResults(replace(from_query(SOURCES[name].default_query), data=name), SOURCES[name])


def open_text(text):
    return SessionResults(
        replace(DEFAULTS, data=sources.UPLOADED), sources.read_uploaded_source(text.encode(), "table.csv")
    )


def export_predictions(results, rows, separator=","):
    frame = csv_output.build_prediction_table(results.fit, rows.format_cells(), rows.x, results.data.y)
    text = csv_output.to_csv(frame, *rows.csv_style).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text), delimiter=separator))


def test_cities_are_predicted_in_people_and_dollars():
    results = open_bundled("food-trucks")
    rows = prediction_inputs.read_inputs_from_file(
        (CASES / "cities.csv").read_bytes(), "cities.csv", ReadOptions(), results.data
    )
    _, cambridge, ely = export_predictions(results, rows)
    assert [round(float(row[2])) for row in (cambridge, ely)] == [114_347, -15_097]
    assert float(cambridge[3]) < 114_347 < float(cambridge[4]) and cambridge[1] == "128500"


def test_negative_population_gets_no_prediction():
    results = open_bundled("food-trucks")
    rows = prediction_inputs.read_inputs_from_file(
        b"Population\n-5\n20000\n", "new.csv", ReadOptions(), results.data
    )
    assert rows.x[:, 0] == approx([np.nan, 2], nan_ok=True)


@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_shown_values_can_be_typed_and_uploaded(name):
    data, file = open_bundled(name).data, io.StringIO()
    x = data.dataset.x[:4]
    shown = [
        [quantity.format_rounded(value) for quantity, value in zip(data.x, row, strict=True)] for row in x
    ]
    typed = [[quantity.parse_text(cell) for quantity, cell in zip(data.x, row, strict=True)] for row in shown]
    csv.writer(file).writerows([[quantity.name for quantity in data.x], *shown])
    assert np.array(typed) == approx(x, rel=1e-3)
    assert prediction_inputs.read_inputs_from_file(
        file.getvalue().encode(), "new.csv", ReadOptions(), data
    ).x == approx(np.array(typed))


@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_downloaded_rows_can_be_uploaded(name):
    data = open_bundled(name).data
    rows = prediction_inputs.build_inputs_from_table(data)
    download = csv_output.to_csv(rows.format_cells(), *rows.csv_style)
    assert prediction_inputs.read_inputs_from_file(download, "table.csv", ReadOptions(), data).x == approx(
        data.dataset.x, rel=1e-12
    )


@pytest.mark.parametrize("decimal", ["point", "comma", None])
@pytest.mark.parametrize(("prefix", "suffix"), [("", " €"), ("$", "")])
def test_shown_and_typed_values_read_back(decimal, prefix, suffix):
    quantity = Quantity(Column("x", prefix=prefix, suffix=suffix, decimal=decimal))
    random = np.random.default_rng(0)
    for value in [3000, 1.234, 12_345, 1e20, *(random.normal(size=12) * 10.0 ** np.arange(-4, 8))]:
        assert quantity.parse_text(quantity.format_rounded(value)) == approx(value, rel=0.05)
        assert quantity.parse_text(quantity.format_input(value)) == approx(value, rel=1e-11)


def test_decimal_comma_column_is_shown_as_its_table_writes_it():
    quantity = Quantity(Column("Werbung", suffix=" €", decimal="comma"))
    assert [quantity.format_rounded(value) for value in (3000, 950.5)] == ["3.000 €", "950,5 €"]


@pytest.mark.parametrize(
    ("fitted", "uploaded", "separator", "expected"),
    [
        (
            GERMAN,
            'id,x,fee\nv1.2,1.5,"$1,200.25"\n007,4,$3\n',
            ";",
            [["v1.2", "1,5", "$1200,25"], ["007", "4", "$3"]],
        ),
        (
            ENGLISH,
            "id;x;fee\na,b;1,5;1.200,25\nc;4;2.500\n",
            ",",
            [["a,b", "1.5", "1200.25"], ["c", "4", "2500"]],
        ),
        (ENGLISH.replace(",", "\t"), "x\n1.5\n4\n", ",", [["1.5"], ["4"]]),
        (GERMAN.replace(";", "\t"), "x\n1,5\n4\n", ";", [["1,5"], ["4"]]),
    ],
)
def test_download_has_one_separator_and_one_decimal_mark(fitted, uploaded, separator, expected):
    results = open_text(fitted)
    rows = prediction_inputs.read_inputs_from_file(uploaded.encode(), "new.csv", ReadOptions(), results.data)
    _, *records = export_predictions(results, rows, separator)
    assert [record[:-4] for record in records] == expected
    decimal_mark = "," if separator == ";" else "."
    assert all(decimal_mark in record[-4] for record in records)
    assert [float(record[-4].replace(decimal_mark, ".")) for record in records] == approx([3.5, 8.5])
