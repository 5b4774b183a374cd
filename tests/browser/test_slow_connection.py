"""The app in Chromium: edits on a slow connection, rejected text, and messages on a scrolled page."""

import re

import pytest
from playwright.sync_api import expect

from gd_app.settings.schema import MAX_CHOSEN_STARTS
from tests.support.browser import wait_for_previews, wait_until_rendered
from tests.support.delay_proxy import run_delay_proxy
from tests.support.page_actions import (
    PLAYER_VIEW_JS,
    drag_slider_to,
    get_headline,
    get_map_pixel,
    get_query_parameters,
    navigate_to,
    submit_text,
    visit_page,
)

DELAY_SECONDS = 0.08


@pytest.fixture
def proxy(address):
    with run_delay_proxy(address, DELAY_SECONDS) as proxy:
        yield proxy


@pytest.fixture
def open_page(browser, proxy):
    return lambda path, **options: visit_page(browser, f"{proxy.address}/{path}", **options)


def click_page_link(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title).click()


def test_released_rate_survives_an_immediate_page_change(open_page, proxy):
    with open_page("descent?start=2,5") as page:
        with proxy.pause():  # the server receives both requests at once
            drag_slider_to(page, "Learning rate", 0.005)
            page.mouse.up()
            click_page_link(page, "Prediction")
        expect(get_headline(page)).to_contain_text("predicted Profit")
        expect(page.get_by_role("textbox", name="Learning rate")).to_have_value("0.005")

        # The release is sent with every later request, and must not undo a later edit.
        submit_text(page, "Learning rate", "0.01")
        expect(page).to_have_url(re.compile(r"rate=0\.01"))
        navigate_to(page, "Model")
        wait_until_rendered(page)
        assert get_query_parameters(page)["rate"] == ["0.01"]


def test_preview_request_during_a_page_change_does_not_blank_the_page(open_page, proxy):
    with open_page("model?hand=0,-1") as page:
        drag_slider_to(page, "w", 2)
        page.mouse.up()
        expect(page).to_have_url(re.compile("hand=2"))
        wait_until_rendered(page)
        wait_for_previews(page)
        with proxy.pause():
            page.get_by_role("button", name="Use as a start").dblclick()
            page.evaluate(f"{PLAYER_VIEW_JS}.previews = {{}}")  # so the old page requests its previews again
            wait_for_previews(page)
        expect(get_headline(page)).to_contain_text("All 9 starts")
        expect(page.locator(".pane.scene")).to_be_visible()
        assert get_query_parameters(page)["start"] == ["2,-1"]


def test_rejected_formula_stays_in_its_box(open_page):
    with open_page("model?formula=a*x") as page:
        box, error = page.get_by_role("textbox", name="Formula"), page.locator(".invalid")
        submit_text(page, "Formula", "a*exp(b*x")
        expect(error).to_contain_text("never closed")
        submit_text(page, "Steps", "7")
        expect(page).to_have_url(re.compile("steps=7"))
        wait_until_rendered(page)
        assert (
            box.input_value() == "a*exp(b*x"
            and error.is_visible()
            and get_query_parameters(page)["formula"] == ["a*x"]
        )

        submit_text(page, "Formula", "a*exp(b*x)")
        expect(error).to_have_count(0)
        expect(page).to_have_url(re.compile("exp"))


def test_start_limit_message_is_visible_on_a_scrolled_page(open_page):
    starts = "&".join(f"start={index / 10},0" for index in range(MAX_CHOSEN_STARTS))
    with open_page(f"loss_surface?{starts}&steps=5", viewport={"width": 600, "height": 500}) as page:
        page.locator(".pane.map").evaluate("pane => pane.scrollIntoView({ block: 'center' })")
        expect(page.locator("h1")).not_to_be_in_viewport()
        page.mouse.click(*get_map_pixel(page, 0.5, 0.5))
        expect(page.get_by_text(f"at most {MAX_CHOSEN_STARTS} chosen starts")).to_be_in_viewport(ratio=1)
