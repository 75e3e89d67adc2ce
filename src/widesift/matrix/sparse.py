"""Compressed sparse columns. Every operation touches only the stored values."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np
from scipy import sparse

from widesift._runtime.threads import parallel_map, parallel_stream
from widesift._types import Array, Floats, Index, Mask
from widesift.matrix import sparse_kernels as kernels
from widesift.matrix.base import ALL, DECODED_CELLS, Matrix, Moments, Selector
from widesift.matrix.logged import log_values
from widesift.matrix.rows import Rows
from widesift.screening.cut_rule import refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Summarise
from widesift.screening.kernels.sparse import (
    filled_tables,
    general_tables,
    histogram_tables,
    merged,
    thin_tables,
)

# A block holds about this many stored values, and at most this many columns.
BLOCK_VALUES, BLOCK_COLUMNS = 1 << 18, 2048

# Above this density, dense matrix products give a Gram matrix faster.
DENSE_GRAM = 0.15
# A column of this many stored values is long.
LONG_COLUMN = 1_000
# For fewer stored values than this, a quicker way is not worth compiling.
MANY_VALUES = 1 << 16
# The same for the dense columns' way of counting, which saves more.
ENOUGH_TO_FILL = 1 << 14


class SparseStorage(Matrix):
    """Column j is `data[firsts[j]:lasts[j]]`. `starts` adds up their lengths, and `take` gives a `Sparse`."""

    is_sparse = True
    data: Floats
    indices: Index
    starts: Index
    firsts: Index
    lasts: Index

    @abstractmethod
    def take(self, columns: Selector) -> "Sparse": ...

    @property
    def stored(self) -> int:
        return int(self.starts[-1])

    def blocks(self, values: int = BLOCK_VALUES) -> list[slice]:
        if self.stored < values and self.shape[1] <= BLOCK_COLUMNS:
            return [slice(0, self.shape[1])]
        burden = self.starts // values + np.arange(len(self.starts)) // BLOCK_COLUMNS
        edges = [0, *(np.diff(burden[:-1]).nonzero()[0] + 1).tolist(), self.shape[1]]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], Any]
    ) -> list[Any]:
        spread = np.zeros((self.shape[0], len(R)))  # rows of weight zero add nothing
        spread[rows.selector] = R.T

        def visit(span: slice) -> Any:
            out, own = self.transposed_times(spread, span), moments.take(span)
            odd = (~own.plain | np.isnan(out[:, 0])).nonzero()[0]
            if len(odd):
                columns, _ = self.take(span.start + odd).shifted(
                    rows, own.mean[odd], np.ones(len(odd)), np.ones(len(rows))
                )
                out[odd] = columns.transposed_times(R.T)
            return collect(out.T, span)

        return self._pass(visit, self.blocks())

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        def product(span: slice) -> Floats:
            own, factors = mean[span], np.ascontiguousarray(B[span])
            columns, offset = self.take(span).shifted(rows, own, np.ones(len(own)), np.ones(len(rows)))
            out = np.tile(-offset @ factors, (len(rows), 1))
            kernels.add_product(*columns.arrays, factors, out)
            return out

        # Each block has a result of its own, which must be small beside its values.
        blocks = self.blocks(max(BLOCK_VALUES, 2 * self.shape[0] * (4 + B.shape[1])))
        return reduce(iadd, parallel_stream(product, blocks, 2))

    def transposed_times(self, R: Floats, span: slice = ALL) -> Floats:
        """X[:, span]ᵀR."""
        firsts, lasts = self.firsts[span], self.lasts[span]
        out = np.zeros((len(firsts), R.shape[1]), R.dtype)
        kernels.add_transposed_product(self.data, self.indices, firsts, lasts, np.ascontiguousarray(R), out)
        return out


class Sparse(SparseStorage):
    """Column j has `data[starts[j]:starts[j + 1]]` at the rows `indices[...]`, which strictly ascend."""

    def __init__(self, data: Floats, indices: Index, starts: Index, n_rows: int) -> None:
        self.data, self.indices, self.starts = data, indices, starts
        self.firsts, self.lasts, self.shape = starts[:-1], starts[1:], (n_rows, len(starts) - 1)

    @classmethod
    def from_scipy(cls, X: Any) -> "Sparse":
        """Columns that are already in this form are used in place."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        # A new object shares the arrays, but not what SciPy remembers of them.
        columns = sparse.csc_array(X) if X.format == "csc" else None
        if columns is None or not (columns.has_canonical_format and columns.data.all()):
            # Duplicate entries are summed, which could overflow a narrow integer. Transposing CSR sums
            # none, and is quicker before the values are widened.
            columns = sparse.csc_array(X if X.format == "csr" else X.astype(dtype, copy=True))
            columns.data = columns.data.astype(dtype, copy=False)
            columns.sum_duplicates()
            columns.eliminate_zeros()
        data, indices = (
            np.require(columns.data, dtype, ("C", "W")),
            np.require(columns.indices, np.int32, ("C", "W")),
        )
        return cls(data[: columns.nnz], indices[: columns.nnz], columns.indptr.astype(np.int64), X.shape[0])

    @classmethod
    def join(cls, grid: Sequence[Sequence["Sparse"]]) -> "Sparse":
        """The block matrix of a grid."""
        counts = [np.concatenate([np.diff(part.starts) for part in row]) for row in grid]
        starts = np.concatenate([[0], np.sum(counts, axis=0).cumsum()])
        dtype = np.result_type(*{part.data.dtype for row in grid for part in row})
        data, indices, ends, top = (
            np.empty(starts[-1], dtype),
            np.empty(starts[-1], np.int32),
            starts[:-1].copy(),
            0,
        )
        for row in grid:
            left = 0
            for part in row:
                kernels.append_columns(*part.arrays, top, data, indices, ends[left:])
                left += part.shape[1]
            top += row[0].shape[0]
        return cls(data, indices, starts, top)

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        data = np.empty(self.stored)

        def fill(span: slice) -> None:
            values = self.take(span).log_data(factors, which[span])
            data[self.starts[span.start] : self.starts[span.stop]] = values

        parallel_map(fill, self.blocks())
        return Sparse(data, self.indices, self.starts, self.shape[0])

    def log_data(self, factors: Floats, which: Mask) -> Floats:
        """The stored values of `logged`."""
        cells = which[:1] if which.all() else np.repeat(which, np.diff(self.starts))
        return log_values(self.data, factors.take(self.indices), cells)

    def to_scipy(self) -> Any:
        # With wide `starts`, SciPy would make a wide copy of the rows too.
        starts = self.starts.astype(np.int32) if self.stored < 1 << 31 else self.starts
        return sparse.csc_array((self.data, self.indices, starts), shape=self.shape)

    def take(self, columns: Selector) -> "Sparse":
        if isinstance(columns, slice):
            start, stop, _ = columns.indices(self.shape[1])
            starts = self.starts[start : stop + 1]
            cells = slice(starts[0], starts[-1])
            return Sparse(self.data[cells], self.indices[cells], starts - starts[0], self.shape[0])
        starts = np.zeros(len(columns) + 1, dtype=np.int64)
        np.cumsum(self.starts[columns + 1] - self.starts[columns], out=starts[1:])
        taken = Sparse(
            np.empty(starts[-1], self.data.dtype), np.empty(starts[-1], np.int32), starts, self.shape[0]
        )
        kernels.copy_columns(self.data, self.indices, self.starts[columns], *taken.arrays)
        return taken

    def view(self, columns: Index) -> Matrix:
        from widesift.matrix.sparse_view import SparseView

        return SparseView(self, columns)

    def take_rows(self, rows: Index) -> "Sparse":
        if self.stored < MANY_VALUES or (np.diff(rows, prepend=-1) <= 0).any():
            return Sparse.from_scipy(self.to_scipy()[rows])
        data, indices = np.empty(self.stored, self.data.dtype), np.empty(self.stored, np.int32)
        starts = np.zeros(len(self.starts), np.int64)
        kernels.copy_rows(*self.arrays, self._positions(rows), data, indices, starts)
        # Views would keep the full-sized arrays alive.
        return Sparse(data[: starts[-1]].copy(), indices[: starts[-1]].copy(), starts, len(rows))

    def _positions(self, rows: Index) -> Index:
        """Each row's place among `rows`, or -1."""
        position = np.full(self.shape[0], -1, dtype=np.int32)
        position[rows] = np.arange(len(rows))
        return position

    @property
    def arrays(self) -> tuple[Floats, Index, Index]:
        return self.data, self.indices, self.starts

    def values(self, rows: Selector = ALL) -> Array:
        columns = self.to_scipy()
        return np.asarray((columns if rows is ALL else columns[rows]).toarray())

    def first_infinity(self) -> tuple[int, int] | None:
        cells = np.isinf(self.data).nonzero()[0]
        if len(cells) == 0:
            return None
        cell = cells[self.indices[cells].argmin()]
        return int(self.indices[cell]), int(self.starts.searchsorted(cell, side="right") - 1)

    def shifted(self, rows: Rows, mean: Floats, gain: Floats, factors: Floats) -> tuple["Sparse", Floats]:
        """S and `offset` such that factors[:, None] * (X[rows] - mean) * gain = S - outer(factors, offset).

        Missing values go to the mean. Only a column with no zeros can have a mean that dwarfs its spread,
        and such a column is centred in S, where it loses no digits.
        """
        position = self._positions(rows.index)
        data, indices = np.empty(self.stored), np.empty(self.stored, np.int32)
        starts, offset = np.zeros_like(self.starts), np.empty(self.shape[1])
        kernels.shift(*self.arrays, position, factors, mean, gain, data, indices, starts, offset)
        return Sparse(data[: starts[-1]], indices[: starts[-1]], starts, len(rows)), offset

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        p = self.shape[1]
        if self.stored > DENSE_GRAM * self.shape[0] * p:
            from widesift.matrix.expanded import FEWEST_VALUES, Expanded

            # SciPy would pass over all the values for each block of rows.
            blocks = Expanded.of(self.to_scipy()) if self.stored >= FEWEST_VALUES else self
            return Matrix.gram(blocks, rows, mean, count, R)
        columns, offset = self.shifted(rows, mean, np.ones(p), rows.root)
        cross = columns.transposed_times(np.vstack([R, rows.root]).T)
        totals = cross[:, -1]
        left, right = (
            np.column_stack([offset, totals]),
            np.column_stack([totals - rows.total * offset, offset]),
        )
        return columns.gram_less(count, left, right), (cross[:, :-1] - np.outer(offset, R @ rows.root))[
            p - count :
        ]

    def gram_less(self, count: int, left: Floats, right: Floats) -> Floats:
        """The last `count` rows of XᵀX - left @ right.T, which must be symmetric."""
        rows, out = self.to_scipy().tocsr(), np.zeros((count, self.shape[1]))
        columns, starts = rows.indices.astype(np.int32, copy=False), rows.indptr.astype(np.int64)
        kernels.add_lower_gram(self.data, self.indices, self.starts, rows.data, columns, starts, out)
        kernels.finish_gram(out, left, right)
        return out

    def block_moments(self, rows: Rows) -> Floats:
        out = np.empty((3, self.shape[1]))
        kernels.moments(*self.arrays, rows.weights, rows.total, len(rows), out)
        return out

    def block_extremes(self, rows: Rows) -> Floats:
        values = np.append(np.where(rows.weights[self.indices] > 0, self.data, 0), 0)
        reductions = (np.fmin, values), (np.fmax, values), (np.maximum, values > np.floor(values))
        out = np.array([how.reduceat(cells, self.starts)[:-1] for how, cells in reductions], float)
        return np.array([np.fmin(out[0], 0), np.fmax(out[1], 0), out[2]]) * (np.diff(self.starts) > 0)  # type: ignore[no-any-return]

    def table_blocks(self, strata: FoldClasses, cells: int = DECODED_CELLS) -> list[slice]:
        return self.blocks()

    def block_tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        refuse_infinity(self.data)
        # A shortcut pays when several folds, or long columns, share the saving.
        shortcuts = [histogram_tables] * (self.stored >= MANY_VALUES)
        shortcuts += [thin_tables] * (len(strata.folds) > 1 or self.stored > LONG_COLUMN * self.shape[1])
        shortcuts += [filled_tables] * (self.stored >= ENOUGH_TO_FILL)
        rest, left, found = self, np.arange(self.shape[1]), []
        for shortcut in shortcuts:
            if len(left) and (done := shortcut(rest, strata, n_slices[left], summarise)):
                others = (~done[0]).nonzero()[0]
                found.append((left[done[0]], done[1]))
                rest, left = rest.take(others), left[others]
        if len(left) or not found:
            found.append((left, general_tables(rest, strata, n_slices[left], summarise)))
        return merged(found, self.shape[1])
