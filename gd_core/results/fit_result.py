"""The result of `fit`."""

from functools import cached_property

from gd_core.diagnostics import Diagnostic
from gd_core.results import fit_diagnostics
from gd_core.results.fit_statistics import FitStatistics
from gd_core.results.summary import format_summary
from gd_core.solver.runs import format_parameters


class Fit(FitStatistics):
    """The result of `fit` or `minimize`: a run from each start, and statistics of the best one.

    The parameters, status and predictions are those of the best run. A result can be pickled, and keeps its
    own copy of the data.

    Attributes
    ----------
    problem : Problem
        The prepared data, model and loss. `problem.condition` is the condition number.
    options : Options
        The options as given, with None for an automatic choice.
    config : SolverConfig
        The resolved optimizer, schedule, rate and stopping rule.
    runs : sequence of Run
        One run for each start. If the answer does not depend on them, they are computed on first use.
    sample_size : int
        The number of rows on which the runs began.

    Examples
    --------
    >>> import gd_core
    >>> result = gd_core.fit([5, 10, 15, 25], [5, 4.3, 3.7, 2.9])
    >>> result.status, round(result.intercept, 4)
    ('converged', 5.3971)
    """

    def __repr__(self) -> str:
        summary = f"loss={self.loss:.6g}, {format_parameters(self.parameters)}"
        return f"Fit({self.status}, {summary}, runs={len(self.runs)}, valleys={len(self.valleys)})"

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The warnings and then the automatic choices, each with a code, a severity and values."""
        return self._warnings + self._choices

    @property
    def cautions(self) -> tuple[str, ...]:
        """The messages of the warnings, which anyone who uses the result should read."""
        return tuple(diagnostic.message for diagnostic in self._warnings)

    @property
    def choices(self) -> tuple[str, ...]:
        """The messages that describe the automatic choices."""
        return tuple(diagnostic.message for diagnostic in self._choices)

    @property
    def notes(self) -> tuple[str, ...]:
        """The `cautions`, followed by the `choices`."""
        return self.cautions + self.choices

    def summary(self) -> str:
        """Return a text report: the fitted equation, the parameter table, the metrics, the descent and the notes."""
        return format_summary(self)

    @cached_property
    def _warnings(self) -> tuple[Diagnostic, ...]:
        """The diagnostics that warn about the result."""
        return tuple(fit_diagnostics.iter_warnings(self))

    @cached_property
    def _choices(self) -> tuple[Diagnostic, ...]:
        """The distinct diagnostics that describe a setting that was chosen automatically."""
        return tuple(dict.fromkeys(fit_diagnostics.iter_choices(self)))
