"""Parse dates, times of day and durations by normalizing their text for pandas."""

import re

import numpy as np
import pandas as pd

from gd_app.tables.errors import AmbiguousInputError, TableError, quote_text
from gd_app.tables.patterns import (
    COMPACT_DATE,
    COMPACT_MONTH,
    DATE,
    DOTTED_MONTH,
    DURATION,
    OVERNIGHT_TIME,
    WEEKDAY,
    YEARLESS_DATE,
    Floats,
    classify_cell,
    match_cells,
)
from gd_app.tables.schema import CellDescriber, Column

EPOCH, DAY = pd.Timestamp(0, tz="UTC").as_unit("us"), pd.Timedelta(days=1)
DEFAULT_YEAR = 2001  # assumed for dates without a year
GERMAN_MONTHS = {"mär|mrz": "mar", "mai": "may", "okt": "oct", "dez": "dec"}
DATE_NORMALIZATIONS = {
    rf"^{WEEKDAY}": "",
    **GERMAN_MONTHS,
    r"(\d)(?:st|nd|rd|th)\b": r"\1",
    r"([a-z]{3})[a-z]*": r"\1",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
    r"[-/:., ]+": "-",
    r"^(q\d)-?(\d{4})$": r"\2\1",
    **{f"-?q{quarter}$": f"-{month}" for quarter, month in enumerate(("jan", "apr", "jul", "oct"), 1)},
    r"^(\w{1,3}-\w+|[a-z]+)-([5-9]\d)$": r"\1-19\2",
    r"^(\w{1,3}-\w+|[a-z]+)-([0-4]\d)$": r"\1-20\2",
}
DATE_FORMATS = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%Y-%m", "%Y-%b", "%Ym%m", "%m-%Y", "%b-%Y")
FORMAT_BY_DATE_ORDER = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}
SECONDS_PER_UNIT = {" h": 3600, " min": 60, " s": 1}
EPOCH_SERIAL = 25569  # a spreadsheet's serial number for 1970-01-01
DATE_NAME = r"(?i)(?<![a-z])(?<!to[- _])(?:date|datum|fecha)"  # but not "Sales to date"
MONTH_NAME = r"(?i)month|monat|mois|period|yyyymm|\b(?:mes|ym)\b"
SECONDS_PER_DAY = 86400
MAX_MIDNIGHT_STEP_SECONDS = 6 * 3600
SHORT_TIME = r"\d+:[0-5]\d"
TIME_FORMAT_NAMES = {
    "h:mm": r"h:m|\bhours?\b|clock|time of day|uhrzeit",
    "m:ss": r"(?<!:)\bm+:s|\bmin:sec|\bpace\b",
}


def read_dates(
    cells: pd.Series, order: str | None, fallback_order: str | None, describe_cell: CellDescriber
) -> tuple[Floats, Column]:
    """Return `cells` as days since 1970-01-01 (NaN where there is no date) and the column's description.

    `order` forces "day-first" or "month-first". If it is None, the order is inferred from the cells, or else is
    `fallback_order`, from other columns. Raises AmbiguousInputError if it matters and remains unknown.
    """
    text = cells.where(match_cells(cells, f"(?i:{DATE}|{COMPACT_DATE}|{DOTTED_MONTH})"), "").str.lower()
    times = text.str.replace(r"^.*?(?:t|,? +)(\d+:.*)$|^.*$", r"\1", regex=True)
    inverse, distinct = text.str.replace(r"(?:t|,? +)\d+:.*", "", regex=True).factorize()
    dates = pd.Series(distinct, dtype="str")  # each distinct date is parsed once
    yearless = match_cells(dates, YEARLESS_DATE)
    is_yearless = yearless.sum() * 2 > (dates != "").sum()
    year = DEFAULT_YEAR - 1 if match_cells(dates, "29.*feb.*|feb.*29.*").any() else DEFAULT_YEAR
    dates = (dates + f"-{year}").where(yearless, "") if is_yearless else dates.mask(yearless, "")
    for pattern, replacement in DATE_NORMALIZATIONS.items():
        dates = dates.str.replace(pattern, replacement, regex=True)

    day_first, month_first = (
        _parse_days(dates, date_format)[inverse] for date_format in FORMAT_BY_DATE_ORDER.values()
    )
    only_day = np.isfinite(day_first) & np.isnan(month_first)
    only_month = np.isfinite(month_first) & np.isnan(day_first)
    if only_day.any() != only_month.any():
        order = order or ("day-first" if only_day.any() else "month-first")
    # Dates written with dots never start with the month.
    dotted = "day-first" if match_cells(cells[:100], r"\d\d?\..*").any() else None
    order = order or fallback_order or dotted
    if order is None and (differ := only_day | only_month | (abs(day_first - month_first) > 0)).any():
        index = int(differ.argmax())
        raise AmbiguousInputError(
            f"{describe_cell(index)} is ambiguous: it could have the day or the month first.",
            ("dates", "day-first", f"{cells.iloc[index]} is {_format_day_month(day_first[index])}"),
            ("dates", "month-first", f"{cells.iloc[index]} is {_format_day_month(month_first[index])}"),
        )
    unambiguous_days = np.fmax.reduce([_parse_days(dates, date_format) for date_format in DATE_FORMATS])[
        inverse
    ]
    days = np.fmax(unambiguous_days, month_first if order == "month-first" else day_first)
    if is_yearless and has_wraparound(days[np.isfinite(days)], 366):
        raise TableError(
            f"{describe_cell(0)} has no year, and the dates seem to span two years. Add the years."
        )
    days += _parse_seconds(times.mask(times == "", "0:00")) / SECONDS_PER_DAY
    return days, Column(str(cells.name), "day" if is_yearless else "date", date_order=order)


