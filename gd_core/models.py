"""Models, which map inputs and parameters to predictions. `FormulaModel` adds user-defined formulas."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gd_core.arrays import Array

type ElementwiseFunction = Callable[[Array], Array]


class Model(ABC):
    """A differentiable function of inputs `x`, (rows, columns), and parameters `theta`, (parameters, runs).

    To add a model, implement `predict` and `derivative`, set `label`, and add an instance to `MODELS`. Its `x`
    has a column per input and then a column of ones. Its `theta` has a w per input, then b, and then
    `extra_parameter_names`. The other attributes tell the solver what it may assume.
    """

    label: str
    extra_parameter_names: tuple[str, ...] = ()
    target_kinds: tuple[str, ...] = ("continuous",)  # it accepts each loss whose `target_kind` is listed
    logarithm: ElementwiseFunction | None = None  # the transform of y that it predicts, if any

    is_linear_predictor: bool = False  # whether the prediction is x @ theta
    is_smooth: bool = False  # whether it is known to be differentiable; if not, the solver tests it
    is_periodic: bool = False  # whether it has a frequency to fit
    threshold_names: tuple[str, ...] = ()  # the parameters in which the prediction is piecewise constant
    is_identifiable: bool = True  # whether its parameters have a meaning, and so standard errors
    has_exact_derivatives: bool = True  # if not, each derivative costs many predictions
    is_costly: bool = False  # whether a step is slow even on few rows
    needs_search: bool = True  # whether a seeded global search precedes the descent
    needs_full_hessian: bool = False  # whether Gauss–Newton is too slow, as it is for large residuals

    @abstractmethod
    def predict(self, x: Array, theta: Array) -> Array:
        """Return the predictions, with shape (rows, runs)."""

    @abstractmethod
    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the predictions and their Jacobian, with shape (runs, parameters, rows).

        A Jacobian that is the same for all runs may have shape (parameters, rows).
        """

    def second_derivative(self, x: Array, theta: Array, loss_derivative: Array) -> Array:
        """Return the sum over rows of `loss_derivative`, (rows, runs), times the Hessian of the prediction.

        The result has shape (runs, parameters, parameters). The default, 0, suits a model linear in `theta`.
        """
        return np.zeros((theta.shape[1], len(theta), len(theta)))

    def is_linear_in(self, names: Collection[str]) -> bool:
        """Return whether the prediction is known to be jointly linear in the parameters `names`."""
        return self.is_linear_predictor

    def with_coarse_derivatives(self) -> Model:
        """Return the same model with cheaper, less accurate derivatives, if it has such a choice."""
        return self

    def transform_target(self, y: Array) -> Array:
        """Return `y` on the scale of the predictions."""
        return self.logarithm(y) if self.logarithm else y

    def transform_sigma(self, sigma: Array, y: Array) -> Array:
        """Return the standard deviation of the transformed `y`, to first order, given that of `y`."""
        return sigma / y * self.logarithm(np.array(np.e)) if self.logarithm else sigma

    def get_input_origins(self) -> dict[str, float]:
        """Return, by name, the constant that the model subtracts from each input. The default is none."""
        return {}

    def compute_period(self, values: Array) -> float | None:
        """Return the period in the only input, for the user's parameters `values`, or None if there is none."""
        return None

    def invert_target_transform(self, prediction: Array) -> Array:
        """Return `prediction` in the units of y. This is the inverse of `transform_target`."""
        return prediction


