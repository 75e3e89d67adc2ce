"""The duality gap: the certificate of every solution."""

import numpy as np

from widesift._runtime.compiling import kernel, subroutine
from widesift._types import Floats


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
    """Σ w_j ‖B_j‖ + (ridge / 2) ‖B‖²."""
    sizes, total = row_norms(B), 0.0
    for j in range(len(B)):
        total += sizes[j] * (weights[j] + ridge / 2 * sizes[j])
    return total


@kernel
def duality_gap(
    cost: float, alignment: float, rss: float, pull: Floats, weights: Floats, ridge: float, shift: float
) -> float:
    """n (primal - dual), at the dual point that the residual R gives.

    `cost` is the penalty of B, `alignment` is ⟨XB, R⟩, `rss` is ‖R‖², and `pull` holds ‖x_jᵀR‖.
    """
    if ridge > 0:
        excess = 0.0
        for j in range(len(pull)):
            over = max(pull[j] - shift * weights[j], 0.0)
            excess += over * over
        return shift * cost - alignment + excess / (2 * ridge * shift)
    s = 1.0
    for j in range(len(pull)):
        if s * pull[j] > shift * weights[j]:
            s = shift * weights[j] / pull[j]
    return shift * cost - s * alignment + (1 - s) ** 2 * rss / 2


@kernel
def working_gap(
    B: Floats, gradient: Floats, rss: float, weights: Floats, ridge: float, shift: float
) -> float:
    """The gap over the rows of B alone, where `gradient` is XᵀR."""
    cost = penalty(B, weights, ridge)
    return duality_gap(cost, inner(B, gradient), rss, row_norms(gradient), weights, ridge, shift)
