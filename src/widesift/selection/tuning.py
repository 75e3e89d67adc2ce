"""Choose alpha by cross-validation, and refit on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widesift._threads import parallel_map
from widesift._types import Array, Floats
from widesift.matrix import Table
from widesift.recipe.labels import Labels
from widesift.recipe.model import Model, build_model
from widesift.recipe.normalization import applicable_methods
from widesift.recipe.training import Preparation, Recipe, Screen, Training
from widesift.scoring.path import Path
from widesift.scoring.rule import fit_rules, intercepts
from widesift.selection.calibration import calibrate
from widesift.selection.folds import Fold

# Held-out losses do not feel a gap this small.
TUNING_TOL = 1e-5
# Losses this close are a tie, which goes to the more normalised data.
NEAR_TIE = 0.02


@dataclass(frozen=True)
class Search:
    fractions: Floats  # of each fold's own α_max, so that no fold learns its grid from held-out rows
    normalize: str
    priors: Floats | None
    tol: float


@dataclass(frozen=True)
class Fit:
    model: Model
    screen: Screen | None = None
    results: dict[str, Array] | None = None


def tune(table: Table, labels: Labels, folds: Sequence[Fold], recipe: Recipe, search: Search) -> Fit:
    preparation = Preparation(table, labels.codes, [labels.rows, *(fold.train for fold in folds)], recipe)
    methods = applicable_methods(search.normalize, table, labels.rows, preparation.measured)
    fits = [_tune(preparation.trainings(method), labels, folds, search) for method in methods]
    least = min(loss for loss, _ in fits)
    return next(fit for loss, fit in fits if loss <= least + NEAR_TIE)


def _tune(
    prepared: list[Training], labels: Labels, folds: Sequence[Fold], search: Search
) -> tuple[float, Fit]:
    whole, *trainings = prepared

    def held_out(job: tuple[Fold, Training]) -> tuple[Floats, Floats]:
        fold, training = job
        problem = training.problem
        solutions = Path(problem, 0.0, TUNING_TOL).solve(search.fractions * problem.alpha_max)
        rules = fit_rules(problem, solutions, len(labels.classes), search.priors)
        slopes = (rules.scalings @ rules.centroids.transpose(0, 2, 1)).transpose(1, 0, 2)
        design, columns = problem.design, solutions.columns
        stacked = slopes.reshape(len(columns), slopes.shape[1] * slopes.shape[2])
        scores = design.matrix.take(columns).times(fold.test, design.moments.mean[columns], stacked)
        scores = scores.reshape(len(fold.test), *slopes.shape[1:]) + intercepts(
            rules.centroids, rules.log_priors
        )
        features = training.coding.features[columns]
        sizes = [len(np.unique(features[used])) for used in solutions.selected]
        return scores.transpose(1, 0, 2), np.array(sizes)

    scores, sizes = zip(*parallel_map(held_out, zip(folds, trainings, strict=True)), strict=True)
    truth = np.concatenate([labels.codes[fold.test.index] for fold in folds])
    weights = np.concatenate([fold.test.kept for fold in folds])
    n_features = np.mean(sizes, axis=0)
    losses = calibrate(np.concatenate(scores, axis=1), truth, weights, n_features == 0)
    best = int(np.round(losses.error + losses.brier, 9).argmin())
    alphas = search.fractions * whole.problem.alpha_max
    solution = Path(whole.problem, 0.0, search.tol).solve(alphas[best : best + 1])
    model = build_model(whole, solution, labels.classes, search.priors, 0.0, float(losses.sharpness[best]))
    return (losses.error + losses.brier)[best], Fit(
        model, whole.screen, {"alpha": alphas, "n_features": n_features, **vars(losses)}
    )
