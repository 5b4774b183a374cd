"""The canonical form of parameter vectors that give the same predictions.

Candidate symmetries are generated without regard to the formula, and each is verified numerically.
"""

from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.formula.model import FormulaModel
from gd_core.formula.structure import compute_angle_period
from gd_core.formula.tree import (
    Call,
    Name,
    compute_degree,
    evaluate_tree,
    find_angles,
    iter_nodes,
    list_names,
    split_terms,
)
from gd_core.solver.initialization.variable_projection import ProjectedObjective, count_decades
from gd_core.tolerances import EQUIVALENCE_TOLERANCE

ORDINARY_DECADES = 3  # a magnitude within this many powers of 10 from 1 is ordinary


def canonicalize_parameters(formula: FormulaModel, x: Array, theta: Array) -> Array:
    """Return the equivalent of `theta`, (parameters, 1), that a textbook would report.

    In order of priority: redundant parameters have ordinary magnitudes, few parameters are negative, few
    differences of parameters are negative, and interchangeable terms are in ascending order.
    """
    theta = wrap_phases(formula, x, theta)
    objective = ProjectedObjective(formula, x, formula.predict(x, theta))
    if not objective.nonlinear_indices:
        return theta
    max_loss = (
        2 * objective.value(theta[objective.nonlinear_indices])[0]
        + EQUIVALENCE_TOLERANCE**2 * objective.y.var()
    )

    def select_equivalents(points: Array) -> Array:
        """Return the full parameter vectors of those nonlinear `points` that reproduce the predictions."""
        equivalents = points[:, objective.value(points) <= max_loss]
        return objective.solve_linear(equivalents).theta if equivalents.size else theta[:, :0]

    def substitute_plain_values(index: int) -> Array:
        """Return copies of the nonlinear parameters with 0, 1 or the minimum of an input at `index`."""
        points = np.repeat(theta[objective.nonlinear_indices], 2 + x.shape[1], axis=1)
        points[index] = 0, 1, *x.min(axis=0)
        return points

    # A redundant parameter can take any value, as b can in a*exp(b - k*x), where a makes up for it.
    indices = range(len(objective.nonlinear_indices))
    losses = objective.value(np.hstack([substitute_plain_values(index) for index in indices]))
    for index in compress(indices, (losses <= max_loss).reshape(len(indices), -1).any(axis=1)):
        candidates = np.hstack([select_equivalents(substitute_plain_values(index)), theta])
        theta = candidates[:, [_count_excess_decades(candidates).argmin()]]

    for _ in range(3 * len(objective.nonlinear_indices)):
        theta = wrap_phases(formula, x, theta)
        periods = _compute_phase_periods(formula, x, theta)
        points = generate_symmetries(
            objective, theta[objective.nonlinear_indices], periods[objective.nonlinear_indices]
        )
        candidates = np.hstack([theta, select_equivalents(points)])
        keys = compute_canonical_keys(objective, candidates, is_phase=periods[:, 0] > 0)
        if not (best := np.lexsort(keys)[0]):
            break
        theta = candidates[:, [best]]
    return wrap_phases(formula, x, theta)


def wrap_phases(formula: FormulaModel, x: Array, theta: Array) -> Array:
    """Return `theta` with each phase reduced to within half a period of 0, or of the nearest range in bounds."""
    if not (periods := _compute_phase_periods(formula, x, theta)).any():
        return theta
    center = formula.bounds.fit_box(periods * [-0.5, 0.5]).mean(axis=1, keepdims=True) * (periods > 0)
    wrapped = center + _reduce_modulo(theta - center, periods)
    return np.where(formula.bounds.find_violations(wrapped), theta, wrapped)


def _reduce_modulo(theta: Array, periods: Array) -> Array:
    """Return `theta` reduced to within half of `periods` from 0. An entry whose period is 0 is unchanged."""
    return theta - periods * np.rint(theta / np.where(periods > 0, periods, np.inf))


