"""The indicator that a page shows while it waits for a computation that reports no progress."""

from tests.support.page_actions import visit_page

# Mark the script as running, as Streamlit does, and return the indicator's opacity at each of the given times.
OPACITY_SCRIPT = """(times) => {
  const app = document.querySelector('[data-testid=stApp]');
  app.dataset.testScriptState = 'running';
  return times.map((milliseconds) => {
    for (const animation of app.getAnimations({ subtree: true })) animation.currentTime = milliseconds;
    return getComputedStyle(app, '::after').opacity;
  });
}"""


def test_slow_run_shows_an_indicator_and_a_quick_run_does_not(browser, address):
    with visit_page(browser, address) as page:
        app = page.get_by_test_id("stApp")
        assert app.evaluate("app => getComputedStyle(app, '::after').content") == "none"
        assert page.evaluate(OPACITY_SCRIPT, [500, 1500]) == ["0", "1"]
