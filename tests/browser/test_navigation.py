"""Deep links, shared links and sidebar entries in Chromium."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    run_server,
    wait_until_rendered,
)
from tests.support.page_actions import (
    get_headline,
    get_map_pixel,
    get_query_parameters,
    navigate_to,
    select_option,
    submit_text,
    visit_page,
    wait_for_redraw,
)


@pytest.mark.parametrize(
    ("path", "shows", "then"),
    [
        ("", "food-truck chain", "food-truck chain"),
        ("model", "has a loss of", "has a loss of"),
        ("loss_surface", "One valley. All 8", "no run has reached its bottom"),
        ("descent", "All 8 runs converged in", "Unfinished after 20 steps"),
        ("prediction", "$114,347", "Unfinished after 20 steps"),
    ],
)
def test_deep_link_renders_on_fresh_server(browser, path, shows, then):
    with run_server() as (address, process), visit_page(browser, f"{address}/{path}") as page:
        expect(get_headline(page)).to_contain_text(shows)
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        assert page.locator(".scene .gl-container canvas").count() == (path in ("loss_surface", "descent"))
        if path == "prediction":
            submit_text(page, "Population", "70,000")
            expect(page.locator(".metrics")).to_contain_text(re.compile(r"\$44,555.*7\.3%"))
        submit_text(page.get_by_test_id("stSidebar"), "Steps", "20")
        expect(page).to_have_url(re.compile("steps=20"))
        expect(get_headline(page)).to_contain_text(then)
        listening = {
            c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"
        }
        assert listening and listening <= {"127.0.0.1", "::1"}


def test_slider_shows_current_value_after_range_change(browser, address):
    with visit_page(browser, f"{address}/loss_surface") as page:
        starts = page.get_by_test_id("stSliderThumbValue")
        with wait_for_redraw(page):
            page.mouse.click(*get_map_pixel(page, 0.3, 0.3))
        expect(get_headline(page)).to_contain_text("All 9 starts")
        expect(starts).to_have_text("8")
        page.get_by_role("button", name="Clear chosen starts").click()
        expect(get_headline(page)).to_contain_text("All 8 starts")
        wait_until_rendered(page)  # until the run ends, Streamlit may still show the previous run's slider
        expect(starts).to_have_text("8")


def test_validation_error_appears_beside_input_and_preserves_state(browser, address):
    with visit_page(browser, f"{address}/prediction?start=0,0&start=1,1") as page:
        page.get_by_text("More settings").click()
        box = page.get_by_role("textbox", name="Chosen starts")
        expect(box).to_be_visible()
        wait_until_rendered(page)  # the sidebar cannot scroll to the box until the expander has opened
        submit_text(page, "Chosen starts", "5")
        expect(page.locator(".invalid")).to_contain_text("needs 2 numbers")
        expect(page.locator(".invalid")).to_be_in_viewport()
        expect(box).to_have_value("5")
        assert get_query_parameters(page)["start"] == ["0,0", "1,1"]
        wait_until_rendered(page)
        assert 0 < box.bounding_box()["y"] - page.locator(".invalid").bounding_box()["y"] < 200


def test_link_restores_all_settings_on_fresh_server(browser, address):
    with visit_page(browser, f"{address}/model") as page:
        page.get_by_role("button", name="Use as a start").click()
        expect(get_headline(page)).to_contain_text("All 9 starts")
        page.get_by_role("button", name="New random starts").click()
        page.get_by_text("More settings").click()
        submit_text(page, "Mini-batch size", "8")
        expect(page).to_have_url(re.compile("batch=8"))
        navigate_to(page, "Descent")
        page.get_by_role("button", name="Pin this run").click()
        select_option(page, "Optimizer", "Adam")
        expect(page.locator(".table")).to_contain_text(
            re.compile("Plain descent.*batches of 8, seed 1.*Adam")
        )
        wait_until_rendered(page)
        url, table = page.url, page.locator(".table").inner_text()
    with run_server() as (fresh_address, _), visit_page(browser, url.replace(address, fresh_address)) as page:
        assert page.locator(".table").inner_text() == table
