"""Plain-text descriptions of results, for the pages and the command line."""

from collections import Counter
from collections.abc import Sequence

from gd_app.formatting.endpoints import have_distinct_endpoints
from gd_app.formatting.rate_advice import find_rate_advice, is_rate_too_large
from gd_app.formatting.units import Quantity, format_count, format_number
from gd_app.tables import ParsedTable
from gd_app.tables.errors import format_list
from gd_core import SCHEDULES, Fit, Run
from gd_core.analysis import Basins
from gd_core.formula import FormulaModel, get_name_spellings
from gd_core.lowlevel import (
    SEPARATED,
    UNBOUNDED,
    UNFINISHED,
    Problem,
    count_steps_per_epoch,
    diagnose_separation,
    has_flat_minimum,
    is_as_low,
)

RESIDUAL_DIAGNOSTIC_CODES = ("growing-noise", "residual-pattern", "chi-squared-mismatch")
NO_INTERVALS_MESSAGE = (
    "Standard errors and intervals need a converged fit under squared error or log loss, "
    "with no penalty, no network, and more rows than parameters."
)


def get_valley_name(index: int) -> str:
    """Return the label of the local minimum at the 0-based `index`: A to Z, then 27 and up."""
    return chr(ord("A") + index) if index < 26 else str(index + 1)


def format_parameters(run: Run, digits: int = 4) -> str:
    """Format the parameters of `run`, truncating long lists. Coefficients are listed after a single "w ="."""
    assignments = [f"{name} = {format_number(value, digits)}" for name, value in run.parameters.items()]
    coefficient_count = len(run.weights)
    if not run.space.coefficient_count:
        return ", ".join(assignments if len(assignments) <= 10 else [*assignments[:4], "…"])
    coefficients = [format_number(w, digits) for w in run.weights[:8]] + (
        ["…"] if coefficient_count > 8 else []
    )
    return ", ".join([f"w = {', '.join(coefficients)}", *assignments[coefficient_count:]])


def describe_parameter_units(x: Sequence[Quantity], y: Quantity, problem: Problem) -> str:
    """Return a sentence that gives the units of w and b, or "" if the model has other parameters."""
    columns = problem.space.feature_scaler
    if not (problem.space.coefficient_count and columns and columns.features.is_identity):
        return ""
    input_unit = x[0].unit if len(x) == 1 else "unit of its input"
    if problem.is_binary:
        return f"w is in log-odds per {input_unit}; b is in log-odds."
    if not problem.model.is_linear_predictor:
        return f"w is per {input_unit}; b has no unit."
    unit = f"{y.unit}s" if y.factor != 1 else f"units of {y.name}"
    return f"w is in {unit} per {input_unit}; b is in {unit}."


def get_objective_name(problem: Problem) -> str:
    """Return the name of the minimized quantity: "loss" with a dataset, and "height" without."""
    return "loss" if problem.has_data else "height"


def format_loss(problem: Problem, loss: float, digits: int = 4) -> str:
    """Format `loss` to `digits` significant digits, with rounding error shown as 0."""
    return format_number(round_negligible_loss(problem, loss), digits)


def round_negligible_loss(problem: Problem, loss: float) -> float:
    """Return `loss`, or 0 if it is a function value within the solver's resolution, the square of 1e-12."""
    return 0.0 if not problem.has_data and abs(loss) < min(1e-24 * problem.target_scale, 1e-20) else loss


def get_interval_label(problem: Problem) -> str:
    """Return the label of a 95% interval, which is exact only for linear regression."""
    return "95% interval" if problem.is_linear and not problem.is_binary else "approximate 95% interval"


def list_unused_columns(data: ParsedTable) -> list[str]:
    """Return a note that lists the unused columns of `data`, if it has any."""
    return [f"Columns not used: {format_list(list(data.unused_columns), 20)}."] if data.unused_columns else []


def describe_unused_columns(data: ParsedTable, problem: Problem) -> list[str]:
    """Return notes on the unused columns, and on any that the formula names and so fits as a parameter."""
    notes = list_unused_columns(data)
    if isinstance(problem.model, FormulaModel):
        mistaken = [
            name for name in data.unused_columns if set(get_name_spellings(name)) & set(problem.model.names)
        ]
        notes += [
            f"{name} is fitted as a parameter. To use the column {name}, choose it as an input."
            for name in mistaken
        ]
    return notes


