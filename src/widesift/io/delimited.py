"""Read CSV, TSV and their relatives into a grid."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from widesift.io.cells import is_ambiguous, vote_on_decimal
from widesift.io.grid import REPEAT_MARK, Grid, listing, quote, unique_names
from widesift.io.parsing import Notation, parse_rows
from widesift.io.records import find_records, split
from widesift.io.text_file import read_lines

# Enough cells to show how numbers are written, and few enough to cost nothing.
_SAMPLE_CELLS = 20_000
_PADDED = re.compile(r"\s*0\d+\s*")
_TINY = re.compile(r"0[.,]0{6,}[1-9]")


def read_delimited(path: Path, as_text: Callable[[str], bool], decimal: str | None = None) -> Grid:
    """Read a delimited text file.

    The first column, zero-padded columns and those whose name passes `as_text` stay as typed.
    """
    records = find_records(read_lines(path), path.name)
    header, rows, notes = records.header, records.rows, list(records.notes)
    sample = list(islice((c for row in rows for c in split(row.text, records.separator)), _SAMPLE_CELLS))
    decimal = decimal or vote_on_decimal(sample)
    if decimal is None and records.separator == ";" and (doubt := next(filter(is_ambiguous, sample), None)):
        raise ValueError(
            f"{path.name} does not show whether {quote(doubt)} has a decimal mark or a thousands mark; "
            "give the decimal mark with --decimal"
        )
    names = unique_names([name or f"column {j + 1}" for j, name in enumerate(header)])
    first = split(rows[0].text, records.separator)
    typed = [j for j, name in enumerate(names) if j == 0 or as_text(name) or _PADDED.fullmatch(first[j])]
    notation = Notation(records.separator, decimal or ".", has_tiny=any(map(_TINY.search, sample)))
    numbers = np.empty((len(rows), len(header)), order="F")
    texts = parse_rows([row.text for row in rows], notation, typed, numbers)

    def is_blank(j: int) -> bool:
        return not "".join(texts[j]).strip() if j in texts else bool(np.isnan(numbers[:, j]).all())

    blank = {j for j, name in enumerate(header) if not name and is_blank(j)}
    if renamed := [new for old, new in zip(header, names, strict=True) if old and old != new]:
        notes.append(f"Repeated column names are numbered with {REPEAT_MARK}: {listing(renamed)}.")
    if blank:
        kept = [j for j in range(len(names)) if j not in blank]
        texts = {new: texts[old] for new, old in enumerate(kept) if old in texts}
        names, numbers = [names[j] for j in kept], numbers[:, kept]
    has_row_names = 0 not in blank and header[0] in ("", "Unnamed: 0")
    lines = [row.line for row in rows]
    return Grid(path.name, names, numbers, texts, lines, decimal, has_row_names, tuple(notes))
