"""The diagnostics of a fit: warnings about the result, and the choices that were made automatically."""

from collections.abc import Iterator

import numpy as np

from gd_core.diagnostics import Diagnostic
from gd_core.inference.estimates import ChiSquared
from gd_core.inference.identifiability import find_unidentifiable_parameters
from gd_core.problem.function_problem import FunctionProblem
from gd_core.results.data_diagnostics import diagnose_encodings, diagnose_input_origins, diagnose_separation
from gd_core.results.fit_statistics import FitStatistics
from gd_core.second_order import decompose_symmetric
from gd_core.solver import defaults
from gd_core.solver.minima import find_alias_runs, is_as_low
from gd_core.solver.termination_reasons import CONVERGED, DOMAIN_BOUNDARY, UNBOUNDED
from gd_core.tolerances import CONVERGENCE_TOLERANCE, FUNCTION_POSITION_TOLERANCE

MIN_CHI_SQUARED_TAIL = 0.001  # a χ² with a smaller probability in either tail is reported


def iter_choices(fit: FitStatistics) -> Iterator[Diagnostic]:
    """Yield an informational diagnostic for each choice that was made automatically in `fit`."""
    problem = fit.problem
    yield from (item for item in problem.diagnostics if item.severity == "info")
    yield from diagnose_encodings(problem)
    if problem.has_data and problem.objective.loss.default_scale and not fit.options.loss_scale:
        yield Diagnostic("loss-scale", {"c": float(problem.objective.loss.c)})
    if fit.has_moved_start:
        yield Diagnostic("moved-start")
    if fit.sample_size < len(problem.y):
        yield Diagnostic("row-sample", {"sample_size": fit.sample_size, "row_count": len(problem.y)})
    if defaults.should_refine(problem, fit.options) and any(
        run.refinement_start_step is not None for run in fit.runs
    ):
        yield _diagnose_refinement(fit)
    if not all(is_as_low(problem, fit.best, run) for run in find_alias_runs(problem, fit.runs)):
        yield Diagnostic("lower-frequency")


def _diagnose_refinement(fit: FitStatistics) -> Diagnostic:
    """Return which second-order optimizer refined the runs of `fit`, and why."""
    problem = fit.problem
    values: dict[str, object] = {"optimizer": defaults.select_refinement_optimizer(problem).label}
    if not fit.valleys:
        values["reason"] = "no-minimum"
    elif problem.has_nonsmooth_loss:
        values["reason"] = "nonsmooth-loss"
    elif problem.condition > defaults.MAX_CONDITION_NUMBER:
        values |= {"reason": "ill-conditioned", "condition_number": problem.condition}
    else:
        values["reason"] = "precision"
    return Diagnostic("refinement", values)


def iter_warnings(fit: FitStatistics) -> Iterator[Diagnostic]:
    """Yield a warning for each reason to distrust or qualify the result `fit`."""
    problem = fit.problem
    yield from (item for item in problem.diagnostics if item.severity == "warning")
    yield from diagnose_input_origins(problem)
    for name in _find_unused_betas(fit):
        yield Diagnostic("unused-option", {"option": name, "owner": fit.config.optimizer.label})
    if isinstance(problem, FunctionProblem):
        yield from _diagnose_function_minimum(fit, problem)
        return
    if problem.is_separable:
        yield diagnose_separation(problem)
    if problem.dataset.is_binary and not problem.is_binary and len(problem.y) > 2:
        yield Diagnostic("binary-target")
    if fit.status != "diverged":
        yield from _diagnose_fit_quality(fit)


def diagnose_chi_squared(test: ChiSquared | None) -> Iterator[Diagnostic]:
    """Yield a warning if the χ² of `test` is improbably large or small."""
    if test and min(test.p_value, 1 - test.p_value) < MIN_CHI_SQUARED_TAIL:
        yield Diagnostic(
            "chi-squared-mismatch",
            {
                "chi_squared": test.value,
                "degrees_of_freedom": test.degrees_of_freedom,
                "p_value": test.p_value,
            },
        )


def _diagnose_fit_quality(fit: FitStatistics) -> Iterator[Diagnostic]:
    """Yield warnings about the residuals, the parameters and the loss of a `fit` to data that did not diverge."""
    problem, options = fit.problem, fit.options
    for name, side in fit.active_bounds.items():
        yield Diagnostic("active-bound", {"name": name, "side": side, "bound": fit.parameters[name]})
    if fit.residual_diagnostics.diagnostic:
        yield fit.residual_diagnostics.diagnostic
    yield from diagnose_chi_squared(fit.chi_squared)
    if fit.status == "unfinished":
        return
    if thresholds := [name for name in problem.model.threshold_names if name not in fit.fixed]:
        yield Diagnostic("threshold-parameters", {"names": thresholds})
    if problem.search_minimum is not None and (names := _find_confounded_names(fit)):
        yield Diagnostic("unidentifiable-parameters", {"names": names})
        if fit.status == "stalled" and defaults.should_refine(problem, options) and not options.start:
            yield Diagnostic("diverging-parameters")
    if _is_no_better_than_mean(fit):
        yield Diagnostic("no-better-than-mean")
    if fit.status == "converged" and problem.search_minimum is not None and not problem.is_convex:
        with np.errstate(all="ignore"):
            lowest_known = min(float(problem.objective.value(problem.search_minimum)[0]), fit.best.loss)
        if lowest_known < 0.99 * fit.loss - CONVERGENCE_TOLERANCE**2 * problem.scales.loss:
            yield Diagnostic("missed-minimum", {"loss": lowest_known})


