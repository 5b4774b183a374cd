"""Row subsampling, for cheap estimates on large datasets."""

from functools import lru_cache

import numpy as np

from gd_core.arrays import Array, Indices, Rows
from gd_core.dataset import Dataset

SAMPLE_SIZE = 2000  # rows; estimates a mean or a standard deviation to about 2%
SUBSAMPLE_DIVISOR = 16  # a very large dataset is first refined on one row in this many


@lru_cache(maxsize=16)
def sample_rows(row_count: int, max_rows: int, seed: int = 0) -> Rows:
    """Return sorted indices of `max_rows` random rows, or a slice of all rows if there are no more than that.

    The sample is stratified: it has one row from each of `max_rows` consecutive blocks of nearly equal size.
    The indices are cached, and so read-only.
    """
    if row_count <= max_rows:
        return slice(None)
    edges = np.arange(max_rows + 1) * row_count // max_rows
    indices = edges[:-1] + (np.random.default_rng(seed).random(max_rows) * np.diff(edges)).astype(np.intp)
    indices.flags.writeable = False
    return indices


def compute_equivalent_sample_size(dataset: Dataset, row_count: int = SAMPLE_SIZE) -> int:
    """Return how many rows of `dataset` estimate a robust loss as precisely as `row_count` unweighted rows would.

    Sample weights divide the effective number of rows by their mean square (Kish). A sigma only rescales a residual.
    """
    if dataset.row_weights is None or dataset.sigma is not None:
        return row_count
    return round(row_count * float(np.square(dataset.row_weights).mean()))


def sample_weighted_rows(dataset: Dataset, max_rows: int = SAMPLE_SIZE) -> Rows:
    """Return up to `max_rows` rows, repeated in proportion to their weights, for an unweighted estimate.

    With whole-number weights, it is the sample that the table of repeated rows would give.
    """
    if dataset.row_weights is None:
        return sample_rows(len(dataset.y), max_rows)
    if dataset.repeat_counts is None:
        ends = np.cumsum(dataset.row_weights)
        # Evenly spaced positions that skip rows would select one phase of a periodic row order.
        offsets = np.random.default_rng(0).random(max_rows) if len(ends) > max_rows else 0.5
        return np.searchsorted(ends, (np.arange(max_rows) + offsets) * ends[-1] / max_rows)
    ends = np.cumsum(dataset.repeat_counts)
    positions = sample_rows(int(ends[-1]), max_rows)
    return np.searchsorted(ends, np.arange(ends[-1]) if isinstance(positions, slice) else positions, "right")


def sample_residual_rows(dataset: Dataset, max_rows: int = SAMPLE_SIZE) -> tuple[Rows, Array]:
    """Return a sample of row indices for estimating the residual scale, and a factor for each, (rows, 1).

    With `sigma`, the factor divides a residual by its relative sigma. Otherwise it is 1, and rows repeat by weight.
    """
    if dataset.sigma is None or dataset.row_weights is None:
        return sample_weighted_rows(dataset, max_rows), np.ones((1, 1))
    rows = sample_rows(len(dataset.y), max_rows)
    return rows, np.sqrt(dataset.row_weights[rows, None])


def find_extreme_rows(x: Array) -> Indices:
    """Return the indices of the rows with each input's minimum and maximum. They bound c in log(x − c)."""
    return np.union1d(x.argmin(axis=0), x.argmax(axis=0))


def add_rows(sample: Rows, indices: Indices) -> Rows:
    """Return the sorted union of `sample` and `indices`. A slice already selects all rows."""
    if isinstance(sample, slice):
        return sample
    merged = np.sort(np.append(sample, indices))  # np.union1d and np.isin are far slower here
    return merged[np.diff(merged, prepend=-1) > 0]


def select_weights(row_weights: Array | None, rows: Rows) -> Array | None:
    """Return `row_weights[rows]`, or None if there are no weights."""
    return None if row_weights is None else row_weights[rows]
