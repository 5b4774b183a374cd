"""The problem of a line or a logistic model."""

import numpy as np

from gd_core.arrays import Array
from gd_core.models import Line
from gd_core.numerics import whitening
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.loss_traits import compute_curvature_scale
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import ParameterSpace
from gd_core.solver import starts
from gd_core.solver.builders.context import BuildContext


def build_linear_problem(model: Line, context: BuildContext) -> Problem:
    """Build the problem for the linear model w·x + b."""
    design = context.design
    scaler, kept = design.solver_scaler, design.solver_scaler.is_kept
    space = ParameterSpace(
        context.parameter_names,
        *scaler.compute_user_matrices(),
        context.options.is_standardized,
        scaler,
        len(kept),
    )
    loss, target_center, target_scale = context.scale_linear_loss()

    penalty = context.build_penalty(space.to_user_matrix, len(kept))
    axes = _whiten_design(context, compute_curvature_scale(loss, target_scale))
    objective = ChunkedObjective.from_dataset(model, loss, context.transform_dataset(scaler), penalty, axes)
    moments, half_width = design.scaled_moments, starts.LINEAR_START_HALF_WIDTH * target_scale
    box = starts.compute_coefficient_box(
        moments, np.append(np.zeros(kept.sum()), target_center), (half_width, half_width)
    )
    rank = int(whitening.compute_rank(axes))
    return Problem(
        context.dataset,
        model,
        space,
        objective,
        target_scale,
        box,
        is_linear=True,
        rank=rank,
        moments=moments,
    )


def _whiten_design(context: BuildContext, loss_curvature: float) -> Array:
    """Return the basis in which the Hessian of w·x + b and its penalty is a multiple of the identity.

    Its rows are in solver coordinates. They are computed for standardized features, which preserves precision.
    """
    design, standard = context.design, context.design.standard_scaler
    rows = design.moments.rescale_columns(
        standard.is_kept, standard.centre, standard.scale
    ).build_equivalent_rows()[0]
    rows[:, :-1] *= ~design.moments.is_constant[:-1][standard.is_kept]
    penalty = context.build_penalty(standard.compute_user_matrices()[0], len(standard.is_kept))
    axes = whitening.compute_whitening_matrix(
        whitening.append_penalty_rows(rows / np.sqrt(len(rows)), penalty, loss_curvature)
    )
    if context.options.is_standardized:
        return axes
    return (
        axes @ (design.solver_scaler.compute_affine_matrices()[1] @ standard.compute_affine_matrices()[0]).T
    )
