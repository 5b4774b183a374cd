"""Enumerate the plausible assignments of a printed table's columns to the model's parameters."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, permutations
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.checking.console_parser import INDEX_LABEL, INTERCEPT_LABEL, LOSS_LABEL, STEP_LABEL, WEIGHT_LABEL

MAX_LAYOUTS = 60  # every order of 3 parameters in 5 columns

type Columns = tuple[int, ...]  # the column index of each parameter


class ColumnLayout(NamedTuple):
    """An assignment of a printed table's columns to the model's parameters."""

    columns: Columns
    is_labelled: bool  # whether labels identify these columns
    is_documented: bool  # the first labelled layout or, without labels, each w, then b, then at most a loss


def find_step_column(labels: Sequence[str], values: Array, parameter_count: int) -> int | None:
    """Return the index of the column that counts steps. A labelled one is preferred, then the widest range."""
    if len(labels) <= parameter_count:
        return None
    candidates = []
    for index, (label, column) in enumerate(zip(labels, values.T, strict=True)):
        is_labelled = bool(STEP_LABEL.fullmatch(label))
        is_parameter = WEIGHT_LABEL.fullmatch(label) or INTERCEPT_LABEL.fullmatch(label)
        is_counter = (column % 1 == 0).all() and np.ptp(column) > 0
        is_increasing = (np.diff(column) > 0).mean() >= 0.5
        if is_counter and (is_labelled or (is_increasing and not is_parameter)):
            candidates.append((is_labelled, label != INDEX_LABEL, np.ptp(column), -index))
    return -max(candidates)[-1] if candidates else None


def find_labelled_columns(labels: Sequence[str], names: Sequence[str]) -> list[Columns]:
    """Return each tuple of column indices, one per parameter in `names`, that a printed table's `labels` support.

    There are several if, say, gradients are labelled w and b too.
    """
    weight_count = names.index("b")
    weights = [index for index, label in enumerate(labels) if WEIGHT_LABEL.fullmatch(label)]
    if len({labels[index] for index in weights}) == len(weights):  # w1, w2, ... may be printed in any order
        weights.sort(key=lambda index: int("0" + "".join(filter(str.isdecimal, labels[index]))[:9]))
        if any(labels[index].startswith("w for ") for index in weights):
            weights.sort()
    intercepts = [index for index, label in enumerate(labels) if INTERCEPT_LABEL.fullmatch(label)]
    other_names = names[weight_count + 1 :]
    if not set(other_names) <= set(labels):
        return []
    assignments = (
        (*weights[first : first + weight_count], intercept, *map(labels.index, other_names))
        for first in range(len(weights) - weight_count + 1)
        for intercept in intercepts
    )
    return list(islice(assignments, MAX_LAYOUTS))


def find_unlabelled_columns(labels: Sequence[str]) -> list[int]:
    """Return the indices of the printed columns that may hold parameters: those not labelled as index, step or loss.

    A step or loss label applies to its first number only.
    """
    return [
        index
        for index, (previous, label) in enumerate(zip([None, *labels], labels, strict=False))
        if label == previous
        or not (label == INDEX_LABEL or STEP_LABEL.fullmatch(label) or LOSS_LABEL.fullmatch(label))
    ]


def enumerate_layouts(
    labels: Sequence[str], values: Array, step_column: int | None, names: Sequence[str]
) -> list[ColumnLayout]:
    """Return the ways to assign a printed table's columns to the parameters `names`, the most plausible first."""
    labelled = [columns for columns in find_labelled_columns(labels, names) if step_column not in columns]
    available = [index for index in find_unlabelled_columns(labels) if index != step_column]
    if step_column is not None and step_column + 1 in available and len(available) > len(names):
        total = values[:, step_column + 1]
        if np.ptp(total) == 0 and total[0] >= values[:, step_column].max():  # the 50 of "3/50"
            available.remove(step_column + 1)
    # Labels may be misattributed, as when a title is taken for a header, so other columns are tried too.
    # Only an order of the labelled columns themselves is excluded: that is the mistake `weights-swapped`.
    labelled_sets = [set(columns) for columns in labelled]
    orders = dict.fromkeys(islice(_enumerate_orders(available, names), 2 * MAX_LAYOUTS))
    documented = tuple(available[: len(names)]) if len(available) <= len(names) + 1 and not labelled else None
    layouts = [ColumnLayout(columns, True, columns == labelled[0]) for columns in labelled]
    layouts += [
        ColumnLayout(order, False, order == documented) for order in orders if set(order) not in labelled_sets
    ]
    return layouts[:MAX_LAYOUTS]


def _enumerate_orders(available: list[int], names: Sequence[str]) -> Iterator[Columns]:
    """Yield tuples of `available` column indices, one per parameter in `names`, the most plausible first.

    Adjacent columns with b last or first come first, then b apart from the weights, then every other order.
    """
    size, weight_count = len(names), names.index("b")
    blocks = [available[first : first + size] for first in range(len(available) - size + 1)]
    intercept_first = (
        (*block[1 : weight_count + 1], block[0], *block[weight_count + 1 :]) for block in blocks
    )
    intercept_apart = (
        (*available[first : first + weight_count], intercept)
        for first in range(len(available) - weight_count + 1)
        for intercept in available[:first] + available[first + weight_count :]
        if size == weight_count + 1
    )
    return chain(map(tuple, blocks), intercept_first, intercept_apart, permutations(available, size))
