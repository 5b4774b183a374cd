"""The input values for which a user requests predictions."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_app.datasets.selection import DataSelection
from gd_app.formatting.units import Quantity
from gd_app.settings.schema import Settings
from gd_app.tables import TableError
from gd_core.lowlevel import sample_rows


@dataclass(frozen=True, eq=False)
class PredictionRequest:
    """The prediction inputs in `settings`, with defaults from `data`."""

    settings: Settings
    data: DataSelection

    @cached_property
    def input_values(self) -> tuple[float, ...]:
        """The values that the user entered, else the source's defaults, else the median of each input."""
        category_counts = [len(quantity.column.categories) for quantity in self.data.x]
        pairs = zip(self.settings.predict, category_counts, strict=False)
        if self.settings.predict and all(not count or value in range(count) for value, count in pairs):
            return self.settings.predict
        defaults, (x_positions, _) = self.data.source.default_inputs, self.data.columns
        if x_positions == tuple(range(1, len(x_positions) + 1)) and len(x_positions) <= len(defaults):
            return defaults[: len(x_positions)]
        x = self.data.dataset.x[sample_rows(len(self.data.dataset.y), 1001)]
        if any(category_counts):  # per-column medians might be a combination that never occurs
            return tuple(x[np.argsort(x[:, np.argmin(category_counts)], kind="stable")[len(x) // 2]].tolist())
        return tuple(np.sort(x, axis=0)[len(x) // 2].tolist())

    @cached_property
    def comparison_values(self) -> dict[str, tuple[str, float]]:
        """The name and value of each valid comparison entry, by its text. Empty with several inputs."""
        entries = (
            self.data.source.default_comparisons if self.settings.compare is None else self.settings.compare
        )
        if len(self.data.x) > 1:
            return {}
        (quantity,) = self.data.x
        # Each entry goes through the table reader, which takes milliseconds.
        return self.data.cache.get_or_compute(
            "comparisons", "", (quantity, entries), lambda _: _parse_valid_entries(quantity, entries)
        )

    @cached_property
    def can_cross_zero(self) -> bool:
        """Whether y can be both negative and positive."""
        y = self.data.dataset.y
        return not self.data.y.column.is_date and (self.data.y.is_profit or bool(y.min() < 0 < y.max()))


def _parse_valid_entries(quantity: Quantity, entries: Iterable[str]) -> dict[str, tuple[str, float]]:
    """Return the name and value of each of `entries` that `quantity` can parse, by its text."""
    parsed = {}
    for entry in entries:
        with suppress(TableError):
            parsed[entry] = quantity.parse_named_value(entry)
    return parsed
