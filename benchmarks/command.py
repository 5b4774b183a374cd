"""Benchmark the `descent-lab` command as a whole process, including start-up time."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import make_city_csv, print_comparison, time_interleaved

CLI_COMMAND = [sys.executable, "-c", "import sys, gd_app.cli; sys.exit(gd_app.cli.main())"]
STATSMODELS_SCRIPT = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
print(sm.OLS(table.y, sm.add_constant(table.x)).fit().params.tolist())
"""
# A child inherits its parent's peak memory, so a small wrapper process starts and measures the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_command(*command: str | os.PathLike[str]) -> str:
    """Run `command` and return its standard output."""
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compare_with_statsmodels(path: Path, row_count: int) -> None:
    """Assert that `fit` and statsmodels agree on the CSV file at `path`, and print both wall times."""
    our_command, peer_command = (
        (*CLI_COMMAND, "fit", path, "--json"),
        (sys.executable, "-c", STATSMODELS_SCRIPT, path),
    )
    result = json.loads(run_command(*our_command))
    np.testing.assert_allclose(
        [result["intercept"], *result["weights"]], json.loads(run_command(*peer_command)), rtol=1e-10
    )
    our_seconds, peer_seconds = time_interleaved(
        lambda: run_command(*our_command), lambda: run_command(*peer_command)
    )
    print_comparison(f"fit, {row_count:,} rows", our_seconds, "pandas + statsmodels", peer_seconds, 2)


def measure_command(path: Path, arguments: str) -> None:
    """Print the wall time and peak memory of `descent-lab` with `arguments` on the file at `path`."""
    command, peak_kilobytes = (*CLI_COMMAND, *arguments.split(), path), []
    (seconds,) = time_interleaved(
        lambda: peak_kilobytes.append(int(run_command(sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command))),
        repeat_count=1,
    )
    print(f"  {arguments}: {seconds:.1f} s, {peak_kilobytes[0] / 1024:,.0f} MB", flush=True)


def benchmark_ten_features(path: Path) -> None:
    """Write 1,000,000 rows of 10 features to `path`, and measure a linear and a logistic fit of them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1_000_000, 10)).round(3), columns=list("abcdefghij"))
    table["y"] = (table @ rng.normal(0, 0.5, 10) > rng.logistic(size=len(table))).astype(int)
    table.to_csv(path, index=False)
    print("1,000,000 rows, 10 inputs. Target: 1,000 MB.")
    for model in ("line", "logistic"):
        measure_command(
            path, f"fit --model {model} --y y " + " ".join(f"--x {name}" for name in "abcdefghij")
        )


def main() -> None:
    for package in ("gd_core", "gd_app"):  # precompile, as pip has done for the peer
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (970, 1_000_000):
            path = Path(directory, "table.csv")
            path.write_bytes(make_city_csv(row_count))
            compare_with_statsmodels(path, row_count)
            for arguments in (
                "fit",
                "fit --rate 0.01 --steps 15000 --starts 80",
                "fit --loss cauchy",
                "fit --loss absolute",
                "fit --model neuron",
                "fit --batch 32",
                "check --rate 0.01 --steps 15000 --w 1.1 --b -3.3",
            ):
                measure_command(path, arguments)
        benchmark_ten_features(path)
