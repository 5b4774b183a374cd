"""Plots of grouped rows, with one curve for each group, on screen and styled for print."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gd_app.figures import lab_report, log_axes, rows, style
from gd_app.figures.style import Figure
from gd_app.formatting.groups import GroupReport
from gd_app.formatting.units import Quantity
from gd_app.tables import ParsedTable
from gd_core import GroupFit
from gd_core.arrays import Array, Indices
from gd_core.lowlevel import sample_rows

MAX_DRAWN_GROUPS = 96
MAX_BANDS = 4  # more confidence bands would hide each other
CURVE_POINT_COUNT = 200
SYMBOLS = (
    "circle",
    "square",
    "triangle-up",
    "triangle-down",
    "cross",
)  # a diamond marks an inverse prediction
COLOURS = tuple(style.RUN_COLOURS[index] for index in (3, 0, 1, 4, 2, 5, 6, 7, 8, 9, 10, 11))


def get_group_colour(index: int) -> str:
    """Return the colour of the group at `index`."""
    return COLOURS[index % len(COLOURS)]


class GroupPlot:
    """A plot of a sample of the rows of the first `MAX_DRAWN_GROUPS` groups of `data`, and of `fit` if given.

    With several inputs, a fit is shown as predicted against actual values, and rows alone by the first input.
    """

    def __init__(
        self, data: ParsedTable, x: Sequence[Quantity], y: Quantity, fit: GroupFit | None = None
    ) -> None:
        assert data.group_column
        assert data.groups is not None
        self.data, self.fit, self.y = data, fit, y
        self.group_count, self.labels = (
            len(data.group_column.categories),
            data.group_column.categories[:MAX_DRAWN_GROUPS],
        )
        drawn = np.flatnonzero(data.groups < MAX_DRAWN_GROUPS)
        self.rows = drawn[sample_rows(len(drawn), rows.MAX_MARKERS)]
        self.codes = data.groups[self.rows].astype(np.intp)
        self.predictions = np.full(len(self.rows), np.nan)
        if fit:
            self.predictions = fit.predict(data.x[self.rows], [self.labels[code] for code in self.codes])
        self.is_parity_plot = fit is not None and len(x) > 1
        self.x = y if self.is_parity_plot else x[0]
        self.x_values: Array = self.predictions if self.is_parity_plot else data.x[self.rows, 0]

    def describe_omissions(self) -> str:
        """Return a sentence on the groups or rows that are not drawn, or "" if all are."""
        if self.group_count > len(self.labels):
            return f"The plot shows the first {len(self.labels)} of {self.group_count:,} groups."
        is_sample = len(self.rows) < len(self.data.y)
        return f"The plot shows {len(self.rows):,} of {len(self.data.y):,} rows." if is_sample else ""

    def build_figure(self, has_bands: bool = True, extra_traces: Sequence[Figure] = ()) -> Figure:
        """Return the rows and the curves, with confidence bands if `has_bands` and the groups are few."""
        y, sigma = self.data.y[self.rows], None if self.data.sigma is None else self.data.sigma[self.rows]
        bands, curves, points, covered = list[Figure](), list[Figure](), list[Figure](), [np.empty(0)]
        for index in range(len(self.labels)):
            members = np.flatnonzero((self.codes == index) & np.isfinite(self.x_values))
            points.append(self._build_point_trace(index, members))
            if self.fit and not self.is_parity_plot:
                curve, band, values = self._build_curve_traces(
                    self.fit, index, has_bands and len(self.labels) <= MAX_BANDS
                )
                curves, bands, covered = [*curves, curve], [*bands, *band], [*covered, values]
        x_values = self.x_values[np.isfinite(self.x_values)]
        if self.is_parity_plot:
            x_values = np.append(x_values, y)
            ends = self.y.to_plot_values(np.array([x_values.min(), x_values.max()]))
            curves = [style.build_line_trace(ends, ends, style.MUTED, 1, "dot", showlegend=False)]
        # A pole must not flatten the plot, so curves extend the axis by at most a fraction of the data's range.
        margin = np.ptp(y) / 4
        extra_y = np.clip(np.concatenate(covered), y.min() - margin, y.max() + margin)
        figure = style.build_figure(
            [*bands, *curves, *points, *extra_traces],
            xaxis=rows.build_quantity_axis(
                self.x, x_values, f"Predicted {self.y.name}" if self.is_parity_plot else ""
            ),
            yaxis=rows.build_quantity_axis(self.y, rows.list_covered_values(self.y, y, sigma, extra_y)),
            showlegend=len(self.labels) <= len(COLOURS),
            separators=rows.get_separators([self.x, self.y]),
        )
        log_axes.annotate_log_axes(figure, self.x.log_scale, self.y.log_scale)
        for trace in points:  # the tooltip names the group
            if "hovertemplate" in trace:
                trace["hovertemplate"] = trace["hovertemplate"].removesuffix("<extra></extra>")
            else:
                trace["hoverinfo"] = "x+y+name"
        return figure

    def build_inverse_traces(self, report: GroupReport) -> list[Figure]:
        """Return the markers of the inverse predictions in `report`, each in the colour of its group."""
        window = (float(self.data.x[:, 0].min()), float(self.data.x[:, 0].max()))
        return [
            trace | {"showlegend": False}
            for index, label in enumerate(self.labels)
            for trace in lab_report.build_solution_traces(
                [results[label] for results in report.inverses],
                self.x,
                self.y,
                window,
                get_group_colour(index),
            )
        ]

    def build_print_figure(self, report: GroupReport, parts: Collection[str]) -> Figure:
        """Return a figure of fixed size for a paper. `parts` may hold "confidence" and "residuals"."""
        figure = self.build_figure("confidence" in parts, self.build_inverse_traces(report))
        lab_report.apply_print_layout(figure)
        if omissions := self.describe_omissions():
            figure["layout"]["title"] = {"text": omissions, "font": {"size": 12}, "y": 0.99}
        if "residuals" in parts:
            is_defined = np.isfinite(self.predictions)
            residuals = ((self.data.y[self.rows] - self.predictions) * self.y.factor)[is_defined]
            points = rows.build_data_trace(self.x.to_plot_values(self.x_values[is_defined]), residuals)
            panel = style.build_figure([points, style.build_line_trace([], [0, 0], style.MUTED)])
            lab_report.add_residual_panel(figure, panel, shares_x_axis=True)
            points["marker"]["color"] = list(map(get_group_colour, self.codes[is_defined]))
        lab_report.apply_print_axes(figure)
        return figure

    def _build_point_trace(self, index: int, members: Indices) -> Figure:
        """Return the markers of the group at `index`, whose rows are at `members` in the sample."""
        selected = self.rows[members]
        y, sigma = self.data.y[selected], None if self.data.sigma is None else self.data.sigma[selected]
        trace = rows.build_data_trace(
            self.x.to_plot_values(self.x_values[members]), self.y.to_plot_values(y), get_group_colour(index)
        )
        size = 8 if len(self.rows) < 150 else 6 if len(self.rows) < 600 else 4
        trace["marker"] |= {"symbol": SYMBOLS[index % len(SYMBOLS)], "size": size, "opacity": 0.9}
        name = style.escape_label(self.labels[index])
        return rows.add_error_bars(trace, self.y, y, sigma) | {
            "name": name,
            "showlegend": True,
            "legendgroup": str(index),
        }

    def _build_curve_traces(
        self, fit: GroupFit, index: int, has_band: bool
    ) -> tuple[Figure, list[Figure], Array]:
        """Return the curve of the group at `index` over its own inputs, its band if `has_band`, and their values."""
        label, colour = self.labels[index], get_group_colour(index)
        inputs = self.data.x[self.data.groups == index, 0]
        grid = np.linspace(inputs.min(), inputs.max(), CURVE_POINT_COUNT)
        if scale := self.x.log_scale:
            ends = self.x.to_plot_values(grid[[0, -1]])
            grid = scale.to_values(np.linspace(ends[0], ends[1], CURVE_POINT_COUNT)) / self.x.factor
        x, values = self.x.to_plot_values(grid), fit.predict(grid, label)
        attributes: dict[str, Any] = {"showlegend": False, "legendgroup": str(index)}
        dash = "solid" if fit.status[label] == "converged" else "dot"
        width = 2.2 if len(self.labels) <= len(COLOURS) else 1
        curve = style.build_line_trace(x, self.y.to_plot_values(values), colour, width, dash, **attributes)
        outline = np.concatenate(fit.confidence_band(grid, label)) if has_band else np.array([np.nan])
        if not np.isfinite(outline).all():
            return curve, [], values
        outline[len(grid) :] = outline[: len(grid) - 1 : -1].copy()
        band = style.build_line_trace(
            np.append(x, x[::-1]), self.y.to_plot_values(outline), colour, 0,
            fill="toself", fillcolor=colour, opacity=0.16, **attributes,
        )  # fmt: skip
        return curve, [band], np.append(values, outline)
