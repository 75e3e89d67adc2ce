"""Find the label and group columns, and the columns that give the label away."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from widesift.io.cells import MISSING, parse_number, tidy
from widesift.io.features import Coded, code_cells, holds_numbers
from widesift.io.grid import REPEAT_MARK, Grid, listing, quote

# A column that shares its levels with this many others is one of a block of measurements, such as genotypes.
_BLOCK = 10
# Past this many distinct values, a numeric column is not offered as a label.
_MOST_NUMERIC_CLASSES = 20


def name_key(name: str) -> str:
    """Return the form in which a name typed as an option is compared with the header."""
    return tidy(name).casefold()


def find_column(grid: Grid, name: str, option: str) -> int:
    """Return the column that an option names: by its exact name, or else whatever its case."""
    found = [j for j, other in enumerate(grid.names) if other == name] or [
        j for j, other in enumerate(grid.names) if other.casefold() == name_key(name)
    ]
    if len(found) > 1:
        raise ValueError(
            f"{option} {quote(name)} fits {listing(grid.names[j] for j in found)}; type one exactly"
        )
    if found:
        return found[0]
    problem = f"{grid.source} has no column {quote(name)} for {option}"
    if option == "--target":
        problem = problem if name else f"name the label column of {grid.source} with --target"
        if candidates := _label_candidates(grid):
            raise ValueError(f"{problem}; candidates: {listing(candidates, 10)}")
        problem += ", and no column looks like labels (each sample must be a row, below a header)"
    raise ValueError(f"{problem}; its columns are {listing(grid.names, 10)}")


def _label_candidates(grid: Grid) -> list[str]:
    """List the columns with a few repeated values: likely names, then text, then the table's two ends."""
    most = max(2, len(grid.lines) // 2)
    found = [j for j, cells in grid.texts.items() if 2 <= len(set(cells) - {""}) <= most]
    ordered = np.sort(grid.numbers, axis=0)
    distinct = (ordered[1:] > ordered[:-1]).sum(axis=0) + 1
    found += np.flatnonzero((distinct >= 2) & (distinct <= min(most, _MOST_NUMERIC_CLASSES))).tolist()
    likely = ("class", "label", "target", "group", "type", "diagnosis", "outcome", "status", "condition")

    def rank(j: int) -> tuple[bool, bool, int]:
        name = grid.names[j].casefold()
        is_likely = name == "y" or any(word in name for word in likely)
        return not is_likely, j not in grid.texts, min(j, len(grid.names) - 1 - j)

    return [grid.names[j] for j in sorted(found, key=rank)]


def read_labels(grid: Grid, column: int) -> tuple[Coded, list[str]]:
    """Code the label column, in which only an empty cell is missing, and note what was done."""
    cells, name = grid.texts[column], quote(grid.names[column])
    if f"{grid.names[column]}{REPEAT_MARK}2" in grid.names:
        raise ValueError(f"{grid.source} has more than one column {name}; rename all but the label")
    labels = code_cells(cells, lambda text: unicodedata.normalize("NFKC", text).casefold() or None)
    if not labels.levels:
        raise ValueError(f"the label column {name} of {grid.source} is empty; name another with --target")
    if holds_numbers(cells, grid.decimal) and 2 * len(labels.levels) > len(cells):
        values = [parse_number(level, grid.decimal or ".") for level in labels.levels]
        if any(value is not None and value % 1 > 0 for value in values):
            raise ValueError(
                f"the label column {name} of {grid.source} holds a continuous measurement "
                f"({listing(labels.levels, 3)}), not classes; name another with --target"
            )
    notes = []
    if merged := sorted({cell for cell in cells if cell.strip()} - set(labels.levels)):
        notes.append(f"Merged labels that differ only in case or spaces: {listing(merged)}.")
    if empty := int(np.count_nonzero(labels.codes < 0)):
        line = grid.lines[int(labels.codes.argmin())]
        notes.append(
            f"Left out {empty:,} of {len(cells):,} samples with an empty label (first: line {line})."
        )
    if words := [level for level in labels.levels if level in MISSING]:
        notes.append(f"The label {listing(words)} counts as a class; empty those cells if it means unknown.")
    return labels, notes


def read_groups(grid: Grid, column: int, rows: NDArray[np.intp]) -> NDArray[np.object_]:
    """Return the group of each of `rows`."""
    groups = np.array([tidy(cell) for cell in grid.texts[column][rows]], dtype=object)
    if "" in groups:
        row = int(rows[groups.tolist().index("")])
        raise ValueError(f"{grid.locate(row, column)}: the group is empty; give every sample a group")
    if len(set(groups)) == len(groups):
        raise ValueError(
            f"no value repeats in the groups column {quote(grid.names[column])} ({listing(groups, 3)}), "
            "so it keeps no samples together; give related samples the same value, or leave --groups out"
        )
    return groups


def restating_columns(coded: Mapping[int, Coded], classes: NDArray[np.intp]) -> list[int]:
    """Return the text columns that the class alone decides, unless they look like real markers."""
    found = []
    for j, column in coded.items():
        present = column.codes >= 0
        if 2 * np.count_nonzero(present) > len(classes):
            codes, owners = column.codes[present], classes[present]
            by_class = np.zeros(classes.max() + 1, dtype=np.intp)
            by_class[owners] = codes
            if np.array_equal(by_class[owners], codes) and codes.min() < codes.max():
                found.append(j)
    users = Counter(level for j in coded.keys() - found for level in coded[j].levels)
    return [j for j in found if min(users[level] for level in coded[j].levels) < _BLOCK]


def mirrored_columns(numbers: NDArray[np.float64], classes: NDArray[np.intp]) -> list[int]:
    """Return the numeric columns that vary, but never within a class."""
    _, first, inverse = np.unique(classes, return_index=True, return_inverse=True)
    columns = np.flatnonzero((numbers[first] != numbers[first[0]]).any(axis=0))
    for row, leader in enumerate(first[inverse]):
        columns = columns[numbers[row, columns] == numbers[leader, columns]]
        if not len(columns):
            break
    return [int(j) for j in columns]
