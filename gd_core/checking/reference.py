"""Build the correct implementation for a learner's settings, and its equally correct variants."""

from dataclasses import replace
from itertools import chain

from gd_core.analysis.studies import prepare_for_options
from gd_core.checking.rescaling import iter_standardized_variants
from gd_core.checking.simulation import CandidateImplementation, LoopData, SimulatedLoop
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options
from gd_core.solver.defaults import build_solver_config
from gd_core.solver.starts import choose_starts
from gd_core.validation import InputError


def get_unsupported_reason(problem: Problem, options: Options) -> str:
    """Return the reason why the mistakes of `problem` under `options` cannot be simulated, or "" if they can."""
    if options.fixed or options.bounds:
        return (
            "The checker simulates unconstrained loops only, so it does not support fixed values or bounds."
        )
    if not problem.space.coefficient_count:
        return (
            "The checker supports models of w·x + b only, not a typed formula, a network or a custom model."
        )
    if problem.full_objective.row_weights is not None:
        return "The checker simulates unweighted loops only, so it does not support sigma or sample weights."
    return ""


def configure_single_start(problem: Problem, options: Options) -> tuple[Problem, Options]:
    """Return `problem` and `options` configured for a single run, from the first given start or from zero."""
    zero = (0.0,) * (problem.space.coefficient_count + 1)
    options = replace(options.resolve_epochs(len(problem.y)), start=options.start[:1] or (zero,), starts=0)
    return prepare_for_options(problem, options), options


def build_correct_implementation(problem: Problem, options: Options) -> CandidateImplementation:
    """Return the correct implementation for `options`, with early stopping disabled."""
    config = replace(build_solver_config(problem, options, 1), tolerance=None)
    if config.schedule.is_decaying and not config.steps:
        raise InputError("A decaying learning rate schedule requires steps to be at least 1.")
    loop = SimulatedLoop(
        LoopData(problem.full_objective, problem.is_quadratic), config, choose_starts(problem, options)
    )
    return CandidateImplementation(loop, problem.space.to_user_matrix, loop.first_loss)


def list_correct_variants(
    correct: CandidateImplementation, problem: Problem, options: Options
) -> list[CandidateImplementation]:
    """Return the implementations that count as correct, beginning with `correct` itself.

    With `options.standardize`, parameters may be in either units, and the variance divided by n or by n − 1.
    """
    return (
        [correct, *chain(*iter_standardized_variants(correct, problem))] if options.standardize else [correct]
    )
