"""A fit by group as a table with one row for each group."""

import math
from collections.abc import Hashable
from typing import Any

import pandas as pd

from gd_app.formatting.groups import GroupReport, list_group_headings
from gd_core import Estimate

ESTIMATE_SUFFIXES = ("", " standard error", " 95% low", " 95% high")


def build_group_table(report: GroupReport) -> pd.DataFrame:
    """Return each group's status and unrounded estimates. An inverse without a unique solution is empty."""
    fit, (group_name, *headings) = report.fit, list_group_headings(report)

    def list_values(label: Hashable) -> list[Any]:
        """Return the table row of the group `label`: its row count, status, and each estimate with its errors."""
        estimates = [
            *fit.estimates[label].values(),
            *(by_label[label] for by_label in (*report.derived.values(), *report.predictions.values())),
        ]
        for results in report.inverses:
            solutions = results[label].solutions
            estimates.append(solutions[0] if len(solutions) == 1 else Estimate(math.nan))
        numbers = [math.nan if value is None else value for estimate in estimates for value in estimate]
        return [label, fit.row_counts[label], fit.status[label], *numbers]

    columns = [heading + suffix for heading in headings for suffix in ESTIMATE_SUFFIXES]
    return pd.DataFrame(map(list_values, fit.labels), columns=[group_name, "rows", "status", *columns])
