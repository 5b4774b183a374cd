"""The [table] section of a lesson file."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.column_labels import ColumnLabel, apply_column_labels, read_unitless_column
from gd_app.datasets.sources import SURFACE, DataSource, read_uploaded_source
from gd_app.lessons.expressions import describe_unknown_name
from gd_app.lessons.fields import Fields
from gd_app.lessons.schema import LESSON_TABLE
from gd_app.lessons.setting_tables import (
    COLUMN_SETTINGS,
    Link,
    convert_to_link,
    get_column_positions,
    parse_settings,
    resolve_columns,
)
from gd_app.settings.schema import DEFAULTS
from gd_app.tables import ReadOptions, TextTable, check_size
from gd_core import InputError

FILE_FIELDS = ("file", "sheet", "title", "description", "columns")


class TableSection(NamedTuple):
    """The lesson's own table, if it has one, and the settings from which every step starts."""

    source: DataSource | None
    link: Link
    column_positions: dict[
        str, int
    ]  # of the columns of `source`, by their names in the file and in the lesson


def read_table_section(values: object, location: str, directory: Path) -> TableSection:
    """Parse the TOML table `values`, and read any file that it names from `directory`."""
    table = Fields(values, location, ("bundled", *FILE_FIELDS, "settings"))
    with table.locate_errors("settings"):
        link = convert_to_link(table.get_optional("settings", dict, default={}))
        if "data" in link or "sheet" in link:
            raise InputError("Choose the table with the fields bundled, file and sheet of [table].")
    if "file" in table:
        return _read_file_table(table, link, directory)
    with table.locate_errors("bundled"):
        name = table.get_optional("bundled", str, default=DEFAULTS.data)
        if name not in SOURCES or name == LESSON_TABLE:
            raise InputError(describe_unknown_name(name, "bundled table", SOURCES))
        if extra_names := [field for field in FILE_FIELDS if field in table]:
            raise InputError(f"“{extra_names[0]}” applies only to a table that is given by “file”.")
    with table.locate_errors("settings"):
        if link and name != SURFACE:
            link = resolve_columns(link, get_column_positions(SOURCES[name].load_table()))
        link = parse_qs(SOURCES[name].default_query) | link | {"data": [name]}
        parse_settings(link)
    return TableSection(None, link, {})


def _read_file_table(table: Fields, link: Link, directory: Path) -> TableSection:
    """Return the section `table`, which names a file in `directory`. `link` has its settings."""
    with table.locate_errors("settings"):
        settings = parse_settings(
            {name: texts for name, texts in link.items() if name not in COLUMN_SETTINGS}
        )
    with table.locate_errors("file"):
        if "bundled" in table:
            raise InputError("Give either “file” or “bundled”.")
        name = table.get_required("file", str)
        raw, sheet = read_confined_file(directory, name), table.get_optional("sheet", str)
        source = read_uploaded_source(raw, Path(name).name, sheet, settings.read_options.table_options)
    positions = get_column_positions(source.load_table())
    with table.locate_errors("columns"):
        labels = _read_column_labels(table, source.load_table(), settings.read_options)
        source = apply_column_labels(source, labels, settings.read_options)
    positions |= get_column_positions(source.load_table())
    with table.locate_errors("settings"):
        link = resolve_columns(link, positions) | {"data": [LESSON_TABLE]}
        parse_settings(link)
    source = replace(
        source,
        label=table.get_optional("title", str, default=source.label),
        description=table.get_optional("description", str, default=""),
        default_query=urlencode(link, doseq=True),
    )
    return TableSection(source, link, positions)


def read_confined_file(directory: Path, name: str) -> bytes:
    """Return the contents of the regular file at the relative path `name`.

    Raises InputError unless it is inside `directory` once symbolic links and ".." are resolved.
    """
    try:
        path = (directory / name).resolve()
        if Path(name).is_absolute() or not path.is_relative_to(directory.resolve()):
            raise InputError(f"“{name}” must be a relative path that stays inside the lesson's directory.")
        if not path.is_file():
            raise InputError(f"There is no file “{name}” in the lesson's directory.")
        check_size(path.stat().st_size, name)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read “{name}”: {error.strerror}.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name!r} is not a valid file name.") from None


def _read_column_labels(table: Fields, cells: TextTable, options: ReadOptions) -> dict[int, ColumnLabel]:
    """Return the names and units in the `columns` field of `table`, by 0-based position in the file `cells`."""
    labels = {}
    for name, values in table.get_optional("columns", dict, default={}).items():
        with table.locate_errors("columns"):
            if name not in cells.positions:
                raise InputError(describe_unknown_name(name, "column", cells.positions))
        column = Fields(values, f"{table.location}, columns, “{name}”", ColumnLabel._fields)
        label = ColumnLabel(*(column.get_optional(field, str, default="") for field in ColumnLabel._fields))
        with column.locate_errors("unit"):
            if label.unit and not read_unitless_column(cells, name, options):
                raise InputError(
                    "Only a column of plain numbers, with no unit in its cells, can be given one."
                )
        labels[cells.positions[name]] = label
    return labels
