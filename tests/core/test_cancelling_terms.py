"""Tests of polynomials in calendar years whose terms cancel, because a constraint undoes the centring of x."""

from fractions import Fraction

import numpy as np
import pytest
import scipy
from pytest import approx

from gd_core import fit

YEARS = np.arange(1990.0, 2025)


def make_target():
    t = (YEARS - YEARS.mean()) / YEARS.std()
    return 50 + 3 * t + t**2 - 0.5 * t**3 + np.random.default_rng(0).standard_t(3, len(t))


def project_exactly(y, degree, fixed_by_power):
    """Return an orthonormal basis of the free powers, and the residual of `y` on them, by rational arithmetic."""
    years, basis = np.array([Fraction(year) for year in YEARS]), []

    def compute_residual(vector):
        return vector - sum((vector @ axis) / (axis @ axis) * axis for axis in basis)

    for power in sorted(set(range(degree + 1)) - set(fixed_by_power)):
        basis.append(compute_residual(years**power))
    fixed_terms = sum(Fraction(value) * years**power for power, value in fixed_by_power.items())
    target = compute_residual(np.array([Fraction(value) for value in y]) - fixed_terms)
    design = np.array(basis, dtype=float).T
    return design / np.linalg.norm(design, axis=0), target.astype(float)


@pytest.mark.parametrize("powers", [(0,), (2,), (1, 3), (3, 4)])
@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_quartic_with_fixed_coefficients_matches_scipy(powers, loss):
    y = make_target()
    *coefficients, intercept = fit(YEARS, y, degree=4).parameters.items()
    by_power = [(name, float(f"{value:.3g}")) for name, value in (intercept, *coefficients)]
    fixed = dict(by_power[power] for power in powers)
    result = fit(YEARS, y, degree=4, loss=loss, loss_scale=0.1 if loss == "huber" else None, fixed=fixed)

    design, target = project_exactly(y, 4, {power: by_power[power][1] for power in powers})
    zeros = np.zeros(design.shape[1])
    if loss == "absolute":
        expected = -scipy.optimize.linprog(-target, A_eq=design.T, b_eq=zeros, bounds=(-1, 1)).fun
    else:
        expected = scipy.optimize.minimize(
            lambda p: scipy.special.huber(0.1, design @ p - target).sum(), zeros
        ).fun
    assert result.status == "converged"
    assert result.loss == approx(expected / len(y), rel=1e-6)


def test_run_near_the_minimum_of_cancelling_terms_is_not_converged():
    y = make_target()
    fixed = {"b": float(f"{fit(YEARS, y, degree=4).intercept:.3g}")}
    parameters = fit(YEARS, y, degree=4, loss="absolute", fixed=fixed).parameters
    parameters["w for x"] += 0.01 / YEARS.mean()  # raises each prediction by about 0.01
    assert (
        fit(YEARS, y, degree=4, loss="absolute", fixed=fixed, start=parameters, steps=0).status
        == "unfinished"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"standardize": False},
        {"standardize": False, "bounds": {"b": (0, None)}},
        {"fixed": {"w for x^2": 0}},
    ],
)
def test_rank_lost_to_rounding_is_reported_and_not_converged(options):
    result = fit(YEARS, make_target(), degree=8, **options)
    assert result.status != "converged"
    assert "rank-loss" in [diagnostic.code for diagnostic in result.diagnostics]


@pytest.mark.parametrize("options", [{"standardize": False}, {"fixed": {"b": 0}}])
def test_exactly_redundant_powers_converge(options):
    result = fit([1, 2, 3, 1, 2, 3], [1, 4, 2, 3, 6, 4], degree=4, **options)
    assert result.status == "converged"
    assert result.predict([1, 2, 3]) == approx([2, 5, 3])


@pytest.mark.parametrize("options", [{"standardize": False}, {"fixed": {"b": 1}}])
def test_uncentred_absolute_error_fit_with_merged_rows_reaches_the_minimum(options):
    rng = np.random.default_rng(0)
    x = rng.uniform(1990, 2025, 12_000)
    y = 1 + 0.5 * x + rng.standard_t(3, len(x))
    result = fit(x, y, loss="absolute", **options)

    def compute_loss(slope):
        residuals = y - slope * x
        return np.abs(residuals - (1 if "fixed" in options else np.median(residuals))).mean()

    expected = scipy.optimize.minimize_scalar(compute_loss, (0, 1), tol=1e-12).fun
    assert result.status == "converged"
    assert result.loss == approx(expected, rel=1e-8)
