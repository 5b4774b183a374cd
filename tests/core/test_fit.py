"""Tests of `fit`: convergence statuses, explicit options, scale invariance and input validation."""

import doctest

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import gd_core
from gd_core import OPTIMIZERS, SCHEDULES, InputError, Options, fit, overfitting, studies
from gd_core.analysis.basins import map_basins
from gd_core.analysis.surface import plane_for
from tests.support.data import MODEL_LOSS_PAIRS, load_bundled, make_regression_data
from tests.support.diagnostics import list_codes

TRUCKS = load_bundled("food_trucks")
S_CURVE = TRUCKS[0], 5 + 4 * np.tanh((TRUCKS[0] - 9) / 2) + np.random.default_rng(0).normal(0, 0.5, 97)
NONLINEAR_MODELS = ("network", "wave", "neuron")  # slow with a first-order optimizer


def test_package_doctest_passes():
    assert doctest.testmod(gd_core) == (0, 3)


def list_status_cases():
    """Return (model, loss, optimizer) triples that cover every pair of the three.

    The linear models and the default optimizer get every combination. Each other loss and optimizer goes to
    one of `NONLINEAR_MODELS`, in rotation.
    """
    losses = list(dict.fromkeys(loss for _, loss in MODEL_LOSS_PAIRS))
    return [
        (model, loss, optimizer)
        for model, loss in MODEL_LOSS_PAIRS
        for optimizer_index, optimizer in enumerate([None, *OPTIMIZERS])
        if optimizer is None
        or model not in NONLINEAR_MODELS
        or model == NONLINEAR_MODELS[(losses.index(loss) + optimizer_index) % len(NONLINEAR_MODELS)]
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "loss", "optimizer"), list_status_cases())
def test_status_is_valid_for_every_model_loss_and_optimizer(model, loss, optimizer):
    x, y = {"wave": load_bundled("sunspots"), "neuron": S_CURVE, "network": S_CURVE}.get(model, TRUCKS)
    y = TRUCKS[1] > 3 if loss == "log" else y
    result = fit(x, y, model=model, loss=loss, optimizer=optimizer, starts=3, units=2)
    perturbations = np.random.default_rng(0).normal(size=(result.problem.parameter_count, 200))
    perturbations *= 1e-4 / np.linalg.norm(perturbations, axis=0)
    for run in result.runs:
        assert np.isfinite(run.path).all() and np.isfinite(run.losses).all() and run.status != "diverged"
        if run.status == "converged":
            assert result.problem.full_objective.value(run.theta + perturbations).min() >= run.loss * (
                1 - 1e-12
            )
    if result.problem.has_linear_predictor or optimizer is None:
        assert result.status == "converged"


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    "settings", [{"batch": 1}, {"batch": 16}, *({"schedule": name} for name in SCHEDULES)], ids=str
)
def test_automatic_rates_work_with_every_schedule_and_batch(optimizer, settings):
    result = fit(*TRUCKS, optimizer=optimizer, starts=2, **settings)
    assert result.loss == approx(4.476971, rel=0.02)


