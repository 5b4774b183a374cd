"""The named values that a lesson's expressions can use. docs/lessons.md lists them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from gd_app.caching.cache import SessionCache
from gd_app.formatting import descriptions
from gd_app.lessons.expressions import Measurement, Scope, UndefinedValueError
from gd_app.session.results import SessionResults
from gd_app.settings.schema import Settings
from gd_core import Fit, InputError, Run, overfitting, studies
from gd_core.lowlevel import build_problem, solve_problem

MATH_FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs,
    "min": lambda first, second, *others: min(first, second, *others),
    "max": lambda first, second, *others: max(first, second, *others),
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
}


def build_scope(results: SessionResults, variants: Mapping[str, Settings]) -> Scope:
    """Return the top-level scope for `results`. Each of `variants` names a fit with other settings."""

    @cache
    def build_variant_scope(name: str) -> Scope:
        """Return the named values of the fit under the step's alternative settings `name`."""
        variant_cache = SessionCache(progress_context=results.cache.progress_context)
        variant = replace(results, settings=variants[name], cache=variant_cache)
        return _build_fit_scope(variant, variant.fit)

    def compute_degree_curve() -> overfitting.ValidationCurve:
        """Return the training and validation loss for each polynomial degree."""
        return results.model_selection.compute_validation_curve(overfitting.by_degree)

    def get_degree_loss(is_validation: bool, degree: int) -> float:
        """Return the validation loss, or else the training loss, of the polynomial of `degree`."""
        curve = compute_degree_curve()
        return float(_get_item(curve.held_out if is_validation else curve.fitted, degree, "degree"))

    values: dict[str, Callable[[], Any]] = {
        "converged": lambda: _build_fit_scope(results, results.automatic_fit),
        "unstandardized": lambda: _build_fit_scope(results, results.studies.standardization_fits[0]),
        "standardized": lambda: _build_fit_scope(results, results.studies.standardization_fits[1]),
        "input": lambda: Measurement(results.prediction_request.input_values[0], results.data.x[0]),
        "row_count": lambda: len(results.data.dataset.y),
        "best_degree": lambda: int(compute_degree_curve().at[compute_degree_curve().best]),
        "baseline_iterations": lambda: _count_baseline_iterations(results),
    }
    functions: dict[str, Callable[..., Any]] = {
        "pin": lambda number: _build_fit_scope(
            results, _get_item(results.studies.pinned_fits, number, "pin")
        ),
        "training_loss": partial(get_degree_loss, False),
        "validation_loss": partial(get_degree_loss, True),
    }
    scope = _build_fit_scope(results, results.fit)
    return Scope(
        {**scope.values, **values, **{name: partial(build_variant_scope, name) for name in variants}},
        {**scope.functions, **functions, **MATH_FUNCTIONS},
    )


def _build_fit_scope(results: SessionResults, fit: Fit) -> Scope:
    """Return the values and functions of `fit` and its best run that a lesson's expressions can name.

    `results` supplies the units.
    """

    def build_minimum_scope(number: int) -> Scope:
        """Return the named values of the local minimum `number`, counted from 1 in order of ascending loss."""
        minimum = _get_item(fit.valleys, number, "local minimum")
        scope = _build_run_scope(results, fit, minimum.runs[0])
        return replace(scope, values={**scope.values, "start_count": lambda: minimum.starts})

    def build_scope_without_row(number: int) -> Scope:
        """Refit without the row `number`, counted from 1, and return that fit's named values."""
        row_indices = range(len(results.data.dataset.y))
        is_kept = np.array(row_indices) != _get_item(row_indices, number, "row")
        problem = build_problem(fit.problem.dataset.select_rows(is_kept), fit.options)
        return _build_fit_scope(results, solve_problem(problem, fit.options))

    def find_input(y: float) -> Measurement | None:
        """Return the only x at which the model predicts `y`, or None if there is not exactly one."""
        x = fit.predict_inverse(y).value
        return None if x is None else Measurement(x, results.data.x[0])

    values: dict[str, Callable[[], Any]] = {
        "rate": lambda: fit.config.rate,
        "stable_rate": lambda: fit.stable_rate,
        "condition_number": lambda: fit.problem.condition,
        "iterations_needed": lambda: fit.steps_needed,
        "start_count": lambda: len(fit.runs),
        "minimum_count": lambda: len(fit.valleys),
        "highest_loss": lambda: max(run.loss for run in fit.runs),
        "r_squared": lambda: fit.errors.r_squared,
        "rmse": lambda: Measurement(fit.errors.rmse, results.data.y),
        "accuracy": lambda: fit.accuracy,
        "period": lambda: fit.period,
        "break_even": lambda: None if (x := fit.break_even) is None else Measurement(x, results.data.x[0]),
    }
    functions: dict[str, Callable[..., Any]] = {
        "run": lambda number: _build_run_scope(results, fit, _get_item(fit.runs, number, "run")),
        "minimum": build_minimum_scope,
        "without_row": build_scope_without_row,
        "inverse": find_input,
    }
    scope = _build_run_scope(results, fit, fit.best)
    return Scope({**scope.values, **values}, {**scope.functions, **functions})


