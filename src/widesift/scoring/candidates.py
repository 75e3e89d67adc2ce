"""The candidates: the few columns on which a batch of alphas is solved, and how they are chosen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Floats, Index
from widesift.scoring.array_ops import in_use
from widesift.scoring.certificate import Certificate, FullPass
from widesift.scoring.problem import Problem
from widesift.scoring.solvers.alpha_solver import Point, reach
from widesift.scoring.solvers.pools import DensePool, GramPool, Pool, make_pool

# The pool takes the columns whose gradient is predicted to come within this fraction of the threshold,
# over √q since a norm of more responses wanders less, ...
POOL_MARGIN = 0.15
# ... up to this many, or twice the active ones, beside those. Dense columns are cheap, so each time that
# a pool of them falls short the limit doubles, up to this factor.
POOL_FLOOR, MOST_GROWTH = 300, 4
# Each addition to a Gram matrix reads all its columns again, so past this share of them it takes the rest.
NEARLY_ALL = 0.7


@dataclass(frozen=True)
class Candidates:
    """Some `columns`, and the `pool` that holds their values. A KKT ratio of infinity keeps a column in."""

    problem: Problem
    usable_weights: Floats  # for all p columns; infinite for one that may never enter
    n_usable: int
    columns: Index
    pool: Pool
    growth: int = 1
    fell_short: bool = False  # whether they had to be widened for their batch

    @classmethod
    def none(cls, problem: Problem, ridge: float) -> "Candidates":
        # Without ridge a twin is kept out; with ridge the twins share a coefficient.
        allowed = (problem.leader == np.arange(len(problem.leader))) | (ridge > 0)
        weights, pool = np.where(allowed, problem.weights, np.inf), DensePool(problem.Y[:0], problem.Y)
        return cls(problem, weights, int(np.count_nonzero(weights < np.inf)), np.zeros(0, np.intp), pool)

    @property
    def weights(self) -> Floats:
        return self.usable_weights[self.columns]

    @property
    def are_all(self) -> bool:
        return len(self.columns) == self.n_usable

    def forecast(
        self, passes: Sequence[FullPass], points: list[Point], n_alpha: float
    ) -> tuple["Candidates", list[Point]]:
        """The columns in use, and those that a line through two passes brings near to entering at that nα."""
        before, last = passes
        ahead = reach(before.n_alpha, last.n_alpha, n_alpha)
        norms = _nearness(before.gradient_norms, last.gradient_norms, ahead, last.n_alpha, n_alpha)
        kkt_ratios = norms / self.usable_weights
        kkt_ratios[self.columns[in_use(np.array([point.B for point in points])).any(axis=0)]] = np.inf
        return self._chosen(kkt_ratios, points, self.growth, fell_short=False)

    def missed(self, certificate: Certificate, n_alphas: list[float], limit: float) -> Floats | None:
        """Each column's KKT ratio, if gaps are above the limit because of columns that are no candidates."""
        failed = ~(certificate.gaps <= limit)
        if not failed.any():
            return None
        kkt_ratios = np.zeros(len(self.usable_weights))
        norms = (certificate.gradient_norms[failed] / np.array(n_alphas)[failed, None]).max(axis=0)
        kkt_ratios[certificate.doubtful] = norms / self.usable_weights[certificate.doubtful]
        kkt_ratios[self.columns] = np.inf  # the candidates only grow until the batch is certified
        return kkt_ratios if np.count_nonzero(kkt_ratios > 1) > len(self.columns) else None

    def widened(self, kkt_ratios: Floats, points: list[Point]) -> tuple["Candidates", list[Point]]:
        growth = min(2 * self.growth, MOST_GROWTH) if isinstance(self.pool, DensePool) else 1
        return self._chosen(kkt_ratios, points, growth, fell_short=True)

    def _chosen(
        self, kkt_ratios: Floats, points: list[Point], growth: int, *, fell_short: bool
    ) -> tuple["Candidates", list[Point]]:
        """The next candidates, and the points on them."""
        columns, pool = _likeliest(kkt_ratios, self.problem.q, growth), self.pool
        if isinstance(pool, GramPool):  # its entries are dear, so it keeps its columns, in their places
            if NEARLY_ALL * self.n_usable < len(columns) and self.n_usable < self.problem.design.shape[0]:
                columns = (self.usable_weights < np.inf).nonzero()[0]
            columns = np.concatenate([self.columns, np.setdiff1d(columns, self.columns)])
        if not isinstance(pool, GramPool) or len(columns) > len(self.columns):
            place = np.full(len(kkt_ratios), -1)
            place[self.columns] = np.arange(len(self.columns))
            pool = make_pool(self.problem, columns, self.pool, place[columns])
            points = _moved(points, place[columns], pool, same_form=type(pool) is type(self.pool))
        return replace(self, columns=columns, pool=pool, growth=growth, fell_short=fell_short), points


def _likeliest(kkt_ratios: Floats, q: int, growth: int) -> Index:
    """The columns that are kept in and the nearest to entering, in that order, so the idle lie together."""
    columns = (kkt_ratios > 1 - POOL_MARGIN / math.sqrt(q)).nonzero()[0]
    keys = -kkt_ratios[columns]
    held = int(np.count_nonzero(keys == -np.inf))
    room = held + growth * max(POOL_FLOOR, 2 * held)
    if len(columns) > room:
        best = np.sort(keys.argpartition(room)[:room])
        columns, keys = columns[best], keys[best]
    return columns[keys.argsort(kind="stable")]


def _moved(points: Sequence[Point], origins: Index, pool: Pool, same_form: bool) -> list[Point]:
    """The points on a new pool, whose columns were at `origins` in the old one, or at -1 if they are new."""
    coefs, gradients = np.zeros((2, len(points), len(origins), points[0].B.shape[1]))
    for point, B, gradient in zip(points, coefs, gradients, strict=True):
        _carry(point.B, point.gradient, origins, B, gradient)
    # The residuals stay as they are, so only the entrants' gradients are unknown. But those from a Gram
    # matrix are less precise, and do not carry over to another form.
    entrants = (origins < 0).nonzero()[0] if same_form else np.arange(len(origins))
    if len(entrants):
        gradients[:, entrants] = pool.gradients(coefs, entrants)
    return [
        Point(point.n_alpha, coefs[i], gradients[i], point.rss, point.gap) for i, point in enumerate(points)
    ]


@kernel
def _nearness(before: Floats, last: Floats, reach: float, last_n_alpha: float, n_alpha: float) -> Floats:
    """Each gradient's norm over nα, as it is or as a line predicts it, whichever is larger."""
    out = np.empty(len(last))
    for j in range(len(last)):
        out[j] = max((last[j] + reach * (last[j] - before[j])) / n_alpha, last[j] / last_n_alpha)
    return out


@kernel
def _carry(B: Floats, gradient: Floats, origins: Index, to_B: Floats, to_gradient: Floats) -> None:
    """Copy each row from its origin, unless that is negative."""
    for j in range(len(origins)):
        for k in range(B.shape[1] if origins[j] >= 0 else 0):
            to_B[j, k], to_gradient[j, k] = B[origins[j], k], gradient[origins[j], k]