def read_serial_dates(cells: pd.Series) -> Floats:
    """Return days since 1970 for years, months such as 202206 and a spreadsheet's serial numbers, else NaN."""
    serials = pd.to_numeric(cells.where(match_cells(cells, r"\d{5}(?:[.,]\d+)?")).str.replace(",", "."))
    years = _parse_days(cells.where(match_cells(cells, r"\d{4}"), ""), "%Y")
    months = _parse_days(cells.where(match_cells(cells, COMPACT_MONTH), ""), "%Y%m")
    return np.fmax.reduce([years, months, serials.to_numpy(float) - EPOCH_SERIAL])


def check_serial_dates(sample: list[str], name: str, position: int, file_name: str) -> None:
    """Raise AmbiguousInputError if a column named as a date holds months such as 202206, or serial numbers.

    The serial numbers are those of the years 1954 to 2064.
    """
    if re.search(DATE_NAME, name):
        pattern = rf"{COMPACT_MONTH}|[2-5]\d{{4}}(?:[.,]\d+)?"
    elif re.search(MONTH_NAME, name):
        pattern = COMPACT_MONTH
    else:
        return
    cells = [cell for cell in sample if classify_cell(cell) == "number"]
    if cells and all(re.fullmatch(pattern, cell) for cell in cells):
        date = np.datetime64(int(read_serial_dates(pd.Series(cells[:1], dtype="str"))[0]), "D")
        raise AmbiguousInputError(
            f"{file_name}, column {quote_text(name)}: {cells[0]} could be a date that was saved as a number.",
            ("type", f"{position}=date", f"{cells[0]} is {date}"),
            ("type", f"{position}=number", f"{cells[0]} is a number"),
        )


def read_times(cells: pd.Series, reference: Column | None, time_format: str | None) -> tuple[Floats, Column]:
    """Return times of day or durations, in the unit of `reference` or else in one that suits their size.

    A cell such as 1:30 is read as `time_format`: "m:ss", or by default "h:mm". Ordered times of day
    that pass midnight continue past 24:00, and so do the matching times under such a `reference`.
    """
    text = cells.where(match_cells(cells, f"(?i:{DURATION})"), "")
    if time_format == "m:ss":
        text = text.mask(match_cells(text, SHORT_TIME), text + ".0")
    elif match_cells(text, r"\d+:\d\d[.,]\d+").any():
        time_format = time_format or "m:ss"
    seconds = _parse_seconds(text)
    if (is_overnight := match_cells(cells, OVERNIGHT_TIME)).any():
        days = _parse_days(cells[is_overnight], "ISO8601")
        epoch = np.where(match_cells(cells[is_overnight], "1904.*"), 1462, 1) - EPOCH_SERIAL
        seconds[is_overnight] = ((days - epoch) * SECONDS_PER_DAY).round(3)
    day_start = reference.day_start_seconds if reference else None
    if (day_start is not None or not reference) and (elapsed := _unwrap_midnight(seconds)) is not None:
        seconds = elapsed
        if day_start is None:  # the middle of the period that has no observations
            day_start = float(np.nanmin(elapsed) + np.nanmax(elapsed) - SECONDS_PER_DAY) / 2
    if day_start:
        seconds = np.where(seconds < day_start, seconds + SECONDS_PER_DAY, seconds)
    units = (unit for unit, size in SECONDS_PER_UNIT.items() if (seconds >= 2 * size).any())
    unit = reference.suffix if reference else next(units, " s")
    column = Column(
        str(cells.name), "time", suffix=unit, time_format=time_format, day_start_seconds=day_start
    )
    return seconds / SECONDS_PER_UNIT[unit], column


