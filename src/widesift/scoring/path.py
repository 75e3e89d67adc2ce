"""Equation (4) along decreasing alphas, with a certificate over all p columns at each.

Several alphas are solved on a pool of likely columns. One pass over X then certifies them together,
from residuals computed anew, and shows which columns the next pool needs.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from widesift._runtime.threads import parallel_map
from widesift._types import Floats
from widesift.matrix.base import spans
from widesift.scoring.array_ops import in_use
from widesift.scoring.candidates import MOST_GROWTH, forecast, gram_columns, likely_columns, moved
from widesift.scoring.certificate import FEW_POINTS, Certificate, FullPass, certify
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.solvers.alpha_solver import AlphaSolver, Point
from widesift.scoring.solvers.least_squares import least_squares
from widesift.scoring.solvers.pools import DensePool, GramPool, Pool

# Newton's method needs a warm start, so alpha never falls by more than this factor in one step.
LONGEST_STEP = 0.5
# One pass certifies the alphas down to this fraction of the first. It reaches further for a few alphas, for
# the last ones if the pool before them sufficed, or for two classes, where passes are most of the work.
# Further still, the pool misses too many columns.
BATCH_REACH, LONG_REACH = 0.7, 0.55
# Once a sweep takes this many nanoseconds, alphas are solved in pairs, which two threads can share. One
# thread does the same, though the second starts from further away, so that the result is the same.
HEAVY_SWEEP = 100_000
# Past this many cells a path takes long enough for pairs to start sooner, down to a tenth of that.
LARGE_DESIGN = 2e6
# The residuals and gradient norms of a batch stay within this many cells.
BATCH_CELLS = 1 << 23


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
        self.limit = self.aim * self.unit
        self.walkers = [
            AlphaSolver(problem.total, problem.design.shape[0], self.ridge, self.limit) for _ in range(2)
        ]
        p = len(problem.weights)
        # Without ridge a twin is kept out; with ridge the twins share a coefficient.
        self.price = np.where((problem.leader == np.arange(p)) | (ridge > 0), problem.weights, np.inf)
        self.n_usable = int(np.count_nonzero(self.price < np.inf))
        self.columns = np.zeros(0, dtype=np.intp)
        self.pool: Pool | None = None
        self.growth, self.fell_short = 1, False
        shift = problem.n * problem.alpha_max
        # The last two solutions, on `columns`, and the two latest passes over X, which may be beyond them.
        self.points = [Point(shift, np.zeros((0, problem.q)), np.zeros((0, problem.q)), problem.total)] * 2
        self.anchors = [FullPass(shift, problem.Y, problem.pull)] * 2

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

    def learn_from(self, further: "Path") -> None:
        """Take the passes of a copy that went further, which spares one at each alpha between the two."""
        self.anchors = further.anchors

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
        steps, wanted = _with_stepping_stones(self.points[-1].shift / problem.n, alphas)
        n_rows, p = problem.design.shape
        most = max(1, BATCH_CELLS // max(p, n_rows * problem.q))
        done = 0
        while done < len(steps):
            ahead = steps[done : done + most] * problem.n
            usual, long = (-ahead).searchsorted((-BATCH_REACH * ahead[0], -LONG_REACH * ahead[0]), "right")
            finishes = long == len(ahead) and not self.fell_short
            count = long if problem.q == 1 or long <= FEW_POINTS or finishes else usual
            shifts = ahead[: count + count % 2 * (count > FEW_POINTS)]  # whole pairs
            certificate = self._solve_batch(shifts.tolist())
            keep = wanted[done : done + len(shifts)].nonzero()[0]
            if len(keep):
                coefs, gaps, fitted = (
                    certificate.coefs[keep],
                    certificate.gaps[keep],
                    certificate.fitted[keep],
                )
                if problem.design.rounding:
                    size = np.linalg.norm(coefs, axis=2) @ problem.lengths[certificate.columns]
                    gaps = gaps + 2 * problem.design.rounding * size * (size + np.sqrt(2 * self.unit))
                yield problem.solutions(
                    steps[done + keep], certificate.columns, coefs, gaps / self.unit, fitted
                )
            done += len(shifts)

    def _solve_batch(self, shifts: list[float]) -> Certificate:
        self.points = self.points.copy()  # a shallow copy of the path must stay where it was
        self._choose_pool(self._forecast(shifts[-1]))
        may_pair = len(shifts) > FEW_POINTS and self._heavy(len(self.columns))
        while ahead := shifts[len(self.points) - 2 :]:
            count = len(self.walkers) if may_pair and self._heavy() else 1
            self.points += self._steps([(self.points[-2], self.points[-1], shift) for shift in ahead[:count]])
        (start, end), self.fell_short = self._ends(shifts[-1]), False
        while True:
            points = self.points[2:]
            certificate = certify(
                self.problem, self.columns, self.pool, points, start, end, self.ridge, self._trusted()
            )
            end, urgency = certificate.end, self._missed(certificate, shifts)
            if urgency is None:
                self.points, self.anchors = self.points[-2:], [start, end]
                return certificate
            self.points[2:] = [
                point._replace(gap=gap) for point, gap in zip(points, certificate.gaps, strict=True)
            ]
            self.fell_short = True
            self.growth = min(2 * self.growth, MOST_GROWTH) if isinstance(self.pool, DensePool) else 1
            self._choose_pool(urgency)
            failed = [i for i, point in enumerate(self.points[2:], 2) if not point.gap <= self.limit]
            for span in spans(len(failed), len(self.walkers) if self._heavy() else 1):
                jobs = [(self.points[i], self.points[i], self.points[i].shift) for i in failed[span]]
                for i, point in zip(failed[span], self._steps(jobs), strict=True):
                    self.points[i] = point

    def _ends(self, shift: float) -> tuple[FullPass, FullPass | None]:
        """The passes between which a batch down to nα = `shift` is bounded. None is one still to be made."""
        before, last = self.anchors
        if last.shift < shift:
            return before, last
        # With no usable column outside the pool, there is nothing for a pass to find.
        return last, last if len(self.columns) == self.n_usable else None

    def _missed(self, certificate: Certificate, shifts: list[float]) -> Floats | None:
        """Each column's urgency, if the gaps are too large because of columns that the pool lacks."""
        failed = ~(certificate.gaps <= self.limit)
        if not failed.any():
            return None
        urgency = np.zeros(len(self.price))
        pulls = (certificate.pulls[failed] / np.array(shifts)[failed, None]).max(axis=0)
        urgency[certificate.doubtful] = pulls / self.price[certificate.doubtful]
        urgency[self.columns] = np.inf  # the pool only grows until the batch is certified
        return urgency if np.count_nonzero(urgency > 1) > len(self.columns) else None

    def _heavy(self, size: int = 0) -> bool:
        """Whether a sweep over that many columns, or else the active ones, is long enough for pairs."""
        assert self.pool is not None
        sweep = self.pool.costs(
            size or max(int(np.count_nonzero(self.points[-1].B[:, 0])), 1), self.problem.q
        )[0]
        return sweep > HEAVY_SWEEP * max(min(1.0, LARGE_DESIGN / math.prod(self.problem.design.shape)), 0.1)

    def _steps(self, jobs: list[tuple[Point, Point, float]]) -> list[Point]:
        """For each (point before last, last point, nα), the solution. Each job has a walker of its own."""
        pool, weights = self.pool, self.weights
        assert pool is not None
        if len(jobs) == 1:
            return [self.walkers[0].step(pool, weights, *jobs[0])]
        return parallel_map(lambda k: self.walkers[k].step(pool, weights, *jobs[k]), range(len(jobs)))

    def _forecast(self, shift: float) -> Floats:
        """How near each column will be to entering at nα = `shift`; infinite if it is in use."""
        urgency = forecast(self.anchors[0], self.anchors[1], shift) / self.price
        urgency[self.columns[in_use(np.array([point.B for point in self.points])).any(axis=0)]] = np.inf
        return urgency

    def _choose_pool(self, urgency: Floats) -> None:
        columns = likely_columns(urgency, self.problem.q, self.growth)
        if isinstance(self.pool, GramPool):
            columns = gram_columns(self.columns, columns, self.price, self.problem.design.shape[0])
            if len(columns) == len(self.columns):
                return
        place = np.full(len(urgency), -1)
        place[self.columns] = np.arange(len(self.columns))
        origins = place[columns]
        pool = self.problem.pool(columns, self.pool, origins)
        self.points = moved(self.points, origins, pool, same_form=type(pool) is type(self.pool))
        self.columns, self.pool, self.weights = columns, pool, self.price[columns]

    def _trusted(self) -> bool:
        """Whether the pool's gradients can certify. Those from a Gram matrix lose digits to a large B."""
        if not isinstance(self.pool, GramPool):
            return True
        last, lengths = self.points[-1], self.problem.lengths[self.columns]
        sizes = np.linalg.norm(last.B, axis=1)
        rounding = 1e-15 * (sizes @ lengths + np.sqrt(self.problem.total)) * (lengths / self.weights).max()
        return bool(
            rounding * (sizes @ self.weights) + (rounding / last.shift) ** 2 * last.rss < 1e-4 * self.limit
        )
