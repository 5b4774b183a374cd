"""Two replicas behind nginx with the documented configuration, in Chromium."""

import re
import sys
from urllib.parse import urlparse

from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support.browser import run_server, wait_for_previews
from tests.support.nginx import find_nginx, run_nginx
from tests.support.page_actions import get_headline, navigate_to, upload_file
from tests.support.waiting import TIMEOUT_MS

COMMAND = (sys.executable, "-m", "streamlit", "run", "app.py", "--server.address", "127.0.0.1")


def make_csv(row_count):
    """Return a made-up table. 5,000 rows exceed the buffer above which nginx would use a temporary file."""
    return ("dose,response\n" + "".join(f"{i / 8},{i / 4 + i % 7}\n" for i in range(row_count))).encode()


def get_replica_port(page):
    (value,) = [
        cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "descent_lab_replica"
    ]
    return int(value.rpartition(":")[2])


def test_sessions_are_sticky_and_a_tab_restores_its_table_when_its_replica_is_killed(browser, tmp_path):
    find_nginx()
    with run_server(COMMAND, base_path="/lab") as first, run_server(COMMAND, base_path="/lab") as second:
        replicas = {urlparse(url).port: process for url, process in (first, second)}
        with run_nginx(list(replicas), tmp_path) as port, browser.new_page() as page:
            # Two visitors with one IP address go to different replicas.
            stream_url = f"ws://127.0.0.1:{port}/lab/_stcore/stream"
            with connect(stream_url, proxy=None) as one, connect(stream_url, proxy=None) as other:
                assert one.response.headers["Set-Cookie"] != other.response.headers["Set-Cookie"]

            page.set_default_timeout(TIMEOUT_MS)
            page.goto(f"http://127.0.0.1:{port}/lab/model?data=co2-tax")
            wait_for_previews(page)
            navigate_to(page, "Data")
            expect(page).to_have_url(re.compile(r"/lab/?\?.*data=co2-tax"))
            upload_file(page, make_csv(5000), "first.csv")
            expect(get_headline(page)).to_contain_text("5,000 rows")
            page.wait_for_function("sessionStorage['descent-lab']?.includes('first.csv')")
            # The new name can appear on the page only if a replica reads the table from the tab.
            page.evaluate(
                "sessionStorage['descent-lab'] = sessionStorage['descent-lab'].replace('first', 'restored')"
            )

            killed_port = get_replica_port(page)
            replicas.pop(killed_port).kill()
            expect(page.get_by_text("Read restored.csv")).to_be_attached()
            expect(get_headline(page)).to_contain_text("5,000 rows")
            assert [get_replica_port(page)] == list(replicas)
            upload_file(page, make_csv(12), "second.csv")
            expect(get_headline(page)).to_contain_text("12 rows")
            assert page.get_by_test_id("stException").count() == 0
