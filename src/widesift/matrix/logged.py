"""The logarithm as a view."""

import numpy as np

from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Selector
from widesift.matrix.dense import copy_by_columns


class Logged(Matrix):
    def __init__(self, source: Matrix, factors: Floats, which: Mask) -> None:
        self.source, self.factors, self.which = source, factors, which
        self.shape = source.shape

    def take(self, columns: Selector) -> "Logged":
        return Logged(self.source.take(columns), self.factors, self.which[columns])

    def take_rows(self, rows: Index) -> "Logged":
        return Logged(self.source.take_rows(rows), self.factors[rows], self.which)

    def compacted(self, room: int) -> Matrix:
        return copy_by_columns(self, room)

    def values(self, rows: Selector = ALL) -> Array:
        return log_values(self.source.values(rows), self.factors[rows, None], self.which)


def log_values(values: Array, factors: Floats, which: Mask) -> Floats:
    result: Floats = values * np.asarray(factors, like=values)
    np.log1p(np.maximum(result, 0.0, out=result), out=result)
    return result if which.all() else np.where(np.asarray(which, like=values), result, values)
