"""What calamine does not tell about an xlsx file: how far a sheet reaches, and which cells have failed."""

import re
import zipfile
from contextlib import suppress
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

_FILLED = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_ERROR = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]+)')
# A formula that gave empty text is marked t="str", and has been calculated.
_UNCALCULATED = re.compile(
    rb'c r="([A-Z]{1,3}\d+)"(?:(?! t="str")[^>])*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_RESULT = re.compile(rb'c r="([A-Z]{1,3}\d+)"[^>]*><f[^>]*>(?:[^<]*</f>)?<v>([^<]*)')
_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def unzipped_size(path: Path) -> int:
    """Return the bytes of a workbook's parts, or of the file if it is no intact archive."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size


def sheet_markup(path: Path, sheet: str) -> bytes:
    """Return the XML of a sheet, or nothing if the workbook is of another format."""
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return b""
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        return archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def extent(markup: bytes) -> int:
    """Return the cells up to the farthest filled one, all of which calamine allocates.

    The extent that a sheet declares is no guide, since it includes cells that are only formatted.
    """
    columns, height = set(), 0
    for cell in _FILLED.finditer(markup):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    return height * max(map(_column_number, columns), default=0)


def error_cells(markup: bytes) -> list[tuple[int, int, str]]:
    """Return the row, column (both from 0) and text of each cell such as #DIV/0!."""
    found = _ERROR.findall(markup) if b' t="e"' in markup else []
    return [(int(row) - 1, _column_number(letters) - 1, text.decode()) for letters, row, text in found]


def uncalculated_cell(path: Path, sheet: str) -> str | None:
    """Return the address of the first formula that was saved without its value."""
    if b"<f" not in (markup := sheet_markup(path, sheet)):
        return None
    if found := _UNCALCULATED.search(markup):
        return found[1].decode()
    # A program that cannot calculate stores 0 for every formula, and asks the next one to do it.
    results = _RESULT.findall(markup)
    with zipfile.ZipFile(path) as archive:
        asks = _TO_RECALCULATE.search(archive.read("xl/workbook.xml"))
    return results[0][0].decode() if asks and {value for _, value in results} == {b"0"} else None


def cell_address(row: int, column: int) -> str:
    """Return the name that a spreadsheet gives a cell, whose row and column count from 0."""
    letters, rest = "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
