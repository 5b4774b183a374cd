"""The browser that the tests of this directory share."""

import pytest

from tests.support.browser import (
    TEST_CHROMIUM_FLAGS,
    TEST_CHROMIUM_PATH,
    launch_chromium,
)
from tests.support.data import skip_or_fail


@pytest.fixture(scope="package")
def browser():
    if not TEST_CHROMIUM_PATH:
        skip_or_fail("no chromium on PATH")
    with launch_chromium(TEST_CHROMIUM_PATH, TEST_CHROMIUM_FLAGS) as browser:
        yield browser
