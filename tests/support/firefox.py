"""Start the installed Firefox through Marionette. Playwright sends commands that its ESR release lacks."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

lazy from marionette_driver.marionette import Marionette

from tests.support.data import skip_or_fail
from tests.support.waiting import TIMEOUT_SECONDS

FIREFOX_PATH = shutil.which("firefox-esr") or shutil.which("firefox")
HOME_KEY = "\ue011"  # WebDriver's code for the Home key


@contextmanager
def launch_firefox(log_directory):
    """Yield a session of a headless Firefox that resolves no host name. A search waits for its element."""
    if not (FIREFOX_PATH and find_spec("marionette_driver")):
        skip_or_fail("no firefox on PATH, or no marionette-driver")
    firefox = Marionette(
        port=0,
        app="fxdesktop",
        bin=FIREFOX_PATH,
        headless=True,
        gecko_log=str(log_directory / "gecko.log"),
        prefs={"network.dns.disabled": True},
    )
    try:
        firefox.start_session()
        firefox.timeout.implicit = TIMEOUT_SECONDS
        yield firefox
    finally:
        firefox.instance.close(clean=True)
