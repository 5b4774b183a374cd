"""Scatter plots of a dataset, without a model."""

from collections.abc import Sequence

import numpy as np

from gd_app.figures import boundaries, log_axes, style
from gd_app.figures.style import ACCENT, MUTED, Figure
from gd_app.formatting.units import Quantity
from gd_core.arrays import Array, Rows
from gd_core.lowlevel import add_rows, sample_rows

MAX_MARKERS = 1500
Y_BIN_COUNT = 100  # bins of y, for finding rows that a sample misses
MAX_GROUPS = 6  # categories that can each have a colour and a curve
JITTER_HALF_WIDTH = 0.3  # in axis units, where adjacent categories are 1 apart


def build_quantity_axis(quantity: Quantity, values: Array, title: str = "") -> Figure:
    """Return an axis that covers `values`, with ticks in the format of `quantity`."""
    column = quantity.column
    span = style.pad_range(*quantity.to_plot_values(np.array([values.min(), values.max()])))
    attributes: Figure = (
        {"type": "date"}
        if column.is_date
        else {"tickprefix": style.escape_label(column.prefix), "hoverformat": ",.6~g"}
    )
    if column.kind == "number" and 1e4 <= np.abs(span).max() < 1e7:
        attributes["tickformat"] = ",.12~r"  # plotly's default, such as 50k, is not valid input
    # This format puts the minus sign before the $.
    if column.prefix == "$" and 0.01 < np.abs(span).max() < 1e7:
        attributes = {"tickformat": "$,.6~r", "hoverformat": "$,.2f"}
    if column.kind == "day":  # the column has no years, so the axis shows none
        attributes = {"type": "date", "tickformat": "%-d %b", "hoverformat": "%-d %b"}
    if column.kind == "time":
        attributes["ticksuffix"] = column.suffix
    if column.categories:
        names = [style.escape_label(name) for name in column.categories]
        attributes, span = {"tickvals": list(range(len(names))), "ticktext": names}, [-0.4, len(names) - 0.6]
    if quantity.log_scale:
        attributes = {"tickprefix": style.escape_label(column.prefix)}
        attributes |= log_axes.build_log_ticks(quantity.log_scale, span, column.decimal == "comma")
    if quantity.is_probability:
        attributes, span = {"ticksuffix": "%", "hoverformat": ".1f"}, [-5, 105]
    has_unit = column.kind == "number" and column.suffix and not quantity.is_probability
    title = title or (f"{quantity.name} ({column.suffix.strip()})" if has_unit else quantity.name)
    return style.build_axis(title, range=span, separatethousands=False, **attributes)


def build_data_trace(x: Array, y: Array, colour: str = MUTED) -> Figure:
    """Return a scatter trace of data rows, with smaller markers for more rows."""
    size = 12 if len(x) < 20 else 8 if len(x) < 300 else 4
    return style.build_marker_trace(
        x, y, {"color": colour, "size": size, "opacity": 0.65}, name="Data", showlegend=False
    )


def add_error_bars(trace: Figure, quantity: Quantity, y: Array, sigma: Array | None) -> Figure:
    """Return `trace`, a scatter of the values `y` of `quantity`, with bars of ±`sigma` unless that is None."""
    if sigma is None:
        return trace
    low, centre, high = quantity.to_plot_values(np.array([y - sigma, y, y + sigma]))
    is_sparse = len(y) < 100
    bars = {"type": "data", "symmetric": False, "array": high - centre, "arrayminus": centre - low}
    bars |= {
        "color": trace["marker"]["color"],
        "thickness": 1.4 if is_sparse else 0.5,
        "width": 4 if is_sparse else 0,
    }
    # A large marker would hide a short bar.
    return trace | {
        "error_y": bars,
        "marker": trace["marker"] | {"size": min(trace["marker"]["size"], 7), "opacity": 1},
    }


def list_covered_values(
    quantity: Quantity, y: Array, sigma: Array | None, extra_y: Array | None = None
) -> Array:
    """Return the values that an axis of `quantity` must cover: `y`, its bars of ±`sigma`, and `extra_y`.

    Values that are not finite are omitted. On a log scale, so are those a decade below every positive y.
    """
    extra = np.concatenate(
        [[] if extra_y is None else extra_y, *(() if sigma is None else (y - sigma, y + sigma))]
    )
    floor = y.min(where=y > 0, initial=np.inf) / 10 if quantity.log_scale else -np.inf
    return np.append(y, extra[np.isfinite(extra) & (extra > floor)])


