"""The "One step" tab, which derives one update: the loss, its gradient, and the step against the gradient."""

import inspect
import re
from functools import partial
from textwrap import dedent

import streamlit as st

from gd_app.exports import script
from gd_app.figures import gradient, style
from gd_app.figures.fits import FitPlot
from gd_app.formatting import descriptions, step_explanations
from gd_app.formatting.step_arithmetic import StepArithmetic
from gd_app.formatting.units import format_number
from gd_app.lessons import get_served_lesson
from gd_app.player import builders
from gd_app.session import comparison
from gd_app.session.comparison import ComparedRun
from gd_app.session.results import SessionResults
from gd_app.settings.values import parse_float
from gd_app.ui import charts, frame, lesson, state, text, widgets
from gd_core import Fit, Run
from gd_core.analysis import derive_step
from gd_core.lowlevel import descend, diagnose_input_origins

COLUMN_WIDTHS = [10, 11]  # of a section's plot and of its text
GUESS_KEY = "step_guess"


def render_tab(results: SessionResults) -> None:
    """Render the selected step of the selected run in four sections, then an exercise and the loop's code."""
    settings, displayed = results.settings, comparison.list_displayed_runs(results)
    run_number = min(max(settings.run, 1), len(displayed))
    selected = displayed[run_number - 1]
    fit, run = selected.fit, selected.series.run
    last_step = max(run.steps - 1, 0)
    step = min(settings.step, last_step)
    headline, details = "No step is taken.", ""
    if run.steps:
        before, after = (format_number(loss, 6) for loss in run.losses[step : step + 2])
        objective_name = descriptions.get_objective_name(fit.problem)
        headline = f"Step {step + 1:,} takes the {objective_name} from {before} to {after}."
        if before == after:
            headline = f"Step {step + 1:,} leaves the {objective_name} at {before}, to six digits."
        details = "Here is how."
        if run.status == "converged" and 0 < selected.series.last_step <= step:
            details = "The run has converged, so the gradient is almost 0. An earlier step shows more."
    with st.container(horizontal=True, vertical_alignment="bottom"):
        frame.render_summary(
            "descent",
            headline,
            f"{descriptions.describe_method(fit)}." if settings.pin else details,
            # Rate advice changes the current settings, so it does not apply to a pinned run.
            fit if fit is displayed[0].fit else None,
            describes_best_run=False,
        )
        with st.container(horizontal=True, width=310):
            st.number_input("Steps already taken", **widgets.bind_widget("step", step, limits=(0, last_step)))
            if len(displayed) > 1:
                st.number_input("Run", **widgets.bind_widget("run", run_number, limits=(1, len(displayed))))

    def get_arithmetic(slot: str, index: int) -> StepArithmetic:
        """Return the formulas and tables of the update from iterate `index`, cached under the name `slot`."""
        axes = tuple(axis for axis in results.view.axes if axis < fit.problem.parameter_count)
        return results.cache.get_or_compute(
            slot, "", (run, index, axes), lambda _: StepArithmetic(derive_step(fit, run, index), axes)
        )

    arithmetic, next_arithmetic = (
        get_arithmetic("step", step),
        get_arithmetic("next_step", min(step + 1, run.steps)),
    )
    render_loss_section(results, selected, step, arithmetic)
    if results.has_table:
        render_row_section(results, selected, step, arithmetic)
    render_gradient_section(arithmetic)
    if arithmetic.derivation.details:
        render_update_section(selected, arithmetic, next_arithmetic)
    elif run.steps:
        text.render_caption("This step is part of the finish, which no learning rate governs.", *fit.choices)
    if step_explanations.can_predict_step(next_arithmetic):
        render_exercise(next_arithmetic, step + 1)
    if not get_served_lesson().hides_loop:
        render_loop_source(fit, run)


