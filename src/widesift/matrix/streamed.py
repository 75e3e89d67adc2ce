"""A matrix that is screened as it is read, without a copy of all of it in column order."""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from widesift._progress import report
from widesift._threads import parallel_stream
from widesift._types import Array, Floats, Index, Mask
from widesift.matrix.base import ALL, Matrix, Selector, T
from widesift.matrix.expanded import is_full
from widesift.matrix.pieces import Layout, as_piece, band_edges, hold
from widesift.matrix.sparse import Sparse
from widesift.matrix.sparse_rows import is_canonical, tally
from widesift.matrix.sparse_tables import count_varied, is_thin, merged, two_level_tables
from widesift.matrix.strata import Strata, Summarise
from widesift.matrix.table import Table

# `tally` of some ascending rows.
Reader: TypeAlias = Callable[[Index], tuple[Array, Mask, Sparse]]

# CSR in memory is read in bands of this many values, if it has more than one. Each band has work for
# every column, which pays only if the columns have this many of its values on average.
BAND_VALUES, SHORTEST_COLUMN = 1 << 22, 64
# Past this many counts of a group in a column, counting a band costs more than transposing it.
MOST_COUNTS = 1 << 22
# The sample is this many runs of rows, spread evenly since rows are often in order of class or batch. Each
# is this share of the rows, but at least this long while the sample is within the greater share.
RUNS, RUN_SHARE, SHORTEST_RUN, SAMPLE_SHARE = 16, 1 / 1024, 128, 1 / 16
# A column is expected to be thin if in the sample it fills at most this much of one slice.
SAMPLE_FILL = 0.7


def for_one_screen(X: Any) -> Any:
    """Large CSR as a table that a screen need not transpose. Anything else comes back as it is."""
    large = sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.nnz > BAND_VALUES
    large = large and X.shape[1] * SHORTEST_COLUMN <= BAND_VALUES
    if not (large and not is_full(X) and np.can_cast(X.dtype, np.float64) and is_canonical(X)):
        return X

    def load(rows: slice, _: slice) -> Any:
        starts = X.indptr[rows.start : rows.stop + 1]
        cells, band = slice(starts[0], starts[-1]), sparse.csr_array((len(starts) - 1, X.shape[1]))
        # The constructor would copy views of larger arrays.
        band.data, band.indices, band.indptr = X.data[cells], X.indices[cells], starts - starts[0]
        return band

    def runs(rows: Index) -> list[Any]:
        parts = np.split(rows, (np.diff(rows) > 1).nonzero()[0] + 1)
        return [load(slice(part[0], part[-1] + 1), ALL) for part in parts]

    edges = band_edges(X.indptr, BAND_VALUES), [0, X.shape[1]]
    return Table(Streamed(Layout(*edges, load, runs), hold))


