"""Parsing of unmodified real-world data files."""

import json

import numpy as np
import pytest

from gd_app.tables import AmbiguousInputError, ReadOptions, read_table, select_data


def load_table(path):
    return read_table(path.read_bytes(), path.name)


@pytest.mark.parametrize("case", range(12))
def test_file_gives_expected_coefficients(reference, case):
    expected = json.loads((reference / "tables" / "expected.json").read_text("utf-8"))[case]
    read_options = ReadOptions(missing=(-200,) if expected.get("sentinel") == -200 else ())
    table = load_table(reference / "tables" / expected["file"])
    data = select_data(table, [str(expected["x"])], str(expected["y"]), read_options)
    assert len(data.y) == expected["rows_used"]
    coefficients = np.polyfit(data.x[:, 0], data.y, 1)
    assert coefficients == pytest.approx([expected["slope"], expected["intercept"]], rel=1e-8)


@pytest.mark.parametrize("columns", [("CO(GT)", "C6H6(GT)"), ("PT08.S1(CO)", "PT08.S2(NMHC)")])
def test_missing_value_code_in_several_columns_is_ambiguous(reference, columns):
    table = load_table(reference / "tables" / "AirQualityUCI.csv")
    with pytest.raises(AmbiguousInputError, match="-200 appears"):
        select_data(table, columns[:1], columns[1])
    assert len(select_data(table, columns[:1], columns[1], ReadOptions(keep=(-200,))).y) == 9357


def test_repeated_maximum_is_not_missing_value_code(reference):
    data = select_data(load_table(reference / "analysis" / "Puromycin.csv"), ["conc"], "rate")
    assert (len(data.y), data.warnings) == (23, ())


def test_conventional_missing_value_code_can_be_kept(reference):
    table = load_table(reference / "tables" / "co2_weekly_mlo.txt")
    assert select_data(table, ["4"], "5").missing_codes == (-999.99,)
    assert len(select_data(table, ["4"], "5", ReadOptions(keep=(-999.99,))).y) == 2487


@pytest.mark.parametrize(("file", "inputs"), [("Norris", ["x"]), ("Longley", [f"x{n}" for n in range(1, 7)])])
def test_nist_data_is_found_below_text_preamble(reference, file, inputs):
    path = reference / "nist" / f"{file}.dat"
    data = select_data(load_table(path), inputs, "y")
    assert np.array_equal(np.column_stack([data.y, data.x]), np.loadtxt(path, skiprows=60))
