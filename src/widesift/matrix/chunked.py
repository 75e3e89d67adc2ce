"""A matrix that is too large to hold, as a grid of pieces that are each an ordinary matrix.

An operation cuts what it needs from the pieces, joins the cuts into blocks of whole columns or whole rows,
and asks each block. Where that happens is up to a `Runner`: on this machine's threads, or on a cluster.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from widesift._runtime.memory import budget
from widesift._runtime.progress import report
from widesift._runtime.threads import parallel_stream
from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Moments, Selector, T, spans
from widesift.matrix.dense import Dense
from widesift.matrix.rows import Rows
from widesift.matrix.sparse import Sparse
from widesift.screening.fold_classes import FoldClasses, Summarise

# Chosen columns come into memory if they take at most this share of the budget. Every fold has its own.
GATHER_SHARE = 1 / 16
# The fewest stored values from which one job computes a Gram block.
GRAM_VALUES = 1 << 21


@dataclass(frozen=True)
class Layout:
    """How to read a file in blocks. `load(rows, columns)` gives an array, dense or sparse, or a `Matrix`.

    CSR also has `runs(rows)`, which gives any ascending rows in parts, as small as reading allows.
    """

    row_edges: Sequence[int]
    column_edges: Sequence[int]
    load: Callable[[slice, slice], Any]
    runs: Callable[[Index], Iterable[Any]] | None = None

    def grid(self) -> list[list[tuple[slice, slice]]]:
        rows, columns = (
            [slice(int(a), int(b)) for a, b in pairwise(e)] for e in (self.row_edges, self.column_edges)
        )
        return [[(down, across) for across in columns] for down in rows]


def band_edges(starts: Index, values: int) -> list[int]:
    """Where to cut compressed rows that begin at `starts` into bands of about that many values."""
    cuts = starts.searchsorted(np.arange(values, starts[-1], values))
    return [int(edge) for edge in np.unique([0, *cuts, len(starts) - 1])]


@dataclass(frozen=True)
class Cut:
    """Some rows and columns of one piece."""

    rows: Index | None
    columns: Selector

    def __call__(self, piece: Matrix) -> Matrix:
        part = piece.take(self.columns)
        if isinstance(part, Dense):  # a view of chosen columns would carry its whole array along
            return Dense(part.values(ALL if self.rows is None else self.rows))
        return part if self.rows is None else part.take_rows(self.rows)


@dataclass(frozen=True)
class Job:
    """A grid of (piece, cut), and how to finish the block that the cuts make up."""

    cuts: list[list[tuple[Any, Cut]]]
    finish: Callable[[list[list[Matrix]]], Matrix]
    argument: Any


class Runner(Protocol):
    block_values: int  # how many values a block of columns should hold

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        """`function(block, argument)` for each job, in order. If the results are `bulky`, few at a time."""


def as_piece(block: Any) -> Matrix:
    if isinstance(block, Matrix):
        return block
    return Sparse.from_scipy(block) if sparse.issparse(block) else Dense(np.asarray(block))


@dataclass(frozen=True, eq=False)
class ChunkedMatrix(Matrix):
    """`columns` of the grid `pieces`, with the rows `picks[i]` of its i-th row of pieces."""

    runner: Runner
    pieces: list[list[Any]]
    heights: list[int]
    column_edges: Index
    columns: Index
    picks: list[Index | None]
    burden: Floats  # the stored values in each of `columns`
    whole: float  # those in the whole grid, which is never gathered
    is_sparse: bool
    log: tuple[Floats, Mask] | None = None

    streamed = True

    @classmethod
    def of(
        cls,
        runner: Runner,
        pieces: list[list[Any]],
        row_edges: Any,
        column_edges: Any,
        burden: Floats,
        is_sparse: bool,
    ) -> "ChunkedMatrix":
        heights, columns = np.diff(row_edges).tolist(), np.arange(column_edges[-1])
        picks: list[Index | None] = [None] * len(heights)
        return cls(
            runner, pieces, heights, np.array(column_edges), columns, picks, burden, burden.sum(), is_sparse
        )

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", (sum(self.heights), len(self.columns)))

    @property
    def stored(self) -> int:
        return int(self.burden.sum())

    def take(self, columns: Selector) -> Matrix:
        log = self.log and (self.log[0], self.log[1][columns])
        part = replace(self, columns=self.columns[columns], burden=self.burden[columns], log=log)
        few = 2 * part.stored <= self.whole and 12 * part.stored <= GATHER_SHARE * budget()
        return part.in_memory() if few else part

    def take_rows(self, rows: Index) -> Matrix:
        # One row of pieces for each run of rows that lie in the same one.
        edges = np.cumsum([0, *self.heights])
        owners = edges.searchsorted(rows, side="right") - 1
        runs = [
            slice(a, b)
            for a, b in pairwise([0, *(np.diff(owners).nonzero()[0] + 1).tolist(), len(rows)])
            if a < b
        ]
        pieces, picks = [], []
        for run in runs:
            i = owners[run.start]
            local, before = rows[run] - edges[i], self.picks[i]
            pieces.append(self.pieces[i])
            picks.append(local if before is None else before[local])
        return replace(
            self,
            pieces=pieces,
            picks=list(picks),
            heights=[run.stop - run.start for run in runs],
            burden=self.burden * (len(rows) / self.shape[0]),
            log=self.log and (self.log[0][rows], self.log[1]),
        )

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        return replace(self, log=(factors, which))

    def in_memory(self) -> Matrix:
        if 0 in self.shape:
            return Dense(np.empty(self.shape))
        (block,) = self.runner.run(_itself, [self._job(range(len(self.pieces)), ALL, None)], False)
        return block

    def values(self, rows: Selector = ALL) -> Array:
        if rows is ALL:
            return self.in_memory().values()
        return self.take_rows(np.arange(self.shape[0])[rows]).values()

    def blocks(self) -> list[slice]:
        # Blocks end where pieces do, so that one that has whole columns serves a single job.
        owners = self.column_edges.searchsorted(self.columns, side="right")
        group = np.cumsum(self.burden + 16) // self.runner.block_values
        if (np.diff(owners) >= 0).all():
            group = owners + group * (len(self.pieces) > 1)
        edges = [0, *(np.diff(group).nonzero()[0] + 1).tolist(), self.shape[1]]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def scan(self, visit: Callable[[Matrix, slice], T]) -> list[T]:
        def task(block: Matrix, span: slice) -> list[T]:
            return block.scan(lambda part, inner: visit(part, _within(span, inner)))

        return [result for results in self._by_columns(task) for result in results]

    def tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        parts = self._by_columns(lambda block, span: block.tables(strata, n_slices[span], summarise))
        return np.concatenate(parts, axis=-1)

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], T]
    ) -> list[T]:
        def task(block: Matrix, span: slice) -> list[T]:
            return block.products(
                rows, moments.take(span), R, lambda out, inner: collect(out, _within(span, inner))
            )

        return [result for results in self._by_columns(task) for result in results]

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        def task(block: Matrix, argument: tuple[Floats, slice]) -> Floats:
            weights, span = argument
            return block.times(Rows(weights), mean[span], B[span])

        across = self._piece_spans()
        parts = [(down, span, own, place) for down, own, place in self._row_parts(rows, 1) for span in across]
        jobs = [self._job(down, span, (own, span)) for down, span, own, _ in parts]
        out = np.zeros((len(rows), B.shape[1]))
        for (*_, place), product in zip(parts, self.runner.run(task, jobs, B.shape[1] > 1), strict=True):
            out[place] += product
        return out

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        def task(block: Matrix, argument: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
            return block.gram(Rows(argument[0]), mean, count, argument[1])

        # Each job returns a Gram block, so it takes enough rows of pieces to be worth that.
        together = 1 + int(GRAM_VALUES * len(self.pieces) // max(self.stored, 1))
        jobs = [
            self._job(down, ALL, (own, R[:, place])) for down, own, place in self._row_parts(rows, together)
        ]
        gram, cross = np.zeros((count, self.shape[1])), np.zeros((count, len(R)))
        for G, C in self.runner.run(task, jobs, True):
            gram += G
            cross += C
            del G  # before the next ones are computed
        return gram, cross

    def first_infinity(self) -> tuple[int, int] | None:
        tops, across = np.cumsum([0, *self.heights]).tolist(), self._piece_spans()
        jobs = [
            self._job([i], span, (tops[i], span.start)) for i in range(len(self.pieces)) for span in across
        ]

        def task(block: Matrix, corner: tuple[int, int]) -> tuple[int, int] | None:
            cell = block.first_infinity()
            return cell and (cell[0] + corner[0], cell[1] + corner[1])

        return min(filter(None, self.runner.run(task, jobs, False)), default=None)

    def _piece_spans(self) -> list[slice]:
        """Spans of columns that, in one row of pieces, are no larger than a piece."""
        return self.blocks() if len(self.column_edges) > 2 else [slice(0, None)]

    def _by_columns(self, task: Callable[[Matrix, slice], T]) -> list[T]:
        everything = range(len(self.pieces))
        return list(
            self.runner.run(task, [self._job(everything, span, span) for span in self.blocks()], False)
        )

    def _row_parts(self, rows: Rows, together: int) -> Iterator[tuple[range, Floats, slice]]:
        """Rows of pieces, a few `together`: which they are, their weights, and their place among `rows`."""
        edges = np.cumsum([0, *self.heights])
        for span in spans(len(self.pieces), together):
            top, bottom = edges[span.start], edges[span.stop]
            start, stop = rows.index.searchsorted([top, bottom]).tolist()
            if start < stop:
                yield range(span.start, span.stop), rows.weights[top:bottom], slice(start, stop)

    def _job(self, down: Sequence[int], span: slice, argument: Any) -> Job:
        """The block of the consecutive rows of pieces `down`, and the columns `span`."""
        columns = self.columns[span]
        owners = self.column_edges.searchsorted(columns, side="right") - 1
        order = owners.argsort(kind="stable")
        across = [
            (j, _as_slice(columns[owners == j] - self.column_edges[j])) for j in np.unique(owners).tolist()
        ]
        top = sum(self.heights[: down[0]])
        log = self.log and (self.log[0][top : top + sum(self.heights[i] for i in down)], self.log[1][span])
        cuts = [[(self.pieces[i][j], Cut(self.picks[i], local)) for j, local in across] for i in down]
        return Job(
            cuts,
            partial(_join, order=None if (np.diff(order) > 0).all() else order.argsort(), log=log),
            argument,
        )


def unread(layout: Layout, density: float, *, is_sparse: bool) -> ChunkedMatrix:
    """A file whose blocks are read in every pass."""
    pieces = [[partial(layout.load, *place) for place in row] for row in layout.grid()]
    burden = np.full(layout.column_edges[-1], density * layout.row_edges[-1])
    return ChunkedMatrix.of(Threads(), pieces, layout.row_edges, layout.column_edges, burden, is_sparse)


def local(layout: Layout, pieces: list[Matrix]) -> ChunkedMatrix:
    """The blocks of a layout, row by row, for this machine's threads to work on."""
    burden, width = np.zeros(layout.column_edges[-1]), len(layout.column_edges) - 1
    for (_, across), piece in zip((place for row in layout.grid() for place in row), pieces, strict=True):
        burden[across] += np.diff(piece.starts) if isinstance(piece, Sparse) else piece.shape[0]
    rows = [pieces[start : start + width] for start in range(0, len(pieces), width)]
    return ChunkedMatrix.of(
        Threads(), rows, layout.row_edges, layout.column_edges, burden, pieces[0].is_sparse
    )


