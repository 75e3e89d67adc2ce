"""The candidate models along one path, for either penalty."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import pinvh

from widesift._types import Floats, Index
from widesift.recipe.training import Training
from widesift.scoring.batches import LONGEST_STEP
from widesift.scoring.panel import ForwardSearch
from widesift.scoring.path import Path
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.solvers.quadratic_penalty import QuadraticPath

# Halvings of the step in which a panel fills up. They place its alpha to within about 0.3%.
BISECTIONS = 8
# Held-out losses do not feel a gap of the first size. At 1e-6, a feature on the very edge of selection can
# still come out either way, so by default a final model is solved further.
TUNING_TOL, FINAL_TOL = 1e-5, 1e-8


class FoldPath(Protocol):
    """One fold's solutions at decreasing alphas."""

    training: Training
    top: float  # the largest alpha worth trying
    full: bool  # whether smaller alphas will change nothing

    def solve(self, alphas: Floats) -> Solutions: ...

    def sizes(self, solutions: Solutions) -> Index:
        """How many penalised features each solution has."""


@dataclass(frozen=True)
class SparsePenalty:
    """At most `max_features` beside the unpenalised ones, and whether to `refit` them without shrinkage."""

    tol: float
    max_features: int | None = None
    refit: bool = False
    # Whether held-out losses that have stopped falling will not fall again.
    turns_once: ClassVar[bool] = True

    def fold_path(self, training: Training, ridge: float, final: bool) -> FoldPath:
        tol, problem = self.tol if final else max(self.tol, TUNING_TOL), training.problem
        # With a ridge, twins would enter together, and fill a panel with copies.
        if self.max_features is not None and ridge > 0:
            problem = problem.without((problem.leader != np.arange(len(problem.leader))).nonzero()[0])
        return _SparseFoldPath(
            training, replace(self, max_features=self.room(training)), Path(problem, ridge, tol)
        )

    def room(self, training: Training) -> int | None:
        """How many features the penalty may select, beside the references of a library."""
        return None if self.max_features is None else self.max_features - len(training.normalizer.references)


@dataclass(frozen=True)
class QuadraticPenalty:
    """tr(BᵀAB), where an A of None is the identity."""

    A: Any
    turns_once: ClassVar[bool] = False  # they are flat at first

    def fold_path(self, training: Training, ridge: float, final: bool) -> FoldPath:
        identity = sparse.eye_array(len(training.coding), format="csc")
        return _QuadraticFoldPath(
            training, QuadraticPath(training.problem, identity if self.A is None else self.A)
        )


@dataclass(frozen=True)
class PanelSearch:
    """Panels that imitate each fold's `reference`, a solution at `alpha`. A path steps by their size."""

    reference: Callable[[Training], Solutions]
    alpha: float
    refit: bool
    turns_once: ClassVar[bool] = True

    def fold_path(self, training: Training, ridge: float, final: bool) -> FoldPath:
        return _PanelFoldPath(training, self)


Penalty: TypeAlias = SparsePenalty | QuadraticPenalty | PanelSearch


class _PanelFoldPath:
    def __init__(self, training: Training, settings: PanelSearch) -> None:
        self.training, self.settings, self.top, self.full = training, settings, 1.0, False
        self._features: set[int] = set()

    @cached_property
    def _search(self) -> ForwardSearch:
        return ForwardSearch(self.training.problem, self.settings.reference(self.training))

    def solve(self, alphas: Floats) -> Solutions:
        solutions = self._search.solutions([self._grow(size) for size in alphas.tolist()])
        return _refit(self.training.problem, solutions) if self.settings.refit else solutions

    def _grow(self, size: float) -> int:
        """Go on until one more feature would be too many, and return the number of columns."""
        search = self._search
        while not self.full:
            if (place := search.best()) is None:
                self.full = True
                break
            feature = int(self.training.coding.features[search.columns[place]])
            if feature not in self._features and len(self._features) >= size:
                break
            self._features.add(feature)
            search.take(place)
        return len(search.chosen)

    def sizes(self, solutions: Solutions) -> Index:
        return _sizes(self.training, solutions)


def _sizes(training: Training, solutions: Solutions) -> Index:
    penalised = np.isfinite(training.problem.weights[solutions.columns])
    selected, features = solutions.selected & penalised, training.coding.features[solutions.columns]
    if (features[1:] == features[:-1]).any():
        selected = np.logical_or.reduceat(selected, np.unique(features, return_index=True)[1], axis=1)
    return np.asarray(selected.sum(axis=1))


class _QuadraticFoldPath:
    def __init__(self, training: Training, path: QuadraticPath) -> None:
        self.training, self.path, self.top, self.full = training, path, path.top, False

    def solve(self, alphas: Floats) -> Solutions:
        return self.path.solve(alphas)

    def sizes(self, solutions: Solutions) -> Index:
        return np.full(len(solutions), len(self.training.coding.inputs))


class _SparseFoldPath:
    """From the alpha at which the panel would overflow, every solution is the last that fits."""

    def __init__(self, training: Training, panel: SparsePenalty, path: Path) -> None:
        self.training, self.panel, self.path = training, panel, path
        self.top, self.full = training.problem.alpha_max, False
        if panel.max_features is not None:
            self._last = self.path.solve(np.array([self.top]))

    def solve(self, alphas: Floats) -> Solutions:
        if self.panel.max_features is None:
            solutions = self.path.solve(alphas)
        else:
            solutions = Solutions.join([self._within_panel(alpha) for alpha in alphas.tolist()])
        return _refit(self.training.problem, solutions) if self.panel.refit else solutions

    def sizes(self, solutions: Solutions) -> Index:
        return _sizes(self.training, solutions)

    def _within_panel(self, alpha: float) -> Solutions:
        if alpha >= self.top:
            return self.path.solve(np.array([alpha]))
        while not self.full and (high := float(self._last.alphas[0])) > alpha:
            low = high * LONGEST_STEP
            low = alpha if alpha > low or low < 1e-9 * self.top else low
            if not self._try(low):
                self.full = True
                for _ in range(BISECTIONS):
                    middle = (high + low) / 2
                    high, low = (middle, low) if self._try(middle) else (high, middle)
                self._break_tie()
        return self._last

    def _break_tie(self) -> None:
        """If features that enter together overflow a panel that has room, go on without the weaker ones."""
        room = self.panel.max_features - int(self.sizes(self._last)[0])  # type: ignore[operator]
        if room > 0:
            features, over = self.training.coding.features, self._overflow
            strength = np.linalg.norm(over.coefs[0], axis=1)
            ranked = features[
                over.columns[np.argsort(-np.round(strength / strength.max(), 4), kind="stable")]
            ]
            inside = set(features[self._last.columns].tolist())
            entrants = [feature for feature in dict.fromkeys(ranked.tolist()) if feature not in inside]
            path = self.path
            problem = path.problem.without(np.isin(features, entrants[room:]).nonzero()[0])
            self.path, self.full = Path(problem, path.ridge, path.tol), False

    def _try(self, alpha: float) -> bool:
        """Go on to `alpha` if the panel holds its solution."""
        path = copy.copy(self.path)
        solution = path.solve(np.array([alpha]))
        fits = bool(self.sizes(solution)[0] <= self.panel.max_features)
        if fits:
            self.path, self._last = path, solution
        else:
            self._overflow = solution
            self.path.learn_from(path)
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