def get_optimum_label(problem: Problem) -> str:
    """Return "best possible" if the minimum is provably global, and "best found" otherwise."""
    return "best possible" if problem.is_convex and not problem.is_separable else "best found"


def describe_random_start(fit: Fit) -> str:
    """Return a sentence that says that the result of `fit` depends on its random start, or "".

    It applies to a convex linear fit that stops early at a rate or step count that the user set.
    """
    options, problem = fit.options, fit.problem
    is_limited = bool(options.rate or options.epochs or options.steps is not None)
    has_one_answer = problem.has_data and problem.is_linear and problem.is_convex
    if options.start or not (is_limited and has_one_answer and fit.status in ("unfinished", "stalled")):
        return ""
    run_count = len(fit.runs)
    origin = f"is the best of {run_count} random starts" if run_count > 1 else "comes from a random start"
    return f"This {origin}; courses usually start at zero."


def format_steps(fit: Fit, step_count: int) -> str:
    """Format `step_count` and, if `fit` uses mini-batches, the number of epochs that it makes."""
    if not fit.config.batch_size:
        return format_count(step_count, "step")
    epochs = format_number(step_count / count_steps_per_epoch(len(fit.problem.y), fit.config.batch_size), 3)
    return f"{format_count(step_count, 'step')} ({epochs} {'epoch' if epochs == '1' else 'epochs'})"


def describe_solver_settings(fit: Fit) -> dict[str, str]:
    """Return a phrase for each solver setting that `fit` used, automatic ones included, by setting name."""
    config = fit.config
    parts = {"optimizer": config.optimizer.label, "rate": f"rate {config.rate:g}"}
    for name in ("beta", "beta2"):
        if (decay := getattr(fit.options, name)) is not None:
            parts[name] = f"{name} {decay:g}"
    if config.schedule is not SCHEDULES["constant"] or fit.options.schedule:
        parts["schedule"] = config.schedule.label.lower()
    if config.batch_size:
        parts["batch"], parts["seed"] = f"mini-batches of {config.batch_size:,}", f"seed {config.seed}"
    if fit.options.steps is not None:
        parts["steps"] = format_steps(fit, fit.options.steps)
    if fit.problem.space.standardized:
        parts["standardize"] = "standardized"
    return parts


def describe_method(fit: Fit) -> str:
    """Return the optimizer, rate and other solver settings of `fit` as one phrase."""
    return ", ".join(describe_solver_settings(fit).values())


def build_distinguishing_labels(fits: Sequence[Fit]) -> list[str]:
    """Return a legend label per fit: the optimizer if all differ, or else the settings that are not shared."""
    methods = [describe_solver_settings(fit) for fit in fits]
    if len({parts["optimizer"] for parts in methods}) == len(fits) > 1:
        return [parts["optimizer"] for parts in methods]
    names = []
    for parts in methods:
        distinct = [
            phrase for name, phrase in parts.items() if any(other.get(name) != phrase for other in methods)
        ]
        names.append(", ".join(distinct or parts.values()))
    return names


def describe_excessive_rate(fit: Fit) -> str:
    """Return a sentence that attributes the divergence or oscillation of `fit` to its learning rate."""
    rate, limit = fit.config.rate, fit.stable_rate
    if limit and rate > limit:
        return f"The rate {rate:g} is above the largest stable rate, {limit:.4g}: {fit.best.termination.message}."
    return f"The rate {rate:g} is too large: {fit.best.termination.message}."


