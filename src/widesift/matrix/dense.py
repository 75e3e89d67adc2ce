"""A NumPy array of any numeric type and layout."""

from collections.abc import Callable

import numpy as np

from widesift._threads import parallel_map
from widesift._types import Array, Floats, Index
from widesift.matrix.base import ALL, BLOCK_CELLS, Matrix, Moments, Selector, T, spans
from widesift.matrix.rows import Rows

# Enough work for a thread to be worth its while.
WIDE_CELLS = 1 << 21


class Dense(Matrix):
    """`array[:, columns]`, gathered only when its values are asked for."""

    def __init__(self, array: Array, columns: Index | None = None) -> None:
        self.array, self.columns = array, columns
        self.shape = (array.shape[0], array.shape[1] if columns is None else len(columns))

    def take(self, columns: Selector) -> "Dense":
        if self.columns is not None:
            return Dense(self.array, self.columns[columns])
        return Dense(self.array[:, columns]) if isinstance(columns, slice) else Dense(self.array, columns)

    def values(self, rows: Selector = ALL) -> Array:
        if self.columns is None:
            return self.array[rows]
        if isinstance(rows, slice):
            return _gather(self.array[rows], self.columns)
        if 4 * len(rows) < self.shape[0]:
            return np.asarray(self.array[np.ix_(rows, self.columns)])
        return _gather(self.array, self.columns)[rows]

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], T]
    ) -> list[T]:
        if self.columns is not None or self.array.dtype != np.float64 or len(rows) < self.shape[0]:
            return super().products(rows, moments, R, collect)
        # Nothing needs decoding but the few columns that are not plain, so the blocks can be wide.

        def visit(span: slice) -> T:
            product = R @ self.array[:, span]
            odd = span.start + (~moments.plain[span] & (moments.sd[span] > 0)).nonzero()[0]
            product[:, ~moments.plain[span]] = 0.0
            for part in spans(len(odd), max(1, BLOCK_CELLS // len(rows))) if len(odd) else ():
                product[:, odd[part] - span.start] = R @ self.take(odd[part]).centred(
                    ALL, moments.mean[odd[part]]
                )
            return collect(product, span)

        return parallel_map(
            visit, spans(self.shape[1], max(256, min(BLOCK_CELLS // len(R), WIDE_CELLS // len(rows))))
        )

    def first_infinity(self) -> tuple[int, int] | None:
        if self.array.dtype.kind != "f":
            return None
        if self.columns is None:
            with np.errstate(all="ignore"):  # a finite sum rules infinities out at the speed of memory
                if np.isfinite(self.array @ np.ones(self.shape[1], self.array.dtype)).all():
                    return None
        return super().first_infinity()


def _gather(array: Array, columns: Index) -> Array:
    # `take` is the faster one, but it would first copy an array that is not in C order.
    return array.take(columns, axis=1) if array.flags.c_contiguous else array[:, columns]
