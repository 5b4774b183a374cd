"""Regenerate the README's screenshot and animation: python -m docs.make_pictures"""

import io
from pathlib import Path
from typing import Any

from PIL import Image

from gd_app.datasets.bundled import SOURCES
from tests.support.browser import launch_chromium, run_server, wait_for_previews, wait_until_rendered

OUTPUT_DIRECTORY = Path(__file__).parent
TOWNS_PATH = "/loss_surface?data=two-towns&" + SOURCES["two-towns"].default_query
PLAYBACK_FRAME_COUNT = 24  # frames recorded before the slider drag
SEEK_SCRIPT = """progress => {
  const { controls } = document.querySelector('.descent-lab').playerView;
  controls.setStep(progress < 1 ? controls.getStepAt(progress) : controls.lastStep);
}"""


def record_frames(page: Any) -> list[tuple[Image.Image, int]]:
    """Return (image, milliseconds) frames of the playback and then of a learning-rate drag.

    The slider moves down to its minimum, then up past the stability limit.
    """

    def capture_frame(milliseconds: int) -> tuple[Image.Image, int]:
        return Image.open(io.BytesIO(page.locator(".descent-lab").screenshot())).convert("RGB"), milliseconds

    frames = []
    for frame_index in range(PLAYBACK_FRAME_COUNT + 1):
        page.evaluate(SEEK_SCRIPT, frame_index / PLAYBACK_FRAME_COUNT)
        frames.append(capture_frame(100 if frame_index < PLAYBACK_FRAME_COUNT else 900))

    slider = page.get_by_role("slider", name="Learning rate")
    box, initial_index, max_index = (
        slider.bounding_box(),
        int(slider.input_value()),
        int(slider.get_attribute("max")),
    )
    for index in (*range(initial_index, 0, -2), *range(max_index + 1)):
        page.mouse.move(box["x"] + 8 + (box["width"] - 16) * index / max_index, box["y"] + box["height"] / 2)
        if len(frames) == PLAYBACK_FRAME_COUNT + 1:
            page.mouse.down()
        frames.append(capture_frame(1200 if index == max_index else 200))
    return frames


def main() -> None:
    with run_server() as (address, _), launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
        page.goto(address + TOWNS_PATH)
        wait_until_rendered(page)
        wait_for_previews(page)
        page.wait_for_timeout(1000)
        page.screenshot(path=OUTPUT_DIRECTORY / "loss_surface.png")
        frames, durations = zip(*record_frames(page), strict=True)
    palette = frames[PLAYBACK_FRAME_COUNT].quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(OUTPUT_DIRECTORY / "player.gif", save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    main()
