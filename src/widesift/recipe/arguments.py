"""Checks of the arguments that several entry points share."""

from collections.abc import Mapping, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from widesift._types import Array, Floats, Index
from widesift.matrix import Table


def check_number(name: str, value: Any, *, positive: bool = False, below: float = np.inf) -> float:
    valid = isinstance(value, Real) and not isinstance(value, bool)
    if not valid or not 0 <= float(value) < below or (positive and value == 0):
        bounds = ("above 0" if positive else "of 0 or more") + (
            f" and below {below:g}" if below < np.inf else ""
        )
        raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}")
    return float(value)


def check_count(name: str, value: Any, least: int = 1, alternatives: str = "") -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be {alternatives}a whole number of {least} or more, not {value!r}")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def random_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def find_features(name: str, wanted: Any, table: Table) -> Index:
    """Positions of features that are given as a mask, as positions or by name."""
    p = table.shape[1]
    items = np.atleast_1d(np.asarray(sorted(wanted) if isinstance(wanted, Set) else wanted))
    if items.dtype.kind == "b" and items.shape == (p,):
        return items.nonzero()[0]
    if items.size == 0 or (
        items.dtype.kind in "iu" and items.ndim == 1 and ((-p <= items) & (items < p)).all()
    ):
        return items.astype(np.intp) % p
    if items.dtype.kind not in "OU":
        raise ValueError(
            f"{name} must be names, positions below {p}, or a mask of {p} features, not {wanted!r}"
        )
    position = {} if table.names is None else {feature: j for j, feature in enumerate(table.names)}
    for item in items.tolist():
        if item not in position:
            raise ValueError(f"{name} names {item!r}, which is not a feature of X")
    return np.array([position[item] for item in items.tolist()], dtype=np.intp)


def read_penalty_weights(penalty_weights: Any, table: Table) -> Floats:
    p = table.shape[1]
    if (
        isinstance(penalty_weights, pd.Series)
        and table.names is not None
        and penalty_weights.index.dtype.kind not in "iu"
    ):
        penalty_weights = penalty_weights.reindex(table.names)
    weights = np.ones(p) if penalty_weights is None else np.array(penalty_weights, dtype=np.float64)
    if weights.shape != (p,) or not (weights >= 0).all():
        raise ValueError(f"penalty_weights must be {p} numbers, one for each feature, none negative or NaN")
    return weights


def read_slices(n_slices: Any, table: Table) -> int | Index:
    if np.ndim(n_slices) == 0:
        return check_count("n_slices", n_slices, least=2)
    counts = np.asarray(n_slices)
    if counts.shape != (table.shape[1],) or counts.dtype.kind not in "iu" or counts.min() < 2:
        raise ValueError(
            f"n_slices must be one whole number of 2 or more, or one for each of {table.shape[1]} features"
        )
    return counts


def read_priors(priors: Any, classes: Array) -> Floats | None:
    """Priors in the order of `classes`, summing to one, or None for the training shares."""
    if priors is None:
        return None
    names = classes.tolist()
    if isinstance(priors, pd.Series):
        priors = priors.to_dict()
    if isinstance(priors, str):
        check_choice("priors", priors, ("uniform",))
        priors = np.ones(len(names))
    elif isinstance(priors, Mapping):
        for name in names:
            if name not in priors:
                raise ValueError(f"priors has no value for the class {name!r}")
        priors = [priors[name] for name in names]
    values = np.array(priors, dtype=np.float64)
    if values.shape != classes.shape or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"priors must be {len(names)} positive numbers, for the classes {names[:10]} in order"
        )
    return values / values.sum()  # type: ignore[no-any-return]
