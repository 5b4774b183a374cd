"""The order in which the scheduler runs jobs. The clocks are simulated, so no result depends on real time."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from gd_app.caching import scheduler
from gd_app.caching.scheduler import ROUND_ROBIN_SECONDS, JobScheduler

CHUNK_SECONDS = 1 / 16  # the CPU time between two yields
MAX_LOAD_SECONDS = 30  # of simulated time, after which no more short jobs arrive
TIMEOUT_SECONDS = 30  # of real time, after which a thread is considered deadlocked


class SimulatedServer:
    """A scheduler, with replacements for its clocks that advance only in `use_cpu`."""

    def __init__(self, executor):
        self.scheduler, self.executor, self.thread = JobScheduler(), executor, threading.local()
        self.now = 0.0

    def monotonic(self):
        return self.now

    def thread_time(self):
        return getattr(self.thread, "cpu_seconds", 0.0)

    def use_cpu(self, seconds):
        """Use `seconds` of CPU time, and yield between its chunks."""
        for chunk_index in range(round(seconds / CHUNK_SECONDS)):
            if chunk_index:
                self.scheduler.yield_control()
            self.now += CHUNK_SECONDS
            self.thread.cpu_seconds = self.thread_time() + CHUNK_SECONDS

    def submit_job(self, function, min_rank=0.0):
        """Queue `function` as a job, and return a future of its response time. Only the running job may call this."""
        start_time, is_queued = self.now, Future()

        def check_cancelled():
            if not is_queued.done() and len(self.scheduler._waiting) > queue_length:
                is_queued.set_result(None)

        def run_job():
            self.thread.cpu_seconds = 0.0
            with self.scheduler.run_job(check_cancelled, min_rank):
                function()
                return self.now - start_time

        queue_length = len(self.scheduler._waiting)
        response = self.executor.submit(run_job)
        is_queued.result(TIMEOUT_SECONDS)
        return response

    def saturate_until(self, response):
        """Keep a short job queued until the future `response` is done, and return the jobs' futures as they arrive."""
        short_responses = []

        def run_short_job():
            self.use_cpu(CHUNK_SECONDS)
            if not response.done() and self.now < MAX_LOAD_SECONDS:
                short_responses.append(self.submit_job(run_short_job))

        short_responses.append(self.submit_job(run_short_job))
        return short_responses

    def hold_time_slice(self):
        """Return a context in which the test's thread is the running job, so that it can queue others."""
        return self.scheduler.run_job(lambda: None)


@pytest.fixture
def server(monkeypatch):
    with ThreadPoolExecutor(8) as executor:
        server = SimulatedServer(executor)
        monkeypatch.setattr(scheduler, "time", server)
        monkeypatch.setattr(scheduler, "MAX_POLL_INTERVAL_SECONDS", 0.001)
        yield server


def test_long_job_has_a_fixed_share_while_short_jobs_saturate_the_processor(server):
    with server.hold_time_slice():
        long_response = server.submit_job(lambda: server.use_cpu(0.625))
        short_responses = server.saturate_until(long_response)
    assert long_response.result(TIMEOUT_SECONDS) <= 10
    assert max(response.result(TIMEOUT_SECONDS) for response in short_responses) <= 4 * CHUNK_SECONDS


def test_page_run_does_not_share_the_processor_with_previews(server):
    with server.hold_time_slice():
        previews = [server.submit_job(lambda: server.use_cpu(1), ROUND_ROBIN_SECONDS) for _ in range(3)]
        page_run = server.submit_job(lambda: server.use_cpu(1.5))
    assert page_run.result(TIMEOUT_SECONDS) == 1.5
    assert max(preview.result(TIMEOUT_SECONDS) for preview in previews) == 4.5


def test_preview_shares_the_processor_with_a_long_job(server):
    with server.hold_time_slice():
        long_response = server.submit_job(lambda: server.use_cpu(8))
        preview = server.submit_job(lambda: server.use_cpu(0.5), ROUND_ROBIN_SECONDS)
    assert preview.result(TIMEOUT_SECONDS) < 4 < long_response.result(TIMEOUT_SECONDS)


def test_lock_holder_inherits_the_rank_of_a_new_job_that_waits_for_it(server):
    lock, responses = threading.Lock(), []

    def wait_for_shared_result():
        with server.scheduler.acquire_lock(lock):
            pass

    def compute_shared_result():
        server.use_cpu(0.75)
        with server.scheduler.acquire_lock(lock):
            server.scheduler.yield_control()
            responses.append(server.submit_job(wait_for_shared_result))
            responses.append(server.submit_job(lambda: server.use_cpu(1)))
            server.use_cpu(0.375)

    with server.hold_time_slice():
        holder = server.submit_job(compute_shared_result)
    # Without inheritance, the competing job would first get as much service as the holder has had, 0.75 s.
    assert holder.result(TIMEOUT_SECONDS) <= 0.75 + 2 * 0.375
    assert all(response.exception(TIMEOUT_SECONDS) is None for response in responses)
