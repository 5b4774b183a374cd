"""The reportable results of a fit: derived quantities and inverse predictions, and where the app shows them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from gd_app.datasets.sources import UPLOADED
from gd_app.settings.schema import DEFAULTS
from gd_core import Estimate, Fit, InputError, InversePrediction
from gd_core.lowlevel import Progress, forward_progress
lazy from gd_app.session.results import SessionResults
lazy from gd_core import GroupFit

REPORT_SETTINGS = ("sigma", "sample_weight", "fixed", "bounds", "derive", "inverse", "log_x", "log_y")
NAMED_EXPRESSION = re.compile(r"([^=<>!]+)=(?!=)(.*)", re.DOTALL)


def parse_derived_entries(entries: Iterable[str], parameter_names: Collection[str]) -> dict[str, str]:
    """Return the expression of each of `entries` by name. Each is "NAME=EXPRESSION", or its own name.

    Raises InputError if a name is used twice or is one of `parameter_names`.
    """
    expressions: dict[str, str] = {}
    for entry in entries:
        match = NAMED_EXPRESSION.fullmatch(entry)
        name, expression = (part.strip() for part in (match.groups() if match else (entry, entry)))
        if not name or name in expressions or name in parameter_names:
            raise InputError(f"{entry.strip()[:60]} needs a name of its own, as in half_life=log(2)/k.")
        expressions[name] = expression
    return expressions


def derive_quantities(
    fit: Fit, entries: Iterable[str], progress: Progress | None = None
) -> dict[str, Estimate]:
    """Return the estimate of each of `entries` by name. Raises InputError if one is invalid."""
    expressions = parse_derived_entries(entries, fit.parameters)
    with forward_progress(progress):
        return {name: fit.derive(text) for name, text in expressions.items()}


def compute_intervals(fit: Fit | GroupFit, progress: Progress | None) -> object:
    """Return the parameter estimates of `fit`, which caches their intervals, and report to `progress` meanwhile."""
    with forward_progress(progress):
        return fit.estimates


def is_reportable(fit: Fit) -> bool:
    """Return whether `fit` is an automatic fit of a table, whose parameters have a meaning of their own."""
    return (
        fit.problem.has_data
        and fit.options.is_automatic
        and fit.problem.model.is_identifiable
        and fit.status != "diverged"
    )


@dataclass(frozen=True, eq=False)
class LabReport:
    """The derived quantities and inverse predictions that the settings of `results` request."""

    results: SessionResults

    @property
    def is_enabled(self) -> bool:
        """Whether the Prediction page has the report's table and controls.

        It does for an automatic fit of the user's table or of a formula, and if a setting of the report is in
        use. The teaching tables otherwise keep a page that is about one prediction.
        """
        settings = self.results.settings
        if any(getattr(settings, name) != getattr(DEFAULTS, name) for name in REPORT_SETTINGS):
            return True
        return (settings.data == UPLOADED or bool(settings.formula)) and is_reportable(self.results.fit)

    def prepare_intervals(self) -> None:
        """Compute the confidence intervals of the fit's parameters, with a progress bar."""
        fit = self.results.fit
        self.results.cache.get_or_compute_shared(
            "intervals", "Finding intervals", (compute_intervals, fit), partial(compute_intervals, fit)
        )

    @cached_property
    def derived(self) -> dict[str, Estimate]:
        """The derived quantities by name. Raises InputError as `derive_quantities` does."""
        fit, entries = self.results.fit, self.results.settings.derive
        return self.results.cache.get_or_compute(
            "derived", "Finding intervals", (fit, entries), partial(derive_quantities, fit, entries)
        )

    @cached_property
    def inverses(self) -> list[InversePrediction]:
        """The inverse prediction of each requested y, or none if the model has no inverse."""
        fit = self.results.fit
        values = self.results.settings.inverse if fit.has_inverse else ()
        return self.results.cache.get_or_compute(
            "inverses", "Finding intervals", (fit, values), lambda _: list(map(fit.predict_inverse, values))
        )
