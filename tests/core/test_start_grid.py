"""The paths from a grid of starts, which the player shows under the pointer."""

import numpy as np
import pytest

import gd_core
from gd_core.analysis import compute_grid_paths, plane_for

X = np.linspace(1, 5, 30)
Y = 2 * X - 1 + np.sin(7 * X)


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0.05},
        {"rate": 0.2},  # diverges
        {"rate": 0.05, "optimizer": "momentum", "penalty": 0.1},
        {"rate": 0.05, "degree": 2, "standardize": True},
        {"rate": 0.05, "loss": "huber"},  # not a linear iteration
    ],
)
def test_grid_path_equals_a_run_from_its_start(options):
    options = {"steps": 20, "standardize": False} | options
    result = gd_core.fit(X, Y, **options)
    plane = plane_for(result, result.best.theta, result.runs)
    paths = compute_grid_paths(result, plane, result.best.theta)
    starts = result.problem.space.to_user(plane.to_parameters(plane.build_grid(paths.grid_size)))
    for index in (0, 7, 3 * paths.grid_size + 1, paths.grid_size**2 - 1):
        run = gd_core.fit(X, Y, start=starts[:, index], **options).best
        expected = plane.to_plane(run.scaled_iterates)
        np.testing.assert_allclose(paths.points[:, index, :21], expected, rtol=1e-8, atol=1e-9)


def test_paths_of_an_automatic_fit_all_end_at_the_minimum():
    result = gd_core.fit(X, Y)
    plane = plane_for(result, result.best.theta, result.runs)
    paths = compute_grid_paths(result, plane, result.best.theta)
    assert np.abs(paths.points[..., -1] - result.best.theta).max() < 1e-6
    assert set(paths.minimum_indices) == {0}