def _diagnose_function_minimum(fit: FitStatistics, problem: FunctionProblem) -> Iterator[Diagnostic]:
    """Yield the evidence, if there is any, that the result of `minimize` is not a unique global minimum."""
    if problem.is_unbounded or any(run.termination == UNBOUNDED for run in fit.runs):
        yield Diagnostic("unbounded", {"has_local_minima": bool(fit.valleys)})
    elif (
        fit.best.termination not in (CONVERGED, DOMAIN_BOUNDARY)
        and problem.search_minimum is None
        and defaults.should_refine(problem, fit.options)
    ):
        yield Diagnostic("no-minimum")
    if has_flat_minimum(fit):
        yield Diagnostic("flat-minimum")
        return
    if fit.status != "converged" or problem.is_unbounded:
        return
    valley_count, lowest_known = len(fit.valleys), fit.loss
    if problem.search_minimum is not None:
        lowest_known = float(problem.objective.value(problem.search_minimum)[0])
    if lowest_known < fit.loss - CONVERGENCE_TOLERANCE * problem.target_scale:
        yield Diagnostic("missed-minimum", {"loss": lowest_known})
    elif valley_count > 1:
        yield Diagnostic("local-minimum")
    if valley_count > 2 and all(valley.starts == 1 for valley in fit.valleys):
        yield Diagnostic("distinct-minima", {"all_converged": valley_count == len(fit.runs)})


def has_flat_minimum(fit: FitStatistics) -> bool:
    """Return whether many runs of `minimize` reached equal losses at distinct points, with a singular Hessian."""
    problem = fit.problem
    if problem.has_data or fit.status != "converged":
        return False
    lowest_runs = [run for run in fit.runs if run.status == "converged" and is_as_low(problem, run, fit.best)]
    positions = {
        tuple(np.rint(run.theta / np.diff(problem.start_box) / FUNCTION_POSITION_TOLERANCE)[:, 0])
        for run in lowest_runs
    }
    if len(positions) <= max(len(fit.runs) / 4, 2):
        return False
    with np.errstate(all="ignore"):
        curvatures = np.abs(decompose_symmetric(problem.objective.hessian(fit.best.theta))[0])
    return bool(curvatures.min() <= 1e-9 * curvatures.max())


def _find_unused_betas(fit: FitStatistics) -> list[str]:
    """Return which of "beta" and "beta2" were given but are not parameters of the optimizer."""
    options, optimizer = fit.options, fit.config.optimizer
    if options.beta is None and optimizer.state_names == ("squares",) and hasattr(optimizer, "beta"):
        return []  # RMSProp's one beta may be given as beta2
    given = [name for name in ("beta", "beta2") if getattr(options, name) is not None]
    return [name for name in given if not hasattr(optimizer, name)]


def _find_confounded_names(fit: FitStatistics) -> list[str]:
    """Return the parameters that trade off exactly, or so nearly that their standard errors exceed their values."""
    problem, theta = fit.problem, fit.solution.theta
    is_confounded = find_unidentifiable_parameters(problem, theta, exact=fit.status == "converged")
    if fit.uncertainty:
        is_uncertain = find_unidentifiable_parameters(problem, theta) & (
            fit.uncertainty.standard_errors > np.abs(fit.solution.values)
        )
        is_confounded |= is_uncertain & (is_uncertain.sum() > 1)
    is_confounded &= ~np.isin(problem.space.names, problem.model.threshold_names)
    return [name for name, is_listed in zip(problem.space.names, is_confounded, strict=True) if is_listed]


def _is_no_better_than_mean(fit: FitStatistics) -> bool:
    """Return whether the loss of `fit` is at least that of predicting the mean of y.

    Under squared error, each parameter lowers the loss a little by chance, which is allowed for as in
    adjusted R².
    """
    problem, objective = fit.problem, fit.problem.full_objective
    y, row_count = objective.y, len(objective.y)
    if not np.ptp(y) or fit.options.penalty or row_count <= problem.rank:
        return False
    mean = np.average(y, weights=objective.row_weights)
    prediction = np.full_like(y, np.log(mean / (1 - mean)) if problem.is_binary else mean)
    adjustment = (row_count - problem.rank) / (row_count - 1) if problem.has_squared_loss else 1.0
    return fit.loss >= adjustment * float(objective.compute_row_losses(prediction).mean())
