"""Tests that `check` reports no certain mistake for an answer that is valid or ambiguous."""

import numpy as np
import pytest

from gd_core import check
from gd_core.checking import path_estimates
from tests.support.data import make_regression_data

X_MATRIX, Y = make_regression_data(1, row_count=60)
X = X_MATRIX[:, 0]


def run_descent(x, y, rate, steps, beta=0.0, gradient_scale=1.0, start=0.0):
    """Return the iterates, of shape (steps + 1, parameters), of momentum descent with a scaled gradient."""
    design = np.column_stack([x, np.ones(len(y))])
    path, velocity = [np.full(design.shape[1], start)], 0
    for _ in range(steps):
        velocity = beta * velocity + gradient_scale * design.T @ (design @ path[-1] - y) / len(y)
        path.append(path[-1] - rate * velocity)
    return np.array(path)


def format_rows(rows, decimals=6):
    return "\n".join(" ".join(f"{value:.{decimals}f}" for value in row) for row in rows)


def get_cause_labels(report):
    return [cause.label for cause in report.causes]


@pytest.mark.slow
@pytest.mark.parametrize("replays", [True, False])
def test_n_minus_one_divisor_gives_no_certain_mistake(replays, monkeypatch):
    if not replays:
        monkeypatch.setattr(path_estimates, "QUICK_WORK_BUDGET", 0)
    flagged_count = 0
    for seed in range(8):
        x, y = make_regression_data(seed, row_count=400, feature_count=3)
        *w, b = format_rows(run_descent(x, y, 0.03, 250, gradient_scale=400 / 399)[-1:]).split()
        report = check(x, y, rate=0.03, steps=250, w=w, b=b)
        assert not {cause.name for cause in report.causes if cause.certain} - {"correct"}
        flagged_count += "1.003 times as long" in str(report)
    assert flagged_count


@pytest.mark.parametrize("beta", [0, 0.9])
@pytest.mark.parametrize(
    "steps", [range(0, 80, 10), range(1, 80, 10), range(10, 80, 10), [0, *range(1, 80, 10)]], ids=str
)
def test_correct_history_printed_every_ten_steps_is_accepted(steps, beta):
    history = format_rows(run_descent(X, Y, 0.01, 80, beta)[list(steps)])
    report = check(X, Y, rate=0.01, history=history, optimizer="momentum" if beta else None)
    assert get_cause_labels(report) == ["correct"] and "10 right steps apart" in str(report)


def test_sparse_history_needs_no_start_but_every_row_must_match():
    path = run_descent(X, Y, 0.01, 80, start=0.7)[::10]
    assert get_cause_labels(check(X, Y, rate=0.01, history=format_rows(path))) == ["correct"]
    path[5:] += 0.01
    report = check(X, Y, rate=0.01, history=format_rows(path))
    assert report.first_wrong_step and "one step apart" in str(report)


def test_doubled_small_rate_is_not_certainly_correct():
    report = check(X, Y, rate=1e-5, history=format_rows(run_descent(X, Y, 2e-5, 8)))
    assert get_cause_labels(report) == ["possibly correct"] and "number the lines" in str(report)


@pytest.mark.parametrize("rate", [0.02, 0.0125])
def test_averaged_momentum_is_reported_as_a_convention(rate):
    path = run_descent(X, Y, rate, 8, beta=0.9, gradient_scale=0.1)
    for answer in ({"history": path}, {"w": path[-1, 0], "b": path[-1, 1]}):
        message = str(check(X, Y, optimizer="momentum", rate=rate, steps=8, **answer))
        assert "0.1 times as long" in message and "(1 − β)" in message and "You used" not in message


def test_notes_state_assumed_units_and_rate():
    w, b = run_descent((X - X.mean()) / X.std(), Y, 0.02, 100)[-1]
    assert "in the data's units" in str(check(X, Y, rate=0.02, steps=100, standardize=True, w=w, b=b))
    report = check(X, Y, gradient=lambda w, b: (2 * np.mean((w * X + b - Y) * X), 2 * np.mean(w * X + b - Y)))
    rate = f"{report.fit.config.rate:g}"
    assert f"in place of {rate}" in str(report) and f"at a rate of {rate} was used to follow" in str(report)
