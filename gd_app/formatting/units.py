"""Formatting and parsing of values with units: $114,347, 128,500 people, 2012-03-01."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gd_app.formatting.log_scale import LogScale
from gd_app.tables import Column, TableError, parse_value
from gd_app.tables.dates import SECONDS_PER_UNIT
from gd_app.tables.uncertainties import split_cell
from gd_app.tables.workbook import format_cell
from gd_core.arrays import Array
from gd_core.lowlevel import MAX_MAGNITUDE, Problem

MILLISECONDS_PER_DAY = 86_400_000
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999, in days since 1970


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` to `digits` significant digits, but never round the integer part below 1e15."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}".replace("-", "−")
    return f"{value + 0.0:,.{digits}g}".replace("-", "−")


def count_constant_digits(values: Array) -> int:
    """Return about how many leading digits all `values` share, up to 10: 2 for the years 2000 to 2020."""
    spread = float(np.ptp(values))
    return int(np.clip(np.log10(np.abs(values).max() / spread), 0, 10)) if spread else 0


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage that is never rounded to 0% or 100%."""
    return "under 0.1%" if fraction < 0.001 else "over 99.9%" if fraction > 0.999 else f"{fraction:.1%}"


def format_count(amount: int, noun: str) -> str:
    """Return `amount` followed by `noun`, in the plural unless `amount` is 1."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


@dataclass(frozen=True)
class Quantity:
    """A column with the scale and constraints that are used to format and parse its values."""

    column: Column
    factor: float = 1.0  # display units per stored unit
    is_nonnegative: bool = False  # negative input is rejected
    is_profit: bool = False  # below zero it is a loss, and zero is the break-even point
    is_probability: bool = False
    log_scale: LogScale | None = None  # of its axis in plots, in display units

    @property
    def name(self) -> str:
        """The column's name."""
        return self.column.name

    @property
    def unit(self) -> str:
        """The name of one stored unit, such as "day" or "10,000 people"."""
        if self.column.kind == "time":
            return self.column.unit
        return (
            "day"
            if self.column.is_date
            else self.format_rounded(1)
            if self.factor != 1
            else f"unit of {self.name}"
        )

    @property
    def scale_note(self) -> str:
        """A sentence such as "Profit is in units of $10,000.", or "" if the values are not scaled."""
        return f"{self.name} is in units of {self.unit}." if self.factor != 1 else ""

    def format_rounded(self, value: float, digits: int = 5) -> str:
        """Round `value` and format it with the column's unit and decimal mark, as `parse_text` accepts it."""
        if self.column.is_date or self.column.categories:
            return (
                self.format_input(value)
                if self.column.is_date or value in range(len(self.column.categories))
                else format_number(value)
            )
        if self.is_probability:
            return format_percent(value)
        scaled, (prefix, suffix) = value * self.factor, (self.column.prefix, self.column.suffix)
        text = format_number(abs(scaled), 4 if prefix or self.factor != 1 else digits)
        if prefix and 0.1 <= abs(scaled) < 1000:
            text = f"{abs(scaled):.2f}" if self.factor <= 1 else f"{abs(scaled):.0f}"
        elif not (prefix or suffix) and abs(scaled) < 10_000:  # it may be a year
            text = text.replace(",", "")
        return f"{'−' if scaled < 0 else ''}{prefix}{self.localize_digits(text)}{suffix}"

    def format_input(self, value: float) -> str:
        """Format `value` for an input field. `parse_text` is the inverse."""
        if self.column.categories:
            return self.column.categories[int(value)]
        if self.column.is_date:
            timestamp = self.to_plot_values(np.array(value)).astype("M8[ms]")
            if self.column.kind == "day":
                return f"{timestamp.item():%d %b}".lstrip("0")
            return str(np.datetime_as_string(timestamp, unit="auto"))
        if self.column.kind == "time" and 0 <= value < 1e9:
            return format_cell(timedelta(seconds=round(value * SECONDS_PER_UNIT[self.column.suffix], 3)))
        scaled = value * self.factor
        return self.localize_digits(
            f"{scaled:,.12g}"
            if abs(scaled) >= 10_000 and self.column.decimal == "point"
            else f"{scaled:.12g}"
        )

    def convert_input_to_cell(self, text: str) -> str:
        """Convert the `text` that a user entered to the format of the stored table's cells."""
        if self.column.kind == "number" and len(parts := split_cell(text)) > 1:
            return " ± ".join(map(self.convert_input_to_cell, parts))
        value = self.parse_text(text)
        if self.column.kind == "number":
            return self.format_cell(value)
        keep_text = self.column.date_order or (self.column.kind == "time" and ":" in text)
        return text if keep_text else self.format_input(value)

    def format_cell(self, value: float) -> str:
        """Format a number as a cell with the column's unit: unscaled, unrounded and without digit grouping."""
        return f"{self.column.prefix}{self.localize_digits(f'{value:.15g}')}{self.column.suffix}"

    def localize_digits(self, text: str) -> str:
        """Convert `text` from the format 1,234.5 to the column's.

        If the table does not determine its decimal mark, the result has the same value under either mark.
        """
        if self.column.decimal is None:
            return re.sub(r"\.\d{3}(?!\d)", r"\g<0>0", text.replace(",", ""))  # 1.2340 cannot be 1234
        return text.translate(str.maketrans(",.", ".,")) if self.column.decimal == "comma" else text

    def parse_text(self, text: str) -> float:
        """Parse `text` from display units to stored units.

        Raises TableError if it is invalid or out of range.
        """
        if self.column.kind == "number" and (suffix := self.column.suffix).startswith(" "):
            text = text.strip().removesuffix(suffix)  # a user's unit can be any text, such as "sq ft"
        value = parse_value(text, self.column) / self.factor
        if abs(value) > MAX_MAGNITUDE:
            raise TableError(f"{self.name} cannot be that large. Enter a number below {MAX_MAGNITUDE:g}.")
        if self.is_nonnegative and value < 0:
            raise TableError(f"{self.name} cannot be negative. Enter 0 or more.")
        return value

    def parse_named_value(self, text: str) -> tuple[str, float]:
        """Parse "Oxford: 162,000" as a name and a value. The name is "" if `text` has only a value."""
        name, _, value = text.rpartition(":" if self.column.kind == "number" else ": ")
        return name.strip(), self.parse_text(value)

    def to_predicted_quantity(self, problem: Problem) -> Quantity:
        """Return the quantity that a model of this column predicts: a probability if the target is binary."""
        if not problem.is_binary:
            return self
        positive_class = problem.dataset.outcomes[1]
        name = (
            self.name
            if positive_class.casefold() in ("yes", "1", "true")
            else f"{self.name} = {positive_class}"
        )
        return Quantity(Column(f"Probability of “{name}”", suffix="%"), 100, is_probability=True)

    def to_plot_values(self, values: Array) -> NDArray[Any]:
        """Convert `values` to axis coordinates: display units, those of `log_scale`, or milliseconds since 1970."""
        if self.column.is_date:
            return (np.clip(values, FIRST_DAY, LAST_DAY) * MILLISECONDS_PER_DAY).round().astype(np.int64)
        return self.log_scale.to_coordinates(values * self.factor) if self.log_scale else values * self.factor
