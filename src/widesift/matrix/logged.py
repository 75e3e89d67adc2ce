"""The logarithm as a view."""

import numpy as np

from widesift._types import Array, Floats, Mask
from widesift.matrix.base import ALL, Matrix, Selector
from widesift.matrix.sparse import Sparse


def logged(matrix: Matrix, factors: Floats, which: Mask) -> Matrix:
    """log(1 + factors[:, None] * X) in the columns `which`, with negative values taken as zero."""
    if not isinstance(matrix, Sparse):
        return Logged(matrix, factors, which)
    data = _log(matrix.data, factors[matrix.indices], np.repeat(which, np.diff(matrix.starts)))
    return Sparse(data, matrix.indices, matrix.starts, matrix.shape[0])


class Logged(Matrix):
    def __init__(self, source: Matrix, factors: Floats, which: Mask) -> None:
        self.source, self.factors, self.which = source, factors, which
        self.shape = source.shape

    def take(self, columns: Selector) -> "Logged":
        return Logged(self.source.take(columns), self.factors, self.which[columns])

    def values(self, rows: Selector = ALL) -> Array:
        return _log(self.source.values(rows), self.factors[rows, None], self.which)


def _log(values: Array, factors: Floats, which: Mask) -> Floats:
    result: Floats = values * factors
    np.log1p(np.maximum(result, 0.0, out=result), out=result)
    return result if which.all() else np.where(which, result, values)
