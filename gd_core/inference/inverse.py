"""Inverse prediction: the inputs at which a model of one input takes a given value, and their intervals."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.inference.estimates import Estimate, InversePrediction
from gd_core.inference.uncertainty import Uncertainty
from gd_core.models import Model
from gd_core.numerics.sampling import sample_rows
from gd_core.problem.data_problem import Problem

type Curve = Callable[[Array], Array]  # elementwise, and NaN outside its domain

MIN_GRID_SIZE, MAX_GRID_SIZE = 1024, 2**18
MIN_POINTS_PER_EXTREMUM = 16  # a grid with fewer may not resolve an oscillation, and is refined
# Each step of the search for an extremum evaluates a bracket at these fractions.
SEARCH_FRACTIONS, SEARCH_STEP_COUNT = np.linspace(0, 1, 33)[:, None], 11
# A cell of the grid is narrowed by this many bits: for a solution, to below float64's resolution.
ROOT_BIT_COUNT, LIMIT_BIT_COUNT = 55, 40
# A step narrows each bracket by many bits if there are few brackets, since calls then cost more than points.
MAX_FEW_BRACKETS, FEW_BRACKETS_STEP_BITS, MANY_BRACKETS_STEP_BITS = 4, 8, 5
FLAT_CURVE_TOLERANCE = 1e-6  # a curve is flat if it varies by at most this fraction of the range of y
RANGE_MARGIN = 1e-9  # of the data's range, so that rounding does not lose a solution at either end
# Distances beyond the data, in multiples of its range, at which a limit is sought. Past the last, the end is open.
EXTRAPOLATION_DISTANCES = np.geomspace(1e-9, 1e6, 600)


class PredictionErrors(Protocol):
    """The part of `Uncertainty` that inverse prediction uses."""

    @property
    def critical_value(self) -> float:
        """The half-width of a 95% interval, in standard errors."""

    def predict_with_errors(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the mean at each row of `x`, its standard error, and the standard deviation of a new y."""


def invert_fit(
    problem: Problem, theta: Array, uncertainty: Uncertainty | None, y: float, sigma: float | None
) -> InversePrediction:
    """Return every x in the data's range at which the model at `theta` predicts `y`, in ascending order.

    `sigma` is the standard deviation of `y`. If it is None, `uncertainty` supplies it.
    """
    return solve_inverse(
        lambda x: problem.predict(x, theta)[:, 0],
        problem.x[:, 0],
        problem.dataset.y,
        problem.apply_inverse_link,
        uncertainty,
        y,
        None if problem.is_binary else transform_level_sigma(problem.model, y, sigma),
    )


def transform_level_sigma(model: Model, y: float, sigma: float | None) -> float | None:
    """Return `sigma`, the standard deviation of `y`, on the scale of the predictions of `model`."""
    with np.errstate(all="ignore"):
        return None if sigma is None else float(model.transform_sigma(np.array(sigma), np.array(y)))


def solve_inverse(
    predict: Callable[[Array], Array],
    inputs: Array,
    targets: Array,
    apply_inverse_link: Curve,
    uncertainty: PredictionErrors | None,
    y: float,
    sigma: float | None,
) -> InversePrediction:
    """Return every x in the range of `inputs` at which `predict`, a function of (rows, 1), is `y`.

    `targets`, the fitted rows of y, set the scale on which the curve is flat and so determines no x.
    `apply_inverse_link` maps the scale of `uncertainty` to y's units. `sigma`, the standard deviation of
    `y`, is on that scale too. If it is None, `uncertainty` supplies it.
    """
    low, high = float(inputs.min()), float(inputs.max())

    def compute_offset(x: Array) -> Array:
        """Return the prediction minus the target `y` at each element of `x`."""
        return predict(x.reshape(-1, 1)).reshape(x.shape) - y

    with np.errstate(all="ignore"):
        grid = _build_grid(compute_offset, inputs[sample_rows(len(inputs), MIN_GRID_SIZE)], low, high)
        if _is_flat(predictions := predict(grid[:, None]), targets):
            return InversePrediction(y, (), "flat-curve")
        roots = np.clip(_find_roots(compute_offset, grid, predictions - y), low, high)
        if uncertainty is None or not len(roots):
            return InversePrediction(y, tuple(map(Estimate, roots.tolist())))

        def compute_limits(x: Array, multiple: float) -> tuple[Array, Array]:
            """Return the prediction minus and plus `multiple` standard errors of a measurement at each `x`."""
            mean, mean_error, noise = uncertainty.predict_with_errors(x[:, None])
            half_width = multiple * np.hypot(mean_error, noise if sigma is None else sigma)
            return apply_inverse_link(mean - half_width), apply_inverse_link(mean + half_width)

        def is_plausible(x: Array) -> Mask:
            """Return at which elements of `x` the 95% prediction interval contains `y`."""
            lower, upper = compute_limits(x.ravel(), uncertainty.critical_value)
            return ((lower <= y) & (y <= upper)).reshape(x.shape)

        distances = (high - low) * EXTRAPOLATION_DISTANCES
        lows, highs = _find_enclosing_intervals(
            is_plausible, np.concatenate([grid, low - distances, high + distances]), roots
        )
        # The delta method: the error of y, divided by the slope of the curve.
        lower, upper = compute_limits(roots, 1e-3)
        min_scale = np.abs(inputs[inputs != 0]).min(initial=high - low)
        magnitudes = np.maximum(np.abs(roots), min_scale)
        scales = np.minimum(high - low, magnitudes)
        errors = (upper - lower) / 2e-3 / np.abs(_estimate_derivative(compute_offset, roots, 1e-6 * scales))
    solutions = tuple(
        Estimate(root, error if np.isfinite(error) else None, root_low, root_high)
        for root, error, root_low, root_high in np.column_stack([roots, errors, lows, highs]).tolist()
    )
    return InversePrediction(y, solutions)


