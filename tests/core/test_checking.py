"""Tests of `check` on printed numbers, histories, gradient functions and large datasets."""

import json

import numpy as np
import pandas as pd
import pytest

from gd_app.cli import main
from gd_app.datasets.bundled import SOURCES
from gd_app.session.diagnosis import diagnose_answer
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query
from gd_core import LOSSES, OPTIMIZERS, InputError, Options, answers, check, diagnosis, fit
from gd_core.checking import path_estimates, reference
from gd_core.checking.history import History
from gd_core.solver.preparation import prepare_problem
from tests.support.data import ROOT, load_bundled, make_regression_data
from tests.support.learner_loops import LOOPS, sigmoid

X, Y = load_bundled("food_trucks")
COURSE_OPTIONS = {"rate": 0.01, "steps": 1500}


def get_cause_labels(report):
    return [cause.label for cause in report.causes]


def run_learner_loop(loop_name, steps=5, x=X, y=Y, rate=0.01):
    """Return the (w, b) iterates of the loop `loop_name`, including the start."""
    return list(LOOPS[loop_name].run(x, y, rate, steps))


@pytest.fixture
def command(capsys):
    """Return a function that runs `descent-lab check`, and returns its JSON report, or stderr on failure."""

    def run_check(table, arguments, *extra_arguments):
        status = main(["check", str(ROOT / table), *arguments.split(), *map(str, extra_arguments), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return run_check


@pytest.mark.parametrize(
    ("table", "words", "causes", "said"),
    [
        ("gap", "0.05 --steps 1000 --w nan --b nan --first-loss nan", {"missing-values": False}, "line 3"),
        (
            "six",
            "0.2 --steps 2000 --w nan --b nan",
            {"correct": False},
            "largest stable rate on this data, 0.125",
        ),
        ("six", "0.0001 --steps 1000 --w -inf --b -inf", {}, "gradient and its sign"),
        ("six", "0.1 --steps 300 --w 0.0074 --b 7.9683", {"broadcast": False}, "You may have"),
        ("six", "0.02 --steps 50 --w 3.14832 --b 4.42782", {"min-max": True}, "You scaled"),
        ("six", "0.02 --steps 50 --w 1.96435 --b 1.01161", {"per-row": True}, "each row"),
        (
            "wide_x",
            "1e-6 --steps 1000 --w 5.00856 --b 0.00844",
            {"correct": True},
            "settle at 6. Standardize",
        ),
    ],
)
def test_cli_reports_expected_causes_for_case_files(command, table, words, causes, said):
    report = command(f"tests/files/cases/{table}.csv", f"--rate {words}")
    assert {cause["name"]: cause["certain"] for cause in report["causes"]} == causes
    assert said in json.dumps(report)


def test_low_precision_answer_gives_uncertain_causes_and_a_distinguishing_value():
    assert get_cause_labels(check(X, Y, w="1.191261", b="-3.878138", **COURSE_OPTIONS)) == ["cost-factor"]
    rounded = check(X, Y, w="1.1913", b="-3.8781", **COURSE_OPTIONS)
    assert get_cause_labels(rounded) == ["possibly cost-factor", "possibly step-count"]
    assert "If so, w after one step is 1.306577." in rounded.causes[0].explanation


def test_three_house_example_is_diagnosed_correct():
    x, y = np.array([[2104, 5, 1, 45], [1416, 3, 2, 40], [852, 2, 1, 35]]), np.array([460, 232, 178])
    w = "[ 0.20396569  0.00374919 -0.0112487  -0.0658614 ]"
    assert get_cause_labels(check(x, y, rate=5e-7, steps=1000, w=w, b="-0.00223541")) == ["correct"]
    assert get_cause_labels(
        check(x, y, rate=5e-7, history=run_learner_loop("nested_loops", 5, x, y, 5e-7))
    ) == ["correct"]


@pytest.mark.parametrize("ddof", [0, 1])
def test_standardized_parameters_are_correct_only_with_standardize(ddof):
    steps = run_learner_loop("plain_python", 50, (X - X.mean()) / X.std(ddof=ddof))
    arguments = {"rate": 0.01, "steps": 50, "w": steps[-1][0], "b": steps[-1][1]}
    assert get_cause_labels(check(X, Y, standardize=True, **arguments)) == ["correct"]
    assert get_cause_labels(check(X, Y, standardize=True, history=steps[1:6], **arguments)) == ["correct"]
    assert get_cause_labels(check(X, Y, **arguments)) == ["left-standardized"]


@pytest.mark.parametrize(
    ("w", "b"),
    [
        ("np.float64(1.166362)", "np.float64(-3.630291)"),
        ("array([[1.166362]])", "[-3.630291]"),
        ("tensor([1.1664], requires_grad=True)", "tensor(-3.6303, device='cuda:0', grad_fn=<SubBackward0>)"),
        ("Parameter containing:\ntensor([[1.1664]], dtype=torch.float64)", "b = −3.6303e+00"),
        (np.array([1.166362350336], dtype=np.float32), np.float32(-3.6303)),
    ],
)
def test_numpy_and_torch_reprs_are_parsed(w, b):
    assert get_cause_labels(check(X, Y, w=w, b=b, **COURSE_OPTIONS)) == ["correct"]


@pytest.mark.parametrize(
    "text",
    [
        "0.5 0.25\n0.75 1.5\n1.25 2.5",
        "0 0.5 0.25 9.1\n1 0.75 1.5 8.2\n2 1.25 2.5 7.3",
        "[(0.5, 0.25), (0.75, 1.5), (1.25, 2.5)]",
        "[(np.float64(0.5), np.float64(0.25)), (array([0.75]), 1.5),\n (tensor([1.25], requires_grad=True), 2.5)]",
        "array([[0.5 , 0.25],\n       [0.75, 1.5 ],\n       [1.25, 2.5 ]])",
        "[0.5] 0.25\n[0.75] 1.5\n[1.25] 2.5",
        "loss,b,w\n9.1,0.25,0.5\n8.2,1.5,0.75\n7.3,2.5,1.25",
        "run,step,w for x2,b,loss\n1,0,0.5,0.25,9\n1,1,0.75,1.5,8\n1,2,1.25,2.5,7",
        "Training...\nstep 0: b=0.25, w=0.5\nstep 1: b=1.5, w=0.75\nstep 2: b=2.5, w=1.25\nDone in 3 s",
        "Iteration 0: Cost 9.1 dj_dw: -6.5e+02, dj_db: -4e+02 w: 5.0e-01, b: 2.5e-01\n"
        "Iteration 1: Cost 8.2 dj_dw: -5.5e+02, dj_db: -3e+02 w: 7.5e-01, b: 1.5e+00\n"
        "Iteration 2: Cost 7.3 dj_dw: -4.5e+02, dj_db: -2e+02 w: 1.25e+00, b: 2.5e+00",
        "Epoch 0/50 loss 9.1 w 0.5 b 0.25\nEpoch 1/50 loss 8 w 0.75 b 1.5\nEpoch 2/50 loss 7 w 1.25 b 2.5\n3 nan nan",
        pd.DataFrame({"b": [0.25, 1.5, 2.5], "w": [0.5, 0.75, 1.25]}),
        [{"b": 0.25, "w": 0.5}, {"b": 1.5, "w": 0.75}, {"b": 2.5, "w": 1.25}],
    ],
)
def test_history_is_parsed_from_common_formats(text):
    history = History.parse(text, ["w", "b"])
    assert history.points.tolist() == [[0.5, 0.25], [0.75, 1.5], [1.25, 2.5]]
    assert history.steps.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"history": "hello"}, "at least two lines"),
        ({"history": "1.5 2 3 4 5\n1.5 2 3 4 5"}, "w, b in that order"),
        ({"history": "0 0\nnan nan"}, "no step to compare"),
        ({"history": "step 2 w 1 b 1\nstep 1 w 2 b 2"}, "increasing integers"),
        ({"history": 3}, "must be text"),
        ({"history": "0 0\n1 1", "rate": None}, "Give the rate"),
        ({"history": "0 0\n1 1", "batch": 8}, "mini-batches"),
        ({"history": "1.5 1\n2.5 2", "optimizer": "adam"}, "Give your start"),
        ({"gradient": lambda w, b: None}, "must return"),
        ({"gradient": "w * x"}, "must be a function"),
        ({"w": "1,17", "b": "-3,6"}, "with a point"),
        ({"w": 1, "b": 1, "formula": "a*x + c"}, "typed formula"),
        ({"w": 1, "b": 1, "stpes": 5}, "stpes"),
        ({}, "Give both"),
    ],
)
def test_invalid_input_raises_with_reason(given, said):
    with pytest.raises(InputError, match=said):
        check(X, Y, **COURSE_OPTIONS | given)


