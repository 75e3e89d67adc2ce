"""Newton's method on the row norms of B.

Since ‖b‖ = min over η ≥ 0 of (‖b‖²/η + η)/2, equation (4) with weights w and ridge c is the smooth problem

    minimise over η ≥ 0:  tr(Yᵀ S⁻¹ Y) + Σ w_j η_j,    S = X diag(d) Xᵀ + nα I,    d = η / (w + cη)

with one unknown per column, whatever K is. With U = XᵀS⁻¹Y the solution is B_j = d_j U_j. S is factored
as it stands ("by samples") or through the Gram matrix of the active columns ("by features").
"""

import numpy as np

from widesift._runtime.blas import (
    LEFT,
    LOWER,
    PLAIN,
    TRANSPOSED,
    fortran,
    multiply_rows,
    subtract_product,
)
from widesift._runtime.compiling import kernel, subroutine
from widesift._types import Floats, Index
from widesift.scoring.objective import inner, row_norms, working_gap
from widesift.scoring.solvers.nonnegative_qp import DAMPING, factorise, free_variables, minimise

MAX_STEPS = 60
# A column whose gradient is within this factor of entering gets a row of the Hessian.
NEARLY_ACTIVE = 0.99
# The Hessian is kept while each step shrinks the violation at least this much.
FAST_PROGRESS = 0.1


@subroutine
def _solve_by_samples(
    X: Floats, Y: Floats, d: Floats, n_alpha: float, factor: Floats, U: Floats, B: Floats
) -> tuple[float, float]:
    """Fill U and B at d, and return tr(YᵀS⁻¹Y) and ‖R‖². The first is infinite if S cannot be factored."""
    (m, n), q = X.shape, len(Y)
    scaled, count = np.empty((m, n)), 0
    for j in range(m):
        if d[j] > 0:
            root = np.sqrt(d[j])
            for i in range(n):
                scaled[count, i] = root * X[j, i]
            count += 1
    fortran("dsyrk", (LOWER, PLAIN, n, count, 1.0, scaled, n, 0.0, factor, n))
    for i in range(n):
        factor[i, i] += n_alpha
    status, A = np.empty(1, np.int32), Y.copy()
    fortran("dpotrf", (LOWER, n, factor, n, status))
    if status[0] != 0:
        return np.inf, np.inf
    fortran("dpotrs", (LOWER, n, q, factor, n, A, n, status))
    multiply_rows(X, A, U)
    for j in range(m):
        for k in range(q):
            B[j, k] = d[j] * U[j, k]
    return inner(Y, A), n_alpha * n_alpha * inner(A, A)


@subroutine
def _solve_by_features(
    G: Floats, C: Floats, total: float, d: Floats, n_alpha: float, factor: Floats, U: Floats, B: Floats
) -> tuple[float, float]:
    """The same from G = XᵀX, C = XᵀY and `total` = ‖Y‖². B comes first here, as dU cancels at a tiny α."""
    m, q = C.shape
    root, inside = np.empty(m), np.empty((q, m))
    for j in range(m):
        root[j] = np.sqrt(d[j])
    for j in range(m):
        for i in range(m):
            factor[j, i] = root[j] * G[j, i] * root[i]
        factor[j, j] += n_alpha
        for k in range(q):
            inside[k, j] = root[j] * C[j, k]
    status = np.empty(1, np.int32)
    fortran("dpotrf", (LOWER, m, factor, m, status))
    if status[0] != 0:
        return np.inf, np.inf
    fortran("dpotrs", (LOWER, m, q, factor, m, inside, m, status))
    for j in range(m):
        for k in range(q):
            B[j, k], U[j, k] = root[j] * inside[k, j], C[j, k]
    subtract_product(G, B, U)
    for j in range(m):
        for k in range(q):
            U[j, k] = inside[k, j] / root[j] if d[j] > 0 else U[j, k] / n_alpha
    unexplained = total - inner(C, B)
    return unexplained / n_alpha, max(unexplained - n_alpha * inner(B, U), 0.0)


@subroutine
def _inverse_gram(
    X: Floats, by_samples: bool, d: Floats, n_alpha: float, factor: Floats, free: Index, H: Floats
) -> None:
    """The upper triangle of H = XᵀS⁻¹X over the `free` columns, of which the active ones come first."""
    size, n = len(free), X.shape[1]
    T = np.empty((size, n))
    if by_samples:
        for a in range(size):
            source = X[free[a]]
            for i in range(n):
                T[a, i] = source[i]
        fortran("dtrsm", (LEFT, LOWER, PLAIN, PLAIN, n, size, 1.0, factor, n, T, n))
        fortran("dsyrk", (LOWER, TRANSPOSED, size, n, 1.0, T, n, 0.0, H, size))
        return
    root = np.empty(n)
    for i in range(n):
        root[i] = np.sqrt(d[i])
    for a in range(size):
        source = X[free[a]]
        for i in range(n):
            T[a, i] = source[i] * root[i]
    fortran("dpotrs", (LOWER, n, size, factor, n, T, n, np.empty(1, np.int32)))
    for a in range(size):
        j = free[a]
        for b in range(a, size):
            if d[j] > 0:  # unlike Woodbury's difference below, this does not cancel
                H[a, b] = T[b, j] / root[j]
            else:
                explained = 0.0
                for i in range(n):
                    explained += X[j, i] * root[i] * T[b, i]
                H[a, b] = (X[j, free[b]] - explained) / n_alpha


