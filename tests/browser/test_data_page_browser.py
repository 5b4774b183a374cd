"""The Data page in Chromium: history, the tab's storage, and large pastes."""

import json
import re
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import expect

from tests.support.browser import wait_until_rendered
from tests.support.data import TAB_RECORD_V1_PATH
from tests.support.page_actions import get_headline, select_option, upload_file, visit_page

READ_RECORD = "sessionStorage.getItem('descent-lab')"
BATCHES = b"Batch,Dose,Yield\n1,5,10\n2,3,40\n3,9,20\n1,1,12\n2,4,44\n3,7,22\n"


def test_back_and_reload_keep_the_new_tables_settings(browser, address):
    with visit_page(browser, f"{address}/?data=own&rows=2:3") as page:
        upload_file(page, b"a,y\n1,2\n2,4\n3,6\n4,9\n")
        expect(get_headline(page)).to_contain_text("2 rows (2 left out)")
        upload_file(page, BATCHES)
        expect(get_headline(page)).to_contain_text("6 rows: Yield from Batch")
        page.get_by_text("How the file was read").click()
        select_option(page, "Batch", "category")
        page.wait_for_function(f"{READ_RECORD}.includes('category')")
        assert parse_qs(urlparse(page.url).query)["type"] == ["1=category"] and "Batch" not in page.url

        page.reload()
        expect(page.get_by_role("combobox", name="Batch")).to_have_value("category")
        wait_until_rendered(page)
        page.go_back()
        expect(page.get_by_text("These columns are a guess")).to_be_visible()
        wait_until_rendered(page)
        with page.expect_navigation(url=re.compile("rows=")):
            page.evaluate("history.back()")
        expect(page).to_have_url(re.compile(r"\?data=own$"))
        expect(get_headline(page)).to_contain_text("6 rows: Yield from Batch")


def test_forget_my_data_clears_this_tab_but_not_a_copy(browser, address):
    with visit_page(browser, address) as page:
        upload_file(page, BATCHES)
        page.wait_for_function(f"{READ_RECORD}?.includes('table.csv')")
        with page.expect_popup() as popup:
            page.evaluate("void window.open('/_stcore/health')")
        page.get_by_role("button", name="Forget my data").first.click()
        page.wait_for_function(f"{READ_RECORD} === null")
        expect(get_headline(page)).to_contain_text("food-truck chain")
        assert "table.csv" in popup.value.evaluate(READ_RECORD)
        popup.value.close()

        upload_file(page, b"a,y\n1,2\n2,4\n3,6\n", "next.csv")
        page.wait_for_function(f"{READ_RECORD}?.includes('next.csv')")
        assert "table.csv" not in page.evaluate(READ_RECORD)


def test_bundled_table_is_downloaded_in_the_units_shown(browser, address):
    with visit_page(browser, address) as page:
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").last.click()
        lines = download.value.path().read_text("utf-8-sig").replace('"', "").splitlines()
        assert lines[:2] == ["Population,Profit", "161475.302,140053.8599"] and len(lines) == 98


def test_paste_above_the_websocket_limit_is_read(browser, address):
    copy_rows = """() => navigator.clipboard.writeText("x\\ty\\tnote\\n" +
        Array.from({length: 27000}, (_, i) => `${i}\\t${2 * i + i % 3}\\t${"n".repeat(1000)}`).join("\\n"))"""
    with visit_page(browser, address) as page:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Paste cells").click()
        page.get_by_label("Cells copied").click()
        page.evaluate(copy_rows)
        page.keyboard.press("ControlOrMeta+V")
        expect(get_headline(page)).to_contain_text("27,000 rows: y from x")
        expect(page.get_by_label("Cells copied")).to_be_hidden()


def test_record_of_the_released_app_opens_in_a_tab(browser, address):
    script = f"sessionStorage.setItem('descent-lab', {json.dumps(TAB_RECORD_V1_PATH.read_text('utf-8'))})"
    with visit_page(browser, f"{address}/?data=own&sheet=2&rows=2:6&rate=0.1", script) as page:
        expect(get_headline(page)).to_contain_text("5 rows (1 left out): Crop from Rain")
        page.get_by_role("button", name="Undo the replacement").click()
        expect(get_headline(page)).to_contain_text("12 rows: Umsatz from Werbung")
        expect(page.get_by_role("textbox", name="Steps")).to_have_value("700")
