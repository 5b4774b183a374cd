"""A fitted sinusoid has the frequency that the rows support, and never an alias."""

import json

import numpy as np
import pytest
import scipy
from pytest import approx

from gd_app.cli import main
from gd_core import fit
from tests.support.data import ROOT, load_xy
from tests.support.diagnostics import list_codes

CASES = ROOT / "tests" / "files" / "cases"
SINE = "a*sin(w*x+p)+c"


def generate_sine(angle, fraction):
    return 2 * np.sin(angle) + 1


# The keywords of `fit`, and the true curve as a function of the angle and of the fraction of x's range.
MODELS = {
    "angular frequency": ({"formula": SINE}, generate_sine),
    "frequency": ({"formula": "a*cos(2*pi*f*x+p)+c"}, generate_sine),
    "period": ({"formula": "a*sin(2*pi*(x-s)/T)+c"}, generate_sine),
    "sine and cosine": ({"formula": "a*sin(w*x)+b*cos(w*x)+c"}, generate_sine),
    "squared cosine": ({"formula": "a*cos(w*x+p)^2+c"}, generate_sine),
    "wave model": ({"model": "wave"}, generate_sine),
    "huber": ({"formula": SINE, "loss": "huber"}, generate_sine),
    "damped": (
        {"formula": "a*exp(-k*x)*cos(w*x+p)"},
        lambda angle, fraction: 3 * np.exp(-fraction) * np.sin(angle),
    ),
    "sum": (
        {"formula": "a*sin(w*x+p)+b*sin(v*x+q)"},
        lambda angle, fraction: 2 * np.sin(angle) + 1.5 * np.sin(0.37 * angle),
    ),
}


@pytest.mark.parametrize("seed", range(4))
def test_the_command_predicts_between_the_rows_on_every_seed(seed, capsys):
    arguments = [
        "fit",
        str(CASES / "wave.csv"),
        "--formula",
        SINE,
        "--predict",
        "2.5",
        "--seed",
        str(seed),
        "--json",
    ]
    assert main(arguments) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["parameters"]["w"] == approx(0.49139, abs=5e-6)
    assert report["predictions"][0]["y"] == approx(2.785, abs=5e-4)


@pytest.mark.slow
@pytest.mark.parametrize("spacing", ["even", "rounded", "jittered"])
@pytest.mark.parametrize("name", MODELS)
def test_a_sinusoid_predicts_the_midpoints_between_its_rows(name, spacing):
    options, generate = MODELS[name]
    random = np.random.default_rng(list(f"{name} {spacing}".encode()))
    row_count, gap = random.choice([20, 30, 60]), 10 ** random.uniform(-1, 1)
    position = np.arange(row_count) + random.choice([0, 0.5, 3.3])
    if spacing == "rounded":
        position = np.round(1.0137 * position, 2)
    elif spacing == "jittered":
        position += random.normal(0, 0.02, row_count)
    frequency, phase = random.uniform(3 * np.pi / row_count, 0.85 * np.pi), random.uniform(-3, 3)
    y = generate(frequency * position + phase, position / row_count) + random.normal(0, 0.2, row_count)
    midpoints = (position[1:] + position[:-1]) / 2

    result = fit(gap * position, y, seed=int(random.integers(100)), **options)

    errors = result.predict(gap * midpoints) - generate(frequency * midpoints + phase, midpoints / row_count)
    assert result.status == "converged" and np.sqrt(np.mean(errors**2)) < 0.2


def test_a_run_that_reaches_an_alias_by_chance_is_not_the_answer():
    x, codes = np.round(1.0137 * np.arange(12), 2), []
    for seed in range(6):
        y = 2 * np.sin(2.5 * x + 1) + np.random.default_rng(seed).normal(0, 0.2, 12)
        result = fit(x, y, model="wave", starts=32, seed=seed)
        assert result.weights == approx([2.5], abs=0.05)
        if min(run.loss for run in result.runs) < 0.999 * result.loss:
            codes.append(list_codes(result))
    assert codes and all("lower-frequency" in fit_codes for fit_codes in codes)


def test_a_grid_of_two_inputs_gives_the_lowest_frequency_of_each():
    x = np.array(np.meshgrid(np.arange(8.0), np.arange(8.0))).reshape(2, -1).T
    y = np.sin(x @ [2.1, 0.8]) + np.random.default_rng(0).normal(0, 0.1, 64)
    result = fit(x, y, formula="a*sin(u*x1+v*x2+p)")
    assert result.weights[:3] == approx([1, 2.1, 0.8], abs=0.05)


def test_a_weekly_cycle_is_found_on_40_of_1000_days():
    result = fit(*load_xy(CASES / "weekly.csv", skiprows=1), formula="a*sin(2*pi*x/P+p)+c")
    assert result.parameters["P"] == approx(7.00044, abs=5e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_period_shorter_than_the_gaps_between_nights_is_found(seed):
    random = np.random.default_rng(seed)
    x = np.sort(random.choice(700, 200, replace=False)) + random.uniform(-0.12, 0.12, 200)

    def evaluate_model(x, a, period, p, c):
        return a * np.sin(2 * np.pi * x / period + p) + c

    y = evaluate_model(x, 0.4, 0.567, 1, 15) + random.normal(0, 0.1, 200)
    expected = scipy.optimize.curve_fit(evaluate_model, x, y, [0.4, 0.567, 1, 15])[0]
    assert fit(x, y, formula="a*sin(2*pi*x/P+p)+c", seed=seed).weights == approx(expected, rel=1e-5)


@pytest.mark.parametrize("origin", [2_460_000.0, 1.7e9])
@pytest.mark.parametrize("formula", ["a*sin(w*(x-s))+c", "a*cos(2*pi*(x-s)/T)+c"])
def test_a_phase_written_as_a_location_works_far_from_zero(formula, origin):
    position = np.arange(50.0)
    y = 3 * np.sin(0.9 * position) + 10 + np.random.default_rng(0).normal(0, 0.1, 50)
    result = fit(origin + 60 * position, y, formula=formula)
    assert result.predict(origin + 60 * (position + 0.5)) == approx(
        3 * np.sin(0.9 * (position + 0.5)) + 10, abs=0.15
    )


def test_a_frequency_under_a_square_root_is_not_an_alias():
    x = np.arange(40) / 2
    y = 2 * np.sin(2 * x + 1) + np.random.default_rng(0).normal(0, 0.1, 40)
    assert fit(x, y, formula="a*sin(sqrt(k)*x+p)").weights == approx([2, 4, 1], abs=0.1)


def test_six_uneven_rows_do_not_get_a_frequency_that_fits_by_chance():
    x, y = [2.84, 3.2, 8.2, 1.19, 6.12, 7.37], [-0.87, -1.19, 1.79, 1.64, 0.64, 1.89]
    expected = scipy.optimize.curve_fit(
        lambda x, a, w, p, c: a * np.sin(w * x + p) + c, x, y, [2, 0.9, 1, 0]
    )[0]
    assert fit(x, y, formula=SINE).weights == approx(expected, rel=1e-4)
