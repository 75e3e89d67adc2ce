"""From a table and a fold's rows to the problem that the solver sees. Each fold learns everything anew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widesift._threads import parallel_map
from widesift._types import Floats, Index
from widesift.matrix import Design, Moments, Rows, Table
from widesift.recipe.coding import Coding, training_levels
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
    coding: Coding
    problem: Problem
    screen: Screen | None


def prepare(table: Table, classes: Index, folds: Sequence[Rows], recipe: Recipe) -> list[Training]:
    """Screen, code, impute and scale within each fold. The folds share each pass over the whole table."""
    screens = _screen(table, classes, folds, recipe)
    shared: Sequence[Moments | None] = [None] * len(folds)
    if not table.levels and not any(screens):
        shared = table.matrix.moments(folds)

    def one(fold: int) -> Training:
        rows, screen = folds[fold], screens[fold]
        features = np.arange(table.shape[1]) if screen is None else screen.kept
        coding = Coding.of(features, training_levels(table, rows))
        matrix = coding.apply(table)
        design = Design(matrix, rows, shared[fold] or matrix.moments([rows])[0], recipe.standardize)
        return Training(coding, Problem(design, classes, recipe.penalty_weights[coding.features]), screen)

    return parallel_map(one, range(len(folds)))


def _screen(table: Table, classes: Index, folds: Sequence[Rows], recipe: Recipe) -> list[Screen | None]:
    screens: list[Screen | None] = [None] * len(folds)
    if recipe.screen is None:
        return screens
    weights = recipe.penalty_weights
    counts = [
        generous_cutoff(rows.total) if isinstance(recipe.screen, str) else recipe.screen for rows in folds
    ]
    needed = [fold for fold, count in enumerate(counts) if count < np.count_nonzero(weights)]
    associations = associate(table, classes, [folds[fold] for fold in needed]) if needed else []
    for fold, association in zip(needed, associations, strict=True):
        order = rank(association.adjusted)
        kept = weights == 0  # an unpenalised feature is exempt
        kept[order[((weights > 0) & np.isfinite(weights))[order]][: counts[fold]]] = True
        screens[fold] = Screen(association.adjusted, kept.nonzero()[0])
    return screens