def test_history_report_identifies_faulty_parameter_and_step_ratio(command, tmp_path):
    file = tmp_path / "steps.txt"
    file.write_text(
        "\n".join(f"{w:.6f} {b:.6f}" for w, b in run_learner_loop("b_never_divided")[1:]), "utf-16"
    )
    report = command("data/food_trucks.csv", "--rate 0.01 --history", file)
    assert report["history"] == {"first_wrong_step": 1, "wrong_weights": ["b"]} and not report["causes"]
    assert report["notes"][1:3] == [
        "Your w moves correctly.",
        "The step of b is 97 times too long, which is the number of rows.",
    ]
    assert "nowhere.txt" in command("data/food_trucks.csv", "--rate 0.01 --history nowhere.txt")


def test_history_may_omit_start_and_intermediate_steps():
    steps = run_learner_loop("plain_python", 900)
    assert get_cause_labels(check(X, Y, rate=0.01, history=steps[3:9])) == ["correct"]
    sparse = "\n".join(f"{i} {steps[i][0]} {steps[i][1]}" for i in range(100, 900, 100))
    assert get_cause_labels(check(X, Y, rate=0.01, history=sparse)) == ["correct"]
    assert "among steps 101 to 200" in check(X, Y, rate=0.02, history=sparse).notes[0]


