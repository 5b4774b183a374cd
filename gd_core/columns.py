"""Conversion of arrays, data frames and Arrow tables to named columns, without importing their libraries."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.validation import InputError, to_array

MAX_COLUMNS = 2000  # a fit allocates several matrices of shape (columns, columns)


class Column(NamedTuple):
    values: NDArray[Any]  # one-dimensional, in the caller's dtype; may be a view of the caller's data
    is_categorical: bool = False  # a pandas Categorical or an Arrow dictionary array
    index: Any = None  # the pandas row labels, if any


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """One argument of `fit` or `predict`, split into columns of equal length."""

    argument: str  # its name, for error messages
    shape: tuple[int, ...]  # of the argument as it was passed
    columns: Sequence[Column]
    labels: tuple[Hashable, ...] = ()  # empty if the columns have no names

    def describe_column(self, column_index: int) -> str:
        """Return the subject of an error message about one column."""
        if len(self.columns) == 1:
            return self.argument
        return _describe_column(
            self.argument, str(self.labels[column_index]) if self.labels else column_index + 1
        )

    def to_single_row(self) -> NamedColumns:
        """Reinterpret a vector as one row. The index of a Series becomes the column labels."""
        ((values, _, index),) = self.columns
        columns = [Column(cell) for cell in values[:, None]]
        return replace(self, columns=columns, labels=() if index is None else tuple(index))


def to_named_columns(argument: str, data: Any) -> NamedColumns:
    """Split `data` into columns. Each keeps its own dtype, so numeric columns are not copied."""
    if labels := _get_column_labels(data):
        _check_column_count(argument, len(labels))
        if not hasattr(data, "items"):  # so columns are looked up by label
            check_unique_names(argument, labels)
        items = data.items() if hasattr(data, "items") else ((label, data[label]) for label in labels)
        columns = [
            _to_column(values, np.atleast_1d(to_array(_describe_column(argument, str(label)), values)))
            for label, values in items
        ]
        shape = columns[0].values.shape
        if len(shape) != 1 or any(column.values.shape != shape for column in columns):
            raise InputError(f"The columns of {argument} must be one-dimensional and of equal length.")
        return NamedColumns(argument, (*shape, len(columns)), columns, labels)

    array = to_array(argument, data)
    if array.ndim > 2:
        raise InputError(
            f"{argument} has shape {array.shape}. It must have shape (rows,) or (rows, columns)."
        )
    if array.ndim == 2:
        _check_column_count(argument, array.shape[1])
        return NamedColumns(argument, array.shape, [Column(values) for values in array.T])
    name = getattr(data, "name", None)
    column = _to_column(data, array.reshape(-1))
    return NamedColumns(argument, array.shape, [column], () if name is None else (name,))


def _check_column_count(argument: str, column_count: int) -> None:
    """Raise `InputError` if `argument` has more than `MAX_COLUMNS` columns."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"{argument} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            f"Select fewer columns, or transpose {argument} if its columns are the observations."
        )


def check_unique_names(argument: str, names: Sequence[Hashable]) -> None:
    """Raise `InputError` if two of the column `names` of `argument` are equal as strings."""
    if len(set(map(str, names))) < len(names):
        raise InputError(f"The columns of {argument} must all have different names.")


def check_row_labels(*arguments: NamedColumns) -> None:
    """Raise `InputError` unless all pandas indexes in `arguments` are equal, as rows are paired by position."""
    indexes = [
        (named.argument, column.index)
        for named in arguments
        for column in named.columns
        if column.index is not None
    ]
    for argument, index in indexes[1:]:
        first_argument, first_index = indexes[0]
        if not index.equals(first_index):
            subject = (
                f"The columns of {argument}"
                if argument == first_argument
                else f"{first_argument} and {argument}"
            )
            raise InputError(
                f"{subject} have different row labels, or the same labels in different orders. "
                "Pair the rows by label with .align(..., join='inner', axis=0), or by position with .to_numpy()."
            )


def check_paired_arguments(**arguments: Any) -> None:
    """Raise `InputError` unless the pandas indexes of `arguments`, by name, are equal. Others are ignored."""
    check_row_labels(
        *(
            to_named_columns(name, data)
            for name, data in arguments.items()
            if isinstance(data, Mapping) or hasattr(data, "iloc")
        )
    )


def _describe_column(argument: str, label: str | int) -> str:
    """Return a phrase such as "Column 'age' of x", for an error message."""
    return f"Column {label!r} of {argument}"


def _get_column_labels(data: Any) -> tuple[Hashable, ...]:
    """Return the labels of a mapping, a structured array, an Arrow table or a data frame, and otherwise ()."""
    if isinstance(data, Mapping):
        return tuple(data)
    if isinstance(data, np.ndarray):
        return data.dtype.names or ()
    # Attributes are looked up on the type, since pandas also exposes labels as instance attributes.
    # The order matters: the `columns` of an Arrow table are its arrays.
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute):
            return tuple(getattr(data, attribute))
    return ()


def _to_column(source: Any, values: NDArray[Any]) -> Column:
    """Attach the metadata of `source` that its conversion to the array `values` discards."""
    declared_type = source.dtype if hasattr(source, "dtype") else getattr(source, "type", "")
    is_categorical = str(declared_type).startswith(("category", "dictionary"))
    return Column(values, is_categorical, source.index if hasattr(source, "iloc") else None)
