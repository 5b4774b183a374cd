"""Ticks, axis breaks and tooltips for quantities that are plotted in the coordinates of a `LogScale`."""

import numpy as np

from gd_app.figures import style
from gd_app.figures.style import Figure
from gd_app.formatting.log_scale import LogScale

MAX_DECADE_TICKS = 7


def build_log_ticks(scale: LogScale, span: list[float], has_decimal_comma: bool = False) -> Figure:
    """Return the tick attributes of an axis whose range is `span`, in the coordinates of `scale`."""
    low, high = max(span[0], scale.threshold_coordinate), span[1]
    exponents = range(int(np.floor(low)), int(np.floor(high)) + 1)
    stride = -(-len(exponents) // MAX_DECADE_TICKS)

    def list_ticks(mantissas: range | tuple[int, ...]) -> dict[float, tuple[int, int]]:
        """Map the coordinate of each visible tick m × 10^e, for m in `mantissas`, to (m, e)."""
        ticks = {e + float(np.log10(m)): (m, e) for e in exponents if e % stride == 0 for m in mantissas}
        return {coordinate: tick for coordinate, tick in ticks.items() if low <= coordinate <= high}

    ticks = list_ticks((1,) if high - low > 2.2 else (1, 2, 5) if high - low > 1 else range(1, 10))
    if all(-4 <= exponent <= 5 for _, exponent in ticks.values()):
        labels = [
            f"{m * 10.0**e:g}".replace(".", "," if has_decimal_comma else ".") for m, e in ticks.values()
        ]
    else:
        labels = [f"{f'{m}×' if m > 1 else ''}10<sup>{e}</sup>".replace("-", "−") for m, e in ticks.values()]
    texts = dict(zip(ticks, labels, strict=True))
    if scale.zero_coordinate is not None:
        texts = {scale.zero_coordinate: "0"} | texts
    minor_coordinates = list(list_ticks(range(2, 10))) if stride == 1 else []
    return {
        "tickvals": list(texts),
        "ticktext": list(texts.values()),
        "ticks": "outside",
        "tickcolor": style.MUTED,
        "minor": {"tickvals": minor_coordinates, "ticks": "outside", "ticklen": 3, "tickcolor": style.MUTED},
    }


def annotate_log_axes(figure: Figure, x_scale: LogScale | None, y_scale: LogScale | None) -> Figure:
    """Add a break beside each zero to `figure`, and tooltips with values in place of coordinates. Return it."""
    scales = {"x": x_scale, "y": y_scale}
    for axis, other_axis in ("xy", "yx"):
        if (scale := scales[axis]) and scale.zero_coordinate is not None:
            marker = {axis: scale.threshold_coordinate, other_axis: 0, f"{other_axis}ref": "paper"}
            figure["layout"].setdefault("annotations", []).append(
                marker
                | {"text": "//", "textangle": 0 if axis == "x" else 90, "showarrow": False}
                | {"xanchor": "center", "yanchor": "middle"}
            )
    for trace in figure["data"] if x_scale or y_scale else ():
        if trace.get("hoverinfo") in ("x+y", "y"):
            values = [
                scale.to_values(np.asarray(trace[axis])) if scale else None for axis, scale in scales.items()
            ]
            fields = [
                f"%{{{axis}}}" if not scale else "%{text:.6~g}" if axis == "x" else "%{customdata:.6~g}"
                for axis, scale in scales.items()
                if axis in trace["hoverinfo"]
            ]
            trace |= {
                key: value.tolist()
                for key, value in zip(("text", "customdata"), values, strict=True)
                if value is not None
            }
            trace |= {"hoverinfo": "all", "hovertemplate": f"({', '.join(fields)})<extra></extra>"}
    return figure
