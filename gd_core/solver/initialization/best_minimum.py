"""Search for the best minimum of a nonlinear model under the user's loss and penalty."""

from dataclasses import replace
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Rows
from gd_core.dataset import Dataset
from gd_core.descent import DescentState, Progress, descend
from gd_core.diagnostics import Diagnostic
from gd_core.formula.model import FormulaModel
from gd_core.losses import LOSSES, Loss
from gd_core.models import Model
from gd_core.numerics import robust_statistics
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.robust_statistics import estimate_target_scale
from gd_core.numerics.sampling import add_rows, sample_residual_rows, sample_rows
from gd_core.problem.options import Options, map_start_to_names
from gd_core.solver import nonsmooth_losses
from gd_core.solver.initialization.aliasing import (
    compute_insignificant_loss,
    select_lowest_frequencies,
)
from gd_core.solver.initialization.multistart import SEARCH_CONFIG, STAGE_ROW_COUNTS
from gd_core.solver.initialization.search_cache import search_dataset
from gd_core.solver.initialization.sinusoids import find_sinusoids
from gd_core.solver.initialization.symmetry import canonicalize_parameters
from gd_core.solver.initialization.variable_projection import ProjectedObjective
from gd_core.tolerances import SEARCH_LOSS_TOLERANCE
from gd_core.validation import InputError

REFINEMENT_STEP_COUNT = 30  # steps from a minimum of one loss to the nearby minimum of another
MAX_SAMPLE_ROWS = 2 * STAGE_ROW_COUNTS[-1]  # the search's largest sample, with room for its required rows


class BestMinimum(NamedTuple):
    """The lowest minimum that the global search found, and the rows on which it was found."""

    theta: Array  # (parameters, 1)
    loss: Loss  # with its scale c, which depends on the residuals of the best fit
    required_row_indices: Indices  # rows that every subsample must include
    sample_indices: Rows  # rows that the search evaluated, which suffice to reproduce the minimum
    diagnostics: tuple[Diagnostic, ...] = ()


def find_best_minimum(
    formula: FormulaModel,
    dataset: Dataset,
    options: Options,
    penalty: Array | None,
    progress: Progress | None,
) -> BestMinimum:
    """Return the lowest minimum found for `formula` on `dataset` under the loss that `options` selects.

    The search minimizes squared error. Under another loss, or with a `penalty`, its candidates are then
    refined on that objective. Among equivalent parameter vectors, the canonical one is returned.
    """
    loss, x, y = LOSSES[options.resolve_loss_name(is_binary=False)], dataset.x, dataset.y
    counts = dataset.repeat_counts if dataset.sigma is None else None
    if loss.default_scale and counts is not None and counts.sum() <= MAX_SAMPLE_ROWS:
        # The default scale c depends on which rows look like outliers, so search the repeated rows themselves.
        indices = np.repeat(np.arange(len(y)), counts.astype(np.intp))
        repeated = replace(dataset.select_rows(indices), sample_weight=None)
        minimum = find_best_minimum(formula, repeated, options, penalty, progress)
        return minimum._replace(
            required_row_indices=np.unique(indices[minimum.required_row_indices]),
            sample_indices=np.unique(indices[minimum.sample_indices]),
        )

    with np.errstate(all="ignore"):
        points, required_indices = search_dataset(formula, dataset, options.seed, progress)
        rows = add_rows(sample_rows(len(y), STAGE_ROW_COUNTS[-1], options.seed), required_indices)
        sample = dataset.select_rows(rows)
        traits, target_scale = infer_loss_traits(loss), estimate_target_scale(sample, MAX_SAMPLE_ROWS)
        if not traits.is_squared and len(y) > 2 * len(formula.names):
            # Outliers can bias the least-squares search, so repeat it without them.
            inliers = dataset.select_rows(robust_statistics.find_inlier_rows(x, y))
            points = np.hstack([points, search_dataset(formula, inliers, options.seed, progress)[0]])
        is_least_squares = traits.is_squared and penalty is None
        points = _select_finite_points(formula, x, points, options, 1 if is_least_squares else None)

        loss = fit_loss_scale(loss, formula, points, sample, options)
        if is_least_squares:
            theta, diagnostics = _select_equivalent(formula, x, sample, points, options.seed)
            return BestMinimum(theta, loss, required_indices, rows, diagnostics)

        smooth_loss = nonsmooth_losses.smooth_for_search(loss, sample)
        objective = ChunkedObjective.from_dataset(
            formula, smooth_loss, sample, penalty, np.eye(len(points)), formula.bounds
        )
        best = refine_to_lowest_loss(objective, points)
        # Equivalents are compared under squared error, so the residuals of outliers are clipped first.
        prediction = formula.predict(sample.x, best)
        limit = 2 * robust_statistics.estimate_error_scale(prediction - objective.y, sample.y)
        clipped = np.clip(objective.y, prediction - limit, prediction + limit)[:, 0]
        theta, diagnostics = _select_equivalent(formula, x, replace(sample, y=clipped), best, options.seed)
        theta = refine_to_lowest_loss(objective, theta)
        max_loss = float(objective.value(best)[0]) * (1 + SEARCH_LOSS_TOLERANCE)
        if diagnostics:
            max_loss = compute_insignificant_loss(max_loss, len(clipped), len(best))
        if objective.value(theta)[0] <= max_loss + 1e-12 * smooth_loss.value(
            np.array(target_scale), np.array(0.0)
        ):
            return BestMinimum(theta, loss, required_indices, rows, diagnostics)
        return BestMinimum(best, loss, required_indices, rows)


