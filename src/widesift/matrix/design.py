"""The solver's view of X: one fold's rows, imputed, centred, scaled and weighted."""

import copy
import math

import numpy as np

from widesift._runtime.threads import parallel_map
from widesift._types import Array, Floats, Index, Selector
from widesift.matrix.base import Matrix, Reduce
from widesift.matrix.dense import Dense
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.moments import Moments
from widesift.matrix.rows import Rows

# A design of at most this many cells (8 MB) is decoded once and kept, unless it is very sparse or an array.
# Sparse ones gain so little by it that all the folds share that room.
KEPT_CELLS, KEPT_DENSITY = 1 << 20, 0.1

# A factor of a Gram matrix is cut off at pivots of this size.
COMPRESSION_ROUNDING = 1e-12


class Design:
    """X̃ = √weights[:, None] * (X[rows] - mean) * inverse_scale, which is 1/sd, or 1, and 0 if constant.

    With the root of the weights in the rows, a weighted problem is a plain one. Vectors over the rows,
    such as columns and residuals, are the *rows* of the arrays that go in and out.
    """

    rounding = 0.0  # how far the cosine between two columns may be from that in X

    def __init__(self, matrix: Matrix, rows: Rows, moments: Moments, standardize: bool, n_folds: int) -> None:
        self.matrix, self.rows, self.moments = matrix, rows, moments
        self.n, self.shape = rows.total, (len(rows), matrix.shape[1])
        varies = moments.sd > 0
        self.inverse_scale = (
            varies / np.where(varies, moments.sd, 1.0) if standardize else varies.astype(np.float64)
        )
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
        part.matrix, part.moments = self.matrix.take(columns), self.moments.take(columns)
        part.inverse_scale = self.inverse_scale[columns]
        part._source = part.matrix if self._source is self.matrix else self._source.take(columns)
        part._moments = self._moments.take(columns)
        part.shape = self.shape[0], len(columns)
        return part

    def columns(self, columns: Index) -> Floats:
        """X̃[:, columns].T, dense."""
        matrix, mean = self._source.take(columns).in_memory(), self._moments.mean[columns]
        inverse_scale, out = self.inverse_scale[columns], np.empty((len(columns), self.shape[0]))

        def fill(span: slice) -> None:
            block = matrix.take(span) if span.stop - span.start < len(columns) else matrix
            np.multiply(
                block.centred(self._rows.selector, mean[span]).T, inverse_scale[span, None], out=out[span]
            )

        parallel_map(fill, matrix.blocks())
        if not self._rows.unit:
            out *= self._rows.root
        return out

    def sparse_columns(self, columns: Index) -> CompressedColumns | None:
        """X̃[:, columns] up to a multiple of √weights in each column, if they are sparse."""
        part = self._source.take(columns).in_memory() if self._source.is_sparse else None
        if part is None or not part.is_sparse or part.stored == math.prod(part.shape):
            return None
        mean, inverse_scale = self.moments.mean[columns], self.inverse_scale[columns]
        return part.compressed(self.rows).shifted(self.rows, mean, inverse_scale, self.rows.root)[0]

    def cross(self, R: Floats) -> Floats:
        """R @ X̃."""
        return np.multiply(self._products(R, lambda block, _: block), self.inverse_scale, order="C")

    def gradient_norms(self, R: Floats) -> Floats:
        """‖R[i] @ x̃_j‖ for a stack of residuals (count, q, rows), as (count, p)."""
        count, q, n_rows = R.shape

        def norms(block: Floats, _: Selector) -> Floats:
            stack = block.reshape(count, q, -1)
            return np.asarray(np.abs(block) if q == 1 else np.sqrt(np.einsum("iqj,iqj->ij", stack, stack)))

        return np.multiply(self._products(R.reshape(-1, n_rows), norms), self.inverse_scale, order="C")

    def _products(self, R: Floats, collect: Reduce) -> Array:
        """`collect(R @ X̃[:, at] / inverse_scale[at], at)` for each block of columns."""
        weighted = R * self.rows.root
        weighted -= weighted.sum(axis=1, keepdims=True) / self.n * self.rows.kept
        return self._source.products(self._rows, self._moments, weighted, collect)

    def times(self, columns: Index, B: Floats) -> Floats:
        """(X̃[:, columns] @ B).T."""
        product = self._source.take(columns).times(
            self._rows, self._moments.mean[columns], B * self.inverse_scale[columns, None]
        )
        return np.multiply(product.T, self._rows.root, order="C")

    def gram(self, columns: Index, count: int, R: Floats) -> tuple[Floats, Floats]:
        """The last `count` of these columns times all of them, and times R.T, from one pass over the rows."""
        inverse_scale = self.inverse_scale[columns]
        gram, cross = self._source.take(columns).gram(self._rows, self._moments.mean[columns], count, R)
        gram *= inverse_scale
        gram *= inverse_scale[len(columns) - count :, None]
        return gram, cross * inverse_scale[len(columns) - count :, None]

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

    def _products(self, R: Floats, collect: Reduce) -> Array:
        return self._source.products(self._rows, self._moments, R, collect)


class Decoded(Dense):
    """Centred float64 values with none missing, few enough to be one block."""

    def take(self, columns: Selector) -> "Decoded":
        return Decoded(
            self.array[:, columns] if isinstance(columns, slice) else self.array.take(columns, axis=1)
        )

    def blocks(self, widest: int | None = None) -> list[slice]:
        return [slice(0, self.shape[1])]

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self.array[rows].copy()
