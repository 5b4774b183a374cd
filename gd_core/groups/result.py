"""The result of `fit_groups`."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gd_core.arrays import Array, Indices, Mask
from gd_core.descent import Progress
from gd_core.groups.curve import GroupCurve, uses_profiles
from gd_core.groups.problem import GroupProblem, list_row_labels
from gd_core.groups.solution import GroupSolution, GroupStatus, GroupTermination
from gd_core.groups.summary import format_group_summary, iter_group_notes
from gd_core.inference.derived import parse_quantity
from gd_core.inference.estimates import ChiSquared, Estimate, InversePrediction
from gd_core.inference.inverse import solve_inverse, transform_level_sigma
from gd_core.inference.profile import Quantity, select_parameter
from gd_core.inference.progress import track_part
from gd_core.numerics.distributions import compute_chi_squared_p_value, compute_f_p_value
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.validation import MAX_MAGNITUDE, InputError, check_number


class FTest(NamedTuple):
    """The extra-sum-of-squares F test of shared parameters against independent fits.

    Attributes
    ----------
    value : float
        The F statistic.
    numerator_degrees_of_freedom : int
        The number of parameters that sharing saves.
    denominator_degrees_of_freedom : int
        The residual degrees of freedom of the independent fits.
    p_value : float
        The probability of a larger `value` if the groups do share the parameters.
    """

    value: float
    numerator_degrees_of_freedom: int
    denominator_degrees_of_freedom: int
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class GroupFit:
    """The result of `fit_groups`. Its dictionaries are keyed by label, in order of first appearance.

    Attributes
    ----------
    problem : GroupProblem
        The prepared data, model and loss.
    solution : GroupSolution or None
        The minimum as arrays, or None if every group failed.
    independent_solution : GroupSolution or None
        The minimum without sharing, if parameters are shared.
    """

    problem: GroupProblem
    solution: GroupSolution | None
    independent_solution: GroupSolution | None = None

    def __repr__(self) -> str:
        converged_count = list(self.status.values()).count("converged")
        return f"GroupFit(groups={len(self.labels)}, converged={converged_count}, shared={list(self.shared)})"

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The labels of the groups."""
        return self.problem.data.labels

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters, including the fixed ones."""
        return self.problem.full_model.names

    @property
    def shared(self) -> tuple[str, ...]:
        """The names of the fitted parameters that all groups share."""
        return tuple(self._free_names[index] for index in self.problem.shared)

    @property
    def fixed(self) -> dict[str, float]:
        """The fixed parameters' values, by name."""
        return dict(self.problem.fixed)

    @property
    def origins(self) -> dict[str, float]:
        """By input name, the value from which the formula counts an input that is far from 0."""
        return self.problem.full_model.get_input_origins()

    @cached_property
    def status(self) -> dict[Hashable, GroupStatus]:
        """For each group, "converged", "unfinished", "stalled" or "failed". `messages` gives the cause."""
        return {label: termination.status for label, termination in self._terminations.items()}

    @cached_property
    def messages(self) -> dict[Hashable, str]:
        """Why each group that has not converged has its status."""
        return {label: message for label, (_, message) in self._terminations.items() if message}

    @cached_property
    def parameters(self) -> dict[Hashable, dict[str, float]]:
        """The parameters of each group by name, including shared and fixed ones. They are NaN if it failed."""
        table = np.full((len(self.labels), len(self.names)), np.nan)
        if self.solution:
            table[np.ix_(self.problem.groups, self._free_columns)] = self.solution.theta.T
        for name, value in self.problem.fixed.items():
            table[:, self.names.index(name)] = value
        return self._to_nested_dictionary(table.tolist())

    @cached_property
    def standard_errors(self) -> dict[Hashable, dict[str, float | None]]:
        """The standard errors of each group's parameters.

        An error is None for a fixed or unidentifiable parameter, at a bound, under a loss other than squared
        error, and in a group that has not converged or has no degrees of freedom. Independent groups estimate
        their noise separately, and groups that share a parameter pool it.
        """
        table = np.full((len(self.labels), len(self.names)), np.nan)
        if self.solution:
            table[np.ix_(self.problem.groups, self._free_columns)] = self.solution.standard_errors
        return self._to_nested_dictionary(np.where(np.isfinite(table), table.astype(object), None).tolist())  # type: ignore[call-overload]

    @cached_property
    def estimates(self) -> dict[Hashable, dict[str, Estimate]]:
        """The value, standard error and 95% limits of each group's parameters."""
        estimates = {
            label: {name: Estimate(value) for name, value in values.items()}
            for label, values in self.parameters.items()
        }
        shared_estimates: dict[str, Estimate] = {}
        for group_index, (label, curve) in enumerate(self._curves.items()):
            with track_part(group_index, len(self._curves)):
                for index, name in enumerate(self._free_names if curve.has_errors else ()):
                    estimate = shared_estimates.get(name) or curve.estimate_quantity(select_parameter(index))
                    shared_estimates |= {name: estimate} if index in self.problem.shared else {}
                    estimates[label][name] = estimate
        return estimates

    @property
    def confidence_intervals(self) -> dict[Hashable, dict[str, tuple[float, float] | None]]:
        """The 95% (low, high) limits of each group's parameters, or None. See `interval_method`."""
        return {
            label: {
                name: None if low is None or high is None else (low, high)
                for name, (_, _, low, high) in estimates.items()
            }
            for label, estimates in self.estimates.items()
        }

    @property
    def interval_method(self) -> str:
        """The string "profile" for a nonlinear model of moderate size, and otherwise "linearized"."""
        return "profile" if self.solution and uses_profiles(self.solution) else "linearized"

    @cached_property
    def active_bounds(self) -> dict[Hashable, dict[str, str]]:
        """For each group with a parameter at a bound, "lower" or "upper" by name."""
        lower = np.broadcast_to(self.problem.objective.model.bounds.lower[:, 0], len(self._free_names))
        return {
            label: {self._free_names[i]: "lower" if curve.values[i] == lower[i] else "upper" for i in indices}
            for label, curve in self._curves.items()
            if (indices := np.flatnonzero(curve.solution.is_at_bound[curve.index]).tolist())
        }

    @cached_property
    def row_counts(self) -> dict[Hashable, int]:
        """The number of rows of each group."""
        counts = np.bincount(self.problem.data.group_indices, minlength=len(self.labels))
        return dict(zip(self.labels, counts.tolist(), strict=True))

    @cached_property
    def sums_of_squares(self) -> dict[Hashable, float]:
        """Each group's weighted sum of squared residuals, on the fitted scale. It is NaN if the group failed."""
        sums = {
            label: float(curve.solution.sums_of_squares[curve.index]) for label, curve in self._curves.items()
        }
        return dict.fromkeys(self.labels, np.nan) | sums

    @property
    def sum_of_squares(self) -> float:
        """The total of `sums_of_squares` over the groups that did not fail."""
        return float(self.solution.sums_of_squares.sum()) if self.solution else np.nan

    @property
    def chi_squared(self) -> ChiSquared | None:
        """The χ² test over the groups that did not fail. It is None without `sigma` or under a robust loss."""
        if not (self.solution and self._is_least_squares and self.problem.objective.weights_are_precisions):
            return None
        value, dof = self.sum_of_squares, self.solution.total_degrees_of_freedom
        return ChiSquared(value, dof, compute_chi_squared_p_value(value, dof)) if dof > 0 else None

    @cached_property
    def f_test(self) -> FTest | None:
        """The F test of the sharing. A small p-value is evidence that a shared parameter differs between groups.

        It is None if nothing is shared, the loss is not squared error, no group converged, or the independent
        fits are exact or leave no degrees of freedom.
        """
        joint, separate = self.solution, self.independent_solution
        if not (joint and separate and self._is_least_squares and "converged" in self.status.values()):
            return None
        dof = separate.total_degrees_of_freedom
        saved_count = joint.total_degrees_of_freedom - dof
        if min(dof, saved_count) <= 0 or separate.is_exact_fit.all():
            return None
        separate_sum = float(separate.sums_of_squares.sum())
        value = max(self.sum_of_squares - separate_sum, 0) / saved_count / (separate_sum / dof)
        return FTest(value, saved_count, dof, compute_f_p_value(value, saved_count, dof))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences that anyone who uses the result should read."""
        return tuple(iter_group_notes(self))

    def summary(self) -> str:
        """Return a text report: the model, each group's parameter table, the F test and the notes."""
        return format_group_summary(self)

    def predict(self, x: ArrayLike, groups: Any) -> Array:
        """Predict y with each row's own curve.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs.
        groups : label, or array_like of shape (rows,)
            One label for all rows, or one for each.

        Returns
        -------
        ndarray of shape (rows,)
            The predictions. They are NaN for a group that failed, and outside the formula's domain.

        Raises
        ------
        InputError
            If a label is unknown, or the shapes differ.
        """
        inputs = self.problem.data.dataset.encode_inputs(x)
        predictions = np.full(len(inputs), np.nan)
        for curve, rows in self._iter_row_groups(groups, len(inputs)):
            predictions[rows] = curve.predict(inputs[rows])
        return predictions

    def confidence_band(self, x: ArrayLike, groups: Any) -> tuple[Array, Array]:
        """Return the lower and upper 95% limits of the mean, or NaN. The arguments are those of `predict`."""
        return self._compute_limits(x, groups, include_noise=False)

    def interval(self, x: ArrayLike, groups: Any) -> tuple[Array, Array]:
        """Return the lower and upper 95% limits of a new y, or NaN. The arguments are those of `predict`."""
        return self._compute_limits(x, groups, include_noise=True)

    def extrapolated(self, x: ArrayLike, groups: Any) -> Mask:
        """Return which rows have an input outside their group's range. The arguments are those of `predict`."""
        inputs = self.problem.data.dataset.encode_inputs(x)
        is_outside = np.ones(len(inputs), dtype=bool)
        for curve, rows in self._iter_row_groups(groups, len(inputs)):
            low, high = curve.inputs.min(axis=0), curve.inputs.max(axis=0)
            is_outside[rows] = ((inputs[rows] < low) | (inputs[rows] > high)).any(axis=1)
        return is_outside

    def derive(self, expression: str, progress: Progress | None = None) -> dict[Hashable, Estimate]:
        """Estimate a function of the parameters in each group.

        Parameters
        ----------
        expression : str
            A formula in the parameters' names, such as "log(2)/k".
        progress : callable, optional
            Called with the completed fraction of the groups.

        Returns
        -------
        dict
            An `Estimate` by label. Its value is NaN for a group that failed or in which it is undefined.

        Raises
        ------
        InputError
            If `expression` is malformed, has an unknown name, or is finite in no group.
        """
        estimates, errors = dict.fromkeys(self.labels, Estimate(np.nan)), []
        for label, curve in self._iter_curves(progress):
            try:
                estimates[label] = curve.estimate_quantity(self._parse_quantity(expression, label))
            except InputError as error:
                errors.append(error)
        if errors and len(errors) == len(self._curves):
            raise errors[0]
        return estimates

    def predict_inverse(
        self, y: float, sigma: float | None = None, progress: Progress | None = None
    ) -> dict[Hashable, InversePrediction]:
        """Return, by label, every x in the group's range at which its curve is `y`. See `Fit.predict_inverse`.

        A group that has not converged, or whose curve is flat, has no solutions and an `undetermined_reason`.
        `progress` is as for `derive`. Raises `InputError` unless the model has exactly one input.
        """
        check_number("y", y, -MAX_MAGNITUDE)
        check_number("sigma", sigma, 0)
        if self.problem.data.dataset.x.shape[1] != 1:
            raise InputError("Inverse prediction requires a model of exactly one numeric input.")
        results = dict.fromkeys(self.labels, InversePrediction(y, (), "not-converged"))
        model, statuses = self.problem.full_model, self.status
        for label, curve in self._iter_curves(progress):
            if statuses[label] != "converged":
                continue
            results[label] = solve_inverse(
                curve.predict,
                curve.inputs[:, 0],
                curve.targets,
                model.invert_target_transform,
                curve if curve.has_errors else None,
                y,
                transform_level_sigma(model, y, sigma),
            )
        return results

    @property
    def _is_least_squares(self) -> bool:
        """Whether the loss is a multiple of the squared error."""
        return infer_loss_traits(self.problem.objective.loss).is_squared

    @property
    def _free_names(self) -> tuple[str, ...]:
        """The names of the parameters that are fitted, as opposed to fixed."""
        return self.problem.objective.model.names

    @cached_property
    def _free_columns(self) -> list[int]:
        """The index in `names` of each parameter that is not fixed."""
        return [self.names.index(name) for name in self._free_names]

    @cached_property
    def _curves(self) -> dict[Hashable, GroupCurve]:
        """The curve of each group that did not fail."""
        if not (solution := self.solution):
            return {}
        return {
            self.labels[group]: GroupCurve(solution, i)
            for i, group in enumerate(self.problem.groups.tolist())
        }

    @cached_property
    def _terminations(self) -> dict[Hashable, GroupTermination]:
        """The status of each group and its cause, by label, including the groups that failed."""
        by_index = {
            index: GroupTermination("failed", cause) for index, cause in self.problem.failures.items()
        }
        if self.solution:
            by_index |= dict(zip(self.problem.groups.tolist(), self.solution.terminations, strict=True))
        return {label: by_index[index] for index, label in enumerate(self.labels)}

    def _compute_limits(self, x: ArrayLike, groups: Any, include_noise: bool) -> tuple[Array, Array]:
        """Return the 95% limits at each row of `x`: of a new y if `include_noise`, and otherwise of the mean."""
        inputs = self.problem.data.dataset.encode_inputs(x)
        limits = np.full((2, len(inputs)), np.nan)
        for curve, rows in self._iter_row_groups(groups, len(inputs)):
            if curve.has_errors:
                mean, error, noise = curve.predict_with_errors(inputs[rows])
                half_widths = curve.critical_value * np.hypot(error, noise * include_noise)
                limits[:, rows] = mean - half_widths, mean + half_widths
        low, high = self.problem.full_model.invert_target_transform(limits)
        return low, high

    def _to_nested_dictionary[T](self, table: list[list[T]]) -> dict[Hashable, dict[str, T]]:
        """Return `table`, with a row for each group and a column for each parameter, by label and name."""
        return dict(zip(self.labels, map(dict, map(zip, repeat(self.names), table)), strict=True))

    def _parse_quantity(self, expression: str, label: Hashable) -> Quantity:
        """Return `expression` as a function of the parameters that are not fixed, for the group `label`."""
        quantity = parse_quantity(expression, self.parameters[label])

        def evaluate_quantity(free_values: Array) -> tuple[float, Array]:
            """Return the quantity and its gradient for `free_values`, with the fixed parameters filled in."""
            values = np.array(list(self.parameters[label].values()))
            values[self._free_columns] = free_values
            level, gradient = quantity(values)
            return level, gradient[self._free_columns]

        return evaluate_quantity

    def _iter_curves(self, progress: Progress | None) -> Iterator[tuple[Hashable, GroupCurve]]:
        """Yield the label and curve of each group that did not fail, and report the fraction done to `progress`."""
        for index, item in enumerate(self._curves.items()):
            if progress:
                progress(index / len(self._curves))
            yield item

    def _iter_row_groups(self, groups: Any, row_count: int) -> Iterator[tuple[GroupCurve, Indices]]:
        """Yield the curve and the row indices of each label in `groups` that did not fail."""
        is_single = np.isscalar(groups) or (isinstance(groups, Hashable) and groups in self.row_counts)
        labels = [groups] * row_count if is_single else list_row_labels(groups)
        if len(labels) != row_count:
            raise InputError(f"x has {row_count:,} rows, and groups has {len(labels):,} labels.")
        rows_by_label: dict[Hashable, list[int]] = {}
        for row, label in enumerate(labels):
            rows_by_label.setdefault(label, []).append(row)
        for label, rows in rows_by_label.items():
            if label not in self.row_counts:
                raise InputError(f"There is no group {label!r} in the fitted rows.")
            if label in self._curves:
                yield self._curves[label], np.array(rows)
