"""Diagnostics that depend only on the data and the model: encodings, input origins and separable classes."""

from collections.abc import Iterator

import numpy as np

from gd_core.dataset import Dataset
from gd_core.diagnostics import Diagnostic
from gd_core.formula.model import FormulaModel
from gd_core.formula.structure import find_subtracted_constants
from gd_core.problem.data_problem import Problem

MAX_DAYS = 2_932_897  # from 1970 to the year 10000


def diagnose_encodings(problem: Problem) -> Iterator[Diagnostic]:
    """Yield how a binary target and each categorical input are encoded."""
    dataset = problem.dataset
    if dataset.outcomes:
        labels = dict(zip(("negative", "positive"), dataset.outcomes, strict=True))
        if problem.is_binary:
            yield Diagnostic("positive-class", {"target": dataset.y_name or "y"} | labels)
        else:
            yield Diagnostic("target-encoding", labels)
    for column, categories in dataset.categories.items():
        yield Diagnostic("reference-category", {"column": dataset.labels[column], "category": categories[0]})


def diagnose_input_origins(problem: Problem) -> Iterator[Diagnostic]:
    """Yield a note for each date or shifted input of a formula, which says what value it is counted from."""
    if isinstance(problem.model, FormulaModel):
        yield from diagnose_formula_origins(problem.model, problem.dataset)


def diagnose_formula_origins(model: FormulaModel, dataset: Dataset) -> Iterator[Diagnostic]:
    """Yield a note for each date or shifted input of `model`, which says what value it is counted from."""
    for name, column in model.inputs.items():
        label, origin = dataset.labels[column], model.origins.get(column)
        if column not in dataset.date_columns:
            if origin is not None:
                yield Diagnostic("input-origin", {"column": label, "origin": origin})
        elif origin is not None:
            yield Diagnostic("date-origin", {"column": label, "name": name, "origin": origin})
        else:
            offsets = [offset for offset in find_subtracted_constants(model.tree, name) if offset < MAX_DAYS]
            yield Diagnostic("date-input", {"column": label, "name": name, "offsets": offsets})


def diagnose_separation(problem: Problem) -> Diagnostic:
    """Return the warning for a `problem` with separable classes. It cites a category with one outcome, if any."""
    dataset = problem.dataset
    for column, categories in dataset.categories.items():
        for index, category in enumerate(categories):
            targets = dataset.y[dataset.x[:, column] == index]
            if targets.size and not np.ptp(targets):
                outcome = dataset.outcomes[int(targets[0])]
                values = {"column": dataset.labels[column], "category": category, "outcome": outcome}
                return Diagnostic("separable-classes", values)
    return Diagnostic("separable-classes")
