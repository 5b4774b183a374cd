"""Profile-likelihood confidence intervals for least squares.

The profile of a quantity is the lowest sum of squares among the parameters that give the quantity a certain
value. The interval holds the values at which it exceeds the minimum by at most `critical_value`² noise variances.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.inference.log_coordinates import LogCoordinates, select_log_coordinates
from gd_core.inference.profile_ends import (
    ProfileEnd,
    ProfileInterval,
    has_lost_precision,
    has_overflow,
    select_limit,
)
from gd_core.inference.progress import report_progress
from gd_core.numerics.factorization import solve_damped_least_squares
from gd_core.numerics.whitening import compute_column_norms

# Maps the parameters to the residuals, in standard deviations of the noise, and their Jacobian: (rows, parameters).
type ResidualFunction = Callable[[Array], tuple[Array, Array]]
# Maps the parameters to a scalar and its gradient.
type Quantity = Callable[[Array], tuple[float, Array]]

MAX_PROFILE_STEPS = 100  # for each end of an interval
MAX_MINIMIZATION_STEPS = 60  # for each point of a profile
MAX_PROJECTION_STEPS = 30
MAX_FAILED_MINIMIZATIONS = 8  # for each end, if the profile is followed in two coordinate systems
OVERFLOW_MARGIN = 0.02  # an end within this fraction of its distance of an overflow may be caused by it
SUM_OF_SQUARES_TOLERANCE = 1e-6  # in noise variances; it moves a limit by under 1e-6 standard errors
STATISTIC_TOLERANCE = 1e-3  # within this distance of the critical value, the limit is interpolated
MIN_RELATIVE_STEP = 1e-7  # a profile that cannot advance by this fraction of its length has ended
MAX_STEP_GROWTH = 3.0
# An end is open if the profile extends this many times the estimate's magnitude or standard error.
OPEN_END_RATIO = 1e4
MAX_LOG_RATIO = 700.0  # about the logarithm of the largest float64
# A step may cross 0 only from this fraction of the estimate. Formulas are often singular at 0, and a long step
# would skip the singularity and land in a mirror image of the minimum.
ZERO_CROSSING_RATIO = 0.05
LEVEL_TOLERANCE = 1e-9  # of a step along the profile; a quantity is held at its level to within this
MIN_DAMPING, MAX_DAMPING = 1e-10, 1e4  # relative to Jacobian columns of unit norm
MIN_GAIN_RATIO = 0.5  # a step that gains less of its predicted decrease has left the valley
MIN_COLUMN_COSINE = 0.9  # between a Jacobian column's directions at two points of one valley
LINEARITY_TOLERANCE = 1e-12  # a smaller change in a Jacobian column of unit norm is rounding error


class ProfilePoint(NamedTuple):
    """A value of the profiled quantity, with the parameters that minimize the sum of squares there."""

    level: float
    statistic: float  # square root of the increase in the sum of squares; infinite if `level` is infeasible
    values: Array
    has_converged: bool = True  # if False, `statistic` is only an upper bound


class Linearization(NamedTuple):
    """The residuals and their Jacobian at the parameters `values`."""

    values: Array
    residuals: Array
    jacobian: Array
    sum_of_squares: float  # infinite outside the model's domain


def select_parameter(index: int) -> Quantity:
    """Return a function that maps the parameters to the one at `index` and its gradient, a unit vector."""
    return lambda values: (float(values[index]), (np.arange(len(values)) == index).astype(float))


def find_parameter_index(quantity: Quantity, values: Array) -> int | None:
    """Return the index of the parameter that `quantity` selects, judged at the parameters `values`, or None."""
    level, gradient = quantity(values)
    index = int(np.abs(gradient).argmax())
    is_parameter = np.count_nonzero(gradient) == 1 and gradient[index] == 1 and level == values[index]
    return index if is_parameter else None


def compute_standard_error(covariance_root: Array, gradient: Array) -> float:
    """Return the delta-method standard error of a function with this `gradient`."""
    return float(compute_column_norms(covariance_root @ gradient[:, None])[0])


@dataclass(frozen=True, eq=False)
class Profile:
    """The profile likelihood around a least-squares minimum.

    Parameters
    ----------
    linearize : callable
        Maps the parameters to the standardized residuals and their Jacobian, of shape (rows, parameters).
    values : ndarray of shape (parameters,)
        The parameters at the minimum.
    covariance_root : ndarray of shape (parameters, parameters)
        R, such that RᵀR is their linearized covariance, which itself may overflow or underflow.
    lower, upper : ndarray of shape (parameters,)
        The bounds of the parameters, infinite where there is none.
    critical_value : float
        The t or normal quantile of the confidence level.
    max_failure_count : int
        The search for a limit stops after this many minimizations that do not converge.
    full_covariance_root : ndarray, optional
        `covariance_root` for the whole table, if `linearize` evaluates a sample of its rows.
    """

    linearize: ResidualFunction
    values: Array
    covariance_root: Array
    lower: Array
    upper: Array
    critical_value: float
    max_failure_count: int = MAX_PROFILE_STEPS
    full_covariance_root: Array | None = None

    def find_interval(self, quantity: Quantity, scale: float | None = None) -> ProfileInterval:
        """Return the confidence limits of `quantity` on the estimate's branch, infinite if the data give none.

        `scale` sets the first step for a quantity that has no standard error, such as the position of a jump.
        """
        with np.errstate(all="ignore"):
            profile = self._calibrate_sample(quantity) if scale is None else self
            ends = {sign: list(profile._iter_ends(quantity, sign, scale)) for sign in (-1, 1)}
            low, high = (select_limit(ends[sign], sign, self.get_extreme(quantity, sign)) for sign in ends)
        return ProfileInterval(low, high, [end.values for end in ends[-1] + ends[1]])

    def find_limit_from(self, values: Array, quantity: Quantity, sign: int, passed_limit: float) -> float:
        """Return the lower (`sign` -1) or upper limit of `quantity` on the branch through the parameters `values`.

        They are in the confidence region, and beyond `passed_limit`, the limit on the estimate's branch.
        """
        level, gradient = quantity(values)
        increase = self._evaluate_residuals(values).sum_of_squares - self._minimum.sum_of_squares
        start = ProfilePoint(level, float(np.sqrt(max(increase, 0))), values)
        scale = min(abs(level - passed_limit), abs(level) or np.inf)
        profile = replace(self, max_failure_count=MAX_FAILED_MINIMIZATIONS)
        end = profile._follow_profile(quantity, sign, start, scale, np.zeros_like(gradient))
        return select_limit([end], sign, self.get_extreme(quantity, sign))

    def find_point(self, index: int, level: float, start: Array) -> Array | None:
        """Return the best parameters with the one at `index` held at `level`, or None if they fit too badly.

        The minimization begins at the parameters `start`.
        """
        previous = ProfilePoint(start[index], 0.0, start)
        point = self._minimize_at(select_parameter(index), level, previous, np.zeros_like(start))
        return point.values if point.statistic < self.critical_value else None

    def _calibrate_sample(self, quantity: Quantity) -> Profile:
        """Return a profile with the sample's shape, and the whole table's curvature along `quantity`."""
        gradient = quantity(self.values)[1]
        sample_error = compute_standard_error(self.covariance_root, gradient)
        if self.full_covariance_root is None or not sample_error:
            return self
        error = compute_standard_error(self.full_covariance_root, gradient)
        return replace(self, critical_value=self.critical_value * error / sample_error)

    def _iter_ends(self, quantity: Quantity, sign: int, scale: float | None) -> Iterator[ProfileEnd]:
        """Yield the lower (`sign` -1) or upper (`sign` 1) end of `quantity` in each coordinate system needed."""
        if not self._log_coordinates.is_log.any():
            end, estimate = self._find_end(quantity, sign, scale), quantity(self.values)[0]
            # A search that ends at a singularity at 0 stops short of it by a few of its smallest steps.
            is_near_zero = 0 < end.level * np.sign(estimate) < 4 * MIN_RELATIVE_STEP * abs(estimate)
            is_at_bound = end.level == self.get_extreme(quantity, sign)
            yield end._replace(level=0.0) if is_near_zero and not is_at_bound else end
            return
        yield (end := self._find_end_in_logs(quantity, sign, scale))
        if np.isfinite(end.level) and not end.is_open and not (end.is_limit and self._are_signs_determined):
            # The valley may continue where a parameter has the other sign, which its logarithm cannot reach.
            yield replace(self, max_failure_count=MAX_FAILED_MINIMIZATIONS)._find_end(quantity, sign, scale)

    def get_extreme(self, quantity: Quantity, sign: int) -> float:
        """Return the lower (`sign` -1) or upper (`sign` 1) bound of `quantity` if it is a parameter, or else ±inf."""
        index = find_parameter_index(quantity, self.values)
        return sign * np.inf if index is None else float((self.upper if sign > 0 else self.lower)[index])

    def _find_end_in_logs(self, quantity: Quantity, sign: int, scale: float | None = None) -> ProfileEnd:
        """Return the lower (`sign` -1) or upper (`sign` 1) end of `quantity`, followed in `_log_coordinates`."""
        estimate, gradient = quantity(self.values)
        profile, converted = self._build_log_profile(), self._log_coordinates.convert_function(quantity)

        def compute_log_ratio(coordinates: Array) -> tuple[float, Array]:
            """Return the logarithm of the quantity's ratio to its estimate, and the gradient of that."""
            value, derivatives = converted(coordinates)
            return float(np.log(np.divide(value, estimate))), derivatives / value

        if gradient[self._log_coordinates.is_log].any() and profile._is_multiplicative(converted):
            end = profile._find_end(compute_log_ratio, sign if estimate > 0 else -sign, None, True)
            end = end._replace(level=float(estimate * np.exp(end.level)) + 0.0)  # never -0.0
        else:
            end = profile._find_end(converted, sign, scale)
        return end._replace(values=self._log_coordinates.to_parameters(end.values))

    @cached_property
    def _are_signs_determined(self) -> bool:
        """Whether every parameter with a logarithmic coordinate has limits that are finite and not 0."""
        ends = (
            self._find_end_in_logs(select_parameter(int(index)), sign)
            for index in np.flatnonzero(self._log_coordinates.is_log)
            for sign in (-1, 1)
        )
        return all(end.is_limit and 0 < abs(end.level) < np.inf for end in ends)

    def _find_end(
        self, quantity: Quantity, sign: int, scale: float | None, is_log_ratio: bool = False
    ) -> ProfileEnd:
        """Return the lower (`sign` -1) or upper (`sign` 1) end of `quantity` in this profile's own coordinates."""
        estimate, gradient = quantity(self.values)
        direction = self._compute_valley_step(gradient) if scale is None else gradient
        scale = compute_standard_error(self.covariance_root, gradient) if scale is None else scale
        if not 0 < scale < np.inf:
            return ProfileEnd(sign * np.inf if scale else estimate, self.values)
        start, tangent = ProfilePoint(estimate, 0.0, self.values), direction / (gradient @ direction)
        return self._follow_profile(quantity, sign, start, scale, tangent, is_log_ratio)

    def _compute_valley_step(self, gradient: Array) -> Array:
        """Return the best-fitting change in the parameters that adds a standard error to a quantity with `gradient`."""
        root = self.covariance_root
        return root @ gradient / compute_standard_error(root, gradient) @ root

    @cached_property
    def _log_coordinates(self) -> LogCoordinates:
        """The coordinates in which the profile is followed."""
        return select_log_coordinates(
            self.values,
            self.covariance_root,
            lambda values: self._evaluate_residuals(values).sum_of_squares - self._minimum.sum_of_squares,
        )

    def _build_log_profile(self) -> Profile:
        """Return this profile as a function of `_log_coordinates`."""
        coordinates = self._log_coordinates
        derivatives = coordinates.compute_derivatives(self.values)
        return Profile(
            coordinates.convert_function(self.linearize),
            coordinates.from_parameters(self.values),
            self.covariance_root / derivatives,
            *coordinates.convert_bounds(self.lower, self.upper),
            self.critical_value,
            MAX_FAILED_MINIMIZATIONS,
        )

    def _is_multiplicative(self, quantity: Quantity) -> bool:
        """Return whether `quantity` has a standard error above its estimate, and yet keeps its sign."""
        estimate, gradient = quantity(self.values)
        error = compute_standard_error(self.covariance_root, gradient)
        step = 2 * self.critical_value * self._compute_valley_step(gradient)
        return bool(error > abs(estimate) > 0) and all(
            quantity(self.values + sign * step)[0] / estimate >= 0 for sign in (-1, 1)
        )

    @cached_property
    def _minimum(self) -> Linearization:
        """The residuals, their Jacobian and their sum of squares at the fitted parameters."""
        return self._evaluate_residuals(self.values)

    @cached_property
    def _initial_scales(self) -> Array:
        """The change in each fitted parameter that alone moves the residuals by a norm of 1."""
        return self._compute_scales(self._minimum)

    def _follow_profile(
        self,
        quantity: Quantity,
        sign: int,
        start: ProfilePoint,
        error: float,
        tangent: Array,
        is_log_ratio: bool = False,
    ) -> ProfileEnd:
        """Follow the profile of `quantity` from `start` down (`sign` -1) or up (`sign` 1), and return where it ends.

        Each point starts from the last one inside the interval, so the path stays in the same basin. The first
        uses the standard error `error`, and `tangent`, the change in the parameters per unit of `quantity`.
        `is_log_ratio` says that `quantity` is the logarithm of a ratio to an estimate.
        """
        estimate, extreme = start.level, self.get_extreme(quantity, sign)
        inside, failure_count = start, 0
        step = min(self.critical_value * error, max(abs(estimate), 1e-3 * error))
        outside = ProfilePoint(sign * np.inf, np.inf, start.values)  # the last point above the threshold

        for _ in range(MAX_PROFILE_STEPS):
            if sign * inside.level < -ZERO_CROSSING_RATIO * max(abs(estimate), error / 100):
                step = min(step, 0.75 * abs(inside.level))
            level = sign * min(sign * inside.level + step, sign * extreme)
            step = abs(level - inside.level)
            is_distant = is_log_ratio and abs(inside.level) > np.log(OPEN_END_RATIO)
            if step <= MIN_RELATIVE_STEP * abs(inside.level - estimate) or step < 1e-12 * error:
                if is_distant or inside.level == extreme:
                    return ProfileEnd(extreme, inside.values)
                # The edge of the domain or a discontinuity, unless it is a numerical failure.
                return ProfileEnd(
                    inside.level, inside.values, outside.has_converged and self._is_reliable(inside.values)
                )
            point = self._minimize_at(quantity, level, inside, tangent)
            failure_count += not point.has_converged
            if failure_count > self.max_failure_count:
                break
            slope = (point.statistic - inside.statistic) / step
            remaining = (self.critical_value - point.statistic) / slope if slope > 0 else np.inf
            if (
                point.has_converged
                and abs(point.statistic - self.critical_value) < STATISTIC_TOLERANCE
                and abs(remaining) < step / 10
            ):
                if not self._is_reliable(point.values):
                    break
                return ProfileEnd(level + sign * remaining, inside.values)
            if point.statistic > self.critical_value:
                if not self._is_reliable(inside.values):  # nor would a limit beyond it be
                    break
                is_smooth = np.isfinite(point.statistic) and sign * (outside.level - level) > 1e-6 * step
                outside, step = point, max(step + remaining, step / 4) if is_smooth else step / 2
                continue
            inside, tangent = point, (point.values - inside.values) / (level - inside.level)
            has_flattened = is_distant and remaining > MAX_LOG_RATIO
            if has_flattened or abs(level - estimate) > OPEN_END_RATIO * max(abs(estimate), error):
                if is_log_ratio:
                    return ProfileEnd(extreme, inside.values)
                return ProfileEnd(level, inside.values, is_limit=False, is_open=True)
            # A level that was outside is tried again from nearby, in case its minimization had failed.
            gap = sign * (outside.level - level)
            step = min(remaining, gap if gap > 0 else np.inf, MAX_STEP_GROWTH * abs(level - estimate))
        return ProfileEnd(extreme if is_distant else inside.level, inside.values, is_limit=bool(is_distant))

    def _is_reliable(self, values: Array) -> bool:
        """Return whether float64's range and precision suffice for the profile at the parameters `values`."""
        return not (
            has_lost_precision(values, self.linearize(values)[1], self.values, self._minimum.jacobian)
            or has_overflow(self.linearize, values + OVERFLOW_MARGIN * (values - self.values))
        )

    def _minimize_at(
        self, quantity: Quantity, level: float, previous: ProfilePoint, tangent: Array
    ) -> ProfilePoint:
        """Minimize the sum of squares subject to `quantity` = `level`, by Levenberg–Marquardt steps.

        The start is extrapolated from `previous` along `tangent`, unless that fits badly and `previous` better.
        """
        report_progress()
        scales, tolerance = self._initial_scales, LEVEL_TOLERANCE * abs(level - previous.level)
        extrapolated = previous.values + tangent * (level - previous.level)
        current = self._project_onto_level(quantity, level, tolerance, extrapolated, scales)
        if current.sum_of_squares > self._minimum.sum_of_squares + 2 * self.critical_value**2:
            fallback = self._project_onto_level(quantity, level, tolerance, previous.values, scales)
            origin = self._evaluate_residuals(previous.values)
            current = min(
                (self._solve_linear_parameters(quantity, point, origin) for point in (current, fallback)),
                key=lambda candidate: candidate.sum_of_squares,
            )
        if not np.isfinite(current.sum_of_squares):
            return ProfilePoint(level, np.inf, previous.values)

        damping, sums_of_squares = 0.0, []
        for _ in range(MAX_MINIMIZATION_STEPS):
            sums_of_squares.append(current.sum_of_squares)
            scales = self._compute_scales(current)
            step = self._compute_step(current, quantity(current.values)[1], scales, damping)
            change = current.jacobian @ step
            predicted_decrease = -change @ (2 * current.residuals + change)
            if predicted_decrease < SUM_OF_SQUARES_TOLERANCE or damping > MAX_DAMPING:
                break
            trial = self._project_onto_level(quantity, level, tolerance, current.values + step, scales)
            if current.sum_of_squares - trial.sum_of_squares < MIN_GAIN_RATIO * predicted_decrease:
                trial = self._solve_linear_parameters(quantity, trial, current)
            if trial.sum_of_squares < current.sum_of_squares:
                current, damping = trial, damping / 10
            else:
                damping = max(30 * damping, MIN_DAMPING)
        increase = max(current.sum_of_squares - self._minimum.sum_of_squares, 0)
        # At the step limit, a minimization has converged only if its second half made no real progress.
        has_converged = (
            len(sums_of_squares) < MAX_MINIMIZATION_STEPS
            or sums_of_squares[MAX_MINIMIZATION_STEPS // 2] - current.sum_of_squares < STATISTIC_TOLERANCE
        )
        return ProfilePoint(level, float(np.sqrt(increase)), current.values, has_converged)

    def _compute_step(self, point: Linearization, gradient: Array, scales: Array, damping: float) -> Array:
        """Return the damped Gauss–Newton step from `point` that is orthogonal to the quantity's `gradient`.

        One parameter, the pivot, compensates for the others. A parameter that is pushed against its bound stays.
        """
        pivot = self._select_pivot(point.values, gradient, scales)
        compensation = -gradient * scales / gradient[pivot]  # of the pivot, for a unit step in each parameter
        jacobian = point.jacobian * scales + point.jacobian[:, [pivot]] * compensation
        descent = -point.residuals @ jacobian
        is_free = ~self._find_blocked_parameters(point.values, descent) & (np.arange(len(scales)) != pivot)
        if not (is_free.any() and np.isfinite(jacobian).all()):
            return np.zeros(len(scales))
        unit_steps = np.zeros(len(scales))
        unit_steps[is_free] = solve_damped_least_squares(jacobian[:, is_free], -point.residuals, damping)
        step = unit_steps * scales
        step[pivot] = compensation @ unit_steps
        return step

    def _solve_linear_parameters(
        self, quantity: Quantity, point: Linearization, origin: Linearization
    ) -> Linearization:
        """Return `point`, a step from `origin`, with the best linear parameters that `quantity` does not depend on.

        This variable projection follows a curved valley, such as a ∝ exp(m/s) in a*sigmoid((x - m)/s). `point` is
        returned unchanged if the step exceeds a nonlinear parameter's magnitude, which in a flat valley leads to
        overflow, or if a Jacobian column turns away from that at `origin`, which indicates another basin.
        """
        if not np.isfinite(point.sum_of_squares):
            return point
        level, gradient = quantity(point.values)
        is_free, is_nonlinear = self._is_linear & (gradient == 0), ~self._is_linear & (gradient == 0)
        is_long_step = np.abs(point.values - origin.values) > np.abs(origin.values)
        if not is_free.any() or is_long_step[is_nonlinear].any():
            return point
        scales, values = self._compute_scales(point)[is_free], point.values.copy()
        values[is_free] -= scales * solve_damped_least_squares(
            point.jacobian[:, is_free] * scales, point.residuals, 0.0
        )
        solved = self._evaluate_residuals(np.clip(values, self.lower, self.upper))
        if not (solved.sum_of_squares < point.sum_of_squares and quantity(solved.values)[0] == level):
            return point
        columns, origin_columns = (item.jacobian * self._compute_scales(item) for item in (solved, origin))
        return solved if ((columns * origin_columns).sum(axis=0) > MIN_COLUMN_COSINE).all() else point

    @cached_property
    def _is_linear(self) -> Mask:
        """A mask of parameters in which the residuals are jointly linear: their Jacobian columns stay constant."""
        minimum, scales = self._minimum, self._initial_scales
        is_linear = np.zeros(len(self.values), dtype=bool)
        for index in range(len(is_linear)):
            is_linear[index] = True
            values = self.values.copy()
            values[index] += max(scales[index], abs(values[index]) / 2)
            changes = (self.linearize(values)[1] - minimum.jacobian) * scales
            is_linear[index] = np.abs(changes[:, is_linear]).max() <= LINEARITY_TOLERANCE
        return is_linear

    def _project_onto_level(
        self, quantity: Quantity, level: float, tolerance: float, values: Array, scales: Array
    ) -> Linearization:
        """Move `values` by Newton steps, within the bounds, until `quantity` is `level`, and linearize there.

        The sum of squares of the result is infinite if the level is not reached to within `tolerance` or rounding.
        """
        values = np.clip(values, self.lower, self.upper)
        for _ in range(MAX_PROJECTION_STEPS):
            current, gradient = quantity(values)
            if not (np.isfinite(current) and np.isfinite(gradient).all() and gradient.any()):
                break
            if abs(current - level) <= tolerance + 1e-14 * (abs(level) + np.abs(gradient * values).sum()):
                return self._evaluate_residuals(values)
            gradient = gradient * ~self._find_blocked_parameters(values, (level - current) * gradient)
            if not gradient.any():
                break
            pivot = self._select_pivot(values, gradient, scales)
            values[pivot] += (level - current) / gradient[pivot]
            values = np.clip(values, self.lower, self.upper)
        return self._minimum._replace(sum_of_squares=np.inf)

    def _select_pivot(self, values: Array, gradient: Array, scales: Array) -> int:
        """Return the index of the parameter to adjust in order to hold the profiled quantity at a value.

        It is the one that can change the quantity most before it meets a bound.
        """
        distances = np.minimum(values - self.lower, self.upper - values)
        return int(np.argmax(np.abs(gradient) * np.clip(distances, 1e-9 * scales, scales)))

    def _find_blocked_parameters(self, values: Array, direction: Array) -> Mask:
        """Return which of `values` are at a bound that `direction` points out of."""
        return ((values <= self.lower) & (direction < 0)) | ((values >= self.upper) & (direction > 0))

    def _evaluate_residuals(self, values: Array) -> Linearization:
        """Return the residuals, their Jacobian and their sum of squares at `values`."""
        residuals, jacobian = self.linearize(values)
        total = float(residuals @ residuals)
        is_finite = np.isfinite(total) and np.isfinite(jacobian).all()
        return Linearization(values, residuals, jacobian, total if is_finite else np.inf)

    @staticmethod
    def _compute_scales(point: Linearization) -> Array:
        """Return the change in each parameter that alone moves the residuals by a norm of 1."""
        norms = compute_column_norms(point.jacobian)
        return 1 / np.where(norms > 1e-300, norms, 1)
