"""Write results as delimited text that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from widesift.io.cells import parse_number


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    is_formula = len(text) > 1 and text.startswith(("=", "+", "-", "@")) and parse_number(text, ".") is None
    return "'" + cell if is_formula else cell


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], file_name: str) -> bytes:
    """Return the content of a UTF-8 table: tab-separated if the file's name ends in .tsv, else CSV."""
    text = io.StringIO()
    separator = "\t" if file_name.lower().endswith(".tsv") else ","
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode()
