"""The descent loop, and the interfaces of optimizers and learning rate schedules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from gd_core.arrays import Array, Mask, Rows
from gd_core.objective import Objective
from gd_core.tolerances import LOSS_ROUNDING_TOLERANCE

type OptimizerState = dict[str, Array]  # the last axis of each array indexes the runs
type Progress = Callable[[float], object]  # receives the completed fraction of the work

ARMIJO_FRACTION = 0.25  # a step must achieve this fraction of the decrease that the gradient predicts


def descend(
    objectives: Iterable[Objective], config: SolverConfig, state: DescentState, steps: range
) -> tuple[Array, DescentState]:
    """Take one step per index in `steps`, each on the next of `objectives`, starting from `state`.

    Return the iterates, with shape (parameters, steps, runs), and the final state.
    """
    theta, optimizer_state, rate = state
    path = []
    for step, objective in zip(steps, objectives, strict=False):
        context = StepContext(objective, theta, objective.gradient(theta), step)
        direction, optimizer_state = config.optimizer.direction(context, optimizer_state)
        rate = config.schedule.rate(config, context, direction, rate)
        theta = theta - rate * direction  # update all parameters simultaneously
        theta = objective.bounds.project(theta)  # no change, unless the user has set bounds
        path.append(theta)
    return np.array(path).swapaxes(0, 1), DescentState(theta, optimizer_state, rate)


def iter_mini_batches(row_count: int, batch_size: int, seed: int) -> Iterator[Rows]:
    """Yield batches of row indices indefinitely. Each epoch reshuffles, and drops its incomplete last batch."""
    rng = np.random.default_rng(seed)
    while True:
        yield from rng.permutation(row_count)[: row_count - row_count % batch_size].reshape(-1, batch_size)


class DescentState(NamedTuple):
    """The state that is carried from one step to the next."""

    theta: Array
    optimizer_state: OptimizerState
    rate: Array | float = 0.0  # of the previous step: a scalar, or shape (runs,)

    def select_runs(self, runs: Mask) -> DescentState:
        """Return the state of the runs that the mask `runs` selects."""
        optimizer_state = {name: values[..., runs] for name, values in self.optimizer_state.items()}
        return DescentState(
            self.theta[:, runs], optimizer_state, np.broadcast_to(self.rate, runs.shape)[runs]
        )


class StepContext(NamedTuple):
    """The objective, parameters and gradient at the start of a step."""

    objective: Objective
    theta: Array
    gradient: Array
    step: int  # zero-based index

    def select_runs(self, runs: Mask) -> StepContext:
        """Return the context of the runs that the mask `runs` selects."""
        return self._replace(theta=self.theta[:, runs], gradient=self.gradient[:, runs])

    def satisfies_armijo(self, update: Array, loss: Array) -> Mask:
        """Return which runs meet the Armijo condition for the step to `theta - update`.

        `loss` is the objective's value at `theta`, with shape (runs,).
        """
        trial = self.theta - update
        if self.objective.bounds:
            trial = self.objective.bounds.project(trial)
            update = self.theta - trial
        predicted_decrease = (self.gradient * update).sum(axis=0)
        decrease = loss - self.objective.value(trial)
        # The difference is dominated by rounding, so integrate the derivative by the trapezoidal rule.
        if (is_tiny := np.abs(decrease) < LOSS_ROUNDING_TOLERANCE * np.abs(loss)).any():
            end_derivative = (self.objective.gradient(trial) * update).sum(axis=0)
            decrease = np.where(is_tiny, (predicted_decrease + end_derivative) / 2, decrease)
        return decrease >= ARMIJO_FRACTION * np.maximum(predicted_decrease, 0)


class Optimizer(ABC):
    """A rule that turns gradients into step directions. Its per-run state is passed in and returned."""

    label: ClassVar[str]
    description: ClassVar[str] = ""
    formula: ClassVar[str] = r"\theta \leftarrow \theta - \alpha\,d"  # LaTeX; g is the gradient
    state_names: ClassVar[tuple[str, ...]] = ()

    # For the automatic learning rate: its unit, and its default value in that unit.
    rate_unit: ClassVar[Literal["1/curvature", "distance", "none"]] = "1/curvature"
    default_rate: ClassVar[float] = 0.5
    needs_line_search: ClassVar[bool] = True  # no constant rate converges reliably

    def init(self, theta: Array) -> OptimizerState:
        """Return the initial state: for each of `state_names`, zeros with the shape of `theta`."""
        return {name: np.zeros_like(theta) for name in self.state_names}

    @abstractmethod
    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return the direction, (parameters, runs), and the next state. A step subtracts rate × direction."""

    @property
    def is_second_order(self) -> bool:
        """Whether the direction is divided by a curvature, so that a rate of 1 is a full step to the minimum."""
        return self.rate_unit == "none"

    @property
    def has_normalized_steps(self) -> bool:
        """Whether the direction is divided by the gradient's size, so that a step's length is about the rate."""
        return self.rate_unit == "distance"

    @property
    def stability_limit(self) -> float | None:
        """The rate × curvature above which descent diverges. None unless `direction` is linear."""
        return None

    @property
    def momentum(self) -> float | None:
        """The decay rate of the velocity, or 0 for plain descent. None for any other kind of update."""
        return None


@dataclass(frozen=True)
class Schedule:
    """A rule that sets the learning rate of each step, with its text for display."""

    label: str
    description: str
    formula: str  # LaTeX; T is the number of steps
    # Maps (config, context, direction, previous rate) to the rate of this step.
    rate: Callable[[SolverConfig, StepContext, Array, Array | float], Array | float]
    is_decaying: bool = False


@dataclass(frozen=True)
class SolverConfig:
    """The fully resolved optimizer, schedule, learning rate and stopping rule of a descent."""

    optimizer: Optimizer
    schedule: Schedule
    rate: float
    steps: int
    tolerance: float | None = None  # convergence tolerance; None disables early stopping
    batch_size: int | None = None
    seed: int = 0
    stops_on_stagnation: bool = True  # whether a second-order run ends when its loss barely decreases
