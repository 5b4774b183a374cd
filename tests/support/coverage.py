"""Simulation of how often the 95% intervals of a fit contain the truth."""

from collections import Counter

import numpy as np
from scipy.stats import qmc

from gd_core import fit
from gd_core.formula.parsing import parse_formula
from gd_core.formula.tree import evaluate_tree


def simulate_coverage(formula, truth, derived, x, noise, table_count, weighting=None, is_line=False):
    """Return the coverage of each parameter, the band, the expression `derived` and the inverse, by name.

    The tables follow `formula` at the parameters `truth`, with normal noise whose standard deviation is
    `noise(x)`. It is drawn from a Sobol sequence, which needs fewer tables for the same precision. `weighting` is
    None, "sigma" or "sample_weight". With `is_line`, the built-in line is fitted in place of `formula`.
    """

    def evaluate_truth(expression, inputs=0.0):
        return evaluate_tree(parse_formula(expression).right, truth | {"x": inputs})

    unknown_x, hit_counts = np.quantile(x, 0.4), Counter()
    unknown_mean = evaluate_truth(formula, unknown_x)
    options = {"starts": 1} if is_line else {"formula": formula}
    if weighting:
        options[weighting] = noise(x) if weighting == "sigma" else 7 / noise(x) ** 2
    for *errors, unknown_error in qmc.MultivariateNormalQMC(np.zeros(len(x) + 1), rng=0).random(table_count):
        result = fit(x, evaluate_truth(formula, x) + noise(x) * np.array(errors), **options)
        solutions = result.predict_inverse(unknown_mean + noise(unknown_x) * unknown_error).solutions
        checks = {name: (truth[name], [limits]) for name, limits in result.confidence_intervals.items()} | {
            "band": (unknown_mean, [np.ravel(result.confidence_band([unknown_x]))]),
            "derived": (evaluate_truth(derived), [result.derive(derived)[2:]]),
            "inverse": (unknown_x, [solution[2:] for solution in solutions]),
        }
        for name, (value, intervals) in checks.items():
            hit_counts[name] += any(low <= value <= high for low, high in intervals)
    return {name: count / table_count for name, count in hit_counts.items()}
