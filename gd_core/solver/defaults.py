"""Defaults for the optimizer, schedule, learning rate and step count. The user's settings take precedence."""

from dataclasses import replace
from typing import Any

import numpy as np

from gd_core import tolerances
from gd_core.descent import Optimizer, Schedule, SolverConfig
from gd_core.numerics.factorization import MAX_SMALL_SIZE
from gd_core.numerics.sampling import SAMPLE_SIZE, compute_equivalent_sample_size
from gd_core.optimizers import OPTIMIZERS
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import MAX_ROW_EVALUATIONS, MAX_STORED_VALUES, Options, check_budget
from gd_core.schedules import SCHEDULES
from gd_core.second_order import DampedNewton, GaussNewton, Newton, SaddleFreeNewton
from gd_core.solver.stepping import can_use_matrix_power

SAFE_RATE_FACTOR = 0.85  # × 1/curvature: under half the stable limit of 2, so that no step overshoots
# Largest fraction of the distance to the minimum that one step covers, so that the path is visible.
MAX_STEP_FRACTION = 0.2
# The same limit where the curvature is mostly far below its maximum.
MAX_STEP_FRACTION_VARYING_CURVATURE = 0.7
# A line search that the user selects starts at this multiple of the rate, so that it has to backtrack.
LINE_SEARCH_RATE_FACTOR = 16

MAX_CONDITION_NUMBER = 1500  # beyond this, gradient descent needs over 40,000 steps
STEPS_BEFORE_REFINEMENT = 100  # enough to show slow convergence
COSTLY_STEPS_BEFORE_REFINEMENT = 10  # enough to show the direction of each path
MATRIX_POWER_STEP_LIMIT = 100_000
MIN_STEP_LIMIT, MAX_STEP_LIMIT = 2000, 10_000  # the range of the automatic limit for the explicit loop
MAX_PARAMETER_STEPS = 20_000  # steps × parameters of a nonlinear model, which has a derivative for each
MAX_ROW_STEPS_BEFORE_REFINEMENT = 200_000  # rows × steps
MAX_CHEAP_ROW_COUNT = 1000
LARGE_ROW_COUNT = 250_000
LOW_LOG_LOSS = 0.2  # below it, the stop tolerance of a large logistic fit falls with the square of the loss
MIN_DAMPING_SCALE = 0.1  # relative to that of the reference curvature


def select_initial_problem(problem: Problem, options: Options) -> Problem:
    """Return the problem that the runs first descend on: the bins or a sample of a large dataset, or else `problem`.

    No sample is taken if `options` sets the rate, the step count or the batch size.
    """
    needs_all_rows = options.rate or options.steps is not None or options.batch
    if needs_all_rows or not (problem.bins or len(problem.y) > 2 * SAMPLE_SIZE):
        return problem
    # The sample alone locates the minima of a non-convex line, so it must allow for unequal weights.
    sample = problem.summarize_rows(
        compute_equivalent_sample_size(problem.dataset) if problem.is_nonconvex_linear else SAMPLE_SIZE
    )
    if sample is problem or not problem.is_linear or problem.has_nonsmooth_loss:
        return sample
    # For a linear model, the sample only provides warm starts for all the rows.
    tolerance = (
        tolerances.SAMPLE_STOP_TOLERANCE if problem.is_convex else tolerances.NONCONVEX_SAMPLE_TOLERANCE
    )
    return replace(sample.with_fused_objective(), coarse_tolerance=tolerance)


def has_default_descent(options: Options) -> bool:
    """Return whether `options` leaves the optimizer, its steps and the ranges of the random starts unset."""
    return options.is_automatic and not (options.optimizer or options.w_range or options.b_range)


def should_refine(problem: Problem, options: Options) -> bool:
    """Return whether second-order refinement may follow the descent.

    It follows an optimizer that the user selected only for a nonsmooth loss, where none converges.
    """
    return options.is_automatic and (options.optimizer is None or problem.has_nonsmooth_loss)


def is_step_costly(problem: Problem) -> bool:
    """Return whether hundreds of steps would cause a delay: with many rows or parameters, or a slow gradient."""
    return (
        problem.model.is_costly
        or len(problem.objective.y) > MAX_CHEAP_ROW_COUNT
        or (problem.is_linear and problem.parameter_count > MAX_SMALL_SIZE)
    )


