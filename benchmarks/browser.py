"""Measure control-to-redraw latency and frame rates in Chromium with software GL."""

import sys
from statistics import median
from typing import Any

from benchmarks.timing import format_speedup, print_comparison
from gd_app.datasets.bundled import SOURCES
from tests.support.browser import launch_chromium, run_server, wait_for_previews, wait_until_rendered

REPEAT_COUNT = 11

# Click a control, and return the seconds until the rerun has finished and the changed page is painted.
ROUND_TRIP_SCRIPT = """async ([selector, label]) => {
  const waitForFrame = () => new Promise(requestAnimationFrame);
  const root = document.querySelector('.descent-lab');
  const expectsRedraw = label.includes('starts') && root?.playerView.controls;
  const plots = [...document.querySelectorAll('.js-plotly-plot')].filter(() => !root); // the peer's
  const readState = () => [
    ...plots.map((plot) => String(plot._fullData?.[1]?.x)),
    ...(expectsRedraw ? [root.dataset.drawn] : []),
    document.querySelector('[data-testid=stMain]').textContent + location.search,
  ];
  const before = readState(), start = performance.now();
  [...document.querySelectorAll(selector)].find((e) => (e.textContent + e.ariaLabel).includes(label)).click();
  const hasChanged = () => readState().length >= before.length && readState().every((now, i) => now !== before[i]);
  while (!hasChanged() || !document.querySelector('[data-test-script-state=notRunning]')) {
    if ((await waitForFrame()) > start + 20000) throw new Error(`${label} changed nothing`);
  }
  await Promise.all([...document.querySelectorAll('.descent-lab')].map((root) => root.playerView.queue));
  await waitForFrame(); await waitForFrame();
  return (performance.now() - start) / 1000;
}"""
FRAME_RATE_SCRIPT = """async () => {
  const controls = document.querySelector('.descent-lab')?.playerView.controls;
  const plot = document.querySelector('.js-plotly-plot');
  let frames = 0;
  if (controls) {
    const { setStep } = controls;
    controls.setStep = (step) => (frames++, setStep.call(controls, step));
    controls.play();
  } else {
    plot.on('plotly_animatingframe', () => frames++);
    plot.querySelector('.updatemenu-button').dispatchEvent(new MouseEvent('click', {bubbles: true}));
  }
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  await sleep(1000);
  const start = performance.now(), first = frames;
  await sleep(8000);
  return (frames - first) * 1000 / (performance.now() - start);
}"""
# Move the first slider back and forth by one value per animation frame, and return the frame rate.
DRAG_RATE_SCRIPT = """async () => {
  const { playerView } = document.querySelector('.descent-lab'), { input } = playerView.sliders[0];
  const last = Number(input.max);
  const start = performance.now();
  let frames = 0;
  while (performance.now() < start + 5000) {
    input.value = Math.abs((frames++ % (2 * last)) - last);
    input.dispatchEvent(new Event('input'));
    if (!playerView.sweepPoint) throw new Error('the preview sweep is not loaded');
    await new Promise(requestAnimationFrame);
  }
  return frames * 1000 / (performance.now() - start);
}"""
PREVIEW_SIZES_SCRIPT = """Object.values(document.querySelector('.descent-lab').playerView.previews)
  .map(({ json }) => json.length)"""
TOWNS_QUERY = "data=two-towns&" + SOURCES["two-towns"].default_query
SUNSPOTS_QUERY = "data=sunspots&" + SOURCES["sunspots"].default_query
DRAG_PATHS = [
    "/model", "/loss_surface", f"/loss_surface?{TOWNS_QUERY}", f"/loss_surface?{SUNSPOTS_QUERY}", "/descent",
    f"/descent?{TOWNS_QUERY}", "/descent?starts=64",
]  # fmt: skip
NEW_STARTS_CONTROL = "button", "New random starts"
CONTROLS = {
    "/": NEW_STARTS_CONTROL,
    "/model": ("button", "Draw at random"),
    "/loss_surface": NEW_STARTS_CONTROL,
    "/descent": NEW_STARTS_CONTROL,
    "/prediction": NEW_STARTS_CONTROL,
    f"/loss_surface?{TOWNS_QUERY}": NEW_STARTS_CONTROL,
    f"/loss_surface?{SUNSPOTS_QUERY}": NEW_STARTS_CONTROL,
    "/loss_surface?starts=64": NEW_STARTS_CONTROL,
    "/loss_surface?height=linear": ("input", "Log height"),
}