@pytest.mark.parametrize("numbered", [False, True])
def test_correct_history_from_unknown_start_is_accepted(numbered):
    path = fit(X, Y, start=(0.37, -1.2), **COURSE_OPTIONS).best.path
    history = "\n".join(f"{i if numbered else ''} {path[i, 0]:.6f} {path[i, 1]:.6f}" for i in range(1, 6))
    assert get_cause_labels(check(X, Y, history=history, w=path[-1, 0], b=path[-1, 1], **COURSE_OPTIONS)) == [
        "correct"
    ]


def test_gradient_function_signatures_are_supported():
    def compute_gradient(x, y, w, b):
        return np.mean((w * x + b - y) * x), np.mean(w * x + b - y)

    assert get_cause_labels(check(X, Y, gradient=compute_gradient)) == ["correct"]
    assert get_cause_labels(
        check(X, Y, rate=0.01, gradient=lambda theta: np.array(compute_gradient(X, Y, *theta)))
    ) == ["correct"]
    assert get_cause_labels(check(X, Y, gradient=lambda w, b: compute_gradient(X, Y, w, b)[::-1])) == [
        "gradients-swapped"
    ]
    assert check(X, Y, gradient=lambda w, b: compute_gradient(X, Y, w, 0)).first_wrong_step == 2


def test_nan_in_data_is_reported_as_possible_cause():
    report = check([1, 2, 3, 4], [2, np.nan, 7, 8], rate=0.01, steps=10, w=np.nan, b=np.nan)
    assert get_cause_labels(report) == ["possibly missing-values"] and "row 1" in report.causes[0].explanation