class Line(Model):
    """The linear model w·x + b."""

    label = "Line"
    is_linear_predictor, needs_search = True, False

    def predict(self, x: Array, theta: Array) -> Array:
        """Return w·x + b for each row and run. The last column of `x` is ones."""
        return x @ theta

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the predictions w·x + b and their Jacobian, which is `x` transposed."""
        return x @ theta, x.T  # the same for every run


class Logistic(Line):
    """The linear model as a logit: the probability of the positive class is sigmoid(w·x + b)."""

    label = "Logistic"
    target_kinds = ("binary",)


@dataclass(frozen=True)
class ActivationModel(Model):
    """The model level + height × activation(w·x + b). The parameters are w…, b, level and height."""

    label: str
    activation: ElementwiseFunction
    activation_derivative: ElementwiseFunction
    activation_second_derivative: ElementwiseFunction
    start_ranges: tuple[float, float]  # the extent of random starts in w and in b, for standardized x
    is_smooth: bool = False

    extra_parameter_names = ("level", "height")
    needs_full_hessian = True

    @cached_property
    def is_periodic(self) -> bool:  # type: ignore[override]
        """Whether the activation is a sine."""
        return self.activation is np.sin

    def compute_period(self, values: Array) -> float | None:
        """Return the period 2π / |w| for the parameters `values`, or None unless the activation is a sine."""
        return 2 * np.pi / abs(float(values[0])) if self.is_periodic and values[0] else None

    def predict(self, x: Array, theta: Array) -> Array:
        """Return level + height × activation(w·x + b), with shape (rows, runs)."""
        level, height = theta[-2:]
        return level + height * self.activation(x @ theta[:-2])

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the predictions, (rows, runs), and their Jacobian, (runs, parameters, rows)."""
        z, (level, height) = x @ theta[:-2], theta[-2:]
        activation = self.activation(z)
        jacobian = np.ones((theta.shape[1], len(theta), len(x)))  # the derivative for `level` stays 1
        jacobian[:, :-2] = (height * self.activation_derivative(z)).T[:, None] * x.T
        jacobian[:, -1] = activation.T
        return level + height * activation, jacobian

    def second_derivative(self, x: Array, theta: Array, loss_derivative: Array) -> Array:
        """Return the sum over rows of `loss_derivative` times the prediction's Hessian, for each run."""
        z, height = x @ theta[:-2], theta[-1]
        hessian = super().second_derivative(x, theta, loss_derivative)
        hessian[:, :-2, :-2] = (
            (loss_derivative * height * self.activation_second_derivative(z)).T[:, None] * x.T @ x
        )
        hessian[:, :-2, -1] = hessian[:, -1, :-2] = (loss_derivative * self.activation_derivative(z)).T @ x
        return hessian


class Network(Model):
    """The model c + Σ v·tanh(w·x + b), summed over hidden units. The size of theta determines their number."""

    label = "Network"
    target_kinds = ("continuous", "binary")
    is_smooth, is_identifiable, needs_search, needs_full_hessian = True, False, False, True
    is_costly = True

    @staticmethod
    def list_parameter_names(input_count: int, unit_count: int) -> tuple[str, ...]:
        """Return the names in the order of theta: w… and b of each unit, then each unit's v, then c."""
        names, numbers = list[str](), range(1, unit_count + 1)
        for unit in numbers:
            names += [f"w{unit}_{i + 1}" for i in range(input_count)] if input_count > 1 else [f"w{unit}"]
            names.append(f"b{unit}")
        return (*names, *(f"v{unit}" for unit in numbers), "c")

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the output of the network with one tanh hidden layer, with shape (rows, runs)."""
        return NetworkPass.from_parameters(x, theta).compute_output()

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the network's predictions, (rows, runs), and their Jacobian, (runs, parameters, rows)."""
        forward = NetworkPass.from_parameters(x, theta)
        return forward.compute_output(), forward.compute_jacobian()

    def second_derivative(self, x: Array, theta: Array, loss_derivative: Array) -> Array:
        """Return the sum over rows of `loss_derivative` times the Hessian of the network's output, for each run."""
        return NetworkPass.from_parameters(x, theta).compute_second_derivative(loss_derivative)


