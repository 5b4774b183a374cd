"""Damped second-order steps on a network's hidden layer, with the output layer solved exactly at every point.

Similar units can trade output weight at almost no change in loss, so the loss has long curved valleys, which take
hundreds of steps in all the parameters. Eliminating the output layer (variable projection; Golub and Pereyra, 1973)
straightens them.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.damping import DampedDescent, DampedStep, QuadraticModel
from gd_core.descent import Progress
from gd_core.models import Network, NetworkPass
from gd_core.problem.data_problem import Problem
from gd_core.problem.parameter_space import RescaledModel
from gd_core.second_order import decompose_symmetric
from gd_core.solver.runs import Run
from gd_core.solver.termination_reasons import UNFINISHED

MAX_GAUSS_NEWTON_STEPS, MAX_NEWTON_STEPS = 20, 400  # rejected ones included
MAX_JACOBIAN_SIZE = 100_000  # elements evaluated at once, which fit in the CPU cache
MIN_CHUNK_ROWS = 1000  # with fewer, adding up the Hessians of a large network would dominate
MIN_RIDGE = 1e-13  # of the loss's curvature; a smaller penalty on v is lost to rounding
# The curvature of a typical hidden weight, relative to one that moves every prediction by y's scale.
HIDDEN_CURVATURE = 0.01
# In the hidden weights, which are about 1 for standardized x. A unit's shape changes too much over a longer step.
MIN_ESCAPE_DISTANCE, MAX_STEP_LENGTH = 0.1, 0.8
MIN_GAUSS_NEWTON_GAIN = 1e-5  # of the loss; a run that is predicted to gain less continues with Newton steps
MIN_RELATIVE_DECREASE = 1e-13  # of the loss; rounding would hide the effect of a step that gains less


@dataclass(frozen=True)
class HiddenLayerObjective:
    """A network's penalized squared error: ½ Σ weight × residual² + ½ θᵀ·penalty·θ + constant."""

    x: Array  # (rows, columns)
    y: Array  # (rows,), less its mean, so that an offset costs no precision
    row_weights: Array | None  # (rows,)
    penalty: Array  # (parameters, parameters); it has no terms between the two layers
    constant: float
    curvature_unit: float  # of a typical hidden weight; the damping is a multiple of it

    def project_points(self, theta: Array, is_exact: bool) -> QuadraticModel:
        """Return the loss, as a function of the hidden layer alone, at `theta` with optimal output layers.

        `theta` has shape (runs, parameters). The Hessian is that of Gauss–Newton unless `is_exact`.
        """
        if len(theta) > 1 and theta.size * len(self.y) > MAX_JACOBIAN_SIZE:
            halves = (self.project_points(half, is_exact) for half in np.array_split(theta, 2))
            return QuadraticModel(*map(np.concatenate, zip(*halves, strict=True)))
        forward = NetworkPass.from_parameters(self.x, theta.T)
        run_count, unit_count, row_count = forward.hidden.shape
        hidden, output = slice(-unit_count - 1), slice(-unit_count - 1, None)
        features = np.concatenate([forward.hidden, np.ones((run_count, 1, row_count))], axis=1)
        weighted = _apply_weights(features, self.row_weights)
        gram = weighted @ features.mT + self.penalty[output, output]
        layer = np.linalg.solve(gram, weighted @ self.y[:, None])
        theta = np.concatenate([theta[:, hidden], layer[:, :, 0]], axis=1)

        residuals = (layer.mT @ features)[:, 0] - self.y
        derivatives, penalty_gradient = _apply_weights(residuals, self.row_weights), theta @ self.penalty
        loss = (np.vecdot(derivatives, residuals) + np.vecdot(theta, penalty_gradient)) / 2 + self.constant
        gradient, hidden_rows = penalty_gradient[:, hidden], self.penalty[hidden]
        chunk_size = max(MAX_JACOBIAN_SIZE // theta.size, MIN_CHUNK_ROWS)
        for rows in (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)):
            chunk = NetworkPass(self.x[rows], forward.hidden[..., rows], layer[:, :-1], layer[:, -1, 0])
            weights = None if self.row_weights is None else self.row_weights[rows]
            terms = _sum_derivatives(chunk, weights, weighted[..., rows], derivatives[:, rows])
            gradient, hidden_rows = gradient + terms[0], hidden_rows + terms[1]
            if is_exact:
                hidden_rows += chunk.compute_second_derivative(derivatives[:, rows].T)[:, hidden]
        coupling = hidden_rows[:, :, output]
        schur_complement = hidden_rows[:, :, hidden] - coupling @ np.linalg.solve(gram, coupling.mT)
        return QuadraticModel(theta, loss, gradient, schur_complement)


