"""Parsing of table layouts and cell formats, and the errors reported for invalid input."""

import datetime as dt

import numpy as np
import pytest

from gd_app.tables import (
    AmbiguousInputError,
    Column,
    ReadOptions,
    TableError,
    parse_value,
    read_table,
    select_data,
    select_inputs,
)
from tests.support.tables import (
    CSV_ROWS,
    EXPECTED_POINTS,
    build_workbook,
    parse_column,
    parse_column_names,
    parse_points,
    parse_table,
    to_epoch_days,
)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + CSV_ROWS + "Total,13.75\n",
        "x,y\n" + CSV_ROWS + "\nSource: a survey, 2020\nCollected by hand\n",
        "Title\nSamples,120\nUpdated,2020-01-01\n\nx,y\n" + CSV_ROWS,
        "Title,\n,\nx,y\n" + CSV_ROWS + ",\n",
        "x,y\nkg,m/s\n" + CSV_ROWS,
        "x,y\n(people),[$]\n" + CSV_ROWS,
        "x,y\nin thousands,euros\n" + CSV_ROWS,
        "id,x,y\n#1 hit,1,2.5\nTotal Recall,2,4\nC,3,7.25\nTotal sales,6,13.75\n",
        "x,y\n---,---\n" + CSV_ROWS,
        "x,y\nFirst batch,\n" + CSV_ROWS,
        "x,y\n1,2.5\nx,y\n2,4\n# a comment, 5\n\n3,7.25",
        "x,y\nNA,NA\nabc,3\n" + CSV_ROWS,
        "x,y\n1,2.5,\n2,4,checked twice\n3,7.25,\n",
        "x,y\n1,2.5\n2,4\n1,234,5\n3,7.25\n",
        "x,y\n1,2.5\n2,4 # unsure\n4,inf\n5,1e999\n3,7.25\n",
        "sep=;\nx;y\n1;2,5\n2;4\n3;7,25\n",
        "```csv\nx,y\n" + CSV_ROWS + "```\n",
        '# it is 5,"long\n# x,y\n' + CSV_ROWS,
        "# x y\n1 2.5\n2 4\n3 7.25\n",
        "x y\n1 2,5\n2 4\n3 7,25\n",
        "My own data\n  x     y\n  1   2.5\n  2     4\n  9\n  3  7.25\n",
        "| x | y |\n|---|--:|\n| 1 | 2.5 |\n| 2 | 4 |\n| 3 | 7.25 |\n",
        'x, y\n1, "2,5"\n2, "4"\n3, "7,25"\n',
        'x,y,note\n1,2.5,"two\nlines"\n2,4\n3,7.25,"a ""b"", c"\n',
        "city,x,y\nA,1,2.5\nB,2,4\nSubtotal,3,6.5\nC,3,7.25\nTotal,6,13.75\nMean,2,4.58\n",
        "x,y,city\n1,2.5,A\n2,4,B\n3,7.25,C\n6,13.75,Total\n",
        "city       x  y\nNew York   1  2.5\nRome       2  4\nSan Jose   3  7.25\n",
        "x y\na 1 2.5\nb 2 4\nc 3 7.25\n",
        ",x,,y\n,1,,2.5\n,2,,4\n,3,,7.25\n",
    ],
)
def test_layout_variants_parse_to_same_points(text):
    assert parse_points(text) == parse_points(text, ["x"], "y") == EXPECTED_POINTS


