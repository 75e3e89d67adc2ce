"""A file of any format, with its samples in rows."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widesift._types import Array
from widesift.io.formats import read_file
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.on_disk import OnDisk
from widesift.io.raw_table import REPEAT_MARK, RawTable, listing, text_grid, unique_names
from widesift.io.text.cells import tidy_all
from widesift.matrix import Table

PathLike = str | os.PathLike[str]

_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class OrientedFile:
    """The content of a data file, before any column has a role.

    Attributes
    ----------
    grid : one row a sample. Its columns are the features, or with `values` only annotation.
    feature_names : unique names for the columns of `values`, or else of `grid`.
    values : the matrix of a format that holds one.
    features : annotation, as columns of text beside `feature_names`.
    default_target : the column of `grid` that can only be the label.
    has_sample_names, has_feature_names : False for a bare matrix, whose axes are only numbered.
    left_out : what was set aside on the way, with the reason.
    """

    grid: RawTable
    feature_names: list[str]
    values: Any = None
    features: Mapping[str, Array] = field(default_factory=dict)
    default_target: str | None = None
    has_sample_names: bool = True
    has_feature_names: bool = True
    left_out: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_sparse(self) -> bool:
        return (
            self.values.kind == "sparse" if isinstance(self.values, OnDisk) else sparse.issparse(self.values)
        )

    @property
    def is_packed(self) -> bool:
        return (
            self.values.kind == "packed"
            if isinstance(self.values, OnDisk)
            else isinstance(self.values, Table)
        )


def load(path: PathLike, as_text: Callable[[str], bool], **options: Any) -> RawTable | MatrixFile:
    """Read a file with its format's reader."""
    content = read_file(Path(path).expanduser(), as_text=as_text, **options)
    return _without_totals(content) if isinstance(content, RawTable) else content


def load_text_table(path: PathLike, option: str, worksheet: str | None) -> RawTable:
    """Read a table that describes samples or features, with every cell as typed."""
    content = load(path, lambda _: True, worksheet=worksheet)
    if not isinstance(content, RawTable):
        raise ValueError(
            f"{content.source} is a matrix, but {option} takes a table: CSV, TSV, xlsx or Parquet"
        )
    return replace(
        content, notes=tuple(n.replace("--worksheet", f"{option}-worksheet") for n in content.notes)
    )


def from_assay(assay: MatrixFile) -> OrientedFile:
    """Give the samples and features of a matrix the names that the rest of the reader relies on."""
    n, p = assay.values.shape
    samples = tidy_all(assay.sample_names) if assay.sample_names else [str(i + 1) for i in range(n)]
    names, notes = name_features(assay.feature_names or [""] * p)
    return OrientedFile(
        replace(text_grid(assay.source, assay.samples, samples), notes=(*assay.notes, *notes)),
        names,
        assay.values,
        assay.features,
        assay.default_target,
        has_sample_names=assay.sample_names is not None,
        has_feature_names=assay.feature_names is not None,
    )


def name_features(typed: list[str]) -> tuple[list[str], list[str]]:
    """Return a unique name for each feature, and a note if some were repeats."""
    typed = tidy_all(typed)
    if not all(typed):
        typed = [name or f"x{j}" for j, name in enumerate(typed)]
    names = unique_names(typed)
    renamed = [] if names == typed else [new for old, new in zip(typed, names, strict=True) if old != new]
    return names, [f"Repeated feature names are numbered with {REPEAT_MARK}: {listing(renamed)}."] * bool(
        renamed
    )


def _without_totals(grid: RawTable) -> RawTable:
    """Drop a last row that calls itself a total and does hold the sums of the rows above."""
    if (
        len(grid.lines) < 3
        or len(grid.lines) - 1 in grid.word_rows
        or not any(_TOTAL.fullmatch(cells[-1]) for cells in grid.texts.values())
    ):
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