def _is_flat(predictions: Array, targets: Array) -> bool:
    """Return whether the finite `predictions` are constant, relative to the range or else the size of `targets`."""
    predictions = predictions[np.isfinite(predictions)]
    scale = np.ptp(targets) or np.abs(targets).max() or 1.0
    return len(predictions) > 0 and bool(np.ptp(predictions) <= FLAT_CURVE_TOLERANCE * scale)


def _build_grid(curve: Curve, inputs: Array, low: float, high: float) -> Array:
    """Return sorted points from `low` to `high`, between which `curve` is monotonic as far as can be detected.

    They include `inputs`, points that are evenly spaced on a linear and a logarithmic scale, and the extrema.
    """
    margin = RANGE_MARGIN * (high - low)
    points = np.append(inputs, [low - margin, high + margin])
    if low >= 0 and inputs.any():
        points = np.append(points, np.geomspace(low or inputs[inputs > 0].min() / 1e3, high, MIN_GRID_SIZE))
    size = MIN_GRID_SIZE
    while True:
        grid = np.sort(np.append(points, np.linspace(low, high, size)))
        grid = grid[np.append(True, np.diff(grid) > 4 * np.spacing(np.abs(grid[1:])))]
        signs = np.sign(np.diff(curve(grid)))
        turns = np.flatnonzero(signs[:-1] * signs[1:] < 0)
        if len(turns) * MIN_POINTS_PER_EXTREMUM <= size or size >= MAX_GRID_SIZE:
            break
        size *= 4
    left, right = grid[turns], grid[turns + 2]
    for _ in range(SEARCH_STEP_COUNT if len(turns) else 0):
        points, columns = left + SEARCH_FRACTIONS * (right - left), np.arange(len(turns))
        heights = signs[turns] * curve(points)
        highest = np.nan_to_num(heights, nan=-np.inf)[1:-1].argmax(axis=0)
        left, right = points[highest, columns], points[highest + 2, columns]
    return np.union1d(grid, left) if len(turns) else grid


def _find_roots(curve: Curve, grid: Array, offsets: Array) -> Array:
    """Return the sorted roots of `curve`, whose values on `grid` are `offsets`. A range of roots counts once."""
    is_zero = offsets == 0
    exact_roots = grid[is_zero & ~np.append(False, is_zero[:-1])]
    cells = np.flatnonzero(np.sign(offsets[:-1]) * np.sign(offsets[1:]) < 0)
    if not len(cells):
        return exact_roots
    before, after = _find_boundary(
        lambda x: np.sign(curve(x)) == np.sign(offsets[cells]), grid[cells], grid[cells + 1], ROOT_BIT_COUNT
    )
    # The sign also changes at a pole or a jump, where the gap does not shrink with the bracket.
    is_continuous = np.abs(curve(after) - curve(before)) <= np.maximum(
        np.abs(offsets[cells + 1] - offsets[cells]) / 2, 1e-9 * np.nanmedian(np.abs(offsets))
    )
    return np.union1d(exact_roots, after[is_continuous])


def _find_enclosing_intervals(
    is_inside: Callable[[Array], Mask], points: Array, roots: Array
) -> tuple[Array, Array]:
    """Return the ends of the connected set around each of `roots` in which `is_inside` holds.

    An end is infinite if none of `points` on that side is outside the set.
    """
    grid = np.union1d(points, roots)
    outside = np.flatnonzero(~is_inside(grid) & ~np.isin(grid, roots))
    positions = np.searchsorted(outside, np.searchsorted(grid, roots))
    padded = np.concatenate([[-1], outside, [len(grid)]])
    before, after = padded[positions], padded[positions + 1]
    ends = _find_boundary(
        is_inside,
        grid[np.append(before + 1, after - 1)],
        grid.take(np.append(before, after), mode="clip"),
        LIMIT_BIT_COUNT,
    )[0].reshape(2, -1)
    return np.where(before < 0, -np.inf, ends[0]), np.where(after == len(grid), np.inf, ends[1])


def _find_boundary(
    predicate: Callable[[Array], Mask], inside: Array, outside: Array, bit_count: int
) -> tuple[Array, Array]:
    """Narrow each bracket from `inside`, where `predicate` holds, to `outside`, and return its two ends.

    It shrinks by at least 2^`bit_count`. `predicate` receives an array of shape (points, brackets).
    """
    step_bits = FEW_BRACKETS_STEP_BITS if len(inside) <= MAX_FEW_BRACKETS else MANY_BRACKETS_STEP_BITS
    columns, fractions = np.arange(len(inside)), np.arange(2**step_bits + 1)[:, None] / 2**step_bits
    for _ in range(0, bit_count, step_bits):
        points = inside + fractions * (outside - inside)
        holds = predicate(points)
        holds[0], holds[-1] = True, False
        first_failure = holds.argmin(axis=0)
        inside, outside = points[first_failure - 1, columns], points[first_failure, columns]
    return inside, outside


def _estimate_derivative(curve: Curve, x: Array, step: Array) -> Array:
    """Return the central difference of `curve` at `x`, over `step` or the smallest step that float64 resolves."""
    step = np.maximum(step, 8 * np.spacing(np.abs(x)))
    return (curve(x + step) - curve(x - step)) / ((x + step) - (x - step))
