"""Coded messages about a fit. This module alone renders them as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

type Severity = Literal["warning", "info"]
type Template = str | Callable[..., str]  # a format string, or a function of the values as keywords

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Diagnostic:
    """A finding about a fit, or a setting that was chosen automatically.

    Attributes
    ----------
    code : str
        A stable identifier, such as "unidentifiable-parameters". Programs should test it, not `message`.
    values : dict
        The names and numbers that the message cites. They can be serialized as JSON.
    """

    code: str
    values: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def severity(self) -> Severity:
        """It is "warning" if users of the result should read the message, and "info" for an automatic choice."""
        return "warning" if self.code in WARNING_TEMPLATES else "info"

    @property
    def message(self) -> str:
        """The text of the diagnostic, in full sentences."""
        template = (WARNING_TEMPLATES if self.severity == "warning" else INFO_TEMPLATES)[self.code]
        return template.format(**self.values) if isinstance(template, str) else template(**self.values)

    def to_dict(self) -> dict[str, Any]:
        """Return the code, severity, values and message, in a form that can be serialized as JSON."""
        return {"code": self.code, "severity": self.severity, "values": self.values, "message": self.message}


def _format_redundant_feature(feature: str, is_constant: bool, is_dropped: bool) -> str:
    """Return the message for a constant or collinear `feature`."""
    reason = "is constant" if is_constant else "duplicates other columns or is a linear combination of them"
    outcome = "it is excluded and its weight is 0" if is_dropped else "the data do not determine its weight"
    return f"{feature} {reason}, so {outcome}."


def _format_date_input(column: str, name: str, offsets: Sequence[float]) -> str:
    """Return the message for a date `column`, from whose `name` the formula subtracts each of `offsets`."""
    return f"In the formula, {column} is in days since 1970-01-01." + "".join(
        f" {name} - {offset:.15g} is the days since {_format_date(offset)}." for offset in offsets
    )


def _format_date_origin(column: str, name: str, origin: float) -> str:
    """Return the message for a date `column` that the formula counts from the day `origin`."""
    return (
        f"In the formula, {column} is in days since {_format_date(origin)}. "
        f"Written out, that is {name} - {origin:.15g}, with {name} in days since 1970-01-01."
    )


def _format_date(days: float) -> str:
    """Format `days` since 1970-01-01 as an ISO date, with the time to the millisecond if it is not midnight."""
    timestamp = np.datetime64(round(days * SECONDS_PER_DAY * 1000), "ms")
    return str(timestamp).removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")


def _format_separation(column: str = "", category: str = "", outcome: str = "") -> str:
    """Return the message for separable classes, with the `category` of `column` that has one `outcome`, if any."""
    cause = (
        f"Every row whose {column} is {category} has {outcome}."
        if column
        else "The inputs separate the two classes perfectly, in some rows or all."
    )
    return (
        f"{cause} A steeper curve always fits better, so the loss has no minimum and the probabilities are "
        "overconfident. Add a penalty to get a minimum."
    )


def _format_unbounded(has_local_minima: bool) -> str:
    """Return the message for a function that has no global minimum."""
    return "The function has no global minimum: it decreases without bound." + (
        " The minima that were found are only local." if has_local_minima else ""
    )


def _format_distinct_minima(all_converged: bool) -> str:
    """Return the message for runs of which no two reached the same minimum."""
    return f"Every start{'' if all_converged else ' that converged'} found a different local minimum."


def _format_residual_pattern(is_nonlinear: bool, is_heteroscedastic: bool) -> str:
    """Return the message for residuals that contradict the model."""
    patterns = ["follow a curve"] * is_nonlinear + ["have unequal variance"] * is_heteroscedastic
    return f"The residuals clearly {' and '.join(patterns)}, so this model and its intervals do not suit the data."


def _format_unidentifiable(names: Sequence[str]) -> str:
    """Return the message for the parameters `names`, which the data do not determine."""
    subject = f"{', '.join(names[:-1])} and {names[-1]} separately" if len(names) > 1 else names[0]
    return f"The data do not determine {subject}: very different values fit about equally well."


def _format_chi_squared(chi_squared: float, degrees_of_freedom: int, p_value: float) -> str:
    """Return the message for residuals whose size is inconsistent with sigma."""
    cause = (
        "larger than sigma explains. The model does not suit the data, or sigma and the standard errors are too small"
        if chi_squared > degrees_of_freedom
        else "smaller than sigma implies. Sigma and the standard errors are probably too large"
    )
    return f"χ² is {chi_squared:.4g} for {degrees_of_freedom:,} degrees of freedom, so the residuals are {cause}."


def _format_refinement(optimizer: str, reason: str, condition_number: float | None = None) -> str:
    """Return the message for a descent that ends with steps of `optimizer`, for the given `reason`."""
    purpose = {
        "precision": "To reach the minimum exactly",
        "no-minimum": "To search for a minimum",
        "nonsmooth-loss": "This loss is not differentiable at its minimum. To reach it",
        "ill-conditioned": "The loss is ill-conditioned (condition number {:.2g}). To reach its minimum",
    }[reason].format(condition_number)
    return f"{purpose}, the descent ends with {optimizer} steps."


def _format_network_inputs(inputs: Sequence[str]) -> str:
    """Return the message that maps a network's weights to its `inputs`."""
    return f"w1_2 is unit 1's weight for input 2. The inputs are, in order: {'; '.join(inputs)}."