def _compute_phase_periods(formula: FormulaModel, x: Array, theta: Array) -> Array:
    """Return the period of the predictions in each parameter that only shifts a sinusoid, and 0 for the others."""
    periods = np.zeros_like(theta)
    for angle in find_angles(formula.tree):
        if compute_degree(angle, formula.names) and compute_degree(angle, formula.inputs):
            derivatives = replace(formula, tree=angle).derivative(x, theta)[1][0]
            is_shift = (np.ptp(derivatives, axis=1) == 0) & (derivatives[:, 0] != 0)
            period = compute_angle_period(formula.tree, angle) / np.abs(derivatives[is_shift, :1])
            periods[is_shift] = np.maximum(periods[is_shift], period)
    if not periods.any():
        return periods
    theta = _reduce_modulo(theta, periods)  # a very large phase has lost the digits that the test needs
    prediction = formula.predict(x, theta)
    change = np.abs(formula.predict(x, theta + np.diag(periods[:, 0])) - prediction).max(axis=0)
    return periods * (change <= 10 * EQUIVALENCE_TOLERANCE * prediction.std())[:, None]


def generate_symmetries(objective: ProjectedObjective, point: Array, periods: Array) -> Array:
    """Return variants of the nonlinear parameters `point` that may give the same curve, as columns.

    They have signs flipped, phases shifted by half of `periods`, or parameters exchanged.
    """
    indices, identity = range(len(point)), np.eye(len(point))
    pairs = [list(pair) for pair in combinations(indices, 2)]
    flips = [*([index] for index in indices), *pairs, list(indices)]
    candidates = [point * np.array([1 - 2 * identity[flip].sum(axis=0) for flip in flips]).T]
    for phase in np.flatnonzero(periods):
        axis = identity[:, [phase]]
        reflected = point * (1 - 2 * np.maximum(identity, axis))  # the phase and one frequency change sign
        candidates.append(np.hstack([point, reflected]) + axis * periods / 2)

    names = [objective.formula.names[index] for index in objective.nonlinear_indices]
    by_term = [
        [names.index(name) for name in list_names(term) if name in names]
        for _, term in split_terms(objective.formula.tree)
    ]
    exchanges = [([i], [j]) for i, j in pairs]
    exchanges += [(left, right) for left, right in combinations(by_term, 2) if len(left) == len(right) > 1]
    for left, right in exchanges:
        candidates.append(point.copy())
        candidates[-1][left + right] = point[right + left]
    return np.hstack(candidates)


def compute_canonical_keys(objective: ProjectedObjective, candidates: Array, is_phase: Mask) -> list[Array]:
    """Return `np.lexsort` keys that rank the columns of `candidates`: fewest negative values, then ascending."""
    formula = objective.formula
    is_offset = [Name(name) in (term for _, term in split_terms(formula.tree)) for name in formula.names]
    is_negative = (candidates < 0) & ~(is_phase | is_offset)[:, None]
    # The sign of a nonlinear parameter, such as a width, counts twice as much as that of an amplitude.
    negative_count = is_negative.sum(axis=0) + is_negative[objective.nonlinear_indices].sum(axis=0)
    values = dict(zip(formula.names, candidates, strict=True))
    negative_differences = np.zeros_like(negative_count)
    for node in iter_nodes(formula.tree):
        if (
            isinstance(node, Call)
            and node.function is np.subtract
            and not compute_degree(node, formula.inputs)
        ):
            negative_differences += evaluate_tree(node, values) < 0
    ordered = [candidates[index] for index in objective.nonlinear_indices if not is_phase[index]]
    return [*reversed(ordered), negative_differences.astype(float), negative_count.astype(float)]


def _count_excess_decades(candidates: Array) -> Array:
    """Return, for each column of `candidates`, its total powers of 10 beyond `ORDINARY_DECADES` from 1."""
    return np.rint(np.maximum(count_decades(candidates) - ORDINARY_DECADES, 0).sum(axis=0))
