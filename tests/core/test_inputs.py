"""Python containers and command-line options give the right fit, or an error that names the argument."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gd_app.cli import main
from gd_core import InputError, fit
from tests.support.data import ROOT, make_regression_data
from tests.support.diagnostics import get_values

X, Y = make_regression_data(0, row_count=12, feature_count=2)
COLUMNS = {"dose": X[:, 0], "age": X[:, 1]}
GROUPS = [10, 20, 40] * 4
TRUCKS = str(ROOT / "data" / "food_trucks.csv")


def solve_least_squares(x, y):
    """Return the weights and then the intercept."""
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(y))]), y)[0]


def make_structured_array(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


@pytest.mark.parametrize("make_table", [pd.DataFrame, pa.table, pa.record_batch, dict, make_structured_array])
def test_named_columns_are_used_by_fit_and_predict(make_table):
    result, expected = fit(make_table(COLUMNS), make_table({"response": Y})), solve_least_squares(X, Y)
    assert result.parameters == approx(dict(zip(["w for dose", "w for age", "b"], expected, strict=True)))
    assert result.predict(make_table(COLUMNS)) == approx(X @ expected[:2] + expected[2])
    with pytest.raises(InputError, match=r"x must have the columns.*'dose', 'age'"):
        result.predict(make_table(dict(reversed(COLUMNS.items()))))


def test_formula_uses_arrow_column_names():
    result = fit(pa.table(COLUMNS), pa.table({"response": Y}), formula="response = a*dose + b*age + c")
    assert list(result.parameters.values()) == approx(solve_least_squares(X, Y))


@pytest.mark.parametrize("encode", [pa.array, lambda cells: pa.array(cells).dictionary_encode()])
def test_arrow_text_columns_are_categories(encode):
    table = pa.table({"dose": X[:, 0], "site": encode(["north", "south"] * 6)})
    result, expected = (
        fit(table, table["dose"].to_numpy() + Y),
        solve_least_squares(np.c_[X[:, 0], [0, 1] * 6], X[:, 0] + Y),
    )
    assert list(result.parameters) == ["w for dose", "w for site = south", "b"]
    assert result.predict(table)[1] == approx(expected @ [X[1, 0], 1, 1])


@pytest.mark.parametrize("cells", [["a", "b", None], [1, 2, None], [True, False, None]])
@pytest.mark.parametrize("is_dictionary", [False, True])
def test_arrow_nulls_are_rejected(cells, is_dictionary):
    column = pa.chunked_array([cells * 4])
    column = column.dictionary_encode() if is_dictionary else column
    with pytest.raises(InputError, match="Column 'site' of x has null values"):
        fit(pa.table({"dose": X[:, 0], "site": column}), Y)
    with pytest.raises(InputError, match="y has null values"):
        fit(X, column)


@pytest.mark.parametrize("index", [range(1, 13), range(100, 112), range(11, -1, -1), list("abcdefghijkl")])
@pytest.mark.parametrize("x", [pd.Series(X[:, 0]), pd.DataFrame(COLUMNS)], ids=["series", "frame"])
def test_unequal_row_labels_are_rejected(x, index):
    y = pd.Series(Y, index)
    for target in (y, y.to_frame()):
        with pytest.raises(InputError, match="x and y have different row labels"):
            fit(x, target)
    assert fit(x.set_axis(index), y).best.values == approx(solve_least_squares(x, Y))
    assert fit(x, y.to_numpy()).best.values == approx(solve_least_squares(x, Y))


def test_unequal_row_labels_within_x_are_rejected():
    with pytest.raises(InputError, match="columns of x have different row labels"):
        fit({"dose": pd.Series(X[:, 0]), "age": pd.Series(X[:, 1], range(1, 13))}, Y)


@pytest.mark.parametrize("container", [list, tuple, np.ma.array])
def test_masked_values_are_rejected(container):
    with pytest.raises(InputError, match="x has masked values"):
        fit(container(np.ma.masked_equal(X, X[3, 1])), Y)
    with pytest.raises(InputError, match="y has masked values"):
        fit(X, container(np.ma.masked_equal(Y, Y[3])))
    result = fit(container(np.ma.array(X, mask=False)), Y)
    assert result.best.values == approx(solve_least_squares(X, Y))
    with pytest.raises(InputError, match="x has masked values"):
        result.predict(container(np.ma.masked_equal(X, X[3, 1])))


@pytest.mark.parametrize(
    "categorical",
    [
        pd.Categorical(GROUPS),
        pd.Series(GROUPS, dtype="category"),
        pd.CategoricalIndex(GROUPS),
        pd.DataFrame({"group": pd.Categorical(GROUPS)}),
        pa.table({"group": pa.array(GROUPS).dictionary_encode()}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_numeric_categorical_is_rejected(categorical):
    with pytest.raises(InputError, match="x has categories that are numbers"):
        fit(categorical, Y)
    with pytest.raises(InputError, match="y has more than two categories"):
        fit(X, categorical)


def test_binary_categorical_is_a_valid_target():
    labels = [0, 1, 1] * 4
    assert fit(X, pd.Categorical(labels), model="logistic").loss == fit(X, labels, model="logistic").loss


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.Categorical(GROUPS), "has categories that are numbers"),
        ([np.nan, *GROUPS[1:]], "holds nan"),
        ([None, *"abababababa"], "must hold real numbers only, or text only"),
        (pd.date_range("2020-01-01", periods=12), "must hold real numbers only"),
    ],
)
def test_error_names_the_invalid_column(column, message):
    with pytest.raises(InputError, match=f"Column 'site' of x {message}"):
        fit(pd.DataFrame(COLUMNS | {"site": column}), Y)


def make_temperatures(seed, row_count=50):
    """Return float32 temperatures in Celsius and Fahrenheit and an unrelated column, and a float64 y."""
    random = np.random.default_rng(seed)
    celsius, wind = random.normal([[20], [0]], [[5], [1]], (2, row_count)).astype(np.float32)
    return np.c_[celsius, 1.8 * celsius + 32, wind], 2 * celsius + wind + random.normal(size=row_count)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([8, 50, 9000]), st.sampled_from([0, 100, 10_000]))
def test_float32_combination_is_dropped(seed, row_count, offset):
    random = np.random.default_rng(seed)
    base = random.normal(offset, 1, (row_count, 3)) * 10 ** random.uniform(-3, 3)
    x = np.c_[base, base @ random.uniform(0.5, 2, 3) * random.choice([-1, 1])].astype(np.float32)
    y = random.normal(size=row_count)
    result = fit(x, y)
    assert result.best.values == approx(np.insert(solve_least_squares(x[:, :3], y), 3, 0), rel=1e-4)
    assert get_values(result, "redundant-feature")["feature"] == "column 4 of x"


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"start": [0] * 4}, {"loss": "huber"}], ids=str)
def test_collinear_float32_fits_like_collinear_float64(options):
    x, y = make_temperatures(0)
    exact = x.astype(float)
    exact[:, 1] = 1.8 * exact[:, 0] + 32
    assert fit(x, y, **options).best.values == approx(fit(exact, y, **options).best.values, rel=1e-4)


@pytest.mark.parametrize("formula", ["a*x1 + b*x2 + d*x3 + c", "a*x1 + b*x2 + exp(d*x3) + c"])
def test_formula_does_not_fit_float32_rounding(formula):
    x, y = make_temperatures(0)
    result = fit(x, y, formula=formula)
    assert result.status == "converged" and np.abs(result.best.values).max() < 100
    assert result.loss == approx(fit(x, y, formula=formula.replace("+ b*x2", "")).loss, rel=1e-5)


def test_least_squares_drops_collinear_float32_column():
    x, y = make_temperatures(0)
    assert fit(x, y).least_squares.values == approx(np.insert(solve_least_squares(x[:, ::2], y), 1, 0))


def test_each_frame_column_has_its_own_precision():
    x, y = make_temperatures(1)
    frame = pd.DataFrame({"fahrenheit": x[:, 1], "celsius": x[:, 0].astype(float), "site": ["a", "b"] * 25})
    assert fit(frame, y).parameters["w for celsius"] == 0


def test_float32_column_that_is_constant_to_rounding_is_dropped():
    x = np.c_[np.sin(X[:, 0], dtype=np.float32) ** 2 + np.cos(X[:, 0], dtype=np.float32) ** 2, X[:, 1]]
    x = x.astype(np.float32)
    assert np.ptp(x[:, 0]) > 0
    assert fit(x, Y).best.values == approx([0, *solve_least_squares(x[:, 1], Y)])


def test_float32_columns_that_differ_by_more_than_rounding_are_kept():
    x = np.c_[X[:, 0], X[:, 0] + 1e-4 * X[:, 1]].astype(np.float32)
    assert fit(x, Y).best.values == approx(solve_least_squares(x, Y), rel=1e-5)


def test_powers_of_float32_years_are_kept():
    years, y = np.arange(1980, 2020, dtype=np.float32), np.sin(np.arange(40) / 4)
    assert fit(years, y, degree=10).loss == approx(fit(years.astype(float), y, degree=10).loss)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_too_many_columns_are_rejected(container):
    with pytest.raises(InputError, match="x has 20,000 columns, and the limit is 2,000"):
        fit(container(np.random.default_rng(0).normal(size=(20, 20_000))), range(20))


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["fit", TRUCKS, "--sigma", "1", "--sigma", "2"], "--sigma"),
        (["fit", TRUCKS, "--loss", "mse", "--loss", "huber"], "--loss"),
        (["fit", TRUCKS, "--standardize", "--no-standardize"], "--no-standardize"),
        (["check", TRUCKS, "--w", "1", "--w", "2", "--b", "0"], "--w"),
        (["minimize", "x^2", "--seed", "0", "--seed", "1"], "--seed"),
    ],
)
def test_option_with_two_values_is_rejected(arguments, flag, capsys):
    with pytest.raises(SystemExit) as raised:
        main(arguments)
    assert raised.value.code == 2 and f"error: argument {flag}: " in capsys.readouterr().err


def test_option_may_repeat_the_same_value():
    assert main(["fit", TRUCKS, "--y", "2", "--y", "2", "--seed", "1", "--seed", "1"]) == 0
