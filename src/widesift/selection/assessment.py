"""The error of a whole procedure, from samples that no step of it has seen."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from widesift._threads import parallel_map, threads
from widesift._types import Array, Floats
from widesift.matrix import as_table
from widesift.recipe.labels import read_labels
from widesift.selection.folds import Fold, make_folds, random_generator


@dataclass(frozen=True)
class Assessment:
    """The result of `assess`."""

    error: float
    error_interval: tuple[float, float]
    baseline_error: float
    selection_frequency: Floats | None


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    cv: Any = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Assessment:
    """Cross-validate `estimator` with all its screening and tuning inside each fold."""
    ours = hasattr(estimator, "fit_rows")
    table = as_table(X) if ours else None
    labels = read_labels(y, len(table) if table else np.shape(X)[0])
    folds = make_folds(cv, labels, groups, random_generator(random_state))
    done = count(1)

    def run(fold: Fold) -> tuple[Array, Array | None]:
        model = clone(estimator)
        support: Array | None
        if table is not None:
            fitted = model.fit_rows(table, labels.restricted(fold.train), groups).model
            variates = fitted.variates(fitted.inputs(table), fold.test)
            predicted = labels.classes[fitted.scores(variates).argmax(axis=1)]
            support = np.isin(np.arange(table.shape[1]), fitted.coding.inputs)
        else:
            train = fold.train.index
            extra = (
                {"groups": np.asarray(groups)[train]}
                if groups is not None and has_fit_parameter(model, "groups")
                else {}
            )
            model.fit(_safe_indexing(X, train), labels.classes[labels.codes[train]], **extra)
            predicted = model.predict(_safe_indexing(X, fold.test.index))
            support = model.get_support() if hasattr(model, "get_support") else None
        if progress:
            progress(next(done), len(folds))
        return predicted != labels.classes[labels.codes[fold.test.index]], support

    with threads(n_jobs if n_jobs is not None or not ours else estimator.n_jobs):
        if table is not None:
            table.check_finite()
        wrong, supports = zip(*(parallel_map(run, folds) if ours else map(run, folds)), strict=True)
    error = float(np.concatenate(wrong).mean())
    return Assessment(
        error,
        wilson_interval(error, len(labels.codes) / 2),
        float(1 - labels.counts.max() / labels.rows.total),
        None if supports[0] is None else np.mean(supports, axis=0),
    )


def wilson_interval(rate: float, size: float) -> tuple[float, float]:
    z = 1.959964
    centre, half = rate + z * z / (2 * size), z * np.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2)
    return max(0.0, float((centre - half) / (1 + z * z / size))), min(
        1.0, float((centre + half) / (1 + z * z / size))
    )
