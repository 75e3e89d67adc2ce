"""A memory-mapped array, of which a subset of the rows is a view and never a copy."""

from widesift._types import Array, Floats, Index
from widesift.matrix.base import ALL, Matrix, Selector
from widesift.matrix.dense import Dense


class Mapped(Dense):
    def take(self, columns: Selector) -> "Mapped":
        taken = super().take(columns)
        return Mapped(taken.array, taken.columns)

    def take_rows(self, rows: Index) -> "SomeRows":  # type: ignore[override]
        return SomeRows(self, rows)


class SomeRows(Matrix):
    """`source[rows]`."""

    def __init__(self, source: Matrix, rows: Index) -> None:
        self.source, self.rows = source, rows
        self.shape = (len(rows), source.shape[1])

    def take(self, columns: Selector) -> "SomeRows":
        return SomeRows(self.source.take(columns), self.rows)

    def take_rows(self, rows: Index) -> "SomeRows":
        return SomeRows(self.source, self.rows[rows])

    def values(self, rows: Selector = ALL) -> Array:
        return self.source.values(self.rows[rows])

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self.source.centred(self.rows[rows], mean)