def select_refinement_optimizer(problem: Problem) -> GaussNewton:
    """Return Gauss–Newton, or damped Newton where the model's own second derivatives matter.

    They matter for a nonlinear model with a nonsmooth loss, for curves and networks, whose residuals may be
    large, and for a function with no data.
    """
    needs_full_hessian = (
        (problem.has_nonsmooth_loss and not problem.is_linear)
        or problem.model.needs_full_hessian
        or not problem.has_data
    )
    return adapt_to_constraints(DampedNewton() if needs_full_hessian else GaussNewton(), problem)


def adapt_to_constraints(optimizer: GaussNewton, problem: Problem) -> GaussNewton:
    """Return `optimizer` with the settings for a linear `problem` that has fixed or bounded parameters.

    A constraint on the intercept, or on a power's coefficient, undoes the centring of x. The parameters may then be
    so correlated that a clipped step fails, and a random start so far off that a loss has no curvature there.
    """
    if not (problem.is_linear and problem.space.is_constrained):
        return optimizer
    return replace(
        optimizer,
        min_scale=MIN_DAMPING_SCALE * float(np.sqrt(problem.scales.curvature)),
        solves_within_bounds=bool(problem.objective.bounds) and problem.rank == problem.parameter_count,
    )


def build_solver_config(
    problem: Problem, options: Options, run_count: int, max_steps: int | None = None
) -> SolverConfig:
    """Return the solver configuration for `run_count` runs, with defaults for what `options` leaves unset.

    If `options.steps` is set, the runs do not stop early on convergence. Otherwise they take at most `max_steps`.
    """
    batch = options.batch if options.batch and options.batch < len(problem.y) else None
    rows_per_step = len(problem.objective.y) + (batch or 0)
    optimizer = choose_optimizer(options)
    rate = options.rate or choose_learning_rate(problem, optimizer, batch, options.schedule == "line-search")
    config = SolverConfig(
        optimizer,
        _choose_schedule(problem, options, optimizer, batch),
        rate,
        0,
        batch_size=batch,
        seed=options.seed,
    )
    if options.steps is not None:
        check_budget(options.steps, run_count, rows_per_step, problem.parameter_count)
        return replace(config, steps=options.steps)
    step_budget = max(
        1,
        min(
            MAX_STORED_VALUES // 5 // (run_count * problem.parameter_count),
            MAX_ROW_EVALUATIONS // 10 // (run_count * rows_per_step),
        ),
    )
    steps = min(_choose_max_steps(problem, options, config), step_budget, max_steps or step_budget)
    return replace(config, steps=steps, tolerance=choose_stop_tolerance(problem))


def choose_stop_tolerance(problem: Problem, loss: float = np.inf) -> float:
    """Return the scaled gradient norm down to which a converged run continues.

    It is far below the convergence tolerance, since textbook answers are quoted to many digits. `loss` is an
    estimate of the loss at the minimum, if there is one.
    """
    if problem.coarse_tolerance:
        return problem.coarse_tolerance
    if not problem.has_data:
        return tolerances.FUNCTION_STOP_TOLERANCE
    if len(problem.objective.y) >= LARGE_ROW_COUNT:
        # With a rare class or nearly separable classes, the loss and its curvature are low. The same gradient then
        # means a larger error in the parameters.
        factor = min(loss / LOW_LOG_LOSS, 1) ** 2 if problem.is_binary and problem.is_linear else 1
        return max(factor * tolerances.LARGE_DATASET_STOP_TOLERANCE, tolerances.MIN_LOGISTIC_STOP_TOLERANCE)
    if problem.is_quadratic:
        return tolerances.QUADRATIC_STOP_TOLERANCE
    if problem.has_squared_loss:
        return tolerances.SQUARED_LOSS_STOP_TOLERANCE
    return tolerances.BINARY_STOP_TOLERANCE if problem.is_binary else tolerances.ROBUST_LOSS_STOP_TOLERANCE


def choose_optimizer(options: Options) -> Optimizer:
    """Return the configured optimizer. RMSProp has one beta, which averages squares, so `beta2` sets it too."""
    optimizer: Any = OPTIMIZERS[options.optimizer or "gd"]
    # A line search needs a descent direction, and an automatic run must end at a minimum.
    needs_descent = options.schedule == "line-search" or not (options.rate or options.schedule)
    if type(optimizer) is Newton and needs_descent:
        return SaddleFreeNewton()
    if options.beta2 is not None and hasattr(optimizer, "beta2"):
        optimizer = replace(optimizer, beta2=options.beta2)
    beta = options.beta2 if options.beta is None and optimizer.state_names == ("squares",) else options.beta
    return replace(optimizer, beta=beta) if beta is not None and hasattr(optimizer, "beta") else optimizer


