"""Measure how each feature's CPU time and peak memory grow from a usual size to ten times that size.

Usage: python -m benchmarks.scaling [PATTERN], where PATTERN is a regular expression that selects cases by name.
"""

import ctypes
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

import gd_core
from benchmarks import scaling_tables as tables
from benchmarks.scaling_tables import DECAY_FORMULA
from benchmarks.timing import read_peak_megabytes
from gd_app import cli
from gd_app.datasets import sources
from gd_app.exports import history, script
from gd_app.exports.html.page import build_session_page
from gd_app.formatting import csv_output
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_app.tables import read_table, select_data
from tests.support.browser import ROOT, run_server
from tests.support.streamlit_client import StreamlitClient

SIZE_FACTOR = 10
# Smaller measurements are timer resolution or reused memory, so growth is relative to at least these.
MIN_SECONDS, MIN_MEGABYTES = 0.02, 20.0
NOISE_FACTOR = 1.5  # growth is flagged above this multiple of the job's own growth

type Action = Callable[[], object]


class Case(NamedTuple):
    """A feature to measure. `prepare` maps a size to the action, and is not itself measured."""

    name: str
    unit: str  # what the size counts
    base_size: int
    prepare: Callable[..., Action]
    job_growth: int = SIZE_FACTOR  # of the table's cells, or of the result if that grows faster


def measure_action(action: Action, process_id: int) -> tuple[float, float]:
    """Return the CPU seconds that process `process_id` uses during `action`, and its peak extra memory in MB."""
    ctypes.CDLL(None).malloc_trim(0)  # so that memory which was freed earlier does not hide allocations
    Path(f"/proc/{process_id}/clear_refs").write_text("5")  # resets the peak
    process = psutil.Process(process_id)
    seconds, megabytes = sum(process.cpu_times()[:2]), read_peak_megabytes(process_id)
    action()
    return sum(process.cpu_times()[:2]) - seconds, read_peak_megabytes(process_id) - megabytes


def report_case(case: Case, process_id: int, *arguments: object) -> None:
    """Print the measurements of `case` at both sizes, and their growth. `arguments` follow the size in `prepare`."""
    case.prepare(case.base_size, *arguments)()  # completes the lazy imports
    sizes = case.base_size, SIZE_FACTOR * case.base_size
    (seconds, megabytes), (large_seconds, large_megabytes) = (
        measure_action(case.prepare(size, *arguments), process_id) for size in sizes
    )
    growths = large_seconds / max(seconds, MIN_SECONDS), large_megabytes / max(megabytes, MIN_MEGABYTES)
    print(
        f"{case.name:38} {sizes[0]:>7,} {case.unit:11} {seconds:5.2f} → {large_seconds:5.2f} s {growths[0]:5.1f}×  "
        f"{megabytes:4.0f} → {large_megabytes:4.0f} MB {growths[1]:5.1f}×"
        + ("  SUPERLINEAR" if max(growths) > NOISE_FACTOR * case.job_growth else ""),
        flush=True,
    )


# Python


def prepare_reading(table: pd.DataFrame, suffix: str = ".csv") -> Action:
    """Return an action that reads every column of `table` from a file, with the last as y."""
    content, (*inputs, target) = tables.encode_table(table, suffix), table.columns
    return lambda: select_data(read_table(content, f"table{suffix}"), inputs, target)


def prepare_summary(table: pd.DataFrame, **options: Any) -> Action:
    """Return an action that fits `y` to the inputs of `table`, and computes the errors, intervals and summary."""
    return lambda: gd_core.fit(table.filter(regex=r"^(x|c\d+)$"), table.y, **options).summary()


def prepare_weighted_summary(table: pd.DataFrame, **options: Any) -> Action:
    """Return `prepare_summary` with the column `SD` as sigma."""
    return prepare_summary(table, sigma=table.SD, **options)


def prepare_bounded_summary(input_count: int) -> Action:
    """Return `prepare_summary` for a line whose weights are all bounded below by 0."""
    bounds = {f"w for c{i + 1}": (0, None) for i in range(input_count)}
    return prepare_summary(tables.make_regression_table(2000, input_count), bounds=bounds)


