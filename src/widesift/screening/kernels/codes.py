"""Tables of dense columns that hold a few small codes, such as genotypes. They need no sorting."""

from typing import Any

import numpy as np

from widesift._runtime.bitsets import WORD, equal, missing, shared_bits
from widesift._runtime.compiling import kernel, subroutine
from widesift._runtime.simd import first_cell, prefetch, row_strips
from widesift._runtime.vectors import aligned
from widesift._types import Array, Floats, Index
from widesift.screening.fold_classes import FoldClasses, RowPatterns

# A count is a byte, so it can take this many rows, a multiple of four.
BATCH = 252
# This many cells of a block tell whether it is worth trying.
PROBE = 256
# Counting bits takes a pass for each group. With more groups, or fewer rows for each, transposing is quicker.
MOST_GROUPS, ROWS_PER_GROUP = 12, 160


@subroutine
def _matches(r: Any, s: Any, t: Any, u: Any, code: Any) -> Any:
    return np.uint8(r == code) + np.uint8(s == code) + np.uint8(t == code) + np.uint8(u == code)


@kernel
def _count_rows(
    source: Array, offsets: Index, starts: Index, codes: Array, tallies: Array, counts: Floats, column: int
) -> bool:
    """Add each group's codes to `counts[:, :, column:]`. NaN is the last. False if any value is none."""
    a, b, c, d = codes[0], codes[1], codes[2], codes[3]
    width, first = np.uint64(tallies.shape[1]), np.uint64(column)
    for group in range(len(starts) - 1):
        for start in range(starts[group], starts[group + 1], BATCH):
            stop = min(start + BATCH, starts[group + 1])
            for code in range(4):
                for j in range(width):
                    tallies[code, j] = 0
            whole = stop - (stop - start) % 4
            for i in range(start, whole, 4):  # four rows at once keep more reads in flight
                rows = (
                    np.uint64(offsets[i]),
                    np.uint64(offsets[i + 1]),
                    np.uint64(offsets[i + 2]),
                    np.uint64(offsets[i + 3]),
                )
                for j in range(width):
                    r, s, t, u = (
                        source[rows[0] + j],
                        source[rows[1] + j],
                        source[rows[2] + j],
                        source[rows[3] + j],
                    )
                    tallies[0, j] += _matches(r, s, t, u, a)
                    tallies[1, j] += _matches(r, s, t, u, b)
                    tallies[2, j] += _matches(r, s, t, u, c)
                    tallies[3, j] += _matches(r, s, t, u, d) + _matches(r == r, s == s, t == t, u == u, False)
            for i in range(whole, stop):
                row = np.uint64(offsets[i])
                for code in range(4):
                    wanted = codes[code]
                    for j in range(width):
                        r = source[row + j]
                        tallies[code, j] += np.uint8((r == wanted) | ((r != r) & (code == 3)))
            found = 0
            for code in range(4):
                for j in range(width):
                    count = np.int32(tallies[code, j])
                    counts[group, code, first + j] += count
                    found += int(count)
            if found != (stop - start) * tallies.shape[1]:
                return False
    return True


@kernel
def _count_columns(
    source: Array,
    step: int,
    n: int,
    groups: Array,
    starts: Index,
    codes: Array,
    planes: Array,
    counts: Floats,
) -> bool:
    """Fill `counts` from the first n values of contiguous columns. False if any value is no code."""
    n_words, ahead = planes.shape[1], step * (1 + 2048 // (n * source.itemsize))
    for j in range(counts.shape[2]):
        for w in range(-(-n // WORD)):
            start = min(w * WORD, n - WORD)  # the last word overlaps the one before
            at, overlap = j * step + start, np.uint64(w * WORD - start)
            for line in range(source.itemsize):
                prefetch((source, at + ahead + line * (WORD // source.itemsize)))
            a, b, c = (
                equal((source, at, codes, 0)),
                equal((source, at, codes, 1)),
                equal((source, at, codes, 2)),
            )
            d = missing((source, at, codes, 3))
            planes[0, w], planes[1, w] = np.uint64(a) >> overlap, np.uint64(b) >> overlap
            planes[2, w], planes[3, w] = np.uint64(c) >> overlap, np.uint64(d) >> overlap
        found = 0
        for group in range(len(groups)):
            for code in range(4):
                counts[group, code, j] = count = shared_bits((planes, code, groups, group, n_words))
                found += count
        if found != starts[-1]:
            return False
    return True


def _count(values: Array, groups: RowPatterns, codes: Array, counts: Floats) -> bool:
    size, n = values.itemsize, groups.order.max() + 1
    by_columns = values.strides[0] == size and values.flags.aligned
    if by_columns and max(len(counts), 4) <= min(MOST_GROUPS, n // ROWS_PER_GROUP):
        planes = aligned((4, groups.planes.shape[1]), np.uint64)
        plan = values.strides[1] // size, n, groups.planes, groups.starts
        return _count_columns(first_cell(values), *plan, codes, planes, counts)
    for span, source, step in row_strips(values, values.dtype):
        tallies = np.empty((4, span.stop - span.start), np.uint8)
        if not _count_rows(source, groups.order * step, groups.starts, codes, tallies, counts, span.start):
            return False
    return True


def code_tables(values: Array, strata: FoldClasses, n_slices: Index) -> Floats | None:
    """Counts (folds, classes, levels, columns), or None if the values are not all codes.

    The codes are 0, 1, 2 and NaN, or for integers the four from 0 or from -1.
    """
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
    if not values.dtype.isnative or values.dtype.char in "eg":  # numba has no such types
        return None
    probe, is_float = values[: -(-PROBE // values.shape[1]), :PROBE], values.dtype.kind == "f"
    codes = np.array([0, 1, 2, np.nan] if is_float else np.arange(4) - (probe.min() < 0), values.dtype)
    n_levels = 3 if is_float else 4
    if n_slices.min() < n_levels or not ((probe[..., None] == codes).any(axis=-1) | (probe != probe)).all():
        return None
    if (groups := strata.groups) is None:
        return None
    counts = np.zeros((len(groups.starts) - 1, 4, values.shape[1]))
    return groups.tables(counts)[:, :, :n_levels] if _count(values, groups, codes, counts) else None
