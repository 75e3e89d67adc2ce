"""Follow the path on a pool of candidate columns, one alpha at a time."""

from dataclasses import dataclass

import numpy as np

from widesift._compile import kernel
from widesift._types import Floats, Index
from widesift.scoring.descent import descend
from widesift.scoring.gap import duality_gap, inner, penalty, row_norms
from widesift.scoring.newton import newton
from widesift.scoring.working_set import MEMORY_BOUND, WorkingSet

# A column joins the working set when its gradient is predicted to come this close to the threshold.
NEAR = 0.99
# At most this many columns, or as many as it has, join the working set at once.
FIRST_ENTRANTS = 30
# The cost model counts multiply-adds. A sweep also pays this much for the Python around it.
SWEEP_OVERHEAD = 600_000
# Newton's matrices are square in the working set: 6,000 columns need about 1 GB.
LARGEST_NEWTON, MAX_SWEEPS = 6_000, 20_000
MAX_RETRIES = 3


@dataclass(frozen=True)
class Point:
    """A solution on the pool: nα, the coefficients (pool, q), and each column's ‖x_jᵀR‖."""

    shift: float
    B: Floats
    pull: Floats


class Walker:
    """Solves one alpha after another, by Newton's method or by descent, whichever has been cheaper."""

    def __init__(self, total: float, ridge: float, limit: float) -> None:
        self.total, self.ridge, self.limit = total, ridge, limit
        self.expected_sweeps = 12.0
        self.careful = False  # set once a solution has failed its certificate through rounding

    def step(self, pool: WorkingSet, weights: Floats, before: Point, last: Point, shift: float) -> Point:
        """The solution at nα = `shift`, from the two before it."""
        B, urgency = _extrapolate(
            before.B, last.B, before.pull, last.pull, weights, before.shift, last.shift, shift
        )
        retries, careful, working = 0, self.careful, _working_columns(urgency)
        while True:
            part, solution = pool.take(working), B.take(working, axis=0)
            if len(working):
                self._solve(part, solution, weights.take(working), shift, careful)
            gradient, rss = pool.check(part, working, solution)
            B[working] = solution
            pull, gap, outsiders = _review(B, gradient, rss, weights, self.ridge, shift, working, urgency)
            if gap <= self.limit or retries == MAX_RETRIES:
                return Point(shift, B, pull)
            if outsiders == 0:
                retries, careful = retries + 1, True
            working = _working_columns(urgency)

    def _solve(self, part: WorkingSet, B: Floats, weights: Floats, shift: float, careful: bool) -> None:
        (m, q), n = B.shape, part.n_rows
        limit = self.limit * (0.1 if careful else 0.9)
        by_samples = 0 < n <= m and not careful
        if by_samples:
            newton_cost = 2 * n * n * m + n**3 / 2 + m * m * (n / 2 + q) + m**3 / 6
        else:
            newton_cost = m * m * (min(n, part.sweep_cells() / m) / 2 + 4 * q) + 2 * m**3
        budget = newton_cost / (part.sweep_cells() * max(q, MEMORY_BOUND) + SWEEP_OVERHEAD)
        if m > LARGEST_NEWTON:
            descend(part, B, weights, self.ridge, shift, limit, MAX_SWEEPS)
            return
        if budget >= self.expected_sweeps and not careful:
            sweeps = descend(part, B, weights, self.ridge, shift, limit, int(2 * budget))
            self.expected_sweeps = 4 * budget if sweeps is None else (self.expected_sweeps + sweeps) / 2
            if sweeps is not None:
                return
        X, Y = (by_samples and part.samples()) or part.gram()
        newton(X, Y, self.total, by_samples, B, weights, self.ridge, shift, limit)


def _working_columns(urgency: Floats) -> Index:
    """The active columns, whose urgency is infinite, and the most urgent of the others."""
    working = (urgency > NEAR).nonzero()[0]
    if len(working) > FIRST_ENTRANTS:
        urgency = urgency.take(working)
        active = int(np.count_nonzero(urgency == np.inf))
        room = active + max(active, FIRST_ENTRANTS)
        if len(working) > room:
            return np.sort(working[np.argsort(-urgency, kind="stable")[:room]])
    return working


@kernel
def _extrapolate(
    B0: Floats,
    B1: Floats,
    pull0: Floats,
    pull1: Floats,
    weights: Floats,
    shift0: float,
    shift1: float,
    shift: float,
) -> tuple[Floats, Floats]:
    """A first guess at B, and how near each column will be to entering. Both are close to linear in α."""
    m, q = B1.shape
    reach = min((shift - shift1) / (shift1 - shift0), 4.0) if shift1 < shift0 else 0.0
    B, urgency = np.empty((m, q)), np.empty(m)
    for j in range(m):
        size = agreement = 0.0
        for k in range(q):
            B[j, k] = B1[j, k] + reach * (B1[j, k] - B0[j, k])
            size += abs(B1[j, k])
            agreement += B[j, k] * B1[j, k]
        if agreement <= 0:
            for k in range(q):
                B[j, k] = 0.0
        predicted = max((pull1[j] + reach * (pull1[j] - pull0[j])) / shift, pull1[j] / shift1)
        urgency[j] = np.inf if size > 0 else predicted / weights[j]
    return B, urgency


@kernel
def _review(
    B: Floats,
    gradient: Floats,
    rss: float,
    weights: Floats,
    ridge: float,
    shift: float,
    working: Index,
    urgency: Floats,
) -> tuple[Floats, float, int]:
    """Each column's pull, the gap on the pool, and how many columns outside the working set want in."""
    pull = row_norms(gradient)
    gap = duality_gap(penalty(B, weights, ridge), inner(B, gradient), rss, pull, weights, ridge, shift)
    outsiders = 0
    for j in range(len(B)):
        urgency[j] = pull[j] / (shift * weights[j])
    for j in working:
        urgency[j] = np.inf
    for j in range(len(B)):
        outsiders += 1 < urgency[j] < np.inf
    return pull, gap, outsiders