def _has_midnight(seconds: Floats) -> bool:
    """Return whether `seconds` are ordered times of day that pass midnight in a short step."""
    return bool(
        abs(np.diff(seconds)).max(initial=0) >= SECONDS_PER_DAY - MAX_MIDNIGHT_STEP_SECONDS
        and seconds.max() < SECONDS_PER_DAY
        and has_wraparound(seconds, SECONDS_PER_DAY)
    )


def _unwrap_midnight(seconds: Floats) -> Floats | None:
    """Return `seconds` from the first midnight if they are ordered times that pass the next, within 24 h, else None."""
    times = seconds[is_finite := np.isfinite(seconds)]
    if (
        not _has_midnight(times)
        or np.ptp(unwrapped := np.unwrap(times, period=SECONDS_PER_DAY)) > SECONDS_PER_DAY
    ):
        return None
    elapsed = seconds.copy()
    elapsed[is_finite] = unwrapped + SECONDS_PER_DAY * (unwrapped.min() < 0)
    return elapsed


def infer_time_format(
    cells: pd.Series, position: int, has_dates: bool, describe_cell: CellDescriber
) -> str | None:
    """Return whether a cell such as 0:20 is "h:mm" or "m:ss", or None if there is no such cell.

    The column's name determines it, as does evidence of clock time: AM or PM, a wrap at midnight, or `has_dates`
    in another column. Otherwise raises AmbiguousInputError, with choices for the column at 1-based `position`.
    """
    is_short = match_cells(cells, SHORT_TIME)
    if not is_short.any():
        return None
    named_formats = [
        key for key, pattern in TIME_FORMAT_NAMES.items() if re.search(pattern, str(cells.name).lower())
    ]
    if len(named_formats) == 1:
        return named_formats[0]
    hours = _parse_seconds(cells[is_short]) / 3600
    if not match_cells(cells, r"\d+:\d\d[:.,]\d[\d.,]*").any():
        wraps = _has_midnight(hours * 3600)
        is_dated = has_dates and hours.max() < 24 and match_cells(cells[is_short], r"\d\d:.*").all()
        if wraps or is_dated or match_cells(cells, r"(?i:.*\d ?[ap]m)").any():
            return "h:mm"
    index = int(np.flatnonzero(is_short)[np.argmax(hours > 0)])
    first, second = map(int, cells.iloc[index].split(":"))
    raise AmbiguousInputError(
        f"{describe_cell(index)} is ambiguous: its format could be h:mm or m:ss.",
        ("type", f"{position}=h:mm", f"{cells.iloc[index]} is {first} h {second} min"),
        ("type", f"{position}=m:ss", f"{cells.iloc[index]} is {first} min {second} s"),
    )


def _parse_days(dates: pd.Series, date_format: str) -> Floats:
    """Parse `dates` with `date_format` into days since 1970-01-01 UTC, with NaN where parsing fails."""
    return np.asarray((pd.to_datetime(dates, format=date_format, errors="coerce", utc=True) - EPOCH) / DAY)


def _parse_seconds(times: pd.Series) -> Floats:
    """Parse `times` into seconds since midnight, in UTC if a time has an offset.

    1:30 is read as hours and minutes, and 1:30.5 as minutes and seconds.
    """
    inverse, distinct = times.str.replace(",", ".").factorize()
    text = pd.Series(distinct, dtype="str").str.replace(r"^(\d+:\d\d\.\d+)$", r"0:\1", regex=True)
    text = text.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    is_clock_time = match_cells(text, r"(?i:.*:.*[-+mzc].*|.*gmt)")  # with am or pm, or a time zone
    seconds = pd.to_timedelta(text.mask(is_clock_time), errors="coerce").dt.total_seconds()
    for time_format in ("%Y-%m-%d %I:%M:%S %p", "mixed"):  # the first format is a fast path
        unparsed = "1970-01-01 " + text.where(is_clock_time & seconds.isna()).str.upper()
        seconds = seconds.fillna(pd.Series(_parse_days(unparsed, time_format) * SECONDS_PER_DAY).round(6))
    return seconds.to_numpy(float)[inverse]


def has_wraparound(values: Floats, period: float) -> bool:
    """Return whether `values` are monotonic only after unwrapping by `period`, as across midnight or New Year."""
    steps, unwrapped_steps = np.diff(values), np.diff(np.unwrap(values, period=period))
    return bool(
        len(np.unique(unwrapped_steps[unwrapped_steps != 0] > 0)) < len(np.unique(steps[steps != 0] > 0))
    )


def _format_day_month(days: float) -> str:
    """Format `days` since 1970-01-01 as a day and month, such as "3 Apr", or "a mistake" for NaN."""
    return "a mistake" if np.isnan(days) else f"{EPOCH + days * DAY:%d %b}".lstrip("0")
