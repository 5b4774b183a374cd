"""The saved page and the example notebook's output, opened from disk with no network."""

import nbformat
import numpy as np
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import expect

from gd_app import show
from gd_core import fit
from tests.support.data import ROOT, load_bundled
from tests.support.page_actions import visit_page

ORANGE = (0xD5, 0x5E, 0x00)  # RGB colour of the first run
MAP_IMAGE_JS = "document.querySelector('.map > canvas').toDataURL()"


def count_snapshot_path_pixels(page, button):
    """Click `button` to download a snapshot, and return its number of pixels in the first run's colour."""
    with page.expect_download() as download:
        button.click()
    image = Image.open(download.value.path()).convert("RGB")
    assert image.size == (1920, 1080)
    return (np.array(image) == ORANGE).all(axis=2).sum()


def test_saved_page_plays_offline(browser, tmp_path):
    show(fit(*load_bundled("food_trucks"), rate=0.01, steps=10, start=(0, 0))).save(tmp_path / "page.html")
    with visit_page(browser, (tmp_path / "page.html").as_uri(), offline=True) as page:
        step, snapshot_button = page.locator(".controls output"), page.locator(".map .save")
        expect(page.locator("[data-drawn] .pane")).to_have_count(4)
        final_image, full_path_pixels = (
            page.evaluate(MAP_IMAGE_JS),
            count_snapshot_path_pixels(page, snapshot_button),
        )
        page.get_by_role("button", name="Play").press("Home")
        assert page.evaluate(MAP_IMAGE_JS) != final_image
        assert 0 < count_snapshot_path_pixels(page, snapshot_button) < full_path_pixels / 2
        page.get_by_role("button", name="Play").click()
        expect(step).to_have_text("Step 10 of 10")
        assert count_snapshot_path_pixels(page, page.locator(".controls .save")) > 1000

        page.get_by_label("Learning rate").press("Home")
        expect(page.locator(".caption")).to_contain_text("After 10 steps at 0.0002")
        low_rate_image = page.evaluate(MAP_IMAGE_JS)
        page.get_by_label("One step back").click()
        assert final_image != low_rate_image != page.evaluate(MAP_IMAGE_JS)
        page.get_by_role("button", name="Back to the rate 0.01").click()
        assert page.evaluate(MAP_IMAGE_JS) == final_image


def test_example_notebook_renders_player(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    (output,) = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert (tmp_path / "descent.html").exists()

    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{output.data["text/html"]}', "utf-8")
    with visit_page(browser, (tmp_path / "cell.html").as_uri(), offline=True) as page:
        frame = page.frame_locator("iframe")
        expect(frame.locator("[data-drawn] .pane")).to_have_count(4)
        expect(frame.locator(".legend")).to_contain_text("Your path")
