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
from widesift.scoring.solvers.pools import DensePool, Pool

# Past this share of the columns, a full pass costs less than gathering them.
GATHER_SHARE = 0.15
# For this few alphas, one pass for all of them costs less than the bound saves.
FEW_POINTS = 3


@dataclass(frozen=True)
class FullPass:
    """A residual (q, rows) at nα = `shift`, and ‖x_jᵀR‖ for all p columns."""

    shift: float
    R: Floats
    pull: Floats


@dataclass(frozen=True)
class Certificate:
    columns: Index  # those that any of the points uses
    coefs: Floats
    fitted: Floats
    gaps: Floats  # n (primal - dual)
    end: FullPass
    doubtful: Index  # the columns that the bound did not clear
    pulls: Floats  # theirs, (points, doubtful)


def certify(
    problem: Problem,
    pool: Index,
    values: Pool | None,
    points: Sequence[Point],
    start: FullPass,
    end: FullPass | None,
    ridge: float,
    trusted: bool,
) -> Certificate:
    """Unless the pool's own gradients are `trusted`, they too are computed anew from Y - XB.

    Any residual can serve as the `end`. Without one, a pass is made at the last point, or at all of them
    if they are few.
    """
    design, shifts = problem.design, np.array([point.shift for point in points])
    coefs = np.array([point.B for point in points])
    used = np.flatnonzero(in_use(coefs).any(axis=0))
    used = used[pool[used].argsort()]
    columns, coefs = pool[used], coefs.take(used, axis=1)
    at_hand = (
        values.X.take(used, axis=0) if isinstance(values, DensePool) and len(problem.basis) == 0 else None
    )
    fitted = problem.fitted(columns, coefs, at_hand)
    explained = problem.project(fitted)
    R = problem.Y - explained

    if end is None and len(points) <= FEW_POINTS:
        pulls = design.gradient_norms(R)
        end = FullPass(points[-1].shift, R[-1].copy(), pulls[-1])
        unclear = (pulls > shifts[:, None] * problem.weights).any(axis=0)
    else:
        pulls, end = None, end or FullPass(points[-1].shift, R[-1].copy(), design.gradient_norms(R[-1:])[0])
        unclear = _bound(problem, R, shifts, start, end) > problem.weights
    unclear[pool] = not trusted
    doubtful = unclear.nonzero()[0]
    if pulls is None and len(doubtful) <= GATHER_SHARE * len(unclear):
        pulls = design.take(doubtful).gradient_norms(R) if len(doubtful) else np.empty((len(R), 0))
    else:
        pulls = (design.gradient_norms(R) if pulls is None else pulls).take(doubtful, axis=1)

    gaps = np.array([point.gap for point in points])
    weights = problem.weights[doubtful]
    for i in ((pulls > shifts[:, None] * weights).any(axis=1) | (not trusted)).nonzero()[0].tolist():
        pull, all_weights = pulls[i], weights
        if trusted:
            pull = np.concatenate([pull, np.linalg.norm(points[i].gradient, axis=1)])
            all_weights = np.concatenate([weights, problem.weights[pool]])
        cost = penalty(np.ascontiguousarray(coefs[i]), problem.weights[columns], ridge)
        alignment, rss = float(np.vdot(explained[i], R[i])), float(np.vdot(R[i], R[i]))
        gaps[i] = duality_gap(cost, alignment, rss, pull, all_weights, ridge, points[i].shift)
    return Certificate(columns, coefs, fitted, np.maximum(gaps, 0.0), end, doubtful, pulls)


@kernel
def _departures(R: Floats, shifts: Floats, first: Floats, chord: Floats) -> Floats:
    """EEᵀ for each residual, where E is R / nα less the nearest point of the chord."""
    count, q, n = R.shape
    squares, E = np.empty((count, q, q)), np.empty((q, n))
    length = max(inner(chord, chord), 1e-300)
    for i in range(count):
        along = min(max((inner(R[i], chord) / shifts[i] - inner(first, chord)) / length, 0.0), 1.0)
        for k in range(q):
            for row in range(n):
                E[k, row] = R[i, k, row] / shifts[i] - first[k, row] - along * chord[k, row]
        multiply_rows(E, E, squares[i])
    return squares


def _bound(problem: Problem, R: Floats, shifts: Floats, start: FullPass, end: FullPass) -> Floats:
    """For each column, a bound on ‖x_jᵀR‖ / nα over all the residuals R."""
    first, last = start.R / start.shift, end.R / end.shift
    square = _departures(R, shifts, first, last - first)
    # The fourth root of tr((EEᵀ)⁴) is a little above the largest eigenvalue, and far cheaper.
    scale = max(float(square.max()), 1e-300)
    fourth = (square / scale) @ (square / scale)
    slack = np.sqrt(scale * np.einsum("ijk,ijk->i", fourth, fourth).max() ** 0.25)
    ends: Floats = np.maximum(start.pull / start.shift, end.pull / end.shift)
    return np.asarray(ends + (slack + 1e-12 * np.linalg.norm(last)) * problem.lengths)
