"""`check` on reversed, abbreviated, localized and diverging histories, and the advice that it gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gd_core import Fit, InputError, check
from tests.support.console_output import Program
from tests.support.data import load_bundled
from tests.support.learner_loops import LOOPS

X, Y = load_bundled("food_trucks")
PROGRAM = Program(X[:, None], Y, 0.01, 8, (0.0, 0.0), first_number=1)
LABELLED = "Epoch {number}: w={w:.6f}, b={b:.6f}, loss={loss:.4f}"
UNNUMBERED = "{w:.6f} {b:.6f}"
TEMPLATES = [LABELLED, UNNUMBERED, "{number} {w:.6f} {b:.6f}", "{loss:.4f}; {b:.6f}; {w:.6f}"]


def format_output(program, template, order=1):
    return "\n".join(template.format(**row._asdict()) for row in program.run()[0][::order])


def check_labels(history, **settings):
    return [cause.label for cause in check(X, Y, history=history, **{"rate": 0.01} | settings).causes]


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "changes", [{}, {"optimizer": "adam"}, {"interval": 100, "step_count": 800}, {"rate": 0.03}], ids=str
)
def test_reversed_history_is_correct(template, changes):
    program = replace(PROGRAM, **changes)
    history = format_output(program, template, order=-1)
    diagnosis = check(X, Y, history=history, rate=program.rate, optimizer=program.optimizer, start=(0, 0))
    assert [cause.label for cause in diagnosis.causes] == ["correct"] and "reverse order" in repr(diagnosis)


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert", [list, iter, np.array, pd.DataFrame, lambda rows: str(pd.DataFrame(rows))]
)
def test_long_reversed_history_is_read_from_its_end(convert):
    rows = [(row.w, row.b) for row in replace(PROGRAM, optimizer="adam", step_count=400).run()[0]]
    assert check_labels(convert(rows[::-1]), optimizer="adam", start=(0, 0)) == ["correct"]


def test_reversed_rows_from_an_unknown_start_are_possibly_correct():
    history = format_output(replace(PROGRAM, start=(0.37, -1.2)), UNNUMBERED, order=-1)
    assert check_labels(history) == ["possibly correct"]


@pytest.mark.parametrize("template", [LABELLED, UNNUMBERED])
@pytest.mark.parametrize("rate", [1e-5, 0.01])
def test_gradient_ascent_is_not_read_as_a_reversed_descent(template, rate):
    (label,) = check_labels(format_output(replace(PROGRAM, rate=-rate), template), rate=rate)
    assert label.endswith("wrong-sign")


def test_faulty_reversed_history_is_not_correct():
    program = replace(PROGRAM, fault="missing-x")
    assert check(X, Y, rate=0.01, history=format_output(program, UNNUMBERED, order=-1)).first_wrong_step
    with pytest.raises(InputError, match="first step first"):
        check_labels(format_output(program, LABELLED, order=-1))


@pytest.mark.parametrize(
    "template",
    [
        "Initial: w={0:.4f}, b={1:.4f}\nFinal: w={2:.6f}, b={3:.6f}",
        "Initial parameters\n weight: {0}\n bias: {1}\nFinal parameters\n weight: {2}\n bias: {3}",
        "Start b={1} w={0}\nEpoch 0 loss 32.07\nEpoch 500 loss 4.71\nLearned b={3} w={2}",
    ],
)
@pytest.mark.parametrize("start", [(0.0, 0.0), (0.371234567, -1.212345678)])
def test_initial_and_final_lines_are_checked_as_final_weights(template, start):
    for fault in (None, "missing-x"):
        final = replace(PROGRAM, step_count=1500, start=start, fault=fault).run()[1]
        diagnosis = check(X, Y, rate=0.01, steps=1500, history=template.format(*start, *final))
        assert [cause.name for cause in diagnosis.causes] == [fault or "correct"]
        assert "final weights" in diagnosis.notes[0] and diagnosis.first_wrong_step is None


@pytest.mark.parametrize(
    "template", [*TEMPLATES, "step {number}\nw: {w:.3f}\nb: {b:.3f}", "{number};{w};{b}"]
)
@pytest.mark.parametrize("fault", [None, "missing-x"])
def test_decimal_commas_give_the_same_report_as_points(template, fault):
    history = format_output(replace(PROGRAM, fault=fault), template)
    expected, actual = (check(X, Y, rate=0.01, history=text) for text in (history, history.replace(".", ",")))
    assert repr(actual) == repr(expected) and (actual.first_wrong_step is None) == (fault is None)


def test_sparse_history_of_a_diverging_loop_is_compared():
    program = replace(PROGRAM, rate=0.1, step_count=900, interval=100, first_number=0)
    with np.errstate(all="ignore"):
        correct, faulty = (
            format_output(replace(program, fault=fault), LABELLED) for fault in (None, "cost-factor")
        )
    assert check_labels(correct, rate=0.1) == ["correct"]
    assert check(X, Y, rate=0.1, history=faulty).first_wrong_step


def test_advice_asks_for_more_digits_of_printed_steps_and_they_suffice():
    rows = list(LOOPS["one_after_the_other"].run(X, Y, 0.01, 8))[1:]
    rounded, precise = (check(X, Y, rate=0.01, history=np.round(rows, decimals)) for decimals in (4, 10))
    assert rounded.notes[-1].endswith("print w and b with more digits.")
    assert [cause.label for cause in precise.causes] == ["sequential-update"]


def test_possible_cause_names_the_step_of_a_sparse_history():
    rows = list(LOOPS["one_after_the_other"].run(X, Y, 0.01, 40))
    history = "\n".join(
        f"step {step} w={rows[step][0]:.3f} b={rows[step][1]:.3f}" for step in range(0, 41, 10)
    )
    assert "after 10 steps is" in check(X, Y, rate=0.01, history=history).causes[0].explanation


@pytest.mark.parametrize(
    ("recommended", "advice"), [(0.1, "Try the rate 0.01,"), (50.0, "Try a smaller rate:")]
)
def test_suggested_rate_has_passed_a_trial(monkeypatch, recommended, advice):
    monkeypatch.setattr(Fit, "recommended_rate", recommended)  # the largest stable rate is 0.0243
    assert advice in repr(check(X, Y, rate=1, steps=1500, w="nan", b="nan"))


def test_long_interval_between_unnumbered_rows_need_not_be_round():
    program = replace(PROGRAM, rate=0.0001, interval=3333, step_count=4 * 3333)
    diagnosis = check(X, Y, rate=program.rate, history=format_output(program, "{w} {b}"))
    assert diagnosis.first_wrong_step is None and "3,333 right steps apart" in repr(diagnosis)
