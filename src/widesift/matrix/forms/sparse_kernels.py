"""Loops over compressed sparse columns: `data`, their rows `indices`, and where each column `starts`."""

from typing import Any, TypeAlias

import numpy as np

from widesift._runtime.compiling import kernel, subroutine
from widesift._runtime.simd import prefetch
from widesift._runtime.vectors import LANES, load, store, total
from widesift._types import Floats, Index

Columns: TypeAlias = tuple[Floats, Index, Index]

# How many entries ahead a row is asked for, so that it has arrived when it is needed.
AHEAD = 6


@subroutine
def gather_dot(values: Floats, rows: Index, R: Floats, k: int, count: int) -> Any:
    """values @ R[rows, k : k + count], as a vector. Four sums hide the latency of each."""
    width, size = R.shape[1], len(values)
    a = b = c = d = load(R, 0, 0)
    for block in range(size // 4):
        i = 4 * block
        a = a + values[i] * load(R, rows[i] * width + k, count)
        b = b + values[i + 1] * load(R, rows[i + 1] * width + k, count)
        c = c + values[i + 2] * load(R, rows[i + 2] * width + k, count)
        d = d + values[i + 3] * load(R, rows[i + 3] * width + k, count)
    for i in range(size // 4 * 4, size):
        a = a + values[i] * load(R, rows[i] * width + k, count)
    return (a + b) + (c + d)


@subroutine
def scatter_add(values: Floats, rows: Index, vector: Any, out: Floats, k: int, count: int) -> None:
    """out[rows, k : k + count] += outer(values, vector)."""
    width = out.shape[1]
    for i in range(len(values)):
        at = rows[i] * width + k
        store(out, at, count, load(out, at, count) + values[i] * vector)


@kernel
def copy_columns(data: Floats, indices: Index, sources: Index, out: Columns) -> None:
    to_data, to_rows, starts = out
    for j in range(len(sources)):
        source, start = np.uint64(sources[j]), np.uint64(starts[j])
        for k in range(np.uint64(starts[j + 1] - starts[j])):
            to_data[start + k], to_rows[start + k] = data[source + k], indices[source + k]


@kernel
def append_columns(X: Columns, top: int, to_data: Floats, to_rows: Index, ends: Index) -> None:
    """Write each column at its place in `ends`, which moves on, with its rows `top` further down."""
    data, indices, starts = X
    for j in range(len(starts) - 1):
        source, end = np.uint64(starts[j]), np.uint64(ends[j])
        for k in range(np.uint64(starts[j + 1] - starts[j])):
            to_data[end + k], to_rows[end + k] = data[source + k], indices[source + k] + top
        ends[j] += starts[j + 1] - starts[j]


@kernel
def add_product(data: Floats, indices: Index, starts: Index, B: Floats, out: Floats) -> None:
    """out += X @ B, on C-ordered arrays of one type."""
    width = B.shape[1]
    for j in range(len(starts) - 1):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        for k in range(0, width, LANES):
            row = load(B, j * width + k, width - k)
            if total(row * row) != 0:
                scatter_add(values, rows, row, out, k, width - k)


@kernel
def add_transposed_product(
    data: Floats, indices: Index, firsts: Index, lasts: Index, R: Floats, out: Floats
) -> None:
    """out += X.T @ R, on C-ordered arrays of one type."""
    width = R.shape[1]
    for k in range(0, width, LANES):
        for j in range(len(firsts)):
            values, rows = data[firsts[j] : lasts[j]], indices[firsts[j] : lasts[j]]
            at, left = j * width + k, width - k
            store(out, at, left, load(out, at, left) + gather_dot(values, rows, R, k, left))


@kernel
def add_lower_gram(X: Columns, transposed: Columns, out: Floats) -> None:
    """Add the lower triangle of the last rows of XᵀX, from X compressed both by columns and by rows.

    One row of `out` is finished before the next, so that it stays in the first cache.
    """
    (data, indices, starts), (by_rows, columns, row_starts) = X, transposed
    old = out.shape[1] - len(out)
    ends = row_starts[:-1].copy()  # each row's entries up to the current column end here
    for j in range(out.shape[1]):
        for cell in range(starts[j], starts[j + 1]):
            i, later = indices[cell], indices[min(cell + AHEAD, len(indices) - 1)]
            ends[i] += 1
            for other in range(row_starts[later], ends[later] + 8, 8):
                prefetch((by_rows, other))
                prefetch((columns, other))
            if j >= old:
                value, target = data[cell], out[j - old]
                for other in range(np.uint64(row_starts[i]), np.uint64(ends[i])):
                    target[np.uint32(columns[other])] += value * by_rows[other]


@kernel
def finish_gram(out: Floats, left: Floats, right: Floats) -> None:
    """Subtract the last rows of `left @ right.T`, which is symmetric, and fill the upper triangle."""
    count, old = len(out), out.shape[1] - len(out)
    for a in range(count):
        for k in range(left.shape[1]):
            for j in range(old + a + 1):
                out[a, j] -= left[old + a, k] * right[j, k]
    for first in range(0, count, 32):  # in bands, to use whole cache lines on both sides
        for b in range(first, count):
            for a in range(first, min(first + 32, b)):
                out[a, old + b] = out[b, old + a]


@kernel
def shift(
    X: Columns,
    position: Index,
    factors: Floats,
    mean: Floats,
    inverse_scale: Floats,
    out: Columns,
    offset: Floats,
) -> None:
    (data, indices, starts), (to_data, to_rows, to_starts), end = X, out, 0
    for j in range(len(mean)):
        start = end
        for cell in range(starts[j], starts[j + 1]):
            i = position[indices[cell]]
            to_data[end], to_rows[end] = mean[j] if np.isnan(data[cell]) else data[cell], i
            end += i >= 0
        centre = mean[j] if end - start == len(factors) else 0.0
        for cell in range(start, end):
            to_data[cell] = (to_data[cell] - centre) * (inverse_scale[j] * factors[to_rows[cell]])
        to_starts[j + 1], offset[j] = end, (mean[j] - centre) * inverse_scale[j]


@kernel
def moments(
    data: Floats, indices: Index, starts: Index, weights: Floats, n: float, n_rows: int, out: Floats
) -> None:
    for j in range(len(starts) - 1):
        summed = stored = missing = 0.0
        count = 0
        for cell in range(starts[j], starts[j + 1]):
            weight = weights[indices[cell]]
            count += weight > 0
            if np.isnan(data[cell]):
                missing += weight
            else:
                stored += weight
                summed += weight * data[cell]
        zeros = n - stored - missing if count < n_rows else 0.0
        present = max(stored + zeros, 1e-300)
        mean = summed / present
        drift, squares = -zeros * mean, zeros * mean * mean
        for cell in range(starts[j], starts[j + 1]):
            if not np.isnan(data[cell]):
                deviation = data[cell] - mean
                drift += weights[indices[cell]] * deviation
                squares += weights[indices[cell]] * deviation * deviation
        out[0, j] = mean + drift / present
        out[1, j] = np.sqrt(max(squares - drift * drift / present, 0.0) / n)
        out[2, j] = missing == 0