def describe_termination(fit: Fit, location: str = "") -> tuple[str, str]:
    """Return a headline and a reason for how the best run ended.

    `location` is the text of its parameters as a plot shows them. Without it, only a converged run's are given.
    """
    best_run, objective = fit.best, get_objective_name(fit.problem)
    if fit.status == "converged":
        decrease = (
            f"The {objective} fell from {format_number(best_run.losses[0])} to "
            f"{format_loss(fit.problem, best_run.loss)}"
        )
        subject = "Converged" if len(fit.runs) == 1 else f"The best of {len(fit.runs)} runs converged"
        return (
            f"{subject} in {format_steps(fit, fit.steps_needed or 0)}.",
            f"{decrease}, at {location or format_parameters(best_run)}.",
        )
    if best_run.termination == UNBOUNDED:
        return "This surface has no minimum.", "The descent falls without end."
    if best_run.termination == SEPARATED:
        return (
            "The loss has no minimum.",
            diagnose_separation(fit.problem).message,
        )
    if fit.status == "diverged":
        return "Diverged.", describe_excessive_rate(fit)
    headline = f"{fit.status.capitalize()} after {format_steps(fit, fit.steps)}."
    if is_rate_too_large(fit):
        return headline, describe_excessive_rate(fit)
    message, position = best_run.termination.message, f", at {location}" if location else ""
    return (
        headline,
        f"{message[0].upper()}{message[1:]}. The {objective} is {format_loss(fit.problem, best_run.loss)}{position}.",
    )


def describe_runs(fit: Fit, last_step: int, location: str) -> tuple[str, str]:
    """Return the headline and details above the player.

    With several runs, the step count is the player's `last_step`. `location` is the text of the best run's
    parameters.
    """
    run_count, converged_count = len(fit.runs), sum(run.status == "converged" for run in fit.runs)
    headline, reason = describe_termination(fit, location)
    if run_count == 1 or fit.status == "diverged" or fit.best.termination == SEPARATED:
        return headline, reason
    if fit.status != "converged":
        return f"{fit.status.capitalize()} after {format_steps(fit, last_step)}.", reason
    lowest = f"The lowest {get_objective_name(fit.problem)} is {format_loss(fit.problem, fit.loss)}, at {location}."
    if converged_count == run_count:
        return f"All {run_count} runs converged in {format_steps(fit, last_step)} or fewer.", lowest
    return (
        f"After {format_steps(fit, last_step)}, {converged_count} of {run_count} runs have converged.",
        lowest,
    )


def describe_minima(
    fit: Fit, location: str, missed_loss: float | None = None, known_count: int = 0
) -> tuple[str, str]:
    """Return a headline and details on the local minima that the starts of `fit` reached.

    `location` is the text of the best run's parameters, `missed_loss` the loss at a lower known minimum that
    no start reached, and `known_count` the number of minima that the page lists, reached or not.
    """
    run_count, valleys = len(fit.runs), fit.valleys
    status_counts = Counter(run.status for run in fit.runs if run.status != "converged")
    suffix = "".join(
        f" Another {n} {'did not finish' if status == 'unfinished' else status}."
        for status, n in status_counts.items()
    )
    if not valleys:
        if (
            status_counts["unfinished"] == run_count > 1
            and fit.problem.is_convex
            and fit.best.termination == UNFINISHED
        ):
            return (
                "One valley, and no run has reached its bottom.",
                f"The {run_count} runs end in different places only because they are unfinished.",
            )
        return describe_runs(fit, max(run.steps for run in fit.runs), location)
    if has_flat_minimum(fit) and missed_loss is None:
        return (
            "Many equally low points.",
            f"The starts stopped at different ones, such as {location}.{suffix}",
        )
    subject = f"{valleys[0].starts} of {run_count} starts"
    if valleys[0].starts == run_count:
        subject = f"All {run_count} starts" if run_count > 1 else "The start"
    if fit.period and fit.period > 1:
        location += f": a cycle of {format_number(fit.period)}"
    arrival, position = f"rolled to {location}", f"at {location}"
    if have_distinct_endpoints(fit.problem, valleys[0].runs):
        shared = "loss" if fit.problem.is_convex else "curve"
        position = f"with the same {shared} from different weights, such as {location}"
        arrival = f"reached the same {shared} from different weights, such as {location}"
    if missed_loss is not None:
        return (
            "A deeper valley was missed.",
            f"{subject} {arrival}, at a {get_objective_name(fit.problem)} of "
            f"{format_loss(fit.problem, valleys[0].loss)}. "
            f"Other starts reach {format_number(missed_loss)}.{suffix}",
        )
    if known_count > len(valleys):
        headline = f"{len(valleys)} of {known_count} known valleys reached."
    elif len(valleys) == 1:
        headline = "One valley." if fit.problem.is_convex else "One valley reached."
    else:
        headline = f"{'Two' if len(valleys) == 2 else len(valleys)} valleys."
    if len(valleys) == 1:
        return headline, f"{subject} {arrival}.{suffix}"
    if not fit.problem.model.is_identifiable:
        excess = valleys[-1].loss / valleys[0].loss - 1
        return (
            headline,
            f"The shallowest has a loss {excess:.0%} above the deepest's, {format_number(valleys[0].loss)}.{suffix}",
        )
    if is_as_low(fit.problem, valleys[-1].runs[0], valleys[0].runs[0]):
        return (
            headline,
            f"The start decides the end, and all are equally deep. {subject} found A, {position}.{suffix}",
        )
    is_tied = is_as_low(fit.problem, valleys[1].runs[0], valleys[0].runs[0])
    rank_text = "one of the deepest" if is_tied else "the deepest"
    return (
        headline,
        f"The start decides the end. {subject} found {rank_text}, A, {position}.{suffix}",
    )


