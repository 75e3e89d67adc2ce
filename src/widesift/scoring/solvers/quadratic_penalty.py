"""The other penalty of Lemma 1: minimise ‖Y - XB‖² / 2n + α tr(BᵀAB), in closed form.

B = (XᵀX + 2nαA)⁻¹XᵀY = A⁻¹Xᵀ(XA⁻¹Xᵀ + 2nαI)⁻¹Y. One eigendecomposition, of the smaller side, serves every α.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from widesift._runtime.threads import spans
from widesift._types import Floats
from widesift.scoring.problem import Problem, Solutions

# Second differences alone leave straight lines unpenalised. This much of the identity makes A definite.
SMOOTH_RIDGE = 1e-4
# A⁻¹Xᵀ is formed for this many cells at a time.
CHUNK_CELLS = 1 << 22
# A closed form misses this gap only when α is lost in the rounding of XᵀX.
LARGEST_GAP = 1e-6


def smoothness_penalty(p: int) -> Any:
    """DᵀD for the second differences D of neighbouring coefficients, plus a little of the identity."""
    identity = sparse.eye_array(p, format="csr")
    D = identity[2:] - 2 * identity[1:-1] + identity[:-2]
    return D.T @ D + SMOOTH_RIDGE * identity


def inverse_of(A: Any) -> Callable[[Floats], Floats]:
    """V → A⁻¹V. Raises `ValueError` unless A is symmetric and positive definite."""
    try:
        factor = splu(A.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
        pivots = factor.U.diagonal()
        definite = (factor.perm_r == factor.perm_c).all() and (pivots > 1e-13 * A.diagonal().max()).all()
    except RuntimeError:
        definite = False
    if not definite or abs(A - A.T).max() > 1e-10 * abs(A).max():
        raise ValueError(
            "penalty must be symmetric and positive definite; add a small multiple of the identity"
        )
    return factor.solve  # type: ignore[no-any-return]


class QuadraticPath:
    """The solutions of one problem for a sparse positive definite A over its columns."""

    def __init__(self, problem: Problem, A: Any) -> None:
        self.problem, self.A, self.divide = problem, A, inverse_of(A)
        design = problem.design
        (n, p), self.everything = design.shape, np.arange(design.shape[1])
        self.by_samples = n < p
        if self.by_samples:
            kernel = np.empty((n, n))
            for span in spans(n, max(1, CHUNK_CELLS // p)):
                units = np.eye(span.stop - span.start, n, span.start)
                kernel[span] = design.times(self.everything, self.divide(design.cross(units).T))
            values, self.vectors = design.matrix.eigh(kernel)
            right = problem.Y.T
        else:
            gram, right = design.gram(self.everything, p, problem.Y)
            values, self.vectors = linalg.eigh(gram, A.toarray())
        # Directions that X lacks are rounding, which a small α would blow up.
        self.values = np.where(values > 1e-14 * values[-1], values, np.inf)
        self.coordinates = self.vectors.T @ right
        # Beyond this α only the size of B changes, and the rule does not feel that.
        self.top = 5 * float(values[-1]) / problem.n or 1.0

    def solve(self, alphas: Floats) -> Solutions:
        problem, design = self.problem, self.problem.design
        coefs = self.vectors @ (
            self.coordinates / (self.values + 2 * problem.n * alphas[:, None])[:, :, None]
        )
        if self.by_samples:
            coefs = np.array([self.divide(design.cross(dual.T).T) for dual in coefs])
        fitted, gaps = problem.fitted(self.everything, coefs), np.empty(len(alphas))
        for i, alpha in enumerate(alphas):  # the gap at the dual point R, as for the sparse penalty
            slope = design.cross(problem.Y - fitted[i]).T / problem.n - 2 * alpha * (self.A @ coefs[i])
            gaps[i] = np.vdot(slope, self.divide(slope)) / (2 * alpha * problem.q)
        if not (gaps <= LARGEST_GAP).all():
            raise ValueError(
                f"alpha={alphas[gaps.argmax()]:.3g} is too small to solve for in float64; use a larger one"
            )
        varying = design.inverse_scale.nonzero()[0]
        return problem.solutions(alphas, varying, coefs[:, varying], gaps, fitted)
