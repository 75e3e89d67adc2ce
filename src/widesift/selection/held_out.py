"""Fit an estimator on one fold's training rows, and predict its held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from widesift._types import Floats, Index
from widesift.matrix import Table
from widesift.recipe.arguments import random_generator
from widesift.recipe.labels import Labels
from widesift.selection.folds import Fold, is_fixed, make_folds


@dataclass(frozen=True)
class HeldOut:
    """What is kept of a fold: nothing that grows with the number of features."""

    rows: Index
    predicted: Index
    probabilities: Floats | None
    selected: Index | None
    variates: Floats | None = None
    centroids: Floats | None = None  # NaN for a class that training lacked


def predict_own(estimator: Any, table: Table, labels: Labels, groups: Index | None, fold: Fold) -> HeldOut:
    """For widesift's estimators, which fit on rows of the table without copying them."""
    model = clone(estimator).fit_rows(table, labels.restricted(fold.train), groups).model
    found = model.predict(table, fold.test)
    return HeldOut(
        fold.test.index,
        found.scores.argmax(axis=1),
        found.probabilities,
        model.coding.inputs,
        found.variates,
        np.where(model.priors[:, None] > 0, model.centroids, np.nan),
    )


def predict_foreign(estimator: Any, X: Any, labels: Labels, groups: Index | None, fold: Fold) -> HeldOut:
    """For any scikit-learn classifier."""
    train, test = np.repeat(fold.train.index, fold.train.kept.astype(np.intp)), fold.test.index
    # Most classifiers refuse a single class, which is all that is left when a lone sample is held out.
    trivial = len(np.unique(labels.codes[train])) == 1
    if not hasattr(estimator, "predict"):
        raise ValueError(
            f"{type(estimator).__name__} does not predict; give a classifier, or a pipeline that ends in one"
        )
    model = DummyClassifier() if trivial else clone(estimator)
    unseeded = [k for k, v in model.get_params().items() if k.split("__")[-1] == "random_state" and v is None]
    model.set_params(**dict.fromkeys(unseeded, 0))
    arguments = _prepare_inner_folds(model, labels.restricted(fold.train), groups, train)
    with config_context(enable_metadata_routing=False):
        model.fit(_safe_indexing(X, train), labels.classes[labels.codes[train]], **arguments)
    unseen, position = _safe_indexing(X, test), pd.Index(labels.classes).get_indexer
    predicted = position(np.ravel(model.predict(unseen)))
    if (predicted < 0).any():
        raise ValueError(f"{type(model).__name__} predicted values that are not classes; give a classifier")
    probabilities = None
    if hasattr(model, "predict_proba"):
        probabilities = np.zeros((len(test), len(labels.classes)))
        probabilities[:, position(model.classes_)] = model.predict_proba(unseen)
    width = int(np.prod(np.shape(unseen)[1:]))
    return HeldOut(test, predicted, probabilities, np.arange(0) if trivial else _selected(model, width))


def _steps(model: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """The estimators that see all the training rows, each with the prefix of its arguments to `fit`."""
    if not isinstance(model, Pipeline):
        return [(prefix, model)] if hasattr(model, "fit") else []
    return [found for name, step in model.steps for found in _steps(step, f"{prefix}{name}__")]


def _prepare_inner_folds(model: Any, labels: Labels, groups: Index | None, train: Index) -> dict[str, Index]:
    """Make each step's own folds keep groups whole and count rows within `train`. Returns fit arguments."""
    arguments = {}
    for prefix, step in _steps(model):
        takes_groups, cv = has_fit_parameter(step, "groups"), getattr(step, "cv", "none")
        if groups is not None and takes_groups:
            arguments[f"{prefix}groups"] = groups[train]
        if not isinstance(cv, str) and (is_fixed(cv) or (groups is not None and not takes_groups)):
            folds = make_folds(5 if cv is None else cv, labels, groups, random_generator(0))
            step.cv = [
                (f.train.weights[train].nonzero()[0], f.test.weights[train].nonzero()[0]) for f in folds
            ]
    return arguments


def _selected(model: Any, width: int) -> Index | None:
    """The features that a fitted model reads, or None where its steps do not tell."""
    kept, told = np.arange(width), False
    steps = [step for _, step in _steps(getattr(model, "best_estimator_", model))]
    for step in steps:
        if hasattr(step, "get_support"):
            used = step.get_support()
        elif step is steps[-1] and isinstance(getattr(step, "coef_", None), np.ndarray):
            used = np.atleast_2d(step.coef_).any(axis=0)
        elif step is not steps[-1] and _keeps_columns(step):
            continue
        else:
            break
        if len(used) != len(kept):
            break
        kept, told = kept[used], True
        if hasattr(step, "fit_rows"):  # its output is variates, not features
            break
    return kept if told else None


def _keeps_columns(step: Any) -> bool:
    try:
        names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(step.n_features_in_)])
        return np.array_equal(step.get_feature_names_out(), names)
    except AttributeError:
        return False
