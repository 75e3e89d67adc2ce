"""The model file: a NumPy `.npz` of plain arrays and one JSON header. Loading it never runs code."""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widesift import __version__
from widesift._types import Array
from widesift.estimators.classifier import Discriminant
from widesift.estimators.penalized_lda import PenalizedLDA
from widesift.estimators.sparse_lda import SparseLDA, SparseLDACV
from widesift.io.atomic import atomic_write
from widesift.recipe.coding import Coding
from widesift.recipe.model import Model
from widesift.recipe.normalization import Normalizer
from widesift.recipe.scale_check import Reference
from widesift.recipe.training import Screen
from widesift.selection.tuning import Fit

FORMAT, VERSION = "widesift model", 1
# The only types that a file can ask for. Their names and fields are part of the format.
_ESTIMATORS = {kind.__name__: kind for kind in (PenalizedLDA, SparseLDA, SparseLDACV)}
_RECORDS = {kind.__name__: kind for kind in (Coding, Fit, Model, Normalizer, Reference, Screen)}


def save(model: Discriminant, path: str | os.PathLike[str]) -> None:
    """Write a fitted classifier to `path`, whole or not at all.

    A splitter given as `cv` is saved as its number of splits, and a generator given as `random_state`
    as None: they are code, and no part of the fitted model.
    """
    if _ESTIMATORS.get(type(model).__name__) is not type(model):
        raise TypeError(f"save takes one of {', '.join(_ESTIMATORS)}, not {type(model).__name__}")
    model.model_  # noqa: B018  (raises if it is not fitted)
    parameters = model.get_params(deep=False)
    if not isinstance(parameters.get("cv", 0), int | np.integer | list | tuple):
        parameters["cv"] = getattr(parameters["cv"], "n_splits", 5)
    if not isinstance(parameters.get("random_state"), int | np.integer | None):
        parameters["random_state"] = None
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "estimator": type(model).__name__,
        "parameters": _encode(parameters, arrays),
        "fitted": _encode({name: value for name, value in vars(model).items() if name.endswith("_")}, arrays),
    }
    with atomic_write(path) as stream:
        np.savez_compressed(stream, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load(path: str | os.PathLike[str]) -> Discriminant:
    """Read a classifier that `save` wrote, with this version of widesift or an earlier one."""
    with Path(path).open("rb") as stream:
        if stream.read(2) != b"PK":
            raise ValueError(f"{path} is not a widesift model file; `widesift fit` writes one as model.npz")
        stream.seek(0)
        try:
            with np.load(stream, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes()) if "header" in arrays else {}
                known = isinstance(header, dict) and header.get("format") == FORMAT
                if known and header["version"] <= VERSION:
                    return _restore(header, arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
            MemoryError,
        ) as error:
            raise ValueError(
                f"{path} is damaged or is not a widesift model file ({error}); fit or copy it again"
            ) from None
    if not known:
        raise ValueError(f"{path} is not a widesift model file, though it is a zip or NumPy archive")
    raise ValueError(
        f"{path} has format version {header['version']}, from the newer widesift {header.get('written_by')}; "
        f"this one reads up to version {VERSION}, so upgrade widesift"
    )


def _restore(header: dict[str, Any], arrays: Mapping[str, Array]) -> Discriminant:
    estimator: Discriminant = _ESTIMATORS[header["estimator"]](**_decode(header["parameters"], arrays))
    fitted = _decode(header["fitted"], arrays)
    for name in ("fit_", "reference_", "metadata_", "n_features_in_", *({"feature_names_in_"} & set(fitted))):
        setattr(estimator, name, fitted[name])
    estimator.model_.check(estimator.n_features_in_)
    return estimator


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON for `value`. Every JSON object is a tag, so no text of the user's can pass for one."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"mapping": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
    if type(value) in _RECORDS.values():
        fields = {
            field.name: _encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)
        }
        return {"record": type(value).__name__, "fields": fields}
    if sparse.issparse(value):
        cells = sparse.coo_array(value)
        return {"sparse": _encode((cells.data, cells.coords), arrays), "shape": list(cells.shape)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"a model file holds only numbers and text, not {value!r}")
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return {"objects": _encode(array.tolist(), arrays)}
    name = f"array_{len(arrays)}"
    arrays[name] = array
    return {"array": name}


def _decode(value: Any, arrays: Mapping[str, Array]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"mapping": pairs}:
            return dict(_decode(pairs, arrays))
        case {"record": name, "fields": fields}:
            return _RECORDS[name](**{field: _decode(item, arrays) for field, item in fields.items()})
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"sparse": cells, "shape": shape}:
            return sparse.coo_array(_decode(cells, arrays), shape=tuple(shape))
        case {"array": name}:
            return arrays[name]
        case dict():
            raise ValueError("an entry is of an unknown kind")
    return value
