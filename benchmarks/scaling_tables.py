"""Made-up tables of any size for the scaling benchmark: correlated, skewed and far from 0, as real ones are."""

import io

import numpy as np
import pandas as pd

from benchmarks.timing import make_correlated_inputs

DECAY_FORMULA = "a*exp(-k*(x - 2000)) + c"


def make_regression_table(row_count: int, input_count: int = 3) -> pd.DataFrame:
    """Return the inputs `c1`, `c2`…, a target `y` that is linear in them, and its standard deviation `SD`."""
    rng = np.random.default_rng(1)
    x = make_correlated_inputs(rng, row_count, input_count)
    sigma = rng.lognormal(0, 0.4, row_count)
    y = 500 + x / x.std(axis=0) @ rng.normal(size=input_count) + rng.normal(0, sigma)
    return pd.DataFrame(x, columns=[f"c{i + 1}" for i in range(input_count)]).assign(y=y, SD=sigma)


def make_decay_table(row_count: int, group_count: int = 1) -> pd.DataFrame:
    """Return `row_count` rows of `DECAY_FORMULA` for each `group`, with `x` in years, `y` and its `SD`."""
    rng = np.random.default_rng(2)
    groups = np.repeat(range(group_count), row_count)
    x, sigma = 2000 + 25 * rng.beta(1, 1.6, len(groups)), rng.lognormal(0, 0.3, len(groups))
    amplitudes, offsets = rng.lognormal(4, 0.3, group_count), rng.normal(300, 20, group_count)
    y = amplitudes[groups] * np.exp(-0.2 * (x - 2000)) + offsets[groups] + rng.normal(0, sigma)
    return pd.DataFrame({"x": x, "y": y, "SD": sigma, "group": [f"Well {group}" for group in groups]})


def make_peak_table(peak_count: int) -> tuple[pd.DataFrame, str]:
    """Return a spectrum of 400 rows with `peak_count` peaks, and its formula with two parameters for each peak."""
    rng = np.random.default_rng(3)
    x, centres = np.linspace(400, 700, 400), np.linspace(400, 700, peak_count + 2)[1:-1].round()
    heights, widths = rng.lognormal(3, 0.5, peak_count), rng.uniform(6, 12, peak_count)
    y = np.exp(-(((x[:, None] - centres) / widths) ** 2)) @ heights + rng.normal(0, 0.5, len(x))
    terms = (f"a{i}*exp(-((x - {centre:g})/s{i})^2)" for i, centre in enumerate(centres, 1))
    return pd.DataFrame({"x": x, "y": y}), " + ".join(terms)


def make_sales_table(row_count: int, category_count: int = 20) -> pd.DataFrame:
    """Return a business's export: a `Date`, a `Shop` with a skewed frequency, and a `Mass` and `Price` in units."""
    rng = np.random.default_rng(4)
    shops = rng.permutation(
        np.append(range(category_count), category_count * rng.random(row_count - category_count) ** 2)
    ).astype(int)
    minutes, mass = np.sort(rng.integers(0, 2_000_000, row_count)), rng.lognormal(3, 0.6, row_count)
    price = 900 + 12 * mass + minutes / 1e4 + rng.normal(0, 50, category_count)[shops]
    dates = pd.Timestamp("2021-03-25") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame(
        {
            "Date": dates.strftime("%d/%m/%Y %H:%M"),
            "Shop": [f"Shop {shop}" for shop in shops],
            "Mass": [f"{value:.2f} kg" for value in mass],
            "Price": [f"${value:,.2f}" for value in price + rng.normal(0, 30, row_count)],
        }
    )


def make_submission_table(row_count: int) -> pd.DataFrame:
    """Return a class's answers for the food trucks after 1,500 steps at rate 0.01. A third of them are wrong."""
    rng = np.random.default_rng(5)
    errors = rng.normal(0, 0.3, (2, row_count)) * (np.arange(row_count) % 3 == 0)
    return pd.DataFrame({"id": range(row_count), "w": 1.166989 + errors[0], "b": -3.636063 + errors[1]})


def encode_table(table: pd.DataFrame, suffix: str = ".csv") -> bytes:
    """Return the content of a file that holds `table`. `suffix` is ".csv" or ".xlsx"."""
    if suffix == ".csv":
        return table.to_csv(index=False, float_format="%.8g").encode()
    table.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()
