"""Tests that `fit` finds the global minimum without initial values."""

from itertools import permutations

import numpy as np
import pytest
import scipy
from pytest import approx

from gd_core import fit
from gd_core.formula.model import bind_formula
from gd_core.formula.parsing import parse_formula
from tests.support import nist
from tests.support.data import load_bundled

NIST_PROBLEM_NAMES = [
    *["Bennett5", "BoxBOD", "Chwirut2", "DanWood", "ENSO", "Eckerle4", "Gauss1", "Gauss2", "Hahn1"],
    *["Lanczos1", "Lanczos3", "MGH09", "MGH10", "Misra1a", "Misra1c", "Nelson", "Rat42", "Roszman1"],
]
# Terms that can be permuted without changing the model, each given by its parameters' indices.
INTERCHANGEABLE_TERMS = {"ENSO": ["456", "789"], "Gauss": ["345", "678"], "Lanczos": ["12", "34", "56"]}


def load_nist_problem(reference, name):
    return nist.read_problem(reference / "nist" / "nonlinear" / f"{name}.dat")


def is_certified_solution(result, name, problem):
    """Return whether `result` matches the certified parameters to 6 digits and standard errors to 4.

    Any permutation of interchangeable terms is accepted.
    """
    terms = INTERCHANGEABLE_TERMS.get(name.rstrip("123"), [])
    for order in permutations(terms):
        swap = str.maketrans("".join(terms), "".join(order))
        parameters = {key.translate(swap): value for key, value in result.parameters.items()}
        if result.status == "converged" and parameters == approx(problem.parameters, rel=1e-6, abs=0):
            errors = {key.translate(swap): value for key, value in result.standard_errors.items()}
            # Lanczos1's residuals are 1e-13 of y, so float64 holds only three of their digits.
            return errors == approx(problem.standard_errors, rel=1e-2 if name == "Lanczos1" else 1e-4, abs=0)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("name", NIST_PROBLEM_NAMES)
def test_nist_problem_is_solved_with_default_seed(reference, name):
    problem = load_nist_problem(reference, name)
    assert is_certified_solution(fit(problem.x, problem.y, formula=problem.formula), name, problem)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
def test_at_most_one_nist_problem_fails_per_seed(reference, seed):
    problems = {name: load_nist_problem(reference, name) for name in NIST_PROBLEM_NAMES}
    failed = [
        name
        for name, p in problems.items()
        if not is_certified_solution(fit(p.x, p.y, formula=p.formula, seed=seed), name, p)
    ]
    assert len(failed) <= 1, failed


@pytest.mark.slow
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e6, 1e-7), (1e-5, 3e8)])
@pytest.mark.parametrize("name", NIST_PROBLEM_NAMES)
def test_nist_problem_is_solved_after_rescaling(reference, name, x_unit, y_unit):
    problem = load_nist_problem(reference, name)
    # The constants 12 and π in the ENSO and Roszman1 formulas fix one of their units.
    x_unit, y_unit = (
        (1 if name == "ENSO" else x_unit),
        (1 if name == "Roszman1" else y_unit),
    )
    result = fit(problem.x * x_unit, problem.y * y_unit, formula=problem.formula)
    rss = 2 * result.loss * len(problem.y) / (1 if name == "Nelson" else y_unit**2)
    assert result.status == "converged" and rss == approx(
        problem.residual_sum_of_squares, rel=1e-8, abs=1e-24
    )


def make_grid(low, high, row_count):
    return np.linspace(low, high, row_count)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "true", "x", "noise"),
    [
        ("L/(1 + exp(-k*(x - m)))", (3e8, 0.03, 1920), make_grid(1790, 2020, 24), 3e6),
        ("a*(x - c)^p", (2, 1940, 1.7), make_grid(1950, 2020, 71), 20),
        ("low + rise/(1 + (K/x)^n)", (3, 95, 2e-7, 1.3), np.append(0, np.geomspace(1e-10, 1e-4, 19)), 2),
        ("A*exp(-x/t)*cos(2*pi*f*x + p)", (3, 0.02, 440, 1), make_grid(0, 0.1, 400), 0.1),
        ("A*sin(w*(x - s))", (3, 77, 0.01), make_grid(0, 10, 500), 1),
        ("10^(A - B/(C + x))", (8.07, 1730, 233), make_grid(1, 100, 20), 0.5),
        ("A*g^2/((x - m)^2 + g^2)", (5e-9, 2e3, 1.00003e9), make_grid(1e9, 1.0001e9, 200), 1e-10),
        ("a*sqrt(c - x)", (3, 771), make_grid(300, 770, 40), 0.5),
    ],
)
def test_formula_fit_matches_scipy_started_at_true_values(formula, true, x, noise):
    model, true = bind_formula(parse_formula(formula), 1, ()), np.array(true, dtype=float)
    y = model.predict(x[:, None], true[:, None])[:, 0] + np.random.default_rng(0).normal(0, noise, len(x))
    peer = scipy.optimize.least_squares(
        lambda ratio: (model.predict(x[:, None], (ratio * true)[:, None])[:, 0] - y) / noise,
        np.ones(len(true)),
        method="lm",
    )
    assert fit(x, y, formula=formula).weights == approx(peer.x * true, rel=1e-3)


