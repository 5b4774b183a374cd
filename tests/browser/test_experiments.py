"""The experiments in Chromium: questions, answers and the link to the next one."""

import re

from playwright.sync_api import expect

from gd_app.lessons import EXPERIMENTS
from tests.support.browser import (
    wait_until_rendered,
)
from tests.support.page_actions import (
    LAPTOP_VIEWPORT,
    get_headline,
    navigate_to,
    select_option,
    visit_page,
)


def get_plots_max_y(page):
    """Return the y coordinate, in pixels, of the bottom edge of the plots once the answer is shown."""
    expect(page.get_by_text("The answer is")).to_be_visible()
    wait_until_rendered(page)
    pane_grid = page.locator(".pane-grid").bounding_box()
    return pane_grid["y"] + pane_grid["height"]


def test_experiment_results_are_hidden_until_revealed_and_then_fit_laptop_viewport(browser, address):
    with visit_page(
        browser, address + EXPERIMENTS["three-rates"].link, reduced_motion="no-preference"
    ) as page:
        expect(page.locator(".controls output")).to_have_text("Step 0")
        assert page.locator(".table").count() == 0 and page.locator(".controls .play").is_disabled()
        page.get_by_role("button", name="Show me").click()
        expect(page.locator(".table")).to_contain_text("diverged")
        expect(page.locator(".controls output")).to_contain_text("of 1,500")
        assert get_plots_max_y(page) <= LAPTOP_VIEWPORT["height"]


def test_example_applies_settings_and_shows_explanation_after_answer(browser, address):
    with visit_page(browser, address) as page:
        select_option(page, "Experiment", "The course's exact settings")
        expect(get_headline(page)).to_contain_text("The course stops")
        expect(page.get_by_text("62% above")).to_have_count(0)
        expect(page.locator(".metrics, .table")).to_have_count(0)
        page.get_by_text("Over 20%").click()
        expect(page.locator(".callout.success")).to_contain_text("Correct.")
        expect(page.locator(".metrics")).to_contain_text(re.compile(r"\$4,520.*\$2,798"))
        expect(page.locator(".table")).to_contain_text("$113,575")
        expect(page.get_by_text("62% above")).to_be_visible()
        page.get_by_role("link", name="Next experiment").click()
        expect(get_headline(page)).to_contain_text("Three runs stop")
        page.go_back()
        expect(get_headline(page)).to_contain_text("The course stops")
        navigate_to(page, "Loss surface")
        page.get_by_text("Two valleys", exact=True).click()
        expect(get_headline(page)).to_contain_text("Two valleys.")
        page.go_back()
        expect(get_headline(page)).to_contain_text("Unfinished after 1,500 steps")
        previous_url = page.url
        select_option(page, "Experiment", "Three learning rates")  # the server switches to the Descent page
        expect(page.locator("h1")).to_have_text("Descent")
        wait_until_rendered(page)
        page.go_back()
        expect(page).to_have_url(previous_url)


def test_loss_surface_experiment_answer_and_plots_fit_laptop_viewport(browser, address):
    with visit_page(browser, address + EXPERIMENTS["two-valleys"].link) as page:
        page.get_by_role("button", name="Show me").click()
        assert get_plots_max_y(page) <= LAPTOP_VIEWPORT["height"]
