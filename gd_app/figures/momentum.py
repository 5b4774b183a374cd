"""The map of steps to convergence over the learning rate and momentum's decay rate."""

import numpy as np

from gd_app.figures import curves, style
from gd_app.figures.style import FOREGROUND, MUTED, Figure
from gd_app.formatting.units import format_count
from gd_core.analysis import MomentumMap

DIVERGED_COLOUR = "rgba(213,94,0,0.45)"


def build_momentum_figure(momentum_map: MomentumMap) -> Figure:
    """Return a heat map of the steps that each cell of `momentum_map` needs, with its best cell marked."""
    steps, is_diverged, max_steps = momentum_map.steps, momentum_map.is_diverged, momentum_map.max_steps
    log_steps = np.where(is_diverged, np.nan, np.log10(np.nan_to_num(steps, nan=max_steps)))
    ticks = [
        digit * 10**power for power in range(4) for digit in (1, 3) if digit * 10**power < max_steps / 1.5
    ]
    cells = {"type": "heatmap", "x": momentum_map.rates, "y": momentum_map.betas, "hoverongaps": False}
    hover_prefix = "rate %{x}, β %{y}: "
    outcomes = [
        [f"about {format_count(int(count), 'step')}" if count > 0 else "not converged" for count in row]
        for row in steps
    ]
    colour_bar = {
        "title": {"text": "Steps", "font": {"color": MUTED}},
        "tickvals": np.log10([*ticks, max_steps]).tolist(),
        "ticktext": [*(f"{tick:,}" for tick in ticks), f"{max_steps:,}+"],
        "thickness": 10,
        "outlinewidth": 0,
        "xpad": 4,
    }
    traces: list[Figure] = [
        cells
        | {
            "z": log_steps,
            "text": outcomes,
            "colorscale": style.SURFACE_COLOUR_SCALE,
            "colorbar": colour_bar,
            "hovertemplate": hover_prefix + "%{text}<extra></extra>",
        },
        cells
        | {
            "z": np.where(is_diverged, 1, np.nan),
            "colorscale": [[0, DIVERGED_COLOUR], [1, DIVERGED_COLOUR]],
            "showscale": False,
            "hovertemplate": hover_prefix + "diverges<extra></extra>",
        },
    ]
    if is_diverged.any():  # a heat map has no legend entry of its own
        square = {"symbol": "square", "size": 12, "color": DIVERGED_COLOUR}
        traces.append(style.build_marker_trace([None], [None], square, name="Diverges"))
    if best := momentum_map.best:
        star = {
            "symbol": "star",
            "size": 18,
            "color": style.RUN_COLOURS[1],
            "line": {"color": FOREGROUND, "width": 1},
        }
        name = f"Rate {best.rate:g}, β {best.beta:g}: {format_count(best.steps, 'step')}"
        traces.append(style.build_marker_trace([best.rate], [best.beta], star, name=name, hoverinfo="skip"))
    x = curves.build_log_axis("Learning rate", momentum_map.rates[0], momentum_map.rates[-1])
    y = style.build_axis("Momentum β", showgrid=False)
    return style.build_figure(traces, xaxis=x | {"showgrid": False}, yaxis=y, showlegend=True)
