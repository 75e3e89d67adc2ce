"""The solver's view of X: one fold's rows, imputed, centred, scaled and weighted."""

import copy
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from widesift._types import Floats, Index
from widesift.matrix.base import Matrix, Moments, Selector
from widesift.matrix.dense import Dense
from widesift.matrix.rows import Rows
from widesift.matrix.sparse import Sparse

T = TypeVar("T")

# A design of at most this many cells (8 MB) is decoded once and kept, unless it is very sparse or an array.
# Sparse ones gain so little by it that all the folds share that room.
KEPT_CELLS, KEPT_DENSITY = 1 << 20, 0.1

# A factor of a Gram matrix is cut off at pivots of this size.
COMPRESSION_ROUNDING = 1e-12


class Design:
    """X̃ = √weights[:, None] * (X[rows] - mean) * gain, where `gain` is 1/sd, or 1, and 0 if constant.

    With the root of the weights in the rows, a weighted problem is a plain one. Vectors over the rows,
    such as columns and residuals, are the *rows* of the arrays that go in and out.
    """

    rounding = 0.0  # how far the cosine between two columns may be from that in X

    def __init__(self, matrix: Matrix, rows: Rows, moments: Moments, standardize: bool, n_folds: int) -> None:
        self.matrix, self.rows, self.moments = matrix, rows, moments
        self.n, self.shape = rows.total, (len(rows), matrix.shape[1])
        varies = moments.sd > 0
        self.gain = varies / np.where(varies, moments.sd, 1.0) if standardize else varies.astype(np.float64)
        # The values come from these, which are either the originals or the same already centred.
        self._source, self._rows, self._moments = matrix, rows, moments
        cells, dense = self.shape[0] * self.shape[1], matrix.stored >= KEPT_DENSITY * math.prod(matrix.shape)
        room = KEPT_CELLS / n_folds if matrix.is_sparse else KEPT_CELLS
        if cells <= room and dense and not isinstance(matrix, Dense):
            decoded: Matrix | None = Decoded(
                np.ascontiguousarray(matrix.centred(rows.selector, moments.mean))
            )
        else:
            decoded = matrix.decoded(rows, moments.mean)
        if decoded is not None:
            self._source, self._rows = decoded, Rows(rows.kept)
            self._moments = Moments(np.zeros(self.shape[1]), moments.sd, np.ones(self.shape[1], bool))

    def take(self, columns: Index) -> "Design":
        part = copy.copy(self)
        part.matrix, part.moments, part.gain = (
            self.matrix.take(columns),
            self.moments.take(columns),
            self.gain[columns],
        )
        part._source = part.matrix if self._source is self.matrix else self._source.take(columns)
        part._moments = self._moments.take(columns)
        part.shape = self.shape[0], len(columns)
        return part

    def columns(self, columns: Index) -> Floats:
        """X̃[:, columns].T, dense."""
        matrix, mean = self._source.take(columns).in_memory(), self._moments.mean[columns]
        gain, out = self.gain[columns], np.empty((len(columns), self.shape[0]))

        def fill(block: Matrix, span: slice) -> None:
            np.multiply(block.centred(self._rows.selector, mean[span]).T, gain[span, None], out=out[span])

        matrix.scan(fill)
        if not self._rows.unit:
            out *= self._rows.root
        return out

    def sparse_columns(self, columns: Index) -> Sparse | None:
        """X̃[:, columns] up to a multiple of √weights in each column, if X is sparse."""
        part = self._source.take(columns).in_memory() if self._source.is_sparse else None
        if not isinstance(part, Sparse):
            return None
        return part.shifted(self.rows, self.moments.mean[columns], self.gain[columns], self.rows.root)[0]

    def cross(self, R: Floats) -> Floats:
        """R @ X̃."""
        return self._scaled(self._products(R, lambda block, _: block))

    def gradient_norms(self, R: Floats) -> Floats:
        """‖R[i] @ x̃_j‖ for a stack of residuals (count, q, rows), as (count, p)."""
        count, q, n_rows = R.shape

        def norms(block: Floats, _: slice) -> Floats:
            stack = block.reshape(count, q, -1)
            return np.asarray(np.abs(block) if q == 1 else np.sqrt(np.einsum("iqj,iqj->ij", stack, stack)))

        return self._scaled(self._products(R.reshape(-1, n_rows), norms))

    def _scaled(self, parts: list[Floats]) -> Floats:
        return np.multiply(
            parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1), self.gain, order="C"
        )

    def _products(self, R: Floats, collect: Callable[[Floats, slice], T]) -> list[T]:
        """`collect(R @ X̃[:, span] / gain[span], span)` for each block of columns."""
        weighted = R * self.rows.root
        weighted -= weighted.sum(axis=1, keepdims=True) / self.n * self.rows.kept
        return self._source.products(self._rows, self._moments, weighted, collect)

    def times(self, columns: Index, B: Floats) -> Floats:
        """(X̃[:, columns] @ B).T."""
        product = self._source.take(columns).times(
            self._rows, self._moments.mean[columns], B * self.gain[columns, None]
        )
        return np.multiply(product.T, self._rows.root, order="C")

    def gram(self, columns: Index, count: int, R: Floats) -> tuple[Floats, Floats]:
        """The last `count` of these columns times all of them, and times R.T, from one pass over the rows."""
        gain = self.gain[columns]
        gram, cross = self._source.take(columns).gram(self._rows, self._moments.mean[columns], count, R)
        gram *= gain
        gram *= gain[len(columns) - count :, None]
        return gram, cross * gain[len(columns) - count :, None]

    def by_class(self, classes: Index, values: Floats) -> Floats:
        """The vectors over the rows that give each sample its class's row of `values`."""
        return np.multiply(values[classes[self.rows.selector]].T, self.rows.root, order="C")

    def compressed(self, values: Floats, indicators: Floats) -> "Design":
        """The same problem on fewer rows, with the inner products of centred X and the class indicators."""
        return _Compressed(self, values, indicators)


class _Compressed(Design):
    def __init__(self, design: Design, values: Floats, indicators: Floats) -> None:
        vars(self).update(vars(design))
        height, p = self.shape = values.shape
        self.rounding, self._indicators = COMPRESSION_ROUNDING, indicators
        self._source, self._rows = Decoded(values), Rows.everything(height)
        self._moments = Moments(np.zeros(p), design.moments.sd, np.ones(p, bool))

    def by_class(self, classes: Index, values: Floats) -> Floats:
        return np.ascontiguousarray((self._indicators @ values).T)

    def _products(self, R: Floats, collect: Callable[[Floats, slice], T]) -> list[T]:
        return self._source.products(self._rows, self._moments, R, collect)


class Decoded(Dense):
    """Centred float64 values with none missing, few enough to be one block."""

    def take(self, columns: Selector) -> "Decoded":
        return Decoded(
            self.array[:, columns] if isinstance(columns, slice) else self.array.take(columns, axis=1)
        )

    def blocks(self) -> list[slice]:
        return [slice(0, self.shape[1])]

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self.array[rows].copy()
