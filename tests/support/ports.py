"""Loopback ports for the servers and proxies that the tests start."""

import atexit
import socket
import sys
from contextlib import contextmanager

_idle_ports = []


def _bind_port():
    """Return a free port. On Linux, the kernel assigns it to no other socket until this process exits.

    A server that sets SO_REUSEADDR can still listen on it, because the socket that holds it never listens.
    """
    port_socket = socket.socket()
    port_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    port_socket.bind(("127.0.0.1", 0))
    port = port_socket.getsockname()[1]
    if sys.platform == "linux":
        atexit.register(port_socket.close)
    else:
        port_socket.close()
    return port


@contextmanager
def reserve_port():
    """Yield a port for one server, which must stop before the block ends.

    Ports are reused, because a browser caches scripts by origin: a new port doubles the time to load a page.
    """
    port = _idle_ports.pop() if _idle_ports else _bind_port()
    try:
        yield port
    finally:
        _idle_ports.append(port)
