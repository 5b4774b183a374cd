"""The validated x, y and row weights of a fit, as float64 arrays. Text is encoded as category indices."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array, Mask, Rows, take_rows
from gd_core.columns import NamedColumns, check_row_labels, check_unique_names, to_named_columns
from gd_core.validation import (
    MAX_MAGNITUDE,
    InputError,
    check_magnitude,
    stack_columns,
    to_array,
    to_real_array,
)

MAX_CATEGORIES = 100
MAX_CATEGORIES_PER_ROW = 0.75  # above this ratio, most rows would get their own coefficient
MAX_CATEGORIES_SHOWN = 12
POSITIVE_LABELS = {
    "yes", "y", "true", "t", "pass", "passed", "success", "positive", "admitted", "accepted", "ja", "oui", "sí",
}  # fmt: skip

type Categories = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The inputs and target of a fit, with their names and the encoding of categorical columns."""

    x: Array = field(repr=False)  # (rows, columns)
    y: Array = field(repr=False)  # (rows,)
    names: tuple[str, ...] = ()  # of x's columns; empty if they have none
    y_name: str = ""
    categories: dict[int, Categories] = field(default_factory=dict)  # by column; x holds indices into them
    outcomes: Categories = ()  # if y was text: the label encoded as 0, and the label encoded as 1
    # By column, the machine epsilon of those that were narrower than float64.
    epsilons: dict[int, float] = field(default_factory=dict)
    date_columns: tuple[int, ...] = ()  # those that hold days since 1970-01-01
    sample_weight: Array | None = field(default=None, repr=False)  # (rows,); 1 / sigma² if there is a sigma
    sigma: Array | None = field(default=None, repr=False)  # (rows,): the known standard deviation of y

    @classmethod
    def from_arrays(cls, x: Any, y: Any, names: Sequence[str] | None = None, y_name: str = "") -> Dataset:
        """Validate and copy the arguments of `fit`. `names` and `y_name` override their own labels."""
        inputs, target = to_named_columns("x", x), to_named_columns("y", y)
        _check_shapes(inputs, target)
        check_row_labels(inputs, target)
        names = _resolve_names(inputs, names)
        inputs = replace(inputs, labels=names)
        categories, outcomes = _find_input_categories(inputs), _find_outcomes(target)
        epsilons = {
            column_index: float(np.finfo(column.values.dtype).eps)
            for column_index, column in enumerate(inputs.columns)
            if column.values.dtype.kind == "f" and column.values.itemsize < 8
        }
        return cls(
            _encode_columns(inputs, categories),
            _encode_columns(target, {0: outcomes} if outcomes else {})[:, 0],
            names,
            y_name or next((label for label in target.labels if isinstance(label, str)), ""),
            categories,
            outcomes,
            epsilons,
        )

    def with_weights(self, sample_weight: Any = None, sigma: Any = None) -> Dataset:
        """Return a copy with relative weights or known standard deviations, each one per row or one in all.

        Raises `InputError` if both are given, a weight is negative, or a sigma is not positive.
        """
        if sample_weight is not None and sigma is not None:
            raise InputError("Give either sigma or sample_weight, not both.")
        if sigma is not None:
            sigma = _to_row_values("sigma", sigma, len(self.y), 1 / MAX_MAGNITUDE, "above 0")
            return replace(self, sample_weight=sigma**-2, sigma=sigma)
        if sample_weight is None:
            return self
        sample_weight = _to_row_values("sample_weight", sample_weight, len(self.y), 0, "0 or more")
        if (row_count := np.count_nonzero(sample_weight)) < 2:
            raise InputError(f"A fit needs at least 2 rows with a sample_weight above 0, not {row_count}.")
        return replace(self, sample_weight=sample_weight, sigma=None)

    @cached_property
    def row_weights(self) -> Array | None:
        """`sample_weight` scaled to a mean of 1, or None."""
        return None if self.sample_weight is None else self.sample_weight / self.sample_weight.mean()

    @cached_property
    def repeat_counts(self) -> Array | None:
        """How many rows each row stands for, if the weights are whole numbers or multiples of the smallest."""
        if (weights := self.sample_weight) is None:
            return None
        ratios = weights / weights[weights > 0].min()
        for counts in (weights, ratios) if self.sigma is None else (ratios,):
            if counts.sum() < 1e9 and np.allclose(counts, np.rint(counts), rtol=1e-12, atol=0):
                return np.rint(counts)
        return None

    def check_categories(self) -> None:
        """Raise `InputError` if a categorical column has too many categories, in total or per row."""
        for column_index, categories in self.categories.items():
            label, count = self.labels[column_index], len(categories)
            if count > MAX_CATEGORIES_PER_ROW * len(self.y):
                raise InputError(
                    f"{label} has {count:,} distinct values in {len(self.y):,} rows, so it is an "
                    "ID rather than a category. Leave it out, or give it numbers only."
                )
            if count > MAX_CATEGORIES:
                raise InputError(
                    f"{label} has {count:,} categories, and the limit is {MAX_CATEGORIES}. "
                    "Group the rare ones, or leave it out."
                )

    @property
    def labels(self) -> tuple[str, ...]:
        """The column names to use in messages."""
        column_count = self.x.shape[1]
        return self.names or (
            ("x",) if column_count == 1 else tuple(f"column {i + 1} of x" for i in range(column_count))
        )

    @cached_property
    def is_binary(self) -> bool:
        """Whether y contains both 0 and 1, and no other value."""
        return bool(self.y[0] in (0, 1) and ((self.y == 0) | (self.y == 1)).all() and np.ptp(self.y))

    def select_rows(self, rows: Rows | Mask) -> Dataset:
        """Return the subset `rows` of the dataset, with the same names and encoding."""
        sample_weight, sigma = (
            None if column is None else column[rows] for column in (self.sample_weight, self.sigma)
        )
        return replace(
            self, x=take_rows(self.x, rows), y=self.y[rows], sample_weight=sample_weight, sigma=sigma
        )

    def encode_inputs(self, x: Any) -> Array:
        """Validate the argument of `predict`, and encode it like `self.x`, with shape (rows, columns)."""
        inputs, column_count = to_named_columns("x", x), self.x.shape[1]
        check_row_labels(inputs)
        if len(inputs.shape) < 2:
            inputs = inputs.to_single_row() if column_count > 1 else replace(inputs, labels=())
        has_default_labels = inputs.labels == tuple(range(column_count))  # as pandas assigns them
        names = tuple(map(str, inputs.labels))
        is_positional = not (names and self.names) or (has_default_labels and set(names) != set(self.names))
        if not is_positional and names != self.names:
            raise InputError(f"x must have the columns that were fitted, in order: {list(self.names)}.")
        if len(inputs.columns) != column_count:
            raise InputError(
                f"A prediction needs {column_count} numbers, one for each input, not {len(inputs.columns)}."
            )
        inputs = replace(inputs, labels=self.names)
        if any(column.values.dtype == object for column in inputs.columns):
            return _encode_columns(inputs, self.categories)
        rows = _encode_columns(inputs, {})  # all numeric, so categories are already encoded
        for column_index, categories in self.categories.items():
            if not np.isin(rows[:, column_index], np.arange(len(categories))).all():
                raise InputError(
                    f"{self.labels[column_index]} must be one of {_format_categories(categories)}."
                )
        return rows


