"""Regression files and files saved by LibreOffice, each with its expected result."""

import datetime as dt
import json
import zipfile

import numpy as np
import openpyxl
import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.datasets import prediction_inputs, sources
from gd_app.formatting.units import Quantity
from gd_app.session.results import SessionResults
from gd_app.settings.schema import Settings
from gd_app.tables import AmbiguousInputError, ReadOptions, TableError, read_table, select_data
from tests.files.save_with_libreoffice import REGIONS
from tests.support.data import ROOT
from tests.support.tables import build_workbook, parse_column, parse_points, parse_table, to_epoch_days

FILES_DIRECTORY = ROOT / "tests" / "files"
REPORT_ROWS = [(*region, *row) for region, rows in REGIONS.items() for row in rows]


@pytest.fixture
def fit(capsys):
    def fit(name, options=""):
        status = main(["fit", str(FILES_DIRECTORY / "cases" / name), "--json", *options.split()])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return fit


@pytest.mark.parametrize(
    ("name", "options", "rows", "line"),
    [
        ("row_named_max.csv", "", 5, (2, 1)),
        ("sum_by_chance.csv", "", 5, (2, 0)),
        (
            "first_row_like_years.csv",
            "--header none",
            4,
            np.polyfit([1850, 12, 20, 35], [2000, 30, 41, 58], 1),
        ),
        ("two_tables.csv", "--x load --y stretch", 12, (2, 1)),
        ("two_tables.csv", "--x load --y stretch --header 16", 2, (8, -260)),
        ("two_tables.csv", "--x load --y stretch --rows 17:", 2, (8, -260)),
        ("two_tables.csv", "--x load --y stretch --rows 3:6", 4, (2, 1)),
        ("accounting.csv", "", 5, np.polyfit([1100, 0, 300, 400, 500], [520, 300, -610, 640, 0], 1)),
        ("merged.xlsx", "", 10, (2, 1)),
        ("lap_times.xlsx", "", 6, (2, 1)),
        ("clock.csv", "--type Time=h:mm", 4, (2, 1)),
        ("plain.ods", "", 4, (2, 1)),
        ("plain.xls", "", 3, (2, 1)),
        ("logger.dat", "--x Light_Avg --y Temp_Avg", 5, (2, 1)),
        ("settings_above.xlsx", "--x Cost --y Price", 8, (2, 1)),
        ("fixed_width.txt", "--x Yr --y a", 8, (2, -3999)),
        ("gbk.csv", "--encoding gbk --x 身高 --y 体重", 4, (2, 1)),
        ("cp1251.csv", "--encoding windows-1251 --x Рост --y Вес", 4, (2, 1)),
        ("sjis.csv", "--encoding shift_jis --x 時間", 4, (2, 1)),
    ],
)
def test_file_gives_expected_coefficients(fit, name, options, rows, line):
    report = fit(name, options)
    assert report["rows_used"] == rows
    assert (*report["weights"], report["intercept"]) == approx(tuple(line), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "at", "expected"),
    [
        ("subtotals.csv", "450", 665.62),
        ("footers.csv", "450", 665.62),
        ("day_month.csv", "4-Jan", 650),
        ("clock.csv", "2:30 --type 1=h:mm", 6),
        ("lap_times.xlsx", "0:07:30", 16),
        ("quarters.csv", "2020Q3", 6.99),
        ("german.csv", "2.500", 13209.72),
        ("german.csv", "2500,5", 13211.25),
    ],
)
def test_file_gives_expected_prediction(fit, name, at, expected):
    assert fit(name, f"--predict {at}")["predictions"][0]["y"] == approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("first_row_like_years.csv", "", "--header 1 or --header none"),
        ("two_tables.csv", "--x load --y stretch", "second table begins at line 16"),
        ("sjis.csv", "", "--encoding"),
        ("gbk.csv", "", "Windows-1252"),
        ("cp1251.csv", "--x Рост", "--encoding"),
        ("clock.csv", "--type 1=h:mm", "is read as 1 h"),
        ("clock.csv", "--header 99", "--header"),
        ("clock.csv", "--rows 50:60", "--rows"),
    ],
)
def test_notes_describe_ambiguous_input(fit, name, options, words):
    assert words in str(fit(name, options))


