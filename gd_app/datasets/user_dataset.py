"""A dataset private to one session: an upload or a copy of a bundled table, with its edits and settings."""

import zlib
from dataclasses import dataclass, field, replace
from uuid import uuid4

from gd_app.caching.cache import SessionCache
from gd_app.datasets import sources
from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.column_labels import ColumnLabel, apply_column_labels
from gd_app.datasets.edits import Edit, apply_cell_edits
from gd_app.datasets.sources import EDITED, UPLOADED, DataSource
from gd_app.settings.links import to_link
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.tables import TableError

DEFAULT_SHEET = 0  # the key of a file's default sheet; other sheets use their 1-based position
MAX_HISTORY = 200  # links; Chromium and Firefox keep 50 history entries for a tab


@dataclass(eq=False)
class UserDataset:
    """A user's file or copy of a bundled table, with the edits, labels and last settings of each sheet."""

    name: str  # of the file, or the key of a bundled table
    raw: bytes = b""
    source_key: str = UPLOADED  # or EDITED, for a copy of a bundled table
    edits: dict[int, tuple[Edit, ...]] = field(default_factory=dict)  # by sheet
    # By sheet, and then by 0-based column position in the file.
    labels: dict[int, dict[int, ColumnLabel]] = field(default_factory=dict)
    # Each sheet's settings, the latest last.
    sheet_settings: dict[int, Settings] = field(default_factory=dict)
    history: list[int] = field(default_factory=list)  # checksums of the links that showed it, the latest last
    id: str = field(default_factory=lambda: uuid4().hex)
    cache: SessionCache = field(default_factory=SessionCache)

    @property
    def label(self) -> str:
        """The name to display: the uploaded file's name, or the label of the bundled table that was copied."""
        return self.name if self.source_key == UPLOADED else SOURCES[self.name].label

    @property
    def is_modified(self) -> bool:
        """Whether the user has edited a cell or labelled a column."""
        return bool(self.edits) or any(self.labels.values())

    @property
    def latest_settings(self) -> Settings:
        """The most recently recorded settings, or the defaults."""
        return next(reversed(self.sheet_settings.values()), replace(DEFAULTS, data=self.source_key))

    def record_settings(self, settings: Settings) -> None:
        """Store `settings` as the latest for their sheet, and add their checksum to `history`."""
        self.sheet_settings.pop(settings.sheet or DEFAULT_SHEET, None)
        self.sheet_settings[settings.sheet or DEFAULT_SHEET] = settings
        checksum = _compute_link_checksum(settings)
        self.history = [*(other for other in self.history if other != checksum), checksum][-MAX_HISTORY:]

    def has_used(self, settings: Settings) -> bool:
        """Return whether this table was recently shown with `settings`."""
        return _compute_link_checksum(settings) in self.history

    def get_labels(self, settings: Settings) -> dict[int, ColumnLabel]:
        """Return the column labels of the sheet that `settings` select."""
        return self.labels.get(settings.sheet or DEFAULT_SHEET, {})

    def get_source(self, settings: Settings) -> DataSource:
        """Return the table as parsed under `settings`, with the stored labels and edits applied."""
        sheet = settings.sheet or DEFAULT_SHEET
        source, edits = self._read_sheet(sheet, settings), self.edits.get(sheet, ())
        labels = tuple(self.get_labels(settings).items())
        cache_key = source, edits, labels, settings.read_options if edits or labels else None
        return self.cache.get_or_compute(
            ("edited", sheet), "", cache_key, lambda _: self.apply_edits(edits, settings)
        )

    def apply_edits(self, edits: tuple[Edit, ...], settings: Settings) -> DataSource:
        """Return the table as `settings` read it, with `edits` in place of the stored edits."""
        source = self._read_sheet(settings.sheet or DEFAULT_SHEET, settings)
        table = apply_cell_edits(source.load_table(), edits, settings.read_options)
        description = source.description and f"An edited copy. About the original: {source.description}"
        edited = replace(source, load_table=lambda: table, description=description)
        return apply_column_labels(edited, self.get_labels(settings), settings.read_options)

    def _read_sheet(self, sheet: int, settings: Settings) -> DataSource:
        """Return the unedited source for `sheet`. Raises TableError if the file has no such sheet."""
        if self.source_key == EDITED:
            return SOURCES[self.name]
        title = None
        if sheet != DEFAULT_SHEET:
            titles = (
                self._read_sheet(DEFAULT_SHEET, self.sheet_settings.get(DEFAULT_SHEET, DEFAULTS))
                .load_table()
                .file.sheets
            )
            if sheet > len(titles):
                raise TableError(f"{self.name} has no sheet {sheet}.")
            title = titles[sheet - 1]
        read_options = settings.read_options.table_options
        return self.cache.get_or_compute(
            sheet,
            "",
            read_options,
            lambda _: sources.read_uploaded_source(self.raw, self.name, title, read_options),
        )


def _compute_link_checksum(settings: Settings) -> int:
    """Return a CRC-32 of the query parameters of `settings`, which identifies a link without storing it."""
    return zlib.crc32(repr(sorted(to_link(settings).items())).encode())
