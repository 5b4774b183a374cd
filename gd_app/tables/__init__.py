"""Parse delimited text and workbooks into numeric arrays for fitting.

`read_table` splits a file into cells, locates the header and the data rows, and returns them as a `TextTable`.
`read_column` parses one column as numbers, dates, times or categories. `select_data` parses the x and y
columns into a `ParsedTable`, excluding summary rows and missing values.
"""

from gd_app.tables.columns import parse_value, read_column, select_inputs
from gd_app.tables.decoding import decode_text
from gd_app.tables.errors import MAX_MEGABYTES, AmbiguousInputError, CellError, TableError, check_size
from gd_app.tables.schema import COLUMN_TYPES, Column, ReadOptions
from gd_app.tables.selection import ParsedTable, select_data
from gd_app.tables.text_table import TextTable, read_table

__all__ = [
    "COLUMN_TYPES",
    "MAX_MEGABYTES",
    "AmbiguousInputError",
    "CellError",
    "Column",
    "ParsedTable",
    "ReadOptions",
    "TableError",
    "TextTable",
    "check_size",
    "decode_text",
    "parse_value",
    "read_column",
    "read_table",
    "select_data",
    "select_inputs",
]  # fmt: skip
