"""Labels and settings as JSON. What JSON lacks is written as `{kind: [parts]}`."""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def _array_parts(value: Any) -> list[Any]:
    array = np.asarray(value)
    return ["T" if array.dtype.kind == "T" else array.dtype.str, list(array.shape), array.ravel().tolist()]


def _array(dtype: str, shape: list[int], items: list[Any]) -> Any:
    return np.fromiter(items, object).astype(dtype).reshape(shape)  # np.array would unpack tuples


# Each kind's type, how to take a value apart, and how to put it together. The first type that fits is used.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda x: [str(x)], float),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "fraction": (Fraction, Fraction.as_integer_ratio, Fraction),
    "timestamp": (datetime, lambda x: [x.isoformat()], pd.Timestamp),
    "date": (date, lambda x: [x.isoformat()], date.fromisoformat),
    "time": (time, lambda x: [x.isoformat()], time.fromisoformat),
    "duration": (timedelta, lambda x: [x.days, x.seconds, x.microseconds], timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], pd.Period),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "tuple": (Sequence, list, lambda *items: items),
    "set": (Set, list, lambda *items: set(items)),
    "mapping": (Mapping, lambda x: map(list, x.items()), lambda *pairs: dict(pairs)),
    "series": (pd.Series, lambda x: [x.to_numpy(), x.index.to_numpy()], pd.Series),
    "sparse": (
        sparse.sparray | sparse.spmatrix,
        lambda x: [list(x.shape), *sparse.find(x)],
        lambda shape, rows, columns, values: sparse.coo_array((values, (rows, columns)), tuple(shape)),
    ),
    "array": (object, _array_parts, _array),
}


def to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    kind = next(word for word, (known, _, _) in _KINDS.items() if isinstance(value, known))
    if kind == "array" and not hasattr(value, "__array__"):
        raise TypeError(f"a model file cannot hold {value!r}; use numbers or text as labels and settings")
    return {kind: [to_json(part) for part in _KINDS[kind][1](value)]}


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        ((kind, parts),) = value.items()
        return _KINDS[kind][2](*from_json(parts))
    return [from_json(item) for item in value] if isinstance(value, list) else value
