"""The loss on a slice through a linear model with many parameters."""

import numpy as np
import pytest

from gd_core import fit, surface


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "huber", "penalty": 0.1}, {"model": "logistic"}, {"sigma": np.linspace(1, 2, 50)}],
)
def test_slice_has_the_loss_of_the_full_objective(options):
    rng = np.random.default_rng(0)
    x = rng.normal(10, 3, size=(50, 5))
    result = fit(x, (x[:, 0] + rng.normal(0, 3, 50) > 10).astype(float), **options)
    plane = surface.plane_for(result, result.best.theta, result.runs, (3, 1))
    grid = plane.build_grid(30)
    expected = result.problem.full_objective.value(plane.to_parameters(grid)).reshape(30, 30)
    np.testing.assert_allclose(plane.compute_loss(grid), expected, rtol=1e-10)
