"""Row-wise evaluation in chunks, so that temporary matrices do not grow with the number of rows."""

from collections.abc import Callable

import numpy as np

from gd_core.arrays import Array

MAX_CHUNK_ELEMENTS = 2**18  # of one temporary matrix
MIN_CHUNK_ROWS = 512  # matrix products on fewer rows are inefficient


def map_row_chunks(function: Callable[[Array], Array], rows: Array, column_count: int) -> Array:
    """Return `function(rows)`, for a `function` whose result has a row for each of `rows`.

    `column_count` is the width of the widest matrix that `function` builds, which sets the size of a chunk.
    """
    chunk_size = max(MAX_CHUNK_ELEMENTS // max(column_count, 1), MIN_CHUNK_ROWS)
    if len(rows) <= chunk_size:
        return function(rows)
    return np.concatenate(
        [function(rows[start : start + chunk_size]) for start in range(0, len(rows), chunk_size)]
    )
