"""The HTTP route that serves the player's previews."""

import asyncio
import gc
import gzip
import json
import threading

from starlette.requests import Request

from gd_app.player.spec import PlayerSpec, PreviewSweep
from gd_app.ui import previews
from gd_core import InputError
from tests.support.waiting import TIMEOUT_SECONDS, wait_until


def register_preview(compute):
    preview = PreviewSweep(compute)
    previews.register_previews(PlayerSpec("", {}, previews={"rates": preview}))
    return preview


def request_preview(cache_key, disconnected=None, headers=()):
    async def receive():
        while not (disconnected and disconnected.is_set()):
            await asyncio.sleep(0.001)
        return {"type": "http.disconnect"}

    path_params = {"name": "rates", "cache_key": cache_key}
    request = Request({"type": "http", "path_params": path_params, "headers": headers}, receive)
    return asyncio.run(asyncio.wait_for(previews.ROUTE.endpoint(request), TIMEOUT_SECONDS))


def test_preview_is_served_only_while_a_session_holds_it():
    preview = register_preview(lambda progress: [1, 2])
    cache_key, response = preview.cache_key, request_preview(preview.cache_key)
    assert json.loads(response.body) == [1, 2] and response.headers["Cache-Control"] == "no-store"
    del preview

    def is_released():
        gc.collect()
        return json.loads(request_preview(cache_key).body) is None

    wait_until(is_released)  # the worker thread holds its arguments until just after it returns the result


def test_preview_is_compressed_only_for_a_client_that_accepts_gzip():
    preview = register_preview(lambda progress: [1, 2])
    response = request_preview(preview.cache_key, headers=[(b"accept-encoding", b"gzip, br")])
    assert response.headers["Content-Encoding"] == "gzip"
    assert json.loads(gzip.decompress(response.body)) == [1, 2]
    assert "Content-Encoding" not in request_preview(preview.cache_key).headers


def test_preview_past_the_work_limit_is_null():
    def compute(progress):
        raise InputError("past the limit")

    preview = register_preview(compute)
    assert json.loads(request_preview(preview.cache_key).body) is None


def test_disconnect_cancels_the_computation():
    started = threading.Event()

    def compute_forever(progress):
        started.set()
        while True:
            progress(0)

    preview = register_preview(compute_forever)
    request_preview(preview.cache_key, disconnected=started)
    assert started.is_set() and not preview.is_ready


def test_route_matches_under_a_base_url_path():
    for prefix in ("", "/class/lab"):
        match = previews.ROUTE.path_regex.match(f"{prefix}/previews/rates/abc")
        assert (match["name"], match["cache_key"]) == ("rates", "abc")
