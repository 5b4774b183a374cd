"""Advice for a learning rate that is too large. A change is recommended only after a trial run confirms it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from gd_core import Fit, studies
from gd_core.lowlevel import OSCILLATING, UNBOUNDED, Progress

TRIAL_STEPS = 2000  # enough to distinguish convergence from oscillation
RATE_DIVISORS = (2, 8)  # of the rate in use, for when the automatic rate is too slow
PERSISTENCE_STEPS = 300  # an oscillation that has not begun to decay by then is blamed on the rate

_persistence_cache: WeakKeyDictionary[Fit, bool] = WeakKeyDictionary()


class SettingsAdvice(NamedTuple):
    """A recommended change to the settings, with its explanation."""

    message: str
    button_label: str
    changes: dict[str, Any]


def is_rate_too_large(fit: Fit) -> bool:
    """Return whether `fit` diverged or keeps oscillating because of its learning rate.

    Oscillation does not count with an automatic rate.
    """
    oscillates = fit.best.termination == OSCILLATING and bool(fit.options.rate)
    return (fit.status == "diverged" and fit.best.termination != UNBOUNDED) or (
        oscillates and fit.config.rate > fit.recommended_rate and _has_persistent_oscillation(fit)
    )


def _has_persistent_oscillation(fit: Fit) -> bool:
    """Return whether the best run of `fit` still oscillates or diverges after `PERSISTENCE_STEPS` steps.

    Adam's oscillation, for one, takes tens of steps to decay.
    """
    if fit.steps >= PERSISTENCE_STEPS:
        return True
    if fit not in _persistence_cache:
        longer = studies.from_same_start(fit, replace(fit.options, steps=PERSISTENCE_STEPS), sample=True)
        _persistence_cache[fit] = longer.status == "diverged" or longer.best.termination == OSCILLATING
    return _persistence_cache[fit]


def find_rate_advice(fit: Fit, progress: Progress | None = None) -> SettingsAdvice:
    """Return the first candidate change that improves on `fit` from the same start in as many steps.

    If none does, recommend the automatic rate.
    """
    for candidate in _iter_candidates(fit):
        options = replace(fit.options, steps=TRIAL_STEPS, **candidate.changes)
        if _is_improvement(studies.from_same_start(fit, options, progress, sample=True), fit):
            return candidate
    automatic = dict.fromkeys(("rate", "schedule"))
    return SettingsAdvice("No smaller rate that was tried does better.", "Use the automatic rate", automatic)


def _iter_candidates(fit: Fit) -> Iterator[SettingsAdvice]:
    """Yield lower learning rates to try for `fit`, and then rates with a line search, in order of preference.

    Some optimizers settle only with a line search.
    """
    rate = fit.recommended_rate
    reduced_rates = (float(f"{fit.config.rate / divisor:.2g}") for divisor in RATE_DIVISORS)
    for constant_rate in (rate, *(reduced for reduced in reduced_rates if reduced > rate)):
        yield SettingsAdvice(
            f"At a rate of {constant_rate:g} the loss falls.",
            f"Use the rate {constant_rate:g}",
            {"rate": constant_rate},
        )
    for initial_rate in (rate, fit.config.rate):
        yield SettingsAdvice(
            f"At a rate of {initial_rate:g}, with a line search, the loss falls.",
            f"Use {initial_rate:g} and a line search",
            {"rate": initial_rate, "schedule": "line-search"},
        )


def _is_improvement(trial: Fit, fit: Fit) -> bool:
    """Return whether `trial` settles, lowers its loss, and beats `fit`'s run from that start at its last step."""
    run, original = trial.best, studies.get_reference_run(fit)
    if run.status == "diverged" or run.termination == OSCILLATING or not run.loss <= run.losses[0]:
        return False
    if original.status == "diverged":
        return True
    # The trial may have run on a sample, so its loss is evaluated again on all the rows.
    theta = run.convert_iterates(fit.problem.space)[:, [min(original.steps, run.steps)]]
    return bool(fit.problem.objective.value(theta)[0] < original.loss)
