"""The objective: equation (4), the scores of Lemma 2, and the dual that certifies a solution.

X is n × p and centred, and Y holds each sample's row of `optimal_scores`. B, p × (K - 1), minimises

    ‖Y - XB‖² / 2n + α (Σ_j w_j ‖B_j‖ + (ridge / 2) ‖B‖²)                                           (4)

which is the paper's with w = 1, no ridge, and α for its λ. Any residual R = Y - XB gives the lower bound

    without ridge:  (s ⟨R, Y⟩ - s² ‖R‖² / 2) / n,    s = min(1, min_j nα w_j / ‖x_jᵀR‖)
    with ridge:     (⟨R, Y⟩ - ‖R‖² / 2) / n - Σ_j (‖x_jᵀR‖ / n - α w_j)₊² / (2α ridge)

The solver works with n times the objective, so it carries nα as `n_alpha`. A column's *KKT ratio* is
‖x_jᵀR‖ / (nα w_j): at the minimum, its row of B is zero unless that reaches one.
"""

import numpy as np
from numpy.typing import ArrayLike

from widesift._runtime.compiling import kernel, subroutine
from widesift._types import Floats


def optimal_scores(counts: ArrayLike) -> Floats:
    """The scores of Lemma 2: Θ with Θᵀ diag(counts) Θ = nI and countsᵀΘ = 0.

    Parameters
    ----------
    counts : array-like of shape (K,)
        The size, or total weight, of each class.

    Returns
    -------
    ndarray of shape (K, K - 1)
        Column l contrasts the first l + 1 classes (positive) with the next one (negative).
    """
    sizes = np.asarray(counts, dtype=np.float64)
    if sizes.ndim != 1 or len(sizes) < 2 or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"counts must be a positive number for each of two or more classes, not {counts!r}")
    running = sizes.cumsum()
    n, before, through, size = running[-1], running[:-1], running[1:], sizes[1:]
    column = np.arange(len(size))
    scores: Floats = (np.arange(len(sizes))[:, None] <= column) * np.sqrt(n * size / (before * through))
    scores[column + 1, column] = -np.sqrt(n * before / (size * through))
    return scores


@kernel
def row_norms(M: Floats) -> Floats:
    norms = np.empty(len(M))
    for j in range(len(M)):
        total = 0.0
        for k in range(M.shape[1]):
            total += M[j, k] * M[j, k]
        norms[j] = np.sqrt(total)
    return norms


@subroutine
def inner(A: Floats, B: Floats) -> float:
    a, b, total = A.ravel(), B.ravel(), 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel
def penalty(B: Floats, weights: Floats, ridge: float) -> float:
    """The penalty of equation (4), without α."""
    sizes, total = row_norms(B), 0.0
    for j in range(len(B)):
        total += sizes[j] * (weights[j] + ridge / 2 * sizes[j])
    return total


@kernel
def duality_gap(
    cost: float,
    alignment: float,
    rss: float,
    gradient_norms: Floats,
    weights: Floats,
    ridge: float,
    n_alpha: float,
) -> float:
    """n (primal - dual), at the dual point that the residual R gives.

    `cost` is the penalty of B, `alignment` is ⟨XB, R⟩, `rss` is ‖R‖², and `gradient_norms` holds ‖x_jᵀR‖.
    """
    if ridge > 0:
        excess = 0.0
        for j in range(len(gradient_norms)):
            over = max(gradient_norms[j] - n_alpha * weights[j], 0.0)
            excess += over * over
        return n_alpha * cost - alignment + excess / (2 * ridge * n_alpha)
    s = 1.0
    for j in range(len(gradient_norms)):
        if s * gradient_norms[j] > n_alpha * weights[j]:
            s = n_alpha * weights[j] / gradient_norms[j]
    return n_alpha * cost - s * alignment + (1 - s) ** 2 * rss / 2


@kernel
def working_gap(
    B: Floats, gradient: Floats, rss: float, weights: Floats, ridge: float, n_alpha: float
) -> float:
    """The gap over the rows of B alone, where `gradient` is XᵀR."""
    cost = penalty(B, weights, ridge)
    return duality_gap(cost, inner(B, gradient), rss, row_norms(gradient), weights, ridge, n_alpha)
