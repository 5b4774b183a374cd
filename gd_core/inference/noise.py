"""A model of how the noise of a least-squares fit grows with the prediction.

Prediction intervals that assume constant noise are too narrow where the noise is proportional to y.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array

NOISE_POWERS = (0.5, 1.0)  # of the prediction, for counts and for relative errors
# Below this fraction of the largest prediction, the noise is constant. It therefore never falls to 0.
NOISE_FLOORS = (0.3, 0.1, 0.03, 0.01, 0.001)
# The likelihood ratios over constant noise that 1 in 50, and 1 in 250, tables with constant noise exceed.
# A linear model needs the larger, because its textbook interval is exact under constant noise.
MIN_LIKELIHOOD_RATIO, MIN_LIKELIHOOD_RATIO_IF_LINEAR = 7, 25
MIN_LIKELIHOOD_RATIO_WITHOUT_OUTLIER = 2
# Relative noise belongs to a quantity of one sign. Predictions may cross 0 by this fraction of the largest.
MAX_OPPOSITE_SIGN = 0.05
MIN_DEGREES_OF_FREEDOM = 6
REWEIGHTING_COUNT = 2
# Of the Student t errors in the likelihood, so that an outlier is not mistaken for growing noise.
TAIL_DEGREES_OF_FREEDOM = 4
# Each candidate law refits the parameters at a cubic cost, so a larger model is first tested without refitting.
MAX_REFITTED_PARAMETERS = 200
MAX_LEVERAGE = 0.99  # a row above this, such as the only one in its category, says nothing about the noise


class PowerLaw(NamedTuple):
    """Noise whose standard deviation is scale × hypot(mean / reference, floor)^power."""

    power: float
    floor: float
    reference: float
    # The weighted minus the unweighted estimate, on the whitened axes. It locates small means more precisely.
    correction: Array
    scale: float = 1.0
    log_likelihood: float = 0.0  # restricted (REML), up to a constant

    def compute_deviation(self, prediction: Array, jacobian: Array) -> Array:
        """Return this power law's standard deviation of y at rows with this `prediction`.

        `jacobian`, (rank, rows), is the prediction's derivative in the coordinates of `self.correction`.
        """
        mean = prediction + self.correction @ jacobian
        return self.scale * np.hypot(mean / self.reference, self.floor) ** self.power


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The average of several power laws, weighted by likelihood. Few rows cannot single one out."""

    laws: list[PowerLaw]

    def compute_deviation(self, prediction: Array, jacobian: Array) -> Array:
        """Return the standard deviation of y at rows with this `prediction`, averaged over the power laws.

        `jacobian`, (rank, rows), is the prediction's derivative in the coordinates of each law's correction.
        """
        log_likelihoods = np.array([law.log_likelihood for law in self.laws])
        variances = [law.compute_deviation(prediction, jacobian) ** 2 for law in self.laws]
        return np.sqrt(np.average(variances, axis=0, weights=np.exp(log_likelihoods - log_likelihoods.max())))


def select_noise_model(
    prediction: Array, residuals: Array, jacobian: Array, table_row_count: int, is_linear: bool
) -> NoiseModel | None:
    """Return a model of growing noise, or None unless it is clearly more likely than constant noise.

    `residuals` is y minus `prediction`. `jacobian` has a row for each independent combination of the parameters,
    and those rows are orthonormal on average over the `table_row_count` fitted rows, of which these may be a sample.
    A model that `is_linear` in its parameters has exact textbook intervals, so it needs stronger evidence. The result
    averages several power laws by their likelihood.
    """
    row_count, reference = len(residuals), float(np.abs(prediction).max())
    if row_count - len(jacobian) < MIN_DEGREES_OF_FREEDOM or not reference:
        return None
    if min(prediction.max(), -prediction.min()) > MAX_OPPOSITE_SIGN * reference:
        return None
    if np.cov(np.abs(prediction) / reference, np.abs(residuals))[0, 1] <= 0:
        return None

    if len(jacobian) > MAX_REFITTED_PARAMETERS:  # studentized residuals allow for the parameters instead
        leverages = (jacobian**2).sum(axis=0) / table_row_count
        rows = leverages < MAX_LEVERAGE
        studentized = residuals[rows] / np.sqrt(1 - leverages[rows])
        if not rows.any() or not select_noise_model(
            prediction[rows], studentized, jacobian[:0, rows], table_row_count, is_linear
        ):
            return None
        return NoiseModel(_fit_power_laws(prediction, residuals, jacobian)[0])

    laws, gain = _fit_power_laws(prediction, residuals, jacobian)
    if not gain > np.log(MIN_LIKELIHOOD_RATIO_IF_LINEAR if is_linear else MIN_LIKELIHOOD_RATIO):
        return None
    is_kept = np.arange(row_count) != np.abs(residuals).argmax()  # one outlier is no evidence
    _, gain = _fit_power_laws(prediction[is_kept], residuals[is_kept], jacobian[:, is_kept])
    return NoiseModel(laws) if gain > np.log(MIN_LIKELIHOOD_RATIO_WITHOUT_OUTLIER) else None


def _fit_power_laws(prediction: Array, residuals: Array, jacobian: Array) -> tuple[list[PowerLaw], float]:
    """Fit models in which the noise grows as a power of `prediction`, one for each candidate exponent and floor.

    Return them, and the best one's gain in log-likelihood over constant noise.
    """
    row_count, reference = len(residuals), float(np.abs(prediction).max())

    def fit_power_law(power: float, floor: float) -> PowerLaw:
        """Fit the noise model with this `power` and `floor` to the residuals, by reweighted least squares."""
        law, dof = PowerLaw(power, floor, reference, np.zeros(len(jacobian))), row_count - len(jacobian)
        for _ in range(REWEIGHTING_COUNT):
            deviation = law.compute_deviation(prediction, jacobian)
            weighted = jacobian / deviation
            gram = weighted @ weighted.T + 1e-9 * np.eye(len(jacobian))  # a sample can lack a rare category
            law = law._replace(correction=np.linalg.solve(gram, weighted @ (residuals / deviation)))
        weighted_residuals = (residuals - law.correction @ jacobian) / deviation
        log_determinant = 2 * np.log(deviation).sum() + np.linalg.slogdet(gram)[1]
        return law._replace(
            scale=float(np.linalg.norm(weighted_residuals) / np.sqrt(dof)),
            log_likelihood=float(_compute_t_log_likelihood(weighted_residuals, dof) - log_determinant / 2),
        )

    laws = [fit_power_law(power, floor) for power in NOISE_POWERS for floor in NOISE_FLOORS]
    return laws, max(law.log_likelihood for law in laws) - fit_power_law(0.0, 1.0).log_likelihood


def _compute_t_log_likelihood(residuals: Array, dof: int) -> float:
    """Return the log-likelihood of Student t errors, up to a constant, at the scale that EM iterations estimate."""
    squares = residuals**2
    variance = squares.sum() / dof
    for _ in range(8):
        variance = (
            (TAIL_DEGREES_OF_FREEDOM + 1) * squares / (TAIL_DEGREES_OF_FREEDOM + squares / variance)
        ).sum() / dof
    return (
        -(
            dof * np.log(variance)
            + (TAIL_DEGREES_OF_FREEDOM + 1) * np.log1p(squares / (TAIL_DEGREES_OF_FREEDOM * variance)).sum()
        )
        / 2
    )
