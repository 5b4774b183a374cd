"""A separate learning rate per run. On a small dataset, a step of 300 runs costs little more than one of 8."""

from dataclasses import dataclass
from typing import Any

from gd_core.arrays import Array
from gd_core.descent import Optimizer, OptimizerState, StepContext


@dataclass(frozen=True, eq=False)
class PerRunRateOptimizer(Optimizer):
    """A wrapper that multiplies each run's direction by its entry in `rates`. Use it with a config rate of 1."""

    base_optimizer: Optimizer
    rates: Array  # (runs,)

    @property
    def rate_unit(self) -> Any:  # type: ignore[override]
        """What the wrapped optimizer's learning rate measures: "1/curvature", "distance" or "none"."""
        return self.base_optimizer.rate_unit

    def init(self, theta: Array) -> OptimizerState:
        """Return the wrapped optimizer's initial state, with each run's learning rate under "rate"."""
        return self.base_optimizer.init(theta) | {"rate": self.rates}

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return the wrapped optimizer's direction times each run's own learning rate, and the next state."""
        direction, next_state = self.base_optimizer.direction(context, state)
        return state["rate"] * direction, next_state | {"rate": state["rate"]}
