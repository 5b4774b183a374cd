"""The checker recognizes other courses' conventions for the penalty and for feature scaling.

The loop below is model-written from the courses' formulas, and imports no product code.
"""

import numpy as np
import pytest

from gd_core import InputError, check
from tests.support.data import make_regression_data

TABLE_COUNT = 4


def run_ridge_loop(x, y, rate, steps, penalty=0.0, scaling=None, convert=False, is_logistic=False, fault=""):
    """Return the iterates of a ridge loop on scaled features, each row with every w and then b."""
    m = len(y)
    centre, spread = {
        None: (0 * x[0], 1 + 0 * x[0]),
        "numpy": (x.mean(0), x.std(0)),
        "pandas": (x.mean(0), x.std(0, ddof=1)),
        "range": (x.mean(0), x.max(0) - x.min(0)),
        "max": (x.mean(0), np.abs(x).max(0)),
    }[scaling]
    z, w, b, rows = (x - centre) / spread, np.zeros(x.shape[1]), 0.0, []
    strength = penalty / {"over-m": m, "over-m-with-b": m, "over-root-m": m**0.5}.get(fault, 1)
    strength = strength / spread**2 if fault == "data-units" else strength
    for _ in range(steps + 1):
        rows.append(np.append(w / spread, b - w @ (centre / spread)) if convert else np.append(w, b))
        error = (1 / (1 + np.exp(-z @ w - b)) if is_logistic else z @ w + b) - y
        dw = z.T @ error / m + strength * (np.sign(w) if fault == "lasso" else w)
        db = error.mean() + (strength * b if fault.endswith("with-b") else 0)
        w, b = w - rate * dw, b - rate * db
    return np.array(rows)


def iter_diagnoses(loop_options, check_options):
    """Yield the diagnosis of the loop's final parameters on each table, and of its history on the first."""
    for seed in range(TABLE_COUNT):
        x, y = make_regression_data(seed, row_count=8 + 3 * seed, feature_count=1 + seed % 3)
        options = {"rate": 0.01, "steps": (40, 12, 8, 10)[seed]}
        if is_logistic := seed == 3:
            y = (y + np.random.default_rng(seed).normal(0, y.std(), len(y)) > y.mean()) * 1.0
        path = run_ridge_loop(x, y, is_logistic=is_logistic, **options, **loop_options)
        printed = [[f"{value:.9f}" for value in row] for row in path]
        options |= check_options | ({"model": "logistic"} if is_logistic else {})
        yield check(x, y, w=printed[-1][:-1], b=printed[-1][-1], **options)
        if seed == 0:
            lines = (f"step {step}: w={w}, b={b}" for step, (w, b) in enumerate(printed[:8]))
            yield check(x, y, history="\n".join(lines), **options)


PENALTY = {"penalty": 1.5}
STANDARDIZED = {"penalty": 1.5, "standardize": True}


@pytest.mark.parametrize(
    ("cause", "loop_options", "check_options"),
    [
        ("correct", PENALTY, PENALTY),
        ("correct", PENALTY | {"scaling": "numpy", "fault": "data-units"}, STANDARDIZED),
        ("correct", PENALTY | {"scaling": "pandas", "fault": "data-units", "convert": True}, STANDARDIZED),
        ("penalty-divided", PENALTY | {"fault": "over-m"}, PENALTY),
        ("penalty-omitted", {}, PENALTY),
        ("penalty-standardized", PENALTY | {"scaling": "numpy"}, STANDARDIZED),
        ("penalty-standardized", PENALTY | {"scaling": "pandas", "convert": True}, STANDARDIZED),
        ("penalty-standardized", PENALTY | {"scaling": "numpy", "fault": "over-m"}, STANDARDIZED),
        ("penalty-standardized", PENALTY | {"scaling": "numpy", "convert": True}, PENALTY),
        ("mean-normalization", {"scaling": "range"}, {}),
        ("mean-normalization", {"scaling": "range", "convert": True}, {}),
        ("mean-normalization", PENALTY | {"scaling": "range"}, STANDARDIZED),
    ],
)
def test_convention_is_the_only_cause(cause, loop_options, check_options):
    diagnoses = list(iter_diagnoses(loop_options, check_options))
    assert [[item.name for item in diagnosis.causes] for diagnosis in diagnoses] == [[cause]] * len(diagnoses)
    assert sum(diagnosis.causes[0].certain for diagnosis in diagnoses) >= len(diagnoses) - 1


@pytest.mark.parametrize(
    "loop_options",
    [
        PENALTY | {"fault": "with-b"},
        PENALTY | {"fault": "over-m-with-b"},
        PENALTY | {"fault": "over-root-m"},
        PENALTY | {"fault": "lasso"},
        PENALTY | {"scaling": "max"},
    ],
)
def test_unlisted_convention_has_no_certain_cause(loop_options):
    for diagnosis in iter_diagnoses(loop_options, PENALTY):
        assert not any(cause.certain for cause in diagnosis.causes), diagnosis


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"sigma": np.arange(1.0, 13)}, "sigma or sample weights"),
        ({"sample_weight": np.arange(1.0, 13)}, "sigma or sample weights"),
        ({"fixed": {"b": 0}}, "fixed values or bounds"),
        ({"bounds": {"w": (0, None)}}, "fixed values or bounds"),
    ],
)
def test_check_refuses_weights_and_constraints(keywords, reason):
    x, y = make_regression_data(0, row_count=12)
    with pytest.raises(InputError, match=reason):
        check(x, y, rate=0.01, steps=5, w=1.2345, b=0.1234, **keywords)


def test_epochs_are_a_stated_step_count():
    x, y = make_regression_data(0, row_count=12)
    path = run_ridge_loop(x, y, 0.01, 20)
    labels = [check(x, y, rate=0.01, epochs=20, w=w, b=b).causes[0].name for w, b in path[[20, 10]]]
    assert labels == ["correct", "step-count"]
