"""Log axes, error bars and bands in the figures of a lab report."""

import numpy as np
import pytest
from pytest import approx

from gd_app.datasets.axis_scales import apply_axis_scales
from gd_app.figures.fits import FitPlot
from gd_app.figures.lab_report import build_print_figure
from gd_app.figures.predictions import build_prediction_figure
from gd_app.formatting.units import Quantity
from gd_app.tables import Column
from gd_core import fit

DOSES = np.array([0, 0.01, 0.1, 1, 10, 100])


def build_plot(result, queries=(), **switches):
    x, y = apply_axis_scales(
        [Quantity(Column("x"))], Quantity(Column("y")), result.problem.x, result.problem.y, **switches
    )
    return FitPlot(result.problem, x, y, queries)


@pytest.mark.parametrize(
    ("x", "is_logarithmic"),
    [
        (DOSES, True),
        ([0.001, 0.01, 0.1, 1], True),
        ([0.01, 0.1, 1], False),
        (np.append(DOSES, -1), False),
        (np.arange(5000), False),
        (np.random.default_rng(0).uniform(size=50_000), False),
    ],
)
def test_log_axis_is_default_only_for_values_spread_over_three_decades(x, is_logarithmic):
    x = np.array(x, dtype=float)
    (quantity,), _ = apply_axis_scales([Quantity(Column("x"))], Quantity(Column("y")), x[:, None], x)
    assert bool(quantity.log_scale) == is_logarithmic


def test_zero_dose_has_a_tick_and_the_line_passes_through_its_points():
    result = fit(DOSES, 3 * DOSES + 1)
    figure = build_prediction_figure(build_plot(result, [5]), result, bands=[])
    (points, curve, query), axis = figure["data"], figure["layout"]["xaxis"]
    assert axis["ticktext"] == ["0", "0.01", "0.1", "1", "10", "100"] and points["x"] == approx(
        axis["tickvals"]
    )
    assert axis["range"][0] < points["x"][0] < -2.3 and points["text"] == approx(DOSES)
    assert np.interp(points["x"], curve["x"], curve["y"]) == approx(points["y"], rel=1e-3)
    assert query["x"] == approx([np.log10(5)])


def test_negative_query_restores_linear_axis():
    result = fit(DOSES, 3 * DOSES + 1)
    low, high = build_prediction_figure(build_plot(result, [-20]), result)["layout"]["xaxis"]["range"]
    assert low < -20 and high > 100


def test_error_bars_end_at_one_sigma_on_a_log_axis():
    y, sigma = np.array([2.0, 21, 190, 2050]), np.array([0.5, 3, 20, 300])
    points = build_plot(fit([1, 10, 100, 1000], y, sigma=sigma)).build_figure([])["data"][0]
    assert 10 ** (points["y"] + points["error_y"]["array"]) == approx(y + sigma)
    assert 10 ** (points["y"] - points["error_y"]["arrayminus"]) == approx(y - sigma)


def test_y_axis_covers_the_band():
    result = fit([5, 10, 15, 25], [5, 4.3, 3.7, 2.9])
    figure = build_prediction_figure(build_plot(result, [12]), result)
    (low, high), band = figure["layout"]["yaxis"]["range"], figure["data"][0]["y"]
    assert low < band.min() < 2.2 and 5.6 < band.max() < high


def test_print_figure_legend_states_the_sample_size():
    x = np.linspace(0, 1, 4000)
    result = fit(x, x + np.sin(900 * x))
    assert "Data (1,500 of 4,000 rows)" in [
        trace.get("name") for trace in build_print_figure(build_plot(result), result)["data"]
    ]


@pytest.mark.parametrize(("sigma_name", "expected"), [("SEM (mV)", "SEM"), ("", "σ"), ("<b>", "&lt;b&gt;")])
def test_print_figure_legend_names_the_error_bars_after_their_column(sigma_name, expected):
    result = fit([1, 2, 3], [2, 4, 7], sigma=0.5)
    figure = build_print_figure(build_plot(result), result, sigma_name=sigma_name)
    assert f"Data ± {expected}" in [trace.get("name") for trace in figure["data"]]
