"""Regular expressions for numbers, dates and missing values, and classification of cells.

The patterns are valid in both `re`, for single cells, and Arrow, for whole columns.
"""

import re
import unicodedata
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gd_app.tables.uncertainties import split_cell

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type CellKind = Literal["number", "date", "time", "missing", "text"]

COMMENT = r"(?:#+|//|%)(?:\s.*)?|#[A-Za-z]\S*\s.*|```.*"
MISSING = (
    r"(?i:[-–—.?*_ ]*|n\.?/?[ad]\.?|nan|nat|null|none|nil|missing|unknown|no data|not available|<na>|\\n|:"
    r"|#(?:n/a|nv|div/0!|value!|ref!|name\?|num!|null!))"
)

# Digit strings that are valid with a decimal point, with a decimal comma, and with either.
DECIMAL_POINT_DIGITS = r"(?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ '’]\d{3})+)|\d+)(?:\.\d*)?|\.\d+"
DECIMAL_COMMA_DIGITS = r"(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ '’]\d{3})+)|\d+)(?:,\d+)?|,\d+"
AMBIGUOUS_DIGITS = r"[1-9]\d{0,2}[.,]\d{3}"
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY"
UNIT = r"(?:[%‰$€£¥₹₩₽₺₪฿円元원°A-Za-zµμΩłčа-я][%$€°A-Za-zµμΩłčа-я/·.]{0,11}|[ck]?m[23]|ft[23]|[a-zµμ]+/[a-z]+[23])"
MULTIPLIER = r"(?i:[%‰kmb]|bn|mn|mio\.?|thousand|[mb]illion)"
SYMBOL_UNIT = (
    r"[kmcµμunMG]?(?:[mgslLM]|m[23²³]|Hz|Pa|Wh?|V|J|mol)|[kMGT]B|lbs?|oz|ft|mi|h|hrs?|mins?|secs?"
    r"|ppm|mph|rpm|USD|EUR|(?:year|month|week|day|hour|minute|second|mile)s?"
)
NUMBER = (
    rf"(?P<before>[-+(]?) ?(?P<prefix>{CURRENCY})? ?(?P<sign>[-+(]?)"
    rf"(?P<digits>{DECIMAL_POINT_DIGITS}|{DECIMAL_COMMA_DIGITS})(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<after>[-)]?)(?P<suffix> ?{UNIT})?(?P<close>\)?)(?:\*+| +#.*)?"
)
ACCOUNTING_ZERO = rf"(?:{CURRENCY}) *[-–]|[-–] *(?:{CURRENCY})"

# Dates and times are matched in lower case.
MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mrz|mai|okt|dez)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember|z)?\.?"
)
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
TIME = r"\d+:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)? ?(?:[ap]m)? ?(?:z|utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?"
DURATION = rf"(?:\d+ days?,? )?{TIME}|\d+h ?\d+m(?:in)?(?: ?\d+s)?|\d+m(?:in)? ?\d+s"
_DAY, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?", r"[12]\d{3}"
YEARLESS_DATE = rf"{_DAY}(?:[-/ ]|\. ?){MONTH}|{MONTH} {_DAY}|{MONTH}-\d"
DATE = (
    rf"(?:{WEEKDAY})?(?:{_YEAR}|{_DAY}|{MONTH})(?:[-/ ]|\. ?)(?:{_DAY}|{MONTH})"
    rf"(?:[-/ ]|[.,] ?)(?:{_YEAR}|\d\d?)(?:(?:t|,? +){TIME})?"
    rf"|{_YEAR}[-/m](?:0[1-9]|1[0-2]|{MONTH})|{_YEAR} {MONTH}"
    rf"|(?:0?[1-9]|1[0-2])[-/]{_YEAR}|{MONTH}(?:[-/ ]{_YEAR}|-\d\d)"
    rf"|{_YEAR}[-:/ ]?q[1-4]|q[1-4][-/ ]?{_YEAR}|{YEARLESS_DATE}"
)
# A spreadsheet shows a time of 24:00 or more as a date just after its epoch.
OVERNIGHT_TIME = r"190[04]-0[12]-\d\d(?: .*)?"
COMPACT_MONTH = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
COMPACT_DATE = rf"{COMPACT_MONTH}(?:0[1-9]|[12]\d|3[01])"
# A leading zero distinguishes a column of these from decimal numbers.
DOTTED_MONTH = r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d"


def match_cells(cells: pd.Series, pattern: str) -> Mask:
    """Return the mask of `cells` that match `pattern` in full."""
    if cells.empty:  # compiling a pattern takes longer than reading a small table
        return np.zeros(0, bool)
    return np.asarray(pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$"))


def classify_cell(cell: str) -> CellKind:
    """Classify `cell` as "number", "date", "time", "missing" or "text"."""
    if len(cell) > 80:
        return "text"
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells
        return "number"
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("–", "-")
    if re.fullmatch(MISSING, cell):
        return "missing"
    if cell.replace(" ", "").isalpha():  # most names; the patterns below are slow to compile
        return "text"
    if len(parts := split_cell(cell)) > 1:
        return "number" if set(map(classify_cell, parts)) == {"number"} else "text"
    if re.fullmatch(rf"(?![\d ,]*$)(?:{DATE})", cell.lower()):
        return "date"
    if re.fullmatch(DURATION, cell.lower()):
        return "time"
    # "1-Ene" is a date in another language, and not minus one Ene.
    return "number" if re.fullmatch(rf"(?!\d+-[^\W\d])(?:{NUMBER})|{ACCOUNTING_ZERO}", cell) else "text"


def is_value(cell: str) -> bool:
    """Return whether `cell` is a number, a date or a time."""
    return classify_cell(cell) not in ("missing", "text")


def classify_column(cells: list[str]) -> CellKind:
    """Return the most common kind among the non-missing `cells`. Ties resolve to "number" first."""
    cells = [cell for cell in cells if not re.fullmatch(MISSING, cell)]
    date_pattern = f"{COMPACT_DATE}|{DOTTED_MONTH}" if any(cell[0] == "0" for cell in cells) else COMPACT_DATE
    kinds = (
        ["date"]
        if all(re.fullmatch(date_pattern, cell) for cell in cells)
        else list(map(classify_cell, cells))
    )
    candidates: tuple[CellKind, ...] = ("number", "date", "time", "text")
    return max(candidates, key=kinds.count) if cells else "missing"
