"""Reading of the data file and the prediction inputs that a command's arguments name."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from gd_app.formatting.units import Quantity, format_count
from gd_app.tables import ParsedTable, ReadOptions, TextTable, check_size, read_table, select_data
from gd_core import InputError
from gd_core.formula import parse_formula, select_columns


def read_dataset(args: argparse.Namespace) -> ParsedTable:
    """Read the selected columns of `args.file`, and add hints on how to keep excluded values and rows."""
    given: dict[str, Any] = {}
    for field in fields(ReadOptions):
        if value := getattr(args, field.name):
            given[field.name] = tuple(value) if isinstance(value, list) else value
    reading = ReadOptions(**given)
    path = Path(args.file)
    try:
        check_size(path.stat().st_size, path.name)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {args.file}: {error.strerror}.") from None
    column_names = [
        *args.x,
        *args.y,
        *filter(None, [args.sigma, args.sample_weight, args.group]),
        *(entry.rpartition("=")[0] for entry in reading.type),
    ]
    table = read_table(content, path.name, args.sheet, reading, column_names=column_names)
    data = select_data(
        table,
        *select_column_names(table, args),
        reading,
        sigma=args.sigma,
        sample_weight=args.sample_weight,
        group=args.group,
        replicates=list_replicates(args),
    )
    hints = [f"If {code:.15g} is real data, add --keep={code:.15g}." for code in data.missing_codes]
    if any(len(lines.difference(data.unparsed_lines)) for lines in data.excluded_lines.values()):
        hints.append("To put a row back, add --keep-line and its line.")
    return replace(data, warnings=(*data.warnings, *hints))


def list_replicates(args: argparse.Namespace) -> list[str]:
    """Return the distinct `--y` columns after the first."""
    return list(dict.fromkeys(args.y))[1:]


def select_column_names(table: TextTable, args: argparse.Namespace) -> tuple[list[str], str | None]:
    """Return the x and y column names from `--x` and `--y`, and from the names in `--formula`."""
    y = next(iter(args.y), None)
    if not args.formula:
        return args.x, y
    reserved = [
        table.resolve_column(name)
        for name in (args.sigma, args.sample_weight, args.group, *list_replicates(args))
        if name
    ]
    return select_columns(
        parse_formula(args.formula),
        [name for name in table.selectable_columns if name not in reserved],
        [table.resolve_column(name) for name in args.x],
        y and table.resolve_column(y),
    )


def parse_prediction_inputs(texts: Sequence[str], data: ParsedTable) -> list[list[float]]:
    """Parse each `--predict` value in `texts` as a row of inputs.

    Commas separate the inputs, or semicolons if the values can contain commas.
    """
    columns, rows = data.x_columns, []
    first = columns[0]
    may_hold_commas = len(columns) == 1 and (first.decimal == "comma" or first.is_date or first.categories)
    for text in texts:
        cells = text.split(";" if may_hold_commas or ";" in text else ",")
        if len(cells) != len(columns):
            raise InputError(
                f"--predict {text} needs {format_count(len(columns), 'number')}, one for each input. "
                "Leave out commas between thousands, and repeat --predict for another row."
            )
        rows.append([Quantity(column).parse_text(cell) for cell, column in zip(cells, columns, strict=True)])
    return rows
