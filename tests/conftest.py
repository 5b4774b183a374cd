"""Shared fixtures, markers and Hypothesis settings."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.browser import run_server
from tests.support.data import ROOT, skip_or_fail

# The deadline and the too_slow check measure wall time, so they would fail on a busy machine.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    """Limit BLAS to one thread per worker, because the workers already occupy every core."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def pytest_collection_modifyitems(items):
    """Mark each test that starts a server, or a browser too, by its directory."""
    for item in items:
        for marker in {"server": ["server"], "browser": ["server", "browser"]}.get(item.path.parent.name, []):
            item.add_marker(marker)


@pytest.fixture(scope="session")
def address():
    """Yield the URL of the app's server, which all tests of one worker share."""
    with run_server() as (address, _):
        yield address


@pytest.fixture(scope="session")
def reference():
    """Return the directory of the reference datasets."""
    directory = Path(os.environ.get("DESCENT_LAB_REFERENCE", ROOT.parent / "shared" / "reference"))
    if not directory.is_dir():
        skip_or_fail("no reference files: set DESCENT_LAB_REFERENCE to their directory")
    return directory


@pytest.fixture(scope="session")
def course_file(reference):
    return reference / "course" / "ex1data1.txt"
