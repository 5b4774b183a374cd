"""Conversion of parsed columns and options to a core problem, for the pages and the command line."""

from dataclasses import replace

from gd_app.tables import ParsedTable
from gd_core import Options
from gd_core.lowlevel import Dataset, Problem, Progress, build_problem, to_float_array


def to_core_dataset(data: ParsedTable) -> Dataset:
    """Return `data` as the core's dataset, with its column names, categories and date columns."""
    names = tuple(column.name for column in data.x_columns)
    categories = {i: column.categories for i, column in enumerate(data.x_columns) if column.categories}
    date_indices = tuple(i for i, column in enumerate(data.x_columns) if column.is_date)
    return Dataset(
        data.x,
        data.y,
        names,
        data.y_column.name,
        categories,
        data.y_column.categories,
        date_columns=date_indices,
    )


def infer_model_from_target(options: Options, data: ParsedTable) -> Options:
    """Return `options` with the logistic model if y is binary and no model, formula or loss is set.

    A numeric 0/1 target with an explicit rate is left alone, because the user may be checking a linear fit.
    """
    is_model_chosen = (
        options.model or options.formula or options.loss or (options.rate and not data.y_column.categories)
    )
    return (
        replace(options, model="logistic")
        if not is_model_chosen and to_core_dataset(data).is_binary
        else options
    )


def prepare_table_problem(data: ParsedTable, options: Options, progress: Progress | None = None) -> Problem:
    """Validate `data`, with any row weights, and return the problem that `options` define on it."""
    table = replace(to_core_dataset(data), x=to_float_array("x", data.x), y=to_float_array("y", data.y))
    table.check_categories()
    return build_problem(table.with_weights(data.sample_weight, data.sigma), options, progress)
