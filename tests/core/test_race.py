"""Studies that are sized by a work budget: the race of optimizers, and the progress that studies report."""

import numpy as np
import pytest

from gd_core import Options, fit, minimize, overfitting, studies
from gd_core.analysis import race, run_race

NAMES = ("gd", "momentum", "adam", "newton")


@pytest.fixture(scope="module")
def rosenbrock():
    return minimize("(1 - x)^2 + 100*(y - x^2)^2", start=(-1.2, 1), steps=0)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(race, "STUDY_WORK_BUDGET", 1)


def test_race_only_truncates_the_path_that_each_optimizer_has_alone(rosenbrock, small_budget):
    entries = [Options(formula=rosenbrock.options.formula, optimizer=name) for name in NAMES]
    raced_fits = run_race(rosenbrock, entries)
    assert [raced.options.optimizer for raced in raced_fits] == list(NAMES)
    assert [raced.status for raced in raced_fits] == ["unfinished"] * 3 + ["converged"]
    alone = studies.from_same_start(rosenbrock, entries[1], max_steps=2 * race.MIN_STEP_LIMIT)
    assert alone.steps > raced_fits[1].steps == race.MIN_STEP_LIMIT
    np.testing.assert_array_equal(raced_fits[1].best.path, alone.best.path[: race.MIN_STEP_LIMIT + 1])


def test_batched_line_searches_match_separate_runs_as_others_end(small_budget):
    x = np.linspace(0, 5, 20)
    curve = fit(x, 3 * np.exp(-x) + np.sin(9 * x) / 10, formula="a*exp(-k*x)", start=(2, 2), steps=0)
    entries = [
        Options(formula="a*exp(-k*x)", optimizer=name) for name in ("gd", "adam", "nesterov", "adagrad")
    ]
    raced_fits = run_race(curve, entries)
    assert len({raced.steps for raced in raced_fits}) > 1
    for entry, raced in zip(entries, raced_fits, strict=True):
        alone = studies.from_same_start(curve, entry, max_steps=race.MIN_STEP_LIMIT)
        assert (raced.config, raced.status) == (alone.config, alone.status)
        np.testing.assert_allclose(raced.best.path[:50], alone.best.path[:50], rtol=1e-7)
        np.testing.assert_allclose(raced.best.values, alone.best.values, rtol=1e-5)


def test_race_keeps_given_steps_and_the_length_of_a_decaying_schedule(small_budget):
    line = fit([1, 2, 3, 4], [1, 3, 2, 5])
    entries = [Options(rate=1e-4, steps=700), Options(rate=1e-4, schedule="cosine")]
    fixed, decaying = run_race(line, entries)
    assert fixed.steps == 700
    assert decaying.config == studies.from_same_start(line, entries[1]).config


def test_penalty_curve_equals_separate_fits_although_it_reuses_their_search():
    x = np.linspace(0, 5, 30)
    y, formula = 3 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.1, 30), "a*exp(-k*x)"
    curve, is_held_out = (
        overfitting.by_penalty(fit(x, y, formula=formula)),
        overfitting.draw_holdout_mask(30, 0),
    )
    for index in (1, 3):
        refit = fit(x[~is_held_out], y[~is_held_out], formula=formula, penalty=curve.at[index])
        errors = refit.predict(x[is_held_out]) - y[is_held_out]
        assert curve.held_out[index] == pytest.approx(np.mean(errors**2) / 2, rel=1e-4)


@pytest.mark.parametrize("study", [overfitting.compute_holdout_score, overfitting.by_degree])
def test_validation_reports_progress_over_all_its_fits(study):
    x, fractions = np.linspace(0, 1, 30), []
    study(fit(x, np.sin(5 * x) + np.random.default_rng(0).normal(0, 0.1, 30)), fractions.append)
    assert fractions[0] < 0.2 and fractions[-1] > 0.9
    assert np.diff(fractions).min() > -0.2  # a stage of one fit may restart, but not the whole bar
