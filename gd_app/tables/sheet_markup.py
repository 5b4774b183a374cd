"""Read the properties of a sheet that calamine omits: formats, hidden rows, errors and uncalculated formulas.

calamine loads a sheet as one dense rectangle, so the sheet's extent is measured here first.
"""

import io
import re
import struct
from dataclasses import dataclass, field
from functools import reduce
from xml.etree.ElementTree import fromstring, iterparse
from zipfile import ZipFile

from gd_app.tables.errors import MAX_SHEET_CELLS, MAX_UNPACKED_MEGABYTES, MEGABYTE, TableError, check_shape

type Cell = tuple[int, int]  # row and column, from 0
XLSX_CELL = rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["']([^<>/]*)>"""  # a cell that is not empty
XLSX_HIDDEN_ROW = rb"""<(?:\w+:)?row(?=[^>]*\shidden=["'](?:1|true))[^>]*\sr=["'](\d+)"""
XLS_SHEET_RECORD = rb"\x09\x08\x10\x00\x00\x06\x10\x00"  # BIFF8 BOF of a worksheet
XLS_ROW_RECORD = rb"(?s)\x08\x02\x10\x00(.{8}\x00\x00.{6})"
XLS_HIDDEN_FLAG = 0x20
ERROR_TEXT = r"#[A-Z/0]+[!?]?|Err:\d+"
ODS_ERROR_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


@dataclass
class Markup:
    """The properties of one sheet."""

    shape: tuple[int, int] = (0, 0)  # from A1 to the farthest filled cell; XLSX only
    number_count: int = 0  # XLSX only, in the first megabyte
    percent_cells: list[Cell] = field(default_factory=list)
    uncalculated_cells: list[Cell] = field(default_factory=list)
    error_cells: list[Cell] = field(default_factory=list)  # those that calamine reads as 0 or as empty
    hidden_lines: list[int] = field(default_factory=list)  # from 1
    merged_ranges: list[tuple[Cell, Cell]] | None = None  # None if calamine provides them


def open_archive(raw: bytes, name: str) -> ZipFile:
    """Open a zipped workbook. Raises TableError if it unpacks past the limit."""
    archive = ZipFile(io.BytesIO(raw))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * MEGABYTE:
        raise TableError(
            f"{name} exceeds the limit of {MAX_UNPACKED_MEGABYTES} MB uncompressed. Save it as CSV."
        )
    return archive


def read_xlsx_markup(archive: ZipFile, sheet: str) -> Markup:
    """Return what the cell reader omits about one XLSX `sheet`, without reading the others.

    That is its extent, percentage formats, uncalculated formulas and hidden rows.
    """
    paths = {path.lower(): path for path in archive.namelist()}  # part names are case-insensitive

    def find_tags(part: str, path: str) -> list[dict[str, str]]:
        """Return the attributes of each element that matches `path` in the archive's XML file `part`."""
        tags = fromstring(archive.read(paths[part])).iterfind(path) if part in paths else ()
        return [_strip_namespaces(tag.attrib) for tag in tags]

    ids = {tag["name"]: tag["id"] for tag in find_tags("xl/workbook.xml", "{*}sheets/*")}
    if sheet not in ids:
        return Markup()
    targets = {tag["Id"]: tag["Target"].lower() for tag in find_tags("xl/_rels/workbook.xml.rels", "*")}
    xml = archive.read(paths["xl/" + targets[ids[sheet]].removeprefix("/").removeprefix("xl/")])
    row_count = max((int(cell[2]) for cell in re.finditer(XLSX_CELL, xml)), default=0)
    column_count = max(map(_parse_column, {cell[1] for cell in re.finditer(XLSX_CELL, xml)}), default=0)
    head = list(re.finditer(XLSX_CELL, xml[:MEGABYTE]))

    codes = {"9": "0%", "10": "0.00%"}
    codes |= {tag["numFmtId"]: tag["formatCode"] for tag in find_tags("xl/styles.xml", "{*}numFmts/*")}
    formats = [codes.get(tag.get("numFmtId", ""), "") for tag in find_tags("xl/styles.xml", "{*}cellXfs/*")]
    styles = {b's="%d"' % style for style, code in enumerate(formats) if re.search(r"[0#?](\\? )?%", code)}
    # A program that writes formulas omits their values or, if it requests a recalculation, writes 0 for all.
    is_stale = any(
        tag.get("fullCalcOnLoad") in ("1", "true") for tag in find_tags("xl/workbook.xml", "{*}calcPr")
    )
    placeholder = b"0?" if is_stale and not re.search(rb"</f><v>(?!0?<)", xml) else b""
    no_value = rb'(?<!"str">)<f[^<]*</f>(?:<v ?/>|<v>%s</v>)?</c>' % placeholder
    return Markup(
        shape=(row_count, column_count),
        number_count=sum(not re.search(rb"""\st=["'][^n]""", cell[3]) for cell in head),
        percent_cells=[_parse_cell(cell) for cell in head if styles & set(cell[3].split())],
        uncalculated_cells=list(map(_parse_cell, re.finditer(XLSX_CELL + no_value, xml))),
        hidden_lines=list(map(int, re.findall(XLSX_HIDDEN_ROW, xml))),
    )


def read_ods_markup(archive: ZipFile, name: str) -> dict[str, Markup]:
    """Return, by sheet of an ODS file, the percentages, errors, merged cells and hidden rows.

    calamine, the cell reader, omits these. It loads all sheets, so TableError is raised if any exceeds the size limit.
    """
    sheets, markup, merged, row, column, width = {}, Markup(), [], 0, 0, 0
    for _, element in iterparse(archive.open("content.xml")):
        tag, attributes = element.tag.partition("}")[2], _strip_namespaces(element.attrib)
        repeats = int(attributes.get("number-rows-repeated", attributes.get("number-columns-repeated", "1")))
        if tag.endswith("table-cell"):
            down, across = (int(attributes.get(f"number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            cells = ((row, column + offset) for offset in range(min(repeats, 100)))
            is_formula_error = "formula" in attributes and re.fullmatch(
                ERROR_TEXT, element.findtext("{*}p", "")
            )
            if is_formula_error or element.get(ODS_ERROR_TYPE) == "error":
                markup.error_cells += cells
            elif attributes.get("value-type") == "percentage":
                markup.percent_cells += cells
            if down * across > 1:
                merged.append(((row, column), (row + down - 1, column + across - 1)))
            column += repeats
            width = max(width, column) if "value-type" in attributes else width
        elif tag == "table-row":
            if element.find(".//{*}p") is not None:  # the row displays text
                check_shape(row + repeats, width, name, MAX_SHEET_CELLS)
                if attributes.get("visibility") in ("collapse", "filter"):
                    markup.hidden_lines += range(row + 1, row + repeats + 1)
            row, column = row + repeats, 0
            element.clear()
        elif tag == "table":
            sheets[attributes["name"]], markup.merged_ranges = markup, merged
            markup, merged, row, width = Markup(), [], 0, 0
    return sheets


def read_xls_markup(raw: bytes, sheet_index: int) -> Markup:
    """Return the hidden rows of the worksheet at `sheet_index`, from the ROW records of a BIFF8 file."""
    stream = b"".join(re.split(XLS_SHEET_RECORD, raw)[sheet_index + 1 : sheet_index + 2])
    records = (struct.unpack("<H10xH2x", record) for record in re.findall(XLS_ROW_RECORD, stream))
    return Markup(hidden_lines=[row + 1 for row, flags in records if flags & XLS_HIDDEN_FLAG])


def _strip_namespaces(attributes: dict[str, str]) -> dict[str, str]:
    """Return the XML `attributes` without the {namespace} prefix of each name."""
    return {name.rpartition("}")[2]: value for name, value in attributes.items()}


def _parse_cell(match: re.Match[bytes]) -> Cell:
    """Return the 0-based (row, column) of a match of `XLSX_CELL`, which holds a reference such as B3."""
    return int(match[2]) - 1, _parse_column(match[1]) - 1


def _parse_column(letters: bytes) -> int:
    """Return the 1-based number of a spreadsheet column from its `letters`: 1 for A, and 27 for AA."""
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters.upper(), 0)
