"""Headers found by name, separators, workbook variants, and files that are not tables."""

import io
import zipfile

import openpyxl
import pytest

from gd_app.tables import Column, TableError, decode_text, read_table, select_data, select_inputs
from tests.support.tables import CSV_ROWS, EXPECTED_POINTS, build_workbook, parse_points, parse_table

LEGEND = [["x", "the dose"], ["y", "the response"], ["Rate", 5, 10]]


def encode_rows(rows, separator):
    if separator is None:
        return build_workbook(Notes=[[1, 2], [3, 4]], Data=rows)
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


@pytest.mark.parametrize("separator", [",", ";", "\t", None])
@pytest.mark.parametrize("setting_count", [3, 400])
def test_named_columns_find_their_header(separator, setting_count):
    settings = [[f"Setting {index}", index, 7] for index in range(setting_count)]
    rows = [*LEGEND, *settings, ["X", "Y"], *[["approx.", "raw"]] * 6, *EXPECTED_POINTS]
    data = select_data(read_table(encode_rows(rows, separator), "t", column_names=["x", "y"]), ["x"], "y")
    assert [[*x, y] for x, y in zip(data.x, data.y, strict=True)] == EXPECTED_POINTS


@pytest.mark.parametrize("separator", [",", "\t", None])
@pytest.mark.parametrize("other", [[], ["note"]])
def test_rows_to_predict_may_hold_only_text(separator, other):
    rows = [[city, *other] for city in ("City", "Rome", "New York", "Rome")]
    inputs = read_table(encode_rows(rows, separator), "t", one_column=True, column_names=["City"])
    city = Column("City", "category", categories=("New York", "Rome"))
    assert select_inputs(inputs, (city,)).tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("separator", ";:^")
def test_declared_separator_is_obeyed(separator):
    text = f"sep={separator}\n" + "Size, m|Price, €\n1,5|2,5\n2,5|4,5\n".replace("|", separator)
    assert parse_points(text, ["Size, m"], "Price, €") == [[1.5, 2.5], [2.5, 4.5]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Dose,Response\n", "only a header"),
        (build_workbook(Data=[["Dose", "Response"]]), "only a header"),
        (build_workbook(Data=[]), "is blank"),
        ('[\n {"x": 1, "y": 2},\n {"x": 2, "y": 4}\n]', "is JSON"),
        ('{"x": [1, 2], "y": [2, 4]}', "is JSON"),
        ("[[1, 2],\n [2, 4],\n [3, 7]]", "is JSON"),
        ('<?xml version="1.0"?>\n<rows><row x="1" y="2"/></rows>', "is XML"),
        ("<rows>\n<x>1</x>\n</rows>", "is XML"),
        ("<html><body><table><tr><td>1</td></tr></table>".encode("utf-16"), "HTML"),
        ("<table>\n<tr><td>1</td><td>2</td></tr>\n</table>", "HTML"),
        ("%PDF-1.7\n1 0 obj\n", "PDF"),
        ("a,b\nred,blue\n", 'only text such as "blue"'),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_message_names_what_the_file_is(content, expected):
    with pytest.raises(TableError, match=expected):
        parse_table(content)


@pytest.mark.parametrize("header", ["<X>,<Y>", "[s],[m]", "[Data]\nx,y"])
def test_brackets_in_a_header_are_not_another_format(header):
    assert parse_points(f"{header}\n{CSV_ROWS}") == EXPECTED_POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decode_text(encoding):
    raw = "Größe €\n".encode(encoding)
    assert decode_text(raw, "t") == decode_text(raw, "t", encoding) == "Größe €\n"
    with pytest.raises(TableError, match="t is not text in ascii"):
        decode_text(raw, "t", "ascii")


def replace_in_archive(raw, *replacements):
    """Return the zip file `raw` with each (old, new) pair replaced in its part names and contents."""
    with zipfile.ZipFile(io.BytesIO(raw)) as source, zipfile.ZipFile(output := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            for old, new in replacements:
                name, content = name.replace(old, new), content.replace(old.encode(), new.encode())
            copy.writestr(name, content)
    return output.getvalue()


@pytest.mark.parametrize("notes_index", [0, 1])
def test_far_cell_on_an_unused_sheet_is_ignored(notes_index):
    book = openpyxl.load_workbook(io.BytesIO(build_workbook(Data=EXPECTED_POINTS)))
    notes = book.create_sheet("Notes", notes_index)
    notes["A1"] = notes["XFD1048576"] = "note"
    book.save(output := io.BytesIO())
    assert parse_points(output.getvalue()) == EXPECTED_POINTS
    with pytest.raises(TableError, match=r'Sheet "Notes".*stray cells'):
        read_table(output.getvalue(), "t.xlsx", "Notes")


def test_zeros_are_results_if_no_recalculation_is_requested():
    raw = build_workbook(Data=[["x", "y"], [1, "=A2-1"], [2, 4], [3, 9]])
    raw = replace_in_archive(raw, ("<v />", "<v>0</v>"), ('fullCalcOnLoad="1"', 'fullCalcOnLoad="0"'))
    assert parse_points(raw) == [[1, 0], [2, 4], [3, 9]]


def test_part_names_are_case_insensitive():
    raw = replace_in_archive(build_workbook(Data=EXPECTED_POINTS), ("sheet1.xml", "Sheet1.xml"))
    assert (
        parse_points(raw)
        == parse_points(replace_in_archive(raw, ("/xl/worksheets/Sheet1", "/xl/worksheets/sheet1")))
        == EXPECTED_POINTS
    )
