"""Equation (4) along decreasing alphas, with a certificate over all p columns at each.

Several alphas are solved on a pool of likely columns. One pass over X then certifies them together,
from residuals computed anew, and shows which columns the next pool needs.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from widesift._types import Floats, Index
from widesift.scoring.gap import duality_gap, penalty
from widesift.scoring.least_squares import least_squares
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.walk import Point, Walker
from widesift.scoring.working_set import GramSet, WorkingSet

# Newton's method needs a warm start, so alpha never falls by more than this factor in one step.
LONGEST_STEP = 0.5
# One pass certifies the alphas down to this fraction of the last one, and at most this many.
BATCH_REACH, BATCH_SIZE = 0.55, 16
# The residuals and gradient norms of a batch stay within this many cells.
BATCH_CELLS = 1 << 23
# The pool takes the columns whose gradient is predicted to come this close to the threshold ...
POOL_MARGIN = 0.85
# ... up to this many, or three times the active ones.
POOL_FLOOR = 400


def _with_stepping_stones(start: float, alphas: Floats) -> tuple[Floats, Floats]:
    """The alphas with others between those too far apart, and which of the result were asked for."""
    steps, wanted = [], []
    for alpha in alphas.tolist():
        count = max(1, math.ceil(math.log(alpha / start) / math.log(LONGEST_STEP) - 1e-9))
        steps += [start * (alpha / start) ** (k / count) for k in range(1, count)] + [alpha]
        wanted += [False] * (count - 1) + [True]
        start = alpha
    return np.array(steps), np.array(wanted)


class Path:
    """The solutions of one problem and ridge. Each call goes on from the alpha where the last one ended.

    The solver works to a gap of `aim`, if that is smaller than `tol`, and warns of a gap above `tol`.
    """

    def __init__(self, problem: Problem, ridge: float, tol: float, aim: float = np.inf) -> None:
        self.problem, self.ridge, self.tol = problem, float(ridge), tol
        self.unit = problem.n * problem.q / 2  # n times the objective at B = 0
        self.aim = min(tol, aim)
        self.walker = Walker(problem.total, self.ridge, self.aim * self.unit)
        p = len(problem.weights)
        # Without ridge a twin is kept out; with ridge the twins share a coefficient.
        self.price = np.where((problem.leader == np.arange(p)) | (ridge > 0), problem.weights, np.inf)
        self.columns = np.zeros(0, dtype=np.intp)
        self.pool: WorkingSet | None = None
        # The last two certified points: B on `columns`, and the pull of all p columns.
        self.before = self.last = Point(problem.n * problem.alpha_max, np.zeros((0, problem.q)), problem.pull)

    def solve(self, alphas: Floats) -> Solutions:
        """The solutions at `alphas` together, on the columns that they use."""
        return Solutions.join(list(self.follow(alphas))).take(slice(None))

    def follow(self, alphas: Floats) -> Iterator[Solutions]:
        """Yield the solutions at `alphas`, which must not increase, a few at a time."""
        problem = self.problem
        above, rest = alphas[alphas >= problem.alpha_max], alphas[alphas < problem.alpha_max]
        if len(above):
            count, q = len(above), problem.q
            fitted = np.zeros((count, q, problem.design.shape[0]))
            yield problem.solutions(
                above, np.zeros(0, np.intp), np.zeros((count, 0, q)), np.zeros(count), fitted
            )
        yield from map(self._checked, self._descend(rest[rest > 0]))
        if len(rest) and rest[-1] == 0:
            yield self._checked(least_squares(problem)).take(
                np.zeros(np.count_nonzero(rest == 0), dtype=np.intp)
            )

    def _checked(self, solutions: Solutions) -> Solutions:
        if not (solutions.gaps <= self.tol).all():
            from sklearn.exceptions import ConvergenceWarning

            worst = int(solutions.gaps.argmax())
            warnings.warn(
                f"the duality gap at alpha={solutions.alphas[worst]:.3g} is {solutions.gaps[worst]:.2g}, "
                f"above tol={self.tol:.2g}; use a larger alpha or tol, or some ridge",
                ConvergenceWarning,
                stacklevel=2,
            )
        return solutions

    def _descend(self, alphas: Floats) -> Iterator[Solutions]:
        problem = self.problem
        steps, wanted = _with_stepping_stones(self.last.shift / problem.n, alphas)
        n_rows, p = problem.design.shape
        most = max(1, min(BATCH_SIZE, BATCH_CELLS // max(p, n_rows * problem.q)))
        done, suspects = 0, np.zeros(p)
        while done < len(steps):
            ahead = steps[done : done + most] * problem.n
            shifts = ahead[: max(1, np.count_nonzero(ahead >= BATCH_REACH * ahead[0]))]
            self._choose_pool(shifts[-1], suspects)
            points = self._walk(shifts)
            coefs = np.array([point.B for point in points])
            used = coefs.any(axis=(0, 2))
            columns, coefs = self.columns[used], coefs[:, used]
            fitted, pulls, gaps = self._certify(shifts, columns, coefs)

            failed = (~(gaps <= self.aim)).nonzero()[0]
            good, suspects = len(shifts), np.zeros(p)
            if len(failed):
                good = int(failed[0])
                suspects = (pulls[good:] / shifts[good:, None]).max(axis=0) / self.price
                good += not self._can_mend(pulls[good] / shifts[good])
            for i in range(max(good - 2, 0), good):
                self.before, self.last = self.last, Point(points[i].shift, points[i].B, pulls[i])
            keep = wanted[done : done + good].nonzero()[0]
            if len(keep):
                yield problem.solutions(steps[done + keep], columns, coefs[keep], gaps[keep], fitted[keep])
            done += good

    def _choose_pool(self, shift: float, suspects: Floats) -> None:
        """Gather the columns that may be active down to nα = `shift`."""
        before, last = self.before, self.last
        reach = (shift - last.shift) / (last.shift - before.shift) if last.shift < before.shift else 0.0
        predicted = (last.pull + reach * (last.pull - before.pull)) / shift
        urgency = np.maximum(np.maximum(predicted, last.pull / last.shift) / self.price, suspects)
        held: Any = last.B.any(axis=1) | before.B.any(axis=1)
        if suspects.any():  # the pool only grows until this alpha is certified
            urgency[suspects > 1] += urgency.max()
            held[:] = True
        urgency[self.columns[held]] = np.inf
        columns = (urgency > POOL_MARGIN).nonzero()[0]
        room = int(held.sum()) + max(POOL_FLOOR, 2 * int(held.sum()))
        if len(columns) > room:
            columns = np.sort(columns[np.argsort(-urgency[columns], kind="stable")[:room]])
        if isinstance(self.pool, GramSet):  # dear to build, so build it seldom
            if np.isin(columns, self.columns).all():
                return
            allowed = np.isfinite(self.price).nonzero()[0]
            room = min(2 * len(columns), max(len(columns), self.problem.design.shape[0] - 1))
            columns = np.sort(allowed[np.argsort(-urgency[allowed], kind="stable")[:room]])

        def moved(point: Point) -> Point:
            B = np.zeros((len(columns), point.B.shape[1]))
            B[columns.searchsorted(self.columns[held])] = point.B[held]
            return Point(point.shift, B, point.pull)

        self.before, self.last = moved(before), moved(last)
        self.pool = None  # free the old pool before the new one is built
        self.columns, self.pool = columns, self.problem.working_set(columns)

    def _walk(self, shifts: Floats) -> list[Point]:
        assert self.pool is not None
        weights = self.price[self.columns]
        points = [Point(point.shift, point.B, point.pull[self.columns]) for point in (self.before, self.last)]
        for shift in shifts.tolist():
            points.append(self.walker.step(self.pool, weights, points[-2], points[-1], shift))
        return points[2:]

    def _certify(self, shifts: Floats, columns: Index, coefs: Floats) -> tuple[Floats, Floats, Floats]:
        """XB, the pull of every column, and the relative gap of each B."""
        problem = self.problem
        fitted = problem.fitted(columns, coefs)
        explained = problem.project(fitted)
        R = problem.Y - explained
        pulls = problem.design.gradient_norms(R)
        alignments, rss = np.einsum("iqn,iqn->i", explained, R), np.einsum("iqn,iqn->i", R, R)
        weights, gaps = problem.weights[columns], np.empty(len(shifts))
        for i, shift in enumerate(shifts.tolist()):
            cost = penalty(np.ascontiguousarray(coefs[i]), weights, self.ridge)
            gaps[i] = duality_gap(cost, alignments[i], rss[i], pulls[i], problem.weights, self.ridge, shift)
        return fitted, pulls, np.maximum(gaps / self.unit, 0.0)

    def _can_mend(self, pull: Floats) -> bool:
        """Whether a failed certificate, with `pull` in units of nα, leaves anything to try."""
        outside = pull > self.problem.weights
        outside[self.columns] = False
        if (outside & np.isfinite(self.price)).any():
            return True
        if not self.walker.careful:
            self.walker.careful = True
            return True
        return False
