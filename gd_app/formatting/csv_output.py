"""CSV output of tables and predictions."""

import codecs
import io
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gd_app.formatting.units import Quantity
from gd_app.tables import Column, ParsedTable, ReadOptions, TableError, TextTable, read_column
from gd_app.tables.patterns import (
    ACCOUNTING_ZERO,
    DECIMAL_COMMA_DIGITS,
    DECIMAL_POINT_DIGITS,
    MISSING,
    NUMBER,
    match_cells,
)
from gd_core import Fit
from gd_core.arrays import Array
from gd_core.lowlevel import MAX_MAGNITUDE


def get_csv_format(table: TextTable, data: ParsedTable | None = None) -> tuple[str, str]:
    """Return the separator and the decimal mark of a table's downloads. The separator is "," or ";"."""
    columns = (*data.x_columns, data.y_column) if data else ()
    mark = "," if any(column.decimal == "comma" for column in columns) else "."
    return ";" if mark == "," or table.file.separator == ";" else ",", mark


def convert_cells(
    table: TextTable,
    reading: ReadOptions,
    decimal_mark: str,
    quantities: Mapping[str, Quantity],
    column_count: int | None = None,
) -> pd.DataFrame:
    """Return the first `column_count` columns of `table.body`, with `decimal_mark` in every number.

    A column that has an entry in `quantities` is multiplied by its factor, into the units that the pages show.
    Cells that already have that format, and cells that are not readable numbers, are unchanged.
    """
    cells = table.body.iloc[:, :column_count].copy()
    decimal, digits_pattern = (
        ("comma", DECIMAL_COMMA_DIGITS) if decimal_mark == "," else ("point", DECIMAL_POINT_DIGITS)
    )
    for name in cells.columns.intersection(list(table.numeric_columns)):
        factor = quantities[name].factor if name in quantities else 1
        has_mark = match_cells(cells[name], ".*[.,].*")
        if table.kinds[name] != "number" or (factor == 1 and not has_mark.any()):
            continue
        try:
            values, column = read_column(table, name, reading, Column(name, decimal=decimal))
        except TableError:
            continue
        if column.has_uncertainties:  # rewriting the cells would drop them
            continue
        is_stale = has_mark | (factor != 1)
        if factor == 1 and column.decimal == decimal:
            is_stale &= ~match_cells(cells[name], rf"[^\d.,]*(?:{digits_pattern})(?:[^\d.,].*)?")
        is_stale &= np.isfinite(values)
        target = Quantity(replace(column, decimal=decimal))
        cells.loc[is_stale, name] = [target.format_cell(value * factor) for value in values[is_stale]]
    return cells


def to_csv(frame: pd.DataFrame, separator: str = ",", decimal_mark: str = ".") -> bytes:
    """Return `frame` as UTF-8 CSV with a byte order mark.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """

    def convert_column(cells: pd.Series) -> pa.Array:
        """Return `cells` as an Arrow array, with spreadsheet formulas escaped and the decimal mark applied."""
        if cells.dtype in ("str", object):
            is_formula = match_cells(cells, r"(?s)\s*[-=+@].*") & ~match_cells(
                cells, f"{NUMBER}|{MISSING}|{ACCOUNTING_ZERO}"
            )
            return pa.array(cells.mask(is_formula, "'" + cells))
        if cells.dtype == float and decimal_mark != ".":
            return pc.replace_substring(pa.array(cells).cast(pa.string()), ".", decimal_mark)
        return pa.array(cells)

    header = convert_column(pd.Series(frame.columns, dtype="str")).to_pylist()
    file = io.BytesIO()
    file.write(codecs.BOM_UTF8)  # without it, Excel misreads accents
    columns = pa.table([convert_column(cells) for _, cells in frame.items()], names=header)
    pyarrow.csv.write_csv(columns, file, pyarrow.csv.WriteOptions(delimiter=separator))
    return file.getvalue()


def build_prediction_table(fit: Fit, cells: pd.DataFrame, x: Array, y: Quantity) -> pd.DataFrame:
    """Return `cells` with the prediction at each row of `x`, in the units that the pages show.

    The 95% interval, if there is one, and an extrapolation flag follow the prediction. They are all empty
    where `x` is missing, too large or outside the model's domain.
    """
    is_valid = np.abs(x).max(axis=1) <= MAX_MAGNITUDE
    is_valid[is_valid] = fit.defined(x[is_valid])
    columns = {
        y.to_predicted_quantity(fit.problem).name
        if fit.problem.is_binary
        else f"Predicted {y.name}": fit.predict(x[is_valid])
    }
    columns |= zip(("95% low", "95% high"), fit.interval(x[is_valid]) or (), strict=False)
    added = pd.DataFrame(columns, index=cells.index[is_valid]) * y.factor
    if y.column.is_date:
        added = added.apply(lambda days: y.to_plot_values(days.to_numpy()).astype("M8[ms]"))
    added["Outside the data"] = pd.Categorical.from_codes(
        fit.extrapolated(x[is_valid]).astype(int), pd.Index(["no", "yes"])
    )
    return pd.concat([cells, added], axis=1).sort_index()
