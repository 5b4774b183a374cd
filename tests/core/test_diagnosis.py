"""Tests of `diagnose`, with faults injected by a loop that is independent of the product's simulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gd_core import InputError, Options
from gd_core.checking.answers import Answer
from gd_core.checking.diagnosis import diagnose
from gd_core.checking.mistakes import MISTAKES
from gd_core.solver.preparation import prepare_problem
from tests.support.data import load_xy, make_regression_data

INJECTED_BUGS = [
    *["correct", "sequential-update:b", "sequential-update:w", "cost-factor", "sum-not-mean", "missing-x"],
    *[
        "first-row-lost",
        "last-row-lost",
        "columns-swapped",
        "weights-swapped",
        "left-standardized",
        "exact-solution",
    ],
    *[
        "step-count",
        "broadcast",
        "wrong-sign",
        "not-accumulated",
        "not-reset",
        "early-return",
        "b-not-updated",
    ],
    *[
        "gradients-swapped",
        "same-gradient",
        "per-row",
        "divided-in-loop",
        "min-max",
        "mean-normalization",
        "cost-factor:half",
        "other-rate",
        "other-start",
    ],
]


def run_buggy_descent(x, y, rate, steps, bug):
    """Return the final (w, b) of gradient descent with `bug`, one of `INJECTED_BUGS`."""
    if bug == "exact-solution":
        return np.polyfit(x, y, 1)
    x, y = {
        "first-row-lost": (x[1:], y[1:]),
        "last-row-lost": (x[:-1], y[:-1]),
        "columns-swapped": (y, x),
        "left-standardized": ((x - x.mean()) / x.std(), y),
        "min-max": ((x - x.min()) / np.ptp(x), y),
        "mean-normalization": ((x - x.mean()) / np.ptp(x), y),
        "broadcast": (x[:, None], y),
    }.get(bug, (x, y))
    divisor = {"sum-not-mean": 1, "cost-factor": len(y) / 2, "cost-factor:half": 2 * len(y)}.get(bug, len(y))
    rate = {"other-rate": 0.01, "wrong-sign": -rate}.get(bug, rate)
    x, y = {"not-accumulated": (x[-1:], y[-1:]), "early-return": (x[:1], y[:1])}.get(bug, (x, y))
    w = b = float(bug == "other-start")
    dw = db = 0.0
    for _ in range(steps + 7 * (bug == "step-count")):
        new_w = w - rate * np.sum((w * x + b - y) * (1 if bug == "missing-x" else x)) / divisor
        new_b = b - rate * np.sum((new_w if bug == "sequential-update:w" else w) * x + b - y) / divisor
        if bug == "sequential-update:b":
            new_w = w - rate * np.sum((w * x + new_b - y) * x) / divisor
        if bug == "not-reset":
            dw, db = dw + w - new_w, db + b - new_b
            new_w, new_b = w - dw, b - db
        if bug == "divided-in-loop":
            dw = db = 0.0
            for xi, yi in zip(x, y, strict=True):
                dw, db = (dw + (w * xi + b - yi) * xi) / divisor, (db + w * xi + b - yi) / divisor
            new_w, new_b = w - rate * dw, b - rate * db
        if bug == "per-row":
            new_w, new_b = w, b
            for xi, yi in zip(x, y, strict=True):
                error = new_w * xi + new_b - yi
                new_w, new_b = new_w - rate * error * xi, new_b - rate * error
        w, b = {
            "b-not-updated": (new_w, b),
            "gradients-swapped": (w + new_b - b, b + new_w - w),
            "same-gradient": (new_w, b + new_w - w),
        }.get(bug, (new_w, new_b))
    return (b, w) if bug == "weights-swapped" else (w, b)


def diagnose_answer(x, y, w=None, b=None, first_loss=None, **options):
    """Diagnose an answer given as printed strings. `options` override the course's rate and step count."""
    options = Options(**{"rate": 0.01, "steps": 1500} | options)
    return diagnose(prepare_problem(x, y, options), options, Answer.read([w] if w else [], b, first_loss))


def get_cause_names(diagnosis):
    return [cause.name for cause in diagnosis.causes]


def test_injected_bugs_cover_every_known_mistake():
    """test_conventions.py covers the mistakes that require a penalty."""
    assert {mistake.name for mistake in MISTAKES if not mistake.name.startswith("penalty-")} <= {
        bug.split(":")[0] for bug in INJECTED_BUGS
    }


