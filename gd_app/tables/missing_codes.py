"""Detect sentinel numbers, such as -999, that encode a missing value."""

import re

import numpy as np

from gd_app.tables.errors import AmbiguousInputError, quote_text
from gd_app.tables.patterns import Floats
from gd_app.tables.schema import ReadOptions
from gd_app.tables.text_table import TextTable

CONVENTIONAL_MISSING_CODES = (
    -99.99,
    -999.0,
    -999.9,
    -999.99,
    -9999.0,
    -9999.9,
    -9999.99,
    -99999.0,
    -999999.0,
)


def find_missing_codes(table: TextTable, name: str, values: Floats, options: ReadOptions) -> list[float]:
    """Return the conventional missing-value codes that are outliers in `values`, the column `name`.

    Codes in `options.keep` or `options.missing` are skipped. Raises AmbiguousInputError if another repeated
    extreme value is likely to be a code.
    """
    decided = (*options.keep, *options.missing)
    present = np.intersect1d(
        values[values <= max(CONVENTIONAL_MISSING_CODES)], CONVENTIONAL_MISSING_CODES
    ).tolist()
    remaining = (
        values[~np.isin(values, (*present, *options.missing))] if present or options.missing else values
    )
    for extreme in (remaining.min(), remaining.max()) if remaining.size else ():
        text, count = f"{extreme:.15g}", np.count_nonzero(remaining == extreme)
        if count < 2 or extreme in decided or len(others := np.unique(remaining[remaining != extreme])) < 4:
            continue  # fewer than 4 distinct values are discrete levels, not measurements
        column_count = sum(
            text in [re.sub(r"[.,]0+$", "", cell) for cell in cells] for cells in table.samples.values()
        )
        is_implausible = (
            extreme < 0 <= others[0] and extreme % 1 == 0 and others[0] - extreme > np.ptp(others)
        )
        if _is_outlier(extreme, others) and (
            re.fullmatch(r"-?9{2,6}(\.9+)?", text) or is_implausible or (extreme < 0 and column_count > 1)
        ):
            raise AmbiguousInputError(
                f"{table.name}: {text} appears {count:,} times in {quote_text(name)}, far from its other values. "
                "It may be a missing-value code.",
                ("missing", text, f"Treat {text} as missing"),
                ("keep", text, f"Keep {text} as data"),
            )
    return [
        code
        for code in present
        if code not in decided and (not remaining.size or _is_outlier(code, remaining))
    ]


def _is_outlier(value: float, others: Floats) -> bool:
    """Return whether `value` lies outside the range of `others` by more than that range's width.

    A tenth of the width suffices if `value` is negative and all of `others` are non-negative.
    """
    low, high = float(others.min()), float(others.max())
    gap = max(low - value, value - high)
    return gap > high - low or (value < 0 <= low and gap > (high - low) / 10)
