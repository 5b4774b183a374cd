"""Property tests: random tables written in common formats are parsed back to the same values."""

import csv
import datetime as dt
import io
from contextlib import suppress
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gd_app.tables import ReadOptions, TableError, read_table, select_data

finite_floats = st.floats(-1e300, 1e300).filter(lambda value: not -1e6 < value < -99)
# Values such as -999.99 are missing-value codes, and so may be an extreme value that repeats.
currency_amounts = (
    st.integers(-(10**9), 10**9).map(lambda n: (10 * n + 1) / 100).filter(lambda x: str(x).strip("-9."))
)


@pytest.mark.slow
@settings(max_examples=120)
@given(
    rows=st.lists(
        st.tuples(currency_amounts, currency_amounts),
        min_size=3,
        max_size=12,
        unique_by=(itemgetter(0), itemgetter(1)),
    ),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ",")]),
    dress=st.sampled_from(["{}", "${}", "{} €", "{}%"]),
    header=st.sampled_from([[], [["Größe", "Année"]], [["a", "b"], ["(m)", "(s)"]]]),
    above=st.sampled_from([[], [["A title"], []], [["# comment"]]]),
    below=st.sampled_from([[], [[], ["Source: a survey"]], [["Total", "0"]]]),
    gap=st.sampled_from([[], ["", ""], ["NA", "0"], ["0", "?"]]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_table_round_trips_in_any_format(
    rows, separator, marks, dress, header, above, below, gap, line_end, encoding, quoting
):
    mark_translation = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [[dress.format(f"{value:,.2f}".translate(mark_translation)) for value in row] for row in rows]
    writer = csv.writer(file := io.StringIO(), delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([*above, *header, cells[0], gap, *cells[1:], *below])
    data = select_data(read_table(file.getvalue().encode(encoding), "t.csv"))
    assert list(zip(data.x[:, 0], data.y, strict=True)) == rows
    assert data.y_column.name == (header[0][1] if header else "Column 2")


@given(st.lists(finite_floats, min_size=2, max_size=20), st.sampled_from(".,"), st.sampled_from(";\t "))
def test_numbers_are_correctly_rounded(values, mark, separator):
    text = "x y\n" + "".join(f"0.5 {value:.17e}\n" for value in values)
    table = read_table(text.replace(".", mark).replace(" ", separator).encode(), "t.txt")
    assert select_data(table).y.tolist() == values


@given(
    st.lists(st.dates(dt.date(1950, 1, 1), dt.date(2049, 12, 31)), min_size=2, max_size=9),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]),
)
def test_dates_round_trip(dates, form):
    text = "day;y\n" + "".join(f"{date:{form}};1\n" for date in dates)
    read_options = ReadOptions(dates="month-first" if form.startswith("%m") else "day-first")
    data = select_data(read_table(text.encode(), "t.csv"), options=read_options)
    assert data.x[:, 0].tolist() == [(date - dt.date(1970, 1, 1)).days for date in dates]


TEXT_FRAGMENTS = [
    *',,,;\t "\n\n\n\r#-.%(\0é',
    "1",
    "2.5",
    "2020",
    "1,234",
    "x",
    "NA",
    "Total",
    "3/4/20",
    "\n1,2\n",
    "1e308",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=30).map("".join))
def test_arbitrary_text_gives_finite_values_or_table_error(text):
    with suppress(TableError):
        data = select_data(read_table(text.encode(), "t.csv"))
        assert np.isfinite(data.x).all() and np.isfinite(data.y).all()