def render_loss_section(
    results: SessionResults, selected: ComparedRun, step: int, arithmetic: StepArithmetic
) -> None:
    """Render the model before step `step` of `selected`, beside the formulas of the loss and its derivatives."""
    fit, series = selected
    plot_column, text_column = st.columns(COLUMN_WIDTHS, gap="medium")
    if not results.has_table:
        with plot_column:
            partial_runs = [series._replace(last_step=min(step + 1, series.run.steps))]
            spec = builders.build_close_up_spec(results, "The path up to this step", fit, partial_runs)
            charts.render_player("path", spec)
        with text_column:
            text.render_paragraph(
                "The function.", "Descent looks for the point where its height f is lowest."
            )
            st.latex(arithmetic.format_model())
        return
    with plot_column:
        figure = FitPlot(results.problem, results.data.x, results.data.y).build_comparison_figure(
            series.run.convert_iterates(results.problem.space)[:, [step]],
            "Before this step",
            results.best_minimum,
            style.get_run_colour(series.colour),
        )
        charts.render_figures("step", "The model before this step", {"fit": figure}, "short")
    with text_column, st.container(gap="xsmall"):
        text.render_paragraph(
            "The loss and its derivatives.",
            "The loss (cost function) J scores the model. A partial derivative, such as "
            f"{arithmetic.format_partial(arithmetic.axes[0])}, is how fast J changes when that one parameter grows.",
        )
        st.latex(arithmetic.format_model())
        st.latex(arithmetic.format_derivatives())
        text.render_caption(*step_explanations.describe_symbols(arithmetic))


def render_row_section(
    results: SessionResults, selected: ComparedRun, step: int, arithmetic: StepArithmetic
) -> None:
    """Render the table of the rows' terms, whose means are the loss and the gradient of step `step` of `selected`."""
    fit, run = selected.fit, selected.series.run
    is_x_standardized = fit.problem.space.standardizes_inputs
    quantities = [results.data.y] if is_x_standardized else [*results.data.x, results.data.y]
    text.render_paragraph(
        "The same with this table's numbers.", step_explanations.describe_row_task(arithmetic)
    )
    (header, *rows), footer = arithmetic.build_row_table()
    with st.container(key="row-terms"):
        text.render_table(header, [*rows, *([text.format_bold(cell) for cell in row] for row in footer)])
    text.render_caption(
        *(quantity.scale_note for quantity in quantities),
        *step_explanations.describe_rows(arithmetic, fit, step, run.losses[step]),
        *(origin.message for origin in diagnose_input_origins(fit.problem)),
    )


def render_gradient_section(arithmetic: StepArithmetic) -> None:
    """Render the loss and its tangent along each plotted parameter, beside the gradient's value."""
    derivation, name = arithmetic.derivation, descriptions.get_objective_name(arithmetic.problem)
    plot_column, text_column = st.columns(COLUMN_WIDTHS, gap="medium")
    with plot_column:
        figures = {
            f"tangent{i}": gradient.build_tangent_figure(
                derivation, axis, arithmetic.symbols[axis], arithmetic.loss_symbol
            )
            for i, axis in enumerate(arithmetic.axes)
        }
        charts.render_figures(
            "tangents", f"The {name} against each parameter, with its tangent", figures, "pair"
        )
    with text_column, st.container(gap="xsmall"):
        text.render_paragraph(
            "The gradient",
            f"is the list of all the partial derivatives. As an arrow, it points where the {name} rises fastest, "
            "and its length is how fast.",
        )
        st.latex(arithmetic.format_gradient())
        text.render_caption(
            "Each curve varies one parameter and holds the rest. The steepness of its tangent is the derivative.",
            step_explanations.describe_derivative_sign(arithmetic),
            "The curves are estimated from a sample of the rows." if derivation.is_loss_sampled else "",
        )


