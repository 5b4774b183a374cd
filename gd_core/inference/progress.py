"""Progress reports from the computation of confidence intervals.

Profiles are cached in a fit, which several threads may share. So the callback belongs to the calling thread's
context, and is not stored in them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from gd_core.descent import Progress


@dataclass
class _ProgressState:
    """A progress callback, and the largest fraction that it has received."""

    callback: Progress
    fraction: float = 0.0


_STATE: ContextVar[_ProgressState | None] = ContextVar("profile_progress", default=None)


@contextmanager
def forward_progress(progress: Progress | None) -> Iterator[None]:
    """Forward each `report_progress` call in the `with` block to `progress`."""
    with _STATE.set(_ProgressState(progress) if progress else None):
        yield


def report_progress(fraction: float = 0.0) -> None:
    """Call the callback of the enclosing `forward_progress` block, if any, with the largest `fraction` so far."""
    if state := _STATE.get():
        state.fraction = max(state.fraction, fraction)
        state.callback(state.fraction)


@contextmanager
def track_part(index: int, part_count: int) -> Iterator[None]:
    """Scale the fractions that the `with` block reports to part `index` of `part_count` equal parts."""
    state = _STATE.get()
    with forward_progress(
        None if state is None else lambda fraction: state.callback((index + fraction) / part_count)
    ):
        report_progress()
        yield
