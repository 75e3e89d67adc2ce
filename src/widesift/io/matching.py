"""Read new samples for a fitted model, matching its features by name."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from widesift.io.cells import MISSING, tidy
from widesift.io.features import build_frame, refuse_infinity, to_categories, to_numbers
from widesift.io.grid import REPEAT_MARK, Grid, listing, quote
from widesift.io.identifiers import find_identifiers, sample_names
from widesift.io.labels import find_column
from widesift.io.reading import Dataset, read_grid

# A model fitted in Python holds a boolean column as 0 and 1.
_BOOLEANS = {"true": 1.0, "false": 0.0, "": np.nan, "na": np.nan}


def read_for_model(
    path: str | os.PathLike[str],
    names: Sequence[str],
    selected: Sequence[int],
    levels: Mapping[int, Sequence[str]],
    classes: Collection[str] = (),
    *,
    id_column: str | None = None,
    decimal: str | None = None,
) -> Dataset:
    """Return the file's samples with a model's columns `names`, of which only `selected` are filled.

    A feature in `levels` is read as those categories, and any other as numbers, whatever the new cells
    look like. A column that holds only `classes` is never taken for the sample names.
    """
    as_text = [names[i] for i in selected if i in levels] + ([id_column] if id_column else [])
    grid = read_grid(path, as_text, decimal)
    position = {name: j for j, name in enumerate(grid.names)}
    names_as_read = [tidy(name) for name in names]
    _check_coverage(grid, names_as_read, [names_as_read[i] for i in selected])
    columns = [position[names_as_read[i]] for i in selected]

    rows = list(range(len(grid.lines)))
    numbers = np.full((len(rows), len(names)), np.nan, order="F")
    coded, unseen = {}, []
    for i, j in zip(selected, columns, strict=True):
        if i in levels:
            coded[i] = to_categories(grid.texts[j], levels[i])
            if new := sorted(set(map(tidy, grid.texts[j][coded[i].codes < 0])) - MISSING):
                unseen.append(f"{names[i]}={new[0]}")
        elif j in grid.texts and {cell.strip().lower() for cell in grid.texts[j]} <= _BOOLEANS.keys():
            numbers[:, i] = [_BOOLEANS[cell.strip().lower()] for cell in grid.texts[j]]
        elif j in grid.texts:
            advice = "the model was trained on numbers there, so correct or empty the cell"
            numbers[:, i] = to_numbers(grid, j, rows, advice)
        else:
            numbers[:, i] = grid.numbers[:, j]
    refuse_infinity(grid, numbers[:, selected], rows, columns)

    if id_column:
        samples = sample_names(grid, find_column(grid, id_column, "--id-column"))
    else:
        exempt = {position[name] for name in names_as_read if name in position}
        exempt |= {j for j, cells in grid.texts.items() if set(cells) <= {*classes, ""}}
        samples = sample_names(grid, next(iter(find_identifiers(grid, exempt)), None))
    frame = build_frame(numbers, coded, names, samples)
    notes = list(grid.notes)
    if unseen:
        notes.append(f"Categories not seen in training count as missing: {listing(unseen)}.")
    if len(selected) and (empty := frame.iloc[:, selected].isna().all(axis=1)).any():
        problem = "no usable value for any feature of the model"
        if empty.all():
            raise ValueError(" ".join([f"{grid.source} has {problem}; fill in those columns.", *notes]))
        notes.append(f"Samples with {problem}, whose labels mean nothing: {listing(frame.index[empty])}.")
    return Dataset(frame, None, list(names), samples, None, tuple(notes), {}, 0)


def _check_coverage(grid: Grid, trained: Sequence[str], needed: Sequence[str]) -> None:
    """Refuse a file that lacks a needed feature, or in which a repeated name leaves it in doubt."""
    present = set(grid.names)
    if missing := [name for name in needed if name not in present]:
        known = set(trained)
        others = [name for name in grid.names if name not in known]
        raise ValueError(
            f"{grid.source} has {len(needed) - len(missing):,} of the model's {len(needed):,} features "
            f"(missing: {listing(missing, 3)}; the file has {listing(others or grid.names, 3)}); "
            "add those columns, or name them as in the training file"
        )
    before, now = Counter(map(_stem, trained)), Counter(map(_stem, grid.names))
    for stem in map(_stem, needed):
        if before[stem] != now[stem] and (stem in present or stem in trained):
            raise ValueError(
                f"{grid.source} has {now[stem]} of the columns named {quote(stem)} and the training file had "
                f"{before[stem]}, so they cannot be paired; give the same ones in the same order"
            )


def _stem(name: str) -> str:
    stem, mark, number = name.rpartition(REPEAT_MARK)
    return stem if mark and number.isdigit() else name
