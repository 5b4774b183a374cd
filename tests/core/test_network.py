"""A least-squares network converges from every start, to a minimum of its documented objective."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares

from gd_core import fit
from gd_core.models import Network

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 5, 120)
Y = np.exp(X) / 20 + RNG.normal(0, 0.2, len(X))


@pytest.mark.parametrize(
    "options", [{}, {"loss": "mse"}, {"sigma": np.linspace(0.1, 0.4, len(X))}, {"standardize": False}]
)
def test_every_run_converges_with_falling_losses_that_match_its_path(options):
    result = fit(X, 100 + 30 * Y, model="network", starts=3, **options)
    for run in result.runs:
        assert run.status == "converged" and run.steps < 200
        assert run.losses == approx(result.problem.objective.value(run.scaled_iterates), rel=1e-9)
        assert (np.diff(run.losses) <= 1e-12 * run.losses[1:]).all()


def test_scipy_cannot_lower_the_penalized_loss():
    x, penalty = (X - X.mean()) / X.std(), 1e-5
    result = fit(x, Y, model="network", units=3, starts=2, penalty=penalty)

    def compute_residuals(theta):
        w, b, v, c = theta[0:6:2], theta[1:6:2], theta[6:9], theta[9]
        errors = (np.tanh(np.outer(x, w) + b) @ v + c - Y) / np.sqrt(len(x))
        return np.append(errors, np.sqrt(penalty) * np.concatenate([w, b, v / result.problem.target_scale]))

    peer = least_squares(compute_residuals, result.weights + 1e-3, ftol=1e-14, xtol=1e-14, gtol=1e-14)
    assert result.loss == approx(peer.cost, rel=1e-9)


def test_hidden_unit_equals_tanh_without_overflow():
    z = np.array([-1e300, -800, -20, -1, -1e-9, 0, 1e-9, 0.3, 20, 800, 1e300])
    with np.errstate(over="raise", invalid="raise"):
        prediction = Network().predict(
            np.column_stack([z, np.ones_like(z)]), np.array([[1.0], [0], [1], [0]])
        )
    assert prediction[:, 0] == approx(np.tanh(z), abs=4e-16, rel=0)


def test_large_table_converges_on_all_rows():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 5, 12_000)
    result = fit(x, np.exp(x) / 20 + rng.normal(0, 0.2, len(x)), model="network", starts=1)
    assert result.status == "converged" and result.steps < 200
    assert result.loss == approx(result.problem.objective.value(result.best.theta)[0], rel=1e-12)