def add_jitter(codes: Array) -> Array:
    """Return the category `codes` plus seeded uniform noise, so that markers do not overlap."""
    return codes + np.random.default_rng(0).uniform(-JITTER_HALF_WIDTH, JITTER_HALF_WIDTH, codes.shape)


def find_group_column(x: Sequence[Quantity]) -> int | None:
    """Return the index of the categorical input to group by, or None.

    Grouping needs exactly two inputs: one numeric, and one with at most MAX_GROUPS categories.
    """
    category_counts = [len(quantity.column.categories) for quantity in x]
    return (
        int(np.argmax(category_counts))
        if len(x) == 2 and min(category_counts) == 0 < max(category_counts) <= MAX_GROUPS
        else None
    )


def build_group_traces(
    x: Array, y: Array, codes: Array, group: Quantity, output: Quantity, sigma: Array | None = None
) -> list[Figure]:
    """Return a scatter trace for each category of `group`, with its own marker shape and colour.

    `x` holds axis coordinates, `y` the values of `output`, and `sigma` their standard deviations, if known.
    """
    symbols, traces = ("circle", "square", "diamond", "triangle-up", "cross", "star"), []
    for code, name in enumerate(group.column.categories):
        rows, colour = codes == code, style.get_run_colour(len(style.RUN_COLOURS) - 1 - code)
        trace = build_data_trace(x[rows], output.to_plot_values(y[rows]), colour)
        trace = add_error_bars(trace, output, y[rows], None if sigma is None else sigma[rows])
        trace["marker"] |= {"symbol": symbols[code], "opacity": 0.9}
        traces.append(trace | {"name": style.escape_label(name), "showlegend": True})
    return traces


def _sample_rows_covering_y(y: Array) -> Rows:
    """Return a sample of the rows, plus one row from each bin of `y` that the sample misses.

    The added rows keep narrow peaks and outliers visible.
    """
    if len(y) <= MAX_MARKERS:
        return slice(None)
    sample = sample_rows(len(y), MAX_MARKERS)
    bins = ((y - y.min()) / (np.ptp(y) or 1) * Y_BIN_COUNT).astype(np.intp)
    uncovered = np.flatnonzero(~np.isin(bins, bins[sample]))
    _, first = np.unique(bins[uncovered], return_index=True)
    return add_rows(sample, uncovered[first])


def get_separators(quantities: Sequence[Quantity]) -> str:
    """Return plotly's decimal and thousands separators for a plot of `quantities`."""
    return ",." if any(quantity.column.decimal == "comma" for quantity in quantities) else ".,"


def build_scatter_figures(
    x: Array,
    y: Array,
    inputs: Sequence[Quantity],
    output: Quantity,
    is_binary: bool,
    sigma: Array | None = None,
) -> list[Figure]:
    """Return one figure if it can show all `inputs`, and otherwise one for each of the first two.

    `sigma`, if given, is drawn as error bars.
    """
    rows, group = _sample_rows_covering_y(y), find_group_column(inputs)
    x, y, sigma = x[rows], y[rows], None if sigma is None else sigma[rows]
    output_axis = build_quantity_axis(output, list_covered_values(output, y, sigma))

    def assemble_figure(traces: list[Figure], column: int, y_axis: Figure) -> Figure:
        """Return a figure of `traces` with the input `column` on the x axis."""
        x_axis = build_quantity_axis(inputs[column], x[:, column])
        figure = style.build_figure(
            traces,
            xaxis=x_axis,
            yaxis=y_axis,
            showlegend=len(traces) > 1,
            separators=get_separators([*inputs, output]),
        )
        return log_axes.annotate_log_axes(figure, inputs[column].log_scale, output.log_scale)

    if group is not None:
        group_traces = build_group_traces(
            inputs[1 - group].to_plot_values(x[:, 1 - group]), y, x[:, group], inputs[group], output, sigma
        )
        return [assemble_figure(group_traces, 1 - group, output_axis)]
    if is_binary and len(inputs) == 2:
        names = [f"{output.name}: {output.format_rounded(code)}" for code in (0, 1)]
        return [
            assemble_figure(
                boundaries.build_outcome_traces(x, y, inputs, names),
                0,
                build_quantity_axis(inputs[1], x[:, 1]),
            )
        ]
    plots = []
    for i, quantity in enumerate(inputs[:2]):
        trace = build_data_trace(quantity.to_plot_values(x[:, i]), output.to_plot_values(y), ACCENT)
        if quantity.column.categories:
            trace |= {"x": add_jitter(x[:, i]), "hoverinfo": "y"}
        plots.append(assemble_figure([add_error_bars(trace, output, y, sigma)], i, output_axis))
    return plots
