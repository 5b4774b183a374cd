"""An adapter from a finished `Fit` to `SessionResults`, so that the app's figures can display it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gd_app.datasets.axis_scales import apply_axis_scales
from gd_app.datasets.bundled import raise_no_table
from gd_app.datasets.sources import DataSource
from gd_app.formatting.units import Quantity
from gd_app.session.results import SessionResults
from gd_app.session.view import PlotView, RunSeries
from gd_app.settings.schema import MAX_RANDOM_STARTS, Settings
from gd_app.tables import Column
from gd_core import Fit, Options, Run
from gd_core.analysis import Plane, TiltedPlane, build_plane
from gd_core.lowlevel import Problem

USER_PATH_COLOUR, FIT_RUN_COLOUR = 0, 1  # indices into the run palette


class Quantities(NamedTuple):
    """The display formats of the inputs and of the target."""

    x: list[Quantity]
    y: Quantity


@dataclass(frozen=True, eq=False, kw_only=True)
class FitViewModel(SessionResults):
    """Session results that wrap an existing fit instead of computing one from settings and a file."""

    full_fit: Fit
    columns: Sequence[Column]  # the formats of the inputs and then of the target
    user_run: Run | None = None  # a run from the user's own loop

    @classmethod
    def from_fit(cls, fit: Fit, columns: Sequence[Column] = (), user_run: Run | None = None) -> Self:
        """Wrap `fit`. By default, `columns` has the names and categories of its data."""
        return cls(
            Settings(formula=fit.options.formula),
            DataSource("A finished fit", "", raise_no_table),
            full_fit=fit,
            columns=columns or _build_columns(fit.problem),
            user_run=user_run,
        )

    @property
    def has_table(self) -> bool:
        """Whether the fit has data, as opposed to minimizing a function."""
        return self.problem.has_data

    @cached_property
    def problem(self) -> Problem:
        """The problem that the wrapped fit solved."""
        return self.full_fit.problem

    @cached_property
    def reference_problem(self) -> Problem:
        """The problem whose loss surface is plotted, which is that of the wrapped fit."""
        return self.problem

    @cached_property
    def options(self) -> Options:
        """The options of the wrapped fit."""
        return self.full_fit.options

    @cached_property
    def fit(self) -> Fit:
        """The fit, limited to the number of runs that the app displays.

        The best run has priority, and then one run from each local minimum.
        """
        full_fit = self.full_fit
        if len(full_fit.runs) <= MAX_RANDOM_STARTS:
            return full_fit
        by_priority = dict.fromkeys(
            [full_fit.best, *(valley.runs[0] for valley in full_fit.valleys), *full_fit.runs]
        )
        kept = list(by_priority)[:MAX_RANDOM_STARTS]
        runs = [run for run in full_fit.runs if run in kept]
        starts = tuple(tuple(run.path[0]) for run in runs)  # the rate slider reruns these
        return replace(full_fit, runs=runs, options=replace(full_fit.options, start=starts, starts=0))

    @cached_property
    def data(self) -> Any:
        """The display formats of the inputs (`x`) and of the target (`y`), with automatic axis scales."""
        *x, y = map(Quantity, self.columns)
        return Quantities(*apply_axis_scales(x, y, self.problem.x, self.problem.y))

    @cached_property
    def view(self) -> PlotView:
        """The plot state, which includes the user's own run if there is one."""
        return ViewWithPath(self, self.user_run) if self.user_run else PlotView(self)


def _build_columns(problem: Problem) -> list[Column]:
    """Return default column descriptions for the inputs of `problem`, and then its target."""
    dataset = problem.dataset
    inputs = (Column(name, categories=dataset.categories.get(i, ())) for i, name in enumerate(dataset.labels))
    return [*inputs, Column(dataset.y_name or "y", categories=dataset.outcomes)]


@dataclass(frozen=True, eq=False)
class ViewWithPath(PlotView):
    """A view that displays the user's own run beside the runs of the fit."""

    user_run: Run

    @cached_property
    def initial_series(self) -> list[RunSeries]:
        """The fit's runs at step 0, all in one colour so that the user's own run stands out."""
        return [series._replace(colour=FIT_RUN_COLOUR) for series in super().initial_series]

    @cached_property
    def series(self) -> list[RunSeries]:
        """The fit's runs and then the user's, which is last so that it is drawn on top.

        It is pinned, since the rate slider does not affect it.
        """
        colour = len(self.valleys) if len(self.valleys) > 1 else USER_PATH_COLOUR
        user_series = RunSeries(
            "Your path", colour, self.user_run, self.user_run.steps, has_user_start=True, is_pinned=True
        )
        return [*super().series, user_series]

    @cached_property
    def plane(self) -> Plane:
        """The plotted slice of the loss, widened to cover the user's iterates that do not exceed the first loss."""
        results, path, default_plane = self.results, self.user_run, super().plane
        iterates = path.scaled_iterates[:, path.losses <= path.losses[0]]
        points = np.hstack([*(run.scaled_iterates[:, :1] for run in results.fit.runs), iterates])
        fractions = default_plane.to_window_fractions(default_plane.to_plane(points))
        if isinstance(default_plane, TiltedPlane) or ((fractions > 0) & (fractions < 1)).all():
            return default_plane
        return build_plane(results.problem, results.best_minimum, points, self.axes)
