"""Compressed sparse columns. Every operation touches only the stored values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widesift._types import ALL, Floats, Index, Selector
from widesift.matrix.forms import sparse_kernels as kernels
from widesift.matrix.rows import Rows


@dataclass(frozen=True, eq=False)
class CompressedColumns:
    """Column j has `data[starts[j]:starts[j + 1]]` at the rows `indices[...]`, which strictly ascend."""

    data: Floats
    indices: Index
    starts: Index
    n_rows: int

    @classmethod
    def from_scipy(cls, X: Any) -> "CompressedColumns":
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
        data = np.require(columns.data[: columns.nnz], dtype, ("C", "W"))
        indices = np.require(columns.indices[: columns.nnz], np.int32, ("C", "W"))
        return cls(data, indices, columns.indptr.astype(np.int64), X.shape[0])

    @classmethod
    def empty(cls, lengths: Index, n_rows: int, dtype: Any) -> "CompressedColumns":
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(np.empty(starts[-1], dtype), np.empty(starts[-1], np.int32), starts, n_rows)

    @classmethod
    def join(cls, grid: Sequence[Sequence["CompressedColumns"]]) -> "CompressedColumns":
        """The block matrix of a grid."""
        lengths = np.sum([np.concatenate([np.diff(part.starts) for part in row]) for row in grid], axis=0)
        dtype = np.result_type(*{part.data.dtype for row in grid for part in row})
        whole = cls.empty(lengths, sum(row[0].n_rows for row in grid), dtype)
        ends, top = whole.starts[:-1].copy(), 0
        for row in grid:
            left = 0
            for part in row:
                kernels.append_columns(part.arrays, top, whole.data, whole.indices, ends[left:])
                left += part.shape[1]
            top += row[0].n_rows
        return whole

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Floats, Index, Index]:
        return self.data, self.indices, self.starts

    def to_scipy(self) -> Any:
        # With wide `starts`, SciPy would make a wide copy of the rows too.
        starts = self.starts.astype(np.int32) if len(self.data) < 1 << 31 else self.starts
        return sparse.csc_array((self.data, self.indices, starts), shape=self.shape)

    def take(self, columns: Selector) -> "CompressedColumns":
        """A view of a slice of the columns, or a copy of any others."""
        if isinstance(columns, slice):
            start, stop, _ = columns.indices(self.shape[1])
            starts = self.starts[start : stop + 1]
            cells = slice(starts[0], starts[-1])
            return CompressedColumns(self.data[cells], self.indices[cells], starts - starts[0], self.n_rows)
        firsts = self.starts[columns]
        taken = self.empty(self.starts[columns + 1] - firsts, self.n_rows, self.data.dtype)
        kernels.copy_columns(self.data, self.indices, firsts, taken.arrays)
        return taken

    def shifted(
        self, rows: Rows, mean: Floats, inverse_scale: Floats, factors: Floats
    ) -> tuple["CompressedColumns", Floats]:
        """S and `offset`, where factors[:, None] * (X[rows] - mean) * inverse_scale = S - factors ⊗ offset.

        Missing values go to the mean. Only a column with no zeros can have a mean that dwarfs its spread,
        and such a column is centred in S, where it loses no digits.
        """
        position = np.full(self.n_rows, -1, dtype=np.int32)
        position[rows.index] = np.arange(len(rows))
        data, indices = np.empty(len(self.data)), np.empty(len(self.data), np.int32)
        starts, offset = np.zeros_like(self.starts), np.empty(self.shape[1])
        kernels.shift(self.arrays, position, factors, mean, inverse_scale, (data, indices, starts), offset)
        return CompressedColumns(data[: starts[-1]], indices[: starts[-1]], starts, len(rows)), offset

    def add_times(self, B: Floats, out: Floats) -> None:
        """out += XB."""
        kernels.add_product(*self.arrays, np.ascontiguousarray(B), out)

    def transposed_times(self, R: Floats, columns: Selector = ALL) -> Floats:
        """X[:, columns]ᵀR, with the columns read in place."""
        firsts, lasts = self.starts[:-1][columns], self.starts[1:][columns]
        out = np.zeros((len(firsts), R.shape[1]), R.dtype)
        kernels.add_transposed_product(self.data, self.indices, firsts, lasts, np.ascontiguousarray(R), out)
        return out

    def gram_less(self, count: int, left: Floats, right: Floats) -> Floats:
        """The last `count` rows of XᵀX - left @ right.T, which must be symmetric."""
        rows, out = self.to_scipy().tocsr(), np.zeros((count, self.shape[1]))
        columns, starts = rows.indices.astype(np.int32, copy=False), rows.indptr.astype(np.int64)
        kernels.add_lower_gram(self.arrays, (rows.data, columns, starts), out)
        kernels.finish_gram(out, left, right)
        return out
