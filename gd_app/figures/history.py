"""A close-up contour map of a learner's iterates beside the correct ones."""

import numpy as np

from gd_app.figures import style
from gd_app.figures.contour import build_contour_figure
from gd_app.figures.loss_grid import LossGrid
from gd_app.figures.style import Figure
from gd_app.formatting.parameters import ParameterDisplay
from gd_core.analysis import SURFACE_ROW_COUNT, Plane
from gd_core.arrays import Array
from gd_core.checking import StepComparison
from gd_core.lowlevel import Problem

LEARNER_COLOUR, REFERENCE_COLOUR = 0, 1  # indices into the run palette
MAX_STEPS_AFTER_ERROR = 5  # many more would make the first wrong step too small to see
MAX_DISTANCE_RATIO = 12  # limit on the distance from the start, relative to that at the first wrong step


def build_history_comparison(problem: Problem, comparison: StepComparison) -> Figure:
    """Return a contour map with the learner's path and the correct path.

    The axes are the first incorrect coefficient and the intercept. Other parameters keep their initial
    values.
    """
    wrong_row, bias_index = comparison.first_wrong_row, problem.space.coefficient_count
    actual = comparison.reference.to_theta(comparison.history.points.T)
    expected = comparison.simulate_correct_iterates()
    if wrong_row:
        actual, expected = _truncate_iterates(actual, wrong_row), _truncate_iterates(expected, wrong_row)
    faulty = [problem.space.names.index(name) for name in comparison.wrong_weights]
    axes = (next((weight for weight in faulty if weight != bias_index), 0), bias_index)
    window = [
        style.pad_range(min(values), max(values), 0.2) for values in np.hstack([actual, expected])[list(axes)]
    ]
    plane = Plane(problem.sample_problem(SURFACE_ROW_COUNT).objective, actual[:, :1], axes, np.array(window))
    loss_grid = LossGrid(plane, ParameterDisplay(problem), is_log_scale=False)
    figure = build_contour_figure(loss_grid)

    def to_map_coordinates(theta: Array) -> list[Array]:
        """Return the map's x and y coordinates of the parameters `theta`, in display units."""
        return [loss_grid.to_display_units(i, theta[axis]) for i, axis in enumerate(axes)]

    for iterates, colour, width in ((expected, REFERENCE_COLOUR, 5), (actual, LEARNER_COLOUR, 2.5)):
        x, y = to_map_coordinates(iterates)
        path = style.build_line_trace(
            x, y, style.get_run_colour(colour), width, marker={"size": 2 * width + 2}
        )
        figure["data"].append(path | {"mode": "lines+markers", "hoverinfo": "x+y"})

    def build_label(text: str, row: int, y_offset: int) -> Figure:
        """Return a plotly annotation with `text` and an arrow that points at the learner's iterate `row`."""
        x, y = map(float, to_map_coordinates(actual[:, row]))
        x_offset = 60 if x < np.mean(loss_grid.get_axis_range(0)) else -60
        attributes = {
            "bgcolor": style.BACKGROUND,
            "arrowcolor": style.FOREGROUND,
            "arrowhead": 2,
            "standoff": 5,
            "borderpad": 3,
        }
        return {"text": text, "x": x, "y": y, "ax": x_offset, "ay": y_offset} | attributes

    labels = [build_label(f"step {comparison.history.steps[0]:,}", 0, 24)]
    if wrong_row:
        labels.append(
            build_label(f"step {comparison.first_wrong_step:,}: the first wrong one", wrong_row, -22)
        )
    figure["layout"]["annotations"] = labels
    return figure


def _truncate_iterates(iterates: Array, wrong_row: int) -> Array:
    """Return `iterates`, (parameters, steps), up to shortly after `wrong_row`.

    The result ends after MAX_STEPS_AFTER_ERROR more steps, or before the first that exceeds
    MAX_DISTANCE_RATIO.
    """
    iterates = iterates[:, : wrong_row + MAX_STEPS_AFTER_ERROR + 1]
    distance = np.abs(iterates - iterates[:, :1]).max(axis=0)
    is_near = distance <= MAX_DISTANCE_RATIO * (distance[: wrong_row + 1].max() or np.inf)
    return iterates[:, np.logical_and.accumulate(is_near)]
