"""The least-squares periodogram of Lomb and Scargle, evaluated by Fourier transforms on a grid.

A sinusoid with many cycles has a minimum too narrow for random initial values to find.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array, Indices

MAX_CELL_COUNT = 2**22  # of the padded grid: about a second of Fourier transforms
OVERSAMPLING = 4  # frequencies evaluated within the width of one peak
# Unevenly spaced rows have no Nyquist limit. Their grid resolves up to 64 times the mean sampling rate…
CELLS_PER_ROW = 128
MAX_UNEVEN_CELL_COUNT = 2**17  # …unless that takes more cells than this, before padding
LATTICE_TOLERANCE = 0.02  # of the lattice spacing


class Peaks(NamedTuple):
    """Local maxima of a periodogram, the highest first. Each is the sinusoid sin(t @ frequency + phase)."""

    frequencies: Array  # (peaks, columns), in radians per unit of t
    phases: Array
    explained_variance: Array  # as a fraction of the signal's variance


class Periodogram:
    """The periodogram of signals sampled at `t`, (rows, columns). What depends on `t` alone is computed once."""

    def __init__(self, t: Array) -> None:
        """Assign the sample positions `t`, (rows, columns), to a regular grid, and precompute its FFT terms."""
        self._origin, column_count = t.min(axis=0), t.shape[1]
        self._spacing = np.array([_choose_grid_spacing(column, column_count) for column in t.T])
        indices = np.rint((t - self._origin) / self._spacing).astype(np.intp).T
        exponents = np.ceil(np.log2(OVERSAMPLING * np.maximum(indices.max(axis=1), 1)))
        self._shape = tuple(2 ** exponents.astype(int))
        self._cells = np.ravel_multi_index(tuple(indices), self._shape)

        # Coefficients of the normal equations for signal ≈ mean + a·e^(iωt) + its conjugate.
        window = self._transform_cells(self._cells)
        doubled_cells = np.ravel_multi_index(tuple(2 * indices), self._shape, mode="wrap")
        cross_term = self._transform_cells(doubled_cells) - window**2
        diagonal = 1 - np.abs(window) ** 2
        determinant = diagonal**2 - np.abs(cross_term) ** 2 + 1e-9  # singular at 0 and at the Nyquist limit
        self._diagonal, self._cross_term = diagonal / determinant, cross_term / determinant

    def find_peaks(self, signal: Array, count: int) -> Peaks:
        """Return the `count` highest peaks of the periodogram of `signal`, (rows,)."""
        spectrum = self._transform_cells(self._cells, signal - signal.mean())
        amplitude = self._diagonal * spectrum - self._cross_term * spectrum.conj()
        power = 2 * (amplitude * spectrum.conj()).real

        is_peak = np.ones(power.shape, dtype=bool)
        for axis in range(power.ndim - 1):
            is_peak &= (power >= np.roll(power, 1, axis)) & (power >= np.roll(power, -1, axis))
        # The last axis has no negative frequencies, so it does not wrap around.
        is_rising = power[..., 1:] > power[..., :-1]
        is_peak[..., 1:] &= is_rising
        is_peak[..., :-1] &= ~is_rising
        peaks = np.flatnonzero(is_peak)
        if len(peaks) > count:  # sorting a million peaks would take as long as the transform
            peaks = peaks[np.sort(np.argpartition(-power.flat[peaks], count)[:count])]
        highest = np.unravel_index(peaks[np.argsort(-power.flat[peaks])[:count]], power.shape)

        cycles_per_cell = np.column_stack(highest) / self._shape
        frequencies = 2 * np.pi * (cycles_per_cell - (cycles_per_cell > 0.5)) / self._spacing
        phases = np.angle(amplitude[highest]) + np.pi / 2 - frequencies @ self._origin
        return Peaks(frequencies, phases, power[highest] / (signal.var() or 1))

    def _transform_cells(self, cells: Indices, weights: Array | None = None) -> NDArray[np.complex128]:
        """Return the Fourier transform of `weights`, summed in the grid `cells` and divided by the row count."""
        grid = np.bincount(cells, weights, np.prod(self._shape)).reshape(self._shape)
        return np.fft.rfftn(grid) / len(cells)


def _choose_grid_spacing(column: Array, column_count: int) -> float:
    """Return the spacing of the lattice on which `column` lies or, if there is none, a fine spacing."""
    gaps, span = np.diff(np.unique(column)), float(np.ptp(column))
    max_cells = max(
        int((MAX_CELL_COUNT if column_count == 1 else MAX_CELL_COUNT // 16) ** (1 / column_count)), 4
    )
    min_spacing = OVERSAMPLING * span / max_cells
    typical_gap = float(np.quantile(gaps, 0.25, method="lower"))
    fine_cells = min(CELLS_PER_ROW * len(gaps) ** (1 / column_count), MAX_UNEVEN_CELL_COUNT)
    # Rows in dense clusters need a finer grid than their number suggests.
    fine_spacing = max(
        min(span / fine_cells, typical_gap / 2), span / (CELLS_PER_ROW * len(gaps)), min_spacing
    )

    for divisor in range(1, int(min(typical_gap / fine_spacing, CELLS_PER_ROW)) + 1):
        multiples = gaps * (divisor / typical_gap)
        if np.abs(multiples - np.rint(multiples)).max() <= LATTICE_TOLERANCE:
            return span / float(np.rint(multiples).sum())
    return fine_spacing
