"""Minimization of a formula or a Python function with no data.

The function is wrapped as a one-row dataset whose loss is the prediction itself, so that the same solver and
plots apply.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.curvature import SecondOrderObjective
from gd_core.dataset import Dataset
from gd_core.formula.binding import MAX_PARAMETERS
from gd_core.formula.model import FormulaModel
from gd_core.formula.parsing import parse_objective
from gd_core.formula.tree import list_names
from gd_core.losses import Loss
from gd_core.models import Model
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.problem.data_problem import Problem
from gd_core.problem.function_model import FunctionModel
from gd_core.problem.geometry import Geometry
from gd_core.problem.options import Options, is_named_start
from gd_core.problem.parameter_space import ParameterSpace
from gd_core.problem.reference_scales import ReferenceScales
from gd_core.tolerances import FUNCTION_POSITION_TOLERANCE
from gd_core.validation import InputError

# Start range of each variable. It contains the minima of the classic test functions.
DEFAULT_START_RANGE = (-5.0, 5.0)
# Largest ratio of `target_scale` to the variation along the variable with the least effect.
MAX_SPREAD_RATIO = 1e3


class IdentityLoss(Loss):
    """A loss that equals the prediction, so that the solver minimizes the model's own value."""

    label = "Height"

    def value(self, prediction: Array, y: Array) -> Array:
        """Return `prediction` itself, which is the value of the function to minimize."""
        return prediction

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return ones, the derivative of the identity."""
        return np.ones_like(prediction)


class FunctionObjective(ChunkedObjective):
    """The objective of a function with no data, which is the value of `model`."""

    def hessian(self, theta: Array) -> Array:
        """Return the function's Hessian at each column of `theta`, expressed in `basis`."""
        second_derivative = self.model.second_derivative(self.x, theta, np.ones((1, theta.shape[1])))
        return self.basis @ second_derivative @ self.basis.mT


class PythonFunctionObjective(FunctionObjective):
    """The objective of a Python function, which bypasses the loss and the chain rule of a dataset."""

    model: FunctionModel

    def value(self, theta: Array) -> Array:
        """Return the function's value at each column of `theta`."""
        values: Array = self.model.predict(self.x, theta)[0]
        return values

    def gradient(self, theta: Array) -> Array:
        """Return the function's gradient at each column of `theta`, which is cached for the last `theta`."""
        return self._evaluate_cached(PythonFunctionObjective._compute_gradient_of_model, theta)

    def _compute_gradient_of_model(self, theta: Array) -> Array:
        """Return the function's gradient at each column of `theta`, without caching."""
        return self.model.compute_gradient(theta)


@dataclass(frozen=True, eq=False)
class FunctionProblem(Problem):
    """The problem of minimizing a function with no data.

    Its reference scales are the width of the start box and `target_scale`, the function's typical variation
    in that box.
    """

    is_unbounded: bool = False  # a run was observed to decrease without bound
    # Change of the function along its steepest variable, in multiples of `target_scale`.
    scale_ratio: float = 1.0

    has_data = False

    @cached_property
    def scales(self) -> ReferenceScales:
        """The magnitudes by which tolerances are scaled, derived from the function's typical variation."""
        scale = self.target_scale
        return ReferenceScales(scale, scale, self.scale_ratio, curvature=1 / scale, relative_rounding=1e-15)

    @property
    def geometry(self) -> FunctionGeometry:
        """The measure of distance and curvature for this function, in widths of the range of random starts."""
        return FunctionGeometry(self)


@dataclass(frozen=True)
class FunctionGeometry(Geometry):
    """The geometry of a function, which has no predictions, so that distance is in widths of the start box."""

    problem: FunctionProblem

    def compute_root(self, theta: Array) -> Array:
        """Return a diagonal matrix for each run that divides each variable by the width of its start range.

        A function has no Jacobian, so this is the matrix R for which the norm of R @ step measures a step.
        """
        return np.tile(
            np.diag(self.problem.target_scale / np.ptp(self.problem.start_box, axis=1)),
            (theta.shape[1], 1, 1),
        )

    def compute_signatures(self, theta: Array) -> Array:
        """Return the coordinates by which runs are compared: `theta` over the width of each start range."""
        return theta / np.diff(self.problem.start_box)

    def match_signatures(self, signatures: Array, reference: Array) -> Mask:
        """Return which points are the same minimum as `reference`: close to it, or joined by a level segment.

        `signatures`, (variables, runs), and `reference` are positions from `compute_signatures`.
        """
        between = (
            reference[:, None] + np.sqrt(np.linspace(0, 1, 8))[:, None] * (signatures - reference)[:, None]
        )
        values = self.problem.objective.value(
            np.diff(self.problem.start_box) * between.reshape(len(reference), -1)
        ).reshape(8, -1)
        return (np.abs(signatures - reference).max(axis=0) <= FUNCTION_POSITION_TOLERANCE) | (
            np.ptp(values, axis=0) <= 1e-12 * self.problem.target_scale
        )

    def compute_curvature_range(self) -> tuple[float, float]:
        """Return the extreme absolute Hessian eigenvalues at the best minimum, or their medians over the start box."""
        default = (
            self.problem.scale_ratio
            * self.problem.target_scale
            / float(np.ptp(self.problem.start_box, axis=1).max()) ** 2
        )
        with np.errstate(all="ignore"):
            hessian = self.problem.objective.hessian(
                sample_box_points(self.problem.start_box)
                if self.problem.search_minimum is None
                else self.problem.search_minimum
            )
        eigenvalues = np.median(
            np.sort(np.abs(np.linalg.eigvalsh(np.where(np.isfinite(hessian), hessian, 0)))), axis=0
        )
        largest = float(eigenvalues[-1]) if eigenvalues[-1] > 1e-3 * default else default
        return float(eigenvalues[0]) if eigenvalues[0] > 1e-9 * largest else largest, largest


