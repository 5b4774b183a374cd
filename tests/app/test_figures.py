"""Tests of the traces and layouts of static figures."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gd_app.figures import rows
from gd_app.figures.fits import FitPlot
from gd_app.figures.predictions import build_prediction_figure
from gd_app.formatting import latex
from gd_app.formatting.units import Quantity
from gd_app.player import builders, captions
from gd_app.tables import Column
from gd_core import fit
from gd_core.formula.parsing import parse_formula
from tests.support.data import ROOT
from tests.support.sessions import make_session_results


def get_traces_by_name(figure):
    return {trace.get("name"): trace for trace in figure["data"]}


def test_binary_target_plot_shows_probability_per_category():
    result = fit(list("aaaabbbbb"), [1, 1, 1, 0, 1, 0, 0, 0, 0], model="logistic")
    category = Quantity(Column("kind", categories=("a", "b")))
    figure = build_prediction_figure(
        FitPlot(result.problem, [category], Quantity(Column("won")), [1]), result
    )
    traces = get_traces_by_name(figure)
    assert figure["layout"]["xaxis"]["ticktext"] == ["a", "b"]
    assert traces["Descent (converged)"]["y"] == approx([75, 75, np.nan, 20, 20, np.nan], nan_ok=True)
    assert [*traces["Your prediction"]["x"], *traces["Your prediction"]["y"]] == approx([1, 20])
    assert len(set(traces["Data"]["x"])) == 9 and traces["Data"]["x"].round().tolist() == [0] * 4 + [1] * 5

    band = traces["Approximate 95% interval"]
    logits = np.log(1 / 4) + np.array([-1.959964, 1.959964]) * np.sqrt(1 / 1 + 1 / 4)
    assert [band["y"].min(), band["y"].max()] == approx(100 / (1 + np.exp(-logits)), rel=1e-5)
    assert [band["x"].min(), band["x"].max()] == approx([0.7, 1.3])


def test_numeric_target_plot_shows_mean_per_category():
    results = make_session_results("data=pitches&x=3&y=2")
    means = pd.read_csv(ROOT / "data" / "pitches.csv").groupby("Pitch")["Meals sold"].mean()
    assert FitPlot(results.problem, results.data.x, results.data.y).build_minima_traces(results.fit)[0]["y"][
        ::3
    ] == approx(means.tolist())
    (scatter,) = rows.build_scatter_figures(
        results.problem.x, results.problem.y, results.data.x, results.data.y, is_binary=False
    )
    jittered_x = scatter["data"][0]["x"]
    assert (
        len(set(jittered_x)) == len(jittered_x)
        and jittered_x.round().tolist() == results.problem.x[:, 0].tolist()
    )


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("data=pitches&x=1,3&y=2", ["park", "stadium", "station"]),
        ("data=will-it-pay&x=1,2&y=3", ["no", "yes"]),
        ("data=food-trucks", []),
        ("data=tips&x=1,2&y=3", []),
    ],
)
def test_player_fit_legend_lists_categories(query, names):
    figure = builders.build_descent_spec(make_session_results(query)).figures["fit"]
    assert (list(get_traces_by_name(figure)) if figure["layout"]["showlegend"] else []) == names


@pytest.mark.parametrize(("query", "word"), [("data=surface&formula=x^2%2By^2", "height"), ("", "loss")])
def test_objective_is_labelled_loss_only_with_data(query, word):
    results = make_session_results(query)
    assert builders.build_descent_spec(results).figures["scene"]["layout"]["meta"][2]["text"] == word
    assert captions.build_headline(results, [])[1].startswith(f"The lowest {word} is")


def test_one_variable_function_axis_is_labelled_height():
    figure = builders.build_descent_spec(make_session_results("data=surface&formula=x^2")).figures["map"]
    assert figure["layout"]["yaxis"]["title"]["text"] == "Height"


@pytest.mark.parametrize("window", ["", "b-range=-15,15"], ids=["leaves the view", "stays in view"])
def test_run_leaving_saddle_does_not_extend_log_axis_toward_zero(window):
    results = make_session_results(f"data=surface&formula=x^2-y^2&rate=0.1&steps=32&start=4,0.01&{window}")
    low, high = builders.build_descent_spec(results, losses=True).figures["loss"]["layout"]["yaxis"]["range"]
    assert 0.01 < 10**low < 4 and 16 < 10**high < 100


@pytest.mark.parametrize(("count", "named"), [(3, True), (40, False)])
def test_small_fit_plot_hides_tick_labels_for_many_categories(count, named):
    names = tuple(f"place {i:02}" for i in range(count))
    result = fit(list(names) * 4, range(4 * count))
    plot = FitPlot(result.problem, [Quantity(Column("place", categories=names))], Quantity(Column("y")))
    assert plot.build_figure([], small=True)["layout"]["xaxis"]["showticklabels"] == named


@pytest.mark.parametrize(("cycles", "close_up"), [(20, False), (80, False), (636, True), (9000, True)])
def test_sinusoid_is_plotted_without_aliasing(cycles, close_up):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 30_000)
    y = 3 * np.sin(2 * np.pi * cycles * x) + rng.normal(0, 0.5, len(x))
    result = fit(x, y, formula="a*sin(w*x + p)", starts=1, start={"a": 3, "w": 2 * np.pi * cycles, "p": 0})
    plot = FitPlot(result.problem, [Quantity(Column("t"))], Quantity(Column("y")), [0.3])
    figure = build_prediction_figure(plot, result)
    line, (low, high) = get_traces_by_name(figure)["Descent (converged)"], figure["layout"]["xaxis"]["range"]
    x_grid = np.linspace(low, high, 5000)
    assert np.interp(x_grid, line["x"], line["y"]) == approx(result.predict(x_grid), abs=0.15)
    assert low < 0.3 < high and ("close-up" in str(figure["layout"]["xaxis"]["title"])) == close_up
    assert len(plot.y) <= rows.MAX_MARKERS


def test_downsampled_scatter_preserves_narrow_peak():
    x = np.linspace(0, 100, 200_000)
    y = 30 * np.exp(-(((x - 60) / 0.02) ** 2))
    (figure,) = rows.build_scatter_figures(
        x[:, None], y, [Quantity(Column("x"))], Quantity(Column("y")), False
    )
    assert np.diff(np.sort(figure["data"][0]["y"])).max() < 1.5


def test_latex_keeps_multiplication_dot_between_numbers():
    assert latex.format_expression(parse_formula("2*s^2").right, {"s": 0.4}) == r"2 \cdot {0.4}^{2}"
