"""Count the columns of compressed sparse rows, and transpose only those that need more than a count."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._runtime.simd import prefetch
from widesift._types import Array, Index, Mask
from widesift.matrix.sparse import Sparse

# How many entries ahead the place of one is asked for.
AHEAD = 24


def is_canonical(X: Any) -> bool:
    """Whether CSR is well formed, and the columns of each row ascend. It is SciPy's checks in one pass."""
    if not (X.indices.dtype.isnative and X.indptr.dtype.isnative):
        return False
    whole = len(X.indptr) == X.shape[0] + 1 and X.indptr[0] == 0
    whole = whole and X.indptr[-1] == len(X.indices) == len(X.data) and (np.diff(X.indptr) >= 0).all()
    return bool(whole and _ascend(X.indices, X.indptr, X.shape[1]))


def tally(runs: Iterable[Any], group_of: Index, n_groups: int, keep: Mask) -> tuple[Array, Mask, Sparse]:
    """Read a matrix X that comes as runs of rows, each CSR without duplicates.

    Returns the counts (groups, columns) of its non-zeros, which columns have one that is not positive and
    finite, and X[:, keep].
    """
    # Narrow counters stay in the cache. Their sign bit marks the columns to keep, which spares a look-up.
    limits = np.iinfo(np.int16 if len(group_of) < 1 << 15 else np.int32)
    counts, odd = np.tile((keep * limits.min).astype(limits.dtype), (n_groups, 1)), np.zeros(len(keep), bool)
    places, top, parts = np.empty(len(keep) + 1, np.uint32), 0, []
    for run in runs:
        dtype = np.float32 if run.dtype == np.float32 else np.float64
        data, indices = np.empty(run.nnz, dtype), np.empty(run.nnz, np.int32)
        starts = np.zeros(run.shape[0] + 1, np.int64)
        _tally(run.data, run.indices, run.indptr, group_of[top:], counts, odd, places, data, indices, starts)
        parts.append((data[: starts[-1]].copy(), indices[: starts[-1]].copy(), starts, top))
        top += run.shape[0]
    counts &= limits.max
    starts, ends = np.append(0, counts[:, keep].sum(axis=0).cumsum()), np.empty(len(keep), np.int64)
    ends[keep] = starts[:-1]
    kept = Sparse(np.empty(starts[-1], dtype), np.empty(starts[-1], np.int32), starts, top)
    for rows in parts:
        _transpose(*rows, kept.data, kept.indices, ends)
    return counts, odd, kept


@kernel
def _ascend(indices: Index, starts: Index, width: int) -> bool:
    for i in range(len(starts) - 1):
        row = indices[starts[i] : starts[i + 1]]
        descents = np.int32(len(row) > 0 and (row[0] < 0 or row[-1] >= width))
        for k in range(len(row) - 1):
            descents |= np.int32(row[k + 1] <= row[k])
        if descents:
            return False
    return True


@kernel
def _tally(
    data: Array,
    indices: Index,
    starts: Index,
    group_of: Index,
    counts: Array,
    odd: Mask,
    places: Index,
    to_data: Array,
    to_indices: Index,
    to_starts: Index,
) -> None:
    for i in range(len(starts) - 1):
        values, columns = data[starts[i] : starts[i + 1]], indices[starts[i] : starts[i + 1]]
        own, plain, found = counts[group_of[i]], True, np.uint64(0)
        for k in range(len(values)):
            plain &= (values[k] > 0) & (values[k] < np.inf)
        for k in range(len(values)):
            j = np.uint32(columns[k])
            if not plain:
                if values[k] == 0:
                    continue
                odd[j] |= not 0 < values[k] < np.inf
            count = own[j]
            own[j], places[found] = count + 1, k
            found += np.uint64(count < 0)
        end = np.uint64(to_starts[i])
        for m in range(found):
            to_data[end + m], to_indices[end + m] = values[places[m]], columns[places[m]]
        to_starts[i + 1] = end + found


@kernel
def _transpose(
    data: Array, indices: Index, starts: Index, top: int, to_data: Array, to_rows: Index, ends: Index
) -> None:
    """Write each entry at its column's place in `ends`, which moves on, with its row `top` further down."""
    ahead, last = np.uint64(AHEAD), np.uint64(len(indices) - 1)
    for i in range(len(starts) - 1):
        for cell in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j, later = np.uint32(indices[cell]), ends[np.uint32(indices[min(cell + ahead, last)])]
            prefetch((to_data, later))
            prefetch((to_rows, later))
            end = np.uint64(ends[j])
            to_data[end], to_rows[end], ends[j] = data[cell], top + i, ends[j] + 1
