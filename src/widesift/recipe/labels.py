"""Class labels and sample weights, checked against the samples."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from widesift._objects import is_anndata
from widesift._types import Array, Floats, Index
from widesift.matrix import Rows, Table
from widesift.matrix.table import SAMPLE_NAMES, at_most_double, on_host


@dataclass(frozen=True)
class Labels:
    """The sorted classes that have any weight, each sample's position among them, and the row weights."""

    classes: Array
    codes: Index
    rows: Rows

    @property
    def counts(self) -> Floats:
        return np.bincount(self.codes, self.rows.weights, len(self.classes))

    def restricted(self, rows: Rows) -> "Labels":
        return Labels(self.classes, self.codes, rows)

    def warn_of_rare_classes(self) -> None:
        rare = self.classes[np.bincount(self.codes, np.ceil(self.rows.weights)) <= 2].tolist()
        if rare:
            names = ", ".join(map(repr, rare[:10])) + (
                f" and {len(rare) - 10} more" if len(rare) > 10 else ""
            )
            subject = f"class {names} has" if len(rare) == 1 else f"classes {names} have"
            warnings.warn(
                f"{subject} only one or two samples, too few to learn or assess reliably", stacklevel=4
            )


def check_order(X: Any, **arguments: Any) -> None:
    """Refuse a pandas argument whose index shows that its rows are not in the order of the samples of X."""
    samples = X.metadata.get(SAMPLE_NAMES) if isinstance(X, Table) else _index(X)
    for name, values in arguments.items():
        index = _index(values)
        if samples is None or index is None or len(index) != len(samples) or index.equals(samples):
            continue
        ours, theirs = (pd.Index(list(map(str, each))) for each in (samples, index))
        shared = theirs.isin(ours)
        misplaced = shared & (theirs != ours)
        # Numbers may be mere positions, so that sharing only some of them shows nothing.
        are_names = index.inferred_type == pd.Index(samples).inferred_type == "string"
        if misplaced.any() and (are_names or (shared.all() and ours.isin(theirs).all())):
            row = int(misplaced.argmax())
            names = "data.sample_names" if isinstance(X, Table) else "X.index"
            raise ValueError(
                f"{name} has the samples of X in another order (row {row} is {ours[row]!r} in X and "
                f"{theirs[row]!r} in {name}); pass {name}.loc[{names}], or {name}.to_numpy() to pair "
                "them by position"
            )


def _index(values: Any) -> pd.Index | None:
    if is_anndata(values):
        return values.obs_names
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def as_array(values: Any) -> Array:
    """A value for each sample, as an array that pandas can factorise."""
    return np.asarray(at_most_double(np.asarray(on_host(values))))


def read_labels(y: Any, n_samples: int, sample_weight: Any = None) -> Labels:
    if y is None:
        raise ValueError("this method requires y to be passed, but the target y is None")
    values = as_array(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple) and any(pd.isna(label) for label in y):
        values = np.asarray(y, dtype=object)  # NumPy would have turned NaN into the text "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        from sklearn.utils import column_or_1d

        values = column_or_1d(values, warn=True)
    if values.shape != (n_samples,):
        raise ValueError(
            f"y should be a 1d array with one label for each of the {n_samples} samples, "
            f"but its shape is {values.shape}"
        )
    missing = pd.isna(values)
    if missing.any():
        raise ValueError(
            f"y contains NaN or None, first at row {missing.argmax()}; drop the unlabelled samples"
        )
    if values.dtype.kind == "O":
        values = pd.Series(values).infer_objects().to_numpy()
    if values.dtype.kind == "c" or (
        values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.round(values))).all()
    ):
        raise ValueError(
            "Unknown label type: y is continuous or infinite, and must hold class labels instead"
        )

    rows = Rows(_weights(sample_weight, n_samples))
    try:
        positions, found = pd.factorize(values[rows.selector])
        order = np.argsort(found)
    except TypeError:
        raise ValueError("Unknown label type: y mixes text with numbers or other objects") from None
    if len(found) == 1:
        raise ValueError(
            f"the labels have only one class, {found.tolist()[0]!r}; classifying needs at least two"
        )
    if len(found) == len(rows) and rows.kept.max() <= 1:
        raise ValueError(f"every sample is its own class ({len(found)} of them); are these identifiers?")
    if rows.total <= len(found) < len(rows):  # shares, such as weights that sum to one, and not counts
        rows = Rows(rows.weights * (len(rows) / rows.total))
    codes = np.zeros(n_samples, dtype=np.intp)
    codes[rows.selector] = order.argsort()[positions]
    return Labels(np.asarray(found[order], dtype=values.dtype), codes, rows)


def _weights(sample_weight: Any, n_samples: int) -> Floats:
    weights = np.array(1.0 if sample_weight is None else on_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_samples} samples")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("sample_weight is all zero; at least one weight must be a non-zero number")
    return weights
