"""From a table and a fold's rows to the problem that the solver sees. Each fold learns everything anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widesift._runtime.memory import budget
from widesift._runtime.threads import parallel_map
from widesift._types import Floats, Index
from widesift.matrix import Design, Matrix, Rows, Table
from widesift.recipe.coding import Coding, training_levels
from widesift.recipe.compression import compress
from widesift.recipe.normalization import Normalizer, library_size, measured_features
from widesift.scoring.problem import Problem
from widesift.screening.cutoffs import generous_cutoff
from widesift.screening.statistics import associate, rank

# A path holds about this many bytes for each row and class, which can matter past this many rows.
ROW_BYTES, MANY_ROWS = 200, 50_000


@dataclass(frozen=True)
class Recipe:
    """The settings of the steps before the solver."""

    penalty_weights: Floats  # one per feature
    standardize: bool = True
    screen: int | str | None = None
    covariates: Index | None = None  # features that are not normalised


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
        self.measured = measured_features(table, recipe.covariates)
        self._screens: dict[bool, list[Screen | None]] = {}

    def trainings(self, method: str = "none") -> list[Training]:
        """One for each fold, under the normalisation `method`. Only the first is fit for a final model."""
        table, folds, recipe = self.table, self.folds, self.recipe
        plain = Normalizer(method, self.measured)
        libraries = plain.libraries(table) if method == "library" else None
        # A screen sees only the order of the values, which neither the log nor the common size changes.
        if (libraries is not None) not in self._screens:
            self._screens[libraries is not None] = self._screen(
                table if libraries is None else plain.apply(table, libraries=libraries)
            )
        screens = self._screens[libraries is not None]
        source, read = table, np.arange(table.shape[1])
        if all(screens):  # one pass fetches what every fold has kept
            read = np.unique(np.concatenate([screen.kept for screen in screens if screen]))
            source = table.take(read)
        room = table.matrix.spare_room()
        normalised: dict[float, Table] = {}
        views: dict[Any, tuple[Normalizer, Coding, Matrix]] = {}

        def view(fold: int) -> tuple[Normalizer, Coding, Matrix]:
            """The fold's coded columns. Folds that have learnt the same get the same object."""
            rows, screen = folds[fold], screens[fold]
            normalizer = plain if libraries is None else replace(plain, size=library_size(libraries, rows))
            levels = training_levels(table, rows)
            key = (normalizer.size, *levels.values()) if screen is None else fold
            if normalizer.size not in normalised:
                shared = normalizer.apply(source, read, libraries)
                normalised[normalizer.size] = replace(shared, matrix=shared.matrix.compacted(room))
            if key not in views:
                coding, inputs = (
                    Coding.of(screen.kept if screen else read, levels),
                    normalised[normalizer.size],
                )
                inputs = inputs.take(read.searchsorted(screen.kept)) if screen else inputs
                views[key] = normalizer, coding, coding.apply(inputs)
            return views[key]

        normalizers, codings, matrices = zip(*map(view, range(len(folds))), strict=True)
        if len(views) == 1:
            moments = matrices[0].moments(folds)
        else:
            moments = parallel_map(lambda k: matrices[k].moments([folds[k]])[0], range(len(folds)))
        designs = parallel_map(
            lambda k: Design(matrices[k], folds[k], moments[k], recipe.standardize, len(folds)),
            range(len(folds)),
        )
        if len(folds) > 1:
            designs[1:] = compress(designs[1:], self.classes)
        if len(folds[0]) > MANY_ROWS and ROW_BYTES * len(folds[0]) * self.classes.max() > budget():
            designs[:1] = compress(designs[:1], self.classes)

        def complete(k: int) -> Training:
            problem = Problem(designs[k], self.classes, recipe.penalty_weights[codings[k].features])
            return Training(normalizers[k], screens[k], codings[k], problem)

        return parallel_map(complete, range(len(folds)))

    def _screen(self, table: Table) -> list[Screen | None]:
        folds, size, weights = self.folds, self.recipe.screen, self.recipe.penalty_weights
        screens: list[Screen | None] = [None] * len(folds)
        if size is None:
            return screens
        counts = [generous_cutoff(rows.total) if isinstance(size, str) else size for rows in folds]
        needed = [fold for fold, count in enumerate(counts) if count < np.count_nonzero(weights)]
        associations = associate(table, self.classes, [folds[fold] for fold in needed]) if needed else []
        for fold, association in zip(needed, associations, strict=True):
            kept = weights == 0  # an unpenalised feature is exempt
            rivals = (~kept & np.isfinite(weights)).nonzero()[0]
            kept[rivals[rank(association.adjusted[rivals], counts[fold])]] = True
            screens[fold] = Screen(association.adjusted, kept.nonzero()[0])
        return screens
