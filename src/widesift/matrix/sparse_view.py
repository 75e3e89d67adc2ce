"""Some columns of a sparse matrix as a view, so that the folds of a fit share one copy of X."""

from collections.abc import Callable

import numpy as np

from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Selector, T
from widesift.matrix.expanded import FullColumns
from widesift.matrix.rows import Rows
from widesift.matrix.sparse import Sparse, SparseStorage


class SparseView(SparseStorage):
    """`whole[:, columns]`. Products read it in place, and other work copies what it needs while it lasts."""

    def __init__(self, whole: Sparse, columns: Index) -> None:
        self.whole, self.columns, self.shape = whole, columns, (whole.shape[0], len(columns))
        self.data, self.indices = whole.data, whole.indices
        self.firsts, self.lasts = whole.firsts[columns], whole.lasts[columns]
        self.starts = np.append(0, (self.lasts - self.firsts).cumsum())

    def take(self, columns: Selector) -> Sparse:
        return self.whole.take(self.columns[columns])

    def view(self, columns: Index) -> "SparseView":
        return SparseView(self.whole, self.columns[columns])

    def in_memory(self) -> Sparse:
        return self.take(ALL)

    def values(self, rows: Selector = ALL) -> Array:
        return self.in_memory().values(rows)

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        # A copy and its logarithms take 20 bytes a value, and logarithms that share the rows take 8.
        # Those of full columns take none.
        if 20 * self.stored <= 8 * self.whole.stored and not isinstance(self.whole, FullColumns):
            return self.in_memory().logged(factors, which)
        everywhere = np.zeros(self.whole.shape[1], bool)
        everywhere[self.columns] = which
        return self.whole.logged(factors, everywhere | which.all()).view(self.columns)

    def scan(self, visit: Callable[[Matrix, slice], T]) -> list[T]:
        return self._pass(lambda span: visit(self.take(span), span), self.blocks())

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        return self.in_memory().gram(rows, mean, count, R)
