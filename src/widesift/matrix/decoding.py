"""Gather, centre and impute a block of a dense array in one pass."""

import numpy as np

from widesift._compile import kernel
from widesift._types import Array, Floats, Index

# The types that a kernel can read. Others take NumPy's slower route.
DECODABLE = frozenset(map(np.dtype, ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]))


def decode(array: Array, rows: Index, columns: Index, mean: Floats) -> Floats:
    """array[rows][:, columns] - mean, with zero for NaN, read along the array's own layout."""
    flipped = abs(array.strides[0]) < abs(array.strides[1])
    outer, inner = (columns, rows) if flipped else (rows, columns)
    view, out = (array.T if flipped else array)[:], np.empty((len(outer), len(inner)))
    view.flags.writeable = False  # one compiled form serves read-only arrays too
    _decode(view, outer, inner, np.ascontiguousarray(mean), flipped, out)
    return out.T if flipped else out


@kernel
def _decode(array: Array, outer: Index, inner: Index, mean: Floats, flipped: bool, out: Floats) -> None:
    for a in range(len(outer)):
        source, target = array[outer[a]], out[a]
        if flipped:
            for b in range(len(inner)):
                value = source[np.uint64(inner[b])] - mean[a]
                target[b] = value if value == value else 0.0
        else:
            for b in range(len(inner)):
                value = source[np.uint64(inner[b])] - mean[b]
                target[b] = value if value == value else 0.0