@pytest.mark.parametrize("first", ["1.O5,3", "NA,3", "5,", ",5", "abc,3.5", "5,1\\2", "?,?"])
def test_malformed_first_row_is_not_header(first):
    text = f"{first}\n{CSV_ROWS}"
    assert parse_column_names(text) == ("Column 1", "Column 2")
    assert parse_points(text) == EXPECTED_POINTS
    assert any("line 1" in note for note in select_data(parse_table(text)).notes)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2019,2020\n" + CSV_ROWS, ("2019", "2020")),
        ("Region,2019,2020\nN,1500,2600\nS,2200,1800\n", ("Region", "2019", "2020")),
        ("dose,1,2\n5,2.5,3\n6,3.5,4\n", ("dose", "1", "2")),
        ("0,1,2\n.5,.2,.1\n.3,.7,.9\n", ("0", "1", "2")),
        ("1990,2000\n1991,2500\n1992,2700\n", ("Column 1", "Column 2")),
        ("1985,2010\n1200,1500\n3000,3300\n", ("Column 1", "Column 2")),
        ("2000,5\n900,3\n850,2\n", ("Column 1", "Column 2")),
        ("Ann,2000,2001\nBo,1950,1980\nCy,1960,1999\n", ("Column 1", "Column 2", "Column 3")),
        ("a,a,A,a (2)\n1,2,3,4\n5,6,7,8\n", ("a", "a (2)", "A", "a (2) (2)")),
        ("A,,B,\nlo,hi,lo,hi\n1,2,3,4\n5,6,7,8\n", ("A lo", "A hi", "B lo", "B hi")),
        ('"two\nlines",y\n' + CSV_ROWS, ("two lines", "y")),
        ("#,# of rooms\n" + CSV_ROWS, ("#", "# of rooms")),
        ("100m,200m\n" + CSV_ROWS, ("100m", "200m")),
        (("€,é\n" + CSV_ROWS).encode("cp1252"), ("€", "é")),
        ("1,,2\n3,,4\n", ("Column 1", "Column 3")),
    ],
)
def test_column_names_are_inferred_from_header(text, names):
    assert parse_column_names(text) == names


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1,200.50)", "$3", "-$4", "$(5)", "6-", "−7"], [-1200.5, 3, -4, -5, -6, -7]),
        (["1.234,5 €", "1 234,5 €", "1\u202f000 €", "2.000 €"], [1234.5, 1234.5, 1000, 2000]),
        (["1'234.5", "12,34,567", "１２", "1E-3", "5."], [1234.5, 1234567, 12, 0.001, 5]),
        (["5 kg", "6kg", "7"], [5, 6, 7]),
        (["42.1%", "-3 %"], [42.1, -3]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["$1,234", "$2,345"], [1234, 2345]),
        (["1.5", "2,5", "3.5"], [1.5, 2.5, 3.5]),
        (["1", "2q", "3"], [1, 3]),
        (["1 day", "2 days"], [1, 2]),
        (["1", "(2", "1,2,3", "4", "--5", "6", "7"], [1, 4, 6, 7]),
    ],
)
def test_number_formats_are_parsed(cells, values):
    assert parse_column(cells)[0] == values


def test_units_are_kept_for_display():
    assert parse_column(["$5", "$6"])[1].y_column == Column("v", prefix="$")
    assert parse_column(["5 kg", "6 kg"])[1].y_column == Column("v", suffix=" kg")
    assert parse_column(["5k", "6k"])[1].y_column.suffix == "k"


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "300 g", "6 kg", "200 g"],
        ["900", "1.2k", "3M", "800"],
        ["$1", "€2", "$3", "€4"],
        ["5%", "0.06", "7%", "0.08"],
        ["5 kg", "300 g", "6 kg"],
        ["1", "2k", "3"],
    ],
)
def test_mixed_units_are_rejected(cells):
    with pytest.raises(TableError, match="one unit"):
        parse_column(cells)


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        ("2021-03-25", "2021-03-25"),
        ("2021/3/5", "2021-03-05"),
        ("25/03/2021", "2021-03-25"),
        ("3/25/21", "2021-03-25"),
        ("3/25/69", "1969-03-25"),
        ("05.03.2021", "2021-03-05"),
        ("5-Mar-21", "2021-03-05"),
        ("Friday, March 5th, 2021", "2021-03-05"),
        ("Sept. 5, 2021", "2021-09-05"),
        ("March 2021", "2021-03-01"),
        ("2021-03", "2021-03-01"),
        ("20210305", "2021-03-05"),
        ("3/25/2021 6:00 PM", "2021-03-25 18:00"),
        ("3/25/2021 12:30 AM", "2021-03-25 00:30"),
        ("2021-03-25T06:00:00.5Z", "2021-03-25 06:00:00.5"),
        ("2021-03-25T06:00:00-03:30", "2021-03-25 09:30"),
    ],
)
def test_date_formats_are_parsed(cell, date):
    values, data = parse_column([cell, cell])
    assert data.y_column.is_date
    assert values[0] == pytest.approx(to_epoch_days(date), abs=1e-9)


def test_invalid_date_is_dropped():
    assert parse_column(["2021-02-28", "2021-02-30", "2021-03-01"])[0] == [
        to_epoch_days("2021-02-28"),
        to_epoch_days("2021-03-01"),
    ]


