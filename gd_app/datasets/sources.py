"""Data sources: a table with its description and default settings."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gd_app.formatting.units import Quantity
from gd_app.tables import ReadOptions, TableError, TextTable, read_table

UPLOADED, EDITED = "own", "edited"
SURFACE = "surface"  # a function to minimize, with no table
# Sources private to one session.
USER_SOURCE_LABELS = {
    UPLOADED: "Your own table",
    EDITED: "Your edited copy",
}


@dataclass(frozen=True, eq=False)
class DataSource:
    """A lazily loaded table, with its label and the defaults that the pages use for it."""

    label: str
    description: str
    load_table: Callable[[], TextTable]
    default_query: str = ""  # initial settings, as a URL query string
    standardize: bool = True
    quantities: dict[str, Quantity] = field(default_factory=dict)  # units that the cells omit, by column name
    default_inputs: tuple[float, ...] = ()  # default input values for a prediction
    default_comparisons: tuple[str, ...] = ()
    story: tuple[str, str] | None = None  # the headline and details that open the Data page


def read_uploaded_source(
    raw: bytes, name: str, sheet: str | None = None, reading: ReadOptions | None = None
) -> DataSource:
    """Parse the uploaded file `raw`. Raises TableError if it has fewer than two usable columns."""
    table = read_table(raw, name, sheet, reading or ReadOptions())
    if len(table.usable_columns) < 2:
        raise TableError(
            f"{name} needs two columns of numbers, one for x and one for y. {table.describe_columns()}"
        )
    return DataSource(name, "", lambda: table)
