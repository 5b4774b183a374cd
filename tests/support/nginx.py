"""Run nginx on the loopback interface with the documented configuration."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.data import ROOT, skip_or_fail
from tests.support.ports import reserve_port
from tests.support.waiting import wait_until

TEMPORARY_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def find_nginx():
    """Return the path of the nginx executable. Skip the test, or fail it in CI, if there is none."""
    return shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or skip_or_fail("nginx is not installed")


@contextmanager
def run_nginx(replica_ports, directory):
    """Serve docs/nginx.conf, with only its three ports replaced, and yield the proxy's port.

    nginx keeps its own files in `directory`. Its temporary directories are removed after it starts, so that
    a request that it would buffer on disk fails.
    """
    with reserve_port() as port:
        configuration = write_configuration(port, replica_ports, directory)
        process = subprocess.Popen([find_nginx(), "-e", "stderr", "-c", configuration])
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, "nginx did not start"
            for name in TEMPORARY_PATHS:
                (directory / name).rmdir()
            yield port
        finally:
            process.kill()
            process.wait()


def is_listening(port):
    """Return whether `port` accepts a connection on the loopback interface."""
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def write_configuration(port, replica_ports, directory):
    """Write a main configuration file for docs/nginx.conf with these ports to `directory`, and return its path."""
    site = (
        (ROOT / "docs" / "nginx.conf").read_text("utf-8").replace("listen 80;", f"listen 127.0.0.1:{port};")
    )
    for documented_port, replica_port in zip((8501, 8502), replica_ports, strict=True):
        site = site.replace(f":{documented_port}", f":{replica_port}")
    paths = "".join(f"{name}_temp_path {directory / name};" for name in TEMPORARY_PATHS)
    configuration = directory / "nginx.conf"
    configuration.write_text(
        f"daemon off; master_process off; pid {directory / 'nginx.pid'}; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    return configuration
