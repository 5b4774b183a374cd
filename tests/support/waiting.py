"""The timeout of every wait in the tests, and polling."""

import time

# Only a failing test waits this long, so the value allows for a machine that is heavily overloaded.
TIMEOUT_SECONDS = 120
TIMEOUT_MS = 1000 * TIMEOUT_SECONDS
POLL_INTERVAL_SECONDS = 0.1


def wait_until(condition):
    """Poll `condition` until it is true. Fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {TIMEOUT_SECONDS} s"
        time.sleep(POLL_INTERVAL_SECONDS)
