"""The served lesson in the app: the active step, its question panel, and what the lesson hides."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from gd_app.lessons import BUNDLED_LESSON, get_served_lesson
from gd_app.lessons.outcome import Outcome, get_outcome
from gd_app.lessons.schema import LessonError, Step
from gd_app.settings.links import to_link
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.ui import state, text, widgets

HIDDEN_ANSWER_MESSAGE = (
    "This lesson hides the results.",
    "Test your own numbers under Descent, Check my answer.",
)


def start_step(step_id: str | None) -> None:
    """Load the step `step_id`, discard its earlier guess and open its page. None leaves the current step."""
    if step_id is None:
        state.update_settings(example=None)
    else:
        step = get_served_lesson().steps[step_id]
        state.set_settings(step.settings)
        state.get_guesses().pop(step_id, None)
        st.session_state.redirect_page = step.page


def update_active_step(is_new_session: bool) -> None:
    """Enter the step that a link names with no settings, or leave the step whose settings have changed.

    If `is_new_session` and its URL has no query, an instructor's lesson opens at its first step.
    """
    lesson, settings = get_served_lesson(), state.get_settings()
    is_id_only = list(st.query_params) == ["example"] and replace(settings, example=None) == DEFAULTS
    if is_new_session and not st.query_params and lesson is not BUNDLED_LESSON:
        start_step(next(iter(lesson.steps)))
    elif settings.example in lesson.steps and is_id_only:
        start_step(settings.example)
    elif settings.example and not (
        settings.example in lesson.steps and lesson.steps[settings.example].match_settings(settings)
    ):
        state.update_settings(example=None)
    state.reset_guess_on_entry()


def get_active_step(page: str) -> Step | None:
    """Return the current step if it belongs to `page` and to the open tab, otherwise None."""
    settings = state.get_settings()
    step = get_served_lesson().steps.get(settings.example or "")
    is_shown = step and step.page == page and (page != "descent" or settings.view == step.settings.view)
    return step if is_shown else None


def is_view_open(page: str, view: str = "watch") -> bool:
    """Return whether the student may see `page` and, on the Descent page, the tab `view`.

    A lesson that hides the answer shows the loss surface only within its own steps. The plot's window follows
    the starts, so with free settings a student could zoom in on the minimum.
    """
    lesson = get_served_lesson()
    if lesson.hides_answer and (page == "loss_surface" or (page, view) == ("descent", "watch")):
        step = lesson.steps.get(state.get_settings().example or "")
        return step is not None and step.page == page and (page != "descent" or step.settings.view == view)
    return lesson.is_available(page, view)


def should_hide_results(page: str) -> bool:
    """Return whether `page` must hide the fit's results: always for homework, or until the student answers."""
    step = get_active_step(page)
    return get_served_lesson().hides_answer or bool(
        step and step.hides_results and step.settings.example not in state.get_guesses()
    )


def render_step_panel(step: Step) -> None:
    """Render the question of `step` and, once it is answered, the feedback and a link to the next step."""
    step_id, guesses = str(step.settings.example), state.get_guesses()
    with st.container(border=True, gap="xsmall", key="experiment"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.render_lead(
                "Predict:" if step.has_answer else "Challenge:" if step.goal else "", step.question
            )
            if step.choices:
                _render_choices(step, step_id)
            elif step.numeric_answer:
                _render_number_input(step, step_id)
            if step.has_answer and step_id not in guesses:
                if get_served_lesson().hides_answer:
                    _render_next_step_link(step_id)
                else:
                    st.button("Show me", type="tertiary", on_click=guesses.__setitem__, args=(step_id, None))
                return
        with st.container(horizontal=True, vertical_alignment="center"):
            try:
                _render_feedback(step, get_outcome(step, state.get_results()), guesses.get(step_id))
            except (
                LessonError
            ):  # `lesson check` runs a step only with the initial values of its free settings
                text.render_callout("This step has no explanation for these settings.", "note")
            _render_next_step_link(step_id)


def _render_choices(step: Step, step_id: str) -> None:
    """Render the choices of `step`, and store the selected index as the guess for `step_id`."""
    guesses = state.get_guesses()
    st.pills(
        "Your guess",
        range(len(step.choices)),
        format_func=lambda index: escape_label(step.choices[index].text),
        label_visibility="collapsed",
        **widgets.bind_widget(
            f"guess-{step_id}", guesses.get(step_id), partial(guesses.__setitem__, step_id)
        ),
    )


def _render_number_input(step: Step, step_id: str) -> None:
    """Render the input for the numeric answer of `step`, and store its text as the guess for `step_id`."""
    guesses = state.get_guesses()

    def store_guess(entered_text: str) -> None:
        """Store `entered_text` as the student's answer. Raise TableError unless it is a number."""
        if entered_text.strip():
            get_outcome(step, state.get_results()).accept_guess(entered_text)  # raises unless it is a number
            guesses[step_id] = entered_text

    unit = ""
    with suppress(LessonError):  # `render_step_panel` reports it once the student answers
        if accepted := get_outcome(step, state.get_results()).accepted_range:
            unit = f"{accepted.column.prefix}{accepted.column.suffix}".strip()
    with st.container(width=240, gap="xsmall"):  # a validation error appears above the input
        st.text_input(
            "Your answer",
            placeholder=f"Your answer, in {unit}" if unit else "Your answer",
            label_visibility="collapsed",
            autocomplete="off",
            **widgets.bind_text_input(f"guess-{step_id}", str(guesses.get(step_id) or ""), store_guess),
        )


def _render_feedback(step: Step, outcome: Outcome, guess: int | str | None) -> None:
    """Render the verdict on `guess` and the explanation. A lesson that hides the answer explains only a success."""
    is_correct = outcome.accept_guess(guess) or outcome.is_goal_met
    if get_served_lesson().hides_answer and (step.has_answer or step.goal) and not is_correct:
        message = "Not correct yet. Try again."
    elif step.has_answer:
        message = f"{outcome.format_verdict(is_correct)} {outcome.explanation}"
    else:
        message = outcome.explanation
    if message:
        text.render_callout(message, "success" if is_correct else "note")


def _render_next_step_link(step_id: str) -> None:
    """Render a link to the step after `step_id`, unless that is the last."""
    lesson = get_served_lesson()
    for step in list(lesson.steps.values())[list(lesson.steps).index(step_id) + 1 :][:1]:
        render_page_link(
            step.page, "Next experiment" if lesson is BUNDLED_LESSON else "Next step", step.settings
        )


def render_page_link(page: str, label: str, settings: Settings) -> None:
    """Render a link that opens `page` with `settings`."""
    arrow, query_params = ":material/arrow_forward:", to_link(settings)
    st.page_link(
        f"pages/{page}.py", label=label, icon=arrow, icon_position="right", query_params=query_params
    )


def escape_label(label: str) -> str:
    """Return Markdown that a widget displays as the plain text `label`.

    Backslashes do not disable autolinks, emoji codes or Streamlit's arrows, so those need a code span.
    """
    if re.search(r"(?i):\S|@|www\.|->|<-|--|[<>~]=", label):
        return text.format_code_span(label)
    return re.sub(r"[\\`*_\[\]<>&$~#|!]|^[+-](?= )", r"\\\g<0>", " ".join(label.split()))
