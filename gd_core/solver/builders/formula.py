"""The problem of a typed formula."""

from dataclasses import replace

import numpy as np

from gd_core.dataset import Dataset
from gd_core.diagnostics import Diagnostic
from gd_core.formula.model import FormulaModel
from gd_core.problem.data_problem import Problem
from gd_core.problem.design import remove_input_rounding
from gd_core.solver.builders.context import BuildContext
from gd_core.solver.builders.generic import build_around_minimum
from gd_core.solver.initialization.best_minimum import BestMinimum
from gd_core.solver.initialization.binned_search import can_use_bins, search_with_bins
from gd_core.solver.initialization.constrained_search import search_with_constraints
from gd_core.solver.initialization.origins import check_parameter_range
from gd_core.validation import InputError


def build_formula_problem(formula: FormulaModel, context: BuildContext) -> Problem:
    """Build the problem for a formula, and search for its best minimum.

    Raises `InputError` if the formula uses a categorical column, or takes the logarithm of a non-positive y.
    """
    dataset, options = context.dataset, context.options
    for column in formula.inputs.values():
        if column in dataset.categories:
            raise InputError(
                f"{dataset.labels[column]} is categorical, and a formula needs numeric inputs. "
                "Choose the line instead."
            )
    if formula.logarithm and dataset.y.min() <= 0:
        raise InputError(
            f"y holds {dataset.y.min():g}, which has no logarithm. Fit y itself, not its logarithm."
        )
    inputs = replace(
        dataset,
        x=remove_input_rounding(dataset, formula.inputs.values()),
        y=formula.transform_target(dataset.y),
    )
    if dataset.sigma is not None:
        inputs = inputs.with_weights(sigma=formula.transform_sigma(dataset.sigma, dataset.y))
    penalty = context.build_penalty(np.eye(len(formula.names)), len(formula.names))

    def search(rows: Dataset) -> tuple[FormulaModel, BestMinimum]:
        """Return the model to fit and its best minimum on `rows`, under the fixed values and bounds."""
        return search_with_constraints(formula, rows, context.constraints, options, penalty, context.progress)

    bins = context.bin_rows(inputs) if can_use_bins(formula, len(inputs.y)) else None
    fitted, minimum, are_bins_valid = search_with_bins(search, inputs, bins, formula.is_periodic)
    check_parameter_range(fitted, inputs.x, minimum.theta)
    unused = (label for i, label in enumerate(dataset.labels) if i not in formula.inputs.values())
    return replace(
        build_around_minimum(fitted, formula.names, inputs, minimum, penalty, context),
        bins=bins if are_bins_valid else None,
        diagnostics=(
            *(Diagnostic("unused-input", {"column": label}) for label in unused),
            *minimum.diagnostics,
        ),
    )
