"""Matrices made from others without a copy. Each forwards to its sources whatever it does not change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from widesift._runtime.memory import budget
from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix.base import COPY_BUDGET, Matrix, Partitioned, Visit, as_slice
from widesift.matrix.dense import copy_by_columns
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.moments import Moments
from widesift.matrix.rows import Rows
from widesift.matrix.transform import RowTransform


@dataclass(eq=False)
class View(Matrix):
    """Columns that are computed, row by row, from those of `source`."""

    source: Matrix

    def __post_init__(self) -> None:
        self.shape, self.streamed = self.source.shape, self.source.streamed

    def take_rows(self, rows: Index) -> Self:
        return replace(self, source=self.source.take_rows(rows))

    def in_memory(self) -> Self:
        return replace(self, source=self.source.in_memory())


@dataclass(eq=False)
class Transformed(View):
    transform: RowTransform

    def take(self, columns: Selector) -> "Transformed":
        return Transformed(self.source.take(columns), self.transform.take(ALL, columns))

    def take_rows(self, rows: Index) -> "Transformed":
        return Transformed(self.source.take_rows(rows), self.transform.take(rows, ALL))

    def compacted(self, room: int) -> Matrix:
        return copy_by_columns(self, room)

    def values(self, rows: Selector = ALL) -> Array:
        return self.transform(self.source.values(rows), (rows, None), ALL)


def transformed(matrix: Matrix, transform: RowTransform) -> Matrix:
    """Any matrix under a normalisation."""
    return matrix.transformed(transform) or Transformed(matrix, transform)


class SideBySide(Partitioned):
    """`hstack([left, right])[:, order]`, where `order` uses each column once. The right is the narrow one."""

    def __init__(self, left: Matrix, right: Matrix, order: Index | None = None) -> None:
        self.left, self.right = left, right
        self.order = np.arange(left.shape[1] + right.shape[1]) if order is None else order
        self.shape = (left.shape[0], len(self.order))
        self.is_sparse, self.streamed = left.is_sparse or right.is_sparse, left.streamed or right.streamed
        self.on_gpu = left.on_gpu

    @cached_property
    def sides(self) -> list[tuple[Matrix, Index]]:
        """Each side, and the places of its columns here."""
        places = np.split(self.order.argsort(), [self.left.shape[1]])
        return list(zip((self.left, self.right), places, strict=True))

    @property
    def stored(self) -> int:
        return self.left.stored + self.right.stored

    def take(self, columns: Selector) -> Matrix:
        chosen, width = self.order[columns], self.left.shape[1]
        is_right = chosen >= width
        if not is_right.any():
            return self.left.take(as_slice(chosen))
        right = self.right.take(as_slice(chosen[is_right] - width))
        return merged(self.left.take(as_slice(chosen[~is_right])), right, is_right)

    def take_rows(self, rows: Index) -> "SideBySide":
        return SideBySide(self.left.take_rows(rows), self.right.take_rows(rows), self.order)

    def in_memory(self) -> "SideBySide":
        return SideBySide(self.left.in_memory(), self.right.in_memory(), self.order)

    def compacted(self, room: int) -> "SideBySide":
        return SideBySide(self.left.compacted(room), self.right, self.order)

    def transformed(self, transform: RowTransform) -> "SideBySide":
        left, right = (transformed(side, transform.take(ALL, at)) for side, at in self.sides)
        return SideBySide(left, right, self.order)

    def moments(self, folds: Sequence[Rows]) -> list[Moments]:
        parts = self.by_parts(
            lambda side, _: np.array([(m.mean, m.sd, m.complete) for m in side.moments(folds)])
        )
        return [Moments.of(*fold) for fold in parts]

    def by_parts(self, visit: Visit) -> Array:
        return np.concatenate([visit(*side) for side in self.sides], axis=-1).take(self.order, axis=-1)

    def values(self, rows: Selector = ALL) -> Array:
        return self.by_parts(lambda side, _: side.values(rows))

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self.by_parts(lambda side, at: side.centred(rows, mean[at]))

    def compressed(self, rows: Rows) -> CompressedColumns:
        return CompressedColumns.join([[side.compressed(rows) for side, _ in self.sides]]).take(self.order)

    def eigh(self, symmetric: Floats) -> tuple[Floats, Floats]:
        return self.left.eigh(symmetric)

    def first_infinity(self) -> tuple[int, int] | None:
        cells = ((side.first_infinity(), at) for side, at in self.sides)
        return min(((cell[0], int(at[cell[1]])) for cell, at in cells if cell), default=None)

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        left, right = (side.times(rows, mean[at], B[at]) for side, at in self.sides)
        return np.asarray(left + right)

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        (left, at_left), (right, at_right) = self.sides
        fits = 8 * len(rows) * right.shape[1] <= COPY_BUDGET * budget()
        if not (fits and (left.is_sparse or left.streamed or left.on_gpu)):
            return super().gram(rows, mean, count, R)
        # The right side's columns go along with R, so the left is read once and in its own way.
        A = right.centred(rows.selector, mean[at_right]).T * rows.root
        own, products = left.gram(rows, mean[at_left], left.shape[1], np.vstack([R, A]))
        cross, mixed = np.split(products, [len(R)], axis=1)
        gram, new = np.block([[own, mixed], [mixed.T, A @ A.T]]), self.order[self.shape[1] - count :]
        return gram[np.ix_(new, self.order)], np.vstack([cross, A @ R.T])[new]


def merged(left: Matrix, right: Matrix, is_right: Array) -> Matrix:
    """The columns of both, each side in its own order."""
    return right if is_right.all() else SideBySide(left, right, is_right.argsort(kind="stable").argsort())