def prepare_peak_summary(parameter_count: int) -> Action:
    """Return `prepare_summary` for a formula with `parameter_count` parameters."""
    table, formula = tables.make_peak_table(parameter_count // 2)
    return prepare_summary(table, formula=formula)


def prepare_inference(row_count: int, compute: Callable[[gd_core.Fit, pd.Series], object]) -> Action:
    """Return an action that calls `compute` with a finished fit of a decay, and its x."""
    table = tables.make_decay_table(row_count)
    return partial(compute, gd_core.fit(table.x, table.y, formula=DECAY_FORMULA), table.x)


def prepare_category_intervals(category_count: int) -> Action:
    """Return an action that computes a prediction interval for each row of a fit with one categorical input."""
    table = tables.make_decay_table(100_000 // category_count, category_count)
    return partial(gd_core.fit(table[["x", "group"]], table.y).interval, table[["x", "group"]])


def prepare_groups(row_count: int, group_count: int, shared: tuple[str, ...] = ()) -> Action:
    """Return an action that fits a decay to each group, with a summary, a derived quantity and an inverse."""
    table = tables.make_decay_table(row_count, group_count)

    def fit_and_report() -> object:
        """Fit the groups, and return each kind of result."""
        fit = gd_core.fit_groups(table.x, table.y, table.group, formula=DECAY_FORMULA, shared=shared)
        return fit.summary(), fit.derive("log(2)/k"), fit.predict_inverse(320)

    return fit_and_report


def prepare_downloads(table: pd.DataFrame, query: str) -> Action:
    """Return an action that builds the app's four downloads for `table`, under the link's `query`."""
    results = SessionResults(
        from_query(query), sources.read_uploaded_source(tables.encode_table(table), "table.csv")
    )
    fit, data = results.fit, results.data
    return lambda: (
        csv_output.to_csv(history.build_history_table(results)),
        csv_output.to_csv(csv_output.build_prediction_table(fit, data.table.body, data.dataset.x, data.y)),
        script.generate_script(fit, data.x, data.y),
        build_session_page(results),
    )


# The command line


def prepare_command(table: pd.DataFrame, *arguments: str) -> Action:
    """Write `table` to table.csv, and return an action that runs `descent-lab` with `arguments` in this process."""
    Path("table.csv").write_bytes(tables.encode_table(table))

    def run_command() -> None:
        """Run the command without output. Fail unless its exit status is 0."""
        with redirect_stdout(StringIO()), redirect_stderr(errors := StringIO()):
            assert cli.main(arguments) == 0, errors.getvalue()

    return run_command


def prepare_fit_command(table: pd.DataFrame, arguments: str) -> Action:
    """Return an action that runs `fit` on `table` with `arguments`, and saves the report."""
    return prepare_command(table, "fit", "table.csv", "--html", "report.html", *arguments.split())


def prepare_check_command(row_count: int, input_count: int, step_count: int = 500) -> Action:
    """Return an action that runs `check` on an answer that no known mistake explains."""
    arguments = f"check table.csv {list_input_options(input_count)} --standardize --rate 0.01 --b 1.2345"
    weights = ",".join(["0.54321"] * input_count)
    table = tables.make_regression_table(row_count, input_count)
    return prepare_command(table, *arguments.split(), "--steps", str(step_count), "--w", weights)


def prepare_lesson_command(command: str, row_count: int, step_count: int) -> Action:
    """Return an action that runs `lesson command` on a lesson with `step_count` steps."""
    pages = ("data", "model", "loss_surface", "descent", "prediction")
    steps = "".join(
        f'[[steps]]\ntitle = "Step"\nquestion = "w?"\nanswer = "w"\ntolerance = "5%"\npage = "{pages[i % 5]}"\n'
        f"settings = {{ rate = {0.5 / (i + 1)}, steps = 200 }}\n"
        for i in range(step_count)
    )
    Path("lesson.toml").write_text(f'version = 1\ntitle = "Lesson"\n[table]\nfile = "table.csv"\n{steps}')
    table = tables.make_regression_table(row_count, 1)[["c1", "y"]]
    return prepare_command(table, "lesson", command, "lesson.toml")


def list_input_options(input_count: int) -> str:
    """Return the options that select the inputs and the target of a regression table."""
    return " ".join(f"--x c{i + 1}" for i in range(input_count)) + " --y y"


# The pages


def prepare_visit(table: pd.DataFrame, query: str, address: str) -> Action:
    """Return an action that uploads `table` to the server at `address`, and opens each page under `query`."""
    content = tables.encode_table(table)

    def visit_pages() -> None:
        """Upload the table in a new session, and open the five pages and the Prediction page's tabs."""
        with StreamlitClient(address) as client:
            client.open("")
            client.upload_file("table.csv", content)
            for page in ("", "model", "loss_surface", "descent", "prediction"):
                client.open(page, f"data=own&{query}")
            for detail in ("quality", "file"):
                client.open("prediction", f"data=own&{query}&detail={detail}")

    return visit_pages


DECAY_OPTIONS = f"--x x --y y --formula {DECAY_FORMULA.replace(' ', '')} --derive t=log(2)/k --inverse 320"
DECAY_QUERY = f"x=1&y=2&formula={DECAY_FORMULA.replace('+', '%2B')}&derive=t=log(2)/k&inverse=320"
SALES_OPTIONS, SALES_QUERY = "--x Date --x Mass --x Shop --y Price --json", "x=1,2,4&y=3"
GRADE_ARGUMENTS = "grade", str(ROOT / "data/food_trucks.csv"), "table.csv", "--output", "graded.csv"

CASES = [
    Case(
        "read: dates, units, categories",
        "rows",
        20_000,
        lambda n: prepare_reading(tables.make_sales_table(n)),
    ),
    Case(
        "read: the same in XLSX", "rows", 3000, lambda n: prepare_reading(tables.make_sales_table(n), ".xlsx")
    ),
    Case(
        "read: categories", "categories", 1000, lambda n: prepare_reading(tables.make_sales_table(20_000, n))
    ),
    Case("read: columns", "columns", 50, lambda n: prepare_reading(tables.make_regression_table(1000, n))),
    Case(
        "python: line with sigma",
        "rows",
        50_000,
        lambda n: prepare_weighted_summary(tables.make_regression_table(n)),
    ),
    Case(
        "python: line with sigma",
        "inputs",
        30,
        lambda n: prepare_weighted_summary(tables.make_regression_table(3000, n)),
        100,
    ),
    Case("python: line with bounds", "inputs", 10, prepare_bounded_summary, 100),
    Case(
        "python: polynomial",
        "degree",
        1,
        lambda n: prepare_summary(tables.make_decay_table(20_000), degree=n),
    ),
    Case(
        "python: curve with sigma",
        "rows",
        20_000,
        lambda n: prepare_weighted_summary(tables.make_decay_table(n), formula=DECAY_FORMULA),
    ),
    Case(
        "python: curve, fixed and at a bound",
        "rows",
        20_000,
        lambda n: prepare_summary(
            tables.make_decay_table(n), formula=DECAY_FORMULA, fixed={"k": 0.2}, bounds={"a": (0, 40)}
        ),
    ),
    Case("python: formula", "parameters", 2, prepare_peak_summary, 100),
    Case(
        "python: profile intervals",
        "rows",
        20_000,
        partial(prepare_inference, compute=lambda fit, _: fit.confidence_intervals),
    ),
    Case(
        "python: derive and inverse",
        "rows",
        20_000,
        partial(prepare_inference, compute=lambda fit, _: (fit.derive("log(2)/k"), fit.predict_inverse(320))),
    ),
    Case(
        "python: band and batch prediction",
        "rows",
        50_000,
        partial(
            prepare_inference,
            compute=lambda fit, x: (fit.confidence_band(x), fit.interval(x), fit.chance_below(x, 320)),
        ),
    ),
    Case("python: batch prediction", "categories", 10, prepare_category_intervals),
    Case("python: groups", "groups", 100, partial(prepare_groups, 12)),
    Case("python: groups, shared", "groups", 100, partial(prepare_groups, 12, shared=("k",))),
    Case("python: groups, shared", "rows each", 300, partial(prepare_groups, group_count=8, shared=("k",))),
    Case("downloads", "rows", 20_000, lambda n: prepare_downloads(tables.make_sales_table(n), SALES_QUERY)),
    Case(
        "downloads",
        "categories",
        10,
        lambda n: prepare_downloads(tables.make_sales_table(5000, n), SALES_QUERY),
        100,
    ),
    Case(
        "command: fit",
        "rows",
        20_000,
        lambda n: prepare_fit_command(tables.make_sales_table(n), SALES_OPTIONS),
    ),
    Case(
        "command: fit",
        "categories",
        10,
        lambda n: prepare_fit_command(tables.make_sales_table(5000, n), SALES_OPTIONS),
        100,
    ),
    Case(
        "command: fit with weights",
        "inputs",
        10,
        lambda n: prepare_fit_command(
            tables.make_regression_table(2000, n), f"{list_input_options(n)} --sample-weight SD"
        ),
        100,
    ),
    Case(
        "command: lab report",
        "rows",
        10_000,
        lambda n: prepare_fit_command(tables.make_decay_table(n), f"{DECAY_OPTIONS} --sigma SD --json"),
    ),
    Case(
        "command: groups",
        "groups",
        50,
        lambda n: prepare_fit_command(
            tables.make_decay_table(12, n), f"{DECAY_OPTIONS} --group group --predict 2010 --json"
        ),
    ),
    Case("command: check", "rows", 10_000, partial(prepare_check_command, input_count=2)),
    Case("command: check", "inputs", 3, partial(prepare_check_command, 500), 100),
    Case("command: check", "steps", 1500, partial(prepare_check_command, 500, 2)),
    Case(
        "command: grade",
        "submissions",
        300,
        lambda n: prepare_command(
            tables.make_submission_table(n), *GRADE_ARGUMENTS, "--rate", "0.01", "--steps", "1500"
        ),
    ),
    Case("command: lesson check", "steps", 10, partial(prepare_lesson_command, "check", 500)),
    Case("command: lesson export", "steps", 2, partial(prepare_lesson_command, "export", 500)),
    Case("command: lesson export", "rows", 10_000, partial(prepare_lesson_command, "export", step_count=5)),
]
PAGE_CASES = [
    Case(
        "pages: dates, units, categories",
        "rows",
        10_000,
        lambda n, address: prepare_visit(tables.make_sales_table(n), SALES_QUERY, address),
    ),
    Case(
        "pages: categories",
        "categories",
        10,
        lambda n, address: prepare_visit(tables.make_sales_table(5000, n), SALES_QUERY, address),
        100,
    ),
    Case(
        "pages: lab report",
        "rows",
        10_000,
        lambda n, address: prepare_visit(tables.make_decay_table(n), f"{DECAY_QUERY}&sigma=3", address),
    ),
    Case(
        "pages: groups",
        "groups",
        50,
        lambda n, address: prepare_visit(
            tables.make_decay_table(12, n), f"{DECAY_QUERY}&group=4&shared=k", address
        ),
    ),
]


def select_cases(cases: list[Case], pattern: str) -> list[Case]:
    """Return the `cases` whose name and unit, as in "command: check, rows", contain a match of `pattern`."""
    return [case for case in cases if re.search(pattern, f"{case.name}, {case.unit}")]


def report_local_case(case: Case) -> None:
    """Measure `case` in this process, with a temporary working directory."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        report_case(case, os.getpid())


def main(pattern: str = "") -> None:
    """Measure the cases that match `pattern`. Each has a process of its own, except that pages share a server."""
    print(f"CPU time and peak extra memory, at the stated size and at {SIZE_FACTOR} times that size:")
    for case in select_cases(CASES, pattern):
        process = multiprocessing.get_context("fork").Process(target=report_local_case, args=(case,))
        process.start()
        process.join()
        assert process.exitcode == 0, case.name
    if page_cases := select_cases(PAGE_CASES, pattern):
        with run_server() as (address, server):
            for case in page_cases:
                report_case(case, server.pid, address)


if __name__ == "__main__":
    main(*sys.argv[1:])
