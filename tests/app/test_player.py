"""The player's input: axis ranges, preview sweeps, colours, and captions that match the plots."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from gd_app.caching.cache import SessionCache
from gd_app.datasets.bundled import SOURCES
from gd_app.formatting import descriptions
from gd_app.player import builders, manual
from gd_app.session import comparison
from gd_app.session.results import SessionResults
from gd_app.settings.values import parse_whole_number
from gd_core import OPTIMIZERS, InputError, fit
from gd_core.analysis import parameter_sweep
from gd_core.fitting import solve_problem
from tests.support.data import load_bundled
from tests.support.sessions import make_session_results

TWO_TOWNS_QUERY = "data=two-towns&" + SOURCES["two-towns"].default_query
SUNSPOTS_QUERY = "data=sunspots&" + SOURCES["sunspots"].default_query


@pytest.mark.parametrize(
    "table", ["", TWO_TOWNS_QUERY, SUNSPOTS_QUERY], ids=["one valley", "two valleys", "many valleys"]
)
def test_figures_are_unchanged_when_only_paths_change(table):
    cache, changes = (
        SessionCache(),
        ["", "rate=0.001", "rate=1000", "optimizer=adam", "seed=1", "seed=2", "steps=3"],
    )
    figure_sets = [
        builders.build_descent_spec(make_session_results(f"{table}&{change}", cache)).to_dict()["figures"]
        for change in changes
    ]
    assert all(figures == figure_sets[0] for figures in figure_sets)
    assert (
        builders.build_descent_spec(make_session_results(f"{table}&start=50,50", cache)).to_dict()["figures"][
            "map"
        ]
        != figure_sets[0]["map"]
    )


def test_each_sweep_point_matches_fit_at_its_rate():
    results = make_session_results("start=2,5&steps=30")
    rates = results.view.rates
    assert rates.stable_rate == approx(0.02432389) and rates.values[0] < rates.stable_rate / 100
    for rate, sweep_point in zip(
        rates.values, parameter_sweep.iter_fits_by_rate(results.fit, rates), strict=True
    ):
        individual = fit(*load_bundled("food_trucks"), rate=rate, steps=30, start=(2, 5))
        assert sweep_point.best.path == approx(individual.best.path)
        assert (sweep_point.status == "diverged") == (rate > rates.stable_rate)


@pytest.mark.parametrize(
    "more", ["", "optimizer=adam", "optimizer=momentum&batch=20", "schedule=line-search"]
)
def test_batched_sweep_matches_individual_runs(more):
    results = make_session_results(f"{TWO_TOWNS_QUERY}&steps=8&{more}")
    for sweep_point in parameter_sweep.iter_fits_by_rate(results.fit, results.view.rates):
        individual = solve_problem(results.problem, replace(results.options, rate=sweep_point.config.rate))
        for actual, expected in zip(sweep_point.runs, individual.runs, strict=True):
            assert (
                actual.scaled_iterates == approx(expected.scaled_iterates, rel=1e-6)
                and actual.termination == expected.termination
            )


def test_comparison_sweep_starts_at_compared_run_start():
    compared_run = make_session_results("steps=30").studies.fit_from_lead_start("current")
    sweep_point = next(
        parameter_sweep.iter_fits_by_rate(compared_run, parameter_sweep.RateGrid((0.01,), None))
    )
    assert sweep_point.best.path[0] == approx(compared_run.best.path[0])


@pytest.mark.parametrize(
    "query", ["starts=64&steps=3000", f"{TWO_TOWNS_QUERY}&starts=64", "data=tips&x=1,2&y=3"]
)
def test_preview_sweep_is_under_one_megabyte(query):
    results = make_session_results(query)
    sweeps = (
        builders.build_descent_spec(results, losses=True).previews
        | manual.build_manual_spec(results, "", "").previews
    )
    for name in ("rates", "weight-0"):
        assert len(json.loads(sweeps[name].to_json())) > 30 and len(sweeps[name].to_json()) < 1e6


def test_path_colour_matches_its_minimum_and_is_none_if_unconverged():
    results = make_session_results(TWO_TOWNS_QUERY)
    assert [entry.colour for entry in results.view.series] == [
        int(run.weights[0] < 0) for run in results.fit.runs
    ]
    assert {entry.colour for entry in make_session_results(f"{TWO_TOWNS_QUERY}&steps=2").view.series} == {
        None
    }


def test_best_loss_is_lowest_minimum_even_if_only_start_misses_it():
    results, lowest_loss = (
        make_session_results(f"{TWO_TOWNS_QUERY}&start=-1,24"),
        make_session_results(TWO_TOWNS_QUERY).fit.loss,
    )
    assert results.fit.loss > 1.02 * lowest_loss and results.view.manual_parameters.best_loss == approx(
        lowest_loss
    )
    assert [(valley.name, len(valley.runs)) for valley in results.view.valleys] == [("A", 0), ("B", 1)]
    assert descriptions.get_optimum_label(results.problem) == "best found"


def test_standardized_fit_shows_w_in_data_units_and_centred_intercept():
    results, (x, y) = make_session_results("standardize=1"), load_bundled("food_trucks")
    assert (
        results.view.parameter_display.format_parameters(results.best_minimum)
        == "w = 1.193, centred b = 5.839 (b = −3.896)"
    )
    assert results.view.convert_point_to_start((2, y.mean())) == approx((2, y.mean() - 2 * x.mean()))


@pytest.mark.parametrize(
    "query", ["", "start=0,0", TWO_TOWNS_QUERY, "rate=0.01&steps=7500", "steps=20", "loss=absolute"]
)
def test_headline_and_player_agree_on_step_count(query):
    results = make_session_results(query)
    last = builders.build_descent_spec(results).timeline.last_step
    assert re.findall(r"([\d,]+) steps", " ".join(descriptions.describe_runs(results.fit, last, ""))) == [
        f"{last:,}"
    ]
    step_counts = [replace(results.fit, runs=[run]).steps_needed or run.steps for run in results.fit.runs]
    assert last == max(step_counts)


def test_timeline_includes_every_step_near_current_step():
    steps = builders.build_descent_spec(make_session_results("step=5000")).timeline.steps
    assert set(range(4990, 5011)) <= set(steps.tolist()) and len(steps) < 250


def test_basin_map_is_refined_at_boundaries_and_explains_empty_result():
    results = make_session_results(TWO_TOWNS_QUERY)
    basins = results.view.basins
    middle = len(basins.valley) // 2
    (edge,) = np.flatnonzero(np.diff(basins.valley[middle]))
    assert len(basins.valley) > 60
    for column in (edge, edge + 1):
        individual = make_session_results(
            f"{TWO_TOWNS_QUERY}&start={{}},{{}}".format(
                *results.problem.space.to_user(basins.grid[:, middle, column])
            )
        )
        assert individual.fit.loss == approx(results.view.valleys[basins.valley[middle, column]].loss)
    stopped = make_session_results(f"{TWO_TOWNS_QUERY}&steps=2")
    assert re.search(
        "empty.*needs more steps", descriptions.describe_basin_map(stopped.fit, stopped.view.basins, 2)
    )


def test_optimizer_comparison_labels_runs_by_optimizer():
    results = make_session_results("standardize=1")
    compared_runs = comparison.list_compared_runs(
        SessionResults(
            replace(results.settings, pin=comparison.pin_all_optimizers(results.settings)), results.source
        )
    )
    assert [compared_run.series.label for compared_run in compared_runs] == [
        optimizer.label for optimizer in OPTIMIZERS.values()
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "query", ["rate=10", "optimizer=rmsprop&rate=10", "optimizer=newton&rate=3&loss=huber"]
)
def test_suggested_fix_for_excessive_rate_converges(query):
    results = make_session_results(f"start=0,0&{query}")
    assert re.search("too large|above the largest", descriptions.describe_termination(results.fit)[1])
    assert (
        SessionResults(
            replace(results.settings, **results.studies.get_rate_advice(results.fit).changes), results.source
        ).fit.status
        == "converged"
    )


def test_integer_parser_accepts_commas_only_as_thousands_separators():
    assert parse_whole_number("1,500") == 1500
    for text in ("1,5", "0,500", "15,00"):
        with pytest.raises(InputError, match="not a whole number"):
            parse_whole_number(text)


def test_sweep_point_caption_reports_its_step_count():
    results = make_session_results("start=2,5")
    sweep_points = json.loads(builders.build_descent_spec(results, losses=True).previews["rates"].to_json())
    counts = [int(sweep_point["text"].split()[1]) for sweep_point in sweep_points]
    assert counts[0] == 200 > counts[-1] and "diverged" in sweep_points[-1]["text"]
    assert (
        counts[-1]
        == fit(
            *load_bundled("food_trucks"), rate=results.view.rates.values[-1], steps=200, start=(2, 5)
        ).steps
    )


def test_loss_within_rounding_error_is_formatted_as_zero():
    results = make_session_results("data=surface&" + SOURCES["surface"].default_query)
    assert [descriptions.format_loss(results.problem, valley.loss) for valley in results.fit.valleys] == [
        "0"
    ] * 4
    assert (
        descriptions.format_loss(results.problem, 1e-12) == "1e−12"
        and descriptions.format_loss(make_session_results("").problem, 1e-40) == "1e−40"
    )
