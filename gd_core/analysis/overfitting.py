"""Holdout validation and cross-validation. The held-out rows affect neither the scaling nor the fit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gd_core.analysis.work import scale_progress
from gd_core.arrays import Array, Indices, Mask
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.fitting import solve_problem
from gd_core.inference import metrics
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.sampling import sample_rows
from gd_core.numerics.whitening import compute_jacobian_root, compute_whitening_matrix
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.solver import defaults
from gd_core.solver.initialization.search_cache import cache_searches
from gd_core.solver.preparation import build_problem
from gd_core.tolerances import CONVERGENCE_TOLERANCE
from gd_core.validation import InputError

HOLDOUT_DIVISOR = 5  # one row in this many is held out
MAX_CROSS_VALIDATION_ROWS = 200  # up to this row count, every fold is scored
MIN_SCORED_ROW_COUNT = 100  # a larger dataset has as many folds scored as it takes to reach this
MAX_ROW_COUNT = 5000  # for a validation curve, which takes many fits
CURVE_POINT_COUNT = 60  # steps at which a learning curve is measured


class HoldoutScore(NamedTuple):
    """Weighted metrics of predictions for rows that were held out of the fit.

    Attributes
    ----------
    rmse : float
        The root mean squared error, in y's units.
    r_squared : float or None
        The coefficient of determination, or None if the held-out y is constant.
    accuracy : float or None
        The fraction that is classified correctly, or None unless the model is a classifier.
    fold_count : int
        How many fifths of the rows were held out in turn. With 5 the score is cross-validated.
    """

    rmse: float
    r_squared: float | None
    accuracy: float | None = None
    fold_count: int = 1


@dataclass(frozen=True)
class ValidationCurve:
    """The training and validation loss, without any penalty, as one setting varies.

    Attributes
    ----------
    at : ndarray of shape (points,)
        The steps, degrees or penalties.
    fitted : ndarray of shape (points,)
        The loss on the training rows.
    held_out : ndarray of shape (points,)
        The loss on the held-out rows.
    """

    at: Array
    fitted: Array
    held_out: Array

    @property
    def best(self) -> int:
        """The first index at which the held-out loss is within 0.01% of its minimum."""
        return int(np.argmax(self.held_out <= self.held_out.min() * (1 + 1e-4)))


def assign_folds(row_count: int, seed: int) -> Indices:
    """Return a random fold index from 0 to 4 for each row. The folds' sizes differ by at most 1."""
    fold_sizes = np.diff(np.arange(HOLDOUT_DIVISOR + 1) * row_count // HOLDOUT_DIVISOR)
    folds = np.arange(HOLDOUT_DIVISOR, dtype=np.uint8).repeat(fold_sizes)  # bytes shuffle faster
    return np.random.default_rng(seed).permutation(folds).astype(np.intp)


def count_scored_folds(row_count: int) -> int:
    """Return how many of the folds of `assign_folds`, from the first, a score on `row_count` rows holds out."""
    if row_count <= MAX_CROSS_VALIDATION_ROWS:
        return HOLDOUT_DIVISOR
    return -(-MIN_SCORED_ROW_COUNT * HOLDOUT_DIVISOR // row_count)


def draw_holdout_mask(row_count: int, seed: int) -> Mask:
    """Return a mask that selects a random fifth of `row_count` rows."""
    return assign_folds(row_count, seed) == 0


def fit_training_rows(
    dataset: Dataset,
    is_held_out: Mask,
    options: Options,
    progress: Progress | None = None,
    needs_paths: bool = True,
) -> Fit:
    """Fit the rows of `dataset` outside `is_held_out`. Raise InputError if fewer than 2 are held out.

    Unless it `needs_paths`, an automatic fit does only the work that its predictions depend on.
    """
    if is_held_out.sum() < 2:
        raise InputError(f"Holdout validation needs at least {2 * HOLDOUT_DIVISOR} rows.")
    problem = build_problem(dataset.select_rows(~is_held_out), options, scale_progress(progress, 0, 2))
    max_steps, needs_paths = None, needs_paths or not defaults.should_refine(problem, options)
    if not needs_paths and problem.is_convex:  # every path reaches the same minimum
        max_steps = defaults.COSTLY_STEPS_BEFORE_REFINEMENT
        options = options if options.start else replace(options, starts=1)
    elif not needs_paths:
        problem = replace(problem, coarse_tolerance=CONVERGENCE_TOLERANCE)
    return solve_problem(
        problem,
        options,
        None,
        scale_progress(progress, 1, 2),
        defer_runs=not needs_paths,
        max_steps=max_steps,
    )


def compute_holdout_score(fit: Fit, progress: Progress | None = None) -> HoldoutScore | None:
    """Score the settings of `fit` on rows that a refit has not seen.

    Up to 200 rows, it pools the predictions of 5-fold cross-validation. Above that, it uses only as many
    folds as it takes to score 100 rows.

    Parameters
    ----------
    fit : Fit
        Supplies the data, the settings and the seed of the folds.
    progress : callable, optional
        Called with the completed fraction.

    Returns
    -------
    HoldoutScore or None
        None if there are fewer than 10 rows, or a refit fails or cannot predict a held-out row.
    """
    dataset, options = fit.problem.dataset, fit.options
    folds, predicted = assign_folds(len(dataset.y), options.seed), np.empty(len(dataset.y))
    fold_count = count_scored_folds(len(dataset.y))
    try:
        for fold in range(fold_count):
            is_held_out, fold_progress = folds == fold, scale_progress(progress, fold, fold_count)
            training_fit = fit_training_rows(dataset, is_held_out, options, fold_progress, needs_paths=False)
            predicted[is_held_out] = training_fit.predict(dataset.x[is_held_out])
    except InputError:  # too few rows, constant training rows, or divergence
        return None
    is_scored = folds < fold_count
    scored, predicted = dataset.select_rows(is_scored), predicted[is_scored]
    accuracy = metrics.compute_accuracy(scored, predicted) if fit.problem.is_binary else None
    return HoldoutScore(*metrics.compute_regression_metrics(scored, predicted), accuracy, fold_count)


def by_step(fit: Fit, progress: Progress | None = None) -> ValidationCurve:
    """Return the training and validation loss along the best run of a refit with the same settings.

    Parameters
    ----------
    fit : Fit
        Supplies the data and settings. Of at most 5,000 rows, a seeded fifth is held out.
    progress : callable, optional
        Called with the completed fraction.

    Returns
    -------
    ValidationCurve
        The losses at logarithmically spaced steps, up to convergence or the last step.

    Raises
    ------
    InputError
        If there are fewer than 10 rows, or the training rows cannot be fitted.
    """
    dataset, is_held_out = _split_dataset(fit)
    training_fit = fit_training_rows(dataset, is_held_out, fit.options, progress)
    last_step = training_fit.steps if training_fit.steps_needed is None else training_fit.steps_needed
    steps = np.unique(np.rint(np.geomspace(1, last_step + 1, CURVE_POINT_COUNT)).astype(int)) - 1
    if (
        training_fit.best.refinement_start_step is not None
    ):  # the loss changes quickly in the first refinement steps
        steps = np.union1d(
            steps, np.minimum(training_fit.best.refinement_start_step + np.arange(10), last_step)
        )
    return ValidationCurve(
        steps.astype(float),
        *_compute_split_losses(
            training_fit, dataset, is_held_out, training_fit.best.scaled_iterates[:, steps]
        ),
    )


def by_degree(fit: Fit, progress: Progress | None = None) -> ValidationCurve:
    """Return the training and validation loss for each polynomial degree.

    The degree runs from 1 to 12 for one input, 6 for two and 3 for more, or to that of `fit` if it is higher.

    Parameters
    ----------
    fit : Fit
        Supplies the data, model and loss. Of at most 5,000 rows, a seeded fifth is held out.
    progress : callable, optional
        Called with the completed fraction.

    Returns
    -------
    ValidationCurve
        The losses by degree. It ends before the first degree that cannot be fitted.

    Raises
    ------
    InputError
        If there are fewer than 10 rows, or degree 1 cannot be fitted.
    """
    max_degree = max(
        fit.options.degree, 12 if fit.problem.x.shape[1] == 1 else 6 if fit.problem.x.shape[1] == 2 else 3
    )
    return _compute_validation_curve(fit, "degree", range(1, max_degree + 1), progress)


def by_penalty(fit: Fit, progress: Progress | None = None) -> ValidationCurve:
    """Return the training and validation loss for a range of L2 penalties.

    The penalties are that of `fit`, and powers of 10 from one that shrinks no coefficient to one that shrinks
    all.

    Parameters
    ----------
    fit : Fit
        Supplies the data, model and loss. Of at most 5,000 rows, a seeded fifth is held out.
    progress : callable, optional
        Called with the completed fraction.

    Returns
    -------
    ValidationCurve
        The losses by penalty. It ends before the first penalty that cannot be fitted.

    Raises
    ------
    InputError
        If there are fewer than 10 rows, or the smallest penalty cannot be fitted.
    """
    problem = build_problem(_split_dataset(fit)[0], replace(fit.options.reset_descent_options(), penalty=1.0))
    assert problem.objective.penalty is not None
    theta = problem.start_box[:, 1:] if problem.search_minimum is None else problem.search_minimum
    axes = compute_whitening_matrix(compute_jacobian_root(problem.objective, theta)[0])
    singular_values = np.linalg.svd(problem.objective.penalty @ axes.T, compute_uv=False)
    log_balance = np.log10(
        problem.scales.curvature / singular_values[singular_values > 1e-12 * singular_values[0]] ** 2
    )
    powers = np.unique(np.rint(np.linspace(log_balance.min() - 2, log_balance.max() + 2, 12)).clip(-40, 40))
    current = [fit.options.penalty] if fit.options.penalty else []
    with cache_searches():
        return _compute_validation_curve(
            fit, "penalty", sorted({*(10.0**powers).tolist(), *current}), progress
        )


def _compute_validation_curve(
    fit: Fit, name: str, values: Iterable[float], progress: Progress | None
) -> ValidationCurve:
    """Return the losses of an automatic fit for each of `values` of the option `name`, up to the first that fails."""
    (dataset, is_held_out), values = _split_dataset(fit), list(values)
    points: list[tuple[float, ...]] = []
    options = replace(fit.options.reset_descent_options(), starts=2)
    for completed, value in enumerate(values):
        options = replace(options, **{name: value})  # type: ignore[arg-type]
        try:
            training_fit = fit_training_rows(
                dataset,
                is_held_out,
                options,
                scale_progress(progress, completed, len(values)),
                needs_paths=False,
            )
        except InputError:
            if not points:
                raise
            break
        if training_fit.problem.objective.loss.default_scale:  # losses are comparable only at one scale c
            options = replace(options, loss_scale=training_fit.problem.objective.loss.c)
        points.append(
            (
                value,
                *np.ravel(_compute_split_losses(training_fit, dataset, is_held_out, training_fit.best.theta)),
            )
        )
    return ValidationCurve(*np.transpose(points))


def _split_dataset(fit: Fit) -> tuple[Dataset, Mask]:
    """Return at most `MAX_ROW_COUNT` rows of the dataset of `fit`, and a mask of the random fifth to hold out."""
    dataset = fit.problem.dataset.select_rows(sample_rows(len(fit.problem.y), MAX_ROW_COUNT))
    return dataset, draw_holdout_mask(len(dataset.y), fit.options.seed)


def _compute_split_losses(
    training_fit: Fit, dataset: Dataset, is_held_out: Mask, theta: Array
) -> tuple[Array, Array]:
    """Return the unpenalized training and validation loss at each column of `theta`."""
    problem, held_out = training_fit.problem, dataset.select_rows(is_held_out)
    training, model = replace(problem.objective, penalty=None), problem.model
    if held_out.sigma is not None:
        held_out = held_out.with_weights(sigma=model.transform_sigma(held_out.sigma, held_out.y))
    with np.errstate(all="ignore"):
        inputs = replace(
            held_out, x=problem.space.transform_inputs(held_out.x), y=model.transform_target(held_out.y)
        )
        validation = ChunkedObjective.from_dataset(
            training.model, training.loss, inputs, None, training.basis
        )
        return training.value(theta), np.nan_to_num(validation.value(theta), nan=1e100, posinf=1e100)
