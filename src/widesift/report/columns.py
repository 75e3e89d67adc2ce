"""A model's coded columns: their names, their values, and the other features that move with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from widesift._types import Array, Floats, Index, Selector
from widesift.estimators.inputs import feature_names
from widesift.matrix import Rows, Table, as_table
from widesift.recipe.arguments import find_features
from widesift.recipe.coding import Coding
from widesift.recipe.model import Model

CLOSE_CORRELATION, MOST_CORRELATES = 0.8, 5
# This many samples fix a correlation of 0.8 to within about 0.01.
CORRELATION_SAMPLES = 5000
# One sample in this many is cheaper to cut out first than to carry the others through the work.
FEW = 10


def some_samples(n: int, count: int) -> Index:
    """The same random rows each time. Evenly spaced ones could all be of one class."""
    return np.sort(np.random.default_rng(0).choice(n, count, replace=False))


def strongest_first(model: Model) -> Index:
    """The model's columns in the order of `selected_`."""
    return np.argsort(-model.weight, kind="stable")


def column_names(coding: Coding, names: Sequence[str] | Array) -> list[str]:
    pairs = zip(coding.features.tolist(), coding.level_names(), strict=True)
    return [f"{names[j]}={level}" if level else str(names[j]) for j, level in pairs]


def covariate_features(estimator: Any) -> Index:
    """The positions of a fitted estimator's covariates."""
    if getattr(estimator, "covariates", None) is None:
        return np.zeros(0, dtype=np.intp)
    heading = as_table(np.zeros((1, estimator.n_features_in_)), feature_names(estimator))
    return find_features("covariates", estimator.covariates, heading)


def coded_table(model: Model, table: Table, features: Index) -> tuple[Coding, Table]:
    """Any features of the training table, normalised and coded as the model's own are."""
    normalizer, coding = model.normalizer, Coding.of(features, model.coding.levels)
    coding = coding.with_absence(np.intersect1d(features, model.coding.features[model.coding.is_absence]))
    chosen = table if len(features) == table.shape[1] else table.take(features)
    normalised = normalizer.apply(chosen, features, normalizer.libraries(table))
    return coding, Table(coding.apply(model.fences.apply(normalised, features)))


def close_correlates(model: Model, table: Table) -> list[dict[int, float]]:
    """For each of the model's columns, the closest other features and their correlations, without twins."""
    found: list[dict[int, float]] = [{} for _ in range(len(model.coding))]
    if not found:
        return found
    if len(table) >= FEW * CORRELATION_SAMPLES:
        table = table[some_samples(len(table), CORRELATION_SAMPLES)]
    n = len(table)
    rows = Rows.everything(n).subset(np.linspace(0, n - 1, min(n, CORRELATION_SAMPLES)).astype(np.intp))
    coding, coded = coded_table(model, table, np.arange(table.shape[1]))
    (moments,) = coded.matrix.moments([rows])
    scale = np.where(moments.sd > 0, moments.sd, np.inf)
    own = coding.places(model.coding)
    standard = coded.matrix.take(own).centred(rows.selector, moments.mean[own]) / (scale[own] * len(rows))

    def close(products: Floats, at: Selector) -> Array:
        r, features, hits = products / scale[at], coding.features[at], np.full(products.shape[1], None)
        is_close = np.abs(r) >= CLOSE_CORRELATION
        for j in np.flatnonzero(is_close.any(axis=0)):
            places = is_close[:, j].nonzero()[0]
            hits[j] = np.array([places, np.full(len(places), features[j]), r[places, j]])
        return hits

    by_column = coded.matrix.products(rows, moments, np.ascontiguousarray(standard.T), close)
    hits = np.hstack([np.empty((3, 0)), *(each for each in by_column if each is not None)])
    hits = hits[:, np.lexsort((-np.abs(hits[2]), hits[0]))]
    for place, (_, features, r) in enumerate(
        np.split(hits, hits[0].searchsorted(range(1, len(own))), axis=1)
    ):
        same = {int(model.coding.features[place]), *model.twins[model.twins[:, 0] == place, 1].tolist()}
        for feature, value in zip(map(int, features), r, strict=True):
            if len(found[place]) == MOST_CORRELATES:
                break
            if feature not in same:
                found[place].setdefault(feature, float(value))
    return found