def test_options_restore_excluded_row_and_join_tables(fit):
    assert fit("subtotals.csv", "--keep-line 10")["rows_used"] == 7
    assert fit("two_tables.csv", "--x load --y stretch --rows 2:18")["rows_used"] == 14


@pytest.mark.parametrize(
    "name", ["sales.xlsx", "sales.xls", "sales.ods", "sales.csv", "german.ods", "german.csv"]
)
def test_libreoffice_report_is_parsed_in_each_format(name):
    text_table = read_table((FILES_DIRECTORY / "libreoffice" / name).read_bytes(), name)
    if name.endswith("csv"):  # as text, 8:00 could be minutes and seconds
        text_table = text_table.with_types(("Open=h:mm",))
    _, budgets, dates, discounts, times, ads, sales = map(list, zip(*REPORT_ROWS, strict=True))
    data = select_data(text_table, ["Ads"], "Sales")
    assert (data.x[:, 0].tolist(), data.y.tolist()) == (ads, sales)
    assert data.excluded_lines["a total or mean of other rows"].tolist() == [7, 11, 12]

    data = select_data(text_table, ["Day", "Discount", "Open"], "Sales")
    assert np.diff(data.x[:, 0]).tolist() == [gap.days for gap in np.diff(dates)]
    assert data.x[:, 1] == approx(np.multiply(discounts, 100 if name.endswith("csv") else 1))
    assert data.x[:, 2].tolist() == [time / dt.timedelta(hours=1) for time in times]
    if not name.endswith("csv"):
        assert select_data(text_table, ["Budget"], "Sales").x[:, 0].tolist() == budgets


STORES_CSV = "Store,Ads,Sales\nA,100,520\nB,200,550\nC,300,610\n"
MORE_STORE_ROWS = "D,400,640\nE,500,700\nF,600,720\n"


