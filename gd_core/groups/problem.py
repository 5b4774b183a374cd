"""Validation of grouped data, and its arrangement into one objective over the usable groups."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.columns import check_paired_arguments, to_named_columns
from gd_core.dataset import Dataset
from gd_core.formula.binding import list_placeholders
from gd_core.formula.curves import add_activation, build_line_formula
from gd_core.formula.model import FormulaModel, bind_formula
from gd_core.formula.parsing import parse_formula
from gd_core.groups.objective import GroupObjective
from gd_core.losses import LOSSES
from gd_core.models import MODELS, ActivationModel
from gd_core.problem.constraints import resolve_constraints
from gd_core.problem.design import list_parameter_names
from gd_core.problem.features import FeatureSet
from gd_core.problem.options import Options
from gd_core.validation import InputError, to_array, to_real_array


@dataclass(frozen=True, eq=False)
class GroupedData:
    """A dataset with a group for each row."""

    dataset: Dataset
    labels: tuple[Hashable, ...]
    group_indices: Indices  # (rows,): into `labels`
    failures: dict[int, str]  # by index into `labels`: why the group's rows are invalid

    @classmethod
    def from_arrays(
        cls, x: Any, y: Any, groups: Any, names: Sequence[str] | None, sample_weight: Any, sigma: Any
    ) -> GroupedData:
        """Validate the arguments of `fit_groups`. An invalid value in a row invalidates its own group only."""
        inputs, target = to_named_columns("x", x), to_named_columns("y", y)
        check_paired_arguments(x=x, y=y, groups=groups, sigma=sigma, sample_weight=sample_weight)
        row_labels = list_row_labels(groups)
        if inputs.shape[:1] != (len(row_labels),) or target.shape not in (
            inputs.shape[:1],
            (len(row_labels), 1),
        ):
            raise InputError(
                f"x has shape {inputs.shape}, y has shape {target.shape} and groups has {len(row_labels):,} "
                "labels. Give one row of x, one y and one label per observation."
            )
        index_by_label = defaultdict[Hashable, int](count().__next__)  # in order of first appearance
        group_indices = np.fromiter(map(index_by_label.__getitem__, row_labels), np.intp, len(row_labels))
        if missing := [
            label
            for label in index_by_label
            if label is None or str(label) in ("<NA>", "NaT") or label != label
        ]:
            raise InputError(f"groups holds {missing[0]}. Give every row a label.")

        columns = [(named.argument, column.values) for named in (inputs, target) for column in named.columns]
        table = np.column_stack([to_real_array(argument, values) for argument, values in columns])
        failures: dict[int, str] = {}
        for row, column in zip(*np.nonzero(~np.isfinite(table)), strict=True):
            message = f"{columns[column][0]} is {table[row, column]:g} at index {row}"
            failures.setdefault(int(group_indices[row]), message)
            table[row, column] = 0
        sigma = _replace_invalid_weights("sigma", sigma, group_indices, failures)
        sample_weight = _replace_invalid_weights("sample_weight", sample_weight, group_indices, failures)
        y_name = next((label for label in target.labels if isinstance(label, str)), "")
        names = list(map(str, inputs.labels)) if names is None else names
        dataset = Dataset.from_arrays(table[:, :-1], table[:, -1], names, y_name)
        return cls(dataset.with_weights(sample_weight, sigma), tuple(index_by_label), group_indices, failures)


def _replace_invalid_weights(name: str, values: Any, group_indices: Indices, failures: dict[int, str]) -> Any:
    """Return `values`, the argument `name`, with 1 for each invalid row, and add that row's group to `failures`.

    `values` is returned unchanged, for `Dataset.with_weights` to validate, unless it has one number for each row.
    """
    if values is None:
        return None
    array = to_real_array(name, to_array(name, values))
    if array.shape != group_indices.shape:
        return values
    is_valid = np.isfinite(array) & (array > 0 if name == "sigma" else array >= 0)
    for row in np.flatnonzero(~is_valid):
        failures.setdefault(int(group_indices[row]), f"{name} is {array[row]:g} at index {row}")
    return np.where(is_valid, array, 1)


def list_row_labels(groups: Any) -> list[Hashable]:
    """Return the one-dimensional array-like `groups` as a list of Python values."""
    if isinstance(groups, str | bytes) or not hasattr(groups, "__len__") or getattr(groups, "ndim", 1) != 1:
        raise InputError("groups must be one-dimensional, with one label for each row.")
    labels = (
        groups.tolist()
        if hasattr(groups, "tolist")
        else list(groups if isinstance(groups, Sequence) else np.asarray(groups))
    )
    try:
        hash(tuple(labels))
    except TypeError:
        raise InputError(
            "Each label in groups must be hashable, such as a string, a number or a tuple."
        ) from None
    return labels


@dataclass(frozen=True, eq=False)
class GroupProblem:
    """The model and the objective of a grouped fit. The objective holds only the groups that can be fitted."""

    data: GroupedData
    options: Options
    full_model: FormulaModel  # with the fixed parameters among its names
    fixed: dict[str, float]
    shared: tuple[int, ...]  # indices into the parameters of `objective.model`
    objective: GroupObjective
    rows: Indices  # the index in `data.dataset` of each row of `objective`
    groups: Indices  # the index in `data.labels` of each group of `objective`
    failures: dict[int, str]  # by index into `data.labels`: why the group is not in `objective`

    @cached_property
    def mean_weights(self) -> Array:
        """The mean row weight of each group, or of all rows if parameters are shared."""
        means = self.objective.sum_by_group(self.objective.weights) / self.objective.sizes
        return np.full_like(means, self.objective.weights.mean()) if self.shared else means

    def exclude_groups(self, failures: dict[int, str]) -> GroupProblem:
        """Return the problem without the groups in `failures`, which maps positions in `objective` to causes."""
        if not failures:
            return self
        kept = np.setdiff1d(np.arange(len(self.groups)), list(failures))
        return replace(
            self,
            objective=self.objective.select_groups(kept),
            rows=self.rows[self.objective.find_rows(kept)],
            groups=self.groups[kept],
            failures=self.failures | {int(self.groups[index]): cause for index, cause in failures.items()},
        )

    def with_origins(self, origins: Array) -> GroupProblem:
        """Return the problem in which each input x is replaced by x minus its column's entry in `origins`."""
        objective = replace(self.objective, model=self.objective.model.with_origins(origins))
        return replace(self, full_model=self.full_model.with_origins(origins), objective=objective)


