"""Second-order optimizers, which precondition the gradient with curvature to handle ill-conditioning."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from gd_core.arrays import Array, Mask, apply_matrices
from gd_core.bounded_step import compute_bounded_steps
from gd_core.curvature import HasCurvature
from gd_core.damping import MAX_DAMPING, MIN_DAMPING, decrease_damping, increase_damping
from gd_core.descent import Optimizer, OptimizerState, StepContext
from gd_core.objective import Objective
from gd_core.tolerances import SINGULAR_CURVATURE_TOLERANCE

CURVATURE_FLOOR = 1e-8  # replaces a zero curvature, which would give an infinite step


def decompose_symmetric(matrices: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, (parameters, runs), and eigenvectors. Non-finite entries count as 0."""
    values, vectors = np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0))
    return values.T, vectors


def get_curvature_objective(context: StepContext) -> HasCurvature:
    """Return `context.objective`, with a basis that leaves out each run's parameters at an active bound.

    A step in that basis is Newton's step for the other parameters, so the path follows the bound.
    """
    objective = cast(HasCurvature, context.objective)
    if not objective.bounds:
        return objective
    is_free = ~objective.bounds.find_active(context.theta, context.gradient)
    return objective if is_free.all() else objective.with_basis(objective.basis * is_free.T[:, None, :])


def compute_diagonal_scale(matrices: Array) -> Array:
    """Return the square root of each matrix's absolute diagonal, (parameters, runs)."""
    return np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)).T)


def decompose_scaled(matrices: Array, scale: Array) -> tuple[Array, Array]:
    """Eigendecompose `matrices` with row and column i divided by `scale[i]`, so that units cost no precision.

    Returns the eigenvalues and axes A such that Aᵀ·matrix·A is their diagonal matrix.
    """
    unit = 1 / np.where(scale > 0, scale, 1).T[:, :, None]
    curvatures, axes = decompose_symmetric(unit * matrices * unit.mT)
    return curvatures, unit * axes


class Newton(Optimizer):
    """The textbook iteration. It converges to any stationary point, including a maximum or a saddle."""

    label = "Newton"
    description = (
        "Divides by the curvature H, so ravines do not slow it. At rate 1 it solves a bowl in one step. "
        "Where the surface curves down, it steps uphill."
    )
    formula = r"\theta \leftarrow \theta - \alpha\,H^{-1} g"
    rate_unit = "none"

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return Newton's step, the inverse Hessian times the gradient, and `state` unchanged."""
        curvatures, axes = self.decompose_hessian(get_curvature_objective(context).hessian(context.theta))
        axes = get_curvature_objective(context).basis.mT @ axes
        return apply_matrices(axes, apply_matrices(axes.mT, context.gradient) / curvatures), state

    def decompose_hessian(self, hessian: Array) -> tuple[Array, Array]:
        """Return nonzero curvatures, (parameters, runs), and the axes that they are measured along."""
        curvatures, axes = decompose_scaled(hessian, compute_diagonal_scale(hessian))
        return np.where(np.abs(curvatures) > SINGULAR_CURVATURE_TOLERANCE, curvatures, CURVATURE_FLOOR), axes


class SaddleFreeNewton(Newton):
    """Newton's method with absolute eigenvalues, so that every direction is downhill (Dauphin and others, 2014)."""

    description = (
        "Divides by the curvature H, so ravines do not slow it. "
        "Here each curvature is taken as positive, so that every step points downhill."
    )
    formula = r"\theta \leftarrow \theta - \alpha\,\lvert H\rvert^{-1} g"

    def decompose_hessian(self, hessian: Array) -> tuple[Array, Array]:
        """Return the absolute eigenvalues of `hessian`, at least `CURVATURE_FLOOR`, and its eigenvectors."""
        curvatures, axes = decompose_symmetric(hessian)
        return np.maximum(np.abs(curvatures), CURVATURE_FLOOR), axes


