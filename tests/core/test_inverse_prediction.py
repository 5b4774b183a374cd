"""Tests of `Fit.predict_inverse`."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from gd_core import InputError, InversePrediction, fit, fit_groups

X = np.linspace(0, 10, 24)
NOISE = np.random.default_rng(0).normal(size=len(X))


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("sigma", [None, 0, 0.5])
def test_line_has_the_limits_of_fiellers_theorem(offset, sigma):
    y = 3 - 2 * X + NOISE
    slope, intercept = np.polyfit(X, y, 1)
    variance = np.sum((slope * X + intercept - y) ** 2) / 22
    constant = (variance if sigma is None else sigma**2) + variance / len(X)
    curvature, distance = variance / (len(X) * X.var()), (-12 - y.mean()) / slope
    t_squared = stats.t.ppf(0.975, 22) ** 2
    limits = np.roots(slope**2 * np.poly([distance] * 2) - t_squared * np.array([curvature, 0, constant]))

    inverse = fit(X + offset, y).predict_inverse(-12, sigma)
    positions = np.array([inverse.value, inverse.low, inverse.high]) - offset - X.mean()
    assert positions == approx([distance, *sorted(limits)], abs=1e-5)
    assert inverse.standard_error == approx(
        np.sqrt(constant + curvature * distance**2) / abs(slope), rel=1e-4
    )


def test_every_solution_in_the_range_is_reported():
    result = fit(X, 3 * np.exp(-((X - 4) ** 2) / 2) + 0.05 * NOISE, formula="a*exp(-(x - m)^2/(2*s^2))")
    a, m, s = result.weights
    for fraction in (0.5, 1 - 1e-9):
        inverse, half_width = result.predict_inverse(fraction * a), s * np.sqrt(-2 * np.log(fraction))
        assert [solution.value for solution in inverse.solutions] == approx([m - half_width, m + half_width])
        assert inverse.value is inverse.low is None
    assert result.predict_inverse(1.01 * a).solutions == ()


def test_wave_has_two_solutions_per_cycle():
    x = np.linspace(0, 1400 * np.pi, 3000)
    assert len(fit(x, np.sin(x), formula="a*sin(x)").predict_inverse(0.9).solutions) == 1400


def test_pole_is_not_a_solution():
    result = fit(X, 2 / (X - 5) + 0.01 * NOISE, formula="a/(x - 5)")
    assert result.predict_inverse(1).value == approx(5 + result.parameters["a"])


def test_solution_at_either_end_of_the_range_is_found():
    result = fit(X, 0.1 + 0.3 * X + 0.1 * NOISE)
    assert [result.predict_inverse(y).value for y in result.predict([0, 10])] == approx([0, 10], abs=1e-9)
    assert result.predict_inverse(result.predict([10.01])[0]).solutions == ()


def test_limit_is_open_near_an_asymptote():
    result = fit(X, 5 * X / (1 + X) + 0.3 * NOISE, formula="V*x/(K + x)")
    inverse = result.predict_inverse(result.predict([9.9])[0])
    assert inverse.high == np.inf and result.interval([inverse.low])[1][0] == approx(inverse.y)


def test_logarithmic_fit_is_inverted_over_many_decades():
    x = np.geomspace(1e-9, 1e-2, len(X))
    result = fit(x, np.sqrt(x) * np.exp(0.1 * NOISE), formula="log(y) = a + b*log(x)")
    inverse, (a, b) = result.predict_inverse(1e-4), result.weights
    assert inverse.value == approx(np.exp((np.log(1e-4) - a) / b), rel=1e-9, abs=0)
    assert result.interval([inverse.high])[0][0] == approx(1e-4)
    assert inverse.standard_error == approx((inverse.high - inverse.low) / 4.15, rel=0.1)
    assert result.predict_inverse(-1).solutions == ()


def test_classifier_is_inverted_at_a_probability():
    result = fit(X, X + 3 * NOISE > 5, model="logistic")
    assert result.predict_inverse(0.5).solutions[0] == approx(result.derive("-b/w"), rel=1e-5)


def test_invalid_arguments_raise_input_error():
    line = fit(X, X + NOISE)
    for result, arguments, message in [
        (line, (np.nan,), "y must be one finite number"),
        (line, ([1, 2],), "y must be one finite number"),
        (line, (1, -1), "sigma must be at least 0"),
        (fit(np.column_stack([X, NOISE]), X**2), (1,), "one numeric input"),
        (fit(X, X + NOISE, rate=10), (1,), "diverged"),
    ]:
        with pytest.raises(InputError, match=message):
            result.predict_inverse(*arguments)


def test_unconverged_fit_determines_no_x():
    result = fit(X, 2 * X + NOISE, rate=0.01, steps=3, start=(0, 0))
    y = result.predict([5])[0]
    assert result.predict_inverse(y) == InversePrediction(y, (), "not-converged")


@pytest.mark.parametrize("y", [0 * X, 0 * X + 2, (X - 5) ** 2])
def test_flat_curve_determines_no_x(y):
    result = fit(X, y)
    assert result.predict_inverse(result.predict([5])[0]).undetermined_reason == "flat-curve"


@pytest.mark.parametrize("formula", ["a*x + b", "a/(1 + exp(-k*(x - m))) + c"])
def test_constant_group_determines_no_x(formula):
    y = np.append(4 / (1 + np.exp(5 - X)) + 0.05 * NOISE, np.full(len(X), 2.0))
    result = fit_groups(np.tile(X, 2), y, np.repeat(["curve", "constant"], len(X)), formula=formula)
    inverses = result.predict_inverse(2)
    assert inverses["curve"].value == approx(5, abs=0.1)
    assert inverses["constant"].solutions == () and inverses["constant"].undetermined_reason
