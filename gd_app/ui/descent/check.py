"""The "Check my answer" tab, which diagnoses the output of a learner's own implementation."""

from dataclasses import replace
from functools import partial

import streamlit as st

from gd_app.figures import history, style
from gd_app.figures.timeline import Timeline
from gd_app.formatting import descriptions
from gd_app.formatting.causes import format_cause_title
from gd_app.formatting.units import format_number
from gd_app.lessons import get_served_lesson
from gd_app.player import builders
from gd_app.player.spec import PlayerSpec
from gd_app.session.diagnosis import diagnose_answer
from gd_app.session.results import SessionResults
from gd_app.session.view import RunSeries
from gd_app.ui import charts, frame, state, text, widgets
from gd_core import InputError
from gd_core.checking import Answer, Diagnosis, StepComparison, get_unsupported_reason

MAX_START_VALUES_SHOWN = 8  # parameters of the start that the caption lists
COURSE_SETTINGS = {"rate": 0.01, "steps": 1500}  # of the exercise whose numbers the food trucks reproduce


def render_tab(results: SessionResults) -> None:
    """Render the inputs for the learner's result, and its diagnosis once enough has been entered."""
    settings = results.settings
    frame.render_summary(
        "descent",
        "Why is my number different?",
        "Enter what your own code printed, with all its digits. nan and inf count too.",
    )
    if reason := get_unsupported_reason(results.problem, results.options):
        text.render_callout(reason, "note")
        return
    pasted_history = render_answer_inputs(results).strip()
    if settings.rate is None or (settings.steps is None and not pasted_history):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.render_callout("Set the sidebar's rate and steps to those that your code used.", "note")
            if settings.data == "food-trucks":
                st.button(
                    "Use the course's 0.01 and 1,500", on_click=state.update_settings, kwargs=COURSE_SETTINGS
                )
    w, b, first_loss = settings.w.strip(), settings.b.strip(), settings.first_loss.strip()
    if bool(w) != bool(b):
        text.render_callout(f"Now enter your {'b' if w else 'w'} as well.", "note")
    elif w or first_loss or pasted_history:
        try:
            diagnosis = diagnose_answer(
                results, Answer.read(w, b, first_loss, optional=True), pasted_history or None
            )
        except InputError as error:
            text.render_callout(str(error), "warning")
        else:
            if w and settings.rate is None and not (pasted_history or diagnosis.causes):
                # Correct code that stops early gives other numbers than a descent at the automatic rate.
                text.render_callout("These numbers cannot be checked without your learning rate.", "note")
            elif get_served_lesson().hides_answer:
                render_verdict(diagnosis)
            else:
                render_diagnosis(results, diagnosis)


def render_answer_inputs(results: SessionResults) -> str:
    """Render the inputs for w, b, the first loss and the step history, and return the history text.

    The history can be long, so it is stored in the session state and not in the URL.
    """
    has_multiple_inputs = results.problem.space.coefficient_count > 1
    answer_column, history_column = st.columns(2, gap="medium")
    with answer_column, st.container(horizontal=True):
        for name, label in {"w": "Your w", "b": "Your b", "first_loss": "Your first loss (optional)"}.items():
            st.text_input(
                label,
                placeholder="w1, w2, …" if name == "w" and has_multiple_inputs else None,
                autocomplete="off",
                max_chars=2000,
                **widgets.bind_widget(name, getattr(results.settings, name)),
            )
    pasted_history: str = st.session_state.get("pasted_history", "")
    store_history = partial(st.session_state.__setitem__, "pasted_history")
    history_column.text_area(
        "Or your first few steps, which tell far more",
        placeholder=f"Paste your loop's output, as from print(step, w, b).\n{get_example_line(has_multiple_inputs)}",
        height=100,
        **widgets.bind_widget("history", pasted_history, store_history),
    )
    return pasted_history


def get_example_line(has_multiple_inputs: bool) -> str:
    """Return a sample line of a step history, for the text area's placeholder."""
    return "1 [0.653288 0.120457] 0.058391" if has_multiple_inputs else "1 0.653288 0.058391"


