"""Layout that all pages share: title, summary or lesson prompt, tabs, theory and next-page link."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gd_app.datasets.sources import UPLOADED
from gd_app.formatting.descriptions import describe_random_start
from gd_app.formatting.rate_advice import SettingsAdvice, is_rate_too_large
from gd_app.lessons import get_served_lesson
from gd_app.session.results import SessionResults
from gd_app.ui import lesson, state, text, widgets
from gd_core import Fit


class PageInfo(NamedTuple):
    """Navigation metadata of one page."""

    title: str
    icon: str
    link_label: str  # label of the link to this page


PAGES = {
    "data": PageInfo("Data", "scatter_plot", "Start again with other data"),
    "model": PageInfo("Model", "show_chart", "Next: a first model"),
    "loss_surface": PageInfo("Loss surface", "landscape", "Next: score every possible model"),
    "descent": PageInfo("Descent", "trending_down", "Next: follow the descent"),
    "prediction": PageInfo("Prediction", "storefront", "Next: make a prediction"),
}


NO_DATASET_MESSAGES = {
    "model": "This surface is not the loss of any model, so there is none to show.",
    "prediction": "With no table, there is nothing to predict.",
}


def render_heading(title: str) -> DeltaGenerator:
    """Render `title`, and return its horizontal container so that the caller can add a control."""
    row = st.container(horizontal=True, vertical_alignment="center")
    row.title(title, anchor=False, width="stretch")
    return row


def render_summary(
    page: str, headline: str, details: str, fit: Fit | None = None, describes_best_run: bool = True
) -> None:
    """Render the summary sentence of `page`: `headline` in bold, then `details`.

    If `fit` is given, add buttons that fix an excessive learning rate or separable classes and, if
    `describes_best_run`, one that leads toward the result of a course's loop. The question of an active lesson
    step replaces the summary, which would reveal the answer.
    """
    step = lesson.get_active_step(page)
    is_check_tab = page == "descent" and (
        state.get_settings().view == "check" or not lesson.is_view_open(page)
    )
    if get_served_lesson().hides_answer and page != "data" and not is_check_tab:
        (headline, details), fit = lesson.HIDDEN_ANSWER_MESSAGE, None
    if page != "data" and (penalty := state.get_settings().penalty):
        details = f"{details} The loss includes a penalty, λ = {penalty:g}."
    with st.container():
        if step:
            lesson.render_step_panel(step)
        needs_lower_rate = fit is not None and is_rate_too_large(fit) and not lesson.should_hide_results(page)
        if step and not needs_lower_rate:
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            if fit and needs_lower_rate:
                advice, action, changes = state.get_results().studies.get_rate_advice(fit)
                text.render_lead(headline, f"{details} {advice}")
                st.button(action, type="primary", on_click=state.update_settings, kwargs=changes)
            elif fit and describes_best_run and (difference := _find_difference_from_course(fit)):
                text.render_lead(headline, f"{details} {difference.message}")
                st.button(difference.button_label, on_click=state.update_settings, kwargs=difference.changes)
            else:
                text.render_lead(headline, details)
            if fit and fit.problem.is_separable and not lesson.should_hide_results(page):
                # 1 / row count, the weight of one row in the loss.
                penalty = float(f"{1 / len(fit.problem.y):.1g}")
                st.button(
                    f"Add a penalty of {penalty:g}",
                    type="primary",
                    on_click=state.update_settings,
                    kwargs={"penalty": penalty},
                )


def _find_difference_from_course(fit: Fit) -> SettingsAdvice | None:
    """Return the first default that makes `fit` differ from a course's loop at the same rate and steps, or None."""
    settings, problem = state.get_settings(), fit.problem
    has_course_settings = settings.data == UPLOADED and settings.rate and settings.steps is not None
    is_scaled_by_default = settings.standardize is None and problem.space.standardized
    if has_course_settings and is_scaled_by_default and problem.has_linear_predictor:
        message = "x is standardized, so a loop on raw x gives other numbers."
        return SettingsAdvice(message, "Use raw x", {"standardize": False})
    if message := describe_random_start(fit):
        zeros = (0.0,) * len(problem.space.names)
        label = "Start at 0,0" if len(zeros) == 2 else "Start at zero"
        return SettingsAdvice(message, label, {"start": (zeros,), "starts": None})
    return None


def render_tabs(name: str, contents: Mapping[str, tuple[str, Callable[[SessionResults], None]]]) -> None:
    """Render tabs whose selection is stored in the setting `name`. Only the open tab is computed.

    `contents` maps each value of the setting to the tab's label and its render function.
    """
    keys = {label: key for key, (label, _) in contents.items()}
    label, render_content = contents.get(getattr(state.get_settings(), name)) or next(iter(contents.values()))
    containers = st.tabs(
        list(keys),
        **widgets.bind_widget(name, label, lambda label: state.update_settings(**{name: keys[label]})),
    )
    with containers[list(keys).index(label)]:
        render_content(state.get_results())


def render_theory_expander(label: str, render_content: Callable[[], object]) -> None:
    """Render an expander that calls `render_content` only while it is open."""
    expander = st.expander(label, key=f"theory-{label}", on_change="rerun", icon=":material/school:")
    if expander.open:
        with expander:
            render_content()


def render_next_page_link(page: str) -> None:
    """Render a link to the next applicable page after `page`, wrapping around to the first."""
    next_index = list(PAGES).index(page) + 1
    page_order = [*PAGES][next_index:] + [*PAGES][:next_index]
    next_page = next(
        name for name in page_order if state.get_results().has_table or name not in NO_DATASET_MESSAGES
    )
    lesson.render_page_link(next_page, PAGES[next_page].link_label, state.get_settings())
