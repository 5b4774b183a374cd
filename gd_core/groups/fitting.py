"""The `fit_groups` entry point, and the outline of its solver."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gd_core.arrays import Array, Indices
from gd_core.descent import Progress
from gd_core.fitting import solve_problem
from gd_core.formula.model import FormulaModel
from gd_core.formula.structure import find_thresholds, has_kinks
from gd_core.groups import search
from gd_core.groups.acceptance import find_doubtful_groups
from gd_core.groups.objective import GroupObjective
from gd_core.groups.problem import GroupedData, GroupProblem, build_group_problem
from gd_core.groups.result import GroupFit
from gd_core.groups.solution import CONVERGED, GroupSolution
from gd_core.groups.solver import GroupDescent, descend_from_starts, descend_groups
from gd_core.groups.symmetry import canonicalize_groups
from gd_core.groups.termination import find_stationary_groups
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.problem.aliases import accept_option_aliases
from gd_core.problem.constraints import normalize_bounds, normalize_fixed_values
from gd_core.problem.options import Options
from gd_core.results.fit_result import Fit
from gd_core.solver.initialization.origins import MIN_TRIAL_OFFSET
from gd_core.solver.nonsmooth_losses import SmoothedLoss
from gd_core.solver.preparation import build_problem
from gd_core.tolerances import LOSS_ROUNDING_TOLERANCE
from gd_core.validation import InputError

# With at most this many groups, or more nonlinear parameters than this, each group also gets the search of `fit`.
MAX_INDIVIDUAL_GROUPS = 8
MAX_NONLINEAR_PARAMETERS = 3
MAX_BATCHED_ROWS = 1000  # so does a larger group with a doubtful minimum, since `fit` samples its rows
MAX_EXCLUSION_ROUNDS = 4
EXCLUSION_CAUSE = "no unique minimum was confirmed for it, so the shared parameters are estimated without it"


@accept_option_aliases
def fit_groups(
    x: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    model: str | None = None,
    formula: str | None = None,
    shared: Sequence[str] | str = (),
    loss: str | None = None,
    loss_scale: float | None = None,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    seed: int | None = 0,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> GroupFit:
    """Fit one curve to each group of rows, with no initial values.

    A group that cannot be fitted gets the status "failed", and does not affect the others.

    Parameters
    ----------
    x : array_like of shape (rows,) or (rows, columns)
        The numeric inputs. Groups may differ in their inputs and in their number of rows.
    y : array_like of shape (rows,)
        The target.
    groups : array_like of shape (rows,)
        The label of each row's group: a string, a number or any other hashable value.
    model : {"line", "wave", "neuron"}, optional
        The model if there is no `formula`. The default is "line".
    formula : str, optional
        A custom model, such as "V*x/(K + x)".
    shared : sequence of str, optional
        The names of the parameters that have one value for all groups.
    loss, loss_scale, sigma, sample_weight, fixed, bounds, seed, names, progress
        As in `fit`. A fixed value or a bound applies to every group.

    Returns
    -------
    GroupFit
        The parameters, standard errors and status of each group, by label, in order of first appearance.

    Raises
    ------
    InputError
        If the shapes of the arguments differ, a label is missing, or an option is invalid.

    See Also
    --------
    fit : Fit one curve to all rows.

    Examples
    --------
    >>> result = fit_groups([1, 2, 3, 1, 2, 3], [3, 5, 7, 6, 8, 10], list("AAABBB"), shared=["w"])
    >>> {name: round(value, 6) for name, value in result.parameters["B"].items()}
    {'w': 2.0, 'b': 4.0}
    """
    options = Options(
        model=model, formula=formula, loss=loss, loss_scale=loss_scale, seed=seed or 0,
        fixed=normalize_fixed_values(fixed), bounds=normalize_bounds(bounds),
    )  # fmt: skip
    data = GroupedData.from_arrays(x, y, groups, names, sample_weight, sigma)
    shared_names = [shared] if isinstance(shared, str) else list(() if shared is None else shared)
    return solve_groups(data, options, shared_names, progress)


def solve_groups(
    data: GroupedData, options: Options, shared_names: Sequence[str] = (), progress: Progress | None = None
) -> GroupFit:
    """Fit the groups of `data` independently, and from there with the parameters `shared_names` shared.

    Of `options`, only those that define the objective, and the seed, apply.
    """
    options = replace(options.reset_descent_options(), seed=options.seed)
    problem, rng = build_group_problem(data, options, shared_names), np.random.default_rng(options.seed)
    with np.errstate(all="ignore"):
        if problem.groups.size:
            problem = _choose_origins(problem)
            minima = search.search_least_squares(problem.objective.to_least_squares(), rng)
            is_defined = np.isfinite(minima.losses)
            problem = problem.exclude_groups(_describe_undefined_groups(problem, np.flatnonzero(~is_defined)))
        if not problem.groups.size:
            return GroupFit(problem, None)
        minima = search.GroupMinima._make(values[..., is_defined] for values in minima)
        solution = _solve_independent(problem, minima, rng, progress)
        if not problem.shared or len(problem.groups) == 1:
            return GroupFit(problem, _finish_solution(solution))
        return _solve_shared(problem, solution, rng, progress)


def _solve_shared(
    problem: GroupProblem, independent: GroupSolution, rng: np.random.Generator, progress: Progress | None
) -> GroupFit:
    """Return the fit with the problem's parameters shared, starting from the `independent` solution.

    A parameter that grows without bound in one group can make every joint step fail. Such groups are then excluded,
    unless they are the majority, and the joint descent continues.
    """
    theta = search.search_shared(independent.objective, independent.theta, problem.shared, rng, progress)
    joint = _finish_solution(replace(independent, theta=theta, shared=problem.shared, confirmed={}))
    for _ in range(MAX_EXCLUSION_ROUNDS):
        is_converged = np.array([reason == CONVERGED for reason in joint.own_terminations])
        if joint.has_shared_minimum or is_converged.mean() < 0.5:
            break
        problem = problem.exclude_groups(
            dict.fromkeys(np.flatnonzero(~is_converged).tolist(), EXCLUSION_CAUSE)
        )
        independent, joint = (
            item.select_groups(np.flatnonzero(is_converged)) for item in (independent, joint)
        )
        joint = replace(joint, theta=search.descend_jointly(joint.objective, joint.theta, problem.shared))
    # The F test needs independent fits that are at least as good as the joint one.
    separate = descend_from_starts(independent.objective, np.dstack([independent.theta, joint.theta]))
    return GroupFit(problem, joint, replace(independent, theta=separate.theta))


def _solve_independent(
    problem: GroupProblem, minima: search.GroupMinima, rng: np.random.Generator, progress: Progress | None
) -> GroupSolution:
    """Return each group's lowest minimum under the problem's loss, given the least-squares `minima`."""
    objective = problem.objective
    if not infer_loss_traits(objective.loss).is_squared:
        objective, end = _search_robust(problem, minima.theta, rng)
        is_doubtful = find_doubtful_groups(objective, end, is_multistart=True)
        minima = search.GroupMinima(end.theta, end.losses, minima.magnitudes, is_doubtful)
    elif objective is not objective.to_least_squares():
        minima = minima._replace(losses=objective.compute_losses(minima.theta))
    is_large = objective.sizes > MAX_BATCHED_ROWS
    search.search_thoroughly(objective, minima, np.flatnonzero(minima.is_doubtful & ~is_large), rng, progress)
    theta = canonicalize_groups(objective, minima.theta, minima.losses)

    confirmed: dict[int, Array] = {}
    groups = sorted(
        {
            *_select_individual_groups(problem, objective, theta),
            *np.flatnonzero(minima.is_doubtful & is_large).tolist(),
        }
    )
    for count, group in enumerate(groups):
        if progress:
            progress(count / len(groups))
        if fit := _fit_individually(problem, group, objective):
            candidate = np.array([fit.parameters[name] for name in objective.model.names])
            single = objective.select_groups(np.array([group]))
            new_loss, old_loss = (
                single.compute_losses(point[:, None]) for point in (candidate, theta[:, group])
            )
            # `fit` prefers the lowest frequency among aliases, even at a slightly higher loss.
            if (
                objective.model.is_periodic
                or new_loss <= old_loss + LOSS_ROUNDING_TOLERANCE * single.reference_losses
            ):
                theta[:, group] = candidate
                confirmed |= {group: candidate} if fit.status == "converged" else {}
    if groups:
        theta = descend_groups(objective, theta, search.SHORT_STEP_COUNT).theta
    return GroupSolution(objective, theta, minima.magnitudes, confirmed=confirmed)


def _search_robust(
    problem: GroupProblem, theta: Array, rng: np.random.Generator
) -> tuple[GroupObjective, GroupDescent]:
    """Return the objective with the scale of its robust loss set, and its minima, from the least-squares `theta`."""
    objective, loss = problem.objective, problem.objective.loss
    if infer_loss_traits(loss).is_nonsmooth:
        objective = replace(objective, loss=SmoothedLoss(base_loss=loss))
    elif problem.options.loss_scale:
        # The loss sees residual / sigma, and `loss_scale` is in y's units.
        factors = (
            np.sqrt(problem.mean_weights)
            if objective.weights_are_precisions
            else np.ones(len(problem.groups))
        )
        objective = replace(objective, loss_scales=problem.options.loss_scale * factors)
        return objective, search.restart_groups(objective, theta, rng)
    scales = np.full(len(problem.groups), np.inf)
    for _ in range(2):  # outliers inflate the scale of the least-squares residuals, so it is estimated again
        scales = np.fmin(scales, search.estimate_residual_scales(objective, theta, bool(problem.shared)))
        objective = replace(objective, loss_scales=(loss.default_scale or 1) * scales)
        end = search.restart_groups(objective, theta, rng)
        theta = end.theta
    return objective, end


def _finish_solution(solution: GroupSolution) -> GroupSolution:
    """Return `solution` with the smoothing of a nonsmooth loss removed, to within the convergence tolerance."""
    if not isinstance(solution.objective.loss, SmoothedLoss):
        return solution
    objective, theta = search.descend_smoothed(solution.objective, solution.theta, solution.shared)
    return replace(solution, objective=objective, theta=theta)


def _select_individual_groups(problem: GroupProblem, objective: GroupObjective, theta: Array) -> list[int]:
    """Return the indices of the groups to refit one at a time with `fit`, since the batched solver may fail.

    The search of `fit` is more thorough, and its convergence tests handle a non-differentiable model.
    """
    model, group_count = objective.model, len(problem.groups)
    if not objective.nonlinear_count:
        return _list_unconverged(objective, theta)
    is_hard = (
        objective.nonlinear_count > MAX_NONLINEAR_PARAMETERS
        or model.is_periodic
        or find_thresholds(model.tree, model.names)
    )
    if is_hard or group_count <= MAX_INDIVIDUAL_GROUPS:
        return list(range(group_count))
    return _list_unconverged(objective, theta) if has_kinks(model.tree, model.names) else []


def _list_unconverged(objective: GroupObjective, theta: Array) -> list[int]:
    """Return the groups in which `theta` is not a stationary point."""
    return np.flatnonzero(
        ~find_stationary_groups(objective, theta, objective.approximate_losses(theta))
    ).tolist()


def _fit_individually(problem: GroupProblem, group: int, objective: GroupObjective) -> Fit | None:
    """Return the `Fit` of the group at position `group`, with the loss of `objective`, or None if it has none."""
    rows = objective.find_rows(np.array([group]))
    dataset = problem.data.dataset.select_rows(problem.rows[rows])
    origins = [objective.model.origins.get(column, 0) for column in range(dataset.x.shape[1])]
    dataset, options = replace(dataset, x=dataset.x - origins, date_columns=()), problem.options
    if objective.loss.default_scale and objective.loss_scales is not None:
        mean_precision = objective.weights[rows].mean() if objective.weights_are_precisions else 1
        options = replace(options, loss_scale=float(objective.loss_scales[group] / np.sqrt(mean_precision)))
    with suppress(InputError):
        fit = solve_problem(build_problem(dataset, options), options)
        return None if fit.origins or fit.status == "diverged" else fit
    return None


def _choose_origins(problem: GroupProblem) -> GroupProblem:
    """Return `problem` with each input that is far from 0, such as a date, shifted to start at 0 if need be.

    An input is shifted if `fit` would shift it for the largest group.
    """
    objective, dataset = problem.objective, problem.data.dataset
    low, high = objective.x.min(axis=0), objective.x.max(axis=0)
    is_far = np.minimum(np.abs(low), np.abs(high)) > MIN_TRIAL_OFFSET * (high - low)
    if not problem.options.formula or not (is_far.any() or dataset.date_columns):
        return problem
    rows = problem.rows[objective.find_rows(objective.sizes.argmax(keepdims=True))]
    with suppress(InputError):
        model = build_problem(dataset.select_rows(rows), problem.options).model
        if isinstance(model, FormulaModel) and model.origins:
            return problem.with_origins(low * np.isin(np.arange(len(low)), list(model.origins)))
    return problem


def _describe_undefined_groups(problem: GroupProblem, groups: Indices) -> dict[int, str]:
    """Map each of `groups`, for which no parameters gave a finite loss, to the cause."""
    model, causes = problem.objective.model, {}
    for group in groups.tolist():
        x = problem.objective.select_groups(np.array([group])).x
        causes[group] = "no parameters were found at which the formula is finite for all its rows"
        if undefined := model.find_undefined_call(x):
            location = ", ".join(
                f"{name} = {x[undefined[1], column]:g}" for name, column in model.inputs.items()
            )
            causes[group] = f"the formula is undefined at {location}"
    return causes
