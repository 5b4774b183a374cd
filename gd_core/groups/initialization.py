"""Initial values for many groups, from candidates that the groups with similar inputs have in common.

The candidates' curves are evaluated once, at a few nodes of x. A group's least-squares fit to each curve then
depends only on its sums at those nodes, so matrix products score every candidate for every group.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.formula.model import FormulaModel
from gd_core.groups.objective import GroupObjective
from gd_core.numerics.sampling import sample_rows
from gd_core.solver.initialization.initial_values import sample_initial_values

MIN_NODE_COUNT, MAX_NODE_COUNT = 24, 256  # between these, there are two for each row of the largest group
PILOT_CANDIDATE_COUNT = 320  # extra candidates, of which a large cluster keeps those that suit some group
LEVEL_ROW_COUNT = 2000  # rows from which the cells of the nodes are chosen
SCALE_ROW_COUNT = 16  # rows that set the scale of the candidates
RANGE_RATIO = 4  # the input ranges of the groups in a cluster are within this factor of each other
MAX_CHUNK_SIZE = 10_000  # scores computed at once; more would not fit in the CPU cache
RIDGE = 1e-10  # relative; keeps the scores finite when two terms coincide


class Starts(NamedTuple):
    """Initial values for each group, and the magnitudes of the candidates that they were chosen from."""

    theta: Array  # (parameters, groups, starts); the linear parameters are 0
    magnitudes: Array  # (parameters, groups): the median absolute value


def select_starts(
    objective: GroupObjective, start_count: int, candidate_count: int, rng: np.random.Generator
) -> Starts:
    """Return `start_count` starts for each group, each the best of its own `candidate_count` random candidates."""
    model = objective.unbounded_model
    shape = (len(model.names), len(objective.sizes))
    starts = Starts(np.zeros((*shape, start_count)), np.zeros(shape))
    if len(model.linear_indices) == len(model.names):
        return starts
    for groups in _cluster_groups(objective):
        cluster = objective.select_groups(groups)
        rows = _sample_scale_rows(cluster, rng)
        count = start_count * candidate_count
        has_pilot = start_count == 1 and len(groups) > 2 * candidate_count
        candidates = sample_initial_values(
            model, cluster.x[rows], cluster.y[rows], count + has_pilot * PILOT_CANDIDATE_COUNT, rng
        )
        magnitudes = np.sort(np.abs(candidates), axis=1)[:, [candidates.shape[1] // 2]]
        candidates = objective.model.bounds.project(candidates)
        candidates[model.linear_indices] = magnitudes[model.linear_indices] = 0
        if has_pilot:  # keep the winners in a sample of the groups, and some other candidates for the rest
            pilot = cluster.select_groups(rng.choice(len(groups), count, replace=False))
            winners = np.unique(_find_best_candidates(pilot, model, candidates, 1))
            candidates = candidates[:, np.union1d(winners, np.arange(count // 2))]
        best = _find_best_candidates(cluster, model, candidates, start_count)
        starts.theta[:, groups], starts.magnitudes[:, groups] = candidates[:, best], magnitudes
    return starts


def _sample_scale_rows(objective: GroupObjective, rng: np.random.Generator) -> Indices:
    """Return the indices of up to `SCALE_ROW_COUNT` rows at evenly spaced quantiles of the first input.

    A peak's candidates are centered near these rows, and a simple random sample would leave gaps.
    """
    rows = rng.choice(len(objective.y), min(SCALE_ROW_COUNT**2, len(objective.y)), replace=False)
    order = objective.x[rows, min(objective.model.inputs.values())].argsort()
    return rows[order[np.linspace(0, len(rows) - 1, min(SCALE_ROW_COUNT, len(rows)), dtype=np.intp)]]


def _cluster_groups(objective: GroupObjective) -> list[Indices]:
    """Partition the groups into clusters whose inputs have a similar range and location."""
    x = objective.x[:, list(objective.model.inputs.values())]
    low, high = (function.reduceat(x, objective.offsets) for function in (np.minimum, np.maximum))
    spans = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1))
    # Cells are centered on the first group, so that groups which resemble it are not split by a boundary.
    levels = np.rint(np.log(spans / spans[0]) / np.log(RANGE_RATIO))
    keys = np.hstack([levels, np.rint((low - low[0]) / (spans[0] * RANGE_RATIO**levels))])
    order = np.lexsort(keys.T)
    return np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1)


def _assign_nodes(x: Array, node_count: int) -> tuple[Array, Indices]:
    """Return at most about `node_count` nodes for the rows `x`, and the index of the node that stands for each row.

    The nodes are the distinct rows if there are few, and otherwise the means of equally full cells.
    """
    codes = np.zeros(len(x), dtype=np.intp)
    columns = x.T[: node_count.bit_length() - 1]  # each needs at least two levels
    max_level_count = round(node_count ** (1 / len(columns)))
    for column in columns:
        values = np.unique(column[sample_rows(len(column), LEVEL_ROW_COUNT)])
        edges = values[:: -(-len(values) // max_level_count)]
        codes = codes * len(edges) + np.searchsorted(edges[1:], column, side="right")
    counts = np.bincount(codes)
    sums = np.column_stack([np.bincount(codes, column) for column in x.T])
    return sums[counts > 0] / counts[counts > 0, None], (np.cumsum(counts > 0) - 1)[codes]


def _find_best_candidates(
    objective: GroupObjective, model: FormulaModel, candidates: Array, subset_count: int
) -> Indices:
    """Split `candidates` into subsets, and return the index of each group's best in each: (groups, subsets)."""
    columns, group_count = list(model.inputs.values()), len(objective.sizes)
    node_count = int(np.clip(2 * objective.sizes.max(), MIN_NODE_COUNT, MAX_NODE_COUNT))
    node_inputs, node_indices = _assign_nodes(objective.x[:, columns], node_count)
    nodes = np.zeros((len(node_inputs), objective.x.shape[1]))
    nodes[:, columns] = node_inputs
    cells = np.repeat(np.arange(group_count) * len(nodes), objective.sizes) + node_indices
    weights, targets = (
        np.bincount(cells, values, group_count * len(nodes)).reshape(group_count, -1)
        for values in (objective.weights, objective.weights * objective.y)
    )

    offsets, jacobian = model.derivative(nodes, candidates, model.linear_indices)
    jacobian = jacobian.transpose(1, 2, 0).copy()  # (terms, nodes, candidates)
    terms = jacobian / (np.abs(jacobian).max(axis=1, keepdims=True, initial=0) + 1e-300)
    terms[np.abs(terms) < 1e-100] = 0  # their products would be subnormal, which makes matrix products slow
    is_undefined = ~np.isfinite(offsets**2)
    curves = _CandidateCurves(list(terms), np.where(is_undefined, 0, offsets))
    chunk_size, best = max(MAX_CHUNK_SIZE // candidates.shape[1], 1), []
    for start in range(0, group_count, chunk_size):
        chunk_weights = weights[start : start + chunk_size]
        if (chunk_weights == chunk_weights[0]).all():  # the same inputs, so the Gram matrices are equal
            chunk_weights = chunk_weights[:1]
        scores = curves.compute_scores(chunk_weights, targets[start : start + chunk_size])
        if is_undefined.any():
            scores = np.where(chunk_weights @ is_undefined > 0, np.inf, scores)
        best.append(np.fmin(scores, np.inf).reshape(len(scores), subset_count, -1).argmin(axis=2))
    return np.concatenate(best) + np.arange(subset_count) * (candidates.shape[1] // subset_count)


@dataclass(frozen=True, eq=False)
class _CandidateCurves:
    """The parts of each candidate's prediction, as arrays of shape (nodes, candidates)."""

    terms: list[Array]  # what each linear parameter multiplies
    offset: Array  # the rest of the prediction

    @cached_property
    def products(self) -> list[list[Array]]:
        """The product of each term with each earlier term, and with itself times 1 + `RIDGE`."""
        return [
            [*(term * other for other in self.terms[:i]), (1 + RIDGE) * term * term + 1e-200]
            for i, term in enumerate(self.terms)
        ]

    def compute_scores(self, weights: Array, targets: Array) -> Array:
        """Return the least sum of squares, up to a constant for each group, as (groups, candidates).

        `weights` and `targets`, (groups, nodes), are the sums of the weights and of the weighted y.
        """
        terms, offset = self.terms, self.offset
        gram = [[weights @ product for product in row] for row in self.products]
        moments: list[Array] = [targets @ term for term in terms]
        scores = np.zeros((len(targets), offset.shape[1]))
        if offset.any():
            moments = [
                moment - weights @ (term * offset) for moment, term in zip(moments, terms, strict=True)
            ]
            scores = weights @ offset**2 - 2 * targets @ offset
        for k in range(len(terms)):  # Gaussian elimination
            scores -= moments[k] * moments[k] / gram[k][k]
            for i in range(k + 1, len(terms)):
                factor = gram[i][k] / gram[k][k]
                moments[i] -= factor * moments[k]
                for j in range(k + 1, i + 1):
                    gram[i][j] -= factor * gram[j][k]
        return scores
