"""Line plots: loss against step, validation curves, and step count against learning rate."""

import numpy as np

from gd_app.figures import style
from gd_app.figures.style import ACCENT, FOREGROUND, MUTED, Figure
from gd_app.figures.timeline import Timeline
from gd_core.analysis import RateSweep, ValidationCurve


def build_log_axis(title: str, low: float, high: float) -> Figure:
    """Return a logarithmic axis that covers `low` to `high`, with a margin."""
    span = style.pad_range(np.log10(low), np.log10(high))
    decades = span[1] - span[0]
    ticks: Figure = {"nticks": 6}
    if 0.8 < decades < 2.2:  # plotly would label its own ticks at 2 and 5 in a smaller font
        powers = range(int(np.floor(span[0])), int(np.ceil(span[1])))
        ticks = {"tickvals": [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]}
    elif 2.2 <= decades < 6:
        ticks = {"dtick": 1}
    return style.build_axis(
        title,
        type="log",
        range=span,
        exponentformat="none" if span[0] > -5 and span[1] < 6 else "power",
        **ticks,
    )


def build_loss_axes(timeline: Timeline, min_loss: float | None, title: str = "Loss") -> Figure:
    """Return empty axes that cover every run's loss and reach down to `min_loss`.

    The player draws the curves. Steps are spaced logarithmically, like the player's time, so that the early
    steps are not compressed.
    """
    last, losses = (
        _round_up(max(timeline.last_step, 10)),
        [timeline.get_losses(series) for series in timeline.run_series],
    )
    highest = min(max(loss.max() for loss in losses), 1000 * max(loss[0] for loss in losses))
    highest = highest if highest > 0 else 1.0
    min_positive = min(loss[loss > 0].min(initial=highest) for loss in losses)  # a log axis cannot show 0
    lowest = max(min(min_loss or highest / 10, min_positive), highest * 1e-12)
    lowest = float(f"{lowest:.3g}")
    highest = lowest * 10 ** (_round_up(np.log10(max(highest / lowest, 1.01))))
    return style.build_figure(
        [style.build_marker_trace([], [], {})],
        xaxis=_build_step_axis(last),
        yaxis=build_log_axis(title, lowest, highest),
    )


def _build_step_axis(last_step: float) -> Figure:
    """Return an axis for steps 0 to `last_step`, in the coordinate log(1 + step)."""
    ticks = [0, 1, 2, 5, 10, 20] if last_step <= 30 else [0, *(10**power for power in range(1, 7))]
    labels = [f"{tick // 1000}k" if tick >= 1000 else str(tick) for tick in ticks]
    return style.build_axis(
        "Step",
        range=style.pad_range(0, np.log1p(last_step), 0.04),
        tickvals=np.log1p(ticks).tolist(),
        ticktext=labels,
    )


def _round_up(value: float) -> float:
    """Round `value` up to 1, 1.5, 2, 3, 4, 5 or 7 times a power of ten.

    Similar runs then have the same axes, and need no redraw.
    """
    power = 10.0 ** np.floor(np.log10(value))
    return float(next(digit * power for digit in (1, 1.5, 2, 3, 4, 5, 7, 10) if digit * power >= value))


def build_validation_figure(curve: ValidationCurve, title: str, spacing: str) -> Figure:
    """Return a plot of the loss on fitted and held-out rows, with the best held-out loss marked.

    `spacing` is the scale of the x axis: "linear", "log" or "steps".
    """
    positions = np.log1p(curve.at) if spacing == "steps" else curve.at
    losses = np.append(curve.fitted, curve.held_out)
    highest = min(losses.max(), 100 * curve.held_out.min()) or 1.0
    lowest = max(losses.min(), highest * 1e-6)
    star = {"symbol": "star", "size": 18, "color": style.RUN_COLOURS[1]}
    traces = [
        style.build_line_trace(positions, curve.fitted, MUTED, dash="dash", name="Training rows"),
        style.build_line_trace(positions, curve.held_out, ACCENT, name="Validation (held-out) rows"),
        style.build_marker_trace(
            positions[[curve.best]],
            curve.held_out[[curve.best]],
            star,
            name=f"Best: {curve.at[curve.best]:g}",
        ),
    ]
    traces[-1]["hoverinfo"] = "y"
    x = {
        "linear": lambda: style.build_axis(title, dtick=1 + len(positions) // 16),
        "log": lambda: build_log_axis(title, positions.min(), positions.max()),
        "steps": lambda: _build_step_axis(max(curve.at.max(), 1)),
    }[spacing]()
    return style.build_figure(
        traces, xaxis=x, yaxis=build_log_axis("Loss", lowest, max(highest, lowest)), showlegend=True
    )


def build_rate_sweep_figure(sweep: RateSweep, current_rate: float) -> Figure:
    """Return a plot of steps to convergence against learning rate.

    It marks `current_rate`, the stability limit and the fastest rate.
    """
    converged = {rate: max(steps, 1) for rate, steps in sweep.steps.items() if steps is not None}
    unfinished = sweep.steps.keys() - converged.keys() - sweep.diverged_rates
    failures = (
        (f"Not within {sweep.max_steps:,} steps", unfinished, "circle-open", MUTED),
        ("Diverges", sweep.diverged_rates, "x", style.RUN_COLOURS[0]),
    )
    high, low = (
        1.5 * max(converged.values(), default=sweep.max_steps),
        min(converged.values(), default=1) / 1.5,
    )
    hover: Figure = {"hoverinfo": "all", "hovertemplate": "rate %{x}: %{y:,} steps<extra></extra>"}
    traces = [
        style.build_line_trace(
            list(converged), list(converged.values()), ACCENT, mode="lines+markers", name="Converged", **hover
        )
    ]
    traces += [
        style.build_marker_trace(
            sorted(rates),
            [high] * len(rates),
            {"symbol": symbol, "size": 8, "color": colour},
            name=name,
            hoverinfo="x",
        )
        for name, rates, symbol, colour in failures
        if rates
    ]
    marks = (
        ("Your rate", current_rate, FOREGROUND, "dot"),
        ("Stable limit", sweep.stable_rate, style.RUN_COLOURS[0], "dash"),
    )
    traces += [
        style.build_line_trace([value, value], [low, high], colour, 2, dash, name=f"{name}: {value:.4g}")
        for name, value, colour, dash in marks
        if value
    ]
    if best := sweep.fastest:
        star = {"symbol": "star", "size": 18, "color": style.RUN_COLOURS[1]}
        traces.append(style.build_marker_trace([best], [converged[best]], star, name=f"Fastest: {best:g}"))
    rates = [*sweep.steps, current_rate]
    x, y = build_log_axis("Learning rate", min(rates), max(rates)), build_log_axis("Steps needed", low, high)
    return style.build_figure(traces, xaxis=x, yaxis=y, showlegend=True)
