"""Load test: 30 sessions on one server, each sending an action every 3 seconds for 20 minutes."""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import psutil

from benchmarks.timing import make_city_csv, read_peak_megabytes
from tests.support.browser import run_server
from tests.support.streamlit_client import StreamlitClient

SESSION_COUNT, ACTION_INTERVAL_SECONDS = 30, 3
DURATION_SECONDS = int(os.environ.get("CLASS_SECONDS", 1200))
PREVIEW_DELAY_SECONDS = 0.25  # the browser's idle time before it requests a preview
PAGES = ("", "model", "loss_surface", "loss_surface", "descent", "descent", "prediction")
DATASET_QUERIES = (
    "data=food-trucks",
    "data=co2-tax&loss=mse",
    "data=two-towns&loss=cauchy&loss-scale=1.2",
    "data=sunspots&model=wave&starts=16",
    "data=will-it-pay&x=1&y=3",
    "data=lunch-rush&formula=a*exp(-((x - m)/s)^2) %2B c",
)


@dataclass
class SessionMetrics:
    """Response times in seconds, and preview availability, of one simulated session."""

    latencies: list[float] = field(default_factory=list)
    preview_hits: list[bool] = field(default_factory=list)  # per action: was the preview loaded?


def send_random_action(client: StreamlitClient, rng: random.Random) -> float:
    """Send one random user action, and return the response time in seconds.

    Each session has its own `rng`, so requests seldom hit the cross-session cache.
    """
    action = rng.random()
    if action < 0.25:
        return client.open(rng.choice(PAGES))
    if action < 0.5:
        return client.press("New random starts")
    if action < 0.625 and client.player_spec:
        return client.release_slider(rng.randrange(len(client.player_spec["sliders"][0]["values"])))
    if action < 0.75:
        return client.type("Learning rate", rng.choice(["", f"{10 ** rng.uniform(-3, -1):.2g}"]))
    return client.type("Steps", rng.choice(["", str(rng.randint(10, 3000))]))


def fetch_previews(client: StreamlitClient, deadline: float) -> bool:
    """Fetch stale slider previews until `deadline`, as a browser with a mouse does between actions.

    Return whether the first slider's preview is current. `deadline` is in `time.monotonic` seconds.
    """
    time.sleep(PREVIEW_DELAY_SECONDS)
    versions = client.player_spec["previewKeys"]
    for name, version in versions.items():
        if client.previews.get(name) != version and not client.fetch(name, deadline - time.monotonic()):
            break
    name = client.player_spec["sliders"][0]["sweep"]
    return client.previews.get(name) == versions[name]


def simulate_session(address: str, session_index: int, start_time: float) -> SessionMetrics:
    """Run one session for the whole load test, and return its metrics.

    Every third session uploads 5,000 rows with a unique column name, which no other session may receive.
    """
    rng, private_names, metrics = (
        random.Random(session_index),
        {f"secret{session_index}"} if session_index % 3 == 0 else set(),
        SessionMetrics(),
    )
    time.sleep(session_index * ACTION_INTERVAL_SECONDS / SESSION_COUNT)
    with StreamlitClient(address) as client:
        metrics.latencies.append(client.open("", rng.choice(DATASET_QUERIES)))
        for name in private_names:
            metrics.latencies.append(
                client.upload_file("table.csv", make_city_csv(5000, session_index, name))
            )
            assert name in client.text
        for action_index in range(1, DURATION_SECONDS // ACTION_INTERVAL_SECONDS + 1):
            deadline = start_time + (action_index + session_index / SESSION_COUNT) * ACTION_INTERVAL_SECONDS
            if client.player_spec:
                metrics.preview_hits.append(fetch_previews(client, deadline))
            time.sleep(max(0, deadline - time.monotonic()))
            metrics.latencies.append(send_random_action(client, rng))
            visible_names = set(re.findall(r"secret\d+", client.text + "".join(client.figures)))
            assert visible_names <= private_names, "another visitor's data"
    return metrics


def print_session_metrics(sessions: list[SessionMetrics]) -> None:
    """Print the response times and the preview availability over all `sessions`."""
    latencies = np.concatenate([metrics.latencies for metrics in sessions])
    preview_hits = np.concatenate([metrics.preview_hits for metrics in sessions])
    median, p95 = np.percentile(latencies, [50, 95])
    print(f"{len(latencies):,} answers, no error.")
    print(f"Median {median:.2f} s, slowest {latencies.max():.2f} s.")
    print(f"95% within {p95:.2f} s (target 0.5 s{'' if p95 <= 0.5 else ', MISSED'}).")
    print(f"A slider could preview a drag by the next action {preview_hits.mean():.0%} of the time.")


def main() -> None:
    with run_server() as (address, process), ThreadPoolExecutor(SESSION_COUNT) as pool:
        with StreamlitClient(address) as warmup_client:
            warmup_client.open("loss_surface")
        start_time, memory_samples = time.monotonic(), []
        futures = [
            pool.submit(simulate_session, address, session_index, start_time)
            for session_index in range(SESSION_COUNT)
        ]
        for _ in range(8):
            time.sleep(DURATION_SECONDS / 8)
            memory_samples.append(f"{psutil.Process(process.pid).memory_info().rss / 1e6:,.0f}")
        sessions = [future.result() for future in futures]
        peak = read_peak_megabytes(process.pid)
    print_session_metrics(sessions)
    print("No session received another's data.")
    print(
        f"Memory every {DURATION_SECONDS / 8:.0f} s: {', '.join(memory_samples)} MB. Peak {peak:,.0f} "
        f"MB (target 1,000)."
    )
