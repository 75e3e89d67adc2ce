"""Two matrices side by side, as a view."""

from collections.abc import Callable

import numpy as np

from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Selector
from widesift.matrix.rows import Rows
from widesift.screening.fold_classes import FoldClasses, Summarise


class Joined(Matrix):
    """`hstack([left, right])[:, columns]`. Columns from one side alone keep that side's storage."""

    def __init__(self, left: Matrix, right: Matrix, columns: Index | None = None) -> None:
        self.left, self.right = left, right
        self.columns = np.arange(left.shape[1] + right.shape[1]) if columns is None else columns
        self.shape = (left.shape[0], len(self.columns))

    def take(self, columns: Selector) -> Matrix:
        chosen = self.columns[columns]
        if (chosen < self.left.shape[1]).all():
            return self.left.take(chosen)
        return Joined(self.left, self.right, chosen)

    def take_rows(self, rows: Index) -> "Joined":
        return Joined(self.left.take_rows(rows), self.right.take_rows(rows), self.columns)

    def values(self, rows: Selector = ALL) -> Array:
        return self._by_side(lambda side, _: side.values(rows))

    def first_infinity(self) -> tuple[int, int] | None:
        clean = self.left.first_infinity() is None and self.right.first_infinity() is None
        return None if clean else super().first_infinity()

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        everywhere, width = np.zeros(self.left.shape[1] + self.right.shape[1], bool), self.left.shape[1]
        everywhere[self.columns] = which
        sides = self.left.logged(factors, everywhere[:width]), self.right.logged(factors, everywhere[width:])
        return Joined(*sides, self.columns)

    def extremes(self, rows: Rows) -> Floats:
        return self._by_side(lambda side, _: side.extremes(rows))

    def tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        return self._by_side(lambda side, places: side.tables(strata, n_slices[places], summarise))

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        parts = [side.times(rows, mean[at], B[at]) for side, at in self._sides()]
        return sum(parts, np.zeros((len(rows), B.shape[1])))

    def _sides(self) -> list[tuple[Matrix, Index]]:
        """Each side's own columns, and their places here."""
        width = self.left.shape[1]
        sides = (self.left, self.columns < width, 0), (self.right, self.columns >= width, width)
        return [
            (side.take(self.columns[mine] - first), mine.nonzero()[0])
            for side, mine, first in sides
            if mine.any()
        ]

    def _by_side(self, visit: Callable[[Matrix, Index], Array]) -> Array:
        """`visit(side, its places here)`, put together along the last axis."""
        sides = self._sides()
        parts, places = [visit(*side) for side in sides], np.concatenate([at for _, at in sides])
        return np.concatenate(parts, axis=-1).take(places.argsort(kind="stable"), axis=-1)
