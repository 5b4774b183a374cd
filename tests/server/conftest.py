"""The client of each server test."""

import pytest

from tests.support.streamlit_client import StreamlitClient


@pytest.fixture
def client(address):
    """Yield a new session on the shared server, with no page open."""
    with StreamlitClient(address) as client:
        yield client