def render_verdict(diagnosis: Diagnosis) -> None:
    """Render only the titles of the causes in `diagnosis`, because its other text quotes the expected numbers."""
    for cause in diagnosis.causes:
        kind = "success" if cause.name == "correct" else "warning"
        title = format_cause_title(cause.name, cause.certain)
        verdict = "Not the expected result. " if cause.certain and cause.name != "correct" else ""
        text.render_callout(f"{verdict}{title}.", kind if cause.certain else "note")
    if diagnosis.first_wrong_step:
        text.render_callout(f"Step {diagnosis.first_wrong_step:,} is the first that is wrong.")
    elif not diagnosis.causes:
        text.render_callout("These numbers match neither the correct result nor a known mistake.")


def render_diagnosis(results: SessionResults, diagnosis: Diagnosis) -> None:
    """Render the findings and causes of `diagnosis` beside a plot of the paths."""
    fit, (text_column, plot_column) = diagnosis.fit, st.columns(2, gap="medium")
    with text_column:
        if diagnosis.findings:
            text.render_callout(
                " ".join(diagnosis.findings), "warning" if diagnosis.wrong_weights else "note"
            )
        for cause in diagnosis.causes:
            kind = "success" if cause.name == "correct" else "warning"
            title = format_cause_title(cause.name, cause.certain)
            text.render_callout(f"{title}. {cause.explanation}", kind if cause.certain else "note")
            is_likely = cause.certain or len(diagnosis.causes) == 1
            if cause.code_diff and is_likely and not get_served_lesson().hides_loop:
                st.code(cause.code_diff, "diff", wrap_lines=True)
        if diagnosis.remarks:
            text.render_callout(" ".join(diagnosis.remarks), "note")
        scaling_note = "" if fit.problem.space.standardized else ", not standardized"
        start = ", ".join(map(format_number, diagnosis.right.path[0, :MAX_START_VALUES_SHOWN]))
        text.render_caption(
            f"Checked against: {descriptions.describe_method(fit)}{scaling_note}, from ({start})."
        )
    with plot_column:
        if diagnosis.comparison:
            render_step_comparison(diagnosis, diagnosis.comparison)
        else:
            render_cause_paths(results, diagnosis)


def render_step_comparison(diagnosis: Diagnosis, comparison: StepComparison) -> None:
    """Plot the learner's iterates and the reference path on the contour map."""
    legend = {"Your steps": history.LEARNER_COLOUR, "The right path": history.REFERENCE_COLOUR}
    text.render_caption(
        *(text.format_swatches([style.get_run_colour(colour)], label) for label, colour in legend.items())
    )
    figure = history.build_history_comparison(diagnosis.fit.problem, comparison)
    alt = "Your steps beside the right ones, on the contour map, with the first wrong step marked"
    charts.render_player("check-steps", PlayerSpec(alt, {"map": figure}, "short"))


def render_cause_paths(results: SessionResults, diagnosis: Diagnosis) -> None:
    """Animate the path that each candidate mistake produces, beside the reference path."""
    fit = diagnosis.fit
    wrong_causes = [cause for cause in diagnosis.causes if cause.path is not diagnosis.right.path]
    runs = [
        (format_cause_title(cause.name, cause.certain), i, diagnosis.build_run(cause))
        for i, cause in enumerate(wrong_causes, 2)
    ]
    entries = [
        RunSeries(*labelled_run, labelled_run[2].steps)
        for labelled_run in [*runs, ("The right path", history.REFERENCE_COLOUR, fit.best)]
    ]
    text.render_caption(
        *(text.format_swatches([style.get_run_colour(entry.colour)], entry.label) for entry in entries)
    )
    spec = builders.build_close_up_spec(results, "The mistaken paths beside the right one", fit, entries)
    timeline = Timeline(entries, fit.problem.space)
    charts.render_player("check", replace(spec, arrangement="short", timeline=timeline))