def _choose_max_steps(problem: Problem, options: Options, config: SolverConfig) -> int:
    """Return a default step limit that takes a fraction of a second, for interactive use."""
    if should_refine(problem, options):
        if is_step_costly(problem) and not options.optimizer:
            return COSTLY_STEPS_BEFORE_REFINEMENT
        # A formula's search has found its minimum already, and the first-order steps only show the paths.
        is_searched_formula = options.formula and problem.has_data and not problem.is_linear
        if (is_searched_formula or problem.condition > MAX_CONDITION_NUMBER) and not options.optimizer:
            return STEPS_BEFORE_REFINEMENT if problem.is_linear else STEPS_BEFORE_REFINEMENT // 4
        if problem.has_nonsmooth_loss or not problem.is_linear:
            return 300 if problem.is_linear and options.optimizer else STEPS_BEFORE_REFINEMENT
    if can_use_matrix_power(problem, config):
        return MATRIX_POWER_STEP_LIMIT
    if should_refine(problem, options) and not options.optimizer:
        return min(MAX_ROW_STEPS_BEFORE_REFINEMENT // len(problem.objective.y), MIN_STEP_LIMIT)
    if config.batch_size or should_refine(problem, options) or not (problem.is_linear or options.rate):
        return MIN_STEP_LIMIT
    step_cost = 1 if problem.is_linear else problem.parameter_count
    return int(np.clip(MAX_PARAMETER_STEPS // step_cost, MIN_STEP_LIMIT, MAX_STEP_LIMIT))


def choose_learning_rate(
    problem: Problem, optimizer: Optimizer, batch: int | None = None, search: bool = False
) -> float:
    """Return a rate well inside the stable range, and low enough to leave a visible path.

    `batch` is the mini-batch size. If `search` is true, the rate is the initial one of a line search.
    """
    min_curvature, max_curvature = problem.curvature_range
    if batch:  # a mini-batch can have more curvature than the whole dataset
        sample = problem.sample_objective()
        jacobian = sample.model.derivative(sample.x, problem.start_box.mean(axis=1, keepdims=True))[1]
        squared_norms = np.square(jacobian).sum(axis=-2)
        max_curvature *= 1 + squared_norms.max() / squared_norms.mean() * problem.parameter_count / batch
    step_fraction = (
        MAX_STEP_FRACTION
        if problem.is_convex and not problem.is_binary
        else MAX_STEP_FRACTION_VARYING_CURVATURE
    )
    rate = {
        "1/curvature": min(SAFE_RATE_FACTOR / max_curvature, step_fraction / min_curvature),
        "distance": float(np.ptp(problem.start_box, axis=1).min()) * (0.3 if batch else 1),
        # Estimating the curvature takes about 20 rows per parameter.
        "none": min(1, (batch or np.inf) / (20 * problem.parameter_count)),
    }[optimizer.rate_unit]
    return float(f"{optimizer.default_rate * rate * (LINE_SEARCH_RATE_FACTOR if search else 1):.1e}")


def _choose_schedule(problem: Problem, options: Options, optimizer: Optimizer, batch: int | None) -> Schedule:
    """Return the user's schedule, a constant one if they set a rate, or else a default that converges."""
    if options.schedule or options.rate:
        return SCHEDULES[options.schedule or "constant"]
    if batch or (problem.has_nonsmooth_loss and problem.is_linear and not optimizer.is_second_order):
        # The gradient does not vanish at the minimum, so the rate must decay.
        return SCHEDULES["cosine"]
    if (
        problem.is_quadratic
        and not problem.objective.bounds
        and optimizer.is_second_order
        and not optimizer.init(problem.start_box)
    ):
        # With the exact Hessian of a quadratic, no step overshoots.
        return SCHEDULES["constant"]
    # A nonlinear model may have far more curvature elsewhere than at the minimum, where the rate was chosen.
    needs_line_search = optimizer.needs_line_search or not (problem.is_linear or optimizer.is_second_order)
    return SCHEDULES["line-search" if needs_line_search else "constant"]