@dataclass(frozen=True, eq=False)
class NetworkPass:
    """A forward pass of `Network`, from which its output and derivatives follow with no further tanh."""

    x: Array  # (rows, columns)
    hidden: Array  # the activations: (runs, units, rows)
    v: Array  # the output weights: (runs, units, 1)
    c: Array  # the output bias: (runs,)

    @classmethod
    def from_parameters(cls, x: Array, theta: Array) -> Self:
        """Return the forward pass on the inputs `x` for each column of `theta`."""
        rows, width = x.shape
        units = len(theta) // (width + 1)
        hidden = _apply_tanh(theta[: units * width].T.reshape(-1, width) @ x.T)
        return cls(x, hidden.reshape(-1, units, rows), theta[units * width : -1].T[:, :, None], theta[-1])

    @cached_property
    def hidden_jacobian(self) -> Array:
        """The derivatives of each unit's activation for its w… and b: (runs, units, columns, rows)."""
        return (1 - self.hidden * self.hidden)[:, :, None] * np.ascontiguousarray(self.x.T)

    def compute_output(self) -> Array:
        """Return the predictions c + Σ v·hidden, with shape (rows, runs)."""
        return (self.v.mT @ self.hidden)[:, 0].T + self.c

    def compute_jacobian(self) -> Array:
        """Return the derivatives of the predictions, with shape (runs, parameters, rows)."""
        runs, _, rows = self.hidden.shape
        backpropagated = (self.v[..., None] * self.hidden_jacobian).reshape(runs, -1, rows)
        return np.concatenate([backpropagated, self.hidden, np.ones((runs, 1, rows))], axis=1)

    def compute_second_derivative(self, loss_derivative: Array) -> Array:
        """Return the sum over rows of `loss_derivative`, (rows, runs), times the Hessian of the prediction.

        A unit's w and b interact only with each other and with its v.
        """
        runs, units, width, rows = self.hidden_jacobian.shape
        w_indices = np.arange(units * width).reshape(units, width)  # indices into theta
        v_indices = np.arange(units * width, units * (width + 1))[:, None]
        cross_terms = np.matvec(self.hidden_jacobian, loss_derivative.T[:, None])
        w_terms = self.hidden_jacobian * (self.hidden * loss_derivative.T[:, None])[:, :, None]
        w_sums = (w_terms.reshape(-1, rows) @ self.x).reshape(runs, units, width, width)

        hessian = np.zeros((runs, units * (width + 1) + 1, units * (width + 1) + 1))
        hessian[:, w_indices[:, :, None], w_indices[:, None, :]] = -2 * self.v[..., None] * w_sums
        hessian[:, w_indices, v_indices] = hessian[:, v_indices, w_indices] = cross_terms
        return hessian


def _apply_tanh(z: Array) -> Array:
    """Overwrite `z` with tanh(z) = 1 − 2 / (exp(2z) + 1), and return it.

    This takes half the time of `np.tanh`, which dominates a network's cost. The absolute error is below 4e-16.
    """
    z *= 2
    with np.errstate(over="ignore"):
        np.exp(z, out=z)
    z += 1
    np.divide(-2, z, out=z)
    z += 1
    return z


def compute_negative_sin(z: Array) -> Array:
    """Return the second derivative of sin at `z`."""
    return -np.sin(z)


def compute_tanh_derivative(z: Array) -> Array:
    return 1 - np.tanh(z) ** 2


def compute_tanh_second_derivative(z: Array) -> Array:
    activation = np.tanh(z)
    return -2 * activation * (1 - activation**2)


MODELS: dict[str, Model] = {
    "line": Line(),
    "logistic": Logistic(),
    "network": Network(),
    "wave": ActivationModel(
        "Wave", np.sin, np.cos, compute_negative_sin, start_ranges=(5, np.pi), is_smooth=True
    ),
    # The neuron's starts extend to where tanh saturates.
    "neuron": ActivationModel(
        "Neuron",
        np.tanh,
        compute_tanh_derivative,
        compute_tanh_second_derivative,
        start_ranges=(4, 9),
        is_smooth=True,
    ),
}
