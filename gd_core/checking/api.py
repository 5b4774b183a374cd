"""The Python entry points `check` and `grade`. Only `check` calls a learner's function, in their own process."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gd_core import validation
from gd_core.arrays import Array, Mask
from gd_core.checking.answers import Answer
from gd_core.checking.diagnosis import Diagnosis, diagnose
from gd_core.checking.grading import DEFAULT_TOLERANCE, Grade, Grader, Submission
from gd_core.checking.reference import (
    build_correct_implementation,
    configure_single_start,
    get_unsupported_reason,
)
from gd_core.checking.rounded_numbers import to_text
from gd_core.descent import StepContext
from gd_core.optimizers import OPTIMIZERS
from gd_core.problem.aliases import accept_option_aliases
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver.preparation import prepare_problem
from gd_core.validation import InputError

GRADIENT_STEP_COUNT = (
    6  # steps taken with a gradient function: some faults appear only once w and b are nonzero
)
GRADIENT_SIGNATURES = "gradient(w, b), gradient(x, y, w, b), gradient(theta) or gradient(x, y, theta)"
ROW_WEIGHT_KEYWORDS = ("sigma", "sample_weight")


@accept_option_aliases
def check(
    x: ArrayLike,
    y: ArrayLike,
    *,
    rate: float | None = None,
    steps: int | None = None,
    w: ArrayLike | None = None,
    b: ArrayLike | None = None,
    first_loss: ArrayLike | None = None,
    history: Any = None,
    gradient: Callable[..., Any] | None = None,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Diagnosis:
    """Check the result of your own gradient descent code, and diagnose why it differs from the correct one.

    Give the settings that your code used, and at least one of: `w` and `b`, `first_loss`, `history` or
    `gradient`. Numbers may be text as numpy or torch print them. Give all their digits, which set the tolerance.

    Parameters
    ----------
    x : array_like of shape (rows,) or (rows, features)
        Feature values. Rows with nan in `x` or `y` are dropped, and a note says so.
    y : array_like of shape (rows,)
        Target values.
    rate : float, optional
        Your learning rate. Required with `history`; otherwise, if omitted, one is chosen and a note names it.
    steps : int, optional
        Your step count. If omitted, correct parameters from any step are accepted, and mistakes are
        simulated until they converge.
    w : float, str or array_like, optional
        Your final coefficients, one for each feature. Requires `b`.
    b : float or str, optional
        Your final intercept. Requires `w`.
    first_loss : float or str, optional
        The first loss that your code printed, before or after the first update.
    history : str or iterable of rows, optional
        Your loop's console output, or a row with each w and then b for each step. Steps may be skipped.
    gradient : callable, optional
        Your gradient function, which is called in this process for six steps. It takes ``(w, b)``,
        ``(x, y, w, b)``, ``(theta)`` or ``(x, y, theta)``, where theta holds each w and then b, and returns
        ``(dw, db)``. It cannot be combined with `history`.
    names : sequence of str, optional
        Feature names, as in `fit`.
    **options
        Other keywords of `fit`, such as `loss`, `model`, `optimizer`, `start` and `standardize`. The start
        is zero by default. With `rate` set, `x` is not standardized by default.

    Returns
    -------
    Diagnosis
        Print it, or read its `causes`, `notes`, `first_wrong_step` and `wrong_weights`.

    Raises
    ------
    InputError
        If the data, an option or the answer is invalid; if the model is a formula or a network; if
        `sigma`, `sample_weight`, `fixed` or `bounds` is set; if
        `history` cannot be parsed or compared; or if `gradient` has an unsupported signature or result.

    Examples
    --------
    >>> check([1, 2, 3], [2, 4, 7], rate=0.1, steps=1, w=-1.033333, b=-0.433333).causes[0].name
    'wrong-sign'
    """
    settings, row_weights = _parse_keywords(options | {"rate": rate, "steps": steps})
    answer = Answer.read(w, b, first_loss, optional=history is not None or gradient is not None)
    missing = ""
    if (has_nan := _find_nan_rows(x, y)).any():
        suffix = f" and {has_nan.sum() - 1:,} more" if has_nan.sum() > 1 else ""
        missing = f"row {has_nan.argmax()}{suffix} (counting from 0)"
        x = _drop_rows(x, has_nan)
        y = _drop_rows(y, has_nan)
        row_weights = {
            keyword: _drop_rows(values, has_nan) if np.shape(values)[:1] == has_nan.shape else values
            for keyword, values in row_weights.items()
        }
    problem = prepare_problem(x, y, settings, names, **row_weights)
    if gradient is not None and not get_unsupported_reason(problem, settings):
        if history is not None:
            raise InputError("Give either history or gradient, not both.")
        if not answer and OPTIMIZERS[settings.optimizer or "gd"].has_normalized_steps:
            # Adaptive optimizers such as Adam would cancel a wrong factor in the gradient.
            settings = replace(settings, optimizer=None, rate=None)
        problem, settings = configure_single_start(
            problem, replace(settings, standardize=bool(settings.standardize))
        )
        settings = replace(settings, rate=build_correct_implementation(problem, settings).loop.config.rate)
        history = _simulate_gradient_history(gradient, problem, settings, np.ndim(x), np.shape(y))
    diagnosis = diagnose(problem, settings, answer, history=history, missing=missing)
    if gradient is not None and (rate is None or settings.optimizer != options.get("optimizer")):
        method = f"{diagnosis.fit.config.optimizer.label} at a rate of {settings.rate:g}"
        remark = f"{method} was used to follow your gradient."
        diagnosis = replace(diagnosis, remarks=[*diagnosis.remarks, remark])
    return (
        replace(diagnosis, remarks=[*diagnosis.remarks, f"Left out {missing}: nan."])
        if missing
        else diagnosis
    )


@accept_option_aliases
def grade(
    x: ArrayLike,
    y: ArrayLike,
    submissions: Iterable[Submission],
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    names: Sequence[str] | None = None,
    **options: Any,
) -> list[Grade]:
    """Grade the final parameters of a whole class, and name the mistake behind each wrong answer.

    Parameters
    ----------
    x, y : array_like
        The assignment's data, as in `fit`.
    submissions : iterable of mapping
        For each student, a number or its text by parameter name: "w" and "b" for a line with one input.
    tolerance : float, default 0.001
        The largest relative error of a parameter that passes. It does not depend on the submitted digits.
    names : sequence of str, optional
        Feature names, as in `fit`.
    **options
        The keywords of `fit` that the assignment prescribes, such as `rate` and `steps`.

    Returns
    -------
    list of Grade
        The `passed`, `cause` and `feedback` of each submission, in order.

    Raises
    ------
    InputError
        If the data or an option is invalid, or the options do not determine one finite answer. An invalid
        submission raises no exception: its cause is "blank" or "malformed".

    Examples
    --------
    >>> submissions = [{"w": 1.033333, "b": 0.433333}, {"w": -1.033333, "b": -0.433333}]
    >>> [result.cause for result in grade([1, 2, 3], [2, 4, 7], submissions, rate=0.1, steps=1)]
    ['correct', 'wrong-sign']
    """
    settings, row_weights = _parse_keywords(options)
    problem = prepare_problem(x, y, settings, names, **row_weights)
    return Grader.from_problem(problem, settings, tolerance).grade_submissions(submissions)


def _parse_keywords(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Return the `Options` in `keywords`, and the row weights by keyword. Raises InputError for an unknown keyword."""
    row_weights = {keyword: keywords[keyword] for keyword in ROW_WEIGHT_KEYWORDS if keyword in keywords}
    keywords = {keyword: value for keyword, value in keywords.items() if keyword not in row_weights}
    for keyword in keywords:
        validation.check_choice("keyword", keyword, [field.name for field in fields(Options)])
    return Options(**keywords), row_weights


