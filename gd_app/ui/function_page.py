"""The Data page for a function that is minimized directly, with no dataset."""

import streamlit as st

from gd_app.datasets.bundled import TEST_FUNCTIONS
from gd_app.datasets.sources import SURFACE
from gd_app.figures.contour import build_contour_figure
from gd_app.formatting import latex
from gd_app.player import builders
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_app.ui import charts, frame, state, uploads, widgets
from gd_core import InputError
from gd_core.formula import list_names, parse_objective


def render_page(results: SessionResults) -> None:
    """Render the preset selector, the formula input and the function's contour plot."""
    formula = results.options.formula or ""
    preset_name = next(
        (name for name, (_, query) in TEST_FUNCTIONS.items() if from_query(query).formula == formula), None
    )
    st.segmented_control(
        "Classics",
        TEST_FUNCTIONS,
        format_func=lambda name: TEST_FUNCTIONS[name][0],
        **widgets.bind_widget("classic", preset_name, _select_preset),
    )
    help_text = "In one or two variables. There are + − * / ^, pi, exp, log, sqrt, sin, cos, tan, tanh, arctan and abs."
    st.text_input(
        "Or your own formula",
        help=help_text,
        autocomplete="off",
        **widgets.bind_text_input("surface", formula, _set_formula),
    )
    with st.container(), uploads.render_input_errors():
        loss_grid = builders.get_loss_grid(results)
        frame.render_summary(
            "data", "A surface with no table.", "The formula itself is the height that descent lowers."
        )
        charts.render_figures(
            f"terrain-{loss_grid.is_curve}",
            "The height over the variables",
            {"height": build_contour_figure(loss_grid)},
            "short",
        )
        st.latex(latex.format_model(results.problem, results.best_minimum))


def _select_preset(name: str | None) -> None:
    """Load the settings of the preset function `name`. None, a deselection, changes nothing."""
    if name:
        state.set_settings(from_query(f"data={SURFACE}&{TEST_FUNCTIONS[name][1]}"))


def _set_formula(formula: str) -> None:
    """Use `formula` as the objective. Raise InputError if it is invalid or has more than two variables."""
    if len(names := list_names(parse_objective(formula))) > 2:
        raise InputError(f"A picture has room for two variables, and this has {', '.join(names)}.")
    state.change_model(formula=formula.strip())
