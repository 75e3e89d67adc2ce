"""A NumPy array of any numeric type and layout."""

from collections.abc import Callable

import numpy as np

from widesift._runtime.threads import FLOP, parallel_map, shares
from widesift._types import Array, Floats, Index
from widesift.matrix.base import (
    ALL,
    BLOCK_CELLS,
    DECODED_CELLS,
    READ_CELLS,
    Matrix,
    Moments,
    Selector,
    T,
    spans,
)
from widesift.matrix.decoding import DECODABLE, by_columns, decode, project_columns, project_rows
from widesift.matrix.rows import Rows
from widesift.screening.fold_classes import FoldClasses

# Enough work for a thread to be worth its while.
WIDE_CELLS = 1 << 21
# A decoded band of this many columns stays in the second cache.
WIDEST_BAND = 2048
# Gathering a cell, and reading one in place, take as long as this many multiply-adds.
GATHER_COST, READ_COST = 50, 10


class Dense(Matrix):
    """`array[:, columns]`, gathered only when its values are asked for."""

    def __init__(self, array: Array, columns: Index | None = None) -> None:
        self.array, self.columns = array, columns
        self.shape = (array.shape[0], array.shape[1] if columns is None else len(columns))

    def take(self, columns: Selector) -> "Dense":
        if self.columns is not None:
            return Dense(self.array, self.columns[columns])
        return Dense(self.array[:, columns]) if isinstance(columns, slice) else Dense(self.array, columns)

    def take_rows(self, rows: Index) -> "Dense":
        return Dense(self.array[rows], self.columns)

    def compacted(self, room: int) -> Matrix:
        scattered = self.columns is not None and not by_columns(self.array)
        return copy_by_columns(self, room) if scattered else self

    def values(self, rows: Selector = ALL) -> Array:
        if self.columns is None:
            return self.array[rows]
        if isinstance(rows, slice):
            return _gather(self.array[rows], self.columns)
        if 4 * len(rows) < self.shape[0]:
            return self.array[rows[:, None], self.columns]
        return _gather(self.array, self.columns)[rows]

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        if self.array.dtype not in DECODABLE:
            return super().centred(rows, mean)
        if isinstance(rows, slice):
            return decode(
                self.array,
                None if rows == ALL else np.arange(*rows.indices(self.shape[0])),
                self.columns,
                mean,
            )
        return decode(self.array, rows, self.columns, mean)

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], T]
    ) -> list[T]:
        array, n = self.array, self.shape[0]
        by_runs = by_columns(array) and 2 * len(rows) >= n
        # Multiplying other rows by zero, and dropping other columns, can be quicker than leaving them out.
        surplus = array.size / (len(rows) * self.shape[1]) if self.shape[1] else np.inf
        in_place = array.dtype == np.float64 and surplus <= 1 + GATHER_COST / max(len(R), READ_COST)
        in_place = in_place and (self.columns is None or bool((np.diff(self.columns) > 0).all()))
        if array.dtype not in DECODABLE or (by_columns(array) and not by_runs):
            return super().products(rows, moments, R, collect)
        spread = rows.spread(R) if by_runs or in_place else R

        def visit(span: slice) -> T:
            block, mean = self.take(span), moments.mean[span]
            if by_runs:
                columns = np.arange(span.start, span.stop) if block.columns is None else block.columns
                return collect(project_columns(array, columns, mean, spread), span)
            if in_place and moments.plain[span].all():
                product = block._times_in_place(spread)
                if len(rows) == n or np.isfinite(product).all():  # another row may have a missing value
                    return collect(product, span)
            return collect(project_rows(block.array, rows.index, block.columns, mean, R), span)

        width = min(BLOCK_CELLS // len(R) if by_runs or in_place else WIDEST_BAND, WIDE_CELLS // len(rows))
        # NumPy holds the GIL through a product that has fewer than 500 results, however long its sums are.
        parts = spans(self.shape[1], max(64 if by_runs else 512, width))
        if len(parts) == 1:  # a few columns of many rows, times many vectors, are still worth sharing
            parts = shares(self.shape[1], FLOP * len(rows) * self.shape[1] * len(R), 128)
        return parallel_map(visit, parts)

    def _times_in_place(self, R: Floats) -> Floats:
        """R @ X, from the stretch of the array that holds the columns."""
        if self.columns is None:
            return R @ self.array
        first, last = int(self.columns[0]), int(self.columns[-1])
        with np.errstate(all="ignore"):  # the columns between are none of ours
            stretch: Floats = R @ self.array[:, first : last + 1]
        return stretch.take(self.columns - first, axis=1)

    def table_blocks(self, strata: FoldClasses, cells: int = DECODED_CELLS) -> list[slice]:
        return super().table_blocks(strata, READ_CELLS if self.columns is None else cells)

    def first_infinity(self) -> tuple[int, int] | None:
        if self.array.dtype.kind != "f":
            return None
        array = self.array.T if by_columns(self.array) else self.array

        def sums(span: slice) -> Floats:
            with np.errstate(all="ignore"):
                return np.einsum("ij->", array[span])  # type: ignore[no-any-return]

        # Finite sums rule infinities out at the speed of memory.
        if (
            self.columns is None
            and np.isfinite(np.hstack(parallel_map(sums, shares(len(array), array.size / 8)))).all()
        ):
            return None
        return super().first_infinity()


def copy_by_columns(matrix: Matrix, room: int) -> Matrix:
    """A copy in which each column is one run, if that takes at most `room` bytes."""
    dtype = matrix.values(slice(0)).dtype
    if matrix.stored * dtype.itemsize > room:
        return matrix
    copy = np.empty(matrix.shape, dtype, order="F")
    matrix.scan(lambda block, span: np.copyto(copy[:, span], block.values()))
    return Dense(copy)


def _gather(array: Array, columns: Index) -> Array:
    if by_columns(array):
        return array.T[columns].T
    # `take` is the faster one, but it would first copy an array that is not in C order.
    return array.take(columns, axis=1) if array.flags.c_contiguous else array[:, columns]
