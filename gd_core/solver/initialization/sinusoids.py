"""Initial values for a formula's sinusoids, from periodogram peaks, however the formula writes a frequency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from gd_core.arrays import Array, Indices
from gd_core.formula.model import FormulaModel
from gd_core.formula.structure import compute_angle_period, iter_input_expressions
from gd_core.formula.tree import Node, compute_degree, evaluate_tree, find_angles, list_names
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_rows
from gd_core.solver.initialization.initial_values import InitialValueSampler
from gd_core.solver.initialization.periodogram import Peaks, Periodogram

PEAK_COUNT = 24  # periodogram peaks tried for each sinusoid
MAX_COLUMN_COUNT = 6  # a grid over more columns would be too coarse to resolve a frequency
PHASE_WEIGHT = 1e-4  # relative to the frequency's, so that an angle with no phase still gets the frequency
MATCHED_ROW_COUNT = 40  # enough to match an angle to a linear function


@dataclass(frozen=True, eq=False)
class Sinusoid:
    """The argument of a sine or cosine in `formula` that depends on parameters and on the inputs `x`."""

    formula: FormulaModel
    angle: Node
    x: Array
    t: Array  # (rows, columns): the expressions of the inputs in the angle, such as 2*pi*x

    @cached_property
    def periodogram(self) -> Periodogram:
        """The Lomb–Scargle periodogram for signals sampled at this sinusoid's input values `t`."""
        return Periodogram(self.t)

    @cached_property
    def harmonic(self) -> float:
        """Cycles of the formula per cycle of the angle: 2 for a squared cosine."""
        return 2 * np.pi / compute_angle_period(self.formula.tree, self.angle)

    def compute_angle(self, theta: Array) -> Array:
        """Return the argument of the sine or cosine for each row and each column of `theta`: (rows, runs)."""
        return evaluate_tree(self.angle, self.formula.bind_values(self.x, theta)).T

    def with_frequencies(
        self, theta: Array, frequencies: Array, phases: Array, rng: np.random.Generator
    ) -> Array:
        """Return a copy of `theta` for each frequency, oscillating as sin(t @ frequency + phase)."""
        rows = _choose_matched_rows(len(self.x), rng)
        target = (self.t[rows] @ frequencies.T + (phases + np.pi) % (2 * np.pi) - np.pi) / self.harmonic
        return self.with_angle(theta[:, np.arange(len(phases)) % theta.shape[1]], self.x[rows], target, rng)

    def with_angle(self, theta: Array, x: Array, target: Array, rng: np.random.Generator) -> Array:
        """Return a copy of `theta` in which the sine's argument at the rows `x` approximates `target`.

        `target` has shape (rows, runs). Only the parameters in that argument change.
        """
        names = tuple(name for name in self.formula.names if name in list_names(self.angle))
        result = theta.copy()
        result[[self.formula.names.index(name) for name in names]] = _fit_angle(
            FormulaModel(self.angle, self.formula.inputs, names), x, target, rng
        )
        return result


def find_sinusoids(formula: FormulaModel, x: Array) -> list[Sinusoid]:
    """Return the sinusoids of `formula` whose frequency or phase is fitted."""
    sinusoids, columns = [], {name: x[:, column] for name, column in formula.inputs.items()}
    for angle in find_angles(formula.tree):
        if compute_degree(angle, formula.names):
            expressions = dict.fromkeys(iter_input_expressions(angle, formula.inputs, formula.names))
            values = (evaluate_tree(expression, columns) for expression in expressions)
            t = np.array([column for column in values if np.isfinite(column).all() and np.ptp(column)]).T
            if t.size and t.shape[1] <= MAX_COLUMN_COUNT:
                sinusoids.append(Sinusoid(formula, angle, x, t))
    return sinusoids


def find_residual_peaks(sinusoids: Sequence[Sinusoid], residuals: Array) -> list[Peaks]:
    """Return the highest peaks in the periodogram of `residuals`, for each of `sinusoids`."""
    return [sinusoid.periodogram.find_peaks(residuals, PEAK_COUNT) for sinusoid in sinusoids]


