"""Estimates of the work of a descent, with which a study chooses its size and reports its progress.

The unit is one row of one run of a line's gradient, which takes about 6 ns. Estimates use no clock, so a study's
result is the same on every computer.
"""

from gd_core.descent import Progress, SolverConfig
from gd_core.problem.data_problem import Problem
from gd_core.schedules import search_armijo_rate
from gd_core.solver.driver import STEP_OVERHEAD_WORK
from gd_core.solver.stepping import can_use_matrix_power

STUDY_WORK_BUDGET = 80_000_000  # about half a second
NONLINEAR_ROW_FACTOR = 3  # for functions such as exp and log
PARAMETER_WORK = 3  # to update one parameter of one run
# The overhead of one step, as a multiple of `STEP_OVERHEAD_WORK`.
MATRIX_POWER_OVERHEAD = 0.03
NONLINEAR_OVERHEAD = 3
LINE_SEARCH_OVERHEAD = 9
SECOND_ORDER_OVERHEAD = 40


def estimate_step_work(problem: Problem, config: SolverConfig, run_count: int = 1) -> float:
    """Return the approximate work of one step of `run_count` runs on `problem` under `config`."""
    row_work = run_count * len(problem.objective.y) * problem.relative_row_cost
    if can_use_matrix_power(problem, config):
        return 4 * row_work + MATRIX_POWER_OVERHEAD * STEP_OVERHEAD_WORK
    if not (problem.has_squared_loss and problem.has_linear_predictor):
        row_work *= NONLINEAR_ROW_FACTOR
    row_work += run_count * problem.parameter_count * PARAMETER_WORK
    if config.optimizer.is_second_order:
        return 3 * row_work + SECOND_ORDER_OVERHEAD * STEP_OVERHEAD_WORK
    if config.schedule.rate is search_armijo_rate:
        return 2 * row_work + LINE_SEARCH_OVERHEAD * STEP_OVERHEAD_WORK
    return row_work + (1 if problem.has_linear_predictor else NONLINEAR_OVERHEAD) * STEP_OVERHEAD_WORK


def scale_progress(progress: Progress | None, completed: float, part_count: float) -> Progress | None:
    """Return a progress callback for one of `part_count` equal parts, after `completed` of them."""
    return progress and (lambda fraction: progress(min((completed + fraction) / part_count, 1)))
