"""Have LibreOffice build a pivot table and a filtered sheet from made-up sales, and save them.

Run it with a Python that has LibreOffice's `uno` module: /usr/bin/python3 tests/files/save_pivot_and_filter.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).resolve().with_name("libreoffice")
HEADER = ("Region", "Store", "Ads", "Sales")
SALES = (
    ("East", "Ash", 2840, 13610),
    ("East", "Bay", 3315, 14765),
    ("East", "Cove", 575, 9490),
    ("North", "Elm", 2495, 13220),
    ("North", "Fen", 1920, 98000),
    ("North", "Glen", 955, 9990),
    ("North", "Holt", 650, 8945),
    ("South", "Ivy", 1485, 11030),
    ("West", "Jay", 2020, 11520),
    ("West", "Kew", 1425, 10815),
)
FILTER_LIMIT = 50_000
FORMATS = {"xlsx": "Calc MS Excel 2007 XML", "xls": "MS Excel 97", "ods": "calc8"}


def create_properties(**values):
    return [
        uno.createUnoStruct("com.sun.star.beans.PropertyValue", key, 0, value, 0)
        for key, value in values.items()
    ]


def connect_desktop(connection, timeout=120):
    context = uno.getComponentContext()
    resolver = context.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", context)
    deadline = time.monotonic() + timeout
    while True:
        try:
            remote = resolver.resolve(f"uno:{connection}StarOffice.ComponentContext")
            return remote.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", remote)
        except uno.getClass("com.sun.star.connection.NoConnectException"):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def create_document(desktop):
    """Return a new document and the range that holds SALES."""
    document = desktop.loadComponentFromURL(
        "private:factory/scalc", "_blank", 0, create_properties(Hidden=True)
    )
    cells = document.Sheets[0].getCellRangeByPosition(0, 0, len(HEADER) - 1, len(SALES))
    cells.setDataArray((HEADER, *SALES))
    return document, cells


def add_pivot_table(document, cells):
    """Add a first sheet that sums by region and store, with each region's subtotal above its stores."""
    document.Sheets.insertNewByName("Pivot", 0)
    sheet = document.Sheets[0]
    descriptor = sheet.DataPilotTables.createDataPilotDescriptor()
    descriptor.SourceRange, descriptor.ShowFilterButton = cells.RangeAddress, False
    fields = [descriptor.DataPilotFields.getByName(name) for name in (*HEADER, "Data")]
    for field, orientation in zip(fields, ("ROW", "ROW", "DATA", "DATA", "COLUMN"), strict=True):
        field.Orientation = uno.Enum("com.sun.star.sheet.DataPilotFieldOrientation", orientation)
    fields[0].Function = uno.Enum("com.sun.star.sheet.GeneralFunction", "AUTO")
    layout = fields[0].LayoutInfo or uno.createUnoStruct("com.sun.star.sheet.DataPilotFieldLayoutInfo")
    layout.LayoutMode = uno.getConstantByName(
        "com.sun.star.sheet.DataPilotFieldLayoutMode.OUTLINE_SUBTOTALS_TOP"
    )
    fields[0].LayoutInfo = layout
    sheet.DataPilotTables.insertNewByName("Pivot", sheet.getCellByPosition(0, 0).CellAddress, descriptor)


def add_filter(document, cells):
    """Filter out the rows with sales of FILTER_LIMIT or more, and append a row whose formula divides by zero."""
    condition = uno.createUnoStruct("com.sun.star.sheet.TableFilterField")
    condition.Field, condition.IsNumeric, condition.NumericValue = HEADER.index("Sales"), True, FILTER_LIMIT
    condition.Operator = uno.Enum("com.sun.star.sheet.FilterOperator", "LESS")
    descriptor = cells.createFilterDescriptor(True)
    descriptor.ContainsHeader, descriptor.FilterFields = True, (condition,)
    cells.filter(descriptor)
    last_row = document.Sheets[0].getCellRangeByPosition(0, len(SALES) + 1, 3, len(SALES) + 1)
    last_row.setFormulaArray((("West", "Lea", "3900", "=1/0"),))


if __name__ == "__main__":
    import uno

    with tempfile.TemporaryDirectory() as profile:
        connection = f"pipe,name={Path(profile).name};urp;"
        command = ["soffice", f"-env:UserInstallation={Path(profile).as_uri()}", "--headless"]
        with subprocess.Popen([*command, f"--accept={connection}"]):
            desktop = connect_desktop(connection)
            try:
                for name, modify in (("pivot", add_pivot_table), ("filtered", add_filter)):
                    document, cells = create_document(desktop)
                    modify(document, cells)
                    for extension, filter_name in FORMATS.items():
                        url = (OUTPUT_DIRECTORY / f"{name}.{extension}").as_uri()
                        document.storeToURL(url, create_properties(FilterName=filter_name))
                    document.close(True)
            finally:
                desktop.terminate()
