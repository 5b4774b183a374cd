"""Comparison of pinned solver configurations with the current one, all from the same start."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from gd_app.datasets.sources import SURFACE
from gd_app.formatting import descriptions
from gd_app.session.applicability import reset_inapplicable
from gd_app.session.results import SessionResults
from gd_app.session.view import RunSeries
from gd_app.settings.schema import Pin, Settings
from gd_core import OPTIMIZERS, Fit


class ComparedRun(NamedTuple):
    """A fit, and the series that displays one of its runs."""

    fit: Fit
    series: RunSeries  # its label says how it differs from the others


def list_compared_runs(results: SessionResults) -> list[ComparedRun]:
    """Return a run for each solver configuration that the user saved for comparison, and for the current one.

    All have the same start, and duplicates are dropped. The list is empty if none is saved (pinned).
    """
    if not results.settings.pin:
        return []
    distinct: dict[Hashable, tuple[Fit, bool]] = {}
    for fit in results.studies.pinned_fits:
        distinct.setdefault(_get_path_key(fit), (fit, True))
    current = results.studies.fit_from_lead_start("current")
    distinct.setdefault(_get_path_key(current), (current, False))
    labels = descriptions.build_distinguishing_labels([fit for fit, _ in distinct.values()])
    return [
        ComparedRun(
            fit,
            RunSeries.from_fit(labels[i], i, fit, pinned)._replace(
                has_user_start=bool(results.options.start)
            ),
        )
        for i, (fit, pinned) in enumerate(distinct.values())
    ]


def get_current_fit(results: SessionResults) -> Fit:
    """Return the fit that is drawn for the current settings.

    While saved configurations (pins) are compared with it, it has only the one start that they share.
    """
    return results.studies.fit_from_lead_start("current") if results.settings.pin else results.fit


def list_displayed_runs(results: SessionResults) -> list[ComparedRun]:
    """Return every run that the player draws, with its fit. The run of the current settings comes first."""
    if not results.settings.pin:
        return [ComparedRun(results.fit, series) for series in results.view.series]
    current = _get_path_key(get_current_fit(results))
    return sorted(list_compared_runs(results), key=lambda compared: _get_path_key(compared.fit) != current)


def _get_path_key(fit: Fit) -> Hashable:
    """Return a key that is equal for fits whose best runs follow the same path."""
    return (
        fit.problem.space.standardized,
        type(fit.config.optimizer),
        fit.config.rate,
        fit.best.losses.tobytes(),
    )


def list_applicable_optimizers(settings: Settings) -> list[str]:
    """Return the names of the optimizers that apply. Gauss-Newton needs a dataset."""
    return [name for name in OPTIMIZERS if name != "gauss-newton" or settings.data != SURFACE]


def pin_all_optimizers(settings: Settings) -> tuple[Pin, ...]:
    """Return a saved solver configuration (a pin) for each applicable optimizer, to compare them all.

    Each has an automatic rate, step count and schedule.
    """
    automatic = replace(settings, rate=None, steps=None, schedule=None)
    return tuple(
        reset_inapplicable(replace(automatic, optimizer=name)).to_pin()
        for name in list_applicable_optimizers(settings)
    )