@subroutine
def _finish_hessian(
    H: Floats, U: Floats, eta: Floats, weights: Floats, ridge: float, free: Index, scale: Floats
) -> None:
    """Turn XᵀS⁻¹X into half the Hessian, divided by outer(scale, scale) so that its diagonal is one."""
    size, q = len(free), U.shape[1]
    V = np.empty((size, q))
    for a in range(size):
        j, square = free[a], 0.0
        for k in range(q):
            square += U[j, k] * U[j, k]
        spread = weights[j] + ridge * eta[j]
        rate = weights[j] / (spread * spread)
        scale[a] = np.sqrt(max(square * rate * (rate * H[a, a] + ridge / spread), 1e-300))
        for k in range(q):
            V[a, k] = U[j, k] * rate / scale[a]
    angles = np.empty((size, size))
    multiply_rows(V, V, angles)
    for a in range(size):
        H[a, a] = 1 + DAMPING
        for b in range(a + 1, size):
            H[a, b] = H[b, a] = H[a, b] * angles[a, b]


@kernel
def newton(
    X: Floats,
    Y: Floats,
    total: float,
    by_samples: bool,
    B: Floats,
    weights: Floats,
    ridge: float,
    n_alpha: float,
    limit: float,
) -> int:
    """Improve B (m, q) in place until its gap is under `limit`, and return the number of evaluations.

    By samples, X is (m, n) and Y is (q, n). Otherwise X is their Gram matrix and Y is XᵀY, (m, q).
    """
    m, q = B.shape
    eta, trial, d, ratio = row_norms(B), np.empty(m), np.empty(m), np.empty(m)
    direction, scale, x, slope = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    U, gradient, trial_B = np.empty((m, q)), np.empty((m, q)), np.empty((m, q))
    factor, members = np.empty((X.shape[1], X.shape[1])), np.empty(m, np.intp)
    H = H_factor = np.empty((0, 0))
    free = np.empty(0, np.intp)
    value = previous = np.inf
    length, count, cautious = 0.0, 0, False
    for j in range(m):
        direction[j] = 0.0
    for evaluation in range(MAX_STEPS):
        cost = 0.0
        for j in range(m):
            trial[j] = max(eta[j] + length * direction[j], 0.0)
            d[j] = trial[j] / (weights[j] + ridge * trial[j])
            cost += weights[j] * trial[j]
        if by_samples:
            fit, rss = _solve_by_samples(X, Y, d, n_alpha, factor, U, trial_B)
        else:
            fit, rss = _solve_by_features(X, Y, total, d, n_alpha, factor, U, trial_B)
        if not fit + cost < value + 1e-14 * total / n_alpha:  # the value cannot be known more closely
            if length < 1e-6:
                return evaluation + 1
            # After two failures, stay put and take a new direction that is certain to descend.
            length = length / 4 if cautious or length == 1 else 0.0
            cautious = cautious or length == 0
            continue
        value, gradient_norms = fit + cost, row_norms(U)
        violation, outsiders = 0.0, 0
        for j in range(m):
            eta[j], direction[j] = trial[j], 0.0
            ratio[j] = gradient_norms[j] / (weights[j] + ridge * eta[j])
            violation = max(violation, abs(ratio[j] - 1) if eta[j] > 0 else ratio[j] - 1)
            outsiders += ratio[j] > 1
            for k in range(q):
                B[j, k], gradient[j, k] = trial_B[j, k], n_alpha * U[j, k]
        if working_gap(B, gradient, rss, weights, ridge, n_alpha) <= limit or violation < 1e-15:
            return evaluation + 1

        for a in range(len(free)):
            outsiders -= ratio[free[a]] > 1
        if outsiders > 0 or cautious or violation >= FAST_PROGRESS * previous or len(free) == 0:
            free, count = free_variables(eta, ratio, NEARLY_ACTIVE)
            H, H_factor = np.empty((len(free), len(free))), np.empty((len(free), len(free)))
            _inverse_gram(X, by_samples, d, n_alpha, factor, free, H)
            _finish_hessian(H, U, eta, weights, ridge, free, scale)
            count = factorise(H, count, H_factor, members)
        previous = violation
        for a in range(len(free)):
            j = free[a]
            # Half the gradient is w (1 - ratio²)/2. Solving 1/ratio = 1 instead is exact for one column.
            shape = (1 + ratio[j]) / 2 if cautious else ratio[j] * ratio[j]
            slope[a], x[a] = weights[j] * shape * (1 - ratio[j]) / scale[a], eta[j] * scale[a]
        count = minimise(H, slope, x, H_factor, members, count)
        for a in range(len(free)):
            direction[free[a]] = x[a] / scale[a] - eta[free[a]]
        length = 1.0
    return MAX_STEPS
