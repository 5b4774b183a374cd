"""Measure the CPU time of `check` on 200,000 rows and 1,500 steps, and of `grade` on 300 submissions."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gd_core
from tests.support.data import ROOT, load_xy
from tests.support.learner_loops import LOOPS

ROW_COUNT = 200_000
SUBMISSION_COUNT = 300


def make_submissions(x: np.ndarray, y: np.ndarray, rate: float, steps: int) -> list[dict[str, str]]:
    """Return a made-up class: the results of the one-input learner loops at 2 to 9 decimals, and 10% random values."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        ends = [
            list(loop.run(x, y, rate, steps))[-1] for loop in LOOPS.values() if loop.dataset_kind == "one"
        ]
    submissions = []
    for index in range(SUBMISSION_COUNT):
        w, b = ends[rng.integers(len(ends))] if index % 10 else rng.normal(0, 3, 2)
        decimals = rng.integers(2, 10)
        submissions.append({"w": f"{float(w):.{decimals}f}", "b": f"{float(b):.{decimals}f}"})
    return submissions


def measure_command(*arguments: object) -> float:
    """Return the least CPU seconds of three runs of `descent-lab` with `arguments`."""
    program, durations = "import sys; from gd_app.cli import main; sys.exit(main())", []
    for _ in range(3):
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True, capture_output=True)
        durations.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
    return min(durations)


def measure_grading() -> None:
    """Print the CPU time of grading a class on the food trucks, relative to checking one wrong answer."""
    data_path = ROOT / "data" / "food_trucks.csv"
    x, y = load_xy(data_path, skiprows=1)
    submissions = make_submissions(x.ravel(), y, 0.01, 1500)
    with tempfile.TemporaryDirectory() as directory:
        path, settings = Path(directory) / "class.csv", ("--rate", 0.01, "--steps", 1500)
        path.write_text(
            "id,w,b\n" + "".join(f"{i},{row['w']},{row['b']}\n" for i, row in enumerate(submissions))
        )
        check_seconds = measure_command("check", data_path, *settings, "--w", "1.500000", "--b", "0.300000")
        grade_seconds = measure_command(
            "grade", data_path, path, *settings, "--output", path.with_name("out.csv")
        )
    durations = {"command": (check_seconds, grade_seconds)}
    gd_core.check(x, y, rate=0.01, steps=1, w=1, b=1)  # completes the lazy imports
    start = time.process_time()
    gd_core.check(x, y, rate=0.01, steps=1500, w="1.500000", b="0.300000")
    middle = time.process_time()
    gd_core.grade(x, y, submissions, rate=0.01, steps=1500)
    durations["in Python"] = (middle - start, time.process_time() - middle)
    for name, (check_seconds, grade_seconds) in durations.items():
        ratio = grade_seconds / check_seconds
        print(
            f"grade {name:10} {grade_seconds:.2f} s of CPU, {ratio:.1f} × one check of {check_seconds:.2f} s"
        )


def main() -> None:
    measure_grading()
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, ROW_COUNT)
    continuous_y = 2 * x + 1 + rng.standard_t(3, ROW_COUNT)
    binary_y = (rng.random(ROW_COUNT) < 1 / (1 + np.exp(2 - x / 2))).astype(float)
    for loss in ("half-mse", "huber", "absolute", "cauchy", "log"):
        y = binary_y if loss == "log" else continuous_y
        correct_path, half_rate_path = (
            gd_core.fit(x, y, loss=loss, rate=rate, steps=1500, start=(0, 0)).best.path
            for rate in (0.01, 0.005)
        )
        cases = {
            "right": {"w": correct_path[-1, 0], "b": correct_path[-1, 1]},
            "known mistake": {"w": half_rate_path[-1, 0], "b": half_rate_path[-1, 1]},
            "unknown": {"w": "1.500000", "b": "0.300000"},
            "history": {"history": half_rate_path[:8]},
        }
        for name, answer in cases.items():
            start = time.process_time()
            diagnosis = gd_core.check(x, y, loss=loss, rate=0.01, steps=1500, **answer)
            seconds = time.process_time() - start
            print(
                f"{loss:9} {name:14} {seconds:.2f} s of CPU  {[cause.label for cause in diagnosis.causes]}",
                flush=True,
            )
