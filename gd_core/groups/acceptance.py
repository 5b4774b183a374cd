"""The tests that decide whether a group's minimum is trusted to be the lowest, or its search continues."""

from dataclasses import replace
from functools import reduce

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.formula.tree import Call, compute_degree, split_terms
from gd_core.groups.objective import GroupObjective
from gd_core.groups.solver import GroupDescent, solve_linear_parameters
from gd_core.groups.termination import find_ill_conditioned_groups
from gd_core.solver.initialization.multistart import MAX_SIMPLE_PARAMETER_COUNT

# With a larger ratio of the loss to what the weakest term explains, that term may fit better somewhere else.
MAX_UNEXPLAINED_RATIO = 0.2


def find_doubtful_groups(objective: GroupObjective, end: GroupDescent, is_multistart: bool) -> Mask:
    """Return which groups may have a lower minimum than the point at `end`.

    A point is trusted if it is a close fit at an isolated minimum. Unless the formula is simple, it must also be the
    best of several starts (`is_multistart`). If both hold, its parameters may instead grow without bound.
    """
    if not objective.nonlinear_count:
        return ~(end.is_settled | is_multistart)
    is_simple = objective.nonlinear_count <= MAX_SIMPLE_PARAMETER_COUNT
    if not (is_simple or is_multistart):
        return np.ones_like(end.is_settled)
    is_isolated = ~find_ill_conditioned_groups(end.quadratic, np.ones_like(end.quadratic.gradient, bool))
    is_plausible = np.where(end.is_settled, is_isolated, is_simple and is_multistart)
    return ~(is_plausible & _find_close_fits(objective, end))


def _find_close_fits(objective: GroupObjective, end: GroupDescent) -> Mask:
    """Return in which groups every nonlinear term explains far more of y than the noise does.

    Moving such a term to another feature of the data would lose more than it could gain.
    """
    explained = _compute_losses_without_term(objective, end.theta) - end.losses
    degrees_of_freedom = objective.sizes - len(end.theta)
    return end.losses * objective.sizes < MAX_UNEXPLAINED_RATIO * explained * degrees_of_freedom


def _compute_losses_without_term(objective: GroupObjective, theta: Array) -> Array:
    """Return each group's lowest loss with one nonlinear term removed, and the linear parameters solved for again.

    It is at most the loss of a constant, which is all that remains of a formula with one term in x.
    """
    model, losses = objective.unbounded_model, objective.reference_losses
    terms = [term if sign > 0 else Call(np.negative, (term,)) for sign, term in split_terms(model.tree)]
    if sum(bool(compute_degree(term, model.inputs)) for term in terms) < 2:
        return losses
    linear_names = {model.names[index] for index in model.linear_indices}
    for index, term in enumerate(terms):
        if compute_degree(term, set(model.names) - linear_names):
            tree = reduce(lambda *pair: Call(np.add, pair), terms[:index] + terms[index + 1 :])
            reduced = replace(objective, model=replace(model, tree=tree))
            solved = solve_linear_parameters(reduced.to_least_squares(), theta, model.linear_indices)
            losses = np.fmin(losses, reduced.compute_losses(solved))
    return losses
