"""Find rows that equal the sum or mean of an adjacent block of rows, and estimate the chance of a coincidence.

All arrays of values have the shape (columns, rows). NaN marks a cell with no value.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gd_app.tables.patterns import Floats, Mask

type Indices = NDArray[np.intp]

SIGNIFICANCE_LEVEL = 0.004  # the highest accepted chance of a coincidence, per table
LENGTH_PENALTY = 4  # about the sum of 1 / length over the block lengths that are tried
CHUNK_ROWS = 500
MAX_BLOCK_ROWS = 100  # a longer block must end at an anchor row or at an end of the table
NEIGHBOR_ANCHOR_COUNT = 10
MAX_DECIMALS = 9
MAX_OMITTED_FRACTION = 0.1  # the share of a grand total that rows without values may account for


class AggregateSearch:
    """Compare rows with blocks. A block runs from its row, exclusive, to a boundary above or below it."""

    def __init__(self, values: Floats) -> None:
        """Store the table's numeric `values`, with shape (columns, rows)."""
        self.values, self.row_count = values, values.shape[1]

    def match_anchors(self, anchors: Indices) -> pd.DataFrame:
        """Find which of the sorted rows `anchors`, suspected totals, equal the sum or mean of an adjacent block.

        A block ends at a nearby anchor or at an end of the table. The result has a record for each match.
        """
        offsets = np.arange(-NEIGHBOR_ANCHOR_COUNT, NEIGHBOR_ANCHOR_COUNT + 1)
        neighbors = anchors[np.clip(np.arange(len(anchors))[:, None] + offsets, 0, len(anchors) - 1)]
        table_ends = np.broadcast_to([0, self.row_count], (len(anchors), 2))
        return self._match_blocks(
            anchors, np.hstack([neighbors, neighbors + 1, table_ends]), is_partial_allowed=True
        )

    def find_significant(self, anchor_matches: pd.DataFrame) -> pd.DataFrame:
        """Return a record for each row that equals the sum or mean of a block of rows, beyond chance.

        The candidates are `anchor_matches`, for suspected totals, and every row with the short blocks beside it. Short
        blocks are searched one chunk of rows at a time, until a chunk has no significant match.
        """
        offsets = np.r_[-MAX_BLOCK_ROWS:0, 2 : MAX_BLOCK_ROWS + 2]
        significant = [self._select_significant(anchor_matches)]
        for start in range(0, self.row_count, CHUNK_ROWS):
            rows = np.arange(max(start - MAX_BLOCK_ROWS, 0), min(start + CHUNK_ROWS, self.row_count))
            boundaries = rows[:, None] + offsets[abs(offsets) <= self.row_count]
            significant.append(
                self._select_significant(self._match_blocks(rows, boundaries, is_partial_allowed=False))
            )
            if significant[-1].empty:
                break
        return pd.concat(significant)

    def find_grand_totals(self, has_omitted_rows: bool) -> list[int]:
        """Return the rows, at any index, that equal the sum of all other rows in some column, beyond chance.

        The other columns may hold a ratio or a weighted mean. If `has_omitted_rows`, a row also matches if it
        slightly exceeds the sum in every column.
        """
        sums = self.values.sum(axis=1)
        if not np.isfinite(sums).all():
            sums, has_omitted_rows = self.values.sum(axis=1, where=np.isfinite(self.values)), True
        rows = []
        for column, total in zip(self.values, sums, strict=True):
            extreme = (np.fmin if total < 0 else np.fmax).reduce(column)
            if not 0.49 < extreme / total < 0.55:
                continue
            row = int((column == extreme).argmax())
            value = self.values[:, [row]]
            remainder = sums[:, None] - value
            error, excess = abs(value - remainder), 1 - remainder / value
            is_match = error <= _compute_sum_tolerance(
                value, self.row_count - 1, _compute_decimal_units(value) / 2
            )
            if has_omitted_rows and (is_match | ((excess > 0) & (excess < MAX_OMITTED_FRACTION))).all():
                is_match[:] = True
            is_match &= value != 2 * self.values[:, [row - 1 if row else 1]]  # as in a doubling series
            is_match &= np.isfinite(self.values).sum(axis=1, keepdims=True) > 3
            chance = self._estimate_chances(value, remainder / (self.row_count - 1), error).prod(
                where=is_match
            )
            comparison_count = LENGTH_PENALTY if row in (0, self.row_count - 1) else self.row_count
            if chance * comparison_count < SIGNIFICANCE_LEVEL:
                rows.append(row)
        return rows

    def _match_blocks(self, rows: Indices, boundaries: Indices, is_partial_allowed: bool) -> pd.DataFrame:
        """Test whether each of `rows` is the sum or mean of the adjacent rows up to each of its `boundaries`.

        Returns one record for each block that matches in every column (`is_complete`) or, if
        `is_partial_allowed`, sums to the row in one. `chance` is the probability that an ordinary row would
        match as closely.
        """
        row_values, boundaries = self.values[:, rows], boundaries.clip(0, self.row_count)
        half_units = _compute_decimal_units(row_values) / 2
        is_tried = (boundaries != rows[:, None]) & (boundaries != rows[:, None] + 1)
        if not is_partial_allowed:
            is_tried &= self._find_candidate_blocks(rows, boundaries, half_units[-1])
        owner = np.nonzero(is_tried)[0]
        row, boundary = rows[owner], boundaries[is_tried]
        is_below = boundary > row
        start, stop = np.where(is_below, row + 1, boundary), np.where(is_below, boundary, row)
        sums, counts = self._sum_blocks(start, stop)
        value, half_unit = row_values.take(owner, axis=1), half_units.take(owner, axis=1)

        means, noise = sums / counts, 1e-9 * abs(value)
        sum_error, mean_error = abs(sums - value), abs(means - value)
        is_sum = (counts > 0) & (sum_error <= _compute_sum_tolerance(value, counts, half_unit))
        is_match = is_sum | (mean_error <= half_unit + noise)
        is_complete = (is_match | np.isnan(value)).all(axis=0) & is_match.any(axis=0)
        hits = np.flatnonzero(is_complete | (is_sum.any(axis=0) & is_partial_allowed))

        chance = np.ones(len(hits))
        if len(hits):
            error = np.where(is_sum[:, hits], sum_error[:, hits], mean_error[:, hits])
            chances = self._estimate_chances(value[:, hits], means[:, hits], error)
            offsets = np.where(is_below, 1, -1)
            adjacent_rows = row[hits] + offsets[hits]
            adjacent = self.values[:, adjacent_rows]
            is_evidence = (is_sum[:, hits] | (is_match[:, hits] & is_complete[hits])) & (counts[:, hits] > 1)
            # Real data repeats values and doubles rows, so neither is evidence.
            is_evidence &= (adjacent != value[:, hits]) & (2 * adjacent != value[:, hits]).any(axis=0)
            chance = chances.prod(axis=0, where=is_evidence)
        records = {"row": row, "start": start, "stop": stop, "is_below": is_below, "is_complete": is_complete}
        records |= {"has_mean": (is_match & ~is_sum).any(axis=0), "has_sum": is_sum.any(axis=0)}
        return pd.DataFrame({key: array[hits] for key, array in records.items()} | {"chance": chance})

    def _find_candidate_blocks(self, rows: Indices, boundaries: Indices, half_units: Floats) -> Mask:
        """Return which blocks, from each of `rows` to its `boundaries`, may sum or average to that row.

        Only the last column is tested, to within `half_units` per term. That is cheap, and excludes nearly all blocks.
        """
        first = boundaries.min()
        column = self.values[-1, first : max(boundaries.max(), rows[-1] + 1)]
        is_finite, value = np.isfinite(column), column[rows - first, None]
        ends, origins = boundaries - first, (rows - first)[:, None] + (boundaries > rows[:, None])
        # Both are negative for a block above the row.
        sums, counts = (
            (prefix := np.append(0, terms.cumsum()))[ends] - prefix[origins]
            for terms in (np.where(is_finite, column, 0), is_finite)
        )
        tolerance = abs(counts) * (half_units[:, None] + 1e-9 * abs(value))
        return np.minimum(abs(sums - np.sign(counts) * value), abs(sums - counts * value)) <= tolerance

    def _sum_blocks(self, start: Indices, stop: Indices) -> tuple[Floats, Floats]:
        """Return the sum and the count of the finite values in each block `start:stop`."""
        edges, edge_indices = np.unique(np.append(start, stop), return_inverse=True)
        prefix = np.zeros((2, len(self.values), len(edges)))
        if len(edges):
            values, offsets = self.values[:, edges[0] : edges[-1]], edges[:-1] - edges[0]
            if (is_finite := np.isfinite(values)).all():
                prefix[0, :, 1:], prefix[1, :, 1:] = np.add.reduceat(values, offsets, axis=1), np.diff(edges)
            else:
                prefix[:, :, 1:] = np.add.reduceat(
                    [np.where(is_finite, values, 0), is_finite], offsets, axis=2
                )
        at_start, at_stop = np.split(prefix.cumsum(axis=2).take(edge_indices, axis=2), 2, axis=2)
        sums, counts = at_stop - at_start
        return sums, counts

    @cached_property
    def _sample(self) -> Floats:
        """The first rows that have a value in every column, from which the chance of a coincidence is estimated."""
        head = self.values[:, : 2 * CHUNK_ROWS]
        return head[:, np.isfinite(head).all(axis=0)]

    def _estimate_chances(self, value: Floats, block_mean: Floats, error: Floats) -> Floats:
        """Return, for each column, the probability that an ordinary row comes within `error` of `value`.

        An ordinary row is modeled as Cauchy-distributed around `block_mean`, with the median difference between
        consecutive rows as its scale. Each column is conditioned on the earlier ones by a median slope, so that
        proportional columns count once. The probability is at least the frequency of the value in its column.
        """
        chances = np.ones_like(value)
        if self._sample.shape[1] < 2:
            return chances
        steps, deviations = np.diff(self._sample), np.nan_to_num(value - block_mean)
        for index, column in enumerate(np.sort(self._sample)):
            resolution = _compute_resolution(column)
            scale = max(float(np.median(abs(steps[index]))), resolution / np.pi)
            width = np.maximum(resolution, 2 * error[index])
            density = 1 / (np.pi * scale * (1 + (deviations[index] / scale) ** 2))
            repeats = column.searchsorted(value[index], "right") - column.searchsorted(value[index]) - 1
            chances[index] = np.fmax(width * density, repeats / len(column))
            if (is_step := abs(steps[index]) > resolution / 2).any():
                slopes = np.median(steps[index + 1 :, is_step] / steps[index, is_step], axis=1, keepdims=True)
                steps[index + 1 :] -= slopes * steps[index]
                deviations[index + 1 :] -= slopes * deviations[index]
        return np.fmin(chances, 1)

    def _select_significant(self, matches: pd.DataFrame) -> pd.DataFrame:
        """Return those of `matches`, rows that equal a block's sum or mean, that are unlikely to be coincidences.

        A match qualifies alone (`is_decisive`), or as one of several consecutive groups that each have such a row.
        """
        matches = matches[matches.is_complete]
        if matches.empty:
            return matches.assign(is_decisive=False)
        length, chance = (matches.stop - matches.start).to_numpy(), matches.chance.to_numpy()
        # These factors correct for the number of comparisons. Only two blocks span the whole table.
        corrected_chance = chance * length * LENGTH_PENALTY
        evidence = -np.log(corrected_chance.clip(1e-300))
        threshold = np.log(self.row_count / SIGNIFICANCE_LEVEL / LENGTH_PENALTY)
        is_decisive = (evidence > threshold) | (
            (length == self.row_count - 1) & (chance < SIGNIFICANCE_LEVEL)
        )
        evidence[(length == 1) & matches.has_sum] = (
            0  # a group of one row neither breaks nor supports a chain
        )
        chain_evidence, is_below = np.zeros(len(matches)), matches.is_below.to_numpy()
        first, end = matches.start.to_numpy() - is_below, matches.stop.to_numpy() + ~is_below
        for side in (is_below, ~is_below):
            links = np.flatnonzero(side & (evidence >= 0))
            starts, ends, gains = first[links], end[links], evidence[links]
            totals = _accumulate_chains(starts, ends, gains) + _accumulate_chains(-ends, -starts, gains)
            chain_evidence[links] = totals - gains
        # A single group with a mean, amid rows that belong to no group, is an improbable layout.
        is_isolated = (first > 1) & (end < self.row_count - 1) & (chain_evidence < evidence + 1e-9)
        is_improbable = is_isolated & ~matches.has_sum.to_numpy() & (evidence < 2 * threshold)
        is_significant = (is_decisive | (chain_evidence > threshold)) & ~is_improbable
        matches, chain_evidence = (
            matches.assign(is_decisive=is_decisive)[is_significant],
            chain_evidence[is_significant],
        )
        # A coincidence can attach to a true chain. Its row then lies in a block of a stronger chain.
        rows, starts, stops = matches[["row", "start", "stop"]].to_numpy().T
        is_outranked = [
            ((starts <= row) & (row < stops) & (chain_evidence > strength + 1e-9)).any()
            for row, strength in zip(rows, chain_evidence, strict=True)
        ]
        return matches[matches.is_decisive | ~np.array(is_outranked, bool)]


