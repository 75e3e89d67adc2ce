"""Extend the gaps on a pool to all p columns, for several alphas with one pass over X.

Each residual is aR₀ + bR₁ + E, for the residuals of a pass before the alphas and of one at or beyond the
last, so ‖x_jᵀR‖ ≤ |a| ‖x_jᵀR₀‖ + |b| ‖x_jᵀR₁‖ + ‖x_j‖ ‖E‖₂. The path is nearly straight, so this clears most
columns, and the rest are computed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widesift._runtime.blas import multiply_rows
from widesift._runtime.compiling import kernel
from widesift._types import Floats, Index
from widesift.scoring.array_ops import in_use
from widesift.scoring.objective import duality_gap, inner, penalty
from widesift.scoring.problem import Problem
from widesift.scoring.solvers.alpha_solver import Point
from widesift.scoring.solvers.pools import DensePool, GramPool, Pool

# Past this share of the columns, a full pass costs less than gathering them.
GATHER_SHARE = 0.15
# For this few alphas, one pass for all of them costs less than the bound saves.
FEW_POINTS = 3


@dataclass(frozen=True)
class FullPass:
    """A residual (q, rows) at some nα, and ‖x_jᵀR‖ for all p columns."""

    n_alpha: float
    R: Floats
    gradient_norms: Floats


@dataclass(frozen=True)
class Certificate:
    columns: Index  # those that any of the points uses
    coefs: Floats
    fitted: Floats
    gaps: Floats  # n (primal - dual)
    end: FullPass
    doubtful: Index  # the columns that the bound did not clear
    gradient_norms: Floats  # theirs, (points, doubtful)


def certify(
    problem: Problem,
    candidates: Index,
    pool: Pool,
    points: Sequence[Point],
    start: FullPass,
    end: FullPass | None,
    ridge: float,
    limit: float,
) -> Certificate:
    """Unless the pool's own gradients can be trusted to the `limit`, they too are computed from Y - XB.

    Any residual can serve as the `end`. Without one, a pass is made at the last point, or at all of them
    if they are few.
    """
    design, n_alphas = problem.design, np.array([point.n_alpha for point in points])
    coefs = np.array([point.B for point in points])
    used = np.flatnonzero(in_use(coefs).any(axis=0))
    used = used[candidates[used].argsort()]
    columns, coefs = candidates[used], coefs.take(used, axis=1)
    trusted = not isinstance(pool, GramPool) or _rounding(problem, candidates, points[-1]) < 1e-4 * limit
    at_hand = pool.X.take(used, axis=0) if isinstance(pool, DensePool) and len(problem.basis) == 0 else None
    fitted = problem.fitted(columns, coefs, at_hand)
    explained = problem.project(fitted)
    R = problem.Y - explained

    if end is None and len(points) <= FEW_POINTS:
        norms = design.gradient_norms(R)
        end = FullPass(points[-1].n_alpha, R[-1].copy(), norms[-1])
        unclear = (norms > n_alphas[:, None] * problem.weights).any(axis=0)
    else:
        norms, end = None, end or FullPass(points[-1].n_alpha, R[-1].copy(), design.gradient_norms(R[-1:])[0])
        unclear = _bound(problem, R, n_alphas, start, end) > problem.weights
    unclear[candidates] = not trusted
    doubtful = unclear.nonzero()[0]
    if norms is None and len(doubtful) <= GATHER_SHARE * len(unclear):
        norms = design.take(doubtful).gradient_norms(R) if len(doubtful) else np.empty((len(R), 0))
    else:
        norms = (design.gradient_norms(R) if norms is None else norms).take(doubtful, axis=1)

    gaps = np.array([point.gap for point in points])
    weights = problem.weights[doubtful]
    for i in ((norms > n_alphas[:, None] * weights).any(axis=1) | (not trusted)).nonzero()[0].tolist():
        own, all_weights = norms[i], weights
        if trusted:
            own = np.concatenate([own, np.linalg.norm(points[i].gradient, axis=1)])
            all_weights = np.concatenate([weights, problem.weights[candidates]])
        cost = penalty(np.ascontiguousarray(coefs[i]), problem.weights[columns], ridge)
        alignment, rss = float(np.vdot(explained[i], R[i])), float(np.vdot(R[i], R[i]))
        gaps[i] = duality_gap(cost, alignment, rss, own, all_weights, ridge, points[i].n_alpha)
    return Certificate(columns, coefs, fitted, np.maximum(gaps, 0.0), end, doubtful, norms)


def _rounding(problem: Problem, candidates: Index, last: Point) -> float:
    """How far off a gap may be whose gradients come from a Gram matrix, which loses digits to a large B."""
    lengths, weights = problem.lengths[candidates], problem.weights[candidates]
    sizes = np.linalg.norm(last.B, axis=1)
    rounding = 1e-15 * (sizes @ lengths + np.sqrt(problem.total)) * (lengths / weights).max()
    return float(rounding * (sizes @ weights) + (rounding / last.n_alpha) ** 2 * last.rss)


@kernel
def _departures(R: Floats, n_alphas: Floats, first: Floats, chord: Floats) -> Floats:
    """EEᵀ for each residual, where E is R / nα less the nearest point of the chord."""
    count, q, n = R.shape
    squares, E = np.empty((count, q, q)), np.empty((q, n))
    length = max(inner(chord, chord), 1e-300)
    for i in range(count):
        along = min(max((inner(R[i], chord) / n_alphas[i] - inner(first, chord)) / length, 0.0), 1.0)
        for k in range(q):
            for row in range(n):
                E[k, row] = R[i, k, row] / n_alphas[i] - first[k, row] - along * chord[k, row]
        multiply_rows(E, E, squares[i])
    return squares


def _bound(problem: Problem, R: Floats, n_alphas: Floats, start: FullPass, end: FullPass) -> Floats:
    """For each column, a bound on ‖x_jᵀR‖ / nα over all the residuals R."""
    first, last = start.R / start.n_alpha, end.R / end.n_alpha
    square = _departures(R, n_alphas, first, last - first)
    # The fourth root of tr((EEᵀ)⁴) is a little above the largest eigenvalue, and far cheaper.
    scale = max(float(square.max()), 1e-300)
    fourth = (square / scale) @ (square / scale)
    slack = np.sqrt(scale * np.einsum("ijk,ijk->i", fourth, fourth).max() ** 0.25)
    ends: Floats = np.maximum(start.gradient_norms / start.n_alpha, end.gradient_norms / end.n_alpha)
    return np.asarray(ends + (slack + 1e-12 * np.linalg.norm(last)) * problem.lengths)
