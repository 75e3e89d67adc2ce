"""A NumPy array of any numeric type and layout."""

import numpy as np

from widesift._types import Array, Index
from widesift.matrix.base import ALL, Matrix, Selector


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
