"""Tests for patterns in the residuals, which show that a model and its intervals do not suit the data."""

from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.diagnostics import Diagnostic

MIN_ROW_COUNT = 15
MIN_TREND_Z_SCORE = 4.0  # a trend of this many standard deviations is significant
MIN_EXPLAINED_VARIANCE = 0.1  # fraction of the residuals' variance that a smooth curve must explain
MIN_SPREAD_RATIO = 2.0  # between the residual magnitudes at the two ends of the range


class ResidualDiagnostics(NamedTuple):
    """Whether the residuals show nonlinearity or heteroscedasticity."""

    is_nonlinear: bool = False
    is_heteroscedastic: bool = False
    has_noise_model: bool = False  # prediction intervals allow for noise that grows with the prediction

    @property
    def diagnostic(self) -> Diagnostic | None:
        """The warning about the patterns, or None if there are none."""
        if self.has_noise_model and not self.is_nonlinear:
            return Diagnostic("growing-noise")
        patterns = {"is_nonlinear": self.is_nonlinear, "is_heteroscedastic": self.is_heteroscedastic}
        return Diagnostic("residual-pattern", patterns) if any(patterns.values()) else None

    @property
    def warning(self) -> str:
        """The message of `diagnostic`, or an empty string."""
        return self.diagnostic.message if self.diagnostic else ""


def diagnose_residuals(covariate: Array, residuals: Array, tolerance: float) -> ResidualDiagnostics:
    """Test `residuals` for nonlinearity and heteroscedasticity along `covariate`.

    Both tests use ranks, so that a few outliers trigger neither. Residuals whose median magnitude is within
    `tolerance` count as rounding error.
    """
    if len(residuals) < MIN_ROW_COUNT or np.median(np.abs(residuals)) <= tolerance or not np.ptp(covariate):
        return ResidualDiagnostics()
    basis = np.polynomial.legendre.legvander(_compute_ranks(covariate), 4)
    ranks = _compute_ranks(residuals)
    explained = np.var(basis @ np.linalg.lstsq(basis, ranks)[0]) / (ranks.var() or 1)
    dof = len(residuals) - 5
    critical_f = 6 + 125 / dof  # approximates the F statistic's critical value at p = 0.0001
    is_nonlinear = explained > MIN_EXPLAINED_VARIANCE and explained / 4 > critical_f * (1 - explained) / dof

    smooth = basis @ np.linalg.lstsq(basis, residuals)[0] if is_nonlinear else 0
    magnitudes = np.abs(residuals - smooth)[np.argsort(covariate, kind="stable")]
    third = len(residuals) // 3
    end_medians = sorted([np.median(magnitudes[:third]), np.median(magnitudes[-third:])])
    # Spearman's correlation.
    trend = np.mean(_compute_ranks(np.sort(covariate)) * _compute_ranks(magnitudes)) * 3
    return ResidualDiagnostics(
        bool(is_nonlinear),
        bool(
            end_medians[1] > MIN_SPREAD_RATIO * end_medians[0]
            and abs(trend) * np.sqrt(len(residuals)) > MIN_TREND_Z_SCORE
        ),
    )


def _compute_ranks(values: Array) -> Array:
    """Return the ranks of `values`, scaled to lie between -1 and 1. Ties get their mean rank."""
    ordered = np.sort(values)
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, side="right")
    return (below + up_to) / len(values) - 1
