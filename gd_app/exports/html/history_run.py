"""Conversion of a user's parameter history to a `Run` that the player can display."""

from contextlib import suppress
from typing import Any

import numpy as np

from gd_core import InputError, Run
from gd_core.analysis import SURFACE_ROW_COUNT
from gd_core.arrays import Array
from gd_core.checking import MAX_HISTORY_ROWS, History
from gd_core.lowlevel import MAX_MAGNITUDE, UNFINISHED, Problem

CHUNK_STEP_COUNT = 500  # steps per evaluation of the objective


def convert_history_to_run(history: Any, problem: Problem) -> tuple[Run, list[str]]:
    """Return `history` as a run with the loss of `problem` at each iterate, and notes for the user.

    The run ends before the first non-finite or oversized iterate. Raises InputError if that is the first.
    """
    points, notes = _parse_history(history, problem.space.names)
    sampled_problem = problem.sample_problem(SURFACE_ROW_COUNT)
    with np.errstate(all="ignore"):
        iterates = problem.space.from_user(points.T)
        chunks = np.split(iterates, range(CHUNK_STEP_COUNT, len(points), CHUNK_STEP_COUNT), axis=1)
        losses = np.concatenate([sampled_problem.objective.value(chunk) for chunk in chunks])
    finite = (np.abs(points) <= MAX_MAGNITUDE).all(axis=1) & np.isfinite(losses)
    row_count = int(np.logical_and.accumulate(finite).sum())
    if row_count == 0:
        raise InputError(
            "The loss has no finite value at the start of the path, so there is nothing to draw."
        )
    if row_count < len(points):
        notes.append(
            f"Your path is drawn up to step {row_count - 1:,}. After it comes nan, inf or a huge number."
        )
    if sampled_problem is not problem:
        notes.append("The loss along your path is measured on the surface's sample of the rows.")
    return Run(iterates[:, :row_count], losses[:row_count], UNFINISHED, problem.space), notes


def _parse_history(history: Any, names: tuple[str, ...]) -> tuple[Array, list[str]]:
    """Return the iterates in `history`, (steps + 1, parameters), and notes for the user.

    `history` has a row for each step, as an array, a data frame or printed text. If the rows hold more than the
    parameters `names`, such as step numbers or losses, the checker's parser reads them, and skipped steps are
    interpolated linearly.
    """
    with suppress(TypeError, ValueError, KeyError):
        rows = history.to_dict("records") if hasattr(history, "columns") else history
        points = np.array([_flatten_row(row, names) for row in rows], dtype=float)
        if not isinstance(history, str) and len(points) > 1 and points.shape[1] == len(names):
            return points, []
    parsed = History.parse(history, names)
    steps, notes = parsed.steps - parsed.steps[0], []
    if len(steps) == MAX_HISTORY_ROWS:
        notes.append(
            f"Your path ends after {MAX_HISTORY_ROWS} rows. For more, give only {', '.join(names)} in each row."
        )
    if steps[-1] >= len(steps):
        notes.append("Your history skips steps, so your path is drawn straight between those that it gives.")
    columns = [np.interp(range(steps[-1] + 1), steps, values) for values in parsed.points.T]
    return np.column_stack(columns), notes


def _flatten_row(row: Any, names: tuple[str, ...]) -> Array:
    """Return `row` as a 1-D array.

    It may be an array, a sequence such as (w, b) where w is an array, or a dictionary keyed by `names`.
    """
    if isinstance(row, dict):
        row = [row[name] for name in names] if len(row) == len(names) else []
    if isinstance(row, list | tuple):
        return np.concatenate([np.ravel(part) for part in row])
    return np.ravel(row)
