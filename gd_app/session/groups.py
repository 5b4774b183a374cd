"""The fit by group of a table, and its report, for the pages and the command line."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gd_app.datasets.preparation import to_core_dataset
from gd_app.formatting.groups import GroupReport
from gd_app.session.lab_report import compute_intervals, parse_derived_entries
from gd_app.tables import ParsedTable
from gd_core import Estimate, GroupFit, InputError, InversePrediction, Options
from gd_core.analysis import scale_progress
from gd_core.lowlevel import GroupedData, Progress, build_group_model, solve_groups, to_float_array
lazy from gd_app.session.results import SessionResults

MAX_GROUPS = 2000  # in the app; a plate has at most 1,536 wells


def fit_table_groups(
    data: ParsedTable, options: Options, shared: Sequence[str], progress: Progress | None = None
) -> GroupFit:
    """Fit the model of `options` to each group of `data`, with the parameters named in `shared` shared."""
    assert data.group_column
    assert data.groups is not None
    dataset = replace(to_core_dataset(data), x=to_float_array("x", data.x), y=to_float_array("y", data.y))
    dataset = dataset.with_weights(data.sample_weight, data.sigma)
    grouped = GroupedData(dataset, data.group_column.categories, data.groups.astype(np.intp), {})
    return solve_groups(grouped, options, shared, progress)


def derive_by_group(
    fit: GroupFit, entries: Iterable[str], progress: Progress | None = None
) -> dict[str, dict[Hashable, Estimate]]:
    """Return, by name and label, the estimate of each of `entries`, which `parse_derived_entries` accepts."""
    expressions = parse_derived_entries(entries, fit.names)
    return {
        name: fit.derive(text, scale_progress(progress, index, len(expressions)))
        for index, (name, text) in enumerate(expressions.items())
    }


def invert_by_group(
    fit: GroupFit, levels: Sequence[float], progress: Progress | None = None
) -> list[dict[Hashable, InversePrediction]]:
    """Return, for each of `levels`, the inputs at which each group's curve has that value of y."""
    return [
        fit.predict_inverse(y, progress=scale_progress(progress, index, len(levels)))
        for index, y in enumerate(levels)
    ]


def predict_by_group(fit: GroupFit, row: Sequence[float]) -> dict[Hashable, Estimate]:
    """Return each group's prediction for the inputs `row`, with its 95% prediction interval if it has one."""
    rows = np.tile(row, (len(fit.labels), 1))
    labels = list(fit.labels)
    table = np.column_stack([fit.predict(rows, labels), *fit.interval(rows, labels)]).tolist()
    return {
        label: Estimate(value, None, low, high) if math.isfinite(low + high) else Estimate(value)
        for label, (value, low, high) in zip(labels, table, strict=True)
    }


@dataclass(frozen=True, eq=False)
class GroupAnalysis:
    """The fit by group that the settings of `results` request. They must have a group column."""

    results: SessionResults

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """The model's parameters. Raises InputError if it cannot be fitted by group, or there are too many groups."""
        data = self.results.data.dataset
        assert data.group_column
        if (count := len(data.group_column.categories)) > MAX_GROUPS:
            raise InputError(f"There are {count:,} groups, and the app's limit is {MAX_GROUPS:,}.")
        return build_group_model(to_core_dataset(data), self.results.options).names

    @property
    def shared(self) -> tuple[str, ...]:
        """The names in the `shared` setting that the model has."""
        return tuple(name for name in self.parameter_names if name in self.results.settings.shared)

    @cached_property
    def fit(self) -> GroupFit:
        """The fit. Raises InputError as `parameter_names` does, or if a constraint is invalid."""
        data, options, shared = self.results.data.dataset, self.results.options, self.shared
        options = replace(options.reset_descent_options(), seed=options.seed)
        return self.results.cache.get_or_compute(
            "groups",
            "Fitting each group",
            (data, options, shared),
            lambda progress: fit_table_groups(data, options, shared, progress),
        )

    def build_report(self, derived_entries: tuple[str, ...]) -> GroupReport:
        """Return the report with the quantities `derived_entries`. Raises InputError if one is invalid."""
        fit, data, cache = self.fit, self.results.data, self.results.cache
        levels = self.results.settings.inverse if len(data.x) == 1 else ()
        row, label = self.results.prediction_request.input_values, "Finding intervals"
        cache.get_or_compute("intervals", label, (compute_intervals, fit), partial(compute_intervals, fit))
        return GroupReport(
            fit,
            data.dataset,
            data.x,
            data.y,
            cache.get_or_compute(
                "derived", label, (fit, derived_entries), partial(derive_by_group, fit, derived_entries)
            ),
            cache.get_or_compute("inverses", label, (fit, levels), partial(invert_by_group, fit, levels)),
            cache.get_or_compute(
                "group predictions", label, (fit, row), lambda _: {row: predict_by_group(fit, row)}
            ),
        )
