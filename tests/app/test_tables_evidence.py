"""Conflicting or partial evidence gives a question or the right values, and a coincidence gives no question."""

import datetime as dt

import numpy as np
import pytest

from gd_app.tables import (
    AmbiguousInputError,
    ReadOptions,
    parse_value,
    read_table,
    select_data,
    select_inputs,
)
from tests.support.tables import (
    build_workbook,
    format_rows,
    parse_column,
    parse_points,
    parse_table,
    to_epoch_days,
)

POINTS = [
    [2.8, 22.65],
    [3.1, 30.52],
    [10.1, 39.91],
    [12.1, 55.8],
    [16.9, 66.92],
    [21.1, 80.37],
    [26.4, 94.92],
]
X_SUM, Y_SUM = np.sum(POINTS, axis=0)


def parse_each_choice(text, x=("x",), y="y"):
    """Assert that `text` raises a question, and return the points that each of its choices gives."""

    def parse_with_options(**options):
        table = read_table(text.encode(), "t", options=ReadOptions(**options), column_names=[*x, y])
        data = select_data(table, x, y, ReadOptions(**options))
        return np.column_stack([data.x, data.y]).tolist()

    with pytest.raises(AmbiguousInputError) as caught:
        parse_with_options()
    return [
        parse_with_options(**{option: (value,) if option == "type" else value})
        for option, value, _ in caught.value.choices
    ]


def format_columns(other_cells, y_cells, separator):
    rows = [("other", "x", "y"), *zip(other_cells, "125", y_cells, strict=True)]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    ("other_cells", "y_cells", "separator"),
    [
        (["13.03", "14.03", "15.03"], ["990", "1.250", "1.480"], ";"),
        (["13.03", "14.03", "15.03"], ["1.100", "1.250", "1.480"], ";"),
        (["13.03", "14.03", "15.03"], ["1,100", "1,250", "1,480"], ";"),
        (["1.1", "1.2", "1.10"], ["990", "1.250", "1.480"], "\t"),
        (["52.5200", "48.1351", "50.9375"], ["990", "1.250", "1.480"], "\t"),
        (['"1,2"', '"2,3"', '"3,4"'], ["990", '"1,250"', '"1,480"'], ","),
        (['"1,2"', '"2,3"', '"3,4"'], ['"1,100"', '"1,250"', '"1,480"'], ","),
        (["10.03.2024", "11.03.2024", "12.03.2024"], ["1.100", "1.250", "1.480"], "\t"),
        (["5 €", "6 €", "7 €"], ["1.100", "1.250", "1.480"], "\t"),
        ("abc", ["R$ 1.100", "R$ 1.250", "R$ 1.480"], "\t"),
        ("abc", ["1.100 km", "1.250 km", "1.480 km"], "\t"),
    ],
)
def test_doubtful_decimal_mark_is_a_question(other_cells, y_cells, separator):
    choices = parse_each_choice(format_columns(other_cells, y_cells, separator))
    assert sorted(points[1][1] for points in choices) == [1.25, 1250]


@pytest.mark.parametrize(
    ("other_cells", "y_cells", "separator"),
    [
        ("abc", ["2.125", "3.375", "5"], ","),
        (["0.5", "0.75", "1.5"], ["2.125", "3.375", "5"], "\t"),
        (["0.5", "0.75", "1.5"], ["2.125", "3.375", "5.250"], ";"),
        (["1,5", "2,5", "3,5"], ["2,125", "3,375", "5"], ";"),
        (["10.03.2024", "11.03.2024", "12.03.2024"], ["0.125 km", "3.375 km", "5.250 km"], "\t"),
    ],
)
def test_plain_decimals_are_no_question(other_cells, y_cells, separator):
    assert parse_points(format_columns(other_cells, y_cells, separator), ["x"], "y")[1] == [2, 3.375]


def test_single_grouped_number_in_a_long_column_is_a_question():
    with pytest.raises(AmbiguousInputError, match="decimal mark"):
        parse_column([*[850] * 3001, "1.250", 900])


@pytest.mark.parametrize("preamble", ["Channels,x,y\nGain,1,10\nOffset,0,0\n\n", "x,y\n1,10\n0,0\n\nRun\n"])
def test_later_table_with_the_same_names_is_a_question(preamble):
    assert parse_each_choice(preamble + format_rows(POINTS)) == [[[1, 10], [0, 0]], POINTS]


