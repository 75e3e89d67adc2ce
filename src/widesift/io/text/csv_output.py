"""Write results as delimited text that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from widesift.io.text.cells import parse_number

# Rows that are held as separate strings at one time.
BATCH = 1 << 15
_FORMULA_START = re.compile(r"\n\s*[=+@-]")


def _field(cell: object, separator: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, and quotes where needed."""
    if not isinstance(cell, str):
        return "" if cell is None or cell != cell else str(cell)
    text = cell.strip()
    if len(text) > 1 and text.startswith(("=", "+", "-", "@")) and parse_number(text, ".") is None:
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"' if any(c in cell for c in (separator, *'"\r\n')) else cell


def _fields(cells: Any, separator: str) -> list[str]:
    """`_field` of each cell, without a call for each where one look at the column shows no need."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        distinct, places = np.unique(cells, return_inverse=True)
        texts = np.array(list(map(repr, distinct.tolist())), dtype=object)
        texts[distinct != distinct] = ""
        return texts[places].tolist()  # type: ignore[no-any-return]
    cells = list(cells)
    if set(map(type, cells)) == {str}:
        joined = "\n" + "\n".join(cells)
        needs_quotes = joined.count("\n") > len(cells) or any(c in joined for c in (separator, *'"\r'))
        if not needs_quotes and not _FORMULA_START.search(joined):
            return cells  # type: ignore[no-any-return]
    return [_field(cell, separator) for cell in cells]


def format_columns(header: Sequence[str], columns: Sequence[Any], file_name: str) -> bytes:
    """Return the content of a UTF-8 table: tab-separated if the file's name ends in .tsv, else CSV.

    Each column is a list or an array. A missing value becomes an empty cell.
    """
    separator = "\t" if file_name.lower().endswith(".tsv") else ","
    parts = [separator.join(_fields(header, separator)).encode()]
    for start in range(0, len(columns[0]), BATCH):
        fields = (_fields(column[start : start + BATCH], separator) for column in columns)
        parts.append("\n".join(map(separator.join, zip(*fields, strict=True))).encode())
    return b"\n".join([*parts, b""])


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], file_name: str) -> bytes:
    """The same for a table that comes row by row."""
    return format_columns(header, list(zip(*rows, strict=True)) or [()], file_name)
