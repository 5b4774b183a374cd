"""The player in Chromium: its camera, sliders, map and playback."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from gd_app.datasets.bundled import SOURCES
from gd_core import fit
from tests.support.browser import (
    wait_for_previews,
    wait_until_rendered,
)
from tests.support.data import load_bundled
from tests.support.page_actions import (
    CAMERA_JS,
    PHONE_OPTIONS,
    PLAYER_VIEW_JS,
    TWO_TOWNS_QUERY,
    drag_camera,
    drag_slider_to,
    get_headline,
    get_map_pixel,
    get_query_parameters,
    is_painted,
    open_tab,
    submit_text,
    visit_page,
    wait_for_camera,
    wait_for_redraw,
)


@pytest.mark.parametrize("path", ["loss_surface", "descent"])
def test_camera_persists_across_setting_changes_and_playback_until_reset(browser, address, path):
    with visit_page(browser, f"{address}/{path}") as page:
        reset_button = page.get_by_role("button", name="Reset camera")
        expect(reset_button).to_be_hidden()
        initial_camera, rotated_camera = page.evaluate(CAMERA_JS), drag_camera(page)
        assert rotated_camera != approx(initial_camera, abs=0.05)
        for label, text in (("Learning rate", "10"), ("Learning rate", "0.002")):
            with wait_for_redraw(page):
                submit_text(page, label, text)
            assert page.evaluate(CAMERA_JS) == approx(rotated_camera, abs=1e-6)
        page.get_by_label("Speed").select_option("0.25")
        page.get_by_role("button", name="Play", exact=True).click()
        playback_camera = drag_camera(page)
        assert playback_camera != approx(rotated_camera, abs=0.05)
        page.get_by_role("button", name="Pause").click()
        assert page.evaluate(CAMERA_JS) == approx(playback_camera, abs=1e-6)
        reset_button.click()
        expect(reset_button).to_be_hidden()
        page.wait_for_function(f"Math.abs({CAMERA_JS}.x - {initial_camera['x']}) < 1e-6")
        assert page.evaluate(CAMERA_JS) == approx(initial_camera, abs=1e-6)
        # Only the paths changed.
        assert page.evaluate("document.querySelector('.scene').pane.renderCount") == 1


@pytest.mark.parametrize(
    ("path", "device", "press"),
    [
        ("descent", {}, "click"),
        ("loss_surface", {"has_touch": True}, "click"),
        ("loss_surface", PHONE_OPTIONS, "tap"),
    ],
    ids=["mouse", "mouse on a touch laptop", "finger on a phone"],
)
def test_click_or_tap_on_contour_map_adds_one_start(browser, address, path, device, press):
    with visit_page(browser, f"{address}/{path}", **device) as page:
        w, b = page.evaluate(
            "['xaxis', 'yaxis'].map(a => document.querySelector('.map .plot').layout[a].range)"
        )
        with wait_for_redraw(page):
            (page.touchscreen.tap if press == "tap" else page.mouse.click)(*get_map_pixel(page, 0.25, 0.9))
        wait_for_previews(page)  # a duplicate click event would have arrived by now
        (start,) = (np.array(text.split(","), float) for text in get_query_parameters(page)["start"])
        assert (start - np.array([w[0], b[0]])) / np.ptp([w, b], axis=1) == approx([0.25, 0.9], abs=0.01)
        assert (
            page.evaluate(f"{PLAYER_VIEW_JS}.animation.runs.map((run) => !!run.hasUserStart)")
            == [True] + [False] * 8
        )
        assert is_painted(page, "map", *start)


def test_keyboard_rotates_surface_and_adds_start(browser, address):
    with visit_page(browser, f"{address}/loss_surface?steps=20") as page:
        step_readout, initial_camera = page.locator(".controls output"), page.evaluate(CAMERA_JS)
        page.get_by_role("slider", name="Learning rate").press("Tab")
        page.keyboard.press("ArrowLeft")
        assert wait_for_camera(page) != approx(initial_camera, abs=0.05)
        expect(step_readout).to_have_text("Step 20 of 20")  # the playback controls did not get the key

        page.locator(".scene .save").press("Tab")
        ranges = page.evaluate(
            "['xaxis', 'yaxis'].map(a => document.querySelector('.map .plot').layout[a].range)"
        )
        for key in ("ArrowLeft", "ArrowUp", "ArrowUp", "Enter"):
            page.keyboard.press(key)
        expect(page).to_have_url(re.compile("start="))
        start = np.array(get_query_parameters(page)["start"][0].split(","), float)
        assert (start - np.min(ranges, axis=1)) / np.ptp(ranges, axis=1) == approx([0.475, 0.55])


def test_rate_slider_previews_paths_on_drag_and_commits_on_release(browser, address):
    with visit_page(browser, f"{address}/descent?start=2,5") as page:
        wait_for_previews(page)
        cache_key = page.evaluate(f"{PLAYER_VIEW_JS}.previews.rates.cacheKey")
        expect(page.locator(".limit")).to_have_text("stable limit 0.0243")
        first_iterate = fit(*load_bundled("food_trucks"), rate=0.023, steps=1, start=(2, 5)).best.path[1]
        assert not is_painted(page, "map", *first_iterate)
        drag_slider_to(page, "Learning rate", 0.03)
        expect(page.locator(".caption")).to_contain_text("at 0.03: diverged")
        page.mouse.up()
        expect(get_headline(page)).to_contain_text("Diverged")
        wait_until_rendered(page)

        drag_slider_to(page, "Learning rate", 0.023)
        expect(page.locator(".caption")).to_contain_text("at 0.023: unfinished")
        assert is_painted(page, "map", *first_iterate) and get_query_parameters(page)["rate"] == ["0.03"]
        page.mouse.up()
        expect(page.get_by_role("textbox", name="Learning rate")).to_have_value("0.023")
        expect(page.locator(".caption")).to_be_hidden()
        assert page.evaluate(f"{PLAYER_VIEW_JS}.spec.previewKeys.rates") == cache_key  # no refetch is needed


def test_hover_previews_path_to_local_minimum(browser, address):
    with visit_page(browser, f"{address}/loss_surface?{TWO_TOWNS_QUERY}") as page:
        wait_for_previews(page)
        minima = page.evaluate(f"{PLAYER_VIEW_JS}.animation.minima")
        for minimum, x_fraction in zip(minima, (0.9, 0.1), strict=True):
            page.mouse.move(*get_map_pixel(page, x_fraction, 0.85))
            x, y = page.evaluate(f"[[...{PLAYER_VIEW_JS}.hoverPath.x], [...{PLAYER_VIEW_JS}.hoverPath.y]]")
            assert [x[0], y[0]] == approx([x_fraction, 0.85], abs=0.03)
            assert [x[-1], y[-1]] == approx(minimum["position"], abs=0.002)

        page.mouse.move(*get_map_pixel(page, *minima[0]["position"]))
        weights = re.search(r"w = .*\)", get_headline(page).inner_text())[0]
        expect(page.locator(".map .tooltip")).to_contain_text(weights)
        expect(page.locator(".table")).to_contain_text(weights)
        assert is_painted(page, "map", *map(float, re.findall(r"= ([\d.]+)", weights)[:2]))


def test_parameter_slider_previews_line_and_standardizing_preserves_it(browser, address):
    x, y = load_bundled("food_trucks")
    loss = f"{np.mean((2 * x - 1 - y) ** 2) / 2:.4g}"
    with visit_page(browser, f"{address}/model?hand=0,-1") as page:
        wait_for_previews(page)
        drag_slider_to(page, "w", 2)
        expect(page.locator(".caption")).to_have_text(f"Loss {loss}")
        assert is_painted(page, "map", 2, -1) and not is_painted(page, "map", 0, 10)
        assert is_painted(page, "slice-1", 10, np.mean((2 * x + 10 - y) ** 2) / 2)  # b's curve follows w
        assert is_painted(page, "fit", 140_000, 270_000) and get_query_parameters(page)["hand"] == ["0,-1"]
        page.mouse.up()
        expect(get_headline(page)).to_contain_text(loss)
        page.get_by_text("More settings").click()
        page.get_by_text("Standardize x").click()
        expect(page.locator(".slider output")).to_have_text(["2", f"{2 * x.mean() - 1:.6g}"])
        expect(get_headline(page)).to_contain_text(loss)
        wait_until_rendered(page)
        w_values = page.evaluate(f"{PLAYER_VIEW_JS}.spec.sliders[0].values")
        with wait_for_redraw(page):
            page.mouse.click(*get_map_pixel(page, 0.25, 0.5))
        w_text = page.locator(".slider output").first.inner_text()
        assert float(w_text.replace("−", "-")) == approx(np.quantile(w_values, 0.25), abs=0.06)


def test_all_views_show_same_step_and_step_persists_across_tabs(browser, address):
    """Each view draws the iterate that Python computed for the current step, and no later iterate."""
    run = fit(*load_bundled("food_trucks"), rate=0.001, steps=300, start=(0, 2)).best

    def get_view_points(step):
        (w, b), loss = run.path[step], run.losses[step]
        return [("map", w, b), ("loss", np.log1p(step), loss), ("fit", 2e5, 1e4 * (w * 20 + b))]

    with visit_page(browser, f"{address}/descent?rate=0.001&steps=300&start=0,2") as page:
        page.get_by_label("One step back").click()
        expect(page.locator(".controls output")).to_have_text("Step 299 of 300")
        page.get_by_role("slider", name="Step", exact=True).press("Home")
        for _ in range(4):
            page.keyboard.press("ArrowRight")
        page.get_by_label("One step back").click()
        expect(page.locator(".controls output")).to_have_text("Step 3 of 300")
        for step, expected in ((3, True), (40, False)):
            assert [is_painted(page, *point) for point in get_view_points(step)] == [expected] * 3

        # The canvas marker must coincide with a plotly marker at the run's parameters and loss.
        x, y = page.evaluate(
            """async ([w, b]) => {
              const { Plotly, plot, mesh, projection, context, figure } = document.querySelector('.scene').pane;
              const run = document.querySelector('.descent-lab').playerView.animation.runs[0];
              const point = figure.overlay.mapWindow.map(([low, high], i) => low + [run.x, run.y][i][3] * (high - low));
              const [low, high] = plot.layout.scene.zaxis.range, z = mesh.getHeight(...point);
              const pixel = projection.toPixel(...point, z);
              if (context.getImageData(...pixel, 1, 1).data.join() !== '213,94,0,255') throw new Error('no marker');
              const marker = { type: 'scatter3d', x: [w], y: [b], z: [low + z * (high - low) + 0.005], text: 'here' };
              await Plotly.addTraces(plot, { ...marker, marker: { size: 4 } });
              await Plotly.relayout(plot, { 'scene.hovermode': 'closest' });
              return pixel;
            }""",
            run.path[3].tolist(),
        )
        box = page.locator(".pane.scene").bounding_box()
        page.mouse.move(box["x"] + x, box["y"] + y, steps=4)
        expect(page.locator(".scene .hovertext")).to_contain_text("here")

        expect(page).to_have_url(re.compile("step=3"))
        page.get_by_role("tab", name="One step").click()
        expect(get_headline(page)).to_contain_text("Step 4 takes")


def test_player_autoplays_unless_reduced_motion_is_set(browser, address):
    # The label is read as soon as each spec is drawn, because a playback may end before the test looks.
    label_recorder = """window.labels = [];
    new MutationObserver(() => labels.push(document.querySelector('.controls .play')?.textContent))
      .observe(document, { subtree: true, attributeFilter: ['data-drawn'] });"""
    with visit_page(browser, f"{address}/descent", label_recorder, reduced_motion="no-preference") as page:
        assert "Pause" in page.evaluate("labels")
        page.emulate_media(reduced_motion="reduce")
        with wait_for_redraw(page):
            submit_text(page, "Steps", "300")
        expect(page.locator(".controls output")).to_have_text("Step 300 of 300")
        assert page.evaluate("labels.at(-1)") == "Play"


def test_minimum_marker_at_top_edge_is_not_clipped(browser, address):
    with visit_page(
        browser, f"{address}/loss_surface?data=sunspots&{SOURCES['sunspots'].default_query}"
    ) as page:

        def read_opacity_around(position):
            return page.locator(".pane.map").evaluate(
                """({ pane }, position) => {
                    const [x, y] = pane.projection.toPixel(...position);
                    return [-7, 7].map((dy) => pane.context.getImageData(x, y + dy, 1, 1).data[3]);
                }""",
                position,
            )

        edge = [0.5, 0.995]
        assert read_opacity_around(edge)[0] == 0
        page.evaluate(
            f"""(position) => {{
                const view = {PLAYER_VIEW_JS};
                view.frameState.minima[0].position = position;
                view.paintOverlays();
            }}""",
            edge,
        )
        assert read_opacity_around(edge) == [255, 255]


def test_player_recovers_from_script_load_failure_and_webgl_context_loss(browser, address):
    with open_tab(browser) as page:
        page.route("**/plotly.min.js*", lambda route: route.abort())
        page.goto(f"{address}/loss_surface")
        expect(page.get_by_text("did not load")).to_be_visible()
        page.unroute("**/plotly.min.js*")
        wait_until_rendered(page)
        expect(page.get_by_text("did not load")).to_have_count(0)

        rotated_camera = drag_camera(page)
        context = "document.querySelector('.gl-container canvas').getContext('webgl')"
        page.evaluate(f"{context}.getExtension('WEBGL_lose_context').loseContext()")
        page.wait_for_function("document.querySelector('.scene').pane.renderCount === 2")
        assert not page.evaluate(f"{context}.isContextLost()") and page.evaluate(CAMERA_JS) == approx(
            rotated_camera, abs=1e-6
        )


def test_2d_views_play_without_webgl(browser, address):
    no_webgl = """const get = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
      return kind.includes('webgl') ? null : get.call(this, kind, ...rest);
    };"""
    with visit_page(browser, f"{address}/descent?steps=10", no_webgl) as page:
        expect(page.get_by_text("needs WebGL")).to_be_visible()
        page.get_by_label("One step back").click()
        expect(page.locator(".controls output")).to_have_text("Step 9 of 10")
        assert page.locator(".js-plotly-plot").count() == 3
