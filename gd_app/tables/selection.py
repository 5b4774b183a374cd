"""Convert the selected columns of a table to arrays, and record why each excluded row was dropped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gd_app.tables.categories import drop_unused_categories, list_category_labels, read_categories
from gd_app.tables.columns import read_column
from gd_app.tables.dates import has_wraparound
from gd_app.tables.errors import AmbiguousInputError, TableError, format_line_numbers, quote_text
from gd_app.tables.groups import order_by_first_row, stack_replicates
from gd_app.tables.missing_codes import find_missing_codes
from gd_app.tables.patterns import MISSING, Floats, Mask, match_cells
from gd_app.tables.schema import Column, ReadOptions
from gd_app.tables.text_table import DEFAULT_READ_OPTIONS, TextTable
from gd_app.tables.totals import find_totals
from gd_app.tables.trimming import ExcludedLines, check_embedded_headers, check_later_tables
from gd_app.tables.type_inference import MAX_LEVELS, is_code_suffix
from gd_app.tables.weights import (
    find_inline_sigma,
    list_uncertainty_warnings,
    list_weight_warnings,
    read_weight_column,
    resolve_weight_column,
)


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """The usable rows of the selected columns as arrays, with messages on how they were parsed."""

    x: Floats  # (rows, inputs)
    y: Floats  # (rows,)
    x_columns: tuple[Column, ...]
    y_column: Column
    info_messages: tuple[str, ...]  # how the file was read
    warnings: tuple[str, ...]  # excluded rows, and other conditions that affect the fit
    excluded_lines: ExcludedLines
    unparsed_lines: pd.Index  # excluded lines that lack a value or have weight 0, so cannot be restored
    missing_codes: tuple[float, ...]  # conventional missing-value codes that were excluded
    unused_columns: tuple[str, ...] = ()  # names of the unselected columns
    sigma: Floats | None = None  # (rows,): the known standard deviation of each y
    sample_weight: Floats | None = None  # (rows,): the relative weight of each row
    weight_name: str = ""  # the name of the column that holds either, unless that is y
    groups: Floats | None = None  # (rows,): indices into the categories of `group_column`
    group_column: Column | None = None

    def list_group_labels(self) -> list[str]:
        """Return the group label of each row. There must be a `group_column`."""
        assert self.group_column
        assert self.groups is not None
        return [self.group_column.categories[code] for code in self.groups.astype(int).tolist()]

    @property
    def notes(self) -> tuple[str, ...]:
        """All messages on how the file was read: the informational ones, and then the warnings."""
        return self.info_messages + self.warnings

    @property
    def unparsed_lines_text(self) -> str:
        """The lines with a missing or unparsable value, formatted for a message, or "" if there are none."""
        return format_line_numbers(self.unparsed_lines) if len(self.unparsed_lines) else ""


def select_data(
    table: TextTable,
    x: Sequence[str] = (),
    y: str | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    sigma: str | None = None,
    sample_weight: str | None = None,
    group: str | None = None,
    replicates: Sequence[str] = (),
) -> ParsedTable:
    """Parse the input columns `x` and the target column `y`, and return the rows with a value in all of them.

    A column is a name or a 1-based position. An omitted `x` or `y` is inferred if the choice is unambiguous.
    `sigma` or `sample_weight` is a column that weights the rows, and is never inferred as `x` or `y`.
    Nor are `group`, a column of labels, and `replicates`, further columns of y whose rows are appended.
    If no column weights the rows, uncertainties in the cells of `y`, as in "12.3 ± 0.4", are sigma.
    Summary rows and missing-value codes are excluded. Raises AmbiguousInputError if `options` must resolve an
    ambiguity, and TableError if fewer than two rows remain.
    """
    layout, lines = table.file.layout, table.body.index
    if layout.is_header_ambiguous:
        raise AmbiguousInputError(
            f"{table.name}: line {layout.first_data_line} could be the header or the first data row.",
            ("header", str(layout.first_data_line), "It names the columns"),
            ("header", "none", "It is data"),
        )
    weight_column = resolve_weight_column(table, sigma, sample_weight)
    weight_name = weight_column.name if weight_column else None
    group_name = None if group is None else table.resolve_column(group)
    replicate_names = [table.resolve_column(name) for name in replicates]
    roles = [(name, "is a replicate of y") for name in replicate_names]
    roles += [(weight_name, "weights the rows")] if weight_name else []
    roles += [(group_name, "defines the groups")] if group_name else []
    names = _resolve_column_names(table, x, y, roles)
    if replicates:
        keywords: dict[str, Any] = {"sigma": sigma, "sample_weight": sample_weight, "group": group}
        targets = (names[-1], *replicate_names)
        return stack_replicates(
            [select_data(table, names[:-1], name, options, **keywords) for name in targets]
        )
    check_later_tables(table.file, table.later_headers, names, table.row_count)
    values, columns = _read_columns(table, names, options)
    if columns[-1].categories:
        values[-1], columns[-1] = read_categories(table.body[names[-1]], names[-1], is_output=True)
    weight_column = weight_column or find_inline_sigma(table, columns[-1])
    usable, excluded, codes = np.ones(table.row_count, bool), dict(table.excluded_lines), set()

    def exclude_rows(rows: Mask, reason: str) -> None:
        """Mark the still usable rows in the mask `rows` as excluded, and record their lines under `reason`."""
        if rows.any() and (rows := rows & usable).any():
            excluded[reason] = lines[rows]
            usable[rows] = False

    is_hidden = _find_hidden_rows(table, options)
    exclude_rows(is_hidden, "hidden in the sheet")
    numeric_indices = [i for i, column in enumerate(columns) if not column.categories]
    if numeric_indices:
        numeric_values = values if len(numeric_indices) == len(names) else values[numeric_indices]
        totals, suspected = _find_original_totals(
            table, [names[i] for i in numeric_indices], numeric_values, options
        )
        if is_hidden.any():  # a total may cover all rows, or only the visible ones
            visible = np.where(is_hidden, np.nan, numeric_values)
            visible_totals, visible_suspected = find_totals(
                table, [names[i] for i in numeric_indices], visible, options.keep_line
            )
            totals, suspected = totals | visible_totals, suspected | visible_suspected
    else:
        totals = suspected = ~usable
    exclude_rows(totals, "a total or mean of other rows")
    is_missing = ~np.isfinite(values)
    for name, column, rows, description in zip(names, values, is_missing, columns, strict=True):
        is_inferred_input = name != names[-1] and name not in table.types and table.kinds[name] == "number"
        if is_inferred_input and (rows.any() or description.suffix):
            _check_category_labels(table, description, column, rows & usable & ~is_missing[-1])
        if rows.any():
            exclude_rows(rows & match_cells(table.body[name], MISSING), f"no value for {quote_text(name)}")
            exclude_rows(rows, f"{quote_text(name)} is not a {table.kinds[name]}")
        if table.kinds[name] == "number":
            column_codes = find_missing_codes(
                table, name, column if usable.all() else column[usable], options
            )
            codes.update(column_codes)
            for code in (*options.missing, *column_codes):
                is_code = (column == code) & ~lines.isin(options.keep_line)
                exclude_rows(is_code, f"{code:.15g} in {quote_text(name)} is taken as missing")
    if usable.any() and is_missing.any() and not options.line_range[1]:
        incomplete_rows = (
            table.body[names]
            .iloc[np.flatnonzero(is_missing.any(axis=0))]
            .loc[lines[usable][0] : lines[usable][-1]]
        )
        check_embedded_headers(table.file, incomplete_rows, excluded, options)
    if (suspected & usable).any() and options.totals is None:
        raise _build_totals_error(table, suspected & usable)
    if options.totals == "drop":
        exclude_rows(suspected, "taken as a total, as you chose")
    weights, is_unrestorable = None, is_missing.any(axis=0)
    groups = group_column = None
    if group_name:
        groups, group_column = read_categories(table.body[group_name], group_name)
        exclude_rows(np.isnan(groups), f"no value for {quote_text(group_name)}")
        is_unrestorable |= np.isnan(groups)
    if weight_column:
        weights = read_weight_column(table, weight_column, columns[-1], usable, options)
        exclude_rows(weights == 0, f"its weight in {quote_text(weight_column.name)} is 0")
        weights, is_unrestorable = weights[usable], is_unrestorable | (weights == 0)

    notes = [
        *table.warnings,
        *(
            f"Left out {format_line_numbers(excluded_lines)}: {reason}."
            for reason, excluded_lines in excluded.items()
        ),
    ]
    notes += list_weight_warnings(weight_column, columns[-1]) if weight_column else []
    notes += list_uncertainty_warnings(table, columns, weight_column)
    if usable.sum() < 2:
        count_text = "only one usable row" if usable.any() else "no usable rows"
        raise TableError(" ".join([f"{table.name} has {count_text}, and a fit needs at least two.", *notes]))
    used = values if usable.all() else np.compress(usable, values, axis=1)
    for i in set(range(len(names))) - set(numeric_indices):
        used[i], columns[i] = drop_unused_categories(used[i], columns[i], is_output=i == len(names) - 1)
    if used[-1].min() == used[-1].max():
        notes.append(f"{quote_text(names[-1])} is constant, so there is nothing for x to explain.")
    for column, hours in zip(columns, used, strict=True):
        if column.day_start_seconds is not None:
            notes.append(
                f"{quote_text(column.name)} passes midnight, so 1:00 on the second day is read as 25 h."
            )
        elif column.kind == "time" and column.unit == "h" and hours.max() < 24 and has_wraparound(hours, 24):
            notes.append(
                f"{quote_text(column.name)} starts again from 0 at midnight. For elapsed time, add the dates."
            )
    if group_column and groups is not None:
        groups, group_column = order_by_first_row(groups[usable], group_column)
    unparsed_lines = lines[np.flatnonzero(is_unrestorable)]
    info_messages = _build_info_messages(table, values, columns)
    if weight_column and weight_column.is_inline:
        info_messages += (f"In {quote_text(names[-1])}, the number after ± is used as a standard deviation.",)
    return ParsedTable(
        np.ascontiguousarray(used[:-1].T), used[-1], tuple(columns[:-1]), columns[-1],
        info_messages, tuple(notes), excluded, unparsed_lines, tuple(sorted(codes)),
        tuple(name for name in table.positions if name not in (*names, weight_name, group_name)),
        sigma=weights if sample_weight is None else None, sample_weight=None if sample_weight is None else weights,
        weight_name=weight_name or "", groups=groups, group_column=group_column,
    )  # fmt: skip


def _find_hidden_rows(table: TextTable, options: ReadOptions) -> Mask:
    """Return the mask of hidden rows to drop.

    Raises AmbiguousInputError if there are some and `options.hidden_rows` is unset.
    """
    lines = sorted(set(table.file.hidden_lines) - set(options.keep_line))
    if not lines or options.hidden_rows == "keep":
        return np.zeros(table.row_count, bool)
    is_hidden = table.body.index.isin(lines)
    if is_hidden.any() and options.hidden_rows is None:
        raise AmbiguousInputError(
            f"{table.name}: the sheet hides or filters out {format_line_numbers(table.body.index[is_hidden])}.",
            ("hidden_rows", "drop", "Leave hidden rows out"),
            ("hidden_rows", "keep", "Use hidden rows too"),
        )
    return is_hidden


def _check_category_labels(table: TextTable, column: Column, values: Floats, is_unread: Mask) -> None:
    """Raise AmbiguousInputError if an input has few distinct numbers and may hold labels: 1, 2, Studio or 3G, 4G."""
    cells, position = table.body[column.name], table.positions[column.name] + 1
    counts = cells[is_unread].value_counts()
    counts = counts[~match_cells(counts.index.to_series(), MISSING) & (counts > 1)]
    if len(counts):
        content = f"{quote_text(counts.index[0])} in {counts.iloc[0]:,} rows, and numbers in the others"
        number_label = "Leave out the rows without a number"
    elif is_code_suffix(column.suffix):
        content = f"{quote_text(cells.iloc[int(np.isfinite(values).argmax())])}, which could be a label or a quantity"
        number_label = f"Read it as numbers in {column.suffix}"
    else:
        return
    if len(np.unique(values[~is_unread])) <= min(MAX_LEVELS, len(values) // 2):
        raise AmbiguousInputError(
            f"{table.name}: column {quote_text(column.name)} holds {content}.",
            ("type", f"{position}=category", "Read the column as categories"),
            ("type", f"{position}=number", number_label),
        )


def _read_columns(table: TextTable, names: list[str], options: ReadOptions) -> tuple[Floats, list[Column]]:
    """Return the values of the columns `names`, with shape (columns, rows), and their descriptions."""
    parsed = [read_column(table, name, options) for name in names]
    return np.array([values for values, _ in parsed]), [column for _, column in parsed]


def _find_original_totals(
    table: TextTable, names: list[str], values: Floats, options: ReadOptions
) -> tuple[Mask, Mask]:
    """Return masks of the confirmed and the suspected summary rows.

    They are detected in the unedited table, so that editing a row does not turn its total into data.
    """
    if (original := table.original) is None:
        return find_totals(table, names, values, options.keep_line)
    confirmed, suspected = find_totals(
        original, names, _read_columns(original, names, options)[0], options.keep_line
    )
    lines = original.body.index
    return table.body.index.isin(lines[confirmed]), table.body.index.isin(lines[suspected])


def _resolve_column_names(
    table: TextTable, x: Sequence[str], y: str | None, roles: Sequence[tuple[str, str]]
) -> list[str]:
    """Return the input column names and then the target's, inferring an omitted `x` or `y` if unambiguous.

    `roles` pairs each column that has another use with a predicate that describes the use.
    """
    inputs, output = (
        [table.resolve_column(name) for name in x],
        [] if y is None else [table.resolve_column(y)],
    )
    chosen = inputs + output
    if len(set(chosen)) < len(chosen):
        duplicate = max(chosen, key=chosen.count)
        raise TableError(
            f"Column {quote_text(duplicate)} is chosen twice. Choose different columns for x and y."
        )
    reserved = [name for name, _ in roles]
    for name, role in roles:
        if name in chosen or reserved.count(name) > 1:
            other_use = "be x or y" if name in chosen else "have another use"
            raise TableError(f"Column {quote_text(name)} {role}, so it cannot also {other_use}.")
    if len(table.usable_columns) < 2 and not (inputs and output):
        raise TableError(
            f"{table.name} needs two columns of numbers, one for x and one for y. {table.describe_columns()}"
        )

    needed_count = (not inputs) + (not output)
    candidates = [name for name in table.usable_columns if name not in (*chosen, *reserved)]
    for skipped_kind in ("time", "date"):
        candidates = [
            name
            for name in candidates
            if len(candidates) <= needed_count or table.kinds[name] != skipped_kind
        ]
    if needed_count and len(candidates) != needed_count:
        missing_options = "x and y (--x, --y)" if needed_count == 2 else "y (--y)" if inputs else "x (--x)"
        raise TableError(f"Choose {missing_options} for {table.name}. {table.describe_columns()}")
    candidates.sort(key=lambda name: rank_target_column(table, name))
    return (inputs or candidates[:1]) + (output or candidates[-1:])


def rank_target_column(table: TextTable, name: str) -> int:
    """Score column `name` as a target: 2 for a last column with two labels, 1 for numbers, otherwise 0."""
    if table.kinds[name] == "text":
        labels = {word.casefold() for word in list_category_labels(table.body[name][:10_000], is_output=True)}
        return 2 if len(labels) == 2 and name == list(table.positions)[-1] else 0
    return int(table.kinds[name] == "number")


def _build_totals_error(table: TextTable, rows: Mask) -> AmbiguousInputError:
    """Build the error that asks whether to keep or drop the suspected summary rows in the mask `rows`."""
    example, pronoun = quote_text(" | ".join(table.body[rows].iloc[0])), "it" if rows.sum() == 1 else "them"
    return AmbiguousInputError(
        f"{table.name}: {format_line_numbers(table.body.index[rows])} may be an aggregate of other rows, "
        "such as a total or a mean: "
        f"{example} (--keep-line keeps a single line).",
        ("totals", "drop", f"Leave {pronoun} out"),
        ("totals", "keep", f"Keep {pronoun} as data"),
    )


def _build_info_messages(table: TextTable, values: Floats, columns: list[Column]) -> tuple[str, ...]:
    """Return messages on the file format, the header, skipped lines and how sample cells were parsed."""
    header_lines, above = table.file.layout.header_lines, table.file.layout.leading_rows
    notes = [
        f"Read {table.file.description}.",
        f"Column names come from {format_line_numbers(header_lines)}."
        if header_lines
        else "There is no header.",
    ]
    if skipped := [line for line in above if line not in header_lines]:
        notes.append(f"Skipped text above the table: {format_line_numbers(skipped)}.")
    for column, parsed in zip(columns, values[:, :1000], strict=True):
        cells, title = table.body[column.name][:1000], quote_text(column.name)
        unit = " days since 1970-01-01" if column.is_date else column.suffix if column.kind == "time" else ""
        if column.categories:
            continue
        for index in np.flatnonzero(
            (column.is_date | ~match_cells(cells, r"[-+\d.eE]*")) & (abs(parsed) > 0)
        )[:1]:
            day = f" ({np.datetime64(int(parsed[index] // 1), 'D')})" if column.is_date else ""
            notes.append(
                f"In {title}, {quote_text(cells.iloc[index])} is read as {parsed[index]:.12g}{unit}{day}."
            )
    return tuple(notes)
