"""Data frames and object arrays as numbers: text and categories become codes, and missing values NaN."""

from collections import Counter
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from widesift._types import Array, Floats, Index


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def frame_names(frame: Any) -> Array | None:
    """The column names, if all are text."""
    names = np.asarray(frame.columns, dtype=object)
    if pd.api.types.infer_dtype(names, skipna=False) != "string":
        return None
    if not (frame.columns.is_unique if isinstance(frame, pd.DataFrame) else True):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"X has several columns named {repeated!r}; give each its own name, as ws.read does")
    return names


def numeric_labels(frame: Any) -> list[float]:
    """The column labels, if they are numbers such as gene ids or wavelengths rather than positions."""
    columns = frame.columns
    if (
        not isinstance(columns, pd.Index)
        or columns.dtype.kind not in "iuf"
        or columns.equals(pd.RangeIndex(len(columns)))
    ):
        return []
    return list(columns.tolist())


def has_categories(frame: Any) -> bool:
    """Whether any column is of a type that a plain numeric array cannot hold."""
    if isinstance(frame, pd.DataFrame):
        return not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes))
    return not all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes))


def select_columns(frame: Any, columns: Index) -> Any:
    return frame.iloc[:, columns] if isinstance(frame, pd.DataFrame) else frame[:, columns.tolist()]


def level_text(value: Any) -> str:
    """A category's name. 2 and 2.0 are one category, since a missing value turns integers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)


def encode_frame(frame: Any) -> tuple[Any, dict[int, tuple[str, ...]]]:
    """The values of a pandas or polars frame or an object array, and the levels of its categories."""
    if isinstance(frame, np.ndarray):
        frame = pd.DataFrame(frame)
    elif not isinstance(frame, pd.DataFrame):
        if not has_categories(frame):
            return frame.to_numpy(), {}
        frame = pd.DataFrame({column.name: column.to_numpy() for column in frame.get_columns()})
    dtypes = frame.dtypes.to_numpy()
    kinds = set(dtypes)
    if kinds and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in kinds):
        return frame.sparse.to_coo(), {}
    plain = {dtype for dtype in kinds if isinstance(dtype, np.dtype) and dtype.kind in "biufc"}
    if plain == kinds:
        return frame.to_numpy(dtype=np.result_type(*plain, np.bool_)), {}

    numeric = np.array([dtype in plain for dtype in dtypes])
    values = np.empty(frame.shape, dtype=np.result_type(*plain, np.float64), order="F")
    values[:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=values.dtype)
    levels = {}
    for j, (name, column) in zip(
        (~numeric).nonzero()[0].tolist(), frame.iloc[:, ~numeric].items(), strict=True
    ):
        values[:, j], found = _encode_column(column, name)
        if found is not None:
            levels[j] = found
    return values, levels


def _encode_column(column: Any, name: Any) -> tuple[Floats, tuple[str, ...] | None]:
    if column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), None
    if column.dtype.kind in "mM":
        raise ValueError(
            f"column {name!r} holds dates or times; turn them into numbers or categories, or drop it"
        )
    try:
        codes, uniques = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"column {name!r}: each argument must be a string or a number ({error})") from None
    if not isinstance(column.dtype, pd.CategoricalDtype):
        is_number = [isinstance(value, Real | Decimal | np.bool_) for value in uniques]
        if all(is_number):
            return np.array([*map(float, uniques), np.nan])[codes], None
        if any(is_number):
            row = int((codes == is_number.index(False)).argmax())
            raise ValueError(
                f"column {name!r} holds numbers, but row {row} has {column.iloc[row]!r}; "
                "use NaN for a missing value, or make the column a category"
            )
    texts = [level_text(value) for value in uniques]
    levels = tuple(sorted(set(texts)))
    position = {text: code for code, text in enumerate(levels)}
    return np.array([*(position[text] for text in texts), np.nan])[codes], levels
