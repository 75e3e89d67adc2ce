"""From a file to a data set: choose the format's reader, then give each column its role."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widesift.io.delimited import read_delimited
from widesift.io.features import (
    Coded,
    build_frame,
    holds_numbers,
    refuse_infinity,
    to_categories,
    to_numbers,
)
from widesift.io.grid import Grid, listing
from widesift.io.identifiers import find_identifiers, is_identifier_name, sample_names
from widesift.io.labels import (
    find_column,
    mirrored_columns,
    name_key,
    read_groups,
    read_labels,
    restating_columns,
)

_OTHER_FORMATS = frozenset(
    {".xlsx", ".ods", ".parquet", ".npy", ".npz", ".h5ad", ".h5", ".bed", ".vcf", ".mtx", ".rds", ".json"}
)
_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """Samples and their features, as read from a file.

    Attributes
    ----------
    X : DataFrame of float and category columns, one row a sample.
    y : each sample's label as text, or None if no label column was named.
    feature_names, sample_names : as typed. Samples with no identifier are numbered from 1.
    groups : each sample's group, or None.
    notes : one sentence for each thing that was left out, merged or renamed.
    left_out : the columns that are not features, by name, with the reason.
    n_unlabelled : the number of samples left out for an empty label.
    """

    X: pd.DataFrame
    y: NDArray[np.object_] | None
    feature_names: list[str]
    sample_names: list[str]
    groups: NDArray[np.object_] | None
    notes: tuple[str, ...]
    left_out: dict[str, str]
    n_unlabelled: int


def read_grid(path: str | os.PathLike[str], as_text: Iterable[str], decimal: str | None = None) -> Grid:
    """Read a file with its format's reader. Identifiers and the columns in `as_text` stay as typed."""
    path = Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if (suffix := Path(path.name.lower().removesuffix(".gz")).suffix) in _OTHER_FORMATS and path.exists():
        raise ValueError(
            f"{path.name} is a {suffix} file, which widesift does not read; save it as CSV or TSV"
        )
    keys = {name_key(name) for name in as_text}
    grid = read_delimited(path, lambda name: name.casefold() in keys or is_identifier_name(name), decimal)
    return _without_totals(grid)


def _without_totals(grid: Grid) -> Grid:
    """Drop a last row that calls itself a total and does hold the sums of the rows above."""
    if len(grid.lines) < 3 or not any(_TOTAL.fullmatch(cells[-1]) for cells in grid.texts.values()):
        return grid
    filled = ~np.isnan(grid.numbers[-1])
    if not np.allclose(np.nansum(grid.numbers[:-1, filled], axis=0), grid.numbers[-1, filled], rtol=0.01):
        return grid
    return replace(
        grid,
        numbers=grid.numbers[:-1],
        texts={j: cells[:-1] for j, cells in grid.texts.items()},
        lines=grid.lines[:-1],
        notes=(*grid.notes, f"Left out the totals on line {grid.lines[-1]}."),
    )


def read(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    groups: str | None = None,
    id_column: str | None = None,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    decimal: str | None = None,
) -> Dataset:
    """Read a CSV or TSV file, plain or compressed, with one sample in each row.

    Parameters
    ----------
    path : the file.
    target : the column of class labels. Samples with an empty label are left out.
    groups : the column that marks related samples, such as repeats from one patient.
    id_column : the column of sample names. By default it is found from the table.
    keep : columns to use as features although they look like identifiers or restate the label.
    drop : columns to leave out.
    categorical : columns to read as categories although they hold numbers.
    decimal : "." or ",", for a file that does not show its decimal mark.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the place and the way out.
    """
    keep, drop, categorical = ([x] if isinstance(x, str) else list(x) for x in (keep, drop, categorical))
    roles = {"--target": target, "--groups": groups, "--id-column": id_column}
    named = {option: name for option, name in roles.items() if name is not None}
    grid = read_grid(path, [*named.values(), *categorical], decimal)
    column = {option: find_column(grid, name, option) for option, name in named.items()}
    forced = {find_column(grid, name, "--categorical") for name in categorical}
    kept = forced | {find_column(grid, name, "--keep") for name in keep}
    left_out = {find_column(grid, name, "--drop"): "dropped" for name in drop}
    identifiers = find_identifiers(grid, {*column.values(), *kept, *left_out})
    left_out |= dict.fromkeys(identifiers, "identifier")
    samples = sample_names(grid, column.get("--id-column", identifiers[0] if identifiers else None))

    notes, rows, labels = list(grid.notes), np.arange(len(samples)), None
    if target is not None:
        labels, label_notes = read_labels(grid, column["--target"])
        notes += label_notes
        rows = np.flatnonzero(labels.codes >= 0)
    coded = _type_columns(grid, rows, {*column.values(), *left_out}, forced)
    if labels is not None:
        restating = [j for j in restating_columns(coded, labels.codes[rows]) if j not in kept]
        left_out |= dict.fromkeys(restating, "restates the label")
    for reason, words in (
        ("identifier", "as identifiers"),
        ("restates the label", "for restating the label"),
    ):
        if names := [grid.names[j] for j in sorted(left_out) if left_out[j] == reason]:
            notes.append(f"Columns left out {words} (--keep uses one): {listing(names)}.")

    taken = {*column.values(), *left_out}
    features = [j for j in range(len(grid.names)) if j not in taken]
    if not features:
        raise ValueError(" ".join([f"{grid.source} has no feature columns.", *notes]))
    numbers = grid.numbers[:, features]
    if len(rows) < len(samples):
        numbers = numbers[rows]
    refuse_infinity(grid, numbers, rows.tolist(), features)
    names, samples = [grid.names[j] for j in features], [samples[i] for i in rows]
    if labels is not None and (mirrors := mirrored_columns(numbers, labels.codes[rows])):
        notes.append(
            "Columns that follow the label exactly, and need --drop if they are codes for it: "
            f"{listing(names[i] for i in mirrors)}."
        )
    return Dataset(
        X=build_frame(numbers, {i: coded[j] for i, j in enumerate(features) if j in coded}, names, samples),
        y=None if labels is None else np.array(labels.levels, dtype=object)[labels.codes[rows]],
        feature_names=names,
        sample_names=samples,
        groups=None if groups is None else read_groups(grid, column["--groups"], rows),
        notes=tuple(notes),
        left_out={grid.names[j]: left_out[j] for j in sorted(left_out)},
        n_unlabelled=len(grid.lines) - len(rows),
    )


def _type_columns(grid: Grid, rows: NDArray[np.intp], skip: set[int], forced: set[int]) -> dict[int, Coded]:
    """Code the categorical text columns over `rows`, and parse the others into the grid's numbers."""
    coded = {}
    for j, cells in grid.texts.items():
        if j in skip:
            continue
        if j in forced or not holds_numbers(cells[rows], grid.decimal):
            coded[j] = to_categories(cells[rows])
        else:
            advice = "correct or empty the cell, or name the column with --categorical or --drop"
            grid.numbers[rows, j] = to_numbers(grid, j, rows.tolist(), advice)
    return coded
