"""The table that a format's reader hands over, before any column has a role."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Texts = NDArray[np.object_]

REPEAT_MARK = "#"


@dataclass(frozen=True)
class Grid:
    """Named columns of numbers or of text.

    Attributes
    ----------
    source : the file's name, for messages.
    names : one unique name a column.
    numbers : (rows, columns), NaN where a cell is missing and throughout the columns of `texts`.
    texts : column index to its cells as typed, "" where empty. Such a column may still spell numbers.
    lines : the line of the file on which each row starts.
    decimal : the decimal mark of numbers in `texts`, or None if the file does not show it.
    has_row_names : whether the format marks the first column as the names of the rows.
    notes : what the reader passed over.
    """

    source: str
    names: list[str]
    numbers: NDArray[np.float64]
    texts: dict[int, Texts]
    lines: list[int]
    decimal: str | None
    has_row_names: bool
    notes: tuple[str, ...]

    def locate(self, row: int, column: int) -> str:
        """Say where a cell is, as an error message starts."""
        return f"{self.source}, line {self.lines[row]}, column {quote(self.names[column])}"


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name in order: `a`, `a#2`, `a#3`."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        if seen[name] == 1:
            result.append(name)
            continue
        while f"{name}{REPEAT_MARK}{seen[name]}" in taken:
            seen[name] += 1
        result.append(f"{name}{REPEAT_MARK}{seen[name]}")
    return result


def quote(text: object) -> str:
    """Show a user's text in a message: on one line, and short."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[object], most: int = 5) -> str:
    """Show the first few of a user's names in a message."""
    items = list(items)
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
