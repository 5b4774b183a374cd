"""Joining of a run to its continuation by another method."""

from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.solver.runs import Run


def stack_final_parameters(runs: list[Run]) -> Array:
    """Return the last iterate of each run: (parameters, runs)."""
    return np.hstack([run.theta for run in runs])


def prepend_iterate(run: Run, theta: Array, loss: float) -> Run:
    """Return `run` with the point `theta`, (parameters, 1), and its `loss` inserted before its first iterate."""
    return replace(
        run, scaled_iterates=np.hstack([theta, run.scaled_iterates]), losses=np.append(loss, run.losses)
    )


def append_continuations(runs: list[Run], groups: list[list[Run]], continuations: list[Run]) -> list[Run]:
    """Return `runs` extended by further steps: each of `continuations` follows every run of its entry in `groups`."""
    extended = {
        run: replace(
            continuation,
            scaled_iterates=np.hstack([run.scaled_iterates, continuation.scaled_iterates[:, 1:]]),
            losses=np.append(run.losses[:-1], continuation.losses),
            refinement_start_step=run.steps
            if run.refinement_start_step is None
            else run.refinement_start_step,
        )
        for group, continuation in zip(groups, continuations, strict=True)
        for run in group
    }
    return [extended.get(run, run) for run in runs]
