"""Weigh a table's evidence on the decimal mark of a column in which every mark could separate thousands."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gd_app.tables.numbers import extract_number_parts, infer_decimal_mark, parse_plain_numbers
from gd_app.tables.patterns import AMBIGUOUS_DIGITS, CURRENCY, MISSING, match_cells

SAMPLE_SIZE = 1000
# Each of these could also be a day and month, an item number or a list: 13.03, 1.10 or 1,2.
NUMBER_PAIR = r"(?:0?[1-9]|[12]\d|3[01])[.,](?:0?[1-9]|1\d)"
# A date or an amount in a format of the locales that have a decimal comma.
COMMA_LOCALE_CELL = rf"\d\d?\.\d\d?\.\d\d.*|.*\d\pZ?(?:{CURRENCY}|kr\.?|zł|Kč)|(?:€|EUR|R\$).*"
# A unit or a currency in the cell shows a display format, which commonly groups thousands.
DISPLAYED_NUMBER = r".*\.\d{3}\pZ?\pL.*|.*[\pL\p{Sc}].*\.\d{3}"


def infer_table_mark(
    cells: pd.Series, number_samples: list[list[str]], date_samples: list[list[str]], separator: str
) -> tuple[str | None, bool]:
    """Return the decimal mark that the other columns imply for `cells`, and whether the default is in doubt.

    The samples are those of the other columns. The mark is None if it conflicts with the format of `cells`,
    or if it rests on `NUMBER_PAIR` cells alone and conflicts with `separator` or with a sign of the locale.
    """
    # A workbook's numeric cells are no evidence of the decimal mark.
    mark = infer_decimal_mark(_concatenate_samples(number_samples)) if separator else None
    if not (sample := _sample_ambiguous_column(cells)):
        return mark, False
    is_decimal_likely = bool(mark) or separator == ","
    if _has_grouping_evidence(sample, "," if mark == "comma" else ".", is_decimal_likely):
        return None, True
    if mark == "comma":
        is_in_doubt = separator == ","
    else:
        other_samples = (_sample_ambiguous_column(_concatenate_samples([other])) for other in number_samples)
        is_in_doubt = bool(
            separator == ";"
            or (separator != "," and match_cells(_concatenate_samples([sample]), DISPLAYED_NUMBER).any())
            or match_cells(
                _concatenate_samples([sample, *number_samples, *date_samples]), COMMA_LOCALE_CELL
            ).any()
            or any(other and _has_grouping_evidence(other, ".", is_decimal_likely) for other in other_samples)
        )
    if mark and is_in_doubt:
        measurements = [
            other
            for other in number_samples
            if not all(re.fullmatch(f"{NUMBER_PAIR}|{MISSING}", cell) for cell in other)
        ]
        mark = infer_decimal_mark(_concatenate_samples(measurements))
    return mark, is_in_doubt and not mark


def _concatenate_samples(samples: list[list[str]]) -> pd.Series:
    """Return the cells of all `samples` as one string series."""
    return pd.Series([cell for sample in samples for cell in sample], dtype="str")


def _sample_ambiguous_column(cells: pd.Series) -> list[str]:
    """Return a sample of `cells` if it has a point or a comma and each could separate thousands, else [].

    Unsigned integers and other cells are sampled separately, since either may be rare.
    """
    pattern = rf"\D*(?:{AMBIGUOUS_DIGITS})\D*|[^.,]*|\D*"
    if not match_cells(cells[:100], pattern).all():  # the first rows of a large column usually decide
        return []
    if (is_integer := np.asarray(pc.ascii_is_decimal(pa.array(cells)))).all():
        return []
    is_selected = np.zeros(len(cells), bool)
    for indices in map(np.flatnonzero, (is_integer, ~is_integer & (cells != "").to_numpy())):
        is_selected[indices[:: len(indices) // SAMPLE_SIZE + 1]] = True
    sample = cells[is_selected]
    is_ambiguous = match_cells(sample, pattern).all() and match_cells(sample, r".*\d[.,]\d.*").any()
    return sample.tolist() if is_ambiguous else []


def _has_grouping_evidence(sample: list[str], symbol: str, is_decimal_likely: bool) -> bool:
    """Return whether `symbol`, a point or a comma, appears to separate thousands in the cells `sample`.

    The evidence is a mix of integers and numbers that hold `symbol`, which no fixed precision gives. A format that
    drops trailing zeros does give 5 beside 2.125. So if `is_decimal_likely`, there must also be a trailing zero, or an
    integer that is far larger than the decimals would be: 850 beside 1.251.
    """
    cells = _concatenate_samples([sample])
    if not match_cells(cells, r"[^.,\d]*[1-9]\d*[^.,\d]*").any():  # skips NUMBER, which is slow to compile
        return False
    digits = extract_number_parts(cells)["digits"]
    integers = parse_plain_numbers(digits[match_cells(digits, r"[1-9]\d*")])
    marked = digits[digits.str.contains(symbol, regex=False)]
    if not len(integers) or marked.empty:
        return False
    decimals = parse_plain_numbers(marked.str.replace(",", "."))
    return bool(
        not is_decimal_likely or marked.str.endswith("0").any() or integers.max() > 10 * np.median(decimals)
    )
