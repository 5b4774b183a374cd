"""Tests that the step counts of a learning-rate sweep hold for a fit with the same settings."""

import pytest

from gd_core import fit, studies
from tests.support.data import load_bundled


@pytest.mark.parametrize("optimizer", ["momentum", "rmsprop", "gauss-newton", "lbfgs"])
def test_fit_at_fastest_rate_converges_in_reported_steps(optimizer):
    # The first two optimizers can pass through the convergence tolerance and leave it again.
    x, y = load_bundled("two_towns")
    options = {"loss": "cauchy", "optimizer": optimizer, "standardize": True}
    result = fit(x, y, **options)
    sweep = studies.sweep_rates(result)
    rerun = fit(x, y, rate=sweep.fastest, start=studies.get_reference_start(result), **options)
    assert rerun.status == "converged" and rerun.steps_needed == sweep.steps[sweep.fastest]


def test_batched_newton_rates_take_the_steps_of_separate_fits():
    x, y = load_bundled("food_trucks")
    sweep = studies.sweep_rates(fit(x, y, optimizer="newton", start=(0, 0), standardize=False))
    assert (sweep.fastest, sweep.steps[1.0]) == (1.0, 1) and min(sweep.diverged_rates) > 2
    for rate in [rate for rate, steps in sweep.steps.items() if steps][::4]:
        assert fit(x, y, optimizer="newton", start=(0, 0), rate=rate).steps_needed == sweep.steps[rate]


@pytest.mark.parametrize("optimizer", ["newton", "gauss-newton"])
def test_second_order_rate_just_below_two_converges(optimizer):
    # Each step multiplies the error by -0.85, so the loss settles long before the gradient does.
    x, y = load_bundled("food_trucks")
    result = fit(x, y, optimizer=optimizer, start=(0, 0), rate=1.85)
    assert result.status == "converged" and 70 < result.steps_needed < 110