def describe_basin_map(fit: Fit, basin_map: Basins, named_count: int) -> str:
    """Return the caption of `basin_map`, explaining blank regions.

    The first `named_count` valleys have colours.
    """
    reason = "" if fit.status == "converged" else f" Even for the best run, {fit.best.termination.message}."
    if basin_map.valley.max() < 0:
        return f"The basin map is empty: with these settings, no start on it reaches a valley.{reason}"
    sentences = ["Each colour of the map is the valley that a start there reaches."]
    if basin_map.valley.max() == basin_map.valley.min():
        sentences = ["The map has one colour, as every start on it reaches the same valley."]
    if basin_map.valley.max() >= named_count:
        sentences.append("Greys are valleys that none of your runs found.")
    if basin_map.valley.min() < 0:
        sentences.append("From the blank parts, a run does not converge with these settings.")
    return " ".join(sentences)


def list_descent_notes(fit: Fit) -> list[str]:
    """Return the notes of `fit` for a page that shows no residuals or intervals, so without those about them."""
    return [item.message for item in fit.diagnostics if item.code not in RESIDUAL_DIAGNOSTIC_CODES]


def list_fit_warnings(fit: Fit) -> list[str]:
    """Return the notes of `fit`, plus warnings about non-convergence and multiple local minima."""
    notes = list(fit.notes)
    if fit.status != "converged" and fit.best.termination not in (
        UNBOUNDED,
        SEPARATED,
    ):  # `fit.notes` already covers these
        advice = [find_rate_advice(fit).message] if is_rate_too_large(fit) else []
        notes.append(" ".join([*describe_termination(fit), *advice]))
    if len(fit.valleys) > 1 and not has_flat_minimum(fit):
        notes.append(f"The starts found {len(fit.valleys)} valleys. More starts may find a deeper one.")
    return notes


def describe_comparison(fits: Sequence[Fit]) -> tuple[str, str]:
    """Return a headline that names the best of `fits`, which share a start, and details on any failure."""
    labelled = list(zip(build_distinguishing_labels(fits), fits, strict=True))
    rate_warnings = [describe_excessive_rate(fit) for fit in fits if is_rate_too_large(fit)][-1:]
    if converged := [(name, fit) for name, fit in labelled if fit.steps_needed is not None]:
        name, fastest = min(converged, key=lambda pair: pair[1].steps_needed or 0)
        return (
            f"First to the bottom: {name}, in {format_steps(fastest, fastest.steps_needed or 0)}.",
            " ".join([f"{len(converged)} of {len(fits)} converged.", *rate_warnings]),
        )
    if finite := [(name, fit) for name, fit in labelled if fit.status != "diverged"]:
        name, lowest = min(finite, key=lambda pair: pair[1].loss)
        return "None has converged.", " ".join(
            [
                f"The lowest {get_objective_name(lowest.problem)} is "
                f"{format_loss(lowest.problem, lowest.loss)}, with {name}.",
                *rate_warnings,
            ]
        )
    return f"All {len(fits)} diverged.", " ".join(rate_warnings)


def name_standardized_quantity(problem: Problem) -> str:
    """Return what standardization rescales in the standardized `problem`: "x" or "parameters"."""
    return "x" if problem.space.standardizes_inputs or problem.has_linear_predictor else "parameters"
