"""The bundled datasets and test functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NoReturn
from urllib.parse import urlencode

lazy from plotly.data import tips as restaurant_tips

from gd_app import SITE_DIRECTORY
from gd_app.datasets.sources import SURFACE, DataSource
from gd_app.formatting.units import Quantity
from gd_app.tables import Column, TableError, TextTable, read_table

POPULATION = Quantity(Column("Population", suffix=" people"), 10_000, is_nonnegative=True)
CITY_COMPARISONS = ("Cambridge, MA: 107,300", "Cambridge, UK: 128,500")


def make_table_loader(name: str) -> Callable[[], TextTable]:
    """Return a cached function that reads the bundled data file `name`."""
    return cache(lambda: read_table((SITE_DIRECTORY / "data" / name).read_bytes(), name))


@cache
def load_tips() -> TextTable:
    """Return the bill, party size and tip columns of plotly's restaurant dataset."""
    bills = restaurant_tips().rename(columns={"total_bill": "Bill", "size": "Party size", "tip": "Tip"})
    return read_table(bills[["Bill", "Party size", "Tip"]].to_csv(index=False).encode(), "tips")


def make_city_source(
    label: str,
    description: str,
    file_name: str,
    default_query: str = "",
    standardize: bool = True,
    default_population: float = 12.85,
) -> DataSource:
    """Return the source for a synthetic table of population and profit, both in units of 10,000."""
    quantities = {
        "Population": POPULATION,
        "Profit": Quantity(Column("Profit", prefix="$"), 10_000, is_profit=True),
    }
    return DataSource(
        f"{label} (made up)",
        description,
        make_table_loader(file_name),
        default_query,
        standardize,
        quantities,
        (default_population,),
        CITY_COMPARISONS,
    )


def raise_no_table() -> NoReturn:
    """Raise TableError. This is the table loader of a source that has no table."""
    raise TableError("This needs a table. Choose one in the sidebar.")


def build_function_query(formula: str, **settings: str) -> str:
    """Return the URL query string for minimizing `formula` with `settings`."""
    return urlencode(
        {"formula": formula} | {name.replace("_", "-"): value for name, value in settings.items()}
    )


# Standard functions to minimize: a label, and the settings as a URL query string.
TEST_FUNCTIONS = {
    "ravine": ("Ravine", build_function_query("0.1*x^2 + 2*y^2", height="linear")),
    "saddle": (
        "Saddle",
        build_function_query(
            "x^2 - y^2", height="linear", w_range="-5,5", b_range="-1,1", rate="0.05", steps="20"
        ),
    ),
    "rosenbrock": (
        "Rosenbrock",
        build_function_query("(1 - x)^2 + 100*(y - x^2)^2", w_range="-2,2", b_range="-1,3"),
    ),
    "himmelblau": (
        "Himmelblau's four valleys",
        build_function_query("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", starts="16"),
    ),
    "curve": ("One variable", build_function_query("x^4/20 - x^2 + x", height="linear")),
}

SOURCES = {
    "food-trucks": replace(
        make_city_source(
            "Food trucks",
            "The cities are made up. They share the summary statistics of the table in Andrew Ng's "
            "first exercise, so squared error gives the course's numbers.",
            "food_trucks.csv",
            standardize=False,
        ),
        default_comparisons=(*CITY_COMPARISONS, "A large town: 70,000", "A small town: 35,000"),
        story=(
            "You run a food-truck chain. Where should the next truck go?",
            "Each dot is one of your cities. Gradient descent will find the line that predicts a new city's "
            "profit from its population.",
        ),
    ),
    "co2-tax": DataSource(
        "CO₂ tax",
        "Four teaching points from Alexandre Puttick's “Dataism” notebook.",
        make_table_loader("co2_tax.csv"),
        "loss=mse",
        standardize=False,
        default_inputs=(20,),
    ),
    "two-towns": make_city_source(
        "Two kinds of town",
        "Made-up towns. In some, more people means more customers; in others it means more rivals.",
        "two_towns.csv",
        "loss=cauchy&loss-scale=1.2&w-range=-9,11&b-range=5,17",
        default_population=20,  # well away from where the two lines cross
    ),
    "one-outlier": make_city_source(
        "One outlier",
        "Made-up cities. The largest one's profit has slipped a decimal place.",
        "one_outlier.csv",
    ),
    "sunspots": DataSource(
        "Sunspots",
        "Yearly sunspot numbers from 1870 to 1950 (NOAA, public domain).",
        make_table_loader("sunspots.csv"),
        urlencode({"formula": "46 + 40*sin(w*(x - 1910) + b)"})
        + "&w-range=0.4,0.75&b-range=-3.1,3.1&starts=16",
        default_inputs=(1947,),
    ),
    "tips": DataSource(
        "Restaurant tips",
        "Real restaurant bills, from the sample data that plotly ships. The same method takes several "
        "inputs (features): each gets a weight of its own.",
        load_tips,
        "x=1,2&y=3",
        quantities={
            "Bill": Quantity(Column("Bill", prefix="$"), is_nonnegative=True),
            "Party size": Quantity(Column("Party size"), is_nonnegative=True),
            "Tip": Quantity(Column("Tip", prefix="$")),
        },
        default_inputs=(30, 2),
    ),
    "will-it-pay": DataSource(
        "Will it pay? (made up)",
        "Made-up cities, and whether a truck there makes money.",
        make_table_loader("will_it_pay.csv"),
        "x=1&y=3",
        quantities={"Population": POPULATION, "Rivals": Quantity(Column("Rivals"), is_nonnegative=True)},
        default_inputs=(10.73, 12),
    ),
    "pitches": DataSource(
        "Three pitches (made up)",
        "Made-up days at three kinds of pitch. A column of text can be an input too.",
        make_table_loader("pitches.csv"),
        "x=1,3&y=2",
        quantities={"Price": Quantity(Column("Price", prefix="$"), is_nonnegative=True)},
    ),
    "lunch-rush": DataSource(
        "Lunch rush (made up)",
        "A made-up queue, counted through the day. No line will do, "
        "and a curve that is too flexible overfits: it follows the noise.",
        make_table_loader("lunch_rush.csv"),
        "degree=8",
        default_inputs=(13,),
    ),
    "dose-response": DataSource(
        "Dose–response (made up)",
        "A made-up assay: the share of cells that survive each dose of a drug, with error bars.",
        make_table_loader("dose_response.csv"),
        urlencode({"sigma": 3, "formula": "yinf + (y0 - yinf)/(1 + (x/EC50)^h)"}),
        default_inputs=(0.2,),
    ),
    SURFACE: DataSource("A surface, with no table", "", raise_no_table, TEST_FUNCTIONS["himmelblau"][1]),
}
