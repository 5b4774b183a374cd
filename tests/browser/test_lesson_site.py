"""An exported lesson, played from disk with no network in Chromium and in Firefox."""

import re

import pytest
from playwright.sync_api import expect

from gd_app.cli import main
from tests.support.firefox import HOME_KEY, launch_firefox
from tests.support.lessons import VERSION_1_PATH
from tests.support.page_actions import visit_page
from tests.support.waiting import wait_until

MAP_IMAGE_JS = "document.querySelector('#player .map > canvas').toDataURL()"


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    assert main(["lesson", "export", str(VERSION_1_PATH), "--output", str(directory)]) == 0
    return directory


def test_exported_lesson_plays_from_disk_in_chromium(browser, site_directory):
    with visit_page(browser, (site_directory / "index.html").as_uri(), offline=True) as page:
        expect(page.locator("h1")).to_have_text("Seedlings <b>$1 and $2</b>")
        expect(page.locator("footer")).to_contain_text("answers can be read in the source")
        page.get_by_role("link", name="The <i>slope</i>").last.click()
        step, feedback = page.locator("#player .controls output"), page.locator(".feedback")
        expect(step).to_have_text("Step 0")
        expect(feedback).to_be_hidden()
        expect(page.locator(".details")).to_be_hidden()
        page.get_by_role("button", name="**Yes**, $1 to $2").click()
        expect(feedback).to_contain_text("Correct. <script>alert(1)</script> {w} is 1.98571")
        expect(page.locator(".restore")).to_contain_text("Back to the rate")

        final_image, final_text = page.evaluate(MAP_IMAGE_JS), step.text_content()
        page.get_by_role("button", name="Play").press("Home")
        assert page.evaluate(MAP_IMAGE_JS) != final_image
        page.get_by_role("button", name="Play").click()
        expect(step).to_have_text(final_text)
        page.get_by_label("Learning rate").press("Home")
        expect(page.locator(".caption")).to_contain_text(" at 0.0")

        page.get_by_role("link", name="3", exact=True).click()
        page.wait_for_url("**/step-3.html")  # until its scripts have run, Enter would reload the page
        # The table has decimal commas, so 140.000 has a thousands separator.
        for guess, is_correct in {"150": False, "140": True, "140.000": False, "140,5": True}.items():
            verdict = "Correct: the answer is 142" if is_correct else "The answer is 142"
            page.get_by_label("Your answer").fill(guess)
            page.get_by_label("Your answer").press("Enter")
            expect(feedback).to_contain_text(verdict)
        expect(page.locator("#plot-0")).to_contain_text("Your prediction")


def test_exported_lesson_plays_from_disk_in_firefox(site_directory, tmp_path):
    with launch_firefox(tmp_path) as firefox:

        def find_element(selector):
            return firefox.find_element("css selector", selector)

        firefox.navigate((site_directory / "step-1.html").as_uri())
        find_element("#player [data-drawn]")
        assert (
            find_element(".controls output").text == "Step 0" and not find_element(".feedback").is_displayed()
        )
        find_element("button[data-correct]").click()
        assert find_element(".feedback").text.startswith("Correct. <script>alert(1)</script>")
        find_element(".restore:not(:empty)")
        wait_until(lambda: re.fullmatch(r"Step (\d+) of \1", find_element(".controls output").text))

        final_image = firefox.execute_script(f"return {MAP_IMAGE_JS}")
        find_element(".slider input").send_keys(HOME_KEY)
        assert " at 0.0" in find_element(".caption:not(:empty)").text
        assert firefox.execute_script(f"return {MAP_IMAGE_JS}") != final_image