def _apply_weights(values: Array, row_weights: Array | None) -> Array:
    """Return `values`, (…, rows), times `row_weights`. With no weights, a Gram matrix takes half the time."""
    return values if row_weights is None else values * row_weights


def _sum_derivatives(
    forward: NetworkPass, row_weights: Array | None, weighted_features: Array, derivatives: Array
) -> tuple[Array, Array]:
    """Return the hidden layer's entries of the gradient, and its rows of the Gauss–Newton matrix, over the data rows.

    `weighted_features` is the output layer's Jacobian times `row_weights`, and `derivatives`, (runs, rows), is the
    loss's derivative for each prediction.
    """
    run_count, _, width, row_count = forward.hidden_jacobian.shape
    # The hidden layer's Jacobian is `v` times `jacobian`. It is cheaper to scale the sums.
    jacobian, v = forward.hidden_jacobian.reshape(run_count, -1, row_count), forward.v.repeat(width, axis=1)
    products = [(_apply_weights(jacobian, row_weights) @ jacobian.mT) * v.mT, jacobian @ weighted_features.mT]
    return v[:, :, 0] * np.matvec(jacobian, derivatives), v * np.concatenate(products, axis=2)


def can_solve_output_layer(problem: Problem) -> bool:
    """Return whether `problem` is a network whose best output layer is a ridge regression that is never singular."""
    penalty = problem.objective.penalty
    if not isinstance(problem.model, Network) or penalty is None or problem.space.is_constrained:
        return False
    # The last column of `penalty` is that of c, which is 0, and the one before it is that of a unit's v.
    ridge = (penalty[-1, -2] / _get_parameter_units(problem)[-2, 0]) ** 2
    return problem.has_squared_loss and bool(ridge > MIN_RIDGE * problem.scales.curvature)


def _get_parameter_units(problem: Problem) -> Array:
    """Return the factors, (parameters, 1), from the solver's coordinates to the parameters of `Network`."""
    return cast(RescaledModel, problem.objective.model).unit


def run_projected_newton(
    problem: Problem, starts: Array, damping: float, progress: Progress | None
) -> list[Run]:
    """Return an unclassified run from each column of `starts`. `problem` must pass `can_solve_output_layer`.

    `damping` is the initial one, relative to the curvature of a typical hidden weight, as in `GaussNewton`.
    """
    source, unit = problem.objective, _get_parameter_units(problem)
    assert source.penalty is not None
    scale = problem.scales.curvature / len(source.y)  # the problem's loss, divided by that of `objective`
    penalty, mean = source.penalty / unit.T, float(source.y.mean())
    objective = HiddenLayerObjective(
        np.asfortranarray(source.x),
        source.y[:, 0] - mean,
        None if source.row_weights is None else source.row_weights[:, 0],
        penalty.T @ penalty / scale,
        source.constant / scale,
        HIDDEN_CURVATURE * len(source.y) * problem.target_scale**2,
    )
    descents = _descend(objective, (unit * starts).T, damping, progress)
    offset = mean * np.eye(len(starts))[-1]
    return [
        Run(
            np.column_stack([start, (path + offset).T / unit]),
            np.append(initial_loss, scale * loss),
            UNFINISHED,
            problem.space,
        )
        for start, initial_loss, (path, loss) in zip(starts.T, source.value(starts), descents, strict=True)
    ]


