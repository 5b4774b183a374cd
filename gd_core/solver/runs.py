"""The record of one descent from one start."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gd_core.arrays import Array
from gd_core.problem.parameter_space import ParameterSpace

type Status = Literal["converged", "unfinished", "stalled", "diverged"]


class TerminationReason(NamedTuple):
    """The status of a finished run, and a message that says why it stopped."""

    status: Status
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One descent from one start.

    `path`, `parameters`, `weights` and `intercept` are in the data's units.

    Attributes
    ----------
    scaled_iterates : ndarray of shape (parameters, steps + 1)
        The parameters at every step, in solver coordinates.
    losses : ndarray of shape (steps + 1,)
        The loss at every step, beginning with the start.
    termination : TerminationReason
        The status, and why the run stopped.
    space : ParameterSpace
        The map between solver coordinates and the data's units.
    refinement_start_step : int or None
        The step at which refinement began, if it did.
    is_fallback : bool
        Whether the start was moved toward the best known minimum, because no random start reached it.
    """

    scaled_iterates: Array
    losses: Array
    termination: TerminationReason
    space: ParameterSpace
    refinement_start_step: int | None = None
    is_fallback: bool = False

    def __repr__(self) -> str:
        return (
            f"Run({self.status} after {self.steps} steps, loss={self.loss:.6g}, "
            f"{format_parameters(self.parameters)})"
        )

    @cached_property
    def path(self) -> Array:
        """The parameters at every step, in the data's units: (steps + 1, parameters)."""
        return self.space.to_user(self.scaled_iterates).T

    def convert_iterates(self, space: ParameterSpace) -> Array:
        """Return the iterates in the solver coordinates of `space`, which must be for the same data."""
        return space.convert_from(self.space, self.scaled_iterates)

    @property
    def theta(self) -> Array:
        """The final parameters, in solver coordinates: (parameters, 1)."""
        return self.scaled_iterates[:, -1:]

    @property
    def values(self) -> Array:
        """The final parameters, in the data's units: (parameters,)."""
        return self.space.to_user(self.theta)[:, 0].copy()

    @property
    def parameters(self) -> dict[str, float]:
        """The final parameters by name, in the data's units."""
        return dict(zip(self.space.names, self.values.tolist(), strict=True))

    @property
    def weights(self) -> Array:
        """The coefficients w of w·x + b, or all the parameters of a formula or a network."""
        return self.values[: self.space.coefficient_count or None]

    @property
    def intercept(self) -> float | None:
        """The b of w·x + b, or None for a formula or a network."""
        return self.parameters["b"] if self.space.coefficient_count else None

    @property
    def loss(self) -> float:
        """The final loss."""
        return float(self.losses[-1])

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return len(self.losses) - 1

    @property
    def status(self) -> Status:
        """How the run ended: "converged", "unfinished", "stalled" or "diverged"."""
        return self.termination.status


def format_parameters(parameters: dict[str, float], max_count: int = 6) -> str:
    """Return "name=value, ..." for the first `max_count` of `parameters`, with an ellipsis for any others."""
    items = [f"{name}={value:.6g}" for name, value in parameters.items()]
    return ", ".join(items if len(items) <= max_count else [*items[:max_count], "…"])