def test_ambiguous_number_raises_only_when_column_is_selected():
    text = "a\tb\tc\n1\t1,234\t5\n2\t2,345\t6\n"
    assert parse_points(text, ["a"], "c") == [[1, 5], [2, 6]]
    with pytest.raises(AmbiguousInputError, match='column "b", line 2: "1,234"') as error_info:
        parse_points(text, ["a"], "b")
    assert error_info.value.choices == (
        ("decimal", "point", "1,234 is 1234"),
        ("decimal", "comma", "1,234 is 1.234"),
    )
    assert parse_points(text, ["a"], "b", decimal="point")[0] == [1, 1234]
    assert parse_points(text, ["a"], "b", decimal="comma")[0] == [1, 1.234]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1,5;1,234\n2,5;2,345", 1.234),
        ("1,5;1.234\n2,5;2.345", 1234),
        ("1.5\t1,234\n2.5\t2,345", 1234),
        ('1,"1,234"\n2,950', 1234),
    ],
)
def test_decimal_mark_is_inferred_from_other_cells(text, first):
    assert parse_points(text)[0][1] == first


def test_single_decimal_comma_makes_column_ambiguous():
    with pytest.raises(AmbiguousInputError):
        parse_column(["1.234"] * 20 + ["2,5"])


def test_ambiguous_date_order_requires_option_or_evidence():
    cells = ["03/04/2020", "05/04/2020"]
    with pytest.raises(AmbiguousInputError) as error_info:
        parse_column(cells)
    assert error_info.value.choices == (
        ("dates", "day-first", "03/04/2020 is 3 Apr"),
        ("dates", "month-first", "03/04/2020 is 4 Mar"),
    )
    assert parse_column(cells, dates="month-first")[0][0] == to_epoch_days("2020-03-04")
    text = "a,b,y\n03/04/2020,25/04/2020,1\n05/04/2020,26/04/2020,2\n"
    assert parse_points(text, ["a"], "y")[0][0] == to_epoch_days("2020-04-03")


def test_missing_value_codes_are_dropped_unless_kept():
    values, data = parse_column([1, -999, 2, 3, -9999])
    assert (values, data.missing_codes) == ([1, 2, 3], (-9999, -999))
    assert parse_column([1, -999, 2], keep=(-999,))[0] == [1, -999, 2]
    assert parse_column([-1500, -999, 2000])[1].missing_codes == ()
    assert parse_column([1, 2, 3, 4, 500, 500], missing=(500,))[0] == [1, 2, 3, 4]


@pytest.mark.parametrize("code", [-200, 9999, -99])
def test_likely_missing_value_code_is_ambiguous(code):
    cells = [1, 2, code, 3, code, 4]
    with pytest.raises(AmbiguousInputError, match=f"{code} appears 2 times"):
        parse_column(cells)
    assert parse_column(cells, missing=(code,))[0] == [1, 2, 3, 4]
    assert parse_column(cells, keep=(code,))[0] == cells


@pytest.mark.parametrize("cells", [[1, 2, 3, 4, 500, 500], [0, 1, 0, 1, 1], [-5, 10, 20, -5, 30, 45]])
def test_unlikely_missing_value_code_gives_no_warning(cells):
    values, data = parse_column(cells)
    assert (values, data.warnings) == (cells, ())


def test_notes_cite_source_line_numbers():
    text = 'Title\n\nx,y,z\n1,2,"a\nb"\n2,,c\n\n3,oops,d\n4,5,e,6\n5,6,f\n6,7,g\n7,9,h\n'
    data = select_data(parse_table(text))
    assert data.info_messages[1:] == (
        "Column names come from line 3.",
        "Skipped text above the table: line 1.",
    )
    assert data.warnings == (
        "Left out line 9: too many fields.",
        'Left out line 6: no value for "y".',
        'Left out line 8: "y" is not a number.',
    )


def test_category_named_average_is_not_summary_row():
    assert len(parse_points("grade,x,y\nAverage,1,2\nGood,2,3\nAverage,3,5\n")) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "empty"),
        ("x,y\n", "only a header"),
        ("x,y\n1,2\n", "only one usable row"),
        ("x\n1\n2\n", "two columns"),
        ("a,b,c\n1,2,3\n4,5,6\n", 'Choose x and y.*"a", "b", "c"'),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "3 fields"),
        ("x,y\n1,950\n2,960\n3,970\n4,980\n5,1,100\n6,1,200\n7,1,300\n", "more than 2 fields"),
        ('x,y,z\n1,2,a\n2,3,b\n3,4,"c\n4,5,d\n5,6,e\n', "line 4: a quote"),
        ("x,y\n" + CSV_ROWS * 2 + "4,<0.5\n" * 4, "one form"),
        ("season,y\n2010-11,1\n2011-12,2\n2012-13,3\n", '"2012-13" is not a date'),
        (bytes(range(256)) * 9, "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "corrupt"),
        (b"PK\x03\x04 and no more", "corrupt"),
    ],
)
def test_errors_report_file_name_and_cause(content, message):
    with pytest.raises(TableError, match=message) as error_info:
        parse_points(content)
    assert "t.csv" in str(error_info.value)