def initialize_from_peaks(
    sinusoids: Sequence[Sinusoid], peaks: Sequence[Peaks], theta: Array, rng: np.random.Generator
) -> Array:
    """Return copies of columns of `theta`, each with one sinusoid set to one of its `peaks`."""
    candidates = [theta[:, :0]]
    for sinusoid, (frequencies, phases, _) in zip(sinusoids, peaks, strict=True):
        if phases.size:
            # The highest peak is tried at each quarter turn, which allows for a cosine and for a minus sign.
            indices = np.append(np.zeros(3, int), np.arange(len(phases)))
            phases = phases[indices] + np.pi / 2 * np.append([1, 2, 3], np.zeros(len(phases)))
            candidates.append(sinusoid.with_frequencies(theta, frequencies[indices], phases, rng))
    return np.hstack(candidates)


def swap_angles(sinusoids: Sequence[Sinusoid], theta: Array, rng: np.random.Generator) -> Array:
    """Return start candidates from `theta`, (parameters, 1), each with the arguments of two sines exchanged.

    A frequency that was found for one term of the formula may suit another better.
    """
    candidates = [theta[:, :0]]
    for pair in islice(combinations(sinusoids, 2), PEAK_COUNT):
        rows, candidate = _choose_matched_rows(len(pair[0].x), rng), theta
        for sinusoid, other in (pair, pair[::-1]):
            target = evaluate_tree(other.angle, other.formula.bind_values(other.x[rows], theta)).T
            if np.isfinite(target).all():
                candidate = sinusoid.with_angle(candidate, sinusoid.x[rows], target, rng)
        candidates.append(candidate)
    return np.hstack(candidates)


def _choose_matched_rows(row_count: int, rng: np.random.Generator) -> Indices:
    """Return up to `MATCHED_ROW_COUNT` random row indices, without shuffling all the rows of a large dataset."""
    return rng.permutation(np.arange(row_count)[sample_rows(row_count, 2 * SAMPLE_SIZE)])[:MATCHED_ROW_COUNT]


def _fit_angle(angle: FormulaModel, x: Array, target: Array, rng: np.random.Generator) -> Array:
    """Return parameters, (parameters, runs), that make `angle`, the argument of a sine, approximate `target`.

    The frequency of each column of `target`, (rows, runs), is matched first, and its phase where possible.
    """
    sampler = InitialValueSampler(angle, x, target.shape[1], rng)
    # From an initial angle that is too large, Newton's method also converges for a period in a denominator.
    sampler.sample_at_scale(angle.tree, 100 * target.std(axis=0)[:, None] + 1)
    theta = np.abs(sampler.theta)
    initial = angle.predict(x, theta)
    is_reversed = ((initial - initial.mean(axis=0)) * target).sum(axis=0) < 0
    target = np.where(is_reversed, np.pi - target, target)  # the same sine, with the opposite slope
    for _ in range(60):
        value, jacobian = angle.derivative(x, theta)
        residuals = value - target
        residuals -= (1 - PHASE_WEIGHT) * residuals.mean(axis=0)
        jacobian -= (1 - PHASE_WEIGHT) * jacobian.mean(axis=2, keepdims=True)
        scale = np.abs(jacobian).max(axis=2, keepdims=True) + 1e-300
        scaled_step = np.linalg.pinv((jacobian / scale).mT) @ residuals.T[:, :, None]
        step = np.nan_to_num(scaled_step / scale)[:, :, 0].T
        for _ in range(10):  # stay inside the domain, as of sqrt(k)
            if (is_defined := np.isfinite(angle.predict(x[:1], theta - step)[0])).all():
                break
            step = np.where(is_defined, step, step / 2)
        theta = theta - step
        if not (np.abs(step) > 1e-7 * np.abs(theta)).any():
            break
    return theta
