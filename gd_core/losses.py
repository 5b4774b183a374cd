"""Per-row loss functions of a `prediction` and its target `y`, with their derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gd_core.arrays import Array, sum_log1p

# The sum of a loss over the rows, (runs,), and a function that returns each row's derivative, (rows, runs).
type LossSum = tuple[Array, Callable[[], Array]]

MIN_DOT_PRODUCT_ROWS = 200  # for fewer, a dot product for each run is slower than one sum for all


@dataclass(frozen=True)
class Loss(ABC):
    """Base class of losses. Add an instance of a subclass to `LOSSES` to use it in `fit`.

    A subclass sets `label`, and implements `value` and `slope`, and `curvature` unless it is piecewise linear.
    Each of those is elementwise: it takes `prediction`, (rows, runs), and `y`, (rows, 1), and returns (rows, runs).

    Parameters
    ----------
    c : float, default 1.0
        The residual, in the units of y, above which a robust loss stops growing quadratically.
    """

    c: float = 1.0

    label: ClassVar[str]
    description: ClassVar[str] = ""
    formula: ClassVar[str] = r"\ell(r)"  # LaTeX, where r is prediction − y
    derivative_formula: ClassVar[str] = r"\ell'(r)"  # LaTeX of `slope`
    default_scale: ClassVar[float | None] = None  # the default c, in standard deviations of the residuals
    target_kind: ClassVar[str] = "continuous"  # or "binary", for a y of 0 and 1

    def __init_subclass__(cls) -> None:
        """Restore the default `sum_rows` in a subclass that changes the formula, since its parent's is then wrong."""
        super().__init_subclass__()
        if "sum_rows" not in vars(cls) and vars(cls).keys() & {"value", "slope"}:
            cls.sum_rows = Loss.sum_rows  # type: ignore[method-assign]

    @abstractmethod
    def value(self, prediction: Array, y: Array) -> Array:
        """Return the loss of each element of `prediction`."""

    @abstractmethod
    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the loss with respect to `prediction`."""

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative with respect to `prediction`. The default is 0."""
        return np.zeros_like(prediction)

    def sum_rows(self, prediction: Array, y: Array) -> LossSum:
        """Return the sum of `value` over the rows, and a function that returns `slope`.

        A loss may override this to share intermediate results between the two, which is faster on many rows.
        """
        return self.value(prediction, y).sum(axis=0), lambda: self.slope(prediction, y)

    def apply_inverse_link(self, prediction: Array) -> Array:
        """Return the expected y for the model's output `prediction`. The default is the identity."""
        return prediction


class HalfSquared(Loss):
    """Half the squared residual, whose derivative is the residual."""

    label = "Half mean squared error"
    description = (
        "Squaring makes every error positive, and large ones count most. The ½ cancels in the derivative."
    )
    formula = r"\tfrac12 r^2"
    derivative_formula = "r"

    def value(self, prediction: Array, y: Array) -> Array:
        """Return r² / 2 for each residual r = `prediction` − `y`."""
        return 0.5 * (prediction - y) ** 2

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of r² / 2, which is the residual r = `prediction` − `y`."""
        return prediction - y

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of r² / 2, which is 1."""
        return np.ones_like(prediction)


class Squared(Loss):
    """The squared residual."""

    label = "Mean squared error"
    description = "The same best line as with the ½, but the gradient, and so every step, is twice as large."
    formula = r"r^2"
    derivative_formula = "2r"

    def value(self, prediction: Array, y: Array) -> Array:
        """Return r² for each residual r = `prediction` − `y`."""
        return (prediction - y) ** 2

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the squared residual with respect to `prediction`."""
        return 2 * (prediction - y)

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of the squared residual, which is 2."""
        return np.full_like(prediction, 2)