def _compute_sum_tolerance(value: Floats, term_count: Floats | int, half_unit: Floats) -> Floats:
    """Return the largest difference between `value` and a sum of `term_count` terms that rounding explains."""
    return np.minimum(term_count * half_unit, 0.01 * abs(value)) + 1e-9 * abs(value)


def _accumulate_chains(starts: Indices, ends: Indices, gains: Floats) -> Floats:
    """Return, for each interval, the highest total gain of a chain of abutting intervals that ends with it."""
    totals, best_by_end = gains.copy(), dict[int, float]()
    for index in np.argsort(starts).tolist():
        totals[index] += best_by_end.get(starts[index], 0.0)
        best_by_end[ends[index]] = max(best_by_end.get(ends[index], 0.0), totals[index])
    return totals


def _compute_decimal_units(values: Floats) -> Floats:
    """Return the unit of each value's last decimal digit: 0.01 for 7.81, and 1 for 500."""
    units = abs(values) * 10.0**-MAX_DECIMALS
    for decimals in range(MAX_DECIMALS - 1, -1, -1):
        units[values.round(decimals) == values] = 10.0**-decimals
    return units


def _compute_resolution(column: Floats) -> float:
    """Return the greatest common divisor of the values: 50 for 100, 150 and 300."""
    unit = float(_compute_decimal_units(column).min())
    multiples = (column / unit).round()
    return unit * max(int(np.gcd.reduce(multiples[abs(multiples) < 2**53].astype(np.int64))), 1)
