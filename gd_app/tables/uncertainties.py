"""Split cells that hold a value and its uncertainty, such as "12.3 ± 0.4"."""

import re

import pandas as pd

PLUS_MINUS_SIGNS = ("±", "+/-", "+-")
PLUS_MINUS = "|".join(map(re.escape, PLUS_MINUS_SIGNS))
_SPACES = "[ \u00a0\u2009\u202f]*"
# Applied in order, these rewrite such a cell as "VALUE±UNCERTAINTY", with any common unit or exponent in both
# parts. A final % is not common, since "45 ± 3%" may be a relative error. They are valid in `re` and in Arrow.
NORMALIZATIONS = {
    rf"{_SPACES}(?:{PLUS_MINUS}){_SPACES}": "±",
    r"^\(([^±]+)±([^±)]+)\)([^±]*)$": r"\1\3±\2\3",
    rf"^([^±]*\d)±([\d.,]*\d(?:[eE][-+]?\d+)?)({_SPACES}(?:[^ -@±eE]|[eE][A-Za-z])[^±%]*)$": r"\1\3±\2\3",
}
MEASUREMENT = r"[^±]*\d[^±]*±[^±]*\d[^±]*"


def join_spaced_uncertainties(data: bytes) -> bytes:
    """Return the space-separated UTF-8 text `data` with each "12.3 ± 0.4", and any heading "y ± error", as one cell."""
    for sign in map(str.encode, PLUS_MINUS_SIGNS):
        if sign + b" " in data and re.search(rb"\d ?%b \.?\d" % re.escape(sign), data):
            data = data.replace(b" %b " % sign, sign).replace(sign + b" ", sign)
        if b" " + sign in data and _is_joined_under_heading(data, sign):
            data = data.replace(b" " + sign, sign)
    return data


def _is_joined_under_heading(data: bytes, sign: bytes) -> bool:
    """Return whether the first "12.3 ±0.4" in `data`, spelled with `sign`, is one cell and not two columns.

    It is if the preceding line has one field fewer for each such cell in its line.
    """
    if not (match := re.search(rb"\d %b\.?\d" % re.escape(sign), data)):
        return False
    preceding_text, _, line_start = data[: match.start()].rpartition(b"\n")
    line = line_start + data[match.start() :].partition(b"\n")[0]
    preceding_line = preceding_text.rstrip().rpartition(b"\n")[2]
    return len(preceding_line.split()) == len(line.split()) - line.count(b" " + sign)


def split_cell(cell: str) -> list[str]:
    """Return the value and the uncertainty in `cell`, or `[cell]` if it does not hold both."""
    if not re.search(PLUS_MINUS, text := cell):
        return [cell]
    for pattern, replacement in NORMALIZATIONS.items():
        text = re.sub(pattern, replacement, text)
    return text.split("±") if re.fullmatch(MEASUREMENT, text) else [cell]


def split_cells(cells: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Return `cells` without their uncertainties, and the uncertainties: "" for none, or None if no cell has one."""
    if not (text := cells).str.contains(PLUS_MINUS).any():
        return cells, None
    for pattern, replacement in NORMALIZATIONS.items():
        text = text.str.replace(pattern, replacement, regex=True)
    if not (is_pair := text.str.fullmatch(MEASUREMENT)).any():
        return cells, None
    values, uncertainties = (text.str.replace(pattern, "", regex=True) for pattern in ("±.*", "^.*±"))
    return values.where(is_pair, cells), uncertainties.where(is_pair, "")
