"""Actions on a Playwright page of the app, and queries of what it shows."""

import json
import re
from contextlib import contextmanager
from functools import cache
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import expect

from gd_app.datasets.bundled import SOURCES
from tests.support.browser import (
    wait_for_layout,
    wait_until_rendered,
)
from tests.support.waiting import TIMEOUT_MS

expect.set_options(timeout=TIMEOUT_MS)
CAMERA_JS = "document.querySelector('.pane.scene').pane.projection.camera.eye"
PLAYER_VIEW_JS = "document.querySelector('.descent-lab').playerView"
TWO_TOWNS_QUERY = "data=two-towns&" + SOURCES["two-towns"].default_query
LAPTOP_VIEWPORT = {"width": 1366, "height": 768}
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@cache
def get_shared_context(browser, options_json):
    """Return the one context of `browser` that has the JSON-encoded options `options_json`.

    An empty tab keeps its renderer process for localhost alive. With `TEST_CHROMIUM_FLAGS`, later tabs join
    that process and reuse its compiled scripts, which more than halves the time to open a page.
    """
    context = browser.new_context(**json.loads(options_json))
    context.set_default_timeout(TIMEOUT_MS)
    empty_tab = context.new_page()
    empty_tab.route("**", lambda route: route.fulfill(content_type="text/html", body=""))
    empty_tab.goto("http://localhost/")
    return context


@contextmanager
def open_tab(
    browser, viewport=LAPTOP_VIEWPORT, reduced_motion="reduce", color_scheme="light", **context_options
):
    """Yield a new tab, with its own history and sessionStorage, in a context that has `context_options`."""
    with get_shared_context(browser, json.dumps(context_options, sort_keys=True)).new_page() as page:
        page.set_viewport_size(viewport)
        page.emulate_media(reduced_motion=reduced_motion, color_scheme=color_scheme)
        try:
            yield page
        finally:
            if page.url.startswith("http"):
                page.evaluate("localStorage.clear()")  # Streamlit stores the sidebar's state there


@contextmanager
def visit_page(browser, url, script="", **options):
    """Yield a page opened at `url`. Fail on an app exception, a console error or a request to another host."""
    errors, origin = [], urlparse(url).netloc

    def record_console_error(message):
        # On a deep link, Streamlit finds its base path by trying the page's own path first.
        is_base_path_probe = re.search(r"/\w+/_stcore/(health|host-config)$", message.location["url"])
        if message.type == "error" and not is_base_path_probe:
            errors.append(message.text)

    with open_tab(browser, **options) as page:
        page.add_init_script(script)
        page.on("console", record_console_error)
        page.on("pageerror", errors.append)
        page.on("request", lambda r: urlparse(r.url).netloc in (origin, "") or errors.append(r.url))
        page.goto(url)
        if origin:
            wait_until_rendered(page)
        yield page
        assert page.get_by_test_id("stException").count() == 0 and not errors


def submit_text(page, label, text):
    box = page.get_by_role("textbox", name=label)
    box.fill(text)
    box.press("Enter")


def select_option(page, label, option):
    """Type and choose `option` in the select box `label`, once no script run can replace the box."""
    wait_until_rendered(page)
    page.get_by_role("combobox", name=label).click()
    page.keyboard.type(option)
    page.get_by_role("option", name=option).click()


def delete_table_row(page, y):
    """Select the row of the table editor that is `y` pixels below its top, and press Delete."""
    wait_until_rendered(page)
    grid = page.get_by_test_id("stDataFrame")
    grid.click(position={"x": 15, "y": y}, delay=100)
    expect(grid.get_by_label("Delete row(s)")).to_be_attached()
    expect(grid.locator(":focus")).to_be_attached()  # the grid takes the focus in a later animation frame
    page.keyboard.press("Delete")


def upload_file(page, content, name="table.csv", which="first"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    getattr(page.locator("input[type=file]"), which).set_input_files(file)


def navigate_to(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title).click()
    expect(page).to_have_title(re.compile(title))


@contextmanager
def wait_for_redraw(page):
    """On exit, wait until the first player has been redrawn."""
    root = page.locator(".descent-lab").first
    previous = root.get_attribute("data-drawn")
    yield
    expect(root).not_to_have_attribute("data-drawn", previous)
    wait_until_rendered(page)


def get_headline(page):
    return page.locator(".lead").first


def wait_for_camera(page):
    """Wait until the 3D camera has the same position in three consecutive animation frames, and return it."""
    return page.evaluate(f"""async () => {{
      const positions = [];
      while (positions.length < 3 || new Set(positions.slice(-3)).size > 1) {{
        await new Promise(requestAnimationFrame);
        positions.push(JSON.stringify({CAMERA_JS}));
      }}
      return JSON.parse(positions.at(-1));
    }}""")


def drag_camera(page):
    """Drag the 3D surface to rotate it, and return the new camera position."""
    box = page.locator(".pane.scene").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 290, box["y"] + 170)
    page.mouse.up()
    return wait_for_camera(page)


def get_query_parameters(page):
    return parse_qs(urlparse(page.url).query)


def get_map_pixel(page, x_fraction, y_fraction):
    """Return the page coordinates, in pixels, of the point at these fractions of the contour map's axes."""
    page.locator(".pane.map").scroll_into_view_if_needed()
    wait_for_layout(page)
    box = page.locator(".map .nsewdrag").bounding_box()
    return box["x"] + x_fraction * box["width"], box["y"] + (1 - y_fraction) * box["height"]


def is_painted(page, name, x, y):
    """Return whether the canvas of the 2D pane `name` is non-transparent at data coordinates (`x`, `y`)."""
    return page.evaluate(
        """([name, x, y]) => {
          const { context, plot } = document.querySelector(`.pane.${name}`).pane, { xaxis, yaxis } = plot._fullLayout;
          return context.getImageData(xaxis._offset + xaxis.c2p(x), yaxis._offset + yaxis.c2p(y), 1, 1).data[3] > 0;
        }""",
        [name, x, y],
    )


def drag_slider_to(page, label, value):
    """Drag the slider with `label` to `value` without releasing the mouse button."""
    slider = page.get_by_role("slider", name=label, exact=True)
    spec = page.evaluate(
        f"label => {PLAYER_VIEW_JS}.spec.sliders.find((slider) => slider.label === label)", label
    )
    box, last = slider.bounding_box(), len(spec["values"]) - 1
    for index in (spec["index"], spec["values"].index(value)):
        page.mouse.move(box["x"] + 8 + (box["width"] - 16) * index / last, box["y"] + 16, steps=3)
        if index == spec["index"]:
            page.mouse.down()
