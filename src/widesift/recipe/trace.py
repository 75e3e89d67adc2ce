"""The candidate models along one path: stopped at a panel size, and refitted, on request."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import pinvh

from widesift._types import Floats, Index
from widesift.recipe.training import Training
from widesift.scoring.path import LONGEST_STEP, Path
from widesift.scoring.problem import Problem, Solutions

# Halvings of the step in which a panel fills up. They place its alpha to within about 0.3%.
BISECTIONS = 8


@dataclass(frozen=True)
class Panel:
    """At most `max_features` beside the unpenalised ones, and whether to `refit` them without shrinkage."""

    max_features: int | None = None
    refit: bool = False


class Trace:
    """Solutions at decreasing alphas. From the alpha at which the panel would overflow, all are the last that fits."""

    def __init__(
        self, training: Training, ridge: float, panel: Panel, tol: float, aim: float = np.inf
    ) -> None:
        self.training, self.panel, self.path = training, panel, Path(training.problem, ridge, tol, aim)
        self.full = False
        if panel.max_features is not None:
            self._last = self.path.solve(np.array([training.problem.alpha_max]))

    def solve(self, alphas: Floats) -> Solutions:
        if self.panel.max_features is None:
            solutions = self.path.solve(alphas)
        else:
            solutions = Solutions.join([self._within_panel(alpha) for alpha in alphas.tolist()])
        return _refit(self.training.problem, solutions) if self.panel.refit else solutions

    def sizes(self, solutions: Solutions) -> Index:
        """How many penalised features each solution has."""
        penalised = np.isfinite(self.training.problem.weights[solutions.columns])
        selected, features = solutions.selected & penalised, self.training.coding.features[solutions.columns]
        if self.training.coding.levels and len(features):
            selected = np.logical_or.reduceat(selected, np.unique(features, return_index=True)[1], axis=1)
        return np.asarray(selected.sum(axis=1))

    def _within_panel(self, alpha: float) -> Solutions:
        if alpha >= self.training.problem.alpha_max:
            return self.path.solve(np.array([alpha]))
        while not self.full and (high := float(self._last.alphas[0])) > alpha:
            low = high * LONGEST_STEP
            low = alpha if alpha > low or low < 1e-9 * self.training.problem.alpha_max else low
            if not self._try(low):
                self.full = True
                for _ in range(BISECTIONS):
                    middle = (high + low) / 2
                    high, low = (middle, low) if self._try(middle) else (high, middle)
        return self._last

    def _try(self, alpha: float) -> bool:
        """Go on to `alpha` if the panel holds its solution."""
        path = copy.copy(self.path)
        solution = path.solve(np.array([alpha]))
        fits = bool(self.sizes(solution)[0] <= self.panel.max_features)
        if fits:
            self.path, self._last = path, solution
        return fits


def _refit(problem: Problem, solutions: Solutions) -> Solutions:
    """Least squares on each solution's columns, which makes its rule classical LDA on them."""
    columns = solutions.columns
    if len(columns) == 0:
        return solutions
    G, C = problem.design.gram(columns, len(columns), problem.response)
    unit = 1 / problem.lengths[columns, None]
    coefs = np.zeros_like(solutions.coefs)
    for B, used in zip(coefs, solutions.selected, strict=True):
        if used.any():
            inverse = pinvh((G * unit * unit.T)[np.ix_(used, used)], rtol=1e-10)
            B[used] = unit[used] * (inverse @ (unit * C)[used])
    across = coefs.transpose(0, 2, 1)
    return replace(
        solutions, coefs=coefs, cross=C.T @ coefs / problem.n, spread=across @ G @ coefs / problem.n
    )
