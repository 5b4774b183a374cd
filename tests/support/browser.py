"""Start a local app server and Chromium, for the tests, benchmarks and documentation screenshots."""

import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import reserve_port
from tests.support.waiting import TIMEOUT_MS, TIMEOUT_SECONDS, wait_until

ROOT = Path(__file__).parents[2]
CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# The headless shell has the same engine and opens pages faster.
TEST_CHROMIUM_PATH = shutil.which("chromium-headless-shell") or CHROMIUM_PATH
CHROMIUM_FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
# These save CPU time in tests. The benchmarks omit them, to measure a browser as users run it.
TEST_CHROMIUM_FLAGS = [
    *CHROMIUM_FLAGS,
    "--disable-gpu-compositing",  # on an emulated GPU, compositing is slower than on the CPU
    "--webgl-antialiasing-mode=none",  # multisampling doubles the time of a software render
    "--process-per-site",  # tabs share a renderer process, and so its compiled scripts
    # With a debugger attached, V8 would parse plotly.js again to find its source positions.
    # Streaming would also parse each script again, while it loads, before the compiled copy is looked up.
    "--js-flags=--no-enable-lazy-source-positions --no-flush-bytecode --no-script-streaming",
]


def is_healthy(address):
    """Return whether the server at `address` answers Streamlit's health check."""
    try:
        urllib.request.urlopen(f"{address}/_stcore/health", timeout=TIMEOUT_SECONDS).close()
    except OSError:
        return False
    return True


@contextmanager
def run_server(
    command=(sys.executable, "-m", "streamlit", "run", "app.py"), working_directory=ROOT, base_path=""
):
    """Run `command` on a free port and yield its URL and process. Fail if the server logs a traceback."""
    with reserve_port() as port, tempfile.TemporaryFile("w+") as log:
        options = ["--server.port", str(port), "--server.headless", "true"]
        options += ["--server.baseUrlPath", base_path] if base_path else []
        process = subprocess.Popen([*command, *options], cwd=working_directory, stdout=log, stderr=log)
        try:
            address = f"http://localhost:{port}{base_path}"
            wait_until(lambda: process.poll() is not None or is_healthy(address))
            yield address, process
        finally:
            process.kill()
            process.wait()
            log.seek(0)
            log_text = log.read()
        assert "Traceback" not in log_text, log_text


@contextmanager
def launch_chromium(path=CHROMIUM_PATH, flags=CHROMIUM_FLAGS):
    """Launch the Chromium executable at `path` with `flags`, and yield the Playwright browser."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


def wait_until_rendered(page):
    """Wait until the script has finished and every plot is drawn at its final size."""
    page.wait_for_selector(
        '[data-test-script-state="notRunning"] [data-testid="stMain"] h1', timeout=TIMEOUT_MS
    )
    # The queues are read in the same task as the condition, since a plot may mount between two calls.
    queues = page.wait_for_function(
        """!document.querySelector('[data-testid=stSkeleton]') &&
        [...document.querySelectorAll('[data-testid^=stBidiComponent]')]
          .every(e => e.querySelector('[data-drawn]')) &&
        [...document.querySelectorAll('.descent-lab:not(.offscreen)')].map(root => root.playerView.queue)""",
        timeout=TIMEOUT_MS,
    )
    queues.evaluate("queues => Promise.all(queues)")
    wait_for_layout(page)


def wait_for_layout(page):
    """Wait until the fonts have loaded, transitions have ended, and the plots have followed any resize."""
    page.evaluate("""async () => {
      await document.fonts.ready;
      const isFinite = (animation) => animation.playState === 'running' &&
        animation.timeline === document.timeline && animation.effect.getComputedTiming().endTime < Infinity;
      await Promise.allSettled(document.getAnimations().filter(isFinite).map(({ finished }) => finished));
      // A ResizeObserver is notified after the callbacks of the next animation frame.
      for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
      await Promise.all([...document.querySelectorAll('.descent-lab')].map((root) => root.playerView?.queue));
    }""")


def wait_for_previews(page):
    """Wait until the first rendered player has loaded all its preview sweeps."""
    condition = "document.querySelector('.descent-lab[data-drawn]')?.playerView.missingPreviews.length === 0"
    page.wait_for_function(condition, timeout=TIMEOUT_MS)