def sample_box_points(box: Array, count: int = 48) -> Array:
    """Return `count` uniform random points in `box`, with a fixed seed: (parameters, count)."""
    return np.random.default_rng(0).uniform(box[:, :1], box[:, 1:], (len(box), count))


def estimate_value_scale(objective: SecondOrderObjective, box: Array) -> float:
    """Return the typical variation of `objective` in `box`: its median minus its minimum at random points.

    Raises `InputError` if it is not finite at any of them.
    """
    values = objective.value(sample_box_points(box))
    if not (values := values[np.isfinite(values)]).size:
        raise InputError(
            "The function has no finite value at any sampled point in the range of the starts. "
            "Give a range inside its domain."
        )
    return float(np.median(values) - values.min() or np.ptp(values) or 1.0)


def balance_value_scale(problem: FunctionProblem, minimum: Array) -> FunctionProblem:
    """Return `problem` with `target_scale`, on which the tolerances depend, lowered to suit its flattest variable.

    A variable's effect is measured at random points, and also at `minimum`, where it is not lost in the
    rounding error of a steep term.
    """
    box, objective = problem.start_box, problem.objective
    points = np.hstack([sample_box_points(box, 8), minimum, minimum])
    offsets = np.diag(np.ptp(box, axis=1) / 2)[:, :, None] * np.append(np.ones(points.shape[1] - 1), -1)
    displaced = objective.value((points[:, None] + offsets).reshape(len(box), -1)).reshape(len(box), -1)
    changes = np.abs(displaced - objective.value(points))  # (variables, points)
    in_box, at_minimum = np.median(changes[:, :-2], axis=1), changes[:, -2:].min(axis=1)
    variations = np.fmax(in_box, at_minimum)
    scale = min(
        [problem.target_scale, *(MAX_SPREAD_RATIO * float(value) for value in variations if value > 0)]
    )
    return replace(problem, target_scale=scale, scale_ratio=problem.target_scale / scale)


def build_function_problem(surface: str | Callable[..., Any], options: Options) -> FunctionProblem:
    """Return the problem of minimizing `surface`, a formula or a Python function."""
    model, names = (
        _build_function_model(surface, options) if callable(surface) else _build_formula_model(surface)
    )
    box = np.tile(DEFAULT_START_RANGE, (len(names), 1))
    for i, bounds in enumerate([options.w_range, options.b_range][: len(names)]):
        box[i] = bounds if bounds and bounds[0] < bounds[1] else box[i]
    objective_type = PythonFunctionObjective if callable(surface) else FunctionObjective
    objective = objective_type(
        model, IdentityLoss(), np.zeros((1, 0)), np.zeros((1, 1)), basis=np.eye(len(names))
    )
    value_scale = estimate_value_scale(objective, box)
    space = ParameterSpace.from_scales(names, np.ones(len(names)), standardized=False)
    return FunctionProblem(
        Dataset(objective.x, np.zeros(1)), model, space, objective, value_scale, box, False, len(names)
    )


def _build_formula_model(text: str) -> tuple[Model, tuple[str, ...]]:
    """Return the model for the formula `text`, and its variable names.

    The names are in natural sort order, so that a start is (x, y) however the formula is written.
    """
    tree = parse_objective(text)
    names = sorted(list_names(tree), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    if not 1 <= len(names) <= MAX_PARAMETERS:
        raise InputError(
            f"The formula needs from 1 to {MAX_PARAMETERS} variables, such as x and y. It has {len(names)}."
        )
    return FormulaModel(tree, {}, tuple(names)), tuple(names)


def _build_function_model(function: Callable[..., Any], options: Options) -> tuple[Model, tuple[str, ...]]:
    """Return the model for `function`, and its variable names.

    `function` takes either one number per variable, or one array as long as the first of `options.start`.
    """
    required_names = [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
    ]
    start_length = len(options.start[0]) if options.start and not is_named_start(options.start[0]) else 1
    if len(required_names) == 1 and start_length > 1:
        return FunctionModel(function, takes_array=True), tuple(f"x{i + 1}" for i in range(start_length))
    try:
        FunctionModel(function, takes_array=False).predict(np.empty(0), np.ones((len(required_names), 1)))
    except (IndexError, TypeError) as error:
        raise InputError(
            f"Give a start, to set the length of the function's array argument. The function raised: {error}"
        ) from error
    return FunctionModel(function, takes_array=False), tuple(required_names)
