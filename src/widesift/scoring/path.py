"""The solver's loop: equation (4) along decreasing alphas, with a certificate over all p columns at each."""

import warnings
from collections.abc import Iterator

import numpy as np

from widesift._types import Floats
from widesift.scoring.batches import next_batch, with_stepping_stones
from widesift.scoring.candidates import Candidates
from widesift.scoring.certificate import Certificate, FullPass, certify
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.solvers.alpha_solver import Point
from widesift.scoring.solvers.least_squares import least_squares
from widesift.scoring.solvers.pairing import BatchSolver


class Path:
    """The solutions of one problem and ridge. Each call goes on from the alpha where the last one ended.

    A shallow copy of a path can go further and leave the original where it was.
    """

    def __init__(self, problem: Problem, ridge: float, tol: float) -> None:
        self.problem, self.ridge, self.tol = problem, float(ridge), tol
        self.unit = problem.n * problem.q / 2  # n times the objective at B = 0
        self.limit = tol * self.unit
        self.solver = BatchSolver(problem, self.ridge, self.limit)
        self.candidates = Candidates.none(problem, self.ridge)
        n_alpha, empty = problem.n * problem.alpha_max, np.zeros((0, problem.q))
        # The last two solutions, on the candidates, and the two latest passes, which may be beyond them.
        self.points = [Point(n_alpha, empty, empty, problem.total)] * 2
        self.passes = [FullPass(n_alpha, problem.Y, problem.gradient_norms)] * 2

    def _solve_batch(self, n_alphas: list[float]) -> Certificate:
        """Several alphas are solved on a few likely columns, and one pass over X certifies them all."""
        # Choose the columns that the last two passes predict will be needed.
        candidates, points = self.candidates.forecast(self.passes, self.points, n_alphas[-1])
        # Solve each alpha on those columns, starting from the two solutions before it.
        points = self.solver.extend(candidates.pool, candidates.weights, points, n_alphas)
        start, end = self._ends(n_alphas[-1], candidates)
        while True:
            # Certify the solutions over all the columns.
            columns, pool = candidates.columns, candidates.pool
            certificate = certify(self.problem, columns, pool, points[2:], start, end, self.ridge, self.limit)
            end, kkt_ratios = certificate.end, candidates.missed(certificate, n_alphas, self.limit)
            if kkt_ratios is None:
                break
            # Some other columns should have entered: add them, and solve again where they matter.
            points[2:] = [
                point._replace(gap=gap) for point, gap in zip(points[2:], certificate.gaps, strict=True)
            ]
            candidates, points = candidates.widened(kkt_ratios, points)
            points[2:] = self.solver.correct(candidates.pool, candidates.weights, points[2:])
        self.candidates, self.points, self.passes = candidates, points[-2:], [start, end]
        return certificate

    def _ends(self, n_alpha: float, candidates: Candidates) -> tuple[FullPass, FullPass | None]:
        """The passes between which a batch down to that nα is bounded. None is one still to be made."""
        before, last = self.passes
        if last.n_alpha < n_alpha:
            return before, last
        # With no usable column left out, there is nothing for a pass to find.
        return last, last if candidates.are_all else None

    def _descend(self, alphas: Floats) -> Iterator[Solutions]:
        problem = self.problem
        steps, wanted = with_stepping_stones(self.points[-1].n_alpha / problem.n, alphas)
        while len(steps):
            batch = next_batch(problem, steps, self.candidates.fell_short)
            found, keep = self._solve_batch(batch), wanted[: len(batch)].nonzero()[0]
            if len(keep):
                coefs, gaps = found.coefs[keep], found.gaps[keep]
                if problem.design.rounding:  # the most that a compressed design can be off by
                    size = np.linalg.norm(coefs, axis=2) @ problem.lengths[found.columns]
                    gaps = gaps + 2 * problem.design.rounding * size * (size + np.sqrt(2 * self.unit))
                yield problem.solutions(
                    steps[keep], found.columns, coefs, gaps / self.unit, found.fitted[keep]
                )
            steps, wanted = steps[len(batch) :], wanted[len(batch) :]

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
        self.passes = further.passes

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
