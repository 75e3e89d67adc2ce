"""Read a sheet of an Excel or OpenDocument workbook as the delimited text that it would be saved as."""

import csv
import datetime
import io
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from widesift._messages import counted, listing, quote
from widesift.io.formats.support import cell_text, library_errors, require
from widesift.io.formats.xlsx import (
    cell_address,
    error_cells,
    extent,
    sheet_markup,
    uncalculated_cell,
    unzipped_size,
)
from widesift.io.limits import check_size, check_text_size
from widesift.io.raw_table import RawTable
from widesift.io.text.delimited import read_delimited

Rows = list[list[Any]]

_KIND = "a workbook without a password"
# A cell in the library's own table, and again as a Python object.
_CELL_BYTES = 64
_TIMES = {datetime.date, datetime.datetime, datetime.time, datetime.timedelta}
_BREAKS = str.maketrans("\t\r\n", "   ")


def read_workbook(
    path: Path, as_text: Callable[[str], bool], decimal: str | None, worksheet: str | None
) -> RawTable:
    """Read the sheet named, or else the first visible one that is about as large as any."""
    calamine = require("python_calamine", "python-calamine", path)
    check_text_size(path.name, unzipped_size(path))
    with library_errors(path, _KIND):
        book = calamine.CalamineWorkbook.from_path(path)
    with book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        if worksheet is None:
            wanted = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        elif not (wanted := [n for n in names if n.strip().casefold() == worksheet.strip().casefold()]):
            raise ValueError(
                f"{path.name} has no sheet {quote(worksheet)}; its sheets are {listing(names, 10)}"
            )
        tables = {name: _read_sheet(path, book, name) for name in wanted}
    sizes = {name: size for name, rows in tables.items() if (size := sum(len(r) - r.count("") for r in rows))}
    if not sizes:
        raise ValueError(f"{path.name} has no values in {listing(wanted)}; choose a sheet with --worksheet")
    chosen = next(name for name, size in sizes.items() if 2 * size > max(sizes.values()))
    if cell := uncalculated_cell(path, chosen):
        raise ValueError(
            f"{path.name}, sheet {quote(chosen)}, cell {cell} holds a formula with no saved value; "
            "open the workbook in a spreadsheet program and save it again"
        )
    if cells := _numbers_shown_as_dates(tables[chosen]):
        raise ValueError(
            f"{path.name}, sheet {quote(chosen)} has a date or time among numbers in "
            f"{counted(len(cells), 'cell')} ({listing(cells, 10)}); set the cell format to Number, and check "
            "the values, since a spreadsheet turns an entry such as 1.5 into a date"
        )
    notes = _date_notes(tables[chosen])
    if others := [name for name in sizes if name != chosen]:
        notes.insert(
            0, f"Read the sheet {quote(chosen)} of {path.name}; --worksheet chooses {listing(others)}."
        )
    raw = _as_delimited(tables[chosen], path.name, as_text, decimal)
    return replace(raw, notes=(*notes, *raw.notes))


def _read_sheet(path: Path, book: Any, name: str) -> Rows:
    """Return a sheet's cells from A1, with errors as the text that Excel shows."""
    with library_errors(path, _KIND):
        markup = sheet_markup(path, name)
    check_size(path.name, 0, 0, _CELL_BYTES * extent(markup))
    with library_errors(path, _KIND):
        may_merge = b"mergeCell " in markup or path.suffix.lower() == ".xls"
        sheet = book.get_sheet_by_name(name, load_merged_cells=may_merge)
        rows: Rows = sheet.to_python(skip_empty_area=False)
        for i, j, text in error_cells(markup):
            rows[i][j] = text
        _spread_merged(rows, (may_merge and sheet.merged_cell_ranges) or ())
    return rows


def _spread_merged(rows: Rows, ranges: Iterable[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Give a merged cell's value to all that it covers, unless it is a title or a heading over the header."""
    filled = [len(row) - row.count("") for row in rows] if ranges else []
    fullest_above = [0, *accumulate(filled, max)]
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        is_in_table = 2 * fullest_above[top] > len(rows[top])
        if left == right or (left > 0 and is_in_table):
            value = rows[top][left]
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _numbers_shown_as_dates(rows: Rows) -> list[str]:
    """Return the addresses of the dates and times that stand where the values are."""

    def is_numeric(cells: Iterable[Any]) -> bool:
        kinds = Counter(type(cell) for cell in cells if cell != "")
        return 2 * (kinds[float] + kinds[int]) > kinds.total()

    found = [(i, j) for i, row in enumerate(rows) for j, cell in enumerate(row) if type(cell) in _TIMES]
    numeric = {j for j in {j for _, j in found} if j and is_numeric(row[j] for row in rows)}
    # A date in the header was a name, and `_date_notes` tells of it.
    first = next((i for i, row in enumerate(rows) if is_numeric(row)), 1) if numeric else 0
    return [cell_address(i, j) for i, j in found if j in numeric and i >= first]


def _date_notes(rows: Rows) -> list[str]:
    """Name the dates that stand among other values, as gene symbols do once Excel has converted them."""
    dates = [(j, cell) for row in rows for j, cell in enumerate(row) if isinstance(cell, datetime.date)]
    counts = Counter(j for j, _ in dates)
    odd = {j for j, count in counts.items() if 2 * count < sum(row[j] != "" for row in rows) - 1}
    strays = [cell for j, cell in dates if j in odd]
    if not strays:
        return []
    return [
        f"Some cells hold dates among other values: {listing(strays)}. Excel turns gene symbols such as "
        "SEPT2 and MARCH1 into dates; if it did, restore them and format the cells as text."
    ]


def _as_delimited(rows: Rows, source: str, as_text: Callable[[str], bool], decimal: str | None) -> RawTable:
    """Pass the cells through the reader of delimited text, one line a row, so that layouts read alike."""
    if decimal is None and any(isinstance(cell, float) and cell % 1 for row in rows for cell in row):
        decimal = "."

    def spell(cell: Any) -> str:
        text = cell_text(cell)
        return text.replace(".", decimal or ".") if isinstance(cell, float) else text.translate(_BREAKS)

    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(spell, row) for row in rows)
    return read_delimited(text.getvalue().split("\n"), source, as_text, decimal)
