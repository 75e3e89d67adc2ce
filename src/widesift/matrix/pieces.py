"""The pieces of a matrix that is too large to hold, and the jobs that cut blocks from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from widesift._runtime.threads import parallel_stream
from widesift._types import ALL, Index, Selector
from widesift.matrix.base import Matrix
from widesift.matrix.dense import Dense
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.sparse import Sparse
from widesift.matrix.transform import RowTransform
from widesift.matrix.views import transformed

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    """How to read a file in blocks. `load(rows, columns)` gives an array, dense or sparse, or a `Matrix`."""

    row_edges: Sequence[int]
    column_edges: Sequence[int]
    load: Callable[[slice, slice], Any]

    def grid(self) -> list[list[tuple[slice, slice]]]:
        rows, columns = (
            [slice(int(a), int(b)) for a, b in pairwise(e)] for e in (self.row_edges, self.column_edges)
        )
        return [[(down, across) for across in columns] for down in rows]


def band_edges(starts: Index, values: int) -> list[int]:
    """Where to cut compressed rows that begin at `starts` into bands of about that many values."""
    cuts = starts.searchsorted(np.arange(values, starts[-1], values))
    return [int(edge) for edge in np.unique([0, *cuts, len(starts) - 1])]


def as_piece(block: Any) -> Matrix:
    if isinstance(block, Matrix):
        return block
    return Sparse(CompressedColumns.from_scipy(block)) if sparse.issparse(block) else Dense(np.asarray(block))


@dataclass(frozen=True)
class Cut:
    """Some rows and columns of one piece. A view of them would carry the whole piece along."""

    rows: Index | None
    columns: Selector

    def __call__(self, piece: Matrix) -> Matrix:
        part = piece.take(self.columns)
        if isinstance(part, Dense):
            return Dense(part.values(ALL if self.rows is None else self.rows))
        if self.rows is not None:
            return part.take_rows(self.rows)
        return Sparse(part.form()) if part.is_sparse else part


@dataclass(frozen=True)
class Join:
    """How a grid of cuts becomes a block: its columns are put in `order`, and then transformed."""

    order: Index | None
    transforms: Sequence[RowTransform]

    def __call__(self, grid: list[list[Matrix]]) -> Matrix:
        block = grid[0][0]
        if len(grid) > 1 or len(grid[0]) > 1:
            if all(part.is_sparse for row in grid for part in row):
                block = Sparse(CompressedColumns.join([[part.form() for part in row] for row in grid]))
            else:
                block = Dense(np.block([[part.values() for part in row] for row in grid]))
        block = block if self.order is None else block.take(self.order)
        for transform in self.transforms:
            block = transformed(block, transform)
        return block


@dataclass(frozen=True)
class Job:
    cuts: list[list[tuple[Any, Cut]]]  # a grid of (piece, cut)
    join: Join
    argument: Any


class Runner(Protocol):
    """Where jobs run. Only it knows what a piece is."""

    block_values: int  # how many values a block of columns should hold

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        """`function(block, argument)` for each job, in order. If the results are `bulky`, few at a time."""


class Threads:
    """This machine. A piece is a matrix, or a function that reads one."""

    block_values = 1 << 21

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        def one(job: Job) -> T:
            grid = [[cut(as_piece(at() if callable(at) else at)) for at, cut in row] for row in job.cuts]
            return function(job.join(grid), job.argument)

        return parallel_stream(one, jobs, 1 if bulky else 8)