@pytest.mark.parametrize(
    "text",
    [
        STORES_CSV + MORE_STORE_ROWS + "Összesen,2100,3740\n",
        STORES_CSV + "Észak,600,1680\n" + MORE_STORE_ROWS + "Dél,1500,2060\n",
        STORES_CSV + ",600,1680\n" + MORE_STORE_ROWS,
        STORES_CSV + MORE_STORE_ROWS + "\nAll six,2100,3740\n",
        STORES_CSV + MORE_STORE_ROWS + "Total,2100,3741\nPer store,350,623.3\n",
        STORES_CSV + MORE_STORE_ROWS + "Total,351.5,3740\n",
        STORES_CSV.replace("A,", "Total,2100,3740\nA,", 1) + MORE_STORE_ROWS,
        STORES_CSV.replace("A,", "North total,600,1680\nA,", 1) + "South total,1500,2060\n" + MORE_STORE_ROWS,
        STORES_CSV + "Store,Ads,Sales\n" + MORE_STORE_ROWS,
        STORES_CSV + MORE_STORE_ROWS + "\nMonth,Rent,Wages,Tax\n" + "1,5,6,7\n" * 20,
        STORES_CSV + MORE_STORE_ROWS + "\nCosts\nMonth,Rent,Wages,Tax\n1,5,6,7\n2,5,6,7\n3,5,6,8\n",
    ],
)
def test_summary_rows_and_trailing_tables_are_excluded(text):
    assert [x for x, _ in parse_points(text)] == [100, 200, 300, 400, 500, 600]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("n,x,y\nA,1,2\nB,2,4\nC,3,6\nD,4,8\n", 4),
        ("n,x,y\nA,1,3\nB,2,5\nC,3,8\n", 3),
        ("film,x,y\nAlien,1,3\nTotal Recall,2,5\nUp,4,8\n", 3),
        ("n,x,y,note\nA,1,3,ok\nB,7,9,ok\nC,4,7,ok\nD,4,6,\n", 4),  # equals the mean by coincidence
        ("n,x,y,note\nA,1,1,ok\nB,2,4,ok\nC,3,5,\nD,9,7,ok\n", 4),
        ("grade,x,y\nPoor,1,3\nAverage,2,5\nGood,4,8\n", 3),
        ('series,x,y\n"Sales, total",1,3\n"Sales, total",2,5\n"Sales, total",3,8\n', 3),
    ],
)
def test_row_that_only_resembles_total_is_kept(text, rows):
    assert len(parse_points(text)) == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (STORES_CSV + "Total,101,218\n" + MORE_STORE_ROWS, 7),
        (STORES_CSV + "North total,650,1700\n" + MORE_STORE_ROWS, 7),
        (STORES_CSV + MORE_STORE_ROWS + "Max,600,720\n", 7),
        (STORES_CSV + "North,600,1680\n" + MORE_STORE_ROWS, 7),
        ("100,520\n200,550\n300,610\n600,1680\n400,640\n", 5),
        ("1,2\n2,3\n3,5\n4,9\n10,19\n", 5),
        (STORES_CSV + MORE_STORE_ROWS + "Total,2100,3740\nTarget,2000,4000\n", 7),
        (STORES_CSV + MORE_STORE_ROWS + "Mittelwert,350,623.3\nStreuung,187.1,80.2\n", 7),
        (STORES_CSV + MORE_STORE_ROWS + "\nStd. dev,187.1,80.2\n", 7),
        (STORES_CSV + MORE_STORE_ROWS + "Median,350,625\n", 7),
        (STORES_CSV.replace("A,", "World,2100,3740\nA,", 1) + MORE_STORE_ROWS, 7),
    ],
)
def test_uncertain_total_row_is_ambiguous(text, rows):
    with pytest.raises(AmbiguousInputError, match="may be an aggregate"):
        parse_points(text)
    assert (len(parse_points(text, totals="keep")), len(parse_points(text, totals="drop"))) == (
        rows,
        rows - 1,
    )


@pytest.mark.parametrize(
    "between", ["u,v\n", "\nu,v\n\n\n", "\nx,2020\n", "\nRun,2\nx,y\n", "Total,15\nx,y\n"]
)
def test_possible_second_table_is_ambiguous(between):
    text = f"x,y\n1,3\n2,5\n3,7\n{between}1,50\n2,70\n"
    with pytest.raises(AmbiguousInputError, match="another table") as error_info:
        parse_points(text)
    assert [len(parse_points(text, rows=rows, totals="keep")) for _, rows, _ in error_info.value.choices] == [
        3,
        5,
    ]


@pytest.mark.parametrize("between", ["x,y\n(s),(m)\n", "late,late\n", "Second batch,\n", "1.O5,2.O\n"])
def test_other_text_rows_inside_table_are_not_ambiguous(between):
    assert len(parse_points(f"x,y\n(s),(m)\n1,3\n2,5\n3,7\n{between}1,50\n2,70\n")) == 5


def test_row_below_total_can_be_kept():
    assert (
        len(parse_points(STORES_CSV + MORE_STORE_ROWS + "Total,2100,3740\nG,700,760\n", keep_line=(9,))) == 7
    )


def test_dates_that_resemble_numbers_are_detected():
    values, data = parse_column(["09.2024", "12.2024", "", "01.2025"])
    assert values == [to_epoch_days("2024-09-01"), to_epoch_days("2024-12-01"), to_epoch_days("2025-01-01")]
    assert "(2024-09-01)" in data.info_messages[-1]
    assert parse_column(["20240901", "NA", "20241201"])[0] == values[:2]
    assert parse_column(["10.2001", "10.2003"])[0] == [10.2001, 10.2003]


