"""Optimizers, which choose the direction of each step. The schedule chooses its learning rate.

`init` creates an optimizer's state. `direction` maps the gradient and that state to a direction and the next
state. The update rules match PyTorch's. The three second-order optimizers are in `gd_core.second_order`.
"""

from dataclasses import dataclass

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import Optimizer, OptimizerState, StepContext
from gd_core.second_order import LBFGS, GaussNewton, Newton

EPSILON = 1e-8  # prevents division by zero


class PlainDescent(Optimizer):
    """Steepest descent: the direction is the gradient (Cauchy, 1847)."""

    label = "Plain descent"
    description = "Steps straight against the gradient, and does well when the valley is a round bowl."
    formula = r"\theta \leftarrow \theta - \alpha\,g"
    default_rate, needs_line_search, stability_limit, momentum = 1.0, False, 2.0, 0.0

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return the gradient as the step direction, and `state` unchanged."""
        return context.gradient, state


@dataclass(frozen=True)
class Momentum(Optimizer):
    """Heavy-ball momentum: the direction is an exponentially decaying sum of gradients (Polyak, 1964)."""

    beta: float = 0.9  # the decay rate of the velocity

    label = "Momentum"
    description = (
        "Adds up past gradients, so it gains speed along a narrow valley while oscillations across it cancel."
    )
    formula = r"v \leftarrow \beta\,v + g \qquad \theta \leftarrow \theta - \alpha\,v"
    state_names, needs_line_search = ("velocity",), False

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Add the gradient to the decayed velocity, and return that as the direction and the next state."""
        velocity = self.beta * state["velocity"] + context.gradient
        return velocity, {"velocity": velocity}

    @property
    def stability_limit(self) -> float:
        """The rate × curvature above which heavy-ball momentum diverges on a quadratic."""
        return 2 * (1 + self.beta)

    @property
    def momentum(self) -> float:
        """The decay rate of the velocity."""
        return self.beta


class Nesterov(Momentum):
    """Nesterov's accelerated gradient (Nesterov, 1983), in the form of Sutskever et al., 2013."""

    label = "Nesterov"
    description = "Momentum that looks ahead, so it brakes sooner and overshoots less."
    formula = r"v \leftarrow \beta\,v + g \qquad \theta \leftarrow \theta - \alpha\,(g + \beta\,v)"

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return Nesterov's look-ahead direction, gradient + beta × new velocity, and the next state."""
        velocity, state = super().direction(context, state)
        return context.gradient + self.beta * velocity, state

    @property
    def stability_limit(self) -> float:
        """The rate × curvature above which Nesterov momentum diverges on a quadratic."""
        return 2 * (1 + self.beta) / (1 + 2 * self.beta)


class AdaGrad(Optimizer):
    """Divides the gradient by the root of its cumulative sum of squares (Duchi, Hazan and Singer, 2011)."""

    label = "AdaGrad"
    description = (
        "Gives each parameter its own shrinking learning rate, which helps when their scales differ."
    )
    formula = r"s \leftarrow s + g^2 \qquad \theta \leftarrow \theta - \alpha\,g / (\sqrt s + \varepsilon)"
    state_names, rate_unit, default_rate, needs_line_search = ("squares",), "distance", 0.25, False

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return AdaGrad's direction, the gradient over the root of its summed squares, and the next state."""
        squares = state["squares"] + context.gradient**2
        return context.gradient / (np.sqrt(squares) + EPSILON), {"squares": squares}


@dataclass(frozen=True)
class RMSProp(Optimizer):
    """Divides the gradient by the root of a moving average of its square (Tieleman and Hinton, 2012)."""

    beta: float = 0.9  # the decay rate of the mean square; PyTorch's default is 0.99

    label = "RMSProp"
    description = (
        "AdaGrad with a moving average, so it does not slow down on a plateau. It needs a decaying rate."
    )
    formula = (
        r"s \leftarrow \beta\,s + (1-\beta)\,g^2 \qquad "
        r"\theta \leftarrow \theta - \alpha\,g / (\sqrt s + \varepsilon)"
    )
    state_names, rate_unit, default_rate = ("squares",), "distance", 0.015

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return RMSProp's direction, the gradient over its moving root mean square, and the next state."""
        squares = self.beta * state["squares"] + (1 - self.beta) * context.gradient**2
        return context.gradient / (np.sqrt(squares) + EPSILON), {"squares": squares}


@dataclass(frozen=True)
class Adam(Optimizer):
    """Divides a moving average of the gradient by the root of one of its square (Kingma and Ba, 2015)."""

    beta: float = 0.9
    beta2: float = 0.999

    label = "Adam"
    description = "Momentum and RMSProp in one: a forgiving choice when you know little about the surface."
    formula = (
        r"\begin{gathered} m \leftarrow \beta\,m + (1-\beta)\,g \\ s \leftarrow \beta_2\,s + (1-\beta_2)\,g^2 \\"
        r"\theta \leftarrow \theta - \alpha\,\frac{m/(1-\beta^t)}{\sqrt{s/(1-\beta_2^t)} + \varepsilon}\end{gathered}"
    )
    state_names, rate_unit, default_rate, needs_line_search = ("mean", "squares"), "distance", 0.03, False

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return Adam's bias-corrected direction, and the updated moving averages as the next state."""
        mean = self.beta * state["mean"] + (1 - self.beta) * context.gradient
        squares = self.beta2 * state["squares"] + (1 - self.beta2) * context.gradient**2
        # Bias correction: both averages start at zero, so they are too small in the first steps.
        unbiased_mean = mean / (1 - self.beta ** (context.step + 1))
        unbiased_squares = squares / (1 - self.beta2 ** (context.step + 1))
        return unbiased_mean / (np.sqrt(unbiased_squares) + EPSILON), {"mean": mean, "squares": squares}


OPTIMIZERS: dict[str, Optimizer] = {
    "gd": PlainDescent(),
    "momentum": Momentum(),
    "nesterov": Nesterov(),
    "adagrad": AdaGrad(),
    "rmsprop": RMSProp(),
    "adam": Adam(),
    "newton": Newton(),
    "gauss-newton": GaussNewton(),
    "lbfgs": LBFGS(),
}
