"""HTTP route that serves the player's preview sweeps.

A request made through Streamlit would be a rerun, which names a page and can override a concurrent page
change. This route uses no session: it looks a preview up by a random token, which only the player specs that
use the preview contain.
"""

import asyncio
import gzip
import threading
from collections import defaultdict
from concurrent.futures import CancelledError, ThreadPoolExecutor
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gd_app.caching.scheduler import ROUND_ROBIN_SECONDS, SCHEDULER
from gd_app.player.spec import PlayerSpec, PreviewSweep
from gd_core import InputError

NO_PREVIEW_GZIP = gzip.compress(b"null")  # the slider then acts on release only

# Keyed by (name, token). An entry lasts as long as a cache refers to its preview.
_previews = WeakValueDictionary[tuple[str, str], PreviewSweep]()
# One thread for each name, so that its previews finish in order, and a queued request uses no CPU time.
_executors = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1, "preview"))


def register_previews(spec: PlayerSpec) -> None:
    """Register the precomputed slider results of the player `spec`, so that the browser can fetch them by HTTP."""
    for name, preview in spec.previews.items():
        _previews[name, preview.cache_key] = preview


def _compute_preview(name: str, preview: PreviewSweep, cancelled: threading.Event) -> bytes:
    """Compute `preview` at a lower priority than page runs, and return it as gzip-compressed JSON.

    Return `NO_PREVIEW_GZIP` if `cancelled` is set or the work limit is exceeded.
    """

    def raise_if_cancelled() -> None:
        """Raise `CancelledError` if the client has disconnected."""
        if cancelled.is_set():
            raise CancelledError

    priority = 2 * ROUND_ROBIN_SECONDS if name == "starts" else ROUND_ROBIN_SECONDS
    try:
        with SCHEDULER.run_job(raise_if_cancelled, priority):
            return preview.to_gzip(lambda fraction: SCHEDULER.yield_control())
    except InputError, CancelledError:  # over the work limit, or the client disconnected
        return NO_PREVIEW_GZIP


async def _wait_for_disconnect(request: Request) -> None:
    """Return once the client of `request` has disconnected."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _get_preview(request: Request) -> Response:
    """Respond with the requested preview as JSON, computing it in a worker thread if necessary."""
    name = request.path_params["name"]
    preview = _previews.get((name, request.path_params["cache_key"]))
    if preview is None:  # the settings changed after the spec was sent
        content = NO_PREVIEW_GZIP
    elif preview.is_ready:
        content = preview.to_gzip()
    else:
        cancelled = threading.Event()
        disconnect_task = asyncio.create_task(_wait_for_disconnect(request))
        disconnect_task.add_done_callback(lambda _: cancelled.set())
        try:
            loop = asyncio.get_running_loop()
            content = await loop.run_in_executor(_executors[name], _compute_preview, name, preview, cancelled)
        finally:
            disconnect_task.cancel()
    headers = {"Cache-Control": "no-store"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
    else:
        content = gzip.decompress(content)
    return Response(content, media_type="application/json", headers=headers)


ROUTE = Route("/{base_url_path:path}previews/{name}/{cache_key}", _get_preview)
