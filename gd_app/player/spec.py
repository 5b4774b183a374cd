"""The specification that the JavaScript player reads: static figures, animation frames and controls."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np

from gd_app.figures import style
from gd_app.figures.timeline import Timeline
from gd_app.player.captions import LegendItem
from gd_app.player.frames import AnimationFrames
from gd_core.lowlevel import Progress


@dataclass(eq=False)
class PreviewSweep:
    """Frames that the browser selects among during a drag or a hover.

    They are computed on first request, after the player is displayed, and compressed once for all requests.
    """

    compute: Callable[[Progress | None], Any]
    # Identifies this sweep in the browser's cache.
    cache_key: str = field(default_factory=lambda: uuid4().hex)
    _gzip: bytes = b""

    @property
    def is_ready(self) -> bool:
        """Whether the frames have been computed, so that `to_json` returns at once."""
        return bool(self._gzip)

    def to_gzip(self, progress: Progress | None = None) -> bytes:
        """Return the sweep as gzip-compressed JSON, computing it on the first call."""
        if not self._gzip:
            self._gzip = gzip.compress(style.to_json(self.compute(progress)).encode(), compresslevel=1)
        return self._gzip

    def to_json(self) -> str:
        """Return the sweep as JSON, computing it on the first call."""
        return gzip.decompress(self.to_gzip()).decode()


@dataclass(frozen=True)
class Slider:
    """A slider over discrete values. JavaScript reads the fields by name."""

    label: str
    values: Sequence[float]  # in increasing order
    texts: Sequence[str]
    value: float  # the current value, which need not be in `values`
    text: str
    sweep: str  # the name of the preview sweep that has a point for each value
    limit: tuple[float, str] | None = None  # a value to mark, and its label

    def interpolate_index(self, value: float) -> float:
        """Return the fractional index of `value` in `values`, clamped to the ends."""
        return float(np.interp(value, self.values, range(len(self.values))))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields for JavaScript, with the current index and the limit's position as a fraction."""
        limit = self.limit and {
            "position": self.interpolate_index(self.limit[0]) / (len(self.values) - 1),
            "text": self.limit[1],
        }
        return vars(self) | {"index": round(self.interpolate_index(self.value)), "limit": limit}


@dataclass(frozen=True)
class PlayerSpec:
    """The figures, frames and controls of one player."""

    alt: str
    figures: dict[str, style.Figure]  # frames are drawn on the figures named scene, map, fit and loss
    arrangement: str = "row"  # a class in player.css
    frames: AnimationFrames | None = None
    timeline: Timeline | None = None  # if set, the playback controls are shown
    autoplay: bool = False
    sliders: Sequence[Slider] = ()
    # The sweep named "starts" follows the pointer.
    previews: dict[str, PreviewSweep] = field(default_factory=dict)
    legend: Sequence[LegendItem] = ()  # for exported images and pages, which lack the app's captions

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable data that the JavaScript player reads."""
        return {
            "alt": self.alt,
            "figures": {name: style.to_json(figure) for name, figure in self.figures.items()},
            "arrangement": self.arrangement,
            "animation": self.frames and style.to_json(self.frames),
            "playback": self.timeline and self._build_playback_state(self.timeline),
            "sliders": [slider.to_dict() for slider in self.sliders],
            "previewKeys": {name: preview.cache_key for name, preview in self.previews.items()},
            "legend": self.legend,
            "config": style.PLOTLY_CONFIG,
            "darkColours": style.DARK_THEME_COLOURS,
        }

    def _build_playback_state(self, timeline: Timeline) -> dict[str, Any]:
        """Return the playback state.

        Its "runsHash" key is a hash of the runs, and playback restarts only when that changes.
        """
        runs = tuple(
            (series.last_step, *series.run.losses[:2].tolist(), series.run.loss)
            for series in timeline.run_series
        )
        return {
            "runsHash": str(hash(runs)),
            "lastStep": timeline.last_step,
            "step": timeline.current_step,
            "autoplay": self.autoplay,
        }
