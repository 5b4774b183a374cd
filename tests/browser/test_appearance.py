"""Layout and colours in Chromium, on a phone and in the dark theme."""

from playwright.sync_api import expect

from tests.support.page_actions import (
    PHONE_OPTIONS,
    TWO_TOWNS_QUERY,
    get_headline,
    get_query_parameters,
    visit_page,
)


def test_swipe_over_plots_scrolls_page_and_table_fits_on_phone(browser, address):
    with visit_page(browser, f"{address}/loss_surface?{TWO_TOWNS_QUERY}", **PHONE_OPTIONS) as page:
        touch, main = page.context.new_cdp_session(page), page.get_by_test_id("stMain")
        for name in ("scene", "map", "fit"):
            page.locator(f".pane.{name}").evaluate("pane => pane.scrollIntoView({ block: 'center' })")
            box, previous = (
                page.locator(f".pane.{name}").bounding_box(),
                main.evaluate("main => main.scrollTop"),
            )
            for i, kind in enumerate(["touchStart", *["touchMove"] * 6]):
                touch_point = {"x": 200, "y": box["y"] + 200 - 20 * i}
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [touch_point]})
            page.wait_for_function(
                f"document.querySelector('[data-testid=stMain]').scrollTop > {previous + 50}"
            )
            touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        assert "start" not in get_query_parameters(page)
        assert page.locator(".table").evaluate("table => table.scrollWidth <= table.clientWidth")


def test_plots_follow_color_scheme_and_viewport_size(browser, address):
    with visit_page(browser, f"{address}/loss_surface", color_scheme="dark") as page:
        assert page.evaluate("document.querySelector('.map .plot').layout.font.color") == "#E9EDF5"
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("""() => {
          const plot = document.querySelector('.scene .plot');
          return plot.layout.width === plot.clientWidth && plot.clientWidth < 390;
        }""")


def test_headline_does_not_wrap_inside_equation(browser, address):
    with visit_page(browser, f"{address}/loss_surface", **PHONE_OPTIONS) as page:
        expect(get_headline(page)).to_have_text("One valley. All 8 starts rolled to w = 1.193, b = −3.896.")
        line = get_headline(page).locator("strong").bounding_box()
        equation = get_headline(page).get_by_text("b = −3.896.", exact=True).bounding_box()
        assert equation["y"] > line["y"] + 10 and equation["height"] < 1.5 * line["height"]


def test_phone_layout_keeps_model_and_sliders_on_one_screen_and_minimum_plot_height(browser, address):
    with visit_page(browser, f"{address}/model", **PHONE_OPTIONS) as page:
        fit, last_curve = (page.locator(selector).bounding_box() for selector in (".fit", ".slice-1"))
        assert fit["y"] + fit["height"] <= page.locator(".slider").first.bounding_box()["y"]
        assert last_curve["y"] + last_curve["height"] - fit["y"] < 620
    with visit_page(browser, f"{address}/prediction", **PHONE_OPTIONS) as page:
        assert page.locator(".pane.fit").evaluate("({ pane }) => pane.projection.box[3]") > 200


def test_primary_button_has_dark_text_in_dark_theme(browser, address):
    with visit_page(browser, f"{address}/model", color_scheme="dark") as page:
        expect(page.get_by_role("button", name="Use as a start")).to_have_css("color", "rgb(16, 20, 30)")
