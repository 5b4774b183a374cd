"""Outlier-resistant estimates of scale, and outlier-resistant linear fits."""

import numpy as np

from gd_core.arrays import Array, Rows
from gd_core.dataset import Dataset
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_weighted_rows

# Interquartile range and median absolute deviation of the standard normal distribution.
NORMAL_IQR = 1.349
NORMAL_MAD = 0.6745

MIN_SCALE_RATIO = 3  # a least-median scale replaces an estimate that is this many times larger

# Number of random minimal subsets. With 3 inputs and one third outliers, about 40 contain no outlier.
TRIAL_COUNT = 200
MAX_SUBSET_SIZE = 12  # almost every larger subset contains an outlier
MIN_DETERMINANT = 1e-8  # of a subset whose columns are scaled to a largest magnitude of 1


def estimate_scale(values: Array) -> float:
    """Return a robust standard deviation of `values`, from their interquartile range. It is never zero."""
    ordered = np.sort(values)
    quarter = len(ordered) // 4
    interquartile_range = ordered[-1 - quarter] - ordered[quarter]
    return float(interquartile_range / NORMAL_IQR or values.std() or abs(ordered[0]) or 1.0)


def estimate_target_scale(dataset: Dataset, max_rows: int = SAMPLE_SIZE) -> float:
    """Return a robust standard deviation of the weighted `dataset.y`, from at most `max_rows` rows."""
    return estimate_scale(dataset.y[sample_weighted_rows(dataset, max_rows)])


def estimate_error_scale(errors: Array, y: Array) -> Array:
    """Return a robust standard deviation of each column of `errors`.

    It has a floor well above the rounding error of `y`, even for an exact fit.
    """
    min_scale = max(1e-3 * estimate_scale(y), 1e5 * np.spacing(abs(y[0])))
    return np.fmax(np.median(np.abs(errors), axis=0) / NORMAL_MAD, min_scale)


def fit_minimal_subsets(design: Array, y: Array) -> Array:
    """Return exact linear fits to random minimal subsets of the rows: (parameters, trials).

    As in RANSAC, some of the subsets are likely to contain no outlier.
    """
    row_count, parameter_count = design.shape
    subsets = np.random.default_rng(0).integers(
        row_count, size=(TRIAL_COUNT if parameter_count <= MAX_SUBSET_SIZE else 1, parameter_count)
    )
    scale = np.abs(design[subsets]).max(axis=1, keepdims=True) + 1e-300
    matrices = design[subsets] / scale
    # The pseudoinverse takes eight times as long as the inverse, so only nearly singular subsets use it.
    is_regular, inverses = np.abs(np.linalg.det(matrices)) > MIN_DETERMINANT, np.empty_like(matrices)
    inverses[is_regular] = np.linalg.inv(matrices[is_regular])
    if not is_regular.all():
        inverses[~is_regular] = np.linalg.pinv(matrices[~is_regular])
    return (inverses @ y[subsets, None] / scale.mT)[:, :, 0].T


def estimate_linear_residual_scale(design: Array, y: Array) -> float:
    """Return the scale of the residuals of a robust linear fit of `y` on the standardized `design`."""
    row_weights = np.ones_like(y)
    # Iterative reweighting approximates the least-absolute-error fit.
    for _ in range(8):
        errors = y - design @ np.linalg.lstsq(design * row_weights[:, None], y * row_weights)[0]
        scale = float(estimate_error_scale(errors, y))
        row_weights = np.maximum(np.abs(errors), scale) ** -0.5
    # A high-leverage outlier can still bias that fit. The least median of errors (Rousseeuw, 1984) resists
    # it, but underestimates the scale of a small dataset, so it is used only if it is far smaller.
    row_count, parameter_count = design.shape
    errors = np.abs(fit_minimal_subsets(design, y).T @ design.T - y)
    median_index = min((row_count + parameter_count) // 2, row_count - 1)
    # Counting is faster than sorting, and rules out each fit whose median error is too large to be used.
    errors = errors[np.count_nonzero(errors < scale * NORMAL_MAD / MIN_SCALE_RATIO, axis=1) > median_index]
    if not len(errors):
        return scale
    least_median = np.partition(errors, median_index)[:, median_index].min(keepdims=True)
    median_scale = float(estimate_error_scale(least_median, y)) * (
        1 + 5 / max(row_count - parameter_count, 1)
    )
    return median_scale if MIN_SCALE_RATIO * median_scale < scale else scale


def find_inlier_rows(x: Array, y: Array) -> Rows:
    """Return the three quarters of the rows whose `y` is closest to its running median along `x[:, 0]`."""
    order = np.argsort(x[:, 0], kind="stable")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(y[order], 3, mode="reflect"), 7)
    deviation = np.abs(y[order] - np.median(windows, axis=1))
    nearest = np.argsort(deviation, kind="stable")[: len(y) - len(y) // 4]
    return np.sort(order[nearest])
