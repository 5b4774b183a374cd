"""Step 3: the Loss surface page, which plots the loss over the parameters with each run's path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from gd_app.figures import style
from gd_app.figures.contour import build_basin_figure
from gd_app.formatting import descriptions, latex
from gd_app.formatting.endpoints import find_distinguishing_digits, have_distinct_endpoints
from gd_app.lessons import get_served_lesson
from gd_app.player import builders, captions
from gd_app.settings.links import from_query
from gd_app.ui import frame, lesson, state, surfaces, text, widgets
from gd_core import InputError, Run
from gd_core.arrays import Array

PRESET_LABELS = {"food-trucks": "One valley", "two-towns": "Two valleys", "sunspots": "Many valleys"}

results = state.get_results()
settings = results.settings
suggested_settings = from_query(results.source.default_query)
has_suggested_settings = settings.reset_descent_options() == replace(
    suggested_settings.reset_descent_options(), loss_scale=settings.loss_scale
)
selected_preset = settings.data if settings.data in PRESET_LABELS and has_suggested_settings else None
with frame.render_heading("Loss surface"):
    widget_kwargs = widgets.bind_widget(
        "valleys", selected_preset, lambda name: state.switch_dataset(name) if name else None
    )
    if not get_served_lesson().hides_answer:  # such a lesson shows no surface outside its steps
        st.segmented_control(
            "Valleys",
            PRESET_LABELS,
            format_func=PRESET_LABELS.__getitem__,
            label_visibility="collapsed",
            **widget_kwargs,
        )

fit, problem, view, is_hidden = (
    results.fit,
    results.problem,
    results.view,
    lesson.should_hide_results("loss_surface"),
)
best_run = fit.valleys[0].runs[0] if fit.valleys else fit.best
missed_minimum_loss = results.automatic_fit.loss if results.has_missed_lower_minimum else None
headline, details = descriptions.describe_minima(
    fit,
    view.parameter_display.format_parameters(best_run.theta, view.axes),
    missed_minimum_loss,
    len(view.valleys),
)
frame.render_summary(
    "loss_surface", headline, f"{details} {captions.describe_loss_gap(results, fit)}".strip(), fit
)

spec, basin_caption = builders.build_descent_spec(results, hidden=is_hidden), ""
if settings.basins and not is_hidden:
    try:
        basin_figure = build_basin_figure(builders.get_loss_grid(results), view.basins, len(view.valleys))
        spec = replace(spec, figures=spec.figures | {"map": basin_figure})
        basin_caption = descriptions.describe_basin_map(fit, view.basins, len(view.valleys))
    except InputError as error:
        basin_caption = str(error)
surfaces.render_surface_player("surface", spec)


def iter_minimum_rows() -> Iterator[list[str]]:
    """Yield a table row for each local minimum, then one for each status of the runs that reached none."""

    def format_starts(runs: Sequence[Run]) -> str:
        colours = [style.get_run_colour(entry.colour) for entry in view.series if entry.run in runs]
        return text.format_swatches(colours[:8], str(len(runs)))

    def format_weights(theta: Array, digits: int) -> str:
        return view.parameter_display.format_parameters(theta, digits=digits)

    format_loss = partial(descriptions.format_loss, problem)
    by_status = {
        status: runs
        for status in ("unfinished", "stalled", "diverged")
        if (runs := [run for run in fit.runs if run.status == status])
    }
    best_by_status = {
        status: min(runs, key=lambda run: run.loss)
        for status, runs in by_status.items()
        if status != "diverged"
    }
    # A run that has not converged must not print the same numbers as a minimum.
    weight_digits = find_distinguishing_digits(
        format_weights,
        [run.theta for run in best_by_status.values()],
        [valley.theta for valley in view.valleys],
    )
    loss_digits = find_distinguishing_digits(
        format_loss, [run.loss for run in best_by_status.values()], [valley.loss for valley in view.valleys]
    )
    for i, valley in enumerate(view.valleys):
        name = text.format_swatches([style.get_run_colour(i)] if len(view.valleys) > 1 else [], valley.name)
        weights = format_weights(valley.theta, weight_digits)
        if have_distinct_endpoints(problem, valley.runs):
            weights = f"such as {weights}"
        yield [name, weights, format_loss(valley.loss, loss_digits), format_starts(valley.runs)]
    for status, runs in by_status.items():
        run = best_by_status.get(status)
        endpoint_cells = (
            [format_weights(run.theta, weight_digits), format_loss(run.loss, loss_digits)]
            if run
            else ["", ""]
        )
        yield [f"None: {status}", *endpoint_cells, format_starts(runs)]


def set_log_height(is_log_scale: bool) -> None:
    """Set the height scale. The default is preferred, as it keeps a bowl's map logarithmic."""
    default_results = replace(results, settings=replace(settings, height="auto"))
    is_default = is_log_scale == builders.has_log_height(default_results)
    state.update_settings(height="auto" if is_default else "log" if is_log_scale else "linear")


if not is_hidden:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        text.render_caption(basin_caption or captions.describe_plot_key(results))
        log_toggle_kwargs = widgets.bind_widget(
            "height",
            builders.has_log_height(results),
            set_log_height,
        )
        st.toggle(
            "Log height",
            help="Stretch the low losses, so that shallow valleys stand out.",
            **log_toggle_kwargs,
        )
        st.toggle(
            "Basin map",
            help="Colour the map by the valley that each start reaches.",
            **widgets.bind_widget("basins", settings.basins),
        )
    surfaces.render_plane_menus(results)
    text.render_paragraph("Why several starts?", captions.explain_several_starts(results))
    text.render_table(
        ["Valley", "Weights", descriptions.get_objective_name(problem).capitalize(), "Starts"],
        iter_minimum_rows(),
    )
    text.render_caption(
        surfaces.describe_units(results),
        view.parameter_display.centring_note,
        *descriptions.list_descent_notes(fit),
    )


def render_theory() -> None:
    """Render the explanation of the loss surface, with the model and loss formulas."""
    if not results.has_table:
        st.markdown(
            "The formula gives the height above each point of the floor. Descent steps against its gradient."
        )
        st.latex(latex.format_model(problem, results.best_minimum))
        return
    st.markdown(
        "Every point of the floor is one model (hypothesis), and the height above it is that model's **loss** "
        r"(cost function) $J$. For a line the floor's axes are the slope $w$ and the intercept $b$, which many "
        r"courses write as $\theta_1$ and $\theta_0$. A **contour** joins points of equal loss, and the map shows "
        "the contours from above.\n\n"
        "A line under squared error has a **convex** loss, with one valley. Runs that stop at different losses on it "
        "are unfinished. The bowl is long and narrow when a change in $w$ can almost make up for a change in $b$. A "
        "second **local minimum** needs a loss that discounts distant rows, or a model that is not linear in its "
        "weights."
    )
    st.latex(latex.format_model(problem, results.best_minimum))
    st.latex(latex.format_loss(problem, settings.penalty))


if not is_hidden:
    frame.render_theory_expander("What the surface shows", render_theory)
