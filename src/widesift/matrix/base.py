"""What the layers above may ask of X.

Each operation is a reduction over the storage's own blocks. A storage has to give only `take` and
`values`; it overrides the `block_*` methods where its format allows better.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import iadd
from typing import TypeAlias, TypeVar

import numpy as np

from widesift._runtime.memory import budget
from widesift._runtime.progress import report
from widesift._runtime.threads import parallel_map, parallel_stream, shares
from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.rows import Rows
from widesift.screening.counts import dense_tables
from widesift.screening.fold_classes import FoldClasses, Summarise

T = TypeVar("T")
Selector: TypeAlias = Index | slice
ALL = slice(None)

# A float64 block of this many cells fills a 1 MB cache.
BLOCK_CELLS = 1 << 17
# The screen's blocks: the most cells that are decoded, or else only read, and the most counts for each level.
DECODED_CELLS, READ_CELLS, LEVEL_COUNTS = 1 << 19, 1 << 24, 1 << 15
# A pass over this many values takes long enough to report its progress.
LONG_PASS = 1 << 29
# Narrower blocks waste most of each cache line of a C-ordered array.
MIN_BLOCK_WIDTH = 32
# The most columns that are decoded at once for X @ B.
WIDEST_PRODUCT = 1 << 14
# A copy for many passes may take these shares of a float64 X, and of the budget.
COPY_SHARE, COPY_BUDGET = 0.5, 1 / 8
# Within this many standard deviations of zero, centring can be left to the other factor of a product at a
# cost of two digits.
NEAR_ZERO = 100.0
# A spread within this fraction of the mean is rounding.
CONSTANT = 1e-14


@dataclass(frozen=True)
class Moments:
    """Column means, and standard deviations (divisor n) once missing values are set to the mean."""

    mean: Floats
    sd: Floats  # exactly zero for a constant column
    complete: Array  # whether no value is missing

    @cached_property
    def plain(self) -> Array:
        """Whether a product can take the column as it is: none missing, and the mean near zero."""
        return np.asarray(self.complete & ((np.abs(self.mean) <= NEAR_ZERO * self.sd) | (self.sd == 0)))

    def take(self, columns: Selector) -> "Moments":
        return Moments(self.mean[columns], self.sd[columns], self.complete[columns])


def spans(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, max(length, 1), step)]


def column_moments(values: Array, weights: Floats, total: float, unit: bool = False) -> Floats:
    """`Matrix.block_moments` of a NumPy or CuPy array. `unit` says that every weight is one."""
    # Deviations from a value of the column itself lose at most a factor n, whatever its mean.
    origin = values[int(weights.argmax())].astype(np.float64)
    unknown = np.isnan(origin).nonzero()[0]
    if len(unknown):
        origin[unknown] = np.nan_to_num(values[np.isnan(values[:, unknown]).argmin(axis=0), unknown])
    block = np.subtract(values, origin)
    sums = np.dot(weights, block)  # unlike @, this releases the GIL for a narrow block
    complete = ~np.isnan(sums)
    present: Floats | float = total
    if not complete.all():
        missing = np.isnan(block)
        np.copyto(block, 0.0, where=missing)
        sums, present = weights @ block, np.maximum(weights @ ~missing, np.finfo(float).tiny)
    squares = np.einsum("ij,ij->j", block, block) if unit else weights @ np.square(block, out=block)
    variance = (squares - sums * (sums / present)) / total
    return np.stack([origin + sums / present, np.sqrt(np.maximum(variance, 0.0)), complete])


class Matrix(ABC):
    """An n × p matrix of numbers in which NaN is a missing value."""

    shape: tuple[int, int]
    is_sparse = False
    streamed = False  # whether a pass reads a disk or a cluster
    on_gpu = False

    @abstractmethod
    def take(self, columns: Selector) -> "Matrix":
        """X[:, columns]."""

    @abstractmethod
    def values(self, rows: Selector = ALL) -> Array:
        """X[rows] as a dense array that the caller must not change. Ask only for a block."""

    def view(self, columns: Index) -> "Matrix":
        """`take`, for columns that are kept for long, and so are better not copied."""
        return self.take(columns)

    def take_rows(self, rows: Index) -> "Matrix":
        """X[rows]. A storage that cannot select rows as a view gives a dense copy."""
        from widesift.matrix.dense import Dense

        return Dense(self.values(rows))

    def logged(self, factors: Floats, which: Mask) -> "Matrix":
        """log(1 + factors[:, None] * X) in the columns `which`, with negative values taken as zero."""
        from widesift.matrix.logged import Logged

        return Logged(self, factors, which)

    def indicators(self, level: Floats, start: Index, meanings: Floats) -> "Matrix":
        """Category codes as the indicators that `Indicators` describes."""
        from widesift.matrix.indicators import Indicators

        return Indicators(self, level, start, meanings)

    def in_memory(self) -> "Matrix":
        return self

    def spare_room(self) -> int:
        """The bytes that a `compacted` copy of some or all of the columns may take."""
        return int(min(COPY_SHARE * 8 * self.shape[0] * self.shape[1], COPY_BUDGET * budget()))

    def compacted(self, room: int) -> "Matrix":
        """The same values, copied into at most `room` bytes if that makes many passes over them cheaper."""
        return self

    def decoded(self, rows: Rows, mean: Floats) -> "Matrix | None":
        """`centred` as a matrix of its own, if the storage has memory to spare for one."""
        return None

    @property
    def stored(self) -> int:
        """How many cells a pass has to visit."""
        return self.shape[0] * self.shape[1]

    def blocks(self) -> list[slice]:
        return spans(self.shape[1], max(MIN_BLOCK_WIDTH, BLOCK_CELLS // max(self.shape[0], 1) // 16 * 16))

    def scan(self, visit: Callable[["Matrix", slice], T]) -> list[T]:
        """`visit(X[:, span], span)` for each block of columns, on several threads."""
        blocks = self.blocks()
        if len(blocks) == 1:
            return [visit(self, blocks[0])]
        return self._pass(lambda span: visit(self.take(span), span), blocks)

    def _pass(self, visit: Callable[[slice], T], blocks: Sequence[slice]) -> list[T]:
        if self.stored < LONG_PASS:
            return parallel_map(visit, blocks)
        results = []
        report(0, len(blocks))
        for result in parallel_stream(visit, blocks, max(8, len(blocks) // 100)):
            results.append(result)
            report(len(results), len(blocks))
        return results

    def moments(self, folds: Sequence[Rows]) -> list[Moments]:
        """The moments of each fold, from one pass."""
        parts = self.scan(lambda block, _: np.array([block.block_moments(rows) for rows in folds]))
        return [
            Moments(
                mean,
                np.where(sd > CONSTANT * np.abs(mean), sd, 0.0),
                complete > 0,
            )
            for mean, sd, complete in np.concatenate(parts, axis=-1)
        ]

    def extremes(self, rows: Rows) -> Floats:
        """Each column's least and greatest value, counting zero, and whether any is a fraction: (3, p)."""
        return np.concatenate(self.scan(lambda block, _: block.block_extremes(rows)), axis=1)

    def tabulate(
        self, folds: Sequence[Rows], classes: Index, n_slices: Index, summarise: Summarise
    ) -> Floats:
        """Class-by-level counts of every column in each fold, from one pass.

        `summarise` reduces a block's counts, (classes, levels, columns), to (..., columns) at once, so
        that all the tables are never held together. The result is (folds, ..., p).
        """
        return self.tables(FoldClasses(folds, classes), n_slices, summarise)

    def tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        def visit(span: slice) -> Floats:
            return self.take(span).block_tables(strata, n_slices[span], summarise)

        return np.concatenate(self._pass(visit, self.table_blocks(strata)), axis=-1)

    def table_blocks(self, strata: FoldClasses, cells: int = DECODED_CELLS) -> list[slice]:
        width = min(cells // self.shape[0], LEVEL_COUNTS // (len(strata.folds) * strata.n_classes))
        # An odd number of tiles keeps a column's counts from competing for the same cache sets.
        return spans(self.shape[1], max(MIN_BLOCK_WIDTH, (width - 16) // 16 * 16 | 16))

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], T]
    ) -> list[T]:
        """`collect(R @ (X[rows, span] - mean), span)` for each block. The rows of R must sum to zero."""
        return self.scan(lambda block, span: collect(block.block_products(rows, moments.take(span), R), span))

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        """(X[rows] - mean) @ B, with missing values at the mean."""
        across = spans(self.shape[1], WIDEST_PRODUCT)
        bands = [self.take(span) for span in across] if len(across) > 1 else [self]

        def product(some: slice) -> Floats:
            part = rows.part(some)
            terms = (band.centred(part, mean[at]) @ B[at] for band, at in zip(bands, across, strict=True))
            return reduce(iadd, terms)

        parts = parallel_map(product, self._row_blocks(rows, 64))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        """With A = √weights (X[rows] - mean): the last `count` rows of AᵀA and of AᵀRᵀ."""
        old = self.shape[1] - count
        gram, cross = np.zeros((count, self.shape[1])), np.zeros((count, len(R)))

        def products(some: slice) -> tuple[Floats, Floats, Floats]:
            chunk = self.centred(rows.part(some), mean)
            if not rows.unit:
                chunk *= rows.root[some, None]
            new = chunk[:, old:]
            return new.T @ chunk[:, :old], new.T @ new, new.T @ R[:, some].T

        def add(before: Floats, own: Floats, span: slice) -> None:
            gram[span, :old] += before[span]
            gram[span, old:] += own[span]

        for before, own, with_R in parallel_stream(products, self._row_blocks(rows, 1024)):
            parallel_map(partial(add, before, own), shares(count, gram.size))
            cross += with_R
        return gram, cross

    def eigh(self, symmetric: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of a large Gram matrix, computed where that is quickest."""
        return np.linalg.eigh(symmetric)

    def _row_blocks(self, rows: Rows, least: int) -> list[slice]:
        return spans(len(rows), max(least, BLOCK_CELLS // max(self.shape[1], 1)))

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        """X[rows] - mean as a new array, with missing values at the mean."""
        block: Floats = np.subtract(self.values(rows), mean, dtype=np.float64)
        missing = np.isnan(block)
        if missing.any():
            block[missing] = 0.0
        return block

    def first_infinity(self) -> tuple[int, int] | None:
        """The row and column of the first infinite value."""

        def visit(block: Matrix, span: slice) -> list[tuple[int, int]]:
            infinite = np.isinf(block.values())
            if not infinite.any():
                return []
            row, column = np.argwhere(infinite)[0]
            return [(int(row), span.start + int(column))]

        return min((cell for cells in self.scan(visit) for cell in cells), default=None)

    def block_moments(self, rows: Rows) -> Floats:
        """Mean, standard deviation and completeness, (3, columns)."""
        return column_moments(self.values(rows.selector), rows.kept, rows.total, rows.unit)

    def block_extremes(self, rows: Rows) -> Floats:
        block = self.values(rows.selector)
        fractional = (block > np.floor(block)).any(axis=0)
        return np.array(
            [np.fmin.reduce(block, initial=0), np.fmax.reduce(block, initial=0), fractional], float
        )

    def block_products(self, rows: Rows, moments: Moments, R: Floats) -> Floats:
        if moments.plain.all():
            return R @ self.values(rows.selector).astype(np.float64, copy=False)
        return R @ self.centred(rows.selector, moments.mean)

    def block_tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        return dense_tables(self.values(), strata, n_slices, summarise)