def test_columns_are_selected_by_name_position_or_default():
    text = "Côte,2,day,town\n1,5,2020-01-01,a\n2,7,2020-01-02,b\n"
    assert (
        parse_points(text)
        == parse_points(text, y="2")
        == parse_points(text, [" CO\u0302TE "])
        == [[1, 5], [2, 7]]
    )
    assert parse_points(text, ["3"], "1")[0] == [to_epoch_days("2020-01-01"), 1]
    assert parse_points("y,day\n5,2020-01-01\n7,2020-01-02\n")[0] == [to_epoch_days("2020-01-01"), 5]
    assert parse_points(text, ["town"], "2") == [[0, 5], [1, 7]]
    with pytest.raises(TableError, match="exactly 2 categories, and this column has 3"):
        parse_points(f"{text}3,8,2020-01-03,c\n", ["2"], "town")
    for x, y, message in [("1", "Côte", "twice"), ("9", "2", "no column")]:
        with pytest.raises(TableError, match=message):
            parse_points(text, [x], y)


def test_workbook_sheet_is_selected_and_parsed():
    rows = [
        ["Title"],
        [],
        [None, "day", "y"],
        [None, dt.date(2020, 3, 4), 1.234],
        [None, dt.datetime(2020, 3, 5, 12), "2.5"],
        [None, dt.date(2020, 3, 6), "#DIV/0!"],
        [None, dt.date(2020, 3, 7), True],
    ]
    raw = build_workbook(About=[["Made in", 2020]], Data=rows, Other=EXPECTED_POINTS)
    assert (parse_table(raw).file.sheet, parse_table(raw).file.sheets) == ("Data", ("About", "Data", "Other"))
    assert parse_points(raw) == [
        [to_epoch_days("2020-03-04"), 1.234],
        [to_epoch_days("2020-03-05 12:00"), 2.5],
    ]
    assert select_data(read_table(raw, "t.xlsx", "Other")).y.tolist() == [2.5, 4, 7.25]
    with pytest.raises(TableError, match='no sheet "Nope"'):
        read_table(raw, "t.xlsx", "Nope")


def test_prediction_inputs_are_selected_from_second_file():
    a, b = Column("a"), Column("b")
    np.testing.assert_equal(
        select_inputs(parse_table("B,A\n1,2\n3,?\n"), [a, b], ReadOptions()), [[2, 1], [np.nan, 3]]
    )
    for text in ("1.5\n2\n", "a\n1.5\n2\n", "a\n1,5\n2\n"):
        assert select_inputs(parse_table(text), [a], ReadOptions()).tolist() == [[1.5], [2]]
    with pytest.raises(TableError, match='named "a"'):
        select_inputs(parse_table("c\n1\n2\n"), [a], ReadOptions())


def test_parse_value_accepts_valid_and_rejects_invalid_text():
    money, day = Column("m", prefix="$"), Column("d", "date")
    assert [parse_value(text, money) for text in ("128,500", " 1e3", "$5", "−2")] == [128500, 1000, 5, -2]
    assert parse_value("1970-01-11", day) == 10
    for text, kind in [
        ("", money),
        ("nan", money),
        ("1e999", money),
        ("5k", money),
        ("3/4/2020", day),
        ("", day),
    ]:
        with pytest.raises(TableError):
            parse_value(text, kind)


def test_workbook_text_cells_can_be_ambiguous():
    with pytest.raises(AmbiguousInputError):
        parse_points(build_workbook(Data=[[1.5, "4.850"], [2.5, "9.120"]]))


def test_unicode_minus_does_not_mislead_encoding_detection():
    text = "When\tv\n" + "2021-01-03T00:00:00Z\t−964.2\n" * 9
    assert parse_points(text)[0][1] == -964.2


@pytest.mark.parametrize(("rows", "first_y"), [("7:", 12), ("6:", 12), ("8:", 12), ("13:", 30), ("4:", 4)])
def test_row_range_may_start_at_title_of_later_table(rows, first_y):
    sites = {"A": (2, 4, 6), "B": (12, 15, 17), "C": (30, 31, 35)}
    text = "\n".join(f"Site {site}\nDose,Yield\n1,{a}\n2,{b}\n3,{c}\n" for site, (a, b, c) in sites.items())
    assert parse_table(text, rows=rows).body["Yield"].iloc[0] == str(first_y)
