"""Detect linearly separable classes, for which the log loss has no minimum."""

from dataclasses import replace
from itertools import repeat

import numpy as np

from gd_core.bounds import UNBOUNDED
from gd_core.curvature import SecondOrderObjective
from gd_core.descent import DescentState, SolverConfig, descend
from gd_core.models import Logistic
from gd_core.schedules import SCHEDULES
from gd_core.second_order import GaussNewton

NEWTON_CONFIG = SolverConfig(GaussNewton(), SCHEDULES["constant"], rate=1.0, steps=60)
LOGIT_STEP_TOLERANCE = 1e-4  # converged once no logit changes by this much
# A row whose logit changes by less than this fraction of the largest change is on the decision boundary.
BOUNDARY_TOLERANCE = 1e-7


def is_linearly_separable(objective: SecondOrderObjective) -> bool:
    """Return whether a hyperplane separates the classes of `objective`, completely or quasi-completely.

    Newton's steps either converge, or approach a direction that increases some margins and decreases none.
    """
    objective = _to_homogeneous_objective(objective)
    start, signs = np.zeros((len(objective.basis), 1)), 2 * objective.y - 1
    state = DescentState(start, NEWTON_CONFIG.optimizer.init(start))
    for _ in range(NEWTON_CONFIG.steps):
        previous_theta = state.theta
        _, state = descend(repeat(objective), NEWTON_CONFIG, state, range(1))
        margin_changes = signs * (objective.x @ (state.theta - previous_theta))
        if (signs * (objective.x @ state.theta)).min() > 0:
            return True
        if np.abs(margin_changes).max() < LOGIT_STEP_TOLERANCE:
            return False
        if margin_changes.min() >= -BOUNDARY_TOLERANCE * margin_changes.max():
            return True
    return False


def _to_homogeneous_objective(objective: SecondOrderObjective) -> SecondOrderObjective:
    """Return an unweighted, unconstrained objective with logits x @ theta and the same separating directions.

    A direction must not point at a bound, which is the condition that one more row imposes.
    """
    x, y = objective.x if objective.model.is_linear_predictor else objective.linearize()[0], objective.y
    if bounds := objective.bounds:
        for limits, label in ((bounds.lower, 1.0), (bounds.upper, 0.0)):
            rows = np.diag(np.abs(x).max(axis=0))[np.isfinite(limits[:, 0])]
            x, y = np.vstack([x, rows]), np.vstack([y, np.full((len(rows), 1), label)])
    return replace(objective, model=Logistic(), x=x, y=y, row_weights=None, bounds=UNBOUNDED)
