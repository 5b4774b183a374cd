"""A learner's final parameters and first loss, compared at the precision of their printed digits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.checking.rounded_numbers import RoundedNumber, parse_number, parse_numbers
from gd_core.validation import InputError

RELATIVE_TOLERANCE = 1e-9  # relative difference between correct programs that sum in different orders
NEAR_ZERO_TOLERANCE = 1e-12  # the same for a parameter near zero, relative to the largest


@dataclass(frozen=True)
class Answer:
    """A learner's final parameters and first loss. Either may be absent. Create one with `Answer.read`."""

    theta: tuple[RoundedNumber, ...] = ()  # each w, then b
    first_loss: RoundedNumber | None = None

    @classmethod
    def read(
        cls, w: object = (), b: object = None, first_loss: object = None, optional: bool = False
    ) -> Answer:
        """Parse an answer from printed text, numbers or arrays.

        Parameters
        ----------
        w : str, float or array_like, optional
            The final coefficients, one for each feature.
        b : str or float, optional
            The final intercept.
        first_loss : str or float, optional
            The first printed loss.
        optional : bool, default False
            Whether an empty answer is valid, as when it accompanies a history.

        Returns
        -------
        Answer
            The values, each with the tolerance that its digits imply.

        Raises
        ------
        InputError
            If a value is not numeric, only one of `w` and `b` is given, or a required answer is empty.
        """
        weights, intercept = parse_numbers(w, "w"), parse_number(b, "b")
        loss = parse_number(first_loss, "The first loss")
        if bool(weights) != bool(intercept) or not (weights or loss or optional):
            raise InputError("Give both w and b, or the first loss, or a history of your steps.")
        return cls((*weights, intercept) if intercept else (), loss)

    def with_extra_tolerance(self, extra_tolerance: float) -> Answer:
        """Return a copy with `extra_tolerance` added to the tolerance of every parameter."""
        return replace(
            self,
            theta=tuple(
                number._replace(tolerance=number.tolerance + extra_tolerance) for number in self.theta
            ),
        )

    def __bool__(self) -> bool:
        """Return whether the answer has final parameters or a first loss."""
        return bool(self.theta or self.first_loss)

    @cached_property
    def has_non_finite(self) -> bool:
        """Whether any parameter or the first loss is nan or inf."""
        return not np.isfinite(self._all_values).all()

    @property
    def has_nan(self) -> bool:
        """Whether any parameter or the first loss is nan."""
        return bool(np.isnan(self._all_values).any())

    @property
    def _all_values(self) -> list[float]:
        """The final parameters and then the first loss, as far as they were given."""
        return [number.value for number in (*self.theta, self.first_loss) if number]

    @cached_property
    def values(self) -> Array:
        """Each w and then b, as floats."""
        return np.array([number.value for number in self.theta])

    @cached_property
    def tolerance(self) -> Array:
        """The absolute tolerance of each parameter: printed rounding plus floating-point error."""
        magnitudes = np.abs(self.values)
        rounding = RELATIVE_TOLERANCE * magnitudes + NEAR_ZERO_TOLERANCE * magnitudes.max(initial=0)
        return np.array([number.tolerance for number in self.theta]) + rounding

    @property
    def loss_tolerance(self) -> float:
        """The absolute tolerance of the first loss, which must be present."""
        assert self.first_loss
        return self.first_loss.tolerance + RELATIVE_TOLERANCE * abs(self.first_loss.value)

    def match_parameters(self, path: Array, error: Array | float = 0.0) -> Mask:
        """Return a mask of the rows of `path` that match `values` within `tolerance` plus `error`."""
        return np.logical_and.reduce(np.abs(path - self.values) <= self.tolerance + error, axis=1)

    def find_matching_steps(self, path: Array, error: Array) -> list[int]:
        """Return the indices of the rows of `path`, (steps, parameters), that match this answer's parameters.

        `error` is the uncertainty of `path`. One column is tested first, to speed up a long path.
        """
        steps = np.flatnonzero(np.abs(path[:, 0] - self.values[0]) <= self.tolerance[0] + error[:, 0])
        return list(steps[self.match_parameters(path[steps], error[steps])].tolist())

    def excludes_point(self, point: list[float], error: list[float]) -> bool:
        """Return whether `point` differs from this answer's parameters by more than their tolerance plus `error`.

        For one point this is faster than numpy.
        """
        for (value, tolerance), other, other_error in zip(self._intervals, point, error, strict=True):
            if abs(other - value) > tolerance + other_error:
                return True
        return False

    @cached_property
    def _intervals(self) -> list[tuple[float, float]]:
        """The value and the tolerance of each parameter."""
        return list(zip(self.values.tolist(), self.tolerance.tolist(), strict=True))

    def is_refinement_of(self, other: Answer) -> bool:
        """Return whether every point that matches this answer matches `other` too."""
        is_inside = np.abs(self.values - other.values) + self.tolerance <= other.tolerance
        return self.first_loss == other.first_loss and bool(is_inside.all())

    def match_loss(self, loss: float) -> bool:
        """Return whether `loss` matches `first_loss`. An absent or non-finite `first_loss` matches any value."""
        if not (self.first_loss and np.isfinite(self.first_loss.value)):
            return True
        return abs(loss - self.first_loss.value) <= self.loss_tolerance
