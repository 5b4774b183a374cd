"""The canonical form of every group's parameters, so that equivalent signs and orders are comparable."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.groups.objective import GroupObjective
from gd_core.groups.solver import solve_linear_parameters
from gd_core.solver.initialization.symmetry import (
    compute_canonical_keys,
    generate_symmetries,
)
from gd_core.solver.initialization.variable_projection import ProjectedObjective
from gd_core.tolerances import EQUIVALENCE_TOLERANCE

MAX_PASS_COUNT = 3
MIN_EXCHANGE_DIFFERENCE = 1e-3  # relative; a smaller change in a parameter is the error of refitting it


def canonicalize_groups(objective: GroupObjective, theta: Array, losses: Array) -> Array:
    """Return `theta` with each group in the form that `fit` reports, given each group's loss in `losses`.

    The sign changes and exchanges that preserve the best-fitted group's curve are tried on every group.
    """
    example, permutations = _find_symmetries(objective, theta, losses)
    theta, bounds = theta.copy(), objective.model.bounds
    max_losses = losses + EQUIVALENCE_TOLERANCE**2 * objective.reference_losses
    for permutation in permutations * min(len(permutations), MAX_PASS_COUNT):
        # A change of sign cannot improve a group in which only the offset, or nothing, is negative.
        groups = np.flatnonzero(
            _is_exchange(permutation) | np.any(_compute_keys(example, theta)[-2:], axis=0)
        )
        if not groups.size:
            continue
        subset, original = objective.select_groups(groups), theta[:, groups]
        image = _apply_symmetry(subset, original, example.nonlinear_indices, permutation)
        order = np.lexsort(
            [key.reshape(2, -1) for key in _compute_keys(example, np.hstack([original, image]))], axis=0
        )
        is_valid = (subset.compute_losses(image) <= max_losses[groups]) & ~bounds.find_violations(image).any(
            axis=0
        )
        theta[:, groups] = np.where(is_valid & (order[0] == 1), image, original)
    return theta


def iter_exchanged_forms(objective: GroupObjective, theta: Array, shared: list[int]) -> Iterator[Array]:
    """Yield `theta` after each exchange of equivalent terms that changes the parameters at `shared`.

    Sharing breaks the symmetry: k in a*exp(-k*x) + b*exp(-q*x) may be either the slow or the fast rate.
    """
    example, permutations = _find_symmetries(objective, theta, objective.compute_losses(theta))
    for permutation in filter(_is_exchange, permutations):
        image = _apply_symmetry(objective, theta, example.nonlinear_indices, permutation)
        is_unchanged = np.isclose(image[shared], theta[shared], rtol=MIN_EXCHANGE_DIFFERENCE, atol=0)
        if np.isfinite(image).all() and not is_unchanged.all():
            yield objective.model.bounds.project(image)


def _find_symmetries(
    objective: GroupObjective, theta: Array, losses: Array
) -> tuple[ProjectedObjective, list[Indices]]:
    """Return the objective of the best-fitted group's curve, and the signed permutations that preserve it.

    Each permutation lists, for each nonlinear parameter, the position from 1 of the one whose value it takes.
    """
    model = objective.unbounded_model
    best = np.argmin(losses / objective.reference_losses, keepdims=True)
    x = objective.x[objective.find_rows(best)]
    example = ProjectedObjective(model, x, model.predict(x, theta[:, best]))
    if not (nonlinear := example.nonlinear_indices):
        return example, []
    periods = np.zeros((len(nonlinear), 1))
    candidates = generate_symmetries(example, theta[nonlinear][:, best], periods)
    is_symmetry = example.value(candidates) <= EQUIVALENCE_TOLERANCE**2 * example.y.var()
    # Applied to 1, 2, 3…, each symmetry shows which entry it puts where, and with which sign.
    labels = np.arange(1.0, len(nonlinear) + 1)[:, None]
    permutations = dict.fromkeys(map(tuple, generate_symmetries(example, labels, periods).T[is_symmetry]))
    return example, [np.array(permutation, dtype=int) for permutation in permutations]


def _is_exchange(permutation: Indices) -> bool:
    """Return whether the signed `permutation` moves a parameter, and does not only change signs."""
    return bool((np.abs(permutation) != np.arange(1, len(permutation) + 1)).any())


def _compute_keys(example: ProjectedObjective, theta: Array) -> list[Array]:
    """Return the `np.lexsort` keys of the columns of `theta`. The last two count negative values."""
    return compute_canonical_keys(example, theta, is_phase=np.zeros(len(theta), dtype=bool))


def _apply_symmetry(
    objective: GroupObjective, theta: Array, nonlinear: list[int], permutation: Indices
) -> Array:
    """Return `theta` with the signed `permutation` applied to its entries at `nonlinear`.

    The linear parameters are refitted to reproduce the predictions of `theta`.
    """
    image, linear = theta.copy(), objective.unbounded_model.linear_indices
    image[nonlinear] = np.sign(permutation)[:, None] * theta[nonlinear][np.abs(permutation) - 1]
    image[linear] = 0
    return solve_linear_parameters(
        replace(objective.to_least_squares(), y=objective.predict_rows(theta)), image, linear
    )
