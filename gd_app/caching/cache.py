"""A per-session cache of results, backed by a weak cache that sessions share."""

import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from gd_app.caching.scheduler import SCHEDULER
from gd_core.lowlevel import Progress

type Compute[T] = Callable[[Progress | None], T]


@dataclass(eq=False)
class CacheEntry:
    """A value that is computed at most once, and the key that identifies it."""

    key: Hashable
    is_computed: bool = False
    value: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)  # held during the computation


# Entries by key. An entry lives only while a session cache holds it, so this retains no memory itself.
SharedCache = WeakValueDictionary[Hashable, CacheEntry]


@dataclass(frozen=True, eq=False)
class SessionCache:
    """A cache with one entry per slot, so that its size is bounded.

    `progress_context` takes a progress bar's label and returns a context manager that yields a progress
    callback.
    """

    entries: dict[Hashable, CacheEntry] = field(default_factory=dict)
    progress_context: Callable[[str], AbstractContextManager[Progress | None]] = lambda doing: nullcontext()
    shared_cache: SharedCache = field(default_factory=SharedCache)

    def get_or_compute[T](self, slot: Hashable, label: str, key: Hashable, compute: Compute[T]) -> T:
        """Return the value cached under the name `slot`, or call `compute` if it was cached for another `key`.

        `label` names the progress bar.
        """
        if not self.has_entry(slot, key):
            self.evict_slot(slot)
            self.entries[slot] = CacheEntry(key)
        return self._resolve_entry(self.entries[slot], label, compute)

    def get_or_compute_shared[T](self, slot: Hashable, label: str, key: Hashable, compute: Compute[T]) -> T:
        """Return the value cached under `slot` for `key`, calling `compute` at most once for all sessions.

        `key` alone must determine the value. `label` names the progress bar.
        """
        if not self.has_entry(slot, key):
            entry = self.shared_cache.setdefault(key, CacheEntry(key))
            self.evict_slot(slot)
            self.entries[slot] = entry
        return self._resolve_entry(self.entries[slot], label, compute)

    def has_entry(self, slot: Hashable, key: Hashable) -> bool:
        """Return whether `slot` holds an entry for `key`."""
        return slot in self.entries and self.entries[slot].key == key

    def evict_slot(self, slot: Hashable) -> None:
        """Remove the entry in `slot`, and the entries whose keys would keep its value in memory."""
        evicted = self.entries.pop(slot, None)
        if (
            evicted is None
            or not evicted.is_computed
            or any(entry.value is evicted.value for entry in self.entries.values())
        ):
            return
        for other_slot, entry in list(self.entries.items()):
            if isinstance(entry.key, tuple) and any(part is evicted.value for part in entry.key):
                self.evict_slot(other_slot)

    def _resolve_entry[T](self, entry: CacheEntry, label: str, compute: Compute[T]) -> T:
        """Return the value of `entry`, computing it under its lock if no thread has yet."""
        if not entry.is_computed:
            with self.progress_context(label) as progress, SCHEDULER.acquire_lock(entry.lock):
                if not entry.is_computed:
                    entry.value, entry.is_computed = compute(progress), True
        return entry.value
