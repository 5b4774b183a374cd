"""Tests that a user-registered loss, model, optimizer and schedule work in fits, comparisons and exports."""

import ast
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from gd_app.datasets.bundled import SOURCES
from gd_app.exports import script
from gd_app.formatting.descriptions import name_standardized_quantity
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_link, from_query
from gd_core import LOSSES, MODELS, OPTIMIZERS, SCHEDULES, fit
from gd_core.descent import Optimizer, Schedule
from gd_core.losses import Loss
from gd_core.models import ActivationModel, Model
from gd_core.second_order import SaddleFreeNewton
from tests.support.data import load_bundled

TRUCKS = load_bundled("food_trucks")


class QuantileLoss(Loss):
    """Pinball loss for the 0.9 quantile."""

    label = "90th percentile"

    def value(self, prediction, y):
        error = prediction - y
        return np.maximum(0.1 * error, -0.9 * error)

    def slope(self, prediction, y):
        return np.where(prediction > y, 0.1, -0.9)


@dataclass(frozen=True)
class AveragedGradient(Optimizer):
    """Optimizer whose direction is a weighted mean of the current and previous gradients."""

    beta: float = 0.5
    label = "Averaged"
    state_names = ("previous",)

    def direction(self, context, state):
        return (1 - self.beta) * context.gradient + self.beta * state["previous"], {
            "previous": context.gradient
        }


class Exponential(Model):
    """The model exp(w·x + b) + floor, which declares nothing but its extra parameter."""

    label = "Exponential"
    extra_parameter_names = ("floor",)

    def predict(self, x, theta):
        return np.exp(x @ theta[:-1]) + theta[-1]

    def derivative(self, x, theta):
        growth = np.exp(x @ theta[:-1])
        jacobian = np.concatenate([growth.T[:, None] * x.T, np.ones((theta.shape[1], 1, len(x)))], axis=1)
        return growth + theta[-1], jacobian


@pytest.fixture(autouse=True)
def added(monkeypatch):
    """Register the custom loss, optimizer, model and schedule for the duration of a test."""
    arctangent = ActivationModel(
        "Arctangent", np.arctan, lambda z: 1 / (1 + z**2), lambda z: -2 * z / (1 + z**2) ** 2, (4, 4)
    )
    inverse_decay = Schedule(
        "Slowing", "", "", lambda config, context, direction, last: config.rate / (1 + context.step / 1000)
    )
    monkeypatch.setitem(LOSSES, "quantile", QuantileLoss())
    monkeypatch.setitem(OPTIMIZERS, "averaged", AveragedGradient())
    monkeypatch.setitem(MODELS, "arctangent", arctangent)
    monkeypatch.setitem(MODELS, "exponential", Exponential())
    monkeypatch.setitem(SCHEDULES, "slowing", inverse_decay)


def test_each_extension_fits_with_default_options():
    x, y = TRUCKS
    quantile, expected = (
        fit(x, y, loss="quantile"),
        sm.QuantReg(y, np.c_[x, np.ones(97)]).fit(0.9, p_tol=1e-10),
    )
    assert quantile.status == "converged" and [*quantile.weights, quantile.intercept] == approx(
        expected.params, rel=1e-4
    )
    for options in ({"optimizer": "averaged"}, {"schedule": "slowing"}):
        assert fit(x, y, **options).weights == approx([1.193033644190])
    assert fit(x, 2 + 3 * np.arctan(x / 2 - 6), model="arctangent").best.values == approx([0.5, -6, 2, 3])


@pytest.mark.parametrize("loss", ["half-mse", "huber"])
@pytest.mark.parametrize("origin", [0, 100])
def test_model_subclass_fits_with_no_start(origin, loss):
    x = np.linspace(0, 5, 20)
    result = fit(x + origin, np.exp(3 - 0.8 * x) + 40, model="exponential", loss=loss)
    assert result.status == "converged"
    assert result.parameters == approx({"w": -0.8, "b": 3 + 0.8 * origin, "floor": 40}, rel=1e-5)


def test_comparison_includes_every_registered_optimizer():
    settings, notices = from_link({"loss": ["quantile"], "pin": [f"optimizer:{name}" for name in OPTIMIZERS]})
    compared = SessionResults(settings, SOURCES["food-trucks"]).studies.pinned_fits
    expected = {name: type(optimizer) for name, optimizer in OPTIMIZERS.items()} | {
        "newton": SaddleFreeNewton
    }
    assert not notices and [type(result.config.optimizer) for result in compared] == list(expected.values())
    assert [result.loss for result in compared] == approx([compared[0].loss] * len(OPTIMIZERS))


@pytest.mark.parametrize("model", ["arctangent", "exponential"])
def test_script_reproduces_fit_with_all_extensions(model):
    query = f"loss=quantile&optimizer=averaged&model={model}&schedule=slowing&beta=0.3&rate=0.01&steps=40"
    results = SessionResults(from_query(query), SOURCES["food-trucks"])
    stdout = subprocess.check_output(
        [sys.executable, "-c", script.generate_script(results.fit, results.data.x, results.data.y)], text=True
    )
    actual = np.hstack([ast.literal_eval(line.split(" = ")[1]) for line in stdout.splitlines()])
    assert actual == approx(results.fit.best.values, rel=1e-10)


@pytest.mark.parametrize("constraint", [{"bounds": {"w": (0, 0.08)}}, {"fixed": {"b": -150}}])
def test_constrained_custom_model_in_years_matches_its_formula(constraint):
    x = np.arange(1990.0, 2020)
    y = np.exp((x - 1990) / 10) + np.random.default_rng(0).normal(3, 0.3, 30)
    result = fit(x, y, model="exponential", **constraint)
    assert result.status == "converged"
    assert result.loss == approx(fit(x, y, formula="exp(w*x + b) + floor", **constraint).loss)


def test_custom_model_keeps_a_redundant_input():
    x = np.linspace(0, 2, 20)
    result = fit(np.c_[x, 2 * x], np.exp(x) + 3, model="exponential")
    assert result.parameters["w1"] + 2 * result.parameters["w2"] == approx(1)
    assert [note.values["is_dropped"] for note in result.diagnostics if note.code == "redundant-feature"] == [
        False
    ]


def test_standardization_of_model_subclass_is_not_described_as_scaling_x():
    x = np.linspace(0, 5, 20)
    y = np.exp(3 - 0.8 * x) + 40
    problems = [fit(x, y, model=model).problem for model in ("exponential", "line")]
    assert list(map(name_standardized_quantity, problems)) == ["parameters", "x"]
    spaces = [problem.space for problem in problems]
    assert [(space.standardized, space.standardizes_inputs) for space in spaces] == [
        (True, False),
        (True, True),
    ]
