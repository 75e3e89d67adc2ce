"""Gather, centre and impute a block of a dense array in one pass."""

import numpy as np

from widesift._blas import PLAIN, TRANSPOSED, fortran
from widesift._compile import kernel
from widesift._lanes import aligned
from widesift._types import Array, Floats, Index

# The types that a kernel can read. Others take NumPy's slower route.
DECODABLE = frozenset(map(np.dtype, ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]))
# A panel of this many columns and rows stays in the first cache, and BLAS multiplies it without packing.
PANEL_COLUMNS, PANEL_ROWS = 8, 512
EVERY = np.empty(0, np.intp)


def by_columns(array: Array) -> bool:
    """Whether the values of a column lie closer together than those of a row."""
    return abs(array.strides[0]) < abs(array.strides[1])


def decode(array: Array, rows: Index | None, columns: Index | None, mean: Floats) -> Floats:
    """array[rows][:, columns] - mean, with zero for NaN, read along the array's own layout. None is all."""
    flipped = by_columns(array)
    view, outer, inner = (array.T, columns, rows) if flipped else (array, rows, columns)
    outer = np.arange(len(view)) if outer is None else outer
    out = np.empty((len(outer), view.shape[1] if inner is None else len(inner)))
    _decode(
        read_only(view), outer, EVERY if inner is None else inner, np.ascontiguousarray(mean), flipped, out
    )
    return out.T if flipped else out


def project(array: Array, columns: Index, mean: Floats, R: Floats) -> Floats:
    """R @ decode(array, None, columns, mean) for an array stored by columns, one panel at a time."""
    out, panel = np.zeros((len(columns), len(R))), aligned((PANEL_COLUMNS, PANEL_ROWS), np.float64)
    _project(read_only(array.T), columns, np.ascontiguousarray(mean), R, panel, out)
    return out.T


def read_only(array: Array) -> Array:
    """One compiled form then serves writable and read-only arrays."""
    view = array[:]
    view.flags.writeable = False
    return view


@kernel
def _decode(array: Array, outer: Index, inner: Index, mean: Floats, flipped: bool, out: Floats) -> None:
    for a in range(len(outer)):
        source, target = array[outer[a]], out[a]
        for b in range(len(target)):
            value = source[np.uint64(inner[b] if len(inner) else b)] - (mean[a] if flipped else mean[b])
            target[b] = value if value == value else 0.0


@kernel
def _project(array: Array, columns: Index, mean: Floats, R: Floats, panel: Floats, out: Floats) -> None:
    q, n = R.shape
    for top in range(0, n, PANEL_ROWS):
        height, part = min(PANEL_ROWS, n - top), R[0, top:]
        for first in range(0, len(columns), PANEL_COLUMNS):
            width = min(PANEL_COLUMNS, len(columns) - first)
            for a in range(width):
                source, target, centre = array[columns[first + a], top:], panel[a], mean[first + a]
                for i in range(height):
                    value = source[i] - centre
                    target[i] = value if value == value else 0.0
            sizes = TRANSPOSED, PLAIN, q, width, height
            fortran("dgemm", (*sizes, 1.0, part, n, panel, PANEL_ROWS, 1.0, out[first:], q))
