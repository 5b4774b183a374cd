"""Choose the initial parameters of each run: the user's starts, random starts and fallback starts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.curvature import SecondOrderObjective
from gd_core.dataset import Dataset
from gd_core.models import Model
from gd_core.numerics import robust_statistics
from gd_core.numerics.moments import Moments
from gd_core.numerics.sampling import compute_equivalent_sample_size
from gd_core.problem.data_problem import Problem
from gd_core.problem.function_problem import sample_box_points
from gd_core.problem.options import Options, Start, is_named_start, map_start_to_names
from gd_core.solver.defaults import has_default_descent
from gd_core.solver.minima import compute_scaled_distance, find_alias_runs, is_as_low
from gd_core.solver.runs import Run
from gd_core.tolerances import POSITION_TOLERANCE
from gd_core.validation import InputError

# Half-width of a linear model's start box, in target scales. It is wide so that the descent path is visible.
LINEAR_START_HALF_WIDTH = 2.5
# A fallback start lies this fraction of the way from the best known minimum to a random start.
FALLBACK_OFFSET_FRACTION = 0.03
FALLBACK_COUNT = 2


def compute_coefficient_box(moments: Moments, center: Array, half_widths: tuple[float, float]) -> Array:
    """Return the lower and upper start bounds of w… and b: (features + 1, 2).

    `center` and `half_widths`, one for w and one for b, are given for standardized x.
    """
    mean = moments.mean[:-1]
    deviation = np.where(moments.is_constant, 1, moments.deviation)[:-1]
    w, w_half_width = center[:-1] / deviation, half_widths[0] / deviation
    # Where x is far from 0, b is correlated with w and needs a wider range.
    b_half_width = half_widths[1] + 0.3 * w_half_width @ np.abs(mean)
    return np.append(w, center[-1] - w @ mean)[:, None] + np.outer(
        np.append(w_half_width, b_half_width), [-1, 1]
    )


def compute_box_around(
    model: Model, dataset: Dataset, minimum: Array, names: Sequence[str], target_scale: float
) -> Array:
    """Return the limits around `minimum` at which each parameter changes the predictions by `target_scale`.

    The parameters, called `names`, vary one at a time, and the change is a weighted RMS over the rows of
    `dataset`. The shape is (parameters, 2).
    """
    row_scales = np.ones(len(dataset.y)) if dataset.row_weights is None else np.sqrt(dataset.row_weights)
    jacobian = np.abs(model.derivative(dataset.x, minimum)[1].reshape(len(minimum), -1)) * row_scales
    # Use about 100 rows, plus the row that each parameter affects most, so that a narrow peak is not missed.
    rows = np.union1d(np.arange(0, len(row_scales), 1 + len(row_scales) // 100), jacobian.argmax(axis=1))
    x, row_scales = dataset.x[rows], row_scales[rows, None]
    prediction = model.predict(x, minimum)
    box, multiples = np.empty((len(minimum), 2)), 2.0 ** np.arange(-20, 4.5, 0.5)
    with np.errstate(all="ignore"):
        for i, value in enumerate(minimum[:, 0]):
            sensitivity = jacobian[i, rows].mean()
            if model.is_linear_in({names[i]}):
                linear_offset = target_scale / (sensitivity or 1)
            else:
                linear_offset = np.fmin(target_scale / sensitivity, 1e4 * (abs(value) or target_scale))
            offsets = np.outer([-1, 1], linear_offset * multiples)
            unit_vector = np.eye(len(minimum))[i]
            trials = minimum + np.outer(unit_vector, offsets)
            rms_changes = np.sqrt(
                ((row_scales * (model.predict(x, trials) - prediction)) ** 2).mean(axis=0)
            ).reshape(2, -1)
            # A saturating model never changes by that much, so 60% of its largest change suffices.
            threshold = np.fmin(target_scale, 0.6 * np.fmax.reduce(rms_changes, axis=1, keepdims=True))
            last_index = np.logical_and.accumulate(rms_changes <= 1.01 * threshold, axis=1).sum(axis=1) - 1
            box[i] = value + offsets[[0, 1], np.maximum(last_index, 0)]
    # Keep the box wider than rounding error.
    return box + np.abs(box) * [-1e-12, 1e-12]


def choose_starts(problem: Problem, options: Options) -> Array:
    """Return the user's starts and then the random ones, in solver coordinates: (parameters, runs).

    Raises `InputError` if a nonlinear model has no finite loss at a user's start.
    """
    bounds = problem.objective.bounds
    box, count = bounds.fit_box(_resolve_start_box(problem, options)), options.random_start_count
    # Latin hypercube sampling: split each range into one stratum per start, and draw once in each.
    rng = np.random.default_rng(options.seed)
    strata = rng.permuted(np.tile(np.arange(count), (problem.parameter_count, 1)), axis=1)
    random_starts = box[:, :1] + np.diff(box) * (strata + rng.random(strata.shape)) / max(count, 1)
    user_starts = np.reshape(
        [resolve_start(problem, start) for start in options.start], (-1, len(problem.space.names))
    )
    user_starts = bounds.project(problem.space.from_user(user_starts.T))  # the conversion may round
    if not problem.is_linear:
        with np.errstate(all="ignore"):
            if user_starts.size and not np.isfinite(problem.objective.value(user_starts)).all():
                raise InputError("The model has no finite value at that start, which is outside its domain.")
            feasible_point = problem.search_minimum
            # Move the random starts that are outside the formula's domain toward the feasible point.
            for _ in range(60):
                if not count or (is_finite := np.isfinite(problem.objective.value(random_starts))).all():
                    break
                if feasible_point is None:
                    feasible_point = _find_best_random_point(problem)
                random_starts = np.where(is_finite, random_starts, (random_starts + feasible_point) / 2)
    return np.hstack([user_starts, random_starts])


def _find_best_random_point(problem: Problem) -> Array:
    """Return the point with the lowest loss among random points in the start box: (parameters, 1)."""
    points = sample_box_points(problem.start_box)
    return points[:, [np.nanargmin(problem.sample_objective().value(points))]]


def _resolve_start_box(problem: Problem, options: Options) -> Array:
    """Return the start box with `options.w_range` and `options.b_range` applied: (parameters, 2)."""
    box, space = problem.start_box.copy(), problem.space
    user_indices = np.flatnonzero(space.is_kept)
    for name, limits in (("w", options.w_range), ("b", options.b_range)):
        if limits and space.coefficient_count:
            box[
                user_indices < space.coefficient_count
                if name == "w"
                else user_indices == space.coefficient_count
            ] = limits
        elif limits and not problem.has_data:
            box[slice(1) if name == "w" else slice(1, 2)] = limits
        elif limits and name in problem.parameter_names:
            i = problem.parameter_names.index(name)
            box[i] = space.from_user_matrix[i, user_indices[i]] * np.array(limits)
        elif limits:
            raise InputError(f"This model has no free parameter {name}, so it takes no {name} range.")
    return box


def resolve_start(problem: Problem, start: Start) -> Array:
    """Return all the parameters for `start`, in data units. Fixed values take precedence, and may be omitted.

    Other omitted ones come from a formula's `search_minimum`, or else from the center of the start box. Raises
    `InputError` if `start` has the wrong length or an unknown name, or is outside the bounds.
    """
    space, names = problem.space, problem.space.names
    given_names = names
    if not is_named_start(start):
        if len(start) == len(names) and not space.is_constrained:
            return np.array(start)
        required_count = len(names) - len(problem.model.extra_parameter_names)
        if space.fixed and len(start) == len(names) - len(space.fixed):
            given_names = tuple(name for name in names if name not in space.fixed)
        elif len(start) not in (len(names), required_count):
            description = "a w for each input and then b" if space.coefficient_count else ", ".join(names)
            raise InputError(f"A start needs {required_count} numbers, {description}, not {len(start)}.")
    default = problem.search_minimum
    if default is None or space.coefficient_count:
        default = problem.objective.bounds.project(problem.start_box.mean(axis=1, keepdims=True))
    values = space.to_user(default)[:, 0].copy()
    for name, value in (map_start_to_names(start, given_names) | dict(space.fixed)).items():
        if name not in names:
            raise InputError(f"A start names {name}, but the parameters are {', '.join(names)}.")
        index = names.index(name)
        values[index], low, high = value, space.lower[index], space.upper[index]
        if not low <= value <= high:
            raise InputError(f"A start has {name} = {value:g}, outside its bounds, {low:g} to {high:g}.")
    return values


def count_fallback_starts(problem: Problem, options: Options) -> int:
    """Return `FALLBACK_COUNT` for an automatic descent whose random starts may all miss the best minimum, or 0."""
    has_known_minimum = problem.is_linear or problem.search_minimum is not None
    is_needed = has_default_descent(options) and has_known_minimum and options.random_start_count > 1
    return FALLBACK_COUNT if is_needed and not problem.is_convex else 0


def add_fallback_starts(problem: Problem, starts: Array) -> Array:
    """Return `starts` with two more appended: one near the best known minimum, and the last at it."""
    minimum = problem.search_minimum
    if minimum is None:
        sample = problem.sample_objective(compute_equivalent_sample_size(problem.dataset))
        points = fit_row_subsets(sample)
        minimum = points[:, np.argsort(sample.value(points), kind="stable")[:1]]
    return np.hstack([starts, minimum + FALLBACK_OFFSET_FRACTION * (starts[:, -1:] - minimum), minimum])


def fit_row_subsets(sample: SecondOrderObjective) -> Array:
    """Return exact fits of the linear `sample` to random minimal sets of its rows: (parameters, trials)."""
    design, target = sample.linearize()
    return sample.bounds.project(robust_statistics.fit_minimal_subsets(design, target[:, 0]))


def drop_fallback_runs(problem: Problem, runs: list[Run]) -> list[Run]:
    """Return `runs` without the last two, which are from `add_fallback_starts`.

    If only such a run reached the best minimum, it replaces the last regular run.
    """
    reference = runs[-1]
    may_have_symmetry = problem.has_data and not problem.is_linear and problem.rank == problem.parameter_count
    aliases = [run for run in find_alias_runs(problem, runs) if run is not reference]

    def is_acceptable(run: Run) -> bool:
        """Return whether `run` is as low as the run from the best known minimum, and is no symmetric copy of it.

        A peak with a negative width is such a copy.
        """
        if run in aliases:
            return False
        if not is_as_low(problem, run, reference) or (
            reference.status == "converged" and run.status != "converged"
        ):
            return not is_as_low(problem, reference, run)
        return (
            not may_have_symmetry
            or not is_as_low(problem, reference, run)
            or compute_scaled_distance(problem, run, reference.theta) <= POSITION_TOLERANCE
        )

    regular_runs, fallback_runs = runs[:-FALLBACK_COUNT], runs[-FALLBACK_COUNT:]
    if reference.status == "diverged" or any(map(is_acceptable, regular_runs)):
        return regular_runs
    return [*regular_runs[:-1], replace(next(filter(is_acceptable, fallback_runs)), is_fallback=True)]