@pytest.mark.parametrize("days", [3650, 60_000])
def test_weekly_period_is_found_in_long_series(days):
    t = np.arange(float(days))
    result = fit(t, 10 + 3 * np.sin(2 * np.pi * t / 7), model="wave")
    assert (result.period, result.parameters["level"], result.parameters["height"]) == approx((7, 10, 3))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_wave_is_found_in_2d_gapped_and_noisy_data(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (300, 2))
    assert fit(x, np.sin(x @ [1, 3]), model="wave", seed=seed).weights == approx([1, 3])

    hours = np.append(np.arange(48.0), (500, 2003, 8760)[seed] + np.arange(48.0))
    assert fit(hours, 5 + np.sin(2 * np.pi * hours / 24 + 1), model="wave", seed=seed).period == approx(
        24, rel=1e-8
    )

    x = np.arange(1000.0)
    noisy = fit(x, np.sin(x / 8) + rng.normal(0, 2, 1000), model="wave", seed=seed)
    assert noisy.weights == approx([1 / 8], rel=0.01) and noisy.parameters["height"] == approx(1, abs=0.3)


def test_neuron_recovers_steepness_from_noisy_data():
    x = np.linspace(-5, 11, 400)
    result = fit(x, np.tanh(2 * (x - 3)) + np.random.default_rng(0).normal(0, 0.15, 400), model="neuron")
    assert result.status == "converged" and (*result.weights, result.intercept) == approx((2, -6), rel=0.1)


@pytest.mark.parametrize("far", [1e5, 1e8])
def test_cauchy_ignores_an_outlier_in_x(far):
    x = np.arange(1.0, 201)
    y = 3 * x + np.random.default_rng(0).normal(0, 5, 200)
    x[9] = far
    result = fit(x, y, loss="cauchy")
    assert result.status == "converged" and result.weights == approx([3], abs=0.02)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "absolute"])
def test_robust_loss_recovers_peak_despite_outliers(loss):
    x = np.linspace(0, 20, 80)
    y = 5 * np.exp(-(((x - 12) / 2) ** 2)) + np.random.default_rng(0).normal(0, 0.05, 80)
    y[[5, 20, 70]] = 40, 25, -30
    result = fit(x, y, formula="a*exp(-((x - m)/s)^2)", loss=loss)
    assert result.status == "converged" and result.weights == approx([5, 12, 2], rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("slow", "fast"), [(0.5, 2), (1.1, 1.25)])
@pytest.mark.parametrize("seed", range(2))
def test_sum_of_two_sinusoids_is_recovered(slow, fast, seed):
    x = np.linspace(0, 100, 400)
    result = fit(
        x, 3 * np.sin(slow * x) + np.sin(fast * x + 1), formula="a*sin(w*x) + b*sin(v*x + p)", seed=seed
    )
    assert result.weights == approx([3, slow, 1, fast, 1])


def test_overlapping_peaks_are_not_left_as_two_terms_that_cancel():
    # At a local minimum, two coincident terms with amplitudes of about ±1e5 imitate the first two peaks.
    x = np.linspace(1, 250, 125)
    true = np.array([[100, 107, 24], [72, 153, 20], [40, 215, 10]])
    y = sum(height * np.exp(-(((x - centre) / width) ** 2)) for height, centre, width in true)
    formula = " + ".join(f"a{i}*exp(-((x - m{i})/s{i})^2)" for i in range(3))
    for seed in range(3):
        assert fit(x, y, formula=formula, seed=seed).weights == approx(true.ravel())


def test_large_residual_local_minimum_converges():
    x, y = load_bundled("sunspots")
    result = fit(x, y, formula="46 + 40*sin(w*(x - 1910) + b)", start=(0.76, 0))

    def compute_gradient(theta):
        angle = theta[0] * (x - 1910) + theta[1]
        return [np.mean((46 + 40 * np.sin(angle) - y) * np.cos(angle) * factor) for factor in (x - 1910, 1)]

    assert result.status == "converged"
    assert result.weights == approx(scipy.optimize.fsolve(compute_gradient, [0.747, -1.0]), rel=1e-6)