def test_documented_diagnose_example_runs():
    result = fit(X, Y, start=(0, 0), **COURSE_OPTIONS)
    report = diagnosis.diagnose(result.problem, result.options, answers.Answer.read(["1.17"], "-3.6"))
    assert [cause.name for cause in report.causes] == ["correct"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *({"optimizer": name} for name in OPTIMIZERS),
        *({"loss": name} for name in LOSSES),
        *({"model": name} for name in ("wave", "neuron")),
        {"schedule": "cosine", "penalty": 0.1},
        {"schedule": "line-search", "degree": 2},
    ],
    ids=str,
)
def test_check_supports_every_model_loss_and_optimizer(options):
    x, y = make_regression_data(1, row_count=15, feature_count=2)
    y = (y > np.median(y)) * 1.0 if options.get("loss") == "log" else y
    coefficient_count = 5 if "degree" in options else 2
    options = options | {"rate": 0.01, "steps": 12, "start": [0.3] * (coefficient_count + 1)}
    result = fit(x, y, **options)
    assert get_cause_labels(check(x, y, w=result.weights, b=result.intercept, **options)) == ["correct"]
    assert get_cause_labels(check(x, y, history=result.best.path[1:], **options)) == ["correct"]
    assert not any(cause.certain for cause in check(x, y, w=result.weights + 0.1, b=0.77, **options).causes)


def make_large_dataset(loss, row_count=30_000):
    x, y = make_regression_data(2, row_count=row_count)
    return x[:, 0], (
        np.random.default_rng(0).random(row_count) < sigmoid(y / 3)
    ) * 1.0 if loss == "log" else y


@pytest.mark.parametrize(
    "options",
    [{"loss": "huber"}, {"loss": "log"}, {"loss": "absolute"}, {"loss": "cauchy", "optimizer": "adam"}],
    ids=str,
)
def test_estimated_iterates_are_within_their_error_bounds(options, monkeypatch):
    monkeypatch.setattr(path_estimates, "SIMULATION_WORK_BUDGET", 0)
    options = Options(rate=0.02, steps=400, start=(0, 0), **options)
    loop = reference.build_correct_implementation(
        prepare_problem(*make_large_dataset(options.loss), options), options
    ).loop
    approximations, exact = list(path_estimates.iter_estimates(loop)), loop.simulate_iterates()
    assert len(approximations) > 2 and approximations[-1].error[:, -1].max() < 0.02
    assert all((np.abs(iterates - exact)[:, -1] <= error[:, -1]).all() for iterates, error in approximations)


def test_large_dataset_is_screened_on_a_sample_and_skipped_causes_are_listed():
    x, y = make_large_dataset("log", row_count=100_000)
    w = b = 0.0
    for _ in range(700):
        error = sigmoid(w * x + b) - y
        w, b = w - 0.01 * np.mean(error), b - 0.01 * np.mean(error * x)
    report = check(x, y, model="logistic", rate=0.01, steps=700, w=w, b=b)
    assert get_cause_labels(report) == ["gradients-swapped"]
    assert "sifted on a sample" in report.notes[0] and "per-row" in report.notes[1]


def test_clicked_start_does_not_affect_diagnosis():
    def diagnose_query(query):
        results = SessionResults(from_query(f"rate=0.01&steps=1500&{query}"), SOURCES["food-trucks"])
        return get_cause_labels(diagnose_answer(results, answers.Answer.read("1.166362", "-3.630291")))

    assert (
        diagnose_query("start=2,5&clicked=1")
        == diagnose_query("start=2,5&start=0,0&clicked=1")
        == ["correct"]
    )
    assert diagnose_query("start=2,5") == ["possibly other-start"]  # a slightly different rate also matches


@pytest.mark.parametrize("lines", [1, 4])
def test_jump_to_minimum_is_not_certainly_correct(lines):
    minimum = tuple(np.polyfit(X, Y, 1).round(4))
    assert get_cause_labels(check(X, Y, rate=0.02, history=[(0, 0), *[minimum] * lines])) == [
        "possibly correct"
    ]


@pytest.mark.parametrize("start", [(0, 0), (0.0, 0.0)])
def test_constant_zero_history_is_wrong_at_first_step(start):
    report = check(X, Y, rate=0.001, history=[start] * 5)
    assert (report.first_wrong_step, report.wrong_weights) == (1, ["w", "b"])


def test_empty_dataframe_history_raises():
    with pytest.raises(InputError, match="at least two lines"):
        check(X, Y, rate=0.01, history=pd.DataFrame())