class Streamed(Matrix):
    """A layout whose blocks are whole columns, or whole rows as CSR without duplicates.

    Any work but the screen's is done on a copy, which `store` makes.
    """

    streamed = True

    def __init__(self, layout: Layout, store: Callable[[Layout], Matrix]) -> None:
        self.layout, self.store = layout, store
        self.shape = (layout.row_edges[-1], layout.column_edges[-1])
        self.copy: Matrix | None = None

    def take(self, columns: Selector) -> Matrix:
        return self._copied().take(columns)

    def take_rows(self, rows: Index) -> Matrix:
        return self._copied().take_rows(rows)

    def values(self, rows: Selector = ALL) -> Array:
        return self._copied().values(rows)

    def first_infinity(self) -> tuple[int, int] | None:
        def visit(block: Matrix, rows: slice, columns: slice) -> tuple[int, int] | None:
            cell = block.first_infinity()
            return cell and (rows.start + cell[0], columns.start + cell[1])

        return min(filter(None, self._each(visit)), default=None)

    def tables(self, strata: Strata, n_slices: Index, summarise: Summarise) -> Floats:
        if len(self.layout.row_edges) == 2:
            parts = self._each(lambda block, _, columns: block.tables(strata, n_slices[columns], summarise))
            return np.concatenate(parts, axis=-1)
        groups = strata.groups
        if self.copy is not None or groups is None or len(groups.starts) * self.shape[1] > MOST_COUNTS:
            return self._copied().tables(strata, n_slices, summarise)

        # A thin column needs only its counts. The others are set aside on the way, and any that the sample
        # misjudged take a second pass.
        expected = self._thin_in_sample(strata, n_slices)
        counts, odd, others = self._count(strata, ~expected)
        thin = expected & ~odd & is_thin(groups, counts, np.diff(groups.starts), n_slices)
        found = [(thin, two_level_tables(groups, counts[:, thin], summarise))]
        for columns, known in ((~expected, others), (expected & ~thin, None)):
            if columns.any():
                part = known or self._count(strata, columns)[2]
                found.append((columns, part.tables(strata, n_slices[columns], summarise)))
        return merged(found, self.shape[1])

    def _thin_in_sample(self, strata: Strata, n_slices: Index) -> Mask:
        """The columns that have enough distinct values for certain, and seem to be mostly zero."""
        assert strata.groups is not None
        (n, p), tallest = self.shape, int(np.diff(self.layout.row_edges).max())
        length = max(n * RUN_SHARE, min(SHORTEST_RUN, n * SAMPLE_SHARE / RUNS))
        length = max(1, int(min(length, tallest / RUNS)))
        tops = (2 * np.arange(RUNS) + 1) * (n - length) // (2 * RUNS)
        rows = np.unique(tops[:, None] + np.arange(length))
        group_of, sample = strata.group_of[rows], self._call(self._reader(strata, np.ones(p, bool)), rows)[2]
        varied, counts = count_varied(*sample.arrays, group_of, strata.groups, n_slices)
        sizes = np.bincount(group_of, minlength=len(counts))[: len(counts)]
        return varied & is_thin(strata.groups, counts, sizes, n_slices, SAMPLE_FILL)

    def _count(self, strata: Strata, keep: Mask) -> tuple[Index, Mask, Matrix]:
        """`tally` of all the bands."""
        assert strata.groups is not None
        counts, odd = np.zeros((len(strata.groups.starts), len(keep)), np.int32), np.zeros(len(keep), bool)

        def add(own: Array, own_odd: Mask) -> None:
            counts[:] += own
            odd[:] |= own_odd

        kept = self._bands(self._reader(strata, keep), add, int(keep.sum()))
        return counts[:-1], odd, kept  # the last group is of the rows that no fold has

    def _reader(self, strata: Strata, keep: Mask) -> Reader:
        assert strata.groups is not None and self.layout.runs is not None
        runs, group_of, n_groups = self.layout.runs, strata.group_of, len(strata.groups.starts)
        return lambda rows: tally(runs(rows), group_of[rows], n_groups, keep)

    def _call(self, read: Reader, rows: Index) -> tuple[Array, Mask, Sparse]:
        return read(rows)

    def _bands(self, read: Reader, add: Callable[[Array, Mask], None], width: int) -> Matrix:
        """Read each band, `add` its counts, and return the `width` columns that were kept."""
        lock = threading.Lock()

        def load(rows: slice, _: slice) -> Matrix:
            counts, odd, kept = read(np.arange(rows.start, rows.stop))
            with lock:
                add(counts, odd)
            return kept

        return self.store(Layout(self.layout.row_edges, [0, width], load))

    def _each(self, visit: Callable[[Matrix, slice, slice], T]) -> list[T]:
        places, results = [place for row in self.layout.grid() for place in row], []
        report(0, len(places))
        for result in parallel_stream(lambda at: visit(as_piece(self.layout.load(*at)), *at), places):
            results.append(result)
            report(len(results), len(places))
        return results

    def _copied(self) -> Matrix:
        if self.copy is None:
            self.copy = self.store(self.layout)
        return self.copy
