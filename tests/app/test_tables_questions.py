"""The reader asks where two readings are plausible, and seldom asks about a clean table."""

import json

import numpy as np
import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.tables import AmbiguousInputError, ReadOptions, read_table, select_data
from tests.files.save_pivot_and_filter import FILTER_LIMIT, SALES
from tests.support.data import ROOT
from tests.support.tables import format_rows, parse_column, parse_points, parse_table

FILES = ROOT / "tests" / "files"


@pytest.fixture
def run_fit(capsys):
    """Return a function that runs `fit` on a case file, and returns the report or the error message."""

    def run_command(arguments):
        name, *options = arguments.split()
        status = main(["fit", str(FILES / "cases" / name), "--json", *options])
        out, err = capsys.readouterr()
        assert status in (0, 2)
        return json.loads(out) if status == 0 else err

    return run_command


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pivot.xlsx", "lines 2, 7, 12 may be an aggregate"),
        ("german_paste.txt", "--decimal point or --decimal comma"),
        ("filtered.xlsx", "line 5. Use --hidden-rows drop or --hidden-rows keep"),
        ("minsec.csv", "--type 1=h:mm or --type 1=m:ss"),
        ("minsec.csv --type Tim=m:ss", 'no column "Tim"'),
    ],
)
def test_command_names_the_option_that_settles_a_case(run_fit, arguments, expected):
    assert expected in run_fit(arguments)


@pytest.mark.parametrize(
    ("arguments", "row_count", "slope"),
    [
        ("pivot.xlsx --totals drop", 12, 1.959855),
        ("german_paste.txt --decimal comma", 6, 3.136856),
        ("filtered.xlsx --hidden-rows drop", 5, 1.995349),
        ("filtered.xlsx --hidden-rows keep", 6, 13.194286),
        ("filtered.xlsx --keep-line 5", 6, 13.194286),
        ("error_cell.ods", 4, 2.5),
        ("night.xlsx", 7, -0.5),
        ("minsec.csv --type Time=m:ss", 4, 0.00205),
        ("four_header_rows.csv --x When --y Temp", 4, -15.36),
        ("reader_title.txt --x Time --y A1", 4, 0.009),
        ("reader_padded.txt --x Time --y A1", 4, 0.009),
        ("settings.txt --x T --y I", 4, -0.164),
        ("series.csv", 4, 2.67),
        ("months.csv", 4, np.polyfit([0, 31, 59, 90], [100.2, 100.9, 101.3, 102.1], 1)[0]),
    ],
)
def test_case_gives_its_slope(run_fit, arguments, row_count, slope):
    report = run_fit(arguments)
    assert (report["rows_used"], *report["weights"]) == approx((row_count, slope), rel=1e-5)


def test_row_with_a_mean_and_a_sum_is_dropped(run_fit):
    report = run_fit("mean_and_sum.csv")
    assert (report["rows_used"], report["intercept"]) == approx((9, 887.447), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "x", "y", "row_count", "categories"),
    [
        ("drive.csv", ["Drive", "Mass"], "Fuel", 12, ("2WD", "4WD", "AWD")),
        ("ordinals.csv", ["Class"], "Fare", 6, ("1st", "2nd", "3rd")),
        ("quoted.csv", ["Item"], "Cost", 6, ('pipe, "A"', 'pipe,"A"', "rod")),
    ],
)
def test_case_gives_its_categories(name, x, y, row_count, categories):
    data = select_data(parse_table((FILES / "cases" / name).read_bytes()), x, y)
    assert (len(data.y), data.x_columns[0].categories) == (row_count, categories)


def test_metadata_lines_are_not_a_header():
    assert list(parse_table((FILES / "cases" / "series.csv").read_bytes()).positions) == [
        "Column 1",
        "Column 2",
    ]


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_libreoffice_pivot_table_gives_its_source_rows(extension):
    data = select_data(read_table((FILES / "libreoffice" / f"pivot.{extension}").read_bytes(), "pivot"))
    assert list(zip(data.x[:, 0], data.y, strict=True)) == [row[2:] for row in SALES]


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_libreoffice_filter_is_a_question_and_its_error_cell_is_missing(extension):
    saved = read_table((FILES / "libreoffice" / f"filtered.{extension}").read_bytes(), "filtered")
    with pytest.raises(AmbiguousInputError, match="line 6"):
        select_data(saved)
    sales = [row[3] for row in SALES]
    assert select_data(saved, options=ReadOptions(hidden_rows="keep")).y.tolist() == sales
    visible = select_data(saved, options=ReadOptions(hidden_rows="drop"))
    assert visible.y.tolist() == [value for value in sales if value < FILTER_LIMIT]


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("cells", [("850", "1.250", "2.100"), ("5.162€", "6.383€", "4.410€")])
def test_point_that_may_group_thousands_is_a_question(cells, separator):
    text = "".join(f"{x}{separator}{y}\n" for x, y in zip("x147", ("y", *cells), strict=True))
    with pytest.raises(AmbiguousInputError, match="decimal mark"):
        parse_points(text)
    assert parse_points(text, decimal="comma")[1][1] == int(cells[1].strip("€").replace(".", ""))