def _find_nan_rows(x: Any, y: Any) -> Mask:
    """Return a mask of the rows with nan in `x` or `y`, or an empty mask if they are not numeric columns."""
    try:
        return np.isnan(np.column_stack([x, y]).astype(float)).any(axis=1)
    except TypeError, ValueError:  # data validation reports the specific error later
        return np.zeros(0, dtype=bool)


def _drop_rows(values: Any, row_mask: Mask) -> Any:
    """Return `values` without the rows where `row_mask` is true."""
    return (values if hasattr(values, "shape") else np.asarray(values))[~row_mask]


def _simulate_gradient_history(
    gradient: Callable[..., Any], problem: Problem, options: Options, x_ndim: int, y_shape: tuple[int, ...]
) -> Array:
    """Return the iterates, (steps + 1, parameters), of a correct loop that uses the learner's `gradient`.

    `gradient` receives x and y in the learner's original shapes, given by `x_ndim` and `y_shape`.
    """
    x, feature_count = problem.full_objective.x[:, :-1], problem.space.coefficient_count
    x = x[:, 0] if x_ndim == 1 and feature_count == 1 else x
    argument_count = _count_required_arguments(gradient)

    def call_gradient(context: StepContext) -> Array:
        """Call the learner's function at `context.theta` with the arguments that it takes, and return a column."""
        theta = context.theta[:, 0].copy()
        parameters = (
            (theta[0] if x.ndim == 1 else theta[:feature_count], theta[feature_count])
            if argument_count % 2 == 0
            else (theta,)
        )
        data_arguments = (x.copy(), problem.y.reshape(y_shape).copy()) if argument_count > 2 else ()
        return _flatten_gradient(gradient(*data_arguments, *parameters), problem)[:, None]

    loop = build_correct_implementation(problem, options).with_gradient(call_gradient).loop
    with np.errstate(all="ignore"):
        iterates = loop.simulate_iterates(steps=GRADIENT_STEP_COUNT)
    if iterates.shape[1] < 2:
        raise InputError("gradient returned nan or inf at the start, so no step can be compared.")
    return iterates.T if options.standardize else problem.space.to_user(iterates).T


def _count_required_arguments(gradient: Any) -> int:
    """Return the number of required positional parameters of `gradient`, which must be 1 to 4."""
    parameters = inspect.signature(gradient).parameters.values() if callable(gradient) else ()
    count = sum(
        parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        for parameter in parameters
    )
    if not 1 <= count <= 4:
        raise InputError(f"gradient must be a function such as {GRADIENT_SIGNATURES}.")
    return count


def _flatten_gradient(returned: Any, problem: Problem) -> Array:
    """Return the learner's gradient `returned` as a 1-D array, which must have `problem.parameter_count` elements."""
    try:
        flat = np.array(to_text(returned).split(), dtype=float)
    except ValueError:
        flat = np.empty(0)
    if len(flat) != problem.parameter_count:
        raise InputError(
            f"gradient must return (dw, db) with {problem.parameter_count} values in total, got {len(flat):,}."
        )
    return flat
