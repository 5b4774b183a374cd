"""The server looks up no external address, and on loopback accepts only loopback host names."""

import socket
import sys
from urllib.parse import urlparse

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.browser import run_server

# The IP lookups are stubbed, and the server binds to loopback regardless of the requested address.
STUBBED_SERVER_SCRIPT = """
from pathlib import Path
from streamlit import net_util
from streamlit.web.server.starlette import starlette_server
from gd_app.cli import main

bind = starlette_server._bind_server_socket
starlette_server._bind_server_socket = lambda _, __, *more: bind("127.0.0.1", "127.0.0.1", *more)
net_util._make_blocking_http_get = lambda url, timeout: Path({folder!r}, "outside").touch()
net_util.get_internal_ip = lambda: Path({folder!r}, "inside").touch()
main()
"""


def is_host_accepted(address, host):
    """Open the WebSocket of the server at `address` over loopback, with `host` in Host and Origin."""
    port = urlparse(address).port
    with socket.create_connection(("localhost", port)) as connection:
        try:
            with connect(
                f"ws://{host}:{port}/_stcore/stream", sock=connection, origin=f"http://{host}:{port}"
            ):
                return True
        except InvalidStatus:
            return False


@pytest.mark.parametrize(
    ("options", "expected"),
    [((), ["localhost", "127.0.0.1", "[::1]"]), (("--server.allowedHosts", "lab.invalid"), ["lab.invalid"])],
)
def test_loopback_server_accepts_only_allowed_hosts(options, expected):
    with run_server((sys.executable, "-m", "streamlit", "run", "app.py", *options)) as (address, _):
        hosts = ["localhost", "127.0.0.1", "[::1]", "lab.invalid", "localhost.invalid"]
        assert [host for host in hosts if is_host_accepted(address, host)] == expected


def test_serving_on_all_interfaces_makes_no_external_request(tmp_path):
    command = [
        sys.executable,
        "-c",
        STUBBED_SERVER_SCRIPT.format(folder=str(tmp_path)),
        "--server.address",
        "0.0.0.0",
    ]
    with run_server(command) as (address, _):
        assert [file.name for file in tmp_path.iterdir()] == ["inside"]  # for the address that it prints
        assert is_host_accepted(address, "teacher-laptop.invalid")
        with pytest.raises(InvalidStatus):
            connect(f"{address.replace('http', 'ws')}/_stcore/stream", origin="http://elsewhere.invalid")
    assert not (tmp_path / "outside").exists()
