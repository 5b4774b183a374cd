"""Vectorized parsing of text cells as numbers, with decimal marks, digit grouping and units."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gd_app.tables.errors import AmbiguousInputError, CellError
from gd_app.tables.patterns import (
    ACCOUNTING_ZERO,
    AMBIGUOUS_DIGITS,
    DECIMAL_COMMA_DIGITS,
    DECIMAL_POINT_DIGITS,
    MULTIPLIER,
    NUMBER,
    Floats,
    Mask,
    match_cells,
)
from gd_app.tables.schema import CellDescriber, Column
from gd_app.tables.uncertainties import split_cells

# Splits a cell at its first run of digits and marks. Unlike `NUMBER`, it needs no backtracking.
DIGIT_RUN = r"^(?P<head>[^\d.,]*)(?:(?P<run>[\d.,]+)(?P<tail>[^\d.,].*)?)?$"


def parse_plain_numbers(cells: pd.Series) -> Floats:
    """Parse `cells` as correctly rounded floats, with NaN for empty cells. Raises ValueError for other text."""
    empty = cells == ""
    return np.asarray(pa.array(cells.mask(empty) if empty.any() else cells).cast(pa.float64()))


def extract_number_parts(cells: pd.Series) -> pd.DataFrame:
    """Return a frame with a column for each named group of `NUMBER`, empty where a cell does not match.

    `NUMBER` is slow, so it is matched once for each distinct template: a cell with its digits replaced by 1.
    """
    text = pa.array(cells, pa.large_string())
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
    head, run, tail = (column for _, column in _extract_groups(text, DIGIT_RUN).items())
    is_whole_number = match_cells(run, f"{DECIMAL_POINT_DIGITS}|{DECIMAL_COMMA_DIGITS}")
    is_whole_number = is_whole_number & ~match_cells(tail, r"[ '’]\d.*")
    indices, templates = (
        (head + "1" + tail).where(is_whole_number, text.to_pandas()).factorize(use_na_sentinel=False)
    )
    text = pc.replace_substring_regex(pa.array(templates, pa.large_string()), "[−–]", "-")
    text = pc.replace_substring_regex(text, f"^(?:{ACCOUNTING_ZERO})$", "0")
    parts = _extract_groups(text, f"^(?:{NUMBER})$").take(indices).reset_index(drop=True)
    return parts.assign(digits=run.where(is_whole_number & (parts["digits"] != ""), parts["digits"]))


def _extract_groups(text: pa.Array, pattern: str) -> pd.DataFrame:
    """Return a frame with a column for each named group of `pattern`, empty where `text` does not match."""
    groups = pa.table({"": pc.extract_regex(text, pattern)}).flatten()
    return groups.rename_columns(list(re.compile(pattern).groupindex)).to_pandas().fillna("")


def infer_decimal_mark(cells: pd.Series) -> str | None:
    """Return "point" or "comma" if some of `cells` require that decimal mark and none the other, else None."""
    if match_cells(
        cells, r"[-+]?\d*\.?\d*"
    ).all():  # plain numbers do not need NUMBER, which is slow to compile
        return None if match_cells(cells, rf"[-+]?(?:\d*|\.|{AMBIGUOUS_DIGITS})").all() else "point"
    return _infer_mark_from_digits(extract_number_parts(cells)["digits"])


def _infer_mark_from_digits(digits: pd.Series) -> str | None:
    """Return `infer_decimal_mark` for `digits`, which have no sign, unit or exponent."""
    point, comma = match_cells(digits, DECIMAL_POINT_DIGITS), match_cells(digits, DECIMAL_COMMA_DIGITS)
    if (point & ~comma).any() == (comma & ~point).any():
        return None
    return "point" if (point & ~comma).any() else "comma"


def read_numbers(
    cells: pd.Series, mark: str | None, table_mark: str | None, separator: str, describe_cell: CellDescriber
) -> tuple[Floats, Column]:
    """Return the numbers in `cells` (NaN where there is none), without any uncertainties, and their description.

    `mark` forces the decimal mark, and `table_mark` is the one inferred from other columns. `separator` is ";" or
    empty if a point is not the default. Raises AmbiguousInputError if a cell such as 1.250 remains ambiguous.
    """
    default_mark = None if separator in (";", "") else "point"
    if (mark or table_mark or default_mark) == "point":
        with suppress(ValueError):
            parse_plain_numbers(cells[:100])  # fails sooner than the whole column
            return parse_plain_numbers(cells), Column(str(cells.name), decimal="point")

    cells, uncertainties = split_cells(cells)
    if uncertainties is not None:
        table_mark = table_mark or infer_decimal_mark(uncertainties)
    parts = extract_number_parts(cells)
    digits = parts["digits"]
    is_number = (digits != "").to_numpy()
    is_nonzero = is_number & (digits != "0").to_numpy()  # zero is the same in any unit
    prefix, other_prefix = _infer_unit(parts["prefix"], is_nonzero, describe_cell)
    suffix, other_suffix = _infer_unit(parts["suffix"], is_nonzero, describe_cell)

    comma, is_ambiguous = (
        match_cells(digits, DECIMAL_COMMA_DIGITS) & ~match_cells(digits, DECIMAL_POINT_DIGITS),
        match_cells(digits, AMBIGUOUS_DIGITS),
    )
    inferred_marks = {_infer_mark_from_digits(digits[~is_ambiguous]), table_mark} - {None}
    if mark is None and is_ambiguous.any():
        dotted = digits[is_ambiguous].str.contains(".", regex=False)
        grouped = prefix in ("$", "£") or (separator == "," and (is_number & ~is_ambiguous).any())
        if (
            not inferred_marks
            and not comma.any()
            and (default_mark and dotted.all() if dotted.any() else grouped)
        ):
            inferred_marks = {"point"}
        # A single 2,5 must not turn 1.234 into 1234.
        has_rare_comma = not table_mark and dotted.sum() > 10 * comma.sum() > 0
        if len(inferred_marks) != 1 or has_rare_comma:
            raise _build_decimal_mark_error(
                digits[is_ambiguous].iloc[0], describe_cell(int(is_ambiguous.argmax()))
            )
    mark = mark or (
        inferred_marks.pop() if len(inferred_marks) == 1 else None if separator == ";" else "point"
    )

    if mark == "comma":
        comma = comma | is_ambiguous
    if comma.any():
        digits = digits.mask(comma, digits.str.replace(".", "").str.replace(",", "."))
    for group_separator in ", '’":  # four literal passes are faster than one regular expression
        digits = digits.str.replace(group_separator, "")
    values = parse_plain_numbers(digits + parts["exponent"])
    signs = parts["before"] + parts["sign"] + parts["after"] + parts["close"]
    values = np.where(signs.isin(["-", "()"]), -values, values)
    values[~signs.isin(["", "+", "-", "()"]).to_numpy() | other_prefix | other_suffix] = np.nan
    return values, Column(
        str(cells.name),
        prefix=prefix,
        suffix=suffix,
        decimal=mark,
        has_uncertainties=uncertainties is not None,
    )


def _build_decimal_mark_error(digits: str, location: str) -> AmbiguousInputError:
    """Build the error that asks which decimal mark applies to `digits`, the cell at `location`."""
    integer, decimal = re.sub("[.,]", "", digits), digits.replace(",", ".")
    point, comma = (decimal, integer) if "." in digits else (integer, decimal)
    return AmbiguousInputError(
        f"{location} could be {integer} or {decimal}: the decimal mark could be a point or a comma.",
        ("decimal", "point", f"{digits} is {point}"),
        ("decimal", "comma", f"{digits} is {comma}"),
    )


def _infer_unit(affixes: pd.Series, is_number: Mask, describe_cell: CellDescriber) -> tuple[str, Mask]:
    """Return the column's unit, given each cell's prefix or suffix in `affixes`, and a mask of mismatched cells.

    Only cells in the mask `is_number` count. Raises CellError for mixed units, except for rare typos in a
    column without a unit.
    """
    units = affixes.str.strip()
    if units.str.endswith("s").any():
        units = units.mask(units.str.len() > 3, units.str.removesuffix("s"))  # 1 day, 2 days
    counts = units[is_number & (units != "").to_numpy()].value_counts()
    if counts.empty:
        return "", np.zeros_like(is_number)
    unit, is_unitless = str(counts.index[0]), is_number & (units == "").to_numpy()
    # A bare 5 inherits the unit of "5 kg", but not the multiplier of "5k".
    is_multiplier = bool(re.fullmatch(MULTIPLIER, unit))
    if is_unitless.sum() > counts.iloc[0] and (is_multiplier or unit.isalpha()):
        unit = ""
    is_same = is_number & (units == unit).to_numpy()
    is_mismatch = is_number & ~is_same & (is_multiplier | ~is_unitless)
    is_rare = is_mismatch.sum() <= np.maximum(1, is_number.sum() // 100)
    if is_mismatch.any() and (unit or not is_rare or match_cells(units[is_mismatch], MULTIPLIER).any()):
        raise CellError(
            f"{describe_cell(int(is_mismatch.argmax()))} has a different unit from the rest of its column. "
            "Write the whole column in one unit, without multipliers such as k or M, "
            "or set its type to category (--type)."
        )
    return str(affixes.iloc[int(is_same.argmax())]), is_mismatch
