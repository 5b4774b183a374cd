"""Newton's method follows the textbook, and advice about the rate is true."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from gd_app.cli import main
from gd_app.formatting import descriptions
from gd_app.formatting.rate_advice import find_rate_advice, is_rate_too_large
from gd_core import fit, minimize, studies
from tests.support.data import load_bundled

WAVE = "x*cos(0.15*pi*x)"
RAVINE = "0.1*x1^2+2*x2^2"


def iterate_newton_on_wave(x, rate, step_count):
    c, path = 0.15 * np.pi, [x]
    for _ in range(step_count):
        x -= (
            rate
            * (np.cos(c * x) - c * x * np.sin(c * x))
            / (-2 * c * np.sin(c * x) - c**2 * x * np.cos(c * x))
        )
        path.append(x)
    return path


@pytest.mark.parametrize(("start", "rate"), [(10, 1), (10, 0.5), (2, 1), (-4, 0.3)])
def test_newton_matches_the_textbook_loop(start, rate):
    result = minimize(WAVE, optimizer="newton", start=start, rate=rate, steps=10)
    assert result.best.path[:, 0] == approx(iterate_newton_on_wave(start, rate, 10), rel=1e-9)


def test_newton_reports_the_maximum_that_it_reaches(capsys):
    main(["minimize", WAVE, "--optimizer=newton", "--start=10", "--rate=1", "--steps=10"])
    output = capsys.readouterr().out
    assert "26.834" in output and "Stalled" in output and "maximum" in output


@pytest.mark.parametrize(
    ("formula", "start", "expected"),
    [
        ("x^2 - y^2 + x*y", (1, 2), [0, 0]),
        ("1e-12*(x - 1)^2 + 1e12*(y - 2)^2", (4, 4), [1, 2]),
        ("x^4", 3e-6, [2e-6]),
    ],
)
def test_newton_step_is_exact_for_any_sign_and_scale_of_curvature(formula, start, expected):
    result = minimize(formula, optimizer="newton", start=start, rate=1, steps=1)
    assert result.weights == approx(expected, abs=1e-12)


def test_newton_approaching_a_maximum_does_not_blame_the_rate():
    result = minimize("cos(x)", optimizer="newton", start=0.6, rate=1, steps=2)
    assert result.status == "unfinished" and "maximum" in result.best.termination.message
    assert not is_rate_too_large(result)


@pytest.mark.parametrize("options", [{}, {"rate": 1, "schedule": "line-search"}])
def test_newton_with_a_line_search_reaches_a_minimum(options):
    assert minimize("cos(x)", optimizer="newton", start=0.6, **options).loss == approx(-1)


def test_decaying_oscillation_needs_more_steps(capsys):
    main(
        [
            "minimize",
            RAVINE,
            "--start=-5,-2",
            "--optimizer=momentum",
            "--beta=0.5",
            "--rate=0.6",
            "--steps=20",
        ]
    )
    output = capsys.readouterr().out
    assert "needs more steps" in output and "too large" not in output
    assert minimize(RAVINE, start=(-5, -2), optimizer="momentum", beta=0.5, rate=0.6).steps_needed == 45


@pytest.mark.slow
@pytest.mark.parametrize("steps", [3, 8, 20, 60])
@pytest.mark.parametrize(
    ("optimizer", "beta", "stable_rate"),
    [("gd", None, 0.5), ("momentum", 0.5, 0.75), ("momentum", 0.99, 0.995), ("nesterov", 0.9, 0.95 / 2.8)],
)
def test_stable_rate_is_never_too_large(optimizer, beta, stable_rate, steps):
    for fraction in (0.5, 0.9):
        options = {"optimizer": optimizer, "beta": beta, "rate": fraction * stable_rate, "steps": steps}
        assert not is_rate_too_large(minimize(RAVINE, start=(-5, -2), **options))


@pytest.mark.parametrize(("rate", "steps"), [(1, 20), (1, 40), (3, 10)])
def test_rate_at_which_adam_converges_is_not_too_large(rate, steps):
    options = {"start": (-5, -2), "optimizer": "adam", "rate": rate}
    assert minimize(RAVINE, **options).status == "converged"
    assert not is_rate_too_large(minimize(RAVINE, steps=steps, **options))


def test_decaying_oscillation_of_a_fit_needs_more_steps():
    result = fit(*load_bundled("food_trucks"), optimizer="momentum", rate=0.04, steps=40, start=(0, 0))
    assert (
        np.diff(result.best.losses[-20:]) > 0
    ).any() and "needs more steps" in descriptions.describe_termination(result)[1]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (RAVINE, {"start": (-5, -2), "rate": 0.5}),
        (RAVINE, {"start": (-5, -0.01), "rate": 0.5}),
        (RAVINE, {"start": (-5, -2), "rate": 3, "optimizer": "rmsprop"}),
        ("sqrt(1 + x^2)", {"start": 3, "rate": 5}),
    ],
)
def test_suggested_rate_does_better_on_a_persistent_oscillation(formula, options):
    result = minimize(formula, steps=100, **options)
    assert is_rate_too_large(result)
    change = find_rate_advice(result).changes
    assert (
        change["rate"]
        and studies.from_same_start(result, replace(result.options, **change)).loss < result.loss
    )
