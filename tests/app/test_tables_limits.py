"""Files over a limit are rejected before the costly stages, and large files parse in bounded memory."""

import subprocess
import sys
import zipfile

import openpyxl
import pytest

from gd_app.tables.errors import MAX_COLUMNS, MAX_MEGABYTES, MAX_ROWS, MAX_UNPACKED_MEGABYTES
from tests.support.data import ROOT
from tests.support.waiting import TIMEOUT_SECONDS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux"),
]

# Each text file here has more cells than this, so a reader that calls a function for each cell fails.
MAX_CALL_COUNT = 500_000

READER_SCRIPT = """
import cProfile, resource, sys, unittest.mock
from gd_app.tables import TableError, read_table, select_data
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for target in sys.argv[2:]:
    unittest.mock.patch(target, side_effect=AssertionError(f"{target} was called")).start()
with cProfile.Profile() as profile:
    try:
        print(len(select_data(read_table(open(sys.argv[1], "rb").read(), "big"), ["1"], "2").y))
    except TableError as error:
        print(error)
print(sum(entry.callcount for entry in profile.getstats()))
"""


def read_with_memory_limit(path, *forbidden_functions):
    """Parse and delete `path` under a 1 GiB limit, and fail if that calls one of `forbidden_functions`.

    Return the row count or the error text, and the number of function calls.
    """
    command = [sys.executable, "-c", READER_SCRIPT, path, *forbidden_functions]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=TIMEOUT_SECONDS)
    path.unlink()
    assert process.returncode == 0, process.stderr
    outcome, call_count = process.stdout.splitlines()
    return outcome, int(call_count)


@pytest.mark.parametrize(
    ("piece", "times", "message"),
    [
        (b"1", MAX_MEGABYTES * 2**20 + 1, "100 MB"),
        (b"1,2\n", 10 * MAX_ROWS, "2,000,000 rows"),
        (b"1," * MAX_COLUMNS + b"1\n", 500, "1,000 columns"),
        (b"1,", 20_000_000, "1,000 columns"),
    ],
    ids=["size", "rows", "columns", "one long line"],
)
def test_text_file_over_limit_is_rejected_before_cells_are_split(tmp_path, piece, times, message):
    (path := tmp_path / "big.csv").write_bytes(piece * times)
    outcome, call_count = read_with_memory_limit(path, "gd_app.tables.delimited._split_cells")
    assert message in outcome
    assert call_count < MAX_CALL_COUNT


def test_text_file_one_row_over_limit_is_rejected_before_cells_are_parsed(tmp_path):
    (path := tmp_path / "big.csv").write_bytes(b"1,2\r\n" * (MAX_ROWS + 1))
    outcome, call_count = read_with_memory_limit(path, "gd_app.tables.text_table.TextTable")
    assert "2,000,000 rows" in outcome
    assert call_count < MAX_CALL_COUNT


@pytest.mark.parametrize("cell", ["XFD1048576", "ZZ1000000"])
def test_workbook_with_distant_cell_is_rejected_before_cells_are_converted(tmp_path, cell):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = 1
    book.save(path := tmp_path / "far.xlsx")
    outcome, call_count = read_with_memory_limit(path, "gd_app.tables.workbook.format_cell")
    assert "stray cells" in outcome
    assert call_count < MAX_CALL_COUNT


def test_workbook_over_uncompressed_size_limit_is_rejected_before_decompression(tmp_path):
    path = tmp_path / "packed.xlsx"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(MAX_UNPACKED_MEGABYTES + 1):
            sheet.write(b" " * 2**20)
    outcome, call_count = read_with_memory_limit(path, "zipfile.ZipFile.open")
    assert "MB uncompressed" in outcome
    assert call_count < MAX_CALL_COUNT


def test_million_rows_with_invalid_cells_parse_within_memory_limit(tmp_path):
    block = "25/03/2021;1.234,50 €\n" * 999 + "26/03/2021;oops\n"
    (path := tmp_path / "big.csv").write_text(f"Title\nday;price\n{block * 1000}Source: a survey\n", "utf-8")
    assert read_with_memory_limit(path)[0] == "999000"


@pytest.mark.parametrize("options", ["--steps 1000000 --starts 10000", "--steps 100000 --loss huber"])
def test_fit_over_work_limit_is_rejected_before_the_first_step(tmp_path, options):
    program = """
import resource, sys, unittest.mock
from gd_app.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
unittest.mock.patch("gd_core.solver.driver.take_steps", side_effect=AssertionError("a step was taken")).start()
sys.exit(main(sys.argv[1:]))
"""
    (tmp_path / "t.csv").write_text("".join(f"{i},{i % 9}\n" for i in range(100_000)))
    command = [sys.executable, "-c", program, "fit", tmp_path / "t.csv", *options.split()]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 2 and "exceeds the limit" in process.stderr