@pytest.mark.parametrize("row_count", [3, 5])
def test_pages_can_be_joined(row_count):
    pages = POINTS[:row_count], POINTS[row_count:]
    text = "\n".join(f"Page {index}\n{format_rows(page)}" for index, page in enumerate(pages, 1))
    assert parse_each_choice(text) == [*pages, POINTS]


@pytest.mark.parametrize("index", [0, 3, len(POINTS)])
@pytest.mark.parametrize("total", [(X_SUM, Y_SUM), (X_SUM, 71.3), (14.7, Y_SUM)])
def test_sum_of_all_other_rows_is_a_question(index, total):
    text = "x,y\n" + "".join(f"{x:g},{y:g}\n" for x, y in [*POINTS[:index], total, *POINTS[index:]])
    assert parse_each_choice(text)[0] == POINTS


@pytest.mark.parametrize("footer", ["Small,*,*\n", "Small,2,*\n"])
def test_total_that_includes_a_suppressed_row_is_a_question(footer):
    assert parse_each_choice(format_rows([(X_SUM + 2, Y_SUM + 9), *POINTS]) + footer)[0] == POINTS


@pytest.mark.parametrize(
    "text",
    [
        format_rows([(count, 2.49 * count) for count in (10, 20, 30, 60, 120, 240)]),
        "Rating,x,y\nPoor,1,50\nAverage,2,60\nGood,3,70\nPoor,2,52\nGood,5,81\nAverage,3,66\nGood,6,90\n",
        # The third row is the mean of the next four by coincidence.
        "x,y\n4.764,88.21\n4.714,87.71\n6.27,103.27\n1.269,53.26\n8.657,127.14\n5.653,97.1\n9.499,135.56\n"
        "0.943,50\n8.125,121.82\n5.23,92.87\n9.995,140.52\n4.586,86.43\n",
    ],
    ids=["doubling", "category", "isolated mean"],
)
def test_coincidental_summary_is_no_question(text):
    assert len(parse_points(text)) == text.count("\n") - 1


@pytest.mark.parametrize("is_workbook", [False, True])
@pytest.mark.parametrize("hours", [[20, 22, 23, 25, 28], [28, 25, 23, 22, 20], [0, 6, 12, 18, 24]])
def test_ordered_times_continue_past_midnight(hours, is_workbook):
    rows = [[dt.time(hour % 24), index**2] for index, hour in enumerate(hours)]
    text = "x,y\n" + "".join(f"{time:%H:%M},{y}\n" for time, y in rows)
    assert [
        x for x, _ in parse_points(build_workbook(Data=[["x", "y"], *rows]) if is_workbook else text)
    ] == hours


def test_typed_times_and_second_files_continue_past_midnight():
    column = parse_column(["20:00", "23:00", "1:00", "4:00"])[1].y_column
    assert [parse_value(text, column) for text in ("19:00", "2:00", "5:00", "26:00")] == [19, 26, 29, 26]
    assert select_inputs(parse_table("v\n2:00\n3:00\n"), (column,)).tolist() == [[26], [27]]


@pytest.mark.parametrize("hours", [[8, 21, 15], [23, 1, 22, 2], [0, 6, 12, 18, 0, 6, 12]])
def test_unordered_or_repeating_times_are_read_as_written(hours):
    assert parse_column([f"{hour}:00:00" for hour in hours])[0] == hours


@pytest.mark.parametrize("suffix", "GA")
def test_repeated_codes_are_a_question(suffix):
    text = "x,y\n" + "".join(f"{3 + index % 3}{suffix},{y}\n" for index, (_, y) in enumerate(POINTS))
    assert [points[0][0] for points in parse_each_choice(text)] == [0, 3]


def test_compact_months_are_a_question():
    choices = parse_each_choice("Month,y\n202211,1\n202212,4\n202301,6\n", ["Month"])
    assert [points[2][0] for points in choices] == [to_epoch_days("2023-01-01"), 202301]


@pytest.mark.parametrize("template", ["${}", "{} kg"])
def test_three_decimals_with_a_unit_are_decimals_in_a_comma_separated_file(template):
    points = [[1, 3.459], [2, 3.489], [3, 3.529], [4, 3.549]]
    text = "x,y\n" + "".join(f"{x},{template.format(y)}\n" for x, y in points)
    assert select_data(read_table(text.encode(), "t"), ["x"], "y").y.tolist() == [y for _, y in points]
