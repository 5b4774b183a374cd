"""Builders of small table files, and shorthands for parsing them."""

import io

import numpy as np
import openpyxl
import pandas as pd

from gd_app.tables import (
    ReadOptions,
    read_table,
    select_data,
)

EXPECTED_POINTS = [[1, 2.5], [2, 4], [3, 7.25]]


CSV_ROWS = "1,2.5\n2,4\n3,7.25\n"


def parse_table(content, **read_options):
    raw = content if isinstance(content, bytes) else content.encode()
    return read_table(raw, "t.csv", options=ReadOptions(**read_options))


def parse_column_names(content):
    return tuple(parse_table(content).positions)


def parse_points(content, x=(), y=None, **read_options):
    """Parse `content` and return the selected rows as `[*x, y]` lists."""
    data = select_data(parse_table(content, **read_options), x, y, ReadOptions(**read_options))
    return np.column_stack([data.x, data.y]).tolist()


def parse_column(cells, **read_options):
    """Parse `cells` as the y column beside a row index. Return the y values and the parsed table."""
    text = "n\tv\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    data = select_data(parse_table(text), ["n"], "v", ReadOptions(**read_options))
    return data.y.tolist(), data


def build_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def to_epoch_days(date):
    return (pd.Timestamp(date) - pd.Timestamp(0)) / pd.Timedelta(days=1)


def format_rows(rows):
    return "Name,x,y\n" + "".join(f"Item {index},{x:.12g},{y:.12g}\n" for index, (x, y) in enumerate(rows))
