"""Names, units and text of model parameters as plots display them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_app.formatting.units import format_number
from gd_core.arrays import Array
from gd_core.lowlevel import Problem

MAX_LISTED_PARAMETERS = 6  # in one sentence
MAX_LISTED_NETWORK_PARAMETERS = 2  # individual network parameters are not interpretable


@dataclass(frozen=True, eq=False)
class ParameterDisplay:
    """Converts parameters between solver coordinates and display units, which are the data's units.

    Standardization also centres x, so that b is the prediction at the mean of x and not at 0. Plots keep this
    "centred b", because against the uncentred b circular contours would be drawn as very thin ellipses.
    """

    problem: Problem

    @cached_property
    def _to_user(self) -> Array:
        """The square matrix from solver coordinates to the estimated parameters in the data's units."""
        return self.problem.space.to_user_matrix[self.problem.space.is_kept]

    @cached_property
    def scale_factors(self) -> Array:
        """The display units per solver unit of each parameter."""
        return np.diag(self._to_user)

    @cached_property
    def is_centred(self) -> list[bool]:
        """For each parameter, whether centring x changes its meaning."""
        return (np.count_nonzero(self._to_user, axis=1) > 1).tolist()

    @cached_property
    def names(self) -> list[str]:
        """The display name of each parameter, prefixed with "centred" if centring x changes its meaning."""
        pairs = zip(self.problem.parameter_names, self.is_centred, strict=True)
        return [f"centred {name}" if centred else name for name, centred in pairs]

    def to_display_units(self, index: int, values: Array) -> Array:
        """Convert `values` of parameter `index` from solver coordinates to display units."""
        return values * self.scale_factors[index]

    def to_solver_units(self, index: int, value: float) -> float:
        """Convert `value` of parameter `index` from display units to solver coordinates."""
        return float(value / self.scale_factors[index])

    def format_parameters(self, theta: Array, indices: Sequence[int] = (), digits: int = 4) -> str:
        """Format `theta` as in "w = 1.189, centred b = 11.54 (b = −3.918)". Empty `indices` selects all."""
        displayed, uncentred, parts = self.scale_factors * theta[:, 0], self._to_user @ theta[:, 0], []
        indices = indices or range(self.problem.parameter_count)
        max_count = (
            MAX_LISTED_PARAMETERS if self.problem.model.is_identifiable else MAX_LISTED_NETWORK_PARAMETERS
        )
        for i in indices[:max_count]:
            part = _format_assignment(self.names[i], displayed[i], digits)
            parts.append(
                f"{part} ({_format_assignment(self.problem.parameter_names[i], uncentred[i], digits)})"
                if self.is_centred[i]
                else part
            )
        return ", ".join([*parts, "…"] if len(indices) > max_count else parts)

    @property
    def centring_note(self) -> str:
        """A sentence that explains centred parameters, or "" if there are none."""
        if not any(self.is_centred):
            return ""
        columns = self.problem.space.feature_scaler
        if not (self.problem.space.coefficient_count and columns and columns.features.is_identity):
            return "x is standardized, so a “centred” weight is measured from the mean x, not from 0."
        name = self.problem.parameter_names[self.is_centred.index(True)]
        return f"x is standardized, so “centred {name}” is {name} measured at the mean x, not at 0."


def _format_assignment(name: str, value: float, digits: int) -> str:
    """Return "name = value". The equals sign in a category's name becomes a colon."""
    return f"{name.replace(' = ', ': ')} = {format_number(value, digits)}"
