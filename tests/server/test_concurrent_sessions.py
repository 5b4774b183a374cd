"""Concurrent sessions on one server: job scheduling and the shared cache for bundled datasets."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from streamlit.proto.WidgetStates_pb2 import WidgetState

from gd_app.caching.cache import SessionCache, SharedCache
from gd_app.caching.scheduler import SCHEDULER, JobScheduler
from gd_app.datasets.bundled import SOURCES
from gd_app.player.builders import build_descent_spec, get_surface
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from tests.support.browser import run_server
from tests.support.streamlit_client import StreamlitClient

TIMEOUT_SECONDS = 30  # a thread that takes longer is considered deadlocked


def make_session_results(query, pool):
    settings = from_query(query)
    return SessionResults(settings, SOURCES[settings.data], SessionCache(shared_cache=pool))


def test_result_is_shared_between_equal_settings_and_freed_when_unreferenced():
    pool = SharedCache()
    first, second, other = (
        make_session_results(query, pool) for query in ("rate=0.01", "rate=0.01&step=3", "rate=0.02")
    )
    assert first.fit is second.fit is not other.fit
    assert first.automatic_fit is other.automatic_fit and other.fit.config.rate == 0.02
    del first, second, other
    gc.collect()
    assert not pool


@pytest.mark.parametrize("change", ["step=3", "height=log", "rate=0.02", "log-x=1", "axes=2,1"])
def test_plots_are_shared_only_between_sessions_that_display_the_same(change):
    pool, query = SharedCache(), "steps=10"
    sessions = [make_session_results(text, pool) for text in (query, query, f"{query}&{change}")]
    first, second, changed = map(build_descent_spec, sessions)
    assert first.frames is second.frames is not changed.frames
    unshared = build_descent_spec(make_session_results(f"{query}&{change}", SharedCache()))
    assert changed.to_dict() | {"previewKeys": None} == unshared.to_dict() | {"previewKeys": None}


def test_rerun_reuses_the_surface_and_the_reference_problem():
    first = make_session_results("seed=3", SharedCache())
    surface, second = get_surface(first), SessionResults(first.settings, first.source, first.cache)
    assert second.reference_problem is first.reference_problem and get_surface(second) is surface


def test_derived_results_do_not_retain_previous_fit():
    first = make_session_results("rate=0.01&steps=10", SharedCache())
    assert first.model_selection.held_out_score and first.view.series and first.view.plane
    cache, old_fit_ref, converged = first.cache, weakref.ref(first.fit), first.automatic_fit
    second = SessionResults(from_query("rate=0.02&steps=10"), first.source, cache)
    assert second.fit and second.automatic_fit is converged
    del first
    gc.collect()
    assert old_fit_ref() is None


def test_concurrent_requests_compute_shared_result_once():
    pool, barrier, computed = SharedCache(), threading.Barrier(30), []

    def compute(_):
        computed.append(1)
        for _ in range(50):
            SCHEDULER.yield_control()
        return 42

    def request_result(cache):
        barrier.wait(TIMEOUT_SECONDS)
        with SCHEDULER.run_job(lambda: None):
            return cache.get_or_compute_shared("slot", "", "inputs", compute)

    with ThreadPoolExecutor(30) as executor:
        assert list(
            executor.map(request_result, caches := [SessionCache(shared_cache=pool) for _ in range(30)])
        ) == [42] * len(caches)
    assert len(computed) == 1


def test_failed_computation_is_retried_by_next_caller():
    pool = SharedCache()
    first, second = SessionCache(shared_cache=pool), SessionCache(shared_cache=pool)
    with pytest.raises(ZeroDivisionError):
        first.get_or_compute_shared("slot", "", "inputs", lambda _: 1 / 0)
    assert (
        second.get_or_compute_shared("slot", "", "inputs", lambda _: 42)
        == first.get_or_compute_shared("slot", "", "inputs", print)
        == 42
    )


@pytest.mark.parametrize("gives_way", [True, False])
def test_short_job_runs_before_long_job_finishes(gives_way, monkeypatch):
    if gives_way:
        monkeypatch.setattr("gd_app.caching.scheduler.MAX_TIME_SLICE_SECONDS", 10 * TIMEOUT_SECONDS)
        monkeypatch.setattr("gd_app.caching.scheduler.MIN_TIME_SLICE_SECONDS", 0)  # the job uses no CPU time
    scheduler, started, short_job_ran = JobScheduler(), threading.Event(), threading.Event()

    def run_long_job():
        with scheduler.run_job(lambda: None):
            started.set()
            for _ in range(100 * TIMEOUT_SECONDS):
                if short_job_ran.wait(0.01):
                    return True
                if gives_way:
                    scheduler.yield_control()

    with ThreadPoolExecutor(1) as executor:
        long_job = executor.submit(run_long_job)
        started.wait(TIMEOUT_SECONDS)
        with scheduler.run_job(lambda: None):
            short_job_ran.set()
        assert long_job.result()


def test_cancelled_job_is_removed_from_queue(monkeypatch):
    monkeypatch.setattr("gd_app.caching.scheduler.MAX_TIME_SLICE_SECONDS", 10 * TIMEOUT_SECONDS)
    scheduler, poll_results = JobScheduler(), [None, None]

    def wait_for_slot():
        with scheduler.run_job(poll_results.pop):
            pytest.fail("it is not its turn")

    with ThreadPoolExecutor(1) as executor, scheduler.run_job(lambda: None):
        assert isinstance(executor.submit(wait_for_slot).exception(TIMEOUT_SECONDS), IndexError)
    with scheduler.run_job(lambda: None):
        assert not scheduler._waiting


def test_long_fit_does_not_block_another_session():
    long_fit_query = "data=lunch-rush&formula=a*exp(-((x - m)/s)^2) %2B c&rate=1e-9&steps=70000&starts=64"
    with run_server() as (address, _), StreamlitClient(address) as slow, StreamlitClient(address) as fast:
        slow.page, slow.query = "descent", long_fit_query
        slow.request()
        assert slow.read_until(lambda message: message.delta.new_element.HasField("progress"))
        fast.open("prediction", "seed=5")
        assert "$114,3" in fast.text
        assert fast.open("descent") and fast.fetch("rates", TIMEOUT_SECONDS)
        assert not slow.read_until(lambda message: message.HasField("script_finished"), seconds=0.5)


@pytest.mark.parametrize(
    ("page", "button", "kept"), [("descent", "Pin this run", "pin"), ("model", "Use as a start", "start")]
)
def test_button_applies_after_slider_action_in_same_rerun(page, button, kept, address):
    with StreamlitClient(address) as slow, StreamlitClient(address) as fast:
        slow.open(page)
        slow.release_slider(3)
        slow.press(button)
        fast.open(page)
        drag = fast.build_slide_state(3)
        fast.open(page, None, WidgetState(id=fast.widgets[button], trigger_value=True), drag)
        for client in (slow, fast):
            while kept not in client.query:
                assert client.read_until(lambda message: message.HasField("script_finished"), TIMEOUT_SECONDS)
        assert fast.query == slow.query
