"""A sparse matrix, held by columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from widesift._runtime.threads import parallel_map, parallel_stream
from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix.base import Matrix, Reduce, centre, gram_by_rows
from widesift.matrix.forms import sparse_kernels
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.moments import Moments
from widesift.matrix.rows import Rows
from widesift.matrix.transform import RowTransform

# A block holds about this many stored values, and at most this many columns.
BLOCK_VALUES, BLOCK_COLUMNS = 1 << 18, 2048
# Above this density, dense matrix products give a Gram matrix faster.
DENSE_GRAM = 0.15


class Sparse(Matrix):
    """`whole[:, columns]`. The folds of a fit share one `whole`, which products read in place."""

    is_sparse = True

    def __init__(self, whole: CompressedColumns, columns: Index | None = None) -> None:
        self.whole, self.columns, self.starts = whole, columns, whole.starts
        if columns is not None:
            self.starts = np.append(0, (whole.starts[columns + 1] - whole.starts[columns]).cumsum())
        self.shape = (whole.n_rows, len(self.starts) - 1)

    @property
    def stored(self) -> int:
        return int(self.starts[-1])

    def take(self, columns: Selector) -> "Sparse":
        if self.columns is not None:
            return Sparse(self.whole, self.columns[columns])
        return Sparse(self.whole.take(columns)) if isinstance(columns, slice) else Sparse(self.whole, columns)

    def take_rows(self, rows: Index) -> "Sparse":
        return Sparse(CompressedColumns.from_scipy(self.form().to_scipy()[rows]))

    def form(self) -> CompressedColumns:
        return self.whole if self.columns is None else self.whole.take(self.columns)

    def compressed(self, rows: Rows) -> CompressedColumns:
        return self.form()

    def values(self, rows: Selector = ALL) -> Array:
        columns = self.form().to_scipy()
        return np.asarray((columns if rows is ALL else columns[rows]).toarray())

    def transformed(self, transform: RowTransform) -> "Sparse":
        own, data = self.form(), np.empty(self.stored)

        def fill(span: slice) -> None:
            block = own.take(span)
            columns = np.repeat(np.arange(span.start, span.stop), np.diff(block.starts))
            data[own.starts[span.start] : own.starts[span.stop]] = transform(
                block.data, block.indices, columns
            )

        parallel_map(fill, self.blocks())
        return Sparse(replace(own, data=data))

    def blocks(self, widest: int | None = None, values: int = BLOCK_VALUES) -> list[slice]:
        if self.stored < values and self.shape[1] <= BLOCK_COLUMNS:
            return [slice(0, self.shape[1])]
        burden = self.starts // values + np.arange(len(self.starts)) // BLOCK_COLUMNS
        edges = [0, *(np.diff(burden[:-1]).nonzero()[0] + 1).tolist(), self.shape[1]]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def block_moments(self, folds: Sequence[Rows]) -> Floats:
        out, arrays = np.empty((len(folds), 3, self.shape[1])), self.form().arrays
        for rows, own in zip(folds, out, strict=True):
            sparse_kernels.moments(*arrays, rows.weights, rows.total, len(rows), own)
        return out

    def block_extremes(self, rows: Rows) -> Floats:
        data, indices, starts = self.form().arrays
        weights = np.append(rows.weights[indices] * (np.abs(data) > 0), 0)
        values = np.where(weights > 0, np.append(data, 0), np.nan)
        reductions = (np.fmin, values), (np.fmax, values), (np.add, weights)
        found = [how.reduceat(cells, starts)[:-1] for how, cells in reductions]
        return np.where(np.diff(starts) > 0, found, [[np.nan], [np.nan], [0.0]])

    def _shifted(self, rows: Rows, mean: Floats, factors: Floats) -> tuple[CompressedColumns, Floats]:
        return self.form().shifted(rows, mean, np.ones(len(mean)), factors)

    def products(self, rows: Rows, moments: Moments, R: Floats, collect: Reduce) -> Array:
        spread = np.zeros((self.shape[0], len(R)))  # rows of weight zero add nothing
        spread[rows.selector] = R.T

        def visit(span: slice) -> Array:
            out = self.whole.transposed_times(spread, span if self.columns is None else self.columns[span])
            odd = span.start + (~moments.plain[span] | np.isnan(out[:, 0])).nonzero()[0]
            if len(odd):
                columns, _ = self.take(odd)._shifted(rows, moments.mean[odd], np.ones(len(rows)))
                out[odd - span.start] = columns.transposed_times(R.T)
            return collect(out.T, span)

        return self._pass(visit, self.blocks())

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        def product(span: slice) -> Floats:
            columns, offset = self.take(span)._shifted(rows, mean[span], np.ones(len(rows)))
            out = np.tile(-offset @ np.ascontiguousarray(B[span]), (len(rows), 1))
            columns.add_times(B[span], out)
            return out

        # Each block has a result of its own, which must be small beside its values.
        blocks = self.blocks(values=max(BLOCK_VALUES, 2 * self.shape[0] * (4 + B.shape[1])))
        return reduce(iadd, parallel_stream(product, blocks, 2))

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        n, p = self.shape
        if self.stored > DENSE_GRAM * n * p:
            by_rows = self.form().to_scipy().tocsr()
            return gram_by_rows(lambda some, at: centre(by_rows[some].toarray(), at), rows, mean, count, R)
        columns, offset = self._shifted(rows, mean, rows.root)
        products = columns.transposed_times(np.vstack([R, rows.root]).T)
        cross, totals = products[:, :-1] - np.outer(offset, R @ rows.root), products[:, -1]
        left = np.column_stack([offset, totals])
        right = np.column_stack([totals - rows.total * offset, offset])
        return columns.gram_less(count, left, right), cross[p - count :]

    def first_infinity(self) -> tuple[int, int] | None:
        data, indices, starts = self.form().arrays
        cells = np.isinf(data).nonzero()[0]
        if len(cells) == 0:
            return None
        cell = cells[indices[cells].argmin()]
        return int(indices[cell]), int(starts.searchsorted(cell, side="right") - 1)
