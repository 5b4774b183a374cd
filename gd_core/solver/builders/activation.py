"""The problem of a wave or a neuron."""

from functools import partial

import numpy as np

from gd_core.formula.curves import convert_to_formula
from gd_core.models import ActivationModel
from gd_core.numerics import robust_statistics
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import ParameterSpace, RescaledModel
from gd_core.solver import starts
from gd_core.solver.builders.context import BuildContext
from gd_core.solver.initialization.binned_search import can_use_bins, search_with_bins
from gd_core.solver.initialization.constrained_search import search_with_constraints


def build_activation_problem(model: ActivationModel, context: BuildContext) -> Problem:
    """Build the problem for level + height·f(w·x + b). It is searched as the equivalent formula."""
    dataset, design, options = context.dataset, context.design, context.options
    scaler, coefficient_count = design.solver_scaler, len(design.solver_scaler.is_kept)
    # A sinusoid of this amplitude has the standard deviation of y.
    target_mean, amplitude = design.moments.mean[-1], np.sqrt(2) * design.moments.deviation[-1] or 1.0
    scale = np.full(2, amplitude if options.is_standardized else 1.0)
    names = context.parameter_names
    space = ParameterSpace(
        names,
        *scaler.compute_user_matrices(extra_scales=scale),
        options.is_standardized,
        scaler,
        coefficient_count,
    )

    # Constraints are in data units, so the search cannot standardize.
    search_scaler = design.identity_scaler if options.fixed or options.bounds else design.standard_scaler
    to_user = search_scaler.compute_user_matrices(extra_scales=np.ones(2))[0]
    formula = convert_to_formula(model, int(scaler.is_kept.sum()))
    constraints = context.constraints._replace(
        fixed={formula.names[names.index(name)]: value for name, value in context.constraints.fixed.items()}
    )
    search = partial(
        search_with_constraints, formula, constraints=constraints, options=options,
        penalty=context.build_penalty(to_user, coefficient_count), progress=context.progress, may_shift_origins=False,
    )  # fmt: skip
    inputs, scaled_bins = context.transform_dataset(search_scaler), None
    if bins := context.bin_rows(dataset) if can_use_bins(formula, len(dataset.y)) else None:
        scaled_bins = bins._replace(
            dataset=context._replace(dataset=bins.dataset).transform_dataset(search_scaler)
        )
    _, minimum, are_bins_valid = search_with_bins(search, inputs, scaled_bins, formula.is_periodic)
    user_minimum = to_user @ minimum.theta
    objective = ChunkedObjective.from_dataset(
        RescaledModel(model, np.append(np.ones(len(formula.names) - 2), scale)[:, None]),
        minimum.loss,
        context.transform_dataset(scaler),
        context.build_penalty(space.to_user_matrix, coefficient_count),
        np.eye(len(formula.names)),
    )

    # A periodic model has a local minimum every few units of w, too many for random starts, so its start box
    # is centered on the best minimum.
    box_center = model.is_periodic * design.standard_scaler.compute_user_matrices()[1] @ user_minimum[:-2, 0]
    coefficient_box = starts.compute_coefficient_box(design.scaled_moments, box_center, model.start_ranges)
    output_box = (np.array([[target_mean], [amplitude]]) + amplitude * np.array([-0.25, 0.25])) / scale[
        :, None
    ]
    return Problem(
        dataset, model, space, objective, robust_statistics.estimate_target_scale(dataset),
        np.vstack([coefficient_box, output_box]), is_linear=False,
        rank=min(int(design.is_informative.sum()) + 3, len(dataset.y)), search_minimum=space.from_user(user_minimum),
        required_row_indices=minimum.required_row_indices, bins=bins if are_bins_valid else None,
        diagnostics=minimum.diagnostics,
    )  # fmt: skip
