"""Uses of Streamlit's private interfaces, apart from those in reruns.py. Tests cover each.

Most are for privacy, for which Streamlit has no settings: no outbound requests, no uploads on disk, and no
data in memory after a session expires.
"""

import asyncio
import gc
import ipaddress
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit import config, net_util
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from gd_app.ui import reruns

# With a classroom of users, garbage accumulates at tens of megabytes per second until it is collected.
CLEANUP_INTERVAL_SECONDS = 2
# A collection pauses every session, for longer the more there are. This limits its share of a core.
MAX_COLLECTION_CPU_FRACTION = 0.02
LOOPBACK_HOSTS = ["localhost", "*.localhost", "127.0.0.1", "::1"]


def disable_external_ip_lookup() -> None:
    """Stop Streamlit from asking an external service for this computer's public IP address.

    It does so when it starts headless on 0.0.0.0, before it imports the app, and again on a cross-origin
    connection.
    """
    net_util.get_external_ip = cache(lambda: None)


def restrict_hosts_on_loopback() -> None:
    """Default `server.allowedHosts` to the loopback names if `server.address` is a loopback address.

    This blocks DNS rebinding. In config.toml the list would also apply to `--server.address 0.0.0.0`,
    and reject every other computer.
    """
    address = config.get_option("server.address") or ""
    try:
        is_loopback = ipaddress.ip_address(address).is_loopback
    except ValueError:
        is_loopback = address.lower() == "localhost"
    if is_loopback and not config.get_option("server.allowedHosts"):
        config.set_option("server.allowedHosts", [*LOOPBACK_HOSTS, address])


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    """Configure Streamlit at startup, and run the session cleanup task until shutdown."""
    reruns.install_hooks()
    disable_external_ip_lookup()
    restrict_hosts_on_loopback()
    # Uploads larger than this many bytes would be spooled to a temporary file.
    MultiPartParser.spool_max_size = 2**40
    task = asyncio.create_task(_clean_up_sessions())
    yield
    task.cancel()


async def _clean_up_sessions() -> None:
    """Periodically free expired sessions, which Streamlit does only when another session disconnects."""
    next_collection_time = 0.0
    while True:
        await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)
        manager: Any = Runtime.instance()._session_mgr
        for _, session_info in manager._session_storage._cache.expire():
            session_info.session.shutdown()
            # The server's event loop still refers to the last session that it served.
            session_info.session.session_state.clear()
            next_collection_time = 0.0
        if time.monotonic() >= next_collection_time:
            start_cpu_time = time.thread_time()
            gc.collect()
            cpu_seconds = time.thread_time() - start_cpu_time
            next_collection_time = time.monotonic() + cpu_seconds / MAX_COLLECTION_CPU_FRACTION


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button caused this script run."""
    context = get_script_run_ctx()
    return bool(context and context.is_history_navigation)


def delete_upload(file_id: str) -> None:
    """Free the upload `file_id`, which Streamlit would keep until the session ends."""
    context: Any = get_script_run_ctx()
    context.uploaded_file_mgr.remove_file(context.session_id, file_id)
