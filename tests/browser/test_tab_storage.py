"""A user's dataset in Chromium: it persists across reloads and session expiry, in its own tab only."""

import sys
from urllib.parse import urlparse

from playwright.sync_api import expect

from tests.support.browser import run_server, wait_until_rendered
from tests.support.data import ROOT
from tests.support.page_actions import get_headline, upload_file, visit_page

GERMAN_CSV = (ROOT / "tests" / "files" / "cases" / "german.csv").read_bytes()
FIRST_X_JS = "document.querySelector('.js-plotly-plot')?.data?.[0].x[0]"


def test_edited_table_persists_across_reload_in_same_tab_only(browser, address):
    with visit_page(browser, address, viewport={"width": 1366, "height": 650}) as page:
        expect(page.get_by_role("button", name="Upload").first).to_be_in_viewport()
        upload_file(page, GERMAN_CSV, "german.csv")
        expect(get_headline(page)).to_contain_text("12 rows")
        wait_until_rendered(page)
        grid = page.get_by_test_id("stDataFrame")
        grid.dblclick(position={"x": 160, "y": 50}, delay=100)
        page.locator(".gdg-input").fill("950.5")
        page.keyboard.press("Enter")
        page.wait_for_function(f"{FIRST_X_JS} === 950.5")

        page.reload()
        page.wait_for_function(f"{FIRST_X_JS} === 950.5")
        assert urlparse(page.url).query == "data=own"
        upload_file(page, b"only\nwords\n")
        expect(page.get_by_text("has no column of numbers")).to_be_in_viewport(ratio=1)
        wait_until_rendered(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").last.click()
        saved = download.value.path().read_text("utf-8-sig").replace('"', "").splitlines()
        assert saved == GERMAN_CSV.decode("cp1252").replace("1.502", "950,5").splitlines()

        with visit_page(browser, page.url) as other:
            expect(get_headline(other)).to_contain_text("The file is needed")


def test_table_is_restored_after_server_session_expires(browser):
    """The tab reconnects without a reload, as after a long suspend, to a server that dropped its session."""
    command = (sys.executable, "-m", "streamlit", "run", "app.py", "--server.disconnectedSessionTTL", "0")
    socket_tracker = """window.sockets = [];
    window.WebSocket = class extends WebSocket { constructor(...a) { super(...a); sockets.push(this); } };"""
    with run_server(command) as (url, _), visit_page(browser, url, socket_tracker) as page:
        upload_file(page, GERMAN_CSV, "german.csv")
        page.wait_for_function("sessionStorage['descent-lab']?.includes('german.csv')")
        page.evaluate(
            "sessionStorage['descent-lab'] = sessionStorage['descent-lab'].replace('german', 'restored')"
        )
        page.evaluate("sockets.at(-1).close()")
        expect(page.get_by_text("Read restored.csv")).to_be_attached()
        expect(get_headline(page)).to_contain_text("12 rows")
