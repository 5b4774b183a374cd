"""The results of one session, each computed on first use and cached until its inputs change."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from gd_app.caching.cache import SessionCache
from gd_app.datasets.selection import DataSelection
from gd_app.datasets.sources import SURFACE, DataSource
from gd_app.session.descent_studies import DescentStudies
from gd_app.session.groups import GroupAnalysis
from gd_app.session.lab_report import LabReport
from gd_app.session.model_selection import ModelSelection
from gd_app.session.prediction_request import PredictionRequest
from gd_app.session.problem_factories import FunctionProblemFactory, TableProblemFactory
from gd_app.session.view import PlotView
from gd_app.settings.schema import Settings
from gd_core import Fit, Options, Run
from gd_core.analysis import fit_with_automatic_settings
from gd_core.arrays import Array
from gd_core.lowlevel import Problem, Progress, Start, choose_starts, solve_problem


@dataclass(frozen=True, eq=False)
class SessionResults:
    """The lazily computed problem and fit of `source` under `settings`.

    Results that derive from the fit are in `view`, `studies` and `model_selection`.
    """

    settings: Settings
    source: DataSource
    cache: SessionCache = field(default_factory=SessionCache)

    @cached_property
    def data(self) -> DataSelection:
        """The table's selected rows and columns, with their display formats."""
        return DataSelection(self.settings, self.source, self.cache)

    @cached_property
    def prediction_request(self) -> PredictionRequest:
        """The input values for which the Prediction page predicts."""
        return PredictionRequest(self.settings, self.data)

    @cached_property
    def view(self) -> PlotView:
        """The state that the plots display: the parameter axes, the local minima and the runs."""
        return PlotView(self)

    @cached_property
    def studies(self) -> DescentStudies:
        """Further descents that compare solver settings, each computed on first use."""
        return DescentStudies(self)

    @cached_property
    def lab_report(self) -> LabReport:
        """The derived quantities and inverse predictions that the settings request."""
        return LabReport(self)

    @cached_property
    def groups(self) -> GroupAnalysis:
        """The fit of one curve for each group. The settings must have a group column."""
        return GroupAnalysis(self)

    @cached_property
    def model_selection(self) -> ModelSelection:
        """The held-out scores of the model and of alternative models."""
        return ModelSelection(self)

    @cached_property
    def problem_factory(self) -> TableProblemFactory | FunctionProblemFactory:
        """The builder of the problem: a model of the table, or a function to minimize if there is no table."""
        if self.has_table:
            return TableProblemFactory(self.data, self.cache)
        return FunctionProblemFactory(self.source, self.cache)

    @cached_property
    def options(self) -> Options:
        """The fit options of the current settings, with the data source's defaults filled in."""
        return self.resolve_options(self.settings)

    @property
    def has_table(self) -> bool:
        """Whether the session fits a table, as opposed to minimizing a function."""
        return self.settings.data != SURFACE

    def should_standardize(self, settings: Settings) -> bool:
        """Return whether x is standardized under `settings`.

        Unless the user chooses, course datasets stay unscaled as in the courses, but only for models with a
        single w and b.
        """
        if settings.standardize is not None:
            return settings.standardize
        return self.source.standardize or bool(
            settings.formula or settings.degree > 1 or settings.model == "network"
        )

    def resolve_options(self, settings: Settings) -> Options:
        """Return the fit options of `settings`, with the source's defaults filled in."""
        options = replace(settings.options, standardize=self.should_standardize(settings))
        return self.problem_factory.apply_defaults(options)

    @cached_property
    def problem(self) -> Problem:
        """The data, model and loss under the current settings, prepared for the solver and cached."""
        return self.problem_factory.prepare_problem("problem", self.options)

    @cached_property
    def reference_problem(self) -> Problem:
        """The problem prepared with seed 0.

        Another seed repeats the search for local minima, but has the same loss surface.
        """
        return self.problem_factory.prepare_problem("reference_problem", replace(self.options, seed=0))

    @cached_property
    def fit(self) -> Fit:
        """The result of descending under the current settings, cached until they change."""
        problem, options = self.problem, self.options
        return self.cache.get_or_compute_shared(
            "fit",
            "Descending",
            (solve_problem, problem, options),
            lambda p: solve_problem(problem, options, None, p),
        )

    @cached_property
    def automatic_fit(self) -> Fit:
        """The fit with every solver setting automatic."""
        problem, options = self.reference_problem, self.options

        def compute_fit(progress: Progress | None) -> Fit:
            """Return the current fit if its solver settings are already automatic, and otherwise fit again."""
            if options == replace(options.reset_descent_options(), standardize=True):
                return self.fit
            return fit_with_automatic_settings(problem, options, progress)

        return self.cache.get_or_compute_shared(
            "converged", "Finding the bottom", (fit_with_automatic_settings, problem), compute_fit
        )

    @property
    def converged_alternative(self) -> Fit | None:
        """The automatic fit if it converged and the user's fit did not, otherwise None."""
        return self.automatic_fit if self.fit.status != "converged" == self.automatic_fit.status else None

    @cached_property
    def best_minimum(self) -> Array:
        """The lowest known point in solver coordinates, shape (parameters, 1).

        For a function with no minimum it is the centre of the start box, so that plots centre on the starts.
        """
        best = self.fit.best
        if not self.has_table and not self.automatic_fit.valleys:
            return self.problem.start_box.mean(axis=1, keepdims=True)
        if self.fit.status != "converged" or self.has_missed_lower_minimum:
            best = min(self.automatic_fit.best, best, key=lambda run: (run.status != "converged", run.loss))
        return self.get_endpoint(best)

    @property
    def has_missed_lower_minimum(self) -> bool:
        """Whether the user's fit converged but the automatic fit has a significantly lower loss."""
        if self.problem.is_convex or self.fit.status != "converged":
            return False
        return (
            self.automatic_fit.loss
            < self.fit.loss - 1e-4 * abs(self.fit.loss) - 1e-12 * self.problem.scales.loss
        )

    def get_endpoint(self, run: Run) -> Array:
        """Return the last iterate of `run`, from any fit of this data, in this problem's solver coordinates."""
        return run.convert_iterates(self.problem.space)[:, -1:]

    def check_starts(self, starts: tuple[Start, ...]) -> None:
        """Raise InputError if any of `starts` is invalid for the model."""
        if starts:
            choose_starts(self.problem, replace(self.options, start=starts, starts=0))
