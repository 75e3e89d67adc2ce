"""Block coordinate descent with Anderson acceleration, for working sets too large to factorise often."""

import math

import numpy as np

from widesift._blas import LOWER, PLAIN, fortran
from widesift._compile import kernel
from widesift._lanes import aligned
from widesift._types import Floats
from widesift.scoring.gap import working_gap
from widesift.scoring.sweeps import Start
from widesift.scoring.working_set import Sweeper

# How many recent sweeps are combined. More saves few sweeps and makes each dearer.
MEMORY = 10
# Fewer are, down to half, if they would not stay within this many values (8 MB) and so in the cache.
HISTORY_CELLS = 1 << 21
# A move this many times the shortest so far (squared) means that the extrapolation has gone astray.
ASTRAY = 10.0
# float32 cannot shorten the move (squared) beyond this fraction of the first; a new start can.
RESOLUTION = 1e-11


class Descent:
    """Remembers, from one solve to the next, how the gap relates to the length of a move."""

    def __init__(self, ridge: float) -> None:
        self.ridge, self.gap_per_move = ridge, 0.0

    def solve(
        self,
        sweeper: Sweeper,
        B: Floats,
        gradient: Floats,
        rss: float,
        weights: Floats,
        shift: float,
        limit: float,
        budget: int,
    ) -> int | None:
        """Improve B in place, and return the number of sweeps, or None if `budget` was not enough."""
        start = Start(B, gradient, shift * weights, shift * self.ridge, np.empty(len(B)))
        shape = sweeper.state_shape(B.shape[1])
        # The state is linear in the change, so the two are extrapolated together as one vector.
        point = aligned((math.prod(shape) + B.size,), np.float32)
        point.fill(0)
        state, change = point[: -B.size].reshape(shape), point[-B.size :].reshape(B.shape)
        memory = max(MEMORY // 2, min(MEMORY, HISTORY_CELLS // point.size))
        points, moves = np.empty((memory, point.size), np.float32), np.empty((memory, B.size), np.float32)
        overlaps, step, solution = np.empty((memory, memory)), 0, B
        first = shortest = np.inf
        for sweep in range(1, budget + 1):
            sweeper.sweep(start, change, state, moves[step % memory])
            square = _record(moves, overlaps, step)
            if not square < np.inf:  # values beyond the range of float32
                return None
            first = square if sweep == 1 else first
            # Near the solution the gap is proportional to the move, or with ridge to its square.
            move, spent = square if self.ridge > 0 else math.sqrt(square), square <= RESOLUTION * first
            if self.gap_per_move * move <= limit or spent or sweep == budget:
                solution = (B + change) * (start.sizes > 0)[:, None]
                gap = working_gap(
                    solution, gradient + sweeper.gradient(state, B.shape[1]), rss, weights, self.ridge, shift
                )
                self.gap_per_move = gap / move if move > 0 and not spent else 0.0
                if gap <= limit or spent:
                    B[:] = solution
                    return sweep
            if square > ASTRAY * shortest:
                step, shortest = 0, square
            else:
                _extrapolate(point, points, overlaps, step)
                step, shortest = step + 1, min(shortest, square)
        B[:] = solution
        return None


@kernel
def _record(moves: Floats, overlaps: Floats, step: int) -> float:
    """Enter the newest move's products with the others, and return its squared length."""
    slot = step % len(moves)
    for other in range(min(step + 1, len(moves))):
        product = np.float32(0)
        for k in range(moves.shape[1]):
            product += moves[slot, k] * moves[other, k]
        overlaps[slot, other] = overlaps[other, slot] = product
    return float(overlaps[slot, slot])


@kernel
def _extrapolate(point: Floats, points: Floats, overlaps: Floats, step: int) -> None:
    """Move to the affine combination of recent points whose moves most nearly cancel."""
    slot, kept = step % len(points), min(step + 1, len(points))
    for k in range(len(point)):
        points[slot, k] = point[k]
    system, mixture, status = np.empty((kept, kept)), np.empty(kept), np.empty(1, np.int32)
    for a in range(kept):
        mixture[a] = 1.0
        for b in range(kept):
            system[a, b] = overlaps[a, b] * (1 + 1e-5 * (a == b))
    fortran("dposv", (LOWER, kept, 1, system, kept, mixture, kept, status))
    whole = 0.0
    for a in range(kept):
        whole += mixture[a]
    shares, size = np.empty(kept, np.float32), len(point)
    for a in range(kept):
        shares[a] = mixture[a] / whole
    if status[0] == 0:
        fortran("sgemv", (PLAIN, size, kept, np.float32(1), points, size, shares, 1, np.float32(0), point, 1))
