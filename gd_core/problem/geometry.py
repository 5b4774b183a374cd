"""Distance in a problem's parameters, measured by how much the predictions change.

The Jacobian root is a small matrix R such that |R @ step| is the RMS change of the predictions over `step`.
The whitened axes are the directions, as rows of a matrix, that each change them by 1, independently of one
another. A gradient expressed on those axes has a norm that depends on no parameter's units.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.curvature import SecondOrderObjective
from gd_core.numerics import whitening
from gd_core.numerics.factorization import compute_spectral_norm
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.sampling import SAMPLE_SIZE
from gd_core.tolerances import PREDICTION_TOLERANCE, SENSITIVITY_TOLERANCE

if TYPE_CHECKING:
    from gd_core.problem.data_problem import Problem


@dataclass(frozen=True)
class Geometry:
    """The distances, sensitivities and curvatures of `problem`. Each `theta` has shape (parameters, runs)."""

    problem: Problem

    def compute_signatures(self, theta: Array) -> Array:
        """Return each run's predictions on a sample of the rows, (rows, runs), to compare the fitted curves."""
        sample = self.problem.sample_objective(200 + 4 * self.problem.parameter_count)
        return sample.model.predict(sample.x, theta)

    def match_signatures(self, signatures: Array, reference: Array) -> Mask:
        """Return which runs fitted the same curve as `reference`, to within `PREDICTION_TOLERANCE`.

        `signatures`, (rows, runs), and `reference`, (rows, 1), are predictions from `compute_signatures`.
        """
        return np.abs(signatures - reference).mean(axis=0) <= PREDICTION_TOLERANCE * self.problem.scales.error

    def compute_root(self, theta: Array) -> Array:
        """Return for each run a matrix R such that the norm of R @ step is the RMS change of the predictions.

        R is the QR factor of the Jacobian at `theta`, with rows for the penalty: (runs, rows, parameters). The Jacobian
        is that of a sample, unless the sample may lack the rows that some parameter affects.
        """
        problem = self.problem
        sample = problem.sample_objective(SAMPLE_SIZE + 20 * problem.parameter_count)
        root = self._compute_root_on(sample, theta)
        may_miss_rows = len(sample.y) < len(problem.y) and problem.search_minimum is not None
        if may_miss_rows and self.find_insensitive_runs(root, whitening.compute_whitening_matrix(root)).any():
            return self._compute_root_on(problem.full_objective, theta)
        return root

    def _compute_root_on(self, sample: SecondOrderObjective, theta: Array) -> Array:
        """Return each run's QR factor of the Jacobian on the rows of `sample`, with rows for the penalty.

        Outliers count less if the loss is not convex.
        """
        root = whitening.compute_jacobian_root(sample, theta, not infer_loss_traits(sample.loss).is_convex)
        return whitening.append_penalty_rows(root, sample.penalty, self.problem.scales.curvature)

    def compute_whitened_axes(self, theta: Array) -> Array:
        """Return the directions, as rows, that each change the predictions at `theta` by an RMS of 1.

        A convex problem has one such matrix, and any other has one for each run.
        """
        if self.problem.is_convex:
            return self.problem.full_objective.basis
        return whitening.compute_whitening_matrix(self.compute_root(theta))

    def find_insensitive_runs(self, root: Array, axes: Array) -> Mask:
        """Return for which runs a parameter, or a combination of them, no longer affects the predictions.

        `root` is the Jacobian's QR factor from `compute_root`, and `axes` is its `compute_whitening_matrix`.
        """
        problem = self.problem
        sensitivity = whitening.compute_column_norms(root) * np.ptp(problem.start_box, axis=1)
        if thresholds := problem.model.threshold_names:  # their derivative is 0 at a minimum too
            sensitivity[:, np.isin(problem.space.names, thresholds)[problem.space.is_kept]] = np.inf
        is_insensitive = (sensitivity < SENSITIVITY_TOLERANCE * problem.target_scale).any(axis=1)
        return is_insensitive | (whitening.compute_rank(axes) < problem.rank)

    def compute_curvature_range(self) -> tuple[float, float]:
        """Return the smallest and largest eigenvalue of the Gauss–Newton matrix near the minimum."""
        problem, objective = self.problem, self.problem.full_objective
        if problem.moments:
            design = problem.compress_objective().linearize()[0]
            root = whitening.append_penalty_rows(
                design / np.sqrt(len(design)), objective.penalty, problem.scales.curvature
            )
            axes = objective.basis
        else:
            low, high = problem.start_box[:, :1], problem.start_box[:, 1:]
            point = problem.search_minimum
            point = (
                np.random.default_rng(0).uniform(low, high) if point is None else np.clip(point, low, high)
            )
            root = self.compute_root(point)[0]
            axes = whitening.compute_whitening_matrix(root)
        with np.errstate(all="ignore"):
            extremes = (
                np.power([compute_spectral_norm(axes), compute_spectral_norm(root)], [-2, 2])
                * problem.scales.curvature
            )
        smallest, largest = np.clip(extremes, 1e-150, 1e150).tolist()
        return smallest, largest
