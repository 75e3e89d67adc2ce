"""One sweep of block coordinate descent over the rows of B, for each form of working set.

A sweep works on the *change* from a start whose gradient is known in float64. That change is small, so
float32 holds it, and its products with X, to more digits than one solve needs.
"""

from typing import NamedTuple

import numpy as np

from widesift._runtime.blas import PLAIN, TRANSPOSED, fortran
from widesift._runtime.compiling import by_type, kernel, subroutine
from widesift._runtime.vectors import LANES, load, narrow, store, total, widen
from widesift._types import Floats, Index
from widesift.matrix.forms.sparse_kernels import gather_dot, scatter_add

# Dense columns are swept in panels of this many, so that the work is matrix products.
PANEL = 16
# Each row moves this fraction of the way to its minimum. Full steps overshoot what correlated columns
# share, and the extrapolation then needed up to three times the sweeps on real data.
RELAXATION = 0.55
# A little over the half that keeps the simultaneous moves of a panel from overshooting.
SAFE = 0.52


class Start(NamedTuple):
    """Where descent starts, and the penalty. Each sweep writes the new row norms of B to `sizes`."""

    B: Floats
    gradient: Floats
    thresholds: Floats  # nα w
    damping: float  # nα ridge
    sizes: Floats


class Panels(NamedTuple):
    """Dense columns, or their Gram matrix."""

    X: Floats
    curvatures: Floats
    is_gram: bool


class SparseColumns(NamedTuple):
    """Column j is a sparse one less `loadings[j]` times an orthonormal basis, which holds the intercept."""

    data: Floats
    indices: Index
    starts: Index
    loadings: Floats
    curvatures: Floats


@subroutine
def padded(q: int) -> int:
    return (q + LANES - 1) // LANES * LANES


@subroutine
def _relax(
    start: Start,
    first: int,
    count: int,
    curvatures: Floats,
    change: Floats,
    move: Floats,
    Z: Floats,
    keep: Floats,
) -> None:
    """Update `count` rows of B. Z holds the change in their gradients on entry, and their moves on exit.

    The loops are kept apart so that no row waits for the square root of the one before.
    """
    B, gradient, thresholds, damping, sizes = start
    q, width = B.shape[1], Z.shape[1]
    for a in range(count):
        squares = load(B, 0, 0)
        for k in range(0, q, LANES):
            at, left = (first + a) * q + k, q - k
            b = load(B, at, left) + widen(load(change, at, left))
            z = load(gradient, at, left) + widen(load(Z, a * width + k, left)) + curvatures[first + a] * b
            squares = squares + z * z
        keep[a] = total(squares)
    for a in range(count):
        size = np.sqrt(keep[a])
        excess = sizes[first + a] = max(size - thresholds[first + a], 0.0) / (curvatures[first + a] + damping)
        keep[a] = excess / max(size, 1e-300)
    for a in range(count):
        for k in range(0, q, LANES):
            at, left = (first + a) * q + k, q - k
            b, old = load(B, at, left), load(change, at, left)
            z = (
                load(gradient, at, left)
                + widen(load(Z, a * width + k, left))
                + curvatures[first + a] * (b + widen(old))
            )
            store(Z, a * width + k, LANES, narrow(keep[a] * z - b) - old)
    for a in range(count):
        for k in range(0, q, LANES):
            store(move, (first + a) * q + k, q - k, load(Z, a * width + k, LANES))
    for at in range(first * q, (first + count) * q, LANES):
        left = (first + count) * q - at
        store(change, at, left, load(change, at, left) + load(move, at, left))


@kernel
def panel_curvatures(X: Floats, is_gram: bool) -> Floats:
    """Curvatures under which the rows of a panel can all move at once.

    That lowers the objective if each exceeds half the sum of its row of the panel's |XᵀX|, in standard units.
    """
    (m, n), one, zero = X.shape, np.float32(1), np.float32(0)
    curvatures, gram, unit = np.empty(m), np.empty((PANEL, PANEL), np.float32), np.empty(PANEL)
    for first in range(0, m, PANEL):
        size, panel = min(PANEL, m - first), X[first:]
        if is_gram:
            for a in range(size):
                store(gram, a * PANEL, size, load(panel, a * n + first, size))
        else:
            fortran("sgemm", (TRANSPOSED, PLAIN, size, size, n, one, panel, n, panel, n, zero, gram, PANEL))
        for a in range(size):
            unit[a] = 1 / np.sqrt(gram[a, a])
        for a in range(size):
            overlap = 0.0
            for b in range(size):
                overlap += abs(gram[a, b]) * unit[b]
            curvatures[first + a] = max(gram[a, a] / RELAXATION, SAFE * overlap / unit[a])
    return curvatures


def _sweep_panels(columns: Panels, start: Start, change: Floats, R: Floats, move: Floats) -> None:
    """R is the change in the residual (q, n), or for a Gram matrix that in the gradient."""
    X, curvatures, is_gram = columns
    (m, n), q, one, zero = X.shape, len(R), np.float32(1), np.float32(0)
    width = padded(q)
    Z, keep = np.empty((PANEL, width), np.float32), np.empty(PANEL)
    for first in range(0, m, PANEL):
        size, panel = min(PANEL, m - first), X[first:]
        if is_gram:
            for a in range(size):
                for k in range(q):
                    Z[a, k] = R[k, first + a]
        else:
            fortran("sgemm", (TRANSPOSED, PLAIN, q, size, n, one, R, n, panel, n, zero, Z, width))
        _relax(start, first, size, curvatures, change, move, Z, keep)
        fortran("sgemm", (PLAIN, TRANSPOSED, n, q, size, -one, panel, n, Z, width, one, R, n))


def _sweep_sparse(columns: SparseColumns, start: Start, change: Floats, state: Floats, move: Floats) -> None:
    """`state` is -S @ change for the sparse columns S, followed by loadingsᵀ @ change, in padded rows."""
    data, indices, starts, loadings, curvatures = columns
    width, rank = state.shape[1], loadings.shape[1]
    n, z, keep = len(state) - rank, np.empty((1, width), np.float32), np.empty(1)
    for j in range(len(curvatures)):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        for k in range(0, width, LANES):
            dot = gather_dot(values, rows, state, k, LANES)
            for c in range(rank):
                dot = dot + loadings[j, c] * load(state, (n + c) * width + k, LANES)
            store(z, k, LANES, dot)
        _relax(start, j, 1, curvatures, change, move, z, keep)
        for k in range(0, width, LANES):
            step = load(z, k, LANES)
            if total(step * step) > 0:
                scatter_add(values, rows, -1.0 * step, state, k, LANES)
                for c in range(rank):
                    at = (n + c) * width + k
                    store(state, at, LANES, load(state, at, LANES) + loadings[j, c] * step)


sweep = by_type({Panels: _sweep_panels, SparseColumns: _sweep_sparse})