@pytest.mark.slow
@pytest.mark.parametrize("bug", INJECTED_BUGS)
@settings(max_examples=5)
@given(st.integers(0, 10**6), st.integers(5, 40))
def test_injected_bug_is_the_only_reported_cause(bug, seed, steps):
    x, y = make_regression_data(seed, row_count=12)
    w, b = run_buggy_descent(x[:, 0], y, 0.003, steps, bug)
    cause_names = get_cause_names(diagnose_answer(x, y, f"{w:.9g}", f"{b:.9g}", rate=0.003, steps=steps))
    assert cause_names == [bug.split(":")[0]]


@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_random_answers_match_no_cause(seed):
    w, b, first = np.random.default_rng(seed).uniform([-5, -5, 1], [5, 5, 50])
    x, y = make_regression_data(seed)
    for diagnosis in (
        diagnose_answer(x, y, f"{w:.4f}", f"{b:.4f}"),
        diagnose_answer(x, y, first_loss=f"{first:.4f}"),
    ):
        assert not diagnosis.causes and "off by" in diagnosis.notes[-1]


@pytest.mark.parametrize(
    ("w", "b", "first", "name"),
    [
        ("1.166362", "-3.630291", None, "correct"),
        ("1.1664", "-3.6303", "32.07", "correct"),
        (None, None, "32.07", "correct"),
        ("1.166989", "-3.636063", None, "sequential-update"),
        ("1.167372", "-3.640342", None, "sequential-update"),
        ("1.191261", "-3.878138", None, "cost-factor"),
        (None, None, "64.1455", "cost-factor"),
        ("0.637474", "0.637474", None, "missing-x"),
        ("1.184996", "-3.926439", None, "first-row-lost"),
        (None, None, "30.7950", "first-row-lost"),
        ("0.588835", "4.719519", None, "columns-swapped"),
        ("1.127294", "-3.241402", None, "step-count"),
        ("0.1088", "0.0200", None, "not-accumulated"),
        ("1.0898", "-2.8678", None, "cost-factor"),
        ("0.8883", "-0.8622", None, "other-rate"),
        ("1.1604", "-3.5708", None, "other-start"),
    ],
)
def test_known_course_answers_give_expected_cause(course_file, w, b, first, name):
    assert get_cause_names(diagnose_answer(*load_xy(course_file), w, b, first)) == [name]


@pytest.mark.parametrize(("rows", "name"), [(slice(1, None), "first-row-lost"), (slice(-1), "last-row-lost")])
def test_sum_that_omits_a_row_is_named_under_a_penalty(rows, name):
    x, y = make_regression_data(0, row_count=12)
    w, b, column = 1.0, 1.0, x[:, 0]
    first_loss = np.sum((column + 1 - y)[rows] ** 2) / 24 + 0.5 / 2
    for _ in range(30):
        errors = (w * column + b - y)[rows]
        w, b = w - 0.003 * (errors @ column[rows] / 12 + 0.5 * w), b - 0.003 * errors.sum() / 12
    printed = (f"{value:.9g}" for value in (w, b, first_loss))
    diagnosis = diagnose_answer(x, y, *printed, rate=0.003, steps=30, penalty=0.5, start=((1, 1),))
    assert [cause.label for cause in diagnosis.causes] == [name]


def test_step_count_cause_states_matching_count(course_file):
    assert (
        "after 1,000 steps"
        in diagnose_answer(*load_xy(course_file), "1.127294", "-3.241402").causes[0].explanation
    )


def test_ambiguous_answer_lists_all_causes_and_a_distinguishing_check(course_file):
    diagnosis = diagnose_answer(*load_xy(course_file), first_loss="3111.0552")
    assert (
        get_cause_names(diagnosis) == ["sum-not-mean", "broadcast"]
        and "after one step" in diagnosis.notes[-1]
    )
    assert get_cause_names(diagnose_answer(*load_xy(course_file), "1.17", "-3.6")) == ["correct"]


@pytest.mark.parametrize("word", ["nan", "-inf"])
def test_non_finite_answer_lists_divergent_causes(course_file, word):
    diagnosis = diagnose_answer(*load_xy(course_file), word, word)
    assert (
        get_cause_names(diagnosis) == ["wrong-sign", "sum-not-mean", "broadcast"]
        and "0.0243239" in diagnosis.notes[1]
    )
    assert not any(cause.certain for cause in diagnosis.causes)
    assert "cost-factor" in get_cause_names(diagnose_answer(*load_xy(course_file), word, word, rate=0.02))
    too_large = set(get_cause_names(diagnose_answer(*load_xy(course_file), word, word, rate=0.03)))
    assert "correct" in too_large and not too_large & {
        "weights-swapped",
        "left-standardized",
        "first-row-lost",
    }


@pytest.mark.parametrize("answer", [(["1"], None, None), ([], None, None), (["one"], "2", None)])
def test_invalid_answer_raises(answer):
    with pytest.raises(InputError):
        Answer.read(*answer)