@dataclass(frozen=True)
class GaussNewton(Optimizer):
    """Gauss–Newton with the damping of Levenberg, 1944, and Marquardt, 1963.

    The damping increases, which shortens the step and turns it toward the gradient, until the step is accepted.
    """

    initial_damping: float = 0.01
    # An objective on a subsample, whose curvature approximates that of the full dataset.
    curvature_objective: Objective | None = None
    # Further steps from each trial point with the same matrix, before it is tested. They return to the floor of
    # a curved valley, which lets the step along it be far longer.
    correction_count: int = 0
    min_scale: float = 0.0  # of the damping, which otherwise vanishes where the loss has no curvature
    # Whether a step minimizes the quadratic model within the bounds, which requires a nonsingular basis.
    # Otherwise it leaves out the parameters at an active bound, and is clipped.
    solves_within_bounds: bool = False

    label = "Gauss–Newton"
    description = (
        "Newton's step for a locally linear model, damped where that fails. Best for fitting curves."
    )
    formula = r"\theta \leftarrow \theta - \alpha\,(J^\top J + \mu D)^{-1} g"
    rate_unit, default_rate, needs_line_search = "none", 1.0, False
    # Damping values tried per step. If all fail, the run does not move, and the next step tries larger ones.
    max_attempts = 8
    damping_bounds = (MIN_DAMPING, MAX_DAMPING)

    def init(self, theta: Array) -> OptimizerState:
        """Return each run's initial damping, and zeros for the per-parameter scale of the damping."""
        return {"damping": np.full(theta.shape[1], self.initial_damping), "scale": np.zeros_like(theta)}

    def get_objective(self, context: StepContext) -> HasCurvature:
        """Return `context.objective`, with the basis in which the step is computed."""
        if self.solves_within_bounds:
            return cast(HasCurvature, context.objective)
        return get_curvature_objective(context)

    def compute_curvature_matrix(self, context: StepContext) -> Array:
        """Return the matrix to be damped and inverted, with shape (runs, parameters, parameters)."""
        return self.get_objective(context).gauss_newton(context.theta)

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return each run's Levenberg–Marquardt step, and its damping and scale as the next state.

        The damping increases until `accept_step` accepts the step. After `max_attempts` rejections the step is 0.
        """
        matrix = self.compute_curvature_matrix(
            context._replace(objective=self.curvature_objective or context.objective)
        )
        # Damping is scaled by each parameter's curvature. The scale decays slowly, so that a sudden drop in
        # curvature does not cause a huge step.
        scale = np.fmax(compute_diagonal_scale(matrix), np.maximum(0.95 * state["scale"], self.min_scale))
        curvatures, axes = decompose_scaled(matrix, scale)
        axes = self.get_objective(context).basis.mT @ axes
        projected_gradient, loss = (
            apply_matrices(axes.mT, context.gradient),
            context.objective.value(context.theta),
        )

        damping = np.clip(decrease_damping(state["damping"]), *self.damping_bounds)
        step, is_accepted = np.zeros_like(projected_gradient), np.zeros(len(loss), dtype=bool)
        for attempt in range(self.max_attempts):
            inverse_curvatures = 1 / (np.abs(curvatures) + damping)
            if self.solves_within_bounds:
                damped_axes = axes * np.sqrt(inverse_curvatures).T[:, None, :]
                step = compute_bounded_steps(
                    context.objective.bounds, context.theta, context.gradient, damped_axes
                )
            else:
                step = apply_matrices(axes, projected_gradient * inverse_curvatures)
            for _ in range(self.correction_count):
                trial_gradient = context.objective.gradient(
                    context.objective.bounds.project(context.theta - step)
                )
                step = step + apply_matrices(
                    axes, apply_matrices(axes.mT, trial_gradient) * inverse_curvatures
                )
            is_accepted[~is_accepted] = self.accept_step(
                context.select_runs(~is_accepted), step[:, ~is_accepted], loss[~is_accepted]
            )
            if is_accepted.all():
                break
            increased = increase_damping(damping, np.abs(curvatures).min(axis=0), attempt)
            damping = np.where(is_accepted, damping, increased)
        return np.where(is_accepted, step, 0), {"damping": damping, "scale": scale}

    def accept_step(self, context: StepContext, step: Array, loss: Array) -> Mask:
        """Return which runs accept the step to `theta - step`, given their current `loss`."""
        return context.satisfies_armijo(step, loss)


class DampedNewton(GaussNewton):
    """Levenberg–Marquardt damping applied to the full Hessian."""

    label = "damped Newton"

    def compute_curvature_matrix(self, context: StepContext) -> Array:
        """Return the full Hessian as the matrix to be damped and inverted: (runs, parameters, parameters)."""
        return self.get_objective(context).hessian(context.theta)


@dataclass(frozen=True)
class WhitenedNewton(Newton):
    """Newton's method for a quadratic whose Hessian in the objective's `basis` is `curvature` × the identity.

    A step needs no decomposition, so its cost is quadratic in the number of parameters, not cubic.
    """

    curvature: float

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Return Newton's step by two products with `basis`, in which the Hessian is `curvature` × identity."""
        basis = get_curvature_objective(context).basis
        return basis.T @ (basis @ context.gradient) / self.curvature, state


