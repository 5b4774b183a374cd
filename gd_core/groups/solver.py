"""Levenberg–Marquardt descent for all groups at once.

Shared parameters couple the groups, so that the Hessian is block diagonal but for their rows and columns. Each
group's own parameters are eliminated first (a Schur complement), which keeps time and memory linear in the groups.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.damping import MIN_DAMPING, DampedDescent, DampedStep, QuadraticModel, select_runs
from gd_core.groups.objective import GroupObjective
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.tolerances import CONVERGENCE_TOLERANCE

LONG_STEP_COUNT = 100
INITIAL_DAMPING = 1e-3
NEW_START_DAMPING = 0.1  # keeps the first step from a search's new start within its basin
CURVATURE_ESTIMATE = 0.3  # times the square root of the damping, it stands for the smallest eigenvalue
SCALE_DECAY = 0.5  # of the curvatures that scale the damping, so that a sudden drop causes no huge step
# A descent stops once a step is predicted to lower the loss by less than this fraction of the reference loss.
STOP_TOLERANCE = CONVERGENCE_TOLERANCE**2 / 2
MAX_LOCAL_GAIN = 0.02  # a step that lowers the loss by a smaller fraction is near a minimum
MAX_RATE = 4
# A run drifts toward infinity if a parameter grows by a factor in each of two windows of steps, and the second
# lowers the loss by less than a fraction.
DRIFT_WINDOW, MIN_DRIFT_GROWTH, MAX_DRIFT_GAIN = 3, 1.2, 2e-3
# After its first steps, a start must be able to undercut the best loss of its search by a fraction, in a number of
# steps that each gain what the next is predicted to.
MIN_STEP_COUNT, MIN_OVERTAKING_GAIN, MAX_REMAINING_STEPS = 2, 0.003, 20


class GroupDescent(NamedTuple):
    """The end of a descent."""

    quadratic: QuadraticModel
    is_settled: Mask  # (groups,): whether a nearly undamped step had become negligible

    @property
    def theta(self) -> Array:
        """The parameters: (parameters, groups)."""
        return self.quadratic.theta.T

    @property
    def losses(self) -> Array:
        """The loss of each group."""
        return self.quadratic.loss


def descend_groups(
    objective: GroupObjective,
    theta: Array,
    max_steps: int,
    shared: Sequence[int] = (),
    *,
    uses_projection: bool = True,
) -> GroupDescent:
    """Take at most `max_steps` steps from `theta`, (parameters, groups).

    The parameters at the indices `shared` move together in all groups. Without any, each group accepts its steps,
    and stops, by itself. With `uses_projection` the linear parameters are solved for after every step, and not only
    before the first.
    """
    return _GroupSolver(objective, theta, INITIAL_DAMPING, shared, uses_projection).descend(max_steps)


def descend_from_starts(objective: GroupObjective, starts: Array) -> GroupDescent:
    """Descend from `starts`, (parameters, groups, starts), and return the lowest end in each group.

    A group's first start is its current point, and the others are new.
    """
    _, group_count, start_count = starts.shape
    end = _MultistartSolver(objective, starts).descend(LONG_STEP_COUNT)
    best = np.arange(group_count) * start_count + end.losses.reshape(-1, start_count).argmin(axis=1)
    return GroupDescent(end.quadratic.select_runs(best), end.is_settled[best])


class _GroupSolver(DampedDescent):
    """Gauss–Newton steps with one run for each group. `descend_groups` describes the arguments."""

    def __init__(
        self,
        objective: GroupObjective,
        theta: Array,
        damping: Array | float,
        shared: Sequence[int] = (),
        uses_projection: bool = True,
    ) -> None:
        """Begin with `damping` at `theta`, moved into the bounds, with the linear parameters solved for."""
        self.objective, self.shared = objective, shared
        is_squared = infer_loss_traits(objective.loss).is_squared  # otherwise one solve is not exact
        linear = [index for index in objective.model.linear_indices if is_squared and index not in shared]
        self.projected_indices = linear if uses_projection else []
        start = objective.approximate_losses(
            solve_linear_parameters(objective, objective.model.bounds.project(theta), linear)
        )
        super().__init__(start, damping, STOP_TOLERANCE * self._pool(objective.reference_losses))
        self.damping_scales, self.rates = np.zeros_like(start.gradient), np.ones(len(start.loss))

    def descend(self, max_steps: int) -> GroupDescent:
        """Try up to `max_steps` steps of every run, and return the ends."""
        deque(self.iter_steps(max_steps), maxlen=0)
        return GroupDescent(self.end, self.is_settled)

    def compute_step(self) -> DampedStep:
        """Return each group's damped Gauss–Newton step, times its factor in `rates`."""
        theta, _, gradient, _ = self.current
        self.damping_scales = np.maximum(self.current.curvatures, SCALE_DECAY * self.damping_scales)
        is_free = ~find_active_bounds(self.objective, theta.T, gradient, self.shared)
        step = compute_step(self.current, self.damping_scales * is_free, self.damping, self.shared)
        return DampedStep(
            theta - self.rates[:, None] * step,
            self._pool((gradient * step).sum(axis=1)) / 2,
            # A step that `rates` has lengthened may fail however well it is damped.
            CURVATURE_ESTIMATE * np.sqrt(self.damping) * (self.rates <= 1),
        )

    def approximate_losses(self, theta: Array) -> QuadraticModel:
        """Return the model at `theta`, moved into the bounds, with the projected parameters solved for."""
        theta = self.objective.model.bounds.project(theta.T)
        return self.objective.approximate_losses(
            solve_linear_parameters(self.objective, theta, self.projected_indices)
        )

    def measure_decreases(self, trial: QuadraticModel, step: DampedStep) -> Array:
        """Return the decrease in each group's loss, or in their total, and set the `rates` of the next step.

        Near a minimum with large residuals, every Gauss–Newton step is too short or too long by the same factor. A
        full step measures it, as the minimum of a parabola, and the next step applies it.
        """
        losses = self._pool(self.current.loss)
        decreases = losses - self._pool(trial.loss)
        is_measured = (self.rates == 1) & (decreases > 0) & (decreases < MAX_LOCAL_GAIN * losses)
        rates = 1 / np.abs(2 - decreases / step.predicted_decrease)
        self.rates = np.where(is_measured, np.fmin(rates, MAX_RATE), 1)
        return decreases

    def keep_runs(self, kept: Indices) -> None:
        """Remove all groups but those at the positions `kept`."""
        super().keep_runs(kept)
        self.objective = self.objective.select_groups(kept)
        self.damping_scales, self.rates = select_runs(self.damping_scales, kept), self.rates[kept]

    def _pool(self, values: Array) -> Array:
        """Return the per-group `values`, each replaced by their total if parameters are shared."""
        return np.full_like(values, values.sum()) if self.shared else values


