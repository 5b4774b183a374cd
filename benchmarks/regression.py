"""Benchmark converged linear and logistic fits against statsmodels, scikit-learn and scipy."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import least_squares, linprog
from sklearn.linear_model import LogisticRegression

import gd_core
from benchmarks.timing import make_city_data, make_correlated_inputs, print_comparison, time_interleaved


def benchmark_categories(row_count: int, column_count: int, category_count: int) -> None:
    """Time a line on columns of text, with standard errors, against statsmodels on indicator columns."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(5, category_count + 5)
    codes = rng.choice(category_count, (row_count, column_count), p=frequencies / frequencies.sum())
    y = rng.normal(size=(category_count, column_count))[codes, np.arange(column_count)].sum(axis=1)
    y += rng.normal(500, 1, row_count)
    frame = pd.DataFrame(
        {f"c{i}": [f"level {code:03}" for code in column] for i, column in enumerate(codes.T)}
    )

    def fit_gd_core() -> Any:
        result = gd_core.fit(frame, y)
        return list(result.parameters.values()), list(result.standard_errors.values())

    def fit_statsmodels() -> Any:
        result = sm.OLS(y, pd.get_dummies(frame, drop_first=True, dtype=float).assign(b=1.0)).fit()
        return result.params, result.bse

    np.testing.assert_allclose(fit_statsmodels(), fit_gd_core(), rtol=1e-6, atol=1e-8)
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, fit_statsmodels, repeat_count=3)
    label = f"line, {row_count:,} rows × {column_count} columns of {category_count} categories"
    print_comparison(label, our_seconds, "statsmodels", peer_seconds, 2)


def benchmark_logistic(row_count: int, feature_count: int) -> None:
    """Time logistic regression against the fastest peer that agrees to six digits."""
    rng = np.random.default_rng(0)
    x = make_correlated_inputs(rng, row_count, feature_count)
    logits = (x - x.mean(axis=0)) / x.std(axis=0) @ rng.normal(0, 0.5, feature_count)
    y = (logits > rng.logistic(size=row_count)).astype(float)

    def fit_gd_core() -> Any:
        return list(gd_core.fit(x, y, model="logistic").parameters.values())

    def fit_sklearn(solver: str, tol: float) -> Any:
        model = LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=1000).fit(x, y)
        return np.append(model.coef_, model.intercept_)

    # scikit-learn's lbfgs and newton-cg are omitted: they are far slower on these inputs.
    peers = {
        "scikit-learn's newton-cholesky": lambda: fit_sklearn("newton-cholesky", 1e-7),
        "statsmodels": lambda: sm.Logit(y, np.c_[x, np.ones(row_count)]).fit(disp=0, tol=1e-6).params,
    }
    for peer in peers.values():
        np.testing.assert_allclose(peer(), fit_gd_core(), rtol=1e-6, atol=1e-7)
    our_seconds, *peer_seconds = time_interleaved(fit_gd_core, *peers.values(), repeat_count=3)
    fastest, name = min(zip(peer_seconds, peers, strict=True))
    print_comparison(f"logistic, {row_count:,} rows × {feature_count}", our_seconds, name, fastest, 2)


def benchmark_cauchy(row_count: int) -> None:
    """Time a converged line under the Cauchy loss against `least_squares`, started from the least-squares line."""
    x, y = make_city_data(row_count)

    def fit_gd_core() -> Any:
        return list(gd_core.fit(x, y, loss="cauchy", loss_scale=4.0).parameters.values())

    def fit_scipy() -> Any:
        design = np.c_[x, np.ones(row_count)]
        start = np.linalg.lstsq(design, y)[0]
        return least_squares(lambda p: design @ p - y, start, lambda _: design, loss="cauchy", f_scale=4.0).x

    np.testing.assert_allclose(fit_scipy(), fit_gd_core(), rtol=1e-5)
    our_seconds, peer_seconds = time_interleaved(fit_gd_core, fit_scipy)
    print_comparison(
        f"Cauchy line, {row_count:,} rows", our_seconds, "scipy's least_squares", peer_seconds, 2
    )


def benchmark_absolute_error(row_count: int, feature_count: int) -> None:
    """Time least-absolute-deviations regression against the faster of QuantReg and HiGHS."""
    rng = np.random.default_rng(0)
    x = make_correlated_inputs(rng, row_count, feature_count)
    y, design = (
        x @ (rng.normal(size=feature_count) / x.std(axis=0)) + rng.standard_t(3, row_count),
        np.c_[x, np.ones(row_count)],
    )

    def fit_gd_core() -> float:
        return gd_core.fit(x, y, loss="absolute").loss

    peers = {
        "QuantReg": lambda: np.abs(sm.QuantReg(y, design).fit(0.5).resid).mean(),
        "HiGHS": lambda: (
            -linprog(-y, A_eq=design.T, b_eq=np.zeros(feature_count + 1), bounds=(-1, 1)).fun / row_count
        ),
    }
    for peer in peers.values():
        np.testing.assert_allclose(peer(), fit_gd_core(), rtol=1e-6)
    our_seconds, *peer_seconds = time_interleaved(fit_gd_core, *peers.values(), repeat_count=3)
    fastest, name = min(zip(peer_seconds, peers, strict=True))
    print_comparison(f"absolute error, {row_count:,} rows × {feature_count}", our_seconds, name, fastest, 1)


def main() -> None:
    warnings.simplefilter("ignore")  # QuantReg warns when it reaches its iteration limit
    benchmark_categories(5000, 10, 100)
    benchmark_logistic(700_000, 8)
    benchmark_cauchy(100_000)
    for feature_count in (10, 50, 100):
        benchmark_absolute_error(3000, feature_count)