class LBFGS(Optimizer):
    """Limited-memory BFGS (Nocedal, 1980)."""

    label = "L-BFGS"
    description = (
        "Learns the curvature from how the gradient changed over the last few steps, so it needs no Hessian."
    )
    formula = r"\theta \leftarrow \theta - \alpha\,B^{-1} g, \qquad B\,\Delta\theta = \Delta g"
    rate_unit, default_rate = "none", 1.0
    history_size = 8

    def init(self, theta: Array) -> OptimizerState:
        """Return the initial L-BFGS state, with an empty history of changes in theta and in the gradient."""
        pairs = np.zeros((self.history_size, 2, *theta.shape))
        return {"theta": theta, "gradient": 0 * theta, "pairs": pairs, "steepest": 0 * theta[0]}

    def direction(self, context: StepContext, state: OptimizerState) -> tuple[Array, OptimizerState]:
        """Add the last step to the history, and return the L-BFGS direction and the next state."""
        step = context.theta - state["theta"]
        old_gradient = context.objective.gradient(state["theta"])  # on this step's rows
        is_free = ~context.objective.bounds.find_active(context.theta, context.gradient)
        change = (context.gradient - old_gradient) * is_free
        # A mini-batch has zero curvature in most directions, so some is added. Its pair must not precondition
        # its own gradient, which would bias the result (Schraudolph, Yu and Günter, 2007).
        is_batched = ~(np.abs(old_gradient - state["gradient"]) <= 1e-3 * np.abs(state["gradient"])).all(
            axis=0
        )
        max_curvature = np.maximum(
            state["steepest"],
            np.sqrt(compute_dot_products(change, change) / (compute_dot_products(step, step) + 1e-300)),
        )
        change += is_batched * step * max_curvature / 10

        # Only pairs with positive curvature keep the estimate positive definite.
        old_pairs, is_convex = state["pairs"], compute_dot_products(step, change) > 0
        pairs = np.where(is_convex, np.concatenate([[[step, change]], old_pairs[:-1]]), old_pairs)
        direction = apply_inverse_hessian(context.gradient, is_free * np.where(is_batched, old_pairs, pairs))
        return direction, {
            "theta": context.theta,
            "gradient": context.gradient,
            "pairs": pairs,
            "steepest": max_curvature,
        }


def apply_inverse_hessian(gradient: Array, pairs: Array) -> Array:
    """Return `gradient` times the L-BFGS inverse Hessian estimate, by the two-loop recursion.

    `pairs`, (history, 2, parameters, runs), holds the changes in theta and in the gradient, newest first.
    """
    steps, changes = pairs.swapaxes(0, 1)
    curvatures = compute_dot_products(steps, changes)
    is_valid = curvatures > 0
    rho = is_valid / np.where(is_valid, curvatures, 1)
    direction, alphas = gradient, []
    for scaled_step, change in zip(rho[:, None] * steps, changes, strict=True):
        alphas.append(compute_dot_products(scaled_step, direction))
        direction = direction - alphas[-1] * change
    initial_scale = np.maximum(np.abs(gradient).sum(axis=0), 1)  # limits the first step to length 1
    direction = direction / np.where(
        is_valid[0], rho[0] * compute_dot_products(changes[0], changes[0]), initial_scale
    )
    for step, scaled_change in zip(steps[::-1], (rho[:, None] * changes)[::-1], strict=True):
        direction = direction + (alphas.pop() - compute_dot_products(scaled_change, direction)) * step
    return direction


def compute_dot_products(a: Array, b: Array) -> Array:
    """Return the dot products of `a` and `b` along the parameter axis, which is second to last."""
    return np.vecdot(a, b, axis=-2)
