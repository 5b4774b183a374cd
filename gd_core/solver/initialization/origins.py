"""Formulas on inputs that are far from 0, such as years, dates or Unix time.

With x near 2015, a*exp(k*x) is ill-conditioned, and a may leave the range of float64. If shifting x does not
change the formula's family of curves, the search runs with x counted from its minimum. The parameters are then
converted to the input as given. If float64 cannot represent them, the shift becomes part of the model.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.formula.autodiff import get_partials, make_variable
from gd_core.formula.model import FormulaModel
from gd_core.formula.structure import iter_input_expressions
from gd_core.formula.tree import evaluate_tree
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.options import Options
from gd_core.solver.initialization.best_minimum import BestMinimum, find_best_minimum
from gd_core.solver.initialization.symmetry import wrap_phases
from gd_core.solver.initialization.variable_projection import MAX_DECADES, count_decades
from gd_core.validation import InputError

RESIDUAL_TOLERANCE = 1e-11  # a relative residual below this is 0
# Converted parameters must reproduce the predictions to this fraction of their standard deviation,
# which is a tenth of the convergence tolerance.
MAX_CONVERSION_ERROR = 1e-7
# A nonlinear formula that depends on the origin of a numeric input is also tried from the input's minimum, if
# that minimum is this many times its range. The trial is kept if its loss is this many times lower.
MIN_TRIAL_OFFSET = 20
MIN_TRIAL_LOSS_RATIO = 10
MAX_CONVERSION_COUNT = 256  # candidates, each a choice of addition or multiplication for every parameter


def search_with_origins(
    formula: FormulaModel,
    dataset: Dataset,
    options: Options,
    penalty: Array | None,
    progress: Progress | None,
) -> tuple[FormulaModel, BestMinimum]:
    """Search for the lowest minimum of `formula`, shifting inputs that are far from 0, such as years or dates.

    Return the model to fit and its minimum. The model is `formula`, unless it has to subtract a constant from an input.
    The zero of a date column is arbitrary. If the formula depends on it, the better fit decides. For another column,
    such as Unix time, the fit from its minimum must be far better.
    """
    x, date_columns = dataset.x, dataset.date_columns

    def search_from(origins: Array) -> BestMinimum:
        """Return the formula's best minimum with `origins` subtracted from the columns of x."""
        return find_best_minimum(
            formula, replace(dataset, x=x - origins) if origins.any() else dataset, options, penalty, progress
        )

    def compute_loss(origins: Array, theta: Array) -> float:
        """Return the unpenalized loss at `theta` with `origins` subtracted from the columns of x."""
        shifted = replace(dataset, x=x - origins)
        objective = ChunkedObjective.from_dataset(formula, minimum.loss, shifted, None, np.eye(len(theta)))
        return float(objective.value(theta)[0])

    origins, trial_origins, unshifted = np.zeros((3, x.shape[1]))
    with np.errstate(all="ignore"):
        for column in formula.inputs.values():
            if not _needs_origin(formula, x, column):
                continue
            rates, lowest = _compute_generic_shift_rates(formula, column, x.shape[1]), x[:, column].min()
            if rates is not None:
                # A location, as m in x - m, needs no shift, unless it is the phase of a sinusoid.
                origins[column] = lowest if formula.is_periodic or not np.allclose(rates[0], rates[1]) else 0
            elif column in date_columns or (
                len(formula.linear_indices) < len(formula.names)
                and lowest > MIN_TRIAL_OFFSET * np.ptp(x[:, column])
            ):
                trial_origins[column] = lowest

        minimum = search_from(origins)
        if trial_origins.any():
            loss_ratio = (
                1 if set(np.flatnonzero(trial_origins)) <= set(date_columns) else MIN_TRIAL_LOSS_RATIO
            )
            trial_origins += origins
            with suppress(InputError):  # log(x) has no value at the origin
                trial = search_from(trial_origins)
                if loss_ratio * compute_loss(trial_origins, trial.theta) < compute_loss(
                    origins, minimum.theta
                ):
                    return formula.with_origins(trial_origins), trial
        if not origins.any():
            return formula, minimum
        theta = _convert_to_unshifted(formula, x[minimum.sample_indices], origins, minimum.theta)
    if theta is None:
        return formula.with_origins(origins), minimum
    # A penalty applies to the parameters as reported, so it is not invariant under the conversion.
    return formula, minimum._replace(theta=theta) if penalty is None else search_from(unshifted)


def check_parameter_range(formula: FormulaModel, x: Array, theta: Array) -> None:
    """Raise InputError if an input that is far from 0 drove a parameter of `theta` to the limit of float64."""
    decades = count_decades(theta[:, 0])
    for name, column in formula.inputs.items() if decades.max() > MAX_DECADES - 10 else ():
        with np.errstate(all="ignore"):
            if not _needs_origin(formula, x, column) or _compute_generic_shift_rates(
                formula, column, x.shape[1]
            ):
                continue
        index, origin = decades.argmax(), x[:, column].min()
        raise InputError(
            f"Parameter {formula.names[index]} {'overflows' if abs(theta[index, 0]) > 1 else 'underflows'} "
            f"float64 because {name} starts at {origin:.15g}. Subtract an origin in the formula, as in "
            f"({name} - {origin:.15g}), or fit log(y)."
        )


