"""Derive implementations that train on shifted and scaled features, and report in either units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gd_core.arrays import Array
from gd_core.checking.simulation import CandidateImplementation
from gd_core.problem.data_problem import Problem


def compute_unscaled_features(problem: Problem) -> Array:
    """Return the features that the coefficients multiply, in the data's units, as (rows, coefficients)."""
    b_index = problem.space.coefficient_count
    return (problem.space.from_user_matrix[: b_index + 1, :b_index].T @ problem.full_objective.x.T).T


def compute_user_penalty(problem: Problem) -> Array | None:
    """Return the penalty matrix that applies to parameters in the data's units, or None without a penalty."""
    penalty = problem.full_objective.penalty
    return None if penalty is None else penalty @ problem.space.from_user_matrix


def build_scaling_matrix(correct: CandidateImplementation, centre: Array, scale: Array) -> Array:
    """Return the matrix that maps parameters for x to parameters for `(x - centre) / scale`."""
    matrix, b_index = np.eye(len(correct.report_matrix)), len(scale)
    matrix[:b_index, :b_index], matrix[b_index, :b_index] = np.diag(np.where(scale, scale, 1)), centre
    return matrix


def build_rescaled_variants(
    correct: CandidateImplementation, x: Array, y: Array, centre: Array, scale: Array
) -> tuple[CandidateImplementation, CandidateImplementation]:
    """Return two implementations that train on `(x - centre) / scale` and `y`.

    The first reports its parameters in the scaled units, and the second converts them to the units of `x`.
    """
    b_index, start = len(scale), correct.start
    scaled_x = (x - centre) / np.where(scale, scale, 1)
    on_scaled_data = correct.with_data(np.vstack([scaled_x.T, np.ones(len(y))]).T, y[:, None])
    report = correct.report_matrix.copy()
    report[: b_index + 1, : b_index + 1] = np.eye(b_index + 1)
    unconverted = replace(on_scaled_data, report_matrix=report).with_start(start)
    converted = replace(
        unconverted,
        report_matrix=np.linalg.solve(build_scaling_matrix(correct, centre, scale), report).astype(float),
    )
    if start[: b_index + 1].any():
        converted = converted.with_start(start)
    return unconverted, converted


def iter_standardized_variants(
    correct: CandidateImplementation, problem: Problem, standardize_y: bool = False
) -> Iterator[tuple[CandidateImplementation, CandidateImplementation]]:
    """Yield the (unconverted, converted) implementations on standardized x, for ddof 0 and 1.

    With `standardize_y`, y is standardized as well. If the settings standardize x, a penalty applies to the
    coefficients in the data's units. Otherwise it applies to those that the loop updates.
    """
    x, y, penalty = compute_unscaled_features(problem), problem.y, compute_user_penalty(problem)
    for ddof in (0, 1):  # numpy divides by n, and pandas by n − 1
        target = (y - y.mean()) / (y.std(ddof=ddof) or 1) if standardize_y else y
        unconverted, converted = build_rescaled_variants(
            correct, x, target, x.mean(axis=0), x.std(axis=0, ddof=ddof)
        )
        if penalty is not None and problem.space.standardized:
            scaled_penalty = penalty @ converted.report_matrix
            unconverted, converted = (
                unconverted.with_penalty(scaled_penalty),
                converted.with_penalty(scaled_penalty),
            )
        yield unconverted, converted
