"""Accuracy of the diagnosis on independently written loops. `pytest -s` prints the counts."""

import os
from collections import Counter

import numpy as np
import pytest

import gd_core
from tests.support.data import make_regression_data
from tests.support.learner_loops import LOOPS, sigmoid

DATASETS_PER_LOOP = int(os.environ.get("DESCENT_LAB_TABLES", 3))  # for each loop
FIRST_SEED = 200  # seeds below this were used to choose the thresholds

# The true cause, by loop name. For any other faulty loop, a certain cause is a false positive.
EXPECTED_CAUSES = {
    "climbs": "wrong-sign",
    "equals_plus": "not-accumulated",
    "sums_start_outside": "not-reset",
    "one_after_the_other": "sequential-update",
    "column_against_row": "broadcast",
    "unpacked_backwards": "gradients-swapped",
    "bias_misspelt": "b-not-updated",
    "updates_inside_the_row_loop": "per-row",
    "squeezed_into_a_range": "min-max",
    "logistic_sums": "sum-not-mean",
    "divides_inside_the_loop": "divided-in-loop",
    "returns_from_the_row_loop": "early-return",
    "range_stops_short": "last-row-lost",
    "counts_from_one": "first-row-lost",
}


def generate_trials(history_length=None):
    """Run each loop on random datasets with random options, and round its iterates to random precision.

    Yield (name, loop, x, y, options, printed iterates, valid causes).
    """
    for loop_index, (name, loop) in enumerate(LOOPS.items()):
        for seed in range(1000 * loop_index + FIRST_SEED, 1000 * loop_index + FIRST_SEED + DATASETS_PER_LOOP):
            rng = np.random.default_rng(seed)
            feature_count = {"one": 1, "several": 3, "yes-no": 2}[loop.dataset_kind]
            x, y = make_regression_data(seed, row_count=int(rng.integers(8, 40)), feature_count=feature_count)
            options = {"rate": rng.choice([0.001, 0.003, 0.01, 0.03]).item()}
            if loop.dataset_kind == "yes-no":
                y = (rng.random(len(y)) < sigmoid((y - y.mean()) / y.std())).astype(float)
                y[:2], options = (0, 1), {"rate": 10 * options["rate"], "model": "logistic"}
            x, steps = x[:, 0] if feature_count == 1 else x, int(rng.choice([20, 100, 500]))
            with np.errstate(all="ignore"):
                path = [np.append(w, b) for w, b in loop.run(x, y, options["rate"], steps)]
            decimals = rng.choice([4, 6, 8, 12])
            printed = [[f"{value:.{decimals}f}" for value in row] for row in path[:history_length]]
            valid_causes = {EXPECTED_CAUSES.get(name)} | find_equivalent_causes(
                path[:history_length], x, y, options, decimals
            )
            yield name, loop, x, y, options | {"steps": steps}, printed, valid_causes


def find_equivalent_causes(path, x, y, options, decimals):
    """Return those of "correct" and "wrong-sign" whose iterates equal `path` to `decimals` places.

    On some datasets a fault is indistinguishable from them, such as abs() of errors that all have one
    sign. Reporting that cause is then not a false positive.
    """
    correct_loop, causes = LOOPS["logistic" if "model" in options else "vectorized"].run, set()
    for name, rate in (("correct", options["rate"]), ("wrong-sign", -options["rate"])):
        with np.errstate(all="ignore"):
            reference_path = [
                np.append(w, b) for w, b in correct_loop(x.reshape(len(y), -1), y, rate, len(path) - 1)
            ]
            if np.allclose(path, reference_path, rtol=1e-12, atol=10.0**-decimals):
                causes.add(name)
    return causes


def get_certain_causes(diagnosis):
    return [cause.name for cause in diagnosis.causes if cause.certain]


def test_corpus_has_enough_correct_and_faulty_loops():
    faulty = [name for name, loop in LOOPS.items() if loop.faulty_parameters]
    assert len(faulty) >= 30 and len(LOOPS) - len(faulty) >= 10 and len(faulty) > 2 * len(EXPECTED_CAUSES)


@pytest.mark.slow
def test_final_parameters_give_no_false_positive():
    counts, false_positives = Counter(), []
    for name, loop, x, y, options, printed, valid_causes in generate_trials():
        diagnosis = gd_core.check(x, y, w=printed[-1][:-1], b=printed[-1][-1], **options)
        cause_names = [cause.name for cause in diagnosis.causes]
        if not loop.faulty_parameters:
            assert cause_names == ["correct"], (name, diagnosis)
        elif set(get_certain_causes(diagnosis)) - valid_causes:
            false_positives.append((name, options, printed[-1], diagnosis))
        counts.update(
            faulty=bool(loop.faulty_parameters),
            right=not loop.faulty_parameters,
            listed=name in EXPECTED_CAUSES,
        )
        counts.update(
            named=EXPECTED_CAUSES.get(name) in cause_names,
            certain=EXPECTED_CAUSES.get(name) in get_certain_causes(diagnosis),
        )
    print(dict(counts), "false:", len(false_positives))
    assert not false_positives
    assert counts["named"] >= 0.9 * counts["listed"]


@pytest.mark.slow
def test_history_identifies_faulty_parameter_and_first_wrong_step():
    counts, false_positives = Counter(), []
    for name, loop, x, y, options, printed, valid_causes in generate_trials(history_length=8):
        diagnosis = gd_core.check(x, y, history="\n".join(map(" ".join, printed)), **options)
        if not loop.faulty_parameters:
            assert [cause.name for cause in diagnosis.causes] == ["correct"], (name, diagnosis)
            continue
        if set(get_certain_causes(diagnosis)) - valid_causes:
            false_positives.append((name, options, printed, diagnosis))
        wrong_parameters = {weight[0] for weight in diagnosis.wrong_weights}
        counts.update(
            faulty=1,
            found=wrong_parameters == set(loop.faulty_parameters)
            and diagnosis.first_wrong_step == loop.first_wrong_step,
        )
        counts.update(
            listed=name in EXPECTED_CAUSES, certain=EXPECTED_CAUSES.get(name) in get_certain_causes(diagnosis)
        )
    print(dict(counts), "false:", len(false_positives))
    assert not false_positives
    assert counts["found"] >= 0.9 * counts["faulty"]
