"""`fit_groups`, against scipy, lmfit, `fit` and published figures."""

import pickle
import tracemalloc

import lmfit
import numpy as np
import pandas as pd
import pytest
import scipy
from pytest import approx

from gd_core import InputError, fit, fit_groups

DECAY = "a*exp(-k*x) + c"
DOSE_RESPONSE = "yinf + (y0 - yinf)/(1 + (x/EC50)^h)"


def compute_decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def make_decays(group_count, seed=0, shared=()):
    """Return x, y, labels and sigma of shuffled decays that differ in size and inputs, and their true parameters."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(group_count), rng.integers(9, 16, group_count)))
    truth = np.array([[3], [0.6], [1]]) * rng.lognormal(
        0, [[0.4 * (name not in shared)] for name in "akc"], (3, group_count)
    )
    x, sigma = rng.uniform(0, 8, len(labels)), rng.uniform(0.02, 0.06, len(labels))
    return x, compute_decay(x, *truth[:, labels]) + rng.normal(0, sigma), labels, sigma, truth


def list_values(mapping):
    return list(mapping.values())


def test_puromycin_matches_reference_values(reference):
    rows = pd.read_csv(reference / "analysis" / "Puromycin.csv")
    separate, joint = (
        fit_groups(rows.conc, rows.rate, rows.state, formula="V*conc/(K + conc)", shared=shared)
        for shared in ([], ["K"])
    )
    assert separate.parameters["untreated"] == approx({"V": 160.280, "K": 0.0477082}, rel=5e-6)
    assert separate.standard_errors["treated"] == approx({"V": 6.94716, "K": 0.00828095}, rel=5e-6)
    assert separate.confidence_intervals["treated"]["V"] == approx((197.302, 229.289), rel=5e-6)
    assert separate.sum_of_squares == approx(2055.053) and separate.f_test is None
    assert joint.parameters["treated"] == approx({"V": 208.630, "K": 0.0579718}, rel=5e-6)
    assert joint.standard_errors["untreated"] == approx({"V": 5.807, "K": 0.0059102}, rel=1e-4)
    assert joint.sum_of_squares == approx(2240.891)
    assert joint.f_test == approx((1.71817, 1, 19, 0.20555), rel=2e-5)
    assert "F(1, 19) = 1.7182" in pickle.loads(pickle.dumps(joint)).summary()


@pytest.mark.parametrize("weighting", [None, "sigma", "sample_weight"])
def test_independent_groups_match_curve_fit(weighting):
    x, y, labels, sigma, truth = make_decays(40)
    keywords = {None: {}, "sigma": {"sigma": sigma}, "sample_weight": {"sample_weight": sigma**-2}}[weighting]
    result = fit_groups(x, y, labels, formula=DECAY, **keywords)
    assert set(result.status.values()) == {"converged"}
    for label, start in enumerate(truth.T):
        rows = labels == label
        expected, covariance = scipy.optimize.curve_fit(
            compute_decay, x[rows], y[rows], start, sigma[rows] if weighting else None, weighting == "sigma",
            xtol=1e-14, ftol=1e-14,
        )  # fmt: skip
        errors = np.sqrt(np.diag(covariance))
        assert (list_values(result.parameters[label]) - expected) / errors == approx(0, abs=1e-3)
        assert list_values(result.standard_errors[label]) == approx(errors, rel=1e-3)
        assert result.predict(x, labels)[rows] == approx(compute_decay(x[rows], *expected), abs=1e-4)


@pytest.mark.parametrize(("seed", "shared"), [(0, ["k"]), (1, ["k", "c"]), (2, ["a"]), (3, ["a", "k", "c"])])
def test_shared_parameters_match_lmfit(seed, shared):
    x, y, labels, _, truth = make_decays(3, seed, shared)
    keys = [[name if name in shared else f"{name}{group}" for group in range(3)] for name in "akc"]

    def minimize(keys):
        starts = lmfit.create_params(**dict(zip(np.ravel(keys).tolist(), truth.ravel(), strict=True)))
        minimizer = lmfit.Minimizer(
            lambda values: (
                compute_decay(x, *np.array([[values[k].value for k in row] for row in keys])[:, labels]) - y
            ),
            starts,
        )
        return minimizer, minimizer.leastsq(xtol=1e-13, ftol=1e-13)

    minimizer, joint = minimize(keys)
    separate = minimize([[f"{name}{group}" for group in range(3)] for name in "akc"])[1]
    result, expected = (
        fit_groups(x, y, labels, formula=DECAY, shared=shared),
        [joint.params[row[2]] for row in keys],
    )
    assert list_values(result.parameters[2]) == approx([item.value for item in expected], rel=1e-4)
    assert list_values(result.standard_errors[2]) == approx([item.stderr for item in expected], rel=1e-3)
    saved_count = joint.nfree - separate.nfree
    f = (joint.chisqr - separate.chisqr) / saved_count / separate.redchi
    assert result.f_test == approx(
        (f, saved_count, separate.nfree, scipy.stats.f.sf(f, saved_count, separate.nfree)), rel=1e-4
    )
    if seed == 0:
        limits = lmfit.conf_interval(minimizer, joint, ["a2"], sigmas=[0.95])["a2"]
        assert result.confidence_intervals[2]["a"] == approx((limits[0][1], limits[2][1]), rel=1e-4)


def test_line_with_shared_slope_is_analysis_of_covariance():
    x, y, labels, _, _ = make_decays(30)
    design = np.column_stack([x, np.eye(30)[labels]])
    expected, (sum_of_squares,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * sum_of_squares / (len(y) - 31))
    result = fit_groups(x, y, labels, shared="w")
    assert result.parameters[7] == approx({"w": expected[0], "b": expected[8]})
    assert result.standard_errors[7] == approx({"w": errors[0], "b": errors[8]})
    half_width = scipy.stats.t.ppf(0.975, len(y) - 31) * errors[8]
    assert result.confidence_intervals[7]["b"] == approx((expected[8] - half_width, expected[8] + half_width))


@pytest.mark.parametrize(
    "keywords",
    [
        {"loss": "huber", "loss_scale": 0.05},
        {"loss": "cauchy", "loss_scale": 0.1},
        {"loss": "absolute"},
        {"fixed": {"c": 1}},
        {"bounds": {"c": (None, 0.9), "k": (0.5, 3)}},
        {"formula": "log(y) = a + k*x"},
    ],
    ids=str,
)
def test_model_keywords_give_the_result_of_fit(keywords):
    x, y, labels, sigma, _ = make_decays(12)
    keywords = {"formula": DECAY} | keywords
    result = fit_groups(x, y, labels, sigma=sigma, **keywords)
    for label in (0, 1):
        expected = fit(x[labels == label], y[labels == label], sigma=sigma[labels == label], **keywords)
        assert result.status[label] == "converged"
        assert result.parameters[label] == approx(expected.parameters, rel=1e-4)
        expected_errors = expected.standard_errors or {}
        for name, error in result.standard_errors[label].items():
            assert error == (expected_errors.get(name) and approx(expected_errors[name], rel=1e-3))


def test_group_inference_matches_fit():
    x, y, labels, _, _ = make_decays(10)
    result, expected = (
        fit_groups(x, y, labels, formula=DECAY),
        fit(x[labels == 3], y[labels == 3], formula=DECAY),
    )
    assert result.derive("log(2)/k")[3] == approx(expected.derive("log(2)/k"), rel=1e-4)
    level = float(expected.predict(3)[0])
    assert result.predict_inverse(level)[3].solutions[0] == approx(
        expected.predict_inverse(level).solutions[0], rel=1e-4
    )
    assert np.ravel(result.confidence_band([1, 5], 3)) == approx(np.ravel(expected.confidence_band([1, 5])))


@pytest.mark.parametrize("shared", [[], ["c"]])
def test_bad_groups_get_their_own_status_and_leave_the_rest_unchanged(shared):
    x, y, labels, _, _ = make_decays(12)
    formula, grid = "a*exp(-k*sqrt(x)) + c", np.arange(6.0)
    bad = {"one row": ([1], [2]), "missing": (grid, [1, 2, np.nan, 3, 4, 5]), "negative": (grid - 1, grid)}
    expected = fit_groups(x, y, labels, formula=formula, shared=shared)
    result = fit_groups(
        np.concatenate([x, *(rows[0] for rows in bad.values())]),
        np.concatenate([y, *(rows[1] for rows in bad.values())]),
        [*labels.tolist(), *(label for label, rows in bad.items() for _ in rows[0])],
        formula=formula,
        shared=shared,
    )
    assert result.status == expected.status | dict.fromkeys(bad, "failed")
    assert result.sum_of_squares == approx(expected.sum_of_squares, rel=1e-4)
    assert "y is nan" in result.messages["missing"] and "x = -1" in result.messages["negative"]
    assert np.isnan(result.predict([1], "one row")).all() and result.standard_errors["missing"]["a"] is None
    assert "one row (failed)" in result.summary()


def test_group_without_a_unique_minimum_has_not_converged():
    x = np.linspace(0, 5, 10)
    curves = [*(compute_decay(x, 2, k, 1) for k in np.linspace(0.3, 2, 9)), np.full(10, 4.0), 2 * x]
    result = fit_groups(
        np.tile(x, 11), np.ravel(curves), np.repeat([*"abcdefghi", "flat", "line"], 10), formula=DECAY
    )
    assert set(result.messages) == {"flat", "line"} and result.status["flat"] == "stalled"
    assert set(result.standard_errors["line"].values()) == {None}


def test_inactive_wells_do_not_block_the_shared_parameters():
    rng, dose = np.random.default_rng(1), np.append(0, np.logspace(-3, 3, 11))
    is_active, ec50 = np.arange(48) % 3 > 0, 10 ** rng.uniform(-1, 1, (48, 1))
    y = 100 - 90 * is_active[:, None] * dose / (dose + ec50) + rng.normal(0, 4, (48, 12))
    result = fit_groups(
        np.tile(dose, 48), y.ravel(), np.repeat(range(48), 12), formula=DOSE_RESPONSE, shared=["h", "y0"]
    )
    assert {result.status[well] for well in np.flatnonzero(is_active)} == {"converged"}
    assert result.parameters[1]["h"] == approx(1, abs=3 * result.standard_errors[1]["h"])


def test_plate_in_mixed_units_gets_canonical_parameters():
    rng, dose = np.random.default_rng(0), np.append(0, np.logspace(-3, 3, 11))
    x_units, y_units = 10.0 ** rng.choice([-9, 0, 4], (2, 384, 1))
    ec50, hill = 10 ** rng.uniform(-1.5, 1.5, (384, 1)), rng.uniform(0.7, 1.5, (384, 1))
    y = (10 + 90 / (1 + (dose / ec50) ** hill) + rng.normal(0, 0.3, (384, 12))) * y_units
    result = fit_groups((dose * x_units).ravel(), y.ravel(), np.repeat(range(384), 12), formula=DOSE_RESPONSE)
    table = pd.DataFrame(result.parameters).T
    assert set(result.status.values()) == {"converged"}
    assert table.EC50.to_numpy() == approx((ec50 * x_units).ravel(), rel=0.1, abs=0)
    assert table.h.to_numpy() == approx(hill.ravel(), rel=0.1)


@pytest.mark.parametrize(
    ("formula", "origin", "compute_curve"),
    [
        ("a*sin(k*x + b)", 0, lambda t, k: 2 * np.sin(k * t + 1)),
        ("a*exp(-k*x)", 1.7e9, lambda t, k: 2 * np.exp(-k * t)),
        ("a*max(x - k, 0) + b", 0, lambda t, k: 2 * np.maximum(t - k, 0) + 1),
    ],
)
def test_waves_distant_origins_and_kinks_need_no_starts(formula, origin, compute_curve):
    t, rates = np.linspace(0, 4, 25), [1.1, 2.6]
    y = np.concatenate([compute_curve(t, k) for k in rates])
    result = fit_groups(np.tile(t + origin, 2), y, np.repeat(rates, 25), formula=formula)
    for k in rates:
        assert result.status[k] == "converged"
        assert (result.parameters[k]["a"], result.parameters[k]["k"]) == approx((2, k), rel=1e-5)
    assert result.origins == ({"x": origin} if origin else {})


def test_memory_is_linear_in_the_groups_with_a_shared_parameter():
    peaks = []
    for group_count in (150, 600):
        x, y, labels, _, _ = make_decays(group_count, shared=["k"])
        tracemalloc.start()
        result = fit_groups(x, y, labels, formula=DECAY, shared=["k"])
        error = result.standard_errors[0]["k"]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.parameters[0]["k"] == approx(0.6, abs=4 * error)
    assert peaks[1] < 5 * peaks[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"groups": "abcd"}, "one-dimensional"),
        ({"groups": [1, 2]}, "groups has 2 labels"),
        ({"groups": [1, 1, None, 2]}, "groups holds None"),
        ({"groups": [1, 1, np.nan, 2]}, "groups holds nan"),
        ({"shared": ["q"]}, "no parameter q to share"),
        ({"model": "network"}, "the neuron or a formula"),
        ({"sigma": 0}, "sigma is 0"),
    ],
)
def test_invalid_argument_names_the_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        fit_groups([1, 2, 3, 4], [2, 4, 5, 9], **{"groups": list("aabb")} | keywords)


@pytest.mark.parametrize(("name", "value"), [("sigma", 0), ("sigma", np.nan), ("sample_weight", -1)])
def test_invalid_row_weight_fails_only_its_group(name, value):
    result = fit_groups([1, 2, 3] * 2, [2, 4, 5, 3, 5, 7], list("aaabbb"), **{name: [1, value, 1, 1, 1, 1]})
    assert result.status == {"a": "failed", "b": "converged"}
    assert result.messages == {"a": f"{name} is {value} at index 1"}
    assert result.parameters["b"] == approx({"w": 2, "b": 1})


def test_notes_report_active_bound_and_improbable_chi_squared():
    result = fit_groups([1, 2, 3] * 2, [3, 6, 9, 1, 2, 3], list("aaabbb"), sigma=0.1, bounds={"w": (0, 2)})
    bound_note, chi_squared_note = result.notes
    assert bound_note.startswith("a: w is at its upper bound, 2,")
    assert chi_squared_note.startswith("χ² is 200 for 3 degrees of freedom")


def test_constant_group_with_fixed_asymptote_is_stalled():
    x = np.r_[0, np.logspace(-2, 2, 9)]
    y = np.r_[np.full(10, 50), np.tile(5 + 95 / (1 + x), 9)]
    result = fit_groups(np.tile(x, 10), y, np.repeat(range(10), 10), formula=DOSE_RESPONSE, fixed={"yinf": 5})
    assert list(result.status.values()) == ["stalled"] + ["converged"] * 9


def test_shared_parameter_under_a_robust_loss_is_not_captured_by_a_diverging_group():
    """Some of these groups look linear, so their independent estimates of V and K are huge."""
    rng = np.random.default_rng(3)
    inputs = [np.sort(rng.uniform(0.1, 10, rng.integers(9, 16))) for _ in range(300)]
    y = np.concatenate([4 * x / (rng.uniform(3, 30) + x) + rng.normal(0, 0.1, len(x)) for x in inputs])
    x, labels = np.concatenate(inputs), np.repeat(range(300), list(map(len, inputs)))
    robust, squared = (
        fit_groups(x, y, labels, formula="V*x/(K + x)", shared="K", loss=loss) for loss in ("huber", None)
    )
    assert robust.parameters[0]["K"] == approx(squared.parameters[0]["K"], rel=0.1)