def sort_class_labels(labels: Collection[str]) -> Categories:
    """Sort two class labels so that the positive one is last. Unrecognized labels sort alphabetically."""
    return tuple(
        sorted(
            labels,
            key=lambda label: (
                label.casefold() in POSITIVE_LABELS,
                not label.casefold().startswith("no"),
                label,
            ),
        )
    )


def _check_shapes(inputs: NamedColumns, target: NamedColumns) -> None:
    """Raise `InputError` unless `target` is one column with as many rows as `inputs`, and at least 2."""
    if not (inputs.shape and inputs.columns and len(target.columns) == 1) or (
        inputs.shape[:1] != target.shape[:1]
    ):
        raise InputError(
            f"x has shape {inputs.shape} and y {target.shape}. Give one row of x, and one y, per observation."
        )
    if (row_count := target.shape[0]) < 2:
        raise InputError(f"A fit needs at least 2 rows, and the data has {row_count}. Add more rows.")


def _to_row_values(name: str, values: Any, row_count: int, minimum: float, requirement: str) -> Array:
    """Return `values` as one finite number per row, each at least `minimum`, which `requirement` describes."""
    array = to_real_array(name, to_array(name, values)).astype(float)
    if array.shape not in ((), (row_count,), (row_count, 1)):
        raise InputError(
            f"{name} has shape {array.shape}. Give one value for each of the {row_count:,} rows."
        )
    array = np.broadcast_to(array.ravel(), row_count)
    if (is_invalid := ~((array >= minimum) & (array <= MAX_MAGNITUDE))).any():
        index = is_invalid.argmax()
        is_unit_problem = 0 < array[index] < np.inf
        requirement = (
            f"from {minimum:g} to {MAX_MAGNITUDE:g}" if is_unit_problem else f"finite and {requirement}"
        )
        raise InputError(f"{name} is {array[index]:g} at index {index}. It must be {requirement}.")
    return array


