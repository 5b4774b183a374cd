"""Gradient descent in numpy, written to be read.

>>> import gd_core
>>> result = gd_core.fit([5, 10, 15, 25], [5, 4.3, 3.7, 2.9])
>>> result.status, round(float(result.weights[0]), 4), round(result.intercept, 4)
('converged', -0.1034, 5.3971)

For the algorithm, read these modules in order: arrays, models, losses, objective, optimizers, schedules,
descent, fitting. The subpackages accelerate it, choose its settings and analyze its results.
"""

from gd_core.analysis import basins, overfitting, shapes, studies, surface
from gd_core.diagnostics import Diagnostic
from gd_core.fitting import fit
from gd_core.inference.estimates import ChiSquared, Estimate, InversePrediction
from gd_core.losses import LOSSES
from gd_core.minimization import minimize
from gd_core.models import MODELS, Model
from gd_core.optimizers import OPTIMIZERS
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.schedules import SCHEDULES
from gd_core.solver.minima import Valley
from gd_core.solver.runs import Run
from gd_core.validation import InputError
lazy from gd_core.checking import answers, diagnosis
lazy from gd_core.checking.api import check, grade
lazy from gd_core.groups.fitting import fit_groups
lazy from gd_core.groups.result import FTest, GroupFit

__all__ = [
    "LOSSES", "MODELS", "OPTIMIZERS", "SCHEDULES", "ChiSquared", "Diagnostic", "Estimate", "FTest", "Fit",
    "GroupFit", "InputError", "InversePrediction", "Model", "Options", "Run", "Valley",
    "answers", "basins", "check", "diagnosis", "fit", "fit_groups", "grade", "minimize", "overfitting",
    "shapes", "studies", "surface",
]  # fmt: skip
