"""The problem of any model: a search for its best minimum, and coordinates scaled around it."""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.models import Model
from gd_core.numerics import robust_statistics
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import ParameterSpace, RescaledModel
from gd_core.solver import starts
from gd_core.solver.builders.context import BuildContext
from gd_core.solver.identifiability import with_rank
from gd_core.solver.initialization.best_minimum import BestMinimum
from gd_core.solver.initialization.generic_search import search_generic_model


def build_generic_problem(model: Model, context: BuildContext) -> Problem:
    """Return the problem for `model`, before any constraints are applied to its coordinates.

    This default assumes no structure: it passes the inputs unscaled, and searches from random points.
    """
    design, scaler = context.design, context.design.identity_scaler
    names, inputs = context.parameter_names, context.transform_dataset(scaler)
    penalty = context.build_penalty(np.eye(len(names)), len(scaler.scale))
    from_standardized = design.standard_scaler.compute_user_matrices()[0]
    bounds = context.constraints.to_bounds(names)
    minimum = search_generic_model(
        model, inputs, from_standardized, context.loss, context.options, penalty, bounds
    )
    problem = build_around_minimum(model, names, inputs, minimum, penalty, context)
    return replace(problem, space=replace(problem.space, feature_scaler=scaler))


def build_around_minimum(
    model: Model,
    names: tuple[str, ...],
    inputs: Dataset,
    minimum: BestMinimum,
    penalty: Array | None,
    context: BuildContext,
) -> Problem:
    """Build a problem whose random starts lie around `minimum`, with parameters scaled by their sensitivity.

    `inputs` is the dataset as `model` takes it, and `penalty` acts on the parameters `names` in data units.
    """
    is_standardized = context.options.is_standardized
    target_scale = (
        1.0 if context.loss.target_kind == "binary" else robust_statistics.estimate_target_scale(inputs)
    )
    box = starts.compute_box_around(
        model, inputs.select_rows(minimum.sample_indices), minimum.theta, names, target_scale
    )
    # When standardized, a unit step in any parameter changes the predictions by about 1, as for a linear model.
    scale = np.ptp(box, axis=1) / (2 * target_scale) if is_standardized else np.ones(len(names))
    space = ParameterSpace.from_scales(names, scale, is_standardized)
    objective = ChunkedObjective.from_dataset(
        RescaledModel(model, scale[:, None]),
        minimum.loss,
        inputs,
        None if penalty is None else penalty * scale,
        np.eye(len(names)),
    )
    problem = Problem(
        context.dataset, model, space, objective, target_scale, space.from_user(box),
        is_linear=model.is_linear_in(names), rank=len(names), search_minimum=space.from_user(minimum.theta),
        required_row_indices=minimum.required_row_indices, diagnostics=minimum.diagnostics,
    )  # fmt: skip
    return with_rank(problem)