def _build_run_scope(results: SessionResults, fit: Fit, run: Run) -> Scope:
    """Return the values and functions of `run`, a run of `fit`, that a lesson's expressions can name.

    `results` supplies the units.
    """

    def compute_prediction(*inputs: float) -> Measurement | None:
        """Return the run's prediction for `inputs`, with its unit, or None if the run diverged."""
        if run.status == "diverged":
            return None
        return Measurement(fit.predict([inputs], run)[0], results.data.y.to_predicted_quantity(fit.problem))

    def compute_step_length(number: int) -> float:
        """Return the Euclidean length of the step `number`, counted from 1, in the data's units."""
        return float(np.linalg.norm(_get_item(np.diff(run.path, axis=0), number, "iteration")))

    def compute_mean_loss(count: int) -> float:
        """Return the mean of the run's last `count` losses."""
        return float(run.losses[_get_item(range(run.steps, -1, -1), count, "iteration") :].mean())

    values: dict[str, Callable[[], Any]] = {
        **{name: partial(float, value) for name, value in run.parameters.items()},
        "parameters": lambda: descriptions.format_parameters(run),
        "loss": lambda: run.loss,
        "first_loss": lambda: float(run.losses[0]),
        "status": lambda: run.status,
        "iterations": lambda: run.steps,
        "prediction": lambda: compute_prediction(*results.prediction_request.input_values),
    }
    functions: dict[str, Callable[..., Any]] = {
        "parameter": lambda number: _get_item(list(run.parameters.values()), number, "parameter"),
        "predict": compute_prediction,
        "loss_after": lambda number: float(_get_item(run.losses[1:], number, "iteration")),
        "step_length": compute_step_length,
        "mean_loss": compute_mean_loss,
    }
    return Scope(values, functions)


def _get_item(items: Sequence[Any] | np.ndarray, number: object, noun: str) -> Any:
    """Return the item of `items` at the 1-based position `number`. `noun` names an item in errors."""
    if not isinstance(number, int | float) or number % 1 or number < 1:
        raise InputError(f"Each {noun} has a whole number, from 1.")
    if number > len(items):
        raise UndefinedValueError(
            f"There is no {noun} {number:g} with these settings: the count is {len(items)}."
        )
    return items[int(number) - 1]


def _count_baseline_iterations(results: SessionResults) -> int | None:
    """Return the iterations that plain descent needs at its best constant rate, or None if none converges."""
    baseline = results.studies.fit_from_lead_start(
        "baseline", optimizer="gd", schedule=None, rate=None, steps=0, batch=None
    )
    sweep = results.cache.get_or_compute_shared(
        "baseline_sweep",
        "Finding the best constant rate",
        (_count_baseline_iterations, results.problem, studies.get_reference_start(baseline)),
        lambda progress: studies.sweep_rates(baseline, progress),
    )
    return None if sweep.fastest is None else sweep.steps[sweep.fastest]
