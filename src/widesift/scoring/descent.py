"""Block coordinate descent with Anderson acceleration, for working sets too large to factorise often."""

import numpy as np

from widesift._types import Floats
from widesift.scoring.gap import penalty, working_gap
from widesift.scoring.working_set import WorkingSet

# How many recent sweeps are combined. More saves few sweeps and makes each dearer.
MEMORY = 8


def descend(
    part: WorkingSet, B: Floats, weights: Floats, ridge: float, shift: float, limit: float, budget: int
) -> int | None:
    """Improve B in place, and return the sweeps that it took to a gap of `limit`, or None past `budget`."""
    start = part.state(B)
    # The state is affine in B, so the two are extrapolated together as one vector.
    point = np.concatenate([B.ravel(), start.ravel()])
    current, state = point[: B.size].reshape(B.shape), point[B.size :].reshape(start.shape)
    points, moves = np.empty((MEMORY, point.size)), np.empty((MEMORY, B.size))
    overlaps = np.empty((MEMORY, MEMORY))
    gap_per_move = 0.0

    def objective() -> float:
        return part.rss(current, state) / 2 + shift * penalty(current, weights, ridge)

    for sweep in range(budget):
        slot, kept = sweep % MEMORY, min(sweep + 1, MEMORY)
        moves[slot] = point[: B.size]
        part.sweep(current, state, weights, ridge, shift)
        moves[slot] -= point[: B.size]
        overlaps[slot, :kept] = overlaps[:kept, slot] = moves[:kept] @ moves[slot]
        # Near the solution the gap is proportional to the move, or with ridge to its square.
        move = overlaps[slot, slot] if ridge > 0 else overlaps[slot, slot] ** 0.5
        if gap_per_move * move <= limit:
            gap = working_gap(current, part.gradient(state), part.rss(current, state), weights, ridge, shift)
            if gap <= limit or move == 0:
                B[:] = current
                return sweep + 1
            gap_per_move = gap / move
        points[slot] = point
        if 0 < sweep < budget - 1:
            plain = objective()
            np.matmul(_mixture(overlaps[:kept, :kept]), points[:kept], out=point)
            if not objective() <= plain * (1 + 1e-14):
                point[:] = points[slot]
    B[:] = current
    return None


def _mixture(overlaps: Floats) -> Floats:
    """The weights, summing to one, whose combination of the moves is shortest."""
    damped = overlaps * (1 + 1e-10 * np.eye(len(overlaps)))
    weights: Floats = np.linalg.solve(damped, np.ones(len(overlaps)))
    return weights / weights.sum()  # type: ignore[no-any-return]
