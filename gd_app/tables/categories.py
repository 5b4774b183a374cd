"""Encode text columns as category indices."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gd_app.tables.errors import TableError, format_line_numbers, format_list, quote_text
from gd_app.tables.patterns import MISSING, Floats, match_cells
from gd_app.tables.schema import Column
from gd_core.lowlevel import sort_class_labels


def list_category_labels(cells: pd.Series, is_output: bool) -> list[str]:
    """Return the distinct non-missing labels in `cells`, most frequent first.

    "None" and "nil" count as labels. So do "NA" (as for North America) and "unknown", unless `is_output`.
    """
    labels = cells.value_counts().index.to_series()
    is_category = match_cells(labels, "(?i:none|nil)" if is_output else "(?i:none|nil|na|unknown)")
    return labels[is_category | ~match_cells(labels, MISSING)].tolist()


def read_categories(
    cells: pd.Series, name: str, reference: Column | None = None, is_output: bool = False
) -> tuple[Floats, Column]:
    """Return the category index of each cell (NaN if missing or unknown) and the column's description.

    Categories are sorted, or taken from `reference` if given. Labels that differ only in case are merged under
    their most frequent spelling.
    """
    spellings = list_category_labels(cells, is_output)
    canonical = {text.casefold(): text for text in reversed(spellings)}
    categories = (
        reference.categories if reference else tuple(canonical[folded] for folded in sorted(canonical))
    )
    indices = {text.casefold(): float(index) for index, text in enumerate(categories)}
    values = np.array(cells.map({text: indices.get(text.casefold()) for text in spellings}), dtype=np.float64)
    return values, Column(name, "category", categories=categories)


def describe_unseen_categories(cells: pd.Series, column: Column) -> str:
    """Return a message that lists the labels in `cells` that `column.categories` lacks, or "" if there are none."""
    known = {text.casefold() for text in column.categories}
    unseen = [text for text in list_category_labels(cells, is_output=False) if text.casefold() not in known]
    if not unseen:
        return ""
    location = f" ({format_line_numbers(cells.index[cells.isin(unseen)])})" if len(cells) > 1 else ""
    unseen_text, known_text = (
        format_list(list(map(quote_text, texts))) for texts in (unseen, column.categories)
    )
    return f"The fitted rows have no {unseen_text} in {quote_text(column.name)}{location}. They have {known_text}."


def drop_unused_categories(values: Floats, column: Column, is_output: bool) -> tuple[Floats, Column]:
    """Remove the categories that do not occur in `values`, and return the re-indexed values and column.

    If `is_output`, the positive class gets index 1, and TableError is raised unless exactly two categories remain.
    """
    used = [column.categories[int(index)] for index in np.unique(values)]
    if is_output and len(used) != 2:
        raise TableError(
            f"Column {quote_text(column.name)} holds text: {format_list(list(map(quote_text, used)))}. "
            f"y must be numeric or have exactly 2 categories, and this column has {len(used):,}."
        )
    kept = sort_class_labels(used) if is_output else tuple(used)
    indices = {text: index for index, text in enumerate(kept)}
    new_indices = np.array([indices.get(text, np.nan) for text in column.categories], dtype=float)
    return new_indices[values.astype(int)], replace(column, categories=kept)
