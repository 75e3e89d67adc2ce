"""One sweep of block coordinate descent over the rows of B, for each form of working set.

A sweep works on the *change* from a start whose gradient is known in float64. That change is small, so
float32 holds it, and its products with X, to more digits than one solve needs.
"""

from typing import NamedTuple

import numpy as np

from widesift._blas import PLAIN, TRANSPOSED, fortran
from widesift._compile import inlined, kernel, subroutine
from widesift._lanes import LANES, load, narrow, store, total, widen
from widesift._types import Floats, Index
from widesift.matrix.sparse_kernels import gather_dot, scatter_add

# Dense columns are swept in panels of this many, so that the work is matrix products.
PANEL = 16
# Each row moves this fraction of the way to its minimum. Full steps overshoot what correlated columns
# share, and the extrapolation then needed up to three times the sweeps on real data.
RELAXATION = 0.55


class Start(NamedTuple):
    """Where descent starts, and the penalty. Each sweep writes the new row norms of B to `sizes`."""

    B: Floats
    gradient: Floats
    thresholds: Floats  # nα w
    damping: float  # nα ridge
    sizes: Floats


@subroutine
def padded(q: int) -> int:
    return (q + LANES - 1) // LANES * LANES


@inlined
def _relax(start: Start, j: int, curvature: float, change: Floats, move: Floats, Z: Floats, row: int) -> None:
    """Update row j of B. Z[row] is the change in its gradient on entry, and its move on exit."""
    B, gradient, q = start.B, start.gradient, start.B.shape[1]
    curvature, squares = curvature / RELAXATION, 0.0
    for k in range(0, q, LANES):
        at, left = j * q + k, q - k
        b = load(B, at, left) + widen(load(change, at, left))
        z = load(gradient, at, left) + widen(load(Z, row + k, left)) + curvature * b
        squares += total(z * z)
    size = np.sqrt(squares)
    excess = max(size - start.thresholds[j], 0.0) * (1 / (curvature + start.damping))
    start.sizes[j], keep = excess, excess / max(size, 1e-300)
    for k in range(0, q, LANES):
        at, left = j * q + k, q - k
        b, old = load(B, at, left), load(change, at, left)
        z = load(gradient, at, left) + widen(load(Z, row + k, left)) + curvature * (b + widen(old))
        new = narrow(keep * z - b)
        store(change, at, left, new)
        store(move, at, left, new - old)
        store(Z, row + k, LANES, new - old)


@kernel
def panel_grams(X: Floats, is_gram: bool) -> Floats:
    """Row j holds the products of column j with the columns of its own panel."""
    (m, n), one, zero = X.shape, np.float32(1), np.float32(0)
    grams = np.empty((m, PANEL), np.float32)
    for first in range(0, m, PANEL):
        size, panel = min(PANEL, m - first), X[first:]
        if is_gram:
            for a in range(size):
                store(grams, (first + a) * PANEL, size, load(panel, a * n + first, size))
        else:
            fortran(
                "sgemm",
                (TRANSPOSED, PLAIN, size, size, n, one, panel, n, panel, n, zero, grams[first:], PANEL),
            )
    return grams


@kernel
def sweep_panels(
    X: Floats, grams: Floats, is_gram: bool, start: Start, change: Floats, R: Floats, move: Floats
) -> None:
    """X is the columns and R the change in the residual (q, n), or X is XᵀX and R that in the gradient."""
    (m, n), q, one, zero = X.shape, len(R), np.float32(1), np.float32(0)
    width = padded(q)
    Z = np.empty((PANEL, width), np.float32)
    for first in range(0, m, PANEL):
        size, panel = min(PANEL, m - first), X[first:]
        if is_gram:
            for a in range(size):
                for k in range(q):
                    Z[a, k] = R[k, first + a]
        else:
            fortran("sgemm", (TRANSPOSED, PLAIN, q, size, n, one, R, n, panel, n, zero, Z, width))
        for a in range(size):
            j = first + a
            for k in range(0, q, LANES):
                z = load(Z, a * width + k, q - k)
                for b in range(a):
                    z = z - grams[j, b] * load(Z, b * width + k, LANES)
                store(Z, a * width + k, LANES, z)
            _relax(start, j, np.float64(grams[j, a]), change, move, Z, a * width)
        fortran("sgemm", (PLAIN, TRANSPOSED, n, q, size, -one, panel, n, Z, width, one, R, n))


@kernel
def sweep_sparse(
    data: Floats,
    indices: Index,
    starts: Index,
    loadings: Floats,
    curvatures: Floats,
    start: Start,
    change: Floats,
    state: Floats,
    move: Floats,
) -> None:
    """Column j is a sparse one less `loadings[j]` times an orthonormal basis, which holds the intercept.

    `state` is -S @ change for the sparse columns S, followed by loadingsᵀ @ change, in padded rows.
    """
    width, rank = state.shape[1], loadings.shape[1]
    n, z = len(state) - rank, np.empty(width, np.float32)
    for j in range(len(curvatures)):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        for k in range(0, width, LANES):
            dot = gather_dot(values, rows, state, k, LANES)
            for c in range(rank):
                dot = dot + loadings[j, c] * load(state, (n + c) * width + k, LANES)
            store(z, k, LANES, dot)
        _relax(start, j, curvatures[j], change, move, z, 0)
        for k in range(0, width, LANES):
            step = load(z, k, LANES)
            if total(step * step) > 0:
                scatter_add(values, rows, -1.0 * step, state, k, LANES)
                for c in range(rank):
                    at = (n + c) * width + k
                    store(state, at, LANES, load(state, at, LANES) + loadings[j, c] * step)
