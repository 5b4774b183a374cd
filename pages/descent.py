"""Step 4: the Descent page, whose tabs show how gradient descent lowers the loss."""

from gd_app.ui import frame, lesson, state
from gd_app.ui.descent import check, download, rate, standardize, step, watch

TABS = {
    "watch": ("Watch", watch.render_tab),
    "step": ("One step", step.render_tab),
    "rate": ("Find the best rate", rate.render_tab),
    "standardize": ("Why standardize", standardize.render_tab),
    "check": ("Check my answer", check.render_tab),
    "download": ("Download", download.render_tab),
}

UNAVAILABLE_TABS = () if state.get_results().has_table else ("standardize", "check")

frame.render_heading("Descent")
tabs = {name: tab for name, tab in TABS.items() if lesson.is_view_open("descent", name)}
frame.render_tabs("view", {name: tab for name, tab in tabs.items() if name not in UNAVAILABLE_TABS})
