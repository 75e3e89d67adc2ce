"""Sparse discriminant analysis at a given penalty, and with the penalty tuned."""

import warnings
from typing import Any, Self

import numpy as np

from widesift._types import Array
from widesift.estimators.classifier import Discriminant
from widesift.matrix import Table
from widesift.recipe.arguments import (
    check_choice,
    check_count,
    check_number,
    read_penalty_weights,
    read_priors,
)
from widesift.recipe.labels import Labels
from widesift.recipe.model import DEFAULT_SHARPNESS, build_model
from widesift.recipe.normalization import METHODS, applicable_methods
from widesift.recipe.training import Preparation, Recipe, Screen
from widesift.scoring.path import Path
from widesift.selection.folds import make_folds, random_generator
from widesift.selection.tuning import Fit, Search, tune

# At a gap of 1e-6, a feature on the very edge of selection can still come out either way.
FINAL_TOL = 1e-8


class SparseLDA(Discriminant):
    """Linear discriminant analysis on a few features, at a fixed penalty."""

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        ridge: float = 0.0,
        normalize: str | None = "none",
        priors: Any = None,
        penalty_weights: Any = None,
        standardize: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.ridge = ridge
        self.normalize = normalize
        self.priors = priors
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples X (n, p) with labels y. Integer weights equal repeated rows."""
        return self._fit(X, y, None, sample_weight)

    def fit_rows(self, table: Table, labels: Labels, groups: Any) -> Fit:
        alpha, ridge = check_number("alpha", self.alpha), check_number("ridge", self.ridge)
        tol, priors = check_number("tol", self.tol, positive=True), read_priors(self.priors, labels.classes)
        recipe = Recipe(read_penalty_weights(self.penalty_weights, table), self.standardize)
        preparation = Preparation(table, labels.codes, [labels.rows], recipe)
        normalize = check_choice("normalize", self.normalize or "none", METHODS)
        (training,) = preparation.trainings(
            *applicable_methods(normalize, table, labels.rows, preparation.measured)
        )
        solution = Path(training.problem, ridge, tol, aim=FINAL_TOL).solve(np.array([alpha]))
        return Fit(build_model(training, solution, labels.classes, priors, ridge, DEFAULT_SHARPNESS))


class SparseLDACV(Discriminant):
    """Sparse discriminant analysis that screens, tunes and calibrates itself by cross-validation."""

    def __init__(
        self,
        cv: Any = 5,
        *,
        screen: int | str | None = "auto",
        alphas: int = 20,
        eps: float = 0.01,
        normalize: str | None = "none",
        priors: Any = None,
        penalty_weights: Any = None,
        standardize: bool = True,
        tol: float = FINAL_TOL,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.cv = cv
        self.screen = screen
        self.alphas = alphas
        self.eps = eps
        self.normalize = normalize
        self.priors = priors
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit to samples X (n, p) with labels y. Samples of one group are always held out together."""
        self._fit(X, y, groups, sample_weight)
        if len(self.model_.coding) == 0:
            warnings.warn(
                "no feature was selected: none beat the class shares on held-out samples", stacklevel=2
            )
        return self

    def fit_rows(self, table: Table, labels: Labels, groups: Any) -> Fit:
        if self.screen not in ("auto", None):
            check_count("screen", self.screen, alternatives="'auto', None or ")
        recipe = Recipe(read_penalty_weights(self.penalty_weights, table), self.standardize, self.screen)
        eps = check_number("eps", self.eps, positive=True, below=1)
        search = Search(
            fractions=eps ** np.linspace(0, 1, check_count("alphas", self.alphas, least=2)),
            normalize=check_choice("normalize", self.normalize or "none", (*METHODS, "auto")),
            priors=read_priors(self.priors, labels.classes),
            tol=check_number("tol", self.tol, positive=True),
        )
        folds = make_folds(self.cv, labels, groups, random_generator(self.random_state))
        return tune(table, labels, folds, recipe, search)

    @property
    def alpha_(self) -> float:
        return self.model_.alpha

    @property
    def screen_(self) -> Screen | None:
        return self.fit_.screen

    @property
    def cv_results_(self) -> dict[str, Array] | None:
        return self.fit_.results
