"""Descent Lab. Start it with `streamlit run app.py`."""

import gc
from pathlib import Path

import streamlit as st

import gd_app.blas_threads  # noqa: F401
from gd_app.caching.scheduler import SCHEDULER
from gd_app.session.applicability import reset_inapplicable
from gd_app.settings.links import to_link
from gd_app.ui import (
    actions,
    address,
    assets,
    browser_storage,
    frame,
    group_controls,
    lesson,
    previews,
    reruns,
    server,
    session_context,
    sidebar,
    state,
    text,
    uploads,
    widgets,
)

STYLESHEET_PATH = Path(frame.__file__).with_name("page.css")


@SCHEDULER.run_job(reruns.raise_if_superseded)
@widgets.track_removed_widgets()
def main() -> None:
    """Run the app once: apply pending input to the settings, then render the sidebar and the current page."""
    st.set_page_config(page_icon=STYLESHEET_PATH.with_name("icon.svg"), layout="wide")
    pages = {
        name: st.Page(
            f"pages/{name}.py",
            title=page_info.title,
            icon=f":material/{page_info.icon}:",
            default=name == "data",
        )
        for name, page_info in frame.PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="top")
    st.set_page_config(page_title=f"{page.title} · Descent Lab")
    st.html(STYLESHEET_PATH)
    st.html(STYLESHEET_PATH.with_name("tables.css"))

    # These containers always exist, so later elements keep their positions and 3D plots keep their cameras.
    hidden_container, progress_bar = st.container(key="hidden"), st.container(key="progress").empty()
    notices = st.container(key="notices", gap="xsmall")
    is_new_session = "settings" not in st.session_state
    widgets.apply_late_edits()
    with hidden_container:
        actions.apply_pending_actions()
    address.load_settings_from_url()
    state.run_deferred_action()
    state.set_settings(reset_inapplicable(state.get_settings()))
    lesson.update_active_step(is_new_session)
    reruns.enable_interruptions()
    if (target := pages.get(st.session_state.pop("redirect_page", None))) and target.title != page.title:
        st.switch_page(target, query_params=to_link(state.get_settings()))

    results = session_context.create_results(progress_bar)
    address.save_settings_to_url()
    with st.sidebar.container(gap="xsmall"):
        sidebar.render_sidebar()
    with hidden_container:
        browser_storage.sync_datasets()
    name = next(name for name in pages if pages[name].title == page.title)
    with notices:
        for notice in st.session_state.pop("notices", []):
            text.render_callout(notice)
        if results:
            group_controls.render_pooling_note(results, name)
    if results is None:
        uploads.render_missing_file_page()
        return
    with uploads.render_input_errors():
        if name != "descent" and not lesson.is_view_open(name):  # Descent closes single tabs
            frame.render_heading(page.title)
            text.render_lead(*lesson.HIDDEN_ANSWER_MESSAGE)
        elif results.has_table or name not in frame.NO_DATASET_MESSAGES:
            page.run()
        else:
            frame.render_heading(page.title)
            text.render_lead(frame.NO_DATASET_MESSAGES[name], "Choose a table in the sidebar, or go on.")
    frame.render_next_page_link(name)


# Exclude the objects of imported libraries from garbage collection passes.
gc.freeze()

# Unlike a plain script, this form also runs for a deep link to a page on a fresh server.
app = st.App(main, lifespan=server.lifespan, routes=[assets.ROUTE, previews.ROUTE])
