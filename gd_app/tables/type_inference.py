"""Infer a column's type where the kind that most of its cells match would mislead."""

import re

import pandas as pd

from gd_app.tables.patterns import (
    MISSING,
    MULTIPLIER,
    OVERNIGHT_TIME,
    SYMBOL_UNIT,
    CellKind,
    classify_cell,
    match_cells,
)

ORDINAL = r"(?i:(?:\d*[02-9])?(?:1st|2nd|3rd)|\d+th)(?: .*)?"
NUMBER_AND_WORD = r"\d+(?:\.\d+)?[- +]?([^\W\d]+)"
MAX_LEVELS = 20


def infer_kind(cell_kind: CellKind, sample: list[str], cells: pd.Series) -> CellKind:
    """Return the kind of the column `cells`, given that most cells in its `sample` match `cell_kind`."""
    if cell_kind == "date" and "time" in map(classify_cell, sample + cells[:1].tolist()):
        dates = [cell for cell in sample if classify_cell(cell) == "date"]
        return "time" if all(re.fullmatch(OVERNIGHT_TIME, cell) for cell in dates) else "date"
    if cell_kind == "number" and any(re.fullmatch(f"{NUMBER_AND_WORD}|{ORDINAL}", cell) for cell in sample):
        levels = cells.drop_duplicates()
        return "text" if _are_labels(levels[~match_cells(levels, MISSING)], len(cells)) else "number"
    return cell_kind


def is_code_suffix(suffix: str) -> bool:
    """Return whether `suffix` could end a label, as in 3G or 1A, as well as be a unit."""
    return bool(re.fullmatch(rf"(?!(?:{SYMBOL_UNIT}|{MULTIPLIER})$)[A-Z]+", suffix))


def _are_labels(levels: pd.Series, row_count: int) -> bool:
    """Return whether the distinct cells `levels` are labels such as 1st or 2WD, and not quantities such as 5 kg."""
    if match_cells(levels, ORDINAL).sum() * 2 > len(levels):
        return True
    if len(levels) > MAX_LEVELS:
        return False
    found = [match for level in levels if (match := re.fullmatch(NUMBER_AND_WORD, level))]
    suffixes = {match[1] for match in found}
    is_code = all(re.fullmatch(r"\d+[A-Z]+", match[0]) for match in found)
    are_units = [re.fullmatch(f"{SYMBOL_UNIT}|{MULTIPLIER}", suffix) for suffix in suffixes]
    if all(are_units) or (any(are_units) and not is_code):
        return False
    word_count = sum(classify_cell(level) == "text" for level in levels)
    if len(found) + word_count < len(levels):  # some cells are bare numbers
        return False
    has_repeats = len(levels) < row_count
    is_mixed = word_count > 0 and (has_repeats or row_count < 7)
    return is_mixed or (is_code and (len(suffixes) > 1 or (len(levels) == 2 and has_repeats)))
