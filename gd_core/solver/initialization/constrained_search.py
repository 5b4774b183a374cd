"""The search for a formula's best minimum when some parameters are fixed or bounded."""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.formula.model import FormulaModel
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.constraints import Constraints
from gd_core.problem.options import Options
from gd_core.solver.initialization.best_minimum import BestMinimum, find_best_minimum, refine_to_lowest_loss
from gd_core.solver.initialization.origins import search_with_origins
from gd_core.solver.initialization.symmetry import wrap_phases
from gd_core.solver.nonsmooth_losses import smooth_for_search
from gd_core.tolerances import SEARCH_LOSS_TOLERANCE


def search_with_constraints(
    formula: FormulaModel,
    dataset: Dataset,
    constraints: Constraints,
    options: Options,
    penalty: Array | None,
    progress: Progress | None,
    may_shift_origins: bool = True,
) -> tuple[FormulaModel, BestMinimum]:
    """Search for the lowest minimum of `formula` under the fixed values and bounds in `constraints`.

    Return the model to fit, which may subtract a constant from an input that is far from 0, and that minimum. The
    search first ignores the bounds, so that bounds which do not matter change nothing.
    """
    is_free = np.array([name not in constraints.fixed for name in formula.names])
    reduced = formula.with_fixed_values(constraints.fixed) if constraints.fixed else formula
    penalty = None if penalty is None else penalty[:, is_free]
    if may_shift_origins:
        reduced, minimum = search_with_origins(reduced, dataset, options, penalty, progress)
    else:
        minimum = find_best_minimum(reduced, dataset, options, penalty, progress)

    bounds = constraints.bounds.select_parameters(is_free)
    if bounds.find_violations(minimum.theta).any():
        minimum = _search_within_bounds(
            replace(reduced, bounds=bounds), dataset, minimum, options, penalty, progress
        )
    theta = np.array([[constraints.fixed.get(name, 0.0)] for name in formula.names])
    theta[is_free] = minimum.theta
    if reduced.origins:
        formula = formula.with_origins(
            np.array([reduced.origins.get(i, 0) for i in range(dataset.x.shape[1])])
        )
    return formula, minimum._replace(theta=theta)


def _search_within_bounds(
    formula: FormulaModel,
    dataset: Dataset,
    unbounded: BestMinimum,
    options: Options,
    penalty: Array | None,
    progress: Progress | None,
) -> BestMinimum:
    """Return the lower of a new search within `formula.bounds` and a descent from the `unbounded` minimum."""
    minimum = find_best_minimum(formula, dataset, options, penalty, progress)
    sample, identity = dataset.select_rows(minimum.sample_indices), np.eye(len(formula.names))
    objective = ChunkedObjective.from_dataset(
        formula, smooth_for_search(minimum.loss, sample), sample, penalty, identity, formula.bounds
    )
    with np.errstate(all="ignore"):
        projected = formula.bounds.project(wrap_phases(formula, sample.x, unbounded.theta))
        nearby = refine_to_lowest_loss(objective, projected)
        is_lower = objective.value(nearby) < objective.value(minimum.theta) * (1 - SEARCH_LOSS_TOLERANCE)
    return minimum._replace(theta=nearby) if is_lower[0] else minimum
