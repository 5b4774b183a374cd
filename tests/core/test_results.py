"""Tests of `Fit` as a Python object, of optimizer options, and of datasets with redundant columns."""

import inspect
import pickle
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import scipy
from pytest import approx

from gd_core import OPTIMIZERS, InputError, Options, descent, fit, studies
from gd_core.curvature import SecondOrderObjective
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.second_order import SaddleFreeNewton
from tests.support.data import load_bundled, load_xy, make_regression_data
from tests.support.diagnostics import get_values

TRUCKS = load_bundled("food_trucks")


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "wave"}, {"loss": "absolute"}, {"formula": "a*sigmoid(b*x) + c"}, {"optimizer": "lbfgs"}],
    ids=str,
)
def test_result_has_short_repr_pickles_and_copies_its_data(options):
    x, y = np.copy(TRUCKS)
    result = fit(x, y, **options)
    x[:], y[:] = 0, 0
    copy = pickle.loads(pickle.dumps(result))
    assert max(len(repr(part)) for part in (result, result.best, *result.valleys)) < 200
    assert copy.errors == result.errors == fit(*TRUCKS, **options).errors and copy.notes == result.notes


def test_fit_signature_lists_every_option():
    assert {field.name for field in fields(Options)} <= set(inspect.signature(fit).parameters)


def test_default_fit_runs_every_step_through_descend():
    steps = []

    def record_steps(frame, event, _):
        if event == "call" and frame.f_code is descent.descend.__code__:
            steps.extend(frame.f_locals["steps"])

    sys.setprofile(record_steps)
    try:
        step_count = fit(*TRUCKS).steps
    finally:
        sys.setprofile(None)
    assert set(steps) == set(range(step_count))


def test_none_uses_default_and_invalid_names_raise():
    assert fit(*TRUCKS, penalty=None, seed=None).best.path == approx(fit(*TRUCKS).best.path)
    for names in (["a", "b"], "population", 3):
        with pytest.raises(InputError, match="one name for each column"):
            fit(*TRUCKS, names=names)


def test_two_rows_have_no_standard_errors():
    result = fit([1, 2], [3, 5])
    assert result.standard_errors is result.least_squares.standard_errors is None


def test_reordered_pandas_labels_raise():
    x, y = make_regression_data(9, feature_count=2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    result = fit(frame, y)
    assert result.predict(frame.iloc[3]) == approx(result.predict(x[3]))
    with pytest.raises(InputError, match="in order"):
        result.predict(frame.iloc[3][["b", "a"]])
    with pytest.raises(InputError, match="different orders"):
        fit(frame, pd.Series(y).sort_values())


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_penalty_on_redundant_columns_is_order_invariant(order):
    x = np.eye(3).repeat(2, 0)[:, order]
    result = fit(x, [10, 12, 20, 22, 40, 42], penalty=0.1)
    assert result.status == "converged" and result.predict(x[::2]) == approx([14.08, 21.77, 37.15], abs=0.005)


def test_explicit_rate_keeps_redundant_columns():
    x, y = [(2104, 5, 1, 45), (1416, 3, 2, 40), (852, 2, 1, 35)], [460, 232, 178]
    result = fit(x, y, rate=5e-7, steps=1000, start=[0] * 5)
    assert result.best.values == approx(
        [0.20396569, 0.00374919, -0.0112487, -0.0658614, -0.00223541], abs=5e-8
    )
    assert result.loss == approx(686.703412, abs=5e-7)


def test_standardized_house_fit_matches_reference_values(reference):
    x, y = load_xy(reference / "course" / "houses.txt", skiprows=1)
    result = fit(x, y, standardize=True, rate=0.1, steps=1000, start=[0] * 5)
    assert result.best.theta[:, 0] == approx(
        [110.560398, -21.267151, -32.707181, -37.970159, 363.156081], abs=1e-6
    )
    assert result.predict([1200, 3, 1, 40]) == approx([318.709092], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_explicit_optimizer_disables_refinement(optimizer):
    x, y = make_regression_data(1)
    result = fit(1000 + x, y, optimizer=optimizer, loss="huber", standardize=False, starts=1)
    # An automatic rate needs a descent direction, so Newton's method uses the absolute curvatures.
    expected = SaddleFreeNewton if optimizer == "newton" else type(OPTIMIZERS[optimizer])
    assert type(result.config.optimizer) is expected and result.best.refinement_start_step is None


def test_gauss_newton_and_lbfgs_match_scipy_in_few_steps():
    x = np.linspace(0, 3, 40)
    y = 2 * np.exp(-1.3 * x) + np.random.default_rng(0).normal(0, 0.05, 40)
    expected = scipy.optimize.curve_fit(lambda x, a, b: a * np.exp(b * x), x, y, xtol=1e-14, ftol=1e-14)[0]
    for optimizer, max_steps in (("gauss-newton", 15), ("lbfgs", 40)):
        result = fit(x, y, formula="a*exp(b*x)", optimizer=optimizer, start=(1, 1))
        assert result.weights == approx(expected) and result.steps_needed <= max_steps


def test_beta_is_applied_or_reported_unused():
    def fit_path(**options):
        return fit(*TRUCKS, rate=0.01, steps=20, start=(0, 0), **options).best.path

    assert fit_path(optimizer="momentum", beta=0) == approx(fit_path())
    assert fit_path(optimizer="adam", beta=0, beta2=0) == approx(fit_path(optimizer="rmsprop", beta=0))
    assert fit_path(optimizer="rmsprop", beta2=0.5) == approx(fit_path(optimizer="rmsprop", beta=0.5))
    assert get_values(fit(*TRUCKS, beta=0.5), "unused-option")["option"] == "beta"


@pytest.mark.parametrize(
    "options", [{"optimizer": "adam", "batch": 8}, {"optimizer": "nesterov"}, {"schedule": "line-search"}]
)
def test_step_details_reproduce_next_iterate(options):
    result = fit(*TRUCKS, steps=30, **options)
    details = studies.compute_step_details(result, result.runs[2], 17)
    assert result.runs[2].scaled_iterates[:, 17] - details.rate * details.direction == approx(
        result.runs[2].scaled_iterates[:, 18]
    )


def test_chunked_objective_matches_unchunked():
    chunked = fit(*make_regression_data(2, 3000, 2), loss="cauchy", penalty=0.2, steps=0).problem.objective
    unchunked, theta = (
        SecondOrderObjective(**{field.name: getattr(chunked, field.name) for field in fields(chunked)}),
        np.random.default_rng(0).normal(size=(3, 11)),
    )
    assert isinstance(chunked, ChunkedObjective)
    for name in ("value", "gradient", "hessian", "gauss_newton"):
        assert getattr(chunked, name)(theta) == approx(getattr(unchunked, name)(theta), rel=1e-11)