def test_times_crossing_midnight_give_warning():
    assert "midnight" in parse_column(["22:00", "23:00", "0:00", "1:00"])[1].warnings[0]
    assert parse_column(["1:00:00", "15:00:00", "23:00:00"])[1].warnings == ()


@pytest.mark.parametrize("unit", [" руб.", " кг", "円"])
def test_non_latin_units_are_parsed(unit):
    assert parse_column([f"1 200{unit}", f"950{unit}"])[0] == [1200, 950]


def test_r_row_names_beside_integer_columns_are_parsed():
    assert parse_points('"x" "y"\n"1" 3 7\n"2" 7 15\n"3" 12 25\n', ["x"], "y") == [[3, 7], [7, 15], [12, 25]]


def test_repeated_header_of_years_is_excluded():
    assert parse_points("n,2019,2020\na,1,3\nb,2,5\n\nCosts\nn,2021,2022\na,1,30\n") == [[1, 3], [2, 5]]
    assert parse_points("n,2019,2020\na,1.5,2\nn,2019,2020\nb,2.5,3\n") == [[1.5, 2], [2.5, 3]]


@pytest.mark.parametrize("form", ["2020 Q{}", "Q{} 2020", "2020-Q{}", "2020q{}"])
def test_quarters_are_parsed_as_dates(form):
    assert parse_column([form.format(n) for n in (1, 4)])[0] == [
        to_epoch_days("2020-01-01"),
        to_epoch_days("2020-10-01"),
    ]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["9:30 AM", "1:15 PM"], [9.5, 13.25], "h"),
        (["0:04:30", "0:06:00"], [4.5, 6], "min"),
        (["1 day 02:00:00", "1h 30m"], [26, 1.5], "h"),
        (["1:02.5", "0:59.25"], [62.5, 59.25], "s"),
    ],
)
def test_times_and_durations_are_parsed_with_unit(cells, values, unit):
    actual, data = parse_column(cells)
    assert (actual, data.y_column.unit) == (values, unit)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["30-Dec", "31-Dec", "1-Jan"], "Add the years"),
        (["59:30", "1:02:10"], "h:mm or m:ss"),
        (["1:02.5", "1:03"], "h:mm or m:ss"),
        (["1-Ene", "2-Ene", "3-Ene"], "holds text"),
    ],
)
def test_undecidable_date_or_time_is_rejected(cells, message):
    with pytest.raises(TableError, match=message):
        parse_column(cells)


def test_conflicting_decimal_marks_are_ambiguous():
    with pytest.raises(AmbiguousInputError):
        parse_points("a;b\n950.5;9.553,24\n2.742;13.173,16\n")


def test_uncalculated_workbook_formulas_are_reported(tmp_path):
    raw = build_workbook(Data=[["x", "y"], *([n, f"=A{n + 1}*2"] for n in range(1, 5))])
    (path := tmp_path / "none.xlsx").write_bytes(raw)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(zeros := tmp_path / "zeros.xlsx", "w") as copy:
        for part in source.namelist():  # as XlsxWriter saves them
            copy.writestr(part, source.read(part).replace(b"<v />", b"<v>0</v>"))
    for content in (raw, zeros.read_bytes()):
        with pytest.raises(TableError, match="never calculated"):
            parse_points(content)


def test_name_merged_across_header_rows_is_not_repeated():
    assert list(parse_table("Dose,Yield,\nDose,low,high\n1,2,3\n2,4,5\n").positions) == [
        "Dose",
        "Yield low",
        "Yield high",
    ]


def test_constant_target_gives_warning():
    assert '"y" is constant' in select_data(parse_table("x,y\n1,5\n2,5\n")).warnings[0]


def load_training_data(raw):
    """Return the data selection that default settings give for the file content `raw`."""
    return SessionResults(
        Settings(), sources.read_uploaded_source(raw if isinstance(raw, bytes) else raw.encode(), "t.csv")
    ).data


