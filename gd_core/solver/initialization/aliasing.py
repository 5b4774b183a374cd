"""Selection of the lowest frequency among sinusoids that the rows cannot distinguish.

On evenly spaced rows, each frequency above the Nyquist limit has an alias below it with exactly the same loss.
On almost evenly spaced rows (rounded x, calendar months), or on few rows, the losses differ by chance alone.
Frequencies are therefore compared by posterior probability, under a prior that is inversely proportional to the
frequency and that disfavours undersampled sinusoids.
"""

from collections.abc import Sequence

import numpy as np

from gd_core.arrays import Array
from gd_core.solver.initialization.multistart import LONG_STEP_COUNT, descend_projected
from gd_core.solver.initialization.sinusoids import Sinusoid
from gd_core.solver.initialization.variable_projection import ProjectedObjective

# The prior odds against a sinusoid that advances by over half a cycle across every gap between rows.
UNDERSAMPLING_ODDS = 1000
MIN_EXPLAINED_VARIANCE = 0.5  # of a sinusoid's values at the rows, by another that counts as its alias
MAX_PEAK_COUNT = 256
MAX_ALIAS_COUNT = 6  # the lowest frequencies that are refined and compared
MIN_LOG_POSTERIOR_GAIN = 1e-3  # a smaller gain is the same minimum


def compute_insignificant_loss(loss: float, row_count: int, parameter_count: int) -> float:
    """Return the loss whose likelihood is lower than that of `loss` by the factor `UNDERSAMPLING_ODDS`."""
    return loss * UNDERSAMPLING_ODDS ** (2 / max(row_count - parameter_count, 1))


def select_lowest_frequencies(
    objective: ProjectedObjective, sinusoids: Sequence[Sinusoid], point: Array, rng: np.random.Generator
) -> Array:
    """Return `point` with each sinusoid set to the most probable frequency that has similar values at the rows.

    Return `point` itself if no such alias is more probable. It holds the formula's nonlinear parameters.
    """
    for sinusoid in sinusoids:
        if not (aliases := _find_aliases(sinusoid, objective.solve_linear(point).theta, rng)).size:
            continue
        goal = compute_insignificant_loss(
            float(objective.value(point)[0]), len(objective.y), len(objective.formula.names)
        )
        candidates = np.hstack(
            [point, descend_projected(objective, aliases[objective.nonlinear_indices], LONG_STEP_COUNT, goal)]
        )
        # Finish the most probable few, since the first descent stops at an insignificant loss.
        shortlist = np.argsort(-_compute_log_posterior(objective, sinusoid, candidates))[:MAX_ALIAS_COUNT]
        candidates = np.hstack(
            [point, descend_projected(objective, candidates[:, shortlist], LONG_STEP_COUNT)]
        )
        log_posterior = _compute_log_posterior(objective, sinusoid, candidates)
        if log_posterior.max() > log_posterior[0] + MIN_LOG_POSTERIOR_GAIN:
            point = candidates[:, [log_posterior.argmax()]]
    return point


def _compute_log_posterior(objective: ProjectedObjective, sinusoid: Sinusoid, points: Array) -> Array:
    """Return the log posterior probability of each column of `points`, up to a constant.

    The likelihood is Gaussian, and the prior favours a low frequency of `sinusoid` that the rows sample adequately.
    """
    freedom = max(len(objective.y) - len(objective.formula.names), 1)
    losses = objective.value(points) + 1e-16 * objective.y.var()  # the rounding error of an exact fit
    angles = sinusoid.harmonic * sinusoid.compute_angle(objective.solve_linear(points).theta)
    advances = np.diff(np.sort(angles, axis=0), axis=0)
    is_undersampled = advances > np.pi
    # The mean of two fractions, of the gaps and of the range, so that replicates and long pauses both count.
    undersampled_fraction = (
        is_undersampled.sum(axis=0) / (advances > 0).sum(axis=0)
        + (is_undersampled * advances).sum(axis=0) / advances.sum(axis=0)
    ) / 2
    cycle_count = np.maximum(advances.sum(axis=0) / (2 * np.pi), 1)
    log_prior = -np.log(cycle_count) - np.log(UNDERSAMPLING_ODDS) * undersampled_fraction
    return np.nan_to_num(log_prior - freedom / 2 * np.log(losses), nan=-np.inf)


def _find_aliases(sinusoid: Sinusoid, theta: Array, rng: np.random.Generator) -> Array:
    """Return copies of `theta` in which `sinusoid` has a lower frequency and similar values at the rows."""
    angle = sinusoid.harmonic * sinusoid.compute_angle(theta)[:, 0]
    if not np.isfinite(angle).all() or _is_below_nyquist_limit(sinusoid, angle):
        return theta[:, :0]
    frequencies, phases, explained_variance = sinusoid.periodogram.find_peaks(np.sin(angle), MAX_PEAK_COUNT)
    covariance = np.atleast_2d(np.cov(sinusoid.t.T, bias=True))
    angle_stds = np.sqrt(np.abs(((frequencies @ covariance) * frequencies).sum(axis=1)))
    order = np.argsort(angle_stds)[: np.count_nonzero(angle_stds < angle.std())]
    # Under a decaying envelope, an alias need not resemble the sinusoid on every row.
    is_similar = explained_variance[order] > MIN_EXPLAINED_VARIANCE
    similar_indices = order[is_similar]
    lowest_indices = np.union1d(similar_indices[:MAX_ALIAS_COUNT], order[: MAX_ALIAS_COUNT // 2])
    if not lowest_indices.size:
        return theta[:, :0]
    # Reflection about the Nyquist limit reverses the angle, which shifts a cosine relative to a sine.
    phases = phases[lowest_indices, None] + np.pi / 2 * np.arange(4)
    return sinusoid.with_frequencies(
        theta, np.repeat(frequencies[lowest_indices], 4, axis=0), phases.ravel(), rng
    )


def _is_below_nyquist_limit(sinusoid: Sinusoid, angle: Array) -> bool:
    """Return whether `angle`, of a single input, advances by less than half a cycle between adjacent rows."""
    return sinusoid.t.shape[1] == 1 and bool(np.diff(np.sort(angle)).max() < np.pi)
