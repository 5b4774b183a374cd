"""Column types: those that are inferred, and those that the user sets."""

import datetime as dt

import pytest

from gd_app.settings.links import from_query, to_link
from gd_app.tables import (
    AmbiguousInputError,
    ReadOptions,
    TableError,
    parse_value,
    read_column,
    select_inputs,
)
from tests.support.tables import build_workbook, parse_points, parse_table, to_epoch_days


def read_cells(cells, column_type=None, name="v"):
    """Return the values and the Column of `cells`, read as the first of two columns."""
    text = f"{name}\ty\n" + "".join(f"{cell}\t{index}\n" for index, cell in enumerate(cells))
    values, column = read_column(
        parse_table(text, type=(f"1={column_type}",) if column_type else ()), name, ReadOptions()
    )
    return values.tolist(), column


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd", "11th"],
        ["2WD", "4WD", "2WD"],
        ["1 bed", "2 bed", "Studio", "3 bed"],
        ["1 bed", "2 beds", "3 beds"] * 40 + ["Studio"],
        ["1A", "1B", "2A", "2B"],
    ],
)
def test_labels_that_start_with_a_digit_are_categories(cells):
    assert set(read_cells(cells)[1].categories) == set(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "6 kg", "5 kg", "broken"],
        ["5 beds", "6 beds"],
        ["5GB", "6GB", "5GB"],
        ["5PSI", "6PSI", "7PSI"],
    ],
)
def test_quantities_with_a_unit_are_numbers(cells):
    assert read_cells(cells)[0][:2] == [5, 6]


@pytest.mark.parametrize(
    ("cells", "column_type", "expected", "unit"),
    [
        (["30", "10", "30"], "category", [1, 0, 1], ""),
        (["20210325", "20210326"], "number", [20210325, 20210326], ""),
        (["2WD", "4WD", "2WD"], "number", [2, 4, 2], "WD"),
        (["2019", "2020"], "date", [to_epoch_days("2019-01-01"), to_epoch_days("2020-01-01")], ""),
        (["44280", "44280.5"], "date", [to_epoch_days("2021-03-25"), to_epoch_days("2021-03-25 12:00")], ""),
        (["0:30", "2:15"], "h:mm", [0.5, 2.25], "h"),
        (["0:30", "2:15"], "m:ss", [0.5, 2.25], "min"),
        (["45:00", "2:30:00"], "m:ss", [0.75, 2.5], "h"),
    ],
)
def test_type_option_is_obeyed(cells, column_type, expected, unit):
    values, column = read_cells(cells, column_type)
    assert (values, column.unit) == (expected, unit)


@pytest.mark.parametrize("column_type", ["number", "date", "m:ss"])
def test_type_that_no_cell_has_is_refused(column_type):
    with pytest.raises(TableError, match="is not a"):
        parse_points("v,y\nred,1\nblue,2\nred,4\n", ["v"], "y", type=(f"v={column_type}",))


@pytest.mark.parametrize(
    ("name", "cells", "unit"),
    [
        ("Time (mm:ss)", ["2:00", "3:30"], "min"),
        ("Time (hh:mm)", ["2:00", "3:30"], "h"),
        ("v", ["9:30", "1:15 PM"], "h"),
        ("v", ["22:30", "23:30", "0:30"], "h"),
    ],
)
def test_table_settles_the_time_format(name, cells, unit):
    assert read_cells(cells, name=name)[1].unit == unit


def test_typed_values_and_second_files_follow_the_time_format():
    column = read_cells(["0:30", "2:15"], "m:ss")[1]
    assert parse_value("1:30", column) == parse_value("0:01:30", column) == 1.5
    assert select_inputs(parse_table("v\n1:30\n3:00\n"), (column,)).tolist() == [[1.5], [3]]
    with pytest.raises(AmbiguousInputError):
        read_cells(["0:30", "2:15"])


def test_serial_numbers_in_a_column_named_date_are_a_question():
    cells = ["44280", "44281"]
    with pytest.raises(AmbiguousInputError) as caught:
        read_cells(cells, name="Order date")
    assert caught.value.choices[0] == ("type", "1=date", "44280 is 2021-03-25")
    assert (
        read_cells(cells, "number", "Date")[0] == read_cells(cells, name="Sales to date")[0] == [44280, 44281]
    )
    values, column = read_cells(cells, "date", "Date")
    assert select_inputs(parse_table("Date\n44280\n44281\n"), (column,))[:, 0].tolist() == values


def test_minutes_that_a_spreadsheet_stored_as_hours():
    raw = build_workbook(Data=[["Lap", "y"], [dt.time(1, 30), 1], [dt.time(2, 15), 2]])
    values, column = read_column(parse_table(raw, type=("Lap=m:ss",)), "Lap", ReadOptions())
    assert (values.tolist(), column.unit) == ([1.5, 2.25], "min")


def test_types_do_not_change_the_order_that_links_index():
    text = "Town,Start,Drive,Mass,Fuel\nA,1:00:00,2WD,1100,5\nB,2:00:00,AWD,1400,7\nA,3:00:00,2WD,1500,8\n"
    expected = ("Drive", "Mass", "Fuel", "Start", "Town")
    assert (
        parse_table(text).selectable_columns
        == parse_table(text, type=("Mass=category", "2=category")).selectable_columns
        == expected
    )


def test_link_holds_a_type_by_position_only():
    assert to_link(from_query("type=2=m:ss"))["type"] == ["2=m:ss"]
    assert from_query("type=Time=m:ss").type == ()
