"""Tables of dense columns that hold a few small codes, such as genotypes. They need no sorting."""

from typing import Any

import numpy as np

from widesift._compile import inlined, kernel
from widesift._types import Array, Floats, Index
from widesift.matrix.strata import Strata
from widesift.matrix.tiles import row_strips

# Four counts share a 32-bit word, so each can take this many rows, a multiple of four.
BATCH = 252
# This many cells of a block tell whether it is worth trying.
PROBE = 256


@inlined
def _mark(value: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """One in the byte that counts `value`. NaN counts as `d`."""
    mark = np.uint32(1) if value == a else np.uint32(0)
    mark = np.uint32(1 << 8) if value == b else mark
    mark = np.uint32(1 << 16) if value == c else mark
    return np.uint32(1 << 24) if (value == d) | (value != value) else mark


@kernel
def _count_codes(
    source: Array, offsets: Index, starts: Index, codes: Array, words: Array, counts: Floats, column: int
) -> bool:
    """Add each group's codes to `counts[:, :, column:]`. False if there is any other value."""
    a, b, c, d = codes[0], codes[1], codes[2], codes[3]
    width, first = np.uint64(len(words)), np.uint64(column)
    for group in range(len(starts) - 1):
        for start in range(starts[group], starts[group + 1], BATCH):
            stop = min(start + BATCH, starts[group + 1])
            for j in range(width):
                words[j] = 0
            whole = stop - (stop - start) % 4
            for i in range(start, whole, 4):  # four rows at once keep more reads in flight
                r, s = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
                t, u = np.uint64(offsets[i + 2]), np.uint64(offsets[i + 3])
                for j in range(width):
                    marks = _mark(source[r + j], a, b, c, d) + _mark(source[s + j], a, b, c, d)
                    words[j] += marks + _mark(source[t + j], a, b, c, d) + _mark(source[u + j], a, b, c, d)
            for i in range(whole, stop):
                r = np.uint64(offsets[i])
                for j in range(width):
                    words[j] += _mark(source[r + j], a, b, c, d)
            found = 0
            for code in range(4):
                for j in range(width):
                    count = np.int32((words[j] >> (8 * code)) & 255)
                    counts[group, code, first + j] += count
                    found += int(count)
            if found != (stop - start) * len(words):
                return False
    return True


def code_tables(values: Array, strata: Strata, n_slices: Index) -> Floats | None:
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
    for span, source, step in row_strips(values, values.dtype):
        words = np.empty(span.stop - span.start, np.uint32)
        if not _count_codes(source, groups.order * step, groups.starts, codes, words, counts, span.start):
            return None
    return groups.tables(counts)[:, :, :n_levels]
