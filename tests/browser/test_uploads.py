"""Uploaded and pasted tables in Chromium, from the Data page to the downloads."""

import csv
import re

import numpy as np
from playwright.sync_api import expect
from pytest import approx

from tests.support.browser import (
    wait_until_rendered,
)
from tests.support.page_actions import (
    delete_table_row,
    get_headline,
    navigate_to,
    select_option,
    submit_text,
    upload_file,
    visit_page,
)


def test_markup_in_column_names_is_escaped_from_upload_to_download(browser, address):
    x, y = "<b>$x$</b> *a* [l](/l) `q`", '=y <img src="/i"> %{x}'
    header = f'"{x}";"{y.replace(chr(34), 2 * chr(34))}"'
    with visit_page(browser, address) as page:
        upload_file(
            page, f"{header}\r\n1,5;4\r\n2,5;6,5\r\n3,5;8\r\nn/a;1\r\n".encode("utf-16"), "**a** <i>.csv"
        )
        expect(get_headline(page)).to_contain_text(f"3 rows (1 left out): {y} from {x}.")
        expect(page.locator(".xtitle")).to_have_text(x)
        for title in ("Model", "Loss surface", "Descent", "Prediction"):
            navigate_to(page, title)
            expected = y if title != "Descent" else "Loss"
            expect(page.locator(".ytitle", has_text=expected).last).to_have_text(expected)
            assert page.get_by_test_id("stMain").locator("b, em, img, a[href='/l']").count() == 0
        page.get_by_role("tab", name="Predict a whole file").click()
        upload_file(page, b"10\n20\n")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download predictions for 2 rows").click()
        rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines(), delimiter=";"))
        assert [float(row[1].replace(",", ".")) for row in rows[1:]] == approx(
            np.polyval([2, 7 / 6], [10, 20])
        )


def test_pasted_table_can_be_disambiguated_and_edited(browser, address):
    with visit_page(browser, address) as page:
        page.get_by_role("button", name="Paste cells").click()
        page.get_by_label("Cells copied").fill("x\ty\n1,000\t1\n2,000\t2\n3,000\t3\n4,000\t4")
        page.get_by_role("button", name="Use these cells").click()
        page.keyboard.press("Escape")
        page.get_by_role("button", name=re.compile("1,000.*1000$")).click()
        expect(get_headline(page)).to_contain_text("4 rows")
        wait_until_rendered(page)
        grid = page.get_by_test_id("stDataFrame")
        grid.dblclick(position={"x": grid.bounding_box()["width"] - 30, "y": 50}, delay=100)
        page.locator(".gdg-input").fill("-9")
        page.keyboard.press("Enter")
        page.wait_for_function("document.querySelector('.js-plotly-plot').data[0].y[0] === -9")
        wait_until_rendered(page)
        grid.click(position={"x": 80, "y": 180}, delay=100)  # clicking the trailing row appends a row
        expect(get_headline(page)).to_contain_text("4 rows (1 left out)")
        wait_until_rendered(page)
        page.keyboard.press("Escape")
        delete_table_row(page, 180)
        expect(get_headline(page)).to_contain_text("4 rows:")
        navigate_to(page, "Loss surface")
        expect(get_headline(page)).to_contain_text(re.compile("w = 0.004, .*b = −10"))


def test_second_upload_updates_column_selectors_and_persists_across_dataset_switch(browser, address):
    with visit_page(browser, address) as page:
        for x, y in (("Year", "Revenue"), ("Discount", "Sales")):
            upload_file(page, f"{x},{y}\n1,2\n2,5\n3,7\n".encode())
            expect(get_headline(page)).to_contain_text(f"{y} from {x}")
            expect(page.get_by_test_id("stMultiSelect")).to_contain_text(x)
        submit_text(page, "Steps", "77")
        expect(page).to_have_url(re.compile("steps=77"))
        select_option(page, "Data", "CO₂ tax")
        expect(get_headline(page)).to_contain_text("4 rows")
        delete_table_row(page, 50)
        expect(get_headline(page)).to_contain_text("3 rows: Emissions")
        select_option(page, "Data", "Your own table")
        expect(get_headline(page)).to_contain_text("Sales from Discount")
        expect(page).to_have_url(re.compile("steps=77"))


def test_downloaded_player_works_offline(browser, address, tmp_path):
    with visit_page(browser, address) as page:
        upload_file(page, b"</script><b>a,<i>c,y\n1,5,2\n2,3,5\n3,9,7\n4,1,1\n")
        expect(get_headline(page)).to_contain_text("4 rows")
        select_option(page, "From (x)", "<i>c")
        expect(get_headline(page)).to_contain_text("<i>c")
        page.keyboard.press("Escape")
        navigate_to(page, "Descent")
        page.get_by_role("tab", name="Download").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Player (offline HTML)").click()
        download.value.save_as(tmp_path / "descent.html")
    with visit_page(browser, (tmp_path / "descent.html").as_uri(), offline=True) as page:
        expect(page.locator("[data-drawn] .pane")).to_have_count(4)
        expect(page.locator("h1")).to_have_text("y from </script><b>a, <i>c")
        expect(page.locator(".map .xtitle")).to_have_text("w for </script><b>a")
        expect(page.locator("b, i:not(.swatch), .modebar-btn")).to_have_count(0)
