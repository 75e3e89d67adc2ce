"""A matrix that is too large to hold, as a grid of pieces that are each an ordinary matrix.

An operation cuts what it needs from the pieces, joins the cuts into blocks of whole columns or whole rows,
and asks each block. Where that happens is up to a `Runner`: on this machine's threads, or on a cluster.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from widesift._runtime.memory import budget
from widesift._runtime.progress import tracked
from widesift._runtime.threads import spans
from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix.base import Matrix, Partitioned, Visit, as_slice
from widesift.matrix.dense import Dense
from widesift.matrix.pieces import Cut, Job, Join, Runner, T
from widesift.matrix.rows import Rows
from widesift.matrix.transform import RowTransform

# Chosen columns come into memory if they take at most this share of the budget. Every fold has its own.
GATHER_SHARE = 1 / 16
# The fewest stored values from which one job computes a Gram block.
GRAM_VALUES = 1 << 21


@dataclass(eq=False)
class ChunkedMatrix(Partitioned):
    """`columns` of the grid `pieces`, with the rows `picks[i]` of its i-th row of pieces, transformed."""

    runner: Runner
    pieces: list[list[Any]]
    row_edges: Index
    column_edges: Index
    columns: Index
    picks: Sequence[Index | None]
    burden: Floats  # the stored values in each of `columns`
    whole: float  # those in the whole grid, which is never gathered
    is_sparse: bool = False
    transforms: Sequence[RowTransform] = ()

    @classmethod
    def of(
        cls, runner: Runner, pieces: list[list[Any]], edges: Sequence[Any], burden: Any, is_sparse: bool
    ) -> "ChunkedMatrix":
        """A whole grid, from its row and column `edges`. One `burden` may stand for every column's."""
        down, across = map(np.array, edges)
        burden, picks = np.broadcast_to(burden, across[-1]), [None] * len(pieces)
        return cls(
            runner, pieces, down, across, np.arange(across[-1]), picks, burden, burden.sum(), is_sparse
        )

    def __post_init__(self) -> None:
        self.shape, self.streamed = (int(self.row_edges[-1]), len(self.columns)), True

    @property
    def stored(self) -> int:
        return int(self.burden.sum())

    def take(self, columns: Selector) -> Matrix:
        transforms = [each.take(ALL, columns) for each in self.transforms]
        part = replace(
            self, columns=self.columns[columns], burden=self.burden[columns], transforms=transforms
        )
        few = 2 * part.stored <= self.whole and 12 * part.stored <= GATHER_SHARE * budget()
        return part.in_memory() if few else part

    def take_rows(self, rows: Index) -> Matrix:
        # One row of pieces for each run of rows that lie in the same one.
        owners = self.row_edges.searchsorted(rows, side="right") - 1
        edges = np.append(np.diff(owners, prepend=-1).nonzero()[0], len(rows))
        pieces, picks = [], []
        for start, stop in pairwise(edges):
            i = owners[start]
            local, before = rows[start:stop] - self.row_edges[i], self.picks[i]
            pieces.append(self.pieces[i])
            picks.append(local if before is None else before[local])
        burden = self.burden * (len(rows) / self.shape[0])
        transforms = [each.take(rows, ALL) for each in self.transforms]
        return replace(
            self, pieces=pieces, row_edges=edges, picks=picks, burden=burden, transforms=transforms
        )

    def transformed(self, transform: RowTransform) -> Matrix:
        return replace(self, transforms=[*self.transforms, transform])

    def in_memory(self) -> Matrix:
        if 0 in self.shape:
            return Dense(np.empty(self.shape))
        (block,) = self._run(lambda block, _: block, [self._job(slice(0, len(self.pieces)), ALL, None)])
        return block

    def values(self, rows: Selector = ALL) -> Array:
        part = self if rows is ALL else self.take_rows(np.arange(self.shape[0])[rows])
        return part.in_memory().values()

    def by_parts(self, visit: Visit) -> Array:
        jobs = [self._job(slice(0, len(self.pieces)), span, span) for span in self._column_spans()]
        return np.concatenate(list(self._run(visit, jobs)), axis=-1)

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        def task(block: Matrix, argument: tuple[Floats, slice]) -> Floats:
            weights, span = argument
            return block.times(Rows(weights), mean[span], B[span])

        across = self._piece_spans()
        parts = [(down, span, own, place) for down, own, place in self._row_parts(rows, 1) for span in across]
        jobs = [self._job(down, span, (own, span)) for down, span, own, _ in parts]
        out = np.zeros((len(rows), B.shape[1]))
        for (*_, place), product in zip(parts, self._run(task, jobs, bulky=B.shape[1] > 1), strict=True):
            out[place] += product
        return out

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        def task(block: Matrix, argument: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
            return block.gram(Rows(argument[0]), mean, count, argument[1])

        # Each job returns a Gram block, so it takes enough rows of pieces to be worth that.
        together = 1 + int(GRAM_VALUES * len(self.pieces) // max(self.stored, 1))
        jobs = [self._job(down, ALL, (own, R[:, at])) for down, own, at in self._row_parts(rows, together)]
        gram, cross = np.zeros((count, self.shape[1])), np.zeros((count, len(R)))
        for G, C in self._run(task, jobs, bulky=True):
            gram += G
            cross += C
            del G  # before the next ones are computed
        return gram, cross

    def first_infinity(self) -> tuple[int, int] | None:
        def task(block: Matrix, corner: tuple[int, int]) -> tuple[int, int] | None:
            cell = block.first_infinity()
            return cell and (cell[0] + corner[0], cell[1] + corner[1])

        tops, across = enumerate(self.row_edges[:-1].tolist()), self._piece_spans()
        jobs = [self._job(slice(i, i + 1), span, (top, span.start)) for i, top in tops for span in across]
        return min(filter(None, self._run(task, jobs)), default=None)

    def _run(self, task: Callable[[Matrix, Any], T], jobs: list[Job], bulky: bool = False) -> Iterator[T]:
        return tracked(self.runner.run(task, jobs, bulky), len(jobs))

    def _column_spans(self) -> list[slice]:
        """They end where pieces do, so that a piece that has whole columns serves a single job."""
        owners = self.column_edges.searchsorted(self.columns, side="right")
        group = np.cumsum(self.burden + 16) // self.runner.block_values
        if (np.diff(owners) >= 0).all():
            group = owners + group * (len(self.pieces) > 1)
        edges = [0, *(np.diff(group).nonzero()[0] + 1).tolist(), self.shape[1]]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def _piece_spans(self) -> list[slice]:
        """Spans of columns that, in one row of pieces, are no larger than a piece."""
        return self._column_spans() if len(self.column_edges) > 2 else [slice(0, None)]

    def _row_parts(self, rows: Rows, together: int) -> Iterator[tuple[slice, Floats, slice]]:
        """Rows of pieces, a few `together`: which they are, their weights, and their place among `rows`."""
        for down in spans(len(self.pieces), together):
            top, bottom = self.row_edges[[down.start, down.stop]]
            start, stop = rows.index.searchsorted([top, bottom]).tolist()
            if start < stop:
                yield down, rows.weights[top:bottom], slice(start, stop)

    def _job(self, down: slice, span: slice, argument: Any) -> Job:
        """The block of the rows of pieces `down`, and the columns `span`."""
        columns, rows = self.columns[span], slice(*self.row_edges[[down.start, down.stop]])
        owners = self.column_edges.searchsorted(columns, side="right") - 1
        across = [(j, as_slice(columns[owners == j] - self.column_edges[j])) for j in np.unique(owners)]
        cuts = [
            [(row[j], Cut(picks, local)) for j, local in across]
            for row, picks in zip(self.pieces[down], self.picks[down], strict=True)
        ]
        order = None if (np.diff(owners) >= 0).all() else owners.argsort(kind="stable").argsort()
        return Job(cuts, Join(order, [each.take(rows, span) for each in self.transforms]), argument)
