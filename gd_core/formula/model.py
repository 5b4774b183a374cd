"""The model that a parsed formula defines once its names are bound to a dataset's columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gd_core.arrays import Array
from gd_core.bounds import UNBOUNDED, Bounds
from gd_core.formula.autodiff import get_partials, get_value, make_variable
from gd_core.formula.binding import INVERSES, bind_names
from gd_core.formula.parsing import Formula
from gd_core.formula.structure import (
    compute_angle_period,
    find_thresholds,
    has_kinks,
    is_differentiable,
    is_piecewise_constant,
    substitute_names,
)
from gd_core.formula.tape import Tape, Tracer
from gd_core.formula.tree import (
    Call,
    Name,
    Node,
    Number,
    compute_degree,
    evaluate_tree,
    find_angles,
    iter_nodes,
)
from gd_core.models import Model


@dataclass(frozen=True, eq=False)
class FormulaModel(Model):
    """A model that evaluates an expression tree, with derivatives by automatic differentiation."""

    tree: Node
    inputs: dict[str, int]  # the column index in x of each input name
    names: tuple[str, ...]  # of the parameters
    logarithm: Callable[[Array], Array] | None = None  # the transform of y, if the left side has one
    origins: dict[int, float] = field(default_factory=dict)  # by column: what `tree` subtracts from an input
    bounds: Bounds = UNBOUNDED  # that the search for initial values keeps to

    label = "Formula"

    @cached_property
    def linear_indices(self) -> list[int]:
        """The indices of the largest jointly linear set of parameters, such as a and c in a*exp(b*x) + c.

        It has no bounded parameter, since the search solves for these by unconstrained least squares.
        """

        def extend_greedily(first: int) -> list[int]:
            """Return the indices of a greedily chosen set of jointly linear parameters that includes `first`."""
            chosen: list[int] = []
            for i in dict.fromkeys([first, *candidates]):
                if self.is_linear_in({self.names[j] for j in [*chosen, i]}):
                    chosen.append(i)
            return sorted(chosen)

        is_bounded = np.broadcast_to(self.bounds.is_bounded, len(self.names))
        candidates = [
            i for i, name in enumerate(self.names) if not is_bounded[i] and self.is_linear_in({name})
        ]
        return max(map(extend_greedily, candidates), key=len, default=[])

    @cached_property
    def is_periodic(self) -> bool:  # type: ignore[override]
        """Whether the argument of some sine or cosine depends on both a parameter and an input."""
        return any(
            compute_degree(angle, self.names) and compute_degree(angle, self.inputs)
            for angle in find_angles(self.tree)
        )

    @cached_property
    def is_smooth(self) -> bool:  # type: ignore[override]
        """Whether the formula is known to be differentiable in its parameters wherever it is finite."""
        return is_differentiable(self.tree, self.names)

    def is_linear_in(self, names: Collection[str]) -> bool:
        """Return whether the formula is affine in the parameters `names` jointly, with the others held constant."""
        return compute_degree(self.tree, names) <= 1

    @cached_property
    def has_corners(self) -> bool:
        """Whether a parameter moves a jump or a corner of the curve, which gives the loss many local minima."""
        return has_kinks(self.tree, self.names) or bool(find_thresholds(self.tree, self.names))

    def invert_target_transform(self, prediction: Array) -> Array:
        """Return `prediction` in y's units, undoing any logarithm on the formula's left side."""
        with np.errstate(over="ignore"):
            return INVERSES[self.logarithm](prediction) if self.logarithm else prediction

    def with_fixed_values(self, values: Mapping[str, float]) -> FormulaModel:
        """Return the model in which each parameter in `values` is a constant."""
        is_free = np.array([name not in values for name in self.names])
        return replace(
            self,
            tree=substitute_names(self.tree, {name: Number(value) for name, value in values.items()}),
            names=tuple(name for name in self.names if name not in values),
            bounds=self.bounds.select_parameters(is_free),
        )

    def get_input_origins(self) -> dict[str, float]:
        """Return, by input name, the constant that the formula subtracts from that input, such as a first date."""
        return {name: self.origins[column] for name, column in self.inputs.items() if column in self.origins}

    def compute_period(self, values: Array) -> float | None:
        """Return the period of the formula's only sinusoid, if its argument is linear in the input."""
        angles = find_angles(self.tree)
        if len(angles) != 1 or compute_degree(angles[0], self.inputs) != 1:
            return None
        variables = dict.fromkeys(self.inputs, make_variable(0.0, 0))
        angle = evaluate_tree(angles[0], dict(zip(self.names, values, strict=True)) | variables)
        frequency = abs(float(get_partials(angle)[0]))
        return compute_angle_period(self.tree, angles[0]) / frequency if frequency else None

    @cached_property
    def threshold_names(self) -> tuple[str, ...]:  # type: ignore[override]
        """The parameters that occur only in comparisons and signs, as k does in where(x < k, a, b)."""
        return tuple(name for name in self.names if is_piecewise_constant(self.tree, name))

    def with_origins(self, origins: Array) -> FormulaModel:
        """Return the model in which each input x is replaced by x minus its column's entry in `origins`."""
        shifts = {column: float(origins[column]) for column in self.inputs.values() if origins[column]}
        replacements: dict[str, Node] = {
            name: Call(np.subtract, (Name(name), Number(shifts[column])))
            for name, column in self.inputs.items()
            if column in shifts
        }
        return replace(self, tree=substitute_names(self.tree, replacements), origins=shifts)

    def bind_values(self, x: Array, theta: Array) -> dict[str, Any]:
        """Return the value of each input and parameter by name, in shapes that broadcast to (runs, rows)."""
        columns = {name: x[:, column] for name, column in self.inputs.items()}
        return columns | dict(zip(self.names, theta[:, :, None], strict=True))

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the formula's value for each row of `x` and each column of `theta`: (rows, runs)."""
        with np.errstate(all="ignore"):  # outside its domain a formula gives NaN
            return evaluate_tree(self.tree, self.bind_values(x, theta)).T

    def derivative(self, x: Array, theta: Array, indices: Sequence[int] | None = None) -> tuple[Array, Array]:
        """Return the predictions and their Jacobian for the parameters at `indices`, by default all of them."""
        indices = tuple(range(len(theta)) if indices is None else indices)
        outputs = self._evaluate_tape(self._get_jacobian_tape(indices), x, theta)
        jacobian = np.zeros((theta.shape[1], len(indices), len(x)))
        prediction = outputs.pop("value")
        for index, partial_derivative in outputs.items():
            jacobian[:, index] = partial_derivative
        return prediction.T, _replace_non_finite(jacobian)

    def linearize_rows(
        self, x: Array, row_theta: Array, indices: Sequence[int] | None = None
    ) -> tuple[Array, Array]:
        """Like `derivative`, but each row of `x` has its own column of `row_theta`, (parameters, rows).

        Return the predictions, (rows,), and their Jacobian, (indices, rows).
        """
        indices = tuple(range(len(row_theta)) if indices is None else indices)
        with _ignore_float_errors():
            outputs = self._get_jacobian_tape(indices).evaluate_tape(
                [*(x[:, column] for column in self.inputs.values()), *row_theta]
            )
        prediction, jacobian = outputs.pop("value"), np.zeros((len(indices), len(x)))
        for index, partial_derivative in outputs.items():
            jacobian[index] = partial_derivative
        return prediction, _replace_non_finite(jacobian)

    def second_derivative(self, x: Array, theta: Array, loss_derivative: Array) -> Array:
        """Return the sum over rows of `loss_derivative` times the prediction's Hessian, for each run."""
        hessian = super().second_derivative(x, theta, loss_derivative)
        with np.errstate(all="ignore"):
            for (i, j), second in self._evaluate_tape(self._hessian_tape, x, theta).items():
                hessian[:, i, j] = hessian[:, j, i] = _replace_non_finite(loss_derivative.T * second).sum(
                    axis=1
                )
        return hessian

    # Each derivative is traced once to a tape, which is then evaluated on arrays.

    @cached_property
    def _tracers(self) -> dict[str, Any]:
        """A symbolic placeholder for each input and parameter, by name, which records the operations applied to it."""
        return {name: Tracer(name) for name in (*self.inputs, *self.names)}

    @cached_property
    def _jacobian_tapes(self) -> dict[tuple[int, ...], Tape]:
        """The cache of recorded operation lists (tapes) for `derivative`, keyed by its `indices`."""
        return {}

    def _get_jacobian_tape(self, indices: tuple[int, ...]) -> Tape:
        """Return the recorded numpy operations (a tape) that compute the prediction and its derivatives.

        The derivatives are for the parameters at `indices`. Each tape is traced once and cached.
        """
        if indices not in self._jacobian_tapes:
            variables = {
                self.names[i]: make_variable(Tracer(self.names[i]), j) for j, i in enumerate(indices)
            }
            result = self._trace_tree(self._tracers | variables)
            self._jacobian_tapes[indices] = Tape(
                list(self._tracers), dict([("value", get_value(result)), *get_partials(result).items()])
            )
        return self._jacobian_tapes[indices]

    @cached_property
    def _hessian_tape(self) -> Tape:
        """The recorded numpy operations (a tape) that compute the prediction's nonzero second derivatives.

        Its results are keyed by parameter indices (i, j) with i <= j.
        """
        nested_duals = {
            name: make_variable(make_variable(Tracer(name), i), i) for i, name in enumerate(self.names)
        }
        firsts = self._trace_tree(self._tracers | nested_duals).partials
        seconds = {
            (i, j): partial_ij for i in firsts for j, partial_ij in get_partials(firsts[i]).items() if i <= j
        }
        return Tape(list(self._tracers), seconds)

    def _trace_tree(self, values: dict[str, Any]) -> Any:
        """Evaluate the formula on the symbolic `values`, by name, so that the result records its operations."""
        with np.errstate(all="ignore"):  # tracing evaluates constants, such as log(0)
            return evaluate_tree(self.tree, values)

    def _evaluate_tape(self, tape: Tape, x: Array, theta: Array) -> dict[Any, Any]:
        """Run the recorded operations `tape` on the inputs `x` and parameters `theta`, and return the results."""
        with _ignore_float_errors():
            return tape.evaluate_tape(
                [*(x[:, column] for column in self.inputs.values()), *theta[:, :, None]]
            )

    def find_undefined_call(self, x: Array) -> tuple[Callable[..., Any], int] | None:
        """Find a call that depends on no parameter and is not finite on some row of `x`.

        Return its function and the index of the first such row, or None if there is no such call.
        """
        columns = self.bind_values(x, np.zeros((len(self.names), 1)))
        for node in reversed(list(iter_nodes(self.tree))):  # innermost first
            if isinstance(node, Call) and not compute_degree(node, self.names):
                with np.errstate(all="ignore"):
                    is_undefined = ~np.isfinite(evaluate_tree(node, columns))
                if is_undefined.any():
                    return node.function, int(is_undefined.argmax())
        return None


def _ignore_float_errors() -> np.errstate:
    """Return a context that ignores floating-point errors, but keeps the caller's overflow callback if it has one."""
    return np.errstate(all="ignore", over="call" if np.geterr()["over"] == "call" else "ignore")


def _replace_non_finite(derivatives: Array) -> Array:
    """Set the non-finite entries of `derivatives` to 0 in place, and return the array.

    The chain rule gives 0 × ∞ for x^b at x = 0, and in the tails of a sigmoid. In both cases the limit is 0.
    """
    if not (is_finite := np.isfinite(derivatives)).all():
        derivatives[~is_finite] = 0
    return derivatives


def bind_formula(formula: Formula, column_count: int, names: Sequence[str], y_name: str = "") -> FormulaModel:
    """Return the model for `formula` on a dataset with `column_count` inputs `names` and the target `y_name`.

    Raise `InputError` if `bind_names` does.
    """
    return FormulaModel(formula.right, *bind_names(formula, column_count, names, y_name))
