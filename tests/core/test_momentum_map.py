"""Tests of the map of steps over the learning rate and momentum."""

import numpy as np
import pytest
from pytest import approx

from gd_core import fit
from gd_core.analysis import map_momentum
from tests.support.data import load_bundled

X, Y = load_bundled("food_trucks")


@pytest.mark.parametrize("optimizer", ["momentum", "nesterov"])
def test_map_matches_stability_limit_and_single_fits(optimizer):
    options = {"optimizer": optimizer, "start": (0, 0), "standardize": False}
    result = map_momentum(fit(X, Y, **options))
    design = np.c_[X, np.ones(len(X))]
    rates, betas = np.meshgrid(result.rates, result.betas)
    limit = 2 * (1 + betas) / np.linalg.eigvalsh(design.T @ design / len(X))[-1]
    limit /= 1 + 2 * betas if optimizer == "nesterov" else 1
    assert result.is_diverged[rates > 1.01 * limit].all() and not result.is_diverged[rates < limit].any()

    for index in map(tuple, np.argwhere(np.isfinite(result.steps))[::25]):
        expected = fit(X, Y, rate=rates[index], beta=betas[index], **options).steps_needed
        assert result.steps[index] == approx(expected, rel=0.25)
    assert (
        fit(X, Y, rate=result.best.rate, beta=result.best.beta, **options).steps_needed == result.best.steps
    )


def test_nonsmooth_loss_has_no_map():
    assert map_momentum(fit(X, Y, loss="absolute", steps=1)) is None
