"""The problem of a network with one hidden layer."""

import numpy as np

from gd_core.diagnostics import Diagnostic
from gd_core.models import Network
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.loss_traits import compute_derivative_scale
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import ParameterSpace, RescaledModel
from gd_core.solver import starts
from gd_core.solver.builders.context import BuildContext
from gd_core.validation import InputError

MAX_NETWORK_PARAMETERS = 400
# An unpenalized network has no minimum: its weights grow without bound to fit the noise. These defaults suit
# weights of about 4 on standardized data, if the noise is an eighth of the target scale or y is binary.
WEIGHT_DECAY, BINARY_WEIGHT_DECAY = 0.001, 0.05


def build_network_problem(model: Network, context: BuildContext) -> Problem:
    """Build the problem for a network with one hidden layer of `options.units` units.

    Raises `InputError` if it has more than `MAX_NETWORK_PARAMETERS` parameters.
    """
    dataset, design, options = context.dataset, context.design, context.options
    scaler, units = design.solver_scaler, options.units
    width = int(scaler.is_kept.sum()) + 1
    if (parameter_count := units * (width + 1) + 1) > MAX_NETWORK_PARAMETERS:
        raise InputError(
            f"The network has {parameter_count:,} parameters, and the limit is "
            f"{MAX_NETWORK_PARAMETERS}. Use fewer units."
        )
    loss, target_center, target_scale = context.scale_linear_loss()
    # Scales of the output weights v and the output bias c.
    output_scales = np.full(units + 1, target_scale if options.is_standardized else 1.0)
    names = context.parameter_names
    space = ParameterSpace(
        names, *scaler.compute_user_matrices(units, output_scales), options.is_standardized, scaler
    )

    # Penalize every parameter but c, for standardized x and y, since network weights have no natural units.
    decay, diagnostics = options.penalty, []
    if decay is None and not options.rate:
        default_decay = (
            BINARY_WEIGHT_DECAY
            if loss.target_kind == "binary"
            else WEIGHT_DECAY * compute_derivative_scale(loss, target_scale) * target_scale
        )
        row_count = len(dataset.y) if dataset.repeat_counts is None else dataset.repeat_counts.sum()
        decay = float(f"{default_decay / row_count:.1e}")
        diagnostics.append(Diagnostic("default-penalty", {"penalty": decay}))
    if len(terms := scaler.features.format_names(dataset)) > 1:
        diagnostics.append(Diagnostic("network-inputs", {"inputs": terms}))
    to_standardized = (
        design.standard_scaler.compute_user_matrices(units, np.full(units + 1, target_scale))[1]
        @ space.to_user_matrix
    )
    objective = ChunkedObjective.from_dataset(
        RescaledModel(model, np.append(np.ones(units * width), output_scales)[:, None]),
        loss,
        context.transform_dataset(scaler),
        np.sqrt(decay) * to_standardized[:-1] if decay else None,
        np.eye(parameter_count),
    )

    # Each unit starts with its transition inside the range of x, and their sum spans about the range of y.
    hidden_box = starts.compute_coefficient_box(
        design.scaled_moments, np.zeros(width), (2 / np.sqrt(width - 1), 2)
    )
    half_widths = np.append(np.full(units, target_scale / np.sqrt(units)), target_scale / 4)
    output_box = (
        np.append(np.zeros(units), target_center)[:, None] + np.outer(half_widths, [-1, 1])
    ) / output_scales[:, None]
    box = np.vstack([np.tile(hidden_box, (units, 1)), output_box])
    return Problem(
        dataset,
        model,
        space,
        objective,
        target_scale,
        box,
        is_linear=False,
        rank=0,
        bins=context.bin_rows(dataset),
        diagnostics=tuple(diagnostics),
    )