def test_grouping_in_another_column_is_a_question():
    with pytest.raises(AmbiguousInputError):
        parse_points("n\tAds\tSales\n1\t850\t5.162\n2\t1.250\t6.383\n", ["n"], "Sales")


@pytest.mark.parametrize("cells", [["0.125", "1.250", "2.375"], ["0", "1.250"], ["850", "1.250", "2.5"]])
def test_ordinary_measurements_are_no_question(cells):
    assert parse_column(cells)[0] == list(map(float, cells))


def test_repeated_word_among_few_numbers_is_a_question():
    text = "Beds,Rent\n1,900\nStudio,700\n2,1250\n1,940\nStudio,720\n2,1310\n"
    with pytest.raises(AmbiguousInputError, match='"Studio" in 2 rows') as caught:
        parse_points(text)
    assert [len(parse_points(text, type=(value,))) for _, value, _ in caught.value.choices] == [6, 4]


def build_pivot(random, group_sizes, functions, is_above):
    """Return the detail rows, and the same rows with an unlabeled summary for each group."""
    groups, rows = [], []
    for size in group_sizes:
        x = random.integers(100, 5000, size)
        groups.append(np.column_stack([x, 2 * x + random.integers(7000, 9000, size)]))
        summary = [
            round(function(values), 2) for function, values in zip(functions, groups[-1].T, strict=True)
        ]
        rows += [summary, *groups[-1]] if is_above else [*groups[-1], summary]
    return np.vstack(groups).tolist(), rows


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("functions", [(np.sum, np.sum), (np.mean, np.mean), (np.mean, np.sum)])
@pytest.mark.parametrize("group_sizes", [(4, 1, 2, 6), (30, 45), (5,) * 220])
def test_unlabeled_subtotals_are_found_by_arithmetic(group_sizes, functions, is_above):
    expected, rows = build_pivot(np.random.default_rng(0), group_sizes, functions, is_above)
    assert parse_points(format_rows(rows), totals="drop") == expected


@pytest.mark.parametrize("is_above", [False, True])
def test_sums_of_long_blocks_and_of_subtotals_are_found(is_above):
    expected, rows = build_pivot(np.random.default_rng(1), (700, 300, 150), (np.sum, np.sum), is_above)
    assert parse_points(format_rows([np.sum(expected, axis=0), *rows]), totals="drop") == expected


def generate_clean_table(random):
    """Return the text and the values of a table with a header, one number format per column and no summary."""
    size = random.choice([4, 6, 10, 20, 50, 150])
    x = [
        np.arange(1.0, size + 1) * random.choice([0.125, 1, 10, 250]),
        random.uniform(0, 10 ** random.integers(1, 5), size),
        random.integers(1, 6, size),
        random.lognormal(1, 1.5, size),
        random.normal(0, 3, size),
        20 + np.cumsum(random.normal(size=size)),
    ][random.integers(6)]
    noise = random.normal(size=size)
    y = [2 * x, 2 * x + 1, 1.7 * x + noise, 3 * x + 20 + 5 * noise, x * np.exp(noise / 3), noise > 0][
        random.integers(6)
    ]
    columns = [
        [f"{value:.{decimals}f}" for value in one]
        for one, decimals in zip((x, y), random.integers(0, 5, 2), strict=True)
    ]
    values = np.array(columns, float).T.tolist()
    if random.random() < 0.3:  # as a spreadsheet's General format writes them
        columns = [[f"{float(cell):.12g}" for cell in cells] for cells in columns]
    rows = [("x", "y"), *zip(*columns, strict=True)]
    if random.random() < 0.3:
        rows = [(f"Sample {index}" if index else "Name", *row) for index, row in enumerate(rows)]
    separator = random.choice([",", ",", "\t", ";"])
    text = "\n".join(map(separator.join, rows))
    return text.replace(".", ",") if separator == ";" else text, values


def count_questions(seed, table_count):
    """Return how many clean tables raise a question. The others must be read exactly."""
    random, question_count = np.random.default_rng(seed), 0
    for _ in range(table_count):
        text, expected = generate_clean_table(random)
        try:
            assert parse_points(text) == expected, text
        except AmbiguousInputError:
            question_count += 1
    return question_count


@pytest.mark.slow
def test_under_two_percent_of_clean_tables_raise_a_question():
    assert count_questions(seed=0, table_count=300) < 0.02 * 300
