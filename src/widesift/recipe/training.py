"""From a table and a fold's rows to the problem that the solver sees. Each fold learns everything anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from widesift._threads import parallel_map
from widesift._types import Floats, Index
from widesift.matrix import Design, Moments, Rows, Table
from widesift.recipe.coding import Coding, training_levels
from widesift.recipe.normalization import Normalizer, library_size, measured_features
from widesift.scoring.problem import Problem
from widesift.screening.cutoffs import generous_cutoff
from widesift.screening.statistics import associate, rank


@dataclass(frozen=True)
class Recipe:
    """The settings of the steps before the solver."""

    penalty_weights: Floats  # one per feature
    standardize: bool = True
    screen: int | str | None = None


@dataclass(frozen=True)
class Screen:
    """Each feature's screening score, and the features that went on to the fit."""

    scores: Floats
    kept: Index


@dataclass(frozen=True)
class Training:
    normalizer: Normalizer
    screen: Screen | None
    coding: Coding
    problem: Problem


class Preparation:
    """Normalise, screen, code, impute and scale within each fold. Folds share each pass over the table."""

    def __init__(self, table: Table, classes: Index, folds: Sequence[Rows], recipe: Recipe) -> None:
        self.table, self.classes, self.folds, self.recipe = table, classes, folds, recipe
        self.measured = measured_features(table, recipe.penalty_weights)
        self._screens: dict[bool, list[Screen | None]] = {}

    def trainings(self, method: str = "none") -> list[Training]:
        """One for each fold, under the normalisation `method`."""
        table, folds, recipe = self.table, self.folds, self.recipe
        plain = Normalizer(method, self.measured)
        libraries = plain.libraries(table) if method == "library" else None
        # A screen sees only the order of the values, which neither the log nor the common size changes.
        if (libraries is not None) not in self._screens:
            ordered = table if libraries is None else plain.apply(table, libraries=libraries)
            self._screens[libraries is not None] = self._screen(ordered)
        screens = self._screens[libraries is not None]
        shared: Sequence[Moments | None] = [None] * len(folds)
        if method == "none" and not table.levels and not any(screens):
            shared = table.matrix.moments(folds)

        def one(fold: int) -> Training:
            rows, screen = folds[fold], screens[fold]
            normalizer = plain if libraries is None else replace(plain, size=library_size(libraries, rows))
            features = np.arange(table.shape[1]) if screen is None else screen.kept
            coding = Coding.of(features, training_levels(table, rows))
            inputs = table if screen is None else table.take(features)
            matrix = coding.apply(normalizer.apply(inputs, features, libraries))
            design = Design(matrix, rows, shared[fold] or matrix.moments([rows])[0], recipe.standardize)
            problem = Problem(design, self.classes, recipe.penalty_weights[coding.features])
            return Training(normalizer, screen, coding, problem)

        return parallel_map(one, range(len(folds)))

    def _screen(self, table: Table) -> list[Screen | None]:
        folds, size, weights = self.folds, self.recipe.screen, self.recipe.penalty_weights
        screens: list[Screen | None] = [None] * len(folds)
        if size is None:
            return screens
        counts = [generous_cutoff(rows.total) if isinstance(size, str) else size for rows in folds]
        needed = [fold for fold, count in enumerate(counts) if count < np.count_nonzero(weights)]
        associations = associate(table, self.classes, [folds[fold] for fold in needed]) if needed else []
        for fold, association in zip(needed, associations, strict=True):
            order = rank(association.adjusted)
            kept = weights == 0  # an unpenalised feature is exempt
            kept[order[((weights > 0) & np.isfinite(weights))[order]][: counts[fold]]] = True
            screens[fold] = Screen(association.adjusted, kept.nonzero()[0])
        return screens