@given(
    st.integers(0, 10**6),
    st.sampled_from(Options().compatible_losses),
    st.integers(-12, 12),
    st.integers(-12, 12),
)
def test_fit_is_scale_invariant(seed, loss, x_power, y_power):
    x, y = make_regression_data(seed)
    unscaled, scaled = (
        fit(x, y, loss=loss, starts=3),
        fit(x * 10.0**x_power, y * 10.0**y_power, loss=loss, starts=3),
    )
    assert scaled.status == unscaled.status == "converged"
    assert scaled.weights * 10.0 ** (x_power - y_power) == approx(unscaled.weights, rel=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
def test_large_x_offset_preserves_precision(standardize):
    x = np.arange(20.0)
    y = 3 * x + np.sin(x)
    result = fit(1e9 + x, y, standardize=standardize)
    assert result.status == "converged"
    assert result.weights[0] == approx(np.polyfit(x, y, 1)[0], rel=1e-12 if standardize else 1e-6)


@pytest.mark.parametrize("gap", [1e-1, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("loss", ["half-mse", "huber", "absolute"])
def test_nearly_collinear_columns_converge(gap, loss):
    x, y = make_regression_data(8, feature_count=2)
    mixed = np.c_[x[:, 0], x[:, 0] + gap * x[:, 1]] * [1e-6, 1e6]
    result = fit(mixed, y, loss=loss, loss_scale=1)
    assert result.status == "converged"
    assert result.predict(mixed) == approx(fit(x, y, loss=loss, loss_scale=1).predict(x), abs=1e-5)


@pytest.mark.parametrize("loss", Options().compatible_losses)
@pytest.mark.parametrize(
    "y", [[5, 5, 5, 5], [0, 0, 0, 0], [1, 3, 5, 7], [1e12, 1e12 + 2, 1e12 + 4, 1e12 + 6]], ids=str
)
def test_perfect_fits_converge(loss, y):
    result = fit([0, 1, 2, 3], y, loss=loss)
    assert result.status == "converged" and result.predict([0, 1, 2, 3]) == approx(y, rel=1e-14, abs=1e-6)


def test_none_and_empty_start_use_defaults():
    assert Options(degree=None, units=None, start=[{"w": 1}, []]) == Options(start={"w": 1})


def test_predict_rejects_reordered_dataframe_columns():
    x, y = make_regression_data(9, feature_count=2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    assert fit(frame, y).predict(frame) == approx(fit(x, y).predict(x))
    with pytest.raises(InputError, match="in order"):
        fit(frame, y).predict(frame[["b", "a"]])


def test_redundant_columns_are_reported_and_dropped():
    x, y = make_regression_data(9, feature_count=2)
    wide = np.c_[x[:, 0], np.full(40, 0.1), 1.8 * x[:, 0] + 32, x[:, 1]]
    result = fit(wide, y, names=["celsius", "site", "fahrenheit", "wind"])
    assert [
        (item.code, item.values["feature"], item.values["is_constant"]) for item in result.diagnostics
    ] == [("redundant-feature", "site", True), ("redundant-feature", "fahrenheit", False)]
    assert result.weights[1:3].tolist() == [0, 0] and result.predict(wide) == approx(fit(x, y).predict(x))


@pytest.mark.parametrize("steps", [0, 1, 7, 12_345])
def test_explicit_step_count_runs_past_convergence(steps):
    result = fit(*TRUCKS, steps=steps)
    assert [(run.path.shape, run.losses.shape) for run in result.runs] == [((steps + 1, 2), (steps + 1,))] * 8
    assert result.status == ("converged" if steps > 1000 else "unfinished")


@pytest.mark.parametrize(("rate", "steps"), [(10, None), (10, 1), (0.0244, 5), (0.0244, 3000), (1e40, 100)])
def test_divergence_keeps_finite_path_and_suggests_stable_rate(rate, steps):
    result = fit(*TRUCKS, rate=rate, steps=steps)
    assert {run.status for run in result.runs} == {"diverged"} and not result.valleys
    assert all(np.isfinite(run.path).all() and np.isfinite(run.losses).all() for run in result.runs)
    with pytest.raises(InputError, match="diverged"):
        result.predict(7)
    assert fit(*TRUCKS, rate=result.recommended_rate).status == "converged"


def test_plateau_saddle_and_decayed_rate_give_stalled_status():
    plateau = fit(*TRUCKS, model="neuron", start=(0, 12), optimizer="gd")
    saddle = fit(
        [-2, -1, 1, 2] * 2, [-6, -3, 3, 6, 6, 3, -3, -6], loss="cauchy", loss_scale=0.3, start=(0, 0)
    )
    decayed = fit(*TRUCKS, rate=0.01, steps=100, schedule="step")
    for result, keyword in ((plateau, "plateau"), (saddle, "saddle"), (decayed, "rate decayed")):
        assert (
            result.status == "stalled" and keyword in result.best.termination.message and not result.valleys
        )


def test_neuron_has_both_converged_and_stalled_runs():
    assert {run.status for run in fit(*S_CURVE, model="neuron", starts=16).runs} == {"converged", "stalled"}


def test_neuron_on_non_saturating_data_reports_no_minimum():
    result = fit(*TRUCKS, model="neuron")
    assert result.status == "stalled" and result.loss < fit(*TRUCKS).loss
    assert "diverging-parameters" in list_codes(result)


def test_equivalent_wave_parameters_count_as_one_minimum():
    x, y = load_bundled("sunspots")
    best = fit(x, y, model="wave")
    w, b = best.weights[0], best.intercept
    equivalent = fit(x, y, model="wave", start=[(w, b), (w, b + 2 * np.pi), (-w, np.pi - b)])
    assert [valley.starts for valley in equivalent.valleys] == [3]


def test_seed_and_ranges_determine_starts():
    def get_starts(**options):
        return np.array([run.path[0] for run in fit(*TRUCKS, steps=0, standardize=False, **options).runs])

    assert (get_starts(seed=1) == get_starts(seed=1)).all() and (
        get_starts(seed=1) != get_starts(seed=2)
    ).all()
    bounded = get_starts(w_range=(-10, 0), b_range=(5, 5), start=(1, 2), starts=4)
    assert (
        bounded[0].tolist() == [1, 2]
        and (bounded[1:, 1] == 5).all()
        and (np.abs(bounded[1:, 0] + 5) <= 5).all()
    )


def test_steps_needed_is_first_converged_step():
    step_count = fit(*TRUCKS, rate=0.02, start=(0, 0)).steps_needed
    assert [fit(*TRUCKS, rate=0.02, start=(0, 0), steps=n).status for n in (step_count - 1, step_count)] == [
        "unfinished",
        "converged",
    ]


def test_rate_sweep_finds_theoretical_optimal_rate():
    x = TRUCKS[0]
    eigenvalues = np.linalg.eigvalsh([[np.mean(x * x), x.mean()], [x.mean(), 1]])
    sweep = studies.sweep_rates(fit(*TRUCKS, standardize=False, start=(0, 0)))
    assert sweep.diverged_rates == {rate for rate in sweep.steps if rate > 0.02432389} != set()
    assert sweep.fastest == approx(2 / eigenvalues.sum(), rel=0.003)
    assert all(steps is None for rate, steps in sweep.steps.items() if rate > 2 / eigenvalues[1])


def test_the_basin_map_agrees_with_single_runs():
    x, y = load_bundled("two_towns")
    result = fit(x, y, loss="cauchy", loss_scale=1.5)
    basins = map_basins(result, plane_for(result, result.best.theta, result.runs))
    assert set(basins.valley.flat) == {0, 1}
    for row, column in [(0, 0), (3, -2), (-1, 5), (-4, -4)]:
        start = result.problem.space.to_user(basins.grid[:, row, column, None])[:, 0]
        single_run = fit(x, y, loss="cauchy", loss_scale=1.5, start=start)
        assert single_run.loss == approx(result.valleys[basins.valley[row, column]].loss)


@pytest.mark.parametrize(("row_count", "fold_count"), [(50, 5), (250, 2), (500, 1)])
def test_held_out_error_excludes_training_rows(row_count, fold_count):
    x, y = make_regression_data(10, row_count=row_count)
    folds, errors = np.random.default_rng(3).permutation(row_count) // (row_count // 5), []
    for is_held_out in (folds == fold for fold in range(fold_count)):
        line = np.polyfit(x[~is_held_out, 0], y[~is_held_out], 1)
        errors.append(np.polyval(line, x[is_held_out, 0]) - y[is_held_out])
    score = overfitting.compute_holdout_score(fit(x, y, seed=3))
    assert score.fold_count == fold_count and score.rmse == approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([], [], {}, "at least 2 rows"),
        ([1], [2], {}, "at least 2 rows"),
        ([0.1] * 3, [1, 2, 3], {}, "x is constant"),
        ([1, 2], [1, 2, 3], {}, "shape"),
        ([1, np.nan], [1, 2], {}, "x holds nan"),
        ([1, 2], [1, 1e200], {}, "y holds 1e.200"),
        ([1e-80, 2e-80], [1, 2], {}, "too small"),
        (["a", "b"], [1, 2], {}, "numbers only"),
        (np.ma.array([1, 2, 3], mask=[0, 0, 1]), [1, 2, 9], {}, "masked"),
        (np.array(["2020-01-01", "2020-01-02"], "M8[us]"), [1, 2], {}, "numbers only"),
        ([1, 2], [1, 2], {"rate": -1}, "rate must be"),
        ([1, 2], [1, 2], {"rate": np.nan}, "rate must be"),
        ([1, 2], [1, 2], {"steps": 1.5}, "whole number"),
        ([1, 2], [1, 2], {"standardize": "no"}, "True or False"),
        ([1, 2], [1, 2], {"starts": 0}, "whole number"),
        ([1, 2], [1, 2], {"loss": "tukey"}, "Choose from half-mse"),
        ([1, 2], [1, 2], {"start": (1, 2, 3)}, "needs 2 numbers"),
        ([1, 2], [1, 2], {"steps": 10**6, "starts": 64}, "exceeds the limit"),
        (range(10**5), range(10**5), {"steps": 10**5, "loss": "huber"}, "100,000 rows exceeds the limit"),
    ],
)
def test_invalid_input_raises_with_reason(x, y, options, message):
    with pytest.raises(InputError, match=message):
        fit(x, y, **options)


@pytest.mark.slow
def test_rate_sweep_allows_enough_steps_for_lbfgs():
    x, y = load_bundled("lunch_rush")
    assert studies.sweep_rates(fit(x, y, degree=8, optimizer="lbfgs")).fastest


def test_mini_batch_noise_is_not_reported_as_overshooting():
    result = fit(*TRUCKS, optimizer="sgd", rate=0.001, epochs=5, start=(0, 0))
    assert result.status == "unfinished" and "mini-batches" in result.best.termination.message
