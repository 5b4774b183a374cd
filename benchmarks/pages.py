"""Measure server time and response size for every page, tab and download, on datasets of several sizes."""

import time
from functools import partial

import numpy as np
import pandas as pd
import psutil

from benchmarks.timing import make_city_csv, read_peak_megabytes, time_interleaved
from gd_app.datasets import sources
from gd_app.datasets.bundled import SOURCES
from gd_app.exports import history, script
from gd_app.exports.html.page import build_session_page
from gd_app.formatting import csv_output
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from tests.support.browser import run_server
from tests.support.streamlit_client import StreamlitClient

ROUTES = [
    "", "model", "loss_surface", "loss_surface?basins=1", "descent", "descent?view=step", "descent?view=rate",
    "descent?view=standardize", "descent?view=check&first-loss=3.21", "descent?view=download",
    "descent?" + "&".join(f"pin=optimizer:{name}" for name in ("momentum", "rmsprop", "adam", "newton")),
    "prediction", "prediction?detail=quality", "prediction?detail=file",
]  # fmt: skip


def make_wide_csv(row_count: int, feature_count: int) -> bytes:
    """Return a CSV file of correlated features of very different scales, with the target last."""
    rng = np.random.default_rng(5)
    x = rng.normal(size=(row_count, feature_count)).cumsum(axis=1) * rng.lognormal(0, 3, feature_count)
    y = x / x.std(axis=0) @ rng.normal(size=feature_count) + rng.normal(size=row_count)
    return (
        pd.DataFrame(np.column_stack([x, y]))
        .add_prefix("c")
        .to_csv(index=False, float_format="%.6g")
        .encode()
    )


def time_pages_and_downloads(address: str, csv_bytes: bytes | None, query: str) -> dict[str, str]:
    """Return the formatted milliseconds of the upload, each route and each download, keyed by label.

    If `csv_bytes` is None, the bundled food-truck dataset is used.
    """
    with StreamlitClient(address) as client:
        client.open("")
        timings = {"upload": f"{client.upload_file('table.csv', csv_bytes) * 1e3:,.0f}" if csv_bytes else ""}
        for route in ROUTES:
            page, _, route_query = route.partition("?")
            seconds = client.open(page, f"data={'own' if csv_bytes else 'food-trucks'}&{query}&{route_query}")
            timings[route[:28] or "data"] = (
                f"{seconds * 1e3:,.0f} ({client.received_byte_count / 1e3:,.0f} kB)"
            )
    results = SessionResults(
        from_query(query),
        sources.read_uploaded_source(csv_bytes, "table.csv") if csv_bytes else SOURCES["food-trucks"],
    )
    fit = results.fit
    downloads = {
        "history.csv": lambda: csv_output.to_csv(history.build_history_table(results)),
        "predictions.csv": lambda: csv_output.to_csv(
            csv_output.build_prediction_table(
                fit, results.data.table.body, results.data.dataset.x, results.data.y
            )
        ),
        "descent.html": lambda: build_session_page(results),
        "script.py": partial(script.generate_script, fit, results.data.x, results.data.y),
    }
    return timings | {
        name: f"{time_interleaved(make, repeat_count=1)[0] * 1e3:,.0f}" for name, make in downloads.items()
    }


def main() -> None:
    large_csv, x_columns = make_city_csv(1_000_000, 3), ",".join(map(str, range(1, 21)))
    cases = {
        "bundled": (None, ""),
        "970 rows, 64 starts, 15,000 steps": (make_city_csv(970, 2), "starts=64&steps=15000&rate=0.01"),
        "970 rows, Cauchy": (make_city_csv(970, 2), "loss=cauchy"),
        "20,000 × 20": (make_wide_csv(20_000, 20), f"x={x_columns}&y=21"),
        "1M rows": (large_csv, ""),
        "1M rows, Huber": (large_csv, "loss=huber"),
    }
    start = time.perf_counter()
    with run_server() as (address, process):
        with StreamlitClient(address) as client:
            client.open("loss_surface")
        memory = psutil.Process(process.pid).memory_info
        print(
            f"Cold start to the first surface sent: {time.perf_counter() - start:.1f} s, {memory().rss / 1e6:,.0f} MB"
        )
        print("Milliseconds on the server (and what it sends):")
        print(
            pd.DataFrame(
                {name: time_pages_and_downloads(address, *case) for name, case in cases.items()}
            ).to_string()
        )
        print(f"Peak memory: {read_peak_megabytes(process.pid):,.0f} MB")
