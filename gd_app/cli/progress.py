"""An elapsed-time indicator for long commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

UPDATE_INTERVAL_SECONDS = 1.0  # seconds


@contextmanager
def show_elapsed_time() -> Iterator[None]:
    """Show the elapsed seconds on standard error, if it is a terminal, until the `with` block ends."""
    done = Event()

    def print_elapsed() -> None:
        """Rewrite a line with the elapsed time on a terminal until `done` is set, and then erase it."""
        seconds, line = 0.0, ""
        while not done.wait(UPDATE_INTERVAL_SECONDS) and sys.stderr.isatty():
            seconds += UPDATE_INTERVAL_SECONDS
            line = f"Working: {seconds:.0f} s. Ctrl-C stops it."
            print("\r" + line, end="", file=sys.stderr, flush=True)
        if line:
            print("\r" + " " * len(line), end="\r", file=sys.stderr, flush=True)

    thread = Thread(target=print_elapsed, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
