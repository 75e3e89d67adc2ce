"""Products and copies of the solver's large arrays, such as stacks of solutions, on several threads."""

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._runtime.threads import CELL, FLOP, parallel_map, shares
from widesift._types import Floats, Index, Mask


def product(A: Floats, B: Floats) -> Floats:
    """A @ B, with the rows of a large A shared among threads."""
    parts = shares(len(A), A.size * max(CELL, FLOP * B.shape[1]))
    if len(parts) == 1:
        return A @ B
    out = np.empty((len(A), B.shape[1]), A.dtype)
    parallel_map(lambda span: np.matmul(A[span], B, out=out[span]), parts)
    return out


def take_rows(A: Floats, rows: Index, out: Floats) -> Floats:
    """out[:] = A[rows], on several threads if that is large. Negative rows get the first."""
    parallel_map(lambda span: A.take(rows[span], 0, out[span], "clip"), shares(len(rows), CELL * out.size))
    return out


def submatrix(G: Floats, index: Index, dtype: type) -> Floats:
    """G[index][:, index] in that type, with no larger copy on the way."""
    out: Floats = np.empty((len(index), len(index)), dtype)
    parallel_map(lambda span: _pick(G, index[span], index, out[span]), shares(len(index), CELL * out.size))
    return out


@kernel
def _pick(G: Floats, rows: Index, columns: Index, out: Floats) -> None:
    for a in range(len(rows)):
        source, target = G[rows[a]], out[a]
        for b in range(len(columns)):
            target[b] = source[np.uint64(columns[b])]


@kernel
def in_use(coefs: Floats) -> Mask:
    """Which rows are not zero in each B of a stack. NumPy is slow to reduce so short an axis."""
    count, size, q = coefs.shape
    used = np.empty((count, size), np.bool_)
    for i in range(count):
        for j in range(size):
            found = False
            for k in range(q):
                found |= coefs[i, j, k] != 0
            used[i, j] = found
    return used


def side_by_side(coefs: Floats) -> Floats:
    """A stack (count, size, q) as one matrix (size, count × q)."""
    count, size, q = coefs.shape
    return coefs.transpose(1, 0, 2).reshape(size, count * q)


def stacked(matrix: Floats, count: int) -> Floats:
    """The inverse of `side_by_side`."""
    return matrix.reshape(len(matrix), count, matrix.shape[1] // count).transpose(1, 0, 2)
