"""The 3D surface: its window, heights and axis numbers, and the regions that bounds exclude."""

import numpy as np
import pytest
from pytest import approx

from gd_app.datasets.bundled import SOURCES, TEST_FUNCTIONS
from gd_app.player import builders, captions
from gd_app.session.view import RunSeries
from tests.support.data import load_bundled
from tests.support.sessions import make_session_results


def build_scene(query):
    return builders.build_descent_spec(make_session_results(query)).figures["scene"]


def compute_food_truck_loss(w, b):
    x, y = load_bundled("food_trucks")
    return np.mean((np.multiply.outer(w, x) + np.asarray(b)[..., None] - y) ** 2, axis=-1) / 2


def parse_ticks(axis):
    """Return the positions and the values of the ticks of `axis`, an entry of the scene's `meta`."""
    texts = [tick["text"].replace("−", "-").replace(",", "") for tick in axis["ticks"]]
    return np.array([tick["position"] for tick in axis["ticks"]]), np.array(texts, float)


@pytest.mark.parametrize(
    "query",
    [
        "",
        "seed=3&starts=64",
        "start=40,40",
        "loss=huber&steps=9",
        "standardize=1",
        "data=co2-tax",
        "data=one-outlier&loss=absolute",
    ],
)
def test_convex_loss_is_a_closed_bowl_that_contains_every_start(query):
    results = make_session_results(query)
    loss_grid = builders.get_surface(results).loss_grid
    heights = loss_grid.normalize_loss(loss_grid.losses)
    assert not loss_grid.is_log_scale
    assert min(heights[[0, -1]].min(), heights[:, [0, -1]].min()) > 1  # the rim is inside the window
    assert max(run.losses[0] for run in results.fit.runs) < loss_grid.loss_range[1]


@pytest.mark.parametrize("height", ["auto", "log", "linear"])
def test_axis_numbers_match_the_surface(height):
    scene = build_scene(f"height={height}")
    (trace,), axes = scene["data"], scene["layout"]["meta"]
    for name, axis in zip("xy", axes, strict=False):
        positions, values = parse_ticks(axis)
        assert values == approx(np.interp(positions, [0, 1], trace[name][[0, -1]]), abs=1e-9)
    losses = compute_food_truck_loss(*np.meshgrid(trace["x"], trace["y"])).ravel()
    order, (positions, values) = np.argsort(losses), parse_ticks(axes[2])
    tick_heights = np.interp(positions, [0, 1], scene["layout"]["scene"]["zaxis"]["range"])
    assert len(values) >= 3
    assert np.interp(values, losses[order], trace["z"].ravel()[order]) == approx(tick_heights, abs=0.01)
    assert np.allclose(np.diff(values / np.ptp(values) - positions / np.ptp(positions)), 0, atol=1e-5) == (
        height != "log"
    )


def test_map_window_locates_the_map_on_the_floor():
    figures = builders.build_descent_spec(make_session_results("")).figures
    for name, fractions in zip(("xaxis", "yaxis"), figures["scene"]["overlay"]["mapWindow"], strict=True):
        floor_range = figures["scene"]["layout"]["scene"][name]["range"]
        assert np.interp(fractions, [0, 1], floor_range) == approx(figures["map"]["layout"][name]["range"])


@pytest.mark.parametrize("query", [TEST_FUNCTIONS["saddle"][1], "formula=x^2-y^2/9"])
def test_saddle_has_linear_height_and_rises_as_far_as_it_falls(query):
    loss_grid = builders.get_surface(make_session_results(f"data=surface&{query}")).loss_grid
    low, high = loss_grid.loss_range
    assert not loss_grid.is_log_scale
    assert high > 25 and low == approx(-high, rel=0.01)


@pytest.mark.parametrize("more", ["", "standardize=1"])
def test_shaded_region_is_exactly_where_a_bound_is_violated(more):
    results = make_session_results(f"bounds=b=0:&bounds=w=-1000:0.7&{more}")
    spec = builders.build_descent_spec(results)
    fractions = np.random.default_rng(0).uniform(size=(2, 500))
    for loss_grid, regions in (
        (builders.get_loss_grid(results), spec.frames["excluded"]),
        (builders.get_surface(results).loss_grid, spec.figures["scene"]["overlay"]["excluded"]),
    ):
        window = loss_grid.plane.window
        w, b = results.problem.space.to_user(window[:, :1] + fractions * np.diff(window))
        is_shaded = (np.array(regions) @ np.vstack([np.ones(500), fractions]) > 0).any(axis=0)
        assert len(regions) == 2 and is_shaded.tolist() == ((b < 0) | (w > 0.7)).tolist()


def test_one_free_parameter_gives_a_loss_curve():
    results = make_session_results("fix=b=2")
    figures, loss_grid = builders.build_descent_spec(results).figures, builders.get_loss_grid(results)
    assert list(figures) == ["map", "fit"]
    assert loss_grid.losses == approx(compute_food_truck_loss(figures["map"]["data"][0]["x"], 2))
    assert "Fixed: b = 2." in captions.describe_plot_key(results)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "is convex"),
        ("data=two-towns&" + SOURCES["two-towns"].default_query, "is not convex"),
        ("data=surface&formula=x^2%2By^2", "Only a convex height"),
    ],
)
def test_reason_for_several_starts_claims_convexity_only_if_known(query, expected):
    assert expected in captions.explain_several_starts(make_session_results(query))


@pytest.mark.parametrize("query", ["data=co2-tax", "data=food-trucks"])
def test_standardized_map_is_wider_than_high(query):
    results = make_session_results(query)
    fit = results.studies.standardization_fits[1]
    spec = builders.build_close_up_spec(results, "", fit, [RunSeries.from_fit("", 0, fit)], true_shape=True)
    x_axis, y_axis = (spec.figures["map"]["layout"][name] for name in ("xaxis", "yaxis"))
    assert 1 < x_axis["scaleratio"] * np.ptp(x_axis["range"]) / np.ptp(y_axis["range"]) < 2
