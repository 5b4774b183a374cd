"""The choice between a linear and a logarithmic axis for the plots of a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gd_app.formatting.log_scale import LogScale
from gd_app.formatting.units import Quantity
from gd_core.arrays import Array
from gd_core.lowlevel import sample_rows

MIN_AUTOMATIC_RATIO = 1000  # three decades


def find_axis_column(x: Sequence[Quantity]) -> int | None:
    """Return the index of the only numeric input, if at most one categorical input accompanies it."""
    indices = [i for i, quantity in enumerate(x) if not quantity.column.categories]
    return indices[0] if len(indices) == 1 and len(x) <= 2 else None


def build_log_scale(quantity: Quantity, values: Array) -> LogScale | None:
    """Return the log scale for the `values` of `quantity`, in display units, or None if they allow none."""
    if quantity.column.is_date or quantity.column.categories:
        return None
    return LogScale.from_values(values * quantity.factor)


def has_logarithmic_spread(values: Array) -> bool:
    """Return whether the positive `values` span three decades and crowd into the first tenth of a linear axis.

    Evenly spread values, such as 1 to 1,000, have the span but not the crowding. The lowest 2% are ignored,
    since a large sample of any distribution that starts at zero has a few tiny values.
    """
    sample = values[sample_rows(len(values), 2000)]
    distinct = np.unique(sample[sample > 0])
    if len(distinct) < 2:
        return False
    low, median, high = distinct[[len(distinct) // 50, (len(distinct) - 1) // 2, -1]]
    return bool(high / MIN_AUTOMATIC_RATIO >= low * (1 - 1e-9) and median <= high / 10)


def apply_axis_scales(
    inputs: Sequence[Quantity],
    target: Quantity,
    x: Array,
    y: Array,
    log_x: bool | None = None,
    log_y: bool | None = None,
) -> tuple[list[Quantity], Quantity]:
    """Return `inputs` and `target` with a log scale where `log_x` or `log_y` selects one and the data allow it.

    None is automatic: x is logarithmic if it spans three decades, and y if both do.
    """
    scaled_inputs, column = list(inputs), find_axis_column(inputs)
    if column is not None and (has_logarithmic_spread(x[:, column]) if log_x is None else log_x):
        scaled_inputs[column] = replace(
            inputs[column], log_scale=build_log_scale(inputs[column], x[:, column])
        )
    if log_y is None:
        log_y = (
            any(quantity.log_scale for quantity in scaled_inputs)
            and float(y.min()) > 0
            and has_logarithmic_spread(y)
        )
    return scaled_inputs, replace(target, log_scale=build_log_scale(target, y)) if log_y else target