def _resolve_names(inputs: NamedColumns, names: Sequence[str] | None) -> tuple[str, ...]:
    """Return `names` if any are given, and otherwise the labels of `inputs`."""
    column_count = len(inputs.columns)
    if names is not None and (
        not isinstance(names, Collection) or len(names) not in (0, column_count) or isinstance(names, str)
    ):
        raise InputError(
            f"names must be a list with one name for each column of x, and x has {column_count}."
        )
    resolved = tuple(map(str, names if names is not None and len(names) else inputs.labels))
    check_unique_names("x", resolved)
    return resolved


def _find_input_categories(inputs: NamedColumns) -> dict[int, Categories]:
    """Return the categories of each text column, by column index. Numeric categoricals are rejected."""
    categories_by_column = {}
    for column_index, column in enumerate(inputs.columns):
        subject = inputs.describe_column(column_index)
        if categories := _find_categories(subject, column.values):
            categories_by_column[column_index] = categories
        elif column.is_categorical:
            raise InputError(
                f"{subject} has categories that are numbers. Convert them to text, such as 'group 10', "
                "for a weight per category, or to float for a single slope."
            )
    return categories_by_column


def _find_outcomes(target: NamedColumns) -> Categories:
    """Return the negative and the positive class label of y, or () if y is numeric."""
    (column,) = target.columns
    labels = _find_categories("y", column.values)
    if labels and len(labels) != 2:
        raise InputError(
            f"y must hold numbers only, or two class labels such as yes and no. It holds {_format_categories(labels)}."
        )
    if column.is_categorical and not labels and len(set(column.values.tolist())) > 2:
        raise InputError(
            "y has more than two categories that are numbers. Convert y to float to fit its values."
        )
    return sort_class_labels(labels)


def _find_categories(subject: str, values: NDArray[Any]) -> Categories:
    """Return the sorted distinct strings of a text column, or () for a numeric column."""
    if values.dtype != object or _is_numeric(values):
        return ()
    distinct = (
        set(map(str, values)) if all(issubclass(kind, str) for kind in set(map(type, values))) else set()
    )
    if not distinct or 2 * sum(map(_is_numeric, distinct)) > len(distinct):
        raise InputError(f"{subject} must hold real numbers only, or text only, with no missing values.")
    return tuple(sorted(distinct))


def _is_numeric(values: object) -> bool:
    """Return whether numpy can convert `values` to floats."""
    try:
        np.asarray(values, dtype=float)
    except TypeError, ValueError, OverflowError:
        return False
    return True


def _encode_columns(named: NamedColumns, categories: Mapping[int, Categories]) -> Array:
    """Copy the columns into a float64 matrix, replacing text with its index in `categories`."""
    subjects = list(map(named.describe_column, range(len(named.columns))))
    matrix = stack_columns(
        [
            _encode_categories(subject, column.values, categories[column_index])
            if column_index in categories
            else to_real_array(subject, column.values)
            for column_index, (subject, column) in enumerate(zip(subjects, named.columns, strict=True))
        ]
    )
    for subject, values in zip(subjects, matrix.T, strict=True):
        check_magnitude(subject, values)
    return matrix


def _encode_categories(subject: str, values: NDArray[Any], categories: Categories) -> NDArray[np.intp]:
    """Return the index in `categories` of each of `values`. `subject` names the column in an error message."""
    indices = {category: index for index, category in enumerate(categories)}
    try:
        return np.fromiter(map(indices.__getitem__, values.tolist()), np.intp, len(values))
    except KeyError, TypeError:  # TypeError: an unhashable cell
        unknown = next(cell for cell in values.tolist() if not isinstance(cell, str) or cell not in indices)
        raise InputError(
            f"{subject} has no category {unknown!r} in the fitted rows. It has {_format_categories(categories)}."
        ) from None


def _format_categories(categories: Categories) -> str:
    """Return the first `MAX_CATEGORIES_SHOWN` of `categories` as a comma-separated list, with a count of the rest."""
    hidden_count = len(categories) - MAX_CATEGORIES_SHOWN
    return ", ".join(categories[:MAX_CATEGORIES_SHOWN]) + (
        f" and {hidden_count} more" if hidden_count > 0 else ""
    )