def _needs_origin(formula: FormulaModel, x: Array, column: int) -> bool:
    """Return whether subtracting its minimum from the input `column` would improve the formula's conditioning.

    It would if the input is far from 0 where it meets a parameter, as a year is in k*x but not in k*(x - 2015).
    """
    low, high = x[:, column].min(), x[:, column].max()
    if min(abs(low), abs(high)) <= high - low:
        return False
    names = [name for name, index in formula.inputs.items() if index == column]
    others = [name for name in (*formula.inputs, *formula.names) if name not in names]
    expressions = list(iter_input_expressions(formula.tree, names, others))

    def find_far_expressions(origin: float) -> set[int]:
        """Return the indices of the input expressions that are far from 0 once `origin` is subtracted from x."""
        inputs = dict.fromkeys(names, np.linspace(low, high, 16) - origin)
        values = (evaluate_tree(expression, inputs) for expression in expressions)
        return {index for index, value in enumerate(values) if np.abs(value).min() > np.ptp(value)}

    return find_far_expressions(low) < find_far_expressions(0)


def _compute_generic_shift_rates(formula: FormulaModel, column: int, column_count: int) -> list[Array] | None:
    """Return how the parameters must change to compensate for a shift of the input `column`.

    The result has their derivatives at two arbitrary points. It is None if no change can compensate.
    """
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 6, (8 * len(formula.names) + 32, column_count))
    points = rng.uniform(0.5, 1.5, (2, len(formula.names), 1))
    results = [_compute_shift_rates(formula, x, np.eye(column_count)[column], theta) for theta in points]
    return (
        [rates for rates, _ in results]
        if all(residual <= RESIDUAL_TOLERANCE for _, residual in results)
        else None
    )


def _compute_shift_rates(formula: FormulaModel, x: Array, shift: Array, theta: Array) -> tuple[Array, float]:
    """Return the derivative of `theta` that best imitates x → x - t·`shift` at t = 0, and its relative residual."""
    values = formula.bind_values(x, theta)
    values |= {name: make_variable(values[name], column) for name, column in formula.inputs.items()}
    change = np.zeros(len(x))
    for column, partial in get_partials(evaluate_tree(formula.tree, values)).items():
        change -= shift[column] * np.ravel(partial)
    if not (np.isfinite(change).all() and change.any()):
        return np.zeros_like(theta), np.inf
    jacobian = formula.derivative(x, theta)[1][0]
    rates = _solve_least_squares(jacobian, change)
    scale = np.abs(change).max()
    rates[np.abs(rates[:, 0]) * np.abs(jacobian).max(axis=1) < 1e3 * RESIDUAL_TOLERANCE * scale] = 0
    return rates, float(np.abs(rates[:, 0] @ jacobian - change).max() / scale)


def _convert_to_unshifted(formula: FormulaModel, x: Array, origins: Array, theta: Array) -> Array | None:
    """Return parameters that predict at `x` what `theta` predicts at `x - origins`, or None if none were found.

    A shift adds to a nonlinear parameter (a phase) or multiplies it (a factor of an exponential).
    Linear parameters are solved for.
    """
    target = formula.predict(x - origins, theta)
    rates = _compute_shift_rates(formula, x - origins, origins, theta)[0]
    rates[formula.linear_indices] = 0
    alternatives = [
        (value + rate, value * np.exp(rate / value)) if rate else (value,)
        for value, rate in zip(theta[:, 0], rates[:, 0], strict=True)
    ]
    for values in islice(product(*alternatives), MAX_CONVERSION_COUNT):
        candidate = np.reshape(values, (-1, 1))
        candidate[formula.linear_indices] = 0
        for indices in (
            formula.linear_indices,
            formula.linear_indices,
            range(len(theta)),
        ):  # then one Gauss–Newton step
            if indices:
                prediction, jacobian = formula.derivative(x, candidate, indices)
                candidate[indices] += _solve_least_squares(
                    jacobian[0], np.nan_to_num(target - prediction)[:, 0]
                )
        error = np.sqrt(np.mean((formula.predict(x, candidate) - target) ** 2))
        if error <= MAX_CONVERSION_ERROR * target.std() + 1e-14 * np.abs(target).max():
            decades = count_decades(candidate)
            decades[formula.linear_indices] /= 2  # only a nonlinear parameter is squared in the Hessian
            if 2 * decades.max() >= MAX_DECADES:
                return None
            is_location = np.isclose(np.abs(rates), np.abs(origins)).any(axis=1, keepdims=True) & (rates != 0)
            return np.where(is_location, candidate, wrap_phases(formula, x, candidate))
    return None


def _solve_least_squares(jacobian: Array, target: Array) -> Array:
    """Return the coefficients, (parameters, 1), of the rows of `jacobian` that best approximate `target`."""
    scale = np.abs(jacobian).max(axis=1, keepdims=True)
    scale[scale == 0] = 1
    return np.linalg.lstsq((jacobian / scale).T, target[:, None])[0] / scale
