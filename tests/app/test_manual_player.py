"""The Model page's loss curves, tangents and derivatives, against losses computed directly from the table."""

import base64
import json

import numpy as np
import pytest
from pytest import approx

from gd_app.figures import style
from gd_app.player import encoding, manual
from tests.support.data import load_bundled
from tests.support.sessions import make_session_results

# Each function takes the table and the two slider values.
LOSS_BY_QUERY = {
    "data=food-trucks": lambda x, y, w, b: np.mean((w * x + b - y) ** 2) / 2,
    "data=food-trucks&loss=absolute": lambda x, y, w, b: np.mean(np.abs(w * x + b - y)),
    "data=food-trucks&standardize=1&loss=mse": lambda x, y, w, b: np.mean((w * (x - x.mean()) + b - y) ** 2),
    "data=food-trucks&formula=a*x^b": lambda x, y, a, b: np.mean((a * x**b - y) ** 2) / 2,
}


def build_spec(query):
    return manual.build_manual_spec(make_session_results(query), "", "")


def decode_fractions(encoded):
    return np.frombuffer(base64.b64decode(encoded["bdata"]), "<i2") / encoding.UNITS_PER_AXIS


def check_frame(spec, frame, point, compute_loss):
    """Assert that `frame` shows `compute_loss` along each axis through `point`, and its central differences."""
    (run,) = frame["runs"]
    for i, loss_slice in enumerate(run["slices"]):
        layout = spec.figures[f"slice-{i}"]["layout"]
        (left, right), (low, high) = layout["xaxis"]["range"], layout["yaxis"]["range"]
        direction, step = np.eye(2)[i], 1e-7 * (right - left)
        derivative = (
            (compute_loss(point + step * direction) - compute_loss(point - step * direction)) / 2 / step
        )
        printed = float(loss_slice["text"].split(" = ")[1].replace("−", "-").replace(",", ""))
        assert printed == approx(derivative, rel=1e-3)
        assert loss_slice["tangentSlope"] == approx(derivative * (right - left) / (high - low), rel=1e-4)
        assert left + loss_slice["x"] * (right - left) == approx(point[i], abs=1e-9)
        assert low + loss_slice["y"] * (high - low) == approx(compute_loss(point))
        assert decode_fractions(run["xy"[i]]) == approx([loss_slice["x"]], abs=1e-3)
        heights = decode_fractions(loss_slice["heights"])
        offsets = np.linspace(left, right, len(heights)) - point[i]
        losses = np.array([compute_loss(point + offset * direction) for offset in offsets])
        assert heights.clip(max=2) == approx(((losses - low) / (high - low)).clip(max=2), abs=1e-3)


@pytest.mark.parametrize("query", LOSS_BY_QUERY)
def test_curves_and_derivatives_match_finite_differences_at_rest_and_during_a_drag(query):
    spec, (x, y) = build_spec(query), load_bundled("food_trucks")

    def compute_loss(point):
        return LOSS_BY_QUERY[query](x, y, *point)

    point = np.array([slider.value for slider in spec.sliders])
    check_frame(spec, json.loads(style.to_json(spec.frames)), point, compute_loss)
    for i, slider in enumerate(spec.sliders):
        sweep_points = json.loads(spec.previews[slider.sweep].to_json())
        for value, frame in list(zip(slider.values, sweep_points, strict=True))[1::60]:
            check_frame(spec, frame, np.where(np.arange(2) == i, value, point), compute_loss)


def test_undefined_formula_has_no_tangent_and_valid_json():
    spec = build_spec("formula=a*sqrt(x-b)&standardize=0&hand=1,1000")
    frame = json.loads(style.to_json(spec.frames), parse_constant=pytest.fail)
    assert frame["text"] == "No finite loss"
    assert [(part["y"], part["tangentSlope"]) for part in frame["runs"][0]["slices"]] == [(None, None)] * 2


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("squares=1", True),
        ("", False),
        ("squares=1&loss=absolute", False),
        ("squares=1&data=will-it-pay&x=1&y=3", False),
    ],
)
def test_squares_are_drawn_only_on_request_and_under_squared_error(query, expected):
    assert build_spec(query).frames["showsSquares"] == expected


def test_one_free_parameter_has_one_slider_and_no_map():
    spec = build_spec("fix=w=1")
    assert list(spec.figures) == ["fit", "slice-0"] and [slider.label for slider in spec.sliders] == ["b"]


def test_random_model_is_within_the_bounds():
    values = [build_spec(f"bounds=w=0:1&seed={seed}").sliders[0].value for seed in range(6)]
    assert min(values) >= 0 and max(values) <= 1 and len(set(values)) > 1
