"""The rows and columns that a user has selected from a table."""

from dataclasses import dataclass
from functools import cached_property

from gd_app.caching.cache import SessionCache
from gd_app.datasets.axis_scales import apply_axis_scales
from gd_app.datasets.sources import DataSource
from gd_app.formatting.units import Quantity
from gd_app.settings.schema import Settings
from gd_app.tables import ParsedTable, TableError, TextTable, select_data
from gd_app.tables.selection import rank_target_column
from gd_app.tables.weights import can_weight_rows, list_sigma_candidates
from gd_core.lowlevel import Progress


def list_candidate_columns(table: TextTable, weight_position: int | None = None) -> list[int]:
    """Return the candidates for the default x and y, as 1-based positions in `table.selectable_columns`.

    The column at `weight_position` is not one, and neither is a column that is named like a standard deviation.
    """
    excluded = (
        {table.selectable_columns[weight_position - 1]}
        if weight_position
        else set(list_sigma_candidates(table))
    )
    usable_names = [name for name in table.usable_columns if name not in excluded]
    numeric_names = [name for name in usable_names if table.kinds[name] == "number"]
    names = (
        numeric_names
        if len(numeric_names) > 1
        else sorted(usable_names, key=lambda name: rank_target_column(table, name))
    )
    last_name = list(table.positions)[-1]
    if table.kinds[last_name] == "text" and rank_target_column(table, last_name) and last_name not in names:
        names.append(last_name)  # a binary text column in the last position
    return [table.selectable_columns.index(name) + 1 for name in names]


def list_default_columns(table: TextTable, settings: Settings) -> list[int]:
    """Return `list_candidate_columns` without the columns to which `settings` give another use."""
    candidates = list_candidate_columns(table, settings.weight_position)
    return [position for position in candidates if position not in settings.reserved_positions]


def list_weight_positions(table: TextTable, settings: Settings) -> list[int]:
    """Return the 1-based positions of the columns that can weight the rows, beside the x and y of `settings`."""
    if len({*table.usable_columns, *list_sigma_candidates(table)}) < 3 and not (settings.x and settings.y):
        return []
    return [
        position
        for position, name in enumerate(table.selectable_columns, 1)
        if can_weight_rows(table, name) and position not in (*settings.x, settings.y)
    ]


@dataclass(frozen=True, eq=False)
class DataSelection:
    """The columns of `source` that `settings` select, parsed on first use."""

    settings: Settings
    source: DataSource
    cache: SessionCache

    @property
    def table(self) -> TextTable:
        """The whole table of the data source, with its cells as text."""
        return self.source.load_table()

    @cached_property
    def columns(self) -> tuple[tuple[int, ...], int]:
        """The 1-based positions of the x columns and of y in `table.choices`.

        By default y is the last candidate column and x is the first.
        """
        order = list_default_columns(self.table, self.settings)
        left = [i for i in order if i not in self.settings.x]
        if not (self.settings.y or left):
            raise TableError("Every numeric column is selected as an input, so no column is available for y.")
        y = self.settings.y or left[-1]
        return self.settings.x or (next(i for i in order if i != y),), y

    @property
    def is_ambiguous(self) -> bool:
        """Whether the columns were chosen by default although other choices are plausible."""
        numeric_names = [name for name in self.table.numeric_columns if self.table.kinds[name] == "number"]
        reserved_count = sum(
            self.table.selectable_columns[i - 1] in numeric_names for i in self.settings.reserved_positions
        )
        is_y_text = self.table.kinds[self.table.selectable_columns[self.columns[1] - 1]] == "text"
        return len(numeric_names) + is_y_text - reserved_count > 2 and not self.settings.x

    @cached_property
    def dataset(self) -> ParsedTable:
        """The selected columns as numbers. A new selection clears the session's cache."""

        def parse_columns(_: Progress | None) -> ParsedTable:
            """Parse the selected columns as numbers, including any weights, groups and replicates."""
            (x, y), names = self.columns, self.table.selectable_columns
            sigma, sample_weight, group = (names[i - 1] if i else None for i in other_positions)
            return select_data(
                self.table,
                [names[i - 1] for i in x],
                names[y - 1],
                self.settings.read_options,
                sigma=sigma,
                sample_weight=sample_weight,
                group=group,
                replicates=[names[i - 1] for i in replicates],
            )

        other_positions = self.settings.sigma, self.settings.sample_weight, self.settings.group
        replicates = self.settings.replicates
        cache_key = (
            select_data,
            self.table,
            self.columns,
            other_positions,
            replicates,
            self.settings.read_options,
        )
        if not self.cache.has_entry("dataset", cache_key):
            self.cache.entries.clear()  # every other result depends on the previous data
        return self.cache.get_or_compute_shared("dataset", "Reading the table", cache_key, parse_columns)

    @cached_property
    def _quantities(self) -> tuple[list[Quantity], Quantity]:
        """The display formats of the inputs and of the target, with the scales of their axes."""
        dataset, settings = self.dataset, self.settings
        *inputs, target = (
            self.source.quantities.get(column.name, Quantity(column))
            for column in (*dataset.x_columns, dataset.y_column)
        )
        return apply_axis_scales(inputs, target, dataset.x, dataset.y, settings.log_x, settings.log_y)

    @property
    def x(self) -> list[Quantity]:
        """The display format of each input column: its name, unit and axis scale."""
        return self._quantities[0]

    @property
    def y(self) -> Quantity:
        """The display format of the target column: its name, unit and axis scale."""
        return self._quantities[1]
