"""Plots of the data with fitted models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gd_app.datasets.axis_scales import build_log_scale
from gd_app.figures import boundaries, detail, log_axes, style
from gd_app.figures.rows import (
    JITTER_HALF_WIDTH,
    MAX_MARKERS,
    add_error_bars,
    add_jitter,
    build_data_trace,
    build_group_traces,
    build_quantity_axis,
    find_group_column,
    get_separators,
    list_covered_values,
)
from gd_app.figures.style import ACCENT, FOREGROUND, MUTED, Figure
from gd_app.formatting import descriptions
from gd_app.formatting.units import Quantity
from gd_app.tables import Column
from gd_core import Fit
from gd_core.arrays import Array, Indices, Rows
from gd_core.lowlevel import Problem, add_rows, sample_rows

CURVE_POINT_COUNT = 400
MAX_PEAKS = 10  # a curve with more is treated as periodic, and gets no extra points at its peaks
BASE_CYCLE_COUNT = 32  # a curve with more cycles gets proportionally more points
MAX_TICK_CHARACTERS = 60  # total length of the category labels on a small plot


class FitPlot:
    """A plot of a sample of the rows, whose axes also cover `query_inputs`, (rows, columns).

    The inputs determine how a model is drawn. One numeric input gives a curve, or one curve per category if
    there is also a categorical input. A categorical input alone gives a level per category. A binary target
    with two numeric inputs gives a decision boundary. Anything else gives a parity plot: predicted against
    actual, with one marker per row.
    """

    def __init__(
        self, problem: Problem, x: Sequence[Quantity], y: Quantity, query_inputs: ArrayLike = ()
    ) -> None:
        """Choose the kind of plot for the inputs `x` and the target `y`, and sample the rows to draw."""
        numeric_columns = [i for i, quantity in enumerate(x) if not quantity.column.categories]
        self.problem, self.inputs, self.output, self.predicted_quantity = (
            problem,
            list(x),
            y,
            y.to_predicted_quantity(problem),
        )
        self.group_column = find_group_column(x)
        self.has_boundary = problem.is_binary and len(numeric_columns) == len(x) == 2
        self.has_levels = len(x) == 1 and not numeric_columns
        self.is_parity_plot = not (self.has_boundary or self.group_column is not None or len(x) == 1)
        # Index of the input on the x axis.
        self.x_column = 0 if self.group_column is None else numeric_columns[0]
        self.query_inputs = np.reshape(query_inputs, (-1, len(x))).astype(float)
        if x[self.x_column].log_scale and (self.query_inputs[:, self.x_column] <= 0).any():
            values = np.append(problem.x[:, self.x_column], self.query_inputs[:, self.x_column])
            self.inputs[self.x_column] = replace(
                x[self.x_column], log_scale=build_log_scale(x[self.x_column], values)
            )
        self.plot_range = self._select_plot_range()
        self.close_up = self.plot_range if self.plot_range and self.plot_range.is_close_up else None
        rows, sharp = self._select_rows()
        self.x, self.y, self.sharp_x = problem.x[rows], problem.y[rows], problem.x[sharp, self.x_column]
        sigma = problem.dataset.sigma
        self.sigma = None if sigma is None else sigma[rows]
        if self.has_levels:
            self.x = add_jitter(self.x)

    def _select_plot_range(self) -> detail.PlotRange | None:
        """Return the x range to plot for a nonlinear curve of one numeric input, and otherwise None.

        A close-up is centred on the first query input, or else on the middle row.
        """
        if self.problem.search_minimum is None or len(self.inputs) > 1 or self.has_levels:
            return None
        x = np.append(self.query_inputs, self.problem.x)
        centre = x[0] if self.query_inputs.size else x[len(x) // 2]
        return detail.select_plot_range(self.problem, x.min(), x.max(), centre)

    def _select_rows(self) -> tuple[Rows, Indices]:
        """Return the rows to plot, and those among them at which a curve must be evaluated."""
        row_count, sharp = len(self.problem.y), np.empty(0, dtype=np.intp)
        if self.close_up and row_count > MAX_MARKERS:
            x, half = self.problem.x[:, 0], MAX_MARKERS // 2
            low, high = style.pad_range(self.close_up.low, self.close_up.high)
            visible = np.flatnonzero((low <= x) & (x <= high))
            return add_rows(sample_rows(row_count, half), visible[sample_rows(len(visible), half)]), sharp
        if self.plot_range and self.plot_range.cycle_count <= MAX_PEAKS:
            sharp = detail.find_sharp_rows(self.problem)
        return add_rows(sample_rows(row_count, 250 if self.is_parity_plot else MAX_MARKERS), sharp), sharp

    @property
    def is_line(self) -> bool:
        """Whether a model is a straight line on linear axes."""
        columns = self.problem.space.feature_scaler
        plain = bool(columns and columns.features.is_identity)
        return self.problem.has_linear_predictor and plain and not (self.problem.is_binary or self.has_levels)

    @cached_property
    def window(self) -> Array:
        """The low and high limit of each input, with a margin: (inputs, 2)."""
        if self.close_up:
            return np.array([style.pad_range(self.close_up.low, self.close_up.high)])
        points = np.vstack([self.x, self.query_inputs])
        return np.array(
            [
                _pad_input_range(quantity, values)
                for quantity, values in zip(self.inputs, points.T, strict=True)
            ]
        )

    def build_input_grid(self, point_count: int) -> Array:
        """Return the inputs at which to evaluate a model: (points, inputs).

        A row of NaN separates the curves of two categories.
        """
        if self.is_parity_plot or self.has_boundary:
            return self.x
        if self.has_levels:
            codes = np.arange(len(self.inputs[0].column.categories), dtype=float)
            return np.add.outer(codes, [-JITTER_HALF_WIDTH, JITTER_HALF_WIDTH, np.nan]).reshape(-1, 1)
        if self.group_column is None:
            low, high = self.window[0]
            is_straight = self.is_line and not (self.inputs[0].log_scale or self.output.log_scale)
            return self.build_x_grid(low, high, 2 if is_straight else point_count)[:, None]
        segments = []
        for code in np.unique(self.x[:, self.group_column]):
            group_x = self.x[self.x[:, self.group_column] == code, self.x_column]
            (low, high), segment = (
                _pad_input_range(self.inputs[self.x_column], group_x),
                np.full((point_count // 4, 2), code),
            )
            segment[:, self.x_column] = np.append(self._build_even_grid(low, high, len(segment) - 1), np.nan)
            segments.append(segment)
        return np.vstack(segments)

    def build_x_grid(self, low: float, high: float, point_count: int) -> Array:
        """Return a uniform grid from `low` to `high`, refined for many cycles and sharp features."""
        if self.plot_range and self.plot_range.cycle_count > BASE_CYCLE_COUNT:
            point_count = int(point_count * self.plot_range.cycle_count / BASE_CYCLE_COUNT)
        return np.union1d(self._build_even_grid(low, high, point_count), self.sharp_x)

    def _build_even_grid(self, low: float, high: float, point_count: int) -> Array:
        """Return `point_count` input values from `low` to `high` that are evenly spaced on the x axis."""
        quantity = self.inputs[self.x_column]
        if not quantity.log_scale:
            return np.linspace(low, high, point_count)
        first, last = quantity.to_plot_values(np.array([low, high]))
        return quantity.log_scale.to_values(np.linspace(first, last, point_count)) / quantity.factor

    def to_x_coordinates(self, x: Array, y: Array) -> Array:
        """Return the x-axis coordinate of each row: `y` on a parity plot, else a column of `x`."""
        return (
            self.predicted_quantity.to_plot_values(y)
            if self.is_parity_plot
            else self.inputs[self.x_column].to_plot_values(
                np.nan_to_num(x[:, self.x_column], nan=self.x[0, self.x_column])
            )
        )

    def remove_jitter(self, x: Array) -> Array:
        """Return `x` with jittered category positions rounded to their codes."""
        return x.round() if self.has_levels else x

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the predictions of `theta` at `x`: (rows, runs).

        A NaN input or a non-finite prediction gives NaN, which is drawn as a gap.
        """
        with np.errstate(all="ignore"):
            predicted = self.problem.predict(self.remove_jitter(x), theta)
        predicted = np.where(np.isnan(x).any(axis=1, keepdims=True), np.nan, predicted)
        return np.where(np.isfinite(predicted), np.clip(predicted, -1e100, 1e100), np.nan)

    def build_model_trace(self, theta: Array, colour: str, name: str = "", dash: str = "solid") -> Figure:
        """Return the trace of the model with parameters `theta`, (parameters, 1)."""
        width = 3 if dash == "solid" else 2
        if self.has_boundary:
            line = {"color": colour, "width": width, "dash": dash}
            return boundaries.build_boundary_trace(self.problem, self.window, theta, self.inputs, line) | {
                "name": name,
                "showlegend": True,
            }
        x = self.build_input_grid(CURVE_POINT_COUNT)
        y = self.predicted_quantity.to_plot_values(self.predict(x, theta)[:, 0])
        if self.is_parity_plot:
            return build_data_trace(self.predicted_quantity.to_plot_values(self.y), y, colour) | {
                "name": name,
                "showlegend": bool(name),
            }
        return style.build_line_trace(self.to_x_coordinates(x, y), y, colour, width, dash, name=name)

    def build_figure(
        self,
        traces: list[Figure],
        extra_y: Array | None = None,
        small: bool = False,
        background: Sequence[Figure] = (),
    ) -> Figure:
        """Return a figure of the data with `traces` drawn over it, and `background` under it.

        The y axis also covers `extra_y`. `small` selects the player's compact layout.
        """
        y = list_covered_values(
            self.predicted_quantity, self.y, None if self.is_parity_plot else self.sigma, extra_y
        )
        x = np.vstack([self.x, self.query_inputs])
        axes = [
            build_quantity_axis(self.inputs[self.x_column], x[:, self.x_column]),
            build_quantity_axis(self.predicted_quantity, y),
        ]
        if self.close_up:
            limits = np.array([self.close_up.low, self.close_up.high])
            axes[0] = build_quantity_axis(self.inputs[0], limits, f"{self.inputs[0].name} (a close-up)")
        x_values, y_values = (
            self.to_x_coordinates(self.x, self.y),
            self.predicted_quantity.to_plot_values(self.y),
        )
        if self.is_parity_plot:
            limits = self.predicted_quantity.to_plot_values(np.array(style.pad_range(y.min(), y.max())))
            data_traces = [
                style.build_line_trace(limits, limits, MUTED, 1.5, "dot", name="A perfect prediction")
            ]
            titles = (
                ["What happened", self.predicted_quantity.name]
                if self.predicted_quantity.is_probability
                else [f"{word} {self.predicted_quantity.name}" for word in ("Actual", "Predicted")]
            )
            axes = [build_quantity_axis(self.predicted_quantity, y, title) for title in titles]
        elif self.has_boundary:
            names = list(self.problem.dataset.outcomes)
            if not small:
                names = [f"{self.output.name}: {name}" for name in names]
            data_traces = boundaries.build_outcome_traces(self.x, self.y, self.inputs, names)
            axes[1] = build_quantity_axis(self.inputs[1], x[:, 1])
        elif self.group_column is not None:
            data_traces = build_group_traces(
                x_values,
                self.y,
                self.x[:, self.group_column],
                self.inputs[self.group_column],
                self.predicted_quantity,
                self.sigma,
            )
        else:
            trace = build_data_trace(x_values, y_values, MUTED if self.sigma is None else FOREGROUND)
            trace |= {"hoverinfo": "y"} if self.has_levels else {}
            data_traces = [add_error_bars(trace, self.predicted_quantity, self.y, self.sigma)]
        figure = style.build_figure(
            [*background, *data_traces, *traces],
            xaxis=axes[0],
            yaxis=axes[1],
            showlegend=not small,
            separators=get_separators([*self.inputs, self.output]),
        )
        x_quantity = self.predicted_quantity if self.is_parity_plot else self.inputs[self.x_column]
        log_axes.annotate_log_axes(figure, x_quantity.log_scale, self.predicted_quantity.log_scale)
        return _apply_compact_layout(figure, len(data_traces)) if small else figure

    def build_reference_figure(self, best: Array, name: str) -> Figure:
        """Return a figure of the model `best`, with a margin in y for the player to draw another."""
        margin = 0.4 * np.ptp(self.y)
        return self.build_figure(
            [self.build_model_trace(best, ACCENT, name, "dash")],
            np.array([self.y.min() - margin, self.y.max() + margin]),
        )

    def build_comparison_figure(self, theta: Array, name: str, best: Array, colour: str) -> Figure:
        """Return a figure of the model `theta` with its residuals, beside the model `best`."""
        predicted, x = self.predict(self.x, theta)[:, 0], self.to_x_coordinates(self.x, self.y)
        sample = sample_rows(len(x), 200)
        segments = np.column_stack(
            [
                self.predicted_quantity.to_plot_values(self.y),
                self.predicted_quantity.to_plot_values(predicted),
                np.full(len(x), np.nan),
            ]
        )[sample]
        errors = style.build_line_trace(
            np.repeat(x[sample], 3), segments.ravel(), colour, 1, name="Errors", opacity=0.45
        )
        traces = [
            errors,
            self.build_model_trace(
                best, ACCENT, descriptions.get_optimum_label(self.problem).capitalize(), "dash"
            ),
            self.build_model_trace(theta, colour, name),
        ]
        margin = 1.5 * np.ptp(self.y)
        return self.build_figure(
            traces[1:] if self.has_boundary else traces,
            np.clip(predicted, self.y.min() - margin, self.y.max() + margin),
        )

    def build_minima_traces(self, fit: Fit) -> list[Figure]:
        """Return traces of the best run's model and of the models at the next lowest local minima."""
        others = [
            (i, valley)
            for i, valley in enumerate(fit.valleys[: 3 if self.problem.has_linear_predictor else 2])
            if valley.runs[0] is not fit.best
        ]
        if others and fit.status == "converged":
            best = self.build_model_trace(fit.best.theta, style.get_run_colour(0), "Valley A")
        else:
            best = self.build_model_trace(fit.best.theta, ACCENT, f"Descent ({fit.status})")
        return [best] + [
            self.build_model_trace(
                valley.runs[0].theta,
                style.get_run_colour(i),
                f"Valley {descriptions.get_valley_name(i)}",
                dash,
            )
            for (i, valley), dash in zip(others, ("dash", "dot", "dashdot"), strict=False)
        ]

    def build_residual_figure(self, fit: Fit) -> Figure:
        """Return a plot of the residuals of `fit` against the only numeric input, or else against its predictions."""
        predicted, quantity = fit.predict(self.remove_jitter(self.x)), self.predicted_quantity
        if len(self.inputs) == 1 and not self.has_levels:
            x_quantity, x, title = self.inputs[0], self.x[:, 0], ""
        else:
            x_quantity, x, title = (
                quantity,
                predicted,
                "" if quantity.is_probability else f"Predicted {quantity.name}",
            )
        x_axis, residuals = build_quantity_axis(x_quantity, x, title), self.y - predicted
        # A residual has the unit of y, but is not a date and can be negative.
        difference = Quantity(Column(quantity.name, prefix=quantity.column.prefix), quantity.factor)
        trace = build_data_trace(x_quantity.to_plot_values(x), difference.to_plot_values(residuals), ACCENT)
        figure = style.build_figure(
            [
                add_error_bars(trace, difference, residuals, self.sigma),
                style.build_line_trace(x_axis["range"], [0, 0], FOREGROUND, 1.5),
            ],
            xaxis=x_axis,
            yaxis=build_quantity_axis(difference, residuals, "Actual − predicted") | {"autorange": True},
            separators=get_separators([*self.inputs, self.output]),
        )
        return log_axes.annotate_log_axes(figure, x_quantity.log_scale, None)


def _pad_input_range(quantity: Quantity, values: Array) -> Array:
    """Return the values of `quantity` at the two ends of an axis that covers `values`, with its margin."""
    limits = np.array([values.min(), values.max()])
    if not quantity.log_scale:
        return np.array(style.pad_range(*limits))
    return (
        quantity.log_scale.to_values(np.array(style.pad_range(*quantity.to_plot_values(limits))))
        / quantity.factor
    )


def _apply_compact_layout(figure: Figure, data_trace_count: int) -> Figure:
    """Adapt `figure` in place to the player's small plot, and return it.

    The legend appears only for several data traces, and category labels only if they fit.
    """
    layout = figure["layout"]
    layout |= {"showlegend": data_trace_count > 1, "legend": style.SMALL_LEGEND}
    if "tickformat" in layout["xaxis"]:  # such labels are long
        layout["xaxis"]["nticks"] = 3
    layout["xaxis"]["showticklabels"] = (
        len("".join(layout["xaxis"].get("ticktext", []))) <= MAX_TICK_CHARACTERS
    )
    return figure