def parse_prediction_inputs(data, raw):
    """Parse `raw` as prediction inputs for `data`, and return the first input column."""
    return (
        prediction_inputs.read_inputs_from_file(
            raw if isinstance(raw, bytes) else raw.encode(), "new", ReadOptions(), data
        )
        .x[:, 0]
        .tolist()
    )


def build_percent_workbook(tmp_path, rows):
    """Return the bytes of a workbook of `rows` whose first column has a percentage format."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save(tmp_path / "percent.xlsx")
    return (tmp_path / "percent.xlsx").read_bytes()


def test_prediction_file_uses_training_decimal_mark():
    data = load_training_data((FILES_DIRECTORY / "cases" / "german.csv").read_bytes())
    assert parse_prediction_inputs(data, (FILES_DIRECTORY / "cases" / "german_new.csv").read_bytes()) == [
        2500,
        5000,
        7250,
    ]
    assert (
        parse_prediction_inputs(data, "Werbung\n2500,50\n3000,25\n")
        == parse_prediction_inputs(data, "2500,50\n3000,25\n")
        == [2500.5, 3000.25]
    )
    assert parse_prediction_inputs(data, "Werbung,Nr\n2500.5,1\n") == [2500.5]


def test_percentages_are_consistent_between_text_and_workbook(tmp_path):
    data = load_training_data("Discount,Sales\n5%,10\n10%,20\n")
    assert parse_prediction_inputs(
        data, build_percent_workbook(tmp_path, [["Discount"], [0.05], [1.2]])
    ) == approx([5, 120])
    assert parse_prediction_inputs(data, (FILES_DIRECTORY / "libreoffice" / "sales.ods").read_bytes())[
        :2
    ] == approx([5, 10])
    data = load_training_data(
        build_percent_workbook(tmp_path, [["Discount", "Sales"], [0.05, 10], [0.1, 20]])
    )
    assert [*parse_prediction_inputs(data, "Discount\n7%\n"), data.x[0].parse_text("7%")] == approx(
        [0.07, 0.07]
    )


@pytest.mark.parametrize(
    ("own", "other"), [("$5", "¥5"), ("$5", "5 €"), ("5 kg", "5 g"), ("5", "5k"), ("5", "5%")]
)
def test_prediction_input_in_different_unit_is_rejected(own, other):
    data = load_training_data(f"x\ty\n{own}\t1\n{own.replace('5', '6')}\t2\n")
    with pytest.raises(TableError, match="not in the units"):
        parse_prediction_inputs(data, f"x\n{other}\n")
    with pytest.raises(TableError, match="is not a value"):
        data.x[0].parse_text(other)


def test_prediction_dates_use_training_date_order():
    data = load_training_data("day,y\n01/25/2024,1\n02/03/2024,2\n")
    assert [data.x[0].parse_text("03/01/2024"), *parse_prediction_inputs(data, "day\n03/01/2024\n")] == [
        to_epoch_days("2024-03-01")
    ] * 2


def test_prediction_file_keeps_every_row():
    x = parse_prediction_inputs(
        load_training_data(STORES_CSV), "Store,Ads\nA,1\nB,2\nTotal,3\n\n# closed\nMax,4\nF,soon\n"
    )
    np.testing.assert_equal(x, [1, 2, 3, np.nan, np.nan, 4, np.nan])


@pytest.mark.parametrize(
    "text",
    ["x;y\n1,5;2\n3;4", "x;y\n1;2\n3;4", "x,y\n1,2\n3,4", "h:mm,y\n1:00,2\n3:00,4", "m:ss,y\n1:00,2\n3:00,4"],
)
@pytest.mark.parametrize("value", [2.125, 128500])
def test_formatted_value_round_trips_through_parser(text, value):
    quantity = Quantity(load_training_data(text).dataset.x_columns[0])
    assert quantity.parse_text(quantity.format_input(value)) == value