def _descend(
    objective: HiddenLayerObjective, starts: Array, damping: float, progress: Progress | None
) -> list[tuple[Array, Array]]:
    """Return the iterates and the losses of a descent from each row of `starts`, (runs, parameters).

    Gauss–Newton steps come first, and Newton steps follow. Each method begins with `damping`.
    """
    history: list[tuple[Indices, Array, Array]] = []
    for method in (_GaussNewtonDescent, _NewtonDescent):
        descent: _HiddenLayerDescent = method(objective, starts, damping)
        history = history or [(descent.active, descent.current.theta, descent.current.loss)]
        for is_accepted in descent.iter_steps(descent.max_steps):
            theta, loss, *_ = descent.current
            history.append((descent.active[is_accepted], theta[is_accepted], loss[is_accepted]))
            if progress:
                progress(len(history) / (MAX_GAUSS_NEWTON_STEPS + MAX_NEWTON_STEPS + 1))
        starts = descent.end.theta
    runs, iterates, losses = map(np.concatenate, zip(*history, strict=True))
    return [(iterates[runs == run], losses[runs == run]) for run in range(len(starts))]


class _HiddenLayerDescent(DampedDescent):
    """Steps in the hidden layer. The damping is the same for all parameters, as the penalty is."""

    has_exact_hessian: bool
    max_steps: int

    def __init__(self, objective: HiddenLayerObjective, starts: Array, damping: float) -> None:
        """Begin a run with `damping` at each row of `starts`, (runs, parameters)."""
        self.objective = objective
        start = self.approximate_losses(starts)
        super().__init__(start, damping, MIN_RELATIVE_DECREASE * start.loss)

    def approximate_losses(self, theta: Array) -> QuadraticModel:
        """Return the model at the hidden layers of `theta`, with optimal output layers."""
        return self.objective.project_points(theta, self.has_exact_hessian)

    def subtract_steps(self, steps: Array) -> Array:
        """Return the current points with `steps`, (runs, hidden parameters), subtracted from their hidden layers."""
        theta = self.current.theta.copy()
        theta[:, : steps.shape[1]] -= steps
        return theta


class _GaussNewtonDescent(_HiddenLayerDescent):
    """Gauss–Newton steps. Far from a minimum they gain more than Newton's, and need no eigendecomposition."""

    has_exact_hessian, max_steps = False, MAX_GAUSS_NEWTON_STEPS

    def compute_step(self) -> DampedStep:
        """Return each run's damped step, shortened to at most `MAX_STEP_LENGTH`."""
        _, _, gradient, hessian = self.current
        ridges = self.objective.curvature_unit * self.damping[:, None, None] * np.eye(gradient.shape[1])
        steps = np.linalg.solve(hessian + ridges, gradient[:, :, None])[:, :, 0]
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / MAX_STEP_LENGTH, 1)
        decreases = np.vecdot(steps, gradient - np.matvec(hessian, steps) / 2)
        return DampedStep(self.subtract_steps(steps), decreases, np.zeros(len(steps)))

    def find_promising_runs(self, step: DampedStep) -> Mask:
        """Return which runs still gain enough by Gauss–Newton steps."""
        return step.predicted_decrease > MIN_GAUSS_NEWTON_GAIN * self.current.loss


class _NewtonDescent(_HiddenLayerDescent):
    """Newton steps, which leave a saddle point and converge quadratically."""

    has_exact_hessian, max_steps = True, MAX_NEWTON_STEPS

    def compute_step(self) -> DampedStep:
        """Return each run's step with the absolute values of its Hessian's eigenvalues, which points downhill."""
        curvatures, axes = decompose_symmetric(self.current.hessian)
        curvatures, slopes, unit = (
            curvatures.T,
            np.vecmat(self.current.gradient, axes),
            self.objective.curvature_unit,
        )
        magnitudes = np.abs(curvatures)
        # The damping is at least what limits the step along every axis to `MAX_STEP_LENGTH`.
        self.damping = np.maximum(
            self.damping, (np.abs(slopes) / MAX_STEP_LENGTH - magnitudes).max(axis=1) / unit
        )
        divisors = magnitudes + unit * self.damping[:, None]
        distances = slopes / divisors
        # Beside a saddle the slope vanishes, so the step along the most negative curvature has a minimum length.
        escape = MIN_ESCAPE_DISTANCE * -curvatures[:, 0] / divisors[:, 0]
        distances[:, 0] = np.copysign(np.maximum(np.abs(distances[:, 0]), escape), distances[:, 0])
        decreases = np.vecdot(distances, slopes - curvatures * distances / 2)
        return DampedStep(
            self.subtract_steps(np.matvec(axes, distances)), decreases, magnitudes.min(axis=1) / unit
        )
