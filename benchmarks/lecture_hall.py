"""Load test: 150 sessions on one server, which follow one three-step lesson on the instructor's table."""

import os
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from benchmarks.classroom import SessionMetrics, fetch_previews, print_session_metrics
from benchmarks.timing import make_city_csv, read_peak_megabytes
from gd_app.lessons.reader import read_lesson
from gd_app.lessons.scaffold import generate_example
from gd_app.lessons.schema import Lesson
from tests.support.browser import run_server
from tests.support.lessons import SERVE_COMMAND
from tests.support.streamlit_client import StreamlitClient

SESSION_COUNT = int(os.environ.get("HALL_SESSIONS", 150))
# All sessions take each action within this time of each other, as when the instructor calls for it.
ACTION_INTERVAL_SECONDS = float(os.environ.get("HALL_INTERVAL_SECONDS", 10))
ROW_COUNT = 500
# The lesson runs once with each. Squared error has fast paths, and Huber stands for the losses that have none.
LOSS_NAMES = os.environ.get("HALL_LOSSES", "half-mse,huber").split(",")


def list_actions(client: StreamlitClient, lesson: Lesson, rng: random.Random) -> list[Callable[[], float]]:
    """Return one student's actions, each of which returns its response time in seconds.

    For each step they open it, reveal the answer and, if it has a player, try two learning rates of their own.
    """

    def release_slider() -> float:
        return client.release_slider(rng.randrange(len(client.player_spec["sliders"][0]["values"])))

    actions: list[Callable[[], float]] = []
    for step in lesson.steps.values():
        actions += [partial(client.open, step.page, step.query), partial(client.press, "Show me")]
        actions += [release_slider] * 2 if step.page != "prediction" else []
    return actions


def simulate_student(
    client: StreamlitClient, lesson: Lesson, session_index: int, start_time: float
) -> SessionMetrics:
    """Take every action of `lesson` on the schedule of `session_index`, and return the session's metrics."""
    metrics = SessionMetrics()
    for action_index, action in enumerate(list_actions(client, lesson, random.Random(session_index))):
        deadline = start_time + (action_index + session_index / SESSION_COUNT) * ACTION_INTERVAL_SECONDS
        if client.player_spec:
            metrics.preview_hits.append(fetch_previews(client, deadline))
        time.sleep(max(0, deadline - time.monotonic()))
        metrics.latencies.append(action())
    return metrics


def run_load_test(loss_name: str) -> None:
    """Serve the example lesson under the loss `loss_name` to all sessions, and print the measurements."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (directory / "cities.csv").write_bytes(make_city_csv(ROW_COUNT))
        lesson_text = generate_example(directory, "cities.csv", None, None).text
        lesson_text = lesson_text.replace("settings = { ", f'settings = {{ loss = "{loss_name}", ')
        (directory / "lesson.toml").write_text(lesson_text, "utf-8")
        lesson = read_lesson(directory / "lesson.toml")
        address, process = stack.enter_context(run_server((*SERVE_COMMAND, str(directory / "lesson.toml"))))
        server = psutil.Process(process.pid)
        for action in list_actions(stack.enter_context(StreamlitClient(address)), lesson, random.Random(-1)):
            action()  # the instructor's rehearsal, which imports every page's modules
        initial_cpu_seconds, initial_bytes = sum(server.cpu_times()[:2]), server.memory_info().rss
        clients = [stack.enter_context(StreamlitClient(address)) for _ in range(SESSION_COUNT)]
        start_time = time.monotonic()
        with ThreadPoolExecutor(SESSION_COUNT) as pool:
            simulate = partial(simulate_student, lesson=lesson, start_time=start_time)
            sessions = list(pool.map(lambda i: simulate(clients[i], session_index=i), range(SESSION_COUNT)))
        cpu_seconds = sum(server.cpu_times()[:2]) - initial_cpu_seconds
        core_fraction = cpu_seconds / (time.monotonic() - start_time)
        added_megabytes = (server.memory_info().rss - initial_bytes) / 1e6
        peak_megabytes = read_peak_megabytes(process.pid)
    print_session_metrics(sessions)
    answer_count = sum(len(metrics.latencies) for metrics in sessions)
    print(
        f"Server CPU time: {1e3 * cpu_seconds / answer_count:.0f} ms an answer, previews included, "
        f"which is {core_fraction:.2f} of a core."
    )
    print(
        f"Memory: {initial_bytes / 1e6:,.0f} MB, and {added_megabytes / SESSION_COUNT:.1f} MB for each of "
        f"{SESSION_COUNT} visitors. Peak {peak_megabytes:,.0f} MB (target 1,000)."
    )


def main() -> None:
    for loss_name in LOSS_NAMES:
        print(f"Loss {loss_name}:", flush=True)
        run_load_test(loss_name)
