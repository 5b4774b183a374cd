"""Further descents on a session's problem, which differ from its fit only in their solver settings."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gd_app.formatting.rate_advice import SettingsAdvice, find_rate_advice
from gd_app.settings.schema import DEFAULTS, SOLVER_SETTINGS
from gd_core import Fit, Options, studies
from gd_core.analysis import MomentumMap, map_momentum, run_race
lazy from gd_app.session.results import SessionResults

MIN_RACE_SIZE = 4  # from this many, pinned runs with an automatic step count share one work budget


def _get_solver_settings(options: Options) -> tuple[Hashable, ...]:
    """Return the values in `options` that determine a descent from a given start."""
    return tuple(getattr(options, name) for name in SOLVER_SETTINGS)


@dataclass(frozen=True, eq=False)
class DescentStudies:
    """Lazily computed comparisons of solver settings for `results`, stored in its cache."""

    results: SessionResults

    def get_rate_advice(self, fit: Fit) -> SettingsAdvice:
        """Return the cached advice for a `fit` whose learning rate is too large."""
        return self.results.cache.get_or_compute_shared(
            "remedy",
            "Looking for a rate that works",
            (find_rate_advice, fit),
            lambda p: find_rate_advice(fit, p),
        )

    def fit_from_lead_start(self, slot: Hashable, sample: bool = False, **changes: Any) -> Fit:
        """Return a one-run fit with `changes` applied to the settings, from the start that comparisons share.

        That is the user's first start, or else the one with the highest loss. The fit is cached under the name `slot`.
        If `sample` is true, it may use a sample of the rows.
        """
        options = self.results.resolve_options(replace(self.results.settings, **changes))
        cache_key = (
            studies.from_same_start,
            self.results.problem,
            studies.get_reference_start(self.results.fit),
            _get_solver_settings(options),
            sample,
        )
        return self.results.cache.get_or_compute_shared(
            slot,
            "Descending",
            cache_key,
            lambda progress: studies.from_same_start(self.results.fit, options, progress, sample),
        )

    @cached_property
    def pinned_fits(self) -> list[Fit]:
        """One fit for each solver configuration that the user saved for comparison, all from the same start."""
        defaults = {name: getattr(DEFAULTS, name) for name in SOLVER_SETTINGS}
        pins = [defaults | dict(pin) for pin in self.results.settings.pin]
        automatic_pins = {index: pin for index, pin in enumerate(pins) if pin["steps"] is None}
        raced_fits = self._race_pins(automatic_pins) if len(automatic_pins) >= MIN_RACE_SIZE else {}
        return [
            raced_fits.get(index) or self.fit_from_lead_start(("pin", index), **pin)
            for index, pin in enumerate(pins)
        ]

    def _race_pins(self, pins: dict[int, dict[str, Any]]) -> dict[int, Fit]:
        """Return the fits of the solver settings `pins`, by index, with step limits that share one work budget.

        A pin that equals the current settings is omitted, since those have their usual step limit.
        """
        results = self.results
        entries = [results.resolve_options(replace(results.settings, **pin)) for pin in pins.values()]
        entry_settings = tuple(map(_get_solver_settings, entries))
        fits = results.cache.get_or_compute_shared(
            "race",
            "Descending",
            (run_race, results.problem, studies.get_reference_start(results.fit), entry_settings),
            lambda progress: run_race(results.fit, entries, progress),
        )
        return {
            index: fit
            for index, settings, fit in zip(pins, entry_settings, fits, strict=True)
            if settings != _get_solver_settings(results.options)
        }

    @cached_property
    def standardization_fits(self) -> list[Fit]:
        """Plain gradient descent at its automatic rate, without and then with standardization."""
        changes: dict[str, Any] = dict.fromkeys(("schedule", "rate", "steps", "batch")) | {"optimizer": "gd"}
        return [
            self.fit_from_lead_start(("plain", enabled), True, standardize=enabled, **changes)
            for enabled in (False, True)
        ]

    @cached_property
    def rate_sweep(self) -> studies.RateSweep:
        """The steps to convergence at each of many learning rates, all from one start of the current fit."""
        fit = self.results.fit
        optimizer = fit.config.optimizer
        cache_key = (
            studies.sweep_rates,
            fit.problem,
            studies.get_reference_start(fit),
            optimizer,
            bool(fit.stable_rate),
        )
        return self.results.cache.get_or_compute_shared(
            "sweep", "Trying rates", cache_key, lambda progress: studies.sweep_rates(fit, progress)
        )

    @cached_property
    def momentum_map(self) -> MomentumMap | None:
        """The steps that momentum needs for each learning rate and decay rate, or None if that is unavailable."""
        fit = self.results.fit
        cache_key = (
            map_momentum,
            fit.problem,
            studies.get_reference_start(fit),
            fit.options.optimizer == "nesterov",
        )
        return self.results.cache.get_or_compute_shared(
            "momentum_map", "Trying momentum", cache_key, lambda progress: map_momentum(fit, progress)
        )
