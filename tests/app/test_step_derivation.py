"""Tests of the numbers that the One step tab displays, against finite differences of independent losses."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, huber

from gd_app.figures.gradient import build_gradient_figure, build_tangent_figure
from gd_app.formatting import step_explanations
from gd_app.formatting.step_arithmetic import StepArithmetic
from gd_core import LOSSES, OPTIMIZERS, fit
from gd_core.analysis import derive_step

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, 9)
Y = 2 * X + 1 + RNG.normal(size=9)
CLASSES = np.array([0, 1, 1, 0, 1, 0, 1, 1, 0.0])
WEIGHTS = RNG.uniform(0.5, 2, 9)
SCALE = 4.0  # c of the Huber and Cauchy losses
ROW_LOSSES = {
    "half-mse": lambda output, y: (output - y) ** 2 / 2,
    "mse": lambda output, y: (output - y) ** 2,
    "absolute": lambda output, y: abs(output - y),
    "huber": lambda output, y: huber(SCALE, output - y),
    "cauchy": lambda output, y: SCALE**2 / 2 * np.log(1 + ((output - y) / SCALE) ** 2),
    "log": lambda output, y: -y * np.log(expit(output)) - (1 - y) * np.log(expit(-output)),
}
VARIANTS = {
    "plain": {},
    "penalty": {"penalty": 0.7},
    "standardized": {"penalty": 0.7, "standardize": True},
    "batch": {"batch": 4, "optimizer": "adam"},
    "weights": {"sample_weight": WEIGHTS, "batch": 4},
    "sigma": {"sigma": WEIGHTS**-0.5},
}


def compute_differences(function, point):
    """Return the central difference of `function` at `point` along each axis: (axes, ...)."""
    return np.array([(function(point + h) - function(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))])


def derive(step=2, x=X, y=Y, **options):
    """Return the `StepArithmetic` of step `step` of a short descent with `options`."""
    result = fit(x, y, **{"rate": 0.01, "steps": 5, "start": (0.5, -1)} | options)
    return StepArithmetic(derive_step(result, result.best, step), (0, 1)[: result.problem.parameter_count])


def parse_columns(table):
    """Return the last number in each non-empty cell of `table` by column title, without the first column."""
    return {
        title: [float(cell.split()[-1].replace("−", "-").replace(",", "")) for cell in cells if cell]
        for title, *cells in list(zip(*table, strict=True))[1:]
    }


@pytest.mark.parametrize(
    ("loss", "variant"),
    [(loss, name) for loss in LOSSES for name in VARIANTS if (loss, name) != ("log", "sigma")],
)
def test_row_table_matches_finite_differences(loss, variant):
    options, y = VARIANTS[variant], CLASSES if loss == "log" else Y
    arithmetic = derive(y=y, loss=loss, loss_scale=SCALE if loss in ("huber", "cauchy") else None, **options)
    table, footer = arithmetic.build_row_table()
    columns, totals = parse_columns(table), parse_columns([table[0], *footer])
    rows, theta = [int(row[0]) - 1 for row in table[1:]], arithmetic.derivation.theta
    deviation = X.std() if "standardize" in options else 1
    x, y = ((X - X.mean()) / deviation if "standardize" in options else X)[rows], y[rows]
    weights = (WEIGHTS / WEIGHTS.mean())[rows]
    error_scale = weights**0.5 if variant == "sigma" else 1

    def compute_row_losses(point):
        losses = ROW_LOSSES[loss](error_scale * (point[0] * x + point[1]), error_scale * y)
        return losses * weights if variant == "weights" else losses

    def compute_penalty(point):
        return options.get("penalty", 0) / 2 * (point[0] / deviation) ** 2

    output = theta[0] * x + theta[1]
    prediction = expit(output) if loss == "log" else output
    gradients, penalty_gradient = (
        compute_differences(compute_row_losses, theta),
        compute_differences(compute_penalty, theta),
    )
    factor = "loss′" if "loss′" in columns else "error"
    expected = {
        "x": x,
        "y": y,
        "p" if loss == "log" else "ŷ": prediction,
        "error": error_scale * (prediction - y),
    }
    expected |= {"weight u": weights} if variant in ("weights", "sigma") else {}
    terms = {
        "loss": (compute_row_losses(theta), compute_penalty(theta)),
        f"{factor} × x": (gradients[0], penalty_gradient[0]),
        f"{factor} × 1": (gradients[1], penalty_gradient[1]),
    }
    expected |= {title: values for title, (values, _) in terms.items()} | {factor: gradients[1]}
    assert len(rows) == options.get("batch", len(X))
    assert columns == {title: approx(values, rel=1e-4, abs=1e-8) for title, values in expected.items()}
    for title, (values, penalty) in terms.items():
        sums = [values.mean(), penalty, values.mean() + penalty] if "penalty" in options else [values.mean()]
        assert totals[title] == approx(sums, rel=1e-5, abs=1e-8)
    update = parse_columns(arithmetic.build_update_table())
    assert [update["w"][1], update["b"][1]] == approx(
        gradients.mean(axis=1) + penalty_gradient, rel=1e-5, abs=1e-8
    )


@pytest.mark.parametrize("name", LOSSES)
def test_derivative_formula_evaluates_to_finite_difference(name):
    source = re.sub(r"\\frac\{(.*)\}\{(.*)\}", r"(\1)/(\2)", LOSSES[name].derivative_formula)
    source = re.sub(r"\\operatorname\{(\w+)\}", r"np.\1", source).replace("^", "**").replace("2r", "2*r")
    output = np.linspace(-7, 7, 10)
    error = (expit(output) if name == "log" else output) - 1
    expected = compute_differences(lambda shift: ROW_LOSSES[name](output + shift, 1), np.zeros(1))[0]
    assert eval(source, {"np": np, "r": error, "c": SCALE}) == approx(expected, rel=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
def test_formula_columns_match_finite_differences(standardize):
    arithmetic = derive(formula="a*exp(k*x)", start={"a": 2, "k": 0.3}, rate=1e-4, standardize=standardize)
    table, footer = arithmetic.build_row_table()
    columns, totals = parse_columns(table), parse_columns([table[0], *footer])
    units = 1 if arithmetic.parameter_units is None else arithmetic.parameter_units

    def predict(point):
        a, k = units * point
        return a * np.exp(k * X)

    theta = arithmetic.derivation.theta
    gradients = compute_differences(lambda point: (predict(point) - Y) ** 2 / 2, theta)
    for name, derivative, gradient in zip("ak", compute_differences(predict, theta), gradients, strict=True):
        assert columns[f"∂ŷ/∂{name}"] == approx(derivative, rel=1e-4)
        assert columns[f"error × ∂ŷ/∂{name}"] == approx(gradient, rel=1e-4)
        assert totals[f"error × ∂ŷ/∂{name}"] == approx([gradient.mean()], rel=1e-5)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_update_table_adds_up_to_next_iterate(optimizer):
    arithmetic = derive(optimizer=optimizer, schedule="cosine")
    table = arithmetic.build_update_table()
    vectors = {title: np.array(values) for title, values in parse_columns(zip(*table, strict=True)).items()}
    change = vectors[f"α × {arithmetic.direction_name}"]
    assert change == approx(0.005 * (1 + np.cos(0.4 * np.pi)) * vectors[arithmetic.direction_name], rel=2e-5)
    assert vectors["new"] == approx(vectors["now"] - change, rel=2e-5)
    if optimizer == "momentum":
        assert vectors["velocity"] == approx(0.9 * vectors["old velocity"] + vectors["gradient"], rel=2e-5)


@pytest.mark.parametrize("repeat_count", [1, 200])
def test_plotted_tangents_and_gradient_match_plotted_loss(repeat_count):
    """With 1,800 rows, the plotted loss comes from a sample."""
    derivation = derive(
        x=np.tile(X, repeat_count), y=np.tile(Y, repeat_count), loss="cauchy", loss_scale=SCALE
    ).derivation
    expected = compute_differences(
        lambda point: ROW_LOSSES["cauchy"](point[0] * X + point[1], Y).mean(), derivation.theta
    )
    plotted = compute_differences(
        lambda offset: derivation.compute_loss((0, 1), offset[:, None])[0], np.zeros(2)
    )
    assert plotted == approx(expected, rel=1e-6)
    for axis in (0, 1):
        tangent = build_tangent_figure(derivation, axis, "w", "J")["data"][1]
        assert np.diff(tangent["y"]) / np.diff(tangent["x"]) == approx(expected[axis])

    figure = build_gradient_figure(derivation, (0, 1), "wb", "red")
    vectors = {
        trace["name"]: np.diff([trace["x"], trace["y"]])[:, 0] for trace in figure["data"] if "name" in trace
    }
    arrow = vectors["Gradient (uphill)"]
    assert arrow / np.linalg.norm(arrow) == approx(expected / np.linalg.norm(expected))
    assert vectors["Step"] == approx(-0.01 * expected) and vectors["Tangent"] @ arrow == approx(0)
    assert figure["layout"]["xaxis"]["scaleratio"] == 1


@pytest.mark.parametrize(
    ("rate", "heading"), [(0.01, "Why steps shrink."), (0.5, "Why a large rate diverges.")]
)
def test_step_length_explanation_follows_the_run(rate, heading):
    following = derive(3, rate=rate).derivation
    assert step_explanations.describe_step_length(derive(rate=rate), following)[0] == heading


def test_prediction_feedback_names_the_slip():
    arithmetic = derive(0)
    change = -0.01 * np.mean((0.5 * X - 1 - Y) * X)
    for guess, expected in (
        (round(0.5 + change, 3), "Correct"),
        (round(0.5 + change, 2), "Correct"),
        (0.5 + 1.03 * change, "Not quite. The new value"),
        (0.5 - change, "It is subtracted"),
        (0.5 + 100 * change, "Leaving out α"),
        (change, "the change alone"),
        (0.5, "Not quite. The new value"),
    ):
        assert expected in step_explanations.check_prediction(arithmetic, guess)[1]


def test_adam_step_states_every_value_that_it_uses():
    assert "w = 0.5, b = −1," in step_explanations.describe_row_task(derive(0, optimizer="adam"))
    caption = " ".join(step_explanations.describe_optimizer(OPTIMIZERS["adam"]))
    assert all(f" {symbol} is " in caption for symbol in ("m", "s", "t", "β", "β₂", "ε"))


def test_step_that_ends_at_bound_has_no_exercise():
    assert not step_explanations.can_predict_step(derive(0, bounds={"w": (None, 0.51)}))
