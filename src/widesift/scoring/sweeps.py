"""One sweep of block coordinate descent over the rows of B, for each form of working set."""

import numpy as np

from widesift._blas import multiply_rows, subtract_product
from widesift._compile import kernel, subroutine
from widesift._types import Floats, Index

# Dense columns are swept in panels of this many, so that the work is matrix products.
PANEL = 16


@subroutine
def _relax(b: Floats, z: Floats, curvature: float, weight: float, ridge: float, shift: float) -> bool:
    """Minimise over the row b, whose gradient is z. The change is left in z; return whether b moved."""
    size = before = 0.0
    for k in range(len(b)):
        z[k] += curvature * b[k]
        size += z[k] * z[k]
        before += abs(b[k])
    size = np.sqrt(size)
    keep = (1 - shift * weight / size) / (curvature + shift * ridge) if size > shift * weight else 0.0
    for k in range(len(b)):
        z[k], b[k] = keep * z[k] - b[k], keep * z[k]
    return keep > 0 or before > 0


@kernel
def panel_grams(X: Floats) -> Floats:
    """Row j holds the products of column j with the columns of its own panel."""
    grams = np.empty((len(X), PANEL))
    for start in range(0, len(X), PANEL):
        panel = X[start : start + PANEL]
        gram = np.empty((len(panel), len(panel)))
        multiply_rows(panel, panel, gram)
        for a in range(len(panel)):
            for b in range(len(panel)):
                grams[start + a, b] = gram[a, b]
    return grams


@kernel
def sweep_panels(
    X: Floats, grams: Floats, is_gram: bool, B: Floats, R: Floats, weights: Floats, ridge: float, shift: float
) -> None:
    """X is the columns (m, n) and R the residual (q, n), or their Gram matrix and the gradient (q, m)."""
    m, q = B.shape
    scratch = np.empty((PANEL, q))
    for start in range(0, m, PANEL):
        panel = X[start : start + PANEL]
        Z = scratch[: len(panel)]
        if is_gram:
            for a in range(len(panel)):
                for k in range(q):
                    Z[a, k] = R[k, start + a]
        else:
            multiply_rows(panel, R, Z)
        for a in range(len(panel)):
            j = start + a
            for k in range(q):
                overlap = 0.0
                for b in range(a):
                    overlap += grams[j, b] * Z[b, k]
                Z[a, k] -= overlap
            _relax(B[j], Z[a], grams[j, a], weights[j], ridge, shift)
        subtract_product(Z, panel, R)


@kernel
def sweep_sparse(
    data: Floats,
    indices: Index,
    starts: Index,
    loadings: Floats,
    curvatures: Floats,
    B: Floats,
    state: Floats,
    weights: Floats,
    ridge: float,
    shift: float,
) -> None:
    """Column j is a sparse one less `loadings[j]` times an orthonormal basis, which holds the intercept.

    `state` is Y - SB for the sparse columns S, followed by loadingsᵀB.
    """
    m, q = B.shape
    n = len(state) - loadings.shape[1]
    z = np.empty(q)
    for j in range(m):
        for k in range(q):
            z[k] = 0.0
            for c in range(loadings.shape[1]):
                z[k] += loadings[j, c] * state[n + c, k]
        for cell in range(starts[j], starts[j + 1]):
            i, value = indices[cell], data[cell]
            for k in range(q):
                z[k] += value * state[i, k]
        if _relax(B[j], z, curvatures[j], weights[j], ridge, shift):
            for cell in range(starts[j], starts[j + 1]):
                i, value = indices[cell], data[cell]
                for k in range(q):
                    state[i, k] -= value * z[k]
            for c in range(loadings.shape[1]):
                for k in range(q):
                    state[n + c, k] += loadings[j, c] * z[k]
