"""Two classes: equation (4) is the lasso, and with the signs fixed that is a quadratic over x ≥ 0."""

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Floats
from widesift.scoring.objective import working_gap
from widesift.scoring.solvers.nonnegative_qp import DAMPING, factorise, free_variables, minimise

MAX_ROUNDS = 30


@kernel
def lasso(
    G: Floats, C: Floats, total: float, B: Floats, weights: Floats, ridge: float, n_alpha: float, limit: float
) -> None:
    """Improve B (m, 1) in place until its gap is under `limit`, from G = XᵀX, C = XᵀY and `total` = ‖Y‖²."""
    m = len(G)
    gradient, sizes, ratio = np.empty((m, 1)), np.empty(m), np.empty(m)
    units, x, slope, members = np.empty(m), np.empty(m), np.empty(m), np.empty(m, np.intp)
    for _ in range(MAX_ROUNDS):
        rss = total
        for j in range(m):
            fitted = 0.0
            for i in range(m):
                fitted += G[j, i] * B[i, 0]
            gradient[j, 0] = C[j, 0] - fitted
            rss -= B[j, 0] * (C[j, 0] + gradient[j, 0])
            sizes[j], ratio[j] = abs(B[j, 0]), abs(gradient[j, 0]) / (n_alpha * weights[j])
        if working_gap(B, gradient, max(rss, 0.0), weights, ridge, n_alpha) <= limit:
            return
        free, count = free_variables(sizes, ratio, 0.0)
        for a in range(len(free)):  # B[j] = units[a] * x[a], which gives the Hessian a unit diagonal
            j = free[a]
            side = B[j, 0] if sizes[j] > 0 else gradient[j, 0]
            units[a] = (1.0 if side > 0 else -1.0) / np.sqrt(G[j, j] + n_alpha * ridge)
            x[a] = sizes[j] / abs(units[a])
            slope[a] = (n_alpha * ridge * B[j, 0] - gradient[j, 0]) * units[a] + n_alpha * weights[j] * abs(
                units[a]
            )
        H, factor = np.empty((len(free), len(free))), np.empty((len(free), len(free)))
        for a in range(len(free)):
            row = G[free[a]]
            for b in range(len(free)):
                H[a, b] = units[a] * row[np.uint64(free[b])] * units[b]
            H[a, a] = 1 + DAMPING
        minimise(H, slope, x, factor, members, factorise(H, count, factor, members))
        for a in range(len(free)):
            B[free[a], 0] = units[a] * x[a]
