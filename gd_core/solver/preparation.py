"""Validate a dataset against the options, and build the `Problem` for the selected model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gd_core.columns import check_paired_arguments
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.diagnostics import Diagnostic
from gd_core.formula.model import bind_formula
from gd_core.formula.parsing import parse_formula
from gd_core.losses import LOSSES
from gd_core.models import MODELS
from gd_core.problem.constraints import resolve_constraints
from gd_core.problem.data_problem import Problem
from gd_core.problem.design import Design, build_design, compute_moments, diagnose_redundant_features
from gd_core.problem.features import FeatureSet
from gd_core.problem.options import Options
from gd_core.solver.builders import BuildContext, build_model_problem, list_model_parameters
from gd_core.solver.constraints import constrain_problem
from gd_core.validation import MAX_MAGNITUDE, InputError


def prepare_problem(
    x: ArrayLike,
    y: ArrayLike,
    options: Options,
    names: Sequence[str] | None = None,
    y_name: str = "",
    progress: Progress | None = None,
    *,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Problem:
    """Validate the arrays `x` and `y`, and return their `Problem` under `options`.

    `names` labels the columns of `x`, and `y_name` labels `y`. Raises `InputError` for invalid data.
    """
    dataset = Dataset.from_arrays(x, y, names, y_name).with_weights(sample_weight, sigma)
    if sigma is not None or sample_weight is not None:
        check_paired_arguments(x=x, y=y, sigma=sigma, sample_weight=sample_weight)
    dataset.check_categories()
    return build_problem(dataset, options, progress)


def build_problem(dataset: Dataset, options: Options, progress: Progress | None = None) -> Problem:
    """Return the `Problem` for `dataset` with the model and loss that `options` selects.

    Rows with a weight of 0 are left out.
    Raises `InputError` if every input is constant, or if a column's variation is too small to represent.
    """
    if dataset.sample_weight is not None and not dataset.sample_weight.all():
        dataset = dataset.select_rows(dataset.sample_weight > 0)
    model, loss = MODELS[options.model_name], LOSSES[options.resolve_loss_name(dataset.is_binary)]
    if loss.target_kind == "binary":
        dataset = _encode_binary_target(dataset)
    features = FeatureSet.from_dataset(dataset, options.degree, options.is_standardized)
    inputs = build_design(dataset, features, options)
    labels = list(dataset.labels) if features.is_identity else features.format_names(dataset)
    if (is_too_small := ~inputs.moments.is_constant & (inputs.moments.deviation < 1 / MAX_MAGNITUDE)).any():
        raise InputError(
            f"The standard deviation of {[*labels, 'y'][is_too_small.argmax()]} is too small: "
            f"below {1 / MAX_MAGNITUDE:g}. Use a smaller unit."
        )
    if not inputs.is_informative.any():
        reasons = "; ".join(f"{label} is constant" for label in dataset.labels)
        raise InputError(f"No input varies: {reasons}. Choose an input that varies.")

    if options.formula:
        model = bind_formula(
            parse_formula(options.formula), dataset.x.shape[1], dataset.names, dataset.y_name
        )
    names = list_model_parameters(model, inputs, options)
    constraints = resolve_constraints(names, options.fixed, options.bounds)
    context = BuildContext(dataset, inputs, loss, names, constraints, options, progress)
    problem = constrain_problem(build_model_problem(model, context), constraints)
    scaler = problem.space.feature_scaler  # None for a formula
    diagnostics = list(diagnose_redundant_features(labels, inputs, scaler)) if scaler else []
    if _has_rank_loss(problem, inputs):
        problem = replace(problem, has_rank_loss=True)
        diagnostics.append(Diagnostic("rank-loss"))
    if options.loss_scale and not loss.default_scale:
        loss_name = options.resolve_loss_name(dataset.is_binary)
        diagnostics.append(Diagnostic("unused-option", {"option": "loss_scale", "owner": loss_name}))
    return replace(problem, diagnostics=(*diagnostics, *problem.diagnostics))


def _has_rank_loss(problem: Problem, design: Design) -> bool:
    """Return whether rounding error lowers the rank of `problem`, as it does for high powers of an uncentred x.

    The reference is the rank of the standardized `design`, which each fixed parameter lowers by at most 1.
    """
    space, dataset = problem.space, problem.dataset
    if not problem.model.is_linear_predictor or problem.rank + len(space.fixed) == len(space.names):
        return False
    if space.standardized and not space.is_constrained:
        return False
    is_informative, degree = design.is_informative, design.solver_scaler.features.degree
    if degree > 1 and not space.standardized:
        features = FeatureSet.from_dataset(dataset, degree, standardize=True)
        is_informative = compute_moments(dataset, features).find_informative_columns()
    return problem.rank + len(space.fixed) < int(is_informative.sum()) + 1  # 1 for the intercept


def _encode_binary_target(dataset: Dataset) -> Dataset:
    """Return `dataset` with the larger of its two y values encoded as 1, and the smaller as 0.

    Raises `InputError` if y is not binary, or has a sigma.
    """
    if dataset.sigma is not None:
        raise InputError(
            "A binary target has no standard deviation, so sigma does not apply. Use sample weights."
        )
    if dataset.is_binary:
        return dataset if dataset.outcomes else replace(dataset, outcomes=("0", "1"))
    low, high = dataset.y.min(), dataset.y.max()
    if low == high or not ((dataset.y == low) | (dataset.y == high)).all():
        description = "only one value" if low == high else f"{len(np.unique(dataset.y)):,} different values"
        raise InputError(
            f"The log loss needs a y with two values, such as 0 and 1, and this one has {description}."
        )
    return replace(dataset, y=(dataset.y == high).astype(float), outcomes=(f"{low:g}", f"{high:g}"))