def _itself(block: Matrix, _: None) -> Matrix:
    return block


def _within(span: slice, inner: slice) -> slice:
    return slice(span.start + inner.start, span.start + inner.stop)


def _as_slice(index: Index) -> Selector:
    return slice(int(index[0]), int(index[-1]) + 1) if (np.diff(index) == 1).all() else index


def _join(grid: list[list[Matrix]], order: Index | None, log: tuple[Floats, Mask] | None) -> Matrix:
    block = grid[0][0]
    if len(grid) > 1 or len(grid[0]) > 1:
        if all(isinstance(part, Sparse) for row in grid for part in row):
            block = Sparse.join(grid)  # type: ignore[arg-type]
        else:
            block = Dense(np.block([[part.values() for part in row] for row in grid]))
    if order is not None:
        block = block.take(order)
    return block if log is None else block.logged(*log)


class Threads:
    block_values = 1 << 21

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        def one(job: Job) -> T:
            return function(
                job.finish(
                    [
                        [cut(as_piece(piece() if callable(piece) else piece)) for piece, cut in row]
                        for row in job.cuts
                    ]
                ),
                job.argument,
            )

        report(0, len(jobs))
        results = parallel_stream(one, jobs, 1 if bulky else 8)
        for done in range(len(jobs)):
            yield next(results)  # no name holds on to a bulky one
            report(done + 1, len(jobs))