WARNING_TEMPLATES: dict[str, Template] = {
    # The data and the options
    "redundant-feature": _format_redundant_feature,
    "rank-loss": (
        "Without centring, which a constraint also undoes, the terms are collinear to within rounding error, "
        "so the fit may miss the minimum. Subtract a base value from x, such as its mean, or use a lower degree."
    ),
    "unused-input": "The formula does not use {column}.",
    "unused-option": "{option} is not used: {owner} has none.",
    "input-origin": (
        "In the formula, {column} is counted from its lowest value, {origin:.15g}. "
        "Counted from 0, the formula cannot give this curve in float64."
    ),
    "date-input": _format_date_input,
    "date-origin": _format_date_origin,
    "binary-target": (
        "y has only two values, and this model can predict beyond them. The logistic model predicts probabilities."
    ),
    # The minimum
    "separable-classes": _format_separation,
    "unbounded": _format_unbounded,
    "no-minimum": "No minimum was found: no run converged.",
    "diverging-parameters": (
        "No isolated minimum was found: the loss is flat, or decreases ever more slowly, as these parameters "
        "change. Try another model."
    ),
    "flat-minimum": "The runs converged to many points with the same value. These minima may be connected.",
    "local-minimum": "This is a local minimum: the lowest that was found, which may not be the global one.",
    "missed-minimum": "This is a local minimum. These runs missed a lower one, with a loss of {loss:.4g}.",
    "distinct-minima": _format_distinct_minima,
    "active-bound": (
        "{name} is at its {side} bound, {bound:.6g}, which limits the fit. "
        "Any standard errors treat it as fixed."
    ),
    # The quality of the fit
    "residual-pattern": _format_residual_pattern,
    "growing-noise": (
        "The residuals grow with the prediction, so the prediction interval widens with it. "
        "The standard errors still assume constant variance."
    ),
    "chi-squared-mismatch": _format_chi_squared,
    "unidentifiable-parameters": _format_unidentifiable,
    "threshold-parameters": lambda names: (
        f"The formula jumps at {', '.join(names)}. Every value between the same two rows fits equally well, so "
        "there is no standard error, and the other errors take the jump's position as known."
    ),
    "no-better-than-mean": "This fit is no better than predicting the mean of y.",
}

INFO_TEMPLATES: dict[str, Template] = {
    "positive-class": "The model gives the probability that {target} is {positive}, not {negative}.",
    "target-encoding": "{positive} is coded as 1, and {negative} as 0.",
    "reference-category": "The weights for {column} are differences from {category}.",
    "loss-scale": "The loss's c is {c:.6g}, estimated from the scale of the residuals.",
    "default-penalty": (
        "The loss includes a small penalty, {penalty:g}, without which a network's weights grow without bound."
    ),
    "network-inputs": _format_network_inputs,
    "lower-frequency": (
        "A wave of higher frequency has a lower loss, but by no more than chance explains, "
        "so the lower frequency is reported."
    ),
    "moved-start": "No random start reached the lowest minimum that the search found, so the last was moved to it.",
    "row-sample": (
        "The minima were found on a sample of {sample_size:,} rows, then refined on all {row_count:,}. "
        "Losses before the refinement are those of the sample."
    ),
    "refinement": _format_refinement,
}
