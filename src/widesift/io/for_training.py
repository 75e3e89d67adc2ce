"""Choose and type the features of a file that a model is to be fitted on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from widesift._types import Index
from widesift.io.formats.on_disk import OnDisk
from widesift.io.layout.label_columns import mirrored_columns, restating_columns
from widesift.io.layout.oriented_file import OrientedFile, PathLike
from widesift.io.layout.samples import SampleRows
from widesift.io.layout.symbols import features_matching, listed_features
from widesift.io.raw_table import RawTable, listing, number_texts
from widesift.io.text.columns import (
    Coded,
    build_frame,
    holds_numbers,
    refuse_infinity,
    to_categories,
    to_numbers,
)
from widesift.matrix import Table, as_table

# The values of packed genotypes are their own positions among these levels.
_GENOTYPES = ("0", "1", "2")


@dataclass(frozen=True)
class FeatureOptions:
    """The features that the user's options name, by their place in the source."""

    categorical: set[int]
    kept: set[int]
    dropped: set[int]
    listed: set[int] | None
    notes: list[str]

    @classmethod
    def find(
        cls,
        names: Sequence[str],
        symbols: Sequence[str] | None,
        categorical: Sequence[str],
        keep: Sequence[str],
        drop: Sequence[str],
        only: PathLike | Iterable[str] | None,
    ) -> "FeatureOptions":
        def named(given: Sequence[str], option: str) -> set[int]:
            return {j for name in given for j in features_matching(names, symbols, name, option)}

        # A pattern says how to read columns; only a column's own name vouches that it is a feature.
        vouched = [name for name in categorical if "*" not in name]
        kept = named(vouched, "--categorical") | named(keep, "--keep")
        listed, note = (None, "") if only is None else listed_features(names, symbols, only)
        return cls(
            named(categorical, "--categorical"), kept, named(drop, "--drop"), listed, [note] * bool(note)
        )


def take(values: Any, rows: Index, columns: Sequence[int]) -> Any:
    """Return those rows and columns, both ascending. A run of dense columns is not copied."""
    if isinstance(values, OnDisk):
        return values.table(rows, np.array(columns))
    if len(columns) < values.shape[1]:
        is_run = columns[-1] - columns[0] + 1 == len(columns)
        values = values[:, columns[0] : columns[-1] + 1] if is_run else values[:, columns]
    return values if len(rows) == values.shape[0] else values[rows]


def training_features(
    source: OrientedFile, samples: SampleRows, wanted: FeatureOptions
) -> tuple[Any, list[int], dict[str, str], list[str]]:
    """Return X, the places of its features in the source, the columns left out with the reason, and notes."""
    grid, names, rows, labels = source.grid, source.feature_names, samples.rows, samples.labels
    is_table = source.values is None
    left_out = dict.fromkeys(wanted.dropped, "dropped") | dict.fromkeys(samples.identifiers, "identifier")
    usable = np.full(len(names), wanted.listed is None)
    usable[list(wanted.listed or ())] = True
    usable[[*left_out, *(samples.reserved if is_table else ())]] = False
    forced = {j for j in wanted.categorical if usable[j]}
    coded: dict[int, Coded] = {}
    if is_table:
        coded = _type_columns(grid, rows, set(usable.nonzero()[0].tolist()), forced)
        if labels is not None:
            restating = [j for j in restating_columns(coded, labels.codes) if j not in wanted.kept]
            left_out |= dict.fromkeys(restating, "restates the label")
    elif forced and source.is_sparse:
        raise ValueError(f"{grid.source} is sparse, so its features are numbers; leave --categorical out")
    elif forced and not source.is_packed:
        chosen, values = np.array(sorted(forced)), source.values
        block = values.gather(rows, chosen)[0] if isinstance(values, OnDisk) else values[np.ix_(rows, chosen)]
        coded = {
            j: to_categories(number_texts(cells)) for j, cells in zip(chosen.tolist(), block.T, strict=True)
        }

    notes = list(wanted.notes)
    for reason, words in (
        ("identifier", "as identifiers"),
        ("restates the label", "for restating the label"),
    ):
        if these := [names[j] for j in sorted(left_out) if left_out[j] == reason]:
            notes.append(f"Columns left out {words} (--keep uses one): {listing(these)}.")
    usable[list(left_out)] = False
    features = usable.nonzero()[0].tolist()
    if not features:
        raise ValueError(" ".join([f"{grid.source} has no feature columns.", *grid.notes, *notes]))
    X = take(grid.numbers if is_table else source.values, rows, features)
    if is_table:
        refuse_infinity(grid, X, rows.tolist(), features)
        if labels is not None and (mirrors := mirrored_columns(X, labels.codes)):
            notes.append(
                "Columns that follow the label exactly, and need --drop if they are codes for it: "
                f"{listing(names[features[i]] for i in mirrors)}."
            )
    categories = {i: coded[j] for i, j in enumerate(features) if j in coded} if coded else {}
    if source.is_packed:
        levels = dict.fromkeys((np.cumsum(usable)[sorted(forced)] - 1).tolist(), _GENOTYPES)
        X = replace(as_table(X, np.array(names, dtype=object)[usable]), levels=levels)
    elif isinstance(X, Table):
        X = as_table(_with_categories(X, categories), np.array(names, dtype=object)[usable])
    elif not sparse.issparse(X):
        X = build_frame(X, categories, [names[j] for j in features], samples.names)
    return X, features, {names[j]: left_out[j] for j in sorted(left_out)}, notes


def _with_categories(table: Table, categories: Mapping[int, Coded]) -> Table:
    """Return the table with those columns replaced by their codes."""
    if not categories:
        return table
    codes = np.column_stack([np.where(c.codes < 0, np.nan, c.codes) for c in categories.values()])
    columns = np.arange(table.shape[1])
    columns[list(categories)] = len(columns) + np.arange(len(categories))
    levels = {i: column.levels for i, column in categories.items()}
    return replace(table.beside(codes).take(columns), levels=levels)


def _type_columns(
    grid: RawTable, rows: Index, columns: Collection[int], forced: set[int]
) -> dict[int, Coded]:
    """Code the categorical columns over `rows`, and parse the other text columns into the grid's numbers."""
    coded = {j: to_categories(grid.cells(j)[rows]) for j in forced}
    grid.numbers[:, sorted(forced)] = np.nan
    for j, cells in grid.texts.items():
        if j not in columns or j in forced:
            continue
        if holds_numbers(cells[rows], grid.decimal):
            advice = "correct or empty the cell, or name the column with --categorical or --drop"
            grid.numbers[rows, j] = to_numbers(grid, j, rows.tolist(), advice)
        else:
            coded[j] = to_categories(cells[rows])
    return coded
