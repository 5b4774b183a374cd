"""An upload stays in the server's memory, and is freed when its user forgets it or leaves."""

import sys

import pytest
import requests

from tests.support.browser import run_server
from tests.support.client_actions import edit_cells, open_file_tab, upload_inputs
from tests.support.data import ROOT
from tests.support.streamlit_client import StreamlitClient
from tests.support.waiting import wait_until

# The app, with an extra route that counts the datasets in memory and the uploads spooled to disk.
INSTRUMENTED_SERVER_SCRIPT = """
import gc, sys, tempfile
sys.path.insert(0, {root!r})
import streamlit as st
from starlette.responses import JSONResponse
from starlette.routing import Route
import app
from gd_app.datasets.user_dataset import UserDataset
from gd_app.ui import server

spilled = []
tempfile.SpooledTemporaryFile.rollover = lambda file: spilled.append(file)
def count(request):
    return JSONResponse([sum(type(item) is UserDataset for item in gc.get_objects()), len(spilled)])
watched = st.App(app.main, lifespan=server.lifespan, routes=[Route("/count", count)])
import uvicorn
st.config.set_option("server.disconnectedSessionTTL", 1)
uvicorn.run(watched, port=int(sys.argv[2]), log_level="warning")
"""


@pytest.fixture(scope="module")
def address():
    with run_server((sys.executable, "-c", INSTRUMENTED_SERVER_SCRIPT.format(root=str(ROOT)))) as (
        address,
        _,
    ):
        yield address


def test_upload_stays_in_memory_and_is_freed_after_session_expires(address):
    def get_counts():
        return requests.get(f"{address}/count", timeout=30).json()

    with StreamlitClient(address) as client:
        client.open("")
        client.upload_file("big.csv", b"x,y\n" + b"1.00000000001,2\n2.00000000001,5\n" * 50_000)
        assert "100,000 rows" in client.text and get_counts() == [1, 0]
    wait_until(lambda: get_counts() == [0, 0])


def test_forget_my_data_releases_the_servers_copy(client):
    def count_tables():
        return requests.get(f"{client.address}/count", timeout=30).json()[0]

    client.open("")
    client.upload_file("t.csv", b"a,y\n1,2\n2,4\n3,6\n")
    edit_cells(client, {0: {"y": "3"}})
    open_file_tab(client)
    upload_inputs(client, "new.csv", b"a\n7\n")
    client.open("")
    assert count_tables() > 0
    client.press("Forget my data")
    assert "were deleted" in client.text and client.query == "data=food-trucks"
    wait_until(lambda: count_tables() == 0)
    client.open("", "data=own")
    assert "The file is needed" in client.text
