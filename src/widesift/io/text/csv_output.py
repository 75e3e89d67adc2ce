"""Write results as delimited text that is safe to open in a spreadsheet."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from widesift.io.text.cells import parse_number


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], file_name: str) -> bytes:
    """Return the content of a UTF-8 table: tab-separated if the file's name ends in .tsv, else CSV.

    A missing value becomes an empty cell, and text that would run as a formula gets an apostrophe.
    """
    separator = "\t" if file_name.lower().endswith(".tsv") else ","
    # Before Python 3.13, the csv module leaves a carriage return bare when lines end in a line feed.
    needs_quotes = re.compile(f'[{separator}"\r\n]').search

    def field(cell: object) -> str:
        if not isinstance(cell, str):
            return "" if cell is None or cell != cell else str(cell)
        text = cell.strip()
        if len(text) > 1 and text[0] in "=+-@" and parse_number(text, ".") is None:
            cell = "'" + cell
        return '"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell

    content = io.BytesIO()
    content.writelines(f"{separator.join(map(field, row))}\n".encode() for row in chain([header], rows))
    return content.getvalue()
