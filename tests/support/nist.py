"""Parser for NIST's nonlinear regression reference files, shared by the tests and the benchmarks."""

import re
from typing import NamedTuple

import numpy as np


class NistProblem(NamedTuple):
    """A NIST problem: its formula, data, certified results and two official starting points."""

    formula: str
    x: np.ndarray
    y: np.ndarray
    parameters: dict
    standard_errors: dict
    residual_sum_of_squares: float
    starts: list


def read_problem(path):
    text = path.read_text()
    formula = " ".join(re.search(r"(?ms)^\s*((?:y|log\[y\])\s*=.*?)\+\s*e\s*$", text)[1].split())
    rows = {
        name: [float(cell) for cell in rest.split()]
        for name, rest in re.findall(r"(?m)^\s*(b\d+) =(.*)", text)
    }
    far_start, near_start, parameters, standard_errors = (
        {name: row[i] for name, row in rows.items()} for i in range(4)
    )
    rss = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
    table = np.loadtxt(path, skiprows=60)
    return NistProblem(
        formula, table[:, 1:], table[:, 0], parameters, standard_errors, rss, [far_start, near_start]
    )
