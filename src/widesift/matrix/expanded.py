"""CSR or CSC that is full enough to be read in place as dense blocks.

A *line* is a row of CSR or a column of CSC. One bit for each cell says whether it is stored, so counting bits
finds any cell's value without a search, in either direction.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widesift._runtime.bitsets import WORD, count_bits
from widesift._runtime.compiling import kernel
from widesift._runtime.simd import prefetch
from widesift._runtime.threads import parallel_map, shares
from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Moments, Selector, T, spans
from widesift.matrix.decoding import read_only
from widesift.matrix.dense import WIDEST_BAND, copy_by_columns
from widesift.matrix.logged import log_values
from widesift.matrix.rows import Rows
from widesift.matrix.sparse import Sparse
from widesift.matrix.sparse_rows import is_canonical

# Below this density, a transposed copy and its logarithms take under 0.6 times the bytes of a float64 X.
LEAST_DENSITY = 0.24
# For fewer stored values, neither the memory nor the time is worth compiling for.
FEWEST_VALUES = 1 << 19
# Up to this density the solver is quicker on sparse columns.
SPARSE_SOLVER = 0.4
# So many values of a line are fetched, so many lines before they are read.
FETCHED, AHEAD = 512, 4


def is_full(X: Any) -> bool:
    """Whether a sparse matrix can be `Expanded`, and a copy of it would be large."""
    return (
        X.format in ("csr", "csc")
        and X.nnz >= max(FEWEST_VALUES, LEAST_DENSITY * X.shape[0] * X.shape[1])
        and all(array.dtype.isnative for array in (X.data, X.indices, X.indptr))
        and np.can_cast(X.dtype, np.float64)
        and is_canonical(X if X.format == "csr" else X.T)
    )


def from_sparse(X: Any) -> Matrix:
    """The storage that suits a SciPy sparse matrix."""
    if not is_full(X):
        return Sparse.from_scipy(X)
    fits = X.format == "csc" and X.dtype in (np.float32, np.float64) and X.indices.dtype == np.int32
    if fits and X.data.flags.carray and X.indices.flags.carray and X.data.all():
        return FullColumns(X.data, X.indices, X.indptr.astype(np.int64), X.shape[0])
    return Expanded.of(X)


class FullColumns(Sparse):
    """Sparse columns that are read in place, and are too full for a copy of their logarithms."""

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        return Expanded.of(self.to_scipy()).logged(factors, which)


@dataclass(frozen=True, eq=False)
class Expanded(Matrix):
    """`X[rows][:, columns]`, perhaps `logged`.

    For each line and word of cells, `words` has the bits of the stored ones and the place of the first.
    """

    X: Any
    words: Array
    rows: Index
    columns: Index
    log: tuple[Floats, Mask] | None = None

    @classmethod
    def of(cls, X: Any) -> "Expanded":
        n_lines, length = X.shape if X.format == "csr" else X.shape[::-1]
        words = np.zeros((n_lines, -(-length // WORD), 2), np.uint64)
        indices, starts = read_only(X.indices), X.indptr.astype(np.int64)
        parallel_map(lambda span: _mark(indices, starts[span.start :], words[span]), shares(n_lines, X.nnz))
        return cls(X, words, np.arange(X.shape[0]), np.arange(X.shape[1]))

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", (len(self.rows), len(self.columns)))

    def take(self, columns: Selector) -> "Expanded":
        log = self.log and (self.log[0], self.log[1][columns])
        return replace(self, columns=self.columns[columns], log=log)

    def take_rows(self, rows: Index) -> "Expanded":
        return replace(self, rows=self.rows[rows], log=self.log and (self.log[0][rows], self.log[1]))

    def logged(self, factors: Floats, which: Mask) -> Matrix:
        return replace(self, log=(factors, which))

    def values(self, rows: Selector = ALL) -> Array:
        down, across = np.ascontiguousarray(self.rows[rows]), np.ascontiguousarray(self.columns)
        lines, cells = (down, across) if self.X.format == "csr" else (across, down)
        out = np.empty((len(lines), len(cells)), self.X.dtype)
        if out.size:
            _expand(read_only(self.X.data), self.words, lines, cells, out)
        out = out if self.X.format == "csr" else out.T
        return out if self.log is None else log_values(out, self.log[0][rows, None], self.log[1])

    def products(
        self, rows: Rows, moments: Moments, R: Floats, collect: Callable[[Floats, slice], T]
    ) -> list[T]:
        if self.X.format == "csc":
            return super().products(rows, moments, R, collect)

        def visit(span: slice) -> T:
            block, own = self.take(span), moments.take(span)
            out = np.zeros((len(R), block.shape[1]))
            for some in block._row_blocks(rows, 1):
                part = rows.part(some)
                out += R[:, some] @ (block.values(part) if own.plain.all() else block.centred(part, own.mean))
            return collect(out, span)

        return self._pass(visit, spans(self.shape[1], WIDEST_BAND))

    def first_infinity(self) -> tuple[int, int] | None:
        data = self.X.data
        if self.shape == self.X.shape and np.isfinite([np.fmin.reduce(data), np.fmax.reduce(data)]).all():
            return None
        return super().first_infinity()

    def compacted(self, room: int) -> Matrix:
        raw = replace(self, log=None)
        counts = np.concatenate(raw.scan(lambda block, _: np.count_nonzero(block.values(), axis=0)))
        starts = np.append(0, counts.cumsum())
        dtype = np.result_type(self.values(slice(0)), np.float32)
        if starts[-1] > min(SPARSE_SOLVER * self.stored, room / (dtype.itemsize + 4)):
            return copy_by_columns(self, room)
        copy = Sparse(np.empty(starts[-1], dtype), np.empty(starts[-1], np.int32), starts, self.shape[0])

        def fill(block: Matrix, span: slice) -> None:
            part = copy.take(span)  # a view
            _compress(block.values(), *part.arrays)
            if self.log:
                part.data[:] = part.log_data(self.log[0], self.log[1][span])

        raw.scan(fill)
        return copy


@kernel
def _mark(indices: Index, starts: Index, words: Array) -> None:
    for line in range(len(words)):
        own, place = words[line], starts[line]
        for cell in indices[place : starts[line + 1]]:
            own[np.uint64(cell) // np.uint64(WORD), 0] |= np.uint64(1) << np.uint64(cell) % np.uint64(WORD)
        for w in range(len(own)):
            own[w, 1] = place
            place += count_bits((own[w, 0],))


@kernel
def _expand(data: Array, words: Array, lines: Index, cells: Index, out: Array) -> None:
    first, last, one = cells[0] // WORD, cells[-1] // WORD, np.uint64(1)
    for a in range(len(lines)):
        # Short runs far apart defeat the processor's own guesses.
        prefetch((words, 2 * (lines[min(a + 2 * AHEAD, len(lines) - 1)] * words.shape[1] + first)))
        coming = words[lines[min(a + AHEAD, len(lines) - 1)]]
        start, stop = np.int64(coming[first, 1]), np.int64(coming[last, 1]) + WORD
        for place in range(start, min(stop, start + FETCHED, start + 4 * len(cells)), 8):
            prefetch((data, place))
        own, target = words[lines[a]], out[a]
        for b in range(len(cells)):
            w, bit = np.uint64(cells[b]) // np.uint64(WORD), np.uint64(cells[b]) % np.uint64(WORD)
            bits = own[w, 0]
            stored = bits >> bit & one
            value = data[(own[w, 1] + np.uint64(count_bits((bits & (one << bit) - one,)))) * stored]
            target[b] = value if stored else 0


@kernel
def _compress(block: Array, data: Floats, rows: Index, starts: Index) -> None:
    for j in range(block.shape[1]):
        end = starts[j]
        for i in range(len(block)):
            if block[i, j] != 0:
                data[end], rows[end] = block[i, j], i
                end += 1
