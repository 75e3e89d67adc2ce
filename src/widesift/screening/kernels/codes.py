"""Tables of dense columns that hold a few small codes, such as genotypes. They need no sorting."""

from typing import Any

import numpy as np

from widesift._runtime.compiling import kernel, subroutine
from widesift._types import ALL, Array, Floats, Index
from widesift.screening.fold_classes import FoldClasses, Tables
from widesift.screening.kernels.strips import row_strips

# A count is a byte, so it can take this many rows, a multiple of four.
BATCH = 252
# This many cells of a block tell whether it is worth trying.
PROBE = 256


@subroutine
def _matches(r: Any, s: Any, t: Any, u: Any, code: Any) -> Any:
    return np.uint8(r == code) + np.uint8(s == code) + np.uint8(t == code) + np.uint8(u == code)


@kernel
def _count_rows(
    source: Array, offsets: Index, starts: Index, codes: Array, tallies: Array, counts: Floats, column: int
) -> bool:
    """Add each pattern's codes to `counts[:, :, column:]`. NaN is the last. False if any value is none."""
    a, b, c, d = codes[0], codes[1], codes[2], codes[3]
    width, first = np.uint64(tallies.shape[1]), np.uint64(column)
    for pattern in range(len(starts) - 1):
        for start in range(starts[pattern], starts[pattern + 1], BATCH):
            stop = min(start + BATCH, starts[pattern + 1])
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
                    counts[pattern, code, first + j] += count
                    found += int(count)
            if found != (stop - start) * tallies.shape[1]:
                return False
    return True


def count_codes(values: Array, folds: FoldClasses, n_slices: Index) -> Tables:
    """Serves a block that holds only 0, 1, 2 and NaN, or for integers only the four from 0 or from -1."""
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
    if not values.dtype.isnative or values.dtype.char in "eg":  # numba has no such types
        return
    probe, is_float = values[: -(-PROBE // values.shape[1]), :PROBE], values.dtype.kind == "f"
    codes = np.array([0, 1, 2, np.nan] if is_float else np.arange(4) - (probe.min() < 0), values.dtype)
    n_levels = 3 if is_float else 4
    if n_slices.min() < n_levels or not ((probe[..., None] == codes).any(axis=-1) | (probe != probe)).all():
        return
    if (patterns := folds.patterns) is None:
        return
    counts = np.zeros((len(patterns.starts) - 1, 4, values.shape[1]))
    for span, source, step in row_strips(values, values.dtype):
        tallies = np.empty((4, span.stop - span.start), np.uint8)
        if not _count_rows(
            source, patterns.order * step, patterns.starts, codes, tallies, counts, span.start
        ):
            return
    yield ALL, patterns.tables(counts)[:, :, :n_levels]