def render_update_section(
    selected: ComparedRun, arithmetic: StepArithmetic, next_arithmetic: StepArithmetic
) -> None:
    """Render the gradient and the step on a contour map, beside the update rule and its numbers."""
    derivation, optimizer = arithmetic.derivation, selected.fit.config.optimizer
    assert derivation.details
    name, has_map = descriptions.get_objective_name(arithmetic.problem), len(arithmetic.axes) == 2
    plot_column, text_column = st.columns(COLUMN_WIDTHS, gap="medium") if has_map else (None, st.container())
    if plot_column:
        with plot_column:
            names = [arithmetic.symbols[axis] for axis in arithmetic.axes]
            colour = style.get_run_colour(selected.series.colour)
            figure = gradient.build_gradient_figure(derivation, arithmetic.axes, names, colour)
            charts.render_figures(
                "gradient", "The gradient and the step on a contour map", {"gradient": figure}, "short"
            )
            text.render_caption(
                f"A close-up of this step. The {name} is constant along a contour, so the gradient is perpendicular "
                "to it. It looks so here because both axes have the same scale; the other maps stretch theirs. "
                "The gradient's arrow shows only its direction."
            )
    with text_column, st.container(gap="xsmall"):
        text.render_paragraph(
            "The update.",
            f"The gradient points uphill, and the {name} must fall: that is why the rule has a minus sign. "
            "All parameters move at once.",
        )
        if arithmetic.direction_name == "gradient":
            st.latex(arithmetic.format_plain_update())
        else:
            st.latex(optimizer.formula)
            text.render_caption(*step_explanations.describe_optimizer(optimizer))
        header, *rows = arithmetic.build_update_table()
        text.render_table(header, rows)
        text.render_caption(*step_explanations.describe_update(arithmetic, selected.fit))
        explanation = step_explanations.describe_step_length(arithmetic, next_arithmetic.derivation)
        if explanation and not lesson.get_active_step("descent"):  # it could answer the lesson's question
            text.render_paragraph(*explanation)


def render_exercise(arithmetic: StepArithmetic, step: int) -> None:
    """Ask for the first plotted parameter after step `step`, which `arithmetic` derives, and check the answer."""
    question = step_explanations.format_question(arithmetic)
    answered_question, entry = st.session_state.get(GUESS_KEY, ("", ""))
    entry = entry if answered_question == question else ""

    def store_guess(new_entry: str) -> None:
        """Store the learner's prediction with its question. Raise InputError unless it is blank or a number."""
        if new_entry.strip():
            parse_float(new_entry)
        st.session_state[GUESS_KEY] = question, new_entry.strip()

    with st.container(border=True, gap="xsmall"):
        text.render_paragraph("Your turn.", question)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.container(width=240):
                widget_kwargs = widgets.bind_text_input(GUESS_KEY, entry, store_guess)
                displayed_entry = st.text_input("Your answer", autocomplete="off", **widget_kwargs)
            st.button("Show that step", on_click=state.update_settings, kwargs={"step": step})
        if entry and entry == (displayed_entry or "").strip():  # a rejected entry gets no earlier feedback
            is_correct, feedback = step_explanations.check_prediction(arithmetic, parse_float(entry))
            text.render_callout(feedback, "success" if is_correct else "note")


def render_loop_source(fit: Fit, run: Run) -> None:
    """Render collapsed sections with a numpy loop that reproduces `run`, and with the solver's source."""
    if loop_source := script.generate_loop(fit, run):
        with st.expander("The complete loop (the usual homework: try it first)", icon=":material/code:"):
            refinement_note = (
                "" if run.refinement_start_step is None else "It stops where the finish takes over."
            )
            text.render_caption("Paste this into Python, and it takes the same steps.", refinement_note)
            # The substitution joins the data rows into one line.
            st.code(re.sub(r"(?<=\[)\n    (?=\[)|(?<=\],)\n(    (?=\[))?", "", loop_source))
            if script.DATA_FILE in loop_source:
                st.download_button(
                    "The table that it reads (CSV)",
                    partial(script.encode_script_data, fit),
                    script.DATA_FILE,
                    icon=":material/download:",
                    on_click="ignore",
                )
    else:
        text.render_caption(
            "These settings take more than a few lines of numpy. The code that runs is below."
        )
    source = "\n".join(dedent(inspect.getsource(rule)) for rule in (descend, fit.config.optimizer.direction))
    frame.render_theory_expander("The code that runs", lambda: st.code(source))