@pytest.mark.parametrize("optimizer", ["adagrad", "rmsprop", "adam"])
def test_adaptive_optimizer_does_not_mask_gradient_scale_error(optimizer):
    def compute_summed_gradient(w, b):
        return (w * X + b - Y) @ X, np.sum(w * X + b - Y)

    report = check(X, Y, rate=0.01, optimizer=optimizer, gradient=compute_summed_gradient)
    assert get_cause_labels(report) == ["sum-not-mean"] and "Plain descent" in report.notes[-1]
    path = fit(X, Y, rate=0.01, steps=5, optimizer=optimizer, start=(0, 0)).runs[0].path
    assert "may not show" in check(X, Y, rate=0.01, optimizer=optimizer, history=path).notes[-1]


@pytest.mark.parametrize(
    ("rows", "kept", "options"), [(4, 0, {"loss": "mse"}), (20, 0.9, {"optimizer": "momentum"})]
)
def test_summed_gradient_with_second_fault_gives_uncertain_cost_factor(rows, kept, options):
    x, y, theta, velocity = X[:rows], Y[:rows], np.zeros(2), np.zeros(2)
    for _ in range(100):
        error = theta[0] * x + theta[1] - y
        velocity = kept * velocity + (1 - kept) * np.array([error @ x, error.sum()])
        theta = theta - 0.001 * velocity
    report = check(x, y, rate=0.001, steps=100, w=theta[0], b=theta[1], **options)
    assert get_cause_labels(report) == ["possibly cost-factor"] and "a sum in place of the mean" in repr(
        report
    )


def test_n_minus_one_divisor_is_suggested_from_final_parameters():
    w, b = run_learner_loop("vectorized", 1500, X[:, None], rate=0.01 * 97 / 96)[-1]
    report = check(X, Y, w=w, b=b, **COURSE_OPTIONS)
    assert get_cause_labels(report) == ["possibly other-rate"] and "n / (n − 1)" in repr(report)


def test_omitted_step_count_is_noted():
    assert "no count of steps" in check(X, Y, rate=0.01, w=1.166989, b=-3.636063).notes[0]


@pytest.mark.parametrize(("inputs", "divisor", "said"), [(2, 12, "x.size"), (3, 3, "number of inputs")])
def test_wrong_divisor_gives_uncertain_cost_factor(inputs, divisor, said):
    x, y = make_regression_data(0, row_count=6, feature_count=inputs)

    def gradient(w, b):
        return (x @ w + b - y) @ x / divisor, np.sum(x @ w + b - y) / divisor

    report = check(x, y, rate=0.001, gradient=gradient)
    assert get_cause_labels(report) == ["possibly cost-factor"] and said in repr(report)


def test_first_loss_advice_states_assumed_rate():
    assert "assumes 0.2, with x standardized" in repr(check(X, Y, first_loss=64.145))
    assert "assumes" not in repr(check(X, Y, first_loss=32.0727))


def test_logistic_answer_with_linear_model_suggests_logistic_model():
    x, y = X / 10, (Y > 5).astype(float)
    w = b = 0.0
    for _ in range(50):
        errors = sigmoid(w * x + b) - y
        w, b = w - 0.1 * np.mean(errors * x), b - 0.1 * np.mean(errors)
    arguments = {"rate": 0.1, "steps": 50, "w": w, "b": b}
    assert "choose the logistic model" in check(x, y, **arguments).findings[0]
    assert not check(x, y, model="logistic", **arguments).findings

    line = fit(x, y, rate=0.1, steps=50, start=(0, 0))
    assert not check(x, y, rate=0.1, steps=50, w=line.weights[0], b=line.intercept).findings


@pytest.mark.parametrize(("w", "b", "first"), [(1.166989, -3.636063, "b"), (1.167372, -3.640342, "w")])
def test_suggested_diff_follows_detected_update_order(w, b, first):
    (cause,) = check(X, Y, rate=0.01, steps=1500, w=w, b=b).causes
    assert f"updated {first} first" in cause.explanation and cause.code_diff.startswith(f"- {first} -=")
