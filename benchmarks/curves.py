"""Benchmark formulas and Python functions against scipy and lmfit."""

import os
import warnings
from pathlib import Path
from typing import Any

import lmfit
import numpy as np
from scipy.optimize import curve_fit, minimize, rosen

import gd_core
from benchmarks.timing import print_comparison, time_interleaved
from gd_core.formula.model import bind_formula
from gd_core.formula.parsing import parse_formula
from gd_core.formula.tree import evaluate_tree
from tests.support import nist

REFERENCE_DIRECTORY = Path(os.environ.get("DESCENT_LAB_REFERENCE", "../shared/reference"))


def run_scipy_multistart(problem: nist.NistProblem) -> float:
    """Return the lowest residual sum of squares from 100 random starts of `curve_fit`.

    Each initial parameter is ±10^u, with u uniform in (−3, 3).
    """
    model, rng = (
        bind_formula(parse_formula(problem.formula), problem.x.shape[1], ()),
        np.random.default_rng(0),
    )
    y, best_rss = model.logarithm(problem.y) if model.logarithm else problem.y, np.inf
    inputs = {name: problem.x[:, column] for name, column in model.inputs.items()}

    def evaluate_curve(_: object, *values: float) -> Any:
        return evaluate_tree(model.tree, inputs | dict(zip(model.names, values, strict=True)))

    for _ in range(100):
        start = rng.choice([-1, 1], len(model.names)) * 10 ** rng.uniform(-3, 3, len(model.names))
        try:
            parameters = curve_fit(evaluate_curve, problem.x[:, 0], y, start)[0]
        except RuntimeError:
            continue
        best_rss = np.fmin(best_rss, np.sum((evaluate_curve(None, *parameters) - y) ** 2))
    return float(best_rss)


def benchmark_nist() -> None:
    """Time NIST's nonlinear problems against multistart `curve_fit`, and count those that each solves."""
    problems = [
        nist.read_problem(path) for path in sorted((REFERENCE_DIRECTORY / "nist" / "nonlinear").iterdir())
    ]
    rss_by_solver: dict[str, list[float]] = {}
    our_seconds, peer_seconds = time_interleaved(
        lambda: rss_by_solver.update(
            ours=[2 * len(p.y) * gd_core.fit(p.x, p.y, formula=p.formula).loss for p in problems]
        ),
        lambda: rss_by_solver.update(peer=[run_scipy_multistart(p) for p in problems]),
        repeat_count=3,
    )
    limits = np.array([p.residual_sum_of_squares for p in problems]) * (1 + 1e-6) + 1e-22
    solved = {name: int((rss <= limits).sum()) for name, rss in rss_by_solver.items()}
    peer = f"100 starts of curve_fit ({solved['peer']} solved)"
    print_comparison(
        f"{len(problems)} NIST problems ({solved['ours']} solved)", our_seconds, peer, peer_seconds, 8
    )


def benchmark_s_curve(row_count: int) -> None:
    """Time a sigmoid formula with no initial values against `curve_fit` started near the optimum."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, row_count)

    def evaluate_curve(x: Any, a: float, m: float, s: float, c: float) -> Any:
        return a / (1 + np.exp(-(x - m) / s)) + c

    y = evaluate_curve(x, 40, 55, 8, 3) + rng.normal(0, 4, row_count)

    def fit_gd_core() -> Any:
        return gd_core.fit(x, y, formula="a/(1 + exp(-(x - m)/s)) + c").weights

    def fit_scipy() -> Any:
        return curve_fit(evaluate_curve, x, y, [35, 50, 10, 0])[0]

    np.testing.assert_allclose(fit_scipy(), fit_gd_core(), rtol=1e-5)
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, fit_scipy, repeat_count=3)
    print_comparison(
        f"S-curve, {row_count:,} rows", our_seconds, "curve_fit from a good start", peer_seconds, 2
    )


def benchmark_small_curve() -> None:
    """Time one dose–response curve of 24 rows, with no initial values, against lmfit started near the optimum."""
    x = np.repeat(np.geomspace(0.05, 200, 8), 3)

    def evaluate_curve(x: Any, top: float, half: float, n: float, bottom: float) -> Any:
        return bottom + (top - bottom) / (1 + (half / x) ** n)

    y = evaluate_curve(x, 95, 4, 1.3, 6) + np.random.default_rng(0).normal(0, 3, len(x))
    model = lmfit.Model(evaluate_curve)

    def fit_gd_core() -> Any:
        result = gd_core.fit(x, y, formula="bottom + (top - bottom)/(1 + (half/x)^n)")
        return result.parameters, result.standard_errors

    def fit_lmfit() -> Any:
        return model.fit(y, x=x, top=100, half=3, n=1, bottom=0).best_values

    expected, actual = fit_lmfit(), fit_gd_core()[0]
    np.testing.assert_allclose([actual[name] for name in expected], list(expected.values()), rtol=1e-4)
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, fit_lmfit)
    print_comparison("one curve, 24 rows", our_seconds, "lmfit from a good start", peer_seconds, 0.15)


def benchmark_python_function(variable_count: int) -> None:
    """Time `minimize` of Rosenbrock's function, given as Python with no gradient, against scipy's BFGS."""
    start = np.resize([-1.2, 1.0], variable_count)

    def run_gd_core() -> Any:
        return gd_core.minimize(rosen, start=start).weights

    def run_scipy() -> Any:
        return minimize(rosen, start, method="BFGS").x

    np.testing.assert_allclose(run_scipy(), run_gd_core(), atol=1e-3)
    our_seconds, peer_seconds = time_interleaved(run_gd_core, run_scipy, repeat_count=3)
    print_comparison(
        f"Rosenbrock, {variable_count} variables", our_seconds, "scipy's BFGS", peer_seconds, 0.5
    )


def main() -> None:
    warnings.simplefilter("ignore")  # the peers emit a warning for every failed start
    benchmark_nist()
    benchmark_s_curve(1_000_000)
    benchmark_small_curve()
    for variable_count in (5, 20):
        benchmark_python_function(variable_count)
