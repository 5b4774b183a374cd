"""Regenerate the synthetic datasets from fixed seeds: python data/make_tables.py [OUTPUT_DIRECTORY]

Each generator function's name is the name of the CSV file that it produces.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from gd_core.arrays import Array

Columns = dict[str, Any]

# Sufficient statistics of the food-truck exercise for squared error: row count and moments (ddof=0).
CITY_COUNT = 97
MEAN_X, MEAN_Y = 8.1598, 5.839135051546393
VARIANCE_X, VARIANCE_Y, COVARIANCE = 14.821606782061854, 30.049969604713656, 17.682675551948453


def standardize_values(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def food_trucks() -> tuple[Array, Array]:
    """Return right-skewed populations and their profits, rescaled to have the exercise's moments."""
    rng = np.random.default_rng(336)
    size = standardize_values(rng.weibull(0.8, CITY_COUNT))
    noise = rng.standard_t(8, CITY_COUNT)
    noise = standardize_values(noise - size * np.mean(noise * size))  # uncorrelated with `size`
    explained = COVARIANCE / np.sqrt(VARIANCE_X)
    profit = MEAN_Y + explained * size + np.sqrt(VARIANCE_Y - explained**2) * noise
    return MEAN_X + np.sqrt(VARIANCE_X) * size, profit


def two_towns() -> tuple[Array, Array]:
    """Return populations and profits on two crossing lines: 41 rows with positive slope, 39 with negative.

    Nearly equal counts give two local minima of similar loss. Few rows lie near the intersection, which
    raises the barrier between the minima.
    """
    rng = np.random.default_rng(2)
    grid = np.append(np.linspace(-1, 1, 41), np.linspace(-1, 1, 39))
    population = 13 + 9 * np.sign(grid) * np.abs(grid) ** 0.8 + rng.normal(0, 0.1, 80)
    profit = np.where(np.arange(80) < 41, 1.2 * population - 4, 26.2 - 1.2 * population)
    return population.round(2), (profit + rng.normal(0, 0.6, 80)).round(2)


def one_outlier() -> tuple[Array, Array]:
    """Return 15 populations and profits near a line, with the largest city's profit divided by 10."""
    rng = np.random.default_rng(3)
    population = np.linspace(5, 21, 15) + rng.normal(0, 0.3, 15)
    profit = 1.2 * population - 4 + rng.normal(0, 0.8, 15)
    profit[-1] /= 10
    return population.round(2), profit.round(2)


def will_it_pay() -> Columns:
    """Return a binary outcome whose log-odds rise with population and fall with the number of rivals."""
    rng = np.random.default_rng(5)
    population, rivals = rng.uniform(3, 20, 80).round(2), rng.integers(0, 25, 80)
    pays = 0.7 * population - 0.22 * rivals - 3.8 > rng.logistic(size=80)
    return {"Population": population, "Rivals": rivals, "Makes money": np.where(pays, "yes", "no")}


def pitches() -> Columns:
    """Return a case of Simpson's paradox: sales fall with price in each category, but rise overall."""
    rng, traffic_level = np.random.default_rng(1), np.repeat([0, 1, 2], 20)
    price = (7 + 3 * traffic_level + rng.normal(0, 1.1, 60)).round(1)
    meals = (170 + 75 * traffic_level - 12 * price + rng.normal(0, 8, 60)).round().astype(int)
    return {
        "Price": price,
        "Meals sold": meals,
        "Pitch": np.array(["park", "station", "stadium"])[traffic_level],
    }


def lunch_rush() -> Columns:
    """Return queue lengths at 30 times of day, with a peak at lunch and a smaller one in the evening."""
    rng = np.random.default_rng(6)
    hour = np.sort(rng.uniform(10, 21, 30)).round(1)
    queue = 8 + 22 * np.exp(-(((hour - 13) / 1.7) ** 2)) + 14 * np.exp(-(((hour - 18.5) / 1.8) ** 2))
    return {"Hour": hour, "Queue": (queue + rng.normal(0, 3, 30)).round().astype(int)}


def dose_response() -> Columns:
    """Return cell viability at a zero dose and ten others, with normal noise of the listed standard deviation.

    The true curve falls from 100 to 25, with its midpoint at dose 0.8 and a Hill slope of 1.1.
    """
    dose = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100])
    viability = 25 + 75 / (1 + (dose / 0.8) ** 1.1)
    sigma = (0.8 + 0.03 * viability).round(1)
    measured = np.random.default_rng(7).normal(viability, sigma).round(1)
    return {"Dose (µM)": dose, "Viability (%)": measured, "SD": sigma}


def main(output_directory: Path) -> None:
    tables = {generate.__name__: generate() for generate in (will_it_pay, pitches, lunch_rush, dose_response)}
    for generate in (food_trucks, two_towns, one_outlier):
        population, profit = ([round(value, 8) for value in column.tolist()] for column in generate())
        tables[generate.__name__] = {"Population": population, "Profit": profit}
    for name, columns in tables.items():
        rows = [columns, *zip(*columns.values(), strict=True)]
        (output_directory / f"{name}.csv").write_text(
            "".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8", newline="\n"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
