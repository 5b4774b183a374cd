"""The "Find the best rate" tab, which plots steps to convergence against the learning rate and momentum."""

import streamlit as st

from gd_app.figures import curves
from gd_app.figures.momentum import build_momentum_figure
from gd_app.formatting.units import format_count
from gd_app.player import captions
from gd_app.session.results import SessionResults
from gd_app.ui import charts, frame, state, text
from gd_core import OPTIMIZERS, studies
from gd_core.analysis import MomentumMap


def render_tab(results: SessionResults) -> None:
    """Render the learning-rate sweep and the momentum map, each with a button that applies its best setting."""
    sweep = results.studies.rate_sweep
    if sweep.fastest is None:
        is_nonsmooth = results.problem.has_nonsmooth_loss
        advice = (
            "Absolute error needs a shrinking rate."
            if is_nonsmooth
            else "Try another optimizer."
            if results.options.is_standardized
            else "Try another optimizer, or standardize."
        )
        frame.render_summary(
            "descent", f"No constant rate converged within {sweep.max_steps:,} steps.", advice
        )
    else:
        frame.render_summary(
            "descent",
            f"The fastest rate is {sweep.fastest:g}, at {format_count(sweep.steps[sweep.fastest] or 0, 'step')}.",
            "A smaller one takes shorter steps, and a larger one overshoots." if sweep.stable_rate else "",
        )
    momentum_map = results.studies.momentum_map
    sweep_column, *map_columns = st.columns(2 if momentum_map else 1, gap="medium")
    with sweep_column:
        charts.render_figures(
            "rates",
            "Steps needed against the learning rate",
            {"rates": curves.build_rate_sweep_figure(sweep, results.fit.config.rate)},
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            if sweep.fastest:
                render_apply_button(results, "Use the fastest rate", rate=sweep.fastest)
            text.render_caption(
                f"{sweep.optimizer.label} at a constant rate, without mini-batches, from one start.",
                "The button sets all of that." if sweep.fastest else "",
                captions.describe_sampling(results, "It"),
            )
    if momentum_map:
        with map_columns[0]:
            render_momentum_map(results, momentum_map)
    if sweep.stable_rate and sweep.diverged_rates:  # under a bounded gradient, a large rate only oscillates
        text.render_paragraph(
            "Why a large rate diverges.",
            "A step is the rate times the gradient. Above the stable limit, it jumps across the valley and lands "
            "higher than it began. The gradient is larger there, so the next jump is longer still.",
        )


def render_momentum_map(results: SessionResults, momentum_map: MomentumMap) -> None:
    """Render the steps that momentum needs at each learning rate and decay rate."""
    charts.render_figures(
        "momentum",
        "Steps needed against the learning rate and momentum",
        {"momentum": build_momentum_figure(momentum_map)},
    )
    name, best = momentum_map.optimizer_name, momentum_map.best
    with st.container(horizontal=True, vertical_alignment="center"):
        if best:
            label = "Use the starred pair"
            render_apply_button(
                results, label, is_primary=False, optimizer=name, rate=best.rate, beta=best.beta
            )
        text.render_caption(
            f"{OPTIMIZERS[name].label} adds β times the last step to each new one."
            if name == "momentum"
            else f"{OPTIMIZERS[name].label} momentum.",
            "The bottom row is plain descent.",
            "" if best else f"No pair converged within {momentum_map.max_steps:,} steps.",
        )


def render_apply_button(
    results: SessionResults, label: str, is_primary: bool = True, **changes: object
) -> None:
    """Render a button that applies `changes`, with the start and settings for which their step count holds."""
    changes |= {"start": (studies.get_reference_start(results.fit),), "starts": 0}
    changes |= dict.fromkeys(("steps", "schedule", "batch"))
    st.button(
        label, type="primary" if is_primary else "secondary", on_click=state.update_settings, kwargs=changes
    )
