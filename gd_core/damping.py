"""Levenberg–Marquardt damping: the rule that updates it, and a batched descent that applies the rule."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gd_core.arrays import Array, Indices, Mask

# Below this range rounding error dominates, and above it the step vanishes.
MIN_DAMPING, MAX_DAMPING = 1e-14, 1e12
MAX_DAMPING_DIVISOR = 5  # after an accepted step
MIN_DAMPING_FACTOR = 3  # after a rejected step
# After a step that is predicted to lower the loss by fewer than this many tolerances, the damping is removed.
UNDAMPED_DECREASE = 1e4


def decrease_damping(damping: Array, gain_ratios: Array | float = 1.0) -> Array:
    """Return each run's damping after an accepted step, by the rule of Nielsen, 1999.

    `gain_ratios` is the decrease in the loss divided by the predicted one. Below ½, the damping rises a little.
    """
    centered = 2 * gain_ratios - 1
    factors = np.maximum(MAX_DAMPING_DIVISOR * (1 - centered * centered * centered), 1)
    return damping * factors / MAX_DAMPING_DIVISOR


def increase_damping(damping: Array, min_curvatures: Array, retry_counts: Array | int) -> Array:
    """Return each run's damping after a rejected step, which followed `retry_counts` other rejections.

    It first rises to near `min_curvatures`, the smallest absolute eigenvalues, since far less has no effect.
    """
    return np.maximum(damping, min_curvatures / 4) * MIN_DAMPING_FACTOR * 2**retry_counts


def select_runs[T: np.generic](values: NDArray[T], runs: Indices) -> NDArray[T]:
    """Return `values[runs]` in column-major order, in which operations on all runs are contiguous."""
    return values.T.take(runs, axis=-1).T


class QuadraticModel(NamedTuple):
    """The second-order approximation of each run's loss around its point `theta`."""

    theta: Array  # (runs, parameters)
    loss: Array  # (runs,); infinite outside the model's domain
    gradient: Array  # (runs, differentiated parameters)
    hessian: Array  # (runs, differentiated parameters, differentiated parameters)

    @property
    def curvatures(self) -> Array:
        """The diagonal of each Hessian, with the shape of `gradient`."""
        return self.hessian.diagonal(axis1=1, axis2=2)

    def select_runs(self, runs: Indices) -> QuadraticModel:
        """Return a copy of the model of `runs`."""
        return QuadraticModel(*(select_runs(values, runs) for values in self))


class DampedStep(NamedTuple):
    """A trial step of each run."""

    theta: Array  # (runs, parameters): the point that it reaches
    predicted_decrease: Array  # (runs,): of the loss
    min_curvature: Array  # (runs,): see `increase_damping`


class DampedDescent(ABC):
    """Runs that descend together from `start`. A subclass computes the steps and evaluates the loss.

    Unlike in the optimizer `GaussNewton`, no run waits while another retries a rejected step, and each leaves the
    batch once a step is predicted to lower its loss by less than its entry in `tolerances`.
    """

    def __init__(self, start: QuadraticModel, damping: Array | float, tolerances: Array) -> None:
        """Begin every run at its point in `start`, with the given `damping`."""
        run_count = len(start.loss)
        self.active = np.arange(run_count)  # the runs that `current` and `damping` describe
        self.current, self.damping, self.tolerances = start, np.full(run_count, damping), tolerances
        self.rejection_counts = np.zeros(run_count)  # since the last accepted step
        # By run index: the model at the last point, and whether an undamped step from it was negligible.
        self.end = QuadraticModel(*map(np.copy, start))
        self.is_settled = np.zeros(run_count, dtype=bool)

    @abstractmethod
    def compute_step(self) -> DampedStep:
        """Return the step of each active run from `current`, with its `damping`."""

    @abstractmethod
    def approximate_losses(self, theta: Array) -> QuadraticModel:
        """Return the model of each active run's loss at its row of `theta`, or at an improvement of that point."""

    def measure_decreases(self, trial: QuadraticModel, step: DampedStep) -> Array:
        """Return by how much each active run's loss falls from `current` to `trial`, which `step` reached."""
        return self.current.loss - trial.loss

    def find_promising_runs(self, step: DampedStep) -> Mask | bool:
        """Return which active runs may continue, if they have not converged. By default, all may."""
        return True

    def keep_runs(self, kept: Indices) -> None:
        """Remove all active runs but those at the positions `kept`."""
        self.current = self.current.select_runs(kept)
        self.active, self.damping = self.active[kept], self.damping[kept]
        self.tolerances, self.rejection_counts = self.tolerances[kept], self.rejection_counts[kept]

    def iter_steps(self, max_steps: int) -> Iterator[Mask]:
        """Try up to `max_steps` steps of every run. After each, yield which active runs accepted it."""
        for _ in range(max_steps):
            step, was_accepted = self.compute_step(), self.rejection_counts == 0
            # Damping alone can make a step negligible, so it must be minimal, or a longer step must have failed.
            is_negligible = ~(step.predicted_decrease > self.tolerances)
            self.is_settled[self.active] = is_settled = is_negligible & (self.damping <= MIN_DAMPING)
            is_running = ~is_settled & (was_accepted | ~is_negligible) & self.find_promising_runs(step)
            self.damping[was_accepted & (step.predicted_decrease < UNDAMPED_DECREASE * self.tolerances)] = 0
            if not len(kept := is_running.nonzero()[0]):
                break
            if len(kept) < len(is_running):
                self._record_ends((~is_running).nonzero()[0])
                self.keep_runs(kept)
                step = DampedStep(*(select_runs(values, kept) for values in step))
            yield self._try_step(step)
        self._record_ends(np.arange(len(self.active)))

    def _record_ends(self, positions: Indices) -> None:
        """Copy the models of the active runs at `positions` to `end`."""
        runs = self.active[positions]
        for end_values, values in zip(self.end, self.current, strict=True):
            end_values[runs] = values[positions]

    def _try_step(self, step: DampedStep) -> Mask:
        """Move the active runs whose loss `step` lowers, update the damping, and return which runs moved."""
        trial = self.approximate_losses(step.theta)
        decreases = self.measure_decreases(trial, step)
        is_accepted = decreases > 0
        damping = decrease_damping(self.damping, np.abs(decreases / step.predicted_decrease))
        if len(rejected := (~is_accepted).nonzero()[0]):
            increased = increase_damping(self.damping, step.min_curvature, self.rejection_counts)
            damping[rejected] = increased[rejected]
            for new_values, old_values in zip(trial, self.current, strict=True):
                new_values[rejected] = old_values[rejected]
        self.current, self.damping = trial, np.maximum(damping, MIN_DAMPING)
        self.rejection_counts = (self.rejection_counts + 1) * ~is_accepted
        return is_accepted
