"""Step 2: the Model page, where the user chooses a model and sets its parameters manually."""

from math import isfinite

import streamlit as st

from gd_app.figures import style
from gd_app.formatting import descriptions, latex
from gd_app.formatting.units import format_number
from gd_app.player import captions, manual
from gd_app.ui import charts, frame, shapes, state, surfaces, text, widgets

results = state.get_results()
shapes.render_model_controls(results, frame.render_heading("Model"))
problem, manual_parameters = results.problem, results.view.manual_parameters
is_line = problem.model.is_linear_predictor and not problem.is_binary and results.options.degree == 1
model_noun, best_loss_label = "line" if is_line else "model", descriptions.get_optimum_label(problem)
frame.render_summary(
    "model",
    f"This {model_noun} has a loss of {format_number(manual_parameters.loss)}."
    if isfinite(manual_parameters.loss)
    else "Here the formula has no value.",
    f"The loss (cost function) J scores its errors, and the {best_loss_label} is "
    f"{format_number(manual_parameters.best_loss)}. How close can you get?",
)


def add_manual_start() -> None:
    """Add the manual parameters as a start, and open the Loss surface page."""
    with state.report_validation_errors():
        view = state.get_updated_results().view
        state.add_start(view.convert_theta_to_start(view.manual_parameters.theta))
        st.session_state.redirect_page = "loss_surface"


spec = manual.build_manual_spec(
    results,
    f"Your {model_noun} and its errors over the data, and the loss against each weight",
    best_loss_label.capitalize(),
)
charts.render_player("model", spec, slide="set_weight", start="set_weights")
with st.container(horizontal=True, vertical_alignment="center"):
    weight_names = " of slope w and intercept b," if is_line and problem.parameter_names == ["w", "b"] else ""
    text.render_caption(
        text.format_swatches([style.RUN_COLOURS[0]], f"Your {model_noun},{weight_names} and its errors."),
        "Each square's area is one row's squared error."
        if spec.frames and spec.frames["showsSquares"]
        else "",
        surfaces.describe_units(results),
        surfaces.describe_centring(results),
        "The other weights are held at their best." if problem.parameter_count > 2 else "",
        captions.describe_constraints(results),
    )
    if manual.can_show_squares(results):
        st.toggle("Squared errors", **widgets.bind_widget("squares", results.settings.squares))
    st.button(
        "Draw at random",
        icon=":material/casino:",
        on_click=lambda: state.update_settings(hand=manual_parameters.sample_next_point()),
    )
    st.button(
        "Use as a start",
        icon=":material/flag:",
        type="primary",
        disabled=not isfinite(manual_parameters.loss),
        on_click=state.defer_action(add_manual_start),
    )
text.render_paragraph(
    f"One {model_noun} is one point on the loss {'surface' if 'map' in spec.figures else 'curve'}.",
    (
        "The map shows it from above, and each curve is a cut along one weight. "
        if "map" in spec.figures
        else ""
    )
    + "A tangent shows the derivative: how fast J changes as that weight grows. The derivatives together are "
    "the gradient, and descent moves each weight against its own.",
)
surfaces.render_axis_menus(results, ("First slider", "Second slider"))
st.latex(latex.format_model(problem, manual_parameters.theta))
text.render_caption(
    *problem.notes, *results.automatic_fit.cautions[len(problem.notes) :] if not is_line else ()
)


def render_theory() -> None:
    """Render the explanation of models and losses, with the loss formula."""
    st.markdown(
        "A **model** (hypothesis, $h_\\theta$) predicts $y$ from the inputs, or **features**, $x$. A line has two "
        "**weights** (parameters): the slope $w$ and the intercept $b$. Many courses write them as "
        r"$\theta_1$ and $\theta_0$, so that $\hat y = h_\theta(x) = \theta_0 + \theta_1 x$. With several "
        "features, each has a weight of its own.\n\n"
        "Nobody knows the weights at first, so we draw them at random. The **loss** (cost function) $J$ then "
        r"scores the model from its errors $r = \hat y - y$. " + problem.objective.loss.description
    )
    st.latex(latex.format_loss(problem, results.settings.penalty))
    st.markdown(
        r"The **partial derivative** $\partial J / \partial w$ is the change in $J$ per unit of $w$, with the other "
        "weights held still. The **gradient** lists these derivatives, one for each weight, and gradient descent "
        "moves every weight against its own.\n\n"
        "**Regularization** adds a penalty for large weights to $J$, so that a flexible model follows the noise "
        "less. Its strength is $\\lambda$, under More settings."
    )


frame.render_theory_expander("Hypothesis, loss and gradient", render_theory)