class _MultistartSolver(_GroupSolver):
    """Runs from several starts in each group. One stops early if it drifts, or is unlikely to become the best."""

    def __init__(self, objective: GroupObjective, starts: Array) -> None:
        """Begin a run at each of `starts`, as in `descend_from_starts`."""
        _, group_count, self.start_count = starts.shape
        groups, start_indices = np.divmod(np.arange(group_count * self.start_count), self.start_count)
        damping = np.where(start_indices > 0, NEW_START_DAMPING, INITIAL_DAMPING)
        super().__init__(objective.select_groups(groups), starts.reshape(len(starts), -1), damping)
        # The points and the losses of all runs, before each of the last steps.
        self.history: deque[tuple[Array, Array]] = deque(maxlen=2 * DRIFT_WINDOW + 1)

    def find_promising_runs(self, step: DampedStep) -> Mask | bool:
        """Record the current points, and return which active runs should take `step`."""
        theta, losses, active = self.current.theta, self.current.loss, self.active
        all_theta, all_losses = self.end.theta.copy(), self.end.loss.copy()
        all_theta[active], all_losses[active] = theta, losses
        self.history.append((all_theta, all_losses))
        if len(self.history) <= MIN_STEP_COUNT:
            return True
        best_losses = all_losses.reshape(-1, self.start_count).min(axis=1)[active // self.start_count]
        reachable = losses - MAX_REMAINING_STEPS * step.predicted_decrease
        is_promising = (losses == best_losses) | (reachable <= (1 - MIN_OVERTAKING_GAIN) * best_losses)
        if len(self.history) > 2 * DRIFT_WINDOW:
            (first, _), (middle, middle_losses) = self.history[0], self.history[DRIFT_WINDOW]
            sizes = np.abs([first[active], middle[active], theta])
            is_growing = (sizes[1:] > MIN_DRIFT_GROWTH * sizes[:-1]).all(axis=0).any(axis=1)
            is_promising &= ~is_growing | (middle_losses[active] - losses > MAX_DRIFT_GAIN * losses)
        return is_promising


def solve_linear_parameters(objective: GroupObjective, theta: Array, indices: list[int]) -> Array:
    """Return `theta` with the best linear parameters at `indices`, for an `objective` of squared error.

    Doing so after every step is variable projection, which follows the curved valleys that they cause.
    """
    if not indices:
        return theta
    quadratic, theta = objective.approximate_losses(theta, indices), theta.copy()
    theta[indices] -= compute_step(quadratic, quadratic.curvatures, MIN_DAMPING).T
    return theta


def find_active_bounds(
    objective: GroupObjective, theta: Array, gradient: Array, shared: Sequence[int]
) -> Mask:
    """Return which parameters are held by a bound, with the shape of `gradient`: (groups, parameters)."""
    if not objective.model.bounds:
        return np.zeros_like(gradient, dtype=bool)
    return objective.model.bounds.find_active(theta, pool_shared_entries(gradient, shared).T).T


def pool_shared_entries(values: Array, shared: Sequence[int]) -> Array:
    """Return `values`, (groups, parameters), with each column at `shared` replaced by its sum over the groups."""
    return (
        np.where(np.isin(np.arange(values.shape[1]), shared), values.sum(axis=0), values)
        if shared
        else values
    )


def compute_step(
    quadratic: QuadraticModel, curvatures: Array, damping: Array | float, shared: Sequence[int] = ()
) -> Array:
    """Return the damped Newton step to subtract, (groups, parameters).

    The damping of each parameter is `damping`, (groups,), times its entry in `curvatures`. A parameter whose
    entry is 0 does not move.
    """
    ridges = pool_shared_entries(curvatures, shared).T * damping
    ridges = np.where(ridges > 0, ridges, np.inf)
    system = np.concatenate([quadratic.hessian.T, quadratic.gradient.T[:, None]], axis=1)
    _eliminate_parameters(system, ridges, [index for index in range(len(system)) if index not in shared])
    if shared:
        system[list(shared)] = system[list(shared)].sum(axis=2, keepdims=True)
        _eliminate_parameters(system, ridges, shared)
    return system[:, -1].T


def _eliminate_parameters(system: Array, ridges: Array, indices: Sequence[int]) -> None:
    """Apply Gauss–Jordan elimination in place to the columns `indices` of `system`, (size, size + 1, groups).

    `ridges`, (size, groups), is added to the diagonal. Each matrix is positive semidefinite, so it needs neither
    pivoting nor scaling. This is faster than LAPACK for small matrices, and raises no error for a singular one.
    """
    for index in indices:
        pivot_row = system[index] / (np.maximum(system[index, index], 0) + ridges[index])
        system -= system[:, index, None] * pivot_row
        system[index] = pivot_row