def open_page(browser: Any, url: str) -> Any:
    """Open `url` in a new page, and return the page once it has been idle for three seconds."""
    page = browser.new_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    page.goto(url)
    wait_until_rendered(page)
    page.wait_for_timeout(3000)
    return page


def measure_round_trip(browser: Any, url: str, control: tuple[str, str] = NEW_STARTS_CONTROL) -> float:
    """Return the median seconds from clicking `control`, a (selector, label) pair, to the redraw."""
    with open_page(browser, url) as page:
        times = []
        for _ in range(REPEAT_COUNT):
            times.append(page.evaluate(ROUND_TRIP_SCRIPT, list(control)))
            page.wait_for_timeout(700)
        return median(times)


def read_surface_row(browser: Any, url: str) -> list[float]:
    """Return one row of the plotted surface's heights, to verify that two apps draw the same data."""
    with open_page(browser, url) as page:
        return page.evaluate("[...document.querySelector('.js-plotly-plot')._fullData[0].z[20]]")


def measure_frame_rate(browser: Any, url: str) -> float:
    """Return the frames per second of playback at `url`."""
    with open_page(browser, url) as page:
        return page.evaluate(FRAME_RATE_SCRIPT)


def benchmark_drag(browser: Any, url: str) -> str:
    """Drag the first slider at `url`, and return a report of the frame rate and the largest preview size."""
    with open_page(browser, url) as page:
        wait_for_previews(page)
        fps, preview_size = page.evaluate(DRAG_RATE_SCRIPT), max(page.evaluate(PREVIEW_SIZES_SCRIPT))
    missed = "" if fps >= 30 and preview_size < 1e6 else ", MISSED"
    return f"{fps:.0f} frames a second, largest preview {preview_size / 1e3:,.0f} kB{missed}"


def main() -> None:
    # Disable garbage collection after each rerun: it slows the baseline app and is unrelated to charts.
    peer_command = (
        sys.executable,
        "-m",
        "streamlit",
        "run",
        "benchmarks/peer_app.py",
        "--runner.postScriptGC=false",
    )
    with (
        run_server() as (app_url, _),
        run_server(peer_command) as (peer_url, _),
        launch_chromium() as browser,
    ):
        assert read_surface_row(browser, f"{app_url}/loss_surface") == read_surface_row(
            browser, f"{peer_url}/?mode=chart"
        )
        surface_seconds, empty_seconds = (
            measure_round_trip(browser, f"{app_url}/loss_surface"),
            measure_round_trip(browser, f"{peer_url}/?mode=empty"),
        )
        print_comparison(
            "surface redrawn",
            surface_seconds,
            "st.plotly_chart",
            measure_round_trip(browser, f"{peer_url}/?mode=chart"),
            4,
        )
        our_fps, peer_fps = (
            measure_frame_rate(browser, f"{app_url}/descent?starts=32"),
            measure_frame_rate(browser, f"{peer_url}/?mode=frames"),
        )
        print(
            f"playback, 32 paths: {our_fps:.0f} frames a second (target 30); "
            f"plotly frames: {peer_fps:.1f}; {format_speedup(our_fps / peer_fps, 4)}"
        )
        print("dragging a slider. Targets: 30 frames a second, and under 1,000 kB for a preview.")
        for path in DRAG_PATHS:
            print(f"  {path}: {benchmark_drag(browser, app_url + path)}", flush=True)
        print(f"empty app: {empty_seconds * 1e3:.0f} ms. Target: any control within 5x.")
        for path, control in CONTROLS.items():
            seconds = measure_round_trip(browser, app_url + path, control)
            missed = ", MISSED" if seconds > 5 * empty_seconds else ""
            print(f"  {path}: {seconds * 1e3:.0f} ms, {seconds / empty_seconds:.1f}x{missed}", flush=True)
