"""The state that plots display: two parameter axes, the local minima and the runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gd_app.formatting import descriptions
from gd_app.formatting.parameters import ParameterDisplay
from gd_app.session.manual_parameters import ManualParameters
from gd_core import Fit, InputError, Run
from gd_core.analysis import (
    SURFACE_ROW_COUNT,
    Basins,
    Plane,
    RateGrid,
    TiltedPlane,
    build_plane,
    build_rate_grid,
    find_minimum_indices,
    map_basins,
)
from gd_core.arrays import Array
from gd_core.lowlevel import find_convergence_step
lazy from gd_app.session.results import SessionResults

MAX_ROWS_FOR_CONVERGENCE_SCAN = (
    20_000  # up to this row count, finding the step at which each run converged is cheap
)


class RunSeries(NamedTuple):
    """A run with its display attributes. It has the same colour on every plot."""

    label: str
    colour: int | None  # None is grey: there are several valleys and the run reaches none
    run: Run
    last_step: int  # the last step to show
    has_user_start: bool = False  # the user chose its start
    is_pinned: bool = False  # unaffected by changes to the settings

    @classmethod
    def from_fit(cls, label: str, colour: int, fit: Fit, pinned: bool = False) -> RunSeries:
        """Return the series of a `fit` that has a single run."""
        return cls(label, colour, fit.best, compute_last_steps(fit)[0], bool(fit.options.start), pinned)


class MinimumMarker(NamedTuple):
    """A known local minimum, whether or not a displayed run reaches it."""

    name: str
    theta: Array  # the minimizer, shape (parameters, 1)
    loss: float
    runs: tuple[Run, ...]


def compute_last_steps(fit: Fit) -> list[int]:
    """Return the last step to display for each run of `fit`.

    Runs are shown until all have converged, because later steps change only the last digits.
    """
    last_step = fit.steps if fit.steps_needed is None else fit.steps_needed
    for run in sorted(fit.runs, key=lambda run: -run.steps):
        if run is not fit.best and run.steps > last_step:
            is_small = len(fit.problem.objective.y) <= MAX_ROWS_FOR_CONVERGENCE_SCAN
            convergence_step = find_convergence_step(fit.problem, run) if is_small else None
            last_step = max(last_step, run.steps if convergence_step is None else convergence_step)
    return [min(run.steps, last_step) for run in fit.runs]


@dataclass(frozen=True, eq=False)
class PlotView:
    """The lazily computed plot state of a session's results."""

    results: SessionResults

    @cached_property
    def valleys(self) -> list[MinimumMarker]:
        """The minima that the runs reach, and relevant ones that only the automatic fit found.

        Such a minimum is relevant if the runs reach fewer than two, or if it is lower than all of theirs.
        """
        results, problem = self.results, self.results.problem
        markers = [MinimumMarker("", v.runs[0].theta, v.loss, v.runs) for v in results.fit.valleys]
        if not (markers and problem.is_convex):
            reached = self._stack_minima(markers)
            for valley in results.automatic_fit.valleys:
                theta = results.get_endpoint(valley.runs[0])
                is_relevant = len(results.fit.valleys) < 2 or valley.loss < results.fit.valleys[0].loss
                if is_relevant and find_minimum_indices(problem, theta, reached)[0] < 0:
                    markers.append(MinimumMarker("", theta, valley.loss, ()))
        if len(results.fit.valleys) < 2:  # with more, keep the fit's order, so that names agree across pages
            markers.sort(key=lambda valley: valley.loss)
        return [valley._replace(name=descriptions.get_valley_name(i)) for i, valley in enumerate(markers)]

    @property
    def minima(self) -> Array:
        """The minimizers of `valleys` in solver coordinates, shape (parameters, valleys)."""
        return self._stack_minima(self.valleys)

    def _stack_minima(self, valleys: list[MinimumMarker]) -> Array:
        """Return the minimizers of `valleys` as columns, shape (parameters, valleys)."""
        return np.hstack(
            [np.empty((self.results.problem.parameter_count, 0)), *(valley.theta for valley in valleys)]
        )

    @cached_property
    def series(self) -> list[RunSeries]:
        """One series per run, user-chosen starts first and newest first.

        With several valleys, each run has the colour of the valley that it reaches.
        """
        fit = self.results.fit
        final_steps = self.results.cache.get_or_compute_shared(
            "ends", "Descending", (compute_last_steps, fit), lambda _: compute_last_steps(fit)
        )
        valley_index = {run: i for i, valley in enumerate(self.valleys) for run in valley.runs}
        all_series = [
            series._replace(last_step=end)
            for series, end in zip(self.initial_series, final_steps, strict=True)
        ]
        if len(self.valleys) > 1:
            return [series._replace(colour=valley_index.get(series.run)) for series in all_series]
        return all_series

    @cached_property
    def initial_series(self) -> list[RunSeries]:
        """One series per run, at step 0. Adding a chosen start does not change the other runs' colours."""
        chosen_count, run_count = len(self.results.options.start), len(self.results.fit.runs)
        colours = [*range(run_count - 1, run_count - chosen_count - 1, -1), *range(run_count - chosen_count)]
        return [
            RunSeries(f"Run {i + 1}", colours[i], run, 0, i < chosen_count)
            for i, run in enumerate(self.results.fit.runs)
        ]

    @cached_property
    def parameter_display(self) -> ParameterDisplay:
        """The converter of parameters to the names and units that the plots show."""
        return ParameterDisplay(self.results.problem)

    @cached_property
    def axes(self) -> tuple[int, ...]:
        """The 0-based indices of the two plotted parameters, or of the only one."""
        chosen = [
            axis - 1
            for axis in dict.fromkeys(self.results.settings.axes)
            if 1 <= axis <= self.results.problem.parameter_count
        ]
        return tuple(chosen) if len(chosen) == 2 else (0, 1)[: self.results.problem.parameter_count]

    @cached_property
    def plane(self) -> Plane:
        """The two-parameter slice of the loss to plot, and its axis ranges.

        The previous one is reused while it is adequate, to avoid redrawing the surface.
        """
        results = self.results
        if not results.problem.model.is_identifiable and len(self.valleys) >= 3:
            objective, first_minima = (
                results.problem.sample_problem(SURFACE_ROW_COUNT).objective,
                self.minima[:, :3],
            )
            return results.cache.get_or_compute(
                "tilted",
                "",
                (results.problem, first_minima.tobytes()),
                lambda _: TiltedPlane.from_points(objective, first_minima),
            )
        starts = np.hstack([run.scaled_iterates[:, :1] for run in results.fit.runs])
        around_starts = build_plane(results.problem, results.best_minimum, starts, self.axes)
        is_nearby = (np.abs(around_starts.to_window_fractions(self.minima[list(self.axes)]) - 0.5) < 2).all(
            axis=0
        )
        minima = np.hstack([results.best_minimum, self.minima[:, is_nearby]])
        target_plane = results.cache.get_or_compute_shared(
            "wanted",
            "",
            (build_plane, results.fit, self.axes),
            lambda _: build_plane(results.problem, minima, starts, self.axes),
        )

        cache_key = results.reference_problem, self.axes
        current_plane = results.cache.get_or_compute("plane", "", cache_key, lambda _: target_plane)
        if not current_plane.can_replace(target_plane, np.hstack([minima, starts])):
            results.cache.evict_slot("plane")
        return results.cache.get_or_compute("plane", "", cache_key, lambda _: target_plane)

    @property
    def basins(self) -> Basins:
        """The basin of attraction of each grid point of `plane`."""
        fit, plane, minima = self.results.fit, self.plane, self.minima
        return self.results.cache.get_or_compute_shared(
            "basins",
            "Mapping the basins",
            (map_basins, fit, plane),
            lambda p: map_basins(fit, plane, p, minima),
        )

    @cached_property
    def rates(self) -> RateGrid:
        """The range of learning rates for the rate slider."""
        results, options = self.results, replace(self.results.options, rate=None, steps=None, seed=0)
        cache_key = results.problem, replace(options, start=(), starts=None)
        return results.cache.get_or_compute(
            "rates",
            "",
            cache_key,
            lambda _: build_rate_grid(results.problem, options, results.best_minimum),
        )

    @cached_property
    def manual_parameters(self) -> ManualParameters:
        """The slider-controlled parameters.

        They are compared only with the minimum, so they do not wait for a fit with user-set solver settings.
        """
        results = self.results
        minimum = (
            results.best_minimum
            if results.options.is_automatic
            else results.get_endpoint(results.automatic_fit.best)
        )
        return ManualParameters(
            self.parameter_display, minimum, self.axes, results.settings.hand, results.settings.seed
        )

    def convert_point_to_start(self, point: tuple[float, ...]) -> tuple[float, ...]:
        """Convert a `point` on the map to a start in the data's units, with other parameters at the minimum."""
        if isinstance(self.plane, TiltedPlane):
            return self.convert_theta_to_start(self.plane.to_parameters(np.array(point)))
        theta = self.results.best_minimum.copy()
        for axis, value in zip(self.axes, point, strict=False):
            theta[axis] = self.parameter_display.to_solver_units(axis, value)
        return self.convert_theta_to_start(theta)

    def convert_theta_to_start(self, theta: Array) -> tuple[float, ...]:
        """Convert `theta` from solver coordinates to a start in the data's units.

        Uses 12 significant digits, to keep links short, or 17 if necessary. Raises InputError if float64 is
        too imprecise, as for the coefficients of a high-degree polynomial.
        """
        problem = self.results.problem
        for digits in (12, 17):
            start = tuple(float(f"{value:.{digits}g}") for value in problem.space.to_user(theta)[:, 0])
            round_trip_error = problem.space.from_user(np.array(start)[:, None]) - theta
            if (np.abs(round_trip_error) <= 1e-3 * np.diff(problem.start_box)).all():
                return start
        raise InputError("At this degree a start cannot be written in the data's units. Use a lower degree.")
