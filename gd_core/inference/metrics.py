"""Goodness-of-fit metrics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array
from gd_core.dataset import Dataset


class RegressionMetrics(NamedTuple):
    """The root mean squared error, in y's units, and the coefficient of determination."""

    rmse: float
    r_squared: float | None  # None if y is constant


def compute_regression_metrics(dataset: Dataset, predicted: Array) -> RegressionMetrics:
    """Return the metrics of `predicted` for the rows of `dataset`, each with its weight."""
    y, weights = dataset.y, dataset.row_weights
    with np.errstate(over="ignore"):
        mse = min(float(np.average((predicted - y) ** 2, weights=weights)), 1e200)
    variance = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
    return RegressionMetrics(mse**0.5, 1 - mse / variance if np.ptp(y) and variance else None)


def compute_accuracy(dataset: Dataset, probability: Array) -> float:
    """Return the weighted fraction of the rows of `dataset` whose class has the higher `probability`."""
    return float(np.average((probability >= 0.5) == dataset.y, weights=dataset.row_weights))


def compute_confusion_matrix(dataset: Dataset, probability: Array) -> NDArray[np.intp]:
    """Return the 2 × 2 row counts, indexed by [actual, predicted], at a `probability` threshold of 0.5.

    Whole-number weights count as repeated rows.
    """
    cells = (2 * dataset.y + (probability >= 0.5)).astype(int)
    return np.bincount(cells, dataset.repeat_counts, minlength=4).astype(np.intp).reshape(2, 2)
