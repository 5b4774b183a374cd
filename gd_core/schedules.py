"""Learning rate schedules. Each function has the signature of `Schedule.rate`."""

import numpy as np

from gd_core.arrays import Array
from gd_core.descent import Schedule, SolverConfig, StepContext

MAX_HALVINGS = 60  # after this many, the step is below float64 precision


def get_constant_rate(
    config: SolverConfig, context: StepContext, direction: Array, last_rate: Array | float
) -> float:
    """Return `config.rate` at every step."""
    return config.rate


def compute_step_decay_rate(
    config: SolverConfig, context: StepContext, direction: Array, last_rate: Array | float
) -> float:
    """Return `config.rate`, halved after each tenth of `config.steps`."""
    return config.rate * 0.5 ** (10 * context.step // config.steps)


def compute_cosine_rate(
    config: SolverConfig, context: StepContext, direction: Array, last_rate: Array | float
) -> float:
    """Return `config.rate`, annealed to 0 over `config.steps` along half a cosine period."""
    return config.rate * (1 + np.cos(np.pi * context.step / config.steps)) / 2


def search_armijo_rate(
    config: SolverConfig, context: StepContext, direction: Array, last_rate: Array | float
) -> Array:
    """Return each run's rate by backtracking: halve it until the step meets the Armijo condition.

    The first trial is twice `last_rate`, up to `config.rate`. The rate is 0 if `direction` is not a descent
    direction, or if no trial is accepted.
    """
    is_descent = (context.gradient * direction).sum(axis=0) > 0
    doubled_rate = np.minimum(2 * last_rate, config.rate)
    rate = np.where(last_rate > 0, doubled_rate, config.rate) * is_descent
    loss = context.objective.value(context.theta)
    for _ in range(MAX_HALVINGS):
        is_accepted = context.satisfies_armijo(rate * direction, loss) | ~is_descent
        if is_accepted.all():
            break
        rate = np.where(is_accepted, rate, rate / 2)
    return rate * is_accepted


SCHEDULES = {
    "constant": Schedule(
        "Constant",
        "Enough for a smooth loss, where steps shrink by themselves as the gradient gets smaller.",
        r"\alpha_t = \alpha",
        get_constant_rate,
    ),
    "step": Schedule(
        "Step decay",
        "Halves the rate after each tenth of the run: large steps first, small ones later.",
        r"\alpha_t = \alpha \cdot 0.5^{\lfloor 10\,t/T \rfloor}",
        compute_step_decay_rate,
        is_decaying=True,
    ),
    "cosine": Schedule(
        "Cosine",
        "Fades smoothly to zero, which reduces the noise of mini-batches.",
        r"\alpha_t = \tfrac12\,\alpha\,(1 + \cos(\pi t/T))",
        compute_cosine_rate,
        is_decaying=True,
    ),
    "line-search": Schedule(
        "Line search",
        "Tries each step first and halves it until the loss falls, so a large rate does no harm.",
        r"\alpha_t = \min(\alpha,\ 2\alpha_{t-1}) \text{, halved until the loss falls enough}",
        search_armijo_rate,
    ),
}