def build_group_problem(data: GroupedData, options: Options, shared_names: Sequence[str]) -> GroupProblem:
    """Return the problem for `data`. Raises `InputError` for an unsupported model or an unknown shared name."""
    dataset, full_model = data.dataset, build_group_model(data.dataset, options)
    constraints = resolve_constraints(full_model.names, options.fixed, options.bounds)
    model = replace(full_model, bounds=constraints.bounds).with_fixed_values(constraints.fixed)
    for name in shared_names:
        if name not in full_model.names:
            raise InputError(
                f"There is no parameter {name} to share. The parameters are {', '.join(full_model.names)}."
            )
    shared = tuple(index for index, name in enumerate(model.names) if name in shared_names)

    failures, weights = dict(data.failures), dataset.sample_weight
    is_used = np.ones(len(dataset.y), dtype=bool) if weights is None else weights > 0
    for row in np.flatnonzero(is_used & (dataset.y <= 0)) if model.logarithm else ():
        failures.setdefault(int(data.group_indices[row]), f"y is {dataset.y[row]:g}, which has no logarithm")
    sizes = np.bincount(data.group_indices[is_used], minlength=len(data.labels))
    min_size = max(len(model.names) - len(shared), 1)
    for index in np.flatnonzero(sizes < min_size).tolist():
        failures.setdefault(
            index, f"it needs at least {min_size} row{'s' * (min_size > 1)}, and has {sizes[index]}"
        )
    sizes[list(failures)] = 0
    rows = np.flatnonzero(is_used & (sizes[data.group_indices] > 0))
    rows = rows[np.argsort(data.group_indices[rows], kind="stable")]
    row_weights = None if weights is None else weights[rows]
    if dataset.sigma is not None:
        row_weights = model.transform_sigma(dataset.sigma[rows], dataset.y[rows]) ** -2
    objective = GroupObjective(
        model,
        LOSSES[options.resolve_loss_name(is_binary=False)],
        dataset.x[rows],
        model.transform_target(dataset.y[rows]),
        sizes[sizes > 0],
        row_weights,
        weights_are_precisions=dataset.sigma is not None,
    )
    return GroupProblem(
        data, options, full_model, constraints.fixed, shared, objective, rows, np.flatnonzero(sizes), failures
    )


def build_group_model(dataset: Dataset, options: Options) -> FormulaModel:
    """Return the model that `options` selects as a formula. Raises `InputError` if groups do not support it."""
    model = MODELS[options.model_name]
    is_curve = options.model_name == "line" or isinstance(model, ActivationModel)
    if not is_curve or options.degree > 1 or options.penalty or dataset.outcomes:
        raise InputError(
            "A fit by group needs a numeric y, and the line, the wave, the neuron or a formula, "
            "with no degree and no penalty."
        )
    if dataset.categories:
        raise InputError(
            f"A fit by group needs numeric inputs, and {dataset.labels[min(dataset.categories)]} holds categories."
        )
    if options.formula:
        return bind_formula(parse_formula(options.formula), dataset.x.shape[1], dataset.names, dataset.y_name)
    line = build_line_formula(
        dataset.names or list_placeholders(dataset.x.shape[1]),
        list_parameter_names(dataset, FeatureSet.from_dataset(dataset, 1, standardize=False)),
    )
    return add_activation(line, model) if isinstance(model, ActivationModel) else line
