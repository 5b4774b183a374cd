"""The iterates of a descent as a data frame."""

import numpy as np
import pandas as pd

from gd_app.formatting import descriptions
from gd_app.session import comparison
from gd_app.session.results import SessionResults


def build_history_table(results: SessionResults) -> pd.DataFrame:
    """Return a table with a row for each step of each displayed run, in the data's units.

    The columns are run, step, the parameters and loss. If runs with other saved settings (pins) are compared, a final
    settings column identifies each run.
    """
    compared_runs = comparison.list_compared_runs(results)
    runs = [compared.series.run for compared in compared_runs] or results.fit.runs
    lengths = [run.steps + 1 for run in runs]
    values = np.vstack([np.column_stack([run.path, run.losses]) for run in runs])
    frame = pd.DataFrame(values, columns=[*_get_parameter_headers(results), "loss"])
    frame.insert(0, "step", np.concatenate([np.arange(length) for length in lengths]), allow_duplicates=True)
    frame.insert(0, "run", np.repeat(np.arange(len(runs)) + 1, lengths), allow_duplicates=True)
    if compared_runs:
        settings = pd.Series(
            np.repeat([descriptions.describe_method(compared.fit) for compared in compared_runs], lengths)
        )
        frame.insert(frame.shape[1], "settings", settings, allow_duplicates=True)
    return frame


def _get_parameter_headers(results: SessionResults) -> list[str]:
    """Return the parameter names. A single coefficient is labelled with the name of its input."""
    space = results.problem.space
    if space.coefficient_count == 1:
        return [f"w for {results.data.x[0].name}", *space.names[1:]]
    return list(space.names)
