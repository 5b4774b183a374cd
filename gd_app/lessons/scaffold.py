"""The commented example lesson that `descent-lab lesson new` writes."""

import json
from pathlib import Path
from string import Template
from typing import NamedTuple

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.sources import read_uploaded_source
from gd_app.lessons.setting_tables import get_column_positions, parse_settings, resolve_columns
from gd_app.lessons.table_section import read_confined_file
from gd_app.session.results import SessionResults
from gd_app.settings.schema import DEFAULTS
from gd_app.tables import AmbiguousInputError
from gd_core import InputError

BUNDLED_SECTION = """\
[table]
bundled = "food-trucks"  # or a file in this directory: file = "my_table.csv\""""
FILE_SECTION = """\
[table]
file = {file}  # it must be in this directory, or below it
description = ""  # a sentence for the Data page

# The settings from which every step starts. The columns are {columns}.
[table.settings]
x = {x}
y = {y}

# Optional names and units for display, as in: {x} = {{ name = "Length", unit = "cm" }}
[table.columns]"""


class ExampleLesson(NamedTuple):
    """The text of an example lesson, and the names of the columns that it uses."""

    text: str
    x_name: str
    y_name: str


def generate_example(
    directory: Path, table_name: str | None, x_column: str | None, y_column: str | None
) -> ExampleLesson:
    """Return a three-step lesson on the file `table_name` in `directory`, or on the default bundled table.

    `x_column` and `y_column` are names or 1-based positions. None selects the table's default.
    """
    source = SOURCES[DEFAULTS.data]
    if table_name:
        source = read_uploaded_source(read_confined_file(directory, table_name), Path(table_name).name)
    link = {name: [column] for name, column in {"x": x_column, "y": y_column}.items() if column}
    settings = parse_settings(resolve_columns(link, get_column_positions(source.load_table())))
    if len(settings.x) > 1:
        raise InputError("--x takes one column. List further inputs in the lesson's [table.settings].")
    results = SessionResults(settings, source)
    ((x_position,), y_position), columns = results.data.columns, results.data.table.selectable_columns
    x_name, y_name = columns[x_position - 1], columns[y_position - 1]
    section = BUNDLED_SECTION
    if table_name:
        section = FILE_SECTION.format(
            file=_quote_string(table_name),
            columns=", ".join(map(_quote_string, columns[:12])) + (" and more" if len(columns) > 12 else ""),
            x=_quote_string(x_name),
            y=_quote_string(y_name),
        )
    try:
        (input_value,) = results.prediction_request.input_values
        input_text = results.data.x[0].format_rounded(input_value, 12)
    except AmbiguousInputError:  # `lesson check` names the setting that resolves it
        input_value, input_text = 1.0, "1"
    text = Template(Path(__file__).with_name("example.toml").read_text("utf-8")).substitute(
        table=section,
        input_value=repr(input_value),
        prediction_question=_quote_string(f"From the plot, estimate {y_name} when {x_name} is {input_text}."),
    )
    return ExampleLesson(text, x_name, y_name)


def _quote_string(text: str) -> str:
    """Return `text` as a TOML basic string, whose escapes include those of JSON."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
