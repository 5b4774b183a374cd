"""Export of a descent as a standalone numpy script."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gd_app.exports.loop import TRACING_ERRORS, ScriptBuilder
from gd_app.exports.tracing import ERF_SOURCE
from gd_app.exports.variables import get_column_mask
from gd_app.formatting.units import Quantity
from gd_core import Fit, Run
from gd_core.arrays import Array
from gd_core.formula import FormulaModel

MAX_INLINE_VALUES = 1000  # data with more values is read from DATA_FILE
DATA_FILE = "descent_data.csv"
SETERR_LINE = (
    'np.seterr(divide="ignore", invalid="ignore")  # an undefined derivative, as at x = 0, counts as 0'
)


def has_script(fit: Fit) -> bool:
    """Return whether a script can reproduce the whole best run of `fit`, with no refinement."""
    return fit.best.refinement_start_step is None and generate_loop(fit, fit.best) is not None


def generate_script(fit: Fit, x: Sequence[Quantity], y: Quantity) -> str:
    """Return a script that reproduces every step of the best run. Requires `has_script(fit)`."""
    names = [q.name for q, kept in zip(x, get_column_mask(fit), strict=True) if kept]
    names += [y.name, *_get_weight_columns(fit)]
    return f'"""Gradient descent, as Descent Lab ran it."""\n\n{generate_loop(fit, fit.best, names)}'


def generate_loop(fit: Fit, run: Run, columns: Sequence[str] = ()) -> str | None:
    """Return a script for the steps of `run` before refinement, or None if it is unsupported.

    A script needs a fit to all rows of a dataset, with no derived features, and rules that can each be traced
    to one numpy expression. `columns`, if given, are listed in it as the column names.
    """
    columns_used = fit.problem.space.feature_scaler
    if (
        not fit.problem.has_data
        or fit.sample_size < len(fit.problem.y)
        or (columns_used and not columns_used.features.is_identity)
    ):
        return None
    try:
        loop_lines = list(ScriptBuilder(fit, run).iter_lines())
    except TRACING_ERRORS:
        return None
    data, data_source = get_script_data(fit), f'np.loadtxt("{DATA_FILE}", delimiter=",")'
    if data.size <= MAX_INLINE_VALUES:
        data_lines = textwrap.wrap(" ".join(f"{row},".replace(" ", "") for row in data.tolist()), 96)
        data_source = "np.array([\n" + "".join(f"    {line}\n" for line in data_lines) + "])"
    column_lines = [f"columns = {list(columns)!r}"] if columns else []
    return "\n".join(
        [
            *(["import math\n"] if any(ERF_SOURCE in line for line in loop_lines) else []),
            "import numpy as np\n",
            *([SETERR_LINE] if any("nan_to_num" in line for line in loop_lines) else []),
            *column_lines,
            f"data = {data_source}",
            _format_column_split(fit),
            *_iter_date_comments(fit),
            *loop_lines,
            "",
        ]
    )


def get_script_data(fit: Fit) -> Array:
    """Return the array that the script reads: the input columns in use, y, and then any sigma or weight."""
    return np.column_stack(
        [fit.problem.x[:, get_column_mask(fit)], fit.problem.y, *_get_weight_columns(fit).values()]
    )


def encode_script_data(fit: Fit) -> bytes:
    """Return the contents of DATA_FILE: the script's data as CSV with no header."""
    return pd.DataFrame(get_script_data(fit)).to_csv(index=False, header=False).encode()


def _get_weight_columns(fit: Fit) -> dict[str, Array]:
    """Return the column of standard deviations or of sample weights by its variable name, or no column."""
    dataset = fit.problem.dataset
    if dataset.sigma is not None:
        return {"sigma": dataset.sigma}
    return {} if dataset.sample_weight is None else {"weight": dataset.sample_weight}


def _format_column_split(fit: Fit) -> str:
    """Return the statement that assigns x, y and any sigma or weight from the script's data."""
    names = ["y", *_get_weight_columns(fit)]
    columns = ", ".join(f"data[:, {index}]" for index in range(-len(names), 0))
    return f"x, {', '.join(names)} = data[:, :{-len(names)}], {columns}"


def _iter_date_comments(fit: Fit) -> Iterator[str]:
    """Yield a script comment for each date input, with its unit and any start date that the formula subtracts."""
    model = fit.problem.model
    origins = model.origins if isinstance(model, FormulaModel) else {}
    for index, column in enumerate(np.flatnonzero(get_column_mask(fit)).tolist()):
        if column in fit.problem.dataset.date_columns:
            yield f"# x[:, {index}] is a date, in days since 1970-01-01."
            if origin := origins.get(column):
                date = np.datetime_as_string(np.datetime64(round(origin * 86_400), "s"), unit="auto")
                yield f"# The formula counts it from {origin!r}, which is {date}."
