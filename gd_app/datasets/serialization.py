"""Serialization of a user's datasets for the browser tab's sessionStorage. docs/links.md gives the format."""

import base64
import zlib
from typing import Any
from urllib.parse import urlencode

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.column_labels import ColumnLabel
from gd_app.datasets.sources import EDITED, UPLOADED
from gd_app.datasets.user_dataset import UserDataset
from gd_app.settings.links import from_query, to_link
from gd_app.tables import MAX_MEGABYTES

VERSION = 1
MAX_STORAGE_CHARACTERS = 5_000_000  # the capacity of a tab's sessionStorage


def serialize_metadata(dataset: UserDataset) -> dict[str, Any]:
    """Return the JSON record of `dataset`, without the file contents, which are sent only once."""
    return {
        "id": dataset.id,
        "name": dataset.name,
        "bundled": dataset.source_key == EDITED,
        "edits": [[sheet, edits] for sheet, edits in dataset.edits.items()],
        "labels": [
            [sheet, position, *label]
            for sheet, labels in dataset.labels.items()
            for position, label in labels.items()
        ],
        "settings": [
            urlencode(to_link(settings), doseq=True) for settings in dataset.sheet_settings.values()
        ],
        "history": dataset.history,
    }


def encode_file(dataset: UserDataset) -> str | None:
    """Return the file of `dataset`, compressed and base64-encoded, or None if it exceeds the tab's storage."""

    def encode(_: object) -> str | None:
        """Return the compressed file as base64 text, or None if it exceeds `MAX_STORAGE_CHARACTERS`."""
        if len(dataset.raw) > 5 * MAX_STORAGE_CHARACTERS:
            return None
        text = base64.b64encode(zlib.compress(dataset.raw, level=3)).decode()
        return text if len(text) <= MAX_STORAGE_CHARACTERS else None

    return dataset.cache.get_or_compute("packed", "", None, encode)


def restore_datasets(record: Any) -> dict[str, UserDataset]:
    """Return the datasets in `record` by slot, or none if it is malformed or of another version."""
    try:
        if record["version"] != VERSION:
            return {}
        return {
            slot: _deserialize_dataset(metadata, record["files"])
            for slot, metadata in record["tables"].items()
        }
    except AttributeError, LookupError, TypeError, ValueError, zlib.error:
        return {}


def _deserialize_dataset(metadata: dict[str, Any], files: dict[str, str]) -> UserDataset:
    """Rebuild a dataset from its `metadata` and from `files`, the encoded contents by dataset id."""
    dataset = UserDataset(
        str(metadata["name"]), source_key=EDITED if metadata["bundled"] else UPLOADED, id=str(metadata["id"])
    )
    if dataset.source_key == UPLOADED:
        packed_file = base64.b64decode(files[dataset.id])
        dataset.raw = zlib.decompressobj().decompress(packed_file, MAX_MEGABYTES * 2**20)
    elif dataset.name not in SOURCES:
        raise LookupError(dataset.name)
    for sheet, edits in metadata["edits"]:
        dataset.edits[int(sheet)] = tuple(
            (int(line), int(position), str(text)) for line, position, text in edits
        )
    for sheet, position, name, unit in metadata.get("labels", ()):
        dataset.labels.setdefault(int(sheet), {})[int(position)] = ColumnLabel(str(name), str(unit))
    dataset.history = [int(checksum) for checksum in metadata.get("history", ())]
    for query in metadata["settings"]:
        dataset.record_settings(from_query(query))
    return dataset
