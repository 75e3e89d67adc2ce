"""scikit-learn's conventions for the features seen in `fit`."""

import warnings
from typing import Any

import numpy as np

from widesift._types import Array
from widesift.matrix import Table
from widesift.matrix.frames import frame_names, is_frame, numeric_labels
from widesift.matrix.table import COLUMN_LABELS, COUNTED_ALLELE


def remember_features(estimator: Any, table: Table) -> None:
    estimator.n_features_in_, estimator.metadata_ = table.shape[1], dict(table.metadata)
    if table.names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = table.names


def feature_names(estimator: Any) -> Array:
    names = getattr(estimator, "feature_names_in_", None)
    return (
        np.array([f"x{j}" for j in range(estimator.n_features_in_)], dtype=object) if names is None else names
    )


def check_names(estimator: Any, X: Any) -> None:
    """Refuse a table whose names are not those of training. An array has none to check."""
    _check_metadata(estimator, X)
    known = getattr(estimator, "feature_names_in_", None)
    names = X.names if isinstance(X, Table) else frame_names(X) if is_frame(X) else None
    if known is None or names is known:
        return
    if names is None:
        kind = type(estimator).__name__
        message = f"X does not have valid feature names, but {kind} was fitted with feature names"
        warnings.warn(message, stacklevel=4)
        return
    if np.array_equal(names, known):
        return
    message = "The feature names should match those that were passed during fit.\n"
    differences = {
        "Feature names unseen at fit time:\n": sorted(set(names) - set(known)),
        "Feature names seen at fit time, yet now missing:\n": sorted(set(known) - set(names)),
    }
    for heading, different in differences.items():
        if different:
            message += (
                heading + "".join(f"- {name}\n" for name in different[:5]) + "- ...\n" * (len(different) > 5)
            )
    if not any(differences.values()):
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(message)


def _check_metadata(estimator: Any, X: Any) -> None:
    trained = getattr(estimator, "metadata_", None)
    if not trained:
        return
    given = X.metadata if isinstance(X, Table) else {COLUMN_LABELS: numeric_labels(X)} if is_frame(X) else {}
    if (
        trained.get(COLUMN_LABELS)
        and given.get(COLUMN_LABELS)
        and trained[COLUMN_LABELS] != given[COLUMN_LABELS]
    ):
        raise ValueError(
            "the columns of X have other labels, or another order, than in fit; select them in that order"
        )
    before, now = trained.get(COUNTED_ALLELE), given.get(COUNTED_ALLELE)
    if (
        before
        and now
        and any(before[j : j + 1] != now[j : j + 1] for j in estimator.get_support(indices=True).tolist())
    ):
        raise ValueError(
            "X counts other alleles than the training data; read it with ws.read(path, model=model)"
        )


def check_width(estimator: Any, width: int) -> None:
    if width != estimator.n_features_in_:
        raise ValueError(
            f"X has {width} features, but {type(estimator).__name__} "
            f"is expecting {estimator.n_features_in_} features as input."
        )
