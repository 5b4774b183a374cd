"""Encoding of plot coordinates as 16-bit fractions of an axis: 0 at its low end and 1 at its high end."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from gd_core.arrays import Array

UNITS_PER_AXIS = 4000  # finer than a pixel; int16 then covers eight axis lengths in each direction
MAX_AXIS_LENGTHS = 7
NAN_SENTINEL = -32768


def encode_fractions(fractions: Array) -> dict[str, Any]:
    """Return `fractions` as a base64 int16 array, clipped to MAX_AXIS_LENGTHS beyond each end."""
    scaled = np.where(
        np.isnan(fractions),
        NAN_SENTINEL,
        np.clip(fractions, -MAX_AXIS_LENGTHS, MAX_AXIS_LENGTHS + 1) * UNITS_PER_AXIS,
    )
    encoded = {
        "dtype": "fraction",
        "bdata": base64.b64encode(scaled.round().astype("<i2").tobytes()).decode(),
    }
    return encoded | ({"shape": ",".join(map(str, fractions.shape))} if fractions.ndim > 1 else {})


def encode_on_axis(values: Array, span: Sequence[float]) -> dict[str, Any]:
    """Encode `values` as fractions of the axis whose limits are `span`."""
    return encode_fractions((values - span[0]) / (span[1] - span[0]))


def clamp_points(points: Array) -> Array:
    """Scale distant `points`, (2, …), toward the plot's centre until they are encodable.

    Unlike clipping each coordinate, this preserves their direction.
    """
    distance = np.abs(points - 0.5).max(axis=0)
    return 0.5 + (points - 0.5) / np.maximum(distance / MAX_AXIS_LENGTHS, 1)
