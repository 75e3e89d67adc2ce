"""Any dense block as strips whose rows, or whose columns, are contiguous."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._runtime.simd import prefetch, read_only, transpose_square
from widesift._runtime.vectors import LANES, aligned
from widesift._types import Array

# A copy of this many bytes stays in the cache until it is read.
STRIP_BYTES = 1 << 19
# Long columns are copied at least this many bytes of a row at a time, and rows are fetched this far ahead.
ROW_BYTES, ROWS_AHEAD = 128, 64


@kernel
def _transpose(source: Array, step: int, width: int, out: Array) -> None:
    """out[i, j] = source[j * step + i]. The last square of each axis overlaps the one before."""
    n, to_step = out.shape
    for column in range(0, width, LANES):
        j = min(column, width - LANES)
        for row in range(0, n, LANES):
            i = min(row, n - LANES)
            for ahead in range(LANES):
                prefetch((source, (j + LANES) * step + i * LANES + ahead * LANES))
            transpose_square((source, j * step + i, step, out, i * to_step + j, to_step))


def _first_cell(values: Array) -> Array:
    """A handle from which kernels reach all of `values` by offsets. Its type is the same for any layout."""
    return read_only(values[0, :1])


def row_strips(values: Array, dtype: Any) -> Iterator[tuple[slice, Array, int]]:
    """Strips of columns with contiguous rows of type `dtype`: their span, first cell and row step.

    Each row can be read for at least LANES cells. A strip lasts until the next one is asked for.
    """
    (n, width), size = values.shape, values.itemsize
    usable = values.dtype == dtype and values.flags.aligned and width >= LANES
    if usable and values.strides[1] == size:
        yield slice(0, width), _first_cell(values), values.strides[0] // size
        return
    step = min(-(-width // LANES), max(4, STRIP_BYTES // (n * np.dtype(dtype).itemsize * LANES))) * LANES
    # An odd number of tiles a row keeps a tile's rows from competing for the same cache sets.
    copy = aligned((n, step | LANES), dtype)
    for start in range(0, width, step):
        span = slice(start, min(start + step, width))
        part = values[:, span]
        if usable and values.strides[0] == size and min(part.shape) >= LANES:
            _transpose(_first_cell(part), values.strides[1] // size, part.shape[1], copy)
        else:
            copy[:, : part.shape[1]] = part
        yield span, _first_cell(copy), copy.shape[1]


@kernel
def _transpose_tall(source: Array, step: int, n: int, width: int, out: Array) -> None:
    """out[j, i] = source[i * step + j], for rows so far apart that the processor does not read ahead."""
    to_step, line = out.shape[1], 64 // source.itemsize
    for row in range(0, n, LANES):
        i = min(row, n - LANES)
        for ahead in range(i + ROWS_AHEAD, i + ROWS_AHEAD + LANES):
            for j in range(0, width + line - 1, line):
                prefetch((source, ahead * step + min(j, width - 1)))
        for column in range(0, width, LANES):
            j = min(column, width - LANES)
            transpose_square((source, i * step + j, step, out, j * to_step + i, to_step))


def column_strips(values: Array, dtype: Any) -> Iterator[tuple[slice, Array, int]]:
    """As `row_strips`, with contiguous columns and the step between them."""
    (n, width), size = values.shape, values.itemsize
    usable = values.dtype == dtype and values.flags.aligned
    if usable and values.strides[0] == size:
        yield slice(0, width), _first_cell(values), values.strides[1] // size
        return
    step = min(width, max(ROW_BYTES, STRIP_BYTES // n) // np.dtype(dtype).itemsize // LANES * LANES)
    copy = aligned((step, -(-n // LANES) * LANES | LANES), dtype)
    for start in range(0, width, step):
        span = slice(start, min(start + step, width))
        part = values[:, span]
        if abs(part.strides[1]) < abs(part.strides[0]) and min(part.shape) >= LANES:
            if not (usable and part.strides[1] == size):  # two passes beat NumPy's transposing copy
                part = np.array(part, dtype, order="C")
            _transpose_tall(_first_cell(part), part.strides[0] // part.itemsize, n, part.shape[1], copy)
        else:
            copy[: part.shape[1], :n] = part.T
        yield span, _first_cell(copy), copy.shape[1]