def fit_loss_scale(loss: Loss, model: Model, points: Array, sample: Dataset, options: Options) -> Loss:
    """Return `loss` with its scale c set, by default from the residuals on `sample` of the best of `points`."""
    if not loss.default_scale:
        return replace(loss, c=estimate_target_scale(sample, MAX_SAMPLE_ROWS))
    rows, factors = sample_residual_rows(sample, MAX_SAMPLE_ROWS)
    residuals = factors * (model.predict(sample.x[rows], points) - sample.y[rows, None])
    residual_scale = float(
        robust_statistics.estimate_error_scale(residuals, factors[:, 0] * sample.y[rows]).min()
    )
    return replace(loss, c=options.loss_scale or loss.default_scale * residual_scale)


def refine_to_lowest_loss(objective: ChunkedObjective, points: Array) -> Array:
    """Descend from each column of `points`, and return the final iterate with the lowest loss."""
    _, end = descend(
        repeat(objective),
        SEARCH_CONFIG,
        DescentState(points, SEARCH_CONFIG.optimizer.init(points)),
        range(REFINEMENT_STEP_COUNT),
    )
    return end.theta[:, [np.nan_to_num(objective.value(end.theta), nan=np.inf).argmin()]]


def _select_equivalent(
    formula: FormulaModel, x: Array, sample: Dataset, theta: Array, seed: int
) -> tuple[Array, tuple[Diagnostic, ...]]:
    """Return the conventional form of the parameters `theta`, such as the lowest frequency and a positive width.

    It fits `sample`, a subset of the rows `x`, about equally well. A diagnostic follows if its loss is higher.
    """
    objective, diagnostics = ProjectedObjective(formula, sample.x, sample.y[:, None], sample.row_weights), []
    point = theta[objective.nonlinear_indices]
    selected = select_lowest_frequencies(
        objective, find_sinusoids(formula, x), point, np.random.default_rng(seed)
    )
    if selected is not point:
        if (
            objective.value(selected)[0]
            > objective.value(point)[0] * (1 + SEARCH_LOSS_TOLERANCE) + 1e-16 * sample.y.var()
        ):
            diagnostics.append(Diagnostic("lower-frequency"))
        theta = objective.solve_linear(selected).theta
    return canonicalize_parameters(formula, objective.x, theta), tuple(diagnostics)


def _select_finite_points(
    formula: FormulaModel, x: Array, points: Array, options: Options, max_count: int | None
) -> Array:
    """Return up to `max_count` columns of `points` whose predictions are finite for every row of `x`.

    Fall back on the starts in `options` that give every parameter. Raise InputError if none is finite either.
    """
    user_starts = [map_start_to_names(start, formula.names) for start in options.start]
    complete_starts = [
        [start[name] for name in formula.names] for start in user_starts if set(start) == set(formula.names)
    ]
    for candidates in (points, np.reshape(complete_starts, (-1, len(formula.names))).T):
        defined = (point for point in candidates.T if np.isfinite(formula.predict(x, point[:, None])).all())
        if selected := list(islice(defined, max_count)):
            return np.column_stack(selected)
    if undefined := formula.find_undefined_call(x):
        function, row = undefined
        location = ", ".join(f"{name} = {x[row, column]:g}" for name, column in formula.inputs.items())
        operation = {np.divide: "a division", np.power: "a power"}.get(function, function.__name__)  # type: ignore[call-overload]
        raise InputError(
            f"The formula has no finite value at {location}, because of {operation}. "
            "Change the formula, or remove such rows."
        )
    raise InputError("No parameters were found at which the formula is finite for every row. Give a start.")