class Absolute(Loss):
    """The absolute residual."""

    label = "Absolute error"
    description = (
        "The mean absolute error (MAE). Its derivative is ±1 for any error, so an outlier counts as one row."
    )
    formula = r"\lvert r\rvert"
    derivative_formula = r"\operatorname{sign}(r)"

    def value(self, prediction: Array, y: Array) -> Array:
        """Return |r| for each residual r = `prediction` − `y`."""
        return np.abs(prediction - y)

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the absolute residual: its sign, or 0 where it is 0."""
        return np.sign(prediction - y)


class Huber(Loss):
    """Quadratic for residuals up to `c` in magnitude, and linear above it."""

    label = "Huber"
    description = (
        "Squared for small errors and absolute for large ones: smooth, and little moved by outliers."
    )
    formula = r"\begin{cases} r^2/2 & |r| \le c \\ c\,|r| - c^2/2 & \text{otherwise} \end{cases}"
    derivative_formula = r"\operatorname{clip}(r, -c, c)"
    default_scale = 1.345  # 95% of the efficiency of squared error under Gaussian noise

    def value(self, prediction: Array, y: Array) -> Array:
        """Return the Huber loss of each residual r: r² / 2 up to |r| = c, and c·|r| − c² / 2 above."""
        residual = prediction - y
        clipped = np.clip(residual, -self.c, self.c)
        return clipped * (residual - clipped / 2)

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the Huber loss: the residual, clipped to ±c."""
        return np.clip(prediction - y, -self.c, self.c)

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of the Huber loss: 1 for a residual within ±c, and 0 beyond."""
        return (np.abs(prediction - y) <= self.c).astype(float)

    def sum_rows(self, prediction: Array, y: Array) -> LossSum:
        """Return the sum over the rows as dot products with the clipped residuals, which are the derivatives."""
        if len(y) < MIN_DOT_PRODUCT_ROWS:
            return super().sum_rows(prediction, y)
        residuals = prediction - y
        clipped = residuals.clip(-self.c, self.c)
        total = np.vecdot(clipped, residuals, axis=0) - np.vecdot(clipped, clipped, axis=0) / 2
        return total, lambda: clipped


class Cauchy(Loss):
    """A non-convex robust loss that grows logarithmically for residuals above `c` in magnitude."""

    label = "Cauchy"
    description = (
        "Large errors are all but ignored. It is not convex: data with two trends make two local minima."
    )
    formula = r"\tfrac{c^2}{2}\ln\!\left(1+(r/c)^2\right)"
    derivative_formula = r"\frac{r}{1+(r/c)^2}"
    default_scale = 2.385  # 95% of the efficiency of squared error under Gaussian noise

    def value(self, prediction: Array, y: Array) -> Array:
        """Return the Cauchy loss c² / 2 × ln(1 + (r / c)²) of each residual r."""
        return self.c**2 / 2 * np.log1p((prediction - y) ** 2 * self.c**-2)

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the Cauchy loss with respect to `prediction`."""
        residual = prediction - y
        return residual * self.c**2 / (self.c**2 + residual**2)

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of the Cauchy loss, which is negative for a residual beyond ±c."""
        ratio = ((prediction - y) / self.c) ** 2
        return (1 - ratio) / (1 + ratio) ** 2

    def sum_rows(self, prediction: Array, y: Array) -> LossSum:
        """Return the sum over the rows, and the derivatives, from one array of 1 + (r / c)²."""
        residuals = prediction - y
        ratios = residuals * residuals
        ratios *= self.c**-2
        factors = 1 + ratios
        return self.c**2 / 2 * sum_log1p(ratios, factors), lambda: residuals / factors


class LogLoss(Loss):
    """Binary cross-entropy, where `y` is 0 or 1 and `prediction` is a logit. Large logits do not overflow."""

    label = "Log loss"
    description = (
        "Cross-entropy: minus the log of the probability given to the true class, "
        "so being sure and wrong costs most."
    )
    formula = r"\bigl(-y \ln p - (1-y) \ln(1-p)\bigr)"
    derivative_formula = "r"  # where r is p − y
    target_kind = "binary"

    def value(self, prediction: Array, y: Array) -> Array:
        """Return the cross-entropy of each logit in `prediction` for the class `y`, without overflow."""
        return np.maximum(prediction, 0) - y * prediction + np.log1p(np.exp(-np.abs(prediction)))

    def slope(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of the cross-entropy with respect to the logit: the probability minus `y`."""
        return sigmoid(prediction) - y

    def curvature(self, prediction: Array, y: Array) -> Array:
        """Return the second derivative of the cross-entropy, p·(1 − p) for the probability p."""
        min_probability = sigmoid(-np.abs(prediction))
        return min_probability * (1 - min_probability)

    def sum_rows(self, prediction: Array, y: Array) -> LossSum:
        """Return the sum over the rows, and the derivatives, from one exponential of each logit."""
        min_odds = np.abs(prediction)
        np.exp(np.negative(min_odds, out=min_odds), out=min_odds)  # the odds of the less probable class
        factors = 1 + min_odds
        label_errors = ~np.signbit(prediction) - y  # 0 where the more probable class is the true one
        total = np.vecdot(label_errors, prediction, axis=0) + sum_log1p(min_odds, factors)
        return total, lambda: label_errors - np.copysign(min_odds / factors, prediction)

    def apply_inverse_link(self, prediction: Array) -> Array:
        """Return the probability of the positive class for each logit in `prediction`."""
        return sigmoid(prediction)


def sigmoid(z: Array) -> Array:
    """Return the logistic function 1 / (1 + exp(-z))."""
    return 1 / (1 + np.exp(np.minimum(-z, 700)))  # exp overflows float64 above about 709


LOSSES: dict[str, Loss] = {
    "half-mse": HalfSquared(),
    "mse": Squared(),
    "absolute": Absolute(),
    "huber": Huber(),
    "cauchy": Cauchy(),
    "log": LogLoss(),
}
