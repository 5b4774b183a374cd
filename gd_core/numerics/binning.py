"""Compression of many rows of one input to a few weighted rows with almost the same squared error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_rows

BIN_COUNT = 96
KNOT_COUNT = 17
CHUNK_ROWS = 32_768  # sized to fit in the CPU cache
MIN_RELATIVE_DEVIATION = 1e-7  # of the range of x; a smaller deviation within a bin is rounding error


class BinnedRows(NamedTuple):
    """Two weighted rows per bin of x, which reproduce the mean and slope of the bin's rows.

    For a curve that is nearly straight within each bin, the mean squared error on all the rows is that on
    `dataset` plus `residual_variance`.
    """

    dataset: Dataset
    residual_variance: float  # of y about each bin's own line, over all the rows
    max_bin_variance: float  # the largest contribution of one bin to the variance of y within bins


def bin_rows(dataset: Dataset) -> BinnedRows:
    """Compress `dataset`, which must have one numeric input, to two weighted rows for each bin of x.

    For a smooth curve, they give almost the same squared error as all the rows, up to a constant.
    """
    x, y, weights = dataset.x[:, 0], dataset.y, dataset.row_weights
    sample = sample_rows(len(y), SAMPLE_SIZE)
    low, high, x_center, y_center = x.min(), x.max(), np.median(x[sample]), np.median(y[sample])
    # Each bin has at most twice its share of the rows, and of the range.
    knots = np.unique([low, *np.quantile(x[sample], np.linspace(0, 1, KNOT_COUNT)[1:-1]), high])
    levels = (np.linspace(0, 1, len(knots)) + (knots - low) / (high - low)) * (BIN_COUNT - 1e-6) / 2
    slopes = np.diff(levels) / np.diff(knots)

    sums = np.zeros((6, BIN_COUNT))
    for start in range(0, len(y), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        # This is np.interp, whose binary search takes several times as long as counting the knots below x.
        segments = (x[rows] > knots[1:-1, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        indices = (levels[segments] + slopes[segments] * (x[rows] - knots[segments])).astype(np.intp)
        u, v = x[rows] - x_center, y[rows] - y_center
        w = None if weights is None else weights[rows]
        wu, wv = (u, v) if w is None else (w * u, w * v)
        sums += [np.bincount(indices, term, BIN_COUNT) for term in (w, wu, wv, wu * u, wu * v, wv * v)]
    sums = sums[:, sums[0] > 0]
    shares, (u, v, uu, uv, vv) = sums[0] / len(y), sums[1:] / sums[0]

    x_deviation, y_variance = np.sqrt(np.maximum(uu - u**2, 0)), np.maximum(vv - v**2, 0)
    x_deviation[x_deviation < MIN_RELATIVE_DEVIATION * (high - low)] = 0
    y_offset = (uv - u * v) / np.where(x_deviation > 0, x_deviation, np.inf)
    binned = replace(
        dataset,
        x=np.clip(_build_symmetric_pairs(x_center + u, x_deviation), low, high)[:, None],
        y=_build_symmetric_pairs(y_center + v, y_offset),
        sample_weight=np.repeat(shares, 2),
        sigma=None,
    )
    return BinnedRows(
        binned, float(shares @ np.maximum(y_variance - y_offset**2, 0)), float((shares * y_variance).max())
    )


def _build_symmetric_pairs(centers: Array, offsets: Array) -> Array:
    """Return center − offset and center + offset for each of `centers`, in one flat array."""
    return np.column_stack([centers - offsets, centers + offsets]).ravel()
