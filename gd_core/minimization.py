"""Minimization of a function or a formula, with no data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gd_core.arrays import Array
from gd_core.descent import Progress
from gd_core.fitting import solve_problem
from gd_core.problem.aliases import accept_option_aliases
from gd_core.problem.function_problem import (
    FunctionProblem,
    balance_value_scale,
    build_function_problem,
    estimate_value_scale,
    sample_box_points,
)
from gd_core.problem.options import Options, normalize_range, normalize_starts
from gd_core.results.fit_result import Fit
from gd_core.solver.starts import choose_starts
from gd_core.solver.termination_reasons import UNBOUNDED
from gd_core.validation import InputError

DEFAULT_START_COUNT = 32  # with fewer, one of four minima is occasionally missed
MULTISCALE_CANDIDATE_COUNT, MULTISCALE_START_COUNT, MULTISCALE_DECADES = 512, 4, 15


@accept_option_aliases
def minimize(
    surface: str | Callable[..., Any],
    *,
    optimizer: str | None = None,
    beta: float | None = None,
    beta2: float | None = None,
    schedule: str | None = None,
    rate: float | None = None,
    steps: int | None = None,
    start: ArrayLike | Mapping[str, float] | Sequence[Mapping[str, float]] | None = None,
    starts: int | None = None,
    w_range: ArrayLike | None = None,
    b_range: ArrayLike | None = None,
    seed: int | None = 0,
    progress: Progress | None = None,
) -> Fit:
    """Find the local minima of a formula or a function, by descent from many starts.

    Every setting that is None is chosen automatically.

    Parameters
    ----------
    surface : str or callable
        A formula such as "x**2 + 10*y**2", or a function of several numbers, or of one array as long as
        `start`.
    optimizer : str, optional
        A key of `OPTIMIZERS`, other than "gauss-newton".
    beta : float, optional
        The decay factor of the moving average in momentum, RMSProp or Adam.
    beta2 : float, optional
        The decay factor of the moving average of squared gradients.
    schedule : str, optional
        The learning-rate schedule: a key of `SCHEDULES`.
    rate : float, optional
        The learning rate.
    steps : int, optional
        The number of steps. By default, the descent runs until it converges.
    start : array_like, mapping or sequence of mappings, optional
        One start or several, each as values in order or by variable name.
    starts : int, optional
        The number of random starts. By default 32, or none if `start` is given.
    w_range, b_range : (float, float), optional
        The range of the random starts in the first variable, and in the second.
    seed : int, default 0
        Seeds the random starts. None is the same as 0.
    progress : callable, optional
        Called with the completed fraction.

    Returns
    -------
    Fit
        `parameters` and `loss` give the lowest point found, and `valleys` every local minimum that was
        reached. The result cannot predict.

    Raises
    ------
    InputError
        If `surface` or an option is invalid.

    Examples
    --------
    >>> import gd_core
    >>> result = gd_core.minimize("(x - 1)**2 + 10*(y + 2)**2")
    >>> {name: round(value, 3) for name, value in result.parameters.items()}
    {'x': 1.0, 'y': -2.0}
    """
    options = Options(
        optimizer=optimizer, beta=beta, beta2=beta2, schedule=schedule, rate=rate, steps=steps,
        start=normalize_starts(start), starts=DEFAULT_START_COUNT if starts is None and start is None else starts,
        w_range=normalize_range("w", w_range), b_range=normalize_range("b", b_range), seed=seed or 0,
        formula=surface if isinstance(surface, str) else None,
    )  # fmt: skip
    return solve_problem(prepare_function_problem(surface, options), options, progress=progress)


def validate_function_options(options: Options) -> None:
    """Raise InputError if `options` selects mini-batches, Gauss–Newton or constraints, which need data."""
    if options.fixed or options.bounds:
        raise InputError(
            "Fixed values and bounds apply to a model of a table, not to a function with no data."
        )
    if options.batch or options.optimizer == "gauss-newton":
        method = "Stochastic or mini-batch descent" if options.batch else "Gauss–Newton"
        raise InputError(f"{method} needs a table, and a function has none.")


def prepare_function_problem(surface: str | Callable[..., Any], options: Options) -> FunctionProblem:
    """Return the problem of minimizing `surface`, a formula or a Python function.

    A preliminary descent supplies its best known minimum, its scales and whether it is unbounded below.
    """
    validate_function_options(options)
    problem = build_function_problem(surface, options)
    # A pilot of a Python function would cost far more than the descents from the starts that the user chose.
    if not (problem.model.has_exact_derivatives or options.random_start_count):
        starts = choose_starts(problem, options)
        lowest = starts[:, [problem.objective.value(starts).argmin()]]
        with np.errstate(all="ignore"):
            return balance_value_scale(replace(problem, search_minimum=lowest), lowest)
    points = sample_box_points(problem.start_box, 48 if problem.parameter_count <= 4 else 8)
    points = points[:, np.isfinite(problem.objective.value(points))]
    if not points.size:
        return problem
    pilot = solve_problem(problem, Options(), points)
    is_unbounded = any(run.termination == UNBOUNDED for run in pilot.runs)
    if not (pilot.valleys or is_unbounded):
        pilot = solve_problem(
            problem, Options(), np.hstack([pilot.best.theta, _draw_multiscale_starts(problem)])
        )
    if not pilot.valleys:
        return replace(problem, is_unbounded=is_unbounded)
    minimum, box = pilot.valleys[0].runs[0].theta, problem.start_box
    # If the minimum is outside the start box, centre the box on it.
    if ((minimum < box[:, :1]) | (minimum > box[:, 1:])).any():
        box = minimum + np.maximum(np.diff(box), np.abs(minimum)) * [-0.5, 0.5]
        problem = replace(problem, target_scale=estimate_value_scale(problem.objective, box))
    with np.errstate(all="ignore"):
        return balance_value_scale(
            replace(problem, search_minimum=minimum, start_box=box, is_unbounded=is_unbounded), minimum
        )


def _draw_multiscale_starts(problem: FunctionProblem) -> Array:
    """Return the lowest of many random points, with each variable scaled down by a random power of ten.

    From a start that is orders of magnitude too large, a curved valley may be too long to follow.
    """
    points = sample_box_points(problem.start_box, MULTISCALE_CANDIDATE_COUNT)
    scales = 10 ** -np.random.default_rng(1).uniform(0, MULTISCALE_DECADES, points.shape)
    points = np.clip(points * scales, problem.start_box[:, :1], problem.start_box[:, 1:])
    values = problem.objective.value(points)
    points, values = points[:, np.isfinite(values)], values[np.isfinite(values)]
    return points[:, values.argsort()[:MULTISCALE_START_COUNT]]
